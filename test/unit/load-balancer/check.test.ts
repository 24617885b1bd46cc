import * as fc from "fast-check";
import { validate } from "../../../shared/app.ts";
import { loadBalancer } from "../../../shared/kinds/load-balancer/index.ts";
import { networkId } from "../../support/arm.ts";
import { aBalancer, aProbe, aRule } from "../../support/load-balancers.ts";

const vnet = networkId("shop", "virtualNetworks/vnet");
const subnetId = `${vnet}/subnets/nodes`;
const publicIPAddressId = networkId("shop", "publicIPAddresses/ip");
const frontends = (...list) => ({
  frontendIPConfigurations: list.map((one, index) => ({ name: index ? `fe${index}` : "fe", ...one })),
});
const rules = (...loadBalancingRules) => ({ loadBalancingRules });
const members = (...list) => ({ backendAddressPools: [{ name: "web", loadBalancerBackendAddresses: list }] });
const nat = (rest) => ({
  inboundNatRules: [{ name: "ssh", frontend: "fe", protocol: "Tcp", backendPort: 22, ...rest }],
});
const range = (frontendPortRangeStart, frontendPortRangeEnd) => ({ frontendPortRangeStart, frontendPortRangeEnd });
const outbound = { outboundRules: [{ name: "out", frontends: ["fe"], pool: "web", protocol: "All" }] };
const [open, two] = [frontends({ publicIPAddressId }), frontends({ subnetId }, { subnetId })];
const ha = (rest = {}) => aRule("ha", 0, { protocol: "All", ...rest });
const floating = { enableFloatingIP: true };
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const manyRules = (count, rest) => rules(...many(count, (index) => aRule(`r${index}`, 1000 + index, rest)));
const egress = (...list) => ({
  ...open,
  ...rules(),
  outboundRules: list.map((rest, index) => ({ ...outbound.outboundRules[0], name: `out${index}`, ...rest })),
});
const inNetwork = (count) =>
  members(...many(count, (index) => ({ name: `m${index}`, ipAddress: `10.1.0.${4 + index}`, virtualNetworkId: vnet })));
const fieldsOf = (causes) => causes.map(({ field }) => field.replace(/^spec\./, ""));

test.each([
  ["the plainest one", {}],
  ["frontends alone", { backendAddressPools: undefined, probes: undefined, loadBalancingRules: undefined }],
  ["an IPv6 address with zones", frontends({ subnetId, privateIPAddress: "fd00::50", zones: ["1", "2"] })],
  ["a public IP prefix", frontends({ publicIPPrefixId: networkId("shop", "publicIPPrefixes/p") })],
  ["TCP and UDP on one port", rules(aRule("a", 53), aRule("b", 53, { protocol: "Udp" }))],
  [
    "one backend port with floating IP on two frontends",
    { ...two, ...rules(aRule("a", 80, floating), aRule("b", 80, { ...floating, frontend: "fe1" })) },
  ],
  ["HA ports", rules(ha())],
  ["HA ports beside a rule, with floating IP", rules(ha(floating), aRule("a", 80, floating))],
  [
    "an outbound rule beside a rule without SNAT",
    { ...open, ...outbound, ...rules(aRule("a", 80, { disableOutboundSnat: true })) },
  ],
  ["an outbound rule for each protocol", egress({ protocol: "Tcp" }, { protocol: "Udp" })],
  ["a tag that only looks like null", { tags: { budget: " null" } }],
  ["a NAT range", nat({ ...range(5000, 5100), pool: "web" })],
  ["members in the frontend's network", members({ name: "a", ipAddress: "10.1.0.4" })],
  ["a name in another case", rules(aRule("a", 80, { frontend: "FE" }))],
  ["an idle timeout of 100", rules(aRule("a", 80, { idleTimeoutInMinutes: 100 }))],
  ["300 rules to a pool", manyRules(300)],
  ["the SKU as ARM writes it", { sku: { name: "Standard", tier: "Global" }, ...open }],
])("accepts %s", (_, spec) => {
  expect(validate(aBalancer(spec), { applying: true })).toEqual({ allowed: true, causes: [], warnings: [] });
});

test.each([
  ["no list of frontends", { frontendIPConfigurations: undefined }, "frontendIPConfigurations"],
  ["two outbound rules for Tcp", egress({ protocol: "All" }, { protocol: "Tcp" }), "outboundRules[1].frontends"],
  ["two outbound rules for Udp", egress({ protocol: "Udp" }, { protocol: "All" }), "outboundRules[1].frontends"],
  ["two outbound rules alike", egress({}, { frontends: ["FE"] }), "outboundRules[1].frontends"],
  ["outbound ports not in eights", egress({ allocatedOutboundPorts: 100 }), "outboundRules[0].allocatedOutboundPorts"],
  [
    "more outbound ports than an address has",
    { ...egress({ allocatedOutboundPorts: 10_000 }), ...inNetwork(7) },
    "outboundRules[0].allocatedOutboundPorts",
  ],
  ["the tag value null", { tags: { budget: "NuLL" } }, "tags.budget"],
  [
    "frontends in two networks",
    frontends({ subnetId }, { subnetId: `${vnet}2/subnets/nodes` }),
    "frontendIPConfigurations[1].subnetId",
  ],
  [
    "a private frontend that is chained to a gateway",
    frontends({ subnetId, gatewayLoadBalancerId: networkId("shop", "loadBalancers/g/frontendIPConfigurations/fe") }),
    "frontendIPConfigurations[0].gatewayLoadBalancerId",
  ],
  ["a Gateway with a rule for one port", { sku: "Gateway" }, "loadBalancingRules[0].protocol"],
  ["a public Gateway", { sku: "Gateway", ...open, ...rules() }, "frontendIPConfigurations[0]"],
  ["a private frontend in the Global tier", { sku: { tier: "Global" } }, "frontendIPConfigurations[0].subnetId"],
  ["an outbound rule in the Global tier", { sku: { tier: "Global" }, ...egress({}) }, "outboundRules"],
  ["a frontend without an address", frontends({}), "frontendIPConfigurations[0].subnetId"],
  ["a frontend with two", frontends({ subnetId, publicIPAddressId }), "frontendIPConfigurations[0].publicIPAddressId"],
  [
    "public beside private",
    frontends({ subnetId }, { publicIPAddressId }),
    "frontendIPConfigurations[1].publicIPAddressId",
  ],
  [
    "one public IP twice",
    frontends({ publicIPAddressId }, { publicIPAddressId }),
    "frontendIPConfigurations[1].publicIPAddressId",
  ],
  [
    "one private address twice",
    frontends(...many(2, () => ({ subnetId, privateIPAddress: "10.1.0.9" }))),
    "frontendIPConfigurations[1].privateIPAddress",
  ],
  ["zones on a public frontend", frontends({ publicIPAddressId, zones: ["1"] }), "frontendIPConfigurations[0].zones"],
  [
    "a private address on a public frontend",
    frontends({ publicIPAddressId, privateIPAddress: "10.1.0.9" }),
    "frontendIPConfigurations[0].privateIPAddress",
  ],
  [
    "a malformed address",
    frontends({ subnetId, privateIPAddress: "10.1.0" }),
    "frontendIPConfigurations[0].privateIPAddress",
  ],
  [
    "Static without an address",
    frontends({ subnetId, privateIPAllocationMethod: "Static" }),
    "frontendIPConfigurations[0].privateIPAddress",
  ],
  [
    "Dynamic with an address",
    frontends({ subnetId, privateIPAllocationMethod: "Dynamic", privateIPAddress: "10.1.0.9" }),
    "frontendIPConfigurations[0].privateIPAddress",
  ],
  ["the id of another type", frontends({ subnetId: vnet }), "frontendIPConfigurations[0].subnetId"],
  [
    "an id that would change a URL",
    frontends({ publicIPAddressId: `${publicIPAddressId}?x=1` }),
    "frontendIPConfigurations[0].publicIPAddressId",
  ],
  ["a name twice, in two cases", { probes: [aProbe("up", 80), aProbe("UP", 81)] }, "probes[1].name"],
  ["a name that Azure refuses", { probes: [aProbe("up", 80), aProbe("up.", 81)] }, "probes[1].name"],
  ["a path on a Tcp probe", { probes: [aProbe("up", 80, { requestPath: "/" })] }, "probes[0].requestPath"],
  ["no path on an Http probe", { probes: [aProbe("up", 80, { protocol: "Http" })] }, "probes[0].requestPath"],
  ["a probe every 4 seconds", { probes: [aProbe("up", 80, { intervalInSeconds: 4 })] }, "probes[0].intervalInSeconds"],
  ["a missing probe", rules(aRule("a", 80, { probe: "gone" })), "loadBalancingRules[0].probe"],
  ["a missing pool", rules(aRule("a", 80, { pool: "gone" })), "loadBalancingRules[0].pool"],
  ["a missing frontend", rules(aRule("a", 80, { frontend: "gone" })), "loadBalancingRules[0].frontend"],
  ["frontend port 65535", rules(aRule("a", 65535)), "loadBalancingRules[0].frontendPort"],
  [
    "an idle timeout of 101",
    rules(aRule("a", 80, { idleTimeoutInMinutes: 101 })),
    "loadBalancingRules[0].idleTimeoutInMinutes",
  ],
  [
    "one frontend port twice",
    rules(aRule("a", 80), aRule("b", 80, { backendPort: 81 })),
    "loadBalancingRules[1].frontendPort",
  ],
  [
    "one backend port twice, even from two frontends",
    { ...two, ...rules(aRule("a", 80), aRule("b", 80, { frontend: "fe1" })) },
    "loadBalancingRules[1].backendPort",
  ],
  [
    "one backend port twice with floating IP on one frontend",
    rules(aRule("a", 80, floating), aRule("b", 81, { ...floating, backendPort: 80 })),
    "loadBalancingRules[1].backendPort",
  ],
  ["HA ports on a public frontend", { ...open, ...rules(ha()) }, "loadBalancingRules[0].protocol"],
  ["HA ports beside a rule", rules(ha(), aRule("a", 80)), "loadBalancingRules[0].enableFloatingIP"],
  [
    "HA ports beside a rule of another frontend and pool",
    {
      ...two,
      backendAddressPools: [{ name: "web" }, { name: "other" }],
      ...rules(ha(), aRule("a", 80, { frontend: "fe1", pool: "other" })),
    },
    "loadBalancingRules[0].enableFloatingIP",
  ],
  [
    "HA ports twice on a frontend",
    rules(ha(), ha({ name: "again", pool: undefined })),
    "loadBalancingRules[1].frontendPort",
  ],
  ["protocol All on one port", rules(aRule("a", 80, { protocol: "All" })), "loadBalancingRules[0].protocol"],
  ["SNAT beside an outbound rule", { ...open, ...outbound }, "loadBalancingRules[0].disableOutboundSnat"],
  ["an outbound rule on a private frontend", outbound, "outboundRules[0].frontends"],
  ["a NAT rule on a rule's port", nat({ frontendPort: 80 }), "inboundNatRules[0].frontendPort"],
  [
    "a NAT range over a rule's port",
    nat({ ...range(70, 90), pool: "web" }),
    "inboundNatRules[0].frontendPortRangeStart",
  ],
  ["a NAT rule without a port", nat({}), "inboundNatRules[0].frontendPort"],
  ["a NAT range without a pool", nat(range(5000, 5100)), "inboundNatRules[0].pool"],
  ["a NAT range backwards", nat({ ...range(5100, 5000), pool: "web" }), "inboundNatRules[0].frontendPortRangeEnd"],
  [
    "NAT rules beside NAT pools",
    { ...nat({ frontendPort: 22 }), inboundNatPools: nat(range(5000, 5100)).inboundNatRules },
    "inboundNatRules[0]",
  ],
  [
    "a NAT rule that a scale set would derive",
    { ...nat({ name: "ssh.0", frontendPort: 5000 }), inboundNatPools: nat(range(5000, 5100)).inboundNatRules },
    "inboundNatRules[0]",
  ],
  [
    "a member twice",
    members({ name: "a", ipAddress: "fd00::4" }, { name: "b", ipAddress: "FD00:0::4" }),
    "backendAddressPools[0].loadBalancerBackendAddresses[1].ipAddress",
  ],
  [
    "a member in no network",
    { ...open, ...members({ name: "a", ipAddress: "10.1.0.4" }) },
    "backendAddressPools[0].loadBalancerBackendAddresses[0].virtualNetworkId",
  ],
  [
    "5,001 members",
    members(...many(5001, (index) => ({ name: `m${index}`, ipAddress: `fd00::${index}` }))),
    "backendAddressPools[0].loadBalancerBackendAddresses",
  ],
  ["302 rules to a pool", manyRules(302), "loadBalancingRules"],
  ["1,501 rules", manyRules(1501, { pool: undefined }), "loadBalancingRules"],
  ["601 frontends", frontends(...many(601, () => ({ subnetId }))), "frontendIPConfigurations"],
  ["51 tags", { tags: Object.fromEntries(many(51, (index) => [`t${index}`, ""])) }, "tags"],
  ["the retired SKU", { sku: "Basic" }, "sku"],
  ["an unknown SKU", { sku: "Premium" }, "sku"],
])("refuses %s", (_, spec, field) => {
  expect(fieldsOf(validate(aBalancer(spec), { applying: true }).causes)).toEqual([field]);
});

test("a misspelt field is refused with the near miss", () => {
  const { causes } = validate(aBalancer(rules(aRule("a", 80, { idleTimeoutMinutes: 5 }))));
  expect(causes).toMatchObject([
    {
      field: "spec.loadBalancingRules[0].idleTimeoutMinutes",
      message: expect.stringContaining('"idleTimeoutInMinutes"'),
    },
  ]);
});

test.each([
  ["a setting that Azure ignores", { probes: [aProbe("up", 80, { numberOfProbes: 3 })] }, "probes[0].numberOfProbes"],
  [
    "one address reached twice on one port",
    {
      backendAddressPools: ["web", "next"].map((name) => ({
        name,
        loadBalancerBackendAddresses: [{ name: "a", ipAddress: "10.1.0.4" }],
      })),
      ...rules(aRule("a", 80), aRule("b", 81, { pool: "next", backendPort: 80 })),
    },
    "loadBalancingRules[1].backendPort",
  ],
  ["no frontend", { ...frontends(), ...rules() }, "frontendIPConfigurations"],
  ["an outbound rule for members by address", { ...egress({}), ...inNetwork(1) }, "outboundRules[0].pool"],
  [
    "an HTTP probe of a mail port",
    { probes: [aProbe("up", 25, { protocol: "Http", requestPath: "/" })] },
    "probes[0].port",
  ],
  ["the retired SKU, offline", { sku: "Basic" }, "sku"],
])("warns of %s", (_, spec, field) => {
  const { allowed, warnings } = validate(aBalancer(spec));
  expect([allowed, fieldsOf(warnings)]).toEqual([true, [field]]);
});

test.each([
  [{ name: "other" }, ["name"]],
  [{ resourceGroup: "other" }, ["resourceGroup"]],
  [{ subscriptionId: "00000000-0000-0000-0000-000000000002" }, ["subscriptionId"]],
  [{ location: "northeurope" }, ["location"]],
  [{ sku: "Gateway" }, ["sku"]],
  [{ sku: { tier: "Global" } }, ["sku"]],
  [{ ...frontends(), ...rules() }, ["frontendIPConfigurations"]],
  [{ name: "EDGE", resourceGroup: "Shop", location: "West Europe", sku: { name: "Standard" } }, []],
])("the edit %j is refused at %j", (spec, fields) => {
  expect(fieldsOf(validate(aBalancer(spec), { oldObject: aBalancer() }).causes)).toEqual(fields);
});

test("every id in the spec is held against the allowed scopes", () => {
  const object = aBalancer(members({ name: "a", ipAddress: "10.1.0.4", virtualNetworkId: vnet }));
  expect(fieldsOf(loadBalancer.stored.armIds(object))).toEqual([
    "resourceGroup",
    "frontendIPConfigurations[0].subnetId",
    "backendAddressPools[0].loadBalancerBackendAddresses[0].virtualNetworkId",
  ]);
});

test("render prints ARM's form, with names turned into ids", () => {
  const id = networkId("shop", "loadBalancers/edge");
  const rendered = loadBalancer.render(aBalancer(frontends({ subnetId, privateIPAddress: "10.1.0.50" })), {});
  expect(rendered).toMatchObject({ id, location: "westeurope", sku: { name: "Standard", tier: "Regional" } });
  expect(rendered.properties.frontendIPConfigurations[0].properties).toEqual({
    subnet: { id: subnetId },
    privateIPAddress: "10.1.0.50",
    privateIPAllocationMethod: "Static",
    privateIPAddressVersion: "IPv4",
  });
  expect(rendered.properties.loadBalancingRules[0].properties.probe).toEqual({ id: `${id}/probes/up` });
});

test("no value in any field makes the checks throw", () => {
  const sample = aBalancer({
    ...nat({ frontendPort: 22 }),
    ...members({ name: "a", ipAddress: "10.1.0.4" }),
    ...outbound,
    sku: { name: "Standard" },
  });
  const pathsIn = (value, path = []) =>
    typeof value === "object"
      ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
      : [];
  const property = fc.property(fc.constantFrom(...pathsIn(sample)), fc.jsonValue({ maxDepth: 2 }), (path, value) => {
    const object = JSON.parse(JSON.stringify(sample));
    path.slice(0, -1).reduce((inner, key) => inner[key], object)[path.at(-1)] = value;
    const { allowed, causes } = validate(object, { oldObject: sample });
    expect(allowed).toBe(causes.length === 0);
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});
