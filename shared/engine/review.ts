// What follows from a look: the steps that may run, and each object's new state. It writes nothing.

import type { Step } from "../graph/controller.ts";
import type { HistoryEntry } from "../model/contract.ts";
import { sameJson } from "../model/json.ts";
import { rootKey } from "../store/keys.ts";
import type { State, Wake } from "../store/records.ts";
import { assess } from "./assess.ts";
import type { Look } from "./look.ts";
import { isInTransition, type Situation, type Subject, subjectsOf } from "./subjects.ts";

export type Update = { subject: Subject; state: State; history: HistoryEntry[] };

export type Review = {
  steps: Step[];
  /** Only the states that change. */
  updates: Update[];
  /** The new states freeze or free a member, so the plan is out of date. */
  outdated: boolean;
  /** A request is being carried out for some child. */
  childInTransition: boolean;
};

export type Backdrop = {
  wake: Wake;
  slowAfterMs: number;
  /** By member. */
  setbacks?: ReadonlyMap<string, string>;
  childWasInTransition?: boolean;
};

export function membersOf(step: Step): string[] {
  return step.members.length > 0 ? step.members : [rootKey];
}

export function review(look: Look, situation: Situation, backdrop: Backdrop): Review {
  const { subjects, plan } = look;
  const { records } = situation;
  const running = records.ledger.operations.map(({ step }) => step);
  const busyIds = new Set(running.map(({ id }) => id.toLowerCase()));
  const frozen = new Set(subjects.filter(({ member }) => member.frozen).map(({ member }) => member.key));
  const steps = plan.steps.filter(
    (step) => !busyIds.has(step.id.toLowerCase()) && !membersOf(step).every((key) => frozen.has(key)),
  );
  const writing = new Set([...running, ...steps].flatMap(membersOf));

  const [root, ...children] = subjects;
  const childInTransition = children.some(isInTransition);
  const rootInTransition = root !== undefined && isInTransition(root);
  // A root's request is not done while it still has writes made for its children.
  if (rootInTransition && writing.size > 0) writing.add(rootKey);
  const { sighting, settled } = backdrop.wake;

  const updates = subjects.flatMap((subject): Update[] => {
    const { key } = subject.member;
    const outcome = plan.outcomes.get(key);
    if (!outcome) return [];
    const { state, history } = assess(subject, {
      outcome,
      writing: writing.has(key),
      explained: subject === root ? childInTransition || backdrop.childWasInTransition === true : rootInTransition,
      setback: backdrop.setbacks?.get(key),
      changedDuring: look.changedDuring.get(key) ?? subject.state?.changedDuring,
      sighting: sighting?.at === settled.sightingAt ? undefined : sighting,
      slowAfterMs: backdrop.slowAfterMs,
    });
    return sameJson(state, records.states.get(key)) ? [] : [{ subject, state, history }];
  });
  return { steps, updates, outdated: movesAHold(updates, subjects, situation), childInTransition };
}

function movesAHold(updates: Update[], subjects: Subject[], situation: Situation): boolean {
  if (!updates.some(({ state }) => state.backOff || state.changedDuring)) return false;
  const states = new Map(situation.records.states);
  for (const { subject, state } of updates) states.set(subject.member.key, state);
  const before = new Map(subjects.map(({ member, hold }) => [member.key, hold?.message]));
  const after = subjectsOf({ ...situation, records: { ...situation.records, states } });
  return after.some(({ member, hold }) => hold?.reason !== "Reported" && hold?.message !== before.get(member.key));
}
