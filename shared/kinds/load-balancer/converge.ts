// Plans a load balancer that should exist, and is Trimtab's to write.

import { type Balancer, childKey, childLists, indexChildren, listChildren } from "../../arm/network/balancer.ts";
import { compareChild } from "../../arm/network/compare.ts";
import { ipMembers } from "../../arm/network/members.ts";
import { isBusy } from "../../arm/provisioning.ts";
import type { Member } from "../../graph/controller.ts";
import { annotationOf, driftAnnotation } from "../../model/manifest.ts";
import { desiredBalancer } from "./desired.ts";
import { type Draft, draft, foreignIds } from "./draft.ts";
import { clashes, explain, livePools, type Obstacle, stillInUse, unchangeable } from "./obstacles.ts";
import { isGenerated, keysOf, type Memory, memberKey } from "./ownership.ts";
import type { LoadBalancer } from "./schema.ts";

export type Course = Pick<Draft, "changes" | "next"> & {
  obstacles: Obstacle[];
  foreign: string[];
  /** Why something that left the spec is still there. */
  remark?: string;
  /** What is Trimtab's, whether or not `next` is sent. */
  owned: string[];
};

export type Situation = {
  id: string;
  member: Member<Memory>;
  observed: Balancer | undefined;
  owned: ReadonlySet<string>;
};

export type Existing = Situation & { observed: Balancer };

export function converge(situation: Situation, object: LoadBalancer): Course {
  const { id, observed, owned } = situation;
  const desired = desiredBalancer(object);
  const wanted = new Set(keysOf(desired));
  const pruned = object.spec.prune ? prunable(desired, observed) : [];
  const removable = new Set([...owned, ...pruned].filter((key) => !wanted.has(key)));
  const full = draft(id, desired, observed, removable);
  const course = {
    changes: full.changes,
    next: full.next,
    obstacles: [],
    foreign: foreignIds(id, observed, (key) => !wanted.has(key) && !removable.has(key)),
    ...(observed &&
      full.changes.length > 0 &&
      aroundObstacles({ ...situation, observed }, object, { desired, removable, full })),
  };
  const present = new Set(keysOf(observed));
  const kept = [...owned].filter((key) => present.has(key) || wanted.has(key) || course.obstacles.length > 0);
  // What someone else made is taken over only once the spec has landed, or undoing a refused edit would remove it.
  const landed = course.changes.length === 0 && !isBusy(observed);
  return { ...course, owned: [...kept, ...[...wanted].filter((key) => landed && present.has(key))] };
}

type Aim = { desired: Balancer; removable: Set<string>; full: Draft };

function aroundObstacles(
  situation: Existing,
  object: LoadBalancer,
  { desired, removable, full }: Aim,
): Partial<Omit<Course, "owned">> {
  const { id, member, observed, owned } = situation;
  const sparing = (obstacles: Obstacle[]): Draft => {
    const spared = new Set(obstacles.flatMap(({ keys }) => keys));
    return spared.size > 0
      ? draft(id, desired, observed, new Set([...removable].filter((key) => !spared.has(key))))
      : full;
  };
  const leaving = listChildren(observed.properties).filter(({ key }) => removable.has(key));
  // Undoing a refused edit takes away the pools that it filled.
  const occupied = member.force ? [] : livePools(leaving, (key) => member.refused && owned.has(key));
  const leantOn = stillInUse(leaving, full.body);
  const possible = sparing([...occupied, ...leantOn]);
  const mayChange = (key: string): boolean => owned.has(key) || member.adopt || object.spec.prune === true;
  const stoppers = [
    ...unchangeable(desired, observed, mayChange),
    ...occupied.filter(({ keys }) => keys.some((key) => owned.has(key))),
    ...clashes(desired, observed, possible.body),
  ];
  if (stoppers.length > 0) return { next: holdSteady(situation, desired), obstacles: stoppers };
  // What someone else leans on does not keep the spec from being Ready, since its author can do nothing about it.
  const remark = leantOn.length > 0 ? explain(leantOn) : undefined;
  return { changes: sparing(leantOn).changes, next: possible.next, obstacles: occupied, remark };
}

/** Tags are never pruned, since Azure Policy adds its own. Nor are the members of a pool that lists none. */
function prunable(desired: Balancer, observed: Balancer | undefined): string[] {
  const wanted = indexChildren(desired.properties);
  return listChildren(observed?.properties).flatMap(({ list, key, child }) => {
    if (isGenerated(observed, list)) return [];
    const listsMembers = wanted.get(key)?.child.properties.loadBalancerBackendAddresses !== undefined;
    return [key, ...(listsMembers ? ipMembers(child).map((member) => memberKey(child, member)) : [])];
  });
}

/**
 * While a spec cannot land, none of it is written, since half an edit could cut traffic. Drift from the last spec
 * that worked is still repaired, wherever nothing is in the way.
 */
function holdSteady({ id, member, observed, owned }: Existing, blocked: Balancer): Draft["next"] {
  if (!member.lastGood || annotationOf(member.object, driftAnnotation) === "report") return undefined;
  const [live, edited] = [indexChildren(observed.properties), indexChildren(blocked.properties)];
  const lastGood = desiredBalancer(member.lastGood as LoadBalancer);
  const isAlreadyEdited = (key: string): boolean => {
    const [now, wanted] = [live.get(key), edited.get(key)];
    if (!now || !wanted || now.list === "backendAddressPools") return false;
    return compareChild(now.list, wanted.child, now.child).length === 0;
  };
  let steady = only(lastGood, (key) => owned.has(key) && !isAlreadyEdited(key));
  for (;;) {
    const { body, next } = draft(id, steady, observed, new Set());
    const obstacles = [...unchangeable(steady, observed, (key) => owned.has(key)), ...clashes(steady, observed, body)];
    if (obstacles.length === 0) return next;
    const stuck = new Set(obstacles.flatMap(({ keys }) => keys));
    if (stuck.size === 0) return undefined;
    steady = only(steady, (key) => !stuck.has(key));
  }
}

function only(balancer: Balancer, keeps: (key: string) => boolean): Balancer {
  const lists = childLists.map((list) => [
    list,
    balancer.properties[list]?.filter(({ name }) => keeps(childKey(list, name))),
  ]);
  return { ...balancer, properties: Object.fromEntries(lists) };
}
