// What Trimtab has left in Azure that no object asks for.

import { isForeign, membersOf } from "./foreign.ts";
import { asksForLink, isOnFrontend, linksIn } from "./machines.ts";
import { balancerIdsOf, ids, namePrefixOf, pinnedIps } from "./manifests.ts";
import { childrenOf, inMasters, oursIn, rulesOf } from "./matching.ts";
import { networkLeaks } from "./networks.ts";
import { workerLeaks } from "./workers.ts";

/**
 * `served` has each Service, its Cluster, `isBlocked`, `isHeld` and `keepsPools`. `kinds` has the kind of each
 * stored object. Gives ARM ids.
 */
export function leaksOf(served, kinds: string[], cloud, foreign): string[] {
  return [
    ...serviceLeaks(served, cloud, foreign),
    ...(kinds.includes("Network") ? [] : networkLeaks(cloud)),
    ...(kinds.includes("LoadBalancer") ? [] : balancerLeaks(cloud.get(ids.edge), new Set(), foreign)),
    ...(kinds.includes("WorkerPool") ? [] : workerLeaks(cloud)),
    ...(kinds.includes("MasterPool") ? [] : inMasters(cloud).map(({ id }) => id)),
  ];
}

/** Nothing is written for a held Service, so it keeps what its rules used even if someone else has removed them. */
function removedRulesOf({ service, cluster, isHeld }, { removedRules }) {
  const starts = balancerIdsOf(cluster.spec.loadBalancerName).map(
    (id) => `${id}/loadBalancingRules/${namePrefixOf(service)}`,
  );
  return removedRules
    .filter(({ id }) => isHeld && starts.some((start) => id.startsWith(start)))
    .map(({ id, properties: { frontendIPConfiguration: frontend, probe, backendAddressPool: pool } }) => ({
      id,
      frontend,
      probe,
      pool,
    }));
}

/** A Service may be held after it has removed a rule, and before it has removed that rule's frontend and probe. */
function frontendsAndProbesOf({ service, cluster }, cloud) {
  return balancerIdsOf(cluster.spec.loadBalancerName)
    .flatMap((id) => ["frontendIPConfigurations", "probes"].flatMap((list) => oursIn(cloud.get(id), list)))
    .filter(({ name }) => name.startsWith(namePrefixOf(service)));
}

function serviceLeaks(served, cloud, foreign) {
  const rulesFor = (one) => [...rulesOf(one.service, one.cluster, cloud), ...removedRulesOf(one, foreign)];
  const rules = served.flatMap(rulesFor);
  const used = new Set(rules.flatMap(({ id, frontend, probe, pool }) => [id, frontend.id, probe?.id, pool.id]));
  const balancers = ["shop", "annex"].flatMap(balancerIdsOf).map(cloud.get);
  const kept = served.filter(({ keepsPools }) => keepsPools).flatMap(rulesFor);
  for (const balancer of balancers.filter((one) => one && kept.some(({ id }) => id.startsWith(`${one.id}/`)))) {
    for (const pool of oursIn(balancer, "backendAddressPools")) if (membersOf(pool).length === 0) used.add(pool.id);
  }
  for (const { id } of served.filter(({ isHeld }) => isHeld).flatMap((one) => frontendsAndProbesOf(one, cloud)))
    used.add(id);
  const isLive = ({ name }) => served.some(({ service }) => name.includes(namePrefixOf(service)));
  const isSpareIp = ({ id, name, properties }) =>
    id.startsWith(ids.publicIp("")) && ![...pinnedIps, "theirs"].includes(name) && !properties.ipConfiguration;
  // A blocked Service serves its last good version, which may ask for one although its latest does not.
  const linked = served.filter(({ service, isBlocked }) => isBlocked || asksForLink(service));
  const frontends = linked.flatMap(rulesFor).map(({ frontend }) => frontend);
  return [
    ...linksIn(cloud).flatMap((link) => (frontends.some((frontend) => isOnFrontend(link, frontend)) ? [] : link.id)),
    ...balancers.flatMap((balancer) => balancerLeaks(balancer, used, foreign)),
    ...oursIn(cloud.get(ids.securityGroup), "securityRules").flatMap((rule) => (isLive(rule) ? [] : rule.id)),
    ...cloud.all().flatMap((resource) => (isSpareIp(resource) ? resource.id : [])),
  ];
}

/** Foreign children keep their load balancer, the pool that they are in, and the one frontend that Azure demands. */
function balancerLeaks(balancer, used: Set<string>, foreign) {
  if (!balancer) return [];
  const lists = ["frontendIPConfigurations", "backendAddressPools", "probes", "loadBalancingRules"];
  const ours = lists.flatMap((list) => oursIn(balancer, list));
  if (!foreign.hasShared(balancer) && !ours.some(({ id }) => used.has(id))) return [balancer.id];
  const [frontend, ...others] = childrenOf(balancer, "frontendIPConfigurations");
  const isNeeded = (child) => (child === frontend && others.length === 0) || membersOf(child).some(isForeign);
  return ours.filter((child) => !used.has(child.id) && !isNeeded(child)).map(({ id }) => id);
}
