import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { textAt } from "../shared/model/json.ts";
import { messageOf } from "../shared/model/request-error.ts";
import { Failure } from "./verb.ts";

/** `name` is the path as the user would write it, or `<stdin>`. */
export type InputFile = { name: string; bytes: Uint8Array };

const manifestName = /\.(ya?ml|json)$/i;

/** Reads what `-f` names, in the order given. A file that is named twice is read once. */
export async function readFiles(paths: readonly string[] = []): Promise<InputFile[]> {
  if (paths.length === 0) throw new Failure("name the manifests with -f FILE, -f DIR, or -f - for stdin");
  const seen = new Set<string>();
  const files: InputFile[] = [];
  for (const path of new Set(paths)) {
    if (path === "-") files.push({ name: "<stdin>", bytes: await readStdin() });
    else files.push(...filesAt(path, seen));
  }
  return files;
}

async function readStdin(): Promise<Uint8Array> {
  return Buffer.concat(await process.stdin.toArray());
}

function filesAt(path: string, seen: Set<string>): InputFile[] {
  try {
    if (!statSync(path, { throwIfNoEntry: true }).isDirectory()) return unseen([path], seen);
    const names = manifestsBelow(path, new Set());
    if (names.length === 0) throw new Failure(`${path} holds no .yaml, .yml or .json file`);
    return unseen(names, seen);
  } catch (error) {
    if (error instanceof Failure) throw error;
    const problem = textAt(error, "code") === "ENOENT" ? "there is no such file or folder" : messageOf(error);
    throw new Failure(`cannot read ${textAt(error, "path") ?? path}: ${problem}`);
  }
}

function unseen(names: string[], seen: Set<string>): InputFile[] {
  return names.flatMap((name) => {
    // A pipe, as in -f <(helm template .), has no real path.
    const identity = statSync(name).isFile() ? realpathSync(name) : name;
    if (seen.has(identity)) return [];
    seen.add(identity);
    return [{ name, bytes: readFileSync(name) }];
  });
}

/** Sorted and recursive. Hidden entries and node_modules are skipped, and a symlink loop is followed once. */
function manifestsBelow(folder: string, visited: Set<string>): string[] {
  const real = realpathSync(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const names = readdirSync(folder).filter((name) => !name.startsWith(".") && name !== "node_modules");
  return names.sort().flatMap((name) => {
    const path = join(folder, name);
    const entry = statSync(path, { throwIfNoEntry: manifestName.test(name) });
    if (entry?.isDirectory()) return manifestsBelow(path, visited);
    return entry?.isFile() && manifestName.test(name) ? [path] : [];
  });
}
