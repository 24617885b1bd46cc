// What Azure would refuse once the Services of a plan stand side by side, and whose doing that is.

import {
  type Balancer,
  type Child,
  type Children,
  describeChild,
  type ListedChild,
} from "../../../arm/network/balancer.ts";
import { referencesOf } from "../../../arm/network/references.ts";
import { type Refusal, refusals } from "../../../arm/network/refusals.ts";
import { groupBy } from "../../../model/collections.ts";
import { securityLimits } from "../service/access.ts";
import { annotation, fieldOf } from "../service/annotations.ts";
import { stemIn } from "../service/names.ts";
import { listIn, securityStemIn } from "../service/security-rules.ts";
import { differs, type Placement } from "./place.ts";
import { passagesFor } from "./security.ts";
import { Block } from "./tenant.ts";
import { type LiveBalancer, labelKey, type World } from "./world.ts";

type Blocks = Map<Placement, Block>;

/** `vacated` holds the stems whose present rules are about to be replaced or removed. */
export function clashes(placements: Placement[], vacated: Set<string>, world: World): Blocks {
  const blocks: Blocks = new Map();
  for (const balancer of Object.values(world.balancers)) {
    const here = placements.filter((placement) => placement.balancer === balancer);
    for (const entry of balancerClashes(here, vacated, balancer, world)) blocks.set(...entry);
  }
  if (blocks.size > 0) return blocks;
  const labels = labelClashes(placements);
  return labels.size > 0 ? labels : securityOverflow(placements, vacated, world);
}

function listener(rule: Child | undefined): string {
  const { protocol, frontendPort } = rule?.properties ?? {};
  return `${protocol} ${frontendPort} ${rule && referencesOf(rule)[0]?.key}`.toLowerCase();
}

/** Of two that clash the later is blamed, so what already serves comes first, then what has served. */
function seniority({ tenant, balancer }: Placement, listed: ListedChild): number {
  const live = balancer.children.get(listed.key)?.child;
  if (live && listener(live) === listener(listed.child)) return 0;
  return tenant.member.settled ? 1 : 2;
}

function balancerClashes(placements: Placement[], vacated: Set<string>, balancer: LiveBalancer, world: World): Blocks {
  const wanted = placements.flatMap((placement) => placement.children.map((listed) => ({ placement, listed })));
  const changing = new Map(
    wanted.filter(({ listed }) => differs(listed, balancer)).map((one) => [one.listed.key, one.placement]),
  );
  if (changing.size === 0) return new Map();
  const staying = [...balancer.children.values()].filter(
    ({ list, child }) => list !== "loadBalancingRules" || !vacated.has(stemIn(child.name)),
  );
  const ranked = wanted
    .map(({ placement, listed }) => ({ listed, rank: seniority(placement, listed) }))
    .sort((a, b) => a.rank - b.rank);
  const projected = new Map([...staying, ...ranked.map(({ listed }) => listed)].map((listed) => [listed.key, listed]));
  const found = refusals(bodyOf([...projected.values()]));

  const culprit = (party: ListedChild | undefined): Placement | undefined => party && changing.get(party.key);
  const isLimit = ({ reason }: Refusal): boolean => reason === "FieldValueTooMany";
  const blocks = conflicts(
    found.filter((refusal) => !isLimit(refusal)),
    culprit,
    placements,
    world,
  );
  // A limit may be met again once those in conflict are out, so it is judged last.
  return blocks.size > 0 ? blocks : overLimit(found.filter(isLimit), culprit, balancer);
}

type Culprit = (party: ListedChild | undefined) => Placement | undefined;

function conflicts(found: Refusal[], culprit: Culprit, placements: Placement[], world: World): Blocks {
  const blocks: Blocks = new Map();
  const tenants = new Map([...world.stems, ...placements.map(({ tenant }) => [tenant.stem, tenant] as const)]);
  for (const refusal of found) {
    const [later, earlier] = [culprit(refusal.child), culprit(refusal.other)];
    const blamed = later ?? earlier;
    if (!blamed || blocks.has(blamed) || (later && earlier && blocks.has(earlier))) continue;
    const rival = later ? refusal.other : refusal.child;
    const message = later || !rival ? refusal.message : seenFromEarlier(refusal, rival);
    blocks.set(blamed, blockOf({ ...refusal, message }, rival && tenants.get(stemIn(rival.child.name))?.name));
  }
  return blocks;
}

/** A refusal speaks to the later of two children, and names the earlier. Here it is the later that stays. */
function seenFromEarlier({ field, message, other }: Refusal, later: ListedChild): string {
  return other && /Port/.test(field)
    ? message.replace(describeChild(other), () => describeChild(later))
    : `${describeChild(later)} would be refused: ${message}`;
}

/** The first that does not fit leaves some room, which goes to the smaller ones behind it. */
function overLimit(found: Refusal[], culprit: Culprit, balancer: LiveBalancer): Blocks {
  const blocks: Blocks = new Map();
  let room = 0;
  for (const [placement, excess] of groupBy(found, ({ child }) => culprit(child))) {
    if (!placement) continue;
    const added = placement.children.filter(
      ({ list, key }) => list === excess[0]?.child?.list && !balancer.children.has(key),
    ).length;
    if (blocks.size > 0 && added <= room) {
      room -= added;
      continue;
    }
    if (blocks.size === 0) room = added - excess.length;
    blocks.set(placement, new Block("LimitReached", `the load balancer is full: ${excess[0]?.message}`, "spec.ports"));
  }
  return blocks;
}

function bodyOf(children: ListedChild[]): Balancer {
  const properties: Children = {};
  for (const { list, child } of children) {
    properties[list] ??= [];
    properties[list].push(child);
  }
  return { name: "", sku: { name: "Standard" }, properties };
}

function blockOf({ field, message }: Refusal, rival: string | undefined): Block {
  if (field === "disableOutboundSnat") {
    return new Block(
      "OutboundConflict",
      "an outbound rule uses this address; set the Cluster's spec.disableOutboundSNAT to true",
    );
  }
  const text = rival ? `it conflicts with the Service ${rival}: ${message}` : message;
  return /Port/.test(field) ? new Block("PortConflict", text, "spec.ports") : new Block("Conflict", text);
}

/** An address has one DNS label, and a label one address of each family. */
function labelClashes(placements: Placement[]): Blocks {
  const claims = placements.flatMap((placement) => {
    const label = placement.intent.publicIp?.dnsLabel;
    if (label === undefined) return [];
    return placement.fronts.map(({ ip, want }) => ({
      placement,
      id: ip?.id.toLowerCase() ?? "",
      label: label && labelKey(label, want.family),
      holds: (ip?.live?.properties.dnsSettings?.domainNameLabel ?? "") === label,
    }));
  });
  const granted = new Map<string, (typeof claims)[number]>();
  const blocks: Blocks = new Map();
  for (const claim of claims.sort((a, b) => Number(b.holds) - Number(a.holds))) {
    const rival = [granted.get(claim.id), granted.get(claim.label)].find(
      (one) => one && (one.id !== claim.id || one.label !== claim.label),
    );
    if (rival) {
      const message = `it conflicts with the DNS label of the Service ${rival.placement.tenant.name}; change one of them`;
      blocks.set(claim.placement, new Block("DnsLabelConflict", message, fieldOf(annotation.dnsLabel)));
    } else for (const key of [claim.id, claim.label || claim.id]) granted.set(key, claim);
  }
  return blocks;
}

function securityOverflow(placements: Placement[], vacated: Set<string>, world: World): Blocks {
  const blocks: Blocks = new Map();
  if (placements.every(({ tenant }) => tenant.member.settled)) return blocks;
  let used = { rules: 0, sources: 0, destinations: 0 };
  const plus = (rules: { sources: string[]; destinations: string[] }[]): typeof used => ({
    rules: used.rules + rules.length,
    sources: rules.reduce((sum, { sources }) => sum + sources.length, used.sources),
    destinations: rules.reduce((sum, { destinations }) => sum + (destinations.length || 1), used.destinations),
  });
  const others = (world.securityGroup?.properties.securityRules ?? []).filter(
    ({ name }) => !vacated.has(securityStemIn(name) ?? ""),
  );
  used = plus(
    others.map((rule) => ({
      sources: listIn(rule, "sourceAddressPrefix"),
      destinations: listIn(rule, "destinationAddressPrefix"),
    })),
  );
  const sized = placements.map((placement) => {
    const passages = passagesFor(placement, world, () => true);
    const live = world.securityRulesByStem.get(placement.tenant.stem) ?? [];
    const liveSources = live.flatMap((rule) => listIn(rule, "sourceAddressPrefix")).length;
    const grows = passages.length > live.length || passages.flatMap(({ sources }) => sources).length > liveSources;
    return { placement, passages, grows: grows && !placement.tenant.member.settled };
  });
  for (const { placement, passages, grows } of sized.sort((a, b) => Number(a.grows) - Number(b.grows))) {
    const after = plus(passages);
    const fitsIn =
      after.rules <= securityLimits.rules && Math.max(after.sources, after.destinations) <= securityLimits.addresses;
    const message = `the security group is full: Azure allows ${securityLimits.rules} rules, and ${securityLimits.addresses} sources or destinations; remove some`;
    if (fitsIn || !grows) used = after;
    else blocks.set(placement, new Block("LimitReached", message));
  }
  return blocks;
}
