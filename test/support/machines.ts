// ARM bodies for a cluster's machines, and the nodes that Kubernetes would report for them. No I/O.

/** What to PUT, and where. */
export type Seed = { id: string; body };

type Placement = {
  name: string;
  subnetId: string;
  /** A resource group's id. Defaults to the subnet's. */
  groupId?: string;
  location?: string;
};

type Networking = Placement & {
  dualStack?: boolean;
  /** The ids of the pools that the IPv4 configuration is in. */
  pools?: string[];
  ipv6Pools?: string[];
};

export type ScaleSetOptions = Networking & {
  capacity?: number;
  upgradePolicy?: "Manual" | "Automatic" | "Rolling";
  maxSurge?: boolean;
};

export type NodeEntry = { name: string; address: string; providerID: string };

const LOCATION = "westeurope";
const SIZE = "Standard_D2s_v3";

const idOf = ({ name, subnetId, groupId = subnetId.split("/", 5).join("/") }: Placement, type: string) =>
  `${groupId}/providers/Microsoft.${type}/${name}`;

const storageProfile = () => ({
  imageReference: { publisher: "Canonical", offer: "ubuntu-24_04-lts", sku: "server", version: "latest" },
  osDisk: { createOption: "FromImage", deleteOption: "Delete" },
});

const login = () => ({
  adminUsername: "ops",
  customData: btoa("#cloud-config"),
  linuxConfiguration: {
    disablePasswordAuthentication: true,
    ssh: { publicKeys: [{ path: "/home/ops/.ssh/authorized_keys", keyData: `ssh-ed25519 ${"A".repeat(68)}` }] },
  },
});

function ipConfigurations({ subnetId, dualStack, pools = [], ipv6Pools = [] }: Networking) {
  const configuration = (name: string, version: string, joined: string[]) => ({
    name,
    properties: {
      primary: version === "IPv4",
      privateIPAddressVersion: version,
      subnet: { id: subnetId },
      ...(joined.length > 0 && { loadBalancerBackendAddressPools: joined.map((id) => ({ id })) }),
    },
  });
  return [configuration("ipv4", "IPv4", pools), ...(dualStack ? [configuration("ipv6", "IPv6", ipv6Pools)] : [])];
}

/** A machine and its interface, `NAME-nic`. PUT the interface first. */
export function virtualMachine(options: Networking & { availabilitySetId?: string; scaleSetId?: string }): {
  nic: Seed;
  machine: Seed;
} {
  const { name, location = LOCATION, availabilitySetId, scaleSetId } = options;
  const nic = {
    id: `${idOf(options, "Network/networkInterfaces")}-nic`,
    body: { location, properties: { ipConfigurations: ipConfigurations(options) } },
  };
  const properties = {
    hardwareProfile: { vmSize: SIZE },
    storageProfile: storageProfile(),
    osProfile: { computerName: name, ...login() },
    networkProfile: { networkInterfaces: [{ id: nic.id, properties: { primary: true } }] },
    ...(availabilitySetId && { availabilitySet: { id: availabilitySetId } }),
    ...(scaleSetId && { virtualMachineScaleSet: { id: scaleSetId } }),
  };
  return { nic, machine: { id: idOf(options, "Compute/virtualMachines"), body: { location, properties } } };
}

export function availabilitySet(options: Placement): Seed {
  const body = {
    location: options.location ?? LOCATION,
    sku: { name: "Aligned" },
    properties: { platformFaultDomainCount: 2 },
  };
  return { id: idOf(options, "Compute/availabilitySets"), body };
}

function scaleSet(options: ScaleSetOptions, own: object, network: object = {}): Seed {
  const { name, location = LOCATION, capacity = 2, upgradePolicy: mode = "Manual", maxSurge } = options;
  const nic = { name: `${name}-nic`, properties: { primary: true, ipConfigurations: ipConfigurations(options) } };
  // An extension with a secret, so that a write which sends the whole model back shows as a disruption.
  const extension = {
    name: "join",
    properties: {
      publisher: "Microsoft.Azure.Extensions",
      type: "CustomScript",
      typeHandlerVersion: "2.1",
      protectedSettings: { commandToExecute: "kubeadm join" },
    },
  };
  const properties = {
    ...own,
    singlePlacementGroup: false,
    upgradePolicy: { mode, ...(maxSurge && { rollingUpgradePolicy: { maxSurge } }) },
    virtualMachineProfile: {
      osProfile: { computerNamePrefix: name, ...login() },
      storageProfile: { ...storageProfile(), osDisk: { createOption: "FromImage" } },
      networkProfile: { ...network, networkInterfaceConfigurations: [nic] },
      extensionProfile: { extensions: [extension] },
    },
  };
  const body = { location, sku: { name: SIZE, capacity }, properties };
  return { id: idOf(options, "Compute/virtualMachineScaleSets"), body };
}

/** Each instance takes two cores of the simulator's `coreQuota`. */
export function uniformScaleSet(options: ScaleSetOptions): Seed {
  return scaleSet(options, { orchestrationMode: "Uniform", overprovision: false });
}

/** With `profile: false` it has no model, and machines join it through their `scaleSetId`. */
export function flexibleScaleSet(options: ScaleSetOptions & { profile?: boolean }): Seed {
  const properties = { orchestrationMode: "Flexible", platformFaultDomainCount: 1 };
  const { id, body } = scaleSet(options, properties, { networkApiVersion: "2020-11-01" });
  return { id, body: options.profile === false ? { location: body.location, properties } : body };
}

/** `serviceId` is an id or an alias. A `manual` connection is Pending, unless its subscription is auto-approved. */
export function privateEndpoint(options: Placement & { serviceId: string; manual?: boolean }): Seed {
  const { name, subnetId, serviceId, manual, location = LOCATION } = options;
  const list = manual ? "manualPrivateLinkServiceConnections" : "privateLinkServiceConnections";
  const properties = { subnet: { id: subnetId }, [list]: [{ name, properties: { privateLinkServiceId: serviceId } }] };
  return { id: idOf(options, "Network/privateEndpoints"), body: { location, properties } };
}

/** One entry for each address of a machine, or of each machine in a set. `resources` is all of the simulator's. */
export function nodesOf(resources, id: string): NodeEntry[] {
  const byId = new Map(resources.map((resource) => [resource.id.toLowerCase(), resource]));
  const isMember = ({ id: own, properties: { availabilitySet, virtualMachineScaleSet } }) =>
    [own, own.replace(/\/virtualMachines\/\d+$/, ""), availabilitySet?.id, virtualMachineScaleSet?.id].some(
      (one) => one?.toLowerCase() === id.toLowerCase(),
    );
  const machines = resources.filter((resource) => /\/virtualMachines$/.test(resource.type) && isMember(resource));
  return machines.flatMap(({ id: machineId, properties: { osProfile, networkProfile } }) => {
    const nics = networkProfile.networkInterfaces;
    const primary = nics.find(({ properties }) => properties?.primary) ?? nics[0];
    // As the Azure provider does, with the group in lower case.
    const providerID = `azure://${machineId.replace(/(?<=\/resourceGroups\/)[^/]+/, (group) => group.toLowerCase())}`;
    return byId.get(primary.id.toLowerCase()).properties.ipConfigurations.map(({ properties }) => ({
      name: osProfile.computerName.toLowerCase(),
      address: properties.privateIPAddress,
      providerID,
    }));
  });
}
