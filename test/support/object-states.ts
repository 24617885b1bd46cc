// Stored records of a scope, written briefly, for the tests of the engine's pure parts.
import { objectStatesOf } from "../../shared/engine/object-state.ts";
import { isoTime } from "../../shared/model/clock.ts";
import { emptyLedger } from "../../shared/store/records.ts";

export const now = Date.parse("2026-01-10T12:00:00Z");

export const aManifest = (size = 1, annotations = {}) => ({ metadata: { name: "web", annotations }, spec: { size } });

export const aCondition = (type, status, reason) => ({
  type,
  status,
  reason,
  message: reason,
  lastTransitionTime: isoTime(0),
});

export const anIntent = (more = {}) => ({
  ref: { kind: "Toy", name: "web" },
  object: aManifest(),
  generation: 1,
  stamp: "first",
  identity: "uid",
  createdAt: 0,
  changedAt: 0,
  order: { time: 1, sequence: 0 },
  ...more,
});

/** What turns `anIntent()` into its next generation. */
export const edit = { object: aManifest(2), generation: 2, stamp: "second", order: { time: 2, sequence: 0 } };

/** The state of `anIntent()` once it is Ready. */
export const aState = (more = {}) => ({
  stamp: "first",
  generation: 1,
  identity: "uid",
  request: "1/0",
  ready: aCondition("Ready", "True", "Ready"),
  drifted: aCondition("Drifted", "False", "InSync"),
  lastGood: aManifest(),
  ...more,
});

/** What turns `aState()` into that of an `edit` which is being carried out. */
export const editing = { stamp: "second", generation: 2, request: "2/0", unsettled: true };

/** It ends this long from now, or never. */
export const aSuspension = (endsInMs = undefined, id = "s1") => ({
  id,
  who: "ada",
  reason: "incident",
  since: isoTime(0),
  until: endsInMs === undefined ? undefined : isoTime(now + endsInMs),
});

/** `objects` holds, by key, what differs from an object that is Ready. A `state` of null stands for none. */
export function aContext(objects, more = {}) {
  const all = Object.entries(objects);
  const intents = new Map(all.map(([key, { intent }]) => [key, { value: anIntent(intent) }]));
  const states = new Map(all.flatMap(([key, { state }]) => (state === null ? [] : [[key, aState(state)]])));
  const records = { scope: "Toy~web", intents, states, ledger: emptyLedger(), pins: {} };
  return { records, pause: {}, readOnly: false, now, retry: "token", deferred: new Set(), ...more };
}

export const rootStateOf = (root, children = {}) => objectStatesOf(aContext({ root, ...children }))[0];
