// No recording has a peering. This follows Azure's documents and its users' reports.
import * as z from "zod";
import { lastSegment, same } from "../ids.ts";
import { asJson, firstClash, type Json } from "../json.ts";
import { refuse, refuseForNow } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import { named, ref } from "../schema.ts";
import { childrenOf } from "../view.ts";
import type { Body, Resource, World } from "../world.ts";
import { anyOverlap, parseRange } from "./cidr.ts";

export const peeringSchema = z.looseObject({
  ...named,
  properties: z.looseObject({
    remoteVirtualNetwork: ref("virtualNetworks"),
    allowVirtualNetworkAccess: z.boolean().default(true),
    allowForwardedTraffic: z.boolean().default(false),
    allowGatewayTransit: z.boolean().default(false),
    useRemoteGateways: z.boolean().default(false),
  }),
});

export const peeringReadOnly = [
  "peeringState",
  "peeringSyncLevel",
  "remoteAddressSpace",
  "remoteVirtualNetworkAddressSpace",
];

type Peering = z.infer<typeof peeringSchema>;

/** By lower-case name: the remote ranges that a peering routes, and whether it has ever had its other half. */
type Facts = Record<string, { routes: string[]; wasConnected?: boolean } | undefined>;

const peeringsOf = (body: Json): Peering[] => childrenOf(body, "virtualNetworkPeerings") as Peering[];
const remoteOf = ({ properties }: Peering): string => properties.remoteVirtualNetwork.id;
const factsOf = ({ hidden }: Pick<Resource, "hidden">): Facts => asJson(hidden.peerings) as Facts;
const spaceOf = (body: Body): string[] => asJson(body.properties.addressSpace).addressPrefixes as string[];

function peeringTo(id: string, network: Resource | undefined): Peering | undefined {
  return network && peeringsOf(network.body).find((peering) => same(remoteOf(peering), id));
}

function stateOf(peering: Peering, network: Resource, world: World): string {
  if (peeringTo(network.id, world.get(remoteOf(peering)))) return "Connected";
  return factsOf(network)[peering.name.toLowerCase()]?.wasConnected ? "Disconnected" : "Initiated";
}

function checkWritten(peering: Peering, { id, before }: Write, world: World): Resource {
  const remote = world.get(remoteOf(peering));
  if (!remote) refuse("ReferencedResourceNotFound", `${remoteOf(peering)} of ${peering.id} was not found.`);
  if (same(remote.id, id)) refuse("VnetPeeringCannotReferenceParentVnet", `${peering.id} names its own network.`);
  if (remote.state !== "Succeeded") {
    const message = `Resource ${remote.id} used by resource ${peering.id} is in ${remote.state} state, not Succeeded.`;
    (remote.state === "Failed" ? refuse : refuseForNow)("ReferencedResourceNotProvisioned", message);
  }
  const reverse = peeringTo(id, remote);
  if (reverse && stateOf(reverse, remote, world) === "Disconnected") {
    refuse("RemotePeeringIsDisconnected", `${peering.id} cannot be written until ${reverse.id} is deleted.`);
  }
  const old = before && peeringsOf(before.body).find(({ name }) => same(name, peering.name));
  if (old && !same(remoteOf(old), remote.id)) {
    refuse("ChangingRemoteVirtualNetworkNotAllowed", `${peering.id} cannot be pointed to another network.`);
  }
  const hasGateway = childrenOf(remote.body, "subnets").some(({ name }) => name === "GatewaySubnet");
  if (peering.properties.useRemoteGateways && !hasGateway) {
    refuse("RemoteVnetHasNoGateways", `${peering.id} cannot use remote gateways: ${remote.id} has none.`);
  }
  return remote;
}

export function admitPeerings(write: Write, world: World): void {
  const { id, body, before, hidden, child, query } = write;
  const peerings = peeringsOf(body);
  const [twin] = firstClash(peerings, remoteOf) ?? [];
  if (twin) refuse("AnotherPeeringAlreadyReferencesRemoteVnet", `${id} has two peerings to ${remoteOf(twin)}.`);
  const facts: Facts = {};
  for (const peering of peerings) {
    const key = peering.name.toLowerCase();
    const old = before && peeringsOf(before.body).find(({ name }) => same(name, key));
    const isAddressed = child?.list === "virtualNetworkPeerings" && same(child.name, key);
    const isWritten = isAddressed || JSON.stringify(old?.properties) !== JSON.stringify(peering.properties);
    const remote = isWritten ? checkWritten(peering, write, world) : world.get(remoteOf(peering));
    const theirs = remote ? spaceOf(remote.body) : [];
    if (anyOverlap([...spaceOf(body), ...theirs].flatMap((range) => parseRange(range) ?? []))) {
      refuse("VnetAddressSpacesOverlap", `The address spaces of ${id} and ${remoteOf(peering)} overlap.`);
    }
    const known = factsOf({ hidden })[key];
    const syncs = isAddressed && query?.get("syncRemoteAddressSpace") === "true";
    facts[key] = { ...known, routes: known && !syncs ? known.routes : theirs };
  }
  hidden.peerings = facts;
}

/** Once both halves have met, the loss of either leaves the other Disconnected for good. */
export function connectPeerings(network: Resource, world: World): void {
  const mark = (id: string, { name }: Peering): void => {
    const facts = factsOf(world.get(id) ?? network);
    const key = name.toLowerCase();
    world.remember(id, { peerings: { ...facts, [key]: { routes: [], ...facts[key], wasConnected: true } } });
  };
  for (const peering of peeringsOf(network.body)) {
    const reverse = peeringTo(network.id, world.get(remoteOf(peering)));
    if (!reverse) continue;
    mark(network.id, peering);
    mark(remoteOf(peering), reverse);
  }
}

export function presentPeerings(view: Body, network: Resource, world: World): void {
  const routesOf = (holder: Resource, { id }: Peering): string[] =>
    factsOf(holder)[lastSegment(id).toLowerCase()]?.routes ?? [];
  const isBehind = (routes: string[], { body }: Resource): boolean =>
    routes.toSorted().join() !== spaceOf(body).toSorted().join();
  for (const peering of peeringsOf(view)) {
    const remote = world.get(remoteOf(peering));
    const reverse = peeringTo(network.id, remote);
    const addressPrefixes = routesOf(network, peering);
    const behind = [
      ...(remote && isBehind(addressPrefixes, remote) ? ["Local"] : []),
      ...(remote && reverse && isBehind(routesOf(remote, reverse), network) ? ["Remote"] : []),
    ];
    Object.assign(peering.properties, {
      peeringState: stateOf(peering, network, world),
      peeringSyncLevel: behind.length > 0 ? `${behind.join("And")}NotInSync` : "FullyInSync",
      remoteAddressSpace: { addressPrefixes },
      remoteVirtualNetworkAddressSpace: { addressPrefixes: remote ? spaceOf(remote.body) : addressPrefixes },
    });
  }
}
