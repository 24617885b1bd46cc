import { build } from "esbuild";

test("the way to the first admission answer loads no Azure SDK, Kubernetes client or YAML parser", async () => {
  const entryPoints = ["functions/index.ts", "shared/admission/webhook.ts", "shared/app.ts"];
  const options = {
    entryPoints,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    outdir: "unused",
  };
  const { metafile } = await build({ ...options, write: false, metafile: true });
  const loaded = new Set(entryPoints);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) if (kind !== "dynamic-import") loaded.add(path);
  }
  expect(loaded).toContain("zod");
  expect([...loaded].filter((path) => /^(@azure\/|@kubernetes\/|@peculiar\/|jose|(js-)?yaml)/.test(path))).toEqual([
    "@azure/functions",
  ]);
});
