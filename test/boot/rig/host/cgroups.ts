// A host's cgroups are children of this process's own, so that the hosts stay under its limits.
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { until } from "../../../support/until.ts";

/** This process's folder in each hierarchy. */
function parents(): string[] {
  const lines = readFileSync("/proc/self/cgroup", "utf8").trim().split("\n");
  const folders = lines.map((line) => {
    const [, controllers, path] = line.split(":");
    return join("/sys/fs/cgroup", controllers.replace("name=", "") || "unified", path);
  });
  return folders.filter((folder) => existsSync(folder));
}

export function hasCgroupV1(): boolean {
  try {
    for (const parent of parents()) accessSync(parent, constants.W_OK);
  } catch {
    return false;
  }
  return parents().some((parent) => parent.startsWith("/sys/fs/cgroup/memory/"));
}

function childrenOf(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
}

function deepestFirst(folder: string): string[] {
  return existsSync(folder) ? [...childrenOf(folder).flatMap((name) => deepestFirst(join(folder, name))), folder] : [];
}

export function cgroupNames(): string[] {
  return [...new Set(parents().flatMap(childrenOf))];
}

export function makeCgroups(name: string): string[] {
  return parents().map((parent) => {
    mkdirSync(join(parent, name));
    // A new cpuset has no processors and no memory.
    for (const file of ["cpuset.cpus", "cpuset.mems"].filter((one) => existsSync(join(parent, one)))) {
      writeFileSync(join(parent, name, file), readFileSync(join(parent, file)));
    }
    return join(parent, name);
  });
}

/** Waits for the processes in them, which must have been killed. One that runc had just frozen dies once thawed. */
export async function removeCgroups(name: string): Promise<void> {
  const remove = () => {
    const folders = parents().flatMap((parent) => deepestFirst(join(parent, name)));
    for (const file of folders.map((folder) => join(folder, "freezer.state"))) {
      if (existsSync(file)) writeFileSync(file, "THAWED");
    }
    for (const folder of folders) rmdirSync(folder);
    return true;
  };
  await until(remove, { what: `the cgroups ${name} to be empty` });
}
