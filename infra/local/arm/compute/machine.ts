import type { Cloud } from "../cloud.ts";
import { admitIdentity } from "../identity/managed-identity.ts";
import { collectionOf, lastSegment, same, subscriptionOf } from "../ids.ts";
import { asJson, type Json, without } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { Action, ResourceType, Write } from "../resource-type.ts";
import { removeResource } from "../types.ts";
import type { Resource, World } from "../world.ts";
import type { AvailabilitySet } from "./availability-set.ts";
import { extensionFailure, extensionsOf, extensionView } from "./extension.ts";
import { guest } from "./guest.ts";
import { checkBoots } from "./machine-boot.ts";
import { admitLogin } from "./machine-login.ts";
import { attachmentsOf, type Machine, machineSchema } from "./machine-schema.ts";
import { admitStorage, makeDisks } from "./machine-storage.ts";
import { checkUnchanged, refuseOperation, refuseParameter } from "./refusals.ts";
import { runCommandAction } from "./run-command.ts";

const TYPE = "Microsoft.Compute/virtualMachines";

// Azure reserves an interface for 180 s, which is a few times as long as it takes to create a machine.
const RESERVATION_IN_OPERATIONS = 4;

/** Read from the size's name, which is right for all but the oldest series. */
function coresOf({ location, properties }: Machine): number {
  const { vmSize } = properties.hardwareProfile;
  const cores = /^Standard_[A-Z]{1,3}(\d+)[\w-]*$/i.exec(vmSize)?.[1];
  if (!cores) refuse("SkuNotAvailable", `The size ${vmSize} is not available in ${location}.`, 409);
  return Math.max(1, Number(cores));
}

function checkQuota({ id, body, before }: Write<Machine>, { world, settings }: Cloud): void {
  const wanted = coresOf(body) - (before ? coresOf(before.body) : 0);
  const inUse = world
    .list<Machine>(`${subscriptionOf(id)}/providers/${TYPE}`)
    .filter((other) => other.body.location === body.location && other.hidden.power !== "deallocated")
    .reduce((sum, other) => sum + coresOf(other.body), 0);
  if (wanted > 0 && inUse + wanted > settings.coreQuota) {
    refuseOperation(
      `The quota of cores would be exceeded. Limit: ${settings.coreQuota}, in use: ${inUse}, requested: ${wanted}.`,
    );
  }
}

function fixedFields({ zones, properties }: Machine): Json {
  const image = without(asJson(properties.storageProfile.imageReference), ["exactVersion"]);
  return {
    zones,
    imageReference: Object.entries(image).sort(),
    "availabilitySet.id": properties.availabilitySet?.id,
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
  checkQuota(write, cloud);
  checkBoots(write);
  admitPlacement(write, cloud.world);
  checkInterfaces(write, cloud.world);
  admitStorage(write, cloud.world);
  admitLogin(write);
  admitIdentity(write, cloud);
  checkNeedsDeallocation(write);
  hidden.timeCreated ??= new Date().toISOString();
}

function stored(machine: Resource<Machine>, before: Resource<Machine> | undefined, cloud: Cloud): void {
  makeDisks(machine, cloud);
  if (before) return;
  const reservedUntil = Date.now() + RESERVATION_IN_OPERATIONS * cloud.settings.operationMs;
  for (const { id } of machine.body.properties.networkProfile.networkInterfaces) {
    cloud.world.remember(id, { reservedUntil, reservedFor: machine.id });
  }
}

function removed({ id, body }: Resource<Machine>, cloud: Cloud): void {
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
  const failure = failureOf(machine, world);
  const state = failure ? "Failed" : machine.state;
  const extensions = extensionsOf(id, world).map(extensionView);
  const provisioning = {
    code: `ProvisioningState/${state.toLowerCase()}${failure?.code ? `/${failure.code}` : ""}`,
    level: failure ? "Error" : "Info",
    displayStatus: `Provisioning ${state.toLowerCase()}`,
    message: failure?.message,
  };
  const power = hidden.power
    ? [{ code: `PowerState/${hidden.power}`, level: "Info", displayStatus: `VM ${hidden.power}` }]
    : [];
  const agent = { statuses: [{ code: "ProvisioningState/succeeded", level: "Info", displayStatus: "Ready" }] };
  return {
    computerName: body.properties.osProfile?.computerName,
    ...(hidden.power === "running" && { vmAgent: agent }),
    disks: attachmentsOf(body).map(({ name }) => ({ name })),
    ...(extensions.length > 0 && { extensions }),
    statuses: [provisioning, ...power],
  };
}

function powerAction(power: string): Action<Machine> {
  return {
    admit({ id, provisioned }): void {
      if (!provisioned) refuseOperation(`${id} was never provisioned.`);
    },
    run: ({ id }, _, { world }) => void world.remember(id, { power }),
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
    guest.boot(machine, cloud);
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
    start: powerAction("running"),
    restart: powerAction("running"),
    poweroff: powerAction("stopped"),
    deallocate: powerAction("deallocated"),
  },
};
