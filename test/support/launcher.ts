import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { StackEnv } from "../../infra/local/stack.ts";

export const root = join(import.meta.dirname, "..", "..");
export const trimtabBin = join(root, "dist", "cli", "trimtab.cjs");

/** Every Azure client names itself in its user agent, and the AMQP one has its own condition names. */
export const AZURE_CLIENT = /azsdk-js|core-rest-pipeline\/|com\.microsoft:/;

export type Outcome = { code: number | null; stdout: string; stderr: string };
export type RunOptions = {
  stdin?: string | Buffer;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  bin?: string;
  node?: string;
  nodeFlags?: string[];
};
export type Running = { child: ChildProcess; output: Outcome; done: Promise<Outcome> };

/** Starts the built command, with nothing of Trimtab's or Azure's from the caller's environment. */
export function spawnTrimtab(args: string[], options: RunOptions = {}): Running {
  const { stdin, cwd = root, bin = trimtabBin, node = process.execPath, nodeFlags = [] } = options;
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(TRIMTAB_|AZURE_|FORCE_COLOR)|_proxy$/i.test(name),
  );
  const child = spawn(node, [...nodeFlags, bin, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...options.env },
  });
  const output: Outcome = { code: null, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => undefined).end(stdin);
  return { child, output, done: once(child, "close").then(([code]) => Object.assign(output, { code })) };
}

export function runTrimtab(args: string[], options?: RunOptions): Promise<Outcome> {
  return spawnTrimtab(args, options).done;
}

/** Runs `trimtab local` until it is ready. */
export async function launch(dir: string, flags: string[] = [], options?: RunOptions): Promise<Running> {
  const running = spawnTrimtab(["local", "--dir", dir, "--no-group", ...flags], options);
  await new Promise((resolve, reject) => {
    running.child.stderr.on("data", () => running.output.stderr.includes("is ready") && resolve(undefined));
    running.done.then(({ stderr }) => reject(new Error(`trimtab local ended: ${stderr}`)));
  });
  return running;
}

export function readEnv(dir: string): StackEnv {
  return JSON.parse(readFileSync(join(dir, "env.json"), "utf8"));
}
