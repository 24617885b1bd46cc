// Audits the network security group by the traffic that its rules allow, whatever their names or layout.

import { sameText } from "../../../arm/id.ts";
import { addressFamily, canonicalAddress } from "../../../arm/network/ip.ts";
import { isAllow, listIn, type SecurityRule } from "../../../arm/network/security-rule.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import { includes, serviceTags } from "../../../traffic/address-set.ts";
import { evaluate, type InboundRule, inboundRules, includesPort, rulesFor } from "../../../traffic/security-group.ts";
import { tagsOf } from "../../../traffic/service-tags.ts";
import { sourceNamed, stateOf } from "../../../traffic/sources.ts";
import { type ClusterView, securityRuleId } from "../controller/cluster-view.ts";
import type { DesiredService } from "../controller/frontends.ts";
import { destinationsOf, nodeDestinations } from "../controller/security-rules/destinations.ts";
import type { Access } from "../service/access.ts";
import { isProviderSharedRule, openPorts, securityPrefixIn } from "../service/security-rules.ts";
import {
  addressesOf,
  asRange,
  covers,
  hasProtocol,
  isAnywhere,
  isOfFamily,
  reaches,
  type ServiceListener,
  sourcesOf,
} from "./address-matching.ts";
import { isNamedAfterDeletedService } from "./leaked-resources.ts";
import type { AuditSnapshot } from "./observe.ts";
import type { AuditFinding } from "./report.ts";
import { reconcileRemedy } from "./services.ts";

type AuditedListener = ServiceListener & { service: string; access: Access | undefined; floating: boolean };

/** Findings that differ only in `detail` are merged into one. Its message is `lead` followed by all the details. */
type RuleFinding = { code: string; resource: string; service?: string; lead: string; detail: string; remedy: string };

export function securityFindings(snapshot: AuditSnapshot): AuditFinding[] {
  const { view } = snapshot;
  const group = view.securityGroup;
  if (!group) return [];
  const rulesOf = (listener: AuditedListener): InboundRule[] =>
    rulesFor(group, listener, addressesOf(listener), tagsOf(view.network));
  const listeners = snapshot.services.flatMap(({ desiredService, wasServed }) =>
    desiredService && wasServed ? listenersOf(desiredService, view) : [],
  );
  const findings = [
    ...listeners.flatMap((listener) => listenerFindings(listener, rulesOf(listener), view)),
    ...inboundRules(group).flatMap(({ rule, allows }) => (allows ? staleRuleFindings(rule, listeners, snapshot) : [])),
  ];
  const alike = groupBy(findings, ({ code, resource, service, lead }) => [code, resource, service, lead].join(" "));
  return [...alike.values()].map((same) => {
    const { code, resource, service, lead, remedy } = same[0] as RuleFinding;
    const message = `${lead} ${unique(same.map(({ detail }) => detail)).join(", ")}`;
    return { code, resource, service, message, remedy, blocksMove: false };
  });
}

function listenersOf(desiredService: DesiredService, view: ClusterView): AuditedListener[] {
  const { intent, service } = desiredService;
  return desiredService.frontends.flatMap((frontend) => {
    const { family, floating, poolName } = frontend.want;
    const destinations = destinationsOf(desiredService, frontend, () =>
      nodeDestinations(desiredService, poolName, family, view),
    );
    const isPrivate = intent.side === "internal" || !floating;
    const common = { service: service.name, access: intent.access, family, floating, destinations, isPrivate };
    return (destinations.length > 0 ? openPorts(intent, floating) : []).flatMap(({ protocol, ports }) =>
      ports.map((port) => ({ ...common, protocol, port: Number(port) })),
    );
  });
}

function describe({ floating, destinations, protocol, port }: AuditedListener): string {
  return `${floating ? destinations[0] : "the nodes"} on ${protocol === "*" ? "SCTP" : protocol.toUpperCase()} ${port}`;
}

function listenerFindings(listener: AuditedListener, inbound: InboundRule[], view: ClusterView): RuleFinding[] {
  const { access, family } = listener;
  if (!access) return [];
  const rules = inbound.flatMap(({ rule, isDefault, destination }) => (isDefault || destination.unlisted ? [] : rule));
  const allowedSources = [...access.ranges.filter((range) => isOfFamily(range, family)), ...access.serviceTags];
  const isOpen = allowedSources.some((source) => isAnywhere(source) || sameText(source, "Internet"));
  // A private address that is open to all needs no rule, because Azure allows the virtual network by default.
  const needed = allowedSources.filter((source) => !(isAnywhere(source) && listener.isPrivate && listener.floating));
  return [
    ...needed.flatMap((source) =>
      blockedSourceFindings(isAnywhere(source) ? "Internet" : source, listener, inbound, view),
    ),
    ...(isOpen ? [] : extraSourceFindings(allowedSources, listener, rules, view)),
    ...(access.denyOthers && !isOpen && view.settings.profile === "current"
      ? missingDenyFindings(listener, rules, view)
      : []),
  ];
}

/** Uses the packet tracer to find an allowed source that is blocked. A flow that it cannot decide is not reported. */
function blockedSourceFindings(
  name: string,
  listener: AuditedListener,
  inbound: InboundRule[],
  view: ClusterView,
): RuleFinding[] {
  const tags = tagsOf(view.network);
  const source = sourceNamed(name, listener.family, tags);
  if (!source) return [];
  const common = { service: listener.service, detail: `${name} to ${describe(listener)}` };
  const flow = { protocol: listener.protocol, port: listener.port, source, to: addressesOf(listener), tags };
  const verdict = evaluate(inbound, flow);
  const denyingRule = verdict.deniedBy.at(-1);
  const state = stateOf(source, verdict);
  // A service tag needs a rule that names it, even if some range happens to hold its addresses today.
  const isInDoubt = state === "unknown" && !includes(serviceTags, source.addresses);
  if (!denyingRule || isInDoubt || (state === "ok" && !denyingRule.isDefault)) return [];
  const [allowing] = evaluate(
    inbound.filter(({ allows, isDefault }) => allows && !isDefault),
    flow,
  ).allowedBy.filter((rule) => inbound.indexOf(rule) > inbound.indexOf(denyingRule));
  if (allowing) {
    const [resource, remedy] = [
      securityRuleId(view, denyingRule.rule.name),
      denialRemedy(denyingRule.rule, allowing.rule),
    ];
    return [{ ...common, code: "TrafficDenied", resource, lead: "it denies", remedy }];
  }
  const resource = view.settings.securityGroupId;
  return [{ ...common, code: "MissingAllowRule", resource, lead: "no rule allows", remedy: reconcileRemedy }];
}

/** Neither Trimtab nor the provider touches someone else's rule, or moves its own ahead of one. */
function denialRemedy(deny: SecurityRule, allow: SecurityRule): string {
  if (securityPrefixIn(deny.name) && securityPrefixIn(deny.name) === securityPrefixIn(allow.name))
    return reconcileRemedy;
  const after = `give it a priority number above ${allow.properties.priority}, that of the allow rule ${allow.name}`;
  return `if that is not meant, delete this rule, take the Service's address or ports out of it, or ${after}`;
}

function isInNetwork(source: string, { network }: ClusterView): boolean {
  const space = network?.properties.addressSpace?.addressPrefixes ?? [];
  return sameText(source, "VirtualNetwork") || (asRange(source) !== undefined && covers(space, source));
}

function extraSourceFindings(
  allowedSources: string[],
  listener: AuditedListener,
  rules: SecurityRule[],
  view: ClusterView,
): RuleFinding[] {
  const isHarmless = (source: string): boolean =>
    sameText(source, "AzureLoadBalancer") || (!listener.access?.denyOthers && isInNetwork(source, view));
  const settled = [...allowedSources];
  return rules.flatMap((rule): RuleFinding[] => {
    const sources = sourcesOf(rule, listener.family);
    if (!isAllow(rule)) settled.push(...sources);
    const isShut = (source: string): boolean =>
      covers(settled, source) ||
      (settled.some((other) => sameText(other, "Internet")) &&
        !isInNetwork(source, view) &&
        !listener.access?.denyOthers);
    const extraSources = isAllow(rule) ? sources.filter((source) => !isShut(source) && !isHarmless(source)) : [];
    if (extraSources.length === 0) return [];
    return [
      {
        code: "SourceRangesDefeated",
        resource: securityRuleId(view, rule.name),
        service: listener.service,
        lead: `the Service allows only ${allowedSources.join(", ") || "sources of another IP family"}, but this rule lets in`,
        detail: `${extraSources.join(" and ")} to ${describe(listener)}`,
        remedy: "take the Service's address or ports out of this rule, or narrow its sources",
      },
    ];
  });
}

function missingDenyFindings(listener: AuditedListener, rules: SecurityRule[], view: ClusterView): RuleFinding[] {
  if (rules.some((rule) => !isAllow(rule) && covers(sourcesOf(rule, listener.family), "VirtualNetwork"))) return [];
  const lead = "the Service asks to shut out the rest of the network, and no rule does so for";
  const resource = view.settings.securityGroupId;
  return [
    {
      code: "MissingDenyRule",
      resource,
      service: listener.service,
      lead,
      detail: describe(listener),
      remedy: reconcileRemedy,
    },
  ];
}

/** Checks only the rules that Trimtab or the provider made for Services. Other rules may have any purpose. */
function staleRuleFindings(rule: SecurityRule, listeners: AuditedListener[], snapshot: AuditSnapshot): RuleFinding[] {
  const { name } = rule;
  const namePrefix = securityPrefixIn(name) ?? /^a[0-9a-f]{31}(?=-)/i.exec(name)?.[0];
  if (!namePrefix && !isProviderSharedRule(name)) return [];
  const resource = securityRuleId(snapshot.view, name);
  const stale = { code: "StaleAllowRule", resource };
  const unused = unusedOpenings(rule, listeners, snapshot);
  if (namePrefix && isNamedAfterDeletedService(namePrefix, snapshot)) {
    const remedy = `unless another cluster shares this group, delete it: az network nsg rule delete --ids '${resource}'`;
    const detail = listIn(rule, "destinationAddressPrefix").join(", ");
    return [{ ...stale, lead: "it is named after a Service that no longer exists, and still opens", detail, remedy }];
  }
  const remedy = "take that out of the rule, or delete the rule if nothing else is left in it";
  return unused.map((detail) => ({ ...stale, lead: "no Service listens on", detail, remedy }));
}

function unusedOpenings(
  rule: SecurityRule,
  listeners: AuditedListener[],
  { view, skippedAddresses, services }: AuditSnapshot,
): string[] {
  const candidates = listeners.filter((listener) => hasProtocol(rule, listener));
  const hasBlockedServices = services.some(({ blocker }) => blocker);
  return listIn(rule, "destinationAddressPrefix").flatMap((destination) => {
    // Nodes come and go, so any address of the network may be one.
    const mayBeNode = isInNetwork(destination, view);
    if (skippedAddresses.has(canonicalAddress(destination)) || (hasBlockedServices && !addressFamily(destination)))
      return [];
    const there = candidates.filter((listener) => reaches(destination, listener) || (mayBeNode && !listener.floating));
    const idle = listIn(rule, "destinationPortRange").filter(
      (ports) => !there.some(({ port }) => includesPort(ports, port)),
    );
    return idle.length > 0 ? `${destination} port ${idle.join(" and ")}` : [];
  });
}
