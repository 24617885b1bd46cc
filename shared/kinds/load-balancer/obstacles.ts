// What, in Azure as it stands, is in the way of a spec that is sound in itself.
import { sameLocation } from "../../arm/id.ts";
import {
  type Balancer,
  type ChildKey,
  describeChild,
  indexChildren,
  type ListedChild,
  listChildren,
} from "../../arm/network/balancer.ts";
import { compareChild } from "../../arm/network/compare.ts";
import { ipMembers, nicMembers } from "../../arm/network/members.ts";
import { usersOf } from "../../arm/network/references.ts";
import { concerns, type Refusal, refusals } from "../../arm/network/refusals.ts";
import { quoted } from "../../model/cause.ts";
import { textAt } from "../../model/json.ts";
import { childPath } from "./check.ts";
import { memberKey } from "./ownership.ts";

/** `keys` names the children that cannot be written, or cannot be removed. */
export type Obstacle = { reason: string; field: string; message: string; keys: ChildKey[] };

const memberList = "loadBalancerBackendAddresses";
const mostExplained = 3;

export function explain(obstacles: Obstacle[]): string {
  const more = obstacles.length > mostExplained ? ` (and ${obstacles.length - mostExplained} more)` : "";
  const told = obstacles.slice(0, mostExplained).map(({ message }) => message);
  return told.join(". Also, ") + more;
}

/** An existing load balancer differs in what only replacing it could change. */
export function mismatch(desired: Balancer, observed: Balancer): Omit<Obstacle, "keys"> | undefined {
  const fixed = (of: Balancer): Record<string, string | undefined> => ({
    location: of.location,
    edgeZone: textAt(of, "extendedLocation", "name"),
    sku: `${of.sku?.name ?? "Basic"} ${of.sku?.tier ?? "Regional"}`,
  });
  const [wanted, live] = [fixed(desired), fixed(observed)];
  const name = Object.keys(wanted).find((field) => !sameLocation(wanted[field], live[field]));
  if (!name) return undefined;
  const differs = `a load balancer of this name already exists with the ${name} ${quoted(live[name])}`;
  const message = `${differs}, not ${quoted(wanted[name])}; delete this object, and apply one that matches with --adopt`;
  return { reason: "Immutable", field: `spec.${name}`, message };
}

/** Desired children that exist, and may not or cannot be changed. */
export function unchangeable(desired: Balancer, observed: Balancer, mayChange: (key: string) => boolean): Obstacle[] {
  const live = indexChildren(observed.properties);
  return listChildren(desired.properties).flatMap((wanted): Obstacle[] => {
    const { list, key, child } = wanted;
    const found = live.get(key)?.child;
    if (!found) return [];
    const obstacle = (reason: string, property: string, message: string): Obstacle[] => [
      { reason, field: childPath(desired, wanted, property), message, keys: [key] },
    ];
    const taken = (what: string): string =>
      `someone else made ${what}, with other settings; use another name, or apply with --adopt to take it over`;
    const fields = compareChild(list, child, found);
    if (fields.length > 0 && !mayChange(key)) return obstacle("NotOwned", "name", taken(describeChild(wanted)));
    if (fields.some(({ path }) => path === "zones")) {
      const message = `Azure cannot change the zones of ${describeChild(wanted)}; add a frontend with another name`;
      return obstacle("Immutable", "zones", message);
    }
    const members = new Map(ipMembers(found).map((member) => [memberKey(child, member), member]));
    const theirs = ipMembers(child).find((member) => {
      const other = members.get(memberKey(child, member));
      return other && !mayChange(memberKey(child, member)) && compareChild(memberList, member, other).length > 0;
    });
    if (theirs)
      return obstacle("NotOwned", memberList, taken(`member ${quoted(theirs.name)} of ${describeChild(wanted)}`));
    if (ipMembers(child).length === 0 || nicMembers(found).length === 0) return [];
    const message = `${describeChild(wanted)} has NIC members, and Azure does not mix them with addresses; use another pool`;
    return obstacle("PoolHasNicMembers", memberList, message);
  });
}

/** Pools that would go with members in them. `spared` picks the IP members that do not count. */
export function livePools(leaving: ListedChild[], spared: (key: string) => boolean): Obstacle[] {
  return leaving.flatMap((pool): Obstacle[] => {
    const addresses = ipMembers(pool.child).filter((member) => !spared(memberKey(pool.child, member)));
    const count = nicMembers(pool.child).length + addresses.length;
    if (count === 0) return [];
    const message = `${describeChild(pool)} still has ${count} live member${count > 1 ? "s" : ""}; take them out first, or use --force`;
    return [{ reason: "PoolHasMembers", field: "spec.backendAddressPools", message, keys: [pool.key] }];
  });
}

/** Children that would go while something in `body` still points at them. */
export function stillInUse(leaving: ListedChild[], body: Balancer): Obstacle[] {
  const users = usersOf(body.properties);
  return leaving.flatMap((listed): Obstacle[] => {
    const [user] = users.get(listed.key) ?? [];
    if (!user) return [];
    const message = `${describeChild(listed)} stays while someone else's ${describeChild(user)} uses it; change or remove that`;
    return [{ reason: "InUse", field: `spec.${listed.list}`, message, keys: [listed.key] }];
  });
}

/** Why Azure would refuse `body`, where desired children meet other people's. What it already holds, it accepts. */
export function clashes(desired: Balancer, observed: Balancer, body: Balancer): Obstacle[] {
  const ours = indexChildren(desired.properties);
  const found = refusals(body).filter((refusal) => concerns(refusal, ours) || refusal.reason === "FieldValueTooMany");
  if (found.length === 0) return [];
  const signature = ({ child, other, field }: Refusal): string => [child?.key, other?.key, field].join();
  const accepted = new Set(refusals(observed).map(signature));
  return found.flatMap((refusal): Obstacle[] => {
    const { child, other, field, message } = refusal;
    if (!child || accepted.has(signature(refusal))) return [];
    const mine = ours.get(child.key) ?? ours.get(other?.key ?? "");
    const keys = [child.key, other?.key ?? ""].filter((key) => ours.has(key));
    const path = mine ? childPath(desired, mine, mine.key === child.key ? field : "") : `spec.${child.list}`;
    const whose = ours.has(child.key) ? "" : "someone else's ";
    return [{ reason: "Conflict", field: path, message: `${whose}${describeChild(child)}: ${message}`, keys }];
  });
}
