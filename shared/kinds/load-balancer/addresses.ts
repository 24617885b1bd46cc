// The addresses of frontends. A public one is read from its own resource once, and remembered.

import type { Reader } from "../../arm/azure.ts";
import { sameText } from "../../arm/id.ts";
import { type Balancer, type Child, type ChildList, childId, childKey, findChild } from "../../arm/network/balancer.ts";
import { usersOf } from "../../arm/network/references.ts";
import type { Member } from "../../graph/controller.ts";
import { unique } from "../../model/collections.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { specOf } from "./desired.ts";
import type { KnownAddress, Memory } from "./ownership.ts";

const list = "frontendIPConfigurations";

type Addresses = Record<string, KnownAddress>;

function sourceOf({ properties }: Child): string {
  return (properties.subnet ?? properties.publicIPAddress ?? properties.publicIPPrefix)?.id ?? "";
}

/** The frontends in Azure that the object names, or that its last good version did. */
function namedFrontends({ object, lastGood }: Member, balancer: Balancer | undefined): Child[] {
  const specs = [object, lastGood ?? object].flatMap((version) => specOf(version)[list] ?? []);
  return unique(specs.flatMap(({ name }) => findChild(balancer, list, name) ?? []));
}

/** By the frontend's key. An address cannot change while its public IP is attached, so one that is known is not read. */
export async function readPublicAddresses(
  member: Member<Memory>,
  balancer: Balancer,
  azure: Reader,
): Promise<Addresses> {
  // An id that someone else put in a frontend may lie outside Trimtab's scopes.
  const named = [member.object, member.lastGood ?? member.object]
    .flatMap((version) => specOf(version)[list] ?? [])
    .map((frontend) => String(frontend.publicIPAddressId ?? frontend.publicIPPrefixId).toLowerCase());
  const read = namedFrontends(member, balancer).map(async (frontend): Promise<[string, KnownAddress][]> => {
    const [key, source] = [childKey(list, frontend.name), sourceOf(frontend)];
    const known = member.memory?.addresses[key];
    if (!named.includes(source.toLowerCase()) || (sameText(known?.source, source) && !known?.detached)) return [];
    const resource = await azure.get(source);
    const address = textAt(resource, "properties", "ipAddress") ?? textAt(resource, "properties", "ipPrefix");
    return address ? [[key, { source, address }]] : [];
  });
  return Object.fromEntries((await Promise.all(read)).flat());
}

/** What to remember of addresses, and which have changed unasked. */
export function trackAddresses(
  member: Member<Memory>,
  balancer: Balancer | undefined,
  read: Addresses,
): { addresses: Addresses; notices: string[] } {
  const before = member.memory?.addresses ?? {};
  const addresses: Addresses = {};
  const notices: string[] = [];
  for (const { name } of specOf(member.object)[list] ?? []) {
    const known = before[childKey(list, name)];
    if (known) addresses[childKey(list, name)] = { ...known, detached: true };
  }
  for (const frontend of namedFrontends(member, balancer)) {
    const [key, source] = [childKey(list, frontend.name), sourceOf(frontend)];
    const { privateIPAddress, privateIPAllocationMethod } = frontend.properties;
    const known = sameText(before[key]?.source, source) ? before[key] : undefined;
    const address = privateIPAddress ?? read[key]?.address ?? (known?.detached ? undefined : known?.address);
    if (!address) continue;
    addresses[key] = { source, address };
    if (known && known.address !== address && !sameText(privateIPAllocationMethod, "Static")) {
      notices.push(
        `the address of frontend ${JSON.stringify(frontend.name)} changed from ${known.address} to ${address}`,
      );
    }
  }
  return { addresses, notices };
}

export function statusOf(id: string, member: Member, balancer: Balancer | undefined, addresses: Addresses): JsonObject {
  const users = usersOf(balancer?.properties);
  const frontends = namedFrontends(member, balancer).map(({ name }) => {
    const key = childKey(list, name);
    const idsOf = (wanted: ChildList): string[] =>
      (users.get(key) ?? [])
        .flatMap((user) => (user.list === wanted ? [childId(id, wanted, user.child.name)] : []))
        .sort();
    return {
      name,
      id: childId(id, list, name),
      address: addresses[key]?.detached ? undefined : addresses[key]?.address,
      loadBalancingRules: idsOf("loadBalancingRules"),
      inboundNatRules: idsOf("inboundNatRules"),
      outboundRules: idsOf("outboundRules"),
    };
  });
  return { id, frontends };
}
