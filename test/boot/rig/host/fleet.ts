// Keeps one host for each of the simulator's machines, in the power state that ARM gives it.
import type { Disruption } from "../../../../infra/local/arm/world.ts";
import type { Machine } from "../cloud.ts";
import { Host, type HostSettings } from "./host.ts";

export class Fleet {
  readonly #settings: HostSettings;
  /** By `vmId`. Deleted hosts stay, so that `stop` waits for them too. */
  readonly #all = new Map<string, Host>();
  readonly #live = new Set<Host>();
  #isStopped = false;

  constructor(settings: HostSettings) {
    this.#settings = settings;
  }

  get hosts(): Host[] {
    return [...this.#live];
  }

  update(machines: Machine[], disruptions: Disruption[]): void {
    if (this.#isStopped) return;
    for (const host of this.#live) {
      if (machines.some(({ vmId }) => vmId === host.machine.vmId)) continue;
      this.#live.delete(host);
      void host.destroy();
    }
    for (const machine of machines) {
      const kinds = disruptions.filter(({ id }) => id === machine.id).map(({ kind }) => kind);
      this.#follow(machine, kinds);
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...this.#all.values()].map((host) => host.destroy()));
  }

  #follow(machine: Machine, disruptions: Disruption["kind"][]): void {
    const known = this.#all.get(machine.vmId);
    const host = known ?? new Host(machine, this.#settings);
    this.#all.set(machine.vmId, host);
    this.#live.add(host);
    const [ran, runs] = [known?.machine.power === "running", machine.power === "running"];
    const restarts = disruptions.includes("restart");
    host.machine = machine;
    if (disruptions.includes("reimage")) void host.reimage();
    if (ran && (restarts || !runs)) void host.shutDown();
    if (runs && (restarts || !ran)) void host.start();
  }
}
