// The distribution's mirror, and Kubernetes' own package source.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installed, installedVersions } from "../installed.ts";
import { type Site, sendFile } from "./http.ts";

export const MIRROR = "mirror.test";

const fileName = ({ pathname }: URL) => decodeURIComponent(pathname).split("/").at(-1);

export const mirror: Site = (_, response, url) => {
  const files = [installed.mirror, installed.nodejs].map((folder) => join(folder, fileName(url))).filter(existsSync);
  if (fileName(url) === "Packages") return response.end(files.map((file) => readFileSync(file, "utf8")).join("\n"));
  return sendFile(response, files[0]);
};

export const kubernetesPackages: Site = (_, response, url) => {
  const release = /^\/core:\/stable:\/v([\d.]+)\/deb\//.exec(decodeURIComponent(url.pathname))?.[1];
  const version = installedVersions().find((one) => one.startsWith(`${release}.`));
  return sendFile(response, version && join(installed.packed(version), "packages", fileName(url)));
};
