// The resource group that every test starts with, and manifests that fit it.
import { groupId, networkId } from "../support/arm.ts";
import { aBalancer } from "../support/load-balancers.ts";
import { aPool } from "../support/masters.ts";
import { clusterNamed, servicePath } from "../support/objects.ts";
import { aService } from "../support/services.ts";

export { INTERNAL } from "../support/services.ts";
export const NO_FLOATING_IP = { "azure-disable-load-balancer-floating-ip": "true" };
export const DENY_ALL = { "azure-deny-all-except-load-balancer-source-ranges": "true" };

const location = "westeurope";

export const ids = {
  public: networkId("shop", "loadBalancers/shop"),
  internal: networkId("shop", "loadBalancers/shop-internal"),
  edge: networkId("shop", "loadBalancers/edge"),
  securityGroup: networkId("shop", "networkSecurityGroups/shop-nsg"),
  network: networkId("shop", "virtualNetworks/shop-vnet"),
  subnet: networkId("shop", "virtualNetworks/shop-vnet/subnets/nodes"),
  publicIp: (name: string) => networkId("shop", `publicIPAddresses/${name}`),
};

export async function seedNetwork(azure) {
  await azure.put(groupId("shop"), { location });
  await azure.put(groupId("masters"), { location });
  await azure.put(ids.securityGroup, { location });
  const subnet = { addressPrefix: "10.1.0.0/20", networkSecurityGroup: { id: ids.securityGroup } };
  const subnets = [{ name: "nodes", properties: subnet }];
  await azure.put(ids.network, {
    location,
    properties: { addressSpace: { addressPrefixes: ["10.1.0.0/16"] }, subnets },
  });
}

/** Makes a public IP of the user's own, and gives its address. */
export async function usersIp(azure, name: string): Promise<string> {
  const body = { location, sku: { name: "Standard" }, properties: { publicIPAllocationMethod: "Static" } };
  return (await azure.put(ids.publicIp(name), body)).properties.ipAddress;
}

/** The names of all resources and security rules, apart from what was seeded and soft-deleted vaults. */
export function remains(azure): string[] {
  const seeded = [groupId("shop"), groupId("masters"), ids.network, ids.securityGroup];
  const rules = azure.get(ids.securityGroup).properties.securityRules;
  return [...azure.all().filter(({ id }) => !seeded.includes(id) && !id.includes("/deletedVaults/")), ...rules].map(
    ({ name }) => name,
  );
}

/** `count` nodes, from the address `first` of 10.1.8.0/21 on. */
export const nodes = (first: number, count = 3) =>
  Array.from({ length: count }, (_, index) => first + index).map((n) => ({
    name: `node-${n}`,
    address: `10.1.${8 + (n >> 8)}.${n & 255}`,
  }));

export const addressesOf = (members) => members.map(({ address }) => address).sort();

export const cluster = (spec = {}, metadata = {}) => ({
  ...clusterNamed("shop", { nodes: nodes(4), ...spec }),
  metadata: { name: "shop", ...metadata },
});

export function service(name: string, annotations = {}, { cluster = "shop", ...spec } = {}) {
  const manifest = aService(name, annotations, spec);
  manifest.metadata.annotations["trimtab/cluster"] = cluster;
  return manifest;
}

export const balancer = (spec = {}) =>
  aBalancer({ frontendIPConfigurations: [{ name: "fe", subnetId: ids.subnet }], ...spec });

/** Its deletion takes the disks and the vault too. */
export const masterPool = (master = {}, spec = {}) =>
  aPool(
    { master: { count: 1, ...master } },
    { resourceGroup: "masters", ...spec },
    { name: "masters", annotations: { "trimtab/data": "delete" } },
  );

export function pathOf({ kind, metadata: { name, annotations } }): string {
  return kind === "Service" ? servicePath(annotations["trimtab/cluster"], name) : `/v1/${kind.toLowerCase()}s/${name}`;
}

export const conditionOf = (object, wanted: string) => object?.status.conditions.find(({ type }) => type === wanted);

export const leftoversOf = (object): string[] => (object?.status.leftovers ?? []).map((id) => id.toLowerCase());
