// Compares each declaration with Azure and the inventory, to find who owns the resource and what has to change.

import { type ArmId, armId, lastSegment, parentOf, resourceOf } from "../arm/id.ts";
import { hasFailed, provisioningState } from "../arm/provisioning.ts";
import { mergeTags, type Tags, tagChanges } from "../arm/tags.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import { type Body, type FieldKey, hasChildren, type ResourceType } from "../arm/types/resource-type.ts";
import { quoted } from "../model/cause.ts";
import type { Change, FieldChange } from "../model/change.ts";
import { nameOf } from "./blockers.ts";
import { ownersIn } from "./context.ts";
import type { Conflict, DesiredResource, Owner, PlanContext } from "./controller.ts";
import {
  type Declaration,
  isChanging,
  isCreating,
  isRepairedAtOwnUrl,
  isWrittenAlone,
  keysOf,
  tagKey,
} from "./nodes.ts";
import { lastingFailure } from "./retries.ts";

export type OwnedConflict = Conflict & { owner: string };

export function diff(
  resources: DesiredResource[],
  context: PlanContext,
): { declarations: Declaration[]; conflicts: OwnedConflict[] } {
  const owners = new Map(ownersIn(context).map((owner) => [owner.key, owner]));
  const creatable = new Set(resources.filter(isCreating).map(({ id }) => armId(id)));
  const declarations = [...resources, ...rewrites(resources, context)].flatMap((desired) => {
    const owner = owners.get(desired.owner);
    return !owner || owner.held || desired.mode === "absent" ? [] : declare(desired, owner, owners, context);
  });
  const conflicts = declarations.flatMap((node) => {
    const conflict =
      ownershipConflict(node, context) ?? missingTarget(node, creatable, context) ?? immutableFieldConflict(node);
    return conflict ? { ...conflict, owner: node.owner.key } : [];
  });
  return { declarations, conflicts };
}

/**
 * A resource whose provisioning failed is written again for each owner of something in it, even if nothing else
 * differs.
 */
function rewrites(resources: DesiredResource[], context: PlanContext): DesiredResource[] {
  const { live, inventory } = context;
  const failed = live.all().filter(({ id, body }) => {
    const type = hasFailed(body) ? resourceTypeOf(id) : undefined;
    return type && (hasChildren(type) || type.failsUsers);
  });
  if (failed.length === 0) return [];
  const written = resources.filter(
    ({ id, mode }) => mode !== "observed" && mode !== "absent" && !isRepairedAtOwnUrl(resourceTypeOf(id)),
  );
  const inventoried = ownersIn(context).flatMap(({ key }) => inventory.ownedBy(key).map((id) => ({ id, owner: key })));
  const declared = new Set(written.map(({ id, owner }) => `${owner} ${armId(id)}`));
  const byId = new Map(failed.map(({ id }) => [armId(id), id]));
  return [...written, ...inventoried].flatMap(({ id: child, owner }) => {
    const id = byId.get(armId(resourceOf(child)));
    const isNew = id !== undefined && declared.size < declared.add(`${owner} ${armId(id)}`).size;
    return isNew ? { id, owner, mode: "merged" as const } : [];
  });
}

function declare(
  desired: DesiredResource,
  owner: Owner,
  owners: Map<string, Owner>,
  context: PlanContext,
): Declaration {
  const { id, mode = "managed" } = desired;
  const key = armId(id);
  const resource = resourceOf(key);
  const found = context.live.node(key);
  const [type, live] = [found?.type ?? resourceTypeOf(id), found?.body ?? context.live.get(key)];
  const ownership = isCreating(desired) ? ownershipOf(desired, key, live, context) : "none";
  const setsFields = mode === "managed" || mode === "merged" || ownership === "owned";
  const body = (setsFields && desired.body) || {};
  const stale = setsFields ? staleKeys(desired, type, live, owners, context) : new Set<FieldKey>();
  const changeTo = (wanted: Body): Change | undefined => {
    if (live ? mode === "observed" : !isCreating(desired) && (mode !== "merged" || type.write !== "endpoint"))
      return undefined;
    if (!live && type.write !== "endpoint") return creation(id, type, withInitial(desired, desired.body));
    const fields = [
      ...(setsFields && desired.body ? fieldChanges(type, wanted, live ?? {}, stale) : []),
      ...((key === resource || isRepairedAtOwnUrl(type)) && hasFailed(live) && !desired.ignoreFailure
        ? [rewrite(live)]
        : []),
    ];
    const shownId = type.write === "endpoint" ? (parentOf(id) ?? id) : id;
    return fields.length > 0 ? { action: "update", id: shownId, fields } : undefined;
  };
  const change = changeTo(body);
  const waits = desired.pending || (!live && context.claimedElsewhere.has(key));
  const next = !change || waits ? undefined : desired.interim ? changeTo(desired.interim) && desired.interim : body;
  // The rewrite of a failed load balancer is the root's change, and not drift of the settled Services in it.
  const isRoots = owner.settled && hasChildren(type) && hasFailed(live) && change?.fields.length === 1;
  const { key: member, frozen } = isRoots ? context.root : owner;
  const node = {
    id,
    key,
    resource,
    type,
    owner,
    member,
    active: !frozen || Boolean(desired.detaches && owner.followsRoot),
    live,
    alone: isWrittenAlone(key, type, context),
    desired,
    ownership,
    stale,
    change,
    next,
  };
  const isOutstanding = desired.isolated && (change !== undefined || isChanging(context, id));
  return isOutstanding ? { ...node, failure: lastingFailure(desired, owner, context) } : node;
}

function ownershipOf(
  { mode = "managed", adopt }: DesiredResource,
  key: ArmId,
  live: Body | undefined,
  { inventory, claimedElsewhere }: PlanContext,
): Declaration["ownership"] {
  if (claimedElsewhere.has(key)) return "none";
  if (!live || adopt || inventory.owns(key)) return "owned";
  return mode === "managed" && parentOf(key) ? "onceLanded" : "none";
}

function staleKeys(
  { id, owner, body, prune }: DesiredResource,
  type: ResourceType,
  live: Body | undefined,
  owners: Map<string, Owner>,
  { inventory }: PlanContext,
): Set<FieldKey> {
  const set = prune && live ? type.keys(live) : inventory.of(owner).get(armId(id))?.fields;
  if (!set || !body) return new Set();
  const isResting = (key: string): boolean =>
    key !== owner && (owners.get(key)?.frozen || owners.get(key)?.held) === true;
  const staying = new Set([...keysOf(type, body), ...inventory.fieldsOf(id, isResting)]);
  return new Set(set.filter((key) => !staying.has(key)));
}

/** The tags that a resource is to have. Other people's stay. */
export function tagsAfter(desired: Body, live: Body, stale: ReadonlySet<FieldKey>): Tags {
  const leaving = Object.keys(live.tags ?? {}).filter((name) => stale.has(tagKey(name)));
  return mergeTags(live.tags, desired.tags, leaving);
}

function fieldChanges(type: ResourceType, desired: Body, live: Body, stale: ReadonlySet<FieldKey>): FieldChange[] {
  const tags = desired.tags || live.tags ? tagChanges(live.tags, tagsAfter(desired, live, stale)) : [];
  return [...tags, ...type.diff(desired, live, stale)];
}

function rewrite(live: Body | undefined): FieldChange {
  return { path: "provisioningState", from: provisioningState(live), to: "Succeeded" };
}

/** The whole body of a creation. */
export function withInitial({ initial }: DesiredResource, body: Body = {}): Body {
  if (!initial) return body;
  const tags = initial.tags || body.tags ? { ...initial.tags, ...body.tags } : undefined;
  return { ...initial, ...body, tags, properties: { ...body.properties, ...initial.properties } };
}

function creation(id: string, type: ResourceType, body: Body): Change {
  const fields = type.summary(body).flatMap(([path, to]) => (to === undefined || to === null ? [] : { path, to }));
  return { action: "create", id, fields: [...fields, ...tagChanges({}, body.tags)] };
}

function ownershipConflict(node: Declaration, { claimedElsewhere, inventory }: PlanContext): Conflict | undefined {
  const { id, key, type, desired, ownership, change, live } = node;
  const taken = (what: string): Conflict => ({
    reason: "NotOwned",
    message: `someone else made ${what}, with other settings`,
    remedy: "use another name, or apply with --adopt to take it over",
    id,
    target: id,
  });
  if (type.items && live && change && !desired.overwrite) {
    const ours = inventory.fieldsOf(id);
    const theirs = type.items(change.id, live, desired.body).find((item) => item.altered && !ours.has(item.key));
    return theirs && taken(`member ${quoted(lastSegment(theirs.id))} of ${nameOf(change.id)}`);
  }
  if ((desired.mode ?? "managed") !== "managed" || ownership === "owned") return undefined;
  const holder = claimedElsewhere.get(key);
  if (holder)
    return {
      reason: "ClaimedElsewhere",
      message: `${id} belongs to ${holder}`,
      remedy: "use another name",
      target: id,
    };
  if (ownership === "onceLanded") return change && !desired.overwrite ? taken(nameOf(id)) : undefined;
  const message = `${id} exists, and Trimtab did not create it`;
  return { reason: "NotOwned", message, remedy: "apply with --adopt to take it over", target: id, adoptable: true };
}

/** A conflict if the observed resource, or the parent, does not exist and no owner is going to create it. */
function missingTarget(node: Declaration, creatable: Set<ArmId>, { live }: PlanContext): Conflict | undefined {
  const { id, type, desired } = node;
  if (node.live || type.write === "endpoint" || desired.mode === "merged") return undefined;
  const needed = desired.mode === "observed" ? id : parentOf(id);
  if (!needed || live.get(needed) || creatable.has(armId(needed))) return undefined;
  return {
    reason: "NotFound",
    message: `${needed} does not exist`,
    remedy: "create it",
    target: needed,
    awaits: needed,
  };
}

function immutableFieldConflict({ id, type, change }: Declaration): Conflict | undefined {
  const field =
    change?.action === "update" ? change.fields.find(({ path }) => type.immutable?.includes(path)) : undefined;
  if (!field) return undefined;
  const message = `Azure cannot change the ${field.path} of ${nameOf(id)}`;
  const remedy = `add a ${type.noun} with another name`;
  return { reason: "Immutable", message, remedy, id, target: id, property: field.path };
}
