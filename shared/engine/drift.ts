// Decides what to do about drift in a settled object: repair it, report it, or back off.

import { type ArmId, armId, isWithin, lastSegment } from "../arm/id.ts";
import type { Outcome } from "../graph/scope.ts";
import type { HistoryEntry } from "../model/api-types.ts";
import type { Change } from "../model/change.ts";
import { day, exponentialBackOff, isoTime, minute } from "../model/clock.ts";
import { type ConditionState, conditionOf, isRepairing } from "../model/conditions.ts";
import { digest } from "../model/digest.ts";
import { sameJson } from "../model/json.ts";
import type { BackOff, ResourceEvent, StoredState } from "../store/records.ts";
import type { ObjectState } from "./object-state.ts";
import { backOffHold, currentBackOff } from "./write-holds.ts";

/**
 * After this many repairs of one field in a day, Trimtab assumes that another writer wants it changed, and backs off.
 */
const maxRepairs = 5;
const keptChanges = 100;
const keptRepairs = 40;

type DriftState = Pick<StoredState, "drifted" | "drift" | "driftBy" | "driftRemedy" | "repairs" | "backOff">;

export type DriftResult = { state: DriftState; history: HistoryEntry[] };

export function backOffAfter(earlier: BackOff | undefined, reason: BackOff["reason"], now: number): BackOff {
  const count = (earlier?.count ?? 0) + 1;
  return { reason, since: now, until: now + exponentialBackOff(count, 10 * minute, day), count };
}

/**
 * The part of an object's known drift that the plan now shows on another object, as when an edit of the root rewrites
 * the same rule. It is still drift until that write is made.
 */
export function driftShownElsewhere(
  state: StoredState | undefined,
  outcome: Outcome,
  changesById: () => Map<ArmId, Change[]>,
): Change[] {
  if (!state?.drift || outcome.state !== "progressing") return [];
  const ownIds = new Set(outcome.changes.map(({ id }) => armId(id)));
  return state.drift.filter((known) => {
    const id = armId(known.id);
    if (ownIds.has(id)) return false;
    const remaining = new Set(changesById().get(id)?.flatMap(fieldsOf));
    return fieldsOf(known).some((field) => remaining.has(field));
  });
}

/** `differences` are the changes in the outcome that no request explains. */
export function evaluateDrift(
  objectState: ObjectState,
  outcome: Outcome,
  differences: Change[],
  lastEvent: ResourceEvent | undefined,
): DriftResult {
  const { intent, state, holdContext } = objectState;
  const { now } = holdContext;
  const current = currentBackOff(intent, state, holdContext);
  const backOff = current && current.until + day > now ? current : undefined;
  const repairs = state?.stamp === intent.stamp ? state.repairs?.filter(({ at }) => at + day > now) : undefined;
  const wasRepairing = isRepairing(state?.drifted);
  const result = (finding: ConditionState, rest: Partial<DriftState>, history: HistoryEntry[] = []): DriftResult => ({
    state: { drifted: conditionOf("Drifted", finding, state?.drifted, now), repairs, backOff, ...rest },
    history,
  });

  const seenBy = lastEvent && differences.some(({ id }) => isWithin(id, lastEvent.id)) ? lastEvent.who : undefined;
  const driftBy = seenBy ?? state?.driftBy;
  const entry = (action: HistoryEntry["action"], changes: Change[] | undefined, message?: string): HistoryEntry[] => [
    { at: isoTime(now), action, who: driftBy, changes, message },
  ];

  if (outcome.unchecked && objectState.member.settled) {
    const { reason = "AzureUnreadable", message = "" } = outcome;
    return result({ status: "Unknown", reason, message }, {});
  }
  if (differences.length === 0) {
    if (wasRepairing && outcome.state === "progressing" && objectState.member.settled && state) {
      return result(state.drifted, { drift: state.drift, driftBy, driftRemedy: state.driftRemedy });
    }
    const inSync = { status: "False", reason: "InSync", message: "no drift" } as const;
    return result(inSync, {}, wasRepairing ? entry("repaired", state?.drift, state?.driftRemedy) : []);
  }

  const drift = differences.slice(0, keptChanges);
  const { driftRemedy } = outcome;
  const drifted = (reason: string, consequence: string): ConditionState =>
    driftFinding(reason, drift, [consequence, driftRemedy]);
  const blocker = repairBlockerOf(objectState, outcome);
  if (blocker) {
    const known = state?.drifted.reason === blocker.reason && sameJson(state.drift, drift);
    const action = objectState.hold?.reason === backOff?.reason && backOff ? "backed off" : "reported";
    const finding = drifted(blocker.reason, blocker.message);
    return result(finding, { drift, driftBy, driftRemedy }, known ? [] : entry(action, drift, blocker.message));
  }
  if (wasRepairing && state)
    return result(state.drifted, { drift: state.drift, driftBy, driftRemedy: state.driftRemedy });

  const fields = drift.flatMap(fieldsOf).slice(0, keptChanges);
  // A repair that resumes after a hold is not counted as a new repair.
  const resumed = state?.drifted.status === "True";
  if (!resumed && fields.some((field) => timesRepaired(repairs, field) >= maxRepairs)) {
    const contested = backOffAfter(backOff, "Contested", now);
    const { reason, message } = backOffHold(contested);
    const rest = { drift, driftBy, driftRemedy, backOff: contested, repairs: undefined };
    return result(drifted(reason, message), rest, entry("backed off", drift, message));
  }
  const counted = resumed ? repairs : [...(repairs ?? []), { at: now, fields }].slice(-keptRepairs);
  return result(drifted("Repairing", "Trimtab is repairing it"), { drift, driftBy, driftRemedy, repairs: counted });
}

function repairBlockerOf(
  { hold, refusal }: ObjectState,
  outcome: Outcome,
): { reason: string; message: string } | undefined {
  if (hold) return hold;
  if (refusal) return { reason: "Blocked", message: refusal.message };
  return outcome.state === "blocked" ? { reason: "Blocked", message: outcome.message ?? "see Ready" } : undefined;
}

function driftFinding(reason: string, drift: Change[], remarks: (string | undefined)[]): ConditionState {
  const names = drift.slice(0, 3).map(({ id }) => lastSegment(id));
  const more = drift.length > names.length ? " and more" : "";
  return {
    status: "True",
    reason,
    message: `Azure differs from the spec in ${names.join(", ")}${more}; ${remarks.filter(Boolean).join("; ")}`,
  };
}

function fieldsOf({ action, id, fields }: Change): string[] {
  const paths = action === "update" && fields.length > 0 ? fields.map(({ path }) => path) : [""];
  return paths.map((path) => digest(id.toLowerCase(), path).slice(0, 8));
}

function timesRepaired(repairs: StoredState["repairs"], field: string): number {
  return repairs?.filter(({ fields }) => fields.includes(field)).length ?? 0;
}
