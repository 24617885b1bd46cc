// What the page shows, read from the API. Reads are shared and cached, so an open page makes few calls to Azure.
import pLimit from "p-limit";
import { objectPath, storedKindNamed } from "../../shared/app.ts";
import { parseArmId, resourceId, sameText } from "../../shared/arm/id.ts";
import { balancerType } from "../../shared/arm/network/balancer.ts";
import type { Topology } from "../../shared/arm/network/topology.ts";
import { minute } from "../../shared/model/clock.ts";
import { groupBy } from "../../shared/model/collections.ts";
import type { History, HistoryEntry, Overview } from "../../shared/model/contract.ts";
import { messageOf } from "../../shared/model/request-error.ts";
import { type Client, unlessNotFound } from "../client.ts";
import { type Found, Inventory, requestsAtOnce } from "../inventory.ts";

export type Snapshot = { overview: Overview; objects: Found[] };

/** A load balancer's id, and the objects that may have parts in it. */
export type BalancerRef = { id: string; objects: Found[] };

/** If both `topology` and `problem` are missing, the load balancer does not exist in Azure. */
export type Drawing = BalancerRef & { topology?: Topology; problem?: string };

const objectsKeptMs = 2000;
/** How long topologies and histories are cached, unless the status of a related object changes first. */
const detailsKeptMs = minute;

export class Source {
  readonly #client: Client;
  readonly #limit = pLimit(requestsAtOnce);
  readonly #kept = new Map<string, { version: string; until: number; answer: Promise<unknown> }>();

  constructor(client: Client) {
    this.#client = client;
  }

  snapshot(): Promise<Snapshot> {
    return this.#keep("objects", "", objectsKeptMs, async () => {
      const [overview, objects] = await Promise.all([
        this.#client.get<Overview>("/v1/status"),
        new Inventory(this.#client).everything(),
      ]);
      return { overview, objects };
    });
  }

  async drawing(named: BalancerRef): Promise<Drawing> {
    const read = (): Promise<Topology | undefined> =>
      this.#client.get<Topology>("/v1/topology", { query: { id: named.id } }).catch(unlessNotFound);
    const outcome = await this.#keep(named.id, versionOf(named.objects), detailsKeptMs, () =>
      this.#limit(read).then(
        (topology) => ({ topology }),
        (error: unknown) => ({ problem: messageOf(error) }),
      ),
    );
    return { ...named, ...outcome };
  }

  async history(found: Found): Promise<HistoryEntry[]> {
    const path = `${objectPath(found.ref)}/history`;
    const read = (): Promise<History | undefined> => this.#client.get<History>(path).catch(unlessNotFound);
    return (await this.#keep(path, versionOf([found]), detailsKeptMs, () => this.#limit(read)))?.entries ?? [];
  }

  /** A read in flight is always shared, and one that failed is not cached. */
  #keep<T>(key: string, version: string, keptMs: number, read: () => Promise<T>): Promise<T> {
    for (const [old, { until }] of this.#kept) if (until < Date.now()) this.#kept.delete(old);
    const kept = this.#kept.get(key);
    if (kept?.version === version) return kept.answer as Promise<T>;
    const entry = { version, until: Number.POSITIVE_INFINITY, answer: read() };
    this.#kept.set(key, entry);
    entry.answer.then(
      () => Object.assign(entry, { until: Date.now() + keptMs }),
      () => Object.assign(entry, { until: 0 }),
    );
    return entry.answer;
  }
}

function versionOf(objects: Found[]): string {
  return JSON.stringify(objects.map(({ object }) => object.status));
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

function balancerIdsIn({ object }: Found): string[] {
  return textsIn(object.status).flatMap((text) => {
    const parsed = text.startsWith("/") ? parseArmId(text) : undefined;
    return parsed && sameText(parsed.type, balancerType) ? [resourceId(parsed, balancerType, parsed.name)] : [];
  });
}

/** Every load balancer that a status names, by its own id or a part's. An object and its children count as one. */
export function balancersNamedBy(objects: Found[]): BalancerRef[] {
  const families = groupBy(objects, ({ ref }) => {
    const parentKind = storedKindNamed(ref.kind).stored.parent?.kind;
    return `${parentKind ?? ref.kind}/${ref.parent ?? ref.name}`;
  });
  const named = new Map<string, BalancerRef>();
  for (const family of families.values()) {
    for (const [key, id] of new Map(family.flatMap(balancerIdsIn).map((id) => [id.toLowerCase(), id]))) {
      named.set(key, { id, objects: [...(named.get(key)?.objects ?? []), ...family] });
    }
  }
  return [...named.values()].sort((a, b) => a.id.localeCompare(b.id));
}
