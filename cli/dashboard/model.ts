// Chooses what one page shows. A page is bounded however much is stored, and the filter reaches the rest.

import { isWithin } from "../../shared/arm/id.ts";
import type { HistoryEntry, ObjectRef } from "../../shared/model/contract.ts";
import type { Found } from "../inventory.ts";
import { label } from "../names.ts";
import { addressesOf, conditionOf, portsOf, resourceGroupOf, stateOf, type Tone } from "../summary.ts";
import { balancersNamedBy, type Drawing, type Snapshot, type Source } from "./source.ts";

export type Filter = { text: string; attentionOnly: boolean };

export type Happening = HistoryEntry & { ref: ObjectRef };

/** The first few of `total`. */
export type Some<T> = { shown: T[]; total: number };

export type Model = Snapshot & {
  matching: Some<Found>;
  balancers: Some<Drawing>;
  history: Happening[];
  /** How many objects' histories were read. */
  historyOf: number;
};

const room = { objects: 200, balancers: 12, histories: 40, happenings: 50 };

const urgency: Record<Tone, number> = { bad: 0, warning: 1, busy: 2, good: 3 };

export function needsAttention({ object }: Found): boolean {
  return urgency[stateOf(object).tone] <= urgency.warning;
}

export async function modelOf(source: Source, filter: Filter): Promise<Model> {
  const snapshot = await source.snapshot();
  const matching = snapshot.objects
    .filter((found) => matches(found, filter))
    .sort((a, b) => urgency[stateOf(a.object).tone] - urgency[stateOf(b.object).tone]);
  const eventful = matching.toSorted((a, b) => lastStirred(b).localeCompare(lastStirred(a))).slice(0, room.histories);
  const [balancers, history] = await Promise.all([
    drawings(source, snapshot.objects, new Set(matching)),
    happenings(source, eventful),
  ]);
  const shown = matching.slice(0, room.objects);
  return { ...snapshot, matching: { shown, total: matching.length }, balancers, history, historyOf: eventful.length };
}

async function drawings(source: Source, all: Found[], matching: Set<Found>): Promise<Some<Drawing>> {
  const named = balancersNamedBy(all).filter(({ objects }) => objects.some((found) => matching.has(found)));
  const drawn = await Promise.all(named.slice(0, room.balancers).map((each) => source.drawing(each)));
  const shown = drawn.filter((each) => each.objects.some((found) => matching.has(found) && hasPartIn(each, found)));
  return { shown, total: named.length - drawn.length + shown.length };
}

/** A Service is on only one of its Cluster's load balancers. */
function hasPartIn({ id, topology }: Drawing, { ref, object }: Found): boolean {
  if (!ref.parent || !topology || object.status.drift?.some((change) => isWithin(change.id, id))) return true;
  const addresses = addressesOf(object);
  return topology.frontends.some(({ address = "" }) => addresses.includes(address));
}

async function happenings(source: Source, objects: Found[]): Promise<Happening[]> {
  const read = async (found: Found): Promise<Happening[]> =>
    (await source.history(found)).map((entry) => ({ ...entry, ref: found.ref }));
  const all = (await Promise.all(objects.map(read))).flat();
  return all.sort((a, b) => b.at.localeCompare(a.at)).slice(0, room.happenings);
}

function matches(found: Found, { text, attentionOnly }: Filter): boolean {
  if (attentionOnly && !needsAttention(found)) return false;
  const { ref, object } = found;
  const facts = [label(ref), ref.parent, stateOf(object).word, resourceGroupOf(object)];
  const known = [...facts, ...addressesOf(object), ...portsOf(object)].join(" ").toLowerCase();
  return text
    .toLowerCase()
    .split(/\s+/)
    .every((word) => known.includes(word));
}

function lastStirred({ object }: Found): string {
  const times = ["Drifted", "Suspended"].map((type) => conditionOf(object, type)?.lastTransitionTime ?? "");
  return times.sort().at(-1) ?? "";
}
