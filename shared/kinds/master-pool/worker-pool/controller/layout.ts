// The ids of a WorkerPool's resources.
import { resourceId } from "../../../../arm/id.ts";
import type { Tags } from "../../../../arm/tags.ts";
import type { PlanContext } from "../../../../graph/controller.ts";
import { digest } from "../../../../model/digest.ts";
import type { Manifest } from "../../../../model/manifest.ts";
import { type VaultAccess, vaultAccess } from "../../controller/vault-access.ts";
import { ownerTag } from "../../model/design.ts";
import { type WorkerNames, workerNames } from "../names.ts";
import { type WorkerSpec, workerSpecOf } from "../schema.ts";
import type { Masters } from "./masters.ts";
import type { State } from "./state.ts";

/** One version of a pool, in its place. */
export type Layout = {
  context: PlanContext<State>;
  name: string;
  spec: WorkerSpec;
  masters: Masters;
  names: WorkerNames;
  scaleSetId: string;
  /** What every resource of the pool has. */
  common: { location: string; tags: Tags };
  /** A vault of the pool's own, so that the workers' identity has no right at all on the masters' vault. */
  access: VaultAccess;
};

export function layoutOf(version: Manifest, masters: Masters, context: PlanContext<State>): Layout {
  const [{ name }, spec] = [version.metadata, workerSpecOf(version)];
  const { network, design } = masters;
  const { identity } = context.root;
  const names = workerNames(name, design.suffix);
  const common = { location: network.location, tags: { ...spec.tags, [ownerTag]: identity } };
  const vaultName = `k8w${design.suffix}-${digest(identity).slice(0, 12)}`;
  const access = vaultAccess(
    network,
    { identityName: names.identity, vaultName, common, purgeProtection: true },
    context.live,
  );
  const scaleSetId = resourceId(network, "Microsoft.Compute/virtualMachineScaleSets", names.scaleSet);
  return { context, name, spec, masters, names, scaleSetId, common, access };
}
