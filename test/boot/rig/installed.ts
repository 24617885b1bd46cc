// Where scripts/install-boot.sh has put things.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { toolsHome } from "../../support/tools.ts";

const home = join(toolsHome, "boot");

export const installed = {
  hostRoot: join(home, "debian", "root"),
  mirror: join(home, "debian", "mirror"),
  nodejs: join(home, "nodejs"),
  helm: join(home, "helm", "bin", "helm"),
  packed: (version: string) => join(home, `packed-${version}`),
  kubectl: () => join(home, `kubernetes-${installedVersions().at(-1)}`, "bin", "kubectl"),
};

/** The versions of Kubernetes that a host can install, oldest first. */
export function installedVersions(): string[] {
  const names = existsSync(home) ? readdirSync(home) : [];
  return names.flatMap((name) => /^packed-(.+)\.installed$/.exec(name)?.[1] ?? []).sort();
}

/** The one patch version of a release that there is. A spec must name it, since Trimtab's default is another. */
export function versionOf(release: string): string {
  const version = installedVersions().find((one) => one.startsWith(`${release}.`));
  if (!version) throw new Error(`Kubernetes ${release} is not installed; run scripts/install-boot.sh ${release}`);
  return version;
}
