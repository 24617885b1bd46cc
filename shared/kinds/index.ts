import { isObject } from "../model/json.ts";
import { cluster } from "./cluster/index.ts";
import { service } from "./cluster/service/index.ts";
import { clusterTemplate } from "./cluster-template/index.ts";
import type { Kind, StoredKind } from "./kind.ts";
import { loadBalancer } from "./load-balancer/index.ts";
import { apiModel, masterPool } from "./master-pool/index.ts";
import { shuffleService } from "./shuffle-service/index.ts";

// biome-ignore format: one line registers one kind
export const kinds: readonly Kind[] = [
  cluster,
  service,
  loadBalancer,
  masterPool,
  apiModel,
  clusterTemplate,
  shuffleService,
];

export const storedKinds: readonly StoredKind[] = kinds.filter((kind): kind is StoredKind => kind.stored !== undefined);

export function kindOf(object: unknown): Kind | undefined {
  if (!isObject(object)) return undefined;
  return kinds.find((kind) =>
    kind.recognises ? kind.recognises(object) : kind.name === object.kind && kind.apiVersion === object.apiVersion,
  );
}

export function storedKindNamed(name: string): StoredKind {
  const kind = storedKinds.find((candidate) => candidate.name === name);
  if (!kind) throw new Error(`this version of Trimtab does not store the kind ${name}; upgrade it`);
  return kind;
}
