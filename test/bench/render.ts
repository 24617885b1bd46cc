// `trimtab render` of three masters as a whole process, beside a Node that does nothing.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { root, trimtabBin } from "../support/launcher.ts";
import { duration, type Figure, inTurns, timed, times } from "./measure.ts";

/** With no environment, since a variable such as NODE_EXTRA_CA_CERTS slows every start and so flatters the ratio. */
function node(args: string[], prints = "") {
  return () =>
    timed(async () => {
      const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", env: {} });
      if (status !== 0 || !stdout.includes(prints)) throw new Error(`node ${args.join(" ")} failed: ${stderr}`);
    });
}

export async function render(): Promise<Figure[]> {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-render-"));
  const files = { JSON: join(dir, "apimodel.json"), YAML: join(root, "examples", "masters.yaml") };
  writeFileSync(files.JSON, JSON.stringify(parse(readFileSync(files.YAML, "utf8")).spec.apiModel, null, 2));
  const renders = Object.values(files).map((file) => node([trimtabBin, "render", "-f", file], "virtualMachines"));
  const [nodeMs, ...renderMs] = await inTurns(31, node(["-e", "0"]), ...renders);
  rmSync(dir, { recursive: true });
  return Object.keys(files).map((format, index) => ({
    work: `\`trimtab render\` of three masters, from ${format}`,
    trimtab: duration(renderMs[index]),
    beside: `${duration(nodeMs)} for \`node -e 0\``,
    result: times(renderMs[index] / nodeMs),
    target: "at most 4×",
    met: renderMs[index] <= 4 * nodeMs,
    values: { renderMs: renderMs[index], nodeMs },
  }));
}
