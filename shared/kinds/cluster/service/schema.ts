// The parts of a Kubernetes Service that Trimtab reads. Kubernetes keeps adding fields, so others are let through.

import * as z from "zod";
import type { Family } from "../../../arm/network/ip.ts";
import { asLegacy, isLegacy } from "../../../model/legacy.ts";
import { annotationsSchema } from "../../../model/manifest.ts";
import { once } from "../../../model/once.ts";
import { type Parsed, parseWith } from "../../../model/schema.ts";

export type Protocol = "TCP" | "UDP" | "SCTP";

export type ServicePort = {
  name?: string | null;
  protocol: Protocol;
  port: number;
  nodePort?: number | null;
  appProtocol?: string | null;
};

export type Service = {
  metadata: {
    name: string;
    namespace?: string | null;
    uid?: string | null;
    annotations?: Record<string, string> | null;
  };
  spec: {
    ports: ServicePort[];
    clusterIP?: string | null;
    ipFamilies?: Family[] | null;
    /** Format 1 stored these two without a check, so they can hold anything. */
    ipFamilyPolicy?: unknown;
    clusterIPs?: unknown;
    externalTrafficPolicy?: "Cluster" | "Local" | null;
    healthCheckNodePort?: number | null;
    sessionAffinity?: "None" | "ClientIP" | null;
    loadBalancerIP?: string | null;
    loadBalancerSourceRanges?: string[] | null;
    allocateLoadBalancerNodePorts?: boolean | null;
  };
};

const serviceSchema: () => z.ZodType<Service> = once(() => {
  const label = z
    .string()
    .regex(
      /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
      "use 1 to 63 lower-case letters, digits and -, with no - at either end",
    );
  const nodePort = z.int().min(0).max(65535).nullish();
  const port = z.object({
    name: z.string().nullish(),
    protocol: z.preprocess((given) => given ?? "TCP", z.enum(["TCP", "UDP", "SCTP"])),
    port: z.int().min(1).max(65535),
    nodePort,
    appProtocol: z.string().nullish(),
  });
  return z.object({
    metadata: z.object({
      name: label,
      namespace: label.or(z.literal("")).nullish(),
      uid: z
        .string()
        .regex(/^([A-Za-z0-9][A-Za-z0-9-]{0,127})?$/, "use the uid that Kubernetes gave the Service, or leave it out")
        .nullish(),
      annotations: annotationsSchema(),
    }),
    spec: z.object({
      ports: z.array(port).min(1, "give at least one port"),
      clusterIP: z.string().nullish(),
      ipFamilies: z
        .array(z.enum(["IPv4", "IPv6"]))
        .refine((families) => new Set(families).size === families.length, "list each family once")
        .nullish(),
      ipFamilyPolicy: z.unknown().optional(),
      clusterIPs: z.unknown().optional(),
      externalTrafficPolicy: z.enum(["Cluster", "Local"]).nullish(),
      healthCheckNodePort: nodePort,
      sessionAffinity: z.enum(["None", "ClientIP"]).nullish(),
      loadBalancerIP: z.string().nullish(),
      loadBalancerSourceRanges: z.array(z.string()).nullish(),
      allocateLoadBalancerNodePorts: z.boolean().nullish(),
    }),
  });
});

export function parseService(object: unknown): Parsed<Service> {
  const parsed = parseWith(serviceSchema(), object);
  return parsed.value && isLegacy(object) ? { value: asLegacy(parsed.value) } : parsed;
}
