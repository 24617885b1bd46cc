// A deletion removes nothing while anything uses the network: its users rely on the rules, routes, peerings and names too.
import { resourceOf, sameText, typeOf } from "../../../arm/id.ts";
import { resourceTypeOf } from "../../../arm/types/index.ts";
import type { Blocker, Reads } from "../../../graph/controller.ts";
import { blocked, nameOf, unreadableBlocker } from "../../../graph/messages.ts";
import { listAt } from "../../../model/json.ts";
import { linksId, listed } from "./dns.ts";
import type { Context } from "./state.ts";
import { liveSubnets } from "./subnets.ts";

const isType = (id: string, type: string): boolean =>
  id === resourceOf(id) && sameText(typeOf(id), `Microsoft.Network/${type}`);

const recordsId = (zoneId: string): string => `${zoneId}/ALL`;

/** The first user of each thing that would go. */
function usersOf(context: Context): { id: string; user: string }[] {
  const { root, live, inventory } = context;
  return inventory.ownedBy(root.key).flatMap((id) => {
    const body = live.get(id);
    const attached = body ? resourceTypeOf(id).usedBy(body) : [];
    const subnets = isType(id, "virtualNetworks") ? liveSubnets(id, context) : [];
    const all = [{ id, user: attached.find((user) => !inventory.owns(user)) }, ...subnets];
    return all.flatMap(({ id, user }) => (user ? { id, user } : []));
  });
}

function zonesOf({ root, inventory }: Context): string[] {
  return inventory.ownedBy(root.key).filter((id) => isType(id, "privateDnsZones"));
}

export function deletionReads(context: Context): Reads {
  const get = usersOf(context).map(({ user }) => resourceOf(user));
  return { get, list: zonesOf(context).flatMap((id) => [linksId(id), recordsId(id)]) };
}

export function deletionBlockers(context: Context): Blocker[] {
  const { live } = context;
  const inUse = usersOf(context).map(({ id, user }) => {
    const holder = resourceOf(user);
    // ARM's back-reference can outlive its user by a moment.
    if (live.wasRead(holder) && !live.get(holder))
      return blocked("InUse", `waiting for Azure to detach ${user}`, undefined, { transient: true });
    const remedy = "nothing is removed until that is gone; remove it, or delete with --orphan to leave all as it is";
    return blocked("InUse", `${nameOf(id)} is still used by ${user}`, remedy, { awaits: holder });
  });
  const lists = zonesOf(context).flatMap((id) => [linksId(id), recordsId(id)]);
  const unread = lists.flatMap((id) => unreadableBlocker(live, id) ?? []);
  return [...inUse.sort((a, b) => Number(a.transient ?? 0) - Number(b.transient ?? 0)), ...unread];
}

/** Azure would delete other people's routes and records along with their table or zone. */
export function holdsForeign(id: string, context: Context): boolean {
  const { live, inventory } = context;
  if (isType(id, "routeTables")) return listAt(live.get(id), "properties", "routes").length > 0;
  if (!isType(id, "privateDnsZones")) return false;
  const inside = [...listed(linksId(id), context), ...listed(recordsId(id), context)];
  return inside.some(({ body }) => !/\/SOA$/i.test(String(body.type)) && !inventory.owns(String(body.id)));
}
