import { bridgeId, list } from "../../support/bridged.ts";
import { layOut, providerCases, trafficIn } from "../../support/live-cluster.ts";
import { localRoles, startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;
let site: Awaited<ReturnType<typeof layOut>>;
let token: string;
const path = "/v1/clusters/old/nodes";
const nodes = [4, 5, 6].map((host) => ({ name: `node-${host - 4}`, address: `10.1.0.${host}` }));
const put = (given, to = path) => stack.api("PUT", to, { nodes: given }, { token });

beforeAll(async () => {
  stack = await startTestStack({ masters: false, settings: { TRIMTAB_ROLES: `${localRoles},${bridgeId}=bridge:old` } });
  token = await stack.mintToken({ oid: bridgeId });
  site = await layOut(stack.arm, "old", "in-tree", providerCases("in-tree", 12), { members: "ip", outbound: false });
  await stack.applyAndWait(site.cluster);
});

afterAll(() => stack.stop());

test("a bridge sets the nodes and nothing else, and repeating them stores nothing", async () => {
  expect(await put(nodes)).toMatchObject({ status: 202, body: { generation: 2 } });
  expect(await put(nodes.toReversed())).toMatchObject({ status: 202, body: { generation: 2 } });
  await stack.apply(site.cluster);
  expect((await stack.api("GET", path, undefined, { token })).body).toEqual({ nodes, bridged: true, generation: 2 });
  expect((await stack.get("/v1/clusters/old")).spec).toEqual({ ...site.cluster.spec, nodes });
});

test("an empty or bad list, another Cluster and a viewer are refused", async () => {
  const replies = [
    await put([]),
    await put([{ name: "a", address: "10.1" }]),
    await put(nodes, "/v1/clusters/another/nodes"),
    await stack.api("PUT", path, { nodes }, { token: stack.env.viewerToken }),
    await stack.api("PUT", "/v1/clusters/another/nodes", { nodes }),
    await stack.api("POST", "/v1/clusters/old/hand-back", { uids: [] }, { token }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([422, 422, 403, 403, 404, 403]);
  expect((await stack.get(path)).nodes).toEqual(nodes);
});

test("nodes that race with an edit of the Cluster never undo it", async () => {
  for (const round of ["1", "2", "3"]) {
    const more = [...nodes, { name: "extra", address: `10.1.1.${round}` }];
    await Promise.all([stack.apply({ ...site.cluster, spec: { ...site.cluster.spec, tags: { round } } }), put(more)]);
    expect((await stack.get("/v1/clusters/old")).spec).toMatchObject({ tags: { round }, nodes: more });
  }
});

test("a rollback returns to the last edit however the nodes have churned, and keeps today's nodes", async () => {
  for (let host = 10; host < 22; host++) await put([...nodes, { name: "extra", address: `10.1.1.${host}` }]);
  await put(nodes);
  const { body } = await stack.api("POST", "/v1/clusters/old/rollback");
  expect([body.spec.tags, body.spec.nodes]).toEqual([{ round: "2" }, nodes]);
  await stack.applyAndWait(site.cluster);
});

test("the in-tree provider gets its security rules back by name, and only those of orphaned Services", async () => {
  const ruleNames = async () =>
    (await stack.arm.get(site.securityGroupId)).properties.securityRules.map(({ name }) => name).sort();
  const [names, traffic] = [await ruleNames(), trafficIn(await stack.arm.resources())];
  const handBack = () =>
    stack.api("POST", "/v1/clusters/old/hand-back", { uids: site.services.map(({ metadata }) => metadata.uid) });
  await stack.applyAndWait(site.services, { cluster: "old", adopt: true });
  expect((await stack.api("POST", "/v1/audit", list([site.cluster, ...site.services]))).body.findings).toEqual([]);
  expect(await ruleNames()).not.toEqual(names);
  expect((await handBack()).status).toBe(409);

  await stack.api("POST", "/v1/delete?cluster=old&orphan=true", list(site.services));
  await stack.until(async () => (await handBack()).body.done);
  expect(await ruleNames()).toEqual(names);
  expect(trafficIn(await stack.arm.resources())).toEqual(traffic);
});
