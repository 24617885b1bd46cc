import { controller } from "../../shared/kinds/cluster/controller/index.ts";
import { clusterNamed } from "./objects.ts";
import { planRig, simulatedAzure } from "./plan-rig.ts";
import { dualStackNodes } from "./services.ts";
import type { startArm } from "./simulator.ts";

let rigs = 0;

/** A Cluster in a group of its own. The simulator may refuse only a DNS label: only Azure knows all that are taken. */
export async function clusterRig(world: Awaited<ReturnType<typeof startArm>>, spec = {}) {
  const name = `rig${++rigs}`;
  const network = await world.arm.seedNetwork(name);
  const cluster = clusterNamed(name, { nodes: dualStackNodes, ...spec });
  return {
    ...network,
    ...planRig(controller, cluster, simulatedAzure(world), ({ code }) => code === "DnsRecordInUse"),
    name,
    cluster,
    resources: async () => (await world.arm.resources()).filter(({ id }) => id.startsWith(`${network.groupId}/`)),
  };
}
