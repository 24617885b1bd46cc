// These exist only inside the sandbox.
export const BRIDGE = "vnet";
export const METADATA_ADDRESS = "169.254.169.254";
/** Azure's DHCP, DNS, wire server and health probes. */
export const PLATFORM_ADDRESS = "168.63.129.16";
/** Every site of the test network's internet. */
export const INTERNET_ADDRESS = "192.0.2.80";
/** Where a test's own calls to a public address come from. */
export const CLIENT_ADDRESS = "203.0.113.7";
/** Where the simulator takes public addresses from. */
export const PUBLIC_RANGE = "198.18.0.0/15";

export function bytesOf(address: string): Buffer {
  return Buffer.from(address.split(".").map(Number));
}
