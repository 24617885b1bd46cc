// Objects of any size, for the tests and the benchmarks of the limits.
import { networkId } from "./arm.ts";
import { aBalancer, aRule } from "./load-balancers.ts";
import { aModel, aPool } from "./masters.ts";
import { aCluster, aService, aShuffleService, aTemplate, azureAnnotation } from "./validation.ts";

export const many = (length: number, make) => Array.from({ length }, (_, index) => make(index));

/** No two are neighbours, so no two ranges merge. */
const addressAt = (index: number) => `10.${index >> 15}.${(index >> 7) & 255}.${(index & 127) * 2}`;

export const ranges = (length: number) => many(length, (at) => `${addressAt(at % 4000)}/32`);

export const nodes = (length: number) =>
  many(length, (at) => ({ name: `node-${at >> 1}`, address: at % 2 ? `fd00::${at.toString(16)}` : addressAt(at) }));

export const ports = (length: number) => many(length, (at) => ({ name: `p${at}`, port: at + 1, nodePort: 30000 + at }));

const members = (length: number) => many(length, (at) => ({ name: `m${at}`, ipAddress: addressAt(at) }));

export const balancerWithRules = (size: number) =>
  aBalancer({
    backendAddressPools: many(7, (at) => ({ name: `pool${at}` })),
    loadBalancingRules: many(size, (at) => aRule(`r${at}`, at + 1, { pool: `pool${at % 7}` })),
  });

const withText = (start: string, length: number) => start.padEnd(length, "x");

/** Each is sound at every size up to `most`. `limit` is the last size that is parsed; `field` is blamed past it. */
export const growing = [
  {
    what: "source ranges of a Service",
    field: "spec.loadBalancerSourceRanges",
    usual: 20,
    limit: 10_000,
    make: (size) => aService({}, { loadBalancerSourceRanges: ranges(size) }),
  },
  {
    what: "ranges in an annotation of a Service",
    field: `metadata.annotations[${azureAnnotation("allowed-ip-ranges")}]`,
    usual: 20,
    limit: 10_000,
    make: (size) => aService({ [azureAnnotation("allowed-ip-ranges")]: ranges(size).join() }),
  },
  {
    what: "ports of a Service",
    field: "spec.ports",
    usual: 3,
    most: 300,
    limit: 2000,
    make: (size) => aService({}, { ports: ports(size) }),
  },
  {
    what: "annotations of a Service",
    field: "metadata.annotations",
    usual: 10,
    limit: 5000,
    make: (size) => aService(Object.fromEntries(many(size, (at) => [`example.com/note-${at}`, "x"]))),
  },
  {
    what: "characters of an annotation",
    field: "metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]",
    usual: 1000,
    limit: 262_144,
    make: (size) => aService({ "kubectl.kubernetes.io/last-applied-configuration": withText("", size) }),
  },
  {
    what: "node addresses of a Cluster",
    field: "spec.nodes",
    usual: 100,
    limit: 10_000,
    make: (size) => aCluster({ nodes: nodes(size) }),
  },
  {
    what: "rules of a LoadBalancer",
    field: "spec.loadBalancingRules",
    usual: 20,
    most: 1500,
    limit: 2000,
    make: balancerWithRules,
  },
  {
    what: "members of a LoadBalancer's pool",
    field: "spec.backendAddressPools[0].loadBalancerBackendAddresses",
    usual: 50,
    most: 5000,
    limit: 10_000,
    make: (size) => aBalancer({ backendAddressPools: [{ name: "web", loadBalancerBackendAddresses: members(size) }] }),
  },
  {
    what: "SSH source ranges of a MasterPool",
    field: "spec.sshSourceRanges",
    usual: 5,
    most: 1000,
    limit: 2000,
    make: (size) => aPool({}, { sshSourceRanges: ranges(size) }),
  },
  {
    what: "characters of a MasterPool's cloudInit",
    field: "spec.cloudInit",
    usual: 4000,
    most: 60_000,
    limit: 262_144,
    make: (size) => aPool({}, { cloudInit: withText("#cloud-config\n#", size) }),
  },
  {
    what: "agent pools of an ApiModel",
    field: "properties.agentPoolProfiles",
    usual: 3,
    limit: 2000,
    make: (size) => aModel({ agentPoolProfiles: many(size, (at) => ({ name: `pool${at}`, count: 1 })) }),
  },
  {
    what: "security rules of an AzureClusterTemplate",
    field: "spec.template.spec.networkSpec.subnets[1].securityGroup.securityRules",
    usual: 10,
    limit: 2000,
    make(size) {
      const rule = { description: "web", protocol: "Tcp", direction: "Inbound", source: "*", destinationPorts: "443" };
      const securityRules = many(size, (at) => ({ ...rule, name: `r${at}`, priority: 100 + at }));
      const workers = { name: "workers", role: "node", securityGroup: { securityRules } };
      return aTemplate({ subnets: [{ name: "cp", role: "control-plane" }, workers] });
    },
  },
  {
    what: "variables of a RemoteShuffleService",
    field: "spec.coordinator.env",
    usual: 10,
    limit: 2000,
    make: (size) => aShuffleService({ env: many(size, (at) => ({ name: `V${at}`, value: "x" })) }),
  },
];

const allPorts = { protocol: "All", frontendPort: 0, backendPort: 0 };

/** Within the limits, and as full of faults as they can be. In the LoadBalancers, every pair of children clashes. */
export const faulty = {
  "a Service with 10,000 bad source ranges": () => aService({}, { loadBalancerSourceRanges: many(10_000, () => "x") }),
  "a Service with 5,000 misspelt annotations": () =>
    aService(Object.fromEntries(many(5000, (at) => [azureAnnotation(`load-balancer-internal${at}`), "true"]))),
  "a Cluster with 10,000 empty nodes": () => aCluster({ nodes: many(10_000, () => ({})) }),
  "a LoadBalancer with 1,000 HA rules beside 1,000 others": () =>
    aBalancer({ loadBalancingRules: many(2000, (at) => aRule(`r${at}`, at + 1, at % 2 ? allPorts : {})) }),
  "a LoadBalancer with 2,000 outbound rules beside 2,000 others": () =>
    aBalancer({
      frontendIPConfigurations: [{ name: "fe", publicIPAddressId: networkId("shop", "publicIPAddresses/ip") }],
      loadBalancingRules: many(2000, (at) => aRule(`r${at}`, at + 1)),
      outboundRules: many(2000, (at) => ({ name: `o${at}`, frontends: ["fe"], pool: "web", protocol: "All" })),
    }),
  "a LoadBalancer with 600 rules to two pools of the same 5,000 members": () =>
    aBalancer({
      backendAddressPools: many(2, (at) => ({ name: `pool${at}`, loadBalancerBackendAddresses: members(5000) })),
      loadBalancingRules: many(600, (at) =>
        aRule(`r${at}`, at + 1, { pool: `pool${at % 2}`, backendPort: 1 + (at >> 1) }),
      ),
    }),
  "an ApiModel whose clusterSubnet lists 131,000 ranges": () =>
    aModel({ config: { clusterSubnet: "x,".repeat(131_000) } }),
  "an AzureClusterTemplate with 28,000 values of the wrong type": () =>
    aTemplate({ subnets: many(14, () => ({ cidrBlocks: many(2000, () => true) })) }),
};
