// Writes container images as files: FOLDER/blobs/DIGEST, and FOLDER/tags/NAME with the digest of a manifest.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export type Descriptor = { mediaType: string; digest: string; size: number };

/** By path: a file or folder of this machine to copy, or the text of an executable file. */
export type Files = Record<string, { from: string } | string>;

export const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";

export function writeFiles(root: string, files: Files): void {
  for (const [path, content] of Object.entries(files)) {
    const target = join(root, path);
    mkdirSync(dirname(target), { recursive: true });
    if (typeof content === "string") writeFileSync(target, content, { mode: 0o755 });
    else cpSync(content.from, target, { recursive: true, verbatimSymlinks: true });
  }
}

function writeBlob(folder: string, mediaType: string, content: Buffer): Descriptor {
  const digest = `sha256:${createHash("sha256").update(content).digest("hex")}`;
  mkdirSync(join(folder, "blobs"), { recursive: true });
  writeFileSync(join(folder, "blobs", digest), content);
  return { mediaType, digest, size: content.length };
}

/** Not compressed, since the hosts are short of processor time and not of bandwidth. */
export function writeLayer(folder: string, files: Files, finish?: (root: string) => void): Descriptor {
  const scratch = mkdtempSync(join(folder, "layer-"));
  const root = join(scratch, "root");
  writeFiles(root, files);
  finish?.(root);
  const tar = execFileSync("tar", ["--create", "--sort=name", "--mtime=@0", "-C", root, "."], { maxBuffer: 2 ** 30 });
  rmSync(scratch, { recursive: true });
  return writeBlob(folder, "application/vnd.oci.image.layer.v1.tar", tar);
}

/** `name` is a repository with the start of a tag: `etcd:3.5` answers for `etcd:3.5.21-0`, and `pause:` for any. */
export function writeImage(folder: string, name: string, layers: Descriptor[], entrypoint?: string[]): void {
  const json = (type: string, value: object) => writeBlob(folder, type, Buffer.from(JSON.stringify(value)));
  const config = json("application/vnd.oci.image.config.v1+json", {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
    config: { Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"], Entrypoint: entrypoint },
  });
  const manifest = json(MANIFEST_TYPE, { schemaVersion: 2, mediaType: MANIFEST_TYPE, config, layers });
  mkdirSync(join(folder, "tags"), { recursive: true });
  writeFileSync(join(folder, "tags", encodeURIComponent(name)), manifest.digest);
}
