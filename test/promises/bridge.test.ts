// Every call to the Function App is billed, so the bridge must be quiet at rest and still quick when there is work.
import { pollForMs } from "../../cli/bridge/schedule.ts";
import { refusal } from "./azure.ts";
import { startBridge, startKubernetes } from "./kubernetes.ts";
import { addScaleSet, addVm, byNic, grant, poolsIn } from "./machines.ts";
import { addressesOf, cluster, nodes, service, usersIp } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story } from "./world.ts";

// Jest's fake timers do not reach this module.
jest.mock("node:timers/promises", () => ({
  ...jest.requireActual("node:timers/promises"),
  setTimeout: (ms, _value, { signal } = {}) =>
    new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(signal.reason);
      const timer = setTimeout(resolve, ms);
      signal?.addEventListener("abort", () => reject(clearTimeout(timer)), { once: true });
    }),
}));

const web = service("web");
const misspelt = { "azure-load-balancer-tcp-idle-timeuot": "5" };
const invalid = { "azure-load-balancer-tcp-idle-timeout": "1" };
const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });

/** A story with a Cluster, three nodes and a bridge that has settled. */
const bridged = (tell) =>
  story(async (world, ...row) => {
    const kubernetes = startKubernetes();
    await world.establish(cluster({ nodes: undefined }));
    for (const node of nodes(4)) kubernetes.setNode(node);
    const bridge = startBridge(world, kubernetes);
    await pass(minute);
    /** Waits for `check`, looking every second. */
    async function within(ms: number, check: () => unknown) {
      for (const end = Date.now() + ms; !(await check()); await pass(second)) {
        if (Date.now() > end) throw new Error(`${check} is not so after ${ms} ms:\n${bridge.log.join("\n")}`);
      }
    }
    /** Changes things that mean nothing to the bridge for half an hour, and expects a call every five minutes. */
    async function expectIdle() {
      bridge.calls.length = 0;
      for (let beat = 0; beat < 30; beat++) {
        kubernetes.setNode(nodes(4)[0], { beat: String(beat) });
        kubernetes.apply(service("theirs", {}, { loadBalancerClass: "example.com/lb", ports: [1000 + beat] }));
        const own = kubernetes.service("web");
        if (own) kubernetes.apply(withMetadata(own, { annotations: { ...own.metadata.annotations, beat } }));
        await pass(minute);
      }
      const gaps = bridge.calls.slice(1).map(({ at }, index) => at - bridge.calls[index].at);
      expect(Math.min(...gaps)).toBeGreaterThanOrEqual(5 * minute);
      expect(bridge.calls.length).toBeGreaterThanOrEqual(5);
    }
    await tell({ world, kubernetes, bridge, within, expectIdle }, ...row);
    await bridge.stop();
  });

describe("an idle bridge makes one call in five minutes", () => {
  test(
    "with Services that are served, blocked, refused and suspended",
    bridged(async ({ world, kubernetes, within, expectIdle }) => {
      kubernetes.apply(web, service("paused"), service("refused", invalid));
      await within(2 * minute, () => kubernetes.addressOf("web") && kubernetes.addressOf("paused"));
      await world.post(service("paused"), "suspend", { reason: "a test" });
      kubernetes.apply(
        service("paused", {}, { ports: [81] }),
        service("rival", {}, { loadBalancerIP: kubernetes.addressOf("web") }),
      );
      await pass(minute);
      await expectIdle();
      expect(kubernetes.said("rival", "SyncLoadBalancerFailed")[0].message).toContain("PortConflict");
      expect(kubernetes.said("refused", "SyncLoadBalancerFailed")[0].message).toContain("idle-timeout");
      expect(kubernetes.said("paused", "Suspended")).not.toEqual([]);
    }),
  );

  test(
    "with more Services than a page holds",
    bridged(async ({ world, kubernetes, bridge }) => {
      world.sweeps = false;
      await world.post(cluster(), "suspend", { reason: "keeps this test quick" });
      kubernetes.apply(...Array.from({ length: 1001 }, (_, index) => service(`many-${index}`)));
      await pass(minute);
      bridge.calls.length = 0;
      await pass(10 * minute);
      expect(bridge.calls).toHaveLength(2);
      expect((await world.http("GET", "/v1/clusters/shop/snapshot")).body.services).toHaveLength(1001);
    }),
  );

  test(
    "with a Service that Azure never finishes",
    bridged(async ({ world, kubernetes, expectIdle }) => {
      world.azure.fault("PUT", "publicIPAddresses", { type: "holdOperation" });
      kubernetes.apply(web);
      await pass(pollForMs + minute);
      await expectIdle();
      expect((await world.condition(web)).status).toBe("Unknown");
    }),
  );

  test(
    "with a node list that Trimtab rejects",
    bridged(async ({ kubernetes, bridge, expectIdle }) => {
      bridge.intercept = (method) =>
        (method === "PUT" && { status: 422, body: { error: { message: "no" } } }) || undefined;
      kubernetes.setNode(nodes(9)[0]);
      await pass(minute);
      await expectIdle();
      expect(bridge.log).toContain("warning: no");
    }),
  );

  test(
    "when its Cluster is gone",
    bridged(async ({ world, bridge, expectIdle }) => {
      await world.delete(cluster());
      await pass(pollForMs + 6 * minute);
      await expectIdle();
      expect(bridge.log.at(-1)).toContain("has no Cluster named shop");
    }),
  );
});

describe("an address reaches the cluster within seconds of being ready", () => {
  test.each([0, 8])(
    "when Azure takes %d minutes longer than usual",
    bridged(async ({ world, kubernetes, within }, minutes) => {
      const fault = world.azure.fault("PUT", "publicIPAddresses", refusal(500, "InternalServerError"));
      setTimeout(fault.clear, minutes * minute);
      kubernetes.apply(web);
      await pass(minutes * minute);
      await within(2 * minute, async () => (await world.condition(web))?.status === "True");
      await within(3 * second, () => kubernetes.addressOf("web"));
      expect(kubernetes.addressOf("web")).toBe(await world.addressOf(web));
    }),
  );

  test(
    "when an edit is refused meanwhile",
    bridged(async ({ world, kubernetes, within }) => {
      kubernetes.apply(web);
      await pass(5 * second);
      kubernetes.apply(service("web", invalid));
      await within(2 * minute, async () => (await world.condition(web))?.status === "True");
      await within(3 * second, () => kubernetes.addressOf("web"));
    }),
  );

  test(
    "when the Service that held its port is deleted",
    bridged(async ({ world, kubernetes, within }) => {
      const loadBalancerIP = await usersIp(world.azure, "mine");
      const rival = service("rival", {}, { loadBalancerIP });
      kubernetes.apply(service("web", {}, { loadBalancerIP }));
      await within(2 * minute, () => kubernetes.addressOf("web"));
      kubernetes.apply(rival);
      await within(minute, () => kubernetes.said("rival", "SyncLoadBalancerFailed")[0]);
      kubernetes.delete("web");
      await within(2 * minute, async () => (await world.condition(rival)).status === "True");
      await within(3 * second, () => kubernetes.addressOf("rival"));
    }),
  );

  test(
    "when the API server refuses the first attempts to write it",
    bridged(async ({ kubernetes, within }) => {
      kubernetes.apply(web);
      await pass(5 * second);
      kubernetes.refusesPatches = true;
      await pass(3 * minute);
      kubernetes.refusesPatches = false;
      await within(3 * second, () => kubernetes.addressOf("web"));
    }),
  );
});

describe("the bridge repairs", () => {
  const storedNodes = async (world) => addressesOf((await world.get(cluster())).spec.nodes);

  test(
    "at once what changes in the cluster, each time",
    bridged(async ({ world, kubernetes, within }) => {
      kubernetes.apply(web);
      await pass(2 * minute);
      for (const index of [7, 8]) {
        kubernetes.apply({ ...web, status: { loadBalancer: {} } });
        kubernetes.setNode(nodes(index)[0]);
        await within(2 * second, () => kubernetes.addressOf("web"));
        await pass(second);
        expect(await storedNodes(world)).toContain(nodes(index)[0].address);
        await pass(minute);
      }
    }),
  );

  test(
    "within five minutes what is changed in Trimtab",
    bridged(async ({ world, kubernetes }) => {
      kubernetes.apply(web);
      await pass(2 * minute);
      await world.setNodes(cluster(), nodes(20));
      await world.http("DELETE", "/v1/clusters/shop/services/default/web?force=true");
      await world.gone(web);
      await pass(5 * minute);
      expect(await storedNodes(world)).toEqual(addressesOf(nodes(4)));
      await world.ready(web);
    }),
  );

  test(
    "a refusal once the settings allow the Service",
    bridged(async ({ world, kubernetes, within }) => {
      const { settings } = world.runtime;
      const scopes = settings.TRIMTAB_SCOPES;
      settings.TRIMTAB_SCOPES = `${scopes}/resourceGroups/shop`;
      try {
        kubernetes.apply(service("web", { "azure-load-balancer-resource-group": "masters" }));
        await within(minute, () => kubernetes.said("web", "SyncLoadBalancerFailed")[0]);
        await pass(minute);
      } finally {
        settings.TRIMTAB_SCOPES = scopes;
      }
      await within(7 * minute, () => kubernetes.addressOf("web"));
    }),
  );

  test(
    "what it could not send while Trimtab was away",
    bridged(async ({ kubernetes, bridge, within }) => {
      bridge.intercept = () => ({ status: 503 });
      await pass(pollForMs + 10 * minute);
      kubernetes.apply(web);
      await pass(minute);
      bridge.intercept = () => undefined;
      await within(16 * second, () => kubernetes.said("web", "EnsuringLoadBalancer")[0]);
    }),
  );
});

test(
  "a warning becomes one Event",
  bridged(async ({ kubernetes, bridge, world }) => {
    kubernetes.apply(service("web", misspelt));
    await pass(65 * minute);
    const another = startBridge(world, kubernetes);
    await pass(minute);
    await another.stop();
    expect(kubernetes.said("web", "CheckWarning")).toMatchObject([
      { type: "Warning", message: expect.stringContaining("timeuot") },
    ]);
    expect(bridge.log.filter((line) => line.includes("timeuot"))).toHaveLength(1);
  }),
);

test(
  "an earlier Trimtab is not taken for one that has no such Cluster",
  bridged(async ({ bridge }) => {
    bridge.intercept = (_, path) => ({ status: 404, body: { error: { message: `there is no route "${path}"` } } });
    await pass(5 * minute);
    expect(bridge.log.at(-1)).toContain("older than this bridge");
  }),
);

test(
  "a node joins a pool by NIC once it has a providerID, and the bridge is then idle",
  story(async (world) => {
    grant(world, "nodes");
    const [late] = (await addVm(world, "late")).nodes;
    const instances = (await addScaleSet(world, "pool")).nodes();
    const kubernetes = startKubernetes();
    await world.establish(byNic(undefined));
    for (const node of [...instances, { ...late, providerID: undefined }]) kubernetes.setNode(node);
    kubernetes.apply(web);
    const bridge = startBridge(world, kubernetes);
    await world.reaches(cluster(), { status: "False", reason: "NodesMissing" });
    expect(poolsIn(world)).toEqual({ shop: 2 });

    kubernetes.setNode(late);
    await world.ready(cluster());
    expect([(await world.get(cluster())).spec.nodes, poolsIn(world)]).toEqual([[late, ...instances], { shop: 3 }]);
    await pass(minute);
    bridge.calls.length = 0;
    await pass(10 * minute);
    expect(bridge.calls.map(({ method }) => method)).toEqual(["GET", "GET"]);
    await bridge.stop();
  }),
);
