// Declares the members of the backend pools that a Cluster's Services use.

import { armId, isWithin, lastSegment, resourceOf, sameText } from "../../../../arm/id.ts";
import { type Child, childId, childKey, type ListedChild } from "../../../../arm/network/balancer.ts";
import { membersFor, withMembers } from "../../../../arm/network/desired-members.ts";
import { addressFamily, canonicalAddress, type Family } from "../../../../arm/network/ip.ts";
import { addressOf, instanceHostName, nicMembers } from "../../../../arm/network/members.ts";
import { ipMembers } from "../../../../arm/network/merge.ts";
import { memberKey, membersId } from "../../../../arm/types/load-balancer.ts";
import { unreadableBlocker } from "../../../../graph/blockers.ts";
import type { Blocker, DesiredResource } from "../../../../graph/controller.ts";
import { isChanging, isUnfinished } from "../../../../graph/nodes.ts";
import { otherVersionOf, wasEdited } from "../../../../graph/root-edit.ts";
import { nonEmpty } from "../../../../model/collections.ts";
import { listAt } from "../../../../model/json.ts";
import type { ClusterNode } from "../../schema.ts";
import { poolName } from "../../service/names.ts";
import type { PoolType } from "../../settings.ts";
import type { ClusterView, LiveBalancer } from "../cluster-view.ts";
import { poolIn, usersIn } from "../cluster-view.ts";
import { effectiveSettings } from "../effective-settings.ts";
import type { DesiredService } from "../frontends.ts";
import { rulesToNodes } from "../security-rules/destinations.ts";
import type { PoolState } from "../state.ts";

export type BackendPool = PoolState & {
  name: string;
  balancer: LiveBalancer;
  family: Family;
  live: Child | undefined;
  members: PoolType;
  /** Its stored state from the previous plan. */
  before: PoolState | undefined;
  /** A rule of any kind uses it. */
  hasUsers: boolean;
  /** It is a pool by NIC whose members Trimtab keeps. */
  isManaged: boolean;
  /** The Cluster no longer uses it, so the members that Trimtab added must leave. */
  isEmptied: boolean;
  /** The nodes that are to be in it. With none, its members are left alone. */
  nodes: ClusterNode[];
  isEmpty: boolean;
  /** It has none of its nodes yet. */
  awaitsNodes: boolean;
  /** The machine that it is waiting for. */
  awaited?: string;
  /** Why it is not known which nodes its NICs belong to. */
  unreadable?: Blocker;
};

/** A pool that a Service's rules are to send to. */
export type PoolUse = { balancer: LiveBalancer; name: string };

export function poolUsesOf(desiredServices: DesiredService[], view: ClusterView): PoolUse[] {
  const { root } = view;
  let isMoving: boolean | undefined;
  return desiredServices.flatMap(({ balancer, frontends, service: { owner } }) => {
    // Nothing is repaired for a frozen Service, so its pool is created only if an edit of the Cluster moves it there.
    function isCreated(name: string): boolean {
      if (!owner.frozen) return true;
      if (!balancer.resource || !owner.settled || !owner.followsRoot || root.settled) return false;
      isMoving ??= changesPoolName(view);
      return isMoving || wasEdited(root, owner.key, childId(balancer.id, "backendAddressPools", name));
    }
    return frontends
      .map(({ want }) => ({ balancer, name: want.poolName }))
      .filter(({ name }) => poolIn(balancer, name) || isCreated(name));
  });
}

function changesPoolName(view: ClusterView): boolean {
  const spec = otherVersionOf(view.root);
  const before = spec && effectiveSettings({ ...view, root: { ...view.root, spec } }).settings;
  return before !== undefined && !sameText(before.poolName, view.settings.poolName);
}

/** Returns the pools that Services use, and also any earlier pool that still has the Cluster's nodes in it. */
export function poolsOf(uses: PoolUse[], view: ClusterView): BackendPool[] {
  const pools = new Map<string, BackendPool>();
  const add = ({ balancer, name }: PoolUse, isWanted: boolean): void => {
    const id = childId(balancer.id, "backendAddressPools", name);
    if (!pools.has(armId(id))) pools.set(armId(id), poolOf(id, balancer, isWanted, view));
  };
  for (const use of uses) add(use, true);
  for (const { id, byNic } of view.root.state?.pools ?? []) {
    const key = childKey("backendAddressPools", lastSegment(id));
    const balancer = view.balancers.find((candidate) => isWithin(id, candidate.id));
    const live = balancer?.children.get(key)?.child;
    // Any other pool is dropped. If one that its NICs have left were filled with addresses, they could not rejoin it.
    const isServed = balancer?.users.get(key)?.some(({ list }) => list === "loadBalancingRules");
    if (balancer && live && (isServed || byNic || ipMembers(live).length > 0))
      add({ balancer, name: live.name }, false);
  }
  return [...pools.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

function poolOf(id: string, balancer: LiveBalancer, isWanted: boolean, view: ClusterView): BackendPool {
  const { root, settings, inventory, thorough } = view;
  const name = lastSegment(id);
  const family = /-ipv6$/i.test(name) && !sameText(name, settings.poolName) ? "IPv6" : "IPv4";
  const live = poolIn(balancer, name);
  const before = root.state?.pools?.find((pool) => sameText(pool.id, id));
  const nodes =
    root.goal === "present" ? settings.nodes.filter(({ address }) => addressFamily(address) === family) : [];
  const users = usersIn(balancer, "backendAddressPools", name);
  const hasUsers = users.length > 0;
  const isCurrent = sameText(name, poolName(settings.poolName, family));
  const byNic = ipMembers(live).length === 0 && (before?.byNic || (settings.poolType === "nic" && isCurrent));
  const isEmptied =
    !hasUsers &&
    !isWanted &&
    (root.goal === "absent" ||
      (byNic ? inventory.owns(id) || settings.poolType === "ip" : settings.poolType === "nic"));
  const common = { id, name, balancer, family, live, nodes, before, hasUsers, isEmptied, isManaged: false } as const;
  const nics = nicMembers(live);
  if (byNic) {
    // After a move to addresses, a pool that only other people's rules use is theirs to look after.
    const isOurs = ({ list, child }: ListedChild): boolean => inventory.owns(childId(balancer.id, list, child.name));
    const isManaged = settings.poolType === "nic" || !hasUsers || users.some(isOurs);
    return { ...before, ...common, members: "nic", byNic, isManaged, isEmpty: nics.length === 0, awaitsNodes: false };
  }
  if (nics.length > 0) {
    const missingNodes = missingFrom(nics, nodes, view) ?? (thorough ? undefined : before?.missingNodes);
    const [unreadable] = nics.flatMap((nic) => unreadableBlocker(view.live, resourceOf(nic)) ?? []);
    return { ...common, members: "nic", isEmpty: false, awaitsNodes: false, missingNodes, unreadable };
  }
  const ours = inventory.fieldsOf(membersId(id));
  const listed = new Set(nodes.map(({ address }) => canonicalAddress(address)));
  const wasThere = (member: Child): boolean =>
    before?.found?.includes(addressOf(member)) || (!ours.has(memberKey(member)) && listed.has(addressOf(member)));
  const found = ipMembers(live).filter(wasThere).map(addressOf);
  const isEmpty = ipMembers(live).length === 0;
  // A write shows in the pool before its operation has put the members in force.
  const isFilling = before?.filling === true && isChanging(view, id);
  const hasNodes = found.length > 0 || ipMembers(live).some((member) => ours.has(memberKey(member)));
  const awaitsNodes = nodes.length > 0 && (!hasNodes || isFilling);
  const state = { filling: awaitsNodes || undefined, found: nonEmpty(found) };
  return { ...common, ...state, members: "ip", isEmpty, awaitsNodes };
}

export function declarePools(pools: BackendPool[], view: ClusterView): DesiredResource[] {
  const { root, inventory } = view;
  return pools.flatMap((pool): DesiredResource[] => {
    const { id, nodes, live, isEmptied, found = [] } = pool;
    if (pool.members === "nic") return [];
    const overwrite = root.adopt || inventory.owns(id);
    const common = { id: membersId(id), owner: root.key, mode: "merged", overwrite } as const;
    if (nodes.length > 0 && !isEmptied)
      return [
        { ...common, body: withMembers(membersFor(nodes, live, view.settings.vnetId)), ...joinOrder(pool, view) },
      ];
    const ours = inventory.fieldsOf(common.id);
    const staying = ipMembers(live).filter(
      (member) => ours.has(memberKey(member)) && (!isEmptied || found.includes(addressOf(member))),
    );
    return live ? [{ ...common, body: withMembers(staying) }] : [];
  });
}

/**
 * Without floating IP, a node may join only once the security rules name it. Until then it would get no traffic, or
 * traffic that is meant to be denied. Nodes that are named already do not wait for the others.
 */
function joinOrder(pool: BackendPool, view: ClusterView): Pick<DesiredResource, "after" | "interim" | "pending"> {
  const { nodes, live } = pool;
  const present = new Set(ipMembers(live).map(addressOf));
  const joining = nodes.filter(({ address }) => !present.has(canonicalAddress(address)));
  if (joining.length === 0) return {};
  const { securityGroupId } = view.settings;
  const rules = rulesToNodes(pool.balancer, pool.name, pool.family, view);
  if (!rules) return { pending: true };
  if (rules.length > 0 && isUnfinished(view, securityGroupId)) return { after: [securityGroupId] };
  const unnamed = new Set(joining.filter(({ address }) => !rules.every(({ covers }) => covers(address))));
  if (unnamed.size === 0) return {};
  if (unnamed.size === joining.length) return { after: rules.map(({ id }) => id) };
  const named = nodes.filter((node) => !unnamed.has(node));
  return { interim: withMembers(membersFor(named, live, view.settings.vnetId)) };
}

/** Undefined if an interface could not be read. */
function missingFrom(nics: string[], nodes: ClusterNode[], { live }: ClusterView): string[] | undefined {
  const marks = nics.map((id) => {
    const all = listAt<Child>(live.get(resourceOf(id)), "properties", "ipConfigurations");
    const address = all.find(({ name }) => sameText(name, lastSegment(id)))?.properties.privateIPAddress;
    // A NIC that has been deleted matches no node.
    return instanceHostName(id) ?? (live.wasRead(id) ? canonicalAddress(address ?? "") : undefined);
  });
  if (nodes.length === 0 || marks.includes(undefined)) return undefined;
  const inPool = new Set(marks);
  return nodes
    .filter(({ name, address }) => !inPool.has(name.toLowerCase()) && !inPool.has(canonicalAddress(address)))
    .map(({ name }) => name);
}
