// The security group, judged by what its rules do and not by their names, so any way of writing them will do.
import { sameText } from "../../../arm/id.ts";
import { addressFamily, canonicalAddress } from "../../../arm/network/ip.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import type { Placement } from "../controller/place.ts";
import { destinationsOf, securityRuleId } from "../controller/security.ts";
import type { World } from "../controller/world.ts";
import type { Access } from "../service/access.ts";
import { listIn, openPorts, type SecurityRule, securityStemIn } from "../service/security-rules.ts";
import { isOfLostService } from "./leaks.ts";
import type { Finding } from "./report.ts";
import { resync } from "./services.ts";
import type { Survey } from "./survey.ts";
import {
  allows,
  asRange,
  covers,
  hasProtocol,
  inboundRules,
  includesPort,
  isAnywhere,
  isOfFamily,
  type Listener,
  reaches,
  rulesFor,
  sourcesOf,
} from "./traffic.ts";

type Door = Listener & { service: string; access: Access | undefined; floating: boolean };

/** `detail` is joined with those of the faults that differ in nothing else. */
type Fault = { code: string; resource: string; service?: string; lead: string; detail: string; remedy: string };

export function securityFindings(survey: Survey): Finding[] {
  const { world } = survey;
  if (!world.securityGroup) return [];
  const inbound = inboundRules(world.securityGroup.properties.securityRules);
  const doors = survey.services.flatMap(({ placement, wasServed }) =>
    placement && wasServed ? doorsOf(placement, world) : [],
  );
  const faults = [
    ...doors.flatMap((door) => doorFaults(door, rulesFor(door, inbound), world)),
    ...inbound.filter(allows).flatMap((rule) => staleFaults(rule, doors, survey)),
  ];
  const alike = groupBy(faults, ({ code, resource, service, lead }) => [code, resource, service, lead].join(" "));
  return [...alike.values()].map((same) => {
    const { code, resource, service, lead, remedy } = same[0] as Fault;
    const message = `${lead} ${unique(same.map(({ detail }) => detail)).join(", ")}`;
    return { code, resource, service, message, remedy, blocksMove: false };
  });
}

function doorsOf(placement: Placement, world: World): Door[] {
  const { intent, tenant } = placement;
  return placement.fronts.flatMap((front) => {
    const { family, floating } = front.want;
    const destinations = destinationsOf(placement, front, world);
    const isPrivate = intent.side === "internal" || !floating;
    const common = { service: tenant.name, access: intent.access, family, floating, destinations, isPrivate };
    return (destinations.length > 0 ? openPorts(intent, floating) : []).flatMap(({ protocol, ports }) =>
      ports.map((port) => ({ ...common, protocol, port: Number(port) })),
    );
  });
}

function describe({ floating, destinations, protocol, port }: Door): string {
  return `${floating ? destinations[0] : "the nodes"} on ${protocol === "*" ? "SCTP" : protocol.toUpperCase()} ${port}`;
}

function doorFaults(door: Door, rules: SecurityRule[], world: World): Fault[] {
  const { access, family } = door;
  if (!access) return [];
  const invited = [...access.ranges.filter((range) => isOfFamily(range, family)), ...access.serviceTags];
  const isOpen = invited.some((source) => isAnywhere(source) || sameText(source, "Internet"));
  // What the network's own traffic needs, Azure allows by default.
  const needed = invited.filter((source) => !(isAnywhere(source) && door.isPrivate && door.floating));
  return [
    ...needed.flatMap((source) => shutOut(isAnywhere(source) ? "Internet" : source, door, rules, world)),
    ...(isOpen ? [] : letIn(invited, door, rules, world)),
    ...(access.denyOthers && !isOpen && world.settings.profile === "current" ? undenied(door, rules, world) : []),
  ];
}

function shutOut(source: string, door: Door, rules: SecurityRule[], world: World): Fault[] {
  const common = { service: door.service, detail: `${source} to ${describe(door)}` };
  const admitted: string[] = [];
  for (const rule of rules) {
    const sources = sourcesOf(rule, door.family);
    // The tag Internet holds whatever is outside the network.
    const applies = (among: string[]): boolean =>
      covers(among, source) || (among.some((other) => sameText(other, "Internet")) && !isInNetwork(source, world));
    if (allows(rule)) admitted.push(...sources);
    if (applies(admitted)) return [];
    if (allows(rule) || !applies(sources)) continue;
    const remedy = `if that is not meant, put an allow rule before it, or ${resync}`;
    const resource = securityRuleId(world, rule.name);
    const isOvertaken = rules.some((later) => allows(later) && applies(sourcesOf(later, door.family)));
    if (isOvertaken) return [{ ...common, code: "TrafficDenied", resource, lead: "it denies", remedy }];
  }
  const resource = world.settings.securityGroupId;
  return [{ ...common, code: "MissingAllowRule", resource, lead: "no rule allows", remedy: resync }];
}

function isInNetwork(source: string, { network }: World): boolean {
  const space = network?.properties.addressSpace?.addressPrefixes ?? [];
  return sameText(source, "VirtualNetwork") || (asRange(source) !== undefined && covers(space, source));
}

function letIn(invited: string[], door: Door, rules: SecurityRule[], world: World): Fault[] {
  const isHarmless = (source: string): boolean =>
    sameText(source, "AzureLoadBalancer") || (!door.access?.denyOthers && isInNetwork(source, world));
  const settled = [...invited];
  return rules.flatMap((rule): Fault[] => {
    const sources = sourcesOf(rule, door.family);
    if (!allows(rule)) settled.push(...sources);
    const isShut = (source: string): boolean =>
      covers(settled, source) ||
      (settled.some((other) => sameText(other, "Internet")) && !isInNetwork(source, world) && !door.access?.denyOthers);
    const strangers = allows(rule) ? sources.filter((source) => !isShut(source) && !isHarmless(source)) : [];
    if (strangers.length === 0) return [];
    return [
      {
        code: "SourceRangesDefeated",
        resource: securityRuleId(world, rule.name),
        service: door.service,
        lead: `the Service allows only ${invited.join(", ") || "sources of another IP family"}, but this rule lets in`,
        detail: `${strangers.join(" and ")} to ${describe(door)}`,
        remedy: "take the Service's address or ports out of this rule, or narrow its sources",
      },
    ];
  });
}

function undenied(door: Door, rules: SecurityRule[], world: World): Fault[] {
  if (rules.some((rule) => !allows(rule) && covers(sourcesOf(rule, door.family), "VirtualNetwork"))) return [];
  const lead = "the Service asks to shut out the rest of the network, and no rule does so for";
  const resource = world.settings.securityGroupId;
  return [{ code: "MissingDenyRule", resource, service: door.service, lead, detail: describe(door), remedy: resync }];
}

/** Only rules that were made for Services are judged. A person's own may be for anything. */
function staleFaults(rule: SecurityRule, doors: Door[], survey: Survey): Fault[] {
  const { name } = rule;
  const stem = securityStemIn(name) ?? /^a[0-9a-f]{31}(?=-)/i.exec(name)?.[0];
  if (!stem && !/^(k8s-azure-lb|shared-(TCP|UDP|SCTP)-\d+-)/i.test(name)) return [];
  const resource = securityRuleId(survey.world, name);
  const stale = { code: "StaleAllowRule", resource };
  const unused = unusedOpenings(rule, doors, survey);
  if (stem && isOfLostService(stem, survey)) {
    const remedy = `unless another cluster shares this group, delete it: az network nsg rule delete --ids '${resource}'`;
    const detail = listIn(rule, "destinationAddressPrefix").join(", ");
    return [{ ...stale, lead: "it is named after a Service that no longer exists, and still opens", detail, remedy }];
  }
  const remedy = "take that out of the rule, or delete the rule if nothing else is left in it";
  return unused.map((detail) => ({ ...stale, lead: "no Service listens on", detail, remedy }));
}

function unusedOpenings(rule: SecurityRule, doors: Door[], { world, unjudged, services }: Survey): string[] {
  const candidates = doors.filter((door) => hasProtocol(rule, door));
  const hasUnplaced = services.some(({ block }) => block);
  return listIn(rule, "destinationAddressPrefix").flatMap((destination) => {
    // Nodes come and go, so any address of the network may be one.
    const mayBeNode = isInNetwork(destination, world);
    if (unjudged.has(canonicalAddress(destination)) || (hasUnplaced && !addressFamily(destination))) return [];
    const there = candidates.filter((door) => reaches(destination, door) || (mayBeNode && !door.floating));
    const idle = listIn(rule, "destinationPortRange").filter(
      (ports) => !there.some(({ port }) => includesPort(ports, port)),
    );
    return idle.length > 0 ? `${destination} port ${idle.join(" and ")}` : [];
  });
}
