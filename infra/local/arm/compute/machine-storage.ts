import { randomBytes } from "node:crypto";
import { newResource } from "../admission.ts";
import type { Cloud } from "../cloud.ts";
import { groupOf, lastSegment, same, withUpperCaseGroup } from "../ids.ts";
import { firstClash } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import type { Resource, World } from "../world.ts";
import { type Disk, disk as diskType } from "./disk.ts";
import { type Attachment, attachmentsOf, type Machine } from "./machine-schema.ts";
import { checkUnchanged, refuseOperation, refuseParameter } from "./refusals.ts";

export const IMAGE_SIZE_GB = { Linux: 30, Windows: 127 };

export function hasPremiumStorage(vmSize: string): boolean {
  return /^Standard_([A-Z]*S\d|B\d|[A-Z]+[\d-]+[a-z]*s)/i.test(vmSize);
}

function keep(attachment: Attachment, old: Attachment, field: string): void {
  attachment.name ??= old.name;
  attachment.diskSizeGB ??= old.diskSizeGB;
  attachment.caching ??= old.caching;
  attachment.managedDisk = { ...old.managedDisk, ...attachment.managedDisk };
  const fixed = ({ name, createOption, managedDisk }: Attachment): Record<string, unknown> => ({
    [`${field}.name`]: name,
    [`${field}.createOption`]: createOption,
    [`${field}.managedDisk.id`]: managedDisk.id,
    [`${field}.managedDisk.storageAccountType`]: managedDisk.storageAccountType,
  });
  checkUnchanged(fixed(old), fixed(attachment));
  if (Number(attachment.diskSizeGB) < Number(old.diskSizeGB))
    refuseParameter(`${field}.diskSizeGB`, "A disk cannot shrink.");
}

function attach(attachment: Attachment, field: string, { id, body }: Write<Machine>, world: World): void {
  const disk = world.get<Disk>(attachment.managedDisk.id ?? "");
  if (!disk || !same(disk.type, diskType.type)) refuseParameter(`${field}.managedDisk.id`, "Attach needs a disk's id.");
  const user = world.holdersOf(disk.id).find((holder) => !same(holder, id));
  if (user) refuseOperation(`Disk ${disk.id} is already attached to VM ${user}.`);
  if (!disk.body.sku.name.endsWith("ZRS") && String(disk.body.zones) !== String(body.zones)) {
    refuse("BadRequest", `Disk ${disk.id} cannot be attached, because it is not in the zone of the VM.`);
  }
  if (!same(attachment.name ?? lastSegment(disk.id), lastSegment(disk.id))) {
    refuseParameter(`${field}.name`, `The name does not match the id of disk ${disk.id}.`);
  }
  attachment.name = lastSegment(disk.id);
  attachment.diskSizeGB = disk.body.properties.diskSizeGB;
  attachment.managedDisk = { storageAccountType: disk.body.sku.name, id: withUpperCaseGroup(disk.id) };
}

function plan(attachment: Attachment, field: string, { id, body }: Write<Machine>, world: World): void {
  if (!attachment.diskSizeGB) refuseParameter(`${field}.diskSizeGB`, "An empty disk needs a size.");
  attachment.name ??= `${lastSegment(id)}_${field}_${randomBytes(16).toString("hex")}`;
  const diskId = `${groupOf(id)}/providers/${diskType.type}/${attachment.name}`;
  if (world.get(diskId)) {
    refuse("ConflictingUserInput", `Disk ${attachment.name} already exists. Only createOption Attach can use it.`, 409);
  }
  attachment.managedDisk.id = withUpperCaseGroup(diskId);
  attachment.managedDisk.storageAccountType ??= hasPremiumStorage(body.properties.hardwareProfile.vmSize)
    ? "Premium_LRS"
    : "Standard_LRS";
}

function admitDisk(
  attachment: Attachment,
  old: Attachment | undefined,
  field: string,
  write: Write<Machine>,
  world: World,
): void {
  if (old) keep(attachment, old, field);
  else if (attachment.createOption === "Attach") attach(attachment, field, write, world);
  else plan(attachment, field, write, world);
  const sku = attachment.managedDisk.storageAccountType ?? "";
  attachment.caching ??= field === "osDisk" ? "ReadWrite" : sku === "Premium_LRS" ? "ReadOnly" : "None";
  if (/^(Premium|Ultra)/.test(sku) && !hasPremiumStorage(write.body.properties.hardwareProfile.vmSize)) {
    refuseParameter(`${field}.managedDisk.storageAccountType`, `The size of the VM does not support ${sku}.`);
  }
  if (/^(PremiumV2|Ultra)/.test(sku) && attachment.caching !== "None") {
    refuseParameter(`${field}.caching`, `${sku} disks take no caching.`);
  }
  if (sku === "UltraSSD_LRS" && !write.body.properties.additionalCapabilities?.ultraSSDEnabled) {
    refuseParameter(`${field}.managedDisk.storageAccountType`, "UltraSSD_LRS needs ultraSSDEnabled.");
  }
}

export function admitStorage(write: Write<Machine>, world: World): void {
  const { imageReference: image, osDisk, dataDisks } = write.body.properties.storageProfile;
  const previous = write.before?.body.properties.storageProfile;
  if (!image && osDisk.createOption !== "Attach") refuseParameter("imageReference", "The VM needs an image.");
  if (image?.version) image.exactVersion = same(image.version, "latest") ? "1.0.0" : image.version;
  osDisk.osType ??= /windows/i.test(image?.publisher ?? "") ? "Windows" : "Linux";
  if (!previous) osDisk.diskSizeGB ??= IMAGE_SIZE_GB[osDisk.osType];
  admitDisk(osDisk, previous?.osDisk, "osDisk", write, world);
  if (Number(osDisk.diskSizeGB) < IMAGE_SIZE_GB[osDisk.osType]) {
    refuseOperation(`The OS disk is smaller than its image, which has ${IMAGE_SIZE_GB[osDisk.osType]} GB.`);
  }
  for (const dataDisk of dataDisks) {
    admitDisk(
      dataDisk,
      previous?.dataDisks.find(({ lun }) => lun === dataDisk.lun),
      "dataDisk",
      write,
      world,
    );
    dataDisk.toBeDetached = false;
  }
  if (firstClash(dataDisks, ({ lun }) => String(lun))) refuseParameter("dataDisk.lun", "Two disks have the same lun.");
  if (firstClash(attachmentsOf(write.body), ({ name }) => `${name}`))
    refuseParameter("dataDisk.name", "Two disks have the same name.");
}

/** Disks are made, with the machine's tags, as soon as it is accepted. So a failed allocation leaves them behind. */
export function makeDisks({ id, body }: Resource<Machine>, cloud: Cloud): void {
  const { location, zones, tags } = body;
  for (const { name, createOption, diskSizeGB, managedDisk } of attachmentsOf(body)) {
    const existing = cloud.world.get(`${managedDisk.id}`);
    const properties = { creationData: { createOption }, ...existing?.body.properties, diskSizeGB };
    const fresh = { location, zones, tags, sku: { name: managedDisk.storageAccountType }, properties };
    const diskId = `${groupOf(id)}/providers/${diskType.type}/${name}`;
    if (existing) cloud.world.update(existing.id, { body: { ...existing.body, properties } });
    else cloud.world.put({ ...newResource(diskId, diskType.type, fresh, cloud), provisioned: true });
  }
}
