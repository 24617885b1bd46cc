// A Cluster's edit fills the pools that it moves Services to, and does not wait for one that nobody is going to create.

import { refusal } from "./azure.ts";
import { cluster, ids, nodes, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const web = service("web");
const reporting = (spec = {}) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
const poolsIn = ({ azure }: World) => azure.get(ids.public).properties.backendAddressPools;

test.each([
  ["is suspended", cluster, (world: World) => world.post(web, "suspend", { reason: "an incident" })],
  ["only reports drift", reporting, () => {}],
])(
  "a Cluster's edit ends although someone has deleted the pool of a Service that %s",
  story(async (world, _, shop, hold) => {
    await world.establish(shop(), web);
    await hold(world);
    const balancer = world.azure.get(ids.public);
    const properties = { ...balancer.properties, backendAddressPools: [], loadBalancingRules: [] };
    await world.azure.put(ids.public, { ...balancer, properties });
    await world.establish(shop({ nodes: nodes(20) }));
    expect(poolsIn(world)).toEqual([]);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True" });
  }),
);

test(
  "a Cluster's move to another pool ends while a Service is suspended, which follows once it is resumed",
  story(async (world) => {
    await world.establish(cluster(), web);
    await world.post(web, "suspend", { reason: "an incident" });
    await world.establish(cluster({ backendPoolName: "second" }));
    await world.post(web, "resume");
    await world.eventually(() => expect(poolsIn(world)).toMatchObject([{ name: "second" }]));
  }),
);

test(
  "a Service that only reports drift moves to the Cluster's new pool once that has the nodes",
  story(async (world) => {
    await world.establish(reporting(), web);
    const served = new Set<number>();
    world.azure.afterEveryWrite(() => {
      const [rule] = world.azure.get(ids.public).properties.loadBalancingRules;
      const pool = poolsIn(world).find(({ id }) => id === rule.properties.backendAddressPool.id);
      served.add(pool.properties.loadBalancerBackendAddresses.length);
    });
    await world.establish(reporting({ backendPoolName: "second" }));
    expect([poolsIn(world), [...served]]).toMatchObject([[{ name: "second" }], [nodes(4).length]]);
  }),
);

test(
  "a Service's repair does not end while a suspension keeps its new pool empty",
  story(async (world) => {
    await world.establish(cluster(), web);
    const outage = world.azure.fault("PUT", "backendAddressPools", refusal(500, "InternalServerError"));
    await world.azure.delete(ids.public);
    await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
    await world.post(cluster(), "suspend", { reason: "an incident" });
    outage.clear();
    await pass(10 * minute);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True" });

    await world.post(cluster(), "resume");
    await world.eventually(async () => expect((await world.condition(web, "Drifted")).status).toBe("False"));
    expect(poolsIn(world)[0].properties.loadBalancerBackendAddresses).toHaveLength(nodes(4).length);
  }),
);

test(
  "a pool that a Service leaves while its last good spec is blocked is removed afterwards",
  story(async (world) => {
    const wide = service("web", {}, { ports: [80, 81] });
    await world.establish(cluster(), wide);
    const editRules = (edit) => {
      const balancer = world.azure.get(ids.public);
      const loadBalancingRules = edit(balancer.properties.loadBalancingRules);
      return world.azure.put(ids.public, { ...balancer, properties: { ...balancer.properties, loadBalancingRules } });
    };
    await editRules(([first, { properties }]) => [
      first,
      { name: "theirs", properties: { ...properties, backendAddressPool: undefined, probe: undefined } },
    ]);
    await world.reaches(wide, { status: "False", reason: "PortConflict" });
    await world.apply(cluster({ backendPoolName: "second" }));
    await pass(10 * minute);

    await editRules((rules) => rules.filter(({ name }) => name !== "theirs"));
    await world.ready(wide);
    await pass(10 * minute);
    expect(poolsIn(world).map(({ name }) => name)).toEqual(["second"]);
  }),
);
