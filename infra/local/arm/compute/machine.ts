import type { Cloud } from "../cloud.ts";
import { admitIdentity } from "../identity/managed-identity.ts";
import { collectionOf, lastSegment, same } from "../ids.ts";
import { asJson, type Json, without } from "../json.ts";
import { balancersOfMachine, checkSetOfMachine } from "../network/pool-joins.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { removeResource } from "../types.ts";
import type { Resource, World } from "../world.ts";
import type { AvailabilitySet } from "./availability-set.ts";
import { extensionFailure, extensionsOf, extensionView } from "./extension.ts";
import { guest } from "./guest.ts";
import { checkBoots } from "./machine-boot.ts";
import { admitLogin } from "./machine-login.ts";
import { attachmentsOf, type Machine, machineSchema } from "./machine-schema.ts";
import { admitStorage, makeDisks } from "./machine-storage.ts";
import { powerActions, statusesOf } from "./power.ts";
import { checkQuota, coresOf } from "./quota.ts";
import { checkUnchanged, refuseOperation, refuseParameter } from "./refusals.ts";
import { runCommandAction } from "./run-command.ts";
import { changeCapacity, isFlexible, type ScaleSet } from "./scale-set-schema.ts";

const TYPE = "Microsoft.Compute/virtualMachines";

// Azure reserves an interface for 180 s, which is a few times as long as it takes to create a machine.
const RESERVATION_IN_OPERATIONS = 4;

function fixedFields({ zones, properties }: Machine): Json {
  const image = without(asJson(properties.storageProfile.imageReference), ["exactVersion"]);
  return {
    zones,
    imageReference: Object.entries(image).sort(),
    "availabilitySet.id": properties.availabilitySet?.id,
    "virtualMachineScaleSet.id": properties.virtualMachineScaleSet?.id,
    priority: properties.priority ?? "Regular",
  };
}

function checkNeedsDeallocation({ body, before }: Write<Machine>): void {
  if (before?.hidden.power !== "running") return;
  const settings = ({ properties }: Machine): string =>
    [
      properties.additionalCapabilities?.ultraSSDEnabled ?? false,
      properties.storageProfile.osDisk.diskSizeGB,
      properties.networkProfile.networkInterfaces.map(({ id }) => id),
    ].join();
  if (!same(settings(before.body), settings(body))) {
    refuseOperation("Ultra SSD, the size of the OS disk and the interfaces change only while the VM is deallocated.");
  }
}

function admitPlacement({ body: { zones = [], properties } }: Write<Machine>, world: World): void {
  if (zones.length > 1) refuseParameter("zones", "A VM is in one zone.");
  const setId = properties.availabilitySet?.id;
  const scaleSet = world.get<ScaleSet>(properties.virtualMachineScaleSet?.id ?? "");
  if (scaleSet && (setId || !isFlexible(scaleSet.body))) {
    refuseParameter("virtualMachineScaleSet", "A VM can join a Flexible scale set, if it is in no availability set.");
  }
  if (!setId) return;
  if (zones.length > 0) refuseParameter("availabilitySet", "A VM cannot have both a zone and an availability set.");
  if (world.get<AvailabilitySet>(setId)?.body.sku.name !== "Aligned") {
    refuseOperation("A VM with managed disks needs an availability set whose sku is Aligned.");
  }
  properties.availabilitySet = { id: `${collectionOf(setId)}/${lastSegment(setId).toUpperCase()}` };
}

function checkInterfaces({ id, body }: Write<Machine>, world: World): void {
  for (const nic of body.properties.networkProfile.networkInterfaces) {
    const user = world.holdersOf(nic.id).find((holder) => !same(holder, id));
    if (user) refuse("NicInUse", `${nic.id} is used by ${user}.`);
    const { reservedUntil, reservedFor } = world.get(nic.id)?.hidden ?? {};
    if (Number(reservedUntil) > Date.now() && !same(String(reservedFor), id)) {
      refuse("NicReservedForAnotherVm", `${nic.id} is reserved for ${reservedFor}.`);
    }
  }
}

function admit(write: Write<Machine>, cloud: Cloud): void {
  const { body, before, hidden } = write;
  if (before) checkUnchanged(fixedFields(before.body), fixedFields(body));
  const cores = ({ location, properties }: Machine): number => coresOf(properties.hardwareProfile.vmSize, location);
  checkQuota(write, cores(body) - (before ? cores(before.body) : 0), cloud);
  checkBoots(write);
  admitPlacement(write, cloud.world);
  checkInterfaces(write, cloud.world);
  if (!before && !hidden.model) checkSetOfMachine(body, balancersOfMachine(body, cloud.world), cloud.world);
  admitStorage(write, cloud.world);
  admitLogin(write);
  admitIdentity(write, cloud);
  checkNeedsDeallocation(write);
  hidden.timeCreated ??= new Date().toISOString();
}

function stored(machine: Resource<Machine>, before: Resource<Machine> | undefined, cloud: Cloud): void {
  makeDisks(machine, cloud);
  const { hardwareProfile, virtualMachineScaleSet } = machine.body.properties;
  if (
    before?.hidden.power === "running" &&
    !same(before.body.properties.hardwareProfile.vmSize, hardwareProfile.vmSize)
  ) {
    cloud.world.disruptions.push({ id: machine.id, kind: "restart", cause: "vmSize" });
  }
  if (before) return;
  // One that the scale set made from its model is in its capacity already.
  if (virtualMachineScaleSet && !machine.hidden.model) changeCapacity(virtualMachineScaleSet.id, 1, cloud.world);
  const reservedUntil = Date.now() + RESERVATION_IN_OPERATIONS * cloud.settings.operationMs;
  for (const { id } of machine.body.properties.networkProfile.networkInterfaces) {
    cloud.world.remember(id, { reservedUntil, reservedFor: machine.id });
  }
}

function removed({ id, body, state }: Resource<Machine>, cloud: Cloud): void {
  const scaleSet = body.properties.virtualMachineScaleSet;
  if (scaleSet && state === "Deleting") changeCapacity(scaleSet.id, -1, cloud.world);
  const nics = body.properties.networkProfile.networkInterfaces;
  const going = [
    ...cloud.world.list(`${id}/runCommands`),
    ...extensionsOf(id, cloud.world),
    ...attachmentsOf(body).flatMap((disk) => (disk.deleteOption === "Delete" ? { id: `${disk.managedDisk.id}` } : [])),
    ...nics.filter(({ properties }) => properties?.deleteOption === "Delete"),
  ];
  for (const resource of going) removeResource(resource, cloud);
}

function failureOf({ id, state, hidden }: Resource<Machine>, world: World): Json | undefined {
  if (state === "Failed") return asJson(hidden.failure);
  return state === "Succeeded" ? extensionFailure(id, world) : undefined;
}

function instanceView(machine: Resource<Machine>, { world }: Cloud): Json {
  const { id, body, hidden } = machine;
  const extensions = extensionsOf(id, world).map(extensionView);
  const agent = { statuses: [{ code: "ProvisioningState/succeeded", level: "Info", displayStatus: "Ready" }] };
  return {
    computerName: body.properties.osProfile?.computerName,
    ...(hidden.power === "running" && { vmAgent: agent }),
    disks: attachmentsOf(body).map(({ name }) => ({ name })),
    ...(extensions.length > 0 && { extensions }),
    statuses: statusesOf(machine, failureOf(machine, world)),
  };
}

export const virtualMachine: ResourceType<Machine> = {
  type: TYPE,
  schema: machineSchema,
  namePattern: /^[a-z0-9]([\w.-]{0,62}\w)?$/i,
  readOnly: ["vmId", "timeCreated", "instanceView"],
  admit,
  stored,
  finish(machine, cloud): void {
    if (machine.provisioned) return;
    cloud.world.remember(machine.id, { power: "running" });
    if (!cloud.hosts) guest.boot(machine, cloud);
  },
  removed,
  present({ properties }, machine, cloud, query): void {
    if (failureOf(machine, cloud.world)) properties.provisioningState = "Failed";
    Object.assign(properties, { vmId: machine.guid, timeCreated: machine.hidden.timeCreated });
    if (/instanceView/i.test(query?.get("$expand") ?? "") || query?.get("statusOnly") === "true") {
      properties.instanceView = instanceView(machine, cloud);
    }
  },
  reads: { instanceview: { read: instanceView } },
  actions: {
    runcommand: runCommandAction,
    ...powerActions,
  },
};
