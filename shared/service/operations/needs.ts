// Which roles Trimtab needs in a scope, from what the kinds declare.
import { isWithin } from "../../arm/id.ts";
import type { Runtime } from "../../engine/runtime.ts";
import { isLive } from "../../engine/status.ts";
import { collect } from "../../model/collections.ts";
import allRoles from "./roles.json" with { type: "json" };

export type Role = { name: string; actions: string[]; dataActions: string[] };

/** The further roles that one kind needs, and the ARM ids that its stored objects touch. */
export type KindRoles = { roles: readonly string[]; ids: string[] };

/** `name` is that of the first role, such as `masters`. `inUse`: a stored object touches the scope. */
export type Need = { name: string; roles: Role[]; inUse: boolean };

const roles: Record<string, Role> = allRoles;

/** Every deployment has it. */
export const networkRole: Role = allRoles.network;

/** While the store is down, which its own check reports, no object is taken to be stored. */
export function rolesOfKinds(
  { kinds, store }: Runtime,
  inTime: <T>(work: Promise<T>) => Promise<T>,
): Promise<KindRoles[]> {
  const declaring = kinds.stored.filter(({ stored }) => stored.roles?.length);
  return Promise.all(
    declaring.map(async ({ name, stored }) => {
      const entries = await inTime(collect(store.scopes.roots(name))).catch(() => []);
      const objects = entries.filter(isLive).flatMap(({ intent }) => intent.value.object ?? []);
      const ids = objects.flatMap((object) => stored.armIds(object, undefined).map(({ id }) => id));
      return { roles: stored.roles ?? [], ids };
    }),
  );
}

export function needsIn(scope: string, kinds: KindRoles[]): Need[] {
  return kinds.map((kind) => ({
    name: String(kind.roles[0]),
    roles: kind.roles.flatMap((name) => roles[name] ?? []),
    inUse: kind.ids.some((id) => isWithin(id, scope)),
  }));
}
