// Taking over a Service that the Azure provider set up.
import { lastSegment } from "../../../arm/id.ts";
import { childId } from "../../../arm/network/balancer.ts";
import { childChange } from "../../../arm/network/compare.ts";
import { quoted } from "../../../model/cause.ts";
import type { Change } from "../../../model/change.ts";
import { type Profile, profiles } from "../schema.ts";
import { notAdopted } from "./locate.ts";
import { locateAll, type Placement, place } from "./place.ts";
import { attemptOf, Block, type Tenant } from "./tenant.ts";
import type { World } from "./world.ts";

/** The ids of what bears this Service's names and is not Trimtab's. */
export function earlierWork({ stem, claimed }: Tenant, world: World): string[] {
  if (claimed) return [];
  const children = Object.values(world.balancers).flatMap(({ id, byStem }) =>
    (byStem.get(stem) ?? []).map(({ list, child }) => childId(id, list, child.name)),
  );
  const securityRules = (world.securityRulesByStem.get(stem) ?? []).map(
    ({ name }) => `${world.settings.securityGroupId}/securityRules/${name}`,
  );
  return [...children, ...securityRules].filter((id) => !world.owned.has(id.toLowerCase()));
}

export function takesOver({ tenant, fronts }: Placement, world: World): boolean {
  const takesIp = fronts.some(({ ip }) => ip?.live && ip.managed && !world.owned.has(ip.id.toLowerCase()));
  return takesIp || earlierWork(tenant, world).length > 0;
}

/** How an address, a rule or a probe would change if Trimtab served this placement. */
export function adoptionChanges({ tenant, balancer, fronts, children }: Placement, world: World): Change[] {
  const inPlace = new Set(fronts.flatMap(({ live }) => live?.name ?? []));
  const altered = children
    .filter(({ list, child }) => list !== "frontendIPConfigurations" || !inPlace.has(child.name))
    .map(({ list, key, child }) =>
      childChange(list, childId(balancer.id, list, child.name), child, balancer.children.get(key)?.child),
    );
  const wanted = new Set(children.map(({ key }) => key));
  const dropped = Object.values(world.balancers).flatMap(({ id, byStem, users }) =>
    (byStem.get(tenant.stem) ?? [])
      .filter(({ key }) => id !== balancer.id || !wanted.has(key))
      // A frontend that only other Services still use stays as it is.
      .filter(({ list, key }) => list !== "frontendIPConfigurations" || !users.has(key))
      .map(({ list, child }) => childChange(list, childId(id, list, child.name), undefined, child)),
  );
  return [...altered, ...dropped].filter((change) => change !== undefined);
}

/** What adopting the Service under a profile would change. Undefined if it could not be served at all. */
function changesUnder(profile: Profile, tenant: Tenant, world: World): Change[] | undefined {
  const adopter = { ...tenant, member: { ...tenant.member, adopt: true } };
  const attempt = attemptOf(tenant.member.object, tenant.member.identity, { ...world.settings, profile });
  const located = attempt instanceof Block ? attempt : locateAll(adopter, attempt, world);
  return located instanceof Block ? undefined : place([located], world).flatMap((one) => adoptionChanges(one, world));
}

/** Stops a Service that was set up before Trimtab, and shows what adopting it would change. */
export function unadoptedBlock(tenant: Tenant, world: World): Block | undefined {
  const [earlier] = tenant.member.adopt ? [] : earlierWork(tenant, world);
  if (!earlier) return undefined;
  const changes = changesUnder(world.settings.profile, tenant, world);
  return Object.assign(notAdopted(earlier), changes?.length === 0 ? { adoptable: true } : { changes: changes ?? [] });
}

function describe({ action, id, fields }: Change): string {
  const details = fields.map(({ path, from, to }) => `${path} ${quoted(from)} to ${quoted(to)}`);
  return `${action} ${id.split("/").at(-2)}/${lastSegment(id)}${action === "update" ? ` (${details.join(", ")})` : ""}`;
}

export function adoptionBlock(placement: Placement, world: World): Block | undefined {
  const { tenant } = placement;
  const isServed = Object.values(world.balancers).some(({ byStem }) => byStem.has(tenant.stem));
  if (!isServed || tenant.member.force || earlierWork(tenant, world).length === 0) return undefined;
  const changes = adoptionChanges(placement, world);
  if (changes.length === 0) return undefined;
  const profile = profiles.find((one) => changesUnder(one, tenant, world)?.length === 0);
  const wayOut = profile
    ? `the profile ${profile} matches, so set the Cluster's spec.profile to it`
    : "no profile matches, so make the Service and the Cluster say what Azure has, or force it";
  const more = changes.length > 5 ? ` and ${changes.length - 5} more` : "";
  const message = `adopting it would ${changes.slice(0, 5).map(describe).join(", ")}${more}; ${wayOut}`;
  return Object.assign(new Block("AdoptionWouldChange", message), { changes });
}
