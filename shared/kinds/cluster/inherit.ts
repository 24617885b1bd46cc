// A Cluster that names a MasterPool takes from it the network settings that it does not give itself.
import { parseArmId } from "../../arm/id.ts";
import type { Reference } from "../../graph/scope.ts";
import type { Manifest } from "../../model/manifest.ts";
import { type NetworkStatus, subnetFor } from "../network-status.ts";
import type { ClusterSpec } from "./schema.ts";

export function inherit(cluster: Manifest, references: readonly Reference[]): Manifest {
  const pool = references.find(({ ref }) => ref.name === cluster.spec.masterPool);
  const network = pool?.status.network as NetworkStatus | undefined;
  if (!network) return cluster;
  const own = cluster.spec as Partial<ClusterSpec>;
  const subnet = network.subnets.find(({ name }) => name === own.subnetName) ?? subnetFor("node", network);
  const [vnet, securityGroup] = [network.id, subnet?.securityGroupId ?? ""].map((id) => parseArmId(id));
  const { subscriptionId, resourceGroup, location } = network;
  const spec = {
    ...{ subscriptionId, resourceGroup, location, subnetName: subnet?.name },
    ...(own.vnetName ? {} : { vnetName: vnet?.name, vnetResourceGroup: vnet?.resourceGroup }),
    ...(own.securityGroupName
      ? {}
      : { securityGroupName: securityGroup?.name, securityGroupResourceGroup: securityGroup?.resourceGroup }),
    ...own,
  };
  return { ...cluster, spec };
}
