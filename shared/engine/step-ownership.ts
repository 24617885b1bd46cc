// Updates each object's inventory with what ARM's response to a write proves about ownership.

import type { ArmError } from "../arm/arm-error.ts";
import { armId, resourceOf } from "../arm/id.ts";
import { afterCreation, afterDeletion, type FailedWrite, type Memory, withEntry } from "../graph/memory.ts";
import { unique } from "../model/collections.ts";
import type { Ledger } from "../store/records.ts";
import type { ReconcileContext } from "./object-state.ts";
import type { StepResult } from "./run-step.ts";
import { refusalMessage, retryTime } from "./write-failures.ts";

/** An isolated resource is set aside once this many transient errors have come in a row. */
const transientAttempts = 5;
/** One row holds the failures of all of a Cluster's nodes. */
const maxMessageLength = 1000;

type Memories = Ledger["memory"];

export function memoriesAfter(results: StepResult[], before: Memories, context: ReconcileContext): Memories {
  const memories = { ...before };
  const edit = (keys: string[], change: (memory: Memory) => Memory): void => {
    for (const key of keys) if (memories[key]) memories[key] = change(memories[key]);
  };
  for (const result of results) {
    const { step } = result;
    const id = armId(step.id);
    // Only the first response proves a creation. A saved operation has no `undo`, and Azure has been read since it
    // began.
    if (step.action === "create" && result.accepted && result.undo) {
      edit(unique([...step.members, ...result.undo.map(({ member }) => member)]), (memory) =>
        afterCreation(memory, id),
      );
    }
    if (step.action === "delete" && result.state === "succeeded" && !result.unconfirmed) {
      edit(Object.keys(memories), (memory) => afterDeletion(memory, id));
    }
    for (const { member, id } of result.state === "succeeded" ? (step.isolated ?? []) : []) {
      edit([member], (memory) => withFailedWrite(memory, id, () => undefined));
    }
    if (result.state !== "failed") continue;
    const { error } = result;
    // After a 4xx nothing was written, so whatever turns up under these ids is someone else's.
    if (!result.accepted && error.status >= 400 && error.status < 500 && error.status !== 408) {
      for (const { member, id, entry } of result.undo ?? []) edit([member], (memory) => withEntry(memory, id, entry));
    }
    // A 412 or a 429 says nothing about the resource, so neither counts as a failure of it.
    for (const { member, id, body } of error.status === 412 || error.throttled ? [] : (step.isolated ?? [])) {
      edit([member], (memory) =>
        withFailedWrite(memory, id, (earlier) => failedWriteAfter(earlier, { id, body, error }, context)),
      );
    }
    if (step.action !== "delete" || error.transient) continue;
    edit(step.members, (memory) => {
      const entry = memory.inventory.find((candidate) => armId(candidate.id) === id) ?? { id: step.id };
      const attempts = (entry.refusal?.attempts ?? 0) + 1;
      const message = refusalMessage(step, error);
      const refusal = { message, attempts, retryAt: retryTime(attempts, context.now), retry: context.retry };
      return withEntry(memory, id, { ...entry, refusal });
    });
  }
  return memories;
}

function withFailedWrite(
  memory: Memory,
  id: string,
  next: (earlier: FailedWrite | undefined) => FailedWrite | undefined,
): Memory {
  const key = armId(id);
  const entry = memory.inventory.find((candidate) => armId(candidate.id) === key);
  const failedWrite = next(entry?.failedWrite);
  return failedWrite || entry?.failedWrite ? withEntry(memory, key, { id, ...entry, failedWrite }) : memory;
}

function failedWriteAfter(
  earlier: FailedWrite | undefined,
  { id, body, error }: { id: string; body: string; error: ArmError },
  { now, retry }: ReconcileContext,
): FailedWrite {
  const attempts = (earlier?.attempts ?? 0) + 1;
  const isLasting = !error.transient || attempts >= transientAttempts || earlier?.isLasting === true;
  const message = refusalMessage({ id: resourceOf(id) }, error).slice(0, maxMessageLength);
  return { message, attempts, retryAt: retryTime(attempts, now), retry, body, isLasting };
}
