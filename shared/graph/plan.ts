// The planner. It takes what a kind declares, and gives the writes, the memory and the outcome of each object.
import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import { nonEmpty, unique } from "../model/collections.ts";
import { contextOf, ownersIn } from "./context.ts";
import type { Controller, Leftover, Report } from "./controller.ts";
import { type Graph, resolveGraph } from "./fallback.ts";
import { laterDeletionsOf } from "./later-deletions.ts";
import type { InventoryEntry, Memory } from "./memory.ts";
import { heldMemory, inventoryAfter } from "./next-inventory.ts";
import { type GraphNode, isChanging } from "./nodes.ts";
import type { Observation } from "./observe.ts";
import { outcomeOf } from "./outcome.ts";
import { type OwnerProgress, progressOf } from "./progress.ts";
import type { Outcome, Plan, Scope } from "./scope.ts";
import { batchesOf, otherSteps } from "./steps.ts";
import { WriteOrder } from "./write-order.ts";
import { creationsOf } from "./write-request.ts";

const pollIntervalMs = 500;

type OwnerResult = {
  outcome?: Outcome;
  memory?: Memory;
  claims: ArmId[];
  awaits: string[];
  polls: boolean;
  requeueAt?: number;
};

export function planGraph(controller: Controller, scope: Scope, { live, examined }: Observation): Plan {
  const graph = resolveGraph(controller, contextOf(controller, scope, live, examined));
  const { context, declarations, removals, composition } = graph;
  const order = new WriteOrder(declarations, removals, context);
  const { batches, skipped } = batchesOf(order.due(), context);
  const steps = [
    ...batches.map(({ step }) => step),
    ...otherSteps(composition.commands ?? [], graph.refused, batches, order, context),
  ];
  const written = new Set(batches.flatMap(({ nodes }) => nodes));

  const [root, ...children] = progressOf(graph, order, steps) as [OwnerProgress, ...OwnerProgress[]];
  // A child does not wait for others to stop using its resources. The root takes them over, and removes them when it
  // can.
  const inherited = children.flatMap((work) => moveLeftoversToRoot(work, graph));
  root.progress.leftovers.push(...inherited.map(({ leftover }) => leftover));
  const concluded = new Map(
    [root, ...children]
      .filter(({ owner }) => owner === context.root || examined?.has(owner.key) !== false)
      .map((work) => [work.owner.key, resultOf(work, written, graph)]),
  );
  const memory = new Map([...concluded].flatMap(([key, { memory }]) => (memory ? [[key, memory] as const] : [])));
  const rootMemory = memory.get(root.owner.key) ?? scope.root.memory;
  const entries = inherited.flatMap(({ entry }) => entry ?? []);
  if (rootMemory || entries.length > 0)
    memory.set(root.owner.key, { ...withInherited(rootMemory, entries, skipped), ...graph.rootEdit });

  const all = [...concluded.values()];
  const unexamined = ownersIn(context).flatMap(({ key, memory }) => (concluded.has(key) ? [] : (memory?.claims ?? [])));
  return {
    outcomes: new Map([...concluded].flatMap(([key, { outcome }]) => (outcome ? [[key, outcome] as const] : []))),
    steps,
    memory,
    claims: unique([...all.flatMap(({ claims }) => claims), ...unexamined, ...resourcesAmong(entries)]),
    claimLookups: composition.claimLookups,
    awaits: unique(all.flatMap(({ awaits }) => awaits).map((id) => armId(resourceOf(id)))),
    waitMs: steps.length === 0 && all.some(({ polls }) => polls) ? pollIntervalMs : undefined,
    retryAt: nextRetry(graph, all, examined !== undefined),
    creations: () => creationsOf(declarations, live),
    laterDeletions: () => laterDeletionsOf(graph),
  };
}

function nextRetry(
  { refused, declarations, context }: Graph,
  concluded: OwnerResult[],
  isPartial: boolean,
): number | undefined {
  const refusals = [
    ...refused.map(({ owner, key, active }) => active && context.inventory.of(owner.key).get(key)?.refusal),
    ...declarations.map(({ active, failure }) => active && failure),
  ];
  const asked = [
    ...refusals.map((refusal) => (refusal ? refusal.retryAt : undefined)),
    ...concluded.map((one) => one.requeueAt),
  ];
  // A plan for only some children does not see the other resources. Their retries still count, even if they are overdue.
  const unseen = (isPartial ? ownersIn(context) : [])
    .flatMap(({ memory }) => memory?.inventory ?? [])
    .flatMap(({ refusal, failedWrite }) => [refusal?.retryAt ?? [], failedWrite?.retryAt ?? []].flat());
  const times = [...asked.flatMap((time) => (time && time > context.now ? time : [])), ...unseen];
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** Removes from a child's leftovers those that are still in use, and returns them for the root's inventory. */
function moveLeftoversToRoot(
  { owner, progress }: OwnerProgress,
  { context }: Graph,
): { leftover: Leftover; entry?: InventoryEntry }[] {
  if (!progress.done) return [];
  const inUse = progress.leftovers.filter(({ refusal }) => refusal === undefined);
  progress.leftovers = progress.leftovers.filter((leftover) => !inUse.includes(leftover));
  const entries = context.inventory.of(owner.key);
  return inUse
    .filter(({ id }) => !context.inventory.of(context.root.key).get(armId(id))?.owned)
    .map((leftover) => ({ leftover, entry: { id: leftover.id, ...entries.get(armId(leftover.id)), owned: true } }));
}

function withInherited(memory: Memory | undefined, inherited: InventoryEntry[], skipped: ArmId[]): Memory {
  const entries = new Map((memory?.inventory ?? []).map((entry) => [armId(entry.id), entry]));
  for (const entry of inherited)
    entries.set(armId(entry.id), { ...entry, fields: entries.get(armId(entry.id))?.fields });
  const claims = nonEmpty(unique([...(memory?.claims ?? []), ...resourcesAmong(inherited)]));
  return { ...memory, inventory: [...entries.values()], claims, skipped: nonEmpty(skipped) };
}

function resourcesAmong(items: { id: string }[]): ArmId[] {
  return items.map(({ id }) => armId(id)).filter((id) => id === resourceOf(id));
}

function resultOf(work: OwnerProgress, written: ReadonlySet<GraphNode>, graph: Graph): OwnerResult {
  const { owner, nodes, progress, awaited, stalledOn, claims: extra } = work;
  const { context, composition } = graph;
  if (owner.goal === "orphaned") {
    const outcome: Outcome = { state: "gone", changes: [] };
    return { outcome, memory: owner.frozen ? undefined : { inventory: [] }, claims: [], awaits: [], polls: false };
  }
  const rejection = graph.rejections.get(owner.key);
  const report: Report<unknown> = composition.report?.(owner, progress) ?? {};
  const stall = stalledOn && {
    root: context.root,
    blocker: nodes.find(({ key }) => key === stalledOn)?.desired?.ifStalled,
  };
  const outcome = outcomeOf({ owner, progress, report, rejection, awaited, stall });
  const blockers = [...(rejection?.blockers ?? []), ...(report.blocker ? [report.blocker] : [])];
  const awaits = [
    ...blockers.flatMap((blocker) => blocker.awaits ?? []),
    ...progress.leftovers.flatMap(({ usedBy }) => usedBy ?? []),
    ...[stalledOn ?? [], report.awaits ?? []].flat(),
  ];
  const isUnread = blockers.some(({ unchecked, transient }) => unchecked && transient);
  const isMaking = nodes.some(
    (node) => node.desired && !node.desired.mode && node.key === node.resource && isChanging(context, node.key),
  );
  const polls =
    !owner.frozen &&
    (report.poll === true || isUnread || (awaited !== undefined && !stalledOn && (!progress.done || isMaking)));
  const isNeeded = (id: ArmId): boolean => !leavesCreationToOthers(work, id, graph);
  if (owner.held) {
    const kept = owner.memory && { ...owner.memory, claims: owner.memory.claims?.filter(isNeeded) };
    const memory = kept && heldMemory(owner.key, kept, context);
    // Format 1 may only be upgraded beside a full read.
    return { outcome, memory: owner.upgraded ? undefined : memory, claims: memory?.claims ?? [], awaits, polls };
  }

  const entries = [...inventoryAfter(work, written, context).values()];
  const claims = unique([
    ...resourcesAmong(entries.filter(({ owned }) => owned)),
    ...resourcesAmong(nodes.filter((node) => (node.desired ? node.ownership === "owned" : node.active))),
    ...extra,
    ...(progress.done ? [] : (owner.memory?.claims ?? [])),
  ]).filter((id) => !context.claimedElsewhere.has(id) && isNeeded(id));
  const isPartial = outcome.state === "ready" && report.partial;
  const memory: Memory = { inventory: entries, claims: nonEmpty(claims), state: report.state };
  if (outcome.state !== "gone")
    return { outcome: isPartial ? undefined : outcome, memory, claims, awaits, polls, requeueAt: report.requeueAt };
  // Whoever sees the object gone may claim its resources at once.
  const isFinished = report.leftovers !== "deleteLater" || progress.leftovers.length === 0;
  return { outcome, memory: { inventory: isFinished ? [] : entries, state: report.state }, claims, awaits, polls };
}

/**
 * Another scope that shares a missing resource waits for the holder of its claim to create it. So an object for which
 * nothing is written gives up that claim, unless the resource is to be its alone.
 */
function leavesCreationToOthers(work: OwnerProgress, id: ArmId, { context, composition }: Graph): boolean {
  const { owner, nodes, claims, stalledOn, progress } = work;
  const { root, live, hasStrayWrites } = context;
  // A held root declares nothing, so only its kind can tell which of its resources are not to be its alone.
  const isIdle = owner.held ? owner.key !== root.key : owner.frozen || stalledOn !== undefined;
  // An object that is done can still have a claim, if a leftover blocks its deletion.
  if (!isIdle && !((owner.held || progress.done) && composition.isShared?.(id))) return false;
  const isMissing = id === resourceOf(id) && live.wasRead(id) && !live.get(id);
  if (!isMissing || claims.includes(id) || hasStrayWrites || isChanging(context, id)) return false;
  return !nodes.some(
    ({ key, resource, active, desired }) =>
      resource === id && desired && (active || (key === id && (desired.mode ?? "managed") === "managed")),
  );
}
