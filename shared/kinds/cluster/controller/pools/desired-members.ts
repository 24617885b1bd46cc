// Which NICs, instances and scale sets are to be in a pool by NIC, and which are to leave it.

import { type ArmId, armId, collectionOf, sameText, uniqueIds } from "../../../../arm/id.ts";
import { canonicalAddress } from "../../../../arm/network/ip.ts";
import { nicMembers } from "../../../../arm/network/members.ts";
import { namesPool } from "../../../../arm/types/pool-membership.ts";
import { instanceInterfaces, modelInterfaces, upgradeMode } from "../../../../arm/types/scale-set.ts";
import { isUnfinished } from "../../../../graph/nodes.ts";
import { nonEmpty } from "../../../../model/collections.ts";
import type { ClusterNode } from "../../schema.ts";
import { isBlocker } from "../blocker.ts";
import type { ClusterView } from "../cluster-view.ts";
import type { PoolState } from "../state.ts";
import type { BackendPool } from "./compose.ts";
import {
  isNic,
  type Machine,
  type MachineBlocker,
  machineOf,
  mayBeMember,
  membersOf,
  nicsOf,
  scaleSetOf,
} from "./machines.ts";

export type DesiredMembers = {
  pool: BackendPool;
  /** The NICs and instances that the pool lists. */
  members: Set<ArmId>;
  listed: { node: ClusterNode; machine: Machine | MachineBlocker | undefined }[];
  /** The NICs and instances that are to be in it, and those that are in it and are not to be. */
  join: Machine[];
  leave: string[];
  /** The scale sets whose models are to name the pool, or to stop naming it if it is being emptied. */
  models: string[];
  state: Pick<PoolState, "joined" | "scaleSets" | "found">;
};

/** An instance stays Failed while one of its extensions has failed, and writing it again does not fix that. */
const maxInstanceRewrites = 3;

export function desiredMembersOf(pool: BackendPool, view: ClusterView): DesiredMembers {
  const { before, nodes, isEmptied } = pool;
  const members = membersOf(pool.live);
  const listed = nodes.map((node) => ({ node, machine: machineOf(node, view.live) }));
  const resolved = listed.flatMap(({ node, machine }) => (machine && !isBlocker(machine) ? { node, machine } : []));
  const machines = resolved.map(({ machine }) => machine);
  const current = new Map(resolved.map(({ node, machine }) => [armId(machine.id), canonicalAddress(node.address)]));
  const earlier = Object.entries(before?.joined ?? {}) as [ArmId, string][];
  const unlisted = earlier.filter(([id]) => !current.has(id));
  const former = unlisted.filter(([id]) => hasYetToLeave(id, pool, members, view));
  // A write whose outcome is not known may still put a machine or a model in the pool, so neither is forgotten yet.
  const remembered = view.hasStrayWrites ? unlisted : former;
  const setsWithNodes = uniqueIds(machines.flatMap(({ scaleSetId }) => scaleSetId ?? []));
  const scaleSets = uniqueIds([
    ...setsWithNodes,
    ...(before?.scaleSets ?? []).filter((id) => view.hasStrayWrites || modelMayReferencePool(id, pool, view)),
  ]);
  const found = preexistingMembers(pool, [...current.keys(), ...setsWithNodes.map(armId)], members, view);
  const joined = Object.fromEntries([...remembered, ...current].sort(([a], [b]) => (a < b ? -1 : 1)));
  const state = { joined, scaleSets: nonEmpty(scaleSets.map(armId).sort()), found: nonEmpty([...found].sort()) };
  const common = { pool, members, listed, state };

  if (isEmptied) {
    const ours = scaleSets.filter((id) => !found.has(armId(id)));
    const all = [...(Object.keys(joined) as ArmId[]), ...membersOfScaleSets(ours, members, view)];
    const leave = all.filter((id) => hasYetToLeave(id, pool, members, view) && !found.has(id));
    return { ...common, join: [], leave: uniqueIds(leave), models: ours };
  }
  // A node whose machine cannot be found just now has not left.
  const withMachines = new Set(current.values());
  const unresolved = new Set(
    nodes.map(({ address }) => canonicalAddress(address)).filter((one) => !withMachines.has(one)),
  );
  // When all the nodes are replaced at once, the old ones serve until a new one does.
  const isServed = machines.some(
    ({ id, keys }) => keys.some((key) => members.has(key)) && !hasUnfinishedWrite(id, view),
  );
  const leave = isServed ? former.flatMap(([id, address]) => (unresolved.has(address) ? [] : id)) : [];
  return { ...common, join: machines, leave, models: setsWithNodes };
}

/** Whether Trimtab will take every machine and model out of this pool by NIC, once its last rule has gone. */
export function isEmptiedWhenUnused(pool: BackendPool, view: ClusterView): boolean {
  if (!pool.isManaged || !pool.hasUsers) return false;
  const { members, leave, models } = desiredMembersOf({ ...pool, isEmptied: true }, view);
  const leaving = new Set(leave.map(armId));
  return [...members].every((id) => leaving.has(id)) && models.every((id) => hasManualUpgrades(id, view));
}

/**
 * A write that fails can leave a machine Failed and out of the pool. It can also leave an instance naming a pool that
 * does not list it. Trimtab then has to write the machine again.
 */
function hasYetToLeave(id: ArmId, pool: BackendPool, members: Set<ArmId>, view: ClusterView): boolean {
  if (mayBeMember(id, members, view)) return true;
  if (isNic(id)) return hasUnfinishedWrite(id, view);
  const isLeftFailed = hasUnfinishedWrite(id, view) && hasRewritesLeft(id, view);
  return isLeftFailed || namesPool(instanceInterfaces(view.live.get(id)), pool.id);
}

/** Whether Trimtab's last write of an instance failed, and another may yet end its state Failed. */
export function hasRewritesLeft(id: string, { inventory, root }: ClusterView): boolean {
  const attempts = inventory.of(root.key).get(armId(id))?.failedWrite?.attempts;
  return attempts !== undefined && attempts < maxInstanceRewrites;
}

function hasUnfinishedWrite(id: string, view: ClusterView): boolean {
  return view.inventory.of(view.root.key).has(armId(id)) && isUnfinished(view, id);
}

export function hasManualUpgrades(id: string, { live }: ClusterView): boolean {
  return sameText(upgradeMode(live.get(id)), "Manual");
}

function modelMayReferencePool(scaleSetId: string, pool: BackendPool, { live, running }: ClusterView): boolean {
  const names = namesPool(modelInterfaces(live.get(scaleSetId)), pool.id);
  return names || !live.wasRead(scaleSetId) || running.has(armId(scaleSetId)) || (pool.isEmptied && hasMembers(pool));
}

function hasMembers({ live }: BackendPool): boolean {
  return nicMembers(live).length > 0;
}

/** Machines that were in someone else's pool before Trimtab managed it. They stay when the Cluster leaves the pool. */
function preexistingMembers(
  pool: BackendPool,
  ids: ArmId[],
  members: Set<ArmId>,
  { live, inventory }: ClusterView,
): Set<ArmId> {
  if (inventory.owns(pool.id)) return new Set();
  const { joined = {}, scaleSets = [], found = [] } = pool.before ?? {};
  const isIn = (id: ArmId): boolean => members.has(id) || namesPool(modelInterfaces(live.get(id)), pool.id);
  const earlier = (found as ArmId[]).filter((id) => isIn(id) || scaleSets.includes(id));
  return new Set([...earlier, ...ids.filter((id) => !(id in joined) && !scaleSets.includes(id) && isIn(id))]);
}

/** The members that joined through these scale sets' models, whether or not they ever were nodes. */
function membersOfScaleSets(scaleSets: string[], members: Set<ArmId>, { live }: ClusterView): ArmId[] {
  const sets = new Set(scaleSets.map(armId));
  const instances = [...members].filter((id) => sets.has(collectionOf(collectionOf(id)) as ArmId));
  const vms = live.all().filter(({ body }) => sets.has(armId(scaleSetOf(body) ?? "")));
  return [...instances, ...vms.flatMap(({ body }) => nicsOf(body).map(({ id }) => armId(id)))];
}
