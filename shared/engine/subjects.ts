// Turns a scope's records into what its planner is shown.

import type { Member } from "../graph/controller.ts";
import { sameJson } from "../model/json.ts";
import { deletionAnnotation, driftAnnotation, type Manifest } from "../model/manifest.ts";
import { rootKey } from "../store/keys.ts";
import { type GlobalPause, hasSeen, type Intent, isGone, type Refusal, type State } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { backOffHold, type Circumstances, type Hold, reportHold, standingBackOff, suspensionHold } from "./holds.ts";

export type Situation = {
  records: ScopeRecords;
  pause: GlobalPause;
  readOnly: boolean;
  now: number;
  /** The scope's `retry` token. */
  retry: string;
  /** Members that wait while the engine looks for a culprit. */
  deferred: ReadonlySet<string>;
};

/** A member, with what the engine knows of it besides. */
export type Subject = {
  member: Member;
  intent: Intent;
  /** Undefined if what is stored belongs to an earlier object of the same name. */
  state: State | undefined;
  circumstances: Circumstances;
  hold: Hold | undefined;
  /** Azure's refusal of the last request, while Trimtab waits to try again. */
  refusal: Refusal | undefined;
  /** For a root that is being deleted: the children that must go first. */
  awaits: Intent[];
};

type Standing = Intent & { object: Manifest };

/** The root comes first, then its children, oldest first. A scope with nothing left to do has no subjects. */
export function subjectsOf(situation: Situation): Subject[] {
  const { intents, states, ledger } = situation.records;
  const standing = [...intents].flatMap(([key, { value }]): [string, Standing][] => {
    const finished = isGone(value, states.get(key)) && !Object.hasOwn(ledger.memory, key);
    return finished || !value.object ? [] : [[key, { ...value, object: value.object }]];
  });
  const root = intents.get(rootKey)?.value;
  if (standing.length === 0 || !root?.object) return [];
  const children = standing
    .filter(([key]) => key !== rootKey)
    .sort(([, a], [, b]) => a.createdAt - b.createdAt)
    .map(([key, intent]) => subjectOf(key, intent, situation, []));
  return [subjectOf(rootKey, { ...root, object: root.object }, situation, children), ...children];
}

export function stateOfSameObject(intent: Intent, state: State | undefined): State | undefined {
  const outlived = state?.identity !== intent.identity || (state.gone && state.stamp !== intent.stamp);
  return outlived ? undefined : state;
}

function subjectOf(key: string, intent: Standing, situation: Situation, children: Subject[]): Subject {
  const { records, pause, readOnly, now } = situation;
  const parent = key === rootKey ? undefined : records.intents.get(rootKey)?.value;
  const circumstances = { parent, pause, readOnly, now };
  const state = stateOfSameObject(intent, records.states.get(key));
  const awaits = intent.deletion ? children.map((child) => child.intent) : [];
  const goal = !intent.deletion || awaits.length > 0 ? "present" : intent.deletion.orphan ? "orphaned" : "absent";
  const adopt = intent.adoption !== undefined && intent.adoption !== state?.adopted;
  const settled = goal === "present" && !adopt && !state?.unsettled && asksTheSame(intent.object, state?.lastGood);
  const refusal = activeRefusal(intent, state, situation);
  const backOff = standingBackOff(intent, state, circumstances);
  // What a child asks for can need the root's resources changed, and that is no repair.
  const mayReport = settled && children.every((child) => !isInTransition(child));
  const hold =
    suspensionHold(intent, state, circumstances) ??
    (backOff && backOff.until > now ? backOffHold(backOff) : undefined) ??
    (mayReport ? reportHold(intent, circumstances) : undefined);
  const lettingGo = awaits.length > 0 && intent.deletion?.orphan === true;
  const member: Member = {
    key,
    object: intent.object,
    identity: intent.identity,
    goal,
    adopt,
    force: intent.force === true && !settled,
    settled,
    lastGood: state?.lastGood,
    refused: refusal !== undefined && !refusal.total,
    lastRefusal: hasSeen(state, intent) ? state?.refusal?.message : undefined,
    frozen: hold !== undefined || refusal?.total === true || lettingGo || situation.deferred.has(key),
    memory: records.ledger.memory[key],
  };
  return { member, intent, state, circumstances, hold, refusal, awaits };
}

/** A request for this member is being carried out. */
export function isInTransition(subject: Subject): boolean {
  return !subject.member.settled && !subject.hold && !isStuck(subject);
}

/** The last request for this member has been tried, and has not landed. */
export function isStuck({ member, intent, state }: Subject): boolean {
  return !member.settled && hasSeen(state, intent) && state?.ready.status === "False";
}

function activeRefusal(intent: Intent, state: State | undefined, { now, retry }: Situation): Refusal | undefined {
  const refusal = hasSeen(state, intent) ? state?.refusal : undefined;
  return refusal && refusal.retryAt > now && refusal.retry === retry ? refusal : undefined;
}

/** Changing only a policy asks for no write: switching to `report` must not repair one last time. */
function asksTheSame(object: Manifest, lastGood: Manifest | undefined): boolean {
  const essence = ({ spec, metadata }: Manifest): unknown => [
    spec,
    { ...metadata.annotations, [driftAnnotation]: undefined, [deletionAnnotation]: undefined },
  ];
  return lastGood !== undefined && sameJson(essence(object), essence(lastGood));
}
