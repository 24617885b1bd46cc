import { conditionOf } from "../../support/balancer-site.ts";
import { clusterSite } from "../../support/cluster-site.ts";
import { layOutAsProvider } from "../../support/provider-layout.ts";
import { fateOf } from "../../support/reachability.ts";
import { aService, stemOf } from "../../support/services.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;

const cases = ["tcp", "udp", "local-two-ports", "probe-http-default-path"];
const adopt = { adopt: true };

function expectAllDelivered(states, served) {
  for (const { service, address } of served) {
    const packets = service.spec.ports.map(({ port, protocol }) => ({
      port,
      protocol: protocol === "TCP" ? "Tcp" : "Udp",
    }));
    const fates = states.flatMap((state) => packets.map((packet) => fateOf(state, address, packet)));
    expect([service.metadata.name, ...new Set(fates)]).toEqual([service.metadata.name, "delivered"]);
  }
}

beforeAll(async () => {
  stack = await startTestStack({ masters: false });
  await stack.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => stack.stop());

test.each([
  ["current", "in-tree"],
  ["in-tree", "current"],
])("what the %s provider set up is taken over only when asked, and only as it stands", async (profile, other) => {
  const site = await clusterSite(stack, { clusterName: "kubernetes", profile: other });
  const served = await layOutAsProvider(site, stack.arm, profile, cases);
  const services = served.map(({ service }) => service);
  const [first] = served;

  expect(await site.stuck(first.service)).toMatchObject({
    reason: "NotAdopted",
    message: expect.stringContaining("--adopt"),
  });
  await site.remove(first.service);
  const { reason, message } = await site.stuck(first.service, adopt);
  expect(reason).toBe("AdoptionWouldChange");
  expect(message).toMatch(new RegExp(`probeThreshold .* the profile ${profile} matches`));
  await site.remove(first.service);
  expect(await site.writes()).toEqual([]);

  await site.serve(site.cluster({ profile }));
  const states = await site.during(async () => {
    await site.serve(services.slice(1), adopt);
    expect(JSON.stringify((await site.securityRules()).filter(({ name }) => !name.startsWith("trimtab_")))).toContain(
      first.address,
    );
    expect(await site.serve(services, adopt)).toEqual(served.map(({ address }) => address));
  });
  expectAllDelivered(states, served);
  expect((await site.writes()).filter(({ path }) => !path.includes("/networkSecurityGroups/"))).toEqual([]);
  expect((await site.securityRules()).filter(({ name }) => !name.startsWith("trimtab_"))).toEqual([]);

  await site.serve({
    ...first.service,
    spec: { ...first.service.spec, loadBalancerSourceRanges: ["198.51.100.0/24"] },
  });
  expect(await site.fate(first.address)).toBe("denied");
  await site.remove(first.service);
  expect(JSON.stringify(await site.resources())).not.toContain(stemOf(first.service));
});

test("new nodes get traffic after a move to a pool of addresses, which drops no packet and can be undone", async () => {
  const site = await clusterSite(stack, { clusterName: "kubernetes" });
  const served = await layOutAsProvider(site, stack.arm, "current", cases);
  await site.serve([...served.map(({ service }) => service), aService("new")], adopt);
  await stack.sweep();
  const cluster = await stack.get(site.clusterPath);
  expect(cluster.status.pools).toMatchObject([{ members: "nic", missingNodes: ["node-2"] }]);
  expect(conditionOf(cluster, "Ready")).toMatchObject({ status: "True", reason: "NodesMissing" });

  const layout = async () => {
    const { properties } = await stack.arm.get(site.id("loadBalancers/kubernetes"));
    const poolsOf = (rules) => [
      ...new Set(rules.map((rule) => rule.properties.backendAddressPool.id.split("/").at(-1))),
    ];
    const sizes = properties.backendAddressPools.map(({ name, properties }) => [
      name,
      (properties.backendIPConfigurations ?? properties.loadBalancerBackendAddresses).length,
    ]);
    return {
      inbound: poolsOf(properties.loadBalancingRules),
      outbound: poolsOf(properties.outboundRules),
      sizes: Object.fromEntries(sizes),
    };
  };
  const states = await site.during(async () => {
    await site.serve(site.cluster({ backendPoolName: "nodes" }));
    expect(await layout()).toEqual({
      inbound: ["nodes"],
      outbound: ["kubernetes"],
      sizes: { kubernetes: 2, nodes: 3 },
    });
    await site.serve(site.cluster());
    expect(await layout()).toEqual({ inbound: ["kubernetes"], outbound: ["kubernetes"], sizes: { kubernetes: 2 } });
  });
  expectAllDelivered(states, served);
});

test("the move waits while the rules are the nodes' only way out", async () => {
  const site = await clusterSite(stack, { clusterName: "kubernetes" });
  const [{ service }] = await layOutAsProvider(site, stack.arm, "current", ["tcp"], { outbound: false });
  await site.serve(service, adopt);
  await stack.arm.clearRequests();
  const condition = await site.stuck(site.cluster({ backendPoolName: "nodes" }));
  expect(condition).toMatchObject({ reason: "PoolMoveUnsafe", message: expect.stringContaining("outbound rule") });
  expect(await site.writes()).toEqual([]);
});
