// The Cluster's own request: its nodes, and the pool that its Services send to.

import { sameText } from "../../../arm/id.ts";
import { addressFamily, type Family } from "../../../arm/network/ip.ts";
import { memberCount, nicMembers } from "../../../arm/network/members.ts";
import { isInNetwork, type Network } from "../../../arm/network/virtual-network.ts";
import type { Blocker, PlanContext } from "../../../graph/controller.ts";
import { blocked, unreadableBlocker } from "../../../graph/messages.ts";
import { poolName } from "../service/names.ts";
import type { ClusterSettings } from "../settings.ts";
import { settingsOf } from "./service-state.ts";
import type { State } from "./state.ts";
import { type LiveBalancer, poolIn, usersIn, viewOf } from "./view.ts";

const families: Family[] = ["IPv4", "IPv6"];

/** The Cluster's settings without the parts that would do harm, and why those are left out. */
export type Workable = { settings: ClusterSettings; blocker?: Blocker };

export function workableSettings(context: PlanContext<State>): Workable {
  const { object, spec, lastGood, force } = context.root;
  const asked = settingsOf(object);
  // The nodes are a fact about the cluster, so they never fall back with the rest of the spec.
  const version =
    spec === object ? asked : { ...(spec ? settingsOf(spec) : { ...asked, tags: {} }), nodes: asked.nodes };
  const { settings, blocker } = withSoundNodes(version, context);
  const before = lastGood && settingsOf(lastGood).poolName;
  const hazard =
    before && !force && !sameText(before, settings.poolName) ? moveHazard(before, settings, context) : undefined;
  return before && hazard ? { settings: { ...settings, poolName: before }, blocker: hazard } : { settings, blocker };
}

function withSoundNodes(settings: ClusterSettings, { live, root, children }: PlanContext<State>): Workable {
  const { nodes, vnetId } = settings;
  // Azure is left to judge the nodes, and the status says that they have not been checked.
  if (!live.wasRead(vnetId)) return { settings, blocker: unreadableBlocker(live, vnetId) };
  const network = live.get<Network>(vnetId);
  const inside = nodes.filter(({ address }) => isInNetwork(address, network));
  const index = nodes.findIndex((node, at) => node !== inside[at]);
  const sound = index < 0 ? settings : { ...settings, nodes: inside };
  // A Cluster may be applied before its network exists, as long as nothing needs that yet.
  if (!network && !root.state?.hadNetwork && (children.length === 0 || index < 0)) return { settings: sound };
  const missing = `the virtual network ${vnetId} does not exist`;
  const outside = `${nodes[index]?.address} is outside ${vnetId}, so it is left out`;
  const blocker = network
    ? blocked("NodeOutsideNetwork", outside, "correct it", { field: `spec.nodes[${index}].address` })
    : blocked("NetworkNotFound", missing, "create it", { field: "spec.vnetName", awaits: vnetId });
  return { settings: sound, blocker: network && index < 0 ? undefined : blocker };
}

/** Why the Services' rules cannot leave the pool `from` for the one that `settings` names. */
export function moveHazard(from: string, settings: ClusterSettings, context: PlanContext<State>): Blocker | undefined {
  const [message] = viewOf(context, settings).balancers.flatMap((balancer) => moveHazards(balancer, from, settings));
  return message ? { reason: "PoolMoveUnsafe", message, field: "spec.backendPoolName" } : undefined;
}

function moveHazards(balancer: LiveBalancer, from: string, settings: ClusterSettings): string[] {
  const isPublic = balancer.resource?.properties.frontendIPConfigurations?.some(({ properties }) => !properties.subnet);
  return families.flatMap((family) => {
    const [source, target] = [poolName(from, family), poolName(settings.poolName, family)];
    const users = usersIn(balancer, "backendAddressPools", source).map(({ list }) => list);
    if (!users.includes("loadBalancingRules")) return [];
    if (
      memberCount(poolIn(balancer, target)) === 0 &&
      !settings.nodes.some(({ address }) => addressFamily(address) === family)
    )
      return [`the new pool would have no ${family} members; list the nodes first`];
    const givesOutbound = isPublic && !settings.disableOutboundSnat && nicMembers(poolIn(balancer, source)).length > 0;
    if (!givesOutbound || users.includes("outboundRules")) return [];
    const remedy = "give that pool an outbound rule first or, if they use a NAT gateway, set spec.disableOutboundSNAT";
    return [`the nodes may reach the internet through the rules of the pool ${source}; ${remedy}`];
  });
}
