// Plans the end of a load balancer that is Trimtab's.

import { describeChild, type ListedChild, listChildren } from "../../arm/network/balancer.ts";
import { diffChildren } from "../../arm/network/compare.ts";
import { mergeBalancer } from "../../arm/network/merge.ts";
import type { Change } from "../../model/change.ts";
import type { Course, Existing } from "./converge.ts";
import { specOf } from "./desired.ts";
import { draft, foreignIds } from "./draft.ts";
import { livePools, type Obstacle, stillInUse } from "./obstacles.ts";
import { isGenerated } from "./ownership.ts";

/** Deletes the whole if all in it is ours. Otherwise takes out what is ours and no one else depends on. */
export function remove(situation: Existing): Course {
  const { id, member, observed, owned } = situation;
  const children = listChildren(observed.properties);
  const { prune } = specOf(member.object);
  const mine = children.filter(({ list, key }) => owned.has(key) || (prune && !isGenerated(observed, list)));
  const occupied = member.force ? [] : livePools(mine, (key) => owned.has(key));
  if (mine.length < children.length || occupied.length > 0) return withdraw(situation, mine, occupied);
  const keys = children.map(({ key }) => key);
  return {
    changes: [deletion(id), ...diffChildren(id, observed, {}, keys)],
    next: { write: { method: "DELETE", id, ifMatch: observed.etag }, keys: [] },
    obstacles: [],
    foreign: [],
    owned: [...owned],
  };
}

function deletion(id: string): Change {
  return { action: "delete", id, fields: [] };
}

function withdraw({ id, observed, owned }: Existing, mine: ListedChild[], occupied: Obstacle[]): Course {
  const leaving = new Set(mine.map(({ key }) => key));
  const obstacles = [...occupied, ...stillInUse(mine, mergeBalancer(observed, {}, leaving))];
  const spare = ({ keys }: Obstacle): boolean => keys.every((key) => leaving.delete(key));
  obstacles.forEach(spare);
  const last = lastFrontend(listChildren(observed.properties), leaving);
  last.forEach(spare);
  obstacles.push(...last);

  // The pools that stay are named without members, so that ours are taken out of them.
  const pools = mine.filter(({ list, key }) => list === "backendAddressPools" && !leaving.has(key));
  const backendAddressPools = pools.map(({ child }) => ({ name: child.name, properties: {} }));
  const members = [...owned].filter((key) => pools.some((pool) => key.startsWith(`${pool.key}/`)));
  const rest = { name: observed.name, properties: { backendAddressPools } };
  const { changes, next } = draft(id, rest, observed, new Set([...leaving, ...members]));
  return {
    changes: obstacles.length > 0 ? [deletion(id), ...changes] : changes,
    next,
    obstacles,
    foreign: foreignIds(id, observed, (key) => !owned.has(key) && !leaving.has(key)),
    owned: [...owned],
  };
}

/** Azure refuses a load balancer without a frontend. */
function lastFrontend(children: ListedChild[], leaving: ReadonlySet<string>): Obstacle[] {
  const frontends = children.filter(({ list }) => list === "frontendIPConfigurations");
  const [first] = frontends;
  if (!first || !frontends.every(({ key }) => leaving.has(key))) return [];
  const message = `${describeChild(first)} stays, since it is the last and other people's things are left`;
  return [{ reason: "InUse", field: "spec.frontendIPConfigurations", message, keys: [first.key] }];
}
