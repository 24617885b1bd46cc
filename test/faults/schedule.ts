// One schedule: a storm of requests and faults, then calm, and the judge's word on each stage of it.
import { principals } from "../../infra/local/app-settings.ts";
import { chance } from "./chance.ts";
import { judge } from "./judge.ts";
import { startForeignWriter } from "./foreign.ts";
import { play, restart, sleep } from "./timeline.ts";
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
  await play(story(world, chance(`story ${seed}`)));
  return { seed, violations: world.violations, struck: world.weather.struck, fingerprint: world.fingerprint() };
}

async function story(world, dice) {
  const { cloud, weather, violations } = world;
  const [users, stranger] = [startUsers(world, dice), startForeignWriter(world, dice)];
  await stranger.prepare();
  cloud.settings.operationMs = dice.pick([50, 400, 1000, 4000, 40_000]);

  const meddling = dice.pick([0, 0.3, 0.6]);
  for (let turns = dice.between(6, 24); turns > 0; turns--) {
    (dice.odds(meddling) ? stranger : users).act();
    await sleep(dice.between(1, dice.pick([20, 300, 300, 3000, 3000, 30_000, 200_000])));
  }
  await sleep(dice.between(0, 20_000));

  async function settles(stage: string, options) {
    world.trace(`judge: ${stage}`);
    let deadline = Date.now() + patienceMs;
    const lastDeadline = deadline + longestBackOffMs;
    for (;;) {
      await sleep(sweepEveryMs + minute);
      const { found, backsOff } = await judge(world, users, stranger, options);
      if (backsOff) deadline = Math.min(lastDeadline, Date.now() + patienceMs);
      if (found.length > 0 && Date.now() < deadline) continue;
      violations.push(...found.map(({ promise, how }) => ({ promise, how: `${how} (${stage})` })));
      stranger.checkSurvivors();
      return violations.length === 0;
    }
  }

  weather.clear();
  if (!(await settles("once the faults have stopped", { cursing: true }))) return;
  cloud.scripted.clear();
  if (!(await settles("once Azure refuses nothing", { cursing: false }))) return;

  const before = cloud.requests.length;
  await world.http("POST", "/v1/drift");
  await sleep(2 * sweepEveryMs);
  const isWrite = ({ method, principal }) => method !== "GET" && principal === principals.trimtab;
  for (const { method, path } of cloud.requests.slice(before).filter(isWrite)) {
    world.broke("quiet at rest", `${method} ${path}`);
  }
  if (violations.length > 0) return;

  await users.deleteAll();
  await settles("once everything is deleted", { cursing: false });
  world.exposed("a result", JSON.stringify(world.broker.results));
}
