// Computes the outcome of one object from a plan: ready, progressing, blocked or gone.
import { armId } from "../arm/id.ts";
import type { Change } from "../model/change.ts";
import { groupBy, unique } from "../model/collections.ts";
import { nameOf, textOf } from "./blockers.ts";
import type { Blocker, Leftover, Owner, Progress, Report } from "./controller.ts";
import type { Rejection } from "./fallback.ts";
import type { Outcome } from "./scope.ts";

type OutcomeInput = {
  owner: Owner;
  progress: Progress;
  report: Report<unknown>;
  rejection: Rejection | undefined;
  /** What has to finish in Azure before it can go on. */
  awaited: string | undefined;
  /** Set if nobody is writing what is awaited. */
  stall?: { root: Owner; blocker: Blocker | undefined };
};

const maxBlockersShown = 3;

export function outcomeOf(input: OutcomeInput): Outcome {
  const { progress, report, rejection } = input;
  const { foreign, notices, warnings, outages, expected, recordedFields, underWay, driftRemedy } = report;
  const leftovers = progress.leftovers.map(({ id }) => id);
  const status = leftovers.length > 0 ? { ...report.status, leftovers } : report.status;
  const changes = distinct([...(rejection?.changes ?? []), ...progress.changes, ...(report.changes ?? [])]);
  const remarks = { foreign, notices, warnings, outages, expected, recordedFields, underWay, driftRemedy };
  return { changes, ...remarks, status, ...stateOf(input, changes) };
}

/** Two changes of one id and action become one. A new pool stays two: its creation, and an update of its members. */
function distinct(changes: Change[]): Change[] {
  return [...groupBy(changes, ({ id, action }) => `${action} ${armId(id)}`).values()].map((same) => {
    const [first] = same as [Change];
    const byPath = groupBy(
      same.flatMap(({ fields }) => fields),
      ({ path }) => path,
    );
    return first.action === "update" ? { ...first, fields: [...byPath.values()].flatMap(([one]) => one ?? []) } : first;
  });
}

function stateOf(input: OutcomeInput, changes: Change[]): Omit<Outcome, "changes"> {
  const { owner, progress, report, rejection, awaited, stall } = input;
  const blocker = rejection?.blockers[0] ?? report.blocker;
  if (blocker?.transient) {
    const reason = blocker.unchecked && blocker.reason;
    return { state: "progressing", reason, message: textOf(blocker), unchecked: blocker.unchecked };
  }
  // A blocked request shows as blocked only after the writes that undo it have finished, or cannot go on.
  const isAtRest = owner.held || owner.frozen || owner.settled || (progress.writes.length === 0 && !awaited);
  if (rejection && (isAtRest || stall)) return blockedOutcome(rejection.blockers, changes);
  if (report.blocker && !rejection) return blockedOutcome([report.blocker], changes);
  if (stall?.blocker?.transient)
    return { state: "progressing", reason: stall.blocker.reason, message: textOf(stall.blocker), unchecked: true };
  if (stall?.blocker) return blockedOutcome([stall.blocker], changes);
  if (stall) {
    const { refusalCode, object } = stall.root;
    const why = refusalCode
      ? `Azure refused that write with ${refusalCode}, and the ${object.kind}'s status has its message`
      : "the object that has to change it is suspended or blocked";
    const message = `waiting for ${awaited}, but ${why}`;
    return { state: "progressing", reason: refusalCode ? "AzureRefused" : "Waiting", message, unchecked: true };
  }
  if (rejection || !progress.done || report.unfinished) {
    const message = (report.unfinished && report.message) || (awaited && `waiting for ${awaited}`);
    return { state: "progressing", reason: report.unfinished ? report.reason : undefined, message };
  }
  if (owner.goal === "present") return { state: "ready", reason: report.reason, message: report.message };
  const staying = progress.leftovers.filter(({ refusal }) => refusal !== undefined || !report.leftovers);
  return staying.length > 0
    ? blockedOutcome(staying.map(leftoverBlocker), changes)
    : { state: "gone", message: report.message };
}

function leftoverBlocker({ id, usedBy, refusal }: Leftover): Blocker {
  if (refusal !== undefined) return { reason: "AzureRefused", message: refusal };
  const remedy = "remove that, or delete with --orphan to leave the rest as it is";
  return { reason: "InUse", message: `${nameOf(id)} is still used by ${usedBy}`, remedy };
}

function blockedOutcome(blockers: Blocker[], changes: Change[]): Omit<Outcome, "changes"> {
  const [{ reason, field, unchecked, adoptable, message: problem, remedy }] = blockers as [Blocker];
  const texts = unique(blockers.map(textOf));
  const more = texts.length > maxBlockersShown ? ` (and ${texts.length - maxBlockersShown} more)` : "";
  const message = texts.slice(0, maxBlockersShown).join(". Also, ") + more;
  const finding = { problem, remedy };
  return { state: "blocked", reason, field, message, finding, unchecked, adoptable: adoptable && changes.length === 0 };
}
