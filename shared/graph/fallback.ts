// Decides which version of each object is served. A blocked object falls back to its last good spec, so that it keeps
// its traffic and holds up no other object.

import { type ArmId, armId, parentOf, resourceOf } from "../arm/id.ts";
import { hasFailed } from "../arm/provisioning.ts";
import type { Change } from "../model/change.ts";
import { groupBy } from "../model/collections.ts";
import { unreadableBlocker } from "./blockers.ts";
import { conflictsAmong } from "./conflicts.ts";
import { ownersIn, withOwners } from "./context.ts";
import type { Blocker, Composition, Controller, Owner, PlanContext } from "./controller.ts";
import { diff, type OwnedConflict } from "./diff.ts";
import { type Declaration, flatten, type GraphNode, isWanted, writeTargetOf } from "./nodes.ts";
import { type Pruning, prune } from "./prune.ts";
import { type RootEditMemory, reportUnwritable, rootEditOf, withoutUnreplaced } from "./root-edit.ts";

/** Why an object does not get the version that it asks for, and what that version would have changed. */
export type Rejection = { blockers: Blocker[]; changes: Change[]; declared: ArmId[] };

export type Graph = Pruning & {
  context: PlanContext;
  composition: Composition<unknown>;
  declarations: Declaration[];
  rejections: Map<string, Rejection>;
  rootEdit: RootEditMemory;
  /** The owners that remove nothing, because a part of their last good version is blocked too. */
  paused: ReadonlySet<string>;
};

/** By owner: the children that stay as they are while the rest of its last good version is repaired. */
type Skipped = Map<string, Set<ArmId>>;

export function resolveGraph(controller: Controller, asked: PlanContext): Graph {
  const rejections = new Map<string, Rejection>();
  const skipped: Skipped = new Map();
  let context = withOwners(asked, (owner) => {
    if (owner.held || !owner.refused) return withPolicy(owner);
    const blockers = [{ reason: "AzureRefused", message: "Azure refused this version" }];
    rejections.set(owner.key, { blockers, changes: [], declared: [] });
    return fallBack(controller, owner, asked);
  });

  // Each pass moves a blocked object to its last good spec or holds it, so the loop ends.
  for (;;) {
    const { graph, blockers } = evaluate(controller, context, skipped);
    if (blockers.size === 0) return { ...graph, rejections };
    const nodes = groupBy<GraphNode, string>([...graph.declarations, ...graph.removals], ({ owner }) => owner.key);
    context = withOwners(context, (owner) => {
      const found = blockers.get(owner.key);
      if (!found) return owner;
      const isUnread = found.some(({ unchecked, transient }) => unchecked && (transient || owner.upgraded));
      if (!rejections.has(owner.key)) rejections.set(owner.key, rejectionOf(found, nodes.get(owner.key) ?? []));
      if (isUnread) return hold(owner);
      const ids = found.flatMap(({ id }) => (id ? armId(id) : []));
      if (!owner.fallback || ids.length < found.length) return fallBack(controller, owner, graph.context);
      skipped.set(owner.key, new Set([...(skipped.get(owner.key) ?? []), ...ids]));
      return owner;
    });
  }
}

function hold(owner: Owner): Owner {
  return { ...owner, spec: undefined, held: true };
}

function fallBack(controller: Controller, owner: Owner, context: PlanContext): Owner {
  if (!owner.spec || owner.fallback) return hold(owner);
  if (owner.lastGood) return withPolicy({ ...owner, spec: owner.lastGood, fallback: true });
  return controller.releasesWhenBlocked?.(owner, context) ? { ...owner, spec: undefined } : hold(owner);
}

/**
 * Applies the drift policy `report`. Maintaining the last good spec is a repair, but undoing a half-refused edit is
 * not.
 */
function withPolicy(owner: Owner): Owner {
  const repairs = owner.settled || (owner.fallback && !owner.refused);
  return owner.reportOnly && repairs && !owner.frozen ? { ...owner, frozen: true, followsRoot: true } : owner;
}

function rejectionOf(blockers: Blocker[], nodes: GraphNode[]): Rejection {
  const declared = nodes.flatMap((node) => (node.desired && isWanted(node) ? node.key : []));
  // A kind that declares nothing for a blocked object does not mean it to be removed.
  const isKnown = declared.length > 0 && !blockers.some(({ unchecked }) => unchecked);
  const changes = blockers[0]?.changes ?? (isKnown ? nodes.flatMap(({ change }) => change ?? []) : []);
  return { blockers, changes, declared };
}

function composed(controller: Controller, context: PlanContext): Composition<unknown> {
  const composition = controller.compose(context);
  return { ...composition, resources: composition.resources.flatMap(flatten) };
}

function evaluate(
  controller: Controller,
  context: PlanContext,
  skipped: Skipped,
): { graph: Omit<Graph, "rejections">; blockers: Map<string, Blocker[]> } {
  const composition = composed(controller, context);
  const owners = new Map(ownersIn(context).map((owner) => [owner.key, owner]));
  const isSkipped = (owner: string, id: string | undefined): boolean =>
    id !== undefined && skipped.get(owner)?.has(armId(id)) === true;
  const explained = (conflict: OwnedConflict): Blocker & { owner: string } => ({
    ...conflict,
    ...composition.explain?.(conflict, owners.get(conflict.owner) ?? context.root),
  });

  const { declarations: all, conflicts } = diff(composition.resources, context);
  const { follow, memory: rootEdit } = rootEditOf(
    context,
    composition.resources,
    (other) => composed(controller, other).resources,
  );
  all.forEach(follow);
  reportUnwritable(all, context);
  const paused = new Set(skipped.keys());
  const pruning = prune(all, composition, context, ({ key }) => paused.has(key));
  withoutUnreplaced(pruning.removals, all).forEach(follow);
  activateAwaited([...all, ...pruning.removals]);
  // What a suspended object is to give up still carries its traffic, so other owners keep their fields in it true.
  const going = new Set(pruning.removals.flatMap(({ key, active }) => (active ? key : [])));
  const declarations = all.map((node) =>
    isSkipped(node.owner.key, node.id) || isMergeIntoRemoved(node, going)
      ? { ...node, active: false, change: undefined }
      : node,
  );

  const isNew = ({ owner, id }: Blocker & { owner: string }): boolean =>
    !isSkipped(owner, id) && owners.get(owner)?.held === false;
  const found = [
    ...(composition.blockers ?? []),
    ...unreadable(all, composition, context),
    ...conflicts.map(explained),
  ].filter(isNew);
  const blockers = found.length > 0 ? found : conflictsAmong(declarations, pruning.removals, context).map(explained);
  return {
    graph: { ...pruning, context, composition, declarations, rootEdit, paused },
    blockers: groupBy(blockers.filter(isNew), ({ owner }) => owner),
  };
}

/** A change that a request waits for is not a repair, so it is written even if its owner only reports drift. */
function activateAwaited(nodes: GraphNode[]): void {
  const isWaiting = ({ desired, owner }: GraphNode): boolean =>
    desired?.mode === "observed" && desired.pending === true && !owner.frozen && !owner.settled;
  const awaited = new Set(nodes.filter(isWaiting).map(({ key }) => key));
  if (awaited.size === 0) return;
  const reported = nodes.filter(({ owner, change }) => owner.followsRoot && change);
  for (const those of groupBy(reported, (node) => `${node.owner.key} ${writeTargetOf(node)}`).values()) {
    if (those.some(({ key }) => awaited.has(key))) for (const node of those) node.active = true;
  }
}

/**
 * Fields are not merged into a resource that is about to be removed, unless its failed state keeps its users from
 * detaching.
 */
function isMergeIntoRemoved({ key, desired, type, live }: Declaration, going: Set<ArmId>): boolean {
  const isGoing = desired.mode === "merged" && (going.has(key) || going.has(parentOf(key) ?? key));
  return isGoing && !(live && type.failsUsers && hasFailed(live) && type.usedBy(live).length > 0);
}

function unreadable(
  declarations: Declaration[],
  { isOptional }: Composition<unknown>,
  context: PlanContext,
): (Blocker & { owner: string })[] {
  const { live, inventory } = context;
  if (live.failures.size === 0) return [];
  const needs = [
    ...declarations.map(({ id, owner }) => ({ id, owner: owner.key })),
    ...ownersIn(context).flatMap(({ key, upgraded }) =>
      [...inventory.of(key).values()].flatMap(({ id, owned }) => (owned || upgraded ? { id, owner: key } : [])),
    ),
  ];
  return needs.flatMap(({ id, owner }) => {
    const blocker = isOptional?.(id) ? undefined : unreadableBlocker(live, resourceOf(id));
    return blocker ? { ...blocker, owner } : [];
  });
}
