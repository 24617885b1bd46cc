// Moving a cluster whose pools hold NICs. test/peers/migrate.test.ts runs the command against a real API server.
import { moveBack } from "../../cli/migrate/back.ts";
import { moveForward } from "../../cli/migrate/forward.ts";
import { listOf } from "../support/objects.ts";
import { clientOf, startKubernetes } from "./kubernetes.ts";
import { addVm, BY_IP, BY_NIC, byNic, grant, namingPools, poolsIn } from "./machines.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import { db, layOutProvider, web } from "./provider.ts";
import { addressesOf, cluster, ids } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, sweepEveryMs, type World } from "./world.ts";

// Jest's fake timers do not reach this module.
jest.mock("node:timers/promises", () => ({
  ...jest.requireActual("node:timers/promises"),
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
}));

const theirs = "service.kubernetes.io/load-balancer-cleanup";
const file = (spec = {}) => cluster({ nodes: undefined, ...spec });
const apartFromSecurity = (writes: string[]) => writes.filter((write) => !write.includes("networkSecurityGroups"));

let printed = "";
beforeEach(() => {
  printed = "";
  for (const stream of process.env.TRACE ? [] : [process.stdout, process.stderr]) {
    jest.spyOn(stream, "write").mockImplementation((text) => {
      printed += text;
      return true;
    });
  }
});
afterEach(() => jest.restoreAllMocks());

/** A cluster that the provider has served, and whose traffic is judged after every write from now on. */
async function providerCluster(world: World, { providerIds = true, ...layout } = {}) {
  const { services, nodes } = await layOutProvider(world, layout);
  const kubernetes = startKubernetes();
  for (const node of nodes) kubernetes.setNode(providerIds ? node : { ...node, providerID: undefined });
  for (const { metadata, spec, status } of services) {
    const classless = { ...spec, loadBalancerClass: undefined };
    kubernetes.apply({ metadata: { ...metadata, finalizers: [theirs] }, spec: classless, status });
  }
  const open = services.map(({ metadata: { name } }) => ({
    from: name === "web" ? sources.internet : sources.neighbour,
    to: kubernetes.addressOf(name),
  }));
  const context = { cluster: "shop", client: clientOf(world), kube: kubernetes.kube, timeoutMs: 30 * minute };
  return {
    kubernetes,
    nodes,
    writes: world.azure.recordWrites(),
    breaches: watchTraffic(world, { open }),
    reached: () => send(world, open[0]).reached.sort(),
    migrate: (manifest = file(), flags = {}) => moveForward(manifest, context, { yes: true, ...flags }),
    back: () => moveBack(context, { yes: true }),
  };
}

const poolInUse = ({ azure }: World) =>
  azure.get(ids.public).properties.loadBalancingRules[0].properties.backendAddressPool.id.split("/").at(-1);
const typeOf = async (world: World) => (await world.get(file())).spec.loadBalancerBackendPoolConfigurationType;

describe("with the role and providerIDs", () => {
  test.each([
    ["an outbound rule", true, false],
    ["the load balancing rules", false, false],
    ["the load balancing rules, and the Cluster was stored for the bridge", false, true],
  ])(
    "the pool stays, and new nodes join it, when outbound access is by %s",
    story(async (world, _, outboundRule, isStored) => {
      grant(world, "nodes");
      const { migrate, writes, breaches, reached, nodes } = await providerCluster(world, { outboundRule });
      if (isStored) await world.establish(file());
      await migrate();
      await pass(2 * sweepEveryMs);
      expect([apartFromSecurity(writes()), await typeOf(world)]).toEqual([[], "nodeIPConfiguration"]);
      expect(printed).toContain('Add "loadBalancerBackendPoolConfigurationType: nodeIPConfiguration"');

      const all = [...nodes, ...(await addVm(world, "new")).nodes];
      await world.setNodes(file(), all);
      await world.ready(file());
      expect([poolsIn(world), reached(), breaches()]).toEqual([{ shop: 5 }, addressesOf(all), []]);
    }),
  );

  test.each([{}, { keepPool: true }])(
    "a second run (%j) with the same file changes nothing",
    story(async (world, flags) => {
      grant(world, "nodes");
      const { migrate } = await providerCluster(world);
      await migrate();
      const writes = world.azure.recordWrites();
      await migrate(file(), flags);
      expect([writes(), await typeOf(world)]).toEqual([[], "nodeIPConfiguration"]);
    }),
  );

  test(
    "--keep-pool leaves the pool's members to the user",
    story(async (world) => {
      grant(world, "nodes");
      const { migrate, writes, kubernetes } = await providerCluster(world);
      kubernetes.setNode((await addVm(world, "new")).nodes[0]);
      await migrate(file(), { keepPool: true });
      await pass(2 * sweepEveryMs);
      expect([apartFromSecurity(writes()), await typeOf(world)]).toEqual([[], undefined]);
      expect((await world.get(file())).status.pools).toMatchObject([{ members: "nic", missingNodes: ["new"] }]);
    }),
  );

  test(
    "a Cluster that asks for pools by IP address gets one",
    story(async (world) => {
      grant(world, "nodes");
      const { migrate, breaches } = await providerCluster(world, { outboundRule: true });
      await migrate(file(BY_IP));
      expect([poolInUse(world), poolsIn(world), breaches()]).toEqual(["shop-nodes", { shop: 4, "shop-nodes": 4 }, []]);
    }),
  );

  test.each([{}, { backendPoolName: "shop-nodes" }])(
    "a Cluster that was already moved to a pool by IP address stays there (%j)",
    story(async (world, spec) => {
      const { migrate } = await providerCluster(world, { outboundRule: true });
      await migrate();
      grant(world, "nodes");
      const writes = world.azure.recordWrites();
      await migrate(file(spec));
      await pass(2 * sweepEveryMs);
      expect([writes(), poolInUse(world), await typeOf(world)]).toEqual([[], "shop-nodes", undefined]);
    }),
  );
});

describe.each([
  ["the role", [], true, /lacks Microsoft.*TRIMTAB_NIC_POOLS/],
  ["providerIDs", ["nodes"], false, /has no providerID/],
])("without %s", (_, roles, providerIds, why) => {
  test(
    "the rules move to a pool by IP address, and the command says why",
    story(async (world) => {
      grant(world, ...roles);
      const { migrate, breaches } = await providerCluster(world, { outboundRule: true, providerIds });
      await migrate();
      expect([poolInUse(world), poolsIn(world), breaches()]).toEqual(["shop-nodes", { shop: 4, "shop-nodes": 4 }, []]);
      expect(printed).toMatch(why);
    }),
  );

  test.each([
    ["the nodes would lose their outbound access", {}, {}, "PoolMoveUnsafe"],
    ["the Cluster asks for pools by NIC", { outboundRule: true }, BY_NIC, "NicPoolsUnmanaged"],
    ["a Service has a private link service", { outboundRule: true, privateLink: true }, {}, "UnsupportedFeature"],
  ])(
    "nothing moves if %s, and the command says what is missing",
    story(async (world, _, layout, spec, code) => {
      grant(world, ...roles);
      const { migrate, writes } = await providerCluster(world, { ...layout, providerIds });
      await expect(migrate(file(spec))).rejects.toThrow("nothing was changed");
      expect([writes(), await world.get(file())]).toEqual([[], undefined]);
      expect(printed).toContain(code);
      expect(printed).toMatch(why);
    }),
  );
});

describe("the way back", () => {
  test(
    "hands over the pools and the private link service as they are, with the nodes that joined since",
    story(async (world) => {
      grant(world, "nodes", "links");
      const { migrate, back, writes, breaches, nodes, kubernetes } = await providerCluster(world, {
        privateLink: true,
      });
      const links = world.azure.ofType("privateLinkServices");
      await migrate();
      expect(apartFromSecurity(writes())).toEqual([]);
      await world.setNodes(file(), [...nodes, ...(await addVm(world, "new")).nodes]);
      await world.ready(file());

      const since = world.azure.recordWrites();
      await back();
      await pass(3 * sweepEveryMs);
      expect([apartFromSecurity(since()), breaches(), await world.get(file())]).toEqual([[], [], undefined]);
      expect([poolsIn(world), poolsIn(world, ids.internal)]).toEqual([{ shop: 5 }, { shop: 5 }]);
      expect(world.azure.ofType("privateLinkServices")).toEqual(links);
      expect(kubernetes.service("db").metadata.finalizers).toEqual([theirs]);
    }),
  );

  test(
    "from a pool by NIC of another name sends the rules to the provider's pool",
    story(async (world) => {
      grant(world, "nodes");
      const { migrate, back, breaches } = await providerCluster(world, { outboundRule: true });
      await migrate(file({ ...BY_NIC, backendPoolName: "own" }));
      expect([poolInUse(world), poolsIn(world)]).toEqual(["own", { shop: 4, own: 4 }]);
      await back();
      expect([poolInUse(world), poolsIn(world), breaches()]).toEqual(["shop", { shop: 4 }, []]);
    }),
  );
});

describe("adoption", () => {
  async function adopt(world: World, layout, asCluster = byNic) {
    grant(world, "nodes", "links");
    const { services, nodes } = await layOutProvider(world, layout);
    await world.establish(asCluster(nodes));
    const writes = world.azure.recordWrites();
    await world.http("POST", "/v1/apply?adopt=true", listOf(...services));
    await world.ready(...services);
    await pass(2 * sweepEveryMs);
    expect(apartFromSecurity(writes())).toEqual([]);
    return services;
  }

  async function remove(world: World, services) {
    await world.delete(...services);
    await world.gone(...services);
    await pass(2 * sweepEveryMs);
  }

  test(
    "writes only security rules, and the pools, load balancers and private link service go with the last Service",
    story(async (world) => {
      const services = await adopt(world, { privateLink: true });
      const { privateLinkService } = (await world.get(db)).status;
      expect(privateLinkService.connections).toMatchObject([{ status: "Approved" }]);
      await remove(world, services);
      const left = ["loadBalancers", "publicIPAddresses", "privateLinkServices"].flatMap(world.azure.ofType);
      expect([left, namingPools(world), world.azure.world.disruptions]).toEqual([[], [], []]);
    }),
  );

  test.each([
    ["an outbound rule uses it", { outboundRule: true }, byNic],
    ["the Cluster does not keep pools by NIC", {}, (nodes) => cluster({ nodes })],
  ])(
    "the pool outlives the last Service, with its NICs, if %s",
    story(async (world, _, layout, asCluster) => {
      await adopt(world, layout, asCluster);
      await remove(world, [web]);
      expect(poolsIn(world)).toEqual({ shop: 4 });
    }),
  );
});
