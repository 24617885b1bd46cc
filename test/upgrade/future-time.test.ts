// 0.1.0 believed an enqueue time that a request's body had set, so a store may hold requests from the future.
import { queues, readiness, startDeployment } from "./deployment.ts";
import { readFixtures } from "./fixtures.ts";
import { patienceMs } from "./steps.ts";

const [fixture] = readFixtures().filter(({ name }) => name === "0.1.0/slips");
const path = "/v1/clusters/shop/services/default/frozen";
const uid = "5b1d0000-0000-4000-8000-000000000001";

const service = (port: number) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "frozen", uid, annotations: { "trimtab/cluster": "shop" } },
  spec: { type: "LoadBalancer", ports: [{ port, nodePort: 32123 }] },
});
const event = (id: string, verb: string, data) => ({
  specversion: "1.0",
  source: "ci",
  id,
  type: `trimtab.${verb}`,
  data,
});
const answersTo = ({ sent }, id: string) =>
  sent.filter(({ message }) => message.body.requestid === id).map(({ message }) => message.body.type);

/** The request is stored, and no reconciler has seen it yet. */
async function withRequestFrom(time: number, verb: string) {
  const deployment = await startDeployment(fixture.saved);
  await deployment.call("POST", "/v1/resume");
  deployment.enqueue(queues.requests, { body: event("early", verb, service(80)) });
  await deployment.deliver(Object.assign(deployment.messages.at(-1), { time }));
  return deployment;
}

const in2099 = Date.parse("2099-01-01T00:00:00Z");

describe.each(["apply", "delete"])("after a request to %s that is dated 2099", (verb) => {
  test("an edit by HTTP lands, and that request is still answered", async () => {
    const deployment = await withRequestFrom(in2099, verb);
    await deployment.call("PUT", path, service(81));
    await deployment.run(patienceMs);
    const objects = await deployment.objects();
    expect([objects[path].spec.ports[0].port, readiness(objects)[path]]).toEqual([81, "True Ready"]);
    expect(answersTo(deployment, "early")).toHaveLength(1);
  });

  test("an edit by queue lands, and an earlier one does not undo it", async () => {
    const deployment = await withRequestFrom(in2099, verb);
    await deployment.run(patienceMs);
    deployment.enqueue(queues.requests, { body: event("first", "apply", service(81)) });
    deployment.enqueue(queues.requests, { body: event("second", "apply", service(82)) });
    await deployment.deliver(deployment.messages.at(-1));
    await deployment.run(patienceMs);
    expect((await deployment.call("GET", path)).spec.ports[0].port).toBe(82);
    expect(answersTo(deployment, "second")).toEqual(["trimtab.ready"]);
  });
});

test("a Service that is dated 2099 can be deleted", async () => {
  const deployment = await withRequestFrom(in2099, "apply");
  await deployment.run(patienceMs);
  await deployment.call("DELETE", path);
  await deployment.run(patienceMs);
  expect((await deployment.http("GET", path)).status).toBe(404);
});

test("a request from a clock that is some seconds ahead keeps its place", async () => {
  const deployment = await withRequestFrom(fixture.saved.time + 30_000, "apply");
  expect((await deployment.apply([service(81)])).results).toMatchObject([{ action: "stale" }]);
});
