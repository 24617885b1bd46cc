// How one master's VM differs from its description: in what can be changed in place, and in what cannot.
import type { Write } from "../../../arm/azure.ts";
import { type ArmResource, sameText } from "../../../arm/id.ts";
import { mergeTags, type Tags, tagChanges } from "../../../arm/tags.ts";
import type { FieldChange } from "../../../model/change.ts";
import { type JsonObject, textAt, valueAt } from "../../../model/json.ts";
import type { Wanted } from "./layout.ts";
import type { Memory } from "./memory.ts";
import { listAt, sameSet } from "./overlay.ts";

type Reading = (vm: unknown) => unknown;

function at(path: string, fallback?: unknown): Reading {
  return (vm: unknown): unknown => valueAt(vm, "properties", ...path.split(".")) ?? fallback;
}

function imageOf(vm: unknown): string {
  const part = (name: string): string | undefined => textAt(vm, "properties", "storageProfile", "imageReference", name);
  return part("id") ?? ["publisher", "offer", "sku", "version"].map(part).join(":");
}

function sshKeysOf(vm: unknown): string[] {
  const keys = listAt(vm, "properties", "osProfile", "linuxConfiguration", "ssh", "publicKeys");
  // A key's comment lets no one in or out.
  return keys.map(({ keyData }) => String(keyData).trim().split(/\s+/, 2).join(" "));
}

function etcdDiskOf(vm: unknown): string | undefined {
  return textAt(
    listAt(vm, "properties", "storageProfile", "dataDisks").find(({ lun }) => lun === 0),
    "name",
  );
}

/** Azure refuses to change these, or changes them only on a VM that is shut down. */
const fixed: Record<string, Reading> = {
  zones: (vm: unknown): unknown => listAt(vm, "zones"),
  availabilitySet: at("availabilitySet.id"),
  imageReference: imageOf,
  adminUsername: at("osProfile.adminUsername"),
  publicKeys: sshKeysOf,
  osDiskCachingType: at("storageProfile.osDisk.caching"),
  osDiskSizeGB: at("storageProfile.osDisk.diskSizeGB"),
  etcdDisk: etcdDiskOf,
  ultraSSDEnabled: at("additionalCapabilities.ultraSSDEnabled", false),
  encryptionAtHost: at("securityProfile.encryptionAtHost", false),
};

function difference(path: string, from: unknown, to: unknown): FieldChange[] {
  return sameSet([from].flat(), [to].flat()) ? [] : [{ path, from, to }];
}

export function fixedChanges(wanted: Wanted, live: ArmResource): FieldChange[] {
  return Object.entries(fixed).flatMap(([path, read]) => {
    const [from, to] = [read(live), read(wanted.body)];
    // The image decides an unstated size, and ARM shows none while a VM is deallocated.
    return path === "osDiskSizeGB" && !(from && to) ? [] : difference(path, from, to);
  });
}

const system = "SystemAssigned";

/** The ids of a VM's user-assigned identities, and `SystemAssigned` if it has its own. */
export function identitiesOf(vm: unknown): string[] {
  const own = /SystemAssigned/i.test(textAt(vm, "identity", "type") ?? "") ? [system] : [];
  return [...own, ...Object.keys(valueAt(vm, "identity", "userAssignedIdentities") ?? {})];
}

function certificatesOf(vm: unknown): unknown[] {
  const vaults = listAt(vm, "properties", "osProfile", "secrets");
  return vaults.flatMap((vault) => listAt(vault, "vaultCertificates").map(({ certificateUrl }) => certificateUrl));
}

export type Update = {
  fields: FieldChange[];
  /** Apart from the rest, because it restarts the VM. */
  resize: FieldChange[];
  tags: Tags;
  write: (withResize: boolean) => Write;
};

/** Tags and identities that others have added stay. */
export function updateOf({ id, body }: Wanted, live: ArmResource, memory: Memory): Update {
  const tags = mergeTags(live.tags, body.tags as Tags, memory.tags);
  const isIn = (list: string[], identity: string): boolean => list.some((other) => sameText(other, identity));
  const [has, needs] = [identitiesOf(live), identitiesOf(body)];
  const dropped = has.filter((identity) => isIn(memory.identities, identity) && !isIn(needs, identity));
  const identities = [...needs, ...has.filter((identity) => !isIn(needs, identity) && !dropped.includes(identity))];
  const identityChanges = difference("identity", has, identities);
  const certificateChanges = difference("secrets", certificatesOf(live), certificatesOf(body));
  const size = at("hardwareProfile.vmSize");
  const write = (withResize: boolean): Write => {
    const properties = {
      hardwareProfile: withResize ? { vmSize: size(body) } : undefined,
      osProfile:
        certificateChanges.length > 0 ? { secrets: listAt(body, "properties", "osProfile", "secrets") } : undefined,
    };
    const identity = identityChanges.length > 0 ? identityPatch(identities, dropped) : undefined;
    return { method: "PATCH", id, body: { tags, identity, properties }, ifMatch: live.etag };
  };
  const fields = [...tagChanges(live.tags, tags), ...identityChanges, ...certificateChanges];
  return { fields, resize: difference("vmSize", size(live), size(body)), tags, write };
}

function identityPatch(kept: string[], dropped: string[]): JsonObject {
  const entries = [...kept.map((id) => [id, {}]), ...dropped.map((id) => [id, null])].filter(([id]) => id !== system);
  const type = kept.includes(system) ? `${system}, UserAssigned` : "UserAssigned";
  return { type, userAssignedIdentities: Object.fromEntries(entries) };
}
