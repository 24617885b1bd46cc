import * as z from "zod";
import { once } from "../../model/once.ts";
import { basics, partOfStruct, struct } from "../custom-resource.ts";

export const apiVersion = "uniffle.apache.org/v1alpha1";

const containerFields = once(() => {
  const { text, texts, flag, int32, quantity } = basics();
  const amounts = z.record(text, quantity.nullable());
  return {
    image: text,
    command: texts,
    args: texts,
    env: z.array(partOfStruct({ name: text, value: text, valueFrom: partOfStruct({}) })),
    ports: z.array(partOfStruct({ name: text, containerPort: int32, hostPort: int32, protocol: text })),
    resources: partOfStruct({ limits: amounts, requests: amounts }),
    volumeMounts: z.array(partOfStruct({ name: text, mountPath: text, subPath: text, readOnly: flag })),
  };
});

const workloadFields = once(() => {
  const { text, map, flag, int32 } = basics();
  const int64 = z.int();
  return {
    ...containerFields(),
    xmxSize: text,
    configDir: text,
    sync: flag,
    replicas: int32,
    rpcPort: int32,
    httpPort: int32,
    hostNetwork: flag,
    hostPathMounts: map,
    logHostPath: text,
    runtimeClassName: text,
    initContainerImage: text,
    parameters: map,
    labels: map,
    annotations: map,
    nodeSelector: map,
    autoscaler: struct({ enable: flag, hpaSpec: partOfStruct({ minReplicas: int32, maxReplicas: int32 }) }),
    affinity: partOfStruct({}),
    securityContext: partOfStruct({ runAsUser: int64, runAsGroup: int64, fsGroup: int64, runAsNonRoot: flag }),
    tolerations: z.array(
      partOfStruct({ key: text, operator: text, value: text, effect: text, tolerationSeconds: int64 }),
    ),
    volumes: z.array(partOfStruct({ name: text })),
    sidecarContainers: z.array(partOfStruct({ name: text, ...containerFields() })),
  };
});

export const shuffleSchema = once(() => {
  const { text, texts, int32, metadata } = basics();
  const ports = z.array(int32);
  const coordinator = struct({
    ...workloadFields(),
    count: int32,
    excludeNodesFilePath: text,
    rpcNodePort: ports,
    httpNodePort: ports,
  });
  const shuffleServer = struct({
    ...workloadFields(),
    rpcNodePort: int32,
    httpNodePort: int32,
    upgradeStrategy: struct({ type: text, partition: int32, specificNames: texts }),
    podManagementPolicy: text,
    volumeClaimTemplates: z.array(partOfStruct({})),
  });
  const imagePullSecrets = z.array(struct({ name: text }));
  return struct({
    apiVersion: text,
    kind: text,
    metadata,
    spec: struct({ configMapName: text, imagePullSecrets, coordinator, shuffleServer }),
    status: partOfStruct({ phase: text, reason: text, targetKeys: texts, deletedKeys: texts }),
  });
});

export type ShuffleService = z.infer<ReturnType<typeof shuffleSchema>>;
type Spec = NonNullable<ShuffleService["spec"]>;
export type Coordinator = NonNullable<Spec["coordinator"]>;
export type Server = NonNullable<Spec["shuffleServer"]>;

export const coordinatorField = "spec.coordinator";
export const serverField = "spec.shuffleServer";
export const strategyField = `${serverField}.upgradeStrategy`;
