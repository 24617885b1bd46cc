// The security rules of a Service that Trimtab writes nothing for still follow the Cluster's nodes.

import { refusal } from "./azure.ts";
import { send, sources } from "./packets.ts";
import { cluster, DENY_ALL, INTERNAL, NO_FLOATING_IP, nodes, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

test(
  "a suspended Service with deny-all stays closed when nodes that never joined its pool are all replaced",
  story(async (world) => {
    const address = "10.1.0.50";
    const annotations = { ...INTERNAL, ...NO_FLOATING_IP, ...DENY_ALL, "azure-load-balancer-ipv4": address };
    const vault = service("vault", annotations, { loadBalancerSourceRanges: ["10.1.32.0/24"] });
    await world.establish(cluster());
    const outage = world.azure.fault("PUT", "/backendAddressPools/", refusal(500, "InternalServerError"));
    await world.apply(vault);
    await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
    await world.post(vault, "suspend", { reason: "incident" });
    await world.apply(cluster({ nodes: nodes(40) }));
    await pass(minute);
    outage.clear();
    await pass(10 * minute);
    const fateFrom = (from: string) => send(world, { from, to: address, port: 80 }).fate;
    expect(fateFrom(sources.neighbour)).not.toBe("delivered");
    expect(fateFrom("10.1.32.4")).toBe("delivered");
  }),
);
