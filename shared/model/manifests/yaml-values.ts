import {
  type AliasEvent,
  boolCoreTag,
  EVENT_ID,
  type Event,
  floatCoreTag,
  getScalarValue,
  intCoreTag,
  NOT_RESOLVED,
  nullCoreTag,
  SCALAR_STYLE,
  type ScalarEvent,
} from "js-yaml";
import { isObject } from "../json.ts";
import { unrendered } from "./ambiguity.ts";
import { limits, pastLimit } from "./limits.ts";
import { childPlace, type Place, type Placed, repeatedKey, type Source } from "./source.ts";

type Reading = {
  events: Event[];
  next: number;
  source: Source;
  /** Shared by all the documents of one input. */
  budget: { values: number };
  anchors: Map<string, Placed>;
};

/** The JSON value of each document that is not empty, with aliases copied out and merge keys applied. */
export function documentsFrom(events: Event[], source: Source): Placed[] {
  const reading: Reading = { events, next: 0, source, budget: { values: 0 }, anchors: new Map() };
  const documents: Placed[] = [];
  while (events[reading.next++]?.type === EVENT_ID.DOCUMENT) {
    reading.anchors.clear();
    while (!closes(reading)) {
      const placed = read(0, 1, reading);
      if (placed.value !== null) documents.push(placed);
    }
  }
  return documents;
}

/** Steps past the end of a document, list or map, if that comes next. */
function closes(reading: Reading): boolean {
  if (reading.events[reading.next]?.type !== EVENT_ID.POP) return false;
  reading.next++;
  return true;
}

/** An empty value has no offset of its own, and is given `fallback`. */
function read(fallback: number, depth: number, reading: Reading): Placed {
  const { source, anchors } = reading;
  const event = reading.events[reading.next++];
  if (!event || !("anchorStart" in event)) throw new Error("the YAML parser left out a value");
  if (event.type === EVENT_ID.ALIAS) return readAlias(event, depth, reading);
  const anchor = event.anchorStart < 0 ? undefined : source.text.slice(event.anchorStart, event.anchorEnd);
  // Until the value is complete its anchor names nothing, so an alias cannot make a cycle.
  if (anchor) anchors.delete(anchor);
  let placed: Placed;
  if (event.type === EVENT_ID.SCALAR) placed = readScalar(event, fallback, source.text);
  else if (depth > limits.depth) throw source.refuse(event.start, pastLimit.depth, 413);
  else placed = (event.type === EVENT_ID.MAPPING ? readMap : readList)(event.start, depth, reading);
  if (anchor) anchors.set(anchor, placed);
  return placed;
}

function spendOne(offset: number, { budget, source }: Reading): void {
  if (++budget.values > limits.values) throw source.refuse(offset, pastLimit.values, 413);
}

function readChild(offset: number, depth: number, reading: Reading): Placed {
  spendOne(offset, reading);
  return read(offset, depth + 1, reading);
}

function readScalar(event: ScalarEvent, fallback: number, text: string): Placed {
  const isQuoted = event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED;
  const offset = event.valueStart < 0 ? fallback : event.valueStart - Number(isQuoted);
  const written = getScalarValue(text, event);
  if (event.tagStart >= 0) {
    const tag = text.slice(event.tagStart, event.tagEnd);
    const value = /^!!(int|float|bool|null)$/.test(tag) ? resolve(written) : written;
    return { value, place: { offset, style: /^!(!|$)/.test(tag) ? "verbatim" : "unknown tag" } };
  }
  if (event.style === SCALAR_STYLE.PLAIN) return { value: resolve(written), place: { offset, style: "plain" } };
  return { value: written, place: { offset, style: isQuoted ? undefined : "verbatim" } };
}

const implicitTags = [nullCoreTag, boolCoreTag, intCoreTag, floatCoreTag];

function resolve(plain: string): unknown {
  // kubectl reads a leading zero as octal, which file modes such as 0644 rely on.
  if (/^0[0-7]+$/.test(plain)) return Number.parseInt(plain, 8);
  for (const tag of implicitTags) {
    const value = tag.resolve(plain, false, tag.tagName);
    if (value !== NOT_RESOLVED) return value;
  }
  return plain;
}

function readList(start: number, depth: number, reading: Reading): Placed {
  const values: unknown[] = [];
  const children: Place[] = [];
  while (!closes(reading)) {
    const { value, place } = readChild(start, depth, reading);
    values.push(value);
    children.push(place);
  }
  return { value: values, place: { offset: start, children } };
}

function readMap(start: number, depth: number, reading: Reading): Placed {
  const values = new Map<string, unknown>();
  const children = new Map<string, Place>();
  const merged: Placed[] = [];
  while (!closes(reading)) {
    const { key, offset, isMerge } = readKey(start, depth, reading);
    const child = readChild(offset, depth, reading);
    if (isMerge) {
      for (const map of mapsToMerge(child, offset, reading.source)) merged.push(map);
      continue;
    }
    const first = children.get(key);
    if (first) throw repeatedKey(reading.source, key, first, offset);
    values.set(key, child.value);
    children.set(key, { offset, style: child.place.style, children: child.place.children });
  }
  for (const { value, place } of merged) {
    for (const [key, inner] of Object.entries(value as object)) {
      spendOne(start, reading);
      if (values.has(key)) continue;
      values.set(key, inner);
      children.set(key, childPlace(place, key) ?? place);
    }
  }
  // fromEntries defines properties, so `__proto__` is a key like any other.
  return { value: Object.fromEntries(values), place: { offset: start, children } };
}

/** Slips that YAML takes for part of a key, and so would go unnoticed. */
const keySlips: [RegExp, string][] = [
  [/^\u00a0/, "a no-break space is used for indentation; use plain ones"],
  [/^\/[/*]\S*\s/, "a // or /* comment; remove it, or start it with #"],
];

/** A key is the text that was written, whatever else it looks like. */
function readKey(start: number, depth: number, reading: Reading): { key: string; offset: number; isMerge: boolean } {
  const { source } = reading;
  const event = reading.events[reading.next];
  const { value, place } = read(start, depth + 1, reading);
  if (place.children) {
    const isTemplate = source.locate(place.offset).source.includes("{{");
    throw source.refuse(place.offset, isTemplate ? unrendered : "a key must be text; put it in quotes");
  }
  const isResolved = typeof value !== "string" && event?.type === EVENT_ID.SCALAR;
  const key = isResolved ? getScalarValue(source.text, event) : String(value);
  const slip = place.style === "plain" && keySlips.find(([pattern]) => pattern.test(key));
  if (slip) throw source.refuse(place.offset, slip[1]);
  return { key, offset: place.offset, isMerge: key === "<<" && place.style === "plain" };
}

function mapsToMerge(child: Placed, offset: number, source: Source): Placed[] {
  const maps = Array.isArray(child.value)
    ? child.value.map((value, index) => ({ value, place: childPlace(child.place, index) ?? child.place }))
    : [child];
  if (maps.every(({ value }) => isObject(value))) return maps;
  throw source.refuse(offset, 'the merge key "<<" takes a map or a list of maps');
}

const charactersPerValue = 32;

function readAlias(alias: AliasEvent, depth: number, { anchors, budget, source }: Reading): Placed {
  const offset = alias.anchorStart - 1;
  const anchored = anchors.get(source.text.slice(alias.anchorStart, alias.anchorEnd));
  if (!anchored) {
    const remedy = "define the anchor earlier in the same document, or put a value that starts with * in quotes";
    throw source.refuse(offset, `an alias names no anchor; ${remedy}`);
  }
  // Long text counts by its length, or a few aliases of it would make gigabytes once written out.
  const spend = (text: unknown): void => {
    budget.values += typeof text === "string" ? text.length / charactersPerValue : 0;
    if (budget.values <= limits.values) return;
    throw source.refuse(offset, `aliases expand to more than ${limits.values} values; use fewer of them`, 413);
  };
  const copy = (value: unknown, level: number): unknown => {
    spend(value);
    if (typeof value !== "object" || value === null) return value;
    if (level > limits.depth) throw source.refuse(offset, pastLimit.depth, 413);
    const entries = Object.entries(value).map(([key, inner]) => {
      budget.values++;
      spend(key);
      return [key, copy(inner, level + 1)];
    });
    return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
  };
  return { value: copy(anchored.value, depth), place: { ...anchored.place, offset } };
}
