// Decides which changes may be written now. Dependencies are written first, and replaced resources are removed last.
import { type ArmId, armId, parentOf, resourceOf } from "../arm/id.ts";
import { hasFailed } from "../arm/provisioning.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import { groupBy } from "../model/collections.ts";
import { newViolationsIn } from "./conflicts.ts";
import type { PlanContext } from "./controller.ts";
import {
  type Declaration,
  type GraphNode,
  isChanging,
  isRepairedAtOwnUrl,
  isWanted,
  type Removal,
  writeTargetOf,
} from "./nodes.ts";
import { isRetryDue } from "./retries.ts";
import { bodyOf } from "./write-request.ts";

export class WriteOrder {
  private readonly context: PlanContext;
  private readonly puts: Declaration[];
  private readonly removals: Removal[];
  /** The changes that are to be written, sooner or later, by id. */
  private readonly outstanding: Map<ArmId, GraphNode[]>;
  private readonly outstandingIn: Set<ArmId>;
  private readonly needed: Set<ArmId>;
  /** Observed nodes that their kind says are not there yet. */
  private readonly unmet: Set<ArmId>;
  private readonly byOwner: Map<string, Declaration[]>;

  constructor(declarations: Declaration[], removals: Removal[], context: PlanContext) {
    this.context = context;
    this.puts = declarations.filter(({ active, change, failure }) => active && change && isRetryDue(failure, context));
    this.removals = removals.filter(({ active }) => active);
    this.outstanding = groupBy<GraphNode, ArmId>([...this.puts, ...this.removals], ({ key }) => key);
    this.outstandingIn = new Set(this.puts.map(({ resource }) => resource));
    this.needed = new Set(declarations.flatMap((node) => (isWanted(node) || node.change ? node.key : [])));
    this.unmet = new Set(
      declarations.flatMap(({ key, desired }) => (desired.mode === "observed" && desired.pending ? key : [])),
    );
    this.byOwner = groupBy(declarations, ({ owner }) => owner.key);
  }

  /** Whether it exists, if it is wanted, and the last write to its resource has succeeded. */
  isProvisioned(id: ArmId): boolean {
    const resource = resourceOf(id);
    const isFailed = this.outstandingIn.has(resource) && hasFailed(this.context.live.get(resource));
    return !isFailed && !isChanging(this.context, resource) && !this.isMissing(id);
  }

  /** Whether it is provisioned and has no change left to write. */
  isSettled(id: ArmId): boolean {
    return !this.outstanding.has(id) && this.isProvisioned(id);
  }

  /** Whether an owner waits for it in vain, because its writer is suspended, refused or in another scope. */
  isStalled(id: ArmId): boolean {
    return this.unmet.has(id) && !this.outstanding.has(id) && !isChanging(this.context, id);
  }

  /** Whether a declaration is in force. What other owners have yet to write in the same resource does not count. */
  isInForce({ key, desired, change }: Declaration): boolean {
    return desired.mode === "observed" ? this.isSettled(key) : !change && this.isProvisioned(key);
  }

  due(): Set<GraphNode> {
    const obstructing = new Set<ArmId>();
    const due = this.schedule(new Set(), obstructing);
    // Two owners can each need the other to give something up first, as when they swap addresses. An owner that can
    // do nothing else then removes what is in the way, before its replacement serves.
    for (const put of this.puts) {
      if (put.desired.secondary) continue;
      for (const id of put.desired.after ?? []) obstructing.add(armId(id));
    }
    // What obstructs a secondary write is removed early only if an owner waits for that write.
    const awaited = new Set(this.unmet);
    for (const key of awaited) {
      const after = (this.outstanding.get(key) ?? []).flatMap(({ desired }) => desired?.after ?? []).map(armId);
      for (const id of after) for (const ids of [obstructing, awaited]) ids.add(id);
    }
    const moving = new Set([...due].map(({ owner }) => owner.key));
    const urgent = new Set(this.removals.filter(({ key, owner }) => obstructing.has(key) && !moving.has(owner.key)));
    for (const removal of urgent) {
      if (this.awaitsOperation(removal.owner.key, due)) {
        urgent.delete(removal);
        continue;
      }
      for (const user of removal.waitsFor.flatMap((id) => this.outstanding.get(id) ?? [])) {
        if (!user.desired) urgent.add(user);
      }
    }
    return this.withShortcuts(urgent.size > 0 ? this.schedule(urgent, obstructing) : due);
  }

  /** Whether an owner may be able to go on once an operation has ended: a running one, or the repair of a failed one. */
  private awaitsOperation(owner: string, due: Set<GraphNode>): boolean {
    const own = this.byOwner.get(owner) ?? [];
    const awaited = own
      .flatMap(({ change, desired }) => (change ? (desired.after ?? []) : []))
      .map((id) => resourceOf(armId(id)));
    const isRepaired = (id: ArmId): boolean =>
      hasFailed(this.context.live.get(id)) && [...due].some(({ key }) => key === id);
    return (
      [...own.map(({ resource }) => resource), ...awaited].some((id) => isChanging(this.context, id)) ||
      awaited.some(isRepaired)
    );
  }

  /** A write to an endpoint also creates its child. So a resource is not written for that child alone. */
  private withShortcuts(due: Set<GraphNode>): Set<GraphNode> {
    const byTarget = groupBy(due, writeTargetOf);
    for (const put of this.puts.filter(({ type, next }) => type.write === "endpoint" && next)) {
      const nodes = byTarget.get(put.resource) ?? [];
      const isAlone = nodes.every(({ key, live }) => key === parentOf(put.key) && !live);
      const { dependsOn = [], after = [] } = put.desired;
      if (!nodes[0] || !isAlone || ![...dependsOn, ...after].every((id) => this.isSettled(armId(id)))) continue;
      for (const node of nodes) Object.assign(node, { createdBy: put.key });
      due.add(put);
    }
    return due;
  }

  private isMissing(id: ArmId): boolean {
    return this.unmet.has(id) || (this.needed.has(id) && !this.context.live.get(id));
  }

  /**
   * Starts with every change that could be written, and removes those that have to wait until none is left to remove.
   */
  private schedule(urgent: Set<Removal>, obstructing: Set<ArmId>): Set<GraphNode> {
    const isFree = (node: GraphNode): boolean => !isChanging(this.context, node.resource) || this.mayInterrupt(node);
    const due = new Set<GraphNode>([...this.puts.filter(({ next }) => next), ...this.removals].filter(isFree));
    for (;;) {
      const replaced = new Map<string, boolean>();
      const isWaiting = (node: GraphNode): boolean =>
        node.desired ? !this.mayWrite(node, due) : !this.mayRemove(node, due, urgent.has(node), replaced);
      let waiting = [...due].filter(isWaiting);
      if (waiting.length === 0) waiting = this.premature(due);
      if (waiting.length === 0) waiting = this.invalid(due, obstructing);
      if (waiting.length === 0) return due;
      for (const node of waiting) due.delete(node);
    }
  }

  private mayInterrupt({ desired, type, live, resource }: GraphNode): boolean {
    const isDeleting = live?.properties?.provisioningState === "Deleting";
    return !desired && type.interruptible === true && !isDeleting && !this.context.running.has(resource);
  }

  /** Whether `id` is as it should be by the time that `node` is written: already, or by the same write. */
  private isInPlace(id: ArmId, node: GraphNode, due: Set<GraphNode>): boolean {
    if (resourceOf(id) !== writeTargetOf(node)) return this.isSettled(id);
    const changes = this.outstanding.get(id);
    if (!changes) return !this.isMissing(id);
    return changes.some((other) => due.has(other) && writeTargetOf(other) === writeTargetOf(node));
  }

  private mayWrite(node: Declaration, due: Set<GraphNode>): boolean {
    const { dependsOn = [], after = [] } = node.desired;
    // To depend on a whole resource is to depend on its children too.
    const isMet = (id: ArmId): boolean =>
      this.isInPlace(id, node, due) && (id === node.resource || !this.outstandingIn.has(id));
    const exists = (id: ArmId): boolean =>
      resourceOf(id) === writeTargetOf(node)
        ? !this.isMissing(id) || this.isInPlace(id, node, due)
        : this.isProvisioned(id);
    return referencesOf(node).every(exists) && [...dependsOn, ...after].map(armId).every(isMet);
  }

  private mayRemove(node: Removal, due: Set<GraphNode>, isUrgent: boolean, replaced: Map<string, boolean>): boolean {
    const parent = parentOf(node.key);
    if (node.implicit && parent && !this.isInPlace(parent, node, due)) return false;
    const hasLeft = (id: ArmId): boolean => this.outstanding.has(id) && this.isInPlace(id, node, due);
    if (!node.waitsFor.every(hasLeft) || !node.after.every((id) => this.isInPlace(id, node, due))) return false;
    if (isUrgent) return true;
    const skipsMissing = this.skipsMissing(node);
    const key = `${node.owner.key} ${node.resource} ${skipsMissing}`;
    const isReplaced =
      replaced.get(key) ??
      (this.byOwner.get(node.owner.key) ?? []).every((other) => {
        if (skipsMissing && !other.active && !other.live && other.resource !== node.resource) return true;
        const isBeside =
          other.desired.mode !== "observed" && other.type.write === "endpoint" && other.resource === node.resource;
        return other.desired.secondary || isBeside || this.isInForce(other) || this.isInPlace(other.key, node, due);
      });
    replaced.set(key, isReplaced);
    return isReplaced;
  }

  /**
   * An owner that only reports drift never makes again what someone has deleted. A removal that another owner waits
   * for goes ahead without that, unless it may still guard something that its owner has yet to remove elsewhere.
   */
  private skipsMissing({ key, owner, resource }: Removal): boolean {
    if (!owner.followsRoot || !this.unmet.has(key)) return false;
    return this.removals.every((other) => other.owner.key !== owner.key || other.resource === resource);
  }

  /** An owner's changes to one resource go in one write. A part goes ahead only if something else is waiting for it. */
  private premature(due: Set<GraphNode>): GraphNode[] {
    const groupOf = (node: GraphNode): string => `${node.owner.key} ${writeTargetOf(node)}`;
    const waiting = this.puts.filter((node) => !due.has(node));
    const incomplete = new Set(waiting.filter(({ desired }) => !desired.secondary).map(groupOf));
    const groundwork = new Set(
      waiting.flatMap(({ key, type, desired: { dependsOn = [], after = [] } }) => [
        ...[...dependsOn, ...after].map(armId),
        ...(type.write === "endpoint" ? [parentOf(key) ?? key] : []),
      ]),
    );
    for (const id of groundwork) {
      const put = this.outstanding.get(id)?.find((node) => due.has(node));
      if (put?.desired) for (const needed of referencesOf(put)) groundwork.add(needed);
    }
    const isRewrite = ({ key, resource, live }: GraphNode): boolean => key === resource && hasFailed(live);
    return this.puts.filter(
      (node) => due.has(node) && incomplete.has(groupOf(node)) && !groundwork.has(node.key) && !isRewrite(node),
    );
  }

  /**
   * The changes that would make this round's body invalid, although the final one is valid. For example, a port may
   * still be taken by a rule that is removed later.
   */
  private invalid(due: Set<GraphNode>, obstructing: Set<ArmId>): GraphNode[] {
    const { live } = this.context;
    return [...groupBy(due, writeTargetOf)].flatMap(([target, nodes]) => {
      const id = resourceOf(nodes[0]?.id ?? target);
      const isDeleted = nodes.some((node) => !node.desired && node.key === target);
      if (target !== armId(id) || isDeleted || !resourceTypeOf(id).validate) return [];
      const body = bodyOf(id, nodes, live, ({ next }) => next);
      return newViolationsIn(id, body, live).flatMap(({ child, other, isLimit }): GraphNode[] => {
        if (!child && !live.get(id)) return this.isMeantEmpty(target) ? [] : nodes;
        if (!child) return nodes.filter(({ desired, type }) => !desired && type.required);
        const parties = isLimit ? [] : [child, other ?? child].map(armId);
        for (const party of parties) obstructing.add(party);
        return nodes.filter(({ desired, key }) => desired && parties.includes(key));
      });
    });
  }

  /** Whether the resource is declared without any required child, so that creating it empty is intended. */
  private isMeantEmpty(resource: ArmId): boolean {
    const parts = this.puts.filter((put) => put.resource === resource);
    return !parts.some(({ type, desired }) => type.required || desired.mode === "shared");
  }
}

/** What has to exist for the write to be accepted: its parent, and all that its body points to. */
export function referencesOf({ key, type, desired, next }: Declaration): ArmId[] {
  const uses = [next, desired.initial].flatMap((body) => (body ? type.uses(body) : [])).map(armId);
  return [isRepairedAtOwnUrl(type) ? [] : (parentOf(key) ?? []), uses].flat();
}
