import type { Reader } from "../../../arm/azure.ts";
import type { ArmResource } from "../../../arm/id.ts";
import { tagValue } from "../../../arm/tags.ts";
import type { Scope } from "../../../graph/controller.ts";
import { textAt, valueAt } from "../../../model/json.ts";
import { ownerTag } from "../model/design.ts";
import { type Pool, poolOf } from "../pool.ts";
import { allDiskIds, bootDigest, type Lookup, layoutOf } from "./layout.ts";
import { type MasterRecord, type Memory, pinName } from "./memory.ts";

/** By lower-cased id. */
export type Observed = Map<string, ArmResource | undefined>;

export function lookupIn(observed: Observed): Lookup {
  return (id: string): ArmResource | undefined => observed.get(id.toLowerCase());
}

export async function observe(scope: Scope<Memory>, azure: Reader): Promise<Observed> {
  const pool = poolOf(scope.root.object);
  const observed: Observed = new Map();
  if (scope.root.goal === "orphaned") return observed;
  // Some ids follow from what others hold, as a role assignment's does from its identity's principal.
  for (;;) {
    const unread = new Map(idsToRead(scope, pool, lookupIn(observed)).map((id) => [id.toLowerCase(), id]));
    for (const key of observed.keys()) unread.delete(key);
    if (unread.size === 0) return observed;
    await Promise.all([...unread].map(async ([key, id]) => observed.set(key, await azure.get(id))));
  }
}

function idsToRead(scope: Scope<Memory>, pool: Pool, found: Lookup): string[] {
  const { goal, memory: stored } = scope.root;
  if (goal === "absent") return Object.keys(stored?.resources ?? {});
  const { companions, masters } = layoutOf(pool, recall(scope, pool, found), found);
  const isTopLevel = (id: string): boolean => id.lastIndexOf("/providers/") === id.indexOf("/providers/");
  return [
    ...companions.filter(({ id, needs }) => isTopLevel(id) || needs.every(found)).map(({ id }) => id),
    ...masters.flatMap(({ vm, disk }) => [vm.id, disk.id, found(vm.id) ? instanceViewId(vm.id) : []].flat()),
    ...(stored ? [] : allDiskIds(pool)),
    ...[pool.design.network.subnet.id ?? []].flat(),
  ];
}

function instanceViewId(vmId: string): string {
  return `${vmId}/instanceView`;
}

export function isStopped(vmId: string, found: Lookup): boolean {
  const statuses = valueAt(found(instanceViewId(vmId)), "statuses");
  const codes = (Array.isArray(statuses) ? statuses : []).map((status) => textAt(status, "code") ?? "");
  return codes.some((code) => /^PowerState\/(stop|deallocat)/i.test(code));
}

export function ownerOf(resource: ArmResource | undefined): string | undefined {
  return tagValue(resource?.tags, ownerTag);
}

/** A copy of the pool's memory, or a first one. */
export function recall({ root, pins }: Scope<Memory>, pool: Pool, found: Lookup): Memory {
  if (root.memory) return structuredClone(root.memory);
  const etcdDiskSizeGB = Number(pool.design.etcdDiskSizeGB);
  const fresh = { lineage: root.identity, resources: {}, etcdDiskSizeGB, masters: {}, tags: [], identities: [] };
  // The pin shows that an earlier pool of this name made these disks, and that its certificate authorities are known.
  const disks = allDiskIds(pool).map(found);
  const kept = disks.find((disk) => pins[pinName(ownerOf(disk) ?? "")]);
  const lineage = ownerOf(kept);
  if (!root.adopt || !lineage) return fresh;
  const record = (): MasterRecord => ({ role: "join", boot: bootDigest(pool.design), health: "doubted", votes: true });
  return {
    ...fresh,
    lineage,
    initialised: true,
    etcdDiskSizeGB: Number(valueAt(kept, "properties", "diskSizeGB")),
    masters: Object.fromEntries(disks.flatMap((disk, index) => (ownerOf(disk) === lineage ? [[index, record()]] : []))),
  };
}
