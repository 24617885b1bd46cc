// The private link services of Services. A frontend has at most one, which the Services on that frontend share.

import { armId, groupId, isWithin, lastSegment, sameText } from "../../../arm/id.ts";
import { frontendsOf, isPrivateLinkId, type PrivateLink } from "../../../arm/network/private-link.ts";
import { tagValue } from "../../../arm/tags.ts";
import { networkPoliciesId } from "../../../arm/types/network.ts";
import { privateLinkService } from "../../../arm/types/private-link-service.ts";
import type { Body } from "../../../arm/types/resource-type.ts";
import type { Blocker, DesiredResource } from "../../../graph/controller.ts";
import { lastingFailure } from "../../../graph/retries.ts";
import { groupBy } from "../../../model/collections.ts";
import { textAt } from "../../../model/json.ts";
import { qualifiedName } from "../service/names.ts";
import {
  type PrivateLinkIntent,
  privateLinkBody,
  privateLinkId,
  privateLinkTagNames,
} from "../service/private-link/intent.ts";
import { frontendIdOf, type Placement } from "./place.ts";
import { conflictOver, ipPoolOn, linkBlocker } from "./private-link-checks.ts";
import type { ClusterView } from "./view.ts";

/** A Service that asks for a private link service. */
export type Sharer = { placement: Placement; intent: PrivateLinkIntent; frontendId: string };

/** The private link service of one frontend. */
export type Link = {
  id: string;
  sharers: [Sharer, ...Sharer[]];
  /** Whose annotations it follows. With none, it keeps the settings that it has. */
  lead: Sharer | undefined;
  /** The one that is on the frontend now. */
  live: PrivateLink | undefined;
  /** One that has to go first: Azure cannot rename one, or move it to another group or frontend. */
  replaces: PrivateLink | undefined;
};

export type PrivateLinks = {
  resources: DesiredResource[];
  blockers: (Blocker & { owner: string })[];
  /** By the key of each of its Services. */
  links: Map<string, Link>;
};

const policyBody: Body = { properties: { privateLinkServiceNetworkPolicies: "Disabled" } };

export function declarePrivateLinks(placements: Placement[], view: ClusterView): PrivateLinks {
  const sharers = placements.flatMap((placement): Sharer[] => {
    const intent = placement.intent.privateLink;
    const frontend = intent && placement.frontends.find(({ want }) => want.family === "IPv4");
    return intent && frontend ? [{ placement, intent, frontendId: frontendIdOf(placement, frontend) }] : [];
  });
  const all = [...groupBy(sharers, ({ frontendId }) => armId(frontendId)).values()]
    .map((those) => linkOf(those as Link["sharers"], view))
    .sort((a, b) => Number(b.live !== undefined) - Number(a.live !== undefined));
  const result: PrivateLinks = { resources: [], blockers: [], links: new Map() };
  const granted: Link[] = [];
  for (const link of all) {
    const common = linkBlocker(link, granted, view);
    if (!common) granted.push(link);
    for (const sharer of link.sharers) {
      const { key: owner } = sharer.placement.service;
      const blocker = common ?? (differsFromLead(sharer, link, view) ? conflictOver(link) : undefined);
      if (blocker) result.blockers.push({ ...blocker, id: link.id, owner });
      else result.links.set(owner, link);
      result.resources.push(...(blocker ? keptBy(owner, view) : declareFor(sharer, link, view)));
    }
  }
  return result;
}

function linkOf(sharers: Link["sharers"], view: ClusterView): Link {
  const [first] = sharers;
  const { frontendId } = first;
  const live = view.privateLinks.find((link) => frontendsOf(link).some((id) => sameText(id, frontendId)));
  const lead = live ? leadOf(live, sharers, view) : (sharers.find(({ intent }) => intent.isConfigured) ?? first);
  const id = live && !(lead && asksForAnother(lead.intent, live, view)) ? live.id : idFor(lead ?? first, live);
  const replaces = live
    ? sameText(live.id, id)
      ? undefined
      : live
    : view.privateLinks.find((link) => sameText(link.id, id));
  return { id, sharers, lead, live, replaces };
}

function idFor({ intent, frontendId }: Sharer, live: PrivateLink | undefined): string {
  return privateLinkId({ ...intent, name: intent.name ?? live?.name }, lastSegment(frontendId));
}

/** The Service that its tag names, for as long as that has it. Then the first that has settings of its own. */
function leadOf(live: PrivateLink, sharers: Sharer[], { inventory, children }: ClusterView): Sharer | undefined {
  const named = tagValue(live.tags, privateLinkTagNames.owner);
  const holders = inventory.ownersOf(live.id);
  const isResting = children.some(
    ({ key, held, object }) => held && holders.includes(key) && qualifiedName(object) === named,
  );
  const tagged = sharers.find(({ placement }) => placement.service.name === named);
  return tagged ?? (isResting ? undefined : sharers.find(({ intent }) => intent.isConfigured));
}

/** Only an annotation moves it. Without one it keeps its name and its group, and with them its alias. */
function asksForAnother({ name, group }: PrivateLinkIntent, live: PrivateLink, { settings }: ClusterView): boolean {
  const namesGroup = !sameText(group.resourceGroup, settings.privateLinkGroup.resourceGroup);
  return (name !== undefined && !sameText(name, live.name)) || (namesGroup && !isWithin(live.id, groupId(group)));
}

function bodyFor({ intent, frontendId, placement }: Sharer, { id }: Link, { settings }: ClusterView): Body {
  return privateLinkBody(intent, { name: lastSegment(id), frontendId, service: placement.service.name, settings });
}

function differsFromLead(sharer: Sharer, link: Link, view: ClusterView): boolean {
  if (sharer === link.lead || !sharer.intent.isConfigured) return false;
  const [own, theirs] = [bodyFor(sharer, link, view), link.lead ? bodyFor(link.lead, link, view) : (link.live ?? {})];
  const isOtherName = !sameText(sharer.intent.name ?? lastSegment(link.id), lastSegment(link.id));
  return isOtherName || privateLinkService.diff(own, theirs, new Set()).length > 0;
}

/** A blocked Service goes on owning what it has. */
function keptBy(owner: string, { inventory, live }: ClusterView): DesiredResource[] {
  const ids = inventory.ownedBy(owner).filter((id) => isPrivateLinkId(id) && live.get(id));
  return ids.map((id) => ({ id, owner, secondary: true, isolated: true }));
}

function declareFor({ placement }: Sharer, link: Link, view: ClusterView): DesiredResource[] {
  const { id, lead, live, replaces } = link;
  const { service, balancer } = placement;
  // A refusal leaves the Service's address serving, and never sends an edit of the Cluster back.
  const common = { owner: service.key, secondary: true, isolated: true };
  if (replaces) return [];
  if (!lead) return [{ ...common, id, adopt: true }];
  const { location, ...body } = bodyFor(lead, link, view);
  const desired = { ...common, id, body, initial: { location }, adopt: live !== undefined };
  if (live) return [desired];
  const { subnetId } = lead.intent;
  const isDisabled = sameText(
    textAt(view.live.get(subnetId), "properties", "privateLinkServiceNetworkPolicies"),
    "Disabled",
  );
  const pending = ipPoolOn(balancer) !== undefined;
  if (isDisabled) return [{ ...desired, pending }];
  const policy: DesiredResource = { ...common, id: networkPoliciesId(subnetId), mode: "merged", body: policyBody };
  return lastingFailure(policy, service.owner, view) ? [policy] : [policy, { ...desired, pending, after: [policy.id] }];
}
