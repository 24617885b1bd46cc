import { parentOf, same } from "../ids.ts";
import { firstClash } from "../json.ts";
import { refuse } from "../refusal.ts";
import { referencesIn } from "../world.ts";
import { isInternal, type LoadBalancer, type Rule } from "./load-balancer-schema.ts";

type NatRules = LoadBalancer["properties"]["inboundNatRules"];

const MAX_RULES = 1500;
const MAX_OUTBOUND_RULES = 600;

function checkOwnChildren(id: string, { properties }: LoadBalancer): void {
  const { loadBalancingRules, inboundNatRules, inboundNatPools, outboundRules } = properties;
  const references = referencesIn([loadBalancingRules, inboundNatRules, inboundNatPools, outboundRules], id);
  const stray = references.find(({ target }) => /\/loadBalancers\//i.test(target) && !same(parentOf(target), id));
  if (stray) refuse("InvalidResourceReference", `${stray.holder} refers to ${stray.target} of another load balancer.`);
}

function mirrorPool({ id, properties }: Rule): void {
  const { backendAddressPool: one, backendAddressPools: many = [] } = properties;
  if (one && many.some((other) => !same(other.id, one.id))) {
    refuse(
      "LoadBalancingRuleBackendAdressPoolAndBackendAddressPoolsCannotBeSetAtTheSameTimeWithDifferentValue",
      `${id} has different values in backendAddressPool and backendAddressPools.`,
    );
  }
  const pool = one ?? many[0];
  if (pool) Object.assign(properties, { backendAddressPool: pool, backendAddressPools: many.length ? many : [pool] });
}

function checkProbes({ sku, properties }: LoadBalancer): void {
  for (const { id, properties: probe } of properties.probes) {
    if (probe.protocol === "Tcp") {
      if (probe.requestPath) refuse("ProbeRequestPathIsNotNull", `${id} is a Tcp probe, so it takes no requestPath.`);
      delete probe.requestPath;
    } else if (!probe.requestPath) refuse("ProbeRequestPathIsRequired", `${id} needs a requestPath.`);
    if (probe.protocol === "Https" && sku.name === "Basic")
      refuse("ProbeProtocolNotSupported", `${id} needs Standard.`);
  }
}

function checkHaPorts(balancer: LoadBalancer): void {
  const rules = balancer.properties.loadBalancingRules;
  const ordinary = rules.filter(({ properties }) => properties.protocol !== "All");
  for (const { id, properties } of rules) {
    const isHa = properties.protocol === "All";
    if (isHa !== (properties.frontendPort === 0) || isHa !== (properties.backendPort === 0)) {
      refuse("InvalidHaPortsRule", `${id} must have protocol All and both ports 0, or none of the three.`);
    }
    if (!isHa) continue;
    if (!isInternal(balancer) || balancer.sku.name === "Basic") {
      refuse("HaPortsNotSupported", `${id} has HA ports, which need an internal Standard load balancer.`);
    }
    const rival = ordinary.find(
      ({ properties: other }) =>
        !properties.enableFloatingIP ||
        (!other.enableFloatingIP && same(other.backendAddressPool?.id, properties.backendAddressPool?.id)),
    );
    if (rival) refuse("HaPortsRuleNeedsFloatingIP", `${id} has HA ports beside ${rival.id}, so both need floating IP.`);
  }
}

/** All but those that a scale set derives from a NAT pool, as POOL.INSTANCE on a port of the pool's range. */
function ownNatRules({ properties: { inboundNatRules, inboundNatPools } }: LoadBalancer): NatRules {
  return inboundNatRules.filter(({ name, properties: { frontendPort } }) => {
    const pool = inboundNatPools.find((one) => same(one.name, /^(.+)\.\d+$/.exec(name)?.[1]))?.properties;
    return !pool || frontendPort < pool.frontendPortRangeStart || frontendPort > pool.frontendPortRangeEnd;
  });
}

function checkFrontendPorts(balancer: LoadBalancer): void {
  const { loadBalancingRules, inboundNatPools } = balancer.properties;
  const taken = new Map<string, string>();
  const rules = [...loadBalancingRules, ...ownNatRules(balancer), ...inboundNatPools];
  for (const { id, properties: rule } of rules) {
    const listener = `${rule.frontendIPConfiguration.id} ${rule.protocol}`.toLowerCase();
    const last = Number(rule.frontendPortRangeEnd ?? rule.frontendPort);
    for (let port = Number(rule.frontendPortRangeStart ?? rule.frontendPort); port <= last; port++) {
      const earlier = taken.get(`${listener} ${port}`);
      if (earlier) refuse("RulesUseSameFrontendPortAndProtocol", `${earlier} and ${id} share frontend port ${port}.`);
      taken.set(`${listener} ${port}`, id);
    }
  }
}

function checkBackendPorts({ properties }: LoadBalancer): void {
  const pooled = properties.loadBalancingRules.filter((rule) => rule.properties.backendAddressPool);
  const clash = firstClash(pooled, ({ properties: rule }) =>
    [
      rule.backendAddressPool?.id,
      rule.protocol,
      rule.backendPort,
      rule.enableFloatingIP && rule.frontendIPConfiguration.id,
    ].join(),
  );
  if (!clash) return;
  const [first, second] = clash;
  const suffix = second.properties.enableFloatingIP ? "AndFrontendIPWithFloatingIPEnabled" : "";
  const message = `${first.id} and ${second.id} use the same pool, protocol and backend port.`;
  refuse(`RulesUseSameBackendPortProtocolAndPool${suffix}`, message);
}

function checkNatRules(balancer: LoadBalancer): void {
  const { inboundNatRules, inboundNatPools } = balancer.properties;
  if (ownNatRules(balancer).length > 0 && inboundNatPools.length > 0) {
    refuse("InboundNatRulesAndPoolsCannotCoexist", "A load balancer takes NAT rules or NAT pools, not both.");
  }
  for (const { id, properties } of inboundNatRules) {
    const { frontendPort, frontendPortRangeStart: start, frontendPortRangeEnd: end, backendAddressPool } = properties;
    const isSingle = frontendPort > 0 && !start && !end && !backendAddressPool;
    const isRange = frontendPort === 0 && start && end && start <= end && backendAddressPool;
    if (!isSingle && !isRange)
      refuse("InvalidInboundNatRule", `${id} needs a frontendPort, or a port range and a pool.`);
  }
}

function checkOutboundRules(balancer: LoadBalancer): void {
  const { outboundRules, loadBalancingRules } = balancer.properties;
  const [first] = outboundRules;
  if (!first) return;
  if (isInternal(balancer) || balancer.sku.name === "Basic") {
    refuse("OutboundRuleNotSupported", `${first.id} needs a public Standard load balancer.`);
  }
  const uses = outboundRules.flatMap(({ id, properties: { frontendIPConfigurations, protocol } }) =>
    frontendIPConfigurations.flatMap((frontend) =>
      (protocol === "All" ? ["Tcp", "Udp"] : [protocol]).map((one) => ({ id, use: `${one} on ${frontend.id}` })),
    ),
  );
  const twins = firstClash(uses, ({ use }) => use);
  if (twins) {
    refuse(
      "MoreThanOneOutboundRuleUsingSameFrontendIPConfigurationAndProtocolIsNotSupported",
      `${twins[0].id} and ${twins[1].id} both use ${twins[0].use}.`,
    );
  }
  const frontends = outboundRules.flatMap(({ properties }) => properties.frontendIPConfigurations);
  const outbound = new Set(frontends.map(({ id }) => id.toLowerCase()));
  for (const { id, properties } of loadBalancingRules) {
    if (properties.disableOutboundSnat || !outbound.has(properties.frontendIPConfiguration.id.toLowerCase())) continue;
    refuse(
      "LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule",
      `${id} shares its frontend with an outbound rule, so it must set disableOutboundSnat.`,
    );
  }
}

/** Fills in and checks the probes and every kind of rule. */
export function admitRules(id: string, balancer: LoadBalancer): void {
  const { loadBalancingRules, inboundNatRules, outboundRules } = balancer.properties;
  if (loadBalancingRules.length + inboundNatRules.length > MAX_RULES || outboundRules.length > MAX_OUTBOUND_RULES) {
    refuse("RuleCountLimitReached", `${id} takes ${MAX_RULES} inbound and ${MAX_OUTBOUND_RULES} outbound rules.`);
  }
  for (const rule of loadBalancingRules) {
    mirrorPool(rule);
    if (balancer.sku.name !== "Basic") rule.properties.disableOutboundSnat ??= false;
  }
  checkOwnChildren(id, balancer);
  checkProbes(balancer);
  checkHaPorts(balancer);
  checkNatRules(balancer);
  checkFrontendPorts(balancer);
  checkBackendPorts(balancer);
  checkOutboundRules(balancer);
}
