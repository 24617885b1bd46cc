import type { FieldChange } from "../../model/change.ts";
import { listAt, textAt } from "../../model/json.ts";
import { sameText } from "../id.ts";
import { subnetRanges } from "../network/ip.ts";
import { sameSet } from "../overlay.ts";
import { type Body, defineType, type FieldKey, type ResourceType } from "./resource-type.ts";

type Stale = ReadonlySet<FieldKey>;
type ServiceEndpoint = { service: string; locations?: string[] };

/** Stands for a subnet's network policies. Its own endpoint needs fewer rights than a write of the whole network. */
export function networkPoliciesId(subnetId: string): string {
  return `${subnetId}/networkPolicies/*`;
}

export function isNetworkPoliciesId(id: string): boolean {
  return id.toLowerCase().endsWith("/networkpolicies/*");
}

const subnetUsers = ["ipConfigurations", "ipConfigurationProfiles", "privateEndpoints"];
const serviceLinks = ["resourceNavigationLinks", "serviceAssociationLinks"];

const networkPolicies = defineType({
  noun: "network policies",
  write: "endpoint",
  failsUsers: true,
  readOnly: [...subnetUsers, ...serviceLinks, "purpose"],
  uses: (): [] => [],
});

const plainSubnet = defineType({
  noun: "subnet",
  write: "inline",
  ownUrl: "inForeignResource",
  attachments: [...subnetUsers, ...serviceLinks],
  readOnly: ["purpose"],
  children: { networkPolicies },
});

const endpointsOf = (body: Body): ServiceEndpoint[] => listAt(body, "properties", "serviceEndpoints");
const endpointKey = ({ service }: ServiceEndpoint): FieldKey => `serviceendpoints/${service.toLowerCase()}`;

function endpointsAfter(desired: Body, live: Body, stale: Stale): ServiceEndpoint[] {
  const wanted = endpointsOf(desired);
  const replaced = new Set([...stale, ...wanted.map(endpointKey)]);
  return [...endpointsOf(live).filter((endpoint) => !replaced.has(endpointKey(endpoint))), ...wanted];
}

/** Azure may add a region's pair to an endpoint's locations, so only one that is missing counts. */
function endpointChanges(desired: Body, live: Body, stale: Stale): FieldChange[] {
  const now = new Map(endpointsOf(live).map((endpoint) => [endpointKey(endpoint), endpoint.locations ?? []]));
  const pathOf = ({ service }: ServiceEndpoint): string => `serviceEndpoints[${service}]`;
  const leaving = endpointsOf(live).filter((endpoint) => stale.has(endpointKey(endpoint)));
  return [
    ...leaving.map((endpoint) => ({ path: pathOf(endpoint), from: endpoint.locations })),
    ...endpointsOf(desired).flatMap((endpoint) => {
      const [from, to = []] = [now.get(endpointKey(endpoint)), endpoint.locations];
      return from && sameSet(from, [...from, ...to]) ? [] : { path: pathOf(endpoint), from, to };
    }),
  ];
}

/** ARM has a singular and a plural field for the ranges, and either replaces both. */
function newRanges({ properties = {} }: Body, live: Body): string[] | undefined {
  const wanted = subnetRanges(properties);
  return wanted.length === 0 || sameSet(wanted, subnetRanges(live.properties ?? {})) ? undefined : wanted;
}

function withoutLists({ properties }: Body): Body {
  return {
    properties: { ...properties, addressPrefix: undefined, addressPrefixes: undefined, serviceEndpoints: undefined },
  };
}

const subnet: ResourceType = {
  ...plainSubnet,
  keys: (body: Body): FieldKey[] => endpointsOf(body).map(endpointKey),
  summary: ({ properties = {} }: Body): [string, unknown][] => [["addressPrefixes", subnetRanges(properties)]],
  diff(desired: Body, live: Body, stale: Stale): FieldChange[] {
    const to = newRanges(desired, live);
    return [
      ...(to ? [{ path: "addressPrefixes", from: subnetRanges(live.properties ?? {}), to }] : []),
      ...plainSubnet.diff(withoutLists(desired), live, stale),
      ...endpointChanges(desired, live, stale),
    ];
  },
  merge(desired: Body, live: Body, stale: Stale): Body {
    const merged = plainSubnet.merge(withoutLists(desired), live, stale);
    const { addressPrefix, addressPrefixes } = desired.properties ?? {};
    const ranges = newRanges(desired, live) && { addressPrefix, addressPrefixes };
    const endpoints = endpointChanges(desired, live, stale).length > 0 && {
      serviceEndpoints: endpointsAfter(desired, live, stale),
    };
    return { ...merged, properties: { ...merged.properties, ...ranges, ...endpoints } };
  },
};

const plainPeering = defineType({
  noun: "peering",
  write: "inline",
  ownUrl: "always",
  updateQuery: "syncRemoteAddressSpace=true",
  readOnly: ["remoteVirtualNetworkEncryption"],
  immutable: ["remoteVirtualNetwork.id"],
  summary: (body: Body): [string, unknown][] => [
    ["remoteVirtualNetwork", textAt(body, "properties", "remoteVirtualNetwork", "id")],
  ],
});

/** A peering goes on routing the remote network's old ranges until it is synced. */
const peering: ResourceType = {
  ...plainPeering,
  diff(desired: Body, live: Body, stale: Stale): FieldChange[] {
    const from = textAt(live, "properties", "peeringSyncLevel");
    const isBehind = ["LocalNotInSync", "LocalAndRemoteNotInSync"].some((level) => sameText(level, from));
    const sync = isBehind ? [{ path: "peeringSyncLevel", from, to: "FullyInSync" }] : [];
    return [...plainPeering.diff(desired, live, stale), ...sync];
  },
};

export function addressSpaceOf(network: Body | undefined): string[] {
  return listAt(network, "properties", "addressSpace", "addressPrefixes");
}

export function rangeKey(range: string): FieldKey {
  return `addressspace/${range.toLowerCase()}`;
}

const plainNetwork = defineType({
  noun: "virtual network",
  keepsChildren: true,
  children: { subnets: subnet, virtualNetworkPeerings: peering },
});

function spaceAfter(desired: Body, live: Body, stale: Stale): string[] {
  const staying = addressSpaceOf(live).filter((range) => !stale.has(rangeKey(range)));
  return [...new Map([...addressSpaceOf(desired), ...staying].map((range) => [rangeKey(range), range])).values()];
}

/** Its ranges are owned one by one, so that one which someone else added stays. */
export const virtualNetwork: ResourceType = {
  ...plainNetwork,
  keys: (body: Body): FieldKey[] => addressSpaceOf(body).map(rangeKey),
  summary: (body: Body): [string, unknown][] => [["addressSpace", addressSpaceOf(body)]],
  diff(desired: Body, live: Body, stale: Stale): FieldChange[] {
    const [from, to] = [addressSpaceOf(live), spaceAfter(desired, live, stale)];
    const rest = plainNetwork.diff({ properties: { ...desired.properties, addressSpace: undefined } }, live, stale);
    return sameSet(from, to) ? rest : [{ path: "addressSpace", from, to }, ...rest];
  },
  merge(desired: Body, live: Body, stale: Stale): Body {
    const merged = plainNetwork.merge(desired, live, stale);
    const addressSpace = {
      ...(merged.properties?.addressSpace as object),
      addressPrefixes: spaceAfter(desired, live, stale),
    };
    return { ...merged, properties: { ...merged.properties, addressSpace } };
  },
};
