// How far each object is: what is in force, what it still has to write, and what it waits for.
import { type ArmId, armId, parentOf, resourceOf } from "../arm/id.ts";
import type { Change } from "../model/change.ts";
import { groupBy } from "../model/collections.ts";
import { ownersIn } from "./context.ts";
import type { Owner, Progress } from "./controller.ts";
import type { Graph } from "./fallback.ts";
import { foreignFinder } from "./foreign-children.ts";
import type { OwnerPlan } from "./next-inventory.ts";
import { type GraphNode, isChanging, isSetAside } from "./nodes.ts";
import type { Step } from "./scope.ts";
import type { WriteOrder } from "./write-order.ts";

/** An owner's part of the plan, with the fields that only the planner needs. */
export type OwnerProgress = OwnerPlan & {
  nodes: GraphNode[];
  /** The claims that its kind asks for. */
  claims: ArmId[];
  /** What has to finish in Azure before it can go on. */
  awaited: string | undefined;
  /** The resource that the owner waits for, if nobody is writing it and the owner has nothing else to do. */
  stalledOn: ArmId | undefined;
};

export function progressOf(graph: Graph, order: WriteOrder, steps: Step[]): OwnerProgress[] {
  const { context, declarations, removals, composition } = graph;
  const all: GraphNode[] = [...declarations, ...removals];
  const byOwner = groupBy(all, ({ owner }) => owner.key);
  const isDoneWithout = (node: GraphNode): boolean =>
    composition.isOptional?.(node.id) === true && (isSetAside(node) || (!node.active && !node.live));
  const changes = shownChanges(
    all.filter((node) => !isDoneWithout(node)),
    context.root,
  );
  const unfinished = new Set(all.flatMap((node) => (node.change && !isSetAside(node) ? node.member : [])));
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
    const working = nodes.filter((node) => !isSetAside(node));
    const awaited = held ? undefined : awaitedBy(owner, working, order, graph);
    // A settled object does not wait for someone else's write in progress.
    const isWaiting = awaited !== undefined && (!settled || own.some((node) => isUnmet(node, order)));
    const hasChanges = unfinished.has(key) || working.some(({ change }) => change);
    const progress: Progress = {
      serving: !held && own.every((node) => node.desired.secondary || order.isInForce(node)),
      done: !held && !hasChanges && !isWaiting && !writes.has(key),
      isWaiting: awaited !== undefined,
      changes: changes.get(key) ?? [],
      writes: (writes.get(key) ?? []).map(({ id }) => armId(id)),
      leftovers: graph.leftovers.get(key) ?? [],
      retained: graph.retained.get(key) ?? [],
      refused: own.flatMap(({ id, failure }) => (failure ? { id, message: failure.message } : [])),
      foreignIn,
    };
    const claims = (asked.get(key) ?? []).map(({ id }) => armId(id));
    const isIdle = isWaiting && !owner.frozen && !writes.has(key) && !nodes.some(({ id }) => isChanging(context, id));
    const stalledOn = isIdle ? own.find((node) => isUnmet(node, order) && order.isStalled(node.key))?.key : undefined;
    const plan = { owner, declarations: own, adopted: adopted.get(key) ?? [], progress };
    return { ...plan, isPaused: graph.paused.has(key), nodes, claims, stalledOn, awaited };
  });
}

/** A change that several objects share is shown once. An object with a request is preferred to one with drift. */
function shownChanges(nodes: GraphNode[], root: Owner): Map<string, Change[]> {
  const rank = ({ owner, member, active }: GraphNode): number =>
    (active ? 0 : 3) + (!owner.settled ? 0 : member === root.key ? 1 : 2);
  const changed = nodes.filter(({ change }) => change);
  const shown = [...groupBy(changed, ({ key }) => key).values()].flatMap((those) => {
    const best = those.reduce((first, node) => (rank(node) < rank(first) ? node : first));
    const paths = new Set(best.change?.fields.map(({ path }) => path));
    // Drift in other fields is not hidden by a write that leaves it as it is.
    const isLeft = ({ active, change }: GraphNode): boolean =>
      best.active && !active && change?.action === "update" && change.fields.some(({ path }) => !paths.has(path));
    return [best, ...those.filter(isLeft)];
  });
  const byMember = groupBy(shown, ({ member }) => member);
  return new Map([...byMember].map(([member, those]) => [member, those.flatMap(({ change }) => change ?? [])]));
}

function isUnmet({ desired, key }: GraphNode, order: WriteOrder): boolean {
  return desired?.mode === "observed" && !order.isSettled(key);
}

function awaitedBy(owner: Owner, nodes: GraphNode[], order: WriteOrder, { context }: Graph): string | undefined {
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
