import * as z from "zod";
import type { Cloud } from "../cloud.ts";
import { parentOf, same } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import { refuseInUse } from "../references.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { between, named, networkSku, oneOf, ref, tracked } from "../schema.ts";
import type { Body, World } from "../world.ts";
import { anyOverlap, contains, parseRange, type Range } from "./cidr.ts";
import { admitPeerings, connectPeerings, peeringReadOnly, peeringSchema, presentPeerings } from "./peering.ts";
import { checkPublicIpIsFree } from "./public-ip.ts";

const subnetSchema = z.looseObject({
  ...named,
  properties: z.looseObject({
    addressPrefix: z.string().optional(),
    addressPrefixes: z.array(z.string()).optional(),
    networkSecurityGroup: ref("networkSecurityGroups").optional(),
    routeTable: ref("routeTables").optional(),
    natGateway: ref("natGateways").optional(),
    delegations: z.array(z.unknown()).default([]),
    privateEndpointNetworkPolicies: z.string().default("Disabled"),
    privateLinkServiceNetworkPolicies: oneOf("Enabled", "Disabled").default("Enabled"),
    defaultOutboundAccess: z.boolean().optional(),
  }),
});

const schema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    addressSpace: z.looseObject({ addressPrefixes: z.array(z.string()).min(1) }),
    privateEndpointVNetPolicies: z.string().default("Disabled"),
    subnets: z.array(subnetSchema).optional(),
    virtualNetworkPeerings: z.array(peeringSchema).default([]),
    enableDdosProtection: z.boolean().default(false),
  }),
});

type Subnet = z.infer<typeof subnetSchema>;
type VirtualNetwork = z.infer<typeof schema>;

const ADDRESS_HOLDER = /\/(frontendIPConfigurations|networkInterfaces\/[^/]+\/ipConfigurations)\/[^/]+$/i;
/** The first API version that was released after 2026-03-31. */
const PRIVATE_SUBNETS_FROM = "2025-07-01";
const SUBNET = /\/subnets\/[^/]+$/i;

function rangeOf(prefix: string, id: string): Range {
  const range = prefix.includes("/") ? parseRange(prefix) : undefined;
  return range ?? refuse("InvalidCIDRNotation", `The address prefix ${prefix} in ${id} is not valid CIDR notation.`);
}

function rangesOf({ id, properties: { addressPrefix, addressPrefixes = [] } }: Subnet): Range[] {
  const prefixes = addressPrefixes.length > 0 || !addressPrefix ? addressPrefixes : [addressPrefix];
  return prefixes.map((prefix) => rangeOf(prefix, id));
}

export function subnetAt(id: string, world: World): Subnet | undefined {
  return world.get<VirtualNetwork>(parentOf(id))?.body.properties.subnets?.find((one) => same(one.id, id));
}

export function subnetRanges(id: string, world: World): Range[] {
  const subnet = subnetAt(id, world);
  return subnet ? rangesOf(subnet) : [];
}

function checkSubnet(subnet: Subnet, space: Range[]): void {
  const ranges = rangesOf(subnet);
  if (ranges.length === 0) refuse("NoAddressPrefixOrPoolProvided", `${subnet.id} has no address prefix.`);
  for (const range of ranges) {
    if (!space.some((outer) => contains(outer, range))) {
      refuse("NetcfgSubnetRangeOutsideVnet", `${subnet.id} is outside the address space of its network.`);
    }
    const size = range.last - range.first + 1n;
    if (range.version === "IPv4" ? size < 8n : size !== 2n ** 64n) {
      refuse("NetcfgInvalidSubnet", `${subnet.id} must be /29 or larger for IPv4, and /64 for IPv6.`);
    }
  }
}

function checkSubnetsInUse(before: Subnet[], after: Subnet[], world: World): void {
  for (const old of before) {
    const [user] = world.holdersOf(old.id);
    if (!user) continue;
    const kept = after.find(({ id }) => same(id, old.id));
    if (!kept) refuse("InUseSubnetCannotBeDeleted", `Subnet ${old.name} is in use by ${user} and cannot be deleted.`);
    if (!rangesOf(old).every((range) => rangesOf(kept).some((outer) => contains(outer, range)))) {
      refuse("InUseSubnetCannotBeUpdated", `Subnet ${old.name} is in use by ${user} and cannot lose addresses.`);
    }
    const [service] = world.holdersOf(old.id, /\/privateLinkServices\//i);
    if (service && kept.properties.privateLinkServiceNetworkPolicies !== "Disabled") {
      const message = `privateLinkServiceNetworkPolicies of ${old.id} must stay Disabled for ${service}.`;
      refuse("PrivateLinkServiceNetworkPoliciesCannotBeEnabledOnPrivateLinkServiceSubnet", message);
    }
  }
}

/** A new subnet is private if both it and its network are created at a recent version. An old one keeps its value. */
function admitOutboundAccess({ body, before, hidden, apiVersion = "" }: Write<VirtualNetwork>): void {
  const isRecent = apiVersion >= PRIVATE_SUBNETS_FROM;
  if (!before && isRecent) hidden.hasPrivateSubnets = true;
  const initial = isRecent && hidden.hasPrivateSubnets ? false : undefined;
  for (const { id, properties } of body.properties.subnets ?? []) {
    const old = before?.body.properties.subnets?.find((one) => same(one.id, id));
    const value = properties.defaultOutboundAccess ?? (old ? old.properties.defaultOutboundAccess : initial);
    if (value !== undefined) properties.defaultOutboundAccess = value;
  }
}

function admit(write: Write<VirtualNetwork>, { world }: Cloud): void {
  const { id, before } = write;
  const { properties } = write.body;
  const previous = before?.body.properties.subnets ?? [];
  // Keeping them when the key is absent is promised for some regions only, so this takes the harsher reading.
  const subnets = properties.subnets ?? [];
  properties.subnets = subnets;
  const space = properties.addressSpace.addressPrefixes.map((prefix) => rangeOf(prefix, id));
  for (const subnet of subnets) checkSubnet(subnet, space);
  if (anyOverlap(subnets.flatMap(rangesOf))) refuse("NetcfgSubnetRangesOverlap", `Two subnets of ${id} overlap.`);
  checkSubnetsInUse(previous, subnets, world);
  admitOutboundAccess(write);
  admitPeerings(write, world);
}

export const virtualNetwork: ResourceType<VirtualNetwork> = {
  type: "Microsoft.Network/virtualNetworks",
  schema,
  namePattern: /^[a-z0-9][\w.-]{0,62}\w$/i,
  children: {
    subnets: {
      writable: true,
      backReferences: { ipConfigurations: ADDRESS_HOLDER, privateEndpoints: /\/privateEndpoints\/[^/]+$/i },
    },
    virtualNetworkPeerings: { writable: true, readOnly: peeringReadOnly },
  },
  whenBusy: "conflict",
  admit,
  stored: (network, _, { world }) => connectPeerings(network, world),
  present: (view, network, { world }) => presentPeerings(view, network, world),
  admitDelete({ id, body }, { world }): void {
    checkSubnetsInUse(body.properties.subnets ?? [], [], world);
    refuseInUse("InUseVirtualNetworkCannotBeDeleted", id, world);
  },
};

const natGatewaySchema = z.looseObject({
  ...tracked,
  sku: networkSku,
  properties: z.looseObject({
    idleTimeoutInMinutes: between(4, 120).default(4),
    type: z.string().default("Public"),
    publicIpAddresses: z.array(ref("publicIPAddresses")).optional(),
    publicIpPrefixes: z.array(ref("publicIPPrefixes")).optional(),
  }),
});

export const natGateway: ResourceType<z.infer<typeof natGatewaySchema>> = {
  type: "Microsoft.Network/natGateways",
  schema: natGatewaySchema,
  backReferences: { subnets: SUBNET },
  admit({ id, body }, { world }): void {
    if (!body.sku.name.startsWith("Standard")) refuse("InvalidNatGatewaySku", `${id} needs a Standard sku.`);
    const addresses = body.properties.publicIpAddresses ?? [];
    if (addresses.length > 16) refuse("NatGatewayPublicIpLimitReached", `${id} takes at most 16 addresses.`);
    for (const address of addresses) {
      checkPublicIpIsFree(address.id, id, world);
      const { sku, zones = [], properties }: Partial<Body> & Json = world.get(address.id)?.body ?? {};
      if (asJson(sku).name !== body.sku.name) {
        refuse("NatGatewayAndPublicIpSkuDoNotMatch", `${address.id} does not have the sku of ${id}.`);
      }
      if (properties?.publicIPAddressVersion === "IPv6") refuse("NatGatewayTakesOnlyIPv4", `${address.id} is IPv6.`);
      if (body.zones?.some((zone) => !zones.includes(zone))) {
        refuse("NatGatewayAndPublicIpZonesDoNotMatch", `${address.id} is not in the zone of ${id}.`);
      }
    }
    if (body.sku.name === "Standard" && (body.zones?.length ?? 0) > 1) {
      refuse("ResourceCannotHaveMultipleZonesSpecified", `A Standard NAT gateway such as ${id} is in one zone.`);
    }
  },
  admitDelete: ({ id }, { world }) => refuseInUse("InUseNatGatewayCannotBeDeleted", id, world),
};

const routeTableSchema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    disableBgpRoutePropagation: z.boolean().default(false),
    routes: z
      .array(
        z.looseObject({ ...named, properties: z.looseObject({ addressPrefix: z.string(), nextHopType: z.string() }) }),
      )
      .default([]),
  }),
});

export const routeTable: ResourceType<z.infer<typeof routeTableSchema>> = {
  type: "Microsoft.Network/routeTables",
  schema: routeTableSchema,
  children: { routes: { writable: true } },
  backReferences: { subnets: SUBNET },
  whenBusy: "overtake",
  admitDelete: ({ id }, { world }) => refuseInUse("InUseRouteTableCannotBeDeleted", id, world),
};
