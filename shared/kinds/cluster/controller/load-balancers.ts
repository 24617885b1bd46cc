// Declares a Cluster's load balancers, and the frontends, pools, probes and rules of each Service in them.
import { armId, sameText } from "../../../arm/id.ts";
import { childId, type ListedChild } from "../../../arm/network/balancer.ts";
import { creatorTag, tagValue } from "../../../arm/tags.ts";
import { membersId } from "../../../arm/types/load-balancer.ts";
import type { DesiredResource } from "../../../graph/controller.ts";
import { maxTags } from "../../../graph/write-request.ts";
import { namePrefixIn } from "../service/names.ts";
import { adoptionOf } from "./adoption.ts";
import { type ClusterView, rulesNamed, rulesThroughOtherPools } from "./cluster-view.ts";
import type { DesiredService } from "./frontends.ts";
import { settingsOf } from "./parsed-specs.ts";
import type { BackendPool } from "./pools/compose.ts";
import type { OrderedRules } from "./security-rules/compose.ts";

/** Marks a load balancer that Trimtab made for Services, so that the last Cluster to leave it can remove it. */
const madeForTag = "trimtab-made-for";
const createdForServicesTag = { [madeForTag]: "services" };

export function declareService(
  desiredService: DesiredService,
  ordered: OrderedRules | undefined,
  pools: BackendPool[],
  view: ClusterView,
): DesiredResource[] {
  const { service, balancer, children, frontends } = desiredService;
  const { key: owner, namePrefix } = service;
  const { location, tags, zones } = view.settings;
  const adoption = adoptionOf(desiredService, view);
  const own = pools.filter(
    (pool) => pool.balancer === balancer && frontends.some(({ want }) => sameText(want.poolName, pool.name)),
  );
  const unfilled = own.filter(({ awaitsNodes }) => awaitsNodes);
  const sendsElsewhere = ({ child }: ListedChild): boolean =>
    !own.some(({ id }) => sameText(id, child.properties.backendAddressPool?.id));
  const rules = rulesNamed(balancer, namePrefix);
  // Azure refuses two rules that reach one port of a NIC. Beside such a rule, no node could join the new pool.
  const rivals = children
    .flatMap(({ list, child }) => (list === "loadBalancingRules" ? rulesThroughOtherPools(balancer, child) : []))
    .filter((rival) => !children.some(({ key }) => key === rival.key))
    .map(({ list, child }) => childId(balancer.id, list, child.name));
  // Rules that carry traffic are not moved to a pool until that has members.
  const pending = unfilled.length > 0 && (rivals.length > 0 || rules.some(sendsElsewhere));
  // The rivals serve until the pool is filled. Then they go first, or in the same write.
  const ordering = { ...ordered?.ordering, after: [...(ordered?.ordering.after ?? []), ...(pending ? [] : rivals)] };
  // An adopted Service does not wait for new members, since the pool's existing members already serve it.
  const awaited = unfilled.filter(
    ({ isManaged, isEmpty }) =>
      pending || !isManaged || isEmpty || !(adoption.leftovers.length > 0 || service.owner.state?.adopted),
  );
  // A suspension can stop a repair before the pool is filled. The repair must not then count as finished.
  const isSuspended = service.owner.frozen && !service.owner.followsRoot;
  const marks = frontends.flatMap(({ ip, address }) => ip?.id.split("/").at(-1) ?? address ?? []);
  const declared = children.map((listed): DesiredResource => {
    const { list, key, child } = listed;
    const common = { id: childId(balancer.id, list, child.name), owner, body: child, adopt: adoption.takes(listed) };
    if (list === "loadBalancingRules") return { ...common, ...ordering, pending, errorHints: [namePrefix, ...marks] };
    if (list === "probes" && namePrefixIn(child.name) === namePrefix) return common;
    // Giving a frontend another address moves its rules there.
    const isRepointed = balancer.children.has(key) && frontends.some((one) => one.child === child && !one.live);
    const after = isRepointed ? Object.values(ordered?.ordering ?? {}).flat() : undefined;
    return { ...common, mode: "shared", after, initial: child.properties.subnet && zones[0] ? { zones } : undefined };
  });
  // A new tag of the Cluster is written afterwards. If Azure refuses it, the Service still gets its load balancer.
  const accepted = view.root.lastGood ? settingsOf(view.root.lastGood).tags : tags;
  const agreed = Object.fromEntries(Object.entries(tags).filter(([name, value]) => accepted[name] === value));
  const initial = { location, sku: { name: "Standard" }, tags: agreed };
  // Every Cluster sets the same `madeForTag`, so that tag alone does not prove which of them created the load balancer.
  const hasRoom = Object.keys(agreed).length + 2 <= maxTags;
  const marker = { ...createdForServicesTag, ...(hasRoom && { [creatorTag]: view.root.identity }) };
  return [
    { id: balancer.id, owner, mode: "shared", initial, marker, adopt: adoption.takesBalancer },
    ...declared,
    ...adoption.leftovers.map((id): DesiredResource => ({ id, owner, mode: "absent", adopt: true })),
    ...awaited.map(
      (pool): DesiredResource => ({
        id: pool.awaited ?? membersId(pool.id),
        owner,
        mode: "observed",
        pending: !service.owner.settled || isSuspended,
      }),
    ),
  ];
}

export function declareCluster(desiredServices: DesiredService[], view: ClusterView): DesiredResource[] {
  const { root, children, balancers, settings, inventory, network } = view;
  const isPresent = root.goal === "present";
  const resources = balancers.flatMap(({ id, resource }): DesiredResource[] => {
    if (inventory.owns(id))
      return resource && isPresent ? [{ id, owner: root.key, mode: "merged", body: { tags: settings.tags } }] : [];
    // Another Cluster made it for Services, and the last one to leave removes it.
    const users = tagValue(resource?.tags, madeForTag) ? [root, ...children].filter(({ held }) => !held) : [];
    const isInside = (owned: string): boolean => armId(owned).startsWith(`${armId(id)}/`);
    return users.flatMap(({ key }) =>
      inventory.ownedBy(key).some(isInside) ? { id, owner: key, mode: "absent" } : [],
    );
  });
  // An adopted load balancer gets the tag as the Cluster's last Service leaves it, by a deletion or by an edit, since
  // another Cluster may stay in it.
  for (const { id, resource } of balancers) {
    if (!resource || tagValue(resource.tags, madeForTag)) continue;
    const owners = new Set(inventory.ownersOf(id));
    const services = children.filter(({ key }) => owners.has(key));
    const isUsed = desiredServices.some(({ balancer }) => balancer.id === id);
    if (services[0] && !isUsed && services.every(({ settled, held, frozen }) => !settled && !held && !frozen))
      resources.push({ id, owner: services[0].key, mode: "merged", body: { tags: createdForServicesTag } });
  }
  if (network && isPresent) resources.push({ id: settings.vnetId, owner: root.key, mode: "observed", secondary: true });
  return resources;
}
