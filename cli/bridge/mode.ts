// Which Services the bridge serves. `migrate` and `eject` say so in a ConfigMap, which every replica obeys.
import { quoted } from "../../shared/model/cause.ts";
import { Failure } from "../verb.ts";
import type { KubeConfigMap } from "./objects.ts";

export const modeConfigMap = { namespace: "kube-system", name: "trimtab-bridge", key: "serve" } as const;

const settable = ["all", "class", "none"] as const;

/**
 * `all`: classless Services too. `class`: only Trimtab's class, and classless ones are handed back. `none`: no
 * Service is managed. `held`, with no ConfigMap: Trimtab's class, and the classless ones that are already managed.
 */
export type Mode = (typeof settable)[number] | "held";

/** A ConfigMap that names another Cluster was written with the wrong kubeconfig. */
function isFor(cluster: string, map: KubeConfigMap | undefined): map is KubeConfigMap {
  return map !== undefined && (map.data?.cluster ?? cluster) === cluster;
}

export function modeOf(
  map: KubeConfigMap | undefined,
  { cluster, classless }: { cluster: string; classless?: boolean },
): Mode {
  if (!isFor(cluster, map)) return classless ? "all" : "held";
  const said = map.data?.[modeConfigMap.key];
  const mode = settable.find((candidate) => candidate === said);
  if (mode) return mode;
  const { namespace, name, key } = modeConfigMap;
  throw new Failure(
    `the ConfigMap ${namespace}/${name} has ${key}: ${quoted(said)}; use one of: ${settable.join(", ")}`,
  );
}
