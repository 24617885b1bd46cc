// A scale set's model: its defaults, what it never returns, and what a change of it does to a machine.
import { createHash } from "node:crypto";
import { asJson, isJson, type Json, without } from "../json.ts";
import type { Write } from "../resource-type.ts";
import type { Disruption } from "../world.ts";
import { checkLogin } from "./machine-login.ts";
import { hasPremiumStorage, IMAGE_SIZE_GB } from "./machine-storage.ts";
import { checkUnchanged, refuseParameter } from "./refusals.ts";
import type { Profile, ScaleSet } from "./scale-set-schema.ts";

/** What applying each part of a model does to a running machine, worst first. The network profile does no harm. */
const HARM: Record<string, Disruption["kind"]> = {
  storageProfile: "reimage",
  osProfile: "reimage",
  sku: "restart",
  virtualMachineProfile: "restart",
  extensionProfile: "extensionRun",
};

export type Secrets = { adminPassword?: string; customData?: string; userData?: unknown; protectedSettings?: Json };

/** Equal for values that differ only in the order of their keys. */
export function digestOf(value: unknown): string {
  const sorted = (_: string, field: unknown): unknown =>
    isJson(field) ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1))) : field;
  return createHash("sha256")
    .update(JSON.stringify([value], sorted))
    .digest("base64");
}

/** The worst that going from one `hidden.model` to another does, and the part that does it. */
export function harmOf(from: unknown, to: unknown): Omit<Disruption, "id"> | undefined {
  const [cause, kind] = Object.entries(HARM).find(([part]) => asJson(from)[part] !== asJson(to)[part]) ?? [];
  return cause && kind ? { kind, cause } : undefined;
}

export function hostName(prefix: string, index: number): string {
  return `${prefix}${index.toString(36).toUpperCase().padStart(6, "0")}`;
}

function addDefaults({ storageProfile: { osDisk, imageReference }, osProfile }: Profile, vmSize: string): void {
  osDisk.osType ??= /windows/i.test(imageReference.publisher ?? "") ? "Windows" : "Linux";
  osDisk.diskSizeGB ??= IMAGE_SIZE_GB[osDisk.osType];
  osDisk.managedDisk.storageAccountType ??= hasPremiumStorage(vmSize) ? "Premium_LRS" : "Standard_LRS";
  if (osDisk.osType === "Windows") {
    osProfile.windowsConfiguration ??= { provisionVMAgent: true, enableAutomaticUpdates: true };
  } else {
    const defaults = { disablePasswordAuthentication: false, provisionVMAgent: true };
    osProfile.linuxConfiguration = { ...defaults, ...osProfile.linuxConfiguration };
  }
}

/** A secret that a write leaves out is kept, except that an extension which is sent without its own loses them. */
function takeSecrets(profile: Profile, { sent, hidden }: Write<ScaleSet>): Secrets {
  const old: Secrets = asJson(hidden.secrets);
  const { osProfile, extensionProfile } = profile;
  const extensions = extensionProfile?.extensions ?? [];
  const sentProfile = asJson(asJson(sent.properties).virtualMachineProfile);
  const secrets = {
    adminPassword: osProfile.adminPassword ?? old.adminPassword,
    customData: osProfile.customData ?? old.customData,
    userData: profile.userData ?? old.userData,
    protectedSettings: asJson(sentProfile.extensionProfile).extensions
      ? Object.fromEntries(extensions.map(({ name, properties }) => [name, properties.protectedSettings]))
      : (old.protectedSettings ?? {}),
  };
  delete osProfile.adminPassword;
  delete osProfile.customData;
  delete profile.userData;
  for (const { properties } of extensions) delete properties.protectedSettings;
  return secrets;
}

function fixedFields({ osProfile, storageProfile }: Profile): Json {
  const { computerNamePrefix, adminUsername } = osProfile;
  return { computerNamePrefix, adminUsername, "osDisk.osType": storageProfile.osDisk.osType };
}

/** Leaves a digest of each part in `hidden.model`. A member keeps those of the model that it last took. */
export function admitModel(write: Write<ScaleSet>, profile: Profile): void {
  const { body, before, hidden } = write;
  if (!body.sku) refuseParameter("sku", "Required parameter 'sku' is missing.");
  delete profile.timeCreated;
  addDefaults(profile, body.sku.name);
  const previous = before?.body.properties.virtualMachineProfile;
  if (previous) checkUnchanged(fixedFields(previous), fixedFields(profile));
  const secrets = takeSecrets(profile, write);
  const { osProfile, storageProfile, networkProfile, extensionProfile } = profile;
  const login = { ...osProfile, computerName: hostName(osProfile.computerNamePrefix, 0) };
  checkLogin({ ...login, adminPassword: secrets.adminPassword }, storageProfile.osDisk.osType === "Linux");
  const parts = {
    storageProfile,
    osProfile: [osProfile, secrets.adminPassword, secrets.customData],
    sku: body.sku.name,
    extensionProfile: [extensionProfile?.extensions ?? [], secrets.protectedSettings],
    networkProfile,
  };
  const all = { ...parts, virtualMachineProfile: [without(profile, Object.keys(parts)), secrets.userData] };
  hidden.model = Object.fromEntries(Object.entries(all).map(([part, value]) => [part, digestOf(value)]));
  hidden.secrets = secrets;
}
