// Reads what one plan needs. A read that fails is recorded, so that it stops only the objects that need it.
import pLimit from "p-limit";
import { ArmError } from "../arm/arm-error.ts";
import type { Reader } from "../arm/azure.ts";
import { type ArmId, armId, collectionOf, resourceOf, uniqueIds } from "../arm/id.ts";
import { contextOf, ownersIn, withOwners } from "./context.ts";
import type { Controller, PlanContext, Reads } from "./controller.ts";
import type { Scope } from "./scope.ts";
import { Snapshot } from "./snapshot.ts";

export type Observation = {
  live: Snapshot;
  /** The keys of the children that were examined. Undefined means all of them. */
  examined: Set<string> | undefined;
};

const readsAtOnce = 16;

/** `pause` is awaited between a surprising 404 and the read that confirms it. */
export async function observe(
  controller: Controller,
  scope: Scope,
  azure: Reader,
  pause?: () => Promise<void>,
): Promise<Observation> {
  const live = new Snapshot();
  let context = contextOf(controller, scope, live);
  const examined = scope.thorough || !scope.root.settled ? undefined : controller.select?.(context);
  const attempt = readAttempts(live);

  // Some ids follow from what other resources hold, so this goes on until nothing new is named.
  for (;;) {
    context = contextOf(controller, scope, live, examined);
    const { get, list } = unread(context, controller.reads?.(context) ?? composedFrom(controller, context));
    if (get.length + list.length === 0) return { live, examined };
    const seenBefore = new Set([...expectedToExist(context), ...(controller.seenBefore?.(context) ?? [])].map(armId));
    const read = async (id: string): Promise<void> => {
      let isDoubtful = false;
      await attempt(id, async () => {
        const body = await azure.get(id);
        // ARM's reads can lag behind its writes.
        isDoubtful = !body && seenBefore.has(armId(id));
        if (!isDoubtful) live.set(id, body);
      });
      if (!isDoubtful) return;
      // Other reads go on during the pause, since hundreds of machines can be gone at once.
      await pause?.();
      await attempt(id, async () => live.set(id, await azure.get(id)));
    };
    await Promise.all([
      ...list.map((id) => attempt(id, async () => live.setList(id, await azure.list(id)))),
      ...get.map(read),
    ]);
  }
}

function unread(context: PlanContext, wanted: Reads): Required<Reads> {
  const { live } = context;
  const list = uniqueIds(wanted.list ?? []).filter((id) => !live.has(id));
  const listing = new Set(list.map(armId));
  // ARM can leave a resource out of a list. An id that its list lacks is read directly in the next pass.
  const isCovered = (id: string): boolean => listing.has(armId(collectionOf(id))) || live.errorOf(id) !== undefined;
  const get = uniqueIds([...wanted.get, ...inventoried(context)]).filter((id) => !live.has(id) && !isCovered(id));
  return { get, list };
}

function inventoried(context: PlanContext): string[] {
  return ownersIn(context).flatMap(({ key, held, memory, settled }) => {
    // Between sweeps, only the resources that a settled root owns are read, to find its leftovers.
    const readsAll = context.thorough || !settled || key !== context.root.key;
    const entries = held ? [] : (memory?.inventory ?? []);
    return entries.flatMap(({ id, owned }) => (owned || readsAll ? resourceOf(id) : []));
  });
}

function expectedToExist(context: PlanContext): Set<ArmId> {
  const entries = ownersIn(context).flatMap(({ memory }) => memory?.inventory ?? []);
  // A child that has yet to be seen still has the uid of the resource that it was written to.
  const known = entries.filter(({ id, missing, uid }) => !missing || (uid !== undefined && id !== resourceOf(id)));
  // A write whose outcome is not known may have created any of the others.
  return new Set((context.hasStrayWrites ? entries : known).map(({ id }) => armId(resourceOf(id))));
}

/** All that `compose` declares or looks up, for the version that is asked for and for the last good one. */
function composedFrom(controller: Controller, context: PlanContext): Reads {
  if (ownersIn(context).every(({ held }) => held)) return { get: [] };
  const lastGood = withOwners(context, (owner) => ({ ...owner, spec: owner.spec && (owner.lastGood ?? owner.spec) }));
  const versions = ownersIn(context).every(({ settled }) => settled) ? [context] : [context, lastGood];
  return context.live.lookupsOf(() => {
    for (const { id } of versions.flatMap((version) => controller.compose(version).resources)) context.live.get(id);
  });
}

/** Runs a few reads at once. One that ARM fails is recorded in the snapshot, so that the others still count. */
export function readAttempts(live: Snapshot): (id: string, read: () => Promise<void>) => Promise<void> {
  const limit = pLimit(readsAtOnce);
  return (id: string, read: () => Promise<void>): Promise<void> =>
    limit(read).catch((error: unknown) => {
      if (!(error instanceof ArmError)) throw error;
      live.setError(id, error);
    });
}
