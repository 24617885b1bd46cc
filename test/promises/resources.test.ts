// What Azure would refuse of a MasterPool or a LoadBalancer, from the request to the simulator.
import { namesOf } from "../support/load-balancers.ts";
import { balancer, conditionOf, ids, masterPool, usersIp } from "./shop.ts";
import { story } from "./world.ts";

const machinesOf = (azure) =>
  azure
    .ofType("virtualMachines")
    .map(({ properties }) => `${properties.hardwareProfile.vmSize} ${properties.storageProfile.imageReference.sku}`);

test(
  "a generation 1 size gets an image that it boots, and the pool keeps that image as it is resized and grows",
  story(async (world) => {
    await world.establish(masterPool({ vmSize: "Standard_D4_v3" }));
    expect(machinesOf(world.azure)).toEqual(["Standard_D4_v3 server-gen1"]);
    await world.establish(masterPool({ vmSize: "Standard_D4_v4" }));
    const grown = masterPool({ vmSize: "Standard_D4_v4", count: 3 });
    await world.establish(grown);
    expect(machinesOf(world.azure)).toEqual(Array(3).fill("Standard_D4_v4 server-gen1"));
    const { generation } = (await world.get(grown)).metadata;
    await world.apply(grown);
    expect((await world.get(grown)).metadata.generation).toBe(generation);
  }),
);

test(
  "a private frontend with zones that is to become public is told to take another name, which works",
  story(async (world) => {
    const withFrontend = (frontend) => balancer({ frontendIPConfigurations: [frontend], loadBalancingRules: [] });
    await usersIp(world.azure, "front");
    await world.establish(withFrontend({ name: "main", subnetId: ids.subnet, zones: ["1", "2", "3"] }));
    const turned = withFrontend({ name: "main", publicIPAddressId: ids.publicIp("front") });
    await world.apply(turned);
    const object = await world.reaches(turned, { status: "False", reason: "Immutable" });
    expect(conditionOf(object, "Ready").message).toMatch(/rename the frontend/);
    await world.establish(withFrontend({ name: "open", publicIPAddressId: ids.publicIp("front") }));
    expect(world.azure.get(ids.edge).properties.frontendIPConfigurations).toMatchObject([{ name: "open" }]);
  }),
);

test(
  "a load balancer is created with no frontend, gains one, and is deleted",
  story(async (world) => {
    await world.establish(balancer({ frontendIPConfigurations: [], loadBalancingRules: [] }));
    expect(world.azure.get(ids.edge).properties.frontendIPConfigurations).toEqual([]);
    await world.establish(balancer());
    await world.delete(balancer());
    await world.gone(balancer());
    expect(world.azure.get(ids.edge)).toBeUndefined();
  }),
);

test(
  "NAT pools are edited beside the NAT rules that a scale set derives from them",
  story(async (world) => {
    const natPool = (name, start, end) => ({
      name,
      frontend: "fe",
      protocol: "Tcp",
      backendPort: start % 100,
      frontendPortRangeStart: start,
      frontendPortRangeEnd: end,
    });
    await world.establish(balancer({ inboundNatPools: [natPool("ssh", 50_022, 50_100)] }));
    await world.azure.edit(ids.edge, ({ properties }) => {
      const { frontendIPConfiguration } = properties.inboundNatPools[0].properties;
      const rule = { frontendIPConfiguration, protocol: "Tcp", frontendPort: 50_022, backendPort: 22 };
      properties.inboundNatRules.push({ name: "ssh.0", properties: rule });
    });
    const wider = { ...natPool("ssh", 50_022, 50_200), backendPort: 2222 };
    await world.establish(balancer({ prune: true, inboundNatPools: [natPool("other", 51_023, 51_100), wider] }));
    const { inboundNatRules, inboundNatPools } = world.azure.get(ids.edge).properties;
    expect([namesOf(inboundNatRules), namesOf(inboundNatPools)]).toEqual([["ssh.0"], ["other", "ssh"]]);
  }),
);
