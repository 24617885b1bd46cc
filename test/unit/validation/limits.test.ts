import * as fc from "fast-check";
import { admittedKinds } from "../../../functions/admitted-kinds.ts";
import { trimReview } from "../../../shared/admission/trim.ts";
import { admit } from "../../../shared/admission/webhook.ts";
import { validate } from "../../../shared/index.ts";
import { asLegacy } from "../../../shared/model/legacy.ts";
import { growing, many, ports } from "../../support/large.ts";
import { aModel, aPool } from "../../support/masters.ts";
import { aCluster, aReview, aService, aShuffleService, aTemplate } from "../../support/validation.ts";

const badRanges = (length, spec = {}) => aService({}, { loadBalancerSourceRanges: many(length, () => "x"), ...spec });

async function call(review) {
  const body = typeof review === "string" ? review : JSON.stringify(review);
  return admit(new Request("http://127.0.0.1/", { method: "POST", body }), {}, () => {}, admittedKinds);
}

const responseTo = async (review) => (await call(review)).jsonBody.response;

describe.each(growing)("$what", ({ field, limit, most = limit, make }) => {
  test(`${most} are accepted`, () => {
    expect(validate(make(most)).causes).toEqual([]);
  });

  test("one past the limit is refused with the field, the limit and the way out", () => {
    const message = expect.stringMatching(new RegExp(`\\b${limit}\\b.*; (remove some|shorten it)$`));
    expect(validate(make(limit + 1)).causes).toEqual([{ field, reason: expect.any(String), message }]);
  });
});

test.each([
  ["a text", aCluster({ location: "x".repeat(4097) }), "spec.location", "4096"],
  ["a key", aCluster({ tags: { ["x".repeat(4097)]: "" } }), "spec.tags", "4096"],
  ["a field that no kind knows", aService({}, { novel: many(2001, () => 1) }), "spec.novel", "2000"],
  ["all lists together", aService({}, { novel: many(15, () => many(2000, () => 1)) }), "spec.novel[14]", "30000"],
])("%s has a limit too", (_what, object, field, limit) => {
  expect(validate(object).causes).toMatchObject([{ field, message: expect.stringContaining(limit) }]);
});

test("long certificates, add-ons and scripts are accepted", () => {
  const model = {
    certificateProfile: { caCertificate: "x".repeat(9000) },
    config: { addons: [{ data: "x".repeat(4e5) }] },
  };
  const objects = [aModel(model), aPool(model), aShuffleService({ args: ["x".repeat(100_000)] })];
  expect(objects.flatMap((object) => validate(object).causes)).toEqual([]);
});

test("an object that is none of Trimtab's business is not refused for its size", async () => {
  expect(validate(aService({}, { type: "ClusterIP", ports: ports(10_000) })).causes).toEqual([]);
  const configMap = { apiVersion: "v1", kind: "ConfigMap", data: { script: "x".repeat(1e6) } };
  expect(validate(configMap).causes).toMatchObject([{ field: "kind" }]);
  for (const spec of [{ type: "ClusterIP" }, { loadBalancerClass: "example.com/lb" }]) {
    // These come after the long list, and so after the place where the review is cut.
    const large = { ...aService(), spec: { ports: ports(20_000), type: "LoadBalancer", ...spec } };
    expect(await responseTo(aReview(large, { oldObject: badRanges(100_000) }))).toEqual({
      uid: "review-1",
      allowed: true,
    });
  }
});

test("a stored object that is past a limit can be made smaller, and holds up no other", async () => {
  expect(validate(aService(), { oldObject: badRanges(10_001) }).causes).toEqual([]);
  const cluster = { ...aCluster(), metadata: { name: "kubernetes", labels: { long: "x".repeat(5000) } } };
  expect(validate(aService(), { cluster }).causes).toEqual([]);
  const oldObject = aShuffleService({ args: many(100_000, () => 1) });
  expect(await responseTo(aReview(aShuffleService(), { oldObject }))).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining("spec.coordinator.args: is past a limit in the stored object")],
  });
});

test("a limit hides no other fault of a legacy object", () => {
  const cluster = aCluster({ nodes: [{ name: "a", address: "x" }] });
  const legacy = asLegacy({ ...cluster, metadata: { name: "kubernetes", labels: { long: "x".repeat(5000) } } });
  const fields = validate(legacy).causes.map(({ field }) => field);
  expect(fields).toEqual(["metadata.labels.long", "spec.nodes[0].address"]);
});

test("the webhook gives a verdict on a review that is far past a limit", async () => {
  const { allowed, status } = await responseTo(aReview(badRanges(500_000), { oldObject: aService() }));
  expect([allowed, status.details.causes]).toMatchObject([false, [{ field: "spec.loadBalancerSourceRanges" }]]);
});

test("an edit beyond the cut is not taken for no edit, and a deletion is not held up", async () => {
  const oldObject = badRanges(40_000);
  expect((await responseTo(aReview(badRanges(40_001), { oldObject }))).allowed).toBe(false);
  oldObject.metadata.deletionTimestamp = "2027-01-01T00:00:00Z";
  expect((await responseTo(aReview(oldObject, { oldObject }))).allowed).toBe(true);
});

test.each([
  ["more values than two objects have", { others: many(80_000, () => 1) }, 413],
  ["a uid that would fill the answer", { uid: "x".repeat(129) }, 400],
])("a review with %s fails the call", async (_what, request, status) => {
  expect((await call(aReview(aService(), request))).status).toBe(status);
});

test("a review is cut only past the limit, and what is left is JSON", () => {
  const trimmed = (review, indent) =>
    JSON.parse(trimReview(Buffer.from(JSON.stringify(review, null, indent))).toString());
  const filler = many(29_900, () => []);
  const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.constantFrom('\\"],{', "\\", [[], {}, [[1]]]));
  fc.assert(
    fc.property(value, fc.constantFrom(0, 1), (any, indent) => {
      const within = aReview({ spec: { filler: filler.slice(0, 20_000), any } });
      expect(JSON.stringify(trimmed(within, indent))).toBe(JSON.stringify(within));
      const { spec } = trimmed(aReview({ spec: { filler, past: many(200, () => any), type: "kept" } }), indent).request
        .object;
      expect([spec.filler.length, spec.past.length < 200, spec.type]).toEqual([filler.length, true, "kept"]);
    }),
    { seed: 12, numRuns: 8 },
  );
});

test.each([
  ["that a rule finds", badRanges(10_000), 10_000],
  ["that a schema finds", aTemplate({ vnet: { cidrBlocks: many(2000, () => true) } }), 2000],
])("of the faults %s, a hundred are listed and the rest counted", (_what, object, faults) => {
  const { causes } = validate(object);
  expect(causes).toHaveLength(101);
  expect(causes.at(-1).message).toContain(`and ${faults - 100} more`);
});

test("causes stay small, whatever the input is called", () => {
  const names = many(1000, (at) => [`${at}${"\u0001é".repeat(2000)}`, 1]);
  const { causes } = validate(aCluster(Object.fromEntries(names)));
  expect(Buffer.byteLength(JSON.stringify(causes))).toBeLessThan(50_000);
  expect(causes.at(-1).message).toContain(`and ${1001 - causes.length} more`);
});
