// What a Service's status says of its private link service.

import { connectionsOf } from "../../../arm/network/private-link.ts";
import type { Progress, Report } from "../../../graph/controller.ts";
import { blocked } from "../../../graph/messages.ts";
import { grantCommand, privateLinkGrant } from "../grants.ts";
import { fieldOf, plsAnnotation } from "../service/annotations.ts";
import { ipPoolOn } from "./private-link-checks.ts";
import type { Link } from "./private-links.ts";
import type { State } from "./state.ts";
import type { ClusterView } from "./view.ts";

const grantRole = `give Trimtab the role "Trimtab private link" in that group: ${grantCommand(privateLinkGrant)}`;

type Subject = { key: string; link: Link | undefined; outages: string[] | undefined };

export function withPrivateLink(
  report: Report<State>,
  { key, link, outages = [] }: Subject,
  { refused: [refused] }: Progress,
  { privateLinks, inventory }: ClusterView,
): Report<State> {
  const live = link?.live ?? privateLinks.find(({ id }) => inventory.ownersOf(id).includes(key));
  if (!link && !live) return report;
  const privateLinkService = live && { id: live.id, alias: live.properties.alias, connections: connectionsOf(live) };
  const remedy = refused?.message.includes("AuthorizationFailed") ? grantRole : undefined;
  const pool = link && !link.live && ipPoolOn(link.sharers[0].placement.balancer);
  return {
    ...report,
    ...(pool && { unfinished: true, message: `its private link service waits for the pool ${pool.name} to go` }),
    status: { ...report.status, privateLinkService },
    outages: [...(report.outages ?? []), ...outages],
    changes: link?.replaces && [{ action: "create", id: link.id, fields: [] }],
    blocker: refused && blocked("AzureRefused", refused.message, remedy, { field: fieldOf(plsAnnotation.create) }),
  };
}
