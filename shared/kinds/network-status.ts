// `status.network`: what a kind that makes or uses a virtual network tells the objects that name it.
import type { Group } from "../arm/id.ts";

export type SubnetStatus = {
  name: string;
  id: string;
  /** CAPZ's role. A `cluster` subnet holds both masters and workers. */
  role: string;
  addressPrefixes: string[];
  securityGroupId?: string;
  routeTableId?: string;
  natGatewayId?: string;
};

export type NetworkStatus = Group & {
  location: string;
  /** Of the virtual network, which may be in another group than the cluster's own. */
  id: string;
  addressPrefixes: string[];
  subnets: SubnetStatus[];
  /** Only if the API server is to be private: the address of its load balancer, and the name that resolves to it. */
  apiServer?: { address: string; hostName: string };
};

export function subnetFor(role: "control-plane" | "node", { subnets }: NetworkStatus): SubnetStatus | undefined {
  return subnets.find((subnet) => subnet.role === role) ?? subnets.find((subnet) => subnet.role === "cluster");
}
