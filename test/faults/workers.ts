// The feature `workers`: a WorkerPool for the MasterPool, and what Azure and the cluster must then hold.
import { groupId } from "../support/arm.ts";
import type { Chance } from "./chance.ts";

const name = "crew";

export const isWorkers = ({ id }) => new RegExp(`k8s-${name}-|/vaults/k8w`).test(id);

export function aWorkerPool(dice: Chance) {
  const spec = {
    masterPool: "masters",
    count: dice.between(0, 3),
    vmSize: dice.pick(["Standard_D2s_v5", "Standard_D2s_v5", "Standard_D4s_v5"]),
    maxSurge: dice.pick([0, 1, 2]),
    zones: ["1", "2"],
    tags: { team: dice.pick(["a", "b"]) },
  };
  return { apiVersion: "trimtab/v1", kind: "WorkerPool", metadata: { name }, spec };
}

function nodesIn(cloud) {
  const clusters = Object.values(cloud.hiddenOf(groupId("masters"))?.clusters ?? {});
  return clusters.flatMap(({ nodes }) => Object.values(nodes));
}

export function workerDifferences({ spec }, cloud): string[] {
  const ofType = (type: string) => cloud.all().filter((one) => isWorkers(one) && one.id.split("/").at(-2) === type);
  const [[set], instances, nodes] = [ofType("virtualMachineScaleSets"), ofType("virtualMachines"), nodesIn(cloud)];
  const has = {
    capacity: set?.sku.capacity,
    team: set?.tags.team,
    sizes: instances.map(({ sku }) => sku.name),
    nodes: nodes.map(({ instanceId, cordoned }) => (cordoned ? "cordoned" : instanceId)).sort(),
  };
  const wants = {
    capacity: spec.count,
    team: spec.tags.team,
    sizes: Array(spec.count).fill(spec.vmSize),
    nodes: instances.map(({ id }) => id).sort(),
  };
  return Object.keys(has).flatMap((key) =>
    `${has[key]}` === `${wants[key]}` ? [] : `${key}: ${has[key]}, not ${wants[key]}`,
  );
}

/** A worker may be neither restarted nor deleted before it has been drained. */
export function workersHarmed(cloud): string[] {
  const harmed = cloud.disruptions().filter((one) => isWorkers(one) && one.kind !== "modelChange");
  return harmed.map(({ id, kind, cause }) => `${kind} of ${id} (${cause})`);
}

export function workerLeaks(cloud): string[] {
  return cloud.all().flatMap((resource) => (isWorkers(resource) ? resource.id : []));
}
