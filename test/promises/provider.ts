// The shop as the Azure provider leaves it, with pools by NIC. Nothing here comes from shared/.
import { networkId } from "../support/arm.ts";
import { privateEndpoint } from "../support/machines.ts";
import { stemOf } from "../support/services.ts";
import { addScaleSet, addVms, poolId } from "./machines.ts";
import { INTERNAL, ids, service } from "./shop.ts";
import type { World } from "./world.ts";

const standard = { location: "westeurope", sku: { name: "Standard" } };
const clusterTag = { "k8s-azure-cluster-name": "shop" };

export const web = service("web");
export const db = service(
  "db",
  { ...INTERNAL, "azure-pls-create": "true", "azure-pls-visibility": "*" },
  { ports: [{ port: 80, nodePort: 30081 }] },
);

function balancerFor(id: string, manifest, frontend) {
  const [{ port, nodePort }] = manifest.spec.ports;
  const [stem, name] = [stemOf(manifest), `${stemOf(manifest)}-TCP-${port}`];
  const rule = {
    frontendIPConfiguration: { id: `${id}/frontendIPConfigurations/${stem}` },
    backendAddressPool: { id: poolId("shop", id) },
    probe: { id: `${id}/probes/${name}` },
    ...{ protocol: "Tcp", frontendPort: port, backendPort: port, idleTimeoutInMinutes: 4 },
    ...{ enableFloatingIP: true, enableTcpReset: true, disableOutboundSnat: false, loadDistribution: "Default" },
  };
  return {
    frontendIPConfigurations: [{ name: stem, properties: frontend }],
    backendAddressPools: [{ name: "shop", properties: {} }],
    probes: [{ name, properties: { protocol: "Tcp", port: nodePort, intervalInSeconds: 5, probeThreshold: 2 } }],
    loadBalancingRules: [{ name, properties: rule }],
  };
}

async function layOutWeb({ azure }: World, outboundRule: boolean): Promise<string> {
  const putIp = (name: string, tags = {}) =>
    azure.put(ids.publicIp(name), { ...standard, tags, properties: { publicIPAllocationMethod: "Static" } });
  const ip = await putIp(`shop-${stemOf(web)}`, { ...clusterTag, "k8s-azure-service": "default/web" });
  const properties = balancerFor(ids.public, web, { publicIPAddress: { id: ip.id } });
  if (outboundRule) {
    const { id } = await putIp("out");
    properties.frontendIPConfigurations.push({ name: "out", properties: { publicIPAddress: { id } } });
    const frontendIPConfigurations = [{ id: `${ids.public}/frontendIPConfigurations/out` }];
    const rule = { protocol: "All", backendAddressPool: { id: poolId() }, frontendIPConfigurations };
    properties.outboundRules = [{ name: "out", properties: rule }];
  }
  await azure.put(ids.public, { ...standard, properties });
  await azure.put(`${ids.securityGroup}/securityRules/k8s-azure-lb_allow_IPv4_80`, {
    properties: {
      ...{ priority: 500, access: "Allow", direction: "Inbound", protocol: "Tcp" },
      ...{ sourceAddressPrefix: "Internet", sourcePortRange: "*" },
      ...{ destinationAddressPrefixes: [ip.properties.ipAddress], destinationPortRanges: ["80"] },
    },
  });
  return ip.properties.ipAddress;
}

/** Its private link service has one approved endpoint. */
async function layOutDb({ azure }: World): Promise<string> {
  const subnet = { id: ids.subnet };
  const made = await azure.put(ids.internal, { ...standard, properties: balancerFor(ids.internal, db, { subnet }) });
  const [frontend] = made.properties.frontendIPConfigurations;
  await azure.edit(ids.network, ({ properties }) => {
    properties.subnets[0].properties.privateLinkServiceNetworkPolicies = "Disabled";
  });
  const name = `pls-${frontend.name}`;
  const nat = { subnet, primary: true, privateIPAllocationMethod: "Dynamic", privateIPAddressVersion: "IPv4" };
  const link = await azure.put(networkId("shop", `privateLinkServices/${name}`), {
    location: standard.location,
    tags: { ...clusterTag, "k8s-azure-owner-service": "default/db" },
    properties: {
      loadBalancerFrontendIpConfigurations: [{ id: frontend.id }],
      ipConfigurations: [{ name: `nodes-${name}-dynamic-0`, properties: nat }],
      visibility: { subscriptions: ["*"] },
      autoApproval: { subscriptions: [] },
    },
  });
  const endpoint = privateEndpoint({ name: "customer", subnetId: ids.subnet, serviceId: link.id });
  await azure.put(endpoint.id, endpoint.body);
  return frontend.properties.privateIPAddress;
}

/** Two VMs and a scale set of two serve `web`, and with `privateLink` also `db`. Gives the Services with their status. */
export async function layOutProvider(world: World, { outboundRule = false, privateLink = false } = {}) {
  const withAddress = (manifest, ip: string) => ({ ...manifest, status: { loadBalancer: { ingress: [{ ip }] } } });
  const services = [withAddress(web, await layOutWeb(world, outboundRule))];
  if (privateLink) services.push(withAddress(db, await layOutDb(world)));
  const pools = [poolId(), ...(privateLink ? [poolId("shop", ids.internal)] : [])];
  const [vms, set] = [await addVms(world, 2, { pools }), await addScaleSet(world, "pool", { pools })];
  return { services, nodes: [...vms.nodes, ...set.nodes()] };
}
