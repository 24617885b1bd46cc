// A node's `providerID`, which names its machine in Azure.
import { parseArmId, resourceId, sameText } from "./id.ts";

const scheme = "azure://";
const scaleSetType = "Microsoft.Compute/virtualMachineScaleSets";
const vmType = "Microsoft.Compute/virtualMachines";

/** A VM, which may be in an availability set or a flexible scale set, or an instance of the uniform set `scaleSetId`. */
export type MachineId = { id: string; scaleSetId?: string };

/** Undefined for text that names no machine. */
export function parseProviderId(providerId: string | undefined): MachineId | undefined {
  const parsed = providerId?.toLowerCase().startsWith(scheme) ? parseArmId(providerId.slice(scheme.length)) : undefined;
  if (!parsed) return undefined;
  const { type, name, child } = parsed;
  if (sameText(type, vmType) && child.length === 0) return { id: resourceId(parsed, vmType, name) };
  const [list, instance = ""] = child;
  if (!sameText(type, scaleSetType) || !sameText(list, "virtualMachines") || child.length !== 2) return undefined;
  // Only a uniform set numbers its instances. Those of a flexible one are ordinary VMs.
  if (!/^\d+$/.test(instance)) return { id: resourceId(parsed, vmType, instance) };
  const scaleSetId = resourceId(parsed, scaleSetType, name);
  return { id: `${scaleSetId}/virtualMachines/${instance}`, scaleSetId };
}
