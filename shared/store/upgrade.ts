// Reads records of format 1 as those of the current format. They are stored in it with their next write.
import type { ArmId } from "../arm/id.ts";
import type { Memory } from "../graph/memory.ts";
import { rootKey } from "./keys.ts";
import type { Ledger, RunningOperation } from "./records.ts";

type Memories1 = Record<string, unknown>;

/** Format 1 kept the memory of every object, and all claims, in the ledger's one row. */
export type Ledger1 = Omit<Ledger, "memory" | "stray" | "retries" | "operations"> & {
  memory: Memories1;
  stray?: { memory: Memories1; until: number };
  claims: ArmId[];
  operations: (RunningOperation & { step: { clues?: Record<string, string[]> } })[];
  setbacks: number;
};

export function upgradeLedger({ memory, stray, claims, operations, setbacks, ...rest }: Ledger1): Ledger {
  const memories = upgradeMemories(memory);
  if (claims.length > 0) memories[rootKey] = { inventory: [], ...memories[rootKey], claims };
  return {
    ...rest,
    memory: memories,
    stray: stray && { memory: upgradeMemories(stray.memory), until: stray.until },
    operations: operations.map(({ step: { clues, ...step }, ...running }) => ({
      ...running,
      step: { ...step, errorHints: clues },
    })),
    retries: setbacks,
  };
}

/** Each kind recorded ownership in its own way, so the planner has the kind turn that into an inventory. */
function upgradeMemories(memories: Memories1): Record<string, Memory> {
  return Object.fromEntries(
    Object.entries(memories).map(([key, memory]) => [key, { inventory: [], format1: [memory] }]),
  );
}
