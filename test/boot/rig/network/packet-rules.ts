// The simulator's load balancers and outbound access, as rules for nftables.
import { isIPv4 } from "node:net";
import { networkOf } from "../../../support/reachability.ts";
import type { Cloud } from "../cloud.ts";
import { bytesOf, CLIENT_ADDRESS, INTERNET_ADDRESS, PUBLIC_RANGE } from "./addresses.ts";
import type { Probe } from "./probes.ts";

/** `seenAs` is the address that a public frontend sees. */
type Source = { addresses: string[]; seenAs?: string };

/** A packet with this mark is handed to that machine as it is, which is what floating IP does. */
export function markOf(address: string): number {
  return bytesOf(address).readUInt32BE();
}

function oneOf(values: (string | number)[]): string {
  return `numgen random mod ${values.length} map { ${values.map((value, at) => `${at} : ${value}`).join(", ")} }`;
}

function sourcesIn({ machines }: Cloud): Source[] {
  const gateways = [...new Set(machines.map(({ subnet }) => subnet.gateway))];
  return [
    { addresses: [CLIENT_ADDRESS], seenAs: CLIENT_ADDRESS },
    ...gateways.map((gateway) => ({ addresses: [gateway] })),
    ...machines.map(({ addresses, outboundAddress }) => ({ addresses, seenAs: outboundAddress })),
  ];
}

/**
 * An internal load balancer keeps the source address. So, as in Azure, a call that it sends back to its caller is lost.
 */
export function packetRules(cloud: Cloud, isUp: (address: string, probe: Probe) => boolean): string {
  const { follow, listeners } = networkOf(cloud.resources);
  const [early, translated]: string[][] = [[], []];
  for (const { balancer, rule, address: to, port, protocol, isPublic } of listeners) {
    if (!isIPv4(to) || port === 0) continue;
    const probeId = cloud.child(`${balancer}/loadBalancingRules/${rule}`).properties.probe?.id;
    const isServing = (member: string) =>
      cloud.machineAt(member) && (!probeId || isUp(member, cloud.child(probeId).properties));
    for (const { addresses, seenAs } of sourcesIn(cloud)) {
      const from = isPublic ? seenAs : addresses[0];
      if (!from) continue;
      const { reached, floatingIP, backendPort } = follow({ from, to, port, protocol });
      const members = reached.filter(isServing);
      const match = `ip saddr { ${addresses} } ip daddr ${to} ${protocol.toLowerCase()} dport ${port}`;
      if (members.length === 0) continue;
      const primaries = members.map((member) => cloud.machineAt(member).addresses[0]);
      if (floatingIP) early.push(`ct state new ${match} ct mark 0 ct mark set ${oneOf(primaries.map(markOf))}`);
      else translated.push(`${match} dnat to ${oneOf(members)} : ${backendPort}`);
    }
  }
  const outbound = cloud.machines.filter(({ outboundAddress }) => outboundAddress);
  const cutOff = cloud.machines.filter(({ outboundAddress }) => !outboundAddress);
  early.push(
    ...cutOff.map(({ addresses }) => `ip saddr { ${addresses} } ip daddr ${INTERNET_ADDRESS} drop`),
    "ct direction original ct mark != 0 meta mark set ct mark",
  );
  const leaving = outbound.map(
    ({ addresses, outboundAddress }) =>
      `ip saddr { ${addresses} } ct original ip daddr ${PUBLIC_RANGE} snat to ${outboundAddress}`,
  );
  const frontends = new Set(
    listeners.flatMap(({ address, isPublic }) => (isPublic || !isIPv4(address) ? [] : address)),
  );
  const unclaimed = [PUBLIC_RANGE, ...frontends].map((to) => `ip daddr ${to} meta mark 0 drop`);
  const chain = (name: string, hook: string, rules: string[]) => `chain ${name} {\n${hook};\n${rules.join("\n")}\n}`;
  return `flush ruleset
table ip azure {
${chain("early", "type filter hook prerouting priority -150", early)}
${chain("own_early", "type route hook output priority -150", early)}
${chain("translated", "type nat hook prerouting priority -100", translated)}
${chain("own_translated", "type nat hook output priority -100", translated)}
${chain("unclaimed", "type filter hook postrouting priority 0", unclaimed)}
${chain("leaving", "type nat hook postrouting priority 100", leaving)}
}
`;
}
