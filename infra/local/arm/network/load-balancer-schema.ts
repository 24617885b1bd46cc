import * as z from "zod";
import { between, named, networkSku, oneOf, ref, tracked, zones } from "../schema.ts";
import { addressFields } from "./private-addresses.ts";

const protocol = oneOf("Tcp", "Udp", "All");
const frontendPort = between(0, 65_534);
const backendPort = between(0, 65_535);
const off = z.boolean().default(false);
const frontendRef = ref("frontendIPConfigurations");
const poolRef = ref("backendAddressPools");

const forwarding = {
  frontendIPConfiguration: frontendRef,
  protocol,
  backendPort,
  idleTimeoutInMinutes: between(4, 30).default(4),
  enableFloatingIP: off,
  enableTcpReset: off,
  enableDestinationServiceEndpoint: off,
  allowBackendPortConflict: off,
};

const frontend = z.looseObject({
  ...named,
  zones,
  properties: z.looseObject({ ...addressFields, publicIPPrefix: ref("publicIPPrefixes").optional() }),
});

const memberSchema = z.looseObject({
  name: z.string(),
  properties: z.looseObject({
    ipAddress: z.string().optional(),
    networkInterfaceIPConfiguration: z.object({ id: z.string() }).optional(),
    virtualNetwork: ref("virtualNetworks").optional(),
    subnet: ref("subnets").optional(),
  }),
});

const pool = z.looseObject({
  ...named,
  properties: z.looseObject({
    virtualNetwork: ref("virtualNetworks").optional(),
    loadBalancerBackendAddresses: z.array(memberSchema).optional(),
  }),
});

const probe = z.looseObject({
  ...named,
  properties: z.looseObject({
    protocol: oneOf("Tcp", "Http", "Https"),
    port: between(1, 65_535),
    requestPath: z.string().optional(),
    intervalInSeconds: between(5, 2 ** 31 - 2).default(15),
    numberOfProbes: between(1, 2 ** 31 - 1).default(2),
    probeThreshold: between(1, 100).default(1),
  }),
});

const rule = z.looseObject({
  ...named,
  properties: z.looseObject({
    ...forwarding,
    frontendPort,
    idleTimeoutInMinutes: between(4, 100).default(4),
    loadDistribution: oneOf("Default", "SourceIP", "SourceIPProtocol").default("Default"),
    disableOutboundSnat: z.boolean().optional(),
    backendAddressPool: poolRef.optional(),
    backendAddressPools: z.array(poolRef).optional(),
    probe: ref("probes").optional(),
  }),
});

const natRule = z.looseObject({
  ...named,
  properties: z.looseObject({
    ...forwarding,
    frontendPort: frontendPort.default(0),
    frontendPortRangeStart: frontendPort.optional(),
    frontendPortRangeEnd: frontendPort.optional(),
    backendAddressPool: poolRef.optional(),
  }),
});

const natPool = z.looseObject({
  ...named,
  properties: z.looseObject({
    ...forwarding,
    frontendPortRangeStart: frontendPort,
    frontendPortRangeEnd: frontendPort,
  }),
});

const outboundRule = z.looseObject({
  ...named,
  properties: z.looseObject({
    frontendIPConfigurations: z.array(frontendRef).min(1),
    backendAddressPool: poolRef,
    protocol,
    allocatedOutboundPorts: between(0, 64_000).multipleOf(8).default(1024),
    idleTimeoutInMinutes: between(4, 120).default(4),
    enableTcpReset: off,
  }),
});

// A list that a PUT leaves out is emptied: the harsher of the two behaviours that have been reported.
export const loadBalancerSchema = z.looseObject({
  ...tracked,
  sku: networkSku,
  properties: z.looseObject({
    frontendIPConfigurations: z.array(frontend).default([]),
    backendAddressPools: z.array(pool).default([]),
    loadBalancingRules: z.array(rule).default([]),
    probes: z.array(probe).default([]),
    inboundNatRules: z.array(natRule).default([]),
    outboundRules: z.array(outboundRule).default([]),
    inboundNatPools: z.array(natPool).default([]),
  }),
});

export type LoadBalancer = z.infer<typeof loadBalancerSchema>;
export type Frontend = z.infer<typeof frontend>;
export type Pool = z.infer<typeof pool>;
export type Rule = z.infer<typeof rule>;

export function isInternal({ properties }: LoadBalancer): boolean {
  return properties.frontendIPConfigurations.some((one) => one.properties.subnet);
}
