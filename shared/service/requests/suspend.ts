import { randomUUID } from "node:crypto";
import { inParallel } from "../../engine/bookkeeping.ts";
import type { Runtime } from "../../engine/runtime.ts";
import { raise, sendWakeUp, wake } from "../../engine/wake.ts";
import { isoTime, second } from "../../model/clock.ts";
import { collect } from "../../model/collections.ts";
import type { HistoryEntry, ObjectRef, Suspension } from "../../model/contract.ts";
import { RequestError } from "../../model/request-error.ts";
import { labelOf, memberKeyOf, scopeOf } from "../../store/keys.ts";
import { refuseWhileRestoring } from "../../store/restoring.ts";
import { intentEdit } from "../../store/scopes.ts";
import { retryingConflicts } from "../../store/table.ts";
import { log } from "../../telemetry/log.ts";
import { liveEntry, readHoldContext } from "./read.ts";

export function newSuspension(now: number, who: string, reason: string, seconds?: number): Suspension {
  const until = seconds === undefined ? undefined : isoTime(now + seconds * second);
  return { id: randomUUID(), reason, who, since: isoTime(now), until };
}

/** Suspends one object, or resumes it if no suspension is given. */
export async function setSuspension(
  runtime: Runtime,
  ref: ObjectRef,
  who: string,
  suspension?: Suspension,
): Promise<void> {
  const { store, clock } = runtime;
  const scope = scopeOf(runtime.kinds, ref);
  const intent = await retryingConflicts(async () => {
    const { value, etag } = (await liveEntry(runtime, ref)).intent;
    if (!suspension && !value.suspension) await refuseIfSuspendedAbove(runtime, ref);
    const next = { ...value, suspension, resumedAt: suspension ? value.resumedAt : clock.now() };
    await raise(runtime, scope, { inspect: true, retry: !suspension }, [intentEdit(memberKeyOf(ref), next, etag)]);
    return next;
  });
  const entry: HistoryEntry = {
    at: isoTime(clock.now()),
    action: suspension ? "suspended" : "resumed",
    who,
    message: suspension?.reason,
  };
  await store.histories.append(scope, intent, [entry]);
  log(entry.action, { ...ref, who });
  await sendWakeUp(runtime, { scope });
}

/** Suspends everything, or resumes it. It holds from the first write; the wake-ups only bring statuses up to date. */
export async function setGlobalSuspension(runtime: Runtime, who: string, suspension?: Suspension): Promise<void> {
  const { store, clock } = runtime;
  const pause = await store.pause.read();
  refuseWhileRestoring(pause);
  await store.pause.write({ suspension, resumedAt: suspension ? pause.resumedAt : clock.now() });
  log(suspension ? "suspended" : "resumed", { who });
  await inParallel(await collect(store.scopes.wakes()), ({ scope }) => wake(runtime, scope, { inspect: true }));
}

async function refuseIfSuspendedAbove(runtime: Runtime, ref: ObjectRef): Promise<void> {
  const { parent, pause, now } = await readHoldContext(runtime, ref);
  const inForce = (suspension: Suspension | undefined): boolean =>
    suspension !== undefined && (suspension.until === undefined || Date.parse(suspension.until) > now);
  if (parent && inForce(parent.suspension)) {
    throw new RequestError(409, `${labelOf(ref)} is suspended with ${labelOf(parent.ref)}; resume that`);
  }
  if (inForce(pause.suspension)) throw new RequestError(409, "everything is suspended; run trimtab resume --all");
}
