// Turns the addresses that were found into the children of a load balancer.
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
import { digest } from "../../../model/digest.ts";
import { sharedProbeName, stemIn } from "../service/names.ts";
import { type Location, locate } from "./locate.ts";
import { unreadableBlock } from "./observe.ts";
import { type Attempt, Block, type Tenant } from "./tenant.ts";
import type { LiveBalancer, World } from "./world.ts";

export type Located = Attempt & { tenant: Tenant; balancer: LiveBalancer; locations: Location[] };

export type Front = Location & { frontend: Child };

/** All that a Service is to have on its load balancer. */
export type Placement = Omit<Located, "locations"> & { fronts: Front[]; children: ListedChild[] };

export function locateAll(tenant: Tenant, attempt: Attempt, world: World): Located | Block {
  const { intent } = attempt;
  const balancer = world.balancers[intent.side];
  const block =
    balancerBlock(balancer, world) ??
    (intent.access && securityGroupBlock(world)) ??
    sharedProbeBlock(tenant, attempt, world);
  if (block) return block;
  const locations: Location[] = [];
  for (const want of intent.families) {
    const location = locate(tenant, intent, want, world);
    if (location instanceof Block) return location;
    locations.push(location);
  }
  return { ...attempt, tenant, balancer, locations };
}

function balancerBlock({ id, resource }: LiveBalancer, { observed, settings }: World): Block | undefined {
  const unfit = (fault: string): Block =>
    new Block("LoadBalancerUnfit", `${id} ${fault}; use a Cluster with another loadBalancerName`);
  if (resource && !sameText(resource.sku?.name, "Standard")) return unfit("does not have the Standard SKU");
  if (resource && !sameLocation(resource.location, settings.location)) return unfit(`is in ${resource.location}`);
  return unreadableBlock(observed, id);
}

function securityGroupBlock({ securityGroup, observed, settings: { securityGroupId } }: World): Block | undefined {
  if (securityGroup) return undefined;
  return (
    unreadableBlock(observed, securityGroupId) ??
    new Block("SecurityGroupNotFound", `the Cluster's security group ${securityGroupId} does not exist; create it`)
  );
}

function sharedProbeBlock(tenant: Tenant, { intent }: Attempt, world: World): Block | undefined {
  const { id, children } = world.balancers[intent.side];
  const wanted = intent.families[0]?.probes.find(({ name }) => name === sharedProbeName);
  const live = wanted && children.get(childKey("probes", sharedProbeName))?.child;
  const probeId = childId(id, "probes", sharedProbeName);
  if (!live || tenant.member.adopt || world.owned.has(probeId.toLowerCase())) return undefined;
  if (compareChild("probes", wanted, live).length === 0) return undefined;
  return new Block(
    "SharedProbeConflict",
    `${probeId} is someone else's and has other settings; give the Cluster the same`,
  );
}

/** The frontends that the Services of one plan have chosen, so that those which share an address share a frontend. */
type Seating = { taken: Set<string>; planned: Map<string, Child> };

function seat({ side }: LiveBalancer, name: string): string {
  return `${side}/${name.toLowerCase()}`;
}

export function place(all: Located[], world: World): Placement[] {
  const kept = all.flatMap(({ balancer, locations }) =>
    locations.flatMap(({ live }) => (live ? seat(balancer, live.name) : [])),
  );
  const seating: Seating = { taken: new Set(kept), planned: new Map() };
  return all.map((located) => {
    const { locations, ...rest } = located;
    const fronts = locations.map((location) => ({
      ...location,
      frontend: location.live
        ? keptFrontend(location, location.live, located, world)
        : newFrontend(location, located, seating, world),
    }));
    return { ...rest, fronts, children: childrenOf(fronts, located.balancer) };
  });
}

function keptFrontend({ want: { source } }: Location, live: Child, { tenant, balancer }: Located, world: World): Child {
  const id = childId(balancer.id, "frontendIPConfigurations", live.name);
  const isOurs = stemIn(live.name) === tenant.stem || world.owned.has(id.toLowerCase());
  const mustPin = isOurs && source.from === "subnet" && source.address !== undefined;
  const { name, properties } = live;
  return { name, properties: mustPin ? { ...properties, privateIPAllocationMethod: "Static" } : properties };
}

function newFrontend(location: Location, located: Located, { taken, planned }: Seating, world: World): Child {
  const { want, ip, address, subnetId = "" } = location;
  const key = ip?.id.toLowerCase() ?? address;
  const shared = key === undefined ? undefined : planned.get(key);
  if (shared) return shared;
  const isFree = !taken.has(seat(located.balancer, want.frontendName)) && mayRepoint(location, located);
  const name = isFree
    ? want.frontendName
    : `${located.intent.stem}-${digest(key ?? subnetId, want.family).slice(0, 8)}`;
  const replaces = located.balancer.children.has(childKey("frontendIPConfigurations", name));
  const zones = replaces || world.settings.zones.length === 0 ? {} : { zones: world.settings.zones };
  const allocation = { privateIPAllocationMethod: address ? "Static" : "Dynamic", privateIPAddress: address };
  const frontend = ip
    ? { name, properties: { publicIPAddress: { id: ip.id } } }
    : { name, ...zones, properties: { subnet: { id: subnetId }, privateIPAddressVersion: want.family, ...allocation } };
  taken.add(seat(located.balancer, name));
  if (key !== undefined) planned.set(key, frontend);
  return frontend;
}

/** A frontend can be given a new address only if nobody else listens on it, and the new address is known first. */
function mayRepoint({ want, ip, address }: Location, { tenant, balancer }: Located): boolean {
  const key = childKey("frontendIPConfigurations", want.frontendName);
  const current = balancer.children.get(key)?.child.properties;
  if (!current) return true;
  const isShared = (balancer.users.get(key) ?? []).some(({ child }) => stemIn(child.name) !== tenant.stem);
  const sameFamily = sameText(current.privateIPAddressVersion ?? "IPv4", want.family);
  return !isShared && (ip !== undefined || (address !== undefined && sameFamily));
}

function childrenOf(fronts: Front[], balancer: LiveBalancer): ListedChild[] {
  const reference = (list: ChildList, name: string): { id: string } => ({ id: childId(balancer.id, list, name) });
  const rules = fronts.flatMap(({ want, frontend }) =>
    want.loadBalancingRules.map(({ name, properties }) => {
      const live = balancer.children.get(childKey("loadBalancingRules", name))?.child.properties;
      // TCP reset means nothing for UDP, and the in-tree provider sets it all the same.
      const ignored = properties.protocol === "Udp" && live?.enableTcpReset ? { enableTcpReset: true } : {};
      const frontendIPConfiguration = reference("frontendIPConfigurations", frontend.name);
      return { name, properties: { ...properties, ...ignored, frontendIPConfiguration } };
    }),
  );
  const listed = listChildren({
    frontendIPConfigurations: fronts.map(({ frontend }) => frontend),
    backendAddressPools: fronts.map(({ want }) => ({ name: want.poolName, properties: {} })),
    probes: fronts.flatMap(({ want }) => want.probes),
    loadBalancingRules: rules,
  });
  return [...new Map(listed.map((child) => [child.key, child])).values()];
}

export function differs({ list, key, child }: ListedChild, { children }: LiveBalancer): boolean {
  const live = children.get(key)?.child;
  return !live || compareChild(list, child, live).length > 0;
}
