// Engineers who suspend an object, a Cluster or everything, for a while or until they resume it.
import type { Chance } from "./chance.ts";
import { sleep } from "./timeline.ts";

export function startSuspensions(world, subjects, dice: Chance) {
  const everything = { name: "everything", path: "/v1" };
  const calls = new Map();
  /** What may be suspended with no end. A caller that gets no answer cannot know. */
  const openEnded = new Set();
  const ever = new Set();

  async function call(target, verb: string, body = {}) {
    world.trace(`user: ${verb} ${target.name} ${body.seconds ?? ""}`);
    const reply = await world.http("POST", `${target.path}/${verb}`, body);
    world.trace(`user: ${verb} ${target.name} answered ${reply?.status}`);
    if (reply?.status < 300) world.weather.count(verb);
    if (reply?.status < 300 && verb === "resume") openEnded.delete(target);
    return reply?.status;
  }

  /** An outage of storage can last for 20 s after the faults have stopped. */
  async function resume(target) {
    for (let tries = 0; tries < 6; tries++) {
      if ((await call(target, "resume")) < 500) return;
      await sleep(5000);
    }
  }

  function act() {
    const resumes = ever.size > 0 && dice.odds(0.4);
    const target = dice.pick(resumes ? [...ever] : [everything, ...subjects, ...subjects]);
    if (calls.has(target)) return;
    const seconds = dice.pick([undefined, 5, 5, 120]);
    if (!resumes && !seconds) openEnded.add(target);
    ever.add(target);
    const sent = resumes ? call(target, "resume") : call(target, "suspend", { reason: "an incident", seconds });
    calls.set(
      target,
      sent.then(() => calls.delete(target)),
    );
  }

  /** From the top down, since an object cannot be resumed while what is above it is suspended. */
  async function resumeAll() {
    await Promise.all(calls.values());
    const roots = subjects.filter((of) => of.root === of);
    for (const target of ever.size > 0 ? new Set([everything, ...roots, ...subjects]) : []) await resume(target);
    openEnded.clear();
    ever.clear();
  }

  const isOver = (targets, of) => [everything, of.root, of].some((target) => targets.has(target));
  return { act, resumeAll, mayHold: (of) => isOver(openEnded, of), mayHaveHeld: (of) => isOver(ever, of) };
}
