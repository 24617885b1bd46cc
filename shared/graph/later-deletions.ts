// Finds the deletions that a plan leads to but does not hold. Machines leave a pool only after its last rule has gone,
// so until then the pool, its load balancer and the last frontend's public IP all look as if they had to stay.
import { armId } from "../arm/id.ts";
import type { Change } from "../model/change.ts";
import { addToGroup } from "../model/collections.ts";
import type { Graph } from "./fallback.ts";
import { prune } from "./prune.ts";

export function laterDeletionsOf(graph: Graph): Map<string, Change[]> {
  const { declarations, composition, context, removals, rejections } = graph;
  const deletions = new Map<string, Change[]>();
  const detached = new Set(removals.length > 0 ? composition.detachedWhenUnused?.().map(armId) : []);
  if (detached.size === 0) return deletions;
  const listed = new Set(removals.map(({ key }) => key));
  const later = prune(declarations, composition, context, ({ key }) => rejections.has(key), detached);
  for (const { key, member, change } of later.removals) {
    if (change && !listed.has(key)) addToGroup(deletions, member, change);
    listed.add(key);
  }
  return deletions;
}
