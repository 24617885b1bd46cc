import { fateOf, networkOf, pathOf } from "../support/reachability.ts";

const id = (path) => `/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/${path}`;
const child = (path, properties) => ({ id: id(path), name: path.split("/").at(-1), properties });
const inBalancer = (path, properties) => child(`loadBalancers/lb/${path}`, properties);
const [address, privateAddress, nodes] = ["20.0.0.1", "10.1.4.10", ["10.1.0.4", "10.1.0.5"]];

function inbound(priority, access, from, to = "*", ports = "*", protocol = "*") {
  const field = (one, many, value) => ({ [Array.isArray(value) ? many : one]: value });
  const properties = {
    ...{ priority, access, protocol, direction: "Inbound" },
    ...field("sourceAddressPrefix", "sourceAddressPrefixes", from),
    ...field("destinationAddressPrefix", "destinationAddressPrefixes", to),
    ...field("destinationPortRange", "destinationPortRanges", ports),
  };
  return { name: `rule-${priority}`, properties };
}

const defaultSecurityRules = [
  inbound(65_000, "Allow", "VirtualNetwork", "VirtualNetwork"),
  inbound(65_001, "Allow", "AzureLoadBalancer"),
  inbound(65_500, "Deny", "*"),
];
const group = (name, securityRules) => child(`networkSecurityGroups/${name}`, { securityRules, defaultSecurityRules });

/** One load balancer that sends TCP port 80 to two nodes. */
function site({ security = [], rule = {}, internal = false, members = nodes, pool = {} } = {}) {
  const source = internal ? { privateIPAddress: privateAddress } : { publicIPAddress: child("publicIPAddresses/IP") };
  const loadBalancerBackendAddresses = members.map((ipAddress) => ({ properties: { ipAddress } }));
  const subnet = { addressPrefix: "10.1.0.0/20", networkSecurityGroup: child("networkSecurityGroups/nodes") };
  return [
    group("elsewhere", [inbound(100, "Allow", "*")]),
    group("nodes", security),
    child("virtualNetworks/net", {
      addressSpace: { addressPrefixes: ["10.1.0.0/16"] },
      subnets: [child("virtualNetworks/net/subnets/nodes", subnet)],
    }),
    child("publicIPAddresses/ip", { ipAddress: address }),
    child("loadBalancers/lb", {
      frontendIPConfigurations: [inBalancer("frontendIPConfigurations/front", source)],
      backendAddressPools: [inBalancer("backendAddressPools/pool", { loadBalancerBackendAddresses, ...pool })],
      probes: [inBalancer("probes/up", { port: 30_080 })],
      loadBalancingRules: [
        inBalancer("loadBalancingRules/web", {
          frontendIPConfiguration: inBalancer("frontendIPConfigurations/front"),
          backendAddressPool: inBalancer("backendAddressPools/pool"),
          probe: inBalancer("probes/up"),
          ...{ protocol: "Tcp", frontendPort: 80, backendPort: 80, enableFloatingIP: true, ...rule },
        }),
      ],
    }),
  ];
}

const open = inbound(500, "Allow", "Internet", address, "80", "Tcp");
const direct = { enableFloatingIP: false, backendPort: 30_080 };
const inside = { from: "10.1.3.3" };
const ranges = inbound(500, "Allow", ["192.0.2.0/24", "198.51.100.0/25"], [address], ["22", "79-81"]);

test.each([
  ["an allow rule lets the Internet in", { security: [open] }, {}, "delivered"],
  ["the default rules shut the Internet out", {}, {}, "denied"],
  ["the lowest priority wins", { security: [open, inbound(499, "Deny", "*", address)] }, {}, "denied"],
  ["a later deny rule has no say", { security: [inbound(501, "Deny", "*", address), open] }, {}, "delivered"],
  ["a rule for UDP does not let TCP in", { security: [inbound(500, "Allow", "*", "*", "*", "Udp")] }, {}, "denied"],
  ["lists and port ranges match", { security: [ranges] }, { from: "198.51.100.127" }, "delivered"],
  ["a range ends at its mask", { security: [ranges] }, { from: "198.51.100.128" }, "denied"],
  ["without floating IP, the frontend's address opens nothing", { security: [open], rule: direct }, {}, "denied"],
  ["a blocked probe stops traffic", { security: [open, inbound(501, "Deny", "*")] }, {}, "probe denied"],
  ["another port has no rule", { security: [open] }, { port: 81 }, "no rule"],
  ["another protocol has no rule", { security: [open] }, { protocol: "Udp" }, "no rule"],
  ["an empty pool takes nothing", { security: [open], members: [] }, {}, "no member"],
  ["the network reaches a private address by default", { internal: true }, inside, "delivered"],
  ["a private source outside the network does not", { internal: true }, { from: "10.2.0.4" }, "denied"],
  ["the Internet cannot", { internal: true, security: [inbound(500, "Allow", "*")] }, {}, "no route"],
  [
    "HA ports take any port and protocol",
    { internal: true, rule: { protocol: "All", frontendPort: 0, backendPort: 0 } },
    { ...inside, port: 53, protocol: "Udp" },
    "delivered",
  ],
])("%s", (_, layout, packet, fate) => {
  expect(fateOf(site(layout), layout.internal ? privateAddress : address, packet)).toBe(fate);
});

test("an address that no frontend has leads nowhere", () => {
  expect(pathOf(site(), "20.0.0.2")).toEqual({ fate: "no frontend", reached: [], members: [] });
});

test("without floating IP, each node is judged by its own address and the backend port", () => {
  const security = [inbound(500, "Allow", "Internet", [nodes[0]], "30080")];
  expect(pathOf(site({ security, rule: direct }), address)).toEqual({
    ...{ fate: "denied", reached: [nodes[0]], balancer: id("loadBalancers/lb") },
    ...{ frontend: "front", rule: "web", pool: "pool", floatingIP: false, backendPort: 30_080 },
    members: [
      { address: nodes[0], probed: true, admitted: true, decidedBy: "rule-500" },
      { address: nodes[1], probed: true, admitted: false, decidedBy: "rule-65500" },
    ],
  });
});

test("a NIC member needs the consent of its own group as well as the subnet's", () => {
  const configuration = child("networkInterfaces/nic/ipConfigurations/one", { privateIPAddress: nodes[0] });
  const resources = site({ security: [open], members: [], pool: { backendIPConfigurations: [configuration] } });
  const networkSecurityGroup = child("networkSecurityGroups/own");
  const nic = child("networkInterfaces/nic", { ipConfigurations: [configuration], networkSecurityGroup });
  const reached = (rules) => pathOf([...resources, nic, group("own", rules)], address).reached;
  expect([reached([]), reached([open])]).toEqual([[], [nodes[0]]]);
});

test("a service tag covers its name and the ranges given for it", () => {
  const resources = site({ security: [inbound(500, "Allow", "AzureFrontDoor.Backend")] });
  const { follow } = networkOf(resources, { "AzureFrontDoor.Backend": ["192.0.2.0/24"] });
  const fate = (from) => follow({ from, to: address, port: 80, protocol: "Tcp" }).fate;
  expect(["AzureFrontDoor.Backend", "192.0.2.9", "203.0.113.7"].map(fate)).toEqual([
    "delivered",
    "delivered",
    "denied",
  ]);
});
