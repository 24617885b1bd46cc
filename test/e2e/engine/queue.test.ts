import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { networkId } from "../../support/arm.ts";
import { aBalancer } from "../../support/load-balancers.ts";
import { clusterNamed, listOf, serviceIn, servicePath } from "../../support/objects.ts";
import { replyQueue, startTestStack, type TestStack } from "../../support/stack.ts";
import { storeOf } from "../../support/store.ts";

const cluster = "queued";
let stack: TestStack;

const event = (verb, data, rest = {}) => ({
  specversion: "1.0",
  id: randomUUID(),
  source: "tests",
  type: `trimtab.${verb}`,
  data,
  ...rest,
});
const send = (body, rest = {}) => stack.bus.send("trimtab-requests", { body, ...rest });

async function answers(request, count = 1, queue = "trimtab-results") {
  const received = await stack.bus.receive(queue, ({ body }) => body.requestid === request.id, count);
  return received.map(({ body }) => body);
}

async function ask(request) {
  await send(request);
  return (await answers(request))[0];
}

beforeAll(async () => {
  stack = await startTestStack({ masters: false, settings: { TRIMTAB_QUEUE_ACCEPTS: "Service:*,Cluster:apply" } });
  await stack.arm.seedNetwork(cluster);
  await stack.applyAndWait(clusterNamed(cluster));
});
afterAll(() => stack.stop());

test("a request is answered once its object is Ready, and again when it is gone", async () => {
  const ready = await ask(event("apply", serviceIn(cluster, "web")));
  expect(ready).toMatchObject({
    specversion: "1.0",
    type: "trimtab.ready",
    data: { kind: "Service", namespace: "default", name: "web", generation: 1, causes: [] },
  });
  expect(ready.data.status).toEqual((await stack.get(servicePath(cluster, "web"))).status);
  expect(ready.data.status.loadBalancer.ingress).toHaveLength(1);

  expect(await ask(event("delete", serviceIn(cluster, "web")))).toMatchObject({ type: "trimtab.deleted" });
  expect((await stack.api("GET", servicePath(cluster, "web"))).status).toBe(404);
});

test("a request may be handed to the client as JSON text", async () => {
  const request = event("delete", serviceIn(cluster, "as-text"));
  await send(JSON.stringify(request));
  expect(await answers(request)).toMatchObject([{ type: "trimtab.deleted" }]);
});

test("a request that is sent again never undoes a later one, and is still answered", async () => {
  const first = event("apply", serviceIn(cluster, "repeated", { port: 80 }));
  await ask(first);
  await stack.applyAndWait(serviceIn(cluster, "repeated", { port: 81 }));
  expect(await ask(first)).toMatchObject({ type: "trimtab.ready", data: { generation: 2 } });
  expect((await stack.get(servicePath(cluster, "repeated"))).spec.ports[0].port).toBe(81);

  const deletion = event("delete", serviceIn(cluster, "repeated"));
  await ask(deletion);
  expect(await ask(first)).toMatchObject({ type: "trimtab.deleted" });
  await stack.applyAndWait(serviceIn(cluster, "repeated", { port: 82 }));
  expect(await ask(deletion)).toMatchObject({ type: "trimtab.ready" });
});

test("of many requests handled side by side, the last one sent stands", async () => {
  const requests = Array.from({ length: 20 }, (_, index) =>
    event("apply", serviceIn(cluster, "busy", { port: 1000 + index })),
  );
  await stack.bus.send(
    "trimtab-requests",
    requests.map((body) => ({ body })),
  );
  for (const request of requests) await answers(request);
  expect((await stack.get(servicePath(cluster, "busy"))).spec.ports[0].port).toBe(1019);
});

test("a Service sent right behind its Cluster finds it", async () => {
  await stack.arm.seedNetwork("behind");
  const requests = [event("apply", clusterNamed("behind")), event("apply", serviceIn("behind", "web"))];
  await stack.bus.send(
    "trimtab-requests",
    requests.map((body) => ({ body })),
  );
  expect(await answers(requests[1])).toMatchObject([{ type: "trimtab.ready" }]);
});

test("a delete for another uid does nothing", async () => {
  await ask(event("apply", serviceIn(cluster, "kept", { uid: randomUUID() })));
  expect(await ask(event("delete", serviceIn(cluster, "kept", { uid: randomUUID() })))).toMatchObject({
    type: "trimtab.ready",
  });
  expect((await stack.get(servicePath(cluster, "kept"))).metadata.deletionTimestamp).toBeUndefined();
});

test("each object of a List gets its own answer, and a bad one holds up no other", async () => {
  const missingIp = { annotations: { "service.beta.kubernetes.io/azure-pip-name": "not-there" } };
  const request = event(
    "apply",
    listOf(
      serviceIn(cluster, "fine"),
      serviceIn(cluster, "invalid", { port: 0 }),
      serviceIn(cluster, "stuck", missingIp),
    ),
  );
  await send(request);
  const byName = Object.fromEntries(
    (await answers(request, 3)).map(({ type, data }) => [data.name, [type, data.causes.length > 0]]),
  );
  expect(byName).toEqual({
    fine: ["trimtab.ready", false],
    invalid: ["trimtab.rejected", true],
    stuck: ["trimtab.failed", true],
  });
});

test("answers go to replyTo only if a setting allows that queue", async () => {
  const [allowed, other] = [
    event("apply", serviceIn(cluster, "replied")),
    event("apply", serviceIn(cluster, "replied")),
  ];
  await send(allowed, { replyTo: replyQueue });
  await send(other, { replyTo: "trimtab-requests" });
  expect(await answers(allowed, 1, replyQueue)).toHaveLength(1);
  expect(await answers(other)).toHaveLength(1);
});

test("drift is announced", async () => {
  await ask(event("apply", serviceIn(cluster, "drifting", { port: 4444 })));
  await stack.arm.edit(networkId(cluster, `loadBalancers/${cluster}`), ({ properties }) => {
    properties.loadBalancingRules = properties.loadBalancingRules.filter(
      (rule) => rule.properties.frontendPort !== 4444,
    );
  });
  const [{ body }] = await stack.bus.receive("trimtab-results", ({ body }) => body.type === "trimtab.drifted");
  expect(body.data).toMatchObject({ name: "drifting", status: { drift: [{ action: "create" }] } });
});

test.each([
  ["a kind that the queue does not accept", () => event("apply", aBalancer()), "kind"],
  ["a verb that the queue does not accept", () => event("delete", clusterNamed("unheard-of")), "kind"],
  ["an unknown type", () => event("restart", serviceIn(cluster, "a")), "type"],
  ["no data", () => event("apply", undefined), "data"],
  ["another CloudEvents version", () => event("apply", serviceIn(cluster, "a"), { specversion: "0.3" }), "specversion"],
])("%s is rejected with its cause", async (_, request, field) => {
  expect(await ask(request())).toMatchObject({ type: "trimtab.rejected", data: { causes: [{ field }] } });
});

test("a rejected message is kept without its secrets, and not delivered again", async () => {
  const apiModel = { properties: { servicePrincipalProfile: { clientId: "visible", Secret: "hunter2" } } };
  const request = event("apply", {
    apiVersion: "trimtab/v1",
    kind: "MasterPool",
    metadata: { name: "m" },
    spec: { apiModel },
  });
  await ask(request);
  await send(Buffer.from("secret: hunter2"));
  await stack.bus.receive("trimtab-results", ({ body }) => /not a JSON object/.test(body.data.causes[0]?.message));
  await stack.idle();

  const kept = JSON.stringify(await storeOf(stack).messages.rejected());
  expect(kept).toContain("visible");
  expect(kept + stack.hostLog()).not.toContain("hunter2");
  expect(await stack.bus.deadLetters("trimtab-requests")).toEqual([]);
  expect(stack.bus.inbox("trimtab-results").filter(({ body }) => body.requestid === request.id)).toEqual([]);
});

test("a body sets neither its request's time nor the message's reply queue", async () => {
  const future = { enqueuedtime: "2099-01-01T00:00:00Z", ENQUEUEDTIMEUTC: "2099-01-01T00:00:00", replyto: "elsewhere" };
  const request = event("apply", serviceIn(cluster, "thawed"), future);
  await send(request, { replyTo: replyQueue });
  expect(await answers(request, 1, replyQueue)).toMatchObject([{ type: "trimtab.ready" }]);
  expect(await stack.apply(serviceIn(cluster, "thawed", { port: 81 }))).toMatchObject([{ action: "updated" }]);
});

test.each([`${servicePath(cluster, "thawed")}/rollback`, "/v1/apply", "/v1/admit"])(
  "a body in chunks to %s is not taken for an empty one",
  async (path) => {
    const headers = { authorization: `Bearer ${stack.env.token}` };
    const body = new Blob(['{"generation":1}']).stream();
    const answer = await fetch(stack.env.api + path, { method: "POST", headers, body, duplex: "half" });
    expect([answer.status, (await answer.json()).error.message]).toEqual([
      411,
      expect.stringContaining("Content-Length"),
    ]);
  },
);

test("host.json lets the log of every function through", () => {
  const { logLevel } = JSON.parse(readFileSync("host.json", "utf8")).logging;
  const { functions } = JSON.parse(/.*"host.started".*/.exec(stack.hostLog())[0]);
  const silenced = functions.filter((name) => logLevel[`Function.${name}.User`] !== "Information");
  expect(silenced).toEqual([]);
  expect(stack.hostLog()).toContain('"event":"accepted"');
});
