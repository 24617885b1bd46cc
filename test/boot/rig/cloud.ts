// What the simulator holds, in the terms that the hosts and the network need.
import { createHash } from "node:crypto";
import type { CloudUpdate, HostedMachine } from "../../../infra/local/arm/compute/hosts.ts";
import { parentOf, same } from "../../../infra/local/arm/ids.ts";

export type Subnet = { address: string; bits: number; gateway: string };
export type Identity = { principalId: string; clientId: string; resourceId?: string };
export type DataDisk = { lun: number; uniqueId: string; sizeGB: number };

/** A VM or a scale set instance. Of its network it has the primary interface's IPv4 addresses, primary first. */
export type Machine = HostedMachine & {
  /** As ARM returns it. */
  resource: ReturnType<JSON["parse"]>;
  vmId: string;
  hostName: string;
  scaleSetId?: string;
  mac: string;
  addresses: string[];
  subnet: Subnet;
  /** The source address of its calls to the internet, if it can make any. */
  outboundAddress?: string;
  dataDisks: DataDisk[];
  identities: Identity[];
};

/** Stands for whichever address Azure picks for default outbound access. */
const DEFAULT_OUTBOUND_ADDRESS = "203.0.113.200";

function subnetOf({ properties: { addressPrefix, addressPrefixes = [addressPrefix] } }): Subnet {
  const [address, bits] = addressPrefixes.find((prefix) => !prefix.includes(":")).split("/");
  return { address, bits: Number(bits), gateway: address.replace(/\d+$/, (last) => Number(last) + 1) };
}

function identitiesOf({ identity = {} }): Identity[] {
  const { principalId, userAssignedIdentities = {} } = identity;
  const assigned = Object.entries<Identity>(userAssignedIdentities).map(([resourceId, ids]) => ({
    ...ids,
    resourceId,
  }));
  return principalId ? [{ principalId, clientId: principalId }, ...assigned] : assigned;
}

export class Cloud {
  readonly resources;
  readonly machines: Machine[];
  readonly #byId;

  constructor({ resources, machines }: Omit<CloudUpdate, "disruptions">) {
    this.resources = resources;
    this.#byId = new Map(this.resources.map((resource) => [resource.id.toLowerCase(), resource]));
    this.machines = machines.map((machine) => this.#describe(machine));
  }

  get(id = "") {
    return this.#byId.get(id.toLowerCase());
  }

  /** An inline child, such as a subnet or a probe. */
  child(id: string) {
    const siblings = this.get(parentOf(id))?.properties[id.split("/").at(-2)];
    return siblings?.find((child) => same(child.id, id));
  }

  ofType(type: string) {
    return this.resources.filter(({ id }) => same(id.split("/").at(-2), type));
  }

  machineAt(address?: string): Machine | undefined {
    return this.machines.find(({ addresses }) => addresses.includes(address));
  }

  #describe(hosted: HostedMachine): Machine {
    const resource = this.get(hosted.id);
    const { vmId, osProfile, networkProfile, storageProfile, virtualMachineScaleSet } = resource.properties;
    const isInstance = resource.instanceId !== undefined;
    const nics = networkProfile.networkInterfaces.map(({ id }) => this.get(id));
    const nic = nics.find(({ properties }) => properties.primary) ?? nics[0];
    const configurations = nic.properties.ipConfigurations
      .map(({ properties }) => properties)
      .filter(({ privateIPAddress }) => !privateIPAddress.includes(":"))
      .sort((a, b) => Number(b.primary ?? false) - Number(a.primary ?? false));
    const subnet = this.child(configurations[0].subnet.id);
    const hash = createHash("sha256").update(nic.id.toLowerCase()).digest("hex");
    return {
      ...hosted,
      resource,
      vmId,
      hostName: osProfile.computerName,
      scaleSetId: isInstance ? parentOf(hosted.id) : virtualMachineScaleSet?.id,
      mac: `02${hash.slice(0, 10).replace(/../g, ":$&")}`,
      addresses: configurations.map(({ privateIPAddress }) => privateIPAddress),
      subnet: subnetOf(subnet),
      outboundAddress: this.#outboundAddress(configurations[0], subnet.properties),
      dataDisks: storageProfile.dataDisks.map(({ lun, diskSizeGB, managedDisk }) => {
        const disk = this.get(managedDisk?.id)?.properties;
        return { lun, uniqueId: disk?.uniqueId ?? `${vmId}-${lun}`, sizeGB: disk?.diskSizeGB ?? diskSizeGB };
      }),
      identities: identitiesOf(isInstance ? this.get(parentOf(hosted.id)) : resource),
    };
  }

  /** In Azure's order: a NAT gateway, the machine's own address, a load balancer, and then default outbound access. */
  #outboundAddress({ publicIPAddress, loadBalancerBackendAddressPools: pools = [] }, subnet): string | undefined {
    const frontends = pools.flatMap((pool) => {
      const { outboundRules = [], loadBalancingRules = [] } = this.get(parentOf(pool.id)).properties;
      return [...outboundRules, ...loadBalancingRules]
        .map(({ properties }) => properties)
        .filter((rule) => same(rule.backendAddressPool?.id, pool.id) && !rule.disableOutboundSnat)
        .flatMap((rule) => rule.frontendIPConfigurations ?? rule.frontendIPConfiguration);
    });
    const candidates = [
      ...(this.get(subnet.natGateway?.id)?.properties.publicIpAddresses ?? []),
      publicIPAddress,
      ...frontends.map(({ id }) => this.child(id).properties.publicIPAddress),
    ];
    const address = candidates.map((reference) => this.get(reference?.id)?.properties.ipAddress).find(Boolean);
    const hasDefault = subnet.defaultOutboundAccess !== false && pools.length === 0;
    return address ?? (hasDefault ? DEFAULT_OUTBOUND_ADDRESS : undefined);
  }
}
