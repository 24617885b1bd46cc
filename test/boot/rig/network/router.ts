// The virtual network. Hosts cannot hear each other: as in Azure, the router answers all ARP and carries every packet.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cloud } from "../cloud.ts";
import { mustRun } from "../exec.ts";
import {
  BRIDGE,
  CLIENT_ADDRESS,
  INTERNET_ADDRESS,
  METADATA_ADDRESS,
  PLATFORM_ADDRESS,
  PUBLIC_RANGE,
} from "./addresses.ts";
import { markOf, packetRules } from "./packet-rules.ts";
import { podRangeOf } from "./pods.ts";
import { Probes } from "./probes.ts";

const TICK_MS = 500;

const settings = {
  ip_forward: 1,
  "conf/all/rp_filter": 0,
  "conf/all/send_redirects": 0,
  [`conf/${BRIDGE}/rp_filter`]: 0,
  [`conf/${BRIDGE}/send_redirects`]: 0,
  [`conf/${BRIDGE}/proxy_arp_pvlan`]: 1,
  [`neigh/${BRIDGE}/proxy_delay`]: 0,
};

function ip(commands: string[]): Promise<string> {
  return mustRun("ip", ["-batch", "-"], { stdin: `${commands.join("\n")}\n` });
}

function routesFor({ machines }: Cloud): string[] {
  return machines.flatMap((machine) => {
    const { subnet, mac, addresses } = machine;
    const mark = markOf(addresses[0]);
    return [
      `address replace ${subnet.gateway}/${subnet.bits} dev ${BRIDGE}`,
      ...addresses.map((address) => `neighbour replace ${address} lladdr ${mac} dev ${BRIDGE}`),
      `route replace ${podRangeOf(machine)} via ${addresses[0]}`,
      `route replace default via ${addresses[0]} dev ${BRIDGE} table ${mark}`,
      `rule add priority 100 fwmark ${mark} table ${mark}`,
    ];
  });
}

/** Follows `cloud` until it is stopped. `stop` throws if following it failed. */
export async function startRouter(cloud: () => Cloud): Promise<{ stop(): Promise<void> }> {
  const own = [METADATA_ADDRESS, PLATFORM_ADDRESS, INTERNET_ADDRESS, CLIENT_ADDRESS];
  await ip([
    "link set lo up",
    `link add ${BRIDGE} address 12:34:56:78:9a:bc type bridge`,
    `link set ${BRIDGE} up`,
    ...own.map((address) => `address add ${address}/32 dev ${BRIDGE}`),
    `route add ${PUBLIC_RANGE} dev ${BRIDGE} src ${CLIENT_ADDRESS}`,
    `route add 255.255.255.255 dev ${BRIDGE} src ${PLATFORM_ADDRESS}`,
  ]);
  for (const [name, value] of Object.entries(settings)) writeFileSync(`/proc/sys/net/ipv4/${name}`, String(value));
  // Otherwise the bridge would pass a translated packet straight to a port, and the ports are isolated.
  writeFileSync("/proc/sys/net/bridge/bridge-nf-call-iptables", "0");

  const probes = new Probes();
  let isStopped = false;
  async function follow(): Promise<void> {
    let [routes, rules] = [new Set<string>(), ""];
    const added = new Set<string>();
    while (!isStopped) {
      const now = cloud();
      const wanted = new Set(routesFor(now));
      const missing = [...wanted].filter((command) => !routes.has(command) && !added.has(command));
      if (missing.length > 0) await ip(missing);
      for (const command of missing) if (command.startsWith("rule add")) added.add(command);
      routes = wanted;
      const next = packetRules(now, (address, probe) => probes.isUp(address, probe));
      if (next !== rules) await mustRun("nft", ["--file", "-"], { stdin: next });
      rules = next;
      await sleep(TICK_MS);
    }
  }
  const following = follow();
  following.catch((error) => process.stderr.write(`The test network has stopped following the simulator: ${error}\n`));
  return {
    async stop() {
      isStopped = true;
      await following.finally(() => ip([`link delete ${BRIDGE}`, "rule flush priority 100"]));
    },
  };
}
