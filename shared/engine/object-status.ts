// The one place that turns a planner's outcome into an object's stored state.

import { isWithin, parseArmId } from "../arm/id.ts";
import type { Outcome } from "../graph/scope.ts";
import type { HistoryEntry } from "../model/api-types.ts";
import { capped } from "../model/cause-limits.ts";
import type { Change } from "../model/change.ts";
import { isoTime } from "../model/clock.ts";
import { nonEmpty } from "../model/collections.ts";
import { type ConditionState, conditionOf } from "../model/conditions.ts";
import { labelOf, memberKeyOf } from "../store/keys.ts";
import { hasSeen, type ResourceEvent, requestOf, type StoredState } from "../store/records.ts";
import { digestOfReferences } from "./dependency-gate.ts";
import { evaluateDrift } from "./drift.ts";
import { rolledBackReadiness } from "./guard/rollback-status.ts";
import type { ObjectState } from "./object-state.ts";
import { retryMessage } from "./write-failures.ts";
import { writtenAfter } from "./written-values.ts";

type ObjectStatusInput = {
  outcome: Outcome;
  /** A write for this member is planned or running. */
  writing: boolean;
  /**
   * The changes being written for other objects that can be part of its own request: those of a root's children, as
   * when nodes join a new pool, and those to what a child shares with others. For a suspended child, also the
   * differences that its root's writes have left.
   */
  othersWrites: Change[];
  driftShownElsewhere?: Change[];
  hasChildren: boolean;
  /** The new states of a root's children, by member key. */
  childStates?: ReadonlyMap<string, StoredState>;
  /** Its changes come from a request for its parent, a child or a referenced object, so they are not drift. */
  explained: boolean;
  /** Something that it needs is missing, which is drift even if `explained` is set. */
  hasLostResource?: boolean;
  changedDuring: StoredState["changedDuring"];
  lastEvent: ResourceEvent | undefined;
  traffic?: StoredState["traffic"];
  slowAfterMs: number;
};

type ObjectStatus = { state: StoredState; history: HistoryEntry[] };

const keptForeign = 200;

export function computeObjectStatus(objectState: ObjectState, input: ObjectStatusInput): ObjectStatus {
  const { intent, member, restored, state: previous } = objectState;
  const { now } = objectState.holdContext;
  const outcome = effectiveOutcome(objectState, input);
  const done = outcome.state === "ready" || outcome.state === "gone";
  const request = requestOf(intent.order);
  const replied = done || (outcome.state === "blocked" && !objectState.refusal);
  const refusal = hasSeen(previous, intent) && !replied ? previous?.refusal : undefined;

  const isAtRest = member.settled && !intent.deletion && !outcome.underWay;
  const isUnexplained = !input.explained || input.hasLostResource === true;
  const isDrift = isAtRest && (objectState.hold !== undefined || member.frozen || isUnexplained);
  // Drift that was found earlier stays in the status while a request for another object is carried out.
  const remains = isAtRest && previous?.drifted.status === "True";
  const differences = isDrift || remains ? [...outcome.changes, ...(input.driftShownElsewhere ?? [])] : [];
  const drift = evaluateDrift(objectState, outcome, differences, input.lastEvent);

  const unaffected = member.settled && !input.writing && outcome.changes.length === 0 && intent.ref.parent;
  const working = outcome.state === "progressing" && !outcome.unchecked && !objectState.hold && !refusal && !unaffected;
  const workingSince = working
    ? ((previous?.stamp === intent.stamp ? previous.workingSince : undefined) ?? now)
    : undefined;
  // An object that is blocked or refused still has writes that can fail: those that repair its last good version.
  const isWriting = input.writing || (outcome.state === "progressing" && !unaffected);
  const retrying = isStillRetrying(objectState, outcome, isWriting) ? previous?.retrying : undefined;
  const found = readiness(objectState, { ...input, outcome }, { refusal, workingSince, retrying });
  const ready = restored && previous?.guard ? rolledBackReadiness(found, previous.guard, member.settled) : found;

  // A request for another object can leave work to this one, such as filling a new pool, and then be replaced.
  const ownWrites = input.writing || (working && (!member.settled || input.explained)) ? outcome.changes : [];
  const needsFirstPlanned = input.hasChildren && !done && !previous?.lastGood;
  const newNotices = (outcome.notices ?? []).filter((notice) => !previous?.notices?.includes(notice));
  const state: StoredState = {
    stamp: intent.stamp,
    generation: intent.generation,
    identity: intent.identity,
    request,
    ready: conditionOf("Ready", ready, previous?.ready, now),
    ...drift.state,
    gone: outcome.state === "gone" || undefined,
    causes:
      ready.status === "False"
        ? [{ field: outcome.field ?? "", reason: ready.reason, message: ready.message }]
        : undefined,
    foreign: outcome.foreign?.length ? outcome.foreign.slice(0, keptForeign) : undefined,
    notices: outcome.unchecked ? previous?.notices : outcome.notices?.length ? outcome.notices : undefined,
    warnings: nonEmpty(capped(outcome.warnings ?? previous?.warnings ?? [])),
    details: outcome.status ?? previous?.details,
    lastGood: outcome.state === "ready" && !member.settled ? (restored ?? intent.object) : previous?.lastGood,
    firstPlanned: needsFirstPlanned ? (previous?.firstPlanned ?? intent.object) : undefined,
    lastGoodDetails: done || intent.ref.parent ? undefined : lastGoodDetailsOf(previous),
    references: outcome.state === "ready" ? digestOfReferences(member) : previous?.references,
    unsettled: (!done && (!member.settled || outcome.underWay)) || undefined,
    adopted: outcome.state === "ready" ? intent.adoption : previous?.adopted,
    workingSince,
    refusal,
    retrying,
    changedDuring: input.changedDuring,
    traffic: input.traffic,
    guard: previous?.guard,
    written: done ? undefined : writtenAfter(previous?.written, [...input.othersWrites, ...ownWrites]),
  };
  const noticed = newNotices.map((message): HistoryEntry => ({ at: isoTime(now), action: "noticed", message }));
  return { state, history: [...drift.history, ...noticed] };
}

/** Whether the write that met a transient error is going to be sent again. */
function isStillRetrying({ state, hold, refusal }: ObjectState, { changes }: Outcome, isWriting: boolean): boolean {
  if (hold || !state?.retrying) return false;
  if (!state.refusal) return isWriting;
  // The refused spec and its fall-back are planned in turn. Only a plan of the one that sent the write can tell that it
  // is no longer needed, so its failures are counted across the plans of the other.
  const { stepId, isFallback = false } = state.retrying;
  const isPlanned = changes.some(({ id }) => isWithin(id, stepId));
  return refusal ? !isFallback || isPlanned : isWriting && (isFallback || isPlanned);
}

function lastGoodDetailsOf(state: StoredState | undefined): StoredState["details"] {
  return state?.lastGood && (state.lastGoodDetails ?? state.details ?? {});
}

/**
 * Corrects the planner's outcome for what the planner cannot see: running writes, a spec that Azure refused, and
 * children that must be deleted first.
 */
function effectiveOutcome(objectState: ObjectState, input: ObjectStatusInput): Outcome {
  const { member, pendingChildren } = objectState;
  const { outcome, writing } = input;
  const message = blockedByChild(objectState, input);
  if (message) return { ...outcome, state: "blocked", reason: "InUse", message };
  const finished = outcome.state === "ready" || outcome.state === "gone";
  const differs = outcome.state === "ready" && outcome.changes.length > 0;
  const premature = finished && (writing || differs || member.refused);
  return premature || (pendingChildren.length > 0 && !outcome.unchecked)
    ? {
        state: "progressing",
        changes: outcome.changes,
        status: outcome.status,
        foreign: outcome.foreign,
        notices: outcome.notices,
        warnings: outcome.warnings,
      }
    : outcome;
}

/** Why a root's deletion cannot go on, if one of its children is in the way. */
function blockedByChild(
  { pendingChildren, hold }: ObjectState,
  { childStates }: ObjectStatusInput,
): string | undefined {
  const staying = pendingChildren.find((child) => !child.deletion);
  if (staying) return `${labelOf(staying.ref)} still belongs to it; delete that first`;
  // A root's suspension holds its children too, so that is the cause to show.
  if (hold?.reason === "Suspended") return undefined;
  for (const { ref } of pendingChildren) {
    const state = childStates?.get(memberKeyOf(ref));
    if (state?.ready.status === "False" && !state.gone)
      return `${labelOf(ref)} still belongs to it, and cannot be deleted yet: ${state.ready.message}`;
  }
  return undefined;
}

function readiness(
  objectState: ObjectState,
  input: ObjectStatusInput,
  { refusal, workingSince, retrying }: Pick<StoredState, "refusal" | "workingSince" | "retrying">,
): ConditionState {
  const { intent, member, state, hold, holdContext } = objectState;
  const { outcome, slowAfterMs } = input;
  const inPlace = { status: "True", reason: "Ready", message: "the spec has been applied" } as const;
  if (outcome.state === "gone") return { status: "False", reason: "Deleted", message: "nothing is left to remove" };
  if (outcome.state === "ready")
    return { ...inPlace, reason: outcome.reason ?? inPlace.reason, message: outcome.message ?? inPlace.message };
  if (outcome.unchecked && (member.settled || outcome.state === "progressing")) {
    return { status: "Unknown", reason: outcome.reason ?? "AzureUnreadable", message: outcome.message ?? "" };
  }
  const failing = retryMessage(retrying);
  const withFailure = (message: string): string => (failing ? `${message}. Also, Trimtab is ${failing}` : message);
  if (refusal && !hold) return { status: "False", reason: "AzureRefused", message: withFailure(refusal.message) };
  if (outcome.state === "blocked") {
    return {
      status: "False",
      reason: outcome.reason ?? "Blocked",
      message: withFailure(outcome.message ?? "Trimtab cannot continue"),
    };
  }

  const missing = outcome.changes.find(isWholeResourceMissing);
  const serving = member.settled && !intent.deletion && !missing;
  if (hold) {
    if (serving) return state?.ready.status === "True" ? state.ready : inPlace;
    if (member.settled && missing)
      return { status: "False", reason: "Missing", message: `${missing.id} is gone; ${hold.message}` };
    return { status: "False", reason: hold.reason, message: `the change has not been made: ${hold.message}` };
  }

  if (failing) return { status: "Unknown", reason: "Retrying", message: failing };
  const doing = outcome.message ?? (intent.deletion ? "removing it from Azure" : "writing to Azure");
  if (workingSince !== undefined && holdContext.now - workingSince >= slowAfterMs) {
    const message = `Azure is taking long: still waiting since ${isoTime(workingSince)}, and following it (${doing})`;
    return { status: "Unknown", reason: "TakingLong", message };
  }
  // During a request for another object, differences are not shown as drift. They may be drift all the same, so a new
  // generation is not Ready until they are gone.
  const isUnverified = input.explained && state?.generation !== intent.generation;
  if (serving && !isUnverified && state?.ready.status === "True") return state.ready;
  const reason = outcome.reason ?? (intent.deletion ? "Deleting" : "Reconciling");
  return { status: "Unknown", reason, message: doing };
}

function isWholeResourceMissing({ action, id }: Change): boolean {
  return action === "create" && parseArmId(id)?.child.length === 0;
}
