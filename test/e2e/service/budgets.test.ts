// What the work costs in ARM requests, counted by the simulator with operations of 500 ms.
import { randomUUID } from "node:crypto";
import { clusterSite } from "../../support/cluster-site.ts";
import { aService, INTERNAL, stemOf } from "../../support/services.ts";
import { principals, startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;

const many = (count, annotations = {}) => Array.from({ length: count }, (_, at) => aService(`s${at}`, annotations));
const toBalancer = (requests) => requests.filter(({ path }) => /\/loadBalancers\/[^/]+$/.test(path.split("?")[0]));
const requests = async () => (await stack.arm.requests()).filter(({ principal }) => principal === principals.trimtab);

async function slowly(act) {
  await stack.idle();
  await stack.arm.clearRequests();
  await stack.arm.settings({ operationMs: 500 });
  await act();
  await stack.idle();
  await stack.arm.settings({ operationMs: 0 });
}

async function readyCount(site) {
  const ready = [];
  for (let link = `${site.clusterPath}/services`; link; ) {
    const page = await stack.get(link);
    ready.push(
      ...page.value.filter(({ status }) =>
        status.conditions.some((one) => one.type === "Ready" && one.status === "True"),
      ),
    );
    link = page.nextLink;
  }
  return ready.length;
}

beforeAll(async () => {
  stack = await startTestStack({ masters: false, settings: { TRIMTAB_QUEUE_ACCEPTS: "*:*" } });
  await stack.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => stack.stop());

describe("100 public Services", () => {
  let site: Awaited<ReturnType<typeof clusterSite>>;

  test("take one write each and three more", async () => {
    site = await clusterSite(stack);
    await slowly(() => site.apply([site.cluster(), ...many(100)]));
    expect(await readyCount(site)).toBe(100);
    expect(await site.writes()).toHaveLength(103);
    expect(toBalancer(await site.writes())).toHaveLength(1);
  });

  test("are swept in four reads and no write", async () => {
    await stack.arm.clearRequests();
    expect(await stack.sweep()).toMatchObject({ drifted: [], woken: [], failed: [] });
    expect((await requests()).map(({ method }) => method)).toEqual(["GET", "GET", "GET", "GET"]);
  });

  test("make a change to one of them cost what it costs alone", async () => {
    const alone = await clusterSite(stack);
    await alone.serve(aService("s7"));
    const costIn = async (where) => {
      await stack.idle();
      await stack.arm.clearRequests();
      await where.apply(aService("s7", { "azure-load-balancer-tcp-idle-timeout": "9" }));
      await stack.idle();
      return (await where.requests()).map(({ method, path }) => `${method} ${path.replaceAll(where.name, "")}`).sort();
    };
    const cost = await costIn(alone);
    expect(await costIn(site)).toEqual(cost);
    expect(cost.filter((line) => !line.startsWith("GET"))).toHaveLength(1);
  });
});

test("100 internal Services take two writes", async () => {
  const site = await clusterSite(stack);
  await slowly(() => site.apply([site.cluster(), ...many(100, INTERNAL)]));
  expect(await readyCount(site)).toBe(100);
  expect(await site.writes()).toHaveLength(2);
});

test("100 internal Services in 100 queue messages take at most 10 writes to the load balancer", async () => {
  const site = await clusterSite(stack);
  await stack.idle();
  const messages = many(100, INTERNAL).map((data) => {
    data.metadata.annotations["trimtab/cluster"] = site.name;
    return { body: { specversion: "1.0", id: randomUUID(), source: "tests", type: "trimtab.apply", data } };
  });
  await slowly(() => stack.bus.send("trimtab-requests", messages));
  expect(await readyCount(site)).toBe(100);
  expect((await site.writes()).length).toBeLessThanOrEqual(10);
});

test("one Service that Azure refuses does not keep 99 good ones waiting, and leaves no address behind", async () => {
  const site = await clusterSite(stack);
  const services = many(100);
  const refusal = { type: "refuse", status: 400, code: "RequestDisallowedByPolicy", message: "Not allowed." };
  await site.fault("loadBalancers", refusal, { bodyPattern: stemOf(services[41]) });
  await site.apply(services);
  const { status } = await stack.waitReady(site.path("s41"), "False");
  expect(status.causes).toMatchObject([{ reason: "AzureRefused", message: expect.stringContaining("Not allowed.") }]);
  await stack.until(async () => {
    expect(await readyCount(site)).toBe(99);
    expect(await site.ips()).toHaveLength(99);
    expect(await site.securityRules()).toHaveLength(99);
    return true;
  });
});
