// The verbs that scripts run most, as one CommonJS file. Node loads that far sooner than the command's many modules.
import { build, type Plugin } from "esbuild";
import { digest } from "../shared/model/digest.ts";

/** cli/launcher.cjs lists the same verbs. */
const quickVerbs = /^\.\/(validate\/index|verbs\/(render|diff|apply))\.ts$/;

/** Leaves out the other verbs and the server's controllers and endpoints. The sign-in library is loaded from node_modules. */
const leaveOutTheRest: Plugin = {
  name: "leave-out-the-rest",
  setup({ onResolve }): void {
    onResolve({ filter: /./ }, ({ kind, importer, path }) => {
      const otherVerb = importer.endsWith("commands.ts") && !quickVerbs.test(path);
      const serverOnly = /^\.\/controller\b/.test(path) || /endpoints.index\.ts$/.test(importer);
      const external = otherVerb || serverOnly || path === "@azure/identity";
      return kind === "dynamic-import" && external ? { external } : undefined;
    });
  },
};

/** The last line is a digest of the rest, by which the launcher names its caches. */
export async function quickBundle(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: ["cli/main.ts"],
    plugins: [leaveOutTheRest],
    bundle: true,
    platform: "node",
    target: "node20",
    supported: { "dynamic-import": false },
    minify: true,
    write: false,
  });
  const code = outputFiles.map(({ text }) => text).join("");
  return `${code}// ${digest(code)}`;
}
