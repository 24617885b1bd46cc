// Real machines in the shop's network, and Clusters that keep them in pools by NIC.
import { groupId } from "../support/arm.ts";
import { flexibleScaleSet, nodesOf, uniformScaleSet, virtualMachine } from "../support/machines.ts";
import { cluster, ids } from "./shop.ts";
import type { World } from "./world.ts";

export const BY_NIC = { loadBalancerBackendPoolConfigurationType: "nodeIPConfiguration" };
export const BY_IP = { loadBalancerBackendPoolConfigurationType: "nodeIP" };

export const poolId = (name = "shop", balancer = ids.public) => `${balancer}/backendAddressPools/${name}`;

export const byNic = (nodes, spec = {}, metadata = {}) => cluster({ ...BY_NIC, nodes, ...spec }, metadata);

export const grant = ({ azure }: World, ...roles: string[]) => azure.grant(groupId("shop"), roles);

export async function addVm({ azure }: World, name: string, options = {}) {
  const { nic, machine } = virtualMachine({ name, subnetId: ids.subnet, ...options });
  await azure.put(nic.id, nic.body);
  await azure.put(machine.id, machine.body);
  return { id: machine.id, nicId: nic.id, nodes: nodesOf(azure.all(), machine.id) };
}

export async function addVms(world: World, count: number, options = {}) {
  const vms = [];
  for (let index = 0; index < count; index++) vms.push(await addVm(world, `vm${index}`, options));
  return { vms, nodes: vms.flatMap(({ nodes }) => nodes) };
}

/** Establishes a Cluster on `count` VMs with a Service, and makes as many VMs again that it does not list. */
export async function establishWithSpareVms(world: World, count: number, service) {
  grant(world, "nodes");
  const { nodes } = await addVms(world, 2 * count);
  const [listed, spare] = [nodes.slice(0, count), nodes.slice(count)];
  await world.establish(byNic(listed), service);
  return { listed, spare };
}

export async function addScaleSet({ azure }: World, name: string, { flexible = false, ...options } = {}) {
  const { id, body } = (flexible ? flexibleScaleSet : uniformScaleSet)({ name, subnetId: ids.subnet, ...options });
  await azure.put(id, body);
  const nodes = () => nodesOf(azure.all(), id);
  return { id, nodes, scaleTo: (capacity: number) => azure.patch(id, { sku: { ...body.sku, capacity } }) };
}

export function makeDualStack({ azure }: World) {
  return azure.edit(ids.network, ({ properties }) => {
    properties.addressSpace.addressPrefixes.push("fd00::/48");
    Object.assign(properties.subnets[0].properties, {
      addressPrefix: undefined,
      addressPrefixes: ["10.1.0.0/20", "fd00::/64"],
    });
  });
}

/** The pools of a load balancer, each with how many NICs or addresses it holds. */
export function poolsIn({ azure }: World, balancer = ids.public) {
  const pools = azure.get(balancer)?.properties.backendAddressPools ?? [];
  return Object.fromEntries(
    pools.map(({ name, properties }) => [name, properties.loadBalancerBackendAddresses?.length ?? 0]),
  );
}

/** The paths of all machines, NICs and models that name a pool. */
export const namingPools = ({ azure }: World) =>
  azure
    .all()
    .filter(({ id }) => !/\/loadBalancers\//.test(id))
    .filter((resource) => JSON.stringify(resource).includes("/backendAddressPools/"))
    .map(({ name }) => name);
