// What each Service needs changed in the security group.
import { sameText } from "../../../arm/id.ts";
import { childId, childKey } from "../../../arm/network/balancer.ts";
import { addressFamily, canonicalAddress, cidrContains, cidrFamily, subnetRanges } from "../../../arm/network/ip.ts";
import { addressOf, ipMembers } from "../../../arm/network/members.ts";
import type { Change, FieldChange } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import { listIn, type Passage, passagesOf, type SecurityRule, securityRuleOf } from "../service/security-rules.ts";
import type { Course } from "./course.ts";
import type { Front, Placement } from "./place.ts";
import type { World } from "./world.ts";

export type SecurityEdit = { change: Change; name: string } & (
  | { action: "put"; passage: Passage; priority: number | undefined }
  | { action: "remove" }
  /** Takes these addresses out of a rule that the Azure provider shares between Services. */
  | { action: "withdraw"; addresses: string[] }
);

export function securityRuleId({ settings }: World, name: string): string {
  return `${settings.securityGroupId}/securityRules/${name}`;
}

export function frontendIdOf({ balancer }: Placement, { frontend }: Front): string {
  return childId(balancer.id, "frontendIPConfigurations", frontend.name);
}

/** Without a list of nodes, the pool's addresses will do; and for a pool of NICs, the whole subnet. */
function nodeDestinations({ balancer }: Placement, { want }: Front, { settings, network }: World): string[] {
  const pool = balancer.children.get(childKey("backendAddressPools", want.poolName))?.child;
  const listed = settings.nodes.map(({ address }) => canonicalAddress(address));
  const known = (listed.length > 0 ? listed : ipMembers(pool).map(addressOf)).filter(
    (address) => addressFamily(address) === want.family,
  );
  if (known.length > 0) return known;
  const subnet = network?.properties.subnets?.find(({ name }) => sameText(name, settings.subnetName));
  const ranges = subnetRanges(subnet?.properties ?? {}).filter((range) => cidrFamily(range) === want.family);
  return ranges.length > 0 ? ranges : ["VirtualNetwork"];
}

export function destinationsOf(placement: Placement, front: Front, world: World): string[] {
  const { want, address } = front;
  const main = want.floating ? [address ?? []].flat().map(canonicalAddress) : nodeDestinations(placement, front, world);
  if (main.length === 0 || main[0] === "VirtualNetwork") return main;
  const additional = placement.intent.additionalAddresses.filter(
    (extra) => addressFamily(extra) === want.family && !main.some((range) => cidrContains(range, extra)),
  );
  return unique([...main, ...additional]);
}

export function passagesFor(
  placement: Placement,
  world: World,
  isExclusive: (frontendId: string) => boolean,
): Passage[] {
  if (!placement.intent.access) return [];
  return placement.fronts.flatMap((front) => {
    const { family, floating } = front.want;
    return passagesOf(placement.intent, {
      family,
      floating,
      destinations: destinationsOf(placement, front, world),
      identity: floating ? (front.ip?.id.toLowerCase() ?? front.address ?? "") : "nodes",
      exclusive: isExclusive(frontendIdOf(placement, front)),
    });
  });
}

const pending = "(known after apply)";

/** What a rule means, in the words of a diff. */
function meaningOf(rule: SecurityRule): Record<string, unknown> {
  const { access, direction, protocol } = rule.properties;
  const sorted = (list: string[]): string[] => list.map(canonicalAddress).sort();
  const destinations = sorted(listIn(rule, "destinationAddressPrefix"));
  return {
    access,
    direction,
    protocol,
    sourceAddressPrefixes: sorted(listIn(rule, "sourceAddressPrefix")),
    sourcePortRanges: listIn(rule, "sourcePortRange"),
    destinationAddressPrefixes: destinations.length > 0 ? destinations : pending,
    destinationPortRanges: listIn(rule, "destinationPortRange").sort(),
  };
}

function ruleChange(id: string, wanted: SecurityRule | undefined, live: SecurityRule | undefined): Change {
  const [to, from] = [wanted && meaningOf(wanted), live && meaningOf(live)];
  const fields = Object.keys(to ?? from ?? {})
    .filter((path) => !sameText(String(from?.[path]), String(to?.[path])))
    .map((path): FieldChange => ({ path, from: from?.[path], to: to?.[path] }));
  return { action: !live ? "create" : wanted ? "update" : "delete", id, fields };
}

/** The Service's own rules. One that exists keeps its priority, unless that puts a deny rule before an allow rule. */
export function securityEdits({ stems }: Course, passages: Passage[], world: World): SecurityEdit[] {
  const live = new Map(
    stems.flatMap((stem) => world.securityRulesByStem.get(stem) ?? []).map((rule) => [rule.name.toLowerCase(), rule]),
  );
  const prioritiesOf = (access: string): number[] =>
    passages.flatMap(
      (passage) => (passage.access === access && live.get(passage.name.toLowerCase())?.properties.priority) || [],
    );
  const disordered = Math.max(...prioritiesOf("Allow")) > Math.min(...prioritiesOf("Deny"));
  const puts = passages.flatMap((passage): SecurityEdit[] => {
    const { name } = passage;
    const rule = live.get(name.toLowerCase());
    live.delete(name.toLowerCase());
    const change = ruleChange(securityRuleId(world, name), securityRuleOf(passage, 0, ""), rule);
    const misplaced = rule && (disordered || !sameText(rule.properties.direction, "Inbound"));
    if (misplaced) change.fields.push({ path: "priority", from: rule.properties.priority, to: pending });
    const priority = misplaced ? undefined : rule?.properties.priority;
    return change.fields.length > 0 ? [{ action: "put", name, passage, priority, change }] : [];
  });
  return [...puts, ...[...live.values()].map((rule) => removalOf(rule, world))];
}

export function removalOf(rule: SecurityRule, world: World): SecurityEdit {
  return { action: "remove", name: rule.name, change: ruleChange(securityRuleId(world, rule.name), undefined, rule) };
}
