// Sets up by hand what Trimtab is then asked to adopt: a Service as the Azure provider leaves it, or a load balancer.
import { balancerIdsOf, ids, namePrefixOf } from "./manifests.ts";

const standard = { sku: { name: "Standard" } };
const member = (name: string, ipAddress: string) => ({ name, properties: { ipAddress } });

/** The load balancer's own body cannot set IP members. */
const fillPool = (writer, id: string, loadBalancerBackendAddresses) =>
  writer.create(id, {
    location: undefined,
    properties: { virtualNetwork: { id: ids.network }, loadBalancerBackendAddresses },
  });

/** For a public IPv4 Service with one TCP port. Gives its address. */
export async function layOutService(writer, cloud, service, cluster) {
  const [id] = balancerIdsOf("shop");
  const prefix = namePrefixOf(service);
  const [{ port, nodePort }] = service.spec.ports;
  const name = `${prefix}-TCP-${port}`;
  const ipId = ids.publicIp(`shop-${prefix}`);
  const tags = { "k8s-azure-service": `default/${service.metadata.name}`, "k8s-azure-cluster-name": "shop" };
  await writer.create(ipId, { ...standard, tags, properties: { publicIPAllocationMethod: "Static" } });
  const address = cloud.get(ipId).properties.ipAddress;

  const rule = {
    frontendIPConfiguration: { id: `${id}/frontendIPConfigurations/${prefix}` },
    backendAddressPool: { id: `${id}/backendAddressPools/shop` },
    probe: { id: `${id}/probes/${name}` },
    ...{ protocol: "Tcp", frontendPort: port, backendPort: port, idleTimeoutInMinutes: 4 },
    ...{ enableFloatingIP: true, enableTcpReset: true, disableOutboundSnat: false, loadDistribution: "Default" },
  };
  const properties = {
    frontendIPConfigurations: [{ name: prefix, properties: { publicIPAddress: { id: ipId } } }],
    backendAddressPools: [{ name: "shop", properties: {} }],
    probes: [{ name, properties: { protocol: "Tcp", port: nodePort, intervalInSeconds: 5, probeThreshold: 2 } }],
    loadBalancingRules: [{ name, properties: rule }],
  };
  await writer.create(id, { ...standard, properties });
  const nodes = cluster.spec.nodes.filter((node) => !node.address.includes(":"));
  await fillPool(
    writer,
    rule.backendAddressPool.id,
    nodes.map((node) => member(node.name, node.address)),
  );

  const ranges = service.spec.loadBalancerSourceRanges;
  await writer.create(`${ids.securityGroup}/securityRules/k8s-azure-lb_allow_IPv4_${port}`, {
    location: undefined,
    properties: {
      ...{ priority: 500, access: "Allow", direction: "Inbound", protocol: "Tcp", sourcePortRange: "*" },
      ...(ranges ? { sourceAddressPrefixes: ranges } : { sourceAddressPrefix: "Internet" }),
      ...{ destinationAddressPrefixes: [address], destinationPortRanges: [`${port}`] },
    },
  });
  return address;
}

/** Gives its address. */
export async function layOutLoadBalancer(writer, { spec }) {
  const [{ name, subnetId, privateIPAddress }] = spec.frontendIPConfigurations;
  const child = (list: string, named: string) => ({ id: `${ids.edge}/${list}/${named}` });
  const frontend = { subnet: { id: subnetId }, privateIPAddress, privateIPAllocationMethod: "Static" };
  const properties = {
    frontendIPConfigurations: [{ name, properties: frontend }],
    backendAddressPools: spec.backendAddressPools.map(({ name }) => ({ name, properties: {} })),
    probes: spec.probes.map(({ name, ...properties }) => ({ name, properties })),
    loadBalancingRules: spec.loadBalancingRules.map(({ name, frontend, pool, probe, ...rest }) => ({
      name,
      properties: {
        ...rest,
        frontendIPConfiguration: child("frontendIPConfigurations", frontend),
        backendAddressPool: child("backendAddressPools", pool),
        probe: child("probes", probe),
      },
    })),
  };
  await writer.create(ids.edge, { ...standard, tags: spec.tags, properties });
  for (const { name, loadBalancerBackendAddresses: members = [] } of spec.backendAddressPools) {
    const addresses = members.map((one) => member(one.name, one.ipAddress));
    if (addresses.length > 0) await fillPool(writer, child("backendAddressPools", name).id, addresses);
  }
  return privateIPAddress;
}
