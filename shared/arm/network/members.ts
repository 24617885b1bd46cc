// The members of a pool. A NIC joins by a write to the NIC. An address joins only through the pool's own endpoint:
// in the body of the load balancer, ARM accepts it and does nothing.

import type { Change, FieldChange } from "../../model/change.ts";
import type { Write } from "../azure.ts";
import { type Balancer, type Child, childId, findChild } from "./balancer.ts";
import { compareChild } from "./compare.ts";
import { canonicalAddress } from "./ip.ts";
import { ipMembers, mergeList, writableChild } from "./merge.ts";

export { ipMembers };

const part = "loadBalancerBackendAddresses";

/** The ids of the NIC configurations that joined a pool. Those that a pool of addresses names only hold the addresses. */
export function nicMembers(pool: Child | undefined): string[] {
  if (ipMembers(pool).length > 0) return [];
  const { backendIPConfigurations = [], loadBalancerBackendAddresses = [] } = pool?.properties ?? {};
  const listed = loadBalancerBackendAddresses.flatMap(
    (member) => member.properties?.networkInterfaceIPConfiguration ?? [],
  );
  return [...new Map([...listed, ...backendIPConfigurations].map(({ id }) => [id.toLowerCase(), id])).values()];
}

export function ipMember(name: string, ipAddress: string, virtualNetworkId: string): Child {
  return { name, properties: { ipAddress, virtualNetwork: { id: virtualNetworkId } } };
}

export function memberId(poolId: string, member: Child): string {
  return `${poolId}/${part}/${member.name}`;
}

export type MemberPlan = {
  /** How the members differ, as an update of the pool. */
  change?: Change;
  /** Absent while the pool does not exist. It moves the load balancer's etag, so send one write, then read again. */
  write?: Write;
  /** The IP members that are neither desired nor removable. */
  foreign: Child[];
};

/** Plans the IP members of one pool. Azure refuses them in a pool that has NIC members, so look at those first. */
export function planMembers(
  balancerId: string,
  observed: Balancer | undefined,
  poolName: string,
  desired: Child[],
  isRemovable: (member: Child) => boolean,
): MemberPlan {
  const pool = findChild(observed, "backendAddressPools", poolName);
  const live = ipMembers(pool);
  const names = new Set(desired.map(nameOf));
  const foreign = live.filter((member) => !names.has(nameOf(member)) && !isRemovable(member));
  // An address can be in a pool once. If someone else has put it there, it is there.
  const taken = new Set(foreign.map(addressOf));
  const wanted = desired.filter((member) => !taken.has(addressOf(member)));
  const stays = new Set(foreign);
  const members = mergeList(part, live, wanted, (member) => !stays.has(member));
  const fields = memberChanges(live, members);
  if (fields.length === 0) return { foreign };
  const id = childId(balancerId, "backendAddressPools", pool?.name ?? poolName);
  const change: Change = { action: "update", id, fields };
  if (!pool) return { change, foreign };
  const body = writableChild("backendAddressPools", pool);
  body.properties[part] = members;
  return { change, foreign, write: { method: "PUT", id, body, ifMatch: observed?.etag } };
}

function nameOf(member: Child): string {
  return member.name.toLowerCase();
}

/** What a member stands for: an address or, in a global load balancer, a regional frontend. */
export function addressOf({ name, properties }: Child): string {
  const frontend = properties?.loadBalancerFrontendIPConfiguration as { id: string } | undefined;
  return frontend?.id.toLowerCase() ?? canonicalAddress(properties?.ipAddress ?? name);
}

function memberChanges(before: Child[], after: Child[]): FieldChange[] {
  const gone = new Map(before.map((member) => [nameOf(member), member]));
  const changes = after.flatMap((member): FieldChange[] => {
    const path = `${part}[${member.name}]`;
    const live = gone.get(nameOf(member));
    gone.delete(nameOf(member));
    if (!live) return [{ path, to: addressOf(member) }];
    return compareChild(part, member, live).map((field) => ({ ...field, path: `${path}.${field.path}` }));
  });
  const removals = [...gone.values()].map((member) => ({ path: `${part}[${member.name}]`, from: addressOf(member) }));
  return [...changes, ...removals];
}
