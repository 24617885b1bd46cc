import * as z from "zod";
import type { ResourceType } from "../resource-type.ts";
import { between, oneOf, tracked } from "../schema.ts";
import { checkUnchanged, refuseOperation, refuseParameter } from "./refusals.ts";

export const diskSku = oneOf(
  "Standard_LRS",
  "StandardSSD_LRS",
  "StandardSSD_ZRS",
  "Premium_LRS",
  "Premium_ZRS",
  "PremiumV2_LRS",
  "UltraSSD_LRS",
);

export const diskSize = between(1, 65_536);

const schema = z.looseObject({
  ...tracked,
  sku: z.looseObject({ name: diskSku }).default({ name: "Standard_LRS" }),
  properties: z.looseObject({
    creationData: z.looseObject({ createOption: z.string() }),
    diskSizeGB: diskSize,
    encryption: z.looseObject({}).default({ type: "EncryptionAtRestWithPlatformKey" }),
    networkAccessPolicy: z.string().default("AllowAll"),
    publicNetworkAccess: z.string().default("Enabled"),
  }),
});

export type Disk = z.infer<typeof schema>;

export const disk: ResourceType<Disk> = {
  type: "Microsoft.Compute/disks",
  schema,
  readOnly: ["diskState", "uniqueId", "diskSizeBytes", "timeCreated"],
  createdStatus: 202,
  admit({ body, before, hidden }): void {
    hidden.timeCreated ??= new Date().toISOString();
    delete body.managedBy;
    if (!before) return;
    const fixed = ({ zones, properties }: Disk): Record<string, unknown> => ({
      zones,
      "creationData.createOption": properties.creationData.createOption,
    });
    checkUnchanged(fixed(before.body), fixed(body));
    if (body.properties.diskSizeGB < before.body.properties.diskSizeGB) {
      refuseParameter("diskSizeGB", "A disk cannot be made smaller.");
    }
  },
  admitDelete({ id }, { world }): void {
    const [machine] = world.holdersOf(id);
    if (machine) refuseOperation(`Disk ${id} is attached to VM ${machine}.`);
  },
  present(view, { id, guid, body, hidden }, { world }): void {
    const [machine] = world.holdersOf(id);
    view.managedBy = machine;
    view.sku = { ...body.sku, tier: /^(Premium|Ultra)/.exec(body.sku.name)?.[0] ?? "Standard" };
    Object.assign(view.properties, {
      ...(body.sku.name === "Standard_LRS" && { diskIOPSReadWrite: 500, diskMBpsReadWrite: 60 }),
      timeCreated: hidden.timeCreated,
      diskState: machine ? "Attached" : "Unattached",
      uniqueId: guid,
      diskSizeBytes: body.properties.diskSizeGB * 2 ** 30,
    });
  },
};
