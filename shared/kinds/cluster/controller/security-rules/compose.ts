// The security rules of the Services, and how they are ordered against the load balancer's rules.

import { sameText } from "../../../../arm/id.ts";
import { canonicalAddress } from "../../../../arm/network/ip.ts";
import {
  addressFields,
  covering,
  destinationsIn,
  isRange,
  listIn,
  type SecurityRule,
  securityLimits,
} from "../../../../arm/network/security-rule.ts";
import { isInNetwork } from "../../../../arm/network/virtual-network.ts";
import type { Blocker, DesiredResource } from "../../../../graph/controller.ts";
import { isUnfinished } from "../../../../graph/nodes.ts";
import { unique } from "../../../../model/collections.ts";
import {
  type DesiredSecurityRule,
  familyOf,
  securityPrefixIn,
  securityRulesOf,
  toArmSecurityRule,
} from "../../service/security-rules.ts";
import { type ClusterView, rulesNamed, securityRuleId } from "../cluster-view.ts";
import { type DesiredFrontend, type DesiredService, frontendIdOf } from "../frontends.ts";
import { destinationsOf, knownNodes, listedNodes, nodeDestinations, pooledNodes } from "./destinations.ts";
import { PortConflicts } from "./port-conflicts.ts";

/** A Service's security rules, and what its load balancer rules wait for. */
export type OrderedRules = { rules: DesiredResource[]; ordering: Pick<DesiredResource, "dependsOn" | "after"> };

export type SecurityPlan = {
  resources: DesiredResource[];
  rulesByService: Map<DesiredService, OrderedRules>;
  blockers: (Blocker & { owner: string })[];
};

type PlannedRule = { rule: DesiredSecurityRule; frontend: DesiredFrontend };

/** With more nodes than this, a rule that names their subnet goes on doing so. */
const fewNodes = 50;

/** With `hasScaleSets`, instances join a pool before anyone has listed them, so only their subnets can be named in time. */
export function declareSecurity(
  desiredServices: DesiredService[],
  hasScaleSets: boolean,
  view: ClusterView,
): SecurityPlan {
  const conflicts = new PortConflicts(desiredServices, view);
  const paused = rulesOfPausedServices(view);
  const planAll = (useSubnets: boolean): Map<DesiredService, PlannedRule[]> =>
    new Map(
      desiredServices.map((desiredService) => [desiredService, planRules(desiredService, conflicts, useSubnets, view)]),
    );
  // A security group holds only so many addresses. Past that, the rules name the nodes' subnets instead.
  const listing = planAll(false);
  const useSubnets = hasScaleSets || countDestinations(listing, paused, view) > securityLimits.addresses;
  const rulesByService = new Map<DesiredService, OrderedRules>();
  const [waits, blockers]: [DesiredResource[], SecurityPlan["blockers"]] = [[], []];
  for (const [desiredService, planned] of useSubnets ? planAll(true) : listing) {
    const { key: owner } = desiredService.service;
    const stale = conflicts.staleRules(desiredService);
    rulesByService.set(desiredService, orderRules(desiredService, planned, stale.allows, conflicts, view));
    // The Service is not Ready while another Service's deny rule still covers its address.
    waits.push(
      ...stale.denies.map((id): DesiredResource => {
        return { id, owner, mode: "observed", secondary: true, pending: true, ifStalled: conflicts.denyBlocker(id) };
      }),
    );
    const exposures = planned.map(({ rule, frontend }) => conflicts.exposureBlocker(rule, desiredService, frontend));
    const blocker = [stale.blocker, ...exposures].find(Boolean);
    if (blocker) blockers.push({ ...blocker, owner });
  }
  const following = paused.flatMap((rule) => followNodes(rule, useSubnets, conflicts, view));
  const own = [...rulesByService.values()].flatMap(({ rules }) => rules);
  return { resources: [...own, ...waits, ...following], rulesByService, blockers };
}

function namesSubnet(rules: SecurityRule[], { settings }: ClusterView): boolean {
  return settings.nodes.length > fewNodes && rules.some((rule) => destinationsIn(rule).some(isRange));
}

function planRules(
  desiredService: DesiredService,
  conflicts: PortConflicts,
  useSubnets: boolean,
  view: ClusterView,
): PlannedRule[] {
  const { intent, service, frontends } = desiredService;
  return (intent.access ? frontends : []).flatMap((frontend) => {
    const { family, floating, poolName, loadBalancingRules } = frontend.want;
    const nodes = (): string[] => {
      const listed = nodeDestinations(desiredService, poolName, family, view);
      const widens = useSubnets || namesSubnet(view.securityRulesByPrefix.get(service.namePrefix) ?? [], view);
      const ports = loadBalancingRules.map(({ properties }) => String(properties.backendPort));
      return widens ? conflicts.widened(listed, ports) : listed;
    };
    const destinations = destinationsOf(desiredService, frontend, nodes);
    const identity = floating ? (frontend.ip?.id.toLowerCase() ?? frontend.address ?? "") : "nodes";
    const rulesFor = (exclusive: boolean): DesiredSecurityRule[] =>
      securityRulesOf(intent, { family, floating, destinations, identity, exclusive });
    // Another Service's leaving is not drift, so a deny rule is widened again only where Trimtab may repair.
    // A refused Service may ask for the address on every retry, and each narrowing would count towards `Contested`.
    const staysNarrow = (service.owner.frozen || conflicts.hasRefusedService) && hasDenyRules(rulesFor(false), view);
    const rules = rulesFor(!staysNarrow && !conflicts.isShared(desiredService, frontend));
    return rules.map((rule) => ({ rule, frontend }));
  });
}

function hasDenyRules(rules: DesiredSecurityRule[], view: ClusterView): boolean {
  return rules.every(({ access, name }) => access !== "Deny" || view.live.get(securityRuleId(view, name)));
}

function countDestinations(
  planned: Map<DesiredService, PlannedRule[]>,
  paused: SecurityRule[],
  view: ClusterView,
): number {
  const counts = new Map<string, number>();
  const count = (name: string, size: number): unknown => counts.set(name.toLowerCase(), size || 1);
  for (const rule of view.securityGroup?.properties.securityRules ?? []) {
    const listed = paused.includes(rule) && !namesSubnet([rule], view) ? listedNodes(view, familyOf(rule)).length : 0;
    count(rule.name, Math.max(destinationsIn(rule).length, listed));
  }
  for (const { rule } of [...planned.values()].flat()) count(rule.name, rule.destinations.length);
  return [...counts.values()].reduce((sum, size) => sum + size, 0);
}

function orderRules(
  desiredService: DesiredService,
  planned: PlannedRule[],
  staleAllows: string[],
  conflicts: PortConflicts,
  view: ClusterView,
): OrderedRules {
  const { service, intent, frontends } = desiredService;
  const { key: owner, namePrefix } = service;
  const live = new Map(
    (view.securityRulesByPrefix.get(namePrefix) ?? []).map((rule) => [rule.name.toLowerCase(), rule]),
  );
  const liveOf = ({ rule }: PlannedRule): SecurityRule | undefined => live.get(rule.name.toLowerCase());
  const priorities = (access: string): number[] =>
    planned.flatMap((one) => (one.rule.access === access && liveOf(one)?.properties.priority) || []);
  // A rule keeps its priority, unless that puts a deny rule before an allow rule.
  const isDisordered = Math.max(...priorities("Allow")) > Math.min(...priorities("Deny"));
  // A write shows in a resource before it takes effect, so load balancer rules and security rules each wait for the
  // other's running or failed write.
  const changing = (id: string): string[] => (isUnfinished(view, id) ? [id] : []);
  const busy = view.balancers.flatMap(({ id }) => changing(id));
  const rules = planned.map((one) => {
    const { rule, frontend } = one;
    const current = liveOf(one);
    const isMisplaced = current && (isDisordered || !sameText(current.properties.direction, "Inbound"));
    const description = `Service ${service.name} of ${view.settings.name}`;
    const body = toArmSecurityRule(rule, isMisplaced ? null : undefined, description);
    const exposed = conflicts.exposedBy(rule, desiredService, frontend);
    const pending = rule.destinations.length === 0;
    const after = [...exposed, ...busy, ...(pending && !frontend.ip ? [frontendIdOf(desiredService, frontend)] : [])];
    const id = securityRuleId(view, rule.name);
    const desired = { id, owner, body, pending, after, adopt: service.owner.adopt, errorHints: [namePrefix] };
    // If it has to wait for another Service's rule to move, the Service fails closed meanwhile.
    const comesFirst = exposed.length === 0 && !isOnlyBehindNodes(one, current, desiredService, view);
    const denies = current ? deniesToOutlast(one, current, desiredService, view) : [];
    if (!current || denies.length === 0) return { desired, comesFirst };
    const named = new Set(destinationsIn(current));
    if (rule.destinations.every((destination) => named.has(canonicalAddress(destination))))
      return { desired: { ...desired, secondary: true, after: [...after, ...denies] }, comesFirst: false };
    // New nodes are named first, since the pool waits for that.
    const sources = listIn(current, "sourceAddressPrefix");
    const interim = toArmSecurityRule({ ...rule, sources }, undefined, description);
    return { desired: { ...desired, interim }, comesFirst };
  });
  // Until a security rule lets the Internet in, Azure's default rules keep it out. So a new Service's rules can be
  // written side by side, unless it needs a deny rule against the virtual network.
  const isServing = view.balancers.some((any) => rulesNamed(any, namePrefix).length > 0);
  const needsDeny = intent.access?.denyOthers && frontends.some(({ ip, want }) => !ip || !want.floating);
  const isSecuredFirst = isServing || needsDeny || service.owner.lastGood !== undefined;
  const dependsOn = isSecuredFirst ? rules.flatMap(({ desired, comesFirst }) => (comesFirst ? desired.id : [])) : [];
  const after = [
    ...staleAllows,
    ...frontends.flatMap(({ ip }) => (ip ? changing(ip.id) : [])),
    ...(intent.access ? changing(view.settings.securityGroupId) : []),
  ];
  return { rules: rules.map(({ desired }) => desired), ordering: { dependsOn, after } };
}

/**
 * An internal Service that gives up deny-all is open to the whole virtual network, but its deny rules are removed last.
 * Until they are, an allow rule must keep its sources. Returns the ids of those deny rules.
 */
function deniesToOutlast(
  { rule, frontend }: PlannedRule,
  live: SecurityRule,
  { intent, service }: DesiredService,
  view: ClusterView,
): string[] {
  if (frontend.ip || intent.access?.denyOthers || rule.destinations.length === 0) return [];
  if (listIn(live, "sourceAddressPrefix").every((source) => rule.sources.includes(source))) return [];
  return (view.securityRulesByPrefix.get(service.namePrefix) ?? [])
    .filter((other) => /_deny_/i.test(other.name) && familyOf(other) === frontend.want.family)
    .map(({ name }) => securityRuleId(view, name))
    .filter((id) => view.inventory.owns(id));
}

/**
 * True if the rule already covers every node in the pool, and lacks only newly listed nodes. Load balancer rules do not
 * wait for such a rule.
 */
function isOnlyBehindNodes(
  { rule, frontend }: PlannedRule,
  live: SecurityRule | undefined,
  { balancer }: DesiredService,
  view: ClusterView,
): boolean {
  if (!live || frontend.want.floating || view.root.settled) return false;
  const addresses = new Set(destinationsIn(live));
  const sameSources = String(listIn(live, "sourceAddressPrefix").sort()) === String(rule.sources.toSorted());
  const unnamed = rule.destinations.filter((address) => !addresses.has(address));
  return (
    sameSources && unnamed.length > 0 && !pooledNodes([balancer], view).some((address) => unnamed.includes(address))
  );
}

/** The rules without floating IP of the Services that this plan writes nothing for. */
function rulesOfPausedServices(view: ClusterView): SecurityRule[] {
  const { children, inventory, live, settings } = view;
  if (settings.nodes.length === 0) return [];
  const paused = children.filter(({ held, frozen, goal }) => (held || frozen) && goal !== "orphaned");
  const rules = paused.flatMap(({ key }) =>
    inventory.ownedBy(key).flatMap((id) => (/\/securityRules\//i.test(id) ? (live.get<SecurityRule>(id) ?? []) : [])),
  );
  const nodes = rules.length > 0 ? knownNodes(view) : new Set();
  return rules.filter(
    (rule) => destinationsIn(rule).some((to) => isRange(to) || nodes.has(to)) || guardsNodePort(rule, view),
  );
}

/** A rule may name only nodes that were replaced before they joined a pool. Its port still shows what it is for. */
function guardsNodePort(rule: SecurityRule, { balancers, network }: ClusterView): boolean {
  const namePrefix = securityPrefixIn(rule.name);
  const ports = listIn(rule, "destinationPortRange");
  const isForNodePort = balancers
    .flatMap((balancer) => (namePrefix ? rulesNamed(balancer, namePrefix) : []))
    .some(
      ({ child: { properties } }) => !properties.enableFloatingIP && ports.includes(String(properties.backendPort)),
    );
  const frontends = balancers
    .flatMap(({ resource }) => resource?.properties.frontendIPConfigurations ?? [])
    .map(({ properties }) => canonicalAddress(properties.privateIPAddress ?? ""));
  return isForNodePort && destinationsIn(rule).some((to) => isInNetwork(to, network) && !frontends.includes(to));
}

/** A suspended or blocked Service keeps its traffic when the nodes change. Nothing else in its rules is touched. */
function followNodes(
  rule: SecurityRule,
  useSubnets: boolean,
  conflicts: PortConflicts,
  view: ClusterView,
): DesiredResource[] {
  const { root, network, children, inventory, balancers } = view;
  const id = securityRuleId(view, rule.name);
  const current = destinationsIn(rule);
  const listed = listedNodes(view, familyOf(rule));
  const staying = new Set([...listed, ...pooledNodes(balancers, view)]);
  const additional = children.find(({ key }) => key === inventory.ownersOf(id)[0])?.state?.served?.additional ?? [];
  const isNode = (address: string): boolean => !additional.includes(address) && isInNetwork(address, network);
  const covers = covering(current);
  const joining = root.settled && !useSubnets ? [] : listed.filter((address) => !covers(address));
  const keepsAll = root.settled || balancers.some((balancer) => view.live.errorOf(balancer.id));
  const kept = current.filter((address) => keepsAll || staying.has(address) || !isNode(address));
  const all = [...kept, ...joining];
  const next = useSubnets
    ? unique([
        ...conflicts.widened(all.filter(isNode), listIn(rule, "destinationPortRange")),
        ...all.filter((address) => !isNode(address)),
      ])
    : all;
  const after = balancers.flatMap((balancer) => (isUnfinished(view, balancer.id) ? balancer.id : []));
  return next.length > 0
    ? [{ id, owner: root.key, mode: "merged", body: { properties: addressFields("destination", next) }, after }]
    : [];
}
