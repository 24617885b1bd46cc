// Scale sets and their instances. A write holds only what is to change: Compute leaves the rest as it is, and a read
// lacks secrets that a whole body would need.
import type { FieldChange } from "../../model/change.ts";
import { type JsonObject, listAt, textAt, valueAt } from "../../model/json.ts";
import { sameText } from "../id.ts";
import { overlay } from "../overlay.ts";
import { withPoolMembership } from "./pool-membership.ts";
import { type Body, defineType, type ResourceType } from "./resource-type.ts";

const interfaces = "networkInterfaceConfigurations";

export function modelInterfaces(set: Body | undefined): Body[] {
  return listAt<Body>(set, "properties", "virtualMachineProfile", "networkProfile", interfaces);
}

export function instanceInterfaces(instance: Body | undefined): Body[] {
  return listAt<Body>(instance, "properties", "networkProfileConfiguration", interfaces);
}

/** Under any policy but Manual, Azure rolls a change of the model out, and may restart or replace every instance. */
export function upgradeMode(set: Body | undefined): string {
  return textAt(set, "properties", "upgradePolicy", "mode") ?? "Manual";
}

export function isFlexible(set: Body | undefined): boolean {
  return sameText(textAt(set, "properties", "orchestrationMode"), "Flexible");
}

const wholeScaleSet = defineType({
  noun: "scale set",
  write: "PATCH",
  interruptible: true,
  uid: (live: Body) => textAt(live, "properties", "uniqueId"),
  summary: (body: Body): [string, unknown][] => [
    ["sku.name", valueAt(body, "sku", "name")],
    ["sku.capacity", valueAt(body, "sku", "capacity")],
    ["zones", body.zones],
  ],
  // The OS profile is not compared, since a read lacks its custom data.
  diff({ sku, properties = {} }: Body, live: Body): FieldChange[] {
    const changes: FieldChange[] = [];
    const virtualMachineProfile = { ...(properties.virtualMachineProfile as JsonObject), osProfile: undefined };
    overlay(live, { sku, properties: { ...properties, virtualMachineProfile } }, changes);
    return changes;
  },
  merge: ({ sku, properties }: Body): Body => ({ sku, properties }),
});

export const scaleSet: ResourceType = withPoolMembership(wholeScaleSet, {
  interfacesOf: modelInterfaces,
  part(set: Body): Body {
    const networkProfile = valueAt(set, "properties", "virtualMachineProfile", "networkProfile");
    return { properties: { virtualMachineProfile: { networkProfile } } };
  },
});

export const scaleSetInstance: ResourceType = withPoolMembership(
  defineType({ noun: "scale set instance", uid: (live: Body) => textAt(live, "properties", "vmId") }),
  {
    interfacesOf: instanceInterfaces,
    part: ({ location, properties = {} }: Body): Body => ({
      location,
      properties: { networkProfileConfiguration: properties.networkProfileConfiguration },
    }),
  },
);
