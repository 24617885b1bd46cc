// Removing a private link service cuts off other people's private endpoints, so that has to be asked for.

import { armId, lastSegment } from "../../../arm/id.ts";
import { connectionsOf, cutOff, isApproved, type PrivateLink } from "../../../arm/network/private-link.ts";
import type { Blocker, DesiredResource, Owner } from "../../../graph/controller.ts";
import { blocked } from "../../../graph/messages.ts";
import { fieldOf, plsAnnotation } from "../service/annotations.ts";
import type { ClusterView } from "./view.ts";

export type LinkRemovals = {
  resources: DesiredResource[];
  blockers: (Blocker & { owner: string })[];
  /** By the key of a Service. */
  outages: Map<string, string[]>;
};

/** `declared` are the resources that are wanted. A Service in `isBlocked` is about to be planned again. */
export function removePrivateLinks(
  declared: DesiredResource[],
  isBlocked: (key: string) => boolean,
  { privateLinks, children, inventory }: ClusterView,
): LinkRemovals {
  const wanted = new Set(declared.map(({ id }) => armId(id)));
  const removals: LinkRemovals = { resources: [], blockers: [], outages: new Map() };
  for (const link of privateLinks.filter(({ id }) => !wanted.has(armId(id)))) {
    const keys = inventory.ownersOf(link.id);
    const owners = children.filter(({ key }) => keys.includes(key));
    if (
      owners.some(
        ({ key, held, frozen, followsRoot }) => held || isBlocked(key) || (frozen && !followsRoot && keys.length > 1),
      )
    )
      continue;
    for (const owner of owners) remove(link, owner, removals);
  }
  return removals;
}

function remove(link: PrivateLink, { key: owner, goal, force }: Owner, removals: LinkRemovals): void {
  const connections = connectionsOf(link);
  const approved = connections.filter(isApproved).length;
  const message = cutOff(lastSegment(link.id), approved);
  if (approved > 0 && goal === "present" && !force) {
    const remedy = "undo this change, or reject those connections in Azure, or apply with --force";
    const field = fieldOf(plsAnnotation.create);
    removals.blockers.push({ ...blocked("PrivateLinkInUse", message, remedy, { field }), owner });
    return;
  }
  if (approved > 0) removals.outages.set(owner, [...(removals.outages.get(owner) ?? []), message]);
  // Azure refuses to delete one that has connections.
  for (const { name } of connections)
    removals.resources.push({ id: `${link.id}/privateEndpointConnections/${name}`, owner, mode: "absent" });
}
