// Where private link services are looked for. A load balancer does not say which are on its frontends.

import { collectionId, collectionOf, type Group, parseArmId } from "../../../arm/id.ts";
import type { Ref } from "../../../arm/network/balancer.ts";
import { isPrivateLinkId, privateLinkType } from "../../../arm/network/private-link.ts";
import type { Network } from "../../../arm/network/virtual-network.ts";
import type { PlanContext, Reads } from "../../../graph/controller.ts";
import type { Snapshot } from "../../../graph/snapshot.ts";
import { listAt } from "../../../model/json.ts";
import type { Intent } from "../service/intent.ts";
import { privateLinkId } from "../service/private-link/intent.ts";
import type { ClusterSettings } from "../settings.ts";
import { mayMoveToAddresses } from "./pool-choice.ts";
import type { State } from "./state.ts";

export function privateLinkReads(
  services: { key: string; intents: Intent[] }[],
  settings: ClusterSettings,
  context: PlanContext<State>,
): Required<Reads> {
  const { inventory, children, live } = context;
  const ownedBy = (key: string): string[] => inventory.ownedBy(key).filter(isPrivateLinkId);
  const asked = services.flatMap(({ key, intents }) =>
    intents.flatMap(({ privateLink, families }) => (privateLink ? { key, privateLink, families } : [])),
  );
  const unmade = asked.filter(({ key }) => ownedBy(key).length === 0);
  return {
    // A list can lack one, and a creation must not replace it.
    get: unmade.map(({ privateLink, families }) => privateLinkId(privateLink, families[0]?.frontendName ?? "")),
    list: [
      ...asked.map(({ privateLink }) => collectionId(privateLink.group, privateLinkType)),
      // The other Services' count towards the load balancer's limit.
      ...(unmade.length > 0 ? children.flatMap(({ key }) => ownedBy(key).map(collectionOf)) : []),
      ...(mayMoveToAddresses(context) ? anyonesPrivateLinks(settings, live) : []),
    ],
  };
}

/** The Cluster's own groups, and those with a NIC in its network that is named as Azure names a private link's. */
export function anyonesPrivateLinks(settings: ClusterSettings, live: Snapshot): string[] {
  const attached = (live.get<Network>(settings.vnetId)?.properties.subnets ?? [])
    .flatMap((subnet) => listAt<Ref>(subnet, "properties", "ipConfigurations"))
    .flatMap(({ id }) => (/\/networkInterfaces\/[^/]+\.nic\./i.test(id) ? id : []));
  const groups: Group[] = [settings.balancerIds.internal, ...attached].flatMap((id) => parseArmId(id) ?? []);
  return [settings.group, settings.privateLinkGroup, ...groups].map((group) => collectionId(group, privateLinkType));
}
