// How a security group treats the packets that are meant for a Service.
import { sameText } from "../../../arm/id.ts";
import {
  addressFamily,
  cidrContains,
  cidrFamily,
  cidrsOverlap,
  type Family,
  mergeRanges,
} from "../../../arm/network/ip.ts";
import { listIn, type SecurityRule } from "../../../arm/network/security-rule.ts";

/** One port of one address family. `destinations` are addresses or ranges. */
export type Listener = { family: Family; protocol: string; port: number; destinations: string[]; isPrivate: boolean };

/** An address or a range, as a range. Undefined for a service tag. */
export function asRange(text: string): string | undefined {
  const family = addressFamily(text);
  if (family) return `${text}/${family === "IPv4" ? 32 : 128}`;
  return cidrFamily(text) && text;
}

export function isAnywhere(text: string): boolean {
  return /^(\*|any)$/i.test(text) || (asRange(text)?.endsWith("/0") ?? false);
}

export function isOfFamily(text: string, family: Family): boolean {
  return (cidrFamily(asRange(text) ?? "") ?? family) === family;
}

function isInside(inner: string, outers: string[]): boolean {
  const bits = (range: string): number => Number(range.split("/")[1]);
  const [first = ""] = inner.split("/");
  return mergeRanges(outers).some((outer) => bits(outer) <= bits(inner) && cidrContains(outer, first));
}

/** Whether everything that `source` stands for is among `sources`. What a service tag holds is not known. */
export function covers(sources: string[], source: string): boolean {
  if (sources.some((other) => sameText(other, source) || /^(\*|any)$/i.test(other))) return true;
  const range = asRange(source);
  if (!range) return sources.some(isAnywhere);
  return isInside(
    range,
    sources.flatMap((other) => asRange(other) ?? []),
  );
}

export function sourcesOf(rule: SecurityRule, family: Family): string[] {
  return listIn(rule, "sourceAddressPrefix").filter((source) => isOfFamily(source, family));
}

export function allows({ properties }: SecurityRule): boolean {
  return sameText(properties.access, "Allow");
}

export function includesPort(ports: string, port: number): boolean {
  const [first, last = first] = ports.split("-").map(Number);
  return ports === "*" || (Number(first) <= port && port <= Number(last));
}

export function reaches(destination: string, { destinations, isPrivate }: Listener): boolean {
  const range = asRange(destination);
  if (!range) return ["*", "any", isPrivate ? "virtualnetwork" : "internet"].includes(destination.toLowerCase());
  return destinations.some((own) => (asRange(own) ? cidrsOverlap(range, asRange(own) ?? "") : isPrivate));
}

export function hasProtocol({ properties }: SecurityRule, { protocol }: Listener): boolean {
  return properties.protocol === "*" || sameText(properties.protocol, protocol);
}

/** The rules that apply to a listener's packets, in the order in which Azure tries them. */
export function rulesFor(listener: Listener, inbound: SecurityRule[]): SecurityRule[] {
  return inbound.filter(
    (rule) =>
      hasProtocol(rule, listener) &&
      listIn(rule, "destinationPortRange").some((ports) => includesPort(ports, listener.port)) &&
      listIn(rule, "destinationAddressPrefix").some((destination) => reaches(destination, listener)),
  );
}

export function inboundRules(rules: SecurityRule[] = []): SecurityRule[] {
  return rules
    .filter(({ properties }) => sameText(properties.direction, "Inbound"))
    .sort((a, b) => Number(a.properties.priority) - Number(b.properties.priority));
}
