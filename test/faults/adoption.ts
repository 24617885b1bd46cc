// Users who hand resources over to Trimtab, and take them back. No one else sends requests for the object meanwhile.
import type { Chance } from "./chance.ts";
import { isCursed, isServed, plainChoices, serialOf } from "./manifests.ts";
import { layOutLoadBalancer, layOutService } from "./provider.ts";
import { sleep } from "./timeline.ts";
import { conditionOf, hasLanded } from "./tracker.ts";

const minute = 60_000;
/** The broker may send a request again this much later, and the copy would overtake what was sent in between. */
const repeatMs = 61_000;

export function startAdoption(world, users, tracker, writer, dice: Chance) {
  const running = new Set<Promise<void>>();

  async function until(isDone: () => boolean, limitMs: number) {
    const deadline = Date.now() + limitMs;
    while (!isDone() && Date.now() < deadline) await sleep(2000);
    return isDone();
  }

  const lands = ({ of, object }, limitMs: number) =>
    until(() => hasLanded(tracker.find(of).stored) && serialOf(tracker.find(of).stored) === serialOf(object), limitMs);

  function soundVersion(of, ...choices) {
    const part = users.version(of, ...choices);
    return isServed(part.object) && !isCursed(part.object) ? part : soundVersion(of, ...choices);
  }

  /** A Cluster can be Ready with a tag that Azure refuses while it has nothing to tag. It then has no good version. */
  function waitsForTag({ root }) {
    const { stored, versions } = tracker.find(root);
    const isRefused = root.kind === "Cluster" && conditionOf(stored, "Ready")?.reason === "AzureRefused";
    return isRefused && isCursed(stored) && (!versions[0] || isCursed(versions[0]));
  }

  /** An orphaned Service gives up the claim on its uid, which another Cluster's Service may then take. */
  function twinInTheWay(of) {
    const { stored } = tracker.find(of);
    if (conditionOf(stored, "Ready")?.reason !== "ClaimedElsewhere") return undefined;
    return tracker.tracks.find((one) => one.of.root !== of.root && one.stored?.metadata.uid === stored.metadata.uid);
  }

  async function adopt(parts, query: string) {
    await users.insist("apply", parts, query);
    const [{ of }] = parts;
    // The user corrects the tag or removes the twin, as the status asks.
    while (!(await lands(parts[0], 10 * minute))) {
      const twin = twinInTheWay(of);
      if (waitsForTag(of)) await users.insist("apply", [soundVersion(of.root)]);
      else if (twin) await users.insist("delete", [{ of: twin.of, object: { metadata: {} } }]);
      else break;
    }
    if (await lands(parts[0], 230 * minute)) world.weather.count("adopted");
    else {
      const ready = conditionOf(tracker.find(of).stored, "Ready");
      world.broke("accepted changes land", `${of.name} was not adopted: ${ready?.reason}: ${ready?.message}`);
    }
    of.unmanaged = false;
  }

  /** Sets up in Azure what the first of these objects would have, and gives the adoption to run later. */
  async function prepare() {
    const service = users.subjects.find(({ name }) => name === "s0");
    const balancer = users.subjects.find(({ kind }) => kind === "LoadBalancer");
    const requests = [];
    if (service) {
      const parts = [soundVersion(service, plainChoices), soundVersion(service.root)];
      parts[1].object.spec.disableOutboundSNAT = undefined;
      requests.push([parts, await layOutService(writer, world.cloud, parts[0].object, parts[1].object)]);
    }
    if (balancer) {
      const part = soundVersion(balancer);
      requests.push([[part], await layOutLoadBalancer(writer, part.object)]);
    }
    for (const [[{ of, object }], address] of requests) {
      of.unmanaged = true;
      tracker.inherit(of, object, [address]);
    }
    return () => Promise.all(requests.map(([parts]) => adopt(parts, "&adopt=true")));
  }

  async function orphanAndAdopt(of) {
    const isQuiet = ({ queuedAt = 0 }) => queuedAt + repeatMs < Date.now();
    await until(() => isQuiet(of) && isQuiet(of.root), 10 * minute);
    const part = soundVersion(of);
    await users.insist("apply", of.root === of ? [part] : [part, soundVersion(of.root)]);
    if (!(await lands(part, 5 * minute)) || tracker.find(of).stored.status.leftovers?.length) return;
    of.unmanaged = true;
    await users.insist("delete", [{ of, object: { metadata: {} } }], "?orphan=true");
    await until(() => !tracker.find(of).stored, 240 * minute);
    world.weather.count("orphaned");
    await sleep(dice.pick([100, 20_000, 400_000]));
    // Someone may have changed it meanwhile, and only `force` adopts what differs.
    await adopt([users.version(of, undefined, structuredClone(part.object))], "&adopt=true&force=true");
  }

  /** Orphans an object that serves, and adopts it again later. */
  function orphan() {
    const isFit = (of) => (of.kind === "LoadBalancer" || /^s\d/.test(of.name)) && !of.calling && !of.reserved;
    const of = dice.pick(users.subjects.filter(isFit));
    if (!of || running.size > 0) return;
    of.reserved = of.root.needed = true;
    const episode = orphanAndAdopt(of).then(() => {
      of.reserved = of.root.needed = false;
      running.delete(episode);
    });
    running.add(episode);
  }

  return { prepare, orphan, isBusy: () => running.size > 0, finish: () => Promise.all(running) };
}
