import { readdirSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { kindOf, kinds } from "../../../shared/app.ts";
import { validate } from "../../../shared/index.ts";
import { readManifests } from "../../../shared/model/manifests/read.ts";
import { aCluster, aService, aTemplate, azureAnnotation, readVectors } from "../../support/validation.ts";

const odd = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(
    null,
    "",
    "__proto__",
    "constructor",
    "\ud800",
    "0",
    "true",
    "::/0",
    -1,
    0,
    1.5,
    2 ** 53,
    [],
    [null],
    [[]],
    {},
  ),
  fc
    .constantFrom(
      '{"__proto__":{}}',
      '{"constructor":{"prototype":1}}',
      '{"toString":1,"valueOf":1}',
      '{"length":1e15}',
    )
    .map((text) => JSON.parse(text)),
);

function slotsOf(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...slotsOf(value[key])]);
}

/** A sound object with a few of its values replaced, since wholly random ones never get past the first check. */
const damaged = (samples) =>
  fc
    .tuple(fc.constantFrom(...samples), fc.array(fc.tuple(fc.nat(), fc.nat(), odd), { maxLength: 3 }))
    .map(([sample, edits]) => {
      const object = JSON.parse(JSON.stringify(sample));
      for (const [to, from, value] of edits) {
        const slots = slotsOf(object);
        const [parent, key] = slots[to % slots.length];
        const [donor, donorKey] = slots[from % slots.length];
        parent[key] = JSON.parse(JSON.stringify(from % 4 === 0 ? donor[donorKey] : value));
      }
      return object;
    });

let samples: unknown[];

beforeAll(async () => {
  const files = readdirSync("examples", { recursive: true }).filter((name) => /\.(yaml|json)$/.test(name));
  const examples = await Promise.all(files.map((name) => readManifests(readFileSync(`examples/${name}`), kindOf)));
  const vectors = ["cluster-templates", "shuffle-services", "service-rules", "master-vms"].flatMap(readVectors);
  const objects = vectors.flatMap((vector) => Object.values(vector).filter(kindOf));
  const { subscriptionId, resourceGroup, location } = aCluster().spec;
  const pools = objects
    .filter(({ apiVersion }) => apiVersion === "vlabs")
    .map((apiModel) => ({
      ...aCluster(),
      kind: "MasterPool",
      spec: { subscriptionId, resourceGroup, location, apiModel },
    }));
  samples = [
    ...examples.flat().map(({ object }) => object),
    ...objects,
    ...pools,
    aService({ [azureAnnotation("load-balancer-internal")]: "true", [azureAnnotation("pip-tags")]: "a=b" }),
    aCluster({ tags: { a: "b" }, nodes: [{ name: "node-0", address: "10.1.0.4" }] }),
  ];
});

const samplesOf = (name) => samples.filter((sample) => kindOf(sample)?.name === name);
const names = kinds.all.map(({ name }) => name);

test.each(names)("no JSON value makes the checks of a %s throw", (name) => {
  const object = damaged(samplesOf(name));
  const options = fc.record(
    { oldObject: fc.oneof(object, odd), cluster: fc.oneof(damaged(samplesOf("Cluster")), odd), applying: fc.boolean() },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(object, options, (value, given) => {
      const before = JSON.stringify([value, given]);
      const { allowed, causes, warnings } = validate(value, given);
      expect(allowed).toBe(causes.length === 0);
      const unclear = [...causes, ...warnings].filter(
        ({ reason, message }) => !/^FieldValue/.test(reason) || !message || message.includes("[object "),
      );
      expect(unclear).toEqual([]);
      expect(JSON.stringify([value, given])).toBe(before);
    }),
    { seed: Number(process.env.SEED ?? 3), numRuns: Number(process.env.RUNS ?? 600) },
  );
});

test.each(names)("a %s nested without end is refused, wherever the nesting is", (name) => {
  const [sample] = samplesOf(name);
  const deep = { ...sample, extra: JSON.parse("[".repeat(50_000) + "]".repeat(50_000)) };
  for (const verdict of [validate(deep), validate(sample, { oldObject: deep }), validate(sample, { cluster: deep })]) {
    expect(verdict.causes).toMatchObject([{ message: expect.stringContaining("nested") }]);
  }
});

test("an object with more faults than a stack can hold is refused", () => {
  const subnets = [{ serviceEndpoints: Array(200_000).fill(true) }];
  expect(validate(aTemplate({ subnets })).allowed).toBe(false);
});

test("a value of no kind is refused", () => {
  fc.assert(
    fc.property(odd, (value) => !validate(value).allowed),
    { seed: 3 },
  );
});
