// Tells the results queue what became of objects, at least once.

import type { KindRegistry } from "../kinds/registry.ts";
import { groupBy } from "../model/collections.ts";
import { isRepairing } from "../model/conditions.ts";
import { sameJson } from "../model/json.ts";
import { messageOf } from "../model/request-error.ts";
import { queues } from "../model/settings.ts";
import { rootKey } from "../store/keys.ts";
import { hasSeen, type Intent, isBefore, isGone, type Outgoing, type State } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { log } from "../telemetry/log.ts";
import { recordTimeToReady } from "../telemetry/metrics.ts";
import { type Asker, type ResultType, resultOf } from "./results.ts";
import type { Update } from "./review.ts";
import type { Runtime } from "./runtime.ts";
import { statusOf } from "./status.ts";
import type { Situation } from "./subjects.ts";

// A parcel is one row of the store.
const mostParcelBytes = 500_000;

export type Announcements = { outgoing: Outgoing[][]; answered: string[] };

export function announcementsOf(kinds: KindRegistry, updates: Update[], situation: Situation): Announcements {
  const { records, pause, readOnly, now } = situation;
  const updated = new Map(updates.map(({ subject, state }) => [subject.member.key, state]));
  const results: Outgoing[] = [];
  const tell = (type: ResultType, intent: Intent, state: State | undefined, asker: Asker = {}): void => {
    const { kind, namespace, name, parent } = intent.ref;
    const circumstances = { parent: parent ? records.intents.get(rootKey)?.value : undefined, pause, readOnly, now };
    const status = statusOf(intent, state, circumstances);
    const causes = type === "failed" ? (status.causes ?? []) : [];
    const data = { kind, namespace, name, generation: intent.generation, status, causes };
    results.push(resultOf(type, kinds.objectPath(intent.ref), data, asker, now));
  };

  const answered: string[] = [];
  const told = new Set<string>();
  for (const [key, reply] of records.replies) {
    const intent = records.intents.get(reply.member)?.value;
    const state = updated.get(reply.member) ?? records.states.get(reply.member);
    const type = intent && !isBefore(intent.order, reply.order) ? answerFor(intent, state) : undefined;
    if (!intent || !type) continue;
    tell(type, intent, state, reply);
    answered.push(key);
    told.add(reply.member);
  }

  for (const { subject, state } of updates) {
    const { intent, state: previous, member } = subject;
    if (state.drift && !sameJson(state.drift, previous?.drift)) tell("drifted", intent, state);
    const type = endingOf(state);
    const known =
      previous?.stamp === state.stamp && previous.ready.reason === state.ready.reason && endingOf(previous) === type;
    if (!type || known) continue;
    logEnding(type, intent, state, now);
    // An object that recovers has not taken all the time since its last change to become Ready.
    if (type === "ready" && !sameJson(previous?.lastGood, intent.object))
      recordTimeToReady(intent.ref.kind, now - intent.changedAt);
    if (!told.has(member.key)) tell(type, intent, state);
  }
  return { outgoing: parcelsOf(results), answered };
}

function endingOf({ gone, ready }: State): ResultType | undefined {
  if (gone) return "deleted";
  return ready.status === "Unknown" ? undefined : ready.status === "True" ? "ready" : "failed";
}

/** An overtaken request is answered with what became of the one that overtook it. */
function answerFor(intent: Intent, state: State | undefined): ResultType | undefined {
  if (isGone(intent, state)) return "deleted";
  return state && hasSeen(state, intent) && !isRepairing(state.drifted) ? endingOf(state) : undefined;
}

function logEnding(type: ResultType, { ref, correlation, changedAt }: Intent, { ready }: State, now: number): void {
  const fields = { ...ref, correlation, reason: ready.reason, sinceChangeMs: now - changedAt };
  if (type === "failed") log("stalled", { ...fields, message: ready.message }, "warn");
  else log(type, fields);
}

function parcelsOf(results: Outgoing[]): Outgoing[][] {
  const parcels: Outgoing[][] = [];
  let bytes = Number.POSITIVE_INFINITY;
  for (const result of results) {
    const size = Buffer.byteLength(JSON.stringify(result));
    if (bytes + size > mostParcelBytes) {
      parcels.push([]);
      bytes = 0;
    }
    parcels.at(-1)?.push(result);
    bytes += size;
  }
  return parcels;
}

/** A full or missing queue must not stop the work on Azure, so what cannot be sent stays in the outbox. */
export async function emptyOutbox(runtime: Runtime, records: ScopeRecords): Promise<void> {
  try {
    for (const [key, parcel] of records.outbox) {
      await sendResults(runtime, parcel);
      await runtime.store.scopes.markSent(records, key);
    }
  } catch (error) {
    log("results-unsent", { scope: records.scope, message: messageOf(error) }, "error");
  }
}

export async function sendResults({ bus }: Runtime, results: Outgoing[]): Promise<void> {
  for (const [queue, group] of groupBy(results, (result) => result.queue)) {
    const messages = group.map(({ message }) => message);
    await bus.send(queue, messages).catch((error: unknown) => {
      if (queue === queues.results) throw error;
      log("reply-queue-failed", { queue, message: messageOf(error) }, "warn");
      return bus.send(queues.results, messages);
    });
  }
}
