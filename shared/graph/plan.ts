// The planner. It takes what a kind declares, and gives the writes, the memory and the outcome of each object.
import { type ArmId, armId, parentOf, resourceOf } from "../arm/id.ts";
import type { Change } from "../model/change.ts";
import { groupBy, unique } from "../model/collections.ts";
import { contextOf, ownersIn } from "./context.ts";
import type { Controller, Leftover, Owner, Progress, Report } from "./controller.ts";
import type { Entry, Memory } from "./memory.ts";
import { isChanging, isWanted, type Node } from "./nodes.ts";
import type { Observation } from "./observe.ts";
import { Order } from "./order.ts";
import { outcomeOf } from "./outcome.ts";
import { inventoryAfter, nonEmpty, type Share } from "./remember.ts";
import { type Graph, resolve } from "./resolve.ts";
import type { Outcome, Plan, Scope, Step } from "./scope.ts";
import { batchesOf, otherSteps } from "./steps.ts";

const lookAgainMs = 500;

/** An owner's share, with what only the planner needs of it. */
type Work = Share & {
  nodes: Node[];
  /** The claims that its kind asks for. */
  claims: ArmId[];
  /** What has to finish in Azure before it can go on. */
  awaited: string | undefined;
};

type Conclusion = { outcome?: Outcome; memory?: Memory; claims: ArmId[]; awaits: string[]; polls: boolean };

export function planGraph(controller: Controller, scope: Scope, { live, examined }: Observation): Plan {
  const graph = resolve(controller, contextOf(controller, scope, live, examined));
  const { context, declarations, removals, composition } = graph;
  const order = new Order(declarations, removals, context);
  const { batches, skipped } = batchesOf(order.due(), context);
  const steps = [
    ...batches.map(({ step }) => step),
    ...otherSteps(composition.commands ?? [], graph.refused, batches, order, context),
  ];
  const written = new Set(batches.flatMap(({ nodes }) => nodes));

  const [root, ...children] = workOf(graph, order, steps) as [Work, ...Work[]];
  // A child does not wait for other people to stop using its things. The root removes them when it can.
  const inherited = children.flatMap((work) => handOver(work, graph));
  root.progress.leftovers.push(...inherited.map(({ leftover }) => leftover));
  const concluded = new Map(
    [root, ...children]
      .filter(({ owner }) => owner === context.root || examined?.has(owner.key) !== false)
      .map((work) => [work.owner.key, conclude(work, written, graph)]),
  );
  const memory = new Map([...concluded].flatMap(([key, { memory }]) => (memory ? [[key, memory] as const] : [])));
  const rootMemory = memory.get(root.owner.key) ?? scope.root.memory;
  const entries = inherited.flatMap(({ entry }) => entry ?? []);
  if (rootMemory || entries.length > 0) memory.set(root.owner.key, withInherited(rootMemory, entries, skipped));

  const all = [...concluded.values()];
  const unexamined = ownersIn(context).flatMap(({ key, memory }) => (concluded.has(key) ? [] : (memory?.claims ?? [])));
  const retries = graph.refused.flatMap(({ owner, key, active }) => {
    const retryAt = context.inventory.of(owner.key).get(key)?.refusal?.retryAt ?? 0;
    return active && retryAt > scope.now ? retryAt : [];
  });
  return {
    outcomes: new Map([...concluded].flatMap(([key, { outcome }]) => (outcome ? [[key, outcome] as const] : []))),
    steps,
    memory,
    claims: unique([...all.flatMap(({ claims }) => claims), ...unexamined, ...resourcesAmong(entries)]),
    awaits: unique(all.flatMap(({ awaits }) => awaits).map((id) => armId(resourceOf(id)))),
    waitMs: steps.length === 0 && all.some(({ polls }) => polls) ? lookAgainMs : undefined,
    retryAt: retries.length > 0 ? Math.min(...retries) : undefined,
  };
}

function workOf(graph: Graph, order: Order, steps: Step[]): Work[] {
  const { context, declarations, removals, composition } = graph;
  const all: Node[] = [...declarations, ...removals];
  const byOwner = groupBy(all, ({ owner }) => owner.key);
  const changes = shownChanges(all, context.root);
  const unfinished = new Set(all.flatMap(({ change, member }) => (change ? member : [])));
  const writes = groupBy(
    steps.flatMap(({ id, members, background }) => (background ? [] : members.map((key) => ({ key, id })))),
    ({ key }) => key,
  );
  const adopted = groupBy(
    composition.resources.filter(({ mode, adopt }) => mode === "absent" && adopt),
    ({ owner }) => owner,
  );
  const asked = groupBy(composition.claims ?? [], ({ owner }) => owner);
  const foreignIn = foreignFinder(graph);
  return ownersIn(context).map((owner) => {
    const { key, held, settled } = owner;
    const nodes = byOwner.get(key) ?? [];
    const own = nodes.filter((node) => node.desired !== undefined);
    const awaited = held ? undefined : awaitedBy(owner, nodes, order, graph);
    // For an object at rest, someone else's write in progress is no reason to wait.
    const isWaiting = awaited !== undefined && (!settled || own.some((node) => isUnmet(node, order)));
    const hasChanges = unfinished.has(key) || nodes.some(({ change }) => change);
    const progress: Progress = {
      serving: !held && own.every((node) => node.desired.secondary || order.isInForce(node)),
      done: !held && !hasChanges && !isWaiting && !writes.has(key),
      isWaiting: awaited !== undefined,
      changes: changes.get(key) ?? [],
      writes: (writes.get(key) ?? []).map(({ id }) => armId(id)),
      leftovers: graph.leftovers.get(key) ?? [],
      retained: graph.retained.get(key) ?? [],
      foreignIn,
    };
    const claims = (asked.get(key) ?? []).map(({ id }) => armId(id));
    return { owner, nodes, claims, declarations: own, adopted: adopted.get(key) ?? [], progress, awaited };
  });
}

/** A change that several objects share is shown once. A request explains it before drift does. */
function shownChanges(nodes: Node[], root: Owner): Map<string, Change[]> {
  const rank = ({ owner, member, active }: Node): number =>
    (active ? 0 : 3) + (!owner.settled ? 0 : member === root.key ? 1 : 2);
  const changed = nodes.filter(({ change }) => change);
  const shown = [...groupBy(changed, ({ key }) => key).values()].flatMap((those) =>
    those.reduce((best, node) => (rank(node) < rank(best) ? node : best)),
  );
  const byMember = groupBy(shown, ({ member }) => member);
  return new Map([...byMember].map(([member, those]) => [member, those.flatMap(({ change }) => change ?? [])]));
}

function isUnmet({ desired, key }: Node, order: Order): boolean {
  return desired?.mode === "observed" && !order.isSettled(key);
}

function awaitedBy(owner: Owner, nodes: Node[], order: Order, { context }: Graph): string | undefined {
  const { inventory, claimedElsewhere, live } = context;
  const ids = [...nodes.map(({ id }) => id), ...inventory.ownedBy(owner.key)];
  const busy = ids.find((id) => isChanging(context, id));
  if (busy) return resourceOf(busy);
  for (const node of nodes) {
    const creator = node.live ? undefined : claimedElsewhere.get(node.key);
    if (creator) return `${creator} to create ${node.id}`;
    if (isUnmet(node, order))
      return node.type.write === "endpoint" ? `the ${node.type.noun} of ${parentOf(node.id)}` : node.id;
    const lagging = node.desired ? undefined : node.waitsFor.find((id) => !live.get(id) && order.isSettled(id));
    if (lagging) return `Azure to detach ${node.id}`;
  }
  return undefined;
}

function foreignFinder({
  context: { live, inventory },
  declarations,
  removals,
  rejections,
}: Graph): Progress["foreignIn"] {
  const asked = [...rejections.values()].flatMap(({ declared }) => declared);
  const ours = new Set(
    [...declarations.filter((node) => isWanted(node) && node.desired.mode !== "shared"), ...removals]
      .map(({ key }) => key)
      .concat(asked),
  );
  const isOurs = (key: ArmId): boolean => ours.has(key) || inventory.owns(key);
  const find = (id: ArmId): string[] =>
    [...live.nodesOf(id).values()].flatMap(({ id: child, key, type, body, parent }) => {
      if (!parent) return [];
      if (!type.items) return isOurs(key) ? [] : child;
      const declared = declarations.filter((node) => node.key === key);
      const fields = new Set([
        ...inventory.fieldsOf(key),
        ...declared.flatMap(({ desired, stale }) => [...type.keys(desired.body ?? {}), ...stale]),
      ]);
      const isListed = declared.length > 0 || isOurs(parent.key);
      return isListed ? type.items(parent.id, body).flatMap((item) => (fields.has(item.key) ? [] : item.id)) : [];
    });
  const found = new Map<ArmId, string[]>();
  return (id: string): string[] => {
    if (!found.has(armId(id))) found.set(armId(id), find(armId(id)));
    return found.get(armId(id)) ?? [];
  };
}

/** Takes out of a child's leftovers those that the root is to look after. */
function handOver({ owner, progress }: Work, { context }: Graph): { leftover: Leftover; entry?: Entry }[] {
  if (!progress.done) return [];
  const inUse = progress.leftovers.filter(({ refusal }) => refusal === undefined);
  progress.leftovers = progress.leftovers.filter((leftover) => !inUse.includes(leftover));
  const entries = context.inventory.of(owner.key);
  return inUse
    .filter(({ id }) => !context.inventory.of(context.root.key).get(armId(id))?.owned)
    .map((leftover) => ({ leftover, entry: { id: leftover.id, ...entries.get(armId(leftover.id)), owned: true } }));
}

function withInherited(memory: Memory | undefined, inherited: Entry[], skipped: ArmId[]): Memory {
  const entries = new Map((memory?.inventory ?? []).map((entry) => [armId(entry.id), entry]));
  for (const entry of inherited)
    entries.set(armId(entry.id), { ...entry, fields: entries.get(armId(entry.id))?.fields });
  const claims = nonEmpty(unique([...(memory?.claims ?? []), ...resourcesAmong(inherited)]));
  return { ...memory, inventory: [...entries.values()], claims, skipped: nonEmpty(skipped) };
}

function resourcesAmong(items: { id: string }[]): ArmId[] {
  return items.map(({ id }) => armId(id)).filter((id) => id === resourceOf(id));
}

function conclude(work: Work, written: ReadonlySet<Node>, graph: Graph): Conclusion {
  const { owner, nodes, progress, awaited, claims: extra } = work;
  const { context, composition } = graph;
  if (owner.goal === "orphaned") {
    const outcome: Outcome = { state: "gone", changes: [] };
    return { outcome, memory: owner.frozen ? undefined : { inventory: [] }, claims: [], awaits: [], polls: false };
  }
  const rejection = graph.rejections.get(owner.key);
  const report: Report<unknown> = composition.report?.(owner, progress) ?? {};
  const outcome = outcomeOf({ owner, progress, report, rejection, awaited });
  const blockers = [...(rejection?.blockers ?? []), ...(report.blocker ? [report.blocker] : [])];
  const awaits = [
    ...blockers.flatMap((blocker) => blocker.awaits ?? []),
    ...progress.leftovers.flatMap(({ usedBy }) => usedBy ?? []),
  ];
  const isUnread = blockers.some(({ unchecked, transient }) => unchecked && transient);
  const isMaking = nodes.some(
    (node) => node.desired && !node.desired.mode && node.key === node.resource && isChanging(context, node.key),
  );
  const polls =
    !owner.frozen && (report.poll === true || isUnread || (awaited !== undefined && (!progress.done || isMaking)));
  if (owner.held)
    return {
      outcome,
      claims: [...(owner.memory?.claims ?? []), ...extra].filter((id) => !context.claimedElsewhere.has(id)),
      awaits,
      polls,
    };

  const entries = [...inventoryAfter(work, written, context).values()];
  const claims = unique([
    ...resourcesAmong(entries.filter(({ owned }) => owned)),
    ...resourcesAmong(nodes.filter((node) => (node.desired ? node.ownership === "owned" : node.active))),
    ...extra,
    ...(progress.done ? [] : (owner.memory?.claims ?? [])),
  ]).filter((id) => !context.claimedElsewhere.has(id));
  const isPartial = outcome.state === "ready" && report.partial;
  const memory: Memory = { inventory: entries, claims: nonEmpty(claims), state: report.state };
  if (outcome.state !== "gone") return { outcome: isPartial ? undefined : outcome, memory, claims, awaits, polls };
  // Whoever sees the object gone may claim its resources at once.
  const isFinished = report.leftovers !== "deleteLater" || progress.leftovers.length === 0;
  return { outcome, memory: { inventory: isFinished ? [] : entries, state: report.state }, claims, awaits, polls };
}
