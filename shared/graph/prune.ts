// Finds what is owned and no longer declared, and whether it can be removed or has to stay as a leftover.
import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import { groupBy } from "../model/collections.ts";
import { ownersIn } from "./context.ts";
import type { Composition, DesiredResource, Leftover, Owner, PlanContext } from "./controller.ts";
import { Usage } from "./in-use.ts";
import { type Declaration, isUnfinished, isWanted, isWrittenAlone, type Removal } from "./nodes.ts";
import type { LiveNode } from "./snapshot.ts";

export type Pruning = {
  removals: Removal[];
  /** By owner. */
  leftovers: Map<string, Leftover[]>;
  retained: Map<string, string[]>;
  /** Refused deletions that nothing else stands in the way of. */
  refused: Removal[];
};

type Candidate = { node: LiveNode; owner: Owner; implicit: boolean; desired?: DesiredResource };

type Kept = Map<ArmId, Omit<Leftover, "id">>;

/** `isPaused` picks the owners that remove nothing in this plan. For `detached`, see `Usage`. */
export function prune(
  declarations: Declaration[],
  composition: Composition<unknown>,
  context: PlanContext,
  isPaused: (owner: Owner) => boolean,
  detached: ReadonlySet<ArmId> = new Set(),
): Pruning {
  const { candidates, retained } = candidatesOf(declarations, composition, context, isPaused);
  if (candidates.length === 0) return { removals: [], leftovers: new Map(), retained, refused: [] };
  const byId = groupBy(candidates, ({ node }) => node.key);
  const usage = new Usage(declarations, context, new Set(byId.keys()), detached);
  const removalOf = ({ node, owner, implicit, desired }: Candidate): Removal => {
    const { id, key, type, body } = node;
    const fields = type.summary(body).flatMap(([path, from]) => (from === undefined ? [] : { path, from }));
    const waitsFor = [...usage.of(node, owner).leaving, ...inFlight(key, owner, context)];
    const active = isActive({ node, owner }, context);
    const common = { id, key, resource: resourceOf(key), type, owner, member: owner.key, active };
    return {
      ...common,
      live: body,
      alone: isWrittenAlone(key, type, context),
      change: { action: "delete", id, fields },
      waitsFor,
      after: (desired?.after ?? []).map(armId),
      implicit,
    };
  };

  const refusals: Kept = new Map(
    candidates.flatMap(({ node, owner }) => {
      const refusal = context.inventory.of(owner.key).get(node.key)?.refusal;
      return refusal ? [[node.key, { refusal: refusal.message }] as const] : [];
    }),
  );
  const reserved: Kept = new Map(
    candidates.flatMap(({ node }) => {
      const usedBy = composition.reservedFor?.(node.id);
      return usedBy ? [[node.key, { usedBy }] as const] : [];
    }),
  );
  const inUse = keep(reserved, byId, usage, declarations, context);
  const kept = refusals.size > 0 ? keep(new Map([...refusals, ...inUse]), byId, usage, declarations, context) : inUse;
  const left = candidates.filter((candidate) => kept.has(candidate.node.key) && isLeftover(candidate, kept, context));
  const leftovers = [...groupBy(left, ({ owner }) => owner.key)].map(([owner, those]): [string, Leftover[]] => [
    owner,
    those.map(({ node }) => ({ id: node.id, ...kept.get(node.key) })),
  ]);
  return {
    removals: candidates.filter(({ node }) => !kept.has(node.key)).map(removalOf),
    leftovers: new Map(leftovers),
    retained,
    refused: candidates.filter(({ node }) => refusals.has(node.key) && !inUse.has(node.key)).map(removalOf),
  };
}

/** Removing a leftover is the end of a request, not a repair, so it goes on where drift is only reported. */
function isActive({ node, owner }: Pick<Candidate, "node" | "owner">, { inventory }: PlanContext): boolean {
  return !owner.frozen || (owner.followsRoot === true && inventory.ownersOf(node.key).includes(owner.key));
}

function candidatesOf(
  declarations: Declaration[],
  { resources, retains }: Composition<unknown>,
  context: PlanContext,
  isPaused: (owner: Owner) => boolean,
): { candidates: Candidate[]; retained: Pruning["retained"] } {
  const { inventory, live, claimedElsewhere } = context;
  const owners = new Map(ownersIn(context).map((owner) => [owner.key, owner]));
  const wanted = new Set(declarations.filter(isWanted).map(({ key }) => key));
  const isResting = (other: Owner | undefined): boolean =>
    !other || other.held || (other.frozen && !other.followsRoot) || isPaused(other);
  const absent = groupBy(
    resources.filter(({ mode }) => mode === "absent"),
    ({ owner }) => owner,
  );
  const [candidates, retained]: [Candidate[], Pruning["retained"]] = [[], new Map()];
  for (const owner of owners.values()) {
    if (owner.held || isPaused(owner)) continue;
    const unwanted = new Map<ArmId, DesiredResource | undefined>();
    for (const [key, { owned }] of inventory.of(owner.key)) if (owned) unwanted.set(key, undefined);
    for (const desired of absent.get(owner.key) ?? []) unwanted.set(armId(desired.id), desired);
    const isGoing = ({ key, type }: LiveNode): boolean =>
      type.write === "endpoint" || (unwanted.has(key) && !wanted.has(key));
    for (const [key, desired] of unwanted) {
      const node = wanted.has(key) || claimedElsewhere.has(key) ? undefined : live.node(key);
      // The last owner to leave removes it. If two owners are both paused, neither may assume that the other will.
      const isOthers = inventory.ownersOf(key).some((other) => other !== owner.key && isResting(owners.get(other)));
      if (!node || (isOthers && !isResting(owner))) continue;
      const { parent } = node;
      const goesWithParent = parent?.type.keepsChildren && [...live.nodesOf(parent.key).values()].every(isGoing);
      const stays = (goesWithParent && !isWrittenAlone(key, node.type, context)) || retains?.(node.id, owner) === true;
      if (stays && !parent) retained.set(owner.key, [...(retained.get(owner.key) ?? []), node.id]);
      else candidates.push({ node, owner, desired, implicit: stays });
    }
  }
  return { candidates, retained };
}

/** Adds to `kept` every candidate that has to stay, including those that another kept one uses. */
function keep(
  kept: Kept,
  candidates: Map<ArmId, Candidate[]>,
  usage: Usage,
  declarations: Declaration[],
  context: PlanContext,
): Kept {
  const stays = (key: ArmId): boolean => !candidates.has(key) || kept.has(key);
  const because = (key: ArmId): Omit<Leftover, "id"> => ({
    usedBy: context.live.node(key)?.id ?? key,
    refusal: kept.get(key)?.refusal,
  });
  const keeperOf = ({ node, owner, implicit, desired }: Candidate): Omit<Leftover, "id"> | undefined => {
    const { staying, attached, leaving } = usage.of(node, owner);
    const user = staying[0] ?? (desired?.force ? undefined : attached[0]);
    if (user) return { usedBy: user };
    const keptUser = leaving.find((key) => kept.has(key));
    if (keptUser) return because(keptUser);
    return implicit && node.parent && stays(node.parent.key) ? because(node.parent.key) : undefined;
  };

  for (let size = -1; size < kept.size; ) {
    size = kept.size;
    for (const [key, those] of candidates) {
      const keepers = kept.has(key) ? [] : those.map(keeperOf);
      if (keepers[0] && keepers.every(Boolean)) kept.set(key, keepers[0]);
    }
    const last = size === kept.size ? lastRequired(candidates, stays, declarations, context) : undefined;
    if (last?.parent) kept.set(last.key, because(last.parent.key));
  }
  return kept;
}

/**
 * Azure does not let you remove a load balancer's last frontend. So if the load balancer has to stay, its first
 * frontend stays too.
 */
function lastRequired(
  candidates: Map<ArmId, Candidate[]>,
  stays: (key: ArmId) => boolean,
  declarations: Declaration[],
  context: PlanContext,
): LiveNode | undefined {
  const { live } = context;
  const isRemoved = (key: ArmId): boolean => candidates.get(key)?.some((one) => isActive(one, context)) === true;
  const required = [...candidates.values()].flatMap(([first]) => (first?.node.type.required ? first.node : []));
  for (const [parent, nodes] of groupBy(required, (node) => resourceOf(node.key))) {
    const type = nodes[0]?.type;
    const siblings = [...live.nodesOf(parent).values()].filter((node) => node.type === type);
    const isComing = (node: Declaration): boolean => node.active && node.resource === parent && node.type === type;
    // A load balancer that only a suspended Service is to remove stays for now.
    const parentStays = stays(parent) || (!isRemoved(parent) && siblings.every(({ key }) => isRemoved(key)));
    if (parentStays && !siblings.some(({ key }) => stays(key)) && !declarations.some(isComing)) return siblings[0];
  }
  return undefined;
}

/** The dependents of `key` that look removed, although the write that removes them has not succeeded yet. */
function inFlight(key: ArmId, owner: Owner, context: PlanContext): ArmId[] {
  return [...context.inventory.of(owner.key)].flatMap(([id, { missing, dependsOn }]) =>
    missing && dependsOn?.includes(key) && isUnfinished(context, id) ? id : [],
  );
}

/**
 * A resource that holds only other people's children is theirs to remove, so it is not listed as a leftover. Nor is one
 * that someone else created, unless Azure refuses to delete it and it still holds children of Trimtab's.
 */
function isLeftover({ node, implicit, desired }: Candidate, kept: Kept, { live, inventory }: PlanContext): boolean {
  if (node.parent) return !implicit;
  const children = [...live.nodesOf(node.key).values()].filter(({ type }) => type.write === "inline");
  const isForeign = inventory.ownersOf(node.key).length === 0 && desired !== undefined;
  const holdsOwned = children.some(({ key }) => inventory.owns(key));
  return isForeign ? holdsOwned && kept.get(node.key)?.refusal !== undefined : holdsOwned || children.length === 0;
}
