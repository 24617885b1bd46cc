// Chooses what one page shows. Each section has a size limit, and the filter finds the objects beyond it.

import { isWithin } from "../../shared/arm/id.ts";
import type { HistoryEntry, ObjectRef } from "../../shared/model/contract.ts";
import type { Found } from "../inventory.ts";
import { label } from "../names.ts";
import { referencesOf } from "../references.ts";
import { addressesOf, conditionOf, portsOf, resourceGroupOf, stateOf, type Tone } from "../summary.ts";
import { balancersNamedBy, type Drawing, type Snapshot, type Source } from "./source.ts";

export type Filter = { text: string; attentionOnly: boolean };

export type ObjectHistoryEntry = HistoryEntry & { ref: ObjectRef };

/** The first few of `total`. */
export type Truncated<T> = { shown: T[]; total: number };

export type Model = Snapshot & {
  matching: Truncated<Found>;
  balancers: Truncated<Drawing>;
  history: ObjectHistoryEntry[];
  /** How many objects' histories were read. */
  historyOf: number;
};

const limits = { objects: 200, balancers: 12, histories: 40, historyEntries: 50 };

const urgency: Record<Tone, number> = { bad: 0, warning: 1, busy: 2, good: 3 };

export function needsAttention({ object }: Found): boolean {
  return urgency[stateOf(object).tone] <= urgency.warning;
}

export async function modelOf(source: Source, filter: Filter): Promise<Model> {
  const snapshot = await source.snapshot();
  const matching = snapshot.objects
    .filter((found) => matches(found, filter))
    .sort((a, b) => urgency[stateOf(a.object).tone] - urgency[stateOf(b.object).tone]);
  const recentlyChanged = matching
    .toSorted((a, b) => lastTransition(b).localeCompare(lastTransition(a)))
    .slice(0, limits.histories);
  const [balancers, history] = await Promise.all([
    drawings(source, snapshot.objects, new Set(matching)),
    recentHistory(source, recentlyChanged),
  ]);
  const shown = matching.slice(0, limits.objects);
  return {
    ...snapshot,
    matching: { shown, total: matching.length },
    balancers,
    history,
    historyOf: recentlyChanged.length,
  };
}

async function drawings(source: Source, all: Found[], matching: Set<Found>): Promise<Truncated<Drawing>> {
  const named = balancersNamedBy(all).filter(({ objects }) => objects.some((found) => matching.has(found)));
  const drawn = await Promise.all(named.slice(0, limits.balancers).map((each) => source.drawing(each)));
  const shown = drawn.filter((each) => each.objects.some((found) => matching.has(found) && hasPartIn(each, found)));
  return { shown, total: named.length - drawn.length + shown.length };
}

/** A Service is on only one of its Cluster's load balancers. */
function hasPartIn({ id, topology }: Drawing, { ref, object }: Found): boolean {
  if (!ref.parent || !topology || object.status.drift?.some((change) => isWithin(change.id, id))) return true;
  const addresses = addressesOf(object);
  return topology.frontends.some(({ address = "" }) => addresses.includes(address));
}

async function recentHistory(source: Source, objects: Found[]): Promise<ObjectHistoryEntry[]> {
  const read = async (found: Found): Promise<ObjectHistoryEntry[]> =>
    (await source.history(found)).map((entry) => ({ ...entry, ref: found.ref }));
  const all = (await Promise.all(objects.map(read))).flat();
  return all.sort((a, b) => b.at.localeCompare(a.at)).slice(0, limits.historyEntries);
}

function matches(found: Found, { text, attentionOnly }: Filter): boolean {
  if (attentionOnly && !needsAttention(found)) return false;
  const { ref, object } = found;
  const facts = [
    label(ref),
    ref.parent,
    stateOf(object).word,
    resourceGroupOf(object),
    ...referencesOf(object).map(label),
  ];
  const known = [...facts, ...addressesOf(object), ...portsOf(object)].join(" ").toLowerCase();
  return text
    .toLowerCase()
    .split(/\s+/)
    .every((word) => known.includes(word));
}

function lastTransition({ object }: Found): string {
  const times = ["Drifted", "Suspended"].map((type) => conditionOf(object, type)?.lastTransitionTime ?? "");
  return times.sort().at(-1) ?? "";
}
