import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const STOP_MS = 20_000;
/** What Node needs of the launcher's environment. Proxies and Azure credentials stay behind. */
const INHERITED = /^(PATH|HOME|TMPDIR|TEMP|TMP|SYSTEMROOT|TZ|LANG|NODE_OPTIONS|NODE_V8_COVERAGE)$/i;

/** The installed package, which is also the Function App. */
export function packageDir(): string {
  let dir = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(dir, "host.json"))) {
    if (dir === dirname(dir)) throw new Error("cannot find Trimtab's host.json; install the package again");
    dir = dirname(dir);
  }
  return dir;
}

export function builtProgram(name: "host" | "azurite"): string {
  const file = join(packageDir(), "dist", "local", `${name}.mjs`);
  if (!existsSync(file)) throw new Error(`${file} is missing; run npm run build`);
  return file;
}

export function childEnvironment(settings: Record<string, string>): NodeJS.ProcessEnv {
  return { ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))), ...settings };
}

/** Asks the child to end, and kills it if it does not. */
export async function stopChild(child: ChildProcess, ask: () => unknown = () => child.kill()): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const timer = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
  ask();
  // A stopped process takes no signal until it runs again.
  if (process.platform !== "win32") child.kill("SIGCONT");
  await once(child, "exit");
  clearTimeout(timer);
}
