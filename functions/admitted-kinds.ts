import type { AdmittedKinds } from "../shared/admission/review.ts";
import { once } from "../shared/model/once.ts";

/** A cold instance loads only the kind that it is asked about. Importing shared/app.ts would load them all. */
export const admittedKinds: AdmittedKinds = new Map([
  ["v1 Service", once(async () => (await import("../shared/kinds/cluster/service/index.ts")).service)],
  [
    "infrastructure.cluster.x-k8s.io/v1beta1 AzureClusterTemplate",
    once(async () => (await import("../shared/kinds/cluster-template/index.ts")).clusterTemplate),
  ],
  [
    "uniffle.apache.org/v1alpha1 RemoteShuffleService",
    once(async () => (await import("../shared/kinds/shuffle-service/index.ts")).shuffleService),
  ],
]);
