// The four objects of a whole cluster, in a group that holds nothing else.
import { groupId, subscriptionId } from "../support/arm.ts";
import { aModel } from "../support/masters.ts";
import { networkOf } from "../support/reachability.ts";
import { sources } from "./packets.ts";
import type { World } from "./world.ts";

const object = (kind: string, name: string, spec, metadata = {}) => ({
  apiVersion: "trimtab/v1",
  kind,
  metadata: { name, ...metadata },
  spec,
});

export const group = groupId("masters");

export const network = (networkSpec?, spec = {}) =>
  object("Network", "shop", {
    subscriptionId,
    resourceGroup: "masters",
    location: "westeurope",
    clusterTemplate: networkSpec && {
      apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
      kind: "AzureClusterTemplate",
      spec: { template: { spec: { networkSpec } } },
    },
    ...spec,
  });

export const masters = (model = {}, spec = {}) =>
  object(
    "MasterPool",
    "masters",
    { network: "shop", apiModel: aModel({ ...model, master: { count: 1, ...model.master } }), ...spec },
    { annotations: { "trimtab/data": "delete" } },
  );

export const workers = (spec = {}, name = "general", metadata = {}) =>
  object("WorkerPool", name, { masterPool: "masters", count: 3, vmSize: "Standard_D4s_v5", ...spec }, metadata);

export const wholeCluster = (spec = {}) => object("Cluster", "shop", { masterPool: "masters", ...spec });

/** Where a packet goes. The shop's own network is left out, since its ranges overlap these. */
export const send = ({ azure }: World, packet) =>
  networkOf(azure.all().filter(({ id }) => id.startsWith(`${group}/`))).follow({
    from: sources.internet,
    port: 80,
    protocol: "Tcp",
    ...packet,
  });

export const scaleSetOf = ({ azure }: World, name = "general") =>
  azure.ofType("virtualMachineScaleSets").find((set) => set.name.startsWith(`k8s-${name}-`));

export const instancesOf = ({ azure }: World, name = "general") =>
  azure.world
    .list(`${group}/providers/Microsoft.Compute/virtualMachineScaleSets`)
    .filter(({ id }) => id.includes(`/k8s-${name}-`))
    .flatMap((set) => azure.world.list(`${set.id}/virtualMachines`).map(({ id }) => azure.get(id)));

/** The Nodes of workers, as the simulated API server has them. */
export function nodesIn({ azure }: World) {
  const clusters = Object.values(azure.world.get(group).hidden.clusters ?? {});
  return clusters.flatMap(({ nodes }) => Object.entries(nodes).map(([name, node]) => ({ name, ...node })));
}

/** Gives a list that gains each script that Trimtab sends from now on. */
export function recordScripts({ azure }: World) {
  const scripts = [];
  azure.intercept = ({ path, body }, go) => {
    if (path.endsWith("/runCommand")) scripts.push({ name: /# trimtab ([\w-]+)/.exec(JSON.stringify(body))[1], body });
    return go();
  };
  return scripts;
}

/** Gives a list that gains a line whenever a worker is deleted undrained, or fewer than `least` can take pods. */
export function watchWorkers(world: World, least: number) {
  const breaches = [];
  world.azure.afterEveryWrite((write) => {
    const existing = new Set(instancesOf(world).map(({ id }) => id));
    const nodes = nodesIn(world);
    const undrained = nodes.filter(({ instanceId, drained }) => !existing.has(instanceId) && !drained);
    const available = nodes.filter(({ instanceId, cordoned }) => existing.has(instanceId) && !cordoned);
    if (undrained.length > 0) breaches.push(`after ${write}, ${undrained[0].name} is gone without a drain`);
    if (available.length < least) breaches.push(`after ${write}, only ${available.length} workers are available`);
  });
  return breaches;
}
