// Judges the state in which things come to rest: the simulator's, and what users were told.
import { addonDifferences } from "./addons.ts";
import { bridgedCluster } from "./bridges.ts";
import { brief } from "./cloud.ts";
import { isForeign, membersOf } from "./foreign.ts";
import { leaksOf } from "./leaks.ts";
import { asksForLink, harmDone, linksIn } from "./machines.ts";
import { azure, balancerIdsOf, ids, isCursed, isServed, namePrefixOf, serialOf } from "./manifests.ts";
import { balancerDifferences, childrenOf, poolDifferences, rulesOf, serviceDifferences } from "./matching.ts";
import { networkDifferences } from "./networks.ts";
import { conditionOf, holds } from "./tracker.ts";
import { possibleVersions } from "./users.ts";
import { workerDifferences, workersHarmed } from "./workers.ts";

const isDelete = ({ verb }) => verb === "delete";
const leftoversOf = ({ stored }) => (stored.status.leftovers ?? []).map((id) => id.toLowerCase());

const awaitsPool = (stored) => /waiting for the members of/.test(conditionOf(stored, "Ready").message);

/** For a pool by NIC, the message names the next machine that is to join. */
const awaitsMachine = (stored) =>
  /^waiting for \S+\/(networkInterfaces|virtualMachines)\/[^/\s]+,/i.test(conditionOf(stored, "Ready").message);

/** A Service says that it waits for a pool, which its suspended Cluster has to fill. */
function awaitsResume(stored, root): boolean {
  const isWaiting = conditionOf(stored, "Ready")?.reason === "Waiting";
  return isWaiting && (awaitsPool(stored) || awaitsMachine(stored)) && holds(root, "Suspended");
}

/**
 * A Service says that it waits for a rule to be narrowed. That rule does deny every port, and belongs to another
 * Cluster's Service that is suspended or only reports drift.
 */
async function awaitsNarrowing(world, subjects, of): Promise<boolean> {
  const ready = conditionOf(await world.peek(of.path), "Ready");
  const [, name] = /to narrow the security rule \S+\/([^/\s,]+)/.exec(ready?.message ?? "") ?? [];
  const rule = childrenOf(world.cloud.get(ids.securityGroup), "securityRules").find((one) => one.name === name);
  if (ready?.reason !== "Waiting" || rule?.properties.destinationPortRange !== "*") return false;
  for (const other of subjects.filter(({ kind, root }) => kind === "Service" && root !== of.root)) {
    const stored = await world.peek(other.path);
    if (stored && name.includes(namePrefixOf(stored)))
      return holds(stored, "Suspended") || conditionOf(stored, "Drifted")?.reason === "Reported";
  }
  return false;
}

/** Returns what is broken, and whether some object says that Trimtab is backing off, or waits for a claim. */
export async function judge(world, { users, foreign, tracker, suspensions, bridge }, { cursing }) {
  const { cloud, broker } = world;
  const found = [];
  const broke = (promise: string, hows) => found.push(...[hows].flat().map((how) => ({ promise, how })));

  const standing = [];
  for (const of of users.subjects) {
    const stored = await world.peek(of.path);
    world.trace(
      `judge: ${of.name} ${conditionOf(stored, "Ready")?.reason ?? "absent"}`,
      JSON.stringify(stored?.status),
    );
    const kept = stored && !stored.metadata.deletionTimestamp ? stored : undefined;
    const possible = possibleVersions(of, (request) => verdictOf(request, of, broker));
    const object = kept && possible.find((version) => serialOf(version) === serialOf(kept));
    if (kept ? !object : possible.every(isServed)) {
      broke("the last request wins", `${of.name} is #${serialOf(kept)}, not one of ${possible.map(serialOf)}`);
    }
    const root = of.root === of ? undefined : await world.peek(of.root.path);
    for (const { id } of of.requests.filter((request) => request.id && answersTo(request, of, broker).length === 0)) {
      // An apply is answered once the wait for what it names is over.
      const isWaiting = conditionOf(kept, "Ready")?.reason === "DependencyNotReady";
      const isHeldUp = awaitsResume(kept, root) || (await awaitsNarrowing(world, users.subjects, of));
      if (!isWaiting && !isHeldUp && !isDeadLetter(id, broker))
        broke("every request is answered", `${id} was not, for ${of.name}`);
    }
    if (stored) standing.push({ of, stored, object });
  }
  if (found.length > 0) return { found };

  const services = standing.filter(({ of, object }) => of.kind === "Service" && isServed(object));
  const rootOf = ({ of }) => standing.find((one) => one.of === of.root);
  const inScopeOf = ({ of }) => standing.filter((one) => one.of.root === of.root);
  if (!services.every(rootOf)) return { found: [{ promise: "Azure matches", how: "the Cluster is gone" }] };
  const edge = cloud.get(ids.edge);
  const leftovers = cloud.isLocked() ? standing.flatMap(leftoversOf) : [];
  const twinOf = ({ of }, { metadata }) =>
    standing.find((one) => one.of.root !== of.root && one.stored.metadata.uid === metadata.uid)?.stored;
  const bridged = standing.find(({ of }) => of.name === bridgedCluster);
  const bridgeDifferences = await bridge.differences(bridged?.object);
  function differencesOf(entry, object) {
    if (object.kind === "LoadBalancer") return balancerDifferences(object, cloud);
    if (object.kind === "Network") return networkDifferences(object, cloud);
    if (object.kind === "WorkerPool") return workerDifferences(object, cloud);
    if (object.kind === "MasterPool")
      return [...poolDifferences(object, cloud), ...addonDifferences(object, entry.stored, cloud, cursing)];
    if (object.spec.masterPool) return bridgeDifferences;
    if (object.kind !== "Service" || !isServed(object)) return [];
    const twin = tracker.tracks.find(
      ({ of, prefixes }) => of.root !== entry.of.root && prefixes.has(namePrefixOf(object)),
    );
    // A twin whose edit is refused keeps the rules of its last good version.
    const twins = [twin?.stored, ...(twin?.versions ?? [])].filter(Boolean);
    return serviceDifferences(object, entry.stored, { cluster: rootOf(entry).stored, twins, leftovers }, cloud);
  }

  const wasDisturbed = ({ of }) => tracker.tracks.some((track) => track.of.root === of.root && track.disturbedAt);
  const isSuspended = ({ stored }) => holds(stored, "Suspended");
  const onlyReports = (entry) => conditionOf(entry.stored, "Drifted")?.reason === "Reported" && wasDisturbed(entry);
  /** A Cluster can be Ready with a tag that Azure refuses while it has nothing to tag. Its Services then wait. */
  function hasNoGoodVersion(entry) {
    const { of, stored } = rootOf(entry);
    const [landed] = tracker.find(of).versions;
    return of.kind === "Cluster" && isCursed(stored) && (!landed || isCursed(landed));
  }
  const borrowsMissingIp = (version) => {
    const name = version?.metadata.annotations?.[`${azure}pip-name`];
    return name !== undefined && !cloud.get(ids.publicIp(name));
  };
  /** A blocked Service that has no version to fall back to stays as it is, unless it can never have had traffic. */
  function isHeld(entry) {
    const { status, reason } = conditionOf(entry.stored, "Ready");
    if (status !== "False" || reason === "AzureRefused") return false;
    const [landed] = tracker.find(entry.of).versions;
    if (isServed(landed) && landed.metadata.uid === entry.object.metadata.uid) return borrowsMissingIp(landed);
    return rulesOf(entry.object, rootOf(entry).stored, cloud).length > 0;
  }
  /** A Service removes nothing while the private link service of its last good version cannot be made either. */
  const lacksLastGoodLink = ({ of, stored }) =>
    conditionOf(stored, "Ready").reason === "LoadBalancerUnfit" &&
    tracker.find(of).versions.slice(0, 1).filter(isServed).some(asksForLink);
  /** A suspension outlasts its time only if someone has changed Azure. */
  const maySuspend = (entry) =>
    suspensions.mayHold(entry.of) || (suspensions.mayHaveHeld(entry.of) && wasDisturbed(entry));

  const keepsAddresses = ({ root }) =>
    standing.some(isSuspended) ||
    childrenOf(cloud.get(balancerIdsOf(root.balancerName)[1]), "backendAddressPools")
      .flatMap(membersOf)
      .some(isForeign);

  /** The reasons for which the model itself expects an object not to be Ready. */
  function excusesOf(entry) {
    const { of, object } = entry;
    const hasGuests = childrenOf(edge, "backendAddressPools").flatMap(membersOf).some(isForeign);
    const dropsFullPool = childrenOf(edge, "backendAddressPools").some(
      (pool) => membersOf(pool).length > 0 && object?.spec.backendAddressPools?.every(({ name }) => name !== pool.name),
    );
    const isBalancer = of.kind === "LoadBalancer";
    const isLeavingCluster = of.kind === "Cluster" && !object;
    return [
      cursing && object && isServed(object) && isCursed(object) && "AzureRefused",
      // Two Services on the cursed port of one address clash before Azure is asked.
      object && isCursed(object) && services.filter((one) => isCursed(one.object)).length > 1 && "PortConflict",
      // A suspended Service keeps the address, the port and the node port that it has.
      ...(standing.some(isSuspended) ? ["PortConflict", "Conflict", "DnsLabelConflict"] : []),
      // A private link service and a pool by IP address cannot stand on one load balancer.
      of.kind === "Cluster" &&
        object?.spec.loadBalancerBackendPoolConfigurationType === "nodeIP" &&
        linksIn(cloud).length > 0 &&
        "PoolMoveUnsafe",
      of.kind === "Service" && object && asksForLink(object) && keepsAddresses(of) && "LoadBalancerUnfit",
      object && twinOf(entry, object) && "ClaimedElsewhere",
      borrowsMissingIp(object) && "PublicIPNotFound",
      // The apply of a Service, of any type, has crossed the deletion.
      isLeavingCluster && inScopeOf(entry).some((one) => one.object) && "InUse",
      isLeavingCluster && foreign.hasShared(cloud.get(balancerIdsOf(of.balancerName)[0])) && "InUse",
      isLeavingCluster && services.some((one) => one.of.root.balancerName === of.balancerName) && "InUse",
      isBalancer && foreign.hasShared(edge) && (object ? "NotOwned" : "InUse"),
      isBalancer && (hasGuests || dropsFullPool) && "PoolHasMembers",
      // To apply a pool whose deletion has begun brings no lost master back.
      ...(of.kind === "MasterPool" && object && of.requests.some(isDelete) ? ["DataLost", "QuorumLost"] : []),
    ];
  }

  for (const entry of standing) {
    const { of, stored, object } = entry;
    const ready = conditionOf(stored, "Ready");
    const named = (hows) => hows.map((how) => `${of.name}: ${how}`);
    if (isSuspended(entry)) {
      if (!maySuspend(entry)) broke("a suspension ends", named([conditionOf(stored, "Suspended").message]));
      continue;
    }
    const scope = inScopeOf(entry);
    const waits = scope.some(isSuspended) || (cloud.isLocked() && scope.flatMap(leftoversOf).length > 0);
    if (cursing && hasNoGoodVersion(entry) && ready.status !== "True") continue;
    const masters = stored.spec.masterPool && standing.find((one) => one.of.kind === "MasterPool");
    if (ready.reason === "DependencyNotReady" && (!masters || isSuspended(masters))) continue;
    if (awaitsResume(stored, rootOf(entry)?.stored)) continue;
    if (ready.reason === "Waiting" && (await awaitsNarrowing(world, users.subjects, of))) continue;
    if (onlyReports(entry) || (waits && !isServed(object))) continue;
    // What a suspended Service shares with others may be held as it is. Their traffic is judged all the same.
    const differences = (version) => (scope.some(isSuspended) ? [] : differencesOf(entry, version));
    if (ready.status === "True" && object) broke("Azure matches", named(differences(object)));
    else if (ready.status !== "False" || !excusesOf(entry).includes(ready.reason)) {
      broke("accepted changes land", named([`${ready.reason}: ${ready.message}`]));
    } else if (ready.reason === "AzureRefused") {
      const earlier = lastGoodCandidates(of, object);
      const serves = (version) => differences(version).length === 0;
      if (earlier.length > 0 && !earlier.some(serves)) {
        broke("the last good version serves", named(differences(earlier.at(-1))));
      }
    }
  }

  if (!standing.some((entry) => isSuspended(entry) || onlyReports(entry))) {
    const isListed = (id: string) => leftovers.some((one) => `${id.toLowerCase()}/`.startsWith(`${one}/`));
    // A held Service keeps the rules and public IPs that it had under an earlier uid too.
    // So does one that waits for a pool which Azure does not let its Cluster fill.
    const isUnfinished = (entry) => isHeld(entry) || (cursing && hasNoGoodVersion(entry) && awaitsPool(entry.stored));
    const versionsOf = (entry) => (isUnfinished(entry) ? tracker.find(entry.of).versions.filter(isServed) : []);
    const served = services.flatMap((entry) =>
      [entry.object, ...versionsOf(entry)].map((service) => ({
        service,
        cluster: rootOf(entry).stored,
        isBlocked: !holds(entry.stored, "Ready"),
        isHeld: isHeld(entry),
        keepsPools: lacksLastGoodLink(entry),
      })),
    );
    broke("machines come to no harm", [...harmDone(cloud), ...workersHarmed(cloud)]);
    if (!bridged) broke("nothing leaks", bridgeDifferences);
    const kinds = standing.map(({ of }) => of.kind);
    // A Service whose load balancer cannot be made again still keeps its address, and so does one that is held.
    const waiting = services.filter((entry) => (cursing && hasNoGoodVersion(entry)) || isHeld(entry));
    const keptPrefixes = waiting.flatMap((entry) => [entry.object, ...versionsOf(entry)]).map(namePrefixOf);
    const isKept = (id: string) => id.includes("/publicIP") && keptPrefixes.some((prefix) => id.includes(prefix));
    const isAbandoned = (id: string) => tracker.abandonedIps.has(cloud.get(id)?.properties?.resourceGuid);
    broke(
      "nothing leaks",
      leaksOf(served, kinds, cloud, foreign)
        .filter((id) => !isListed(id) && !isKept(id) && !isAbandoned(id))
        .map(brief),
    );
  }
  const backsOff = standing.some(({ stored }) => /backing off/.test(JSON.stringify(stored.status.conditions)));
  const awaitsClaim = standing.some(({ stored }) => conditionOf(stored, "Ready")?.reason === "ClaimedElsewhere");
  return { found, backsOff, awaitsClaim };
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
