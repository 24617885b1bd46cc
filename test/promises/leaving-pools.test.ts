// How machines leave a pool by NIC when something is in the way.
import { listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import { addScaleSet, addVms, byNic, establishWithSpareVms, grant, poolId } from "./machines.ts";
import { send, sources } from "./packets.ts";
import { addressesOf, cluster, INTERNAL, ids, nodes as nodesFrom, pathOf, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story, sweepEveryMs } from "./world.ts";

const web = service("web");
const inner = service("inner", INTERNAL, { ports: [{ port: 80, nodePort: 30081 }] });

const reached = async (world) => send(world, { from: sources.internet, to: await world.addressOf(web) }).reached.sort();

test(
  "a Cluster that only reports drift empties the pool of a deleted Service, and repairs nothing meanwhile",
  story(async (world) => {
    grant(world, "nodes");
    const { vms, nodes } = await addVms(world, 2);
    const set = await addScaleSet(world, "pool");
    const reporting = { annotations: { "trimtab/drift": "report" } };
    await world.establish(byNic([...nodes, ...set.nodes()], {}, reporting), web, inner);
    const fault = world.azure.fault("PUT", "vm0-nic$", refusal(400, "Nope"));
    await world.delete(inner);
    await world.gone(inner);
    await world.azure.edit(vms[0].nicId, ({ properties }) => {
      properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = [
        { id: poolId("shop", ids.internal) },
      ];
    });
    fault.clear();
    await world.eventually(() => expect(world.azure.get(ids.internal)).toBeUndefined(), 30 * minute);
    await pass(2 * sweepEveryMs);
    expect(await reached(world)).toEqual(addressesOf([nodes[1], ...set.nodes()]));
    expect((await world.get(cluster())).status.drift).toMatchObject([{ id: vms[0].nicId }]);
  }),
);

test(
  "an instance whose removal keeps failing is named, and is written until it has left",
  story(async (world) => {
    grant(world, "nodes");
    const nodes = (await addScaleSet(world, "pool")).nodes();
    await world.establish(byNic(nodes), web);
    const fault = world.azure.fault("PUT", "virtualMachines/0$", { type: "failOperation", message: "no luck" });
    await world.setNodes(cluster(), nodes.slice(1));
    await pass(30 * minute);
    expect((await world.get(cluster())).status.warnings).toMatchObject([
      { message: expect.stringMatching(/yet to leave.*no luck/) },
    ]);
    fault.clear();
    await world.ready(cluster());
    expect(await reached(world)).toEqual(addressesOf(nodes.slice(1)));
  }),
);

test.each([
  [1, "Succeeded"],
  [9, "Failed"],
])(
  "an instance that never joined, and whose removal fails up to %i times, ends as %s",
  story(async (world, times, provisioningState) => {
    grant(world, "nodes");
    const set = await addScaleSet(world, "pool");
    const nodes = set.nodes();
    const failing = { type: "failOperation", message: "no luck" };
    await world.establish(byNic(nodes.slice(1)), web);
    const fault = world.azure.fault("PUT", "virtualMachines/0$", failing, { times: times + 1 });
    world.azure.intercept = async ({ method, path }, go) => {
      if (method === "PUT" && path.endsWith("virtualMachines/0") && fault.hits() === 0)
        await world.setNodes(cluster(), nodes.slice(1));
      return go();
    };
    await world.setNodes(cluster(), nodes);
    await pass(30 * minute);
    await world.ready(cluster());
    expect(world.azure.get(`${set.id}/virtualMachines/0`).properties).toMatchObject({ provisioningState });
    expect(fault.hits()).toBeLessThan(4);
  }),
);

test.each([
  ["a NIC", "vm1-nic"],
  ["a scale set's model", "virtualMachineScaleSets/pool"],
])(
  "%s that a late write puts in the pool, after its node has left the list, is not forgotten",
  story(async (world, _, target) => {
    grant(world, "nodes");
    const { nodes } = await addVms(world, 2);
    const set = await addScaleSet(world, "pool");
    const staying = nodes.slice(0, 1);
    await world.establish(byNic(staying), web);
    let land: () => Promise<unknown>;
    world.azure.intercept = async ({ method, path }, go) => {
      if (land || method === "GET" || !path.endsWith(target)) return go();
      land = go;
      await world.setNodes(cluster(), staying);
      return { dropped: true };
    };
    await world.setNodes(cluster(), [...staying, ...(target === "vm1-nic" ? nodes.slice(1) : set.nodes())]);
    await pass(2 * minute);
    await land();
    await pass(15 * minute);
    expect(await reached(world)).toEqual(addressesOf(staying));
    await world.delete(web);
    await world.eventually(() => expect(world.azure.get(ids.public)).toBeUndefined());
    expect(JSON.stringify(world.azure.get(set.id))).not.toContain("backendAddressPools/");
  }),
);

test(
  "machines leave a load balancer that the removal of its last rule has left Failed, so that it can be deleted",
  story(async (world) => {
    grant(world, "nodes");
    await world.establish(byNic((await addVms(world, 2)).nodes), web);
    const fault = world.azure.fault("PUT", "/loadBalancers/", { type: "failOperation" }, { times: 1 });
    await world.delete(web);
    await world.eventually(() => expect(world.azure.get(ids.public)).toBeUndefined());
    expect(fault.hits()).toBe(1);
  }),
);

test(
  "one stale 404 of a new node's VM does not make the Cluster Ready without that node",
  story(async (world) => {
    const { spare } = await establishWithSpareVms(world, 1, web);
    const fault = world.azure.fault("GET", "virtualMachines/vm1$", refusal(404, "ResourceNotFound"), { times: 1 });
    const states = world.follow(cluster());
    await world.setNodes(cluster(), spare);
    await pass(3 * minute);
    expect(fault.hits()).toBe(1);
    expect(JSON.stringify(states)).not.toContain("does not exist");
    expect(await reached(world)).toEqual(addressesOf(spare));
  }),
);

test(
  "one stale 404 of an orphaned Service's load balancer does not leave its pool in a scale set's model",
  story(async (world) => {
    grant(world, "nodes");
    const { nodes } = await addVms(world, 1);
    const set = await addScaleSet(world, "pool");
    await world.establish(byNic([...nodes, ...set.nodes()]), web);
    await world.establish(byNic(nodes));
    await world.http("DELETE", `${pathOf(web)}?orphan=true`);
    await world.gone(web);
    await world.establish(byNic(nodes, { tags: { tier: "green" } }));
    const fault = world.azure.fault("GET", "loadBalancers/shop$", refusal(404, "ResourceNotFound"), { times: 1 });
    await world.establish(byNic(nodes, { tags: { tier: "blue" } }));
    expect(fault.hits()).toBe(1);

    await world.http("POST", "/v1/apply?adopt=true", listOf(web));
    await world.ready(web);
    await world.delete(web);
    await world.eventually(() => expect(world.azure.get(ids.public)).toBeUndefined());
  }),
);

test(
  "many listed nodes whose VMs are gone do not hold up a new node",
  story(async (world) => {
    const { listed, spare } = await establishWithSpareVms(world, 1, web);
    const gone = nodesFrom(100, 320).map((node) => ({ ...node, providerID: `${listed[0].providerID}-${node.name}` }));
    const writes = world.azure.recordWrites();
    await world.setNodes(cluster(), [...listed, ...spare, ...gone]);
    await pass(10 * second);
    expect(writes()).toEqual(["PUT networkInterfaces/vm1-nic"]);
  }),
);
