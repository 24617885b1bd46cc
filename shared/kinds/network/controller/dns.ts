import { isWithin, sameText } from "../../../arm/id.ts";
import type { Body } from "../../../arm/types/resource-type.ts";
import type { DesiredResource } from "../../../graph/controller.ts";
import { textAt } from "../../../model/json.ts";
import type { NetworkStatus } from "../../network-status.ts";
import type { Layout } from "../layout.ts";
import { linkResource, recordResource, zoneResource } from "../resources.ts";
import type { Context } from "./state.ts";

export const linksId = (zoneId: string): string => `${zoneId}/virtualNetworkLinks`;

export function listed(collection: string, { live }: Context): { id: string; body: Body }[] {
  return live.all().filter(({ id }) => isWithin(id, collection));
}

/** A record set has no tags, so its metadata proves a creation whose reply was lost. */
function isOwnRecord(body: Body | undefined, { root }: Context): boolean {
  return textAt(body, "properties", "metadata", "trimtab") === root.identity;
}

/** Such a record has to go too, if the Network was deleted or its zone renamed before the record was seen. */
export function unwantedRecords(wantedId: string | undefined, context: Context): Omit<DesiredResource, "owner">[] {
  const { live, inventory } = context;
  return live
    .all()
    .filter(({ id, body }) => /\/A\/[^/]+$/i.test(id) && isOwnRecord(body, context))
    .filter(({ id }) => !inventory.owns(id) && !sameText(id, wantedId))
    .map(({ id }) => ({ id, mode: "absent", adopt: true }));
}

/** A zone that exists is used as it is, and so is any link from it to a network, of which Azure allows one. */
export function declarePrivateDns(
  layout: Layout,
  { apiServer }: NetworkStatus,
  context: Context,
): Omit<DesiredResource, "owner">[] {
  const { zone, vnet } = layout;
  const { root, live, inventory } = context;
  if (!zone || !apiServer) return [];
  const links = [vnet, ...layout.peers].flatMap(({ id: vnetId }) => {
    const link = linkResource(layout, zone.id, vnetId);
    const found = listed(linksId(zone.id), context).find(({ body }) =>
      sameText(textAt(body, "properties", "virtualNetwork", "id"), vnetId),
    );
    if (!found) return vnetId === vnet.id || live.get(vnetId) ? link : [];
    return sameText(found.id, link.id) && (inventory.owns(link.id) || root.adopt) ? link : [];
  });
  const isProven = isOwnRecord(live.get(zone.recordId), context);
  const initial = { properties: { metadata: { trimtab: root.identity } } };
  // Adoption is for Trimtab's own zone. One in another group is the organisation's, and is never deleted.
  const isBeside = sameText(zone.id.split("/")[4], layout.resourceGroup);
  return [
    { ...zoneResource(layout, zone.id), mode: "shared", adopt: root.adopt && isBeside },
    ...links,
    { ...recordResource(zone, apiServer.address), initial, adopt: root.adopt || isProven },
  ];
}
