// What Trimtab remembers of a load balancer, and what it concludes from that about whose it is.
import { sameText } from "../../arm/id.ts";
import {
  type Balancer,
  type Child,
  type ChildList,
  childKey,
  findChild,
  listChildren,
} from "../../arm/network/balancer.ts";
import { compareChild } from "../../arm/network/compare.ts";
import { ipMembers } from "../../arm/network/members.ts";
import type { Scope } from "../../graph/controller.ts";
import { unique } from "../../model/collections.ts";

/** `source` is the id of the subnet, public IP or prefix. `detached`: the frontend was missing at the last look. */
export type KnownAddress = { source: string; address: string; detached?: true };

export type Memory = {
  /** The `resourceGuid` of the load balancer that Trimtab made or adopted. One made again has another. */
  guid?: string;
  /** The frontends of a creation that was sent, and has not been seen to land. */
  creating?: Child[];
  /** The keys of the children, pool members and tags that are Trimtab's to change and remove. */
  owned: string[];
  /** By the frontend's key. */
  addresses: Record<string, KnownAddress>;
};

export const emptyMemory: Memory = { owned: [], addresses: {} };

/** The pin that is set while the last attempt to create is known to have created nothing. */
export const creationRefused = "creation-refused";

export function memberKey(pool: Child, member: Child): string {
  return `${childKey("backendAddressPools", pool.name)}/${member.name.toLowerCase()}`;
}

export function tagKey(name: string): string {
  return `tags/${name.toLowerCase()}`;
}

/** The key of everything in a load balancer that can be owned. */
export function keysOf(balancer: Balancer | undefined): string[] {
  const children = listChildren(balancer?.properties);
  return [
    ...children.map(({ key }) => key),
    ...children.flatMap(({ child }) => ipMembers(child).map((member) => memberKey(child, member))),
    ...Object.keys(balancer?.tags ?? {}).map(tagKey),
  ];
}

/** Beside NAT pools, every NAT rule is one that Azure made for a scale set's instance. */
export function isGenerated(balancer: Balancer | undefined, list: ChildList): boolean {
  return list === "inboundNatRules" && (balancer?.properties.inboundNatPools?.length ?? 0) > 0;
}

export function guidOf(balancer: Balancer): string {
  return balancer.properties.resourceGuid ?? "";
}

/** Whether Trimtab made this very load balancer, or adopted it earlier. */
export function isOurs({ root: { memory }, pins }: Scope<Memory>, balancer: Balancer): boolean {
  if (memory?.guid !== undefined && sameText(memory.guid, guidOf(balancer))) return true;
  if (!memory?.creating || pins[creationRefused] !== undefined) return false;
  return isWhatWasSent(memory.creating, memory.owned, balancer);
}

/**
 * A creation may land and its reply be lost, or someone else may get in first. Theirs would not have the frontends
 * and most of the names that were sent. It need not have them all, since ours may have been edited meanwhile.
 */
function isWhatWasSent(frontends: Child[], keys: string[], balancer: Balancer): boolean {
  const list = "frontendIPConfigurations";
  const hasFrontends = frontends.every((sent) => {
    const live = findChild(balancer, list, sent.name);
    return live !== undefined && compareChild(list, sent, live).length === 0;
  });
  const present = new Set(keysOf(balancer));
  return hasFrontends && keys.filter((key) => present.has(key)).length * 2 > keys.length;
}

export function mergeMemory(current: Memory, overtaken: Memory): Memory {
  return {
    guid: current.guid ?? overtaken.guid,
    creating: overtaken.creating ?? current.creating,
    owned: unique([...current.owned, ...overtaken.owned]).sort(),
    addresses: { ...overtaken.addresses, ...current.addresses },
  };
}
