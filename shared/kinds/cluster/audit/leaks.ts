// What was made for Services that no longer exist.
import { isWithin, lastSegment, sameText } from "../../../arm/id.ts";
import { childId, type ListedChild } from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { referencesOf } from "../../../arm/network/references.ts";
import { addressKey, isPublicIpId, type LiveBalancer, type PublicIp } from "../controller/world.ts";
import { stemIn } from "../service/names.ts";
import { ownershipIn } from "../service/ownership-tags.ts";
import type { Finding } from "./report.ts";
import type { Survey } from "./survey.ts";

const leakCodes: Record<string, string> = {
  loadBalancingRules: "LeakedRule",
  probes: "LeakedProbe",
  frontendIPConfigurations: "LeakedFrontend",
};

/** Whether a name begins as the provider begins those of a Service, and no Service has that beginning. */
export function isOfLostService(name: string, { liveStems }: Survey): boolean {
  return /^a[0-9a-f]{31}(-|$)/i.test(name) && !liveStems.has(stemIn(name));
}

export function leakFindings(survey: Survey): Finding[] {
  const children = Object.values(survey.world.balancers).flatMap((balancer) =>
    leakedChildren(balancer, survey).map(({ list, child }) => ({
      code: leakCodes[list] ?? "",
      resource: childId(balancer.id, list, child.name),
      message: "it is named after a Service that no longer exists",
      remedy: `remove it from the load balancer ${lastSegment(balancer.id)}: rules first, then probes and frontends`,
      blocksMove: false,
    })),
  );
  return [...children, ...leakedIps(survey, new Set(children.map(({ resource }) => resource.toLowerCase())))];
}

function leakedChildren(balancer: LiveBalancer, survey: Survey): ListedChild[] {
  const placements = survey.services.flatMap(({ placement }) => (placement?.balancer === balancer ? placement : []));
  const wanted = new Set(placements.flatMap(({ children }) => children.map(({ key }) => key)));
  const suspects = [...balancer.children.values()].filter(
    (listed) =>
      listed.list in leakCodes &&
      isOfLostService(listed.child.name, survey) &&
      !wanted.has(listed.key) &&
      !isAnotherClusters(listed, survey),
  );
  const keys = new Set(suspects.map(({ key }) => key));
  return suspects.filter(({ key }) => (balancer.users.get(key) ?? []).every((user) => keys.has(user.key)));
}

/** Clusters may share a load balancer. Each sends to its own pool, and tags its own addresses. */
function isAnotherClusters({ child }: ListedChild, { world: { settings, observed } }: Survey): boolean {
  const isOwnPool = (name: string): boolean =>
    [settings.name, settings.poolName].some((own) => sameText(name.replace(/-ipv6$/i, ""), own));
  const pools = referencesOf(child).filter(({ list }) => list === "backendAddressPools");
  const { cluster = settings.name } = ownershipIn(observed.resources.get(addressKey(child))?.tags);
  return pools.some(({ name }) => !isOwnPool(name)) || !sameText(cluster, settings.name);
}

function leakedIps(survey: Survey, leakedIds: Set<string>): Finding[] {
  const { world, services, unjudged, liveStems } = survey;
  const inUse = new Set([
    ...unjudged,
    ...services.flatMap(({ published }) => published),
    ...services.flatMap(({ placement }) => placement?.fronts.flatMap(({ ip }) => ip?.id.toLowerCase() ?? []) ?? []),
  ]);
  const unplaced = services.filter(({ block }) => block).map(({ tenant }) => tenant);
  const ips = [...world.observed.resources].flatMap(([id, ip]) => (ip && isPublicIpId(id) ? (ip as PublicIp) : []));
  return ips.flatMap(({ id, name, tags, properties }): Finding[] => {
    const { services: owners, cluster } = ownershipIn(tags);
    const stem = /-(a[0-9a-f]{31})(-|$)/.exec(name.toLowerCase())?.[1];
    // When the provider fails to delete an address, it has already emptied the tag that lists its Services.
    const isManaged = owners.length > 0 || (cluster !== undefined && stem !== undefined && !liveStems.has(stem));
    if (!isManaged || !sameText(cluster ?? world.settings.name, world.settings.name)) return [];
    if (inUse.has(id.toLowerCase()) || inUse.has(canonicalAddress(properties.ipAddress ?? ""))) return [];
    if (unplaced.some((tenant) => tenant.stem === stem || owners.includes(tenant.name))) return [];
    const user = (properties.ipConfiguration ?? properties.natGateway)?.id;
    if (user && !(isWithin(user, world.balancers.public.id) && leakedIds.has(user.toLowerCase()))) return [];
    const madeFor = owners.length > 0 ? ` for ${owners.join(", ")}` : "";
    return [
      {
        code: "LeakedPublicIP",
        resource: id,
        message: `${properties.ipAddress ?? "it"} was allocated${madeFor}, no Service uses it, and Azure bills for it`,
        remedy: `${user ? "remove its frontend, then " : ""}delete it: az network public-ip delete --ids '${id}'`,
        blocksMove: false,
      },
    ];
  });
}
