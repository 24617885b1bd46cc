import * as z from "zod";
import { identitySchema } from "../identity/managed-identity.ts";
import type { Json } from "../json.ts";
import { between, ipVersion, NETWORK_NAME, oneOf, ref, tracked } from "../schema.ts";
import type { Resource, World } from "../world.ts";
import { diskSize, diskSku } from "./disk.ts";
import { imageReference, osProfile } from "./machine-schema.ts";

const off = z.boolean().default(false);
const name = z.string().regex(NETWORK_NAME);

const ipConfiguration = z.looseObject({
  name,
  properties: z.looseObject({
    primary: z.boolean().optional(),
    subnet: ref("subnets"),
    privateIPAddressVersion: ipVersion.default("IPv4"),
    loadBalancerBackendAddressPools: z.array(ref("backendAddressPools")).optional(),
  }),
});

const interfaceConfiguration = z.looseObject({
  name,
  properties: z.looseObject({
    primary: z.boolean().optional(),
    enableAcceleratedNetworking: off,
    disableTcpStateTracking: off,
    networkSecurityGroup: ref("networkSecurityGroups").optional(),
    dnsSettings: z.looseObject({ dnsServers: z.array(z.string()).default([]) }).prefault({}),
    enableIPForwarding: off,
    ipConfigurations: z.array(ipConfiguration).min(1),
  }),
});

const networkProfile = z.looseObject({ networkInterfaceConfigurations: z.array(interfaceConfiguration).min(1) });

const storageProfile = z.looseObject({
  imageReference,
  osDisk: z
    .looseObject({
      osType: oneOf("Linux", "Windows").optional(),
      createOption: oneOf("FromImage").default("FromImage"),
      caching: oneOf("None", "ReadOnly", "ReadWrite").default("None"),
      // Without `id`: the disk of an instance is not a resource.
      managedDisk: z.object({ storageAccountType: diskSku.optional() }).prefault({}),
      diskSizeGB: diskSize.optional(),
    })
    .prefault({}),
});

const profile = z.looseObject({
  osProfile: osProfile.omit({ computerName: true }).extend({ computerNamePrefix: z.string() }),
  storageProfile,
  networkProfile,
  extensionProfile: z
    .looseObject({
      extensions: z.array(z.looseObject({ name: z.string(), properties: z.looseObject({}) })).default([]),
    })
    .optional(),
});

export const scaleSetSchema = z.looseObject({
  ...tracked,
  sku: z
    .looseObject({ name: z.string(), tier: z.string().default("Standard"), capacity: between(0, 1000).default(0) })
    .optional(),
  identity: identitySchema.optional(),
  properties: z.looseObject({
    orchestrationMode: oneOf("Uniform", "Flexible").default("Uniform"),
    singlePlacementGroup: z.boolean().optional(),
    platformFaultDomainCount: between(1, 5).optional(),
    upgradePolicy: z
      .looseObject({
        mode: oneOf("Manual", "Automatic", "Rolling").default("Manual"),
        rollingUpgradePolicy: z.looseObject({ maxSurge: z.boolean().optional() }).optional(),
        automaticOSUpgradePolicy: z
          .looseObject({ enableAutomaticOSUpgrade: off, useRollingUpgradePolicy: off, disableAutomaticRollback: off })
          .optional(),
      })
      .prefault({}),
    virtualMachineProfile: profile.optional(),
  }),
});

export const instanceSchema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    networkProfileConfiguration: networkProfile,
    hardwareProfile: z.looseObject({ vmSize: z.string() }),
    storageProfile,
    osProfile,
    protectionPolicy: z.looseObject({ protectFromScaleIn: off, protectFromScaleSetActions: off }).optional(),
  }),
});

export type ScaleSet = z.infer<typeof scaleSetSchema>;
export type Profile = z.infer<typeof profile>;
export type Instance = z.infer<typeof instanceSchema>;
export type InterfaceConfiguration = z.infer<typeof interfaceConfiguration>;

export function isFlexible({ properties }: ScaleSet): boolean {
  return properties.orchestrationMode === "Flexible";
}

/** `hidden`, with the etag of a scale set or an instance moved. */
export function withNextVersion(hidden: Json): Json {
  return { ...hidden, version: Number(hidden.version ?? 1) + 1 };
}

/** The instances of a Uniform scale set, or the machines of a Flexible one. */
export function membersOf({ id, body }: Pick<Resource<ScaleSet>, "id" | "body">, world: World): Resource[] {
  if (!isFlexible(body)) return world.list(`${id}/virtualMachines`);
  const machines = world.holdersOf(id).flatMap((machine) => world.get(machine) ?? []);
  return machines.sort((left, right) => left.sequence - right.sequence);
}

/** The capacity follows a member that is added or deleted by its own address. */
export function changeCapacity(setId: string, step: number, world: World): void {
  const set = world.get<ScaleSet>(setId);
  if (!set?.body.sku) return;
  const sku = { ...set.body.sku, capacity: Math.max(0, set.body.sku.capacity + step) };
  world.update(setId, { body: { ...set.body, sku }, hidden: withNextVersion(set.hidden) });
}
