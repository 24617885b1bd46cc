import { networkId } from "../../support/arm.ts";
import { availabilitySet, uniformScaleSet, virtualMachine } from "../../support/machines.ts";
import { location, useRig } from "./rig.ts";

const rig = useRig();

const aMachine = (name, options = {}) => virtualMachine({ name, subnetId: rig.subnetId, ...options });
const codeOfSeed = ({ id, body }) => rig.codeOf("PUT", id, body);
const codeOfNic = (name, options) => codeOfSeed(aMachine(name, options).nic);
const dualStack = [{}, { privateIPAddressVersion: "IPv6" }];

async function seedMachine(name, options?) {
  const { nic, machine } = aMachine(name, options);
  for (const one of [nic, machine]) await rig.seed(one);
  return nic;
}

describe("a pool of interfaces refuses", () => {
  test("a second internal load balancer for an availability set", async () => {
    const [one, two] = [await rig.balancer("one"), await rig.balancer("two")];
    const { id: availabilitySetId } = await rig.seed(availabilitySet({ name: "set", subnetId: rig.subnetId }));
    await seedMachine("a", { availabilitySetId, pools: [one.pool] });
    await seedMachine("b", { availabilitySetId });
    const code = "NetworkInterfacesInAvailabilitySetUseMultipleLoadBalancersOfSameType";
    expect(await codeOfNic("b", { pools: [two.pool] })).toBe(code);
    await expect(seedMachine("c", { availabilitySetId, pools: [two.pool] })).rejects.toMatchObject({ code });
    expect(await codeOfNic("b", { pools: [one.spare] })).toBeUndefined();
  });

  test("a member of another family than its rules' frontends, whichever comes first", async () => {
    const code = "FrontendAndBackendIpConfigurationsMustHaveSameIpAddressVersion";
    const { pool, spare } = await rig.balancer("lb", { frontends: dualStack, rules: [{ frontend: 1 }] });
    expect(await codeOfNic("a", { pools: [pool] })).toBe(code);
    await seedMachine("a", { dualStack: true, pools: [spare], ipv6Pools: [pool] });
    await expect(rig.balancer("lb", { frontends: dualStack, rules: [{ frontend: 0 }] })).rejects.toMatchObject({
      code,
    });
  });

  test("members of two families", async () => {
    const { pool } = await rig.balancer("lb");
    const set = uniformScaleSet({
      name: "set",
      subnetId: rig.subnetId,
      dualStack: true,
      pools: [pool],
      ipv6Pools: [pool],
    });
    expect(await codeOfSeed(set)).toBe(
      "AllNicIpConfigurationsOfLbBackendPoolOnVMScaleSetMustHaveSamePrivateIpAddressVersion",
    );
  });

  test("a member of another virtual network", async () => {
    const { subnetId } = await rig.arm.seedNetwork(rig.group, { vnetName: "other" });
    const { pool } = await rig.balancer("lb");
    expect(await codeOfNic("a", { subnetId, pools: [pool] })).toBe(
      "NetworkInterfaceAndInternalLoadBalancerMustUseSameVnet",
    );
    const id = networkId(rig.group, "loadBalancers/bare");
    await rig.arm.put(id, {
      location,
      sku: { name: "Standard" },
      properties: { backendAddressPools: [{ name: "pool" }] },
    });
    const pools = [`${id}/backendAddressPools/pool`];
    await seedMachine("a", { pools });
    expect(await codeOfNic("b", { subnetId, pools })).toBe("BackendIPConfigurationsDontUseSameVnet");
  });

  test("a scale set where it has addresses, or where two rules would reach one port", async () => {
    const { pool, spare } = await rig.balancer("lb", { rules: [{}, { pool: "spare" }] });
    const codeFor = (pools) => codeOfSeed(uniformScaleSet({ name: "set", subnetId: rig.subnetId, pools }));
    expect(await codeFor([pool, spare])).toBe("RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig");
    await rig.arm.put(pool, rig.ipMember());
    expect(await codeFor([pool])).toBe("BackendAddressPoolCannotMixNicAndIpMembers");
  });

  test("a Failed interface, until a PUT of its present settings has repaired it", async () => {
    const [nic, { pool }] = [await seedMachine("a"), await rig.balancer("lb")];
    await rig.arm.fault({ method: "PUT", pathPattern: "", times: 1, effect: { type: "failOperation" } });
    await expect(rig.seed(nic)).rejects.toThrow("Failed");
    expect(await codeOfNic("a", { pools: [pool] })).toBe("NetworkInterfaceInFailedState");
    await rig.seed(nic);
    expect(await codeOfNic("a", { pools: [pool] })).toBeUndefined();
  });
});

describe("a subnet's defaultOutboundAccess", () => {
  test.each([
    ["2025-05-01", undefined, undefined],
    ["2025-07-01", undefined, false],
    ["2025-07-01", true, true],
  ])("in a network created at %s with %s is %s, and outlasts a write without it", async (version, sent, shown) => {
    const id = networkId(rig.group, "virtualNetworks/new");
    const properties = { addressPrefix: "10.2.0.0/24" };
    const subnets = [{ name: "a", properties: { ...properties, defaultOutboundAccess: sent } }];
    const body = { location, properties: { addressSpace: { addressPrefixes: ["10.2.0.0/16"] }, subnets } };
    await rig.arm.put(`${id}?api-version=${version}`, body);
    const subnet = await rig.arm.put(`${id}/subnets/a?api-version=2025-09-01`, { properties });
    expect(subnet.properties.defaultOutboundAccess).toBe(shown);
  });
});
