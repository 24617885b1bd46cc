import * as fc from "fast-check";
import { load } from "js-yaml";
import { stringify } from "yaml";
import { kindOf } from "../../../shared/app.ts";
import { readManifests } from "../../../shared/model/manifests/read.ts";
import { scan } from "../../../shared/model/manifests/scan.ts";
import { header, readByKubectl } from "../../support/kubectl-yaml.ts";

const read = async (text) => (await readManifests(text, kindOf))[0];

test.each(readByKubectl)("reads %j as kubectl does", async (text, a) => {
  expect((await read(`${header}${text}\n`)).object.a).toEqual(a);
});

test("keeps lines and columns below text that is not indented", async () => {
  const { locate } = await read("a:\n  b: 'x\ny'\n  c: [\n1, {d: 2}\n]\n");
  expect(locate("a.c[1].d")).toEqual({ line: 5, column: 5, source: "1, {d: 2}" });
});

test.each([
  ["a comma missing before a comment", "a: [b # c\n  d]", /line 2/],
  ["a quote left open", "a: 'b\nc: 1\nd: 'e'", /line 2.*still open/],
  ["a bracket left open", "a: [b,\nc: 1\n---\nd: [e]]", /line 2.*still open/],
  ["a Service that ran into another kind", `apiVersion: v1\nkind: Service\n${header}`, /put "---"/],
  ["the same after another duplicate", `a: 1\napiVersion: v1\nkind: Service\na: 1\n${header}`, /put "---"/],
  ["a List with two lists of items", "apiVersion: v1\nkind: List\nitems: [{}]\nitems: []", /duplicate key "items"/],
  ["a duplicate in a Service", "apiVersion: v1\nkind: Service\nspec: {<<: {a: 1, a: 2}}", /duplicate key "a"/],
])("still refuses %s", (_name, text, message) => expect(read(text)).rejects.toThrow(message));

test("keeps names, and the values of Trimtab's own kinds, as text", async () => {
  const spec = "spec: {allocateLoadBalancerNodePorts: no, ports: [{name: n, port: 8_080}]}";
  expect((await read(`apiVersion: v1\nkind: Service\n${spec}`)).object.spec).toEqual({
    allocateLoadBalancerNodePorts: false,
    ports: [{ name: "n", port: 8080 }],
  });
  const own = await read("apiVersion: trimtab/v1\nkind: Cluster\nspec: {resourceGroup: 2026_01, vnetName: on}");
  expect(own.object.spec).toEqual({ resourceGroup: "2026_01", vnetName: "on" });
});

const valuesIn = (value) =>
  typeof value === "object" && value ? Object.values(value).reduce((sum, inner) => sum + 1 + valuesIn(inner), 0) : 0;

test("counts and reads any value, in any style", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab \n'\"#:,-[]{}|&*\\", "---"), maxLength: 30 });
  const key = fc.string({ unit: fc.constantFrom(..."ab '\"#:,-[]{}"), minLength: 1 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, text, fc.array(tie("value")), fc.dictionary(key, tie("value"))),
  }));
  const style = fc.record({
    collectionStyle: fc.constantFrom("block", "flow"),
    defaultStringType: fc.constantFrom("PLAIN", "QUOTE_SINGLE", "QUOTE_DOUBLE", "BLOCK_LITERAL"),
    defaultKeyType: fc.constant("PLAIN"),
    indentSeq: fc.boolean(),
    lineWidth: fc.constantFrom(20, 80),
  });
  return fc.assert(
    fc.asyncProperty(value, style, async (a, options) => {
      const yaml = stringify({ a }, options);
      // The writer sometimes prints invalid YAML, such as an empty list in the column of its key.
      const expected = await Promise.resolve(yaml)
        .then(load)
        .catch(() => fc.pre(false));
      let entries = 0;
      scan(yaml, { entry: () => entries++ });
      expect([entries, (await read(yaml)).object]).toEqual([valuesIn(expected), expected]);
    }),
    { seed: 5, numRuns: Number(process.env.N ?? 300) },
  );
});
