// The bridge's main loop. Watch events wake it, it debounces them, and one sync pass handles them all.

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
import { type Mode, modeOf } from "./mode.ts";
import { type NodeOptions, poolNodes, slimNode } from "./nodes.ts";
import { isRelevant, type KubeConfigMap, type KubeNode, type KubeService } from "./objects.ts";
import { clusterPath, ServiceSync } from "./sync.ts";
import { sleepUnlessAborted, WatchCache } from "./watch-cache.ts";

export type BridgeOptions = NodeOptions & {
  kube: Kube;
  client: Client;
  cluster: string;
  classless: boolean;
  resyncMs: number;
  log: (line: string) => void;
};

const quietMs = 400;
const longestBurstMs = 5 * second;
const longestPollMs = 3 * second;
const longestBackOffMs = 15 * second;
const passTimeoutMs = 5 * minute;

export class Bridge {
  readonly #options: BridgeOptions;
  readonly #services: WatchCache<KubeService>;
  readonly #nodes: WatchCache<KubeNode>;
  readonly #modeConfigMaps: WatchCache<KubeConfigMap>;
  readonly #warnedAt = new Map<string, number>();
  #wakeUp = new AbortController();
  #changedAt = 0;
  #sender: string | undefined;
  #sync: ServiceSync | undefined;
  #mode: Mode | undefined;
  #nodesChecked: { nodes: Node[]; at: number } | undefined;

  constructor(options: BridgeOptions) {
    const { kube } = options;
    const onChange = (): void => {
      this.#changedAt = Date.now();
      this.#wakeUp.abort();
    };
    const listeners = { onChange, onError: (error: unknown): void => this.#warn(error) };
    const ifRelevant = (service: KubeService): KubeService | undefined => (isRelevant(service) ? service : undefined);
    this.#options = options;
    this.#services = new WatchCache(kube, kube.services, { ...listeners, keep: ifRelevant });
    this.#nodes = new WatchCache(kube, kube.nodes, { ...listeners, keep: slimNode });
    this.#modeConfigMaps = new WatchCache(kube, kube.modeConfigMaps, {
      ...listeners,
      keep: (map): KubeConfigMap => map,
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#wakeUp.abort());
    const caches = [this.#services, this.#nodes, this.#modeConfigMaps];
    await Promise.all([...caches.map((cache) => cache.run(signal)), this.#loop(signal)]);
  }

  async #loop(signal: AbortSignal): Promise<void> {
    let [failures, polls, waitMs] = [0, 0, this.#options.resyncMs];
    while (true) {
      await sleepUnlessAborted(waitMs, this.#wakeUp.signal);
      if (this.#wakeUp.signal.aborted) polls = 0;
      await this.#debounce(signal);
      if (signal.aborted) return;
      this.#wakeUp = new AbortController();
      try {
        const pending = await this.#pass(signal);
        if (failures > 0) this.#options.log("working again");
        [failures, polls] = [0, pending ? polls + 1 : 0];
        waitMs = pending ? doubling(polls, 200, longestPollMs) : this.#options.resyncMs;
      } catch (error) {
        if (!signal.aborted) this.#warn(error);
        waitMs = jittered(doubling(++failures, 500, longestBackOffMs));
      }
    }
  }

  async #debounce(signal: AbortSignal): Promise<void> {
    const deadline = Date.now() + longestBurstMs;
    const leftMs = (): number => Math.min(this.#changedAt + quietMs, deadline) - Date.now();
    while (leftMs() > 0 && !signal.aborted) await sleepUnlessAborted(leftMs(), signal);
  }

  /** Returns true if work is pending, so that the next pass should come soon. */
  async #pass(stopping: AbortSignal): Promise<boolean> {
    const { kube, client, cluster, log } = this.#options;
    if (!this.#services.items || !this.#modeConfigMaps.items) return false;
    const signal = AbortSignal.any([stopping, AbortSignal.timeout(passTimeoutMs)]);
    this.#sender ??= await kube.identity();
    const sender = this.#sender;
    this.#sync ??= new ServiceSync({ ...this.#options, sender });

    const found = await client.list<StoredObject>(`${clusterPath(cluster)}/services`, { signal }).catch(unlessNotFound);
    const mode = modeOf(this.#modeConfigMaps.items[0], this.#options);
    if (mode !== this.#mode) log(descriptions[mode]);
    this.#mode = mode;
    if (!found && mode !== "none") throw new Failure(`Trimtab has no Cluster named ${cluster}; apply it`);
    const stored = found ?? [];
    checkSender({ stored, cluster, sender });

    // Nodes go first, so that a new pool is filled as it is made. A failure here does not block the Services.
    if (mode !== "none") await this.#syncNodes(signal).catch((error: unknown) => this.#warn(error));
    const { pending } = await this.#sync.pass(stored, { mode, services: this.#services.items }, signal);
    return pending;
  }

  async #syncNodes(signal: AbortSignal): Promise<void> {
    const { resyncMs, log } = this.#options;
    if (!this.#nodes.items) return;
    const nodes = poolNodes(this.#nodes.items, this.#options);
    const last = this.#nodesChecked;
    if (last && sameNodes(last.nodes, nodes) && Date.now() - last.at < resyncMs) return;
    if (nodes.length === 0) this.#warn("no node is eligible, so the pools are left as they are");
    else {
      const sent = await sendNodes(this.#options, nodes, signal);
      if (sent) log(`nodes: ${counted(new Set(sent.map(({ name }) => name)).size, "node")}`);
    }
    this.#nodesChecked = { nodes, at: Date.now() };
  }

  /** Logs the same warning at most once a minute. */
  #warn(error: unknown): void {
    for (const [line, at] of this.#warnedAt) if (Date.now() - at > minute) this.#warnedAt.delete(line);
    const line = `warning: ${messageOf(error)}`;
    if (this.#warnedAt.has(line)) return;
    this.#warnedAt.set(line, Date.now());
    this.#options.log(line);
  }
}

const descriptions: Record<Mode, string> = {
  held: "serving Services of the class trimtab/azure",
  class: "serving Services of the class trimtab/azure, and leaving classless ones to the Azure provider",
  all: "serving Services of the class trimtab/azure, and classless ones",
  none: "serving nothing, as the cluster was ejected; to start again, run trimtab migrate",
};

/** Returns the nodes sent, if any. It lists them again first, so that a stale cache cannot undo a newer list. */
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
