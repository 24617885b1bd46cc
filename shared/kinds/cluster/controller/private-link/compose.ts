// The private link services of Services. A frontend has at most one, which the Services on that frontend share.

import { armId, lastSegment, sameText } from "../../../../arm/id.ts";
import { isPrivateLinkId } from "../../../../arm/network/private-link.ts";
import { hasFailed } from "../../../../arm/provisioning.ts";
import { withPossibleNat } from "../../../../arm/types/private-link-service.ts";
import type { Body } from "../../../../arm/types/resource-type.ts";
import { isNetworkPoliciesId, networkPoliciesId } from "../../../../arm/types/virtual-network.ts";
import { ownersIn } from "../../../../graph/context.ts";
import type { Blocker, DesiredResource } from "../../../../graph/controller.ts";
import { isChanging } from "../../../../graph/nodes.ts";
import { lastingFailure } from "../../../../graph/retries.ts";
import { groupBy } from "../../../../model/collections.ts";
import { textAt } from "../../../../model/json.ts";
import type { ClusterView } from "../cluster-view.ts";
import { type DesiredService, frontendIdOf } from "../frontends.ts";
import { type DesiredLink, desiredLink, differencesFrom, type LinkUser } from "./desired.ts";
import { ipPoolOn, linkBlocker, settingsConflict } from "./validate.ts";

export type PrivateLinks = {
  resources: DesiredResource[];
  blockers: (Blocker & { owner: string })[];
  /** By the key of each of its Services. */
  links: Map<string, DesiredLink>;
};

const policyBody: Body = { properties: { privateLinkServiceNetworkPolicies: "Disabled" } };

/** If Azure refuses the write, the Service's address goes on serving, and an edit of the Cluster is not undone. */
const optional = { secondary: true, isolated: true };

export function declarePrivateLinks(desiredServices: DesiredService[], view: ClusterView): PrivateLinks {
  const sharers = desiredServices.flatMap((desiredService): LinkUser[] => {
    const intent = desiredService.intent.privateLink;
    const frontend = intent && desiredService.frontends.find(({ want }) => want.family === "IPv4");
    return intent && frontend ? [{ desiredService, intent, frontendId: frontendIdOf(desiredService, frontend) }] : [];
  });
  // Those that exist come first, so that they keep their names, addresses and places on the load balancer.
  const links = [...groupBy(sharers, ({ frontendId }) => armId(frontendId)).values()]
    .map((those) => desiredLink(those as DesiredLink["sharers"], view))
    .sort((a, b) => Number(b.live !== undefined) - Number(a.live !== undefined));
  const result: PrivateLinks = { resources: [], blockers: [], links: new Map() };
  const accepted: DesiredLink[] = [];
  for (const link of links) {
    const linkProblem = linkBlocker(link, accepted, view);
    if (!linkProblem) accepted.push(link);
    for (const sharer of link.sharers) {
      const { key: owner } = sharer.desiredService.service;
      const blocker = linkProblem ?? sharingBlocker(sharer, link, view);
      result.resources.push(...(blocker ? keptBy(owner, view) : declareFor(sharer, link, view)));
      if (!blocker) result.links.set(owner, link);
      else if (!(linkProblem && awaitsPrimary(sharer, link))) result.blockers.push({ ...blocker, id: link.id, owner });
    }
  }
  result.resources.push(...subnetRepairs(result.resources, view));
  return result;
}

/**
 * A failed write of a subnet's policy keeps everyone out of the subnet. So a Service that has sent one sees it through,
 * even if it no longer needs the policy. If nothing may be written for that Service, its Cluster takes over.
 */
function subnetRepairs(declared: DesiredResource[], view: ClusterView): DesiredResource[] {
  const isUnfinished = (id: string): boolean => hasFailed(view.live.get(id)) || isChanging(view, id);
  const repairs: DesiredResource[] = [];
  for (const { key, frozen, goal } of ownersIn(view)) {
    const owner = frozen || goal === "orphaned" ? view.root.key : key;
    for (const { id } of view.inventory.of(key).values()) {
      if (!isNetworkPoliciesId(id) || !isUnfinished(id)) continue;
      const isDeclared = [...declared, ...repairs].some((other) => other.owner === owner && sameText(other.id, id));
      if (!isDeclared) repairs.push({ ...optional, id, owner, mode: "merged" });
    }
  }
  return repairs;
}

/** A blocked primary Service falls back to its last good spec, so the other Services are checked in that next pass. */
function awaitsPrimary(sharer: LinkUser, { primary }: DesiredLink): boolean {
  const owner = primary?.desiredService.service.owner;
  return sharer !== primary && !sharer.intent.isConfigured && owner?.lastGood !== undefined && !owner.fallback;
}

function sharingBlocker(sharer: LinkUser, link: DesiredLink, view: ClusterView): Blocker | undefined {
  const { isConfigured, name = lastSegment(link.id) } = sharer.intent;
  if (sharer === link.primary || !isConfigured) return undefined;
  const agrees = sameText(name, lastSegment(link.id)) && differencesFrom(sharer, link, view).length === 0;
  return agrees ? undefined : settingsConflict(link);
}

/** A blocked Service goes on owning what it has. */
function keptBy(owner: string, { inventory, live }: ClusterView): DesiredResource[] {
  const ids = inventory.ownedBy(owner).filter((id) => isPrivateLinkId(id) && live.get(id));
  return ids.map((id) => ({ ...optional, id, owner }));
}

function declareFor(sharer: LinkUser, link: DesiredLink, view: ClusterView): DesiredResource[] {
  const { id, primary, live, replaces } = link;
  const { service, balancer } = sharer.desiredService;
  const common = { ...optional, owner: service.key };
  if (replaces) return [];
  if (!primary || !link.body || (live && sharer !== primary)) return [{ ...common, id, adopt: true }];
  const { location, ...body } = link.body;
  const desired = { ...common, id, body, initial: { location } };
  // A NAT address that someone has added blocks the Service. The last good version still repairs the other settings.
  if (live) return [{ ...desired, adopt: true, body: service.owner.fallback ? withPossibleNat(body, live) : body }];

  const creation = { ...desired, pending: ipPoolOn(balancer) !== undefined };
  const { subnetId } = primary.intent;
  const subnet = view.live.get(subnetId);
  const policies = textAt(subnet, "properties", "privateLinkServiceNetworkPolicies");
  // A write of the policy that failed still shows, and keeps everyone out of the subnet until it is sent again.
  if (sameText(policies, "Disabled") && !hasFailed(subnet)) return [creation];
  const policy: DesiredResource = { ...common, id: networkPoliciesId(subnetId), mode: "merged", body: policyBody };
  return lastingFailure(policy, service.owner, view) ? [policy] : [policy, { ...creation, after: [policy.id] }];
}
