// Assigns a frontend to each address of a Service, and builds the pools, probes and rules that go with it.

import { sameLocation, sameText } from "../../../arm/id.ts";
import {
  type Child,
  type ChildList,
  childId,
  childKey,
  type ListedChild,
  listChildren,
} from "../../../arm/network/balancer.ts";
import { compareChild } from "../../../arm/network/compare.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { addressOf } from "../../../arm/network/members.ts";
import { ipMembers } from "../../../arm/network/merge.ts";
import { memberKey, membersId } from "../../../arm/types/load-balancer.ts";
import { blocked, unreadableBlocker } from "../../../graph/blockers.ts";
import type { Blocker } from "../../../graph/controller.ts";
import { groupBy } from "../../../model/collections.ts";
import { digest } from "../../../model/digest.ts";
import { usesNetwork } from "../service/intent.ts";
import { namePrefixIn, sharedProbeName } from "../service/names.ts";
import { type FrontendAddress, resolveAddress } from "./addresses.ts";
import { isBlocker } from "./blocker.ts";
import { balancerFor, type ClusterView, type LiveBalancer, poolIn } from "./cluster-view.ts";
import type { ServiceVersion } from "./parsed-specs.ts";
import type { ServiceState } from "./service-state.ts";

export type ResolvedService = ServiceVersion & {
  service: ServiceState;
  balancer: LiveBalancer;
  frontendAddresses: FrontendAddress[];
};

export type DesiredFrontend = FrontendAddress & { child: Child };

/** A Service's desired frontends, pools, probes and rules on its load balancer. */
export type DesiredService = Omit<ResolvedService, "frontendAddresses"> & {
  frontends: DesiredFrontend[];
  children: ListedChild[];
};

export function resolveService(
  service: ServiceState,
  version: ServiceVersion,
  view: ClusterView,
): ResolvedService | Blocker {
  const { intent } = version;
  const balancer = balancerFor(intent, view);
  const network = usesNetwork(intent) ? unreadableBlocker(view.live, view.settings.vnetId) : undefined;
  const blocker =
    balancerBlocker(balancer, view) ??
    (intent.access && securityGroupBlocker(view)) ??
    sharedProbeBlocker(service, version, view) ??
    poolBlocker(service, version, view) ??
    (network?.transient && network);
  if (blocker) return blocker;
  const frontendAddresses: FrontendAddress[] = [];
  for (const want of intent.families) {
    const location = resolveAddress({ service, intent, want, balancer, view });
    if (isBlocker(location)) return location;
    frontendAddresses.push(location);
  }
  return { ...version, service, balancer, frontendAddresses };
}

function balancerBlocker({ id, resource }: LiveBalancer, { live, settings }: ClusterView): Blocker | undefined {
  const remedy = "use a Cluster with another loadBalancerName";
  const unfit = (problem: string): Blocker => ({ reason: "LoadBalancerUnfit", message: `${id} ${problem}`, remedy });
  if (resource && !sameText(resource.sku?.name, "Standard")) return unfit("does not have the Standard SKU");
  if (resource && !sameLocation(resource.location, settings.location)) return unfit(`is in ${resource.location}`);
  return unreadableBlocker(live, id);
}

function securityGroupBlocker({ securityGroup, live, settings }: ClusterView): Blocker | undefined {
  const id = settings.securityGroupId;
  const missing = blocked("SecurityGroupNotFound", `the Cluster's security group ${id} does not exist`, "create it");
  return securityGroup ? undefined : (unreadableBlocker(live, id) ?? { ...missing, awaits: id });
}

/** A pool that has this Cluster's node names with different addresses belongs to another cluster. */
function poolBlocker(service: ServiceState, { intent }: ServiceVersion, view: ClusterView): Blocker | undefined {
  if (service.ownsNames || service.owner.adopt || view.root.adopt) return undefined;
  const [balancer, { inventory, settings }] = [balancerFor(intent, view), view];
  const isOthers = (member: Child): boolean =>
    settings.nodes.some(({ name }) => sameText(name, member.name)) &&
    !settings.nodes.some(({ address }) => canonicalAddress(address) === addressOf(member));
  const taken = intent.families.find(({ poolName }) => {
    const id = childId(balancer.id, "backendAddressPools", poolName);
    const ours = inventory.fieldsOf(membersId(id));
    return (
      !inventory.owns(id) &&
      ipMembers(poolIn(balancer, poolName)).some((one) => !ours.has(memberKey(one)) && isOthers(one))
    );
  });
  const message = `the pool ${taken?.poolName} of ${balancer.id} has members with this Cluster's node names at other addresses`;
  return taken && { reason: "NotAdopted", message, remedy: "give the Cluster another clusterName or backendPoolName" };
}

function sharedProbeBlocker(service: ServiceState, { intent }: ServiceVersion, view: ClusterView): Blocker | undefined {
  const { id, children } = balancerFor(intent, view);
  const wanted = intent.families[0]?.probes.find(({ name }) => name === sharedProbeName);
  const live = wanted && children.get(childKey("probes", sharedProbeName))?.child;
  const probeId = childId(id, "probes", sharedProbeName);
  if (!live || service.owner.adopt || view.inventory.owns(probeId)) return undefined;
  if (compareChild("probes", wanted, live).length === 0) return undefined;
  const message = `the shared probe ${probeId} is someone else's, and its settings differ from the Cluster's`;
  return {
    reason: "SharedProbeConflict",
    message,
    remedy: "set the Cluster's clusterServiceSharedLoadBalancerHealthProbePort and Path to match it",
  };
}

/** The frontends assigned so far in one plan. Services that share an address must share a frontend. */
type FrontendAllocations = {
  taken: Set<string>;
  planned: Map<string, Child>;
  byAddress: Map<string | undefined, FrontendAddress[]>;
};

/** Undefined if Azure is to choose the address. */
function addressKey({ ip, address }: FrontendAddress): string | undefined {
  return ip?.id.toLowerCase() ?? address;
}

function frontendKey({ id }: LiveBalancer, name: string): string {
  return `${id}/${name.toLowerCase()}`;
}

export function assignFrontends(all: ResolvedService[], view: ClusterView): DesiredService[] {
  const kept = all.flatMap(({ balancer, frontendAddresses }) =>
    frontendAddresses.flatMap(({ live }) => (live ? frontendKey(balancer, live.name) : [])),
  );
  const byAddress = groupBy(
    all.flatMap(({ frontendAddresses }) => frontendAddresses),
    addressKey,
  );
  const choices: FrontendAllocations = { taken: new Set(kept), planned: new Map(), byAddress };
  return all.map((resolved) => {
    const { frontendAddresses, ...rest } = resolved;
    const frontends = frontendAddresses.map((location) => ({
      ...location,
      child: keptFrontend(location, resolved, view) ?? newFrontend(location, resolved, choices),
    }));
    return { ...rest, frontends, children: childrenOf(frontends, resolved.balancer) };
  });
}

function keptFrontend(
  { want, live }: FrontendAddress,
  { service, balancer }: ResolvedService,
  view: ClusterView,
): Child | undefined {
  if (!live) return undefined;
  const id = childId(balancer.id, "frontendIPConfigurations", live.name);
  const isOurs = namePrefixIn(live.name) === service.namePrefix || view.inventory.owns(id);
  const mustPin = isOurs && want.source.from === "subnet" && want.source.address !== undefined;
  const { name, properties } = live;
  return { name, properties: mustPin ? { ...properties, privateIPAllocationMethod: "Static" } : properties };
}

function newFrontend(
  location: FrontendAddress,
  resolved: ResolvedService,
  { taken, planned, byAddress }: FrontendAllocations,
): Child {
  const { want, ip, address, subnetId = "" } = location;
  const key = addressKey(location);
  const shared = key === undefined ? undefined : planned.get(key);
  if (shared) return shared;
  const isJoined = (byAddress.get(key)?.length ?? 0) > 1;
  const isFree =
    !taken.has(frontendKey(resolved.balancer, want.frontendName)) && mayRepoint(location, resolved, isJoined);
  const name = isFree
    ? want.frontendName
    : `${resolved.intent.namePrefix}-${digest(key ?? subnetId, want.family).slice(0, 8)}`;
  const allocation = { privateIPAllocationMethod: address ? "Static" : "Dynamic", privateIPAddress: address };
  const frontend = ip
    ? { name, properties: { publicIPAddress: { id: ip.id } } }
    : { name, properties: { subnet: { id: subnetId }, privateIPAddressVersion: want.family, ...allocation } };
  taken.add(frontendKey(resolved.balancer, name));
  if (key !== undefined) planned.set(key, frontend);
  return frontend;
}

/**
 * A frontend can be given a new address only if nobody else listens on it, and the new address is known first. Nor may
 * another Service be joining that address, since its write would move this Service's rules ahead of their security rules.
 */
function mayRepoint(
  { want, ip, address }: FrontendAddress,
  { service, balancer }: ResolvedService,
  isJoined: boolean,
): boolean {
  const key = childKey("frontendIPConfigurations", want.frontendName);
  const current = balancer.children.get(key)?.child.properties;
  if (!current) return true;
  const isShared = (balancer.users.get(key) ?? []).some(({ child }) => namePrefixIn(child.name) !== service.namePrefix);
  const sameFamily = sameText(current.privateIPAddressVersion ?? "IPv4", want.family);
  return !isShared && !isJoined && (ip !== undefined || (address !== undefined && sameFamily));
}

function childrenOf(frontends: DesiredFrontend[], balancer: LiveBalancer): ListedChild[] {
  const reference = (list: ChildList, name: string): { id: string } => ({ id: childId(balancer.id, list, name) });
  const rules = frontends.flatMap(({ want, child: frontend }) =>
    want.loadBalancingRules.map(({ name, properties }) => {
      const live = balancer.children.get(childKey("loadBalancingRules", name))?.child.properties;
      // TCP reset means nothing for UDP, and the in-tree provider sets it all the same.
      const ignored = properties.protocol === "Udp" && live?.enableTcpReset ? { enableTcpReset: true } : {};
      const frontendIPConfiguration = reference("frontendIPConfigurations", frontend.name);
      return { name, properties: { ...properties, ...ignored, frontendIPConfiguration } };
    }),
  );
  const listed = listChildren({
    frontendIPConfigurations: frontends.map(({ child }) => child),
    backendAddressPools: frontends.map(({ want }) => ({ name: want.poolName, properties: {} })),
    probes: frontends.flatMap(({ want }) => want.probes),
    loadBalancingRules: rules,
  });
  return [...new Map(listed.map((child) => [child.key, child])).values()];
}

export function frontendIdOf({ balancer }: DesiredService, { child }: DesiredFrontend): string {
  return childId(balancer.id, "frontendIPConfigurations", child.name);
}
