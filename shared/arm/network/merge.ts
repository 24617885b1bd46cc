import { sameText } from "../id.ts";
import { type Balancer, type Child, type ChildKey, type Children, childKey, childLists } from "./balancer.ts";
import { compareChild, settingsOf } from "./compare.ts";
import { knownFields, type Part, readOnlyFields } from "./fields.ts";

function without<T extends object>(source: T, names: readonly string[]): T {
  const kept = Object.entries(source).filter(
    ([name, value]) => value !== undefined && value !== null && !names.includes(name),
  );
  return Object.fromEntries(kept) as T;
}

/** The members of a pool that were added by address. ARM lists those that a NIC added among them, without an address. */
export function ipMembers(pool: Child | undefined): Child[] {
  const members = pool?.properties?.loadBalancerBackendAddresses ?? [];
  return members.filter(({ properties }) => properties?.ipAddress || !properties?.networkInterfaceIPConfiguration);
}

/** A child as it may be sent back: all of it but what is read-only. */
export function writableChild(part: Part, child: Child): Child {
  const properties = without(settingsOf(part, child), ["provisioningState", ...(readOnlyFields[part] ?? [])]);
  if (part === "backendAddressPools") {
    // ARM is said to ignore these in a load balancer's body. Sending them back is safe even if it does not.
    const members = ipMembers(child).map((member) => writableChild("loadBalancerBackendAddresses", member));
    if (members.length > 0) properties.loadBalancerBackendAddresses = members;
    else delete properties.loadBalancerBackendAddresses;
  }
  return { ...without(child, ["etag", "type"]), properties };
}

/** `observed`, changed only in the fields where it differs from `desired`. */
function mergeChild(part: Part, desired: Child, observed: Child | undefined): Child {
  if (!observed) return writableChild(part, desired);
  const merged = writableChild(part, observed);
  const wanted = settingsOf(part, desired);
  for (const { path } of compareChild(part, desired, observed)) {
    if (path === "zones") merged.zones = desired.zones;
    else merged.properties[path] = wanted[path] ?? knownFields[part][path]?.default;
  }
  return writableChild(part, merged);
}

/** Existing children keep their place, and new ones go last. */
export function mergeList(
  part: Part,
  observed: Child[],
  desired: Child[],
  isRemovable: (child: Child) => boolean,
): Child[] {
  const waiting = new Map(desired.map((child) => [child.name.toLowerCase(), child]));
  const kept = observed.flatMap((live): Child[] => {
    const wanted = waiting.get(live.name.toLowerCase());
    waiting.delete(live.name.toLowerCase());
    if (wanted) return [mergeChild(part, wanted, live)];
    return isRemovable(live) ? [] : [writableChild(part, live)];
  });
  return [...kept, ...[...waiting.values()].map((child) => writableChild(part, child))];
}

/**
 * The body of a PUT that adds or corrects `desired`, drops those of `removable` that are not desired, and keeps all
 * else. `base` is the load balancer as read, or `{name, location, sku, properties: {}}` for a new one.
 */
export function mergeBalancer(base: Balancer, desired: Children, removable: Iterable<ChildKey> = []): Balancer {
  const leaving = new Set(removable);
  const properties = without(base.properties, ["provisioningState", "resourceGuid"]);
  for (const list of childLists) {
    // Every list is sent, since reports differ on what a missing one means. Basic has no outbound rules.
    if (list === "outboundRules" && sameText(base.sku?.name, "Basic") && !desired[list]?.length) continue;
    const isRemovable = (child: Child): boolean => leaving.has(childKey(list, child.name));
    properties[list] = mergeList(list, base.properties[list] ?? [], desired[list] ?? [], isRemovable);
  }
  return { ...without(base, ["etag", "type", "systemData"]), properties };
}
