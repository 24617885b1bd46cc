import { createHash } from "node:crypto";
import { isIP } from "node:net";
import type { Cloud } from "../cloud.ts";
import { lastSegment, NIC_CONFIGURATION, parentOf, parseAddress, same } from "../ids.ts";
import { asJson, asList, firstClash, type Json, without } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import { childrenOf } from "../view.ts";
import type { World } from "../world.ts";
import type { LoadBalancer, Pool, Rule } from "./load-balancer-schema.ts";

/** Matches the IP configuration of a network interface, a scale set or an instance. */
const MACHINE_MEMBER = /\/(networkInterfaces|virtualMachineScaleSets)\//i;

const MAX_MEMBERS = 5000;
const MAX_RULES_PER_MEMBER = 300;

export function refuseMixedPool(id: string): never {
  return refuse("BackendAddressPoolCannotMixNicAndIpMembers", `${id} cannot hold both interfaces and IP addresses.`);
}

function nicMembersOf(pool: Json): string[] {
  return asList(asJson(pool.properties).backendIPConfigurations).map((member) => String(asJson(member).id));
}

function admitMembers(pool: Pool, write: Write<LoadBalancer>, world: World): void {
  const { id, properties } = pool;
  const listed = properties.loadBalancerBackendAddresses ?? [];
  const members = listed.filter((one) => !one.properties.networkInterfaceIPConfiguration);
  const echoed = listed.flatMap((one) => one.properties.networkInterfaceIPConfiguration?.id ?? []);
  const key = (ids: string[]): string => [...new Set(ids.map((one) => one.toLowerCase()))].sort().join();
  const isForMachines = world.holdersOf(id, MACHINE_MEMBER).length > 0;
  if (isForMachines && members.some((member) => member.properties.ipAddress)) refuseMixedPool(id);
  if (key(world.holdersOf(id, NIC_CONFIGURATION)) !== key([...nicMembersOf(write.sent), ...echoed])) {
    refuse("ModificationOfNICIpConfigBackendPoolNotSupported", `Interfaces join and leave ${id} by their own PUT.`);
  }
  if (members.length > 0 && write.body.sku.name === "Basic") refuse("IpBasedPoolNeedsStandardSku", `${id} is Basic.`);
  if (members.length > MAX_MEMBERS) refuse("BackendAddressCountLimitReached", `${id} has over ${MAX_MEMBERS} members.`);
  for (const { name, properties: member } of members) {
    if (!isIP(member.ipAddress ?? ""))
      refuse("InvalidIPAddressFormat", `Member ${name} of ${id} has no valid address.`);
    if (properties.virtualNetwork ? member.virtualNetwork : !member.virtualNetwork && !member.subnet) {
      const message = `Name the virtual network on ${id} or on its member ${name}, and not on both.`;
      refuse("IpBasedLbShouldHaveVnetPropertyEitherOnPoolOrBackendAddressLevel", message);
    }
  }
  const twins = firstClash(members, ({ name }) => name) ?? firstClash(members, (one) => `${one.properties.ipAddress}`);
  if (twins) refuse("DuplicateBackendAddress", `${id} has the name or address of ${twins[1].name} twice.`);
  properties.loadBalancerBackendAddresses = members.map((member) => ({
    ...without(member, ["etag", "type"]),
    name: member.name,
    id: `${id}/loadBalancerBackendAddresses/${member.name}`,
    properties: { ...member.properties, provisioningState: "Succeeded" },
  }));
}

/** IP members change only through the pool's own address. In the load balancer's body they are ignored. */
export function admitPools(write: Write<LoadBalancer>, { world, settings }: Cloud): void {
  const { body, before, child, sent } = write;
  const echo = childrenOf(sent, "backendAddressPools").find((pool) => nicMembersOf(pool).length > 0);
  if (echo)
    refuse("InvalidRequestFormat", `Cannot parse the request. backendIPConfigurations of ${echo.name} is read-only.`);
  for (const pool of body.properties.backendAddressPools) {
    if (child?.list === "backendAddressPools" && same(child.name, pool.name)) {
      admitMembers(pool, write, world);
      continue;
    }
    const old = before?.body.properties.backendAddressPools.find(({ name }) => same(name, pool.name));
    const isDropped = settings.dropOmittedMembers && !pool.properties.loadBalancerBackendAddresses?.length;
    pool.properties.loadBalancerBackendAddresses = isDropped
      ? []
      : (old?.properties.loadBalancerBackendAddresses ?? []);
  }
}

export function rulesOfPool({ properties }: LoadBalancer, poolId: string): Rule[] {
  return properties.loadBalancingRules.filter((rule) => same(rule.properties.backendAddressPool?.id, poolId));
}

export function checkRuleCount(member: string, count: number): void {
  if (count <= MAX_RULES_PER_MEMBER) return;
  refuse("RulesPerNicLimitReached", `${count} rules reach ${member}, and the limit is ${MAX_RULES_PER_MEMBER}.`);
}

/** Checks the rules that reach one IP configuration through the pools of one load balancer. */
export function checkRulesReaching(member: string, rules: Rule[]): void {
  const direct = rules.filter(({ properties }) => !properties.enableFloatingIP);
  const clash = firstClash(direct, ({ properties }) => `${properties.protocol} ${properties.backendPort}`);
  if (!clash) return;
  const message = `${clash[0].id} and ${clash[1].id} reach ${member} on the same port.`;
  refuse("RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig", message);
}

/** The limits that members put on a load balancer's rules. An IP member is taken to be an interface too. */
export function checkMembersCanServe(balancer: LoadBalancer, world: World): void {
  const reaching = new Map<string, Rule[]>();
  for (const { id, properties } of balancer.properties.backendAddressPools) {
    const rules = rulesOfPool(balancer, id);
    const addresses = (properties.loadBalancerBackendAddresses ?? []).map((one) => `${one.properties.ipAddress}`);
    for (const member of [...world.holdersOf(id, NIC_CONFIGURATION), ...addresses]) {
      const earlier = reaching.get(member);
      reaching.set(member, earlier ? [...earlier, ...rules] : rules);
      if (earlier) checkRulesReaching(member, [...earlier, ...rules]);
    }
  }
  const counts = new Map<string, number>();
  for (const [member, rules] of reaching) {
    const nic = isIP(member) ? member : parentOf(member);
    const count = (counts.get(nic) ?? 0) + rules.length;
    counts.set(nic, count);
    checkRuleCount(member, count);
  }
}

/** Azure names the entry of an interface after it, and that of an instance with a GUID. */
function entryName(configurationId: string): string {
  if (!/\/virtualMachineScaleSets\//i.test(configurationId)) {
    const nic = lastSegment(parentOf(configurationId));
    return `${parseAddress(configurationId)?.group}_${nic}${lastSegment(configurationId)}`;
  }
  const digest = createHash("sha256").update(configurationId).digest("hex");
  return digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** A Standard pool shows its interfaces a second time, among its addresses. */
export function listInterfacesAsAddresses(pool: Json): void {
  const members = nicMembersOf(pool);
  if (members.length === 0) return;
  asJson(pool.properties).loadBalancerBackendAddresses = members.map((id) => {
    const name = entryName(id);
    const properties = { provisioningState: "Succeeded", networkInterfaceIPConfiguration: { id } };
    return { name, id: `${pool.id}/loadBalancerBackendAddresses/${name}`, properties };
  });
}
