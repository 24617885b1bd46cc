// Random specs and random edits by another writer, with the simulator as the judge of every write.
import * as fc from "fast-check";
import { validate } from "../../../shared/app.ts";
import { controller } from "../../../shared/kinds/load-balancer/controller/index.ts";
import type { ArmClient } from "../../support/arm.ts";
import { networkId } from "../../support/arm.ts";
import { aBalancer, aProbe, aWireRule, namesOf } from "../../support/load-balancers.ts";
import { planRig, simulatedAzure } from "../../support/plan-rig.ts";
import { startArm } from "../../support/simulator.ts";

let world: Awaited<ReturnType<typeof startArm>>;
let arm: ArmClient;
let runs = 0;

beforeAll(async () => {
  world = await startArm();
  ({ arm } = world);
  await arm.settings({ operationMs: 0 });
  await arm.seedNetwork("shop", { vnetName: "vnet" });
});
afterAll(() => world.stop());

const subnetId = networkId("shop", "virtualNetworks/vnet/subnets/nodes");
const some = (...names) => fc.shuffledSubarray(names, { minLength: 1 });
const port = fc.integer({ min: 80, max: 84 });

const specs = fc
  .record({ frontends: some("a", "b"), pools: some("c", "d"), probes: some("e", "f") })
  .chain(({ frontends, pools, probes }) => {
    const wiring = {
      frontend: fc.constantFrom(...frontends),
      protocol: fc.constantFrom("Tcp", "Udp"),
      frontendPort: port,
      backendPort: port,
    };
    const rule = fc.record({
      ...wiring,
      name: fc.constantFrom("g", "h", "i"),
      pool: fc.constantFrom(...pools, undefined),
      probe: fc.constantFrom(...probes, undefined),
      enableFloatingIP: fc.constantFrom(true, undefined),
      idleTimeoutInMinutes: fc.constantFrom(30, undefined),
    });
    const pool = (name) =>
      fc.subarray([1, 2]).map((lasts) => ({
        name,
        loadBalancerBackendAddresses: lasts.map((last) => ({ name: `vm${last}`, ipAddress: `10.1.9.${last}` })),
      }));
    return fc.record({
      tags: fc.constantFrom(undefined, { team: "web" }, { owner: "shop" }),
      frontendIPConfigurations: fc.constant(frontends.map((name) => ({ name, subnetId }))),
      backendAddressPools: fc.tuple(...pools.map(pool)),
      probes: fc.tuple(...probes.map((name) => port.map((number) => aProbe(name, number)))),
      loadBalancingRules: fc.uniqueArray(rule, { selector: ({ name }) => name, maxLength: 3 }),
      inboundNatRules: fc.array(fc.record({ ...wiring, name: fc.constant("j") }), { maxLength: 1 }),
    });
  })
  .filter((spec) => validate(aBalancer(spec), { strict: true }).allowed);

const turns = fc.record({ spec: specs, force: fc.boolean(), theirPort: fc.option(port), dropsOurs: fc.boolean() });

/** The other writer's edit may be refused, and then has not happened. */
async function meddle(id, { theirPort, dropsOurs }) {
  const change = ({ properties: live }) => {
    if (dropsOurs) live.loadBalancingRules = live.loadBalancingRules.filter(({ name }) => name.startsWith("theirs"));
    const [frontend, pool, probe] = [live.frontendIPConfigurations, live.backendAddressPools, live.probes].map(
      (list) => list[0]?.name,
    );
    if (!theirPort) return;
    const rule = aWireRule(id, `theirs${theirPort}`, theirPort, { frontend, pool, probe });
    live.loadBalancingRules.push({ ...rule, properties: { ...rule.properties, enableFloatingIP: true } });
  };
  await arm.edit(id, change).catch((error) => expect(error.status).toBe(400));
}

const theirRules = (body) => namesOf(body?.properties.loadBalancingRules).filter((name) => name.startsWith("theirs"));

/** Plans and writes until nothing is left. A write that the simulator refuses throws. */
async function settle(id, rig) {
  const before = theirRules(await arm.get(id));
  let writes = 0;
  const { outcomes } = await rig.converge({}, async () => {
    expect(theirRules(await arm.get(id))).toEqual(before);
    expect(++writes).toBeLessThan(6);
  });
  return { ...outcomes.get("root"), body: await arm.get(id) };
}

test("every write is accepted, the planner comes to rest, and the other writer loses nothing", async () => {
  const property = fc.asyncProperty(fc.array(turns, { minLength: 2, maxLength: 4 }), async (story) => {
    const name = `lb${runs++}`;
    const id = networkId("shop", `loadBalancers/${name}`);
    const rig = planRig(controller, undefined, simulatedAzure(world));
    for (const { spec, force, ...edits } of story) {
      rig.edit(aBalancer(spec, { name }), { force });
      const { state, body } = await settle(id, rig);
      if (state === "ready") {
        const ours = body.properties.loadBalancingRules.filter((rule) => !rule.name.startsWith("theirs"));
        const ports = (rules) =>
          rules
            .map(({ name, properties, frontendPort }) => `${name} ${frontendPort ?? properties.frontendPort}`)
            .sort();
        expect(ports(ours)).toEqual(ports(spec.loadBalancingRules));
      } else expect(state).toBe("blocked");
      await meddle(id, edits);
    }
    rig.edit(rig.root.lastGood, { goal: "absent" });
    const { body } = await settle(id, rig);
    expect(namesOf(body?.properties.loadBalancingRules)).toEqual(theirRules(body));
    expect(body === undefined).toBe(theirRules(body).length === 0);
  });
  await fc.assert(property, { seed: 4, numRuns: 15 });
});
