// One member's remaining difference, and the part of it that may be written now. The order is make before break:
// address, security rules, load balancer, then what is left on the other load balancer, old security rules and
// old addresses.
import { isWithin } from "../../../arm/id.ts";
import { childId, childKey, childKeyOf, type ListedChild } from "../../../arm/network/balancer.ts";
import { childChange } from "../../../arm/network/compare.ts";
import { referencesOf } from "../../../arm/network/references.ts";
import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import type { Change } from "../../../model/change.ts";
import { takesOver } from "./adoption.ts";
import type { Course } from "./course.ts";
import type { Holdings } from "./holdings.ts";
import type { Placement } from "./place.ts";
import type { PoolWork } from "./pools.ts";
import { type ProviderRules, withdrawals } from "./provider-rules.ts";
import type { IpWork } from "./public-ips.ts";
import { passagesFor, type SecurityEdit, securityEdits } from "./security.ts";
import { type LiveBalancer, rulesWithStem, type World } from "./world.ts";

export type BalancerEdit = ListedChild & { balancer: LiveBalancer; change: Change };

export type Work = Course & {
  /** The load balancers on which it has or wants something. */
  balancers: LiveBalancer[];
  balancerEdits: BalancerEdit[];
  securityEdits: SecurityEdit[];
  /** It has or wants something in the security group. */
  secured: boolean;
  adopted: boolean;
  ipWork: IpWork[];
  due: { balancerEdits: BalancerEdit[]; securityEdits: SecurityEdit[]; ipWork: boolean };
  /** Its placement is in force, whatever is left to clear away. */
  serving: boolean;
  /** What has to finish in Azure before it can go on. */
  awaits: string | undefined;
};

export type Context = {
  world: World;
  holdings: Holdings;
  pools: Map<string, PoolWork>;
  providerRules: ProviderRules;
  /** By member key. */
  ipWork: Map<string, IpWork[]>;
};

export function isRemoval({ change }: BalancerEdit): boolean {
  return change.action === "delete";
}

function isUnfinished(resource: unknown): boolean {
  return isBusy(resource) || hasFailed(resource);
}

export function workOf(course: Course, context: Context): Work {
  const { tenant, placement } = course;
  const { world, holdings } = context;
  const balancers = Object.values(world.balancers).filter(
    (balancer) =>
      balancer === placement?.balancer ||
      tenant.memory.sides?.includes(balancer.side) ||
      course.stems.some((stem) => balancer.byStem.has(stem)) ||
      tenant.memory.owns?.some((id) => isWithin(id, balancer.id)),
  );
  const balancerEdits = balancers.flatMap((balancer) => editsOn(balancer, course, holdings));
  const adopted = tenant.memory.adopted === tenant.stem || (placement !== undefined && takesOver(placement, world));
  const passages = placement ? passagesFor(placement, world, (id) => !holdings.isHeld(id, tenant.key)) : [];
  const security = [
    ...securityEdits(course, passages, world),
    ...(placement && adopted ? withdrawals(placement, context.providerRules, holdings, world) : []),
  ];
  const secured =
    passages.length + security.length > 0 || (tenant.memory.secured === true && isUnfinished(world.securityGroup));
  const ipWork = context.ipWork.get(tenant.key) ?? [];
  const draft = { ...course, balancers, balancerEdits, securityEdits: security, secured, adopted, ipWork };
  return { ...draft, ...schedule(draft, context) };
}

function editsOn(balancer: LiveBalancer, { tenant, placement, stems }: Course, holdings: Holdings): BalancerEdit[] {
  const wanted = placement?.balancer === balancer ? placement.children : [];
  const idOf = ({ list, child }: ListedChild): string => childId(balancer.id, list, child.name);
  const puts = wanted.flatMap((listed) => {
    const change = childChange(listed.list, idOf(listed), listed.child, balancer.children.get(listed.key)?.child);
    return change ? { ...listed, balancer, change } : [];
  });
  const own = new Set([
    ...stems.flatMap((stem) => balancer.byStem.get(stem) ?? []),
    ...(tenant.memory.owns ?? []).flatMap((id) => balancer.children.get(childKeyOf(balancer.id, id) ?? "") ?? []),
  ]);
  const kept = new Set(wanted.map(({ key }) => key));
  const removals = [...own].flatMap((listed) => {
    const stays = kept.has(listed.key) || holdings.isHeld(idOf(listed), tenant.key);
    const change = stays ? undefined : childChange(listed.list, idOf(listed), undefined, listed.child);
    return change ? { ...listed, balancer, change } : [];
  });
  return [...puts, ...removals];
}

type Draft = Omit<Work, "due" | "serving" | "awaits">;

export function poolsOf({ balancer, fronts }: Placement, pools: Context["pools"]): PoolWork[] {
  return fronts.flatMap(
    ({ want }) => pools.get(childId(balancer.id, "backendAddressPools", want.poolName).toLowerCase()) ?? [],
  );
}

function schedule(draft: Draft, context: Context): Pick<Work, "due" | "serving" | "awaits"> {
  const { placement, balancerEdits, securityEdits, balancers, secured } = draft;
  const { world } = context;
  const target = placement?.balancer;
  const onTarget = balancerEdits.filter(({ balancer }) => balancer === target);
  const openings = securityEdits.filter((edit) => edit.action === "put");
  const ips = placement?.fronts.flatMap(({ ip }) => ip ?? []) ?? [];
  const unreadyIp = ips.find(({ live }) => !live?.properties.ipAddress || isUnfinished(live));
  const emptyPool = placement && poolsOf(placement, context.pools).find(({ awaitsNodes }) => awaitsNodes);
  const rival = target && !target.resource ? world.claimedElsewhere.get(target.id.toLowerCase()) : undefined;

  const addressed = !unreadyIp && !rival;
  const guarded = openings.length === 0 && !(secured && isUnfinished(world.securityGroup));
  const waitsForPool = placement !== undefined && emptyPool !== undefined && leavesAPool(placement);
  const serving =
    placement !== undefined && onTarget.every(isRemoval) && guarded && !unreadyIp && !isUnfinished(target?.resource);
  const inForce = !placement || (serving && !emptyPool);
  const cleared = inForce && balancerEdits.length === 0 && !balancers.some(({ resource }) => isUnfinished(resource));

  const now =
    guarded && !waitsForPool ? onTarget : onTarget.filter((edit) => isGroundwork(edit, placement, waitsForPool));
  const due = {
    balancerEdits: [
      ...(addressed ? now : []),
      ...(inForce ? balancerEdits.filter(({ balancer }) => balancer !== target) : []),
    ],
    securityEdits: [
      ...openings.filter(({ passage }) => addressed && passage.destinations.length > 0),
      ...securityEdits.filter(({ action }) => action !== "put" && (cleared || isReplacedInPlace(draft, action))),
    ],
    ipWork: cleared,
  };
  const busy = [
    ...balancers,
    { id: world.settings.securityGroupId, resource: secured ? world.securityGroup : undefined },
  ].find(({ resource }) => isBusy(resource));
  const awaited =
    busy?.id ?? (unreadyIp?.live ? unreadyIp.id : undefined) ?? (emptyPool && `the nodes to join ${emptyPool.id}`);
  return { due, serving, awaits: rival ? `${rival} to create ${target?.id}` : awaited };
}

/** If the load balancer has nothing to follow, old security rules can go in the write that brings the new ones. */
function isReplacedInPlace(
  { balancerEdits, balancers, securityEdits }: Draft,
  action: SecurityEdit["action"],
): boolean {
  const isSettled = balancerEdits.length === 0 && !balancers.some(({ resource }) => isUnfinished(resource));
  return (
    action === "remove" &&
    isSettled &&
    securityEdits.every((edit) => edit.action !== "put" || edit.passage.destinations.length > 0)
  );
}

/** What can be made without sending traffic anywhere: a frontend, to learn its address, or a pool, to fill it. */
function isGroundwork(edit: BalancerEdit, placement: Placement | undefined, waitsForPool: boolean): boolean {
  if (edit.change.action !== "create") return false;
  if (edit.list === "backendAddressPools") return waitsForPool;
  return placement?.fronts.some(({ frontend, address }) => frontend === edit.child && address === undefined) ?? false;
}

function leavesAPool({ tenant, balancer, fronts }: Placement): boolean {
  const wanted = fronts.map(({ want }) => childKey("backendAddressPools", want.poolName));
  const targets = rulesWithStem(balancer, tenant.stem).flatMap(({ child }) => referencesOf(child));
  return targets.some(({ list, key }) => list === "backendAddressPools" && !wanted.includes(key));
}
