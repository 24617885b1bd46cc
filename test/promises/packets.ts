// Judges traffic by the independent model of Azure's forwarding.
import { networkOf } from "../support/reachability.ts";
import { stemOf } from "../support/services.ts";
import type { World } from "./world.ts";

export const sources = {
  internet: "203.0.113.7",
  office: "198.51.100.7",
  partner: "192.0.2.7",
  neighbour: "10.1.64.7",
};

const whole = (packet) => ({ from: sources.internet, port: 80, protocol: "Tcp", ...packet });

/** Where a packet goes now. Unless told otherwise, it is TCP to port 80 from the Internet. */
export const send = ({ azure }: World, packet) => networkOf(azure.all()).follow(whole(packet));

/**
 * Judges the state now, and after every write from now on. Each packet of `open` must reach every member of its pool.
 * Each source in `closed` must reach no node by any of that Service's rules, or by the one on `port` if that is given.
 * Gives a function that lists the breaches.
 */
export function watchTraffic({ azure }: World, { open = [], closed = [] }) {
  const breaches: string[] = [];
  function judge(write: string) {
    const { follow, listeners } = networkOf(azure.all());
    for (const packet of open.map(whole)) {
      const { fate } = follow(packet);
      if (fate !== "delivered") breaches.push(`${write}: ${packet.from} to ${packet.to}:${packet.port}: ${fate}`);
    }
    for (const { service, from, port: only } of closed) {
      for (const { rule, address, port, protocol } of listeners) {
        if (!rule.startsWith(stemOf(service)) || port !== (only ?? port)) continue;
        const { reached } = follow({ from, to: address, port, protocol });
        if (reached.length > 0)
          breaches.push(`${write}: ${from} reaches ${service.metadata.name} at ${address}:${port}`);
      }
    }
  }
  judge("before any write");
  azure.afterEveryWrite(judge);
  return () => breaches;
}
