// What each member has to remember after this plan. Ownership is recorded before the write that needs it, and
// forgotten only once the thing is seen to be gone or is someone else's to look after.
import { isWithin, sameText } from "../../../arm/id.ts";
import { childId, childKeyOf } from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import { unique } from "../../../model/collections.ts";
import { ownershipIn } from "../service/ownership-tags.ts";
import { type Address, type Memory, uniqueIds } from "./memory.ts";
import type { Placement } from "./place.ts";
import type { Context, Work } from "./work.ts";
import { balancerOf, isPublicIpId, type PublicIp, resourceAt, type World } from "./world.ts";

function orNothing<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** `done` says that nothing is left to write or wait for. Until then it forgets nothing. */
export function serviceMemory(work: Work, done: boolean, { holdings }: Context): Memory {
  const { tenant, placement, stems, balancers } = work;
  const { memory } = tenant;
  const before = <T>(items: T[] | undefined): T[] => (done ? [] : (items ?? []));
  const tagNames = Object.keys(placement?.intent.publicIp?.tags ?? {});
  const served = placement && work.serving ? servedBy(placement) : undefined;
  return {
    stems: orNothing(unique([...before(stems), ...(placement ? [tenant.stem] : [])])),
    sides: orNothing(
      unique([...before(balancers.map(({ side }) => side)), ...(placement ? [placement.balancer.side] : [])]),
    ),
    secured: work.secured || (!done && memory.secured) ? true : undefined,
    owns: orNothing(uniqueIds([...before(memory.owns), ...(holdings.acquired.get(tenant.key) ?? [])])),
    tagNames: orNothing(unique([...before(memory.tagNames), ...tagNames])),
    adopted: work.adopted && (placement || !done) ? tenant.stem : undefined,
    addressTaken: placement && !served && tenant.addressTaken ? true : undefined,
    served: served ?? (placement || !done ? memory.served : undefined),
  };
}

function servedBy({ tenant, fronts, intent, basis }: Placement): Memory["served"] {
  const addresses = fronts.flatMap(({ want, address, ip, subnetId }): Address[] =>
    address ? [{ family: want.family, address: canonicalAddress(address), publicIpId: ip?.id, subnetId }] : [],
  );
  return addresses.length === fronts.length
    ? { stem: tenant.stem, addresses, additional: intent.additionalAddresses, basis }
    : undefined;
}

function mayExist(id: string, world: World): boolean {
  const balancer = balancerOf(world, id);
  if (!balancer) return !world.observed.resources.has(id.toLowerCase()) || resourceAt(world.observed, id) !== undefined;
  if (!balancer.wasRead || isBusy(balancer.resource) || hasFailed(balancer.resource)) return true;
  const key = childKeyOf(balancer.id, id);
  return key ? balancer.children.has(key) : balancer.resource !== undefined;
}

/** The Azure provider looks after an address on which it still serves other Services. */
function isProviders(id: string, formerOwner: string, world: World): boolean {
  const ip = isPublicIpId(id) ? resourceAt<PublicIp>(world.observed, id) : undefined;
  const { services } = ownershipIn(ip?.tags);
  return services.length > 0 && !services.includes(formerOwner);
}

/** What Trimtab owns, no Service uses, and a stranger keeps it from removing. The Cluster removes it when it can. */
export function leftovers(
  works: Work[],
  memories: Map<string, Memory>,
  stillOwned: Set<string>,
  world: World,
): string[] {
  const [root, ...services] = works;
  const released = services.filter(({ tenant }) => memories.has(tenant.key));
  const dropped = released.flatMap(({ tenant, stems }) => {
    const forgotten = stems.filter((stem) => !memories.get(tenant.key)?.stems?.includes(stem));
    const named = Object.values(world.balancers).flatMap(({ id, byStem }) =>
      forgotten.flatMap((stem) => byStem.get(stem) ?? []).map(({ list, child }) => childId(id, list, child.name)),
    );
    const owned = (tenant.memory.owns ?? []).filter((id) => !stillOwned.has(id.toLowerCase()));
    return [...named, ...owned.filter((id) => !isProviders(id, tenant.name, world))];
  });
  const ids = uniqueIds([...(root?.tenant.memory.owns ?? []), ...dropped]).filter(
    (id) => !stillOwned.has(id.toLowerCase()) && !world.claimedElsewhere.has(id.toLowerCase()) && mayExist(id, world),
  );
  // A load balancer with nothing of this Cluster's in it is for the last Cluster that uses it to remove.
  const isBare = (id: string): boolean =>
    Object.values(world.balancers).some((balancer) => sameText(balancer.id, id) && balancer.children.size > 0) &&
    !ids.some((other) => other !== id && isWithin(other, id));
  return ids.filter((id) => !isBare(id));
}

export function clusterMemory(root: Work, owns: string[], done: boolean, { world, pools }: Context): Memory {
  const { memory } = root.tenant;
  const unseen = Object.entries(memory.pools ?? {}).filter(([id]) => !pools.has(id) && mayExist(id, world));
  const known = [...unseen, ...[...pools].map(([id, pool]) => [id, pool.memory] as const)];
  const former = done && world.observed.complete ? [] : (memory.tagNames ?? []);
  return {
    owns: orNothing(owns),
    tagNames: orNothing(unique([...former, ...Object.keys(world.settings.tags)])),
    pools: known.length > 0 ? Object.fromEntries(known) : undefined,
  };
}
