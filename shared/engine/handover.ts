// A write can land after the handler that sent it has lost its lock, died or stopped waiting for the reply. By then a
// later look may have found nothing there and let the ownership go. This gives it back.

import type { AnyController } from "../graph/controller.ts";
import { minute } from "../model/clock.ts";
import { sameJson } from "../model/json.ts";
import type { Ledger } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { retryingConflicts } from "../store/table.ts";
import { controllerOf } from "./look.ts";
import type { Runtime } from "./runtime.ts";
import { wake } from "./wake.ts";

type Memories = Ledger["memory"];

/** The `functionTimeout` of host.json, and then the longest that a request may be under way. */
const longestLifeMs = 11 * minute;

/** For a handler that finds itself overtaken. */
export async function handOver(runtime: Runtime, overtaken: ScopeRecords): Promise<void> {
  const { scopes } = runtime.store;
  const controller = await controllerOf(runtime.kinds, overtaken.scope);
  const known = memoriesOfSenders(overtaken.ledger);
  if (Object.keys(known).length > 0) {
    await retryingConflicts(async () => {
      const records = await scopes.read(overtaken.scope);
      const memory = joined(controller, records.ledger.memory, unlessOrphaned(known, records));
      await scopes.save(records, { ledger: { ...records.ledger, memory } });
    });
  }
  await wake(runtime, overtaken.scope, { inspect: true });
}

/**
 * For the successor of a handler that may never get to hand over. Keeps what that one knew until none of its writes
 * can land any more, and then gives it back. Returns true at that point, since Azure needs another look.
 */
export async function awaitStrayWrites({ kinds, store, clock }: Runtime, records: ScopeRecords): Promise<boolean> {
  const { sending, stray, ...ledger } = records.ledger;
  if (!sending && !stray) return false;
  const controller = await controllerOf(kinds, records.scope);
  const memory = unlessOrphaned(joined(controller, stray?.memory ?? {}, memoriesOfSenders(records.ledger)), records);
  const until = sending || !stray ? clock.now() + longestLifeMs : stray.until;
  const over = until <= clock.now();
  const next = over
    ? { ...ledger, memory: joined(controller, ledger.memory, memory) }
    : { ...ledger, stray: { memory, until } };
  if (!sameJson(next, records.ledger)) await store.scopes.save(records, { ledger: next });
  return over;
}

function memoriesOfSenders({ memory, sending = [] }: Ledger): Memories {
  return Object.fromEntries(sending.filter((key) => Object.hasOwn(memory, key)).map((key) => [key, memory[key]]));
}

function unlessOrphaned(memories: Memories, { intents }: ScopeRecords): Memories {
  const isKept = (key: string): boolean => intents.has(key) && !intents.get(key)?.value.deletion?.orphan;
  return Object.fromEntries(Object.entries(memories).filter(([key]) => isKept(key)));
}

function joined({ mergeMemory }: AnyController, current: Memories, overtaken: Memories): Memories {
  const memories = { ...overtaken, ...current };
  for (const [key, theirs] of Object.entries(overtaken)) {
    if (mergeMemory && current[key] !== undefined) memories[key] = mergeMemory(current[key], theirs);
  }
  return memories;
}
