// The long-running part: watches wake it, a burst settles, and one pass deals with all of it.

import { sameNodes } from "../../shared/kinds/cluster/node-list.ts";
import type { Node } from "../../shared/kinds/cluster/schema.ts";
import { doubling, jittered, minute, second } from "../../shared/model/clock.ts";
import type { NodeList, StoredObject } from "../../shared/model/contract.ts";
import { messageOf } from "../../shared/model/request-error.ts";
import { type Client, unlessNotFound } from "../client.ts";
import { counted } from "../output.ts";
import { Failure } from "../verb.ts";
import { checkSender } from "./decide.ts";
import type { Kube } from "./kube.ts";
import { Mirror, rest } from "./mirror.ts";
import { type Mode, modeOf } from "./mode.ts";
import { type NodeOptions, poolNodes, slimNode } from "./nodes.ts";
import { type KubeConfigMap, type KubeNode, type KubeService, mayMatter } from "./objects.ts";
import { clusterPath, ServiceSync } from "./sync.ts";

export type BridgeOptions = NodeOptions & {
  kube: Kube;
  client: Client;
  cluster: string;
  classless: boolean;
  resyncMs: number;
  say: (line: string) => void;
};

const quietMs = 400;
const longestBurstMs = 5 * second;
const longestPollMs = 3 * second;
const longestBackOffMs = 15 * second;
const passTimeoutMs = 5 * minute;

export class Bridge {
  readonly #options: BridgeOptions;
  readonly #services: Mirror<KubeService>;
  readonly #nodes: Mirror<KubeNode>;
  readonly #switches: Mirror<KubeConfigMap>;
  readonly #saidAt = new Map<string, number>();
  #alarm = new AbortController();
  #changedAt = 0;
  #sender: string | undefined;
  #sync: ServiceSync | undefined;
  #mode: Mode | undefined;
  #nodesChecked: { nodes: Node[]; at: number } | undefined;

  constructor(options: BridgeOptions) {
    const { kube } = options;
    const onChange = (): void => {
      this.#changedAt = Date.now();
      this.#alarm.abort();
    };
    const listeners = { onChange, onError: (error: unknown): void => this.#complain(error) };
    const ifItMatters = (service: KubeService): KubeService | undefined => (mayMatter(service) ? service : undefined);
    this.#options = options;
    this.#services = new Mirror(kube, kube.services, { ...listeners, keep: ifItMatters });
    this.#nodes = new Mirror(kube, kube.nodes, { ...listeners, keep: slimNode });
    this.#switches = new Mirror(kube, kube.switches, { ...listeners, keep: (map): KubeConfigMap => map });
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#alarm.abort());
    const mirrors = [this.#services, this.#nodes, this.#switches];
    await Promise.all([...mirrors.map((mirror) => mirror.run(signal)), this.#loop(signal)]);
  }

  async #loop(signal: AbortSignal): Promise<void> {
    let [failures, polls, waitMs] = [0, 0, this.#options.resyncMs];
    while (true) {
      await rest(waitMs, this.#alarm.signal);
      if (this.#alarm.signal.aborted) polls = 0;
      await this.#letBurstSettle(signal);
      if (signal.aborted) return;
      this.#alarm = new AbortController();
      try {
        const pending = await this.#pass(signal);
        if (failures > 0) this.#options.say("working again");
        [failures, polls] = [0, pending ? polls + 1 : 0];
        waitMs = pending ? doubling(polls, 200, longestPollMs) : this.#options.resyncMs;
      } catch (error) {
        if (!signal.aborted) this.#complain(error);
        waitMs = jittered(doubling(++failures, 500, longestBackOffMs));
      }
    }
  }

  async #letBurstSettle(signal: AbortSignal): Promise<void> {
    const deadline = Date.now() + longestBurstMs;
    const leftMs = (): number => Math.min(this.#changedAt + quietMs, deadline) - Date.now();
    while (leftMs() > 0 && !signal.aborted) await rest(leftMs(), signal);
  }

  /** True if there is reason to look again soon. */
  async #pass(stopping: AbortSignal): Promise<boolean> {
    const { kube, client, cluster, say } = this.#options;
    if (!this.#services.items || !this.#switches.items) return false;
    const signal = AbortSignal.any([stopping, AbortSignal.timeout(passTimeoutMs)]);
    this.#sender ??= await kube.identity();
    const sender = this.#sender;
    this.#sync ??= new ServiceSync({ ...this.#options, sender });

    const found = await client.list<StoredObject>(`${clusterPath(cluster)}/services`, { signal }).catch(unlessNotFound);
    const mode = modeOf(this.#switches.items[0], this.#options);
    if (mode !== this.#mode) say(descriptions[mode]);
    this.#mode = mode;
    if (!found && mode !== "none") throw new Failure(`Trimtab has no Cluster named ${cluster}; apply it`);
    const stored = found ?? [];
    checkSender({ stored, cluster, sender });

    // Nodes go first, so that a new pool is filled as it is made. Trouble with them holds up no Service.
    if (mode !== "none") await this.#syncNodes(signal).catch((error: unknown) => this.#complain(error));
    const { pending } = await this.#sync.pass(stored, { mode, services: this.#services.items }, signal);
    return pending;
  }

  async #syncNodes(signal: AbortSignal): Promise<void> {
    const { resyncMs, say } = this.#options;
    if (!this.#nodes.items) return;
    const nodes = poolNodes(this.#nodes.items, this.#options);
    const last = this.#nodesChecked;
    if (last && sameNodes(last.nodes, nodes) && Date.now() - last.at < resyncMs) return;
    if (nodes.length === 0) this.#complain("no node is eligible, so the pools are left as they are");
    else {
      const sent = await sendNodes(this.#options, nodes, signal);
      if (sent) say(`nodes: ${counted(new Set(sent.map(({ name }) => name)).size, "node")}`);
    }
    this.#nodesChecked = { nodes, at: Date.now() };
  }

  /** The same trouble is told once a minute at most. */
  #complain(error: unknown): void {
    for (const [line, at] of this.#saidAt) if (Date.now() - at > minute) this.#saidAt.delete(line);
    const line = `warning: ${messageOf(error)}`;
    if (this.#saidAt.has(line)) return;
    this.#saidAt.set(line, Date.now());
    this.#options.say(line);
  }
}

const descriptions: Record<Mode, string> = {
  held: "serving Services of the class trimtab/azure",
  class: "serving Services of the class trimtab/azure, and leaving classless ones to the Azure provider",
  all: "serving Services of the class trimtab/azure, and classless ones",
  none: "serving nothing, as the cluster was ejected; to start again, run trimtab migrate",
};

/** Gives what it sent, if anything. A replica whose watch lags must not undo another's list, so it reads afresh. */
async function sendNodes(options: BridgeOptions, cached: Node[], signal: AbortSignal): Promise<Node[] | undefined> {
  const { kube, client, cluster } = options;
  const path = `${clusterPath(cluster)}/nodes`;
  const stored = await client.get<NodeList>(path, { signal });
  if (stored.bridged && sameNodes(stored.nodes, cached)) return undefined;
  const nodes = poolNodes((await kube.nodes.list()).items, options);
  if (nodes.length === 0) return undefined;
  await client.request("PUT", path, { body: { nodes }, signal });
  return nodes;
}
