// The difference between one load balancer and another, and the next write that narrows it.
import type { Write } from "../../arm/azure.ts";
import {
  type Balancer,
  type Child,
  type Children,
  childId,
  findChild,
  listChildren,
} from "../../arm/network/balancer.ts";
import { diffChildren } from "../../arm/network/compare.ts";
import { addressOf, ipMembers, memberId, nicMembers, planMembers } from "../../arm/network/members.ts";
import { mergeBalancer, writableChild } from "../../arm/network/merge.ts";
import { sharedMemberClashes } from "../../arm/network/rule-refusals.ts";
import { hasFailed, provisioningState } from "../../arm/provisioning.ts";
import { mergeTags, tagChanges } from "../../arm/tags.ts";
import type { Change, FieldChange } from "../../model/change.ts";
import { keysOf, memberKey, tagKey } from "./ownership.ts";

export type Draft = {
  changes: Change[];
  /** The load balancer once every change is made, but for the members of its pools. */
  body: Balancer;
  /** Every write moves the etag, so there is one at a time. `keys` is what it may add. */
  next?: { write: Write; keys: string[] };
};

/** Makes all of `desired` true, removes what is `removable` and not desired, and keeps the rest. */
export function draft(
  id: string,
  desired: Balancer,
  observed: Balancer | undefined,
  removable: ReadonlySet<string>,
): Draft {
  const children = withoutMembers(desired.properties);
  const body = mergeBalancer(observed ?? { ...desired, properties: {} }, children, removable);
  const leavingTags = Object.keys(observed?.tags ?? {}).filter((name) => removable.has(tagKey(name)));
  if (desired.tags || observed?.tags) body.tags = mergeTags(observed?.tags, desired.tags, leavingTags);
  const bodyChanges = [...ownChanges(id, body, observed), ...diffChildren(id, observed, children, removable)];
  const pools = (desired.properties.backendAddressPools ?? []).map((pool) => draftPool(id, pool, observed, removable));
  const write: Write = { method: "PUT", id, body, ifMatch: observed?.etag };
  const whole = { write, keys: keysOf({ ...desired, properties: children }), after: body.properties };
  // A new pool is filled first, so that no rule is moved to it while it is empty.
  const early = pools.filter(({ isNew }) => isNew && observed && !hasFailed(observed));
  const moves = [
    ...early.flatMap(({ fill }) => fill ?? []),
    ...(bodyChanges.length > 0 ? [whole] : []),
    ...pools.flatMap(({ isNew, fill }) => (isNew ? [] : (fill ?? []))),
    ...pools.flatMap(({ thin }) => thin ?? []),
  ];
  // An address that moves between pools may have to leave one before it joins the other.
  const next = moves.find(({ after }) => sharedMemberClashes(after).length === 0) ?? moves[0];
  return { changes: [...bodyChanges, ...pools.flatMap(({ change }) => change ?? [])], body, next };
}

function withoutMembers(children: Children): Children {
  const backendAddressPools = children.backendAddressPools?.map((pool) => ({
    ...pool,
    properties: { ...pool.properties, loadBalancerBackendAddresses: undefined },
  }));
  return { ...children, backendAddressPools };
}

function ownChanges(id: string, body: Balancer, observed: Balancer | undefined): Change[] {
  const tags = tagChanges(observed?.tags, body.tags);
  if (!observed) {
    const fields = [{ path: "location", to: body.location }, { path: "sku", to: body.sku?.name }, ...tags];
    return [{ action: "create", id, fields }];
  }
  const state: FieldChange[] = hasFailed(observed)
    ? [{ path: "provisioningState", from: provisioningState(observed), to: "Succeeded" }]
    : [];
  return state.length + tags.length > 0 ? [{ action: "update", id, fields: [...state, ...tags] }] : [];
}

/** A write, and the children as they would be after it. */
type Move = NonNullable<Draft["next"]> & { after: Children };

/** `fill` makes every change to the members, and `thin` only takes out the addresses that are leaving. */
type PoolDraft = { isNew: boolean; change?: Change; fill?: Move; thin?: Move };

function draftPool(id: string, pool: Child, observed: Balancer | undefined, removable: ReadonlySet<string>): PoolDraft {
  const live = findChild(observed, "backendAddressPools", pool.name);
  const isRemovable = (member: Child): boolean => removable.has(memberKey(pool, member));
  const { change, write } = planMembers(id, observed, pool.name, ipMembers(pool), isRemovable);
  if (!change || nicMembers(live).length > 0) return { isNew: !live, change };
  const move = (sent: Write, keys: string[]): Move => {
    const others = (observed?.properties.backendAddressPools ?? []).filter((other) => other !== live);
    return {
      write: sent,
      keys,
      after: { ...observed?.properties, backendAddressPools: [...others, sent.body as Child] },
    };
  };
  const creation: Write = { method: "PUT", id: change.id, body: writableChild("backendAddressPools", pool) };
  const fill = move(write ?? creation, keysOf({ name: "", properties: { backendAddressPools: [pool] } }));
  const staying = new Set(ipMembers(fill.write.body as Child).map(addressOf));
  const thinning = planMembers(id, observed, pool.name, [], (member) => !staying.has(addressOf(member))).write;
  return { isNew: !live, change, fill, thin: thinning && move(thinning, []) };
}

/** The ids of the children and IP members that `isForeign` picks by their key. */
export function foreignIds(id: string, observed: Balancer | undefined, isForeign: (key: string) => boolean): string[] {
  return listChildren(observed?.properties).flatMap(({ list, key, child }) => {
    const ownId = childId(id, list, child.name);
    if (isForeign(key)) return [ownId];
    return ipMembers(child).flatMap((member) => (isForeign(memberKey(child, member)) ? [memberId(ownId, member)] : []));
  });
}
