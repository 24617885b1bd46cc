// Who uses a resource or a child that is about to be removed.

import { type ArmId, armId, parentOf, resourceOf } from "../arm/id.ts";
import { addToGroup, groupBy, unique } from "../model/collections.ts";
import type { Owner, PlanContext } from "./controller.ts";
import type { Declaration } from "./nodes.ts";
import type { LiveNode } from "./snapshot.ts";

export type Users = {
  /** Users that are being removed or pointed elsewhere, so the removal only has to wait for them. */
  leaving: ArmId[];
  /** Users that this plan does not change. */
  staying: string[];
  /** Other people's members, and what ARM says is attached from outside. */
  attached: string[];
};

export class Usage {
  private readonly referrers = new Map<ArmId, LiveNode[]>();
  private readonly children = new Map<ArmId, LiveNode[]>();
  private readonly changing: Map<ArmId, Declaration[]>;
  private readonly known = new Map<string, Users>();
  private readonly context: PlanContext;
  private readonly unwanted: ReadonlySet<ArmId>;
  private readonly detached: ReadonlySet<ArmId>;

  /** The children in `detached` count as if no other resource were attached to them. */
  constructor(
    declarations: Declaration[],
    context: PlanContext,
    unwanted: ReadonlySet<ArmId>,
    detached: ReadonlySet<ArmId>,
  ) {
    this.detached = detached;
    this.context = context;
    this.unwanted = unwanted;
    this.changing = groupBy(
      declarations.filter(({ change, failure }) => change && !failure),
      ({ key }) => key,
    );
    const nodes = context.live.all().flatMap(({ id }) => [...context.live.nodesOf(armId(id)).values()]);
    for (const node of nodes) {
      if (node.parent) addToGroup(this.children, node.parent.key, node);
      for (const target of this.targetsOf(node.type.uses(node.body), node.key))
        addToGroup(this.referrers, target, node);
    }
  }

  of(node: LiveNode, owner: Owner): Users {
    const key = `${owner.key} ${node.key}`;
    const users = this.known.get(key) ?? this.find(node, owner);
    this.known.set(key, users);
    return users;
  }

  /**
   * The unwanted nodes that these ids keep in use. A reference from another resource also keeps the target's whole
   * resource.
   */
  private targetsOf(ids: string[], from: ArmId): ArmId[] {
    const own = resourceOf(from);
    const targets = ids.map(armId).flatMap((id) => {
      if (resourceOf(id) === own) return id;
      return this.detached.has(id) ? [] : [id, resourceOf(id)];
    });
    return unique(targets).filter((id) => id !== from && this.unwanted.has(id));
  }

  private find(node: LiveNode, owner: Owner): Users {
    const { live, inventory } = this.context;
    const users: Users = { leaving: [], staying: [], attached: [] };
    const children = this.children.get(node.key) ?? [];
    const parts = children.filter(({ type }) => type.write === "endpoint");
    const referrers = this.referrers.get(node.key) ?? [];
    for (const user of [...referrers, ...children.filter((child) => !parts.includes(child))]) {
      if (this.unwanted.has(user.key) || this.isPointedAway(user, node, owner)) users.leaving.push(user.key);
      else users.staying.push(user.id);
    }
    for (const [id, { dependsOn }] of inventory.of(owner.key)) {
      if (this.unwanted.has(id) && dependsOn?.includes(node.key)) users.leaving.push(id);
    }
    if (this.detached.has(node.key)) return users;
    for (const { key, type, body } of parts) {
      const ours = inventory.fieldsOf(key);
      users.attached.push(
        ...(type.items?.(node.id, body) ?? []).flatMap((item) => (ours.has(item.key) ? [] : item.id)),
      );
    }
    const known = new Set<ArmId | undefined>(referrers.map(({ key }) => key));
    for (const id of node.type.usedBy(node.body)) {
      const user = armId(id);
      if ([user, parentOf(user), resourceOf(user)].some((key) => known.has(key))) continue;
      // ARM's back-reference can outlive the reference by a moment.
      if (live.wasRead(user)) users.leaving.push(user);
      else users.attached.push(id);
    }
    return users;
  }

  private isPointedAway(user: LiveNode, node: LiveNode, owner: Owner): boolean {
    return (this.changing.get(user.key) ?? []).some(({ active, desired, stale, owner: writer }) => {
      if (!desired.body || !(active || writer === owner) || user.parent === node) return false;
      const uses = user.type.uses(user.type.merge(desired.body, user.body, stale));
      return !this.targetsOf(uses, user.key).includes(node.key);
    });
  }
}
