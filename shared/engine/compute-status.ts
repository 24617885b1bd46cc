// Computes from a plan the steps that may run and each object's new state. It writes nothing.

import { armId } from "../arm/id.ts";
import type { Outcome, Step } from "../graph/scope.ts";
import type { KindRegistry } from "../kinds/registry.ts";
import type { HistoryEntry } from "../model/api-types.ts";
import type { Change } from "../model/change.ts";
import { groupBy } from "../model/collections.ts";
import { sameJson } from "../model/json.ts";
import { once } from "../model/once.ts";
import { rootKey } from "../store/keys.ts";
import type { StoredState, Wake } from "../store/records.ts";
import { digestOfReferences } from "./dependency-gate.ts";
import { driftShownElsewhere } from "./drift.ts";
import { isInTransition, type ObjectState, objectStatesOf, type ReconcileContext } from "./object-state.ts";
import { computeObjectStatus } from "./object-status.ts";
import type { ScopePlan } from "./observe-and-plan.ts";
import { rootVersionsAfter } from "./root-versions.ts";
import { trafficStates } from "./stopped-traffic.ts";
import { leftByWrites } from "./written-values.ts";

export type StatusUpdate = { objectState: ObjectState; state: StoredState; history: HistoryEntry[] };

export type ScopeStatus = {
  steps: Step[];
  /** Only the states that change. */
  updates: StatusUpdate[];
  /** The new states start or end a hold, or make a settled object unsettled, so the scope has to be planned again. */
  outdated: boolean;
  /** A request is being carried out for some child. */
  childInTransition: boolean;
};

type StatusInput = {
  kinds: KindRegistry;
  wake: Wake;
  slowAfterMs: number;
  childWasInTransition?: boolean;
};

export function computeStatus(planned: ScopePlan, context: ReconcileContext, input: StatusInput): ScopeStatus {
  const { objects, plan } = planned;
  const { records } = context;
  const running = records.ledger.operations.map(({ step }) => step);
  const { steps } = plan;
  const writing = new Set([...running, ...steps].flatMap(({ members, background }) => (background ? [] : members)));

  const [root, ...children] = objects;
  const childInTransition = children.some(isInTransition);
  const rootInTransition = root !== undefined && isInTransition(root);
  // A request for the root is not finished while writes for its children are planned or running.
  if (rootInTransition && writing.size > 0) writing.add(rootKey);
  const followsReference = root !== undefined && digestOfReferences(root.member) !== root.state?.references;
  const isExpected = followsReference || plan.outcomes.get(rootKey)?.expected === true;
  // What the root's edit creates is shown on the root, so anything that a child lacks has been deleted. A child's
  // updates prove nothing: its security rules, for example, follow the nodes as they join and leave.
  const showsDeletions = rootInTransition && !root.member.frozen && !isExpected;
  const { kinds, wake } = input;
  const lastEvent = wake.lastEvent?.at === wake.settled.lastEventAt ? undefined : wake.lastEvent;
  const trafficOf = trafficStates(planned, { kinds, records, lastEvent });
  const isEdited = root?.member.lastGood !== undefined && !root.member.settled;
  const childWrites = (): Change[] =>
    children
      .flatMap(({ member: { key } }) => (isEdited && writing.has(key) && plan.outcomes.get(key)?.changes) || [])
      .flatMap((change) => ({ create: { ...change, fields: [] }, update: change, delete: [] })[change.action]);
  // A change to what several objects share is shown on one of them, which may finish or be deleted before the others.
  const writesById = once(() =>
    groupBy(
      [...writing].flatMap((key) => plan.outcomes.get(key)?.changes ?? []),
      ({ id }) => armId(id),
    ),
  );
  function sharedWrites({ member: { key, lastGood, settled, memory }, state }: ObjectState): Change[] {
    const hasBegun = lastGood && !settled && (writing.has(key) || state?.written);
    return hasBegun ? (memory?.inventory ?? []).flatMap(({ id }) => writesById().get(armId(id)) ?? []) : [];
  }
  // The root forgets what it wrote once it is Ready, but a suspended child still holds the values of a replaced edit.
  const writtenByRoot = once(() => new Set(root?.state?.written));
  function rootWrites({ hold }: ObjectState, { changes }: Outcome): Change[] {
    return hold?.reason === "Suspended" && root?.state?.written ? leftByWrites(changes, writtenByRoot()) : [];
  }
  const changesById = once(() =>
    groupBy(
      [...plan.outcomes.values()].flatMap(({ changes }) => changes),
      ({ id }) => armId(id),
    ),
  );

  function statusOf(objectState: ObjectState, childStates?: ReadonlyMap<string, StoredState>): StatusUpdate[] {
    const { key } = objectState.member;
    const outcome = plan.outcomes.get(key);
    if (!outcome) return [];
    const { state, history } = computeObjectStatus(objectState, {
      outcome,
      writing: writing.has(key),
      othersWrites:
        objectState === root ? childWrites() : [...sharedWrites(objectState), ...rootWrites(objectState, outcome)],
      driftShownElsewhere: driftShownElsewhere(objectState.state, outcome, changesById),
      hasChildren: objectState === root && children.length > 0,
      childStates,
      explained:
        isExpected ||
        (objectState === root ? childInTransition || input.childWasInTransition === true : rootInTransition),
      hasLostResource: showsDeletions && outcome.changes.some(({ action }) => action === "create"),
      changedDuring: planned.changedDuring.get(key) ?? objectState.state?.changedDuring,
      lastEvent,
      traffic: trafficOf(objectState),
      slowAfterMs: input.slowAfterMs,
    });
    if (objectState === root) state.versions = rootVersionsAfter(root, state, children);
    return [{ objectState, state, history }];
  }
  // The children come first, because a root that is being deleted shows what holds one of them up.
  const ofChildren = children.flatMap((child) => statusOf(child));
  const childStates = new Map(ofChildren.map(({ objectState, state }) => [objectState.member.key, state]));
  const updates = [...(root ? statusOf(root, childStates) : []), ...ofChildren].filter(
    ({ objectState, state }) => !sameJson(state, records.states.get(objectState.member.key)),
  );
  const unsettles = updates.some(({ objectState, state }) => objectState.member.settled && state.unsettled);
  return { steps, updates, outdated: unsettles || changesAHold(updates, objects, context), childInTransition };
}

function changesAHold(updates: StatusUpdate[], objects: ObjectState[], context: ReconcileContext): boolean {
  if (!updates.some(({ state }) => state.backOff || state.changedDuring)) return false;
  const states = new Map(context.records.states);
  for (const { objectState, state } of updates) states.set(objectState.member.key, state);
  const signature = ({ hold }: ObjectState): string => `${hold?.reason} ${hold?.since} ${hold?.until}`;
  const before = new Map(objects.map((object) => [object.member.key, signature(object)]));
  const after = objectStatesOf({ ...context, records: { ...context.records, states } });
  return after.some(
    (object) => object.hold?.reason !== "Reported" && signature(object) !== before.get(object.member.key),
  );
}
