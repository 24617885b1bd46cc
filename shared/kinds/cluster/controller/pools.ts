// The members of the pools that a Cluster's Services send to.
import type { Write } from "../../../arm/azure.ts";
import { type ArmResource, lastSegment, sameText } from "../../../arm/id.ts";
import { networkNamePattern } from "../../../arm/names.ts";
import { type Child, childId, childKey } from "../../../arm/network/balancer.ts";
import { addressFamily, canonicalAddress, type Family } from "../../../arm/network/ip.ts";
import { addressOf, ipMember, ipMembers, memberId, nicMembers, planMembers } from "../../../arm/network/members.ts";
import type { Change } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import { digest } from "../../../model/digest.ts";
import { textAt } from "../../../model/json.ts";
import type { Node } from "../schema.ts";
import type { Course } from "./course.ts";
import type { Holdings } from "./holdings.ts";
import type { PoolMemory } from "./memory.ts";
import type { Tenant } from "./tenant.ts";
import { balancerOf, type LiveBalancer, resourceAt, type World } from "./world.ts";

export type PoolWork = {
  id: string;
  balancer: LiveBalancer;
  members: "nic" | "ip";
  isEmpty: boolean;
  /** It is empty, and there are nodes to put in it. */
  awaitsNodes: boolean;
  memory: PoolMemory;
  foreign: string[];
  change?: Change;
  write?: Write;
};

type Pool = { id: string; name: string; balancer: LiveBalancer; family: Family };

/** By lower-cased id. A pool stays the Cluster's concern while it has nodes in it, even if no Service uses it. */
export function planPools(root: Tenant, courses: Course[], holdings: Holdings, world: World): Map<string, PoolWork> {
  const pools = new Map<string, Pool>();
  for (const id of Object.keys(root.memory.pools ?? {})) {
    const balancer = balancerOf(world, id);
    const key = childKey("backendAddressPools", lastSegment(id));
    const live = balancer?.children.get(key)?.child;
    if (!balancer || !live) continue;
    // Addresses in a pool that its NICs have left would keep them from coming back.
    const isServed = balancer.users.get(key)?.some(({ list }) => list === "loadBalancingRules");
    if (!isServed && ipMembers(live).length === 0) continue;
    const { name } = live;
    const family = id.endsWith("-ipv6") ? "IPv6" : "IPv4";
    pools.set(id, { id: childId(balancer.id, "backendAddressPools", name), name, balancer, family });
  }
  for (const { placement, tenant } of courses) {
    if (!placement) continue;
    const { balancer, fronts } = placement;
    for (const { poolName: name, family } of fronts.map(({ want }) => want)) {
      const id = childId(balancer.id, "backendAddressPools", name);
      const willExist = !tenant.member.frozen || balancer.children.has(childKey("backendAddressPools", name));
      if (willExist) pools.set(id.toLowerCase(), { id, name, balancer, family });
    }
  }
  return new Map([...pools].map(([key, pool]) => [key, planPool(pool, root, holdings, world)]));
}

function planPool(pool: Pool, root: Tenant, holdings: Holdings, world: World): PoolWork {
  const { id, name, balancer, family } = pool;
  const key = childKey("backendAddressPools", name);
  const live = balancer.children.get(key)?.child;
  const before = root.memory.pools?.[id.toLowerCase()] ?? { added: [], found: [] };
  const nodes = world.settings.nodes.filter(({ address }) => addressFamily(address) === family);
  const nics = nicMembers(live);
  if (nics.length > 0) {
    const missingNodes = missingFrom(nics, nodes, world) ?? (world.observed.complete ? undefined : before.missingNodes);
    return {
      id,
      balancer,
      members: "nic",
      isEmpty: false,
      awaitsNodes: false,
      memory: { added: [], found: [], missingNodes },
      foreign: [],
    };
  }
  const present = new Set(ipMembers(live).map(addressOf));
  const isGoing = !holdings.isHeld(id) && holdings.isOwned(id);
  // A Cluster that goes takes out the nodes that it put in, unless a rule still sends to them.
  const withdraws = root.member.goal === "absent" && !balancer.users.has(key) && !isGoing;
  const manages = nodes.length > 0 && root.member.goal === "present" && !isGoing;
  const listed = manages ? nodes.map(({ address }) => canonicalAddress(address)) : [];
  const [wasAdded, wasFound] = [new Set(before.added), new Set(before.found)];
  const isAdded = (address: string): boolean => wasAdded.has(address) || !present.has(address);
  const known = unique([...[...wasAdded, ...wasFound].filter((address) => present.has(address)), ...listed]);
  const memory = { added: known.filter(isAdded), found: known.filter((address) => !isAdded(address)) };
  const ours = new Set(withdraws ? memory.added : known);
  const { change, write, foreign } = planMembers(
    balancer.id,
    balancer.resource,
    name,
    manages ? membersFor(nodes, live, world) : [],
    (member) => (manages || withdraws) && ours.has(addressOf(member)),
  );
  const strangers = foreign.filter((member) => !ours.has(addressOf(member))).map((member) => memberId(id, member));
  const isEmpty = present.size === 0;
  return {
    id,
    balancer,
    members: "ip",
    isEmpty,
    awaitsNodes: manages && isEmpty,
    memory,
    foreign: strangers,
    change,
    write,
  };
}

/** An address that is in the pool keeps the name that it has there. */
function membersFor(nodes: Node[], pool: Child | undefined, { settings }: World): Child[] {
  const nodeNames = new Set(nodes.map(({ name }) => name.toLowerCase()));
  const liveNames = new Map(ipMembers(pool).map((member) => [addressOf(member), member.name]));
  return nodes.map(({ name, address }) => {
    const given = liveNames.get(canonicalAddress(address));
    const own = networkNamePattern.test(name) ? name : `${name.slice(0, 71)}-${digest(name).slice(0, 8)}`;
    const member = ipMember(given && !nodeNames.has(given.toLowerCase()) ? given : own, address, settings.vnetId);
    // Azure wants the network named on the pool or on its members, and refuses both.
    const hasNetwork = pool?.properties.virtualNetwork || sameText(given, member.name);
    return hasNetwork ? { name: member.name, properties: { ipAddress: address } } : member;
  });
}

/** Undefined if an interface could not be read. A scale set's instance is known by the host name that it gets. */
function missingFrom(nics: string[], nodes: Node[], { observed }: World): string[] | undefined {
  const marks = nics.map((id) => {
    const [, set, instance] = /\/virtualMachineScaleSets\/([^/]+)\/virtualMachines\/(\d+)\//i.exec(id) ?? [];
    if (set) return `${set}${Number(instance).toString(36).padStart(6, "0")}`.toLowerCase();
    const nic = resourceAt<ArmResource<{ ipConfigurations?: ArmResource[] }>>(
      observed,
      id.replace(/\/ipConfigurations\/[^/]+$/i, ""),
    );
    const configuration = nic?.properties.ipConfigurations?.find(({ name }) => sameText(name, lastSegment(id)));
    const address = textAt(configuration, "properties", "privateIPAddress");
    return address && canonicalAddress(address);
  });
  if (nodes.length === 0 || marks.includes(undefined)) return undefined;
  const inPool = new Set(marks);
  return nodes
    .filter(({ name, address }) => !inPool.has(name.toLowerCase()) && !inPool.has(canonicalAddress(address)))
    .map(({ name }) => name);
}
