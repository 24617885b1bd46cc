// What ARM's answer to a write proves about ownership.

import { armId } from "../arm/id.ts";
import { afterCreation, afterDeletion, type Memory, withEntry } from "../graph/memory.ts";
import { unique } from "../model/collections.ts";
import type { Ledger } from "../store/records.ts";
import type { ReconcileContext } from "./object-state.ts";
import type { StepResult } from "./operations.ts";
import { refusalMessage, retryTime } from "./refusals.ts";

type Memories = Ledger["memory"];

export function memoriesAfter(results: StepResult[], before: Memories, context: ReconcileContext): Memories {
  const memories = { ...before };
  const edit = (keys: string[], change: (memory: Memory) => Memory): void => {
    for (const key of keys) if (memories[key]) memories[key] = change(memories[key]);
  };
  for (const result of results) {
    const { step } = result;
    const id = armId(step.id);
    // Only the first reply is proof. A saved operation has no `undo`, and Azure has been read since it began.
    if (step.action === "create" && result.accepted && result.undo) {
      edit(unique([...step.members, ...result.undo.map(({ member }) => member)]), (memory) =>
        afterCreation(memory, id),
      );
    }
    if (step.action === "delete" && result.state === "succeeded") {
      edit(Object.keys(memories), (memory) => afterDeletion(memory, id));
    }
    if (result.state !== "failed") continue;
    const { error } = result;
    // After a 4xx nothing was written, so whatever turns up under these ids is someone else's.
    if (!result.accepted && error.status >= 400 && error.status < 500 && error.status !== 408) {
      for (const { member, id, entry } of result.undo ?? []) edit([member], (memory) => withEntry(memory, id, entry));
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
