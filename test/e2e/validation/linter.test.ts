import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { runTrimtab } from "../../support/launcher.ts";
import { aCluster, aService, aShuffleService, aTemplate, azureAnnotation } from "../../support/validation.ts";

const home = mkdtempSync(join(tmpdir(), "trimtab-lint-"));
afterAll(() => rmSync(home, { recursive: true, force: true }));

function lint(files, ...args) {
  const cwd = mkdtempSync(join(home, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), typeof content === "string" ? content : stringify(content));
  }
  return runTrimtab(["validate", ...args], { cwd });
}

const report = async (files, ...args) => JSON.parse((await lint(files, ".", "-o", "json", ...args)).stdout);
const basic = aTemplate({ apiServerLB: { sku: "Basic" } });
const doubtful = aShuffleService({ count: 0 });

test("shows each finding at its place, goes on past a broken file, and counts what it skips", async () => {
  const files = {
    "a/broken.yaml": "a: 1\na: 2\n",
    "a/values.yaml": "replicas: 3\n",
    "b.yaml": `apiVersion: apps/v1\nkind: Deployment\n---\n${stringify(basic)}`,
  };
  expect(await lint(files, "-f", ".")).toEqual({
    code: 1,
    stderr: "",
    stdout: `a/broken.yaml:2:1: error: duplicate key "a", first given on line 1; keep one [unreadable]
    2 | a: 2
      | ^
b.yaml:20:11: error: AzureClusterTemplate default/shop: spec.template.spec.networkSpec.apiServerLB.sku: "Basic" is not supported; use Standard
   20 |           sku: Basic
      |           ^
1 object checked: 2 errors, 0 warnings; 1 file could not be read; 2 skipped as not Trimtab's (Deployment)
`,
  });
});

const upgrading = { ...aShuffleService(), status: { phase: "Upgrading" } };
const kata = aShuffleService({ runtimeClassName: "kata" });
const runtimeClass = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", metadata: { name: "kata" } };

test.each([
  ["a warning", { "a.yaml": doubtful }, ["."], 0],
  ["a warning, when strict", { "a.yaml": doubtful }, [".", "--strict"], 1],
  ["a misspelt kind", { "a.yaml": { ...aCluster(), kind: "Clutser" } }, ["."], 1],
  [
    "an unknown kind of an unknown version of Trimtab's",
    { "a.yaml": { apiVersion: "trimtab/v9alpha1", kind: "Pool" } },
    ["."],
    1,
  ],
  ["Cluster API's own Cluster", { "a.yaml": { apiVersion: "cluster.x-k8s.io/v1beta1", kind: "Cluster" } }, ["."], 0],
  ["a named file that is no manifest", { "a.yaml": "replicas: 3" }, ["a.yaml"], 0],
  ["an update during an upgrade", { "a.yaml": upgrading }, [".", "--old", "a.yaml"], 1],
  ["the same, with the flag", { "a.yaml": upgrading }, [".", "--old", "a.yaml", "--ignore-upgrading"], 0],
  ["a RuntimeClass where none exists", { "a.yaml": kata }, [".", "--runtime-classes", ""], 1],
  ["a RuntimeClass among the files", { "a.yaml": kata, "b.yaml": runtimeClass }, [".", "--runtime-classes", ""], 0],
  ["nothing on stdin", {}, ["-f", "-"], 1],
  ["a missing file", {}, ["-f", "a.yaml"], 2],
])("given %s, exits as it should", async (_name, files, args, code) => {
  expect((await lint(files, ...args)).code).toBe(code);
});

test("checks a Service against its Cluster", async () => {
  const service = aService({}, { ipFamilies: ["IPv4", "IPv6"], clusterIP: "10.0.0.9" });
  const old = { ...aCluster({ profile: "in-tree" }), metadata: { name: "old" } };
  const files = { "a.yaml": service, "b.yaml": aCluster(), "c.yaml": old };
  expect((await report(files, "--cluster", "kubernetes")).results[0].warnings).toEqual([]);
  expect((await report(files, "--cluster", "old")).results[0].warnings).toMatchObject([
    { field: "spec.ipFamilies", file: "a.yaml" },
  ]);
});

test("writes SARIF", async () => {
  const { stdout } = await lint({ "my files/a.yaml": doubtful }, ".", "-o", "sarif");
  const region = { startLine: 12, startColumn: 5, snippet: { text: "    count: 0" } };
  const locations = [{ physicalLocation: { artifactLocation: { uri: "my%20files/a.yaml" }, region } }];
  expect(JSON.parse(stdout)).toMatchObject({
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "trimtab", rules: [{ id: "no-coordinators" }] } },
        results: [{ ruleId: "no-coordinators", level: "warning", locations }],
      },
    ],
  });
});

test.each(["text", "json", "sarif"])("lets no secret and no control character into %s", async (format) => {
  const properties = { masterProfile: { count: 2 }, servicePrincipalProfile: { clientId: "id", secret: "hunter2" } };
  const files = {
    "one-line.json": JSON.stringify({ apiVersion: "vlabs", properties }),
    "broken.yaml": "kind: Secret\nstringData:\n  dsn: hunter2: x\n",
    "escape.json": JSON.stringify(aService({ [azureAnnotation("\u001b[2J\u009b\u202e")]: "x" })),
  };
  const { code, stdout, stderr } = await lint(files, ".", "-o", format);
  expect(code).toBe(1);
  for (const name of Object.keys(files)) expect(stdout).toContain(name);
  expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/hunter2|[\p{Cc}\u202e]/u);
});
