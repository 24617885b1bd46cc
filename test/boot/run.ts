// `npm run test:boot`: runs jest in a sandbox of namespaces that has no link to this machine's network. Every process,
// mount, network and loop device of the hosts ends with the sandbox, and this removes what does not.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../support/launcher.ts";
import { cgroupNames, hasCgroupV1, removeCgroups } from "./rig/host/cgroups.ts";
import { installedVersions } from "./rig/installed.ts";
import { PLATFORM_ADDRESS } from "./rig/network/addresses.ts";
import { logsFolder } from "./rig/sandbox.ts";

const NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
const RUN_NAME = /^trimtab-boot-(\d+)-/;

function obstacle(): string | undefined {
  if (process.platform !== "linux" || process.arch !== "x64") return "it needs Linux on x86-64";
  if (process.getuid() !== 0) return "it needs root";
  if (spawnSync("unshare", [...NAMESPACES, "--uts", "--ipc", "--cgroup", "true"]).status !== 0) {
    return "this machine does not allow new namespaces";
  }
  if (!hasCgroupV1()) return "it needs writable cgroups of version 1";
  if (spawnSync("losetup", ["--find"]).status !== 0) return "it needs loop devices";
  return undefined;
}

/** Of this run, and of any run whose process is gone. */
function isLeftOver(name: string): boolean {
  const pid = RUN_NAME.exec(name)?.[1];
  return pid !== undefined && (Number(pid) === process.pid || !readdirSync("/proc").includes(pid));
}

async function removeLeftovers(): Promise<void> {
  for (const name of cgroupNames().filter(isLeftOver)) await removeCgroups(name);
  for (const name of readdirSync(tmpdir()).filter(isLeftOver)) {
    rmSync(join(tmpdir(), name), { recursive: true, force: true, maxRetries: 5 });
  }
}

async function runJest(args: string[]): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), `trimtab-boot-${process.pid}-`));
  writeFileSync(join(folder, "resolv.conf"), `nameserver ${PLATFORM_ADDRESS}\n`);
  // A scenario that has failed may still be polling, so jest is told to exit.
  const jest = [
    process.execPath,
    join(root, "node_modules/jest/bin/jest.js"),
    "--runInBand",
    "--verbose",
    "--forceExit",
  ];
  // The shell stays as the first process, to reap orphans.
  const inside = ["sh", "-ec", 'mount --bind "$TMPDIR/resolv.conf" /etc/resolv.conf; "$@"; exit', "-"];
  const command = ["unshare", ...NAMESPACES, ...inside, ...jest, ...args, "--selectProjects", "boot"];
  const inherited = Object.entries(process.env).filter(([name]) => !/^AZURE_|_proxy$/i.test(name));
  // If this process is killed outright, the kernel kills the sandbox.
  const sandbox = spawn("setpriv", ["--pdeathsig", "KILL", ...command], {
    cwd: root,
    stdio: ["ignore", "inherit", "inherit"],
    env: { ...Object.fromEntries(inherited), TMPDIR: folder, TRIMTAB_BOOT_RUN: basename(folder) },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => sandbox.kill("SIGKILL"));
  const [code] = await once(sandbox, "exit");
  return code ?? 130;
}

const { values } = parseArgs({ options: { check: { type: "boolean" } }, strict: false });
const reason =
  obstacle() ?? (values.check || installedVersions().length > 0 ? undefined : "run scripts/install-boot.sh first");
if (reason) {
  console.error(`Real boots cannot run here: ${reason}.`);
  process.exit(2);
}
if (!values.check) {
  await removeLeftovers();
  try {
    process.exitCode = await runJest(process.argv.slice(2));
  } finally {
    await removeLeftovers();
  }
  if (process.exitCode !== 0) console.error(`The hosts' logs are in ${logsFolder}`);
}
