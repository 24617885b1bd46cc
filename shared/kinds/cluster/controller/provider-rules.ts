// An adopted Service has to leave the Azure provider's security rules, or they would defeat its source ranges.
import { sameText } from "../../../arm/id.ts";
import { canonicalAddress, cidrContains } from "../../../arm/network/ip.ts";
import { stemIn } from "../service/names.ts";
import { listIn, openPorts, type SecurityRule } from "../service/security-rules.ts";
import type { Holdings } from "./holdings.ts";
import type { Front, Placement } from "./place.ts";
import { destinationsOf, frontendIdOf, removalOf, type SecurityEdit, securityRuleId } from "./security.ts";
import type { World } from "./world.ts";

type SharedRule = { rule: SecurityRule; destinations: Set<string>; ports: string[] };

export type ProviderRules = { shared: SharedRule[]; inTree: SecurityRule[] };

export function providerRules(world: World): ProviderRules {
  const candidates = (world.securityRulesByStem.get(undefined) ?? []).filter(
    ({ properties: { priority = 0, direction } }) => priority >= 500 && sameText(direction, "Inbound"),
  );
  const shared = candidates.filter(({ name }) => /^(k8s-azure-lb|shared-(TCP|UDP|SCTP)-\d+-)/i.test(name));
  return {
    shared: shared.map((rule) => ({
      rule,
      destinations: new Set(listIn(rule, "destinationAddressPrefix").map(canonicalAddress)),
      ports: listIn(rule, "destinationPortRange"),
    })),
    inTree: candidates.filter(({ name }) => /^a[a-z0-9]{31}-/i.test(name)),
  };
}

export function withdrawals(
  placement: Placement,
  rules: ProviderRules,
  holdings: Holdings,
  world: World,
): SecurityEdit[] {
  const own = rules.inTree.filter(({ name }) => stemIn(name) === placement.tenant.stem);
  const fronts = rules.shared.length > 0 ? placement.fronts : [];
  const withdrawn = fronts.flatMap((front) => {
    const mine = destinationsOf(placement, front, world);
    return rules.shared.flatMap((shared): SecurityEdit[] => {
      const { rule, destinations } = shared;
      const addresses = front.want.floating
        ? mine.filter((address) => destinations.has(address))
        : [...destinations].filter((address) =>
            mine.some((range) => range === address || cidrContains(range, address)),
          );
      if (addresses.length === 0 || !servesOnly(shared, placement, front, holdings)) return [];
      const fields = addresses.map((address) => ({ path: `destinationAddressPrefixes[${address}]`, from: address }));
      const change = { action: "update", id: securityRuleId(world, rule.name), fields } as const;
      return [{ action: "withdraw", name: rule.name, addresses, change }];
    });
  });
  return [...own.map((rule) => removalOf(rule, world)), ...withdrawn];
}

/** An address may be shared with a Service that the provider still serves, whose rules must keep it. */
function servesOnly({ rule, ports }: SharedRule, placement: Placement, front: Front, holdings: Holdings): boolean {
  const { floating } = front.want;
  const frontendId = frontendIdOf(placement, front);
  if (sameText(rule.properties.access, "Deny")) return floating && !holdings.isHeldByStranger(frontendId);
  if (floating && !holdings.isHeld(frontendId, placement.tenant.key)) return true;
  return openPorts(placement.intent, floating).some(
    (open) => sameText(open.protocol, rule.properties.protocol) && ports.every((port) => open.ports.includes(port)),
  );
}
