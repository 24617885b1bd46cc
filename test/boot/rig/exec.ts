// Nothing here may block: the simulator and the network's services answer from this process.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

/** `code` is null if a signal ended the program. */
export type Output = { code: number | null; stdout: string; stderr: string };
export type ExecOptions = { stdin?: string | Buffer; env?: NodeJS.ProcessEnv };

export async function run(program: string, args: string[], { stdin, env }: ExecOptions = {}): Promise<Output> {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  child.stdin.on("error", () => undefined).end(stdin);
  // A host that shuts down stops all its processes. nsenter then stops itself too, and the host cannot end before
  // nsenter has reaped its child.
  const resuming = setInterval(() => child.kill("SIGCONT"), 1000);
  child.on("close", () => clearInterval(resuming));
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

export function stdoutOf({ code, stdout, stderr }: Output, what: string): string {
  if (code !== 0) throw new Error(`${what} ended with ${code}:\n${stdout}${stderr}`);
  return stdout.trim();
}

export async function mustRun(program: string, args: string[], options?: ExecOptions): Promise<string> {
  return stdoutOf(await run(program, args, options), [program, ...args].join(" "));
}
