// How many ARM operations run one after another before a whole new cluster is Ready.

import { group, masters, network, wholeCluster, workers } from "../promises/whole-cluster.ts";
import { chainLength } from "../support/chain.ts";
import { zones } from "../support/master-site.ts";
import { applyQuietly } from "./clusters.ts";
import { costOf, counted, type Figure, withStack } from "./measure.ts";

/**
 * The NAT gateway's address, the gateway, the network, the internal load balancer, the VMs, a check for each of three
 * masters, the join token, the scale set, and the check of the workers.
 */
const needed = 11;

export function cluster(): Promise<Figure[]> {
  return withStack(async (stack) => {
    await stack.arm.put(group, { location: "westeurope" });
    await stack.arm.settings({ operationMs: 1000, journal: true });
    const objects = [network(), masters({ master: { count: 3, ...zones } }), workers(), wholeCluster()];
    await costOf(stack, () => applyQuietly(stack, objects));
    const inARow = chainLength(await stack.arm.journal());
    return [
      {
        work: "A Network, three masters, three workers and a Cluster to Ready",
        trimtab: `a chain of ${counted(inARow, "operation")}`,
        beside: `${needed} that depend on each other`,
        result: `${(inARow / needed).toFixed(2)}×`,
        target: "at most 1.3×",
        met: inARow <= 1.3 * needed,
        values: { inARow },
      },
    ];
  });
}
