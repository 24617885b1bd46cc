// An edit of a Cluster that is taken back restores what it removed, and repairs nothing that a Service only reports.

import { cluster, ids, service } from "./shop.ts";
import { story, type World } from "./world.ts";

const web = service("web");
const api = service("api", {}, { ports: [81] });
const reporting = (spec = {}) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
const balancerIn = ({ azure }: World) => azure.get(ids.public).properties;

/** Applies `next` just before Trimtab's next write to the load balancer that `isLast` selects. */
async function overtake(world: World, first, next, isLast = (_properties) => true): Promise<void> {
  let isApplied = false;
  world.azure.intercept = async ({ method, path, body }, send) => {
    if (!isApplied && method === "PUT" && path.endsWith("/loadBalancers/shop") && isLast(JSON.parse(body).properties)) {
      isApplied = true;
      await world.apply(next);
    }
    return send();
  };
  await world.apply(first);
  await world.eventually(() => expect(isApplied).toBe(true));
  await world.ready(next);
  await world.idle();
}

test(
  "a rule that someone deleted stays deleted",
  story(async (world) => {
    await world.establish(reporting(), web, api);
    await world.azure.edit(ids.public, ({ properties }) => {
      properties.loadBalancingRules = properties.loadBalancingRules.filter(
        (rule) => rule.properties.frontendPort === 81,
      );
    });
    await overtake(world, reporting({ disableOutboundSNAT: true }), reporting());
    expect(balancerIn(world).loadBalancingRules).toMatchObject([
      { properties: { frontendPort: 81, disableOutboundSnat: false } },
    ]);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True", reason: "Reported" });
  }),
);

test.each([
  ["as it was", 10256],
  ["with another port", 10257],
])(
  "a probe that the edit removed comes back %s",
  story(async (world, _, port) => {
    const probing = (mode: string, probePort = 10256) =>
      reporting({
        clusterServiceLoadBalancerHealthProbeMode: mode,
        clusterServiceSharedLoadBalancerHealthProbePort: probePort,
      });
    await world.establish(probing("shared"), web);
    const [{ name }] = balancerIn(world).probes;
    const removesIt = ({ probes }) => probes.every((probe) => probe.name !== name);
    await overtake(world, probing("servicenodeport"), probing("shared", port), removesIt);
    expect(balancerIn(world).probes).toMatchObject([{ name, properties: { port } }]);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "False" });
  }),
);
