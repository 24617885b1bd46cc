// What was read of a Cluster's resources, indexed so that the work for one Service does not grow with the others.

import { type ArmId, armId, isWithin, sameText } from "../../../arm/id.ts";
import {
  type Balancer,
  type Child,
  type ChildKey,
  type ChildList,
  childKey,
  indexChildren,
  type ListedChild,
} from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { frontendsOf, isPrivateLinkId, type PrivateLink } from "../../../arm/network/private-link.ts";
import { addressKey, isPublicIpId, type PublicIp } from "../../../arm/network/public-ip.ts";
import { usersOf } from "../../../arm/network/references.ts";
import type { SecurityGroup, SecurityRule } from "../../../arm/network/security-rule.ts";
import type { Network } from "../../../arm/network/virtual-network.ts";
import type { PlanContext } from "../../../graph/controller.ts";
import { groupBy } from "../../../model/collections.ts";
import type { ServiceIntent } from "../service/intent.ts";
import { namePrefixIn } from "../service/names.ts";
import { securityPrefixIn } from "../service/security-rules.ts";
import type { ClusterSettings } from "../settings.ts";
import type { ClusterState } from "./state.ts";

export type LiveBalancer = {
  id: string;
  resource: Balancer | undefined;
  children: Map<ChildKey, ListedChild>;
  /** Frontends, probes and rules, by the Service that they are named after. */
  byPrefix: Map<string, ListedChild[]>;
  users: Map<ChildKey, ListedChild[]>;
  /** The load-balancing rules without floating IP, by `nodePortOf`. */
  byNodePort: Map<string, ListedChild[]>;
  /** By `addressKey`. */
  frontendAt: Map<string, Child>;
};

export type ClusterView = PlanContext<ClusterState> & {
  settings: ClusterSettings;
  balancers: LiveBalancer[];
  securityGroup: SecurityGroup | undefined;
  securityRulesByPrefix: Map<string | undefined, SecurityRule[]>;
  network: Network | undefined;
  publicIps: PublicIp[];
  ipByAddress: Map<string, PublicIp>;
  privateLinks: PrivateLink[];
};

export function balancerFor({ side }: ServiceIntent, { balancers, settings }: ClusterView): LiveBalancer {
  return balancers.find(({ id }) => id === settings.balancerIds[side]) as LiveBalancer;
}

export function poolIn({ children }: LiveBalancer, name: string): Child | undefined {
  return children.get(childKey("backendAddressPools", name))?.child;
}

/** The rules that use a frontend or a pool. */
export function usersIn({ users }: LiveBalancer, list: ChildList, name: string): ListedChild[] {
  return users.get(childKey(list, name)) ?? [];
}

export function rulesNamed({ byPrefix }: LiveBalancer, namePrefix: string): ListedChild[] {
  return (byPrefix.get(namePrefix) ?? []).filter(({ list }) => list === "loadBalancingRules");
}

/** The live rules that send to the same port of the nodes as `rule` does, but through another pool. */
export function rulesThroughOtherPools({ byNodePort }: LiveBalancer, rule: Child): ListedChild[] {
  const { enableFloatingIP, backendAddressPool } = rule.properties;
  const rules = enableFloatingIP ? [] : (byNodePort.get(nodePortOf(rule)) ?? []);
  return rules.filter(({ child }) => !sameText(child.properties.backendAddressPool?.id, backendAddressPool?.id));
}

function nodePortOf({ properties: { protocol, backendPort, backendAddressPool } }: Child): string {
  const family = /-ipv6$/i.test(backendAddressPool?.id ?? "") ? "IPv6" : "IPv4";
  return `${family} ${protocol?.toLowerCase()} ${backendPort}`;
}

export function privateLinksOn({ id }: LiveBalancer, { privateLinks }: ClusterView): PrivateLink[] {
  return privateLinks.filter((link) => frontendsOf(link).some((frontend) => isWithin(frontend, id)));
}

export function securityRuleId({ settings }: ClusterView, name: string): string {
  return `${settings.securityGroupId}/securityRules/${name}`;
}

/** One claim id for all the security rules named after a Service, since Clusters may share a security group. */
export function namesClaim(namePrefix: string, view: ClusterView): ArmId {
  return armId(securityRuleId(view, `trimtab_${namePrefix}`));
}

function liveBalancer(id: string, resource: Balancer | undefined): LiveBalancer {
  const children = indexChildren(resource?.properties);
  const named = [...children.values()].filter(({ list }) =>
    ["frontendIPConfigurations", "probes", "loadBalancingRules"].includes(list),
  );
  const toNodes = named.filter(
    ({ list, child }) => list === "loadBalancingRules" && !child.properties.enableFloatingIP,
  );
  const frontends = resource?.properties.frontendIPConfigurations ?? [];
  return {
    id,
    resource,
    children,
    byPrefix: groupBy(named, ({ child }) => namePrefixIn(child.name)),
    users: usersOf(resource?.properties),
    byNodePort: groupBy(toNodes, ({ child }) => nodePortOf(child)),
    frontendAt: new Map(frontends.map((frontend) => [addressKey(frontend), frontend])),
  };
}

export function viewOf(context: PlanContext<ClusterState>, settings: ClusterSettings): ClusterView {
  const { live } = context;
  const all = live.all();
  const publicIps = all.flatMap(({ id, body }) => (isPublicIpId(id) ? (body as PublicIp) : []));
  const securityGroup = live.get<SecurityGroup>(settings.securityGroupId);
  return {
    ...context,
    settings,
    balancers: Object.values(settings.balancerIds).map((id) => liveBalancer(id, live.get<Balancer>(id))),
    securityGroup,
    securityRulesByPrefix: groupBy(securityGroup?.properties.securityRules ?? [], ({ name }) => securityPrefixIn(name)),
    network: live.get<Network>(settings.vnetId),
    publicIps,
    ipByAddress: new Map(publicIps.map((ip) => [canonicalAddress(ip.properties.ipAddress ?? ""), ip])),
    privateLinks: all.flatMap(({ id, body }) => (isPrivateLinkId(id) ? ({ ...body, id } as PrivateLink) : [])),
  };
}
