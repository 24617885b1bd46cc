import { readFileSync } from "node:fs";
import { textAt } from "../../shared/model/json.ts";
import { textOf } from "../../shared/model/manifests/decode.ts";
import { secretPlaceholder, withoutSecrets } from "../../shared/model/secrets.ts";
import { Failure } from "../verb.ts";

/** The keys that `--ssh-key` gives: a file with one on each line, or a key itself. No message repeats either. */
export function publicKeysIn(given: string): string[] {
  const text = /^(ssh|ecdsa|sk)-\S+\s/.test(given) || isPrivate(given) ? given : read(given);
  if (isPrivate(text))
    throw new Failure("--ssh-key: this is a private key; give the public one, from the .pub file", 1);
  const keys = text
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"));
  if (keys.length === 0) throw new Failure("--ssh-key: the file holds no key", 1);
  return keys;
}

function isPrivate(text: string): boolean {
  return withoutSecrets(text) === secretPlaceholder;
}

function read(path: string): string {
  try {
    return textOf(readFileSync(path));
  } catch (error) {
    // What does not look like a path may be a pasted secret.
    const name = /^[^\n]{1,200}\.pub$/.test(path) ? path : "the file";
    const code = textAt(error, "code");
    const problem =
      code === "ENOENT" ? "there is no such file; ssh-keygen -t ed25519 makes a key" : (code ?? "it is not text");
    throw new Failure(`--ssh-key: cannot read ${name}: ${problem}`);
  }
}
