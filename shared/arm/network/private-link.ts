// A private link service as ARM sends it.
import { listAt, textAt } from "../../model/json.ts";
import { type ArmResource, sameText } from "../id.ts";
import type { Child, Ref } from "./balancer.ts";

export const privateLinkType = "Microsoft.Network/privateLinkServices";

export const privateLinkLimits = { perBalancer: 8 } as const;

export type PrivateLink = ArmResource<{
  alias?: string;
  loadBalancerFrontendIpConfigurations?: Ref[];
  ipConfigurations?: Child[];
  privateEndpointConnections?: Child[];
}> & { id: string };

/** `status` is `Approved`, `Pending`, `Rejected` or `Disconnected`. */
export type Connection = { name: string; privateEndpoint: string | undefined; status: string };

export function isPrivateLinkId(id: string): boolean {
  return /\/privateLinkServices\/[^/]+$/i.test(id);
}

export function frontendsOf(link: unknown): string[] {
  return listAt<Ref>(link, "properties", "loadBalancerFrontendIpConfigurations").map(({ id }) => id);
}

export function connectionsOf({ properties }: PrivateLink): Connection[] {
  return (properties.privateEndpointConnections ?? []).map(({ name, properties }) => ({
    name,
    privateEndpoint: textAt(properties, "privateEndpoint", "id"),
    status: textAt(properties, "privateLinkServiceConnectionState", "status") ?? "Pending",
  }));
}

export function isApproved(connection: unknown): boolean {
  return sameText(textAt(connection, "status"), "Approved");
}

export function cutOff(name: string, count: number): string {
  const endpoints = count === 1 ? "1 approved private endpoint" : `${count} approved private endpoints`;
  return `removing the private link service ${name} cuts off ${endpoints}`;
}
