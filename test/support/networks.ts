// Network manifests. The object is named `demo`, and lives in the group `masters`.
import { networkId, SUBSCRIPTION } from "./arm.ts";

export const demoId = (path: string) => networkId("masters", path);

export function aNetwork(networkSpec?: object, spec = {}, templateSpec = {}) {
  const clusterTemplate = networkSpec && {
    apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
    kind: "AzureClusterTemplate",
    spec: { template: { spec: { networkSpec, ...templateSpec } } },
  };
  const place = { subscriptionId: SUBSCRIPTION.split("/").at(-1), resourceGroup: "masters", location: "westeurope" };
  return {
    apiVersion: "trimtab/v1",
    kind: "Network",
    metadata: { name: "demo" },
    spec: { ...place, ...(clusterTemplate && { clusterTemplate }), ...spec },
  };
}

export const aSecurityRule = (name: string, priority: number, more = {}) => ({
  ...{ name, priority, protocol: "Tcp", source: "203.0.113.0/24", sourcePorts: "*" },
  ...{ destination: "*", destinationPorts: "443", ...more },
});

export const mastersSubnet = (more = {}) => ({
  ...{ name: "masters", role: "control-plane", cidrBlocks: ["10.20.0.0/24"], ...more },
});

export const nodeSubnet = (name: string, third: number, more = {}) => ({
  ...{ name, role: "node", cidrBlocks: [`10.20.${third}.0/24`], ...more },
});

/** In 10.20.0.0/16, with the subnets `masters` and `workers`. */
export const smallNetwork = ({ vnet = {}, workers = {}, ...networkSpec } = {}, spec = {}) =>
  aNetwork(
    {
      vnet: { cidrBlocks: ["10.20.0.0/16"], ...vnet },
      subnets: [mastersSubnet(), nodeSubnet("workers", 1, workers)],
      ...networkSpec,
    },
    spec,
  );

export const withRules = (...securityRules) => smallNetwork({ workers: { securityGroup: { securityRules } } });
