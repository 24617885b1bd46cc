import * as z from "zod";
import { identitySchema } from "../identity/managed-identity.ts";
import { between, oneOf, ref, tracked } from "../schema.ts";
import { diskSize, diskSku } from "./disk.ts";

const deleteOption = oneOf("Detach", "Delete");
const caching = oneOf("None", "ReadOnly", "ReadWrite");

const attachment = {
  name: z.string().optional(),
  createOption: oneOf("FromImage", "Empty", "Attach"),
  caching: caching.optional(),
  diskSizeGB: diskSize.optional(),
  managedDisk: z.looseObject({ id: z.string().optional(), storageAccountType: diskSku.optional() }).prefault({}),
  deleteOption: deleteOption.default("Detach"),
  vhd: z.never("unmanaged disks are retired").optional(),
};

const osDisk = z.looseObject({ ...attachment, osType: oneOf("Linux", "Windows").optional() });
const dataDisk = z.looseObject({ ...attachment, lun: between(0, 63) });

const publicKey = z.object({ path: z.string(), keyData: z.string() });

export const osProfile = z.looseObject({
  computerName: z.string(),
  adminUsername: z.string().max(64),
  adminPassword: z.string().optional(),
  customData: z.base64().max(87_380).optional(),
  linuxConfiguration: z
    .looseObject({
      disablePasswordAuthentication: z.boolean().default(false),
      ssh: z.object({ publicKeys: z.array(publicKey) }).optional(),
    })
    .optional(),
  secrets: z.array(z.unknown()).default([]),
  allowExtensionOperations: z.boolean().default(true),
  requireGuestProvisionSignal: z.boolean().default(true),
});

export const imageReference = z.looseObject({
  publisher: z.string().optional(),
  offer: z.string().optional(),
  sku: z.string().optional(),
  version: z.string().optional(),
});

const nic = z.looseObject({
  id: z.string().regex(/\/networkInterfaces\/[^/]+$/i),
  properties: z.looseObject({ primary: z.boolean().optional(), deleteOption: deleteOption.optional() }).optional(),
});

export const machineSchema = z.looseObject({
  ...tracked,
  identity: identitySchema.optional(),
  properties: z.looseObject({
    hardwareProfile: z.looseObject({ vmSize: z.string() }),
    storageProfile: z.looseObject({
      imageReference: imageReference.optional(),
      osDisk,
      dataDisks: z.array(dataDisk).default([]),
    }),
    osProfile: osProfile.optional(),
    networkProfile: z.looseObject({ networkInterfaces: z.array(nic).min(1) }),
    availabilitySet: ref("availabilitySets").optional(),
    virtualMachineScaleSet: ref("virtualMachineScaleSets").optional(),
    additionalCapabilities: z.looseObject({ ultraSSDEnabled: z.boolean().optional() }).optional(),
  }),
});

export type Machine = z.infer<typeof machineSchema>;
export type Attachment = z.infer<z.ZodObject<typeof attachment>>;
export type OsProfile = z.infer<typeof osProfile>;

export function attachmentsOf({ properties: { storageProfile } }: Machine): Attachment[] {
  return [storageProfile.osDisk, ...storageProfile.dataDisks];
}
