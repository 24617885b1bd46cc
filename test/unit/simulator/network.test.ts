import { type ArmClient, networkId } from "../../support/arm.ts";
import { uniformScaleSet } from "../../support/machines.ts";
import { startArm } from "../../support/simulator.ts";

const location = "westeurope";
const sku = { name: "Standard" };
let arm: ArmClient;
let stop: () => Promise<void>;
let network: { subnetId: string; vnetId: string; securityGroupId: string };
let made = 0;

beforeAll(async () => {
  ({ arm, stop } = await startArm());
  await arm.settings({ operationMs: 0 });
  network = await arm.seedNetwork("net", { subnetPrefixes: ["10.1.0.0/24", "fd00:1::/64"] });
});
afterAll(() => stop());

const fresh = (collection) => networkId("net", `${collection}/r${++made}`);
const codeOf = async (...request) => (await arm.request(...request)).body?.error?.code;
const addressBody = (extra = {}) => ({ location, sku, properties: { publicIPAllocationMethod: "Static", ...extra } });
const anAddress = (extra) => arm.put(fresh("publicIPAddresses"), addressBody(extra));
const nicBody = (extra) => ({
  location,
  properties: { ipConfigurations: [{ name: "main", properties: { subnet: { id: network.subnetId }, ...extra } }] },
});
const aMember = (poolId) =>
  arm.put(fresh("networkInterfaces"), nicBody({ loadBalancerBackendAddressPools: [{ id: poolId }] }));
const ipMembers = (...addresses) => ({
  properties: {
    loadBalancerBackendAddresses: addresses.map((ipAddress) => ({
      name: ipAddress,
      properties: { ipAddress, virtualNetwork: { id: network.vnetId } },
    })),
  },
});

/** A valid load balancer that has not been written yet, with handles for spoiling it. */
async function aBalancer(side = "public") {
  const id = fresh("loadBalancers");
  const child = (path) => ({ id: `${id}/${path}` });
  const frontend =
    side === "public" ? { publicIPAddress: { id: (await anAddress()).id } } : { subnet: { id: network.subnetId } };
  const probe = { protocol: "Tcp", port: 80 };
  const rule = {
    frontendIPConfiguration: child("frontendIPConfigurations/fe"),
    backendAddressPool: child("backendAddressPools/pool"),
    probe: child("probes/up"),
    protocol: "Tcp",
    frontendPort: 80,
    backendPort: 80,
  };
  const lists = {
    frontendIPConfigurations: [{ name: "fe", properties: frontend }],
    backendAddressPools: [{ name: "pool" }, { name: "spare" }],
    probes: [{ name: "up", properties: probe }],
    loadBalancingRules: [{ name: "http", properties: rule }],
  };
  const addRule = (change) =>
    lists.loadBalancingRules.push({ name: `rule${++made}`, properties: { ...rule, ...change } });
  const body = { location, sku, properties: lists };
  return { id, body, lists, frontend, probe, rule, addRule, child, poolId: rule.backendAddressPool.id };
}

const set = Object.assign;
const HA = { protocol: "All", frontendPort: 0, backendPort: 0 };
const pin =
  (address) =>
  ({ frontend }) =>
    set(frontend, { privateIPAllocationMethod: "Static", privateIPAddress: address });

test.each([
  ["westeurope", ["2"], 400],
  ["westeurope", [], 400],
  ["westeurope", ["1", "2", "3"], 201],
  ["westus", [], 201],
])("an address with a routing preference in %s and the zones %j gets %i", async (location, zones, status) => {
  const body = { ...addressBody({ ipTags: [{ ipTagType: "RoutingPreference", tag: "Internet" }] }), location, zones };
  expect(await arm.request("PUT", fresh("publicIPAddresses"), body)).toMatchObject({ status });
});

test.each([
  [false, 200],
  [true, 412],
])("with honourIfNoneMatch %s, a creation of what exists gets %i", async (honourIfNoneMatch, status) => {
  await arm.settings({ honourIfNoneMatch });
  const { id } = await anAddress();
  expect(await arm.request("PUT", id, addressBody(), { "if-none-match": "*" })).toMatchObject({ status });
});

test("a load balancer is created with no frontend, and does not give up its last", async () => {
  const { id, body } = await aBalancer();
  const bare = { location, sku, properties: {} };
  await arm.put(id, bare);
  await arm.put(id, body);
  expect(await codeOf("PUT", id, bare)).toBe("LoadBalancerMustHaveFrontendIPConfiguration");
});

test.each([
  ["ssh.3", 5003, undefined],
  ["ssh.3", 6000, "InboundNatRulesAndPoolsCannotCoexist"],
  ["own", 5003, "InboundNatRulesAndPoolsCannotCoexist"],
])("beside a NAT pool, the NAT rule %s on port %i meets %s", async (name, frontendPort, code) => {
  const { id, body, lists, rule } = await aBalancer();
  const nat = { frontendIPConfiguration: rule.frontendIPConfiguration, protocol: "Tcp", backendPort: 22 };
  lists.inboundNatPools = [
    { name: "ssh", properties: { ...nat, frontendPortRangeStart: 5000, frontendPortRangeEnd: 5099 } },
  ];
  lists.inboundNatRules = [{ name, properties: { ...nat, frontendPort } }];
  expect(await codeOf("PUT", id, body)).toBe(code);
});

describe("a load balancer is refused", () => {
  test.each([
    ["RulesUseSameFrontendPortAndProtocol", "public", ({ addRule }) => addRule({ backendPort: 81 })],
    ["RulesUseSameBackendPortProtocolAndPool", "public", ({ addRule }) => addRule({ frontendPort: 81 })],
    [
      "RulesUseSameBackendPortProtocolAndPoolAndFrontendIPWithFloatingIPEnabled",
      "public",
      ({ rule, addRule }) => set(rule, { enableFloatingIP: true }) && addRule({ frontendPort: 81 }),
    ],
    ["PublicIPAndLBSkuDoNotMatch", "public", ({ body }) => set(body, { sku: undefined })],
    ["InvalidResourceReference", "public", ({ lists }) => lists.probes.pop()],
    ["InvalidResourceReference", "public", ({ body }) => set(body, { location: "eastus" })],
    [
      "FrontendIPConfigHasBothSubnetAndPublicIP",
      "public",
      ({ frontend }) => set(frontend, { subnet: { id: network.subnetId } }),
    ],
    ["FrontendIPConfigHasNoSubnetOrPublicIP", "internal", ({ frontend }) => set(frontend, { subnet: null })],
    [
      "LoadBalancerCannotHavePublicAndPrivateFrontends",
      "public",
      ({ lists }) =>
        lists.frontendIPConfigurations.push({ name: "in", properties: { subnet: { id: network.subnetId } } }),
    ],
    [
      "LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress",
      "public",
      ({ lists }) => set(lists.frontendIPConfigurations[0], { zones: ["1"] }),
    ],
    ["HaPortsNotSupported", "public", ({ rule }) => set(rule, HA)],
    ["HaPortsRuleNeedsFloatingIP", "internal", ({ addRule }) => addRule(HA)],
    ["ProbeRequestPathIsNotNull", "public", ({ probe }) => set(probe, { requestPath: "/" })],
    ["ProbeRequestPathIsRequired", "public", ({ probe }) => set(probe, { protocol: "Http" })],
    [
      "LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule",
      "public",
      ({ lists, rule: { frontendIPConfiguration, backendAddressPool } }) => {
        const properties = { protocol: "All", frontendIPConfigurations: [frontendIPConfiguration], backendAddressPool };
        lists.outboundRules = [{ name: "out", properties }];
      },
    ],
    [
      "LoadBalancingRuleBackendAdressPoolAndBackendAddressPoolsCannotBeSetAtTheSameTimeWithDifferentValue",
      "public",
      ({ rule, child }) => set(rule, { backendAddressPools: [child("backendAddressPools/spare")] }),
    ],
    ["PrivateIPAddressNotInSubnet", "internal", pin("10.1.1.4")],
    ["PrivateIPAddressInReservedRange", "internal", pin("10.1.0.3")],
    ["PrivateIPAddressInReservedRange", "internal", pin("10.1.0.255")],
    ["InvalidRequestFormat", "public", ({ rule }) => set(rule, { idleTimeoutInMinutes: 101 })],
    ["InvalidRequestFormat", "public", ({ rule }) => set(rule, { frontendPort: 65535 })],
    ["InvalidRequestFormat", "public", ({ rule }) => set(rule, { protocol: "Sctp" })],
    ["InvalidRequestFormat", "public", ({ probe }) => set(probe, { intervalInSeconds: 4 })],
    ["InvalidRequestFormat", "public", ({ lists }) => lists.backendAddressPools.push({ name: "POOL" })],
    ["InvalidRequestFormat", "public", ({ lists }) => set(lists, { probes: "none" })],
    ["InvalidResourceName", "public", ({ lists }) => lists.backendAddressPools.push({ name: "p".repeat(81) })],
    [
      "MoreThanOneOutboundRuleUsingSameFrontendIPConfigurationAndProtocolIsNotSupported",
      "public",
      ({ lists, rule }) => {
        const { frontendIPConfiguration, backendAddressPool } = set(rule, { disableOutboundSnat: true });
        const properties = { frontendIPConfigurations: [frontendIPConfiguration], backendAddressPool };
        lists.outboundRules = ["All", "Udp"].map((name) => ({ name, properties: { ...properties, protocol: name } }));
      },
    ],
    ["InvalidTagValue", "public", ({ body }) => set(body, { tags: { budget: "Null" } })],
    ["InvalidTagNameCharacters", "public", ({ body }) => set(body, { tags: { "a/b": "c" } })],
  ])("with %s (%#)", async (code, side, spoil) => {
    const balancer = await aBalancer(side);
    spoil(balancer);
    expect(await arm.request("PUT", balancer.id, balancer.body)).toMatchObject({
      status: 400,
      body: { error: { code } },
    });
    expect(await arm.get(balancer.id)).toBeUndefined();
  });

  test("when its 301st rule would reach a member", async () => {
    const { id, body, addRule, poolId } = await aBalancer();
    for (let port = 1001; port < 1300; port++) addRule({ frontendPort: port, backendPort: port });
    await arm.put(id, body);
    await aMember(poolId);
    addRule({ frontendPort: 1, backendPort: 1 });
    expect(await codeOf("PUT", id, body)).toBe("RulesPerNicLimitReached");
  });

  test("when it takes an address that another one holds", async () => {
    const [first, second, third] = [await aBalancer("internal"), await aBalancer("internal"), await aBalancer()];
    const { properties } = await arm.put(first.id, first.body);
    pin(properties.frontendIPConfigurations[0].properties.privateIPAddress)(second);
    expect(await codeOf("PUT", second.id, second.body)).toBe("PrivateIPAddressIsAllocated");
    await arm.put(third.id, third.body);
    set(second.frontend, third.frontend, { subnet: undefined });
    expect(await codeOf("PUT", second.id, second.body)).toBe("PublicIPAddressInUse");
  });
});

describe("a load balancer", () => {
  test("keeps unknown fields and a dynamic address, and loses a list that a PUT leaves out", async () => {
    const { id, body, rule, lists } = await aBalancer("internal");
    set(rule, { future: { flag: true } });
    const first = await arm.put(id, { ...body, novelty: 1 });
    expect(first).toMatchObject({
      novelty: 1,
      properties: { loadBalancingRules: [{ properties: { future: { flag: true } } }] },
    });
    delete lists.loadBalancingRules;
    const { properties } = await arm.put(id.toUpperCase(), body);
    expect(properties.loadBalancingRules).toEqual([]);
    const addressOf = ({ frontendIPConfigurations }) => frontendIPConfigurations[0].properties.privateIPAddress;
    expect(addressOf(properties)).toBe(addressOf(first.properties));
  });

  test("takes IP members only at the pool's own address", async () => {
    const { id, body, lists, poolId } = await aBalancer();
    const members = async () => (await arm.get(poolId)).properties.loadBalancerBackendAddresses.map(({ name }) => name);
    set(lists.backendAddressPools[0], ipMembers("10.1.0.200"));
    await arm.put(id, body);
    expect(await members()).toEqual([]);
    await arm.put(poolId, ipMembers("10.1.0.201"));
    delete lists.backendAddressPools[0].properties;
    await arm.put(id, body);
    expect(await members()).toEqual(["10.1.0.201"]);
    await expect(aMember(poolId)).rejects.toMatchObject({ code: "BackendAddressPoolCannotMixNicAndIpMembers" });
    await arm.settings({ dropOmittedMembers: true });
    await arm.put(id, body);
    await arm.settings({ dropOmittedMembers: false });
    expect(await members()).toEqual([]);
  });

  test("leaves NIC membership to the NIC, and drops it with the pool", async () => {
    const { id, body, lists, child } = await aBalancer();
    const poolId = child("backendAddressPools/spare").id;
    const { etag } = await arm.put(id, body);
    const nic = await aMember(poolId);
    expect(await codeOf("PUT", id, body, { "if-match": etag })).toBe("PreconditionFailed");
    expect(await codeOf("PUT", id, await arm.get(id))).toBe("InvalidRequestFormat");
    expect(await codeOf("PUT", poolId, {})).toBe("ModificationOfNICIpConfigBackendPoolNotSupported");
    expect(await codeOf("PUT", poolId, ipMembers("10.1.0.9"))).toBe("BackendAddressPoolCannotMixNicAndIpMembers");
    lists.backendAddressPools.pop();
    await arm.put(id, body);
    expect(
      (await arm.get(nic.id)).properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools,
    ).toBeUndefined();
  });

  test("cannot reach one NIC twice on one port", async () => {
    const { id, body, addRule, child, poolId } = await aBalancer();
    const spare = child("backendAddressPools/spare");
    addRule({ frontendPort: 81, backendAddressPool: spare });
    await arm.put(id, body);
    const nic = nicBody({ loadBalancerBackendAddressPools: [{ id: poolId }, spare] });
    expect(await codeOf("PUT", fresh("networkInterfaces"), nic)).toBe(
      "RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig",
    );
  });

  test("keeps what it uses from being deleted, and is kept by a scale set", async () => {
    const { id, body, frontend, poolId } = await aBalancer();
    await arm.put(id, body);
    expect(await codeOf("DELETE", frontend.publicIPAddress.id)).toBe("PublicIPAddressCannotBeDeleted");
    expect(await codeOf("DELETE", poolId)).toBe("InvalidResourceReference");
    expect(await codeOf("PUT", id, { location, sku })).toBe("LoadBalancerMustHaveFrontendIPConfiguration");
    const agents = uniformScaleSet({ name: "agents", subnetId: network.subnetId, capacity: 0, pools: [poolId] });
    const { id: scaleSet } = await arm.put(agents.id, agents.body);
    expect(await codeOf("DELETE", id)).toBe("LoadBalancerInUseByVirtualMachineScaleSet");
    for (const gone of [scaleSet, id, frontend.publicIPAddress.id]) await arm.delete(gone);
  });
});

describe("public addresses", () => {
  test("come from ranges that route nowhere, and are never handed out again", async () => {
    const first = await anAddress();
    await arm.delete(first.id);
    const second = await arm.put(first.id, addressBody());
    expect(second.properties.ipAddress).toMatch(/^198\.1[89]\./);
    expect(second.properties.ipAddress).not.toBe(first.properties.ipAddress);
    expect((await anAddress({ publicIPAddressVersion: "IPv6" })).properties.ipAddress).toMatch(/^2001:db8::/);
  });

  test("share a DNS label only across IP versions", async () => {
    const dnsSettings = { domainNameLabel: "shop" };
    expect((await anAddress({ dnsSettings })).properties.dnsSettings.fqdn).toBe("shop.westeurope.cloudapp.azure.com");
    await anAddress({ dnsSettings, publicIPAddressVersion: "IPv6" });
    await expect(anAddress({ dnsSettings })).rejects.toMatchObject({ code: "DnsRecordInUse" });
  });

  test("are drawn from a prefix until it is used up", async () => {
    const prefix = await arm.put(fresh("publicIPPrefixes"), { location, sku, properties: { prefixLength: 31 } });
    const fromPrefix = () => anAddress({ publicIPPrefix: { id: prefix.id } });
    expect(`${(await fromPrefix()).properties.ipAddress}/31`).toBe(prefix.properties.ipPrefix);
    await fromPrefix();
    await expect(fromPrefix()).rejects.toMatchObject({ code: "PublicIpPrefixOutOfIpAddressesForPublicIp" });
  });

  test("have zones only where the region does, and keep them", async () => {
    const id = fresh("publicIPAddresses");
    const zonal = { ...addressBody(), zones: ["1", "2", "3"] };
    expect(await codeOf("PUT", id, { ...zonal, location: "West US" })).toBe("LocationNotSupportAvailabilityZones");
    expect((await arm.put(id, { ...zonal, location: "West Europe" })).location).toBe("westeurope");
    expect(await codeOf("PUT", id, addressBody())).toBe("ResourceAvailabilityZonesCannotBeModified");
  });
});

test("a subnet fills up, and cannot go while it is in use", async () => {
  const subnet = await arm.put(`${network.vnetId}/subnets/tiny`, { properties: { addressPrefix: "10.1.9.0/29" } });
  const aNic = () => arm.put(fresh("networkInterfaces"), nicBody({ subnet: { id: subnet.id } }));
  for (const last of [4, 5, 6]) {
    expect((await aNic()).properties.ipConfigurations[0].properties.privateIPAddress).toBe(`10.1.9.${last}`);
  }
  await expect(aNic()).rejects.toMatchObject({ code: "SubnetIsFull" });
  expect(await codeOf("DELETE", subnet.id)).toBe("InUseSubnetCannotBeDeleted");
  expect(await codeOf("DELETE", network.securityGroupId)).toBe("InUseNetworkSecurityGroupCannotBeDeleted");
});

describe("a security rule is refused", () => {
  const rule = {
    protocol: "Tcp",
    access: "Allow",
    direction: "Inbound",
    priority: 200,
    sourcePortRange: "*",
    destinationPortRange: "80",
    destinationAddressPrefix: "10.1.0.4",
  };
  const sources = (...sourceAddressPrefixes) => ({ sourceAddressPrefixes });

  test.each([
    ["SecurityRuleConflict", { sourceAddressPrefix: "Internet", priority: 100 }],
    ["SecurityRuleInvalidPriority", { sourceAddressPrefix: "Internet", priority: 4097 }],
    ["SecurityRuleInvalidPortRange", { sourceAddressPrefix: "Internet", destinationPortRange: "80,443" }],
    ["SecurityRuleMustSpecifyAddresses", {}],
    ["SecurityRuleParametersConflict", { sourceAddressPrefix: "*", ...sources("10.0.0.0/8") }],
    ["SecurityRuleParameterContainsUnsupportedValue", sources("Internet")],
    ["SecurityRuleInvalidAddressPrefix", sources("10.0.0.1/8")],
    ["OverlappingSubnetsNotPermittedInSecurityRule", sources("10.2.0.0/16", "10.0.0.0/8")],
    ["ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies", sources("fd00::/8")],
  ])("with %s", async (code, change) => {
    const at = (name) => `${network.securityGroupId}/securityRules/${name}`;
    await arm.put(at("good"), { properties: { ...rule, sourceAddressPrefix: "*", priority: 100 } });
    expect(await codeOf("PUT", at("bad"), { properties: { ...rule, ...change } })).toBe(code);
  });
});
