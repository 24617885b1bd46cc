// The writes that put machines into pools by NIC, and take them out. Each machine is written once for all its pools.

import { type ArmId, armId, resourceOf } from "../../../../arm/id.ts";
import type { Family } from "../../../../arm/network/ip.ts";
import { hasFailed, provisioningState } from "../../../../arm/provisioning.ts";
import { resourceTypeOf } from "../../../../arm/types/index.ts";
import { configurationFor, type Membership, membershipBody } from "../../../../arm/types/pool-membership.ts";
import type { Body } from "../../../../arm/types/resource-type.ts";
import { instanceInterfaces } from "../../../../arm/types/scale-set.ts";
import { blocked } from "../../../../graph/blockers.ts";
import type { DesiredResource } from "../../../../graph/controller.ts";
import { isChanging, isUnfinished } from "../../../../graph/nodes.ts";
import { lastingFailure } from "../../../../graph/retries.ts";
import { groupBy } from "../../../../model/collections.ts";
import { listAt, textAt } from "../../../../model/json.ts";
import type { ClusterView } from "../cluster-view.ts";
import { type NodeRule, rulesToNodes } from "../security-rules/destinations.ts";
import { type DesiredMembers, hasManualUpgrades, hasRewritesLeft } from "./desired-members.ts";
import {
  deletedMachineBlocker,
  isNic,
  type Machine,
  type MachineBlocker,
  missingMachineBlocker,
  nodesMissing,
  nodesRoleRemedy,
} from "./machines.ts";

/** The pools that one NIC, instance or scale set model must join and leave. */
export type MachineUpdate = {
  id: string;
  membership: Membership;
  isModel: boolean;
  /** It must be read, because a pool's member list differs from what is wanted, or Trimtab has written to it. */
  needsCheck: boolean;
  /** The pools that it has yet to join, each with its address there. A model has the addresses of its nodes. */
  joining: { desiredMembers: DesiredMembers; addresses: string[] }[];
  /** The pools that it is to leave, and that still list it. */
  leaving: string[];
  /** The pools that it is to leave because they are being emptied. */
  emptied: string[];
  scaleSetId?: string;
  /** It only leaves pools that are leftovers. */
  detaches?: true;
};

export type MachinePlan = {
  /** Set while the machine has a write to make or to finish. */
  desired?: DesiredResource;
  blocker?: MachineBlocker;
  /** Someone else's operation is running on it. */
  hasForeignOperation?: boolean;
  /** An operation is running on it, so what it shows may not be in force. */
  isBusy?: boolean;
  /** It was read, and needs no write. */
  isCurrent?: boolean;
  /** The families that it has no IP configuration of. */
  lacks?: Family[];
};

/** Many network updates at once can fail inside Azure, and each running operation is stored. */
const maxConcurrentWrites = 100;

export function machineUpdatesOf(allMembers: DesiredMembers[], view: ClusterView): Map<ArmId, MachineUpdate> {
  const updates = new Map<ArmId, MachineUpdate>();
  const written = view.inventory.of(view.root.key);
  const of = (id: string, isModel = false): MachineUpdate => {
    const needsCheck = isModel || written.has(armId(id));
    const update = updates.get(armId(id)) ?? {
      id,
      isModel,
      needsCheck,
      membership: { join: [], leave: [] },
      joining: [],
      leaving: [],
      emptied: [],
    };
    updates.set(armId(id), update);
    return update;
  };
  for (const desiredMembers of allMembers) {
    const { pool, members, state } = desiredMembers;
    const joins = { id: pool.id, family: pool.family };
    const addressOf = ({ id }: Machine): string | [] => state.joined?.[armId(id)] ?? [];
    const byScaleSet = groupBy(desiredMembers.join, ({ scaleSetId }) => armId(scaleSetId ?? ""));
    for (const id of desiredMembers.models) {
      const { membership, joining, emptied } = of(id, true);
      if (pool.isEmptied) {
        membership.leave.push(pool.id);
        emptied.push(pool.id);
        continue;
      }
      membership.join.push(joins);
      joining.push({ desiredMembers, addresses: (byScaleSet.get(armId(id)) ?? []).flatMap(addressOf) });
    }
    for (const machine of desiredMembers.join) {
      const { id, keys, scaleSetId } = machine;
      const isMember = keys.some((key) => members.has(key));
      if (isMember && !members.has(armId(id))) continue;
      const update = Object.assign(of(id), { scaleSetId });
      update.membership.join.push(joins);
      update.needsCheck ||= !isMember;
      if (!isMember) update.joining.push({ desiredMembers, addresses: [machine].flatMap(addressOf) });
    }
    for (const id of desiredMembers.leave) {
      const { membership, leaving, emptied } = Object.assign(of(id), { needsCheck: true });
      membership.leave.push(pool.id);
      if (members.has(armId(id))) leaving.push(pool.id);
      if (pool.isEmptied) emptied.push(pool.id);
    }
  }
  return updates;
}

export function planMachines(updates: Map<ArmId, MachineUpdate>, view: ClusterView): Map<ArmId, MachinePlan> {
  const rules = new Map<DesiredMembers, NodeRule[] | undefined>();
  const rulesOf = (desiredMembers: DesiredMembers): NodeRule[] | undefined => {
    const { balancer, name, family } = desiredMembers.pool;
    if (!rules.has(desiredMembers)) rules.set(desiredMembers, rulesToNodes(balancer, name, family, view));
    return rules.get(desiredMembers);
  };
  const toCheck = [...updates]
    .filter(([, { needsCheck }]) => needsCheck)
    .map(([key, update]) => [key, detachmentOf(update, view) ?? update] as const);
  const plans = new Map(toCheck.map(([key, update]) => [key, planMachine(update, view)]));
  for (const [key, update] of toCheck) {
    const { desired } = plans.get(key) ?? {};
    if (desired) Object.assign(desired, orderOf(update, plans, rulesOf, view));
  }
  const writable = [...plans.values()].filter(
    ({ desired, hasForeignOperation }) => desired && !desired.pending && !hasForeignOperation,
  );
  // Running writes keep their slots. Then come scale set models, and last the machines that Azure has refused.
  const rank = ({ desired, blocker }: MachinePlan): number => {
    const id = armId(desired?.id ?? "");
    if (view.running.has(id)) return 0;
    if (updates.get(id)?.isModel) return 1;
    return blocker ? 3 : 2;
  };
  for (const { desired } of writable.sort((a, b) => rank(a) - rank(b)).slice(maxConcurrentWrites))
    Object.assign(desired ?? {}, { pending: true });
  return plans;
}

/**
 * The Cluster takes over a pool that its last Service has left. Emptying that pool is not a repair, so a Cluster that
 * only reports drift writes this part of an update.
 */
function detachmentOf(update: MachineUpdate, view: ClusterView): MachineUpdate | undefined {
  const { root, inventory } = view;
  if (!root.followsRoot) return undefined;
  const isLeftover = (pool: string): boolean =>
    inventory.owns(pool) && inventory.ownersOf(pool).every((owner) => owner === root.key);
  const leave = update.emptied.filter(isLeftover);
  if (leave.length === 0) return undefined;
  const leaving = update.leaving.filter((pool) => leave.includes(pool));
  const part: MachineUpdate = { ...update, membership: { join: [], leave }, joining: [], leaving, detaches: true };
  return planMachine(part, view).desired && part;
}

function planMachine(update: MachineUpdate, view: ClusterView): MachinePlan {
  const { id, membership, isModel, joining, leaving, detaches } = update;
  const { live, root, inventory, running } = view;
  const machine = live.get(id);
  if (!machine) return { blocker: missingMachineBlocker(id, live) };
  if (provisioningState(machine) === "Deleting") return { blocker: deletedMachineBlocker(id) };
  if (isModel && !hasManualUpgrades(id, view)) return {};
  const entry = inventory.of(root.key).get(armId(id));
  // Writing a failed NIC would retry someone else's failed change.
  if (isNic(id) && hasFailed(machine) && !entry && membership.leave.length === 0) {
    return {
      blocker: blocked(
        nodesMissing,
        `${id} has failed`,
        `repair it, for example with: az network nic update --ids ${id}`,
      ),
    };
  }
  const body = membershipBody(membership);
  // After a failed write an instance may name a pool that does not list it, or be listed by one that it does not name.
  const isUnapplied = !isModel && joining.length + leaving.length > 0;
  const rewrites = hasFailed(machine) && (isNic(id) || isUnapplied || hasRewritesLeft(id, view));
  const needsWrite = differs(id, membership, machine);
  const interfaces = isNic(id) ? [machine] : instanceInterfaces(machine);
  const lacks = membership.join.flatMap(({ family }) => (configurationFor(interfaces, family) ? [] : family));
  if (!needsWrite && !rewrites && !(entry && isChanging(view, id))) return { isCurrent: true, lacks };
  // ARM keeps the letter case of a write's URL, so the id comes from Azure's reply and not from the providerID.
  const common = {
    id: textAt(machine, "id") ?? id,
    owner: root.key,
    mode: "merged",
    body,
    secondary: true,
    isolated: true,
  } as const;
  const failure = lastingFailure(common, root, view);
  const remedy = failure?.message.includes("AuthorizationFailed") ? nodesRoleRemedy : undefined;
  return {
    desired: { ...common, ignoreFailure: !rewrites, detaches },
    lacks,
    blocker: failure && blocked("AzureRefused", failure.message, remedy),
    isBusy: isChanging(view, id),
    hasForeignOperation: needsWrite && isChanging(view, id) && !running.has(armId(id)),
  };
}

function orderOf(
  { id, membership, joining, scaleSetId, isModel }: MachineUpdate,
  plans: Map<ArmId, MachinePlan>,
  rulesOf: (desiredMembers: DesiredMembers) => NodeRule[] | undefined,
  view: ClusterView,
): Pick<DesiredResource, "after" | "pending" | "interim"> {
  const { securityGroupId } = view.settings;
  // Without floating IP, a node may join only once the security rules name it.
  const security = joining.flatMap(({ desiredMembers, addresses }) => {
    const rules = rulesOf(desiredMembers) ?? [];
    if (rules.length > 0 && isUnfinished(view, securityGroupId)) return securityGroupId;
    return rules.flatMap((rule) => (addresses.every(isModel ? rule.coversSubnetOf : rule.covers) ? [] : rule.id));
  });
  // The model goes first, so that no instance is made from the old one meanwhile.
  const setId = scaleSetId ?? /^.*\/virtualMachineScaleSets\/[^/]+(?=\/)/i.exec(id)?.[0];
  const model = plans.get(armId(setId ?? ""));
  const models = model?.desired && !model.hasForeignOperation && !model.blocker ? [model.desired.id] : [];
  const pending =
    joining.some(({ desiredMembers }) => !rulesOf(desiredMembers)) ||
    membership.leave.some((pool) => mayStillServe(pool, view));
  const join = joinableNow(id, membership, view);
  const missing = (join ?? membership.join).flatMap((pool) => (view.live.get(pool.id) ? [] : pool.id));
  return {
    after: [...missing, ...security, ...models],
    pending,
    interim: join && membershipBody({ ...membership, join }),
  };
}

/**
 * A rule that looks removed serves until a write of the load balancer has succeeded. One that has failed and has no
 * rule left may never be written again, because it is deleted as soon as the machines have left.
 */
function mayStillServe(pool: string, view: ClusterView): boolean {
  const rules = listAt(view.live.get(resourceOf(pool)), "properties", "loadBalancingRules");
  return rules.length > 0 ? isUnfinished(view, pool) : isChanging(view, pool);
}

/** The pools to join in the next write, if that is not to be all of them. */
function joinableNow(id: string, { join }: Membership, view: ClusterView): Membership["join"] | undefined {
  const { live, inventory, root } = view;
  const machine = live.get(id);
  if (!machine) return undefined;
  // A failed NIC is first written again with the pools that it already has.
  if (isNic(id) && hasFailed(machine)) return [];
  // A load balancer that is missing or has failed must not keep the nodes out of the other.
  const available = join.filter((pool) => live.get(pool.id) && !hasFailed(live.get(resourceOf(pool.id))));
  const byBalancer = groupBy(available, (pool) => resourceOf(pool.id));
  const lacking = [...byBalancer.values()].filter((pools) => differs(id, { join: pools, leave: [] }, machine));
  // Azure may refuse a machine for only one of them, as when it is already behind another internal load balancer.
  const attempts = inventory.of(root.key).get(armId(id))?.failedWrite?.attempts;
  if (attempts !== undefined && lacking.length > 1) return lacking[attempts % lacking.length];
  return lacking.length > 0 && available.length < join.length ? available : undefined;
}

function differs(id: string, membership: Membership, machine: Body): boolean {
  return resourceTypeOf(id).diff(membershipBody(membership), machine, new Set()).length > 0;
}
