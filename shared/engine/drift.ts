// Decides what a difference means for a settled object: repair it, report it, or stop fighting over it.

import { isWithin, lastSegment } from "../arm/id.ts";
import type { Outcome } from "../graph/controller.ts";
import type { Change } from "../model/change.ts";
import { day, doubling, isoTime, minute } from "../model/clock.ts";
import { conditionOf, type Finding, isRepairing } from "../model/conditions.ts";
import type { HistoryEntry } from "../model/contract.ts";
import { digest } from "../model/digest.ts";
import { sameJson } from "../model/json.ts";
import type { BackOff, State, Wake } from "../store/records.ts";
import { backOffHold, standingBackOff } from "./holds.ts";
import type { Subject } from "./subjects.ts";

/** Trimtab puts one field back this often in a day before it concludes that someone wants it otherwise. */
const mostRepairs = 5;
const keptChanges = 100;
const keptRepairs = 40;

export type DriftState = Pick<State, "drifted" | "drift" | "driftBy" | "repairs" | "backOff">;

export type DriftVerdict = { state: DriftState; history: HistoryEntry[] };

export function backOffAfter(earlier: BackOff | undefined, reason: BackOff["reason"], now: number): BackOff {
  const count = (earlier?.count ?? 0) + 1;
  return { reason, since: now, until: now + doubling(count, 10 * minute, day), count };
}

/** `differences` are those changes of the outcome that no request explains. */
export function judgeDrift(
  subject: Subject,
  outcome: Outcome,
  differences: Change[],
  sighting: Wake["sighting"],
): DriftVerdict {
  const { intent, state, circumstances } = subject;
  const { now } = circumstances;
  const standing = standingBackOff(intent, state, circumstances);
  const backOff = standing && standing.until + day > now ? standing : undefined;
  const repairs = state?.stamp === intent.stamp ? state.repairs?.filter(({ at }) => at + day > now) : undefined;
  const wasRepairing = isRepairing(state?.drifted);
  const verdict = (finding: Finding, rest: Partial<DriftState>, history: HistoryEntry[] = []): DriftVerdict => ({
    state: { drifted: conditionOf("Drifted", finding, state?.drifted, now), repairs, backOff, ...rest },
    history,
  });

  const seenBy = sighting && differences.some(({ id }) => isWithin(id, sighting.id)) ? sighting.who : undefined;
  const driftBy = seenBy ?? state?.driftBy;
  const entry = (action: HistoryEntry["action"], changes: Change[] | undefined, message?: string): HistoryEntry[] => [
    { at: isoTime(now), action, who: driftBy, changes, message },
  ];

  if (differences.length === 0) {
    if (wasRepairing && outcome.state === "progressing" && subject.member.settled && state) {
      return verdict(state.drifted, { drift: state.drift, driftBy });
    }
    const inSync = { status: "False", reason: "InSync", message: "no drift" } as const;
    return verdict(inSync, {}, wasRepairing ? entry("repaired", state?.drift) : []);
  }

  const drift = differences.slice(0, keptChanges);
  const obstacle = obstacleTo(subject, outcome);
  if (obstacle) {
    const known = state?.drifted.reason === obstacle.reason && sameJson(state.drift, drift);
    const action = subject.hold?.reason === backOff?.reason && backOff ? "backed off" : "reported";
    const finding = drifted(obstacle.reason, drift, obstacle.message);
    return verdict(finding, { drift, driftBy }, known ? [] : entry(action, drift, obstacle.message));
  }
  if (wasRepairing && state) return verdict(state.drifted, { drift: state.drift, driftBy });

  const fields = drift.flatMap(fieldsOf).slice(0, keptChanges);
  // Taking up a repair that had to wait is no new round of a fight.
  const resumed = state?.drifted.status === "True";
  if (!resumed && fields.some((field) => timesRepaired(repairs, field) >= mostRepairs)) {
    const contested = backOffAfter(backOff, "Contested", now);
    const { reason, message } = backOffHold(contested);
    const rest = { drift, driftBy, backOff: contested, repairs: undefined };
    return verdict(drifted(reason, drift, message), rest, entry("backed off", drift, message));
  }
  const counted = resumed ? repairs : [...(repairs ?? []), { at: now, fields }].slice(-keptRepairs);
  return verdict(drifted("Repairing", drift, "Trimtab is repairing it"), { drift, driftBy, repairs: counted });
}

function obstacleTo({ hold, refusal }: Subject, outcome: Outcome): { reason: string; message: string } | undefined {
  if (hold) return hold;
  if (refusal) return { reason: "Blocked", message: refusal.message };
  return outcome.state === "blocked" ? { reason: "Blocked", message: outcome.message ?? "see Ready" } : undefined;
}

function drifted(reason: string, drift: Change[], consequence: string): Finding {
  const names = drift.slice(0, 3).map(({ id }) => lastSegment(id));
  const more = drift.length > names.length ? " and more" : "";
  return {
    status: "True",
    reason,
    message: `Azure differs from the spec in ${names.join(", ")}${more}; ${consequence}`,
  };
}

function fieldsOf({ action, id, fields }: Change): string[] {
  const paths = action === "update" && fields.length > 0 ? fields.map(({ path }) => path) : [""];
  return paths.map((path) => digest(id.toLowerCase(), path).slice(0, 8));
}

function timesRepaired(repairs: State["repairs"], field: string): number {
  return repairs?.filter(({ fields }) => fields.includes(field)).length ?? 0;
}
