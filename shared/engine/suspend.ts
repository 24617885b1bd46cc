// Stores the suspension of an object, for an operator or for another object's controller.
import { randomUUID } from "node:crypto";
import type { DependentsSuspension } from "../graph/scope.ts";
import type { HistoryEntry, ObjectRef, Suspension } from "../model/api-types.ts";
import { isoTime, second } from "../model/clock.ts";
import { memberKeyOf, scopeOf } from "../store/keys.ts";
import { intentEdit, type ObjectRecords } from "../store/scopes.ts";
import { retryingConflicts } from "../store/table.ts";
import { log } from "../telemetry/log.ts";
import { readRoot, referrersOf } from "./references.ts";
import type { Runtime } from "./runtime.ts";
import { requestReconcile, sendWakeUp } from "./wake-ups.ts";

export function newSuspension(now: number, who: string, reason: string, seconds?: number): Suspension {
  const until = seconds === undefined ? undefined : isoTime(now + seconds * second);
  return { id: randomUUID(), reason, who, since: isoTime(now), until };
}

/**
 * Without `suspension`, it resumes the object. `read` is called again after a conflict. If it returns undefined,
 * nothing changes.
 */
export async function storeSuspension(
  runtime: Runtime,
  read: () => Promise<ObjectRecords | undefined>,
  who: string,
  suspension?: Suspension,
): Promise<void> {
  const { kinds, store, clock } = runtime;
  const intent = await retryingConflicts(async () => {
    const entry = await read();
    if (!entry) return undefined;
    const { value, etag } = entry.intent;
    const next = { ...value, suspension, resumedAt: suspension ? value.resumedAt : clock.now() };
    const edit = intentEdit(memberKeyOf(value.ref), next, etag);
    const why = { inspect: true, retry: !suspension, stop: suspension !== undefined };
    await requestReconcile(runtime, scopeOf(kinds, value.ref), why, [edit]);
    return next;
  });
  if (!intent) return;
  const scope = scopeOf(kinds, intent.ref);
  const entry: HistoryEntry = {
    at: isoTime(clock.now()),
    action: suspension ? "suspended" : "resumed",
    who,
    message: suspension?.reason,
  };
  await store.histories.append(scope, intent, [entry]);
  log(entry.action, { ...intent.ref, who });
  await sendWakeUp(runtime, { scope });
}

export async function suspendDependents(
  runtime: Runtime,
  root: ObjectRef,
  { kind, others, who, reason }: DependentsSuspension,
): Promise<undefined> {
  const naming = (await referrersOf(runtime, root)).filter((ref) => ref.kind === kind);
  for (const ref of [...naming, ...others.map((name) => ({ kind, name }))]) {
    const unlessDone = async (): Promise<ObjectRecords | undefined> => {
      const entry = await readRoot(runtime, ref);
      const current = entry?.intent.value.suspension;
      return current?.reason === reason && !current.until ? undefined : entry;
    };
    await storeSuspension(runtime, unlessDone, who, newSuspension(runtime.clock.now(), who, reason));
  }
}
