// `npm audit --omit=dev` skips development packages, so no bundle may hold one.
import packageJson from "../package.json" with { type: "json" };
import lockFile from "../package-lock.json" with { type: "json" };

/** The folders in node_modules that a bundle's source files came from. */
export function bundledPackages(inputs: string[]): string[] {
  return [...new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []))].sort();
}

/** Throws if a package is listed under devDependencies, or is installed only because one of those needs it. */
export function requireRuntimeDependencies(packageDirs: string[]): void {
  const listed = new Set(Object.keys(packageJson.devDependencies).map((name) => `node_modules/${name}`));
  const locked: Record<string, { version: string; dev?: boolean }> = lockFile.packages;
  const forDevelopment = packageDirs.filter((dir) => listed.has(dir) || locked[dir]?.dev);
  if (forDevelopment.length === 0) return;
  throw new Error(
    `The bundles hold development packages: ${forDevelopment.join(", ")}. List them under "dependencies" in package.json, and run "npm install".`,
  );
}
