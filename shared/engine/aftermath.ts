// What the ends of a round's steps mean for the ledger and for the objects' states.

import type { Step } from "../graph/controller.ts";
import { doubling, minute, second } from "../model/clock.ts";
import { digest } from "../model/digest.ts";
import type { Ledger, Refusal, State } from "../store/records.ts";
import { log } from "../telemetry/log.ts";
import type { CulpritSearch, Failure } from "./culprits.ts";
import { backOffAfter } from "./drift.ts";
import type { Look } from "./look.ts";
import { type Ending, storedForm } from "./operations.ts";
import { membersOf } from "./review.ts";
import { isStuck, type Situation, type Subject, subjectsOf } from "./subjects.ts";

/** The same write may succeed this often against the same difference before Trimtab stops making it. */
const mostFutileWrites = 5;

export type Aftermath = { ledger: Ledger; states: Map<string, State>; passing: Failure[] };

/** Names, per member, the difference that a step sets out to remove. */
export function signaturesOf(step: Step, { plan }: Look): string[] {
  if (step.repeatable) return [];
  return membersOf(step).flatMap((key) => {
    const changes = plan.outcomes.get(key)?.changes ?? [];
    return changes.length > 0 || step.members.length <= 1
      ? [`${prefixOf(key, step)}${digest(changes).slice(0, 8)}`]
      : [];
  });
}

/** Repairs made while an edit is stuck are not judged as drift, so only their count can end a fight over them. */
export function ledgerAtRest(ledger: Ledger, { subjects, plan }: Look): Ledger {
  const isBlocked = ({ member }: Subject): boolean => plan.outcomes.get(member.key)?.state === "blocked";
  const stuck = new Set(subjects.filter((one) => isStuck(one) || isBlocked(one)).map(({ member }) => member.key));
  const writes = Object.entries(ledger.writes).filter(([signature]) => stuck.has(memberOf(signature)));
  return { ...ledger, writes: Object.fromEntries(writes), setbacks: 0 };
}

function prefixOf(member: string, { id }: Step): string {
  return `${member} ${digest(id).slice(0, 8)}`;
}

function memberOf(signature: string): string {
  return signature.slice(0, signature.indexOf(" "));
}

/** `ledger.operations` should hold only those operations that `endings` does not speak of. */
export function aftermathOf(endings: Ending[], ledger: Ledger, situation: Situation, search: CulpritSearch): Aftermath {
  const subjects = new Map(subjectsOf(situation).map((subject) => [subject.member.key, subject]));
  const states = new Map<string, State>();
  const amend = (key: string, change: (state: State, subject: Subject) => Partial<State>): void => {
    const subject = subjects.get(key);
    const state = states.get(key) ?? subject?.state;
    // A request that arrived meanwhile is not to blame for what its forerunner met.
    if (subject && state?.stamp === subject.intent.stamp) states.set(key, { ...state, ...change(state, subject) });
  };
  const next = {
    ...ledger,
    results: { ...ledger.results },
    writes: { ...ledger.writes },
    operations: [...ledger.operations],
  };

  for (const ending of endings) {
    if (ending.state === "running") next.operations.push(storedForm(ending));
    if (ending.state !== "succeeded") continue;
    const { step, signatures, output } = ending;
    next.setbacks = 0;
    if (step.remember) next.results[step.remember] = output ?? null;
    for (const key of membersOf(step)) {
      const { state, refusal } = subjects.get(key) ?? {};
      const { stepId, signature } = state?.refusal ?? {};
      const overcome = stepId === step.id && (signature === undefined || signatures.includes(signature));
      if (overcome && !refusal) amend(key, () => ({ refusal: undefined }));
    }
    for (const signature of signatures) {
      next.writes[signature] = (next.writes[signature] ?? 0) + 1;
      if (next.writes[signature] < mostFutileWrites) continue;
      delete next.writes[signature];
      amend(memberOf(signature), (state) => ({
        backOff: backOffAfter(state.backOff, "RepairIneffective", situation.now),
      }));
    }
  }

  const failures = endings.filter((ending) => ending.state === "failed");
  for (const { step, error } of failures) log("write-failed", { id: step.id, code: error.code }, "warn");
  const unanswered = failures.filter(({ error }) => error.status === 0).flatMap(({ step }) => membersOf(step));
  next.sending = unanswered.length > 0 ? unanswered : undefined;
  const passing = failures.filter(({ error }) => error.transient);
  const refusals = failures.filter(({ error }) => !error.transient);
  // A trial that met only a passing failure has shown nothing, and is run again.
  const culprits = refusals.length > 0 || passing.length === 0 ? search.narrow(refusals) : [];
  for (const [key, failure] of culprits) {
    amend(key, (state, subject) => ({ refusal: refusalOf(failure, state, subject, situation) }));
    // Each new try of a refused change makes and releases the same other things, and has a back-off of its own.
    for (const signature of Object.keys(next.writes)) {
      if (memberOf(signature) === key && !signature.startsWith(prefixOf(key, failure.step)))
        delete next.writes[signature];
    }
  }
  return { ledger: next, states, passing };
}

function refusalOf(
  { step, error, signatures }: Failure,
  state: State,
  { member }: Subject,
  { now, retry }: Situation,
): Refusal {
  // What failed was the fall-back: the reason to show is still that of the request.
  if (member.refused && state.refusal) return { ...state.refusal, total: true };
  const attempts = (state.refusal?.attempts ?? 0) + 1;
  return {
    stepId: step.id,
    signature: signatures?.find((signature) => memberOf(signature) === member.key),
    message: `Azure refused the write to ${step.id} (Trimtab will try again): ${error.message}`,
    total: member.settled || member.goal !== "present",
    attempts,
    retryAt: now + doubling(attempts, 10 * second, 10 * minute),
    retry,
  };
}
