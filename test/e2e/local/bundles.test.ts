import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { AZURE_CLIENT, root, runTrimtab } from "../../support/launcher.ts";

const dist = (...path) => join(root, "dist", ...path);

/** The text of a module and of all that it loads before it runs. */
function loadedAtOnce(file, seen = new Set()) {
  if (seen.has(file)) return "";
  seen.add(file);
  const text = readFileSync(file, "utf8");
  const imports = [...text.matchAll(/(?:from|import)"(\.\/[^"]+\.mjs)"/g)].map(([, path]) => join(dirname(file), path));
  return [text, ...imports.map((path) => loadedAtOnce(path, seen))].join("\n");
}

const deployed = () =>
  readdirSync(dist("app"), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
const deployedText = () =>
  deployed()
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"))
    .join("\n");

test.each(["functions/index.mjs", "library/index.mjs", "cli/main.mjs", "local/host.mjs"])(
  "%s starts without an Azure client",
  (entry) => {
    expect(AZURE_CLIENT.test(loadedAtOnce(dist(entry)))).toBe(false);
  },
);

test("the deployed app is its two manifests, the functions and the bridge, with the Azure clients and without the local stack", () => {
  const others = deployed().filter(({ parentPath }) => parentPath !== dist("app", "dist", "functions"));
  expect(others.map(({ name }) => name).sort()).toEqual([
    "bridge-rbac.yaml",
    "bridge.cjs",
    "host.json",
    "package.json",
  ]);
  expect(AZURE_CLIENT.test(deployedText())).toBe(true);
  expect(deployedText().match(/\/_sim\/|azurite-main|local broker|local host has/g)).toBeNull();
});

test("in a checkout, an old Node hands the command to the one in node_modules, and passes its exit code on", async () => {
  // Only the first process pretends, and it pretends to be another binary too.
  const pretend = `if (!process.env.TRIMTAB_RELAUNCHED) {
    Object.defineProperty(process.versions, "node", { value: "20.0.0" });
    process.execPath = process.argv[1];
  }`;
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(pretend)}` };
  expect(await runTrimtab(["--version"], { env })).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\./) });
  expect(await runTrimtab(["nonsense"], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown command"),
  });
});
