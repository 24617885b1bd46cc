import pLimit from "p-limit";
import { ArmError } from "../../../arm/arm-error.ts";
import type { Reader } from "../../../arm/azure.ts";
import { type ArmResource, collectionId, groupId, isWithin } from "../../../arm/id.ts";
import { type Balancer, publicIPType } from "../../../arm/network/balancer.ts";
import { nicMembers } from "../../../arm/network/members.ts";
import type { Scope } from "../../../graph/controller.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import type { AddressSource } from "../service/addresses.ts";
import type { Intent } from "../service/intent.ts";
import { type ClusterSettings, clusterSettings, sides } from "../settings.ts";
import { type Memory, uniqueIds } from "./memory.ts";
import { attemptOf, Block, lastGoodOf, type Tenant, tenantOf } from "./tenant.ts";
import { isPublicIpId, type Observed, resourceAt } from "./world.ts";

/** From this many public IPs in one group, listing the group is cheaper than asking for each. */
const worthListing = 4;
const readsAtOnce = 16;

type Subject = { tenant: Tenant; intents: Intent[] };

export async function observe(scope: Scope<Memory>, azure: Reader): Promise<Observed> {
  const settings = clusterSettings(scope.root.object);
  const [root, tenants] = [tenantOf(scope.root), scope.children.map(tenantOf)];
  const complete = scope.thorough || !scope.root.settled;
  const subjects = complete ? tenants.map((tenant) => subjectOf(tenant, settings)) : affected(tenants, settings);
  const examined = new Set(subjects.map(({ tenant }) => tenant.key));
  const observed: Observed = { resources: new Map(), unreadable: new Map(), examined, complete };
  const read = readerInto(observed, azure);

  const all = [...subjects, { tenant: root, intents: [] }];
  const sources = subjects.flatMap(({ intents }) => sourcesOf(intents));
  const ipIds = uniqueIds(all.flatMap(publicIpIds));
  const searched = unique(subjects.flatMap(groupsToSearch));
  const byGroup = groupBy(ipIds, (id) => parentOf(id).toLowerCase());
  const listed = unique([
    ...searched,
    ...[...byGroup].flatMap(([group, ids]) => (ids.length >= worthListing ? group : [])),
  ]);
  const shared = sharedResources(all, settings, complete ? Object.keys(root.memory.pools ?? {}) : []);
  await Promise.all([
    read.get(shared),
    read.get(ipIds.filter((id) => !listed.includes(parentOf(id).toLowerCase()))),
    read.list(listed),
  ]);

  // A list can lack items without saying so. Only an address that nothing has ever pointed to is taken on trust.
  const untouched = untouchedIps(subjects, observed, settings);
  const unseen = ipIds.filter(
    (id) => !observed.unreadable.has(parentOf(id).toLowerCase()) && !untouched.has(id.toLowerCase()),
  );
  const prefixes = sources.flatMap((source) =>
    source.from === "newIp" && !resourceAt(observed, source.id) ? (source.prefixId ?? []) : [],
  );
  await Promise.all([
    read.get([...unseen, ...prefixes]),
    read.list(complete || anyNew(subjects) ? nicCollections(observed, settings) : []),
  ]);
  return observed;
}

function subjectOf(tenant: Tenant, settings: ClusterSettings): Subject {
  const { object, identity, settled } = tenant.member;
  const versions = tenant.leaving ? [] : [object, (settled ? undefined : lastGoodOf(tenant)) ?? []].flat();
  const attempts = versions.map((version) => attemptOf(version, identity, settings));
  return { tenant, intents: attempts.flatMap((attempt) => (attempt instanceof Block ? [] : attempt.intent)) };
}

function sourcesOf(intents: Intent[]): AddressSource[] {
  return intents.flatMap(({ families }) => families.map(({ source }) => source));
}

/** The Services that have a request outstanding, and those that share an address with one. */
function affected(tenants: Tenant[], settings: ClusterSettings): Subject[] {
  const unsettled = tenants.filter(({ member }) => !member.settled).map((tenant) => subjectOf(tenant, settings));
  const marksOf = ({ addresses }: Tenant): string[] =>
    addresses.flatMap(({ address, publicIpId }) => [address, publicIpId?.toLowerCase() ?? address]);
  const pins = (intents: Intent[]): string[] =>
    sourcesOf(intents).flatMap((source) => ("id" in source ? source.id.toLowerCase() : (source.address ?? [])));
  const marks = new Set(unsettled.flatMap(({ tenant, intents }) => [...marksOf(tenant), ...pins(intents)]));
  const sharers = tenants.filter((tenant) => tenant.member.settled && marksOf(tenant).some((mark) => marks.has(mark)));
  return [...unsettled, ...sharers.map((tenant) => subjectOf(tenant, settings))];
}

function anyNew(subjects: Subject[]): boolean {
  return subjects.some(({ tenant }) => !tenant.claimed && !tenant.leaving);
}

function sharedResources(subjects: Subject[], settings: ClusterSettings, poolIds: string[]): string[] {
  const intents = subjects.flatMap((subject) => subject.intents);
  const memories = subjects.map(({ tenant }) => tenant.memory);
  // A new Service may have been set up by the Azure provider, on either side.
  const readsBoth = anyNew(subjects);
  const inUse = [...poolIds, ...(memories.at(-1)?.owns ?? [])];
  const balancers = sides.filter(
    (side) =>
      readsBoth ||
      intents.some((intent) => intent.side === side) ||
      memories.some((memory) => memory.sides?.includes(side)) ||
      inUse.some((id) => isWithin(id, settings.balancerIds[side])),
  );
  const secured = intents.some(({ access }) => access) || memories.some(({ secured, adopted }) => secured || adopted);
  const adopting = subjects.some(({ tenant }) => tenant.member.adopt);
  const inNetwork = intents.some(
    ({ side, families }) => side === "internal" || families.some(({ floating }) => !floating),
  );
  const checksNodes = settings.nodes.length > 0 && balancers.length > 0;
  return [
    ...balancers.map((side) => settings.balancerIds[side]),
    ...(secured || adopting ? [settings.securityGroupId] : []),
    ...(inNetwork || checksNodes ? [settings.vnetId] : []),
  ];
}

function publicIpIds({ tenant, intents }: Subject): string[] {
  return [
    ...(tenant.memory.owns ?? []).filter(isPublicIpId),
    ...(tenant.leaving ? [] : tenant.addresses.flatMap(({ publicIpId }) => publicIpId ?? [])),
    ...sourcesOf(intents).flatMap((source) => ("id" in source ? source.id : [])),
  ];
}

/** An address never moves to another public IP, so only one that is new to a Service has to be searched for. */
function groupsToSearch({ tenant, intents }: Subject): string[] {
  return sourcesOf(intents).flatMap((source) => {
    if (source.from !== "ipWithAddress") return [];
    const known = tenant.addresses.find(({ address }) => address === source.address)?.publicIpId;
    return known && isWithin(known, groupId(source.group))
      ? []
      : collectionId(source.group, publicIPType).toLowerCase();
  });
}

function untouchedIps(subjects: Subject[], observed: Observed, settings: ClusterSettings): Set<string> {
  const frontends = resourceAt<Balancer>(observed, settings.balancerIds.public)?.properties.frontendIPConfigurations;
  const newcomers = subjects.filter(({ tenant }) => !tenant.claimed && !tenant.member.adopt);
  const sources = newcomers.flatMap(({ intents }) => sourcesOf(intents));
  const ids = new Set(sources.flatMap((source) => (source.from === "newIp" ? source.id.toLowerCase() : [])));
  for (const { properties } of frontends ?? []) ids.delete(properties.publicIPAddress?.id.toLowerCase() ?? "");
  for (const id of subjects.flatMap(({ tenant }) => tenant.memory.owns ?? [])) ids.delete(id.toLowerCase());
  return ids;
}

/** Where the interfaces in the Cluster's pools are listed. Their addresses tell which nodes are missing. */
function nicCollections(observed: Observed, { balancerIds, nodes, poolName }: ClusterSettings): string[] {
  if (nodes.length === 0) return [];
  const pools = Object.values(balancerIds)
    .flatMap((id) => resourceAt<Balancer>(observed, id)?.properties.backendAddressPools ?? [])
    .filter(({ name }) => name.toLowerCase().replace(/-ipv6$/, "") === poolName.toLowerCase());
  const members = pools.flatMap(nicMembers).map((id) => id.toLowerCase());
  return unique(members.flatMap((id) => /^.*\/microsoft\.network\/networkinterfaces(?=\/)/.exec(id) ?? []));
}

function parentOf(id: string): string {
  return id.slice(0, id.lastIndexOf("/"));
}

type Reads = Record<"get" | "list", (ids: string[]) => Promise<unknown>>;

/** A lasting failure is recorded, so that it stops only those who need the resource. */
function readerInto({ resources, unreadable }: Observed, azure: Reader): Reads {
  const limit = pLimit(readsAtOnce);
  const each = (ids: string[], read: (id: string) => Promise<void>): Promise<unknown> =>
    limit.map(uniqueIds(ids), async (id) => {
      if (resources.has(id.toLowerCase()) || unreadable.has(id.toLowerCase())) return;
      try {
        await read(id);
      } catch (error) {
        if (!(error instanceof ArmError) || error.transient) throw error;
        unreadable.set(id.toLowerCase(), error.message);
      }
    });
  const get = async (id: string): Promise<void> => {
    resources.set(id.toLowerCase(), await azure.get(id));
  };
  const list = async (id: string): Promise<void> => {
    for (const item of await azure.list<ArmResource>(id)) resources.set(`${id}/${item.name}`.toLowerCase(), item);
  };
  return {
    get: (ids: string[]): Promise<unknown> => each(ids, get),
    list: (ids: string[]): Promise<unknown> => each(ids, list),
  };
}

/** Why nothing is known of this resource, if a read of it or of its collection failed. */
export function unreadableBlock({ resources, unreadable }: Observed, id: string, field?: string): Block | undefined {
  const key = id.toLowerCase();
  const why = resources.has(key) ? undefined : (unreadable.get(key) ?? unreadable.get(parentOf(key)));
  if (why === undefined) return undefined;
  return new Block("AzureUnreadable", `Trimtab cannot read ${id}; give it access, or use another: ${why}`, field);
}
