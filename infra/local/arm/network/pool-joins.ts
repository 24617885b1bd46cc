// What an IP configuration must meet to be in a pool, whether it is an interface's, an instance's or a model's.
import { isWithin, NIC_CONFIGURATION, parentOf, same } from "../ids.ts";
import { asJson, asList, type Json } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { Ref } from "../schema.ts";
import { childrenOf } from "../view.ts";
import { type Body, referencesOf, type World } from "../world.ts";
import { type Frontend, isInternal, type LoadBalancer } from "./load-balancer-schema.ts";
import { checkRuleCount, checkRulesReaching, refuseMixedPool, rulesOfPool } from "./pools.ts";

export type IpConfiguration = {
  id: string;
  properties: { subnet: Ref; privateIPAddressVersion?: string; loadBalancerBackendAddressPools?: Ref[] };
};

export const SCALE_SET_HAS_TWO = "VMScaleSetCannotUseMultipleLoadBalancersOfSameType";

const versionOf = ({ properties }: IpConfiguration): string => properties.privateIPAddressVersion ?? "IPv4";
const networkOf = ({ properties }: IpConfiguration): string => parentOf(properties.subnet.id);

function isIn({ properties }: IpConfiguration, poolId: string): boolean {
  return properties.loadBalancerBackendAddressPools?.some(({ id }) => same(id, poolId)) ?? false;
}

export function frontendVersion({ properties }: Frontend, world: World): string {
  const address = world.get((properties.publicIPAddress ?? properties.publicIPPrefix)?.id ?? "");
  return String(address?.body.properties.publicIPAddressVersion ?? properties.privateIPAddressVersion ?? "IPv4");
}

/** A pool's members agree on their IP version and their network, so one stands for all. */
function memberOf(poolId: string, world: World, except?: string): IpConfiguration | undefined {
  const id = world.holdersOf(poolId).find((one) => NIC_CONFIGURATION.test(one) && !(except && isWithin(one, except)));
  const nic = id ? world.get(parentOf(id)) : undefined;
  return nic && (childrenOf(nic.body, "ipConfigurations").find((one) => one.id === id) as IpConfiguration);
}

function checkFrontendsFit(member: IpConfiguration, poolId: string, balancer: LoadBalancer, world: World): void {
  const { frontendIPConfigurations: frontends, outboundRules } = balancer.properties;
  const outbound = outboundRules.filter(({ properties }) => same(properties.backendAddressPool.id, poolId));
  const used = [
    ...rulesOfPool(balancer, poolId).map(({ properties }) => properties.frontendIPConfiguration),
    ...outbound.flatMap(({ properties }) => properties.frontendIPConfigurations),
  ];
  const ids = new Set(used.map(({ id }) => id.toLowerCase()));
  const other = frontends.find(
    (one) => ids.has(one.id.toLowerCase()) && frontendVersion(one, world) !== versionOf(member),
  );
  if (other) {
    const message = `${member.id} is ${versionOf(member)}, and a rule joins ${poolId} to ${other.id}, which is not.`;
    refuse("FrontendAndBackendIpConfigurationsMustHaveSameIpAddressVersion", message);
  }
  const subnet = frontends[0]?.properties.subnet;
  if (subnet && !same(parentOf(subnet.id), networkOf(member))) {
    refuse("NetworkInterfaceAndInternalLoadBalancerMustUseSameVnet", `${member.id} is not in ${parentOf(subnet.id)}.`);
  }
}

/** The other direction: a load balancer's frontends and rules must fit the members that it has. */
export function checkMembersFit(balancer: LoadBalancer, world: World): void {
  for (const { id } of balancer.properties.backendAddressPools) {
    const member = memberOf(id, world);
    if (member) checkFrontendsFit(member, id, balancer, world);
  }
}

function checkSameVersion(member: IpConfiguration, poolId: string, peers: IpConfiguration[]): void {
  const other = peers.find((peer) => versionOf(peer) !== versionOf(member));
  if (!other) return;
  const where = /\/virtualMachineScaleSets\//i.test(member.id) ? "OnVMScaleSet" : "";
  refuse(
    `AllNicIpConfigurationsOfLbBackendPool${where}MustHaveSamePrivateIpAddressVersion`,
    `${member.id} and ${other.id} differ in privateIPAddressVersion, and both are in ${poolId}.`,
  );
}

export function balancersAt(ids: string[], world: World): LoadBalancer[] {
  return [...new Set(ids.map((id) => id.toLowerCase()))].flatMap((id) => world.get<LoadBalancer>(id)?.body ?? []);
}

/** Checks the IP configurations of one interface. `owner` is the resource whose earlier memberships they replace. */
export function checkJoins(owner: string, configurations: IpConfiguration[], world: World): void {
  let ruleCount = 0;
  for (const member of configurations) {
    const balancerIds = (member.properties.loadBalancerBackendAddressPools ?? []).map(({ id }) => parentOf(id));
    for (const balancer of balancersAt(balancerIds, world)) {
      const all = balancer.properties.backendAddressPools;
      const pools = all.filter(({ id }) => isIn(member, id));
      const peers = all.flatMap(({ id }) => memberOf(id, world, owner) ?? []);
      for (const { id, properties } of pools) {
        if (properties.loadBalancerBackendAddresses?.length) refuseMixedPool(id);
        checkSameVersion(
          member,
          id,
          [...configurations, ...peers].filter((peer) => isIn(peer, id)),
        );
        checkFrontendsFit(member, id, balancer, world);
      }
      const outsider = peers.find((peer) => !same(networkOf(peer), networkOf(member)));
      if (outsider) {
        refuse(
          "BackendIPConfigurationsDontUseSameVnet",
          `${member.id} is not in the virtual network of ${outsider.id}.`,
        );
      }
      const rules = pools.flatMap(({ id }) => rulesOfPool(balancer, id));
      checkRulesReaching(member.id, rules);
      ruleCount += rules.length;
    }
  }
  checkRuleCount(owner, ruleCount);
}

export function checkOneOfEachType(code: string, id: string, balancers: LoadBalancer[]): void {
  const internal = balancers.filter(isInternal).length;
  if (internal > 1 || balancers.length - internal > 1) {
    refuse(code, `${id} takes one public and one internal load balancer.`);
  }
}

const namedBalancers = new WeakMap<Body, string[]>();

/** The load balancers whose pools a stored resource names. Remembered, since each join asks it of a whole set. */
export function balancersNamedBy(id: string, world: World): string[] {
  const resource = world.get(id);
  if (!resource) return [];
  const named =
    namedBalancers.get(resource.body) ??
    referencesOf(resource).flatMap(({ target }) => (/\/backendAddressPools\//i.test(target) ? parentOf(target) : []));
  namedBalancers.set(resource.body, named);
  return named;
}

export function balancersOfMachine({ properties }: Body, world: World): string[] {
  const nics = asList(asJson(properties.networkProfile).networkInterfaces).map(asJson);
  return nics.flatMap(({ id }: Json) => balancersNamedBy(String(id), world));
}

/** The load balancers of the machines in an availability set or a Flexible scale set. */
export function balancersOfMembers(setId: string, world: World): string[] {
  const machines = world.holdersOf(setId).flatMap((id) => world.get(id)?.body ?? []);
  return machines.flatMap((body) => balancersOfMachine(body, world));
}

/** The machines of a set share one public and one internal load balancer. */
export function checkSetOfMachine({ properties }: Body, joined: string[], world: World): void {
  const { id } = asJson(properties.availabilitySet ?? properties.virtualMachineScaleSet);
  if (typeof id !== "string" || joined.length === 0) return;
  const code = properties.availabilitySet
    ? "NetworkInterfacesInAvailabilitySetUseMultipleLoadBalancersOfSameType"
    : SCALE_SET_HAS_TWO;
  checkOneOfEachType(
    code,
    id,
    balancersAt([...joined, ...balancersNamedBy(id, world), ...balancersOfMembers(id, world)], world),
  );
}
