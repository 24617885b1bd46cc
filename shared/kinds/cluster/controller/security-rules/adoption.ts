// Removes an adopted Service from the Azure provider's security rules, which would otherwise keep allowing sources that
// the Service later removes.

import { sameText } from "../../../../arm/id.ts";
import { childId } from "../../../../arm/network/balancer.ts";
import { canonicalAddress, cidrContains } from "../../../../arm/network/ip.ts";
import { addressFields, destinationsIn, listIn, type SecurityRule } from "../../../../arm/network/security-rule.ts";
import type { DesiredResource } from "../../../../graph/controller.ts";
import { namePrefixIn } from "../../service/names.ts";
import { isProviderSharedRule, openPorts } from "../../service/security-rules.ts";
import { isAdopted } from "../adoption.ts";
import { type ClusterView, securityRuleId, usersIn } from "../cluster-view.ts";
import type { DesiredFrontend, DesiredService } from "../frontends.ts";
import type { OrderedRules } from "./compose.ts";
import { destinationsOf, nodeDestinations } from "./destinations.ts";

export function declareProviderRuleCleanup(
  desiredServices: DesiredService[],
  rulesByService: Map<DesiredService, OrderedRules>,
  view: ClusterView,
): DesiredResource[] {
  const candidates = (view.securityRulesByPrefix.get(undefined) ?? []).filter(
    ({ properties: { priority, direction } }) => (priority ?? 0) >= 500 && sameText(direction, "Inbound"),
  );
  const adopted =
    candidates.length > 0 ? desiredServices.filter((desiredService) => isAdopted(desiredService, view)) : [];
  const rulesOf = (desiredService: DesiredService): DesiredResource[] =>
    rulesByService.get(desiredService)?.rules ?? [];
  const named = candidates.filter(({ name }) => /^a[a-z0-9]{31}-/i.test(name));
  const inTree = adopted.flatMap(({ service }) =>
    named
      .filter(({ name }) => namePrefixIn(name) === service.namePrefix)
      .map(({ name }): DesiredResource => ({ id: securityRuleId(view, name), owner: service.key, mode: "absent" })),
  );
  // One write can remove several Services from a shared rule, and add their own rules too.
  const acting = adopted.filter(
    (desiredService) => !desiredService.service.owner.frozen && !rulesOf(desiredService).some(({ pending }) => pending),
  );
  const shared = candidates.filter(({ name }) => isProviderSharedRule(name));
  const withdrawn = shared.flatMap((rule) => {
    const leaving = acting.flatMap((desiredService) => {
      const addresses = desiredService.frontends.flatMap((frontend) =>
        addressesIn(rule, desiredService, frontend, view),
      );
      return addresses.length > 0 ? { desiredService, addresses } : [];
    });
    const gone = new Set(leaving.flatMap(({ addresses }) => addresses));
    const left = listIn(rule, "destinationAddressPrefix").filter((address) => !gone.has(canonicalAddress(address)));
    const after = leaving.flatMap(({ desiredService }) => rulesOf(desiredService).map(({ id }) => id));
    const edit =
      left.length > 0
        ? { mode: "merged" as const, body: { properties: addressFields("destination", left) } }
        : { mode: "absent" as const };
    const id = securityRuleId(view, rule.name);
    return leaving.map(({ desiredService }) => ({ id, owner: desiredService.service.key, after, ...edit }));
  });
  return [...inTree, ...withdrawn];
}

function addressesIn(
  rule: SecurityRule,
  desiredService: DesiredService,
  frontend: DesiredFrontend,
  view: ClusterView,
): string[] {
  const { poolName, family, floating } = frontend.want;
  const mine = destinationsOf(desiredService, frontend, () => nodeDestinations(desiredService, poolName, family, view));
  const addresses = destinationsIn(rule).filter((address) =>
    mine.some((range) => range === address || (!floating && cidrContains(range, address))),
  );
  return addresses.length > 0 && servesOnly(rule, desiredService, frontend, view) ? addresses : [];
}

/** An address may be shared with a Service that the provider still serves, whose rules must keep it. */
function servesOnly(
  rule: SecurityRule,
  { balancer, service, intent }: DesiredService,
  { want, child }: DesiredFrontend,
  view: ClusterView,
): boolean {
  const others = usersIn(balancer, "frontendIPConfigurations", child.name).filter(
    (user) => namePrefixIn(user.child.name) !== service.namePrefix,
  );
  if (sameText(rule.properties.access, "Deny")) {
    return (
      want.floating && others.every((user) => view.inventory.owns(childId(balancer.id, user.list, user.child.name)))
    );
  }
  if (want.floating && others.length === 0) return true;
  const ports = listIn(rule, "destinationPortRange");
  return openPorts(intent, want.floating).some(
    (open) => sameText(open.protocol, rule.properties.protocol) && ports.every((port) => open.ports.includes(port)),
  );
}
