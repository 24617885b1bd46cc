import { provision } from "../admission.ts";
import type { Call } from "../call.ts";
import type { Cloud } from "../cloud.ts";
import type { Reply } from "../http.ts";
import { collectionOf, lastSegment, parentOf, same } from "../ids.ts";
import { type NetworkInterface, networkInterface } from "../network/network-interface.ts";
import { assignPrivateAddresses } from "../network/private-addresses.ts";
import { existing, page } from "../reads.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType } from "../resource-type.ts";
import { removeResource } from "../types.ts";
import { viewOf } from "../view.ts";
import type { Resource, World } from "../world.ts";
import { interfaceBody, isPrimary } from "./scale-set-network.ts";
import type { Instance } from "./scale-set-schema.ts";

/** The interface of a Uniform scale set's instance. It changes only with the instance. */
export const instanceInterface: ResourceType<NetworkInterface> = {
  type: "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/networkInterfaces",
  schema: networkInterface.schema,
  children: { ipConfigurations: {} },
  checkRequest({ method, path }): void {
    if (method !== "GET") refuse("MethodNotAllowed", `${path} does not take ${method}.`, 405);
  },
  admit(write, { world }): void {
    const previous = write.before?.body.properties.ipConfigurations ?? [];
    assignPrivateAddresses(write, write.body.properties.ipConfigurations, previous, world);
  },
  present(view, nic, cloud): void {
    networkInterface.present?.(view, nic, cloud);
    const { id, guid, hidden } = nic;
    Object.assign(view.properties, {
      resourceGuid: guid,
      primary: hidden.primary,
      virtualMachine: { id: parentOf(id) },
    });
  },
};

export function interfacesOf(instanceId: string, world: World): Resource<NetworkInterface>[] {
  return world.list<NetworkInterface>(`${instanceId}/networkInterfaces`);
}

/** Brings an instance's interfaces into line with its configuration. Losing an address takes a restart. */
export function writeInterfaces({ id, body, hidden }: Resource<Instance>, cloud: Cloud): void {
  const { world } = cloud;
  const addresses = (): string[] => interfacesOf(id, world).flatMap(({ claims }) => claims);
  const had = addresses();
  const wanted = body.properties.networkProfileConfiguration.networkInterfaceConfigurations;
  for (const nic of interfacesOf(id, world)) {
    if (!wanted.some(({ name }) => same(name, lastSegment(nic.id)))) removeResource(nic, cloud);
  }
  for (const nic of wanted) {
    const facts = { primary: isPrimary(nic, wanted) };
    provision(
      instanceInterface,
      `${id}/networkInterfaces/${nic.name}`,
      interfaceBody(nic, body.location),
      cloud,
      facts,
    );
  }
  const has = addresses();
  if (hidden.power === "running" && had.some((address) => !has.includes(address))) {
    world.disruptions.push({ id, kind: "restart", cause: "privateIPAddress" });
  }
}

/** `{scale set}/networkInterfaces`. */
export function listScaleSetInterfaces(call: Call): Reply {
  const { world } = call.cloud;
  const set = existing(call, collectionOf(call.path));
  const nics = world.list(`${set.id}/virtualMachines`).flatMap(({ id }) => interfacesOf(id, world));
  nics.sort((left, right) => left.sequence - right.sequence);
  return page(call, nics, (nic) => viewOf(nic, call.cloud));
}
