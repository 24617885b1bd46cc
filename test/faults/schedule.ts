// One schedule: a storm of requests and faults, then calm, and the judge's word on each stage of it.
import { principals } from "../../infra/local/app-settings.ts";
import { createStore } from "../../shared/store/store.ts";
import { curseAddon } from "./addons.ts";
import { startAdoption } from "./adoption.ts";
import { bridgedCluster, watchBridge } from "./bridges.ts";
import { chance } from "./chance.ts";
import { featuresInEffect } from "./features.ts";
import { startForeignWriter } from "./foreign.ts";
import { judge } from "./judge.ts";
import { judgeStatuses } from "./judge-statuses.ts";
import { judgeWrites } from "./judge-writes.ts";
import { cutPeering, prepareHub } from "./networks.ts";
import { rolloutStory } from "./rollout/story.ts";
import { startSuspensions } from "./suspensions.ts";
import { play, restart, sleep } from "./timeline.ts";
import { startTracker } from "./tracker.ts";
import { startUsers } from "./users.ts";
import { startWorld, sweepEveryMs } from "./world.ts";

const minute = 60_000;
/** Enough for two sweeps and the longest wait after a refusal, or for three masters with slow operations. */
const patienceMs = 45 * minute;
/** A schedule is too short to earn a longer back-off honestly. */
const longestBackOffMs = 120 * minute;

export async function runSchedule(seed: number, options) {
  restart(seed);
  const world = startWorld(seed, options);
  const dice = chance(`story ${seed}`);
  await play(world.features.rollout ? rolloutStory(world, seed, dice) : story(world, dice));
  return {
    seed,
    kinds: [...world.kindsSent],
    features: featuresInEffect(world.features, world.kindsSent),
    violations: world.violations,
    struck: world.weather.struck,
    fingerprint: world.fingerprint(),
  };
}

async function story(world, dice) {
  const { cloud, weather, features, violations } = world;
  const [users, foreign] = [startUsers(world, dice), startForeignWriter(world, dice)];
  const tracker = startTracker(world, users.subjects);
  const suspensions = startSuspensions(world, users.subjects, dice);
  const adoption = startAdoption(world, users, tracker, foreign, dice);
  const bridge = watchBridge(world, tracker);
  await foreign.prepare();
  curseAddon(cloud, true);
  if (features.network) await prepareHub(cloud, foreign);
  const adopt = features.adoption ? await adoption.prepare() : undefined;
  judgeWrites(world, tracker);
  judgeStatuses(world, tracker);
  cloud.settings.honourIfNoneMatch = !features.ignoredIfNoneMatch;
  cloud.settings.operationMs = dice.pick([50, 400, 1000, 4000, 40_000]);
  await adopt?.();
  if (features.steady) {
    await users.applyAll();
    await sleep(minute + 8 * cloud.settings.operationMs);
    // Masters take longer, and the edits are to meet add-ons and a bridge that have been installed.
    const hasMasters = users.subjects.some(({ kind }) => kind === "MasterPool");
    if (hasMasters && (features.addons || features.bridge)) await sleep(3 * minute + 8 * cloud.settings.operationMs);
  }

  const types = ["publicIPAddresses", "loadBalancers", "networkSecurityGroups"];
  const lockable = ["publicIPAddresses", "loadBalancers", "publicIPAddresses|loadBalancers"];
  /** Each with its chance in a turn. */
  const extras = [
    ["network", 0.15, () => cutPeering(world)],
    ["orphaning", 0.2, adoption.orphan],
    ["suspension", 0.25, suspensions.act],
    ["deleteLock", 0.2, () => cloud.lockDeletes(dice.pick(lockable), dice.pick([undefined, 20_000, 300_000]))],
    ["outage", 0.15, () => cloud.failWrites(dice.pick(types), dice.pick([20_000, 200_000]))],
  ];
  const meddling = dice.pick([0, 0.3, 0.6]);
  for (let turns = dice.between(6, 24); turns > 0; turns--) {
    for (const [feature, share, act] of extras) if (features[feature] && dice.odds(share)) act();
    (dice.odds(meddling) ? foreign : users).act();
    await sleep(dice.between(1, dice.pick([20, 300, 300, 3000, 3000, 30_000, 200_000])));
  }
  await sleep(dice.between(0, 20_000));

  async function settles(stage: string, options) {
    world.trace(`judge: ${stage}`);
    let deadline = Date.now() + patienceMs;
    const lastDeadline = deadline + longestBackOffMs;
    let wasSettled = false;
    for (;;) {
      await sleep(sweepEveryMs + minute);
      const { found, backsOff, awaitsClaim } = await judge(
        world,
        { users, foreign, tracker, suspensions, bridge },
        options,
      );
      if (backsOff) deadline = Math.min(lastDeadline, Date.now() + patienceMs);
      // The other Cluster may have just released the claim, which only the next sweep notices.
      if (awaitsClaim && !options.cursing && found.length === 0 && !wasSettled) {
        wasSettled = true;
        continue;
      }
      if (found.length > 0 && violations.length === 0 && Date.now() < deadline) continue;
      // After another promise has broken there is no waiting, so what is unfinished proves nothing.
      if (violations.length === 0) for (const { promise, how } of found) world.broke(promise, `${how} (${stage})`);
      foreign.checkSurvivors();
      return violations.length === 0;
    }
  }

  weather.clear();
  // An adoption cannot finish while it is suspended.
  if (adoption.isBusy()) await suspensions.resumeAll();
  await adoption.finish();
  if (!(await settles("once the faults have stopped", { cursing: true }))) return;
  cloud.scripted.clear();
  curseAddon(cloud, false);
  await suspensions.resumeAll();
  if (!(await settles("once nothing is refused or suspended", { cursing: false }))) return;
  if (features.nicPools) await outlastStrayWrites(world);

  const before = cloud.requests.length;
  await world.http("POST", "/v1/drift");
  await sleep(2 * sweepEveryMs);
  const isWrite = ({ method, principal }) => method !== "GET" && principal === principals.trimtab;
  for (const { method, path } of cloud.requests.slice(before).filter(isWrite)) {
    world.broke("quiet at rest", `${method} ${path}`);
  }
  if (violations.length > 0) return;

  // Masters that go would take the bridge with them, and so hide what its removal leaves.
  const bridged = users.subjects.find(({ name }) => name === bridgedCluster);
  if (bridged) {
    await users.insist("delete", [{ of: bridged, object: { metadata: {} } }]);
    if (!(await settles("once the bridge's Cluster is deleted", { cursing: false }))) return;
  }
  await users.deleteAll();
  await settles("once everything is deleted", { cursing: false });
  world.exposed("a result", JSON.stringify(world.broker.results));
}

/** While a stray write may still put a scale set in a pool, security rules name its subnet. They are narrowed after. */
async function outlastStrayWrites({ tables }): Promise<void> {
  const { stray } = (await createStore(tables).scopes.read("Cluster~shop")).ledger;
  if (stray) await sleep(Math.max(stray.until - Date.now(), 0) + minute);
}
