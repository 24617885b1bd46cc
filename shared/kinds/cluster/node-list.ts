import { sameJson } from "../../model/json.ts";
import type { Node } from "./schema.ts";

/** With the value `bridge`, says that the bridge keeps `spec.nodes`. */
export const nodesAnnotation = "trimtab/nodes";

export function sameNodes(a: readonly Node[], b: readonly Node[]): boolean {
  const spelt = (nodes: readonly Node[]): string[] => nodes.map(({ name, address }) => `${name} ${address}`).sort();
  return sameJson(spelt(a), spelt(b));
}
