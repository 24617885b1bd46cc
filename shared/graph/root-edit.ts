// When an edit of the root changes the resources of its settled children, those changes belong to the root. They are
// written even for children that only report drift. If Azure refuses them, the root falls back.
import { type ArmId, armId } from "../arm/id.ts";
import { nonEmpty, unique } from "../model/collections.ts";
import { sameJson } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { DesiredResource, Owner, PlanContext } from "./controller.ts";
import type { Memory } from "./memory.ts";
import { type Declaration, type GraphNode, isSetAside, isWanted, type Removal } from "./nodes.ts";
import { referencesOf } from "./write-order.ts";

export type RootEditMemory = Pick<Memory, "edited" | "addedOrRemoved">;

type RootEdit = {
  /** Marks a change as the root's, if it is. */
  follow: (node: GraphNode) => void;
  memory: RootEditMemory;
};

type Bodies = Map<string, unknown>;

function bodiesOf(declared: DesiredResource[]): Bodies {
  return new Map(declared.map(({ owner, id, body }) => [`${owner} ${armId(id)}`, body ?? {}]));
}

/** The version of the root that the one being planned replaces. */
export function otherVersionOf(root: Owner): Manifest | undefined {
  return root.fallback ? root.object : (root.lastGood ?? root.firstPlanned);
}

/** Whether an earlier plan found that the root's unfinished edit changes this resource of a child. */
export function wasEdited(root: Owner, child: string, id: string): boolean {
  return root.memory?.edited?.includes(`${child} ${armId(id)}`) === true;
}

/** Composing the root's other version shows which changes are the root's. */
export function rootEditOf(
  context: PlanContext,
  resources: DesiredResource[],
  compose: (context: PlanContext) => DesiredResource[],
): RootEdit {
  const { root, children } = context;
  const other = otherVersionOf(root);
  const earlier = root.settled ? undefined : root.memory;
  if (!other || !root.spec || root.settled || root.frozen) {
    const memory = { edited: earlier?.edited, addedOrRemoved: earlier?.addedOrRemoved };
    return { follow: (): void => undefined, memory };
  }

  const after = bodiesOf(resources);
  const isEdited = children.length > 0 && other !== root.spec;
  const before = isEdited ? bodiesOf(compose({ ...context, root: { ...root, spec: other } })) : after;
  const changed = unique([...before.keys(), ...after.keys()]).filter(
    (key) => !key.startsWith(`${root.key} `) && !sameJson(before.get(key), after.get(key)),
  );
  // An edit that reverts an unfinished one equals the last good version, but its changes must still be written.
  const edited = new Set([...(earlier?.edited ?? []), ...changed]);
  const addedOrRemoved = new Set([
    ...(earlier?.addedOrRemoved ?? []),
    ...changed.filter((key) => before.has(key) !== after.has(key)),
  ]);
  return {
    memory: { edited: nonEmpty([...edited]), addedOrRemoved: nonEmpty([...addedOrRemoved]) },
    follow(node: GraphNode): void {
      const { owner, change } = node;
      if (!change || isSetAside(node) || !owner.settled || (owner.frozen && !owner.followsRoot)) return;
      const key = `${owner.key} ${node.key}`;
      // To make again what the edits only alter would be a repair, and may need other repairs that are only reported.
      const isRepair = owner.frozen && change.action === "create" && !addedOrRemoved.has(key);
      if (edited.has(key) && !isRepair) Object.assign(node, { active: true, member: root.key });
    },
  };
}

/**
 * A child's resource cannot be written while something that it needs is missing. If that is drift which the child only
 * reports, the root's edit would wait for ever. So the change goes back to the child, which reports it too.
 */
export function reportUnwritable(declarations: Declaration[], { root }: PlanContext): void {
  const followed = declarations.filter(({ owner, member, active }) => active && owner.frozen && member === root.key);
  if (followed.length === 0) return;
  for (;;) {
    const missing = new Set(leftMissing(declarations).map(({ key }) => key));
    const stuck = followed.filter((node) => node.active && prerequisitesOf(node).some((id) => missing.has(id)));
    if (stuck.length === 0) return;
    for (const node of stuck) Object.assign(node, { active: false, member: node.owner.key });
  }
}

/** An owner removes nothing until all that it declares exists, so the root cannot wait for these removals either. */
export function withoutUnreplaced(removals: Removal[], declarations: Declaration[]): Removal[] {
  if (removals.length === 0) return removals;
  const lacking = new Set(leftMissing(declarations).flatMap(({ owner, desired }) => (desired.secondary ? [] : owner)));
  return removals.filter(({ owner }) => !lacking.has(owner));
}

/** The declarations of what does not exist, and nobody is going to create. */
function leftMissing(declarations: Declaration[]): Declaration[] {
  const absent = declarations.filter((node) => isWanted(node) && !node.live);
  const coming = new Set(absent.flatMap(({ key, active }) => (active ? key : [])));
  return absent.filter(({ key }) => !coming.has(key));
}

function prerequisitesOf(node: Declaration): ArmId[] {
  const { dependsOn = [], after = [] } = node.desired;
  return [...referencesOf(node), ...[...dependsOn, ...after].map(armId)];
}
