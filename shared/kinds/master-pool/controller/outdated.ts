// The differences between a master and its spec that only a new VM can remove.
import { sameText } from "../../../arm/id.ts";
import { tagValue } from "../../../arm/tags.ts";
import type { Body } from "../../../arm/types/resource-type.ts";
import { fixedChanges, sizeOf } from "../../../arm/types/virtual-machine.ts";
import type { FieldChange } from "../../../model/change.ts";
import { textAt } from "../../../model/json.ts";
import type { Design } from "../model/design.ts";
import { defaultDistros, distroUrn, platformOf } from "../model/images.ts";
import { namesImage } from "../model/model.ts";
import { boots, diskControllerOf, takesPremiumDisks } from "../model/sizes.ts";
import type { Pool } from "../pool.ts";
import { bootDigest, type MasterRecord } from "./state.ts";

export function outdatedFields(pool: Pool, desired: Body, live: Body, record: MasterRecord): FieldChange[] {
  const fixed = fixedChanges(desired, live).filter(
    ({ path, from }) => !(path === "imageReference" && keepsImage(pool, String(from), String(sizeOf(live)))),
  );
  return [...fixed, ...sizeChanges(pool.design, live), ...bootChanges(pool.design, live, record)];
}

/** Where the spec names no image, any of the default ones will do for a master, as long as it boots. */
function keepsImage({ model, design }: Pool, urn: string, liveSize: string): boolean {
  const distro = Object.values(defaultDistros).find((one) => sameText(distroUrn(one), urn));
  if (!distro || namesImage(model)) return false;
  return sameText(liveSize, design.vmSize) || boots(design.vmSize, platformOf(distro));
}

/** Azure does not resize a running VM to a size that cannot take its disks. */
function sizeChanges({ vmSize }: Design, live: Body): FieldChange[] {
  const [from, to] = [diskControllerOf(String(sizeOf(live))), diskControllerOf(vmSize)];
  const sku = textAt(live, "properties", "storageProfile", "osDisk", "managedDisk", "storageAccountType");
  return [
    ...(from && to && from !== to ? [{ path: "diskControllerType", from, to }] : []),
    ...(isUnusable(sku, vmSize) ? [{ path: "osDisk.storageAccountType", from: sku, to: "StandardSSD_LRS" }] : []),
  ];
}

export function isUnusable(diskSku: string | undefined, vmSize: string): boolean {
  return /^Premium/i.test(diskSku ?? "") && !takesPremiumDisks(vmSize);
}

/** ARM never shows custom data again, but a master's tag has the version that it was made with. */
function bootChanges(design: Design, live: Body, record: MasterRecord): FieldChange[] {
  if (record.boot === bootDigest(design)) return [];
  const version = tagValue(live.tags, "orchestrator")?.replace(/^Kubernetes:/, "");
  const [from, to] =
    version && version !== design.version
      ? [`Kubernetes ${version}`, `Kubernetes ${design.version}`]
      : [`digest ${record.boot}`, `digest ${bootDigest(design)}`];
  return [{ path: "customData (Kubernetes version or cloudInit)", from, to }];
}
