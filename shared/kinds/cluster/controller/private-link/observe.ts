// Lists the places where private link services may be, since a load balancer does not reference them.

import {
  collectionId,
  collectionOf,
  type Group,
  groupId,
  isWithin,
  lastSegment,
  parseArmId,
  resourceOf,
  sameText,
} from "../../../../arm/id.ts";
import type { Ref } from "../../../../arm/network/balancer.ts";
import { isPrivateLinkId, privateLinkType } from "../../../../arm/network/private-link.ts";
import type { Network } from "../../../../arm/network/virtual-network.ts";
import { isNetworkPoliciesId } from "../../../../arm/types/virtual-network.ts";
import type { PlanContext, Reads } from "../../../../graph/controller.ts";
import type { Snapshot } from "../../../../graph/snapshot.ts";
import { listAt } from "../../../../model/json.ts";
import type { ServiceIntent } from "../../service/intent.ts";
import { privateLinkId } from "../../service/private-link/body.ts";
import type { ClusterSettings } from "../../settings.ts";
import { mayMoveToAddresses } from "../pools/migration.ts";
import type { ClusterState } from "../state.ts";

export function privateLinkReads(
  services: { key: string; intents: ServiceIntent[] }[],
  settings: ClusterSettings,
  context: PlanContext<ClusterState>,
): Required<Reads> {
  const { inventory, root, children, live } = context;
  const ownedBy = (key: string): string[] => inventory.ownedBy(key).filter(isPrivateLinkId);
  const asked = services.flatMap(({ key, intents }) =>
    intents.flatMap(({ privateLink, families }) => (privateLink ? { key, privateLink, families } : [])),
  );
  const toCreate = asked.flatMap(({ key, privateLink, families }) => {
    const owned = ownedBy(key);
    const { name, group, hasOwnGroup } = privateLink;
    const isAsked = (id: string): boolean =>
      sameText(lastSegment(id), name ?? lastSegment(id)) && (!hasOwnGroup || isWithin(id, groupId(group)));
    const current = owned.map(lastSegment)[0];
    const id = privateLinkId({ ...privateLink, name: name ?? current }, families[0]?.frontendName ?? "");
    return owned.some(isAsked) ? [] : { id, group: groupId(group) };
  });
  const isCreating = toCreate.length > 0;
  // The Cluster sees an orphaned Service's write of a subnet's policy through, so it has to know how that ended.
  const policies = [root, ...children.filter(({ goal }) => goal === "orphaned")].flatMap(({ key }) =>
    root.goal === "orphaned" ? [] : [...inventory.of(key).values()].filter(({ id }) => isNetworkPoliciesId(id)),
  );
  return {
    get: [
      ...policies.map(({ id }) => resourceOf(id)),
      // ARM's lists can be incomplete, so each is read directly before it is created, to avoid overwriting it.
      ...toCreate.map(({ id }) => id),
      ...toCreate.flatMap(({ group }) => (sameText(group, groupId(settings.group)) ? [] : group)),
    ],
    list: [
      ...asked.map(({ privateLink }) => collectionId(privateLink.group, privateLinkType)),
      // Any other may be on the same frontend, and counts towards the load balancer's limit.
      ...(isCreating ? children.flatMap(({ key }) => ownedBy(key).map(collectionOf)) : []),
      ...(isCreating || mayMoveToAddresses(context) ? privateLinkCollections(settings, live) : []),
    ],
  };
}

/** Lists the Cluster's groups, and each group with a NIC in its network named `NAME.nic.GUID`, as a private link's is. */
export function privateLinkCollections(settings: ClusterSettings, live: Snapshot): string[] {
  const attached = (live.get<Network>(settings.vnetId)?.properties.subnets ?? [])
    .flatMap((subnet) => listAt<Ref>(subnet, "properties", "ipConfigurations"))
    .flatMap(({ id }) => (/\/networkInterfaces\/[^/]+\.nic\./i.test(id) ? id : []));
  const groups: Group[] = [settings.balancerIds.internal, ...attached].flatMap((id) => parseArmId(id) ?? []);
  return [settings.group, settings.privateLinkGroup, ...groups].map((group) => collectionId(group, privateLinkType));
}
