// The list of kinds. Everything else in shared/ is handed this registry, and names no kind.
import { cluster } from "./kinds/cluster/index.ts";
import { service } from "./kinds/cluster/service/index.ts";
import { clusterTemplate } from "./kinds/cluster-template/index.ts";
import { loadBalancer } from "./kinds/load-balancer/index.ts";
import { apiModel, masterPool } from "./kinds/master-pool/index.ts";
import { workerPool } from "./kinds/master-pool/worker-pool/index.ts";
import { network } from "./kinds/network/index.ts";
import { createRegistry, type KindRegistry } from "./kinds/registry.ts";
import { shuffleService } from "./kinds/shuffle-service/index.ts";

// biome-ignore format: one line registers one kind
export const kinds: KindRegistry = createRegistry([
  cluster,
  service,
  loadBalancer,
  workerPool,
  masterPool,
  network,
  apiModel,
  clusterTemplate,
  shuffleService,
]);

// For the command and the library, which always work with these kinds.
export const { stored: storedKinds, named: storedKindNamed, kindOf, listPath, objectPath, validate } = kinds;
