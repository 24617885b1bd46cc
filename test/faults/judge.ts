// Holds the simulator's state, and what users were told, against the promises.
import { brief, cursedPort } from "./cloud.ts";
import { ids, pinnedIps } from "./manifests.ts";
import {
  balancerDifferences,
  childrenOf,
  inMasters,
  listenersOf,
  oursIn,
  poolDifferences,
  serviceDifferences,
  namePrefixOf,
} from "./matching.ts";
import { isForeign, membersOf } from "./foreign.ts";
import { possibleVersions } from "./users.ts";

const serialOf = (object) => Number(object?.metadata.labels.serial);
const conditionOf = (stored, wanted: string) => stored.status.conditions.find(({ type }) => type === wanted);
const isDelete = ({ verb }) => verb === "delete";
const isServed = (object) => object !== undefined && object.spec.type !== "ClusterIP";
const isCursed = ({ spec }) =>
  (spec.ports ?? spec.loadBalancingRules ?? []).some(({ port, frontendPort }) => (port ?? frontendPort) === cursedPort);

/** Returns what is broken, and whether some object says that Trimtab is backing off. */
export async function judge(world, users, stranger, { cursing }) {
  const { cloud, broker } = world;
  const found = [];
  const broke = (promise: string, hows) => found.push(...[hows].flat().map((how) => ({ promise, how })));

  const standing = [];
  for (const of of users.subjects) {
    const { status, body } = await world.http("GET", of.path);
    const stored = status === 200 ? body : undefined;
    world.trace(`judge: ${of.name} ${status}`, JSON.stringify(stored?.status));
    const kept = stored && !stored.metadata.deletionTimestamp ? stored : undefined;
    const possible = possibleVersions(of, (request) => verdictOf(request, of, broker));
    const object = kept && possible.find((version) => serialOf(version) === serialOf(kept));
    if (kept ? !object : possible.every(isServed)) {
      broke("the last request wins", `${of.name} is #${serialOf(kept)}, not one of ${possible.map(serialOf)}`);
    }
    for (const { id } of of.requests.filter((request) => request.id && answersTo(request, of, broker).length === 0)) {
      if (!isDeadLetter(id, broker)) broke("every request is answered", `${id} was not, for ${of.name}`);
    }
    if (stored) standing.push({ of, stored, object });
  }
  if (found.length > 0) return { found };

  const services = standing.filter(({ of, object }) => of.kind === "Service" && isServed(object));
  const cluster = standing.find(({ of }) => of.kind === "Cluster");
  if (services.length > 0 && !cluster) return { found: [{ promise: "Azure matches", how: "the Cluster is gone" }] };
  const edge = cloud.get(ids.edge);
  const differencesOf = (object, stored) => {
    if (object.kind === "LoadBalancer") return balancerDifferences(object, cloud);
    if (object.kind === "MasterPool") return poolDifferences(object, cloud);
    return object.kind === "Service" && isServed(object)
      ? serviceDifferences(object, stored, cluster.stored, cloud)
      : [];
  };

  /** The reasons for which the model itself expects an object not to be Ready. */
  function excusesOf({ of, object }) {
    const hasGuests = childrenOf(edge, "backendAddressPools").flatMap(membersOf).some(isForeign);
    const isBalancer = of.kind === "LoadBalancer";
    return [
      cursing && object && isServed(object) && isCursed(object) && "AzureRefused",
      // Two Services on the cursed port of one address clash before Azure is asked.
      object && isCursed(object) && services.filter((one) => isCursed(one.object)).length > 1 && "PortConflict",
      of.kind === "Cluster" && !object && services.length > 0 && "InUse",
      of.kind === "Cluster" && !object && stranger.hasShared(cloud.get(ids.public)) && "InUse",
      isBalancer && stranger.hasShared(edge) && (object ? "NotOwned" : "InUse"),
      isBalancer && hasGuests && "PoolHasMembers",
      // To apply a pool whose deletion has begun brings no lost master back.
      ...(of.kind === "MasterPool" && object && of.requests.some(isDelete) ? ["DataLost", "QuorumLost"] : []),
    ];
  }

  for (const entry of standing) {
    const { of, stored, object } = entry;
    const ready = conditionOf(stored, "Ready");
    const named = (hows) => hows.map((how) => `${of.name}: ${how}`);
    if (ready.status === "True" && object) broke("Azure matches", named(differencesOf(object, stored)));
    else if (ready.status !== "False" || !excusesOf(entry).includes(ready.reason)) {
      broke("accepted changes land", named([`${ready.reason}: ${ready.message}`]));
    } else if (ready.reason === "AzureRefused") {
      const earlier = lastGoodCandidates(of, object);
      const serves = (version) => differencesOf(version, stored).length === 0;
      if (earlier.length > 0 && !earlier.some(serves)) {
        broke("the last good version serves", named(differencesOf(earlier.at(-1), stored)));
      }
    }
  }

  const has = (kind: string) => standing.some(({ of }) => of.kind === kind);
  const leaks = [
    ...serviceLeaks(services, cloud, stranger),
    ...(has("LoadBalancer") ? [] : balancerLeaks(edge, new Set(), stranger)),
    ...(has("MasterPool") ? [] : inMasters(cloud).map(({ id }) => id)),
  ];
  broke("nothing leaks", leaks.map(brief));
  const backsOff = standing.some(({ stored }) => /backing off/.test(JSON.stringify(stored.status.conditions)));
  return { found, backsOff };
}

function answersTo({ id }, of, { results }) {
  return results.filter(({ requestid, data }) => requestid === id && data.name === of.name);
}

function isDeadLetter(id: string, { deadLetters }) {
  return deadLetters.some(({ body }) => body.id === id);
}

function verdictOf(request, of, broker) {
  if (!request.id) return request.verdict;
  const answers = answersTo(request, of, broker);
  // A Service of another type is answered as rejected, since it asks for nothing. It still outranks earlier requests.
  const counts = ({ type, data }) => type !== "trimtab.rejected" || data.causes.some(({ field }) => field === "spec");
  if (answers.some(counts)) return "accepted";
  return answers.length > 0 ? "refused" : "unknown";
}

/** If a user saw this object Ready and has not deleted it since, that version or a later one must be serving. */
function lastGoodCandidates({ requests, seenReady }, object) {
  const since = requests.findIndex(
    (request) => request.verb === "apply" && serialOf(request.object) === seenReady.at(-1),
  );
  const later = since < 0 ? [] : requests.slice(since);
  const unbroken = later.every((one) => one.verb === "apply" && one.object.metadata.uid === object.metadata.uid);
  const versions = unbroken ? later.map((request) => request.object) : [];
  return versions.every(isServed) ? versions.filter((version) => !isCursed(version)) : [];
}

function serviceLeaks(services, cloud, stranger) {
  const listeners = services.flatMap(({ object }) => listenersOf(object, cloud));
  const used = new Set(listeners.flatMap(({ frontend, probe, pool }) => [frontend.id, probe?.id, pool.id]));
  const balancers = [ids.public, ids.internal].map(cloud.get);
  const stems = services.map(({ object }) => namePrefixOf(object));
  const isLive = ({ name }) => stems.some((stem) => name.includes(stem));
  for (const rule of balancers.flatMap((one) => childrenOf(one, "loadBalancingRules")).filter(isLive))
    used.add(rule.id);
  const isSpareIp = ({ id, name, properties }) =>
    id.startsWith(ids.publicIp("")) && ![...pinnedIps, "theirs"].includes(name) && !properties.ipConfiguration;
  return [
    ...balancers.flatMap((balancer) => balancerLeaks(balancer, used, stranger)),
    ...oursIn(cloud.get(ids.securityGroup), "securityRules").flatMap((rule) => (isLive(rule) ? [] : rule.id)),
    ...cloud.all().flatMap((resource) => (isSpareIp(resource) ? resource.id : [])),
  ];
}

/** A stranger's things keep their load balancer, the pool that they are in, and the one frontend that Azure demands. */
function balancerLeaks(balancer, used: Set<string>, stranger) {
  if (!balancer) return [];
  const lists = ["frontendIPConfigurations", "backendAddressPools", "probes", "loadBalancingRules"];
  const ours = lists.flatMap((list) => oursIn(balancer, list));
  if (!stranger.hasShared(balancer) && !ours.some(({ id }) => used.has(id))) return [balancer.id];
  const [frontend, ...others] = childrenOf(balancer, "frontendIPConfigurations");
  const isNeeded = (child) => (child === frontend && others.length === 0) || membersOf(child).some(isForeign);
  return ours.filter((child) => !used.has(child.id) && !isNeeded(child)).map(({ id }) => id);
}
