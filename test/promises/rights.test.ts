// What Azure's set-up refuses, an object's status says, with the way to mend it.
import { roles } from "../../infra/azure/roles.ts";
import { groupId, networkId } from "../support/arm.ts";
import { networkRoleOnly, refusedByRoles } from "../support/roles.ts";
import { balancer, cluster, conditionOf, INTERNAL, ids, masterPool, nodes, service, usersIp } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, sweepEveryMs, type World } from "./world.ts";

const location = "westeurope";

/** A pool that the first two of the Cluster's three nodes have joined by their NICs. */
async function layOutNicPool({ azure }: World, nicGroup = "shop") {
  await usersIp(azure, "theirs");
  const frontend = { name: "theirs", properties: { publicIPAddress: { id: ids.publicIp("theirs") } } };
  const properties = { frontendIPConfigurations: [frontend], backendAddressPools: [{ name: "shop", properties: {} }] };
  await azure.put(ids.public, { location, sku: { name: "Standard" }, properties });
  for (const { name, address } of nodes(4, 2)) {
    const primary = {
      subnet: { id: ids.subnet },
      privateIPAllocationMethod: "Static",
      privateIPAddress: address,
      loadBalancerBackendAddressPools: [{ id: `${ids.public}/backendAddressPools/shop` }],
    };
    const ipConfigurations = [{ name: "primary", properties: primary }];
    await azure.put(networkId(nicGroup, `networkInterfaces/${name}`), { location, properties: { ipConfigurations } });
  }
}

async function everyKind(world: World) {
  await layOutNicPool(world);
  await usersIp(world.azure, "edge");
  const frontendIPConfigurations = [{ name: "fe", publicIPAddressId: ids.publicIp("edge") }];
  return [cluster(), service("web"), service("inner", INTERNAL), balancer({ frontendIPConfigurations }), masterPool()];
}

const readyOf = (world: World, manifests) => Promise.all(manifests.map((manifest) => world.condition(manifest)));

test(
  "every kind is made, swept and deleted with no request that its own roles refuse",
  story(async (world) => {
    const manifests = await everyKind(world);
    const requests = world.azure.record();
    await world.establish(...manifests);
    await pass(sweepEveryMs + minute);
    expect(await world.condition(cluster())).toMatchObject({ status: "True", reason: "NodesMissing" });
    await world.delete(...manifests);
    await world.gone(...manifests);
    expect(refusedByRoles(requests())).toEqual([]);
  }),
);

describe.each([
  ["a Cluster", "network", (all) => all.slice(0, 3)],
  ["a LoadBalancer", "network", (all) => all.slice(3, 4)],
])("%s does not say Ready after a refused read", (_, role, choose) => {
  const types = ["loadBalancers", "networkInterfaces", "networkSecurityGroups", "publicIPAddresses", "virtualNetworks"];
  test.each(types.map((type) => `Microsoft.Network/${type}/read`))(
    "without %s",
    story(async (world, action) => {
      expect(roles[role].actions).toContain(action);
      const manifests = choose(await everyKind(world));
      world.azure.settings.withheldActions = [action];
      const requests = world.azure.record();
      await world.apply(...manifests);
      await pass(sweepEveryMs + minute);

      const unready = (await readyOf(world, manifests)).filter(({ status }) => status !== "True");
      const namesIt = unready.some(({ message }) => message.includes(`to perform action '${action}'`));
      expect(namesIt).toBe(refusedByRoles(requests()).length > 0);
      world.azure.settings.withheldActions = [];
      await world.ready(...manifests);
    }),
  );
});

test(
  "a Cluster whose NICs lie where Trimtab has no role says so, and its Services still serve",
  story(async (world) => {
    await world.azure.put(groupId("nodes"), { location });
    await layOutNicPool(world, "nodes");
    world.azure.settings.grants = [{ scope: groupId("shop"), roles: ["network"] }];
    await world.apply(cluster(), service("web"));
    await world.ready(service("web"));
    const blind = await world.reaches(cluster(), { status: "False", reason: "AzureUnreadable" });
    expect(conditionOf(blind, "Ready").message).toMatch(
      /nodes\/providers\/Microsoft.Network\/networkInterfaces.*doctor/,
    );

    world.azure.settings.grants = networkRoleOnly;
    const { status } = await world.reaches(cluster(), { status: "True", reason: "NodesMissing" });
    expect(status.pools).toMatchObject([{ members: "nic", missingNodes: ["node-6"] }]);
  }),
);

test(
  "NICs that a list leaves out are read one by one, so a missing node is still reported",
  story(async (world) => {
    await layOutNicPool(world);
    world.azure.fault("GET", "/networkInterfaces$", { type: "omitFromList" });
    await world.apply(cluster(), service("web"));
    const { status } = await world.reaches(cluster(), { status: "True", reason: "NodesMissing" });
    expect(status.pools).toMatchObject([{ missingNodes: ["node-6"] }]);
  }),
);

test.each([
  ["the masters' roles are not granted", { grants: networkRoleOnly }, /does not have authorization.* trimtab doctor/],
  [
    "a provider is not registered",
    { unregisteredProviders: ["Microsoft.KeyVault"] },
    /MissingSubscriptionRegistration.* az provider register --namespace Microsoft.KeyVault /,
  ],
  [
    "a version has not reached the region",
    { lateVersions: [{ provider: "Microsoft.Compute", region: location, newest: "2024-07-01" }] },
    /NoRegisteredProviderFound.* azd env set TRIMTAB_API_VERSIONS Microsoft.Compute=2024-07-01 /,
  ],
])(
  "when %s, a MasterPool says how to mend it, and recovers by itself",
  story(async (world, _, settings, remedy) => {
    const before = { ...world.azure.settings };
    Object.assign(world.azure.settings, settings);
    await world.apply(masterPool());
    await world.eventually(async () => expect((await world.condition(masterPool())).message).toMatch(remedy));
    Object.assign(world.azure.settings, before);
    await world.reaches(masterPool(), { status: "True" }, 40 * minute);
  }),
);
