// The machines that a Flexible scale set makes from its model. They are ordinary machines, with ordinary interfaces.
import { provision } from "../admission.ts";
import type { Cloud } from "../cloud.ts";
import { groupOf, lastSegment } from "../ids.ts";
import { asJson, without } from "../json.ts";
import { networkInterface } from "../network/network-interface.ts";
import type { Resource } from "../world.ts";
import { virtualMachine } from "./machine.ts";
import type { Machine } from "./machine-schema.ts";
import { digestOf, hostName, type Secrets } from "./scale-set-model.ts";
import { interfaceBody, isPrimary } from "./scale-set-network.ts";
import type { Profile, ScaleSet } from "./scale-set-schema.ts";

function writeInterfaces(machineId: string, profile: Profile, location: string, cloud: Cloud): object[] {
  const nics = profile.networkProfile.networkInterfaceConfigurations;
  return nics.map((nic) => {
    const name = `${nic.name.slice(0, 71)}-${machineId.slice(-8)}`;
    const id = `${groupOf(machineId)}/providers/${networkInterface.type}/${name}`;
    provision(networkInterface, id, interfaceBody(nic, location), cloud);
    return { id, properties: { primary: isPrimary(nic, nics), deleteOption: nic.properties.deleteOption ?? "Delete" } };
  });
}

export function makeMachine(set: Resource<ScaleSet>, profile: Profile, index: number, cloud: Cloud): void {
  const { location, zones = [], tags, sku } = set.body;
  // From the id, so that a seeded test gets the same names each time.
  const suffix = Buffer.from(digestOf([set.id, index]), "base64").toString("hex", 0, 4);
  const id = `${groupOf(set.id)}/providers/${virtualMachine.type}/${lastSegment(set.id)}_${suffix}`;
  const { computerNamePrefix, ...login } = profile.osProfile;
  const { adminPassword, customData }: Secrets = asJson(set.hidden.secrets);
  const { storageProfile } = profile;
  const properties = {
    ...without(profile, ["extensionProfile"]),
    hardwareProfile: { vmSize: sku?.name },
    virtualMachineScaleSet: { id: set.id },
    storageProfile: { ...storageProfile, osDisk: { deleteOption: "Delete", ...storageProfile.osDisk } },
    osProfile: { ...login, computerName: hostName(computerNamePrefix, index), adminPassword, customData },
    networkProfile: { networkInterfaces: writeInterfaces(id, profile, location, cloud) },
  };
  const zone = zones[index % zones.length];
  const body = { location, zones: zone && [zone], tags, properties };
  provision(virtualMachine, id, body, cloud, { power: "running", model: set.hidden.model });
}

/** Resets the machine's interfaces to the model, and gives it the model's size and image. */
export function upgradeMachine(
  set: Resource<ScaleSet>,
  profile: Profile,
  machine: Resource<Machine>,
  cloud: Cloud,
): void {
  const { id, body, hidden } = machine;
  const properties = {
    ...body.properties,
    hardwareProfile: { vmSize: set.body.sku?.name },
    storageProfile: { ...body.properties.storageProfile, imageReference: profile.storageProfile.imageReference },
    networkProfile: { networkInterfaces: writeInterfaces(id, profile, body.location, cloud) },
  };
  cloud.world.update(id, { body: { ...body, properties }, hidden: { ...hidden, model: set.hidden.model } });
}
