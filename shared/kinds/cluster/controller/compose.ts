// Composes all the resources of a Cluster and its Services, from the parts in this folder.

import { armId } from "../../../arm/id.ts";
import type { Composition, Owner, PlanContext, Progress, Report } from "../../../graph/controller.ts";
import { clusterStatus, unreadPools } from "./cluster-status.ts";
import { namesClaim, viewOf } from "./cluster-view.ts";
import { explainConflict } from "./conflicts.ts";
import { desiredServicesOf } from "./desired-services.ts";
import { driftRemedy } from "./drift-remedy.ts";
import { effectiveSettings } from "./effective-settings.ts";
import { declareCluster, declareService } from "./load-balancers.ts";
import { declarePools, poolsOf, poolUsesOf } from "./pools/compose.ts";
import { isEmptiedWhenUnused } from "./pools/desired-members.ts";
import { planNicPools } from "./pools/nic-pools.ts";
import { declarePrivateLinks } from "./private-link/compose.ts";
import { removePrivateLinks } from "./private-link/deletion.ts";
import { withPrivateLinkStatus } from "./private-link/status.ts";
import { declarePublicIps, isSharedWithProvider } from "./public-ips.ts";
import { serviceNaming } from "./reserved-ips.ts";
import { declareProviderRuleCleanup } from "./security-rules/adoption.ts";
import { declareSecurity } from "./security-rules/compose.ts";
import { serviceStateOf } from "./service-state.ts";
import { serviceStatus } from "./service-status.ts";
import type { ClusterState } from "./state.ts";

export function compose(context: PlanContext<ClusterState>): Composition<ClusterState> {
  const effective = effectiveSettings(context);
  const view = viewOf(context, effective.settings);
  const services = new Map(context.children.map((owner) => [owner.key, serviceStateOf(owner, context)]));
  const { desiredServices, blockers } = desiredServicesOf([...services.values()], view);
  const nics = planNicPools(poolsOf(poolUsesOf(desiredServices, view), view), view);
  const { pools } = nics;
  const hasScaleSets = [...pools, ...unreadPools(view)].some(({ scaleSets }) => scaleSets);
  const security = declareSecurity(desiredServices, hasScaleSets, view);
  const links = declarePrivateLinks(desiredServices, view);
  const found = [...blockers, ...security.blockers, ...links.blockers];
  const linkRemovals = removePrivateLinks(links.resources, (key) => blockers.some(({ owner }) => owner === key), view);
  const desiredByKey = new Map(desiredServices.map((desiredService) => [desiredService.service.key, desiredService]));
  return {
    resources: [
      ...declarePublicIps(desiredServices, [...services.values()], view),
      ...desiredServices.flatMap((desiredService) =>
        declareService(desiredService, security.rulesByService.get(desiredService), pools, view),
      ),
      ...security.resources,
      ...declareProviderRuleCleanup(desiredServices, security.rulesByService, view),
      ...declarePools(pools, view),
      ...nics.resources,
      ...links.resources,
      ...linkRemovals.resources,
      ...declareCluster(desiredServices, view),
    ],
    blockers: [...found, ...linkRemovals.blockers],
    claims: desiredServices.flatMap(({ service: { key, namePrefix }, intent }) =>
      intent.access ? { id: namesClaim(namePrefix, view), owner: key } : [],
    ),
    // Security rules that are named after a new Service may be those of another Cluster's Service.
    claimLookups: [...services.values()]
      .filter(
        ({ namePrefix, ownsNames, owner }) => (!ownsNames || owner.adopt) && view.securityRulesByPrefix.has(namePrefix),
      )
      .map(({ namePrefix }) => namesClaim(namePrefix, view)),
    isShared: (id) => view.balancers.some((balancer) => armId(balancer.id) === id),
    retains: (id, { key }) => isSharedWithProvider(id, services.get(key), services, view),
    reservedFor: (id) => serviceNaming(id, services, view),
    detachedWhenUnused: () => pools.filter((pool) => isEmptiedWhenUnused(pool, view)).map(({ id }) => id),
    explain: (conflict, { key }) => explainConflict(conflict, desiredByKey.get(key), services),
    report(owner: Owner<ClusterState>, progress: Progress): Report<ClusterState> {
      const service = services.get(owner.key);
      if (!service) return clusterStatus(effective, progress, nics, view);
      const { key } = owner;
      const own = serviceStatus(service, desiredByKey.get(key), progress, pools, view);
      const link = { key, link: links.links.get(key), outages: linkRemovals.outages.get(key) };
      const report = withPrivateLinkStatus(own, link, progress, view);
      return owner.settled ? { ...report, driftRemedy: driftRemedy(owner.object, progress.changes) } : report;
    },
  };
}

/** Whether a blocked Service releases the resources that it has. It keeps them if they may be carrying traffic. */
export function releasesWhenBlocked(owner: Owner<ClusterState>, context: PlanContext<ClusterState>): boolean {
  if (owner.key === context.root.key) return true;
  const { namePrefix } = serviceStateOf(owner, context);
  const hasRules = context.inventory
    .ownedBy(owner.key)
    .some((id) => armId(id).includes(`/loadbalancingrules/${namePrefix}`) && context.live.get(id));
  return owner.state?.adopted !== namePrefix && (owner.refused || !hasRules);
}
