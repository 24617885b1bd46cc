// The feature `network`: a Network beside a hub, in a group of their own, and what Azure must then hold.
import { isDeepStrictEqual } from "node:util";
import { principals } from "../../infra/local/app-settings.ts";
import { groupId, networkId } from "../support/arm.ts";
import { aNetwork, aSecurityRule, mastersSubnet, nodeSubnet } from "../support/networks.ts";
import type { Chance } from "./chance.ts";

const resourceGroup = "networks";
const idOf = (path: string) => networkId(resourceGroup, path);
const [vnet, hub] = [idOf("virtualNetworks/lan-vnet"), idOf("virtualNetworks/hub")];
const theirSubnet = { name: "theirs", properties: { addressPrefix: "10.30.0.0/24" } };

export async function prepareHub(cloud, foreign) {
  cloud.settings.grants.push({ scope: groupId(resourceGroup), roles: ["masters"] });
  await foreign.create(groupId(resourceGroup));
  await foreign.create(hub, {
    properties: { addressSpace: { addressPrefixes: ["10.30.0.0/16"] }, subnets: [theirSubnet] },
  });
}

/** Gives a way to draw versions. What an edit cannot change is drawn once. */
export function networkVersions(dice: Chance) {
  const [isExisting, type] = [dice.odds(0.25), dice.pick(["Public", "Internal"])];
  const inNetwork = (subnet) => ({
    ...subnet,
    cidrBlocks: [subnet.cidrBlocks[0].replace("20", isExisting ? "30" : "20")],
  });
  return () => {
    const priorities = dice.pick([
      [200, 300],
      [300, 200],
    ]);
    const securityRules = dice
      .some(["a", "b", "c"])
      .slice(0, 2)
      .map((name, at) => aSecurityRule(name, priorities[at], { destinationPorts: dice.pick(["80", "443"]) }));
    const workers = (name: string, third: number) =>
      nodeSubnet(name, third, {
        natGateway: { name: dice.pick(["east", "east", "west"]) },
        securityGroup: { securityRules },
      });
    const subnets = [
      mastersSubnet({ cidrBlocks: ["10.20.9.0/24"] }),
      workers(dice.pick(["workers", "workers", "renamed"]), 1),
      ...(dice.odds(0.4) ? [workers("extra", dice.pick([2, 3]))] : []),
    ];
    const own = {
      cidrBlocks: ["10.20.0.0/16", ...dice.some(["10.21.0.0/16"])],
      peerings: dice.odds(0.7) ? [{ remoteVnetName: "hub" }] : [],
    };
    const networkSpec = { vnet: isExisting ? {} : own, subnets: subnets.map(inNetwork), apiServerLB: { type } };
    const spec = { resourceGroup, tags: { team: dice.pick(["a", "b"]) }, ...(isExisting && { vnetName: "hub" }) };
    return { ...aNetwork(networkSpec, spec), metadata: { name: "lan" } };
  };
}

/** The hub's owner removes their half of the peering, which disconnects the other. */
export function cutPeering({ cloud, trace, weather }) {
  const [peering] = cloud.get(hub).properties.virtualNetworkPeerings;
  if (!peering) return;
  trace(`foreign: DELETE ${peering.name}`);
  weather.count("peering cut");
  cloud.serve("DELETE", `${peering.id}?api-version=2025-05-01`, { authorization: `Bearer ${principals.stranger}` });
}

/** One line for each thing in the group, other than the hub and its own subnet. */
function inAzure(cloud): string[] {
  const last = (reference) => reference?.id.split("/").at(-1);
  return cloud
    .all()
    .filter(({ id }) => id.toLowerCase().startsWith(`${groupId(resourceGroup)}/`.toLowerCase()))
    .flatMap(({ id, name, tags, properties: { subnets = [], ...properties } }) => [
      ...(id === hub ? [] : [`${name} ${tags?.team ?? ""}`.trim()]),
      ...(id === vnet ? properties.addressSpace.addressPrefixes : []),
      ...subnets
        .filter((subnet) => subnet.name && subnet.name !== theirSubnet.name)
        .map(({ name, properties: one }) => `${name} ${one.addressPrefix} ${last(one.natGateway)}`),
      ...(properties.securityRules ?? []).map(
        ({ name, properties: one }) => `${name} ${one.priority} ${one.destinationPortRange}`,
      ),
      ...(properties.virtualNetworkPeerings ?? []).map(
        ({ name, properties: one }) => `${name} ${one.peeringState} ${one.peeringSyncLevel}`,
      ),
    ]);
}

function askedFor({ spec }): string[] {
  const { vnet: own, subnets, apiServerLB } = spec.clusterTemplate.spec.template.spec.networkSpec;
  const gateways = new Set(subnets.flatMap(({ natGateway }) => natGateway?.name ?? []));
  const [isPeered, isPrivate] = [own.peerings?.length > 0, apiServerLB.type === "Internal"];
  const resources = [
    ...["lan-controlplane-nsg", "lan-node-nsg", "lan-node-routetable", ...(spec.vnetName ? [] : ["lan-vnet"])],
    ...[...gateways].flatMap((name) => [name, `pip-${name}`]),
    ...(isPrivate ? ["lan.capz.io", `${spec.vnetName ?? "lan-vnet"}-link`, ...(isPeered ? ["hub-link"] : [])] : []),
  ];
  return [
    ...resources.map((name) => `${name} ${spec.tags.team}`),
    ...(isPrivate ? ["apiserver"] : []),
    ...(own.cidrBlocks ?? []),
    ...subnets.map(({ name, cidrBlocks, natGateway }) => `${name} ${cidrBlocks} ${natGateway?.name}`),
    ...subnets[1].securityGroup.securityRules.map((rule) => `${rule.name} ${rule.priority} ${rule.destinationPorts}`),
    ...(isPeered ? ["lan-vnet-To-hub", "hub-To-lan-vnet"].map((name) => `${name} Connected FullyInSync`) : []),
  ];
}

export function networkDifferences(object, cloud): string[] {
  const [has, wants] = [inAzure(cloud), askedFor(object)];
  return [
    ...wants.filter((line) => !has.includes(line)).map((line) => `lacks ${line}`),
    ...has.filter((line) => !wants.includes(line)).map((line) => `has ${line}`),
    ...hubDamage(cloud),
  ];
}

function hubDamage(cloud): string[] {
  const { subnets = [], addressSpace } = cloud.get(hub)?.properties ?? {};
  const isWhole =
    subnets[0]?.name === theirSubnet.name && isDeepStrictEqual(addressSpace.addressPrefixes, ["10.30.0.0/16"]);
  return isWhole ? [] : ["the hub is damaged"];
}

/** In the form of ARM ids, as the other leaks are. */
export function networkLeaks(cloud): string[] {
  return cloud.get(groupId(resourceGroup)) ? [...inAzure(cloud), ...hubDamage(cloud)].map(idOf) : [];
}
