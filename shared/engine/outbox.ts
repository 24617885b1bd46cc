// The outbox: results are saved with the status that they report, then sent to their queue at least once.

import type { KindRegistry } from "../kinds/registry.ts";
import type { Cause } from "../model/cause.ts";
import { isInFuture } from "../model/clock.ts";
import { groupBy } from "../model/collections.ts";
import { isRepairing } from "../model/conditions.ts";
import { sameJson } from "../model/json.ts";
import { messageOf } from "../model/request-error.ts";
import { queues } from "../model/settings.ts";
import { memberKeyOf, rootKey } from "../store/keys.ts";
import {
  hasSeen,
  type Intent,
  isBefore,
  isGone,
  type OutboxMessage,
  type PendingReply,
  type StoredState,
} from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { log } from "../telemetry/log.ts";
import { recordTimeToReady } from "../telemetry/metrics.ts";
import { statusOf } from "./api-objects.ts";
import type { StatusUpdate } from "./compute-status.ts";
import type { ReconcileContext } from "./object-state.ts";
import { type ResultType, resultOf } from "./result-events.ts";
import type { Runtime } from "./runtime.ts";
import { logServingChange } from "./serving-condition.ts";
import { causesBeyond } from "./warnings.ts";

// A batch is stored as one row.
const maxBatchBytes = 500_000;

type OutboxEntries = { outgoing: OutboxMessage[][]; replied: string[] };

export function outboxEntriesOf(
  kinds: KindRegistry,
  updates: StatusUpdate[],
  context: ReconcileContext,
): OutboxEntries {
  const { records, pause, readOnly, now } = context;
  const updated = new Map(updates.map(({ objectState, state }) => [objectState.member.key, state]));
  const results: OutboxMessage[] = [];
  const publish = (type: ResultType, intent: Intent, state: StoredState | undefined, reply?: PendingReply): void => {
    const { kind, namespace, name, parent } = intent.ref;
    const holdContext = { parent: parent ? records.intents.get(rootKey)?.value : undefined, pause, readOnly, now };
    const status = statusOf(kinds, intent, state, holdContext, records.serving[memberKeyOf(intent.ref)]);
    const causes = type === "failed" ? (status.causes ?? causesOf(state)) : [];
    const own = reply?.warnings ?? [];
    const warnings = [...own, ...causesBeyond(status.warnings ?? [], own)];
    const data = { kind, namespace, name, generation: intent.generation, status, causes, warnings };
    results.push(resultOf(type, kinds.objectPath(intent.ref), data, reply ?? {}, now));
  };

  const replied: string[] = [];
  const published = new Set<string>();
  for (const [key, reply] of records.replies) {
    const intent = records.intents.get(reply.member)?.value;
    const state = updated.get(reply.member) ?? records.states.get(reply.member);
    // Format 1 could store a time in the future. No later request would reach it, so such a reply does not wait for
    // one.
    const isStored = intent && (!isBefore(intent.order, reply.order) || isInFuture(reply.order.time, now));
    const type = isStored ? replyTypeOf(intent, state) : undefined;
    if (!intent || !type) continue;
    publish(type, intent, state, reply);
    replied.push(key);
    published.add(reply.member);
  }

  for (const { objectState, state } of updates) {
    const { intent, state: previous, member } = objectState;
    if (state.drift && !sameJson(state.drift, previous?.drift)) publish("drifted", intent, state);
    // A new object that has no traffic yet says so in its `ready` result.
    const stopped = previous?.lastGood && !previous.traffic?.stopped ? state.traffic?.stopped : undefined;
    if (stopped) logServingChange(intent, { ...stopped, status: "False" });
    if (stopped) publish("not-serving", intent, state);
    const type = resultTypeOf(state);
    const known =
      previous?.stamp === state.stamp &&
      previous.ready.reason === state.ready.reason &&
      resultTypeOf(previous) === type;
    if (!type || known) continue;
    logResult(type, intent, state, now);
    // Time to Ready is recorded only for a new spec, not when an object recovers from a failure.
    if (type === "ready" && !sameJson(previous?.lastGood, intent.object))
      recordTimeToReady(intent.ref.kind, now - intent.changedAt);
    if (!published.has(member.key)) publish(type, intent, state);
  }
  return { outgoing: batchesOf(results), replied };
}

function causesOf(state: StoredState | undefined): Cause[] {
  return state ? [{ field: "", reason: state.ready.reason, message: state.ready.message }] : [];
}

function resultTypeOf({ gone, ready }: StoredState): ResultType | undefined {
  if (gone) return "deleted";
  return ready.status === "Unknown" ? undefined : ready.status === "True" ? "ready" : "failed";
}

/** A superseded request gets the result of the request that superseded it. */
function replyTypeOf(intent: Intent, state: StoredState | undefined): ResultType | undefined {
  if (isGone(intent, state)) return "deleted";
  if (!state || !hasSeen(state, intent) || isRepairing(state.drifted)) return undefined;
  // A Service is `Unknown` while it waits for a write of its Cluster. If Azure refuses that, the wait may never end.
  return state.ready.reason === "AzureRefused" ? "failed" : resultTypeOf(state);
}

function logResult(
  type: ResultType,
  { ref, correlation, changedAt }: Intent,
  { ready }: StoredState,
  now: number,
): void {
  const fields = { ...ref, correlation, reason: ready.reason, sinceChangeMs: now - changedAt };
  if (type === "failed") log("stalled", { ...fields, message: ready.message }, "warn");
  else log(type, fields);
}

function batchesOf(results: OutboxMessage[]): OutboxMessage[][] {
  const batches: OutboxMessage[][] = [];
  let bytes = Number.POSITIVE_INFINITY;
  for (const result of results) {
    const size = Buffer.byteLength(JSON.stringify(result));
    if (bytes + size > maxBatchBytes) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(result);
    bytes += size;
  }
  return batches;
}

/** A full or missing queue must not stop the work on Azure, so what cannot be sent stays in the outbox. */
export async function flushOutbox(runtime: Runtime, records: ScopeRecords): Promise<void> {
  try {
    for (const [key, batch] of records.outbox) {
      await sendResults(runtime, batch);
      await runtime.store.scopes.markSent(records, key);
    }
  } catch (error) {
    log("results-unsent", { scope: records.scope, message: messageOf(error) }, "error");
  }
}

export async function sendResults({ bus }: Runtime, results: OutboxMessage[]): Promise<void> {
  for (const [queue, group] of groupBy(results, (result) => result.queue)) {
    const messages = group.map(({ message }) => message);
    await bus.send(queue, messages).catch((error: unknown) => {
      if (queue === queues.results) throw error;
      log("reply-queue-failed", { queue, message: messageOf(error) }, "warn");
      return bus.send(queues.results, messages);
    });
  }
}
