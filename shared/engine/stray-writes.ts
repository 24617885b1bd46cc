// A write can land after the handler that sent it has lost its lock, died or timed out. By then a later round may have
// found no resource and dropped its ownership record. This file restores that record.

import { armId, resourceOf } from "../arm/id.ts";
import { type InventoryEntry, mergeMemory } from "../graph/memory.ts";
import { minute } from "../model/clock.ts";
import { sameJson } from "../model/json.ts";
import type { Ledger } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { retryingConflicts } from "../store/table.ts";
import type { Runtime } from "./runtime.ts";
import { wake } from "./wake-ups.ts";

type Memories = Ledger["memory"];

/** The `functionTimeout` of host.json, plus the longest time that an ARM request may be in flight. */
const maxWriteLifetimeMs = 11 * minute;

/** Called by a handler that has lost the fence: merges its ownership records into the ledger, and wakes the scope. */
export async function handOver(runtime: Runtime, superseded: ScopeRecords): Promise<void> {
  const { scopes } = runtime.store;
  const known = memoriesOfSenders(superseded.ledger);
  if (Object.keys(known).length > 0) {
    await retryingConflicts(async () => {
      const records = await scopes.read(superseded.scope);
      const memory = mergeMemories(records.ledger.memory, unlessGivenUp(unlessOrphaned(known, records), records));
      await scopes.save(records, { ledger: { ...records.ledger, memory } });
    });
  }
  await wake(runtime, superseded.scope, { inspect: true });
}

/**
 * Called by the next handler, in case the previous one died before it could hand over. Keeps that handler's ownership
 * records until none of its writes can land, then merges them into the ledger. Returns true at that point, since Azure
 * must be read again.
 */
export async function awaitStrayWrites({ store, clock }: Runtime, records: ScopeRecords): Promise<boolean> {
  const { sending, stray, ...ledger } = records.ledger;
  if (!sending && !stray) return false;
  const memory = unlessOrphaned(mergeMemories(stray?.memory ?? {}, memoriesOfSenders(records.ledger)), records);
  const until = sending || !stray ? clock.now() + maxWriteLifetimeMs : stray.until;
  const over = until <= clock.now();
  const next = over
    ? { ...ledger, memory: mergeMemories(ledger.memory, unlessGivenUp(memory, records)) }
    : { ...ledger, memory: withPendingChildren(ledger.memory, memory), stray: { memory, until } };
  if (!sameJson(next, records.ledger)) await store.scopes.save(records, { ledger: next });
  return over;
}

/**
 * A rule that a stray write has created carries traffic at once, so every plan until then has to know whose it is. A
 * plan that does not find it drops the entry again.
 */
function withPendingChildren(current: Memories, stray: Memories): Memories {
  const merged = Object.entries(stray).flatMap(([key, { inventory }]) => {
    // An object that has been deleted since has no records left.
    const memory = current[key] ?? { inventory: [] };
    const known = new Set(memory.inventory.map(({ id }) => armId(id)));
    const pending = inventory.filter(
      ({ id, owned, missing }) => owned && missing && id !== resourceOf(id) && !known.has(armId(id)),
    );
    return pending.length > 0 ? [[key, { ...memory, inventory: [...memory.inventory, ...pending] }]] : [];
  });
  return { ...current, ...Object.fromEntries(merged) };
}

function memoriesOfSenders({ memory, sending = [] }: Ledger): Memories {
  const senders = new Set(sending);
  return Object.fromEntries(Object.entries(memory).filter(([key]) => senders.has(key)));
}

function unlessOrphaned(memories: Memories, { intents }: ScopeRecords): Memories {
  const isKept = (key: string): boolean => intents.has(key) && !intents.get(key)?.value.deletion?.orphan;
  return Object.fromEntries(Object.entries(memories).filter(([key]) => isKept(key)));
}

/**
 * No stray write has created a resource whose uid had already been read. If the object no longer owns it, it gave it up,
 * as when a deletion leaves a load balancer to others. Only an adoption may give it to an object of the same name.
 */
function unlessGivenUp(memories: Memories, { intents, ledger }: ScopeRecords): Memories {
  const kept = Object.entries(memories).map(([key, memory]) => {
    // A deletion needs the record to remove the resource together with what a stray write has added to it.
    if (intents.get(key)?.value.deletion) return [key, memory];
    const current = new Set(ledger.memory[key]?.inventory.flatMap(({ id, owned }) => (owned ? armId(id) : [])));
    const isGivenUp = ({ id, uid, missing }: InventoryEntry): boolean =>
      id === resourceOf(id) && uid !== undefined && !missing && !current.has(armId(id));
    const inventory = memory.inventory.map((entry) => (isGivenUp(entry) ? { ...entry, owned: undefined } : entry));
    return [key, { ...memory, inventory }];
  });
  return Object.fromEntries(kept);
}

function mergeMemories(current: Memories, superseded: Memories): Memories {
  const merged = Object.entries(superseded).map(([key, theirs]) => [
    key,
    mergeMemory(current[key] ?? { inventory: [] }, theirs),
  ]);
  return { ...current, ...Object.fromEntries(merged) };
}
