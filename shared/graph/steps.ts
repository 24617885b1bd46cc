// Turns the changes that are due into this round's steps.
import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import { groupBy, unique } from "../model/collections.ts";
import { ownersIn } from "./context.ts";
import type { Command, PlanContext } from "./controller.ts";
import { type Declaration, type GraphNode, isChanging, isSetAside, type Removal, writeTargetOf } from "./nodes.ts";
import { bodyDigest, isRetryDue } from "./retries.ts";
import type { Step } from "./scope.ts";
import type { WriteOrder } from "./write-order.ts";
import { writeOf } from "./write-request.ts";

export type Batch = { step: Step; nodes: GraphNode[] };

export type Steps = {
  batches: Batch[];
  /** The targets that were due and lost their turn, so that they get the next. */
  skipped: ArmId[];
};

/** Every write changes a resource's etag, so a round has one write for each resource. Competing writes take turns. */
export function batchesOf(due: Set<GraphNode>, context: PlanContext): Steps {
  const queue = context.root.memory?.skipped ?? [];
  const rank = (target: ArmId): number => {
    const place = queue.indexOf(target);
    return place >= 0 ? place : queue.length + Number(target !== resourceOf(target));
  };
  const targets = [...groupBy(due, writeTargetOf)].sort(([a], [b]) => rank(a) - rank(b));
  const turns = [...groupBy(targets, ([target]) => resourceOf(target)).values()];
  const chosen = new Set(turns.map(([first]) => first));
  return {
    batches: [...chosen].flatMap((turn) => (turn ? batchOf(turn[1] as [GraphNode, ...GraphNode[]], context) : [])),
    skipped: targets.flatMap((turn) => (chosen.has(turn) ? [] : turn[0])),
  };
}

function batchOf(nodes: [GraphNode, ...GraphNode[]], context: PlanContext): Batch {
  const { live, inventory } = context;
  const write = writeOf(nodes, context);
  const id = resourceOf(write.id);
  const puts = nodes.filter((node) => node.desired !== undefined);
  const deletes = write.method === "DELETE" && write.id === id;
  const action = deletes ? "delete" : !live.get(id) ? "create" : puts[0] ? "update" : "prune";
  const perMember = <T>(read: (node: Declaration) => T[]): Record<string, T[]> =>
    Object.fromEntries(
      [...groupBy(puts, ({ member }) => member)].map(([key, those]) => [key, unique(those.flatMap(read))]),
    );
  const errorHints = perMember(({ desired }) => desired.errorHints ?? []);
  const uses = perMember(({ type, next, resource }) =>
    type
      .uses(next ?? {})
      .map((used) => armId(resourceOf(used)))
      .filter((used) => used !== resource),
  );
  const undo = puts.map(({ owner, key }) => ({ member: owner.key, id: key, entry: inventory.of(owner.key).get(key) }));
  const members = unique(nodes.map(({ member }) => member));
  const last = (action === "update" && puts.every(({ desired }) => desired.last)) || undefined;
  const step: Step = { id, write, action, last, members, undo, errorHints, uses };
  if (!nodes.every(({ desired }) => desired?.isolated)) return { nodes, step };
  const isolated = puts.map(({ owner, id, desired }) => ({ member: owner.key, id, body: bodyDigest(desired) }));
  return { nodes, step: { ...step, isolated, background: nodes.every(isSetAside) || undefined } };
}

/** Steps for the resources that no batch writes: the kind's commands, and further tries at refused deletions. */
export function otherSteps(
  commands: Command[],
  refused: Removal[],
  batches: Batch[],
  order: WriteOrder,
  context: PlanContext,
): Step[] {
  const taken = new Set(batches.map(({ step }) => armId(step.id)));
  const isFree = (id: string): boolean => !isChanging(context, id) && taken.size < taken.add(armId(id)).size;
  const owners = new Map(ownersIn(context).map((owner) => [owner.key, owner]));
  const mayRun = ({ owner: key, background }: Command): boolean => {
    const owner = owners.get(key);
    return owner !== undefined && !owner.held && (!owner.frozen || Boolean(background && owner.followsRoot));
  };
  const runs = commands
    .filter(mayRun)
    .filter(({ id, after = [] }) => after.map(armId).every((id) => order.isSettled(id)) && isFree(id))
    .map(({ owner, after: _, ...command }): Step => ({ ...command, members: [owner], repeatable: true }));
  const retries = refused
    .filter(
      ({ owner, key, active }) => active && isRetryDue(context.inventory.of(owner.key).get(key)?.refusal, context),
    )
    .filter(({ id }) => isFree(id))
    .map((removal): Step => {
      const { id, member } = removal;
      const write = writeOf([removal], context);
      return { id, write, action: "delete", members: [member], background: true, repeatable: true };
    });
  return [...runs, ...retries];
}
