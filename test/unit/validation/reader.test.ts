import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { stringify } from "yaml";
import { kindOf } from "../../../shared/app.ts";
import { isSafePath, parseArmId, resourceId } from "../../../shared/arm/id.ts";
import { limits, objectsIn, readManifests } from "../../../shared/model/manifests/read.ts";

const objectsOf = async (input) => (await readManifests(input, kindOf)).map(({ object }) => object);
const refusalOf = (input) =>
  readManifests(input, kindOf).then(
    () => "read",
    (error) => `${error.status} ${error.message}`,
  );

const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web", annotations: { note: "café" } },
  spec: { ports: [{ port: 80 }] },
};
const yaml = stringify(service);
const json = JSON.stringify(service, null, "\t");
const utf16 = (text) => Buffer.from(text, "utf16le");
const annotated = (line) => `apiVersion: v1\nkind: Service\nmetadata:\n  annotations:\n    ${line}\n`;
const variable = (name) => `\${${name}}`;

test.each([
  ["a UTF-8 mark", Buffer.from(`\uFEFF${yaml}`)],
  ["a UTF-8 mark on JSON", `\uFEFF${json}`],
  ["PowerShell's UTF-16", utf16(`\uFEFF${yaml.replaceAll("\n", "\r\n")}`)],
  ["a replacement character in valid UTF-8", Buffer.from(`# \uFFFD\n${yaml}`)],
  ["big-endian UTF-16", utf16(`\uFEFF${json}`).swap16()],
  ["Helm's output", `---\n# Source: a.yaml\n---\n\n---\n# Source: b.yaml\n${yaml}...\n---\nnull\n`],
  ["a List", stringify({ apiVersion: "v1", kind: "List", items: [service] })],
  ["a bare array", `[${json}]`],
  ["a typed list", JSON.stringify({ apiVersion: "v1", kind: "ServiceList", items: [{ ...service, kind: undefined }] })],
  ["a closing bracket under its key", yaml.replace("\n    - port: 80", " [\n    {port: 80}, # web\n  ]")],
  ["empty labels", yaml.replace("metadata:", "metadata:\n  labels:")],
  [
    "anchors and merge keys",
    "kind: List\nx: &x {name: other, annotations: {note: café}}\ny: &y {port: 80}\nitems:\n" +
      "- {apiVersion: v1, kind: Service, metadata: {name: web, <<: [*x, {annotations: {}}]}, spec: {ports: [*y]}}",
  ],
])("%s gives the clean file's result", async (_name, input) => {
  expect(await objectsOf(input)).toEqual([service]);
});

test("reads JSON values in a row, and files joined with their marks", async () => {
  expect(await objectsOf(`${json}\n${json}`)).toEqual([service, service]);
  expect(await objectsOf(`\uFEFF${yaml}---\n\uFEFF${yaml}`)).toEqual([service, service]);
});

test("reads scalars as kubectl does", async () => {
  expect(await objectsOf("mode: 0644\nday: 2026-01-02\n80: x\n1.10: y")).toEqual([
    { mode: 420, day: "2026-01-02", 80: "x", "1.10": "y" },
  ]);
});

test.each([
  "__proto__: {admin: true}\nconstructor: 1",
  '{"__proto__": {"admin": true}, "constructor": 1}',
  "<<: {__proto__: {admin: true}, constructor: 1}",
])("takes every key for text in %j", async (input) => {
  const [object] = await objectsOf(input);
  expect(JSON.stringify(object)).toBe('{"__proto__":{"admin":true},"constructor":1}');
  expect(object.admin).toBeUndefined();
});

test.each([
  ["a duplicate key", "a: 1\nb: 2\na: 3", /^400 line 3.*duplicate key "a", first given on line 1/],
  ["a duplicate key in JSON", '{"a": {"b": 1,\n"\\u0062": 2}}', /^400 line 2.*duplicate key "b"/],
  ["a missing separator", yaml + yaml, /^400 line 10.*put "---" between documents/],
  ["an unquoted true", annotated("a: true"), /^400 line 5.*annotations\.a: .*boolean.*quotes/],
  ["an unquoted number", annotated("a/b: 80"), /^400 line 5.*annotations\[a\/b\]: .*number.*quotes/],
  ["an unquoted yes", annotated("status: yes"), /^400 line 5.*boolean by kubectl/],
  ["a tab", "a:\n\tb: 1", /^400 line 2.*a tab/],
  ["a variable", yaml.replace("web", `web-${variable("ENV")}`), /^400 line 4.*\$\{ENV\} was never filled in/],
  ["a variable in brackets", `a: 1\nb: [${variable("PORT")}]`, /^400 line 2.*\$\{PORT\} was never filled in/],
  ["a variable in JSON", json.replace("web", variable("NAME")), /^400 line 5.*\$\{NAME\}/],
  ["a Helm template", "a: 1\nb: {{ .Values.b }}", /^400 line 2.*unfilled \{\{ \}\} template/],
  ["a Helm directive", "a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}", /^400 line 2.*unfilled \{\{ \}\} template/],
  ["a Markdown fence", `\`\`\`yaml\n${yaml}\`\`\``, /^400 line 1.*Markdown fence/],
  ["a no-break space", yaml.replace("kind: ", "kind:\u00a0"), /^400 line 2.*no-break space/],
  ["indentation by no-break spaces", "a:\n\u00a0\u00a0b: 1", /^400 line 2.*no-break space/],
  ["a comment above JSON", `// exported\n${json}`, /^400 line 1.*comment/],
  ["a comment in JSON", json.replace("{", "{\n// web"), /^400 line 2.*comment/],
  ["a merge conflict", "a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2", /^400 line 2.*merge conflict/],
  ["an accidental tag", annotated("a: !important"), /^400 line 5.*tag/],
  ["an unknown alias", "a: *b", /^400 line 1.*names no anchor/],
  ["an alias of itself", "a: &a [*a]", /^400 line 1.*names no anchor/],
  ["a List with no items", "kind: List\nitem: []", /^400 line 1.*"items"/],
  ["Latin-1", Buffer.from(yaml, "latin1"), /^400 line 6.*not UTF-8/],
  ["Windows-1252", Buffer.from("a: 1\nb: \x93x\x94", "latin1"), /^400 line 2.*Windows-1252.*save it as UTF-8/],
  ["UTF-16 with no mark", utf16(json), /^400 line 1.*UTF-16 without a byte order mark/],
  ["big-endian UTF-16 with no mark", utf16(yaml).swap16(), /^400 line 1.*UTF-16 without a byte order mark/],
  ["UTF-32", Buffer.from(Uint32Array.from("\uFEFFa: 1", (c) => c.charCodeAt(0)).buffer), /^400 line 1.*UTF-32/],
  ["a compressed file", gzipSync(yaml), /^400 line 1.*not text/],
  ["half a UTF-16 character", utf16(`\uFEFF${yaml}`).subarray(0, 11), /^400 .*cut short/],
  ["JSON cut short", json.slice(0, 60), /^400 line 4.*not valid YAML or JSON/],
])("names the cause and the line of %s", async (_name, input, refusal) => {
  expect(await refusalOf(input)).toMatch(refusal);
});

test.each([
  ["a ConfigMap's script", `kind: ConfigMap\napiVersion: v1\ndata: {run: "echo ${variable("HOME")}"}`],
  ["another tool's annotation", annotated(`example.com/format: "at ${variable("time")}"`)],
  ["a block scalar", annotated(`trimtab/cluster: |-\n      ${variable("KEPT")}`)],
])("leaves a variable alone in %s", async (_name, input) => {
  expect(await refusalOf(input)).toBe("read");
});

test.each([
  'a: "hunter2\\q"',
  "a: hunter2: b",
  "a: *hunter2",
  "a: |hunter2",
  '{"a": "hunter2" "b"}',
  "a: !hunter2!x b",
  "a: @hunter2",
])("does not repeat the value of %j", async (input) => {
  expect(await refusalOf(input)).toMatch(/^400 (?!.*hunter2)/);
});

test.each([
  ["YAML", `a: 1\n---\n${yaml}`, "spec.ports[0].port", { line: 11, column: 7, source: "    - port: 80" }],
  ["JSON", json, "metadata.annotations[note]", { line: 7, column: 4, source: '\t\t\t"note": "café"' }],
  ["a List", "kind: List\nitems:\n- a: 1\n- a: 2", "a", { line: 4, column: 3, source: "- a: 2" }],
  ["the parent of a missing field", yaml, "spec.type", { line: 7, column: 1, source: "spec:" }],
  ["a merged field", "x: &x\n  a: 1\ny:\n  <<: *x", "y.a", { line: 2, column: 3, source: "  a: 1" }],
])("locates a field in %s", async (_name, input, field, location) => {
  expect((await readManifests(input, kindOf)).at(-1).locate(field)).toEqual(location);
});

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const laughs = Array.from({ length: 12 }, (_, n) => `a${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : "x")}]`);

test.each([
  ["bytes", " ".repeat(limits.bytes + 1), /^413 .*8 MiB/],
  ["JSON documents", "{}".repeat(limits.documents + 1), /^413 .*20000 documents/],
  ["List items", `[${Array(limits.documents + 1).fill("{}")}]`, /^413 .*20000 documents/],
  ["YAML documents", "a: 1\n---\n".repeat(limits.documents + 1), /^413 .*20000 documents/],
  ["empty YAML documents", "---\n".repeat(limits.values), /^413 .*20000 documents/],
  ["values without commas", `a: [${"[[[[[[[[]]]]]]]],".repeat(300_000)}]`, /^413 .*250000 values/],
  ["values", `a: [${"1,".repeat(3 * limits.values)}]`, /^413 .*250000 values; split it, or give it as JSON/],
  ["JSON values", `{"a": [${"1,".repeat(limits.values)}1]}`, /^413 .*500000 values/],
  ["values in YAML that starts like JSON", `{a: [${"1,".repeat(limits.yamlValues)}]}`, /^413 .*250000 values/],
  ["empty JSON lists", "[]".repeat(limits.documents + 1), /^413 .*20000 documents/],
  ["lines", "\n".repeat(limits.lines + 1), /^413 .*1000000 lines/],
  ["lines that end in a carriage return", "\r".repeat(limits.lines + 1), /^413 .*1000000 lines/],
  ["anchors", `a: [${"&a 1,".repeat(limits.anchors + 1)}]`, /^413 .*50000 YAML anchors/],
  ["one value", `a: ${"x".repeat(limits.scalar + 1)}`, /^413 line 1, column 4: a key or value is longer/],
  ["one JSON key", `{"${"x".repeat(limits.scalar)}": 1}`, /^413 line 1, column 2: a key or value is longer/],
  ["JSON nesting", nested(1_000_000), /^413 .*100 deep/],
  ["flow nesting", `a: ${nested(1_000_000)}`, /^413 .*100 deep/],
  ["block nesting", "- ".repeat(1_000_000), /^413 .*100 deep/],
  ["nesting by alias", `a: &a ${nested(60)}\nb: ${"[".repeat(60)}*a${"]".repeat(60)}`, /^413 line 2.*100 deep/],
  ["alias expansion", laughs.join("\n"), /^413 .*aliases expand/],
  ["aliases of long text", `a: &a ${"x".repeat(100_000)}\nb: [${Array(1000).fill("*a")}]`, /^413 .*aliases expand/],
])("stops at the limit on %s", async (_name, input, refusal) => {
  expect(await refusalOf(input)).toMatch(refusal);
  // The parser would stop at the first line, so this shows that the limit is checked before it runs.
  if (input.startsWith("a")) expect(await refusalOf(`b: @\n${input}`)).toMatch(/^413 /);
});

test("counts no value in text that only looks like YAML", async () => {
  const lines = "  - [a, b]: {c: *d}\n".repeat(70_000);
  expect(await refusalOf(`a: |\n${lines}b: '\n${lines}'\n${lines.replaceAll("  -", "#")}`)).toBe("read");
});

test("reads up to its limits", async () => {
  expect(await readManifests(JSON.stringify(Array(limits.documents).fill(service)), kindOf)).toHaveLength(
    limits.documents,
  );
  expect(await refusalOf(`a: ${nested(limits.depth - 1)}`)).toBe("read");
  expect(await refusalOf(`{"a": ${nested(limits.depth - 1)}}`)).toBe("read");
});

test("opens a parsed value under the same limits", () => {
  expect(objectsIn({ kind: "List", items: [service, [service]] })).toEqual([service, service]);
  expect(() => objectsIn(JSON.parse(nested(100_000)))).toThrow("100 deep");
});

describe("with generated input", () => {
  const seeded = { seed: 3, numRuns: 500 };

  test("any JSON value comes back as it was, from JSON and from YAML", () =>
    fc.assert(
      fc.asyncProperty(fc.jsonValue({ maxDepth: 4 }), async (value) => {
        const text = JSON.stringify({ value });
        expect(JSON.stringify(await objectsOf(text))).toBe(`[${text}]`);
        const quoted = stringify(JSON.parse(text), { defaultStringType: "QUOTE_DOUBLE" });
        expect(JSON.stringify(await objectsOf(quoted))).toBe(`[${text}]`);
      }),
      seeded,
    ));

  const marks = [
    ..."{}[]:,-?&*!|>'\"#%@\\\t\n\r\0 ",
    "<<: ",
    "&a ",
    "*a",
    "---\n",
    "!!set ",
    "!!omap ",
    "%YAML 1.1\n---\n",
  ];
  const edits = fc.array(fc.tuple(fc.nat(300), fc.nat(3), fc.constantFrom(...marks)), { minLength: 1, maxLength: 6 });
  const damaged = fc
    .tuple(fc.constantFrom(yaml, json, ""), edits)
    .map(([text, list]) => list.reduce((now, [at, cut, mark]) => now.slice(0, at) + mark + now.slice(at + cut), text));

  test("damaged text is either read or refused as a bad request", () =>
    fc.assert(
      fc.asyncProperty(fc.oneof(damaged, damaged, fc.uint8Array()), async (input) => {
        expect(await refusalOf(input)).toMatch(/^(read$|400 )/);
      }),
      { ...seeded, numRuns: 3000 },
    ));

  test("a resource id that parses is safe in a URL and can be put together again", () => {
    const piece = fc.oneof(
      fc.string({ maxLength: 3 }),
      fc.constantFrom("a", "B-1", "x.y", "..", "%2e", "a?b", "a/b", "é"),
    );
    const id = fc
      .array(piece, { minLength: 4, maxLength: 6 })
      .map(([subscriptionId, resourceGroup, type, ...names]) =>
        resourceId({ subscriptionId, resourceGroup }, `P/${type}`, ...names),
      );
    let parsedCount = 0;
    fc.assert(
      fc.property(fc.oneof(id, fc.string()), (text) => {
        const parsed = parseArmId(text);
        if (!parsed) return;
        parsedCount++;
        expect(resourceId(parsed, parsed.type, parsed.name, ...parsed.child)).toBe(text);
        expect(isSafePath(text) && decodeURI(new URL(text, "https://arm.invalid").pathname)).toBe(text);
      }),
      { ...seeded, numRuns: 10_000 },
    );
    expect(parsedCount).toBeGreaterThan(5);
  });
});

const masterProfile = { count: 1 };

test.each([
  ["a model", { apiVersion: "vlabs" }, "ApiModel"],
  ["a model with no version", { properties: { masterProfile } }, "ApiModel"],
  ["a model with a misspelt key", { apiVerison: "vlabs", Properties: { MasterProfile: masterProfile } }, "ApiModel"],
  ["a model of another version", { apiVersion: "2017-07-01", properties: { masterProfile } }, "ApiModel"],
  ["an ARM resource", { type: "Microsoft.ContainerService/ManagedClusters", properties: { masterProfile } }, undefined],
  ["an AKS request body", { location: "westeurope", properties: { dnsPrefix: "books", masterProfile } }, undefined],
  ["a JSON Schema", { $schema: "", properties: { masterProfile: { type: "object" } } }, undefined],
])("tells whether %s is an aks-engine model", (_name, object, kind) => expect(kindOf(object)?.name).toBe(kind));
