// Decides what becomes of each member, before anything is allocated.

import { adoptionBlock, unadoptedBlock } from "./adoption.ts";
import { clashes } from "./clashes.ts";
import type { Course } from "./course.ts";

import { unreadableBlock } from "./observe.ts";
import { type Located, locateAll, type Placement, place } from "./place.ts";
import { type Attempt, attemptsOf, Block, lastGoodOf, type Tenant } from "./tenant.ts";
import { isPublicIpId, rulesWithStem, type World } from "./world.ts";

type Candidate = {
  tenant: Tenant;
  attempts?: Iterator<Attempt | Block, undefined>;
  located?: Located;
  block?: Block;
  held?: boolean;
};

export function decideCourses(root: Tenant, tenants: Tenant[], world: World): Course[] {
  const stems = new Map(world.stems);
  const candidates = [root, ...tenants].map((tenant) =>
    candidateOf(tenant, tenant === root || world.observed.examined.has(tenant.key), stems, world),
  );
  // Each pass sends those that clash back to an earlier version, and no Service has more than three.
  for (;;) {
    const placements = place(
      candidates.flatMap(({ located }) => located ?? []),
      world,
    );
    const placed = new Map(placements.map((placement) => [placement.tenant, placement]));
    const courses = candidates.map((candidate) => courseOf(candidate, placed.get(candidate.tenant), world));
    const blocks = adoptionBlocks(placements, world) ?? clashes(placements, vacatedStems(courses), world);
    if (blocks.size === 0) return courses;
    for (const candidate of candidates) {
      const block = blocks.get(placed.get(candidate.tenant) as Placement);
      if (block) tryNext(Object.assign(candidate, { block: candidate.block ?? block }), world);
    }
  }
}

function vacatedStems(courses: Course[]): Set<string> {
  return new Set(courses.flatMap(({ held, stems, tenant }) => (held || tenant.member.frozen ? [] : stems)));
}

function adoptionBlocks(placements: Placement[], world: World): Map<Placement, Block> | undefined {
  const blocks = new Map<Placement, Block>();
  for (const placement of placements.filter(({ tenant }) => !tenant.claimed)) {
    const block = adoptionBlock(placement, world);
    if (block) blocks.set(placement, block);
  }
  return blocks.size > 0 ? blocks : undefined;
}

function candidateOf(tenant: Tenant, examined: boolean, stems: Map<string, Tenant>, world: World): Candidate {
  if (!examined || tenant.member.goal === "orphaned") return { tenant, held: true };
  const unseen = unseenBelongings(tenant, world);
  if (unseen) return { tenant, held: true, block: unseen };
  if (tenant.leaving) return { tenant };
  const block = tenant.claimed ? undefined : namesBlock(tenant, stems.get(tenant.stem) ?? tenant, world);
  if (block) return { tenant, block };
  stems.set(tenant.stem, tenant);
  return tryNext({ tenant, attempts: attemptsOf(tenant, world.settings) }, world);
}

function unseenBelongings({ memory }: Tenant, { observed, settings }: World): Block | undefined {
  const ids = [
    ...(memory.sides ?? []).map((side) => settings.balancerIds[side]),
    ...(memory.secured ? [settings.securityGroupId] : []),
    ...(memory.owns ?? []).filter(isPublicIpId),
  ];
  return ids.map((id) => unreadableBlock(observed, id)).find(Boolean);
}

function namesBlock(tenant: Tenant, holder: Tenant, world: World): Block | undefined {
  if (holder !== tenant) {
    if (holder.leaving)
      return Block.passing(`waiting for the Service ${holder.name}, which has the same Azure names, to go`);
    const message = `its uid gives the same Azure names as that of the Service ${holder.name}, as only 31 digits count; use another uid`;
    return new Block("NameConflict", message, "metadata.uid");
  }
  return unadoptedBlock(tenant, world);
}

function tryNext(candidate: Candidate, world: World): Candidate {
  candidate.located = undefined;
  for (let attempt = candidate.attempts?.next().value; attempt; attempt = candidate.attempts?.next().value) {
    const located = attempt instanceof Block ? attempt : locateAll(candidate.tenant, attempt, world);
    if (!(located instanceof Block)) return Object.assign(candidate, { located });
    candidate.block ??= located;
  }
  return candidate;
}

function courseOf({ tenant, block, held }: Candidate, placement: Placement | undefined, world: World): Course {
  const stems = tenant.memory.stems ?? [];
  if (placement)
    return { tenant, placement, block, held: false, stems: tenant.claimed ? stems : [...stems, tenant.stem] };
  return { tenant, block, stems, held: held ?? (block !== undefined && mayBeServing(tenant, block, world)) };
}

/** A Service that cannot be served gives back what it was given, unless that could take traffic down. */
function mayBeServing(tenant: Tenant, block: Block, world: World): boolean {
  if (!tenant.claimed) return false;
  if (block.passing || lastGoodOf(tenant) || tenant.memory.adopted === tenant.stem) return true;
  const hasRules = Object.values(world.balancers).some((balancer) => rulesWithStem(balancer, tenant.stem).length > 0);
  return hasRules && !tenant.member.refused;
}
