import { many, nodes, ports } from "../support/large.ts";
import { aModel } from "../support/masters.ts";
import { listOf } from "../support/objects.ts";
import { aCluster, aService } from "../support/validation.ts";
import { story } from "./world.ts";

const badRanges = (length) => aService({}, { loadBalancerSourceRanges: many(length, () => "x") });

test.each([
  ["POST", "/v1/suspend", { reason: "x".repeat(70_000) }, 413, "65536 bytes"],
  ["POST", "/v1/import", { id: "x".repeat(5000) }, 422, "4096"],
  ["PUT", "/v1/clusters/shop/nodes", { nodes: nodes(10_001) }, 422, "10000 items"],
  ["POST", "/v1/clusters/shop/hand-back", { uids: many(10_001, String) }, 422, "10000 items"],
  ["POST", "/v1/store/rows", { rows: many(2001, () => ({})) }, 422, "2000 items"],
  ["POST", "/v1/audit", listOf(aCluster(), badRanges(10_001)), 422, "spec.loadBalancerSourceRanges"],
  ["POST", `/v1/validate?runtimeClasses=${many(201, String)}`, aService(), 400, "200 items"],
  ["POST", "/v1/diff", many(67, () => aService({}, { ports: ports(300) })), 413, "20000 at most"],
  ["POST", "/v1/render", many(201, () => aModel()), 413, "20000 at most"],
  ["GET", `/v1/clusters?after=${"x".repeat(8192)}`, undefined, 414, "8192 characters"],
])(
  "request %# is refused, and the answer gives the limit",
  story(async (world, method, path, body, status, words) => {
    const answer = await world.http(method, path, body);
    expect([answer.status, JSON.stringify(answer.body.error)]).toEqual([status, expect.stringContaining(words)]);
  }),
);

test(
  "an answer shares its room between the objects at fault, and counts what it leaves out",
  story(async (world) => {
    const { body } = await world.http("POST", "/v1/validate", [...many(50, () => badRanges(300)), badRanges(2)]);
    expect(body.results.map(({ causes }) => causes.length)).toEqual([...many(50, () => 20), 2]);
    expect(body.results[0].causes.at(-1).message).toContain("and 281 more");
  }),
);

test(
  "an answer does not repeat a long name",
  story(async (world) => {
    const long = "x".repeat(1_000_000);
    const named = { ...aService(), metadata: { name: long, namespace: long } };
    for (const path of ["/v1/validate", "/v1/apply", "/v1/diff", "/v1/delete"]) {
      const { body } = await world.http("POST", path, [named, { kind: long }]);
      expect(body.results.map(({ allowed }) => allowed)).toEqual([false, false]);
      expect(JSON.stringify(body).length).toBeLessThan(20_000);
    }
  }),
);
