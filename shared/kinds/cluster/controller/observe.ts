// Decides what to read from Azure. A request reads only what it affects, so an edit costs the same however many
// Services there are.
import {
  armId,
  collectionId,
  collectionOf,
  groupId,
  isWithin,
  lastSegment,
  resourceOf,
  sameText,
  uniqueIds,
} from "../../../arm/id.ts";
import { type Balancer, childId, publicIPType } from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { nicMembers } from "../../../arm/network/members.ts";
import { isPublicIpId } from "../../../arm/network/public-ip.ts";
import type { Owner, PlanContext, Reads } from "../../../graph/controller.ts";
import { groupBy } from "../../../model/collections.ts";
import type { AddressSource } from "../service/addresses.ts";
import { type ServiceIntent, usesNetwork } from "../service/intent.ts";
import { namePrefixIn } from "../service/names.ts";
import type { ClusterSettings } from "../settings.ts";
import { isBlocker } from "./blocker.ts";
import { balancerFor, usersIn, viewOf } from "./cluster-view.ts";
import { effectiveSettings } from "./effective-settings.ts";
import { settingsOf, versionOf } from "./parsed-specs.ts";
import { poolsOf } from "./pools/compose.ts";
import { machineIdOf } from "./pools/machines.ts";
import { machineReads } from "./pools/nic-pools.ts";
import { privateLinkReads } from "./private-link/observe.ts";
import { asksForLoadBalancer, type ServiceState, serviceStateOf } from "./service-state.ts";
import type { ClusterState } from "./state.ts";
import { workerLists } from "./workers.ts";

/** From this many resources in one collection, listing it is cheaper than asking for each. */
const listThreshold = 4;

/** The intents of a Service's current spec, and of the last good spec that it may fall back to. */
function intentsOf(
  { spec, lastGood, settled, identity }: Owner<ClusterState>,
  settings: ClusterSettings,
): ServiceIntent[] {
  const specs = (spec ? [spec, settled ? undefined : lastGood] : []).filter(asksForLoadBalancer);
  const versions = specs.map((version) => versionOf(version, identity, settings));
  return versions.flatMap((version) => (isBlocker(version) ? [] : version.intent));
}

function sourcesOf(intents: ServiceIntent[]): AddressSource[] {
  return intents.flatMap(({ families }) => families.map(({ source }) => source));
}

/** The Services that have a request outstanding, and those that share an address with one. */
export function select(context: PlanContext<ClusterState>): Set<string> {
  const addressesOf = ({ state }: Owner<ClusterState>): string[] =>
    (state?.served?.addresses ?? []).flatMap(({ address, publicIpId }) => [
      address,
      publicIpId?.toLowerCase() ?? address,
    ]);
  const pinsOf = (owner: Owner<ClusterState>): string[] =>
    sourcesOf(intentsOf(owner, settingsOf(context.root.object))).flatMap((source) =>
      "id" in source ? armId(source.id) : (source.address ?? []),
    );
  const unsettled = context.children.filter(({ settled }) => !settled);
  const touched = new Set(unsettled.flatMap((owner) => [...addressesOf(owner), ...pinsOf(owner)]));
  const affected = context.children.filter(
    (owner) => !owner.settled || addressesOf(owner).some((one) => touched.has(one)),
  );
  return new Set(affected.map(({ key }) => key));
}

/**
 * A scale set is forgotten if it or its pool's load balancer seems to be gone, and nobody would then take the pool out of
 * its model. A Cluster is Ready without a node whose machine seems to be gone. A security group that seems to be gone
 * blocks a Service.
 */
export function seenBefore({ root }: PlanContext<ClusterState>): string[] {
  const pools = root.state?.pools ?? [];
  const { nodes, securityGroupId } = settingsOf(root.object);
  const machines = nodes.flatMap((node) => machineIdOf(node)?.id ?? []);
  const members = pools.flatMap(({ scaleSets = [], joined = {} }) => [...scaleSets, ...Object.keys(joined)]);
  // The load balancer of a pool that is still filling may not have been created yet.
  const balancers = pools.flatMap(({ id, scaleSets, filling }) =>
    scaleSets?.length && !filling ? resourceOf(id) : [],
  );
  return [securityGroupId, ...machines, ...members, ...balancers];
}

export function reads(context: PlanContext<ClusterState>): Reads {
  const { root, live, inventory } = context;
  const { settings } = effectiveSettings(context);
  const isComplete = (context.thorough || !root.settled) && root.goal !== "orphaned";
  const examined = context.children.filter(({ held }) => !held);
  const services = examined.map((owner) => ({
    ...serviceStateOf(owner, context),
    intents: intentsOf(owner, settings),
  }));
  const intents = services.flatMap((service) => service.intents);
  // A new Service may have been set up by the Azure provider, on any load balancer.
  const newcomers = services.filter(({ ownsNames, intents }) => !ownsNames && intents.length > 0);
  const balancers = [
    ...(newcomers.length > 0
      ? Object.values(settings.balancerIds)
      : intents.map(({ side }) => settings.balancerIds[side])),
    ...(isComplete ? (root.state?.pools ?? []).map(({ id }) => resourceOf(id)) : []),
  ];
  const isSecured =
    intents.some(({ access }) => access) ||
    examined.some(({ adopt, state }) => adopt || state?.adopted) ||
    maySharePrivateAddress(intents, settings, context);
  const needsNetwork = isComplete || intents.some(usesNetwork) || (settings.nodes.length > 0 && examined.length > 0);

  const sources = sourcesOf(intents);
  const ipIds = uniqueIds([
    ...[root, ...examined].flatMap(({ key }) => inventory.ownedBy(key).filter(isPublicIpId)),
    ...services.flatMap(({ addresses, intents }) =>
      intents[0] ? addresses.flatMap(({ publicIpId }) => publicIpId ?? []) : [],
    ),
    ...sources.flatMap((source) => ("id" in source ? source.id : [])),
  ]);
  const trusted = neverAttachedIps(newcomers, context);
  const prefixes = sources.flatMap((source) =>
    source.from === "newIp" && source.prefixId && live.wasRead(source.id) && !live.get(source.id)
      ? source.prefixId
      : [],
  );
  const nics = settings.poolType === "ip" && (isComplete || newcomers.length > 0) ? nicsInPools(context) : [];
  const machines = machinesFor(intents, settings, context);
  const links = privateLinkReads(services, settings, context);
  return {
    get: [
      ...balancers,
      ...(isSecured ? [settings.securityGroupId] : []),
      ...(needsNetwork ? [settings.vnetId] : []),
      ...ipIds.filter((id) => !trusted.has(armId(id)) || !live.wasRead(id)),
      ...prefixes,
      ...nics,
      ...machines.get,
      ...links.get,
    ],
    list: [
      ...collectionsToList([...ipIds, ...machines.get]),
      ...workerLists(context),
      ...machines.list,
      ...links.list,
      ...services.flatMap((service) => groupsToSearch(service, service.intents)),
      ...nics.map(collectionOf),
    ],
  };
}

/** Whether another Cluster's Service may have an address that one of these asks for, and deny every port there. */
function maySharePrivateAddress(
  intents: ServiceIntent[],
  settings: ClusterSettings,
  context: PlanContext<ClusterState>,
): boolean {
  const addresses = sourcesOf(intents).flatMap((source) => (source.from === "subnet" && source.address) || []);
  if (addresses.length === 0) return false;
  const balancer = viewOf(context, settings).balancers.find(({ id }) => id === settings.balancerIds.internal);
  // Its deny rule is written before its load-balancing rules, so any sign that the load balancer is shared counts.
  const isNamedForAnother = !sameText(lastSegment(settings.balancerIds.public), settings.name);
  const pools = balancer?.resource?.properties.backendAddressPools ?? [];
  const isForeign = ({ name }: { name: string }): boolean =>
    !context.inventory.owns(childId(settings.balancerIds.internal, "backendAddressPools", name));
  if (isNamedForAnother || pools.some(isForeign)) return true;
  return addresses.some((address) => {
    const frontend = balancer?.frontendAt.get(canonicalAddress(address));
    if (!balancer || !frontend) return false;
    return usersIn(balancer, "frontendIPConfigurations", frontend.name).some(
      ({ list, child }) => namePrefixIn(child.name) && !context.inventory.owns(childId(balancer.id, list, child.name)),
    );
  });
}

function collectionsToList(ids: string[]): string[] {
  const byCollection = groupBy(uniqueIds(ids), (id) => armId(collectionOf(id)));
  return [...byCollection.values()].flatMap((those) =>
    those.length >= listThreshold ? collectionOf(those[0] ?? "") : [],
  );
}

function machinesFor(
  intents: ServiceIntent[],
  settings: ClusterSettings,
  context: PlanContext<ClusterState>,
): Required<Reads> {
  const { root, live, inventory } = context;
  const hasNicPools = settings.poolType === "nic" || root.state?.pools?.some(({ byNic }) => byNic);
  if (!hasNicPools || root.held) return { get: [], list: [] };
  const view = viewOf(context, settings);
  const uses = intents.flatMap((intent) =>
    intent.families.map(({ poolName }) => ({ balancer: balancerFor(intent, view), name: poolName })),
  );
  const { get, list } = machineReads(
    poolsOf(
      uses.filter(({ balancer }) => live.wasRead(balancer.id)),
      view,
    ),
    view,
  );
  // The machines that were just written are read in any case. Naming them now lets one list answer for them all.
  const written = context.thorough || !root.settled ? [...inventory.of(root.key).values()].map(({ id }) => id) : [];
  return { get: [...get, ...written.filter((id) => /\/(networkInterfaces|virtualMachines)\/[^/]+$/i.test(id))], list };
}

/** An address never moves to another public IP, so only one that is new to a Service has to be searched for. */
function groupsToSearch({ addresses }: ServiceState, intents: ServiceIntent[]): string[] {
  return sourcesOf(intents).flatMap((source) => {
    if (source.from !== "ipWithAddress") return [];
    const known = addresses.find(({ address }) => address === source.address)?.publicIpId;
    return known && isWithin(known, groupId(source.group)) ? [] : collectionId(source.group, publicIPType);
  });
}

function liveBalancers({ root, live }: PlanContext<ClusterState>): Balancer[] {
  return Object.values(settingsOf(root.object).balancerIds).flatMap((id) => live.get<Balancer>(id) ?? []);
}

/** ARM's lists can be incomplete. A list is trusted only for new public IPs that no frontend references. */
function neverAttachedIps(
  newcomers: (ServiceState & { intents: ServiceIntent[] })[],
  context: PlanContext<ClusterState>,
): Set<string> {
  const sources = newcomers.flatMap(({ owner, intents }) => (owner.adopt ? [] : sourcesOf(intents)));
  const ids = new Set<string>(sources.flatMap((source) => (source.from === "newIp" ? armId(source.id) : [])));
  const frontends = liveBalancers(context).flatMap(({ properties }) => properties.frontendIPConfigurations ?? []);
  for (const { properties } of frontends) ids.delete(armId(properties.publicIPAddress?.id ?? ""));
  return ids;
}

/** The interfaces in the Cluster's pools. Their addresses tell which nodes are missing. */
function nicsInPools(context: PlanContext<ClusterState>): string[] {
  const { nodes, poolName } = settingsOf(context.root.object);
  const pools = (nodes.length > 0 ? liveBalancers(context) : [])
    .flatMap(({ properties }) => properties.backendAddressPools ?? [])
    .filter(({ name }) => name.toLowerCase().replace(/-ipv6$/, "") === poolName.toLowerCase());
  return pools.flatMap(nicMembers).flatMap((id) => /^.*\/microsoft\.network\/networkinterfaces\/[^/]+/i.exec(id) ?? []);
}
