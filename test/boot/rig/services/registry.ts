// An image registry, for the folders that pack/oci.ts writes.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { MANIFEST_TYPE } from "../../pack/oci.ts";
import { type Site, sendFile, sendJson } from "./http.ts";

function digestOf(image: string, folders: string[]): string | undefined {
  for (const tags of folders.map((folder) => join(folder, "tags"))) {
    const name = readdirSync(tags).find((one) => image.startsWith(decodeURIComponent(one)));
    if (name) return readFileSync(join(tags, name), "utf8");
  }
  return undefined;
}

export function registry(folders: string[]): Site {
  return (_, response, { pathname }) => {
    if (pathname === "/v2/") return sendJson(response, 200, {});
    const [, repository, kind, reference = ""] = /^\/v2\/(.+)\/(manifests|blobs)\/([^/]+)$/.exec(pathname) ?? [];
    const digest = reference.startsWith("sha256:") ? reference : digestOf(`${repository}:${reference}`, folders);
    const file = digest && folders.map((folder) => join(folder, "blobs", digest)).find((path) => existsSync(path));
    const type = kind === "manifests" ? MANIFEST_TYPE : "application/octet-stream";
    return sendFile(response, file, { "docker-content-digest": digest, "content-type": type });
  };
}
