// Runs the Azure CLI. On Windows it is a batch file, so cmd.exe reads its arguments, and no quoting is safe there.
import type { Host } from "./host.ts";

/** Its message tells the user what to do, so it is printed without a stack. */
export class HookError extends Error {}

export class AzError extends HookError {
  /** Trying again would not help. */
  readonly isFinal: boolean;

  constructor(command: string, status: number | null, stderr: string) {
    super(`az ${command} failed: ${stderr.trim()}`);
    // 2 is the exit code for a wrong command line.
    this.isFinal = status === 2 || finalErrors.test(stderr);
  }
}

const finalErrors =
  /\b(AuthorizationFailed|RequestDisallowedByPolicy|InvalidTemplate|ResourceGroupNotFound|ScopeLocked|AADSTS\d+|az login)\b/;

const plainWord = /^[\w.-]+$/;

/** `true` is a flag with no value, and a list gives a flag several values. */
export type Flags = Record<string, string | string[] | true>;

/**
 * Returns the command's JSON output. Only plain words are put on the command line. Every other value is written to a
 * file, and given as `@FILE`, which az replaces with the file's content.
 */
export function az<T = undefined>(host: Host, command: string, flags: Flags = {}): T {
  const files: Record<string, string> = {};
  function argumentFor(value: string): string {
    if (plainWord.test(value)) return value;
    const file = `value-${Object.keys(files).length}`;
    files[file] = value;
    return `@${file}`;
  }
  const given = Object.entries({ ...flags, output: "json" }).flatMap(([name, value]: [string, Flags[string]]) => {
    if (value === true) return `--${name}`;
    if (typeof value === "string") return `--${name}=${argumentFor(value)}`;
    return value.length > 0 ? [`--${name}`, ...value.map(argumentFor)] : [];
  });
  const { status, stdout, stderr } = host.run("az", [...command.split(" "), ...given], files);
  if (status !== 0) throw new AzError(command, status, stderr);
  return stdout.trim() === "" ? (undefined as T) : JSON.parse(stdout);
}

/** A template's parameters, in the form that `--parameters` takes. */
export function parametersOf(values: Record<string, unknown>): string {
  return JSON.stringify(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }])));
}

/** Deleting what is already gone succeeds. */
export function deleteResource(host: Host, id: string, apiVersion: string): void {
  az(host, "rest", { method: "delete", url: `${encodeURI(id)}?api-version=${apiVersion}` });
}
