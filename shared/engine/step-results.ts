// Applies the results of a round's steps to the ledger and to the objects' states.

import type { ArmError } from "../arm/arm-error.ts";
import { failedOutput } from "../graph/command-failure.ts";
import type { Step, StepRecord } from "../graph/scope.ts";
import type { Change } from "../model/change.ts";
import { unique } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { rootKey } from "../store/keys.ts";
import type { Ledger, StoredState } from "../store/records.ts";
import { log } from "../telemetry/log.ts";
import type { Bisection, StepFailure } from "./bisect.ts";
import { backOffAfter } from "./drift.ts";
import { isStuck, type ObjectState, objectStatesOf, type ReconcileContext } from "./object-state.ts";
import type { ScopePlan } from "./observe-and-plan.ts";
import { type StepResult, storedForm } from "./run-step.ts";
import { memoriesAfter } from "./step-ownership.ts";
import { refusalOf } from "./write-failures.ts";

/** After this many successful writes that leave the same difference in Azure, Trimtab backs off. */
const maxIneffectiveWrites = 5;

type AppliedResults = { ledger: Ledger; states: Map<string, StoredState>; transient: StepFailure[] };

// One member may have a step for each of a thousand nodes.
const digests = new WeakMap<Change[], string>();

function digestOf(changes: Change[]): string {
  const known = digests.get(changes) ?? digest(changes).slice(0, 8);
  digests.set(changes, known);
  return known;
}

/** One signature per member: its key, then digests of the step's id and of the changes that the step makes for it. */
export function signaturesOf(step: Step, { plan }: ScopePlan): string[] {
  if (step.repeatable) return [];
  return step.members.flatMap((key) => {
    const changes = plan.outcomes.get(key)?.changes ?? [];
    return changes.length > 0 || step.members.length <= 1 ? [`${prefixOf(key, step)}${digestOf(changes)}`] : [];
  });
}

/**
 * Resets the ledger's counters once a scope has converged. A stuck or blocked member keeps its write counts: its
 * repairs are not tracked as drift, so only those counts stop an endless fight with another writer.
 */
export function convergedLedger(ledger: Ledger, { objects, plan }: ScopePlan): Ledger {
  const isBlocked = ({ member }: ObjectState): boolean => plan.outcomes.get(member.key)?.state === "blocked";
  const stuck = new Set(objects.filter((one) => isStuck(one) || isBlocked(one)).map(({ member }) => member.key));
  const writes = Object.entries(ledger.writes).filter(([signature]) => stuck.has(memberOf(signature)));
  return { ...ledger, writes: Object.fromEntries(writes), retries: 0 };
}

/**
 * A write to a child's endpoint, and one that only removes children, are counted apart from writes of the resource
 * itself.
 */
function prefixOf(member: string, { id, action, write }: StepRecord & Pick<Step, "write">): string {
  const target = action === "prune" ? [id, action] : [write?.id ?? id];
  return `${member} ${digest(...target).slice(0, 8)}`;
}

function memberOf(signature: string): string {
  return signature.slice(0, signature.indexOf(" "));
}

/** `ledger.operations` must not hold the operations that `results` report on. */
export function applyStepResults(
  results: StepResult[],
  ledger: Ledger,
  context: ReconcileContext,
  bisection: Bisection,
): AppliedResults {
  const objects = new Map(objectStatesOf(context).map((objectState) => [objectState.member.key, objectState]));
  const states = new Map<string, StoredState>();
  const amend = (key: string, change: (state: StoredState, objectState: ObjectState) => Partial<StoredState>): void => {
    const objectState = objects.get(key);
    const state = states.get(key) ?? objectState?.state;
    // If a newer request arrived during the write, the result belongs to the old one and is not recorded.
    if (objectState && state?.stamp === objectState.intent.stamp)
      states.set(key, { ...state, ...change(state, objectState) });
  };
  const next = {
    ...ledger,
    memory: memoriesAfter(results, ledger.memory, context),
    results: { ...ledger.results },
    writes: { ...ledger.writes },
    operations: [...ledger.operations],
  };

  for (const result of results) {
    if (result.state === "running") next.operations.push(storedForm(result));
    if (result.state !== "succeeded") continue;
    const { step, signatures, output } = result;
    next.retries = 0;
    if (step.remember) next.results[step.remember] = output ?? null;
    for (const key of step.members) {
      const { state, refusal } = objects.get(key) ?? {};
      const { stepId, signature } = state?.refusal ?? {};
      const resolved = stepId === step.id && (signature === undefined || signatures.includes(signature));
      if (resolved && !refusal) amend(key, () => ({ refusal: undefined }));
      if (state?.retrying?.stepId === step.id) amend(key, () => ({ retrying: undefined }));
    }
    for (const signature of signatures) {
      next.writes[signature] = (next.writes[signature] ?? 0) + 1;
      if (next.writes[signature] < maxIneffectiveWrites) continue;
      delete next.writes[signature];
      amend(memberOf(signature), (state) => ({
        backOff: backOffAfter(state.backOff, "RepairIneffective", context.now),
      }));
    }
  }

  const failed = results.filter((result) => result.state === "failed");
  const failures = failed.filter(
    ({ step: { mayFail }, error }) => !mayFail || (mayFail === "ifRefused" && error.transient),
  );
  for (const result of failed) {
    const { step, error } = result;
    log("write-failed", { id: step.id, code: error.code }, "warn");
    if (step.remember && !failures.includes(result)) next.results[step.remember] = failedOutput(error);
  }
  const unanswered = failures
    .filter(({ error }) => error.status === 0)
    .flatMap(({ step, undo }) => sendersOf({ ...step, undo }));
  next.sending = unanswered.length > 0 ? unanswered : undefined;
  const transient = failures.filter(({ error }) => error.transient);
  for (const { step, error } of transient.filter(({ step }) => !step.background)) {
    for (const key of step.members)
      amend(key, ({ retrying }, { member }) => ({ retrying: retryingAfter(retrying, step, error, member.refused) }));
  }
  // The refusal of a deletion, or of an isolated write, is remembered with the resource.
  const refusals = failures.filter(({ step, error }) => !error.transient && step.action !== "delete" && !step.isolated);
  // A trial with only transient failures says nothing about who is at fault, so it is repeated.
  const atFault =
    refusals.length > 0 || transient.length === 0 ? bisection.narrow(refusals) : new Map<string, StepFailure>();
  // An edit of the root changes what its children write, so they are blamed only after the root has fallen back.
  const root = objects.get(rootKey)?.member;
  const rootFallsBack = atFault.has(rootKey) && root?.goal === "present" && !root.settled && !root.refused;
  for (const [key, failure] of atFault) {
    if (rootFallsBack && key !== rootKey) continue;
    amend(key, (state, objectState) => ({ refusal: refusalOf(failure, state, objectState, context) }));
    // Each retry of a refused change creates and releases the same supporting resources. Those writes do not count as
    // ineffective, since the refusal has its own back-off.
    for (const signature of Object.keys(next.writes)) {
      if (memberOf(signature) === key && !signature.startsWith(prefixOf(key, failure.step)))
        delete next.writes[signature];
    }
  }
  return { ledger: next, states, transient };
}

/** The members whose ownership a write may add to. */
export function sendersOf({ members, undo = [] }: Pick<Step, "members" | "undo">): string[] {
  return unique([...members, ...undo.map(({ member }) => member)]);
}

function retryingAfter(
  earlier: StoredState["retrying"],
  { id }: StepRecord,
  { message }: ArmError,
  isFallback: boolean,
): StoredState["retrying"] {
  return { stepId: id, message, attempts: (earlier?.attempts ?? 0) + 1, isFallback: isFallback || undefined };
}
