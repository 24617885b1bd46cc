// Runs a hook on this machine.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import spawn from "cross-spawn";
import { systemClock } from "../../../shared/model/clock.ts";
import { HookError } from "./az.ts";
import type { Host, Outcome } from "./host.ts";

export function run(program: string, args: string[], files?: Record<string, string>): Outcome {
  const cwd = files && mkdtempSync(join(tmpdir(), "trimtab-az-"));
  try {
    for (const [name, content] of Object.entries(files ?? {})) writeFileSync(join(cwd ?? "", name), content);
    // Node alone does not find or start az.cmd.
    const { error, status, stdout, stderr } = spawn.sync(program, args, { cwd, encoding: "utf8", maxBuffer: 2 ** 28 });
    if (error) throw new HookError(`Could not run ${program} (${error.message}). Install it, or add it to PATH.`);
    return { status, stdout, stderr };
  } finally {
    if (cwd) rmSync(cwd, { recursive: true, force: true });
  }
}

export async function runHook(hook: (host: Host) => Promise<void>): Promise<void> {
  try {
    await hook({ env: process.env, nodeVersion: process.versions.node, clock: systemClock, run, say: console.log });
  } catch (error) {
    if (!(error instanceof HookError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}
