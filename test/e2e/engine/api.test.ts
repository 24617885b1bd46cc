import { randomBytes, randomUUID } from "node:crypto";
import { networkId } from "../../support/arm.ts";
import { aBalancer } from "../../support/load-balancers.ts";
import { clusterNamed, listOf, serviceIn, servicePath } from "../../support/objects.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;
let clusters = 0;

beforeAll(async () => {
  stack = await startTestStack();
});
afterAll(() => stack.stop());

async function aCluster() {
  const name = `api${++clusters}`;
  await stack.arm.seedNetwork(name);
  await stack.applyAndWait(clusterNamed(name));
  return name;
}

const statusOf = async (...call) => (await stack.api(...call)).status;

describe("apply", () => {
  test("stores nothing if one object is invalid, unless asked to store the rest", async () => {
    const cluster = await aCluster();
    const body = listOf(serviceIn(cluster, "good"), serviceIn(cluster, "bad", { port: 70_000 }));

    const refused = await stack.api("POST", "/v1/apply", body);
    expect(refused.status).toBe(422);
    expect(refused.body.results.map(({ allowed }) => allowed)).toEqual([true, false]);
    expect(refused.body.error).toMatchObject({ code: "Invalid", details: [{ target: "spec.ports[0].port" }] });
    expect(await statusOf("GET", servicePath(cluster, "good"))).toBe(404);

    expect(await statusOf("POST", "/v1/apply?partial=true", body)).toBe(202);
    await stack.waitReady(servicePath(cluster, "good"));
    expect(await statusOf("GET", servicePath(cluster, "bad"))).toBe(404);
  });

  test.each([
    ["a Service without a Cluster", () => ({ ...serviceIn("x", "a"), metadata: { name: "a" } }), /trimtab\/cluster/],
    ["a Service of a Cluster that is not stored", () => serviceIn("nowhere", "a"), /no Cluster named "nowhere"/],
    ["the same object twice", () => listOf(clusterNamed("twice"), clusterNamed("twice")), /twice; keep one/],
    [
      "a kind that is only checked",
      () => ({ apiVersion: "uniffle.apache.org/v1alpha1", kind: "RemoteShuffleService" }),
      /does not deploy/,
    ],
    ["a misspelt kind", () => ({ ...clusterNamed("a"), kind: "Clustr" }), /did you mean "Cluster"/],
    ["a name that is no name", () => clusterNamed("a' or '1"), /metadata.name/],
    [
      "a misspelt policy",
      () => ({ ...clusterNamed("a"), metadata: { name: "a", annotations: { "trimtab/deletoin": "protect" } } }),
      /did you mean "trimtab\/deletion"/,
    ],
  ])("refuses %s", async (_, body, message) => {
    const reply = await stack.api("POST", "/v1/apply", body());
    expect([reply.status, reply.body.error.message]).toEqual([422, expect.stringMatching(message)]);
  });

  test("keeps a large object whole, and refuses one that the store cannot hold", async () => {
    const cluster = await aCluster();
    const note = randomBytes(150_000).toString("base64");
    const [stored] = await stack.applyAndWait(serviceIn(cluster, "large", { annotations: { note } }));
    expect(stored.metadata.annotations.note).toBe(note);

    const annotations = Object.fromEntries([..."abcde"].map((key) => [key, randomBytes(150_000).toString("base64")]));
    const huge = { ...clusterNamed("huge"), metadata: { name: "huge", annotations } };
    expect((await stack.api("POST", "/v1/apply", huge)).body.error.message).toMatch(/too large/);
  });

  test("takes back what it serves, as no change", async () => {
    const cluster = await aCluster();
    const [service] = await stack.applyAndWait(serviceIn(cluster, "web"));
    const results = await stack.apply([await stack.get(`/v1/clusters/${cluster}`), service]);
    expect(results).toMatchObject([
      { action: "unchanged", generation: 1 },
      { action: "unchanged", generation: 1 },
    ]);
  });

  test("an edit that asks nothing of Azure is seen through all the same", async () => {
    const cluster = await aCluster();
    await stack.applyAndWait(serviceIn(cluster, "web"));
    const [edited] = await stack.applyAndWait(
      serviceIn(cluster, "web", { annotations: { "trimtab/drift": "report" } }),
    );
    expect(edited.status.observedGeneration).toBe(2);
  });

  test("ignores an older resourceVersion of the same object, also after its deletion", async () => {
    const cluster = await aCluster();
    const uid = randomUUID();
    const at = (resourceVersion, port) => serviceIn(cluster, "web", { uid, resourceVersion, port });
    await stack.applyAndWait(at("10", 80));
    expect(await stack.apply(at("9", 81))).toMatchObject([{ action: "stale", generation: 1 }]);

    await stack.api("POST", "/v1/delete", at("12", 80));
    await stack.waitGone(servicePath(cluster, "web"));
    expect(await stack.apply(at("11", 80))).toMatchObject([{ action: "stale" }]);
    expect(await statusOf("GET", servicePath(cluster, "web"))).toBe(404);
  });

  test("racing edits each get a generation of their own", async () => {
    const cluster = await aCluster();
    const results = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((port) => stack.apply(serviceIn(cluster, "web", { port }))),
    );
    const stored = results.flat().filter(({ action }) => action !== "stale");
    expect(new Set(stored.map(({ generation }) => generation)).size).toBe(stored.length);
    const { spec } = await stack.waitReady(servicePath(cluster, "web"));
    const balancer = await stack.arm.get(networkId(cluster, `loadBalancers/${cluster}`));
    expect(balancer.properties.loadBalancingRules.map((rule) => rule.properties.frontendPort)).toEqual([
      spec.ports[0].port,
    ]);
  });
});

describe("single objects", () => {
  test("have an ETag that edits move and status does not, and honour If-Match", async () => {
    const cluster = await aCluster();
    const path = servicePath(cluster, "web");
    const created = await stack.api("PUT", path, serviceIn(cluster, "web"));
    const etag = created.headers.get("etag");
    expect(created.status).toBe(202);
    await stack.waitReady(path);
    expect((await stack.api("GET", path)).headers.get("etag")).toBe(etag);

    const ifMatch = { headers: { "if-match": etag } };
    const edited = await stack.api("PUT", path, serviceIn(cluster, "web", { port: 81 }), ifMatch);
    expect([edited.status, edited.body.metadata.generation]).toEqual([202, 2]);
    expect(await statusOf("PUT", path, serviceIn(cluster, "web", { port: 82 }), ifMatch)).toBe(412);
    expect(await statusOf("DELETE", path, undefined, ifMatch)).toBe(412);
    expect((await stack.get(path)).spec.ports[0].port).toBe(81);
  });

  test("a Cluster goes only with or after its Services", async () => {
    const cluster = await aCluster();
    await stack.applyAndWait(serviceIn(cluster, "web"));
    const refused = await stack.api("DELETE", `/v1/clusters/${cluster}`);
    expect([refused.status, refused.body.error.message]).toEqual([409, expect.stringContaining("default/web")]);

    expect(await statusOf("POST", "/v1/delete", listOf(clusterNamed(cluster), serviceIn(cluster, "web")))).toBe(202);
    await stack.waitGone(`/v1/clusters/${cluster}`);
    expect(await stack.arm.list(networkId(cluster, "loadBalancers"))).toEqual([]);
    expect(await stack.arm.list(networkId(cluster, "publicIPAddresses"))).toEqual([]);

    const [again] = await stack.applyAndWait(clusterNamed(cluster));
    expect(again.metadata.generation).toBe(1);
  });

  test("lists come in pages", async () => {
    const cluster = await aCluster();
    await stack.apply(["a", "b", "c"].map((name) => serviceIn(cluster, name)));
    const first = await stack.get(`/v1/clusters/${cluster}/services?limit=2`);
    const second = await stack.get(first.nextLink);
    expect([first, second].map(({ value }) => value.map(({ metadata }) => metadata.name))).toEqual([["a", "b"], ["c"]]);
    expect(second.nextLink).toBeUndefined();

    const all = await stack.get("/v1/clusters");
    const rest = await stack.get((await stack.get("/v1/clusters?limit=1")).nextLink.replace("limit=1&", ""));
    expect(rest.value.map(({ metadata }) => metadata.name)).toEqual(
      all.value.slice(1).map(({ metadata }) => metadata.name),
    );
  });
});

test.each([
  [400, "POST", "/v1/apply", "a: [unclosed"],
  [400, "POST", "/v1/apply", ""],
  [400, "POST", "/v1/apply?dryRun=true", clusterNamed("dry")],
  [400, "POST", "/v1/apply?adopt=yes", clusterNamed("dry")],
  [404, "GET", "/v1/clusters/nowhere"],
  [404, "GET", "/v1/clusters/nowhere/services"],
  [404, "GET", "/v1/clusters/a'%20or%20'1"],
  [404, "DELETE", "/v1/loadbalancers/nowhere"],
  [404, "GET", "/v1/nothing"],
  [405, "GET", "/v1/apply"],
  [413, "POST", "/v1/validate", "#".repeat(8 * 1024 * 1024 + 1)],
  [422, "PUT", "/v1/clusters/one", clusterNamed("other")],
])("answers %i in the shape of every error: %s %s", async (status, method, path, body = undefined) => {
  const reply = await stack.api(method, path, body);
  expect([reply.status, reply.body.error]).toEqual([
    status,
    { code: expect.any(String), message: expect.any(String), details: expect.any(Array) },
  ]);
});

test("diff, validate and render store and write nothing", async () => {
  await stack.arm.seedNetwork("preview");
  await stack.idle();
  await stack.arm.clearRequests();
  const body = listOf(clusterNamed("preview"), serviceIn("preview", "web"), serviceIn("preview", "bad", { port: 0 }));
  const answers = await Promise.all(
    ["diff", "validate", "render"].map((verb) => stack.api("POST", `/v1/${verb}`, body)),
  );

  for (const { status, body } of answers)
    expect([status, ...body.results.map(({ allowed }) => allowed)]).toEqual([200, true, true, false]);
  expect(answers[0].body.results[1].changes).toContainEqual(expect.objectContaining({ action: "create" }));
  expect(answers[2].body.results[1].rendered.loadBalancingRules).toHaveLength(1);
  expect((await stack.arm.requests()).filter(({ method }) => method !== "GET")).toEqual([]);
  expect(await statusOf("GET", "/v1/clusters/preview")).toBe(404);
});

test("one correlation id runs from the request to the ARM write", async () => {
  await stack.arm.seedNetwork("traced", { vnetName: "vnet" });
  const correlation = randomUUID();
  await stack.api("POST", "/v1/apply", aBalancer({}, { group: "traced", name: "traced" }), {
    headers: { "x-correlation-id": correlation },
  });
  await stack.waitReady("/v1/loadbalancers/traced");
  const lines = stack
    .hostLog()
    .split("\n")
    .filter((line) => line.includes(correlation));
  expect(lines.map((line) => /"event":"([\w-]+)"/.exec(line)?.[1])).toEqual(
    expect.arrayContaining(["request", "accepted", "arm-write", "ready"]),
  );
});

test("what was stored opens after a stop and start, and Azure is left alone", async () => {
  const cluster = await aCluster();
  const [before] = await stack.applyAndWait(serviceIn(cluster, "web"));
  await stack.idle();
  await stack.restart();
  await stack.arm.clearRequests();
  expect(await stack.sweep()).toMatchObject({ complete: true, drifted: [], failed: [] });
  expect(await stack.get(servicePath(cluster, "web"))).toEqual(before);
  expect((await stack.arm.requests()).filter(({ method }) => method !== "GET")).toEqual([]);
});
