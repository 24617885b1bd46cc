import { availabilitySet } from "../support/machines.ts";
import { listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import {
  addScaleSet,
  addVm,
  addVms,
  BY_IP,
  byNic,
  establishWithSpareVms,
  grant,
  makeDualStack,
  namingPools,
  poolId,
  poolsIn,
} from "./machines.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import { addressesOf, cluster, DENY_ALL, INTERNAL, ids, NO_FLOATING_IP, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, sweepEveryMs } from "./world.ts";

const web = service("web");
const inner = service("inner", INTERNAL, { ports: [{ port: 80, nodePort: 30081 }] });
const vault = service(
  "vault",
  { ...INTERNAL, ...NO_FLOATING_IP, ...DENY_ALL },
  { ports: [{ port: 8200, nodePort: 30820 }], loadBalancerSourceRanges: ["10.1.32.0/24"] },
);

const reached = async (world, manifest, packet = {}) =>
  send(world, {
    from: manifest === web ? sources.internet : sources.neighbour,
    to: await world.addressOf(manifest),
    ...packet,
  }).reached.sort();

const toMachines = (writes: string[]) => writes.filter((write) => /networkInterfaces|virtualMachine/i.test(write));
const warningsOf = async (world, manifest) =>
  ((await world.get(manifest)).status.warnings ?? []).map(({ message }) => message);

/** Everything about a resource but its pools and what any write changes. */
const apartFromPools = (resource) =>
  JSON.parse(JSON.stringify(resource), (name, value) =>
    ["loadBalancerBackendAddressPools", "etag", "latestModelApplied"].includes(name) ? undefined : value,
  );

describe("membership", () => {
  test(
    "every kind of machine joins, in both families, and nothing else of it changes",
    story(async (world) => {
      grant(world, "nodes");
      await makeDualStack(world);
      const options = { dualStack: true };
      const set = availabilitySet({ name: "as", subnetId: ids.subnet });
      await world.azure.put(set.id, set.body);
      const nodes = [
        ...(await addVm(world, "alone", options)).nodes,
        ...(await addVm(world, "grouped", { ...options, availabilitySetId: set.id })).nodes,
        ...(await addScaleSet(world, "uniform", options)).nodes(),
        ...(await addScaleSet(world, "flex", { ...options, flexible: true })).nodes(),
      ];
      const machines = () => world.azure.all().filter(({ id }) => /networkInterfaces|Microsoft.Compute/.test(id));
      const before = machines().map(apartFromPools);
      const unconditional = [];
      world.azure.intercept = ({ method, path, headers }, go) => {
        if (method !== "GET" && toMachines([path])[0] && !/\d/.test(headers["if-match"] ?? ""))
          unconditional.push(path);
        return go();
      };
      const both = service("web", {}, { ipFamilies: ["IPv4", "IPv6"] });
      const writes = world.azure.recordWrites();
      await world.establish(byNic(nodes), both);

      const { ingress } = (await world.get(both)).status.loadBalancer;
      const from = (to: string) => (to.includes(":") ? "2001:db8:ffff::7" : sources.internet);
      const all = ingress.flatMap(({ ip }) => send(world, { from: from(ip), to: ip }).reached);
      expect(all.sort()).toEqual(addressesOf(nodes));
      // Six machines and two models, each written once for both pools.
      expect(toMachines(writes())).toHaveLength(8);
      expect(machines().map(apartFromPools)).toEqual(before);
      expect([unconditional, world.azure.world.disruptions]).toEqual([[], []]);

      await world.delete(both);
      await world.gone(both);
      expect([
        namingPools(world),
        world.azure.ofType("loadBalancers"),
        world.azure.ofType("publicIPAddresses"),
      ]).toEqual([[], [], []]);
      expect(machines().map(apartFromPools)).toEqual(before);
      expect(world.azure.world.disruptions).toEqual([]);
      await world.ready(byNic(nodes));
    }),
  );

  test.each([false, true])(
    "a new instance costs no write when the model names the pool (flexible: %s)",
    story(async (world, flexible) => {
      grant(world, "nodes");
      const set = await addScaleSet(world, "pool", { flexible });
      await world.establish(byNic(set.nodes()), web);
      const writes = world.azure.recordWrites();
      await set.scaleTo(4);
      await world.setNodes(cluster(), set.nodes());
      await world.ready(cluster());
      await pass(2 * sweepEveryMs);
      expect([writes(), await reached(world, web)]).toEqual([[], addressesOf(set.nodes())]);

      // An instance that never became a node still has the pool from the model that Trimtab wrote.
      await set.scaleTo(5);
      await world.delete(web);
      await world.gone(web);
      expect([namingPools(world), world.azure.ofType("loadBalancers")]).toEqual([[], []]);
    }),
  );

  test.each([
    ["Automatic", false],
    ["Rolling", true],
  ])(
    "under the policy %s only the instances are written, and the status says why",
    story(async (world, upgradePolicy, maxSurge) => {
      grant(world, "nodes");
      const set = await addScaleSet(world, "pool", { upgradePolicy, maxSurge });
      const writes = world.azure.recordWrites();
      await world.establish(byNic(set.nodes()), web);
      expect(toMachines(writes()).sort()).toEqual(
        [0, 1].map((n) => `PUT virtualMachineScaleSets/pool/virtualMachines/${n}`),
      );
      expect(await reached(world, web)).toEqual(addressesOf(set.nodes()));
      expect(await warningsOf(world, cluster())).toEqual([
        expect.stringContaining(`its upgrade policy is ${upgradePolicy}`),
      ]);
      expect(world.azure.world.disruptions).toEqual([]);
    }),
  );

  test(
    "a sweep at rest reads no single node, and an edit of a Service reads no machine",
    story(async (world) => {
      grant(world, "nodes");
      const nodes = [...(await addVms(world, 6)).nodes, ...(await addScaleSet(world, "pool", { capacity: 6 })).nodes()];
      await world.establish(byNic(nodes), web);
      await pass(2 * sweepEveryMs);
      let requests = world.azure.record();
      await pass(sweepEveryMs);
      const paths = () => requests().map(({ method, path }) => `${method} ${path.split("/").slice(7).join("/")}`);
      expect(
        toMachines(paths())
          .map((path) => path.toLowerCase())
          .sort(),
      ).toEqual(["get virtualmachines", "get virtualmachinescalesets"]);

      world.sweeps = false;
      requests = world.azure.record();
      await world.establish(service("web", { "azure-load-balancer-tcp-idle-timeout": "9" }));
      expect(toMachines(paths())).toEqual([]);
    }),
  );

  test(
    "NICs that share a pool join a second one with one write each, though each write moves the others' etags",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 12);
      await world.establish(byNic(nodes), web);
      const writes = world.azure.recordWrites();
      await world.establish(inner);
      expect(toMachines(writes())).toHaveLength(12);
      expect(await reached(world, inner)).toEqual(addressesOf(nodes));
    }),
  );

  test(
    "a node that leaves the list leaves the pool, and a member that never was a node stays",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 2);
      const set = await addScaleSet(world, "pool");
      await world.establish(byNic([...nodes, ...set.nodes()]), web);
      const other = await addVm(world, "other", { pools: [poolId()] });
      const staying = [nodes[0], set.nodes()[0]];
      await world.setNodes(cluster(), staying);
      await world.ready(cluster());
      expect(await reached(world, web)).toEqual(addressesOf([...staying, ...other.nodes]));
    }),
  );

  test(
    "when every node is replaced at once, the old ones serve until a new one has joined",
    story(async (world) => {
      const { listed, spare } = await establishWithSpareVms(world, 2, web);
      const outage = world.azure.fault("PUT", "vm[23]-nic$", refusal(500, "InternalServerError"));
      await world.setNodes(cluster(), spare);
      await pass(5 * minute);
      expect(await reached(world, web)).toEqual(addressesOf(listed));
      outage.clear();
      await world.ready(cluster());
      expect(await reached(world, web)).toEqual(addressesOf(spare));
    }),
  );

  test(
    "a load balancer that cannot be made keeps no node out of the other",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 2);
      world.azure.fault("PUT", "shop-internal$", refusal(500, "InternalServerError"));
      await world.apply(byNic(nodes), web, inner);
      await world.ready(web);
      expect(await reached(world, web)).toEqual(addressesOf(nodes));
    }),
  );

  test(
    "a Service that moves to a new internal load balancer without floating IP gets its nodes",
    story(async (world) => {
      grant(world, "nodes");
      const nodes = [...(await addVms(world, 1)).nodes, ...(await addScaleSet(world, "pool")).nodes()];
      await world.establish(byNic(nodes), web);
      const moved = service("web", { ...INTERNAL, ...NO_FLOATING_IP });
      await world.establish(moved);
      expect(await reached(world, moved)).toEqual(addressesOf(nodes));
    }),
  );

  test(
    "a list without providerIDs, as an earlier bridge sends, takes no node out",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 3);
      await world.establish(byNic(nodes.slice(0, 2)), web);
      const bare = nodes.map(({ name, address }) => ({ name, address }));
      await world.setNodes(cluster(), bare);
      const { status } = await world.reaches(cluster(), { status: "False", reason: "NodesMissing" });
      expect(status.causes[0].message).toMatch(/vm2 .* has no providerID; upgrade the bridge/);
      await world.apply(byNic(bare.slice(0, 2)));
      await world.ready(cluster());
      expect(await reached(world, web)).toEqual(addressesOf(nodes.slice(0, 2)));
    }),
  );

  test(
    "a machine that someone takes out is put back",
    story(async (world) => {
      grant(world, "nodes");
      const { vms, nodes } = await addVms(world, 2);
      await world.establish(byNic(nodes), web);
      await world.azure.edit(vms[0].nicId, ({ properties }) => {
        properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = [];
      });
      await world.eventually(async () => expect(await reached(world, web)).toEqual(addressesOf(nodes)));
    }),
  );

  test(
    "no node joins before the security rules name it",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 3);
      await world.establish(byNic(nodes.slice(0, 2)), vault);
      const open = [{ from: "10.1.32.7", to: await world.addressOf(vault), port: 8200 }];
      const breaches = watchTraffic(world, { open, closed: [{ service: vault, from: sources.neighbour }] });
      await world.setNodes(cluster(), nodes.slice(1));
      await world.ready(cluster());
      const set = await addScaleSet(world, "pool");
      await world.setNodes(cluster(), [nodes[2], ...set.nodes()]);
      await world.ready(cluster());
      await set.scaleTo(3);
      expect(send(world, { ...open[0], from: sources.neighbour }).reached).toEqual([]);
      expect(send(world, open[0]).reached).toHaveLength(4);
      expect(breaches()).toEqual([]);
    }),
  );
});

describe("a machine that cannot join", () => {
  test(
    "one failed NIC holds up no other node, and is named",
    story(async (world) => {
      grant(world, "nodes");
      const { vms, nodes } = await addVms(world, 3);
      await world.azure.putFailing(vms[1].nicId, world.azure.get(vms[1].nicId), "broken");
      await world.apply(byNic(nodes), web);
      await world.ready(web);
      const { status } = await world.reaches(cluster(), { status: "False", reason: "NodesMissing" });
      expect(status.causes[0].message).toContain(`${vms[1].nicId} has failed`);
      expect(status.pools).toMatchObject([{ members: "nic", missingNodes: ["vm1"] }]);
      expect(await reached(world, web)).toEqual(addressesOf([nodes[0], nodes[2]]));

      await world.azure.put(vms[1].nicId, world.azure.get(vms[1].nicId));
      await world.ready(cluster());
      expect(await reached(world, web)).toEqual(addressesOf(nodes));
    }),
  );

  test.each([
    ["refuses", refusal(400, "Nope"), /Nope here/],
    ["keeps answering 500", refusal(500, "InternalServerError"), /InternalServerError/],
    ["fails", { type: "failOperation", message: "no luck" }, /no luck/],
  ])(
    "when Azure %s for one NIC and one instance, the others join, and those are tried ever more rarely",
    story(async (world, _, effect, said) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 3);
      const set = await addScaleSet(world, "pool");
      const faults = ["vm0-nic$", "pool/virtualMachines/0$"].map((path) => world.azure.fault("PUT", path, effect));
      await world.apply(byNic([...nodes.slice(0, 2), ...set.nodes()]), web);
      await world.ready(web);
      const { status } = await world.reaches(cluster(), { status: "False", reason: "AzureRefused" });
      expect(status.warnings.map(({ message }) => message)).toEqual([
        expect.stringMatching(said),
        expect.stringMatching(said),
      ]);

      const all = [...nodes, ...set.nodes()];
      await world.setNodes(cluster(), all);
      await world.eventually(async () => expect(await reached(world, web)).toContain(nodes[2].address), 2 * minute);
      await world.reaches(cluster(), { status: "False" });
      const states = world.follow(cluster());
      await pass(60 * minute);
      expect(faults[0].hits()).toBeLessThan(18);
      expect(states.map(({ status }) => status.conditions[0].status)).not.toContain("True");

      for (const fault of faults) fault.clear();
      await world.ready(cluster());
      expect([await reached(world, web), await warningsOf(world, cluster())]).toEqual([addressesOf(all), []]);
    }),
  );

  test(
    "a NIC that Trimtab's write left Failed is mended before it joins a second pool",
    story(async (world) => {
      grant(world, "nodes");
      const { vms, nodes } = await addVms(world, 2);
      const fault = world.azure.fault("PUT", "vm0-nic$", { type: "failOperation", message: "no luck" });
      await world.apply(byNic(nodes), web);
      await world.ready(web);
      await world.establish(inner);
      fault.clear();
      await world.ready(cluster());
      expect(world.azure.get(vms[0].nicId).properties.provisioningState).toBe("Succeeded");
      expect(await reached(world, inner)).toEqual(addressesOf(nodes));
    }),
  );

  test(
    "a NIC that is behind another internal load balancer still joins the public pool",
    story(async (world) => {
      grant(world, "nodes");
      const frontendIPConfigurations = [{ name: "fe", properties: { subnet: { id: ids.subnet } } }];
      const properties = { frontendIPConfigurations, backendAddressPools: [{ name: "api" }] };
      await world.azure.put(ids.edge, { location: "westeurope", sku: { name: "Standard" }, properties });
      const master = await addVm(world, "master", { pools: [poolId("api", ids.edge)] });
      const { nodes } = await addVms(world, 1);
      await world.establish(byNic(nodes), web, inner);
      await world.setNodes(cluster(), [...nodes, ...master.nodes]);
      await world.eventually(async () => expect(await reached(world, web)).toHaveLength(2));
      await world.reaches(cluster(), { status: "False", reason: "AzureRefused" });
      expect(await reached(world, inner)).toEqual(addressesOf(nodes));
    }),
  );

  test(
    "a NIC that Azure does not let leave holds up no deletion, and the Cluster says why the pool stays",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 2);
      await world.establish(byNic(nodes), web);
      const fault = world.azure.fault("PUT", "vm0-nic$", refusal(400, "Nope"));
      await world.delete(web);
      await world.gone(web);
      await pass(15 * minute);
      expect(await world.condition(cluster())).toMatchObject({ message: expect.stringContaining("Nope here") });
      fault.clear();
      await world.eventually(() => expect(world.azure.get(ids.public)).toBeUndefined(), 30 * minute);
    }),
  );

  test(
    "a scale set's model that Azure refuses holds up no instance, and is named",
    story(async (world) => {
      grant(world, "nodes");
      const set = await addScaleSet(world, "pool");
      world.azure.fault("PATCH", "pool$", refusal(400, "Nope"));
      await world.apply(byNic(set.nodes()), web);
      await world.ready(web);
      const { status } = await world.reaches(cluster(), { status: "False", reason: "AzureRefused" });
      expect(status.causes[0].message).toContain("Nope here");
      expect(await reached(world, web)).toEqual(addressesOf(set.nodes()));
    }),
  );

  test(
    "a node whose machine is gone is named, and the Cluster stays Ready",
    story(async (world) => {
      grant(world, "nodes");
      const set = await addScaleSet(world, "pool", { capacity: 3 });
      const nodes = set.nodes();
      await set.scaleTo(2);
      await world.establish(byNic(nodes), web);
      expect(await world.condition(cluster())).toMatchObject({
        reason: "NodesMissing",
        message: expect.stringContaining("does not exist"),
      });
    }),
  );

  test(
    "without the role the status names the right, and the Service is not Ready until it is given",
    story(async (world) => {
      const { nodes } = await addVms(world, 4);
      await world.apply(byNic(nodes), web);
      const { status } = await world.reaches(cluster(), { status: "False" });
      expect(status.causes[0].message).toMatch(/virtualMachines\/read.*networkInterfaces\/write.*TRIMTAB_NIC_POOLS/);
      await world.reaches(web, { status: "Unknown", reason: "Waiting" });
      grant(world, "nodes");
      await world.ready(cluster(), web);
      expect(await reached(world, web)).toEqual(addressesOf(nodes));
    }),
  );
});

describe("a change of the pool's type", () => {
  const reporting = { annotations: { "trimtab/drift": "report" } };

  test.each([{}, reporting])(
    "keeps all traffic flowing, there and back, and leaves one pool (%j)",
    story(async (world, metadata) => {
      grant(world, "nodes");
      const nodes = [...(await addVms(world, 2)).nodes, ...(await addScaleSet(world, "pool")).nodes()];
      const as = (type) => byNic(nodes, type, metadata);
      await world.establish(as(BY_IP), web, vault);
      const open = [
        { to: await world.addressOf(web) },
        { from: "10.1.32.7", to: await world.addressOf(vault), port: 8200 },
      ];
      const breaches = watchTraffic(world, { open, closed: [{ service: vault, from: sources.neighbour }] });
      world.azure.afterEveryWrite(() => expect(send(world, open[0]).reached).toHaveLength(4));
      for (const [type, name] of [
        [{}, "shop-nic"],
        [BY_IP, "shop"],
      ]) {
        await world.establish(as(type));
        expect([poolsIn(world), poolsIn(world, ids.internal)]).toEqual([{ [name]: 4 }, { [name]: 4 }]);
        const writes = world.azure.recordWrites();
        await pass(2 * sweepEveryMs);
        expect(writes()).toEqual([]);
        for (const one of [web, vault, cluster()])
          expect(await world.condition(one, "Drifted")).toMatchObject({ status: "False" });
      }
      expect([breaches(), namingPools(world), world.azure.world.disruptions]).toEqual([[], [], []]);
    }),
  );

  test(
    "to NICs waits until every node has a providerID",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 3);
      await world.establish(byNic(nodes, BY_IP), web);
      await world.apply(byNic([nodes[0], ...nodes.slice(1).map(({ name, address }) => ({ name, address }))]));
      const { status } = await world.reaches(cluster(), { status: "False", reason: "PoolMoveUnsafe" });
      expect(status.causes[0].message).toMatch(/vm1 and 1 more nodes would get no more traffic/);
      expect(await reached(world, web)).toEqual(addressesOf(nodes));
      await world.establish(byNic(nodes));
      expect(poolsIn(world)).toEqual({ "shop-nic": 3 });
    }),
  );

  test(
    "to addresses needs saying, since it costs the nodes their outbound access, and diff warns of that",
    story(async (world) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 2);
      await world.establish(byNic(nodes), web);
      const writes = world.azure.recordWrites();
      await world.apply(cluster({ nodes }));
      await world.reaches(cluster(), { status: "False", reason: "PoolMoveUnsafe" });
      expect(writes()).toEqual([]);

      const { body } = await world.http("POST", "/v1/diff", listOf(byNic(nodes, BY_IP)));
      expect(body.results[0].warnings).toMatchObject([
        { reason: "TrafficInterrupted", message: expect.stringContaining("outbound") },
      ]);
      const breaches = watchTraffic(world, { open: [{ to: await world.addressOf(web) }] });
      await world.establish(byNic(nodes, BY_IP));
      expect([poolsIn(world), breaches()]).toEqual([{ "shop-ip": 2 }, []]);
      await pass(2 * sweepEveryMs);
      expect(poolsIn(world)).toEqual({ "shop-ip": 2 });
    }),
  );

  test.each([
    ["without the role", (nodes) => nodes, "AzureUnreadable"],
    ["without providerIDs", (nodes) => nodes.map(({ name, address }) => ({ name, address })), "PoolMoveUnsafe"],
    ["without nodes", () => undefined, "PoolMoveUnsafe"],
  ])(
    "to NICs %s leaves the rules where they are",
    story(async (world, _, given, reason) => {
      const { nodes } = await addVms(world, 2);
      await world.establish(cluster({ nodes }), web);
      await world.apply(byNic(given(nodes)));
      await world.reaches(cluster(), { status: "False", reason });
      await pass(2 * sweepEveryMs);
      expect(await reached(world, web)).toEqual(addressesOf(nodes));
      await world.ready(web);

      await world.establish(cluster({ nodes }));
      expect(poolsIn(world)).toEqual({ shop: 2 });
    }),
  );
});

describe("a move to a pool of another name", () => {
  const direct = (name, nodePort, spec = {}) =>
    service(name, { ...INTERNAL, ...NO_FLOATING_IP }, { ports: [{ port: 80, nodePort }], ...spec });
  const recreated = [direct("db", 30080, { uid: "0f0f0f0f-1111-4222-8333-444444444444" })];
  const handedOver = [direct("db", 30090), direct("cache", 30080)];

  test.each([
    ["a new uid", recreated],
    ["another Service", handedOver],
  ])(
    "ends although a node port passes to %s",
    story(async (world, _, services) => {
      grant(world, "nodes");
      const { nodes } = await addVms(world, 2);
      await world.establish(byNic(nodes), direct("db", 30080));
      await world.establish(byNic(nodes, { backendPoolName: "second" }), ...services);
      expect(poolsIn(world, ids.internal)).toEqual({ second: 2 });
      for (const one of services) expect(await reached(world, one)).toEqual(addressesOf(nodes));
    }),
  );
});

describe("outbound access", () => {
  const editSubnet = (world, settings) =>
    world.azure.edit(ids.network, ({ properties }) => Object.assign(properties.subnets[0].properties, settings));

  test(
    "nodes in a pool by IP address, in a subnet without default access, get a warning until it has a NAT gateway",
    story(async (world) => {
      await world.establish(cluster(), web);
      expect(await warningsOf(world, cluster())).toEqual([]);
      await editSubnet(world, { defaultOutboundAccess: false });
      const warned = [expect.stringMatching(/subnet nodes cannot reach the internet.*NAT gateway/)];
      await world.eventually(async () => expect(await warningsOf(world, cluster())).toEqual(warned));
      await world.establish(inner);
      expect(await warningsOf(world, cluster())).toEqual(warned);

      const id = ids.network.replace(/virtualNetworks.*/, "natGateways/nat");
      await world.azure.put(id, { location: "westeurope", sku: { name: "Standard" } });
      await editSubnet(world, { natGateway: { id } });
      await world.eventually(async () => expect(await warningsOf(world, cluster())).toEqual([]));
    }),
  );

  test(
    "an outbound rule on a pool by IP address gets a warning",
    story(async (world) => {
      await world.establish(cluster({ disableOutboundSNAT: true }), web);
      await world.azure.edit(ids.public, ({ properties }) => {
        const frontendIPConfigurations = [{ id: properties.frontendIPConfigurations[0].id }];
        const rule = { protocol: "All", backendAddressPool: { id: poolId() }, frontendIPConfigurations };
        properties.outboundRules = [{ name: "out", properties: rule }];
      });
      await world.eventually(async () =>
        expect(await warningsOf(world, cluster())).toEqual([
          expect.stringContaining("the outbound rule out names the pool shop"),
        ]),
      );
    }),
  );

  test(
    "NICs that are only behind an internal load balancer get a warning, which a public Service ends",
    story(async (world) => {
      grant(world, "nodes");
      await world.establish(byNic((await addVms(world, 2)).nodes), inner);
      expect(await warningsOf(world, cluster())).toEqual([expect.stringContaining("no default outbound access")]);
      await world.establish(web);
      await world.eventually(async () => expect(await warningsOf(world, cluster())).toEqual([]));
    }),
  );
});
