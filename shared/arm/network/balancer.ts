// A load balancer as ARM sends it. Every type is open, because unknown fields have to survive a write.
import { type ArmResource, isWithin, parseArmId, sameText } from "../id.ts";

export const balancerType = "Microsoft.Network/loadBalancers";
export const publicIPType = "Microsoft.Network/publicIPAddresses";

export const childLists = [
  "frontendIPConfigurations",
  "backendAddressPools",
  "probes",
  "loadBalancingRules",
  "inboundNatRules",
  "inboundNatPools",
  "outboundRules",
] as const;

export type ChildList = (typeof childLists)[number];

export const childNouns: Record<ChildList, string> = {
  frontendIPConfigurations: "frontend",
  backendAddressPools: "pool",
  probes: "probe",
  loadBalancingRules: "rule",
  inboundNatRules: "NAT rule",
  inboundNatPools: "NAT pool",
  outboundRules: "outbound rule",
};

export type Ref = { id: string };

/** The properties that Trimtab reads, of any kind of child. */
export type ChildProperties = {
  subnet?: Ref;
  publicIPAddress?: Ref;
  publicIPPrefix?: Ref;
  privateIPAddress?: string;
  privateIPAllocationMethod?: string;
  privateIPAddressVersion?: string;
  loadBalancerBackendAddresses?: Child[];
  backendIPConfigurations?: Ref[];
  ipAddress?: string;
  networkInterfaceIPConfiguration?: Ref;
  port?: number;
  requestPath?: string;
  protocol?: string;
  frontendIPConfiguration?: Ref;
  frontendIPConfigurations?: Ref[];
  backendAddressPool?: Ref;
  backendAddressPools?: Ref[];
  backendIPConfiguration?: Ref;
  probe?: Ref;
  frontendPort?: number;
  frontendPortRangeStart?: number;
  frontendPortRangeEnd?: number;
  backendPort?: number;
  enableFloatingIP?: boolean;
  disableOutboundSnat?: boolean;
  [property: string]: unknown;
};

export type Child = { name: string; id?: string; etag?: string; zones?: string[]; properties: ChildProperties };

export type Children = { [list in ChildList]?: Child[] };

export type Balancer = ArmResource<Children & { provisioningState?: string; resourceGuid?: string }> & {
  sku?: { name?: string; tier?: string };
};

/** Names a child within its load balancer, whatever the case: `probes/up`. Safe to store. */
export type ChildKey = string;

export type ListedChild = { list: ChildList; key: ChildKey; child: Child };

export function childKey(list: ChildList, name: string): ChildKey {
  return `${list}/${name.toLowerCase()}`;
}

export function childId(balancerId: string, list: ChildList, name: string): string {
  return `${balancerId}/${list}/${name}`;
}

/** The key of the child that `id` names, or undefined if that is no child of this load balancer. */
export function childKeyOf(balancerId: string, id: string): ChildKey | undefined {
  const [segment, name] = isWithin(id, balancerId) ? (parseArmId(id)?.child ?? []) : [];
  const list = childLists.find((candidate) => sameText(candidate, segment));
  return list && name ? childKey(list, name) : undefined;
}

export function listChildren(children: Children | undefined): ListedChild[] {
  return childLists.flatMap((list) =>
    (children?.[list] ?? []).map((child) => ({ list, key: childKey(list, child.name), child })),
  );
}

export function indexChildren(children: Children | undefined): Map<ChildKey, ListedChild> {
  return new Map(listChildren(children).map((listed) => [listed.key, listed]));
}

export function findChild(balancer: Balancer | undefined, list: ChildList, name: string): Child | undefined {
  return balancer?.properties[list]?.find((child) => sameText(child.name, name));
}

/** A child as a message names it: `rule "http"`. */
export function describeChild({ list, child }: ListedChild): string {
  return `${childNouns[list]} ${JSON.stringify(child.name)}`;
}
