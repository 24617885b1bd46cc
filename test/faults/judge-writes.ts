// Judges each write as it takes effect in the simulator: promises 9 and 10, and what must be left alone.
import { isDeepStrictEqual } from "node:util";
import { principals } from "../../infra/local/app-settings.ts";
import { brief } from "./cloud.ts";
import { currentInvocation } from "./invocation.ts";
import { labelOf } from "./tracker.ts";
import { carriesTraffic, deliveryOf, intrusions, listenersOf, promisedPackets } from "./traffic.ts";

export function judgeWrites(world, tracker) {
  const { cloud, invocations } = world;
  /** For each running operation: who sent it, and the network before it. */
  const origins = new WeakMap();
  let network = cloud.network();

  /** What is open now, and was open in none of the `earlier` networks. */
  function opened(track, earlier) {
    const now = intrusions(network, track);
    const known = now.length > 0 ? earlier.flatMap((one) => intrusions(one, track)).map(({ key }) => key) : [];
    return now.filter(({ key }) => !known.includes(key));
  }

  /** When all nodes are replaced, traffic goes nowhere until the pool is written. From then on it must arrive. */
  function cut(track, earlier, sender) {
    const live = tracker.liveBackends(track, sender.startedAt);
    return promisedPackets(track, cloud).flatMap((packet) => {
      const now = deliveryOf(network, track, packet, live);
      if (now.state === "served") return [];
      const wasBetter = (one) => {
        const { state } = deliveryOf(one, track, packet, live);
        return state === "served" || (state === "stale" && now.state === "cut" && now.hasLiveMember);
      };
      return earlier.every(wasBetter) ? now : [];
    });
  }

  /** Another Cluster has added this rule since the sender last read its load balancer. */
  function isUnseen({ balancer, rule }, track, sender) {
    const seen = rule && sender.rulesSeen.get(balancer.toLowerCase());
    return seen && !seen.includes(rule) && !tracker.inScope(sender.scope).includes(track);
  }

  function checkHandsOff(track, before, sender, write: string) {
    // No check of the store can stop a write for a request that is stored after that check.
    const isHeld = ({ suspendedSince }) => suspendedSince < sender.plannedAt;
    const isSuspended = isHeld(track);
    if (!isSuspended && !(track.unmanaged && track.orphanedAt < sender.plannedAt)) return;
    const rulesIn = (one) => listenersOf(one, track).map(({ balancer, rule }) => one.rule(balancer, rule));
    // Once a Cluster's suspension has expired, each of its Services goes back to work by itself.
    const scope = tracker.inScope(sender.scope);
    const isWhollyHeld = scope.includes(track) && scope.every((one) => one === track || !one.stored || isHeld(one));
    const isTouched =
      track.of.kind === "Service" ? !isDeepStrictEqual(rulesIn(before), rulesIn(network)) : isWhollyHeld;
    const promise = isSuspended ? "a suspension stops writes" : "what is not managed is left alone";
    if (isTouched) world.broke(promise, `${labelOf(track)} was changed by ${write}`);
  }

  /** Trimtab keeps no record of an orphaned Service's resources, so nothing removes what a stray write creates for it. */
  function noteAbandonedIp({ resourceId, before }, sender) {
    const isItsOwner = ({ unmanaged, prefixes }) => unmanaged && [...prefixes].some((one) => resourceId.includes(one));
    if (!before && tracker.inScope(sender.scope).some(isItsOwner))
      tracker.abandonedIps.add(cloud.get(resourceId).properties.resourceGuid);
  }

  world.hooks.operation = (operation) => {
    const { method, path, resourceId, principal, status, verb } = operation;
    const before = network;
    network = cloud.network();
    if (principal !== principals.trimtab) return void (verb === "Delete" && world.hooks.tampered(resourceId));

    const isNew = !origins.has(operation);
    if (isNew) {
      const sender = currentInvocation();
      origins.set(operation, { sender, start: before, isStray: invocations.isOvertaken(sender) });
    }
    const { sender, start, isStray } = origins.get(operation);
    if (isStray) {
      const canMatter = verb === "Delete" || !resourceId.includes("/publicIPAddresses/");
      if (canMatter && (isNew || network !== before)) tracker.inScope(sender.scope).forEach(tracker.disturb);
      if (canMatter && isNew) world.weather.count("stray write");
      if (!canMatter && isNew) noteAbandonedIp(operation, sender);
      return;
    }

    const write = `${method} ${brief(path)} (${isNew ? "accepted" : status}, ${world.time()} s)`;
    if (isNew) for (const track of tracker.tracks) checkHandsOff(track, before, sender, write);
    if (network === before) return;
    // A cancelled write takes Azure back to where it started, which is not the write's fault.
    const earlier = status === "Canceled" ? [before, start] : [before];
    for (const track of tracker.tracks.filter(carriesTraffic)) {
      const isExcused = track.disturbed || track.disturbedAt >= sender.startedAt;
      if (track.versions.some(Boolean)) world.weather.count(isExcused ? "write excused" : "write judged");
      if (isExcused) continue;
      const report = (promise, [first, ...more]) =>
        first && world.broke(promise, `${labelOf(track)}: after ${write}, ${first.text}; and ${more.length} more`);
      report("9: never more open than asked", opened(track, earlier));
      const isRace = ({ path }) => path.fate === "denied" && isUnseen(path, track, sender);
      report(
        "10: no needless outage",
        cut(track, earlier, sender).filter((one) => !isRace(one)),
      );
    }
  };
}
