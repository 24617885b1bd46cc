// The labels and taints of a pool's Nodes, and the tags by which the cluster autoscaler knows of them.
import type { Tags } from "../../../arm/tags.ts";
import { type Taint, taintsOf, type WorkerSpec } from "./schema.ts";

export const poolLabel = "trimtab/worker-pool";

/** The label that AKS gives spot nodes, and that charts therefore select by. */
const spotLabel = { "kubernetes.azure.com/scalesetpriority": "spot" };

const templateTag = "k8s.io_cluster-autoscaler_node-template";

export function nodeLabels(name: string, spec: WorkerSpec): Record<string, string> {
  return { ...(spec.spot ? spotLabel : {}), ...spec.labels, [poolLabel]: name };
}

/** The autoscaler finds scale sets by these. It needs the labels and taints to grow a pool that has no Node. */
export function autoscalerTags(name: string, spec: WorkerSpec): Tags {
  if (!spec.autoscaling) return {};
  const tagName = (kind: string, key: string): string =>
    `${templateTag}_${kind}_${key.replaceAll("_", "~2").replaceAll("/", "_")}`;
  const taintTag = ({ key, value = "", effect }: Taint): [string, string] => [
    tagName("taint", key),
    `${value}:${effect}`,
  ];
  return {
    "cluster-autoscaler-enabled": "true",
    "cluster-autoscaler-name": spec.masterPool,
    min: String(spec.autoscaling.min),
    max: String(spec.autoscaling.max),
    ...Object.fromEntries(Object.entries(nodeLabels(name, spec)).map(([key, value]) => [tagName("label", key), value])),
    ...Object.fromEntries(taintsOf(spec).map(taintTag)),
  };
}
