import { join } from "node:path";
import { root } from "../../support/launcher.ts";
import { mustRun } from "./exec.ts";

/** Each host's /var/log is a folder in here, which stays until its test file runs again. */
export const logsFolder = join(root, ".trimtab", "boot");

/** The name of this run. The rig changes the network that it is in, so it starts only in the one that run.ts made. */
export async function requireSandbox(): Promise<string> {
  const name = process.env.TRIMTAB_BOOT_RUN;
  const routes = name && (await mustRun("ip", ["route", "show", "table", "main"]));
  if (!name || routes) throw new Error("These tests run only in the sandbox that `npm run test:boot` makes.");
  return name;
}
