// A public IP address, and how a frontend refers to one.
import { type ArmResource, sameText, typeOf } from "../id.ts";
import { type Child, publicIPType, type Ref } from "./balancer.ts";
import { canonicalAddress } from "./ip.ts";

export type IpTag = { ipTagType: string; tag: string };

export type PublicIp = ArmResource<{
  ipAddress?: string;
  publicIPAddressVersion?: string;
  publicIPPrefix?: Ref;
  ipTags?: IpTag[];
  dnsSettings?: { domainNameLabel?: string };
  ipConfiguration?: Ref;
  natGateway?: Ref;
}> & { id: string; sku?: { name?: string } };

export function isPublicIpId(id: string): boolean {
  return sameText(typeOf(id), publicIPType);
}

export function dnsLabelOf(ip: PublicIp | undefined): string | undefined {
  return ip?.properties.dnsSettings?.domainNameLabel;
}

export function sameIpTags(a: IpTag[] = [], b: IpTag[] = []): boolean {
  const textOf = (tags: IpTag[]): string =>
    String(tags.map(({ ipTagType, tag }) => `${ipTagType}=${tag}`.toLowerCase()).sort());
  return textOf(a) === textOf(b);
}

/** What tells frontends apart: the id of the public IP, or the private address. */
export function addressKey({ properties }: Child): string {
  return properties.publicIPAddress?.id.toLowerCase() ?? canonicalAddress(properties.privateIPAddress ?? "");
}
