// Judges each status as it is saved: promise 11.
import { outageMessage } from "./cloud.ts";
import { currentInvocation } from "./invocation.ts";
import { isServed } from "./manifests.ts";
import { conditionOf, generationOf, hasLanded, holds, labelOf } from "./tracker.ts";
import { addressesIn, carriesTraffic, deliveryOf, intrusions, promisedPackets } from "./traffic.ts";

const promise = "11: status tells the truth";

/** What a status vouches for. Whenever this changes to something, Azure must bear it out. */
function claimOf(stored) {
  if (!stored) return "is gone";
  if (!hasLanded(stored)) return undefined;
  const drift = holds(stored, "Drifted") ? "drifted" : "in sync";
  return `is Ready and ${drift} at generation ${stored.metadata.generation} with [${addressesIn(stored)}]`;
}

/** A write that fails once or twice is not worth a word. */
const failuresWorthTelling = 5;

const showsError = ({ stored }) =>
  conditionOf(stored, "Ready")?.reason === "Retrying" || JSON.stringify(stored?.status ?? {}).includes(outageMessage);

/** A blocked object is not being retried, so its failures are counted anew once the obstacle has gone. */
function isUnblocked(before, stored) {
  const { status, reason } = conditionOf(before, "Ready") ?? {};
  return status === "False" && reason !== "AzureRefused" && conditionOf(stored, "Ready")?.status === "Unknown";
}

export function judgeStatuses(world, tracker) {
  const { cloud } = world;
  /** The writes that have met the present outage, with no request for their scope since. */
  let failures = [];

  /** A Service is not to blame for a pool that its Cluster has yet to write, so it may reach former nodes. */
  function undelivered(track, since: number, tolerated: string[]) {
    const live = tracker.liveBackends(track, since);
    return promisedPackets(track, cloud)
      .map((packet) => deliveryOf(cloud.network(), track, packet, live))
      .filter(({ state }) => !tolerated.includes(state));
  }

  function untruths(track, since: number) {
    const lacksAddress = isServed(track.stored) && track.addresses.length === 0;
    return [
      ...(lacksAddress ? [{ text: "it has no address" }] : []),
      ...intrusions(cloud.network(), track),
      ...undelivered(track, since, track.of.kind === "Service" ? ["served", "stale"] : ["served"]),
    ];
  }

  /** A Cluster that is Ready vouches for its nodes: each of its Services reaches one. */
  function strandedServices(cluster, since: number) {
    return tracker.tracks
      .filter(({ of }) => of.root === cluster.of && of !== cluster.of)
      .filter(({ disturbed, disturbedAt, unmanaged }) => !(disturbed || unmanaged || disturbedAt >= since))
      .flatMap((track) =>
        undelivered(track, since, ["served"]).map(({ text }) => ({ text: `for ${labelOf(track)} ${text}` })),
      );
  }

  function checkClaim(track, before) {
    const { stored, of } = track;
    const claim = claimOf(stored);
    if (!claim || claim === claimOf(before) || track.unmanaged) return;
    const since = currentInvocation()?.startedAt ?? Date.now();
    // A check cannot see what happens after it, and a status that admits to drift hides nothing.
    if (track.disturbedAt >= since || (track.disturbed && (!stored || holds(stored, "Drifted")))) return;
    const check = carriesTraffic(track) ? untruths : of.kind === "Cluster" && strandedServices;
    const [first] = check ? check(track, since) : [];
    if (first) world.broke(promise, `${labelOf(track)} says at ${world.time()} s that it ${claim}, but ${first.text}`);
  }

  function checkRecovery(track) {
    const isAtRest = track.disturbed && (hasLanded(track.stored) || !track.stored) && !holds(track.stored, "Drifted");
    if (!isAtRest || track.disturbedAt === Date.now()) return;
    if (!carriesTraffic(track) || untruths(track, Date.now()).length === 0) track.disturbed = false;
  }

  function checkErrorShows(write: string) {
    const sender = currentInvocation();
    // A reconciler that died, or lost its turn, had no chance to tell.
    const earlier = failures.filter(
      (one) => one.write === write && one.sender.scope === sender.scope && one.sender.toldAt > one.at,
    );
    failures.push({ write, sender, at: Date.now() });
    const scope = tracker.inScope(sender.scope).filter(({ stored }) => stored);
    if (earlier.length < failuresWorthTelling || scope.length === 0 || scope.some(showsError)) return;
    const shown = scope.map(({ of, stored }) => `${of.name} says "${conditionOf(stored, "Ready").message}"`);
    const failed = `${write} fails again at ${world.time()} s, after ${earlier.length} failures`;
    world.broke(promise, `no status shows the error as ${failed}: ${shown.join(", ")}`);
    failures = [];
  }

  tracker.onChange((changes) => {
    for (const { track, before } of changes) {
      checkClaim(track, before);
      checkRecovery(track);
      const isEdited = generationOf(track.stored) !== generationOf(before);
      if (!isEdited && !track.suspendedSince && !isUnblocked(before, track.stored)) continue;
      failures = failures.filter(({ sender }) => !tracker.inScope(sender.scope).includes(track));
    }
  });
  world.hooks.metOutage = checkErrorShows;
  world.hooks.outageEnded = () => {
    failures = [];
  };
}
