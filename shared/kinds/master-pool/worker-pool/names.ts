/** On the scale set: a digest of the settings that reach a worker only when it is made. ARM never shows custom data. */
export const modelTag = "trimtab-model";

export const tokenSecretName = "join-token";

export type WorkerNames = Record<"scaleSet" | "identity" | "subnet" | "natGateway" | "natAddress", string>;

/** As in aks-engine, `suffix` is the eight digits that the cluster's masters have too. */
export function workerNames(pool: string, suffix: string): WorkerNames {
  const prefix = `k8s-${pool}-${suffix}`;
  return {
    scaleSet: `${prefix}-vmss`,
    identity: `${prefix}-identity`,
    subnet: `${prefix}-subnet`,
    natGateway: `${prefix}-natgw`,
    natAddress: `pip-${prefix}-natgw`,
  };
}

/** Azure names an instance's host after its id, in base 36. The kubelet puts that name in lower case. */
export function nodeName(scaleSetName: string, instanceId: string): string {
  return scaleSetName + Number(instanceId).toString(36).padStart(6, "0");
}
