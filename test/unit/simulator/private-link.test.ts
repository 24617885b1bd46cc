import { randomUUID } from "node:crypto";
import { networkId, subscriptionId } from "../../support/arm.ts";
import { privateEndpoint, virtualMachine } from "../../support/machines.ts";
import { location, useRig } from "./rig.ts";

const rig = useRig();
let balancer: Awaited<ReturnType<typeof rig.balancer>>;

const setPolicy = (value) =>
  rig.arm.edit(rig.subnetId, ({ properties }) =>
    Object.assign(properties, { privateLinkServiceNetworkPolicies: value }),
  );
const serviceId = (name = "pls") => networkId(rig.group, `privateLinkServices/${name}`);
const nat = (name, privateIPAddress?, primary = name === "a") => ({
  name,
  properties: {
    primary,
    subnet: { id: rig.subnetId },
    ...(privateIPAddress && { privateIPAllocationMethod: "Static", privateIPAddress }),
  },
});
const on = (id) => ({ loadBalancerFrontendIpConfigurations: [{ id }] });
const bodyWith = (change = {}) => ({
  location,
  properties: { ...on(balancer.frontend()), ipConfigurations: [nat("a")], ...change },
});
const aService = (change?, name?) => rig.arm.put(serviceId(name), bodyWith(change));
const codeFor = (change?, name?) => rig.codeOf("PUT", serviceId(name), bodyWith(change));
const connect = (name, target, manual?) =>
  rig.seed(privateEndpoint({ name, subnetId: rig.subnetId, serviceId: target, manual }));
const connections = () => rig.arm.list(`${serviceId()}/privateEndpointConnections`);
const stateOf = ({ properties }) => properties.privateLinkServiceConnectionState.status;
const decide = ({ id }, status) => rig.arm.put(id, { properties: { privateLinkServiceConnectionState: { status } } });

beforeEach(async () => {
  await setPolicy("Disabled");
  balancer = await rig.balancer("lb", { frontends: [...Array(9).fill({}), { privateIPAddressVersion: "IPv6" }] });
});

describe("a private link service", () => {
  test("holds its NAT addresses, and shows the Dynamic ones only on its interface", async () => {
    const service = await aService({ ipConfigurations: [nat("a"), nat("b", "10.1.0.50")] });
    const addresses = ({ properties }) => properties.ipConfigurations.map((one) => one.properties.privateIPAddress);
    const nic = await rig.arm.get(service.properties.networkInterfaces[0].id);
    expect([addresses(service), addresses(nic)]).toEqual([
      [undefined, "10.1.0.50"],
      ["10.1.0.13", "10.1.0.50"],
    ]);
    expect(await rig.codeOf("DELETE", nic.id)).toBe("CannotModifyNicAttachedToPrivateLink");
    expect(addresses(await rig.seed(virtualMachine({ name: "vm", subnetId: rig.subnetId }).nic))).toEqual([
      "10.1.0.14",
    ]);
    expect((await rig.arm.edit(service.id, () => {})).properties.alias).toBe(service.properties.alias);
    expect(await rig.codeOf("PUT", service.id, service, { "if-match": service.etag })).toBe("PreconditionFailed");
    await rig.arm.delete(service.id);
    expect(await rig.arm.get(nic.id)).toBeUndefined();
  });

  test.each([
    ["PrivateLinkServiceIsNotSupportedForIPv6", () => on(balancer.frontend(9))],
    [
      "PrivateLinkServiceIpConfigurationLimitReached",
      () => ({ ipConfigurations: [..."abcdefghi"].map((name) => nat(name)) }),
    ],
    ["PrivateIPAddressIsAllocated", () => ({ ipConfigurations: [nat("a", "10.1.0.4")] })],
    ["PrivateIPAddressNotInSubnet", () => ({ ipConfigurations: [nat("a", "10.9.0.4")] })],
    [
      "PrivateLinkServiceAutoApprovalNotSubsetOfVisibility",
      () => ({ autoApproval: { subscriptions: [subscriptionId] } }),
    ],
    [
      "PrivateLinkServiceSubscriptionLimitReached",
      () => ({ visibility: { subscriptions: Array.from({ length: 101 }, () => randomUUID()) } }),
    ],
  ])("is refused with %s", async (code, change) => expect(await codeFor(change())).toBe(code));

  test.each([
    ["PrivateLinkServiceFrontendCannotBeChanged", () => on(balancer.frontend(1))],
    ["PrivateLinkServiceIpConfigurationCannotBeRemoved", () => ({})],
    [
      "PrivateLinkServicePrimaryIpConfigurationCannotBeChanged",
      () => ({ ipConfigurations: [nat("a", "10.1.0.50"), nat("b")] }),
    ],
  ])("refuses a change with %s", async (code, change) => {
    await aService({ ipConfigurations: [nat("a"), nat("b")] });
    expect(await codeFor(change())).toBe(code);
  });

  test("needs its subnet's policy Disabled, before and after", async () => {
    await setPolicy("Enabled");
    expect(await codeFor()).toBe("PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled");
    await setPolicy("Disabled");
    await aService();
    await expect(setPolicy("Enabled")).rejects.toThrow("PoliciesCannotBeEnabled");
  });

  test("needs a Standard load balancer with no address in any pool, before and after", async () => {
    const code = "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer";
    const basic = await rig.balancer("basic", { sku: "Basic" });
    expect(await codeFor(on(basic.frontend()))).toBe("PrivateLinkServiceIsNotSupportedForBasicLoadBalancer");
    await rig.arm.put(balancer.spare, rig.ipMember());
    expect(await codeFor()).toBe(code);
    await rig.arm.put(balancer.spare, { properties: {} });
    await aService();
    expect(await rig.codeOf("PUT", balancer.spare, rig.ipMember())).toBe(code);
  });

  test("is alone on its frontend, and one of at most eight on its load balancer", async () => {
    for (let index = 0; index < 8; index++) await aService(on(balancer.frontend(index)), `pls${index}`);
    expect(await codeFor()).toBe("FrontendIpConfigurationInUseByPrivateLinkService");
    expect(await codeFor(on(balancer.frontend(8)))).toBe("PrivateLinkServicesPerLoadBalancerLimitReached");
    expect(await codeFor({ enableProxyProtocol: true }, "pls0")).toBeUndefined();
  });

  test("keeps its frontend, load balancer and subnet", async () => {
    await aService(on(balancer.frontend(1)));
    await expect(rig.balancer("lb")).rejects.toMatchObject({
      code: "CannotRemoveFrontendIpConfigurationWithPrivateLinkService",
    });
    expect(await rig.codeOf("DELETE", balancer.id)).toBe("CannotDeleteLoadBalancerWithPrivateLinkService");
    expect(await rig.codeOf("DELETE", rig.subnetId)).toBe("InUseSubnetCannotBeDeleted");
  });

  test("is in the journal and the resource events", async () => {
    await rig.arm.settings({ journal: true });
    const { id } = await aService();
    await rig.arm.settings({ journal: false });
    expect((await rig.arm.journal()).at(-1)).toMatchObject({ path: id, status: "Succeeded" });
    expect(rig.events.at(-1)).toBe("Microsoft.Network/privateLinkServices/write");
  });
});

describe("a private endpoint", () => {
  const seenBy = async ({ id }) => stateOf((await rig.arm.get(id)).properties.manualPrivateLinkServiceConnections[0]);

  test("is Pending until it is approved, and Disconnected when its connection is deleted", async () => {
    const service = await aService();
    const endpoint = await connect("client", service.properties.alias, true);
    const [connection] = await connections();
    expect([connection.properties.privateEndpoint.id, await seenBy(endpoint)]).toEqual([endpoint.id, "Pending"]);
    await decide(connection, "Approved");
    await aService();
    await rig.arm.edit(service.id, () => {});
    expect(await seenBy(endpoint)).toBe("Approved");
    await decide(connection, "Rejected");
    await expect(decide(connection, "Approved")).rejects.toThrow("CannotBeChanged");
    expect(await rig.codeOf("DELETE", service.id)).toBe(
      "PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted",
    );
    await rig.arm.delete(connection.id);
    await rig.arm.delete(service.id);
    expect(await seenBy(endpoint)).toBe("Disconnected");
  });

  test("is approved at once if it is not manual or its subscription is listed, and takes its connection with it", async () => {
    const { id } = await aService();
    const first = await connect("first", id);
    await aService({ visibility: { subscriptions: ["*"] }, autoApproval: { subscriptions: [subscriptionId] } });
    await connect("second", id, true);
    expect((await connections()).map(stateOf)).toEqual(["Approved", "Approved"]);
    await rig.arm.delete(first.id);
    expect(await connections()).toHaveLength(1);
  });
});
