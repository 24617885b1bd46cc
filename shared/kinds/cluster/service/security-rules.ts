// A Service's rules in the network security group. Each Service has its own, so no two writers share a rule.

import { cidrFamily, type Family } from "../../../arm/network/ip.ts";
import { unique } from "../../../model/collections.ts";
import { digest } from "../../../model/digest.ts";
import type { Intent } from "./intent.ts";
import type { Protocol } from "./schema.ts";

export type SecurityRule = {
  name: string;
  properties: { priority?: number; access?: string; direction?: string; protocol?: string; [field: string]: unknown };
};

/** An inbound rule, without its priority. */
export type Passage = {
  name: string;
  access: "Allow" | "Deny";
  protocol: string;
  sources: string[];
  /** Empty while Azure has yet to pick the address. */
  destinations: string[];
  ports: string[];
};

/** Where a Service's packets of one family are addressed when they reach a node. */
export type Target = {
  family: Family;
  floating: boolean;
  destinations: string[];
  /** Stands for the destinations in names. A new one gets new rules, so old and new can work side by side. */
  identity: string;
  /** No other Service listens there, so a deny rule may cover every port. */
  exclusive: boolean;
};

export function securityStemIn(name: string): string | undefined {
  return /^trimtab_([a-z0-9]+)_/.exec(name.toLowerCase())?.[1];
}

const protocols: Record<Protocol, string> = { TCP: "Tcp", UDP: "Udp", SCTP: "*" };

export function openPorts({ ports }: Intent, floating: boolean): { protocol: string; ports: string[] }[] {
  return Object.entries(protocols).flatMap(([given, protocol]) => {
    const numbers = ports.flatMap((port) => (port.protocol === given && (floating ? port.port : port.nodePort)) || []);
    return numbers.length > 0 ? [{ protocol, ports: numbers.sort((a, b) => a - b).map(String) }] : [];
  });
}

export function passagesOf(intent: Intent, { family, floating, destinations, identity, exclusive }: Target): Passage[] {
  if (!intent.access) return [];
  const { serviceTags, denyOthers } = intent.access;
  const ranges = intent.access.ranges.filter((range) => cidrFamily(range) === family);
  const passage = (
    access: Passage["access"],
    sources: string[],
    protocol: string,
    ports: string[],
    role = "",
  ): Passage => {
    const hash = digest(identity, protocol, ports, role.toLowerCase()).slice(0, 8);
    const name = `trimtab_${intent.stem}_${access.toLowerCase()}_${family}_${hash}`;
    return { name, access, protocol, sources, destinations, ports };
  };
  // Probes go to the node's own port. Without floating IP the deny rule covers that, and must not stop them.
  const tags = denyOthers && !floating ? unique([...serviceTags, "AzureLoadBalancer"]) : serviceTags;
  const open = openPorts(intent, floating);
  const allowed = open.flatMap(({ protocol, ports }) => [
    // Ranges take over the rule that was open to the internet, so narrowing it is one write.
    ...(ranges.length > 0 ? [passage("Allow", ranges, protocol, ports, "main")] : []),
    ...tags.map((tag) =>
      passage("Allow", [tag], protocol, ports, tag === "Internet" && ranges.length === 0 ? "main" : tag),
    ),
  ]);
  const closed = floating && exclusive ? [{ protocol: "*", ports: ["*"] }] : open;
  return [
    ...allowed,
    ...(denyOthers ? closed : []).map(({ protocol, ports }) => passage("Deny", ["*"], protocol, ports)),
  ];
}

/** ARM has a singular and a plural form of each list. */
export function listIn(
  { properties }: SecurityRule,
  field: "sourceAddressPrefix" | "destinationAddressPrefix" | "sourcePortRange" | "destinationPortRange",
): string[] {
  const plural = properties[field.endsWith("x") ? `${field}es` : `${field}s`];
  return [properties[field], plural].flat().filter((item): item is string => typeof item === "string" && item !== "");
}

export function addressFields(side: "source" | "destination", addresses: string[]): SecurityRule["properties"] {
  const single = addresses.length === 1;
  return {
    [`${side}AddressPrefix`]: single ? addresses[0] : undefined,
    [`${side}AddressPrefixes`]: single ? [] : addresses,
  };
}

export function securityRuleOf(passage: Passage, priority: number, description: string): SecurityRule {
  const { name, access, protocol, sources, destinations, ports } = passage;
  const anyPort = ports[0] === "*";
  const properties = {
    description: description.slice(0, 140),
    priority,
    direction: "Inbound",
    access,
    protocol,
    ...addressFields("source", sources),
    sourcePortRange: "*",
    sourcePortRanges: [],
    sourceApplicationSecurityGroups: undefined,
    ...addressFields("destination", destinations),
    destinationPortRange: anyPort ? "*" : undefined,
    destinationPortRanges: anyPort ? [] : ports,
    destinationApplicationSecurityGroups: undefined,
  };
  return { name, properties };
}
