// Status tells the truth: nothing is healthy on the strength of a failed check, and an error shows until it is gone.
import { readFileSync } from "node:fs";
import { aRule } from "../support/load-balancers.ts";
import { refusal } from "./azure.ts";
import { send } from "./packets.ts";
import {
  balancer,
  cluster,
  conditionOf,
  INTERNAL,
  ids,
  masterPool,
  NO_FLOATING_IP,
  nodes,
  pathOf,
  service,
} from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, sweepEveryMs, type World } from "./world.ts";

const web = service("web");

describe("an error that is being retried stays in the status until it is gone", () => {
  const answers500 = refusal(500, "InternalServerError");
  const failsLater = { type: "failOperation", code: "InternalServerError", message: "InternalServerError here" };

  test.each([
    ["every PUT of a Service's public IP answers 500", web, "/publicIPAddresses/", answers500],
    ["every PUT of the security group answers 500", web, "/networkSecurityGroups/", answers500],
    ["every operation on a LoadBalancer fails", balancer(), "/loadBalancers/", failsLater],
    ["every PUT of a master's NIC answers 500", masterPool(), "/networkInterfaces/", answers500],
  ])(
    "when %s",
    story(async (world, _, manifest, pathPattern, effect) => {
      await world.establish(cluster());
      const fault = world.azure.fault("PUT", pathPattern, effect);
      const states = world.follow(manifest);
      await world.apply(manifest);
      await world.reaches(manifest, { status: "Unknown", reason: "Retrying" }, 5 * minute);
      await pass(15 * minute);

      const conditions = states.map((state) => conditionOf(state, "Ready"));
      const since = conditions.slice(conditions.findIndex((ready) => ready?.reason === "Retrying"));
      const showsError = ({ status, reason, message }) =>
        status === "Unknown" && reason === "Retrying" && message.includes("InternalServerError");
      expect(since.filter((ready) => !showsError(ready))).toEqual([]);

      fault.clear();
      await world.ready(manifest);
      expect(JSON.stringify((await world.get(manifest)).status)).not.toContain("InternalServerError");
    }),
  );
});

describe.each([
  [403, "AuthorizationFailed"],
  [500, "InternalServerError"],
])("when ARM answers %i to every read", (status, code) => {
  const overview = async ({ http }: World) => (await http("GET", "/v1/status")).body;

  /** Lets one sweep succeed, and two fail. */
  async function loseSight(world: World, ...manifests) {
    await world.establish(...manifests);
    await pass(2 * sweepEveryMs - (Date.now() % sweepEveryMs) + minute);
    const before = await overview(world);
    const fault = world.azure.fault("GET", "", refusal(status, code));
    await pass(2 * sweepEveryMs);
    return { before, fault };
  }

  test(
    "lastSweep stays at the last sweep that worked, and the failures are counted",
    story(async (world) => {
      const { before, fault } = await loseSight(world, cluster(), web);
      const during = await overview(world);
      expect(during.lastSweep).toBe(before.lastSweep);
      expect(during.sweepFailures).toBeGreaterThan(0);
      // The timer still runs, so the next sweep is not overdue any sooner.
      expect(Date.parse(during.sweepOverdueAt)).toBeGreaterThan(Date.parse(before.sweepOverdueAt));
      expect(Date.parse(before.sweepOverdueAt) - Date.parse(before.lastSweep)).toBeGreaterThan(15 * 60_000);
      expect(Date.parse(before.sweepOverdueAt) - Date.parse(before.lastSweep)).toBeLessThanOrEqual(20 * 60_000);

      fault.clear();
      await pass(3 * sweepEveryMs);
      const after = await overview(world);
      expect(Date.parse(after.lastSweep)).toBeGreaterThan(Date.parse(before.lastSweep));
      expect(after.sweepFailures ?? 0).toBe(0);
    }),
  );

  test(
    "no object of any kind is shown as Ready or as free of drift, until Azure can be read again",
    story(async (world) => {
      const manifests = [cluster(), web, balancer(), masterPool()];
      const { fault } = await loseSight(world, ...manifests);
      for (const manifest of manifests) {
        expect(await world.condition(manifest, "Drifted")).toMatchObject({
          status: "Unknown",
          reason: "AzureUnreadable",
        });
        expect(await world.condition(manifest)).toMatchObject({ status: "Unknown" });
      }

      const writes = world.azure.recordWrites();
      fault.clear();
      await world.ready(...manifests);
      for (const manifest of manifests)
        expect(await world.condition(manifest, "Drifted")).toMatchObject({ status: "False" });
      expect(writes()).toEqual([]);
    }),
  );

  test(
    "the log has an event that one of the deployment's alerts looks for",
    story(async (world) => {
      await loseSight(world, cluster(), web);
      const alerts = readFileSync("infra/azure/modules/monitoring.bicep", "utf8");
      expect(alerts).toContain("event: 'sweep-failed'");
      expect(world.log.map(({ event }) => event)).toContain("sweep-failed");
    }),
  );
});

test(
  "a Service's new generation is not Ready while its rules are missing, even if its Cluster is being edited",
  story(async (world) => {
    await world.establish(cluster(), web);
    await world.azure.edit(ids.public, ({ properties }) => properties.loadBalancingRules.splice(0));
    // The annotation makes a new generation that asks for no write, as an edit that is taken back does.
    const annotated = {
      ...web,
      metadata: { ...web.metadata, annotations: { ...web.metadata.annotations, "trimtab/drift": "repair" } },
    };
    await world.apply(cluster({ tags: { tier: "blue" } }), annotated);
    await world.eventually(async () => expect((await world.get(web)).status.observedGeneration).toBe(2));
    expect(await world.condition(web)).toMatchObject({ status: "Unknown", reason: "Reconciling" });
    await world.ready(web);
    expect(send(world, { to: await world.addressOf(web) }).reached).not.toEqual([]);
  }),
);

test(
  "a rule that someone deletes during an edit of the Cluster shows as drift, and its repair is in the history",
  story(async (world) => {
    await world.establish(cluster(), web);
    const outage = world.azure.fault("PUT", "publicIPAddresses", refusal(500, "InternalServerError"));
    await world.apply(cluster({ tags: { tier: "blue" } }));
    await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
    const states = world.follow(web);
    await world.azure.edit(ids.securityGroup, ({ properties }) => properties.securityRules.splice(0));
    await pass(sweepEveryMs + minute);
    outage.clear();
    await world.ready(cluster(), web);
    expect(states.map((state) => conditionOf(state, "Drifted").reason)).toContain("Repairing");
    const { body } = await world.http("GET", `${pathOf(web)}/history`);
    expect(body.entries).toMatchObject([{ action: "repaired", changes: [{ action: "create" }] }]);
  }),
);

test.each([
  ["nodes", { nodes: nodes(20) }],
  ["pool", { backendPoolName: "second" }],
  ["probe mode", { clusterServiceLoadBalancerHealthProbeMode: "shared" }],
])(
  "an edit of the Cluster's %s is not a Service's drift",
  story(async (world, _, edit) => {
    const direct = service("direct", NO_FLOATING_IP);
    await world.establish(cluster(), direct);
    await world.establish(cluster(edit));
    expect((await world.http("GET", `${pathOf(direct)}/history`)).body.entries).toEqual([]);
  }),
);

describe("when a short suspension ends", () => {
  const orders = service("orders", INTERNAL);
  const members = [{ name: "web-0", ipAddress: "10.1.9.4" }];
  const grown = balancer({
    backendAddressPools: [{ name: "web", virtualNetworkId: ids.network, loadBalancerBackendAddresses: members }],
    loadBalancingRules: [aRule("http", 80), aRule("https", 443)],
  });

  test.each([
    ["a Cluster", [cluster(), web, orders], cluster({ nodes: nodes(7), disableOutboundSNAT: true })],
    ["a Service", [cluster(), web], service("web", {}, { ports: [81] })],
    ["a LoadBalancer", [balancer()], grown],
    ["a MasterPool", [masterPool({ count: 3 })], masterPool({ count: 3, vmSize: "Standard_D8s_v5" })],
  ])(
    "%s goes on with its own half-written edit",
    story(async (world, _, manifests, edited) => {
      await world.establish(...manifests);
      const writes = world.azure.recordWrites();
      await world.apply(edited);
      await world.eventually(() => expect(writes()).not.toEqual([]));
      await world.post(edited, "suspend", { reason: "a quick look", seconds: 5 });
      await world.ready(edited, ...manifests);
      await world.idle();
      for (const manifest of manifests) expect(await world.condition(manifest, "Suspended")).toBeUndefined();
    }),
  );

  test(
    "what someone changed by hand meanwhile is still not undone",
    story(async (world) => {
      await world.establish(cluster(), web);
      await world.post(cluster(), "suspend", { reason: "a quick look", seconds: 5 });
      await world.azure.edit(ids.securityGroup, ({ properties }) => properties.securityRules.splice(0));
      await pass(2 * sweepEveryMs);
      expect(send(world, { to: await world.addressOf(web) }).fate).toBe("denied");
      expect(await world.condition(web, "Suspended")).toMatchObject({ status: "True" });
    }),
  );
});

describe("a mistake in a planner is an internal error, logged with its stack and backed off", () => {
  test.each([
    ["a LoadBalancer", [balancer()], balancer({ loadBalancingRules: [aRule("http", 81)] })],
    ["a Service", [cluster(), web], service("web", {}, { ports: [81] })],
    ["a MasterPool", [masterPool()], masterPool({ customVMTags: { team: "blue" } })],
  ])(
    "for %s",
    story(async (world, _, manifests, edited) => {
      await world.establish(...manifests);
      let attempts = 0;
      world.beforePlanning = () => {
        attempts++;
        throw new TypeError("a mistake");
      };
      await world.apply(edited);
      await pass(30 * minute);
      expect(await world.condition(edited)).toMatchObject({ reason: "InternalError" });
      expect(world.log.map(({ stack }) => stack)).toContainEqual(expect.stringMatching(/TypeError: a mistake\n\s+at /));

      // Each of the hour's twelve sweeps may try too.
      attempts = 0;
      await pass(60 * minute);
      expect(attempts).toBeLessThanOrEqual(30);

      world.beforePlanning = () => {};
      await world.reaches(edited, { status: "True" }, 60 * minute);
    }),
  );
});

describe("an object does not stay Ready when what it stands on is deleted", () => {
  const withoutGroup = ({ properties }) => delete properties.subnets[0].properties.networkSecurityGroup;

  test.each([
    ["a resource event", true, minute],
    ["the sweep", false, sweepEveryMs + minute],
  ])(
    "a Cluster's network, as found by %s",
    story(async (world, _, events, withinMs) => {
      world.events = events;
      await world.establish(cluster());
      await world.azure.delete(ids.network);
      await world.reaches(cluster(), { status: "False", reason: "NetworkNotFound" }, withinMs);
    }),
  );

  test(
    "a Service's security group",
    story(async (world) => {
      await world.establish(cluster(), web);
      await world.azure.edit(ids.network, withoutGroup);
      await world.azure.delete(ids.securityGroup);
      await world.reaches(web, { status: "False", reason: "SecurityGroupNotFound" }, minute);
    }),
  );
});

test(
  "a Cluster may be applied before its network, which is missed once a Service needs it",
  story(async (world) => {
    const early = cluster({ vnetName: "misspelt" });
    await world.establish(early);
    await world.apply(service("web"));
    await world.reaches(early, { status: "False", reason: "NetworkNotFound" }, minute);
  }),
);
