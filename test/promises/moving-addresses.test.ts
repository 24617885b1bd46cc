// A Service moves to an address that another Service asks for at the same time. Neither moves the other's rules.

import { send, sources, watchTraffic } from "./packets.ts";
import { cluster, DENY_ALL, INTERNAL, service } from "./shop.ts";
import { story } from "./world.ts";

const [former, shared] = ["10.1.0.50", "10.1.0.51"];
const at = (address: string) => ({ ...INTERNAL, "azure-load-balancer-ipv4": address });
const guarded = (address: string) =>
  service("guarded", { ...at(address), ...DENY_ALL }, { loadBalancerSourceRanges: ["10.1.32.0/24"] });
const joiner = service("joiner", at(shared), { ports: [81] });
const allowed = "10.1.32.7";

test(
  "a restricted Service is never open at its new address",
  story(async (world) => {
    await world.establish(cluster(), guarded(former));
    const breaches = watchTraffic(world, { closed: [{ service: guarded(former), from: sources.neighbour }] });
    await world.establish(guarded(shared), joiner);
    expect(breaches()).toEqual([]);
    expect(send(world, { from: allowed, to: shared }).fate).toBe("delivered");
    expect(send(world, { from: sources.neighbour, to: shared, port: 81 }).fate).toBe("delivered");
  }),
);

test(
  "a suspended Service stays at its address until it is resumed",
  story(async (world) => {
    await world.establish(cluster(), guarded(former));
    await world.post(guarded(former), "suspend", { reason: "an incident" });
    await world.apply(guarded(shared), joiner);
    await world.ready(joiner);
    expect(send(world, { from: allowed, to: former }).fate).toBe("delivered");

    await world.post(guarded(shared), "resume");
    await world.ready(guarded(shared));
    expect(send(world, { from: allowed, to: shared }).fate).toBe("delivered");
  }),
);
