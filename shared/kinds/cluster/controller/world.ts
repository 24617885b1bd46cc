// What was read of Azure, indexed so that the planner's work for one Service does not grow with the others.
import { type ArmResource, isWithin, parseArmId, sameText } from "../../../arm/id.ts";
import {
  type Balancer,
  type Child,
  type ChildKey,
  indexChildren,
  type ListedChild,
  publicIPType,
  type Ref,
} from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { usersOf } from "../../../arm/network/references.ts";
import { isBusy } from "../../../arm/provisioning.ts";
import { groupBy } from "../../../model/collections.ts";
import type { IpTag } from "../service/addresses.ts";
import { stemIn } from "../service/names.ts";
import { type SecurityRule, securityStemIn } from "../service/security-rules.ts";
import type { ClusterSettings, Side } from "../settings.ts";
import type { Tenant } from "./tenant.ts";

export type Observed = {
  /** By lower-cased id. A resource that is known not to exist has an entry without a value. */
  resources: Map<string, ArmResource | undefined>;
  /** Why a resource or a collection could not be read, by lower-cased id. */
  unreadable: Map<string, string>;
  /** The keys of the Services that were looked into. The others are left as they are. */
  examined: Set<string>;
  /** Every Service was looked into. */
  complete: boolean;
};

export type PublicIp = ArmResource<{
  ipAddress?: string;
  publicIPAddressVersion?: string;
  publicIPPrefix?: Ref;
  ipTags?: IpTag[];
  dnsSettings?: { domainNameLabel?: string; fqdn?: string };
  ipConfiguration?: Ref;
  natGateway?: Ref;
}> & { id: string; sku?: { name?: string } };

export type SecurityGroup = ArmResource<{ securityRules?: SecurityRule[] }>;

export type Network = ArmResource<{ addressSpace?: { addressPrefixes?: string[] }; subnets?: ArmResource[] }>;

export type LiveBalancer = {
  side: Side;
  id: string;
  wasRead: boolean;
  resource: Balancer | undefined;
  children: Map<ChildKey, ListedChild>;
  /** Frontends, probes and rules. */
  byStem: Map<string, ListedChild[]>;
  users: Map<ChildKey, ListedChild[]>;
  /** By `addressKey`. */
  frontendAt: Map<string, Child>;
};

export type World = {
  settings: ClusterSettings;
  observed: Observed;
  claimedElsewhere: ReadonlyMap<string, string>;
  balancers: Record<Side, LiveBalancer>;
  securityGroup: SecurityGroup | undefined;
  securityRulesByStem: Map<string | undefined, SecurityRule[]>;
  network: Network | undefined;
  ipByAddress: Map<string, PublicIp>;
  /** By `labelKey`. */
  ipByLabel: Map<string, PublicIp>;
  /** The lower-cased ids that some member of the scope owns. */
  owned: Set<string>;
  /** The member that has taken each stem. */
  stems: Map<string, Tenant>;
};

/** What tells frontends apart: the id of the public IP, or the private address. */
export function addressKey({ properties }: Child): string {
  return properties.publicIPAddress?.id.toLowerCase() ?? canonicalAddress(properties.privateIPAddress ?? "");
}

export function labelKey(label: string | undefined, family = "IPv4"): string {
  return `${label} ${family}`.toLowerCase();
}

export function isPublicIpId(id: string): boolean {
  return sameText(parseArmId(id)?.type, publicIPType);
}

export function resourceAt<T = ArmResource>({ resources }: Observed, id: string): T | undefined {
  return resources.get(id.toLowerCase()) as T | undefined;
}

export function balancerOf(world: World, id: string): LiveBalancer | undefined {
  return Object.values(world.balancers).find((balancer) => isWithin(id, balancer.id));
}

export function rulesWithStem({ byStem }: LiveBalancer, stem: string): ListedChild[] {
  return (byStem.get(stem) ?? []).filter(({ list }) => list === "loadBalancingRules");
}

/** Whether looking again could show something new, without anyone asking for anything. */
export function isInMotion({ observed, balancers, claimedElsewhere, ipByAddress }: World): boolean {
  const { id, frontendAt } = balancers.public;
  const isLagging = (ip: PublicIp): boolean =>
    isWithin(ip.properties.ipConfiguration?.id ?? "", id) && !frontendAt.has(ip.id.toLowerCase());
  return (
    [...observed.resources.values()].some(isBusy) ||
    Object.values(balancers).some(
      (balancer) => !balancer.resource && claimedElsewhere.has(balancer.id.toLowerCase()),
    ) ||
    ipByAddress.has("") ||
    [...ipByAddress.values()].some(isLagging)
  );
}

function liveBalancer(side: Side, id: string, observed: Observed): LiveBalancer {
  const resource = resourceAt<Balancer>(observed, id);
  const children = indexChildren(resource?.properties);
  const named = [...children.values()].filter(({ list }) =>
    ["frontendIPConfigurations", "probes", "loadBalancingRules"].includes(list),
  );
  const frontends = resource?.properties.frontendIPConfigurations ?? [];
  return {
    side,
    id,
    wasRead: observed.resources.has(id.toLowerCase()),
    resource,
    children,
    byStem: groupBy(named, ({ child }) => stemIn(child.name)),
    users: usersOf(resource?.properties),
    frontendAt: new Map(frontends.map((frontend) => [addressKey(frontend), frontend])),
  };
}

export function worldOf(
  settings: ClusterSettings,
  observed: Observed,
  tenants: Tenant[],
  claimedElsewhere: ReadonlyMap<string, string>,
): World {
  const ips = [...observed.resources].flatMap(([id, ip]) =>
    ip && id.includes("/publicipaddresses/") ? (ip as PublicIp) : [],
  );
  const securityGroup = resourceAt<SecurityGroup>(observed, settings.securityGroupId);
  const owned = tenants.flatMap(({ memory }) => memory.owns ?? []).map((id) => id.toLowerCase());
  return {
    settings,
    observed,
    claimedElsewhere,
    balancers: {
      public: liveBalancer("public", settings.balancerIds.public, observed),
      internal: liveBalancer("internal", settings.balancerIds.internal, observed),
    },
    securityGroup,
    securityRulesByStem: groupBy(securityGroup?.properties.securityRules ?? [], ({ name }) => securityStemIn(name)),
    network: resourceAt<Network>(observed, settings.vnetId),
    ipByAddress: new Map(ips.map((ip) => [canonicalAddress(ip.properties.ipAddress ?? ""), ip])),
    ipByLabel: new Map(
      ips.map((ip) => [
        labelKey(ip.properties.dnsSettings?.domainNameLabel ?? "", ip.properties.publicIPAddressVersion),
        ip,
      ]),
    ),
    owned: new Set(owned.filter((id) => !claimedElsewhere.has(id))),
    stems: new Map(tenants.flatMap((tenant) => (tenant.memory.stems ?? []).map((stem) => [stem, tenant]))),
  };
}
