// Scale sets and their instances, of which Trimtab changes only the pools that they are in. A write holds nothing but
// the network profile: Compute leaves the rest as it is, and a read lacks secrets that a whole body would need.
import { listAt, textAt, valueAt } from "../../model/json.ts";
import { sameText } from "../id.ts";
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

export const scaleSet: ResourceType = withPoolMembership(
  defineType({ noun: "scale set", write: "PATCH", uid: (live: Body) => textAt(live, "properties", "uniqueId") }),
  {
    interfacesOf: modelInterfaces,
    part(set: Body): Body {
      const networkProfile = valueAt(set, "properties", "virtualMachineProfile", "networkProfile");
      return { properties: { virtualMachineProfile: { networkProfile } } };
    },
  },
);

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
