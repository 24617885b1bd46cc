// The Cluster's own request: its nodes, and the pool that its Services send to.
import { sameText } from "../../../arm/id.ts";
import { childKey } from "../../../arm/network/balancer.ts";
import { addressFamily, cidrContains, type Family } from "../../../arm/network/ip.ts";
import { ipMembers, nicMembers } from "../../../arm/network/members.ts";
import type { Member } from "../../../graph/controller.ts";
import { poolName } from "../service/names.ts";
import { type ClusterSettings, clusterSettings } from "../settings.ts";
import type { Memory } from "./memory.ts";
import { Block } from "./tenant.ts";
import type { LiveBalancer, World } from "./world.ts";

export const families: Family[] = ["IPv4", "IPv6"];

export type Workable = { settings: ClusterSettings; block?: Block };

/** The Cluster's settings, without the parts that would do harm. */
export function workableSettings(root: Member<Memory>, world: World): Workable {
  const before = root.lastGood && clusterSettings(root.lastGood);
  if (root.refused) {
    const settings = {
      ...world.settings,
      nodes: before?.nodes ?? [],
      tags: before?.tags ?? {},
      poolName: (before ?? world.settings).poolName,
    };
    return { settings, block: new Block("AzureRefused", "Azure refused this version") };
  }
  const { settings, block } = withSoundNodes(world);
  const moves = before && !root.force && !sameText(before.poolName, settings.poolName);
  const hazard = moves
    ? Object.values(world.balancers).flatMap((balancer) => moveHazards(balancer, before.poolName, settings))[0]
    : undefined;
  if (!before || !hazard) return { settings, block };
  return {
    settings: { ...settings, poolName: before.poolName },
    block: new Block("PoolMoveUnsafe", hazard, "spec.backendPoolName"),
  };
}

function withSoundNodes({ settings, network, observed }: World): Workable {
  const { nodes, vnetId } = settings;
  if (nodes.length === 0 || !observed.resources.has(vnetId.toLowerCase())) return { settings };
  const space = network?.properties.addressSpace?.addressPrefixes ?? [];
  const inside = nodes.filter(({ address }) => space.some((range) => cidrContains(range, address)));
  const index = nodes.findIndex((node, at) => node !== inside[at]);
  if (index < 0) return { settings };
  const block = network
    ? new Block(
        "NodeOutsideNetwork",
        `${nodes[index]?.address} is outside ${vnetId}, so it is left out; correct it`,
        `spec.nodes[${index}].address`,
      )
    : new Block("NetworkNotFound", `the virtual network ${vnetId} does not exist; create it`, "spec.vnetName");
  return { settings: { ...settings, nodes: inside }, block };
}

function moveHazards({ side, children, users }: LiveBalancer, from: string, settings: ClusterSettings): string[] {
  return families.flatMap((family) => {
    const [oldKey, newKey] = [from, settings.poolName].map((name) =>
      childKey("backendAddressPools", poolName(name, family)),
    );
    const oldUsers = users.get(oldKey ?? "") ?? [];
    const rules = oldUsers.filter(({ list }) => list === "loadBalancingRules");
    if (rules.length === 0) return [];
    const target = children.get(newKey ?? "")?.child;
    const willHaveMembers = nicMembers(target).length + ipMembers(target).length > 0 || hasNodes(settings, family);
    if (!willHaveMembers) return [`the new pool would have no ${family} members; list the nodes first`];
    const givesOutbound =
      side === "public" && !settings.disableOutboundSnat && nicMembers(children.get(oldKey ?? "")?.child).length > 0;
    if (!givesOutbound || oldUsers.some(({ list }) => list === "outboundRules")) return [];
    const wayOut = "give that pool an outbound rule first or, if they use a NAT gateway, set spec.disableOutboundSNAT";
    return [`the nodes may reach the internet through the rules of the pool ${poolName(from, family)}; ${wayOut}`];
  });
}

function hasNodes({ nodes }: ClusterSettings, family: Family): boolean {
  return nodes.some(({ address }) => addressFamily(address) === family);
}
