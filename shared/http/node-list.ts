// What `/v1/clusters/{cluster}/nodes` answers.

import type { Node } from "../kinds/cluster/schema.ts";
import { sameJson } from "../model/json.ts";

/** `bridged` says that the list was last written through this route. */
export type NodeList = { nodes: Node[]; bridged: boolean; generation: number };

export function sameNodes(a: readonly Node[], b: readonly Node[]): boolean {
  const spelt = (nodes: readonly Node[]): string[] => nodes.map(({ name, address }) => `${name} ${address}`).sort();
  return sameJson(spelt(a), spelt(b));
}
