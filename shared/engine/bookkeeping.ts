// Keeps the store's claims, watches and tombstones in step with a scope's ledger.
import pLimit from "p-limit";
import { collectionId, parseArmId } from "../arm/id.ts";
import { unique } from "../model/collections.ts";
import { labelOf, rootKey, rootOfScope } from "../store/keys.ts";
import { retentionMs } from "../store/messages.ts";
import { type Fingerprint, isGone, type Ledger } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import type { Store } from "../store/store.ts";
import type { ScopePlan } from "./observe-and-plan.ts";

const storeCallsAtOnce = 16;

export function inParallel<T, R>(items: Iterable<T>, work: (item: T) => Promise<R>): Promise<R[]> {
  return pLimit(storeCallsAtOnce).map(items, work);
}

async function heldByOthers(
  scope: string,
  ids: string[],
  holderOf: (id: string) => Promise<string | undefined>,
): Promise<Map<string, string>> {
  const holders = await inParallel(ids, async (id) => [id, (await holderOf(id)) ?? scope] as const);
  return new Map(
    holders.filter(([, holder]) => holder !== scope).map(([id, holder]) => [id, labelOf(rootOfScope(holder))]),
  );
}

export function peekAtClaims(store: Store, scope: string, ids: string[]): Promise<Map<string, string>> {
  return heldByOthers(scope, ids, (id) => store.claims.holder(id));
}

/** The attempt is saved first, so that a crash cannot leave a claim that no scope knows it holds. */
export async function takeClaims(store: Store, records: ScopeRecords, ids: string[]): Promise<Map<string, string>> {
  const claiming = unique([...records.ledger.claiming, ...ids]);
  await store.scopes.save(records, { ledger: { ...records.ledger, claiming } });
  return heldByOthers(records.scope, ids, (id) => store.claims.take(id, records.scope));
}

/** The ledger as it must be stored before the plan's steps start. */
export function ledgerAfter({ plan, claims }: ScopePlan, ledger: Ledger, gone: string[]): Ledger {
  const memory = { ...ledger.memory, ...Object.fromEntries(plan.memory) };
  for (const key of gone) delete memory[key];
  const held = new Set([...ledger.claims, ...claims]);
  return { ...ledger, memory, results: {}, claims: [...held], claiming: ledger.claiming.filter((id) => !held.has(id)) };
}

/** A claim leaves `claims` before it is released, so that a crash cannot leave one that is believed held. */
export async function releaseClaims(store: Store, records: ScopeRecords, kept: string[]): Promise<void> {
  const keep = new Set(kept);
  const spare = [...records.ledger.claims, ...records.ledger.claiming].filter((id) => !keep.has(id));
  if (spare.length === 0) return;
  await store.scopes.save(records, { ledger: { ...records.ledger, claims: kept, claiming: spare } });
  await inParallel(spare, (id) => store.claims.release(id, records.scope));
  await store.scopes.save(records, { ledger: { ...records.ledger, claiming: [] } });
}

/** An event may name a child or its parent, so watches are on top-level resources and their collections. */
export function watchedIds(id: string): string[] {
  const parsed = parseArmId(id);
  if (!parsed) return [];
  const collection = collectionId(parsed, parsed.type);
  return [`${collection}/${parsed.name}`.toLowerCase(), collection.toLowerCase()];
}

/** Returns the ids now watched. Watches are removed only if `complete` says that `reads` covers the whole scope. */
export async function updateWatches(
  store: Store,
  records: ScopeRecords,
  reads: Fingerprint["reads"],
  complete: boolean,
): Promise<string[]> {
  const before = new Set(records.ledger.watches);
  const lists = new Set(reads.filter(([method]) => method === "list").map(([, id]) => id.toLowerCase()));
  const covered = (collection = ""): boolean => lists.has(collection) || (!complete && before.has(collection));
  const read = reads.flatMap(([, id]) => {
    const [resource, collection] = watchedIds(id);
    return resource && !covered(collection) ? [resource] : [];
  });
  const now = new Set([...(complete ? [] : before), ...lists, ...read]);
  await inParallel(
    [...now].filter((id) => !before.has(id)),
    (id) => store.watches.add(id, records.scope),
  );
  await inParallel(
    [...before].filter((id) => !now.has(id)),
    (id) => store.watches.remove(id, records.scope),
  );
  return [...now].sort();
}

/** Deletes the tombstones that are past their retention, and returns when the next one expires. */
export async function purgeTombstones(store: Store, records: ScopeRecords, now: number): Promise<number | undefined> {
  const awaited = new Set([...records.replies.values()].map(({ member }) => member));
  const tombstones = [...records.intents]
    .filter(([key, { value }]) => isGone(value, records.states.get(key)) && !awaited.has(key))
    .sort(([a], [b]) => Number(a === rootKey) - Number(b === rootKey));
  let next: number | undefined;
  for (const [key, { value: intent }] of tombstones) {
    const purgeAt = intent.order.time + retentionMs;
    if (purgeAt > now) next = Math.min(next ?? purgeAt, purgeAt);
    else if (key !== rootKey || records.intents.size === 1) {
      await store.histories.purge(records.scope, intent);
      await store.scopes.purge(records, key);
    }
  }
  return next;
}
