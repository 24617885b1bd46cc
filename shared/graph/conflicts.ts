// Finds what Azure would refuse in the combined declarations of all owners, and which owner is at fault.
import { type ArmId, armId, collectionOf, resourceOf } from "../arm/id.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import type { Body, ChildName, Violation } from "../arm/types/resource-type.ts";
import { groupBy } from "../model/collections.ts";
import { nameOf } from "./blockers.ts";
import type { PlanContext } from "./controller.ts";
import type { OwnedConflict } from "./diff.ts";
import type { Declaration, GraphNode, Removal } from "./nodes.ts";
import type { Snapshot } from "./snapshot.ts";
import { bodyOf } from "./write-request.ts";

type BodyViolation = Omit<Violation, "child" | "other"> & { child?: string; other?: string };

/** Azure has accepted what the resource already holds, so only the violations that `body` adds are returned. */
export function newViolationsIn(id: string, body: Body, live: Snapshot): BodyViolation[] {
  const { validate } = resourceTypeOf(id);
  const found = validate?.(body) ?? [];
  if (found.length === 0) return [];
  const idOf = (child: ChildName | undefined): string | undefined => child && `${id}/${child.list}/${child.name}`;
  const signature = ({ child, other, field }: Violation): string =>
    [...[idOf(child), idOf(other)].sort(), field].join().toLowerCase();
  const current = live.get(id);
  const accepted = new Set(current && validate?.(current).map(signature));
  return found
    .filter((violation) => !accepted.has(signature(violation)))
    .map((violation) => ({ ...violation, child: idOf(violation.child), other: idOf(violation.other) }));
}

export function conflictsAmong(
  declarations: Declaration[],
  removals: Removal[],
  context: PlanContext,
): OwnedConflict[] {
  const changed = declarations.filter(({ change, type }) => change && type.write !== "endpoint");
  const leaving = groupBy(removals, ({ resource }) => resource);
  return [...groupBy(changed, ({ resource }) => resource)].flatMap(([resource, nodes]) => {
    const id = resourceOf(nodes[0]?.id ?? resource);
    if (!resourceTypeOf(id).validate) return [];
    // Of two children that conflict, the later one is blamed. So unchanged children come first, then those of settled
    // owners.
    const ranked = nodes.toSorted((a, b) => Number(b.owner.settled) - Number(a.owner.settled));
    const removed = leaving.get(resource) ?? [];
    const all: GraphNode[] = [...ranked, ...removed.filter(({ active }) => active)];
    const body = bodyOf(id, all, context.live, ({ desired }) => desired.body, isContesting);
    const clashes = newViolationsIn(id, body, context.live);
    const writers = new Map(ranked.toReversed().map((node) => [node.key, node]));
    const postponed = new Set(removed.flatMap(({ key, active }) => (active ? [] : key)));
    // A change that is not written yet, such as a suspended Service's, is no conflict with what it is to replace.
    const isPostponed = (changed = "", live = ""): boolean =>
      writers.get(armId(changed))?.active === false && postponed.has(armId(live));
    const found = blame(
      clashes.filter(
        ({ isLimit, child, other }) => !isLimit && !isPostponed(child, other) && !isPostponed(other, child),
      ),
      writers,
      context,
    );
    // Limits are checked last, because the resource may fit again once the conflicting children are out.
    return found.length > 0 ? found : overLimit(id, clashes, writers);
  });
}

function isContesting({ type: { contested }, change }: Declaration): boolean {
  return !contested || change?.fields.some(({ path }) => contested.includes(path)) === true;
}

function blame(
  clashes: BodyViolation[],
  writers: Map<ArmId, Declaration>,
  { inventory }: PlanContext,
): OwnedConflict[] {
  const blamedOwners = new Set<string>();
  return clashes.flatMap(({ child, other, field, message }): OwnedConflict[] => {
    const [later, earlier] = [child, other].map((id) => (id ? writers.get(armId(id)) : undefined));
    const node = later ?? earlier;
    // A conflict with an owner that is about to fall back may disappear with that fall-back.
    const isMoot = later && earlier && earlier.owner !== later.owner && blamedOwners.has(earlier.owner.key);
    if (!node || !child || isMoot) return [];
    blamedOwners.add(node.owner.key);
    const rivalId = later ? other : child;
    const rivalOwner = rivalId && (writers.get(armId(rivalId))?.owner.key ?? inventory.ownersOf(rivalId)[0]);
    const whose = later || rivalOwner ? "" : "someone else's ";
    const common = { reason: "Conflict", owner: node.owner.key, id: node.id, target: child, property: field } as const;
    const rival = rivalId === undefined ? undefined : { id: rivalId, owner: rivalOwner };
    return [{ ...common, rival, message: `${whose}${nameOf(child)}: ${message}` }];
  });
}

/** The first owner that does not fit is refused whole. The room that this leaves goes to smaller owners behind it. */
function overLimit(id: string, clashes: BodyViolation[], writers: Map<ArmId, Declaration>): OwnedConflict[] {
  const excess = clashes.flatMap(({ child = "", message, isLimit }) => {
    const node = isLimit ? writers.get(armId(child)) : undefined;
    return node ? { node, message } : [];
  });
  const created = groupBy(
    [...writers.values()].filter(({ live }) => !live),
    ({ owner, key }) => `${owner.key} ${collectionOf(key)}`,
  );
  const conflicts: OwnedConflict[] = [];
  let room = 0;
  for (const [owner, those] of groupBy(excess, ({ node }) => node.owner.key)) {
    const added = created.get(`${owner} ${collectionOf(those[0]?.node.key ?? "")}`)?.length ?? 0;
    if (conflicts.length > 0 && added <= room) {
      room -= added;
      continue;
    }
    if (conflicts.length === 0) room = added - those.length;
    for (const { node, message } of those) {
      const full = `the ${resourceTypeOf(id).noun} is full: ${message}`;
      conflicts.push({ reason: "LimitReached", message: full, owner, id: node.id, target: node.id });
    }
  }
  return conflicts;
}
