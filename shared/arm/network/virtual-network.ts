import { unique } from "../../model/collections.ts";
import type { ArmResource } from "../id.ts";
import { cidrContains, subnetRanges } from "./ip.ts";

export type Network = ArmResource<{ addressSpace?: { addressPrefixes?: string[] }; subnets?: ArmResource[] }>;

/** Each address is replaced by the range of its subnet, where that is known. */
export function bySubnet(destinations: string[], network: Network | undefined): string[] {
  const ranges = (network?.properties.subnets ?? []).flatMap(({ properties }) => subnetRanges(properties));
  return unique(destinations.map((address) => ranges.find((range) => cidrContains(range, address)) ?? address));
}

export function isInNetwork(address: string, network: Network | undefined): boolean {
  return (network?.properties.addressSpace?.addressPrefixes ?? []).some((range) => cidrContains(range, address));
}
