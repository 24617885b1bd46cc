// The least that makes a Node Ready: a bridge on each host, with a range of its own that the router knows.
import type { Machine } from "../cloud.ts";

export const CNI_FILE = "etc/cni/net.d/10-test.conflist";

const ranges = new Map<string, string>();

/** Whatever the cluster's own pod range is. */
export function podRangeOf({ addresses: [address] }: Machine): string {
  if (!ranges.has(address)) ranges.set(address, `100.64.${ranges.size}.0/24`);
  return ranges.get(address);
}

export function cniConfigOf(machine: Machine): string {
  const ipam = { type: "host-local", subnet: podRangeOf(machine), dataDir: "/run/cni-addresses" };
  const bridge = { type: "bridge", bridge: "cni0", isDefaultGateway: true, ipMasq: true, hairpinMode: true, ipam };
  return JSON.stringify({ cniVersion: "1.0.0", name: "test", plugins: [bridge] });
}
