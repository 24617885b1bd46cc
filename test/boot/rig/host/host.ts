// One machine's operating system: systemd and cloud-init, in namespaces of their own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readFileSync, truncateSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Script, ScriptResult } from "../../../../infra/local/arm/compute/guest.ts";
import { until } from "../../../support/until.ts";
import type { DataDisk, Machine } from "../cloud.ts";
import { mustRun, type Output, run, stdoutOf } from "../exec.ts";
import { installed } from "../installed.ts";
import { BRIDGE } from "../network/addresses.ts";
import { makeCgroups, removeCgroups } from "./cgroups.ts";
import { AGENT_READY, makeOsDisk } from "./os-disk.ts";

export type HostSettings = {
  runName: string;
  /** Where disks are kept. */
  folder: string;
  logs: string;
  certificate: string;
  imageFiles(machine: Machine): Record<string, string>;
};

/** `pid` is that of `unshare`, whose only child is systemd. */
type Boot = { pid: number; ended: Promise<void>; isStopping: boolean };

/** SIGRTMIN+4, on which systemd powers off. */
const POWER_BUTTON = 38;
const SHUTDOWN_MS = 20_000;
const AGENT_MS = 300_000;
/** A disk is a sparse file of a 64th of its size, since formatting the whole would fill this machine's own. */
const BYTES_PER_GB = 2 ** 24;
const SMALLEST_DISK_GB = 32;
const PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin";

// The output goes through files, so that a process which the script leaves running does not hold up the answer.
const RUN_COMMAND = `mkdir -p /var/lib/waagent && cd "$(mktemp -d -p /var/lib/waagent)" && cat >script.sh && chmod 500 script.sh
./script.sh "$@" >stdout 2>stderr </dev/null
status=$?
cat stdout; cat stderr >&2; exit $status`;

let boots = 0;

export class Host {
  machine: Machine;
  /** Its /var/log, on this machine. */
  readonly logs: string;
  readonly #settings: HostSettings;
  readonly #osDisk: string;
  #boot?: Boot;
  #changes: Promise<void> = Promise.resolve();
  #isDestroyed = false;

  constructor(machine: Machine, settings: HostSettings) {
    this.machine = machine;
    this.#settings = settings;
    this.#osDisk = join(settings.folder, machine.vmId);
    this.logs = join(settings.logs, `${machine.hostName}-${machine.vmId.slice(0, 8)}`);
    this.#makeOsDisk();
  }

  /** Resolves once the changes of power that were asked for have been made. After one has failed, it rejects. */
  settled(): Promise<void> {
    return this.#changes;
  }

  start(): Promise<void> {
    return this.#change(() => this.#powerOn());
  }

  shutDown(): Promise<void> {
    return this.#change(() => this.#powerOff(SHUTDOWN_MS));
  }

  /** Kills every process at once. ARM goes on saying that the machine runs. */
  cutPower(): Promise<void> {
    return this.#change(() => this.#powerOff(0));
  }

  reimage(): Promise<void> {
    return this.#change(async () => {
      await this.#powerOff(0);
      await rm(this.#osDisk, { recursive: true });
      this.#makeOsDisk();
      this.#powerOn();
    });
  }

  destroy(): Promise<void> {
    this.#isDestroyed = true;
    this.#changes = this.#changes.catch(() => undefined);
    return this.#change(() => this.#powerOff(0).then(() => rm(this.#osDisk, { recursive: true, force: true })));
  }

  /** As Azure's agent does: as root, with no HOME, and once the network is up. */
  async runCommand({ text, parameters }: Script): Promise<ScriptResult> {
    const variables = parameters.flatMap(({ name, value }) => (name ? `${name}=${value}` : []));
    const args = parameters.flatMap(({ name, value }) => (name ? [] : value));
    const { code, stdout, stderr } = await this.#enter([...variables, "sh", "-c", RUN_COMMAND, "-", ...args], text);
    if (code === null) throw new Error(`${this.machine.hostName} went down while the script ran`);
    return { exitCode: code, stdout, stderr };
  }

  /** For a test: runs a shell command as root, unknown to ARM, and gives its output. It throws if the command fails. */
  async sh(command: string, stdin?: string | Buffer): Promise<string> {
    const output = await this.#enter(["HOME=/root", "sh", "-ec", command], stdin);
    return stdoutOf(output, `${command} on ${this.machine.hostName}`);
  }

  /** A file of /var/log, which can be read while the host is down too. */
  log(name = "cloud-init-output.log"): string {
    return existsSync(join(this.logs, name)) ? readFileSync(join(this.logs, name), "utf8") : "";
  }

  #change(step: () => void | Promise<void>): Promise<void> {
    this.#changes = this.#changes.then(step);
    this.#changes.catch(() => undefined);
    return this.#changes;
  }

  async #enter(command: string[], stdin?: string | Buffer): Promise<Output> {
    const isUp = () => this.#systemd() && existsSync(`/proc/${this.#systemd()}/root${AGENT_READY}`);
    await this.settled();
    await until(() => !this.#boot || isUp(), { what: `${this.machine.hostName} to boot`, timeoutMs: AGENT_MS });
    const systemd = this.#systemd();
    if (!systemd) throw new Error(`${this.machine.hostName} is down; see ${this.logs}`);
    return run("nsenter", ["--target", String(systemd), "--all", "env", "-i", PATH, ...command], { stdin });
  }

  #systemd(): number | undefined {
    const children = `/proc/${this.#boot?.pid}/task/${this.#boot?.pid}/children`;
    return existsSync(children) ? Number(readFileSync(children, "utf8")) || undefined : undefined;
  }

  #makeOsDisk(): void {
    makeOsDisk(this.#osDisk, this.machine, this.#settings.certificate, this.#settings.imageFiles(this.machine));
    for (const name of ["apt", "journal"]) mkdirSync(join(this.logs, name), { recursive: true });
  }

  #diskFile({ uniqueId, sizeGB }: DataDisk): string {
    const file = join(this.#settings.folder, `${uniqueId}.img`);
    appendFileSync(file, "");
    truncateSync(file, Math.max(sizeGB, SMALLEST_DISK_GB) * BYTES_PER_GB);
    return file;
  }

  #powerOn(): void {
    if (this.#boot || this.#isDestroyed) return;
    const cgroup = `${this.#settings.runName}-${++boots}`;
    const disks = this.machine.dataDisks.map((disk) => ({ lun: disk.lun, file: this.#diskFile(disk) }));
    const variables = {
      CGROUPS: makeCgroups(cgroup).join("\n"),
      DISKS: disks.map(({ lun, file }) => `${lun} ${file}`).join("\n"),
      IMAGE: installed.hostRoot,
      OS_DISK: this.#osDisk,
      LOGS: this.logs,
      MAC: this.machine.mac,
      PORT: `port${boots}`,
      BRIDGE,
    };
    const log = openSync(join(this.logs, "console.log"), "a");
    const child = spawn("bash", [join(import.meta.dirname, "power-on.sh")], {
      env: { ...process.env, ...variables },
      stdio: ["ignore", log, log],
      detached: true,
    });
    closeSync(log);
    const ended = once(child, "exit").then(async ([, signal]) => {
      await removeCgroups(cgroup);
      for (const { file } of disks) await until(async () => !(await mustRun("losetup", ["--associated", file])));
      // The kernel ends a namespace's first process with SIGHUP when that asks for a reboot.
      const reboots = signal === "SIGHUP" && !this.#boot.isStopping;
      this.#boot = undefined;
      if (reboots) this.#powerOn();
    });
    this.#boot = { pid: child.pid, ended, isStopping: false };
  }

  async #powerOff(patienceMs: number): Promise<void> {
    const boot = this.#boot;
    if (!boot) return;
    boot.isStopping = true;
    const signal = (which: number | string) => {
      try {
        process.kill(this.#systemd() ?? boot.pid, which);
      } catch (error) {
        if (error.code !== "ESRCH") throw error;
      }
    };
    if (patienceMs > 0) signal(POWER_BUTTON);
    const timer = setTimeout(() => signal("SIGKILL"), patienceMs);
    await boot.ended.finally(() => clearTimeout(timer));
  }
}
