import { lastSegment } from "../../../arm/id.ts";
import { subnetRanges } from "../../../arm/network/ip.ts";
import { sameSet } from "../../../arm/overlay.ts";
import { addressSpaceOf } from "../../../arm/types/virtual-network.ts";
import type { Progress, Report } from "../../../graph/controller.ts";
import { nameOf } from "../../../graph/messages.ts";
import { type Cause, notSupported } from "../../../model/cause.ts";
import { nonEmpty, unique } from "../../../model/collections.ts";
import { textAt } from "../../../model/json.ts";
import type { NetworkStatus, SubnetStatus } from "../../network-status.ts";
import { apiServerAddress } from "../api-address.ts";
import type { GatewayStatus } from "../consequences.ts";
import { gatewaysOf, type Layout, mastersSubnet, networkSpecField, type SubnetLayout } from "../layout.ts";
import { livePeering } from "./peerings.ts";
import type { Context, State } from "./state.ts";
import { builtSubnets, rangesOf } from "./subnets.ts";

/** What Trimtab builds is described from the spec, so it is known before anything exists. The rest is as it was read. */
/** A Cluster and a MasterPool add rules to a Network's groups, and those are Trimtab's too. */
const ruleOfAnotherKind = /\/securityRules\/(trimtab_|k8s-master-\d{8}-)/i;

export function networkStatus(layout: Layout, context: Context): NetworkStatus {
  const { subscriptionId, resourceGroup, location, vnet, zone } = layout;
  const built = builtSubnets(layout, context);
  const subnets = layout.subnets.map((subnet): SubnetStatus => {
    const { name, id, role, ranges, mustExist } = subnet;
    const found = context.live.get(id)?.properties;
    const planned = built.includes(subnet) || (!found && !mustExist) ? subnet : undefined;
    return {
      ...{ name, id, role },
      addressPrefixes: planned && !mustExist ? ranges : subnetRanges(found ?? {}),
      securityGroupId: planned?.securityGroup.id ?? textAt(found, "networkSecurityGroup", "id"),
      routeTableId: planned?.routeTableId ?? textAt(found, "routeTable", "id"),
      natGatewayId: planned?.gateway?.id ?? textAt(found, "natGateway", "id"),
    };
  });
  const address = apiServerAddress(mastersSubnet(subnets)?.addressPrefixes ?? [], context.root.state?.apiServer);
  const addressPrefixes = vnet.isExisting ? addressSpaceOf(context.live.get(vnet.id)) : rangesOf(layout, context);
  return {
    ...{ subscriptionId, resourceGroup, location, id: vnet.id, addressPrefixes, subnets },
    apiServer: zone && address ? { address, hostName: `apiserver.${zone.name}` } : undefined,
  };
}

export function report(layout: Layout, network: NetworkStatus, progress: Progress, context: Context): Report<State> {
  const { root, live, inventory } = context;
  const built = builtSubnets(layout, context);
  const addresses: Record<string, string> = {};
  const notices: string[] = [];
  const natGateways = gatewaysOf(built).map(({ name, id, addressId }): GatewayStatus => {
    const [was, seen] = [root.state?.addresses?.[name], textAt(live.get(addressId), "properties", "ipAddress")];
    if (was && seen && was !== seen) notices.push(`the outbound address of ${name} changed from ${was} to ${seen}`);
    if (seen ?? was) addresses[name] = String(seen ?? was);
    return { name, id, address: live.wasRead(addressId) ? seen : was };
  });
  const peerings = layout.peers.map(({ id, forward }) => ({
    name: lastSegment(id),
    id,
    state: livePeering(forward, context)?.state,
  }));
  const shared = unique([layout.vnet.id, ...built.map(({ securityGroup }) => securityGroup.id)]);
  const left = [...progress.retained, ...shared.filter((id) => inventory.owns(id) && live.get(id))].map(nameOf);
  const isLeaving = root.goal === "absent" && left.length > 0;
  return {
    status: { network, natGateways: nonEmpty(natGateways), peerings: nonEmpty(peerings) },
    state: { apiServer: network.apiServer?.address ?? root.state?.apiServer, addresses },
    foreign: shared
      .filter((id) => inventory.owns(id))
      .flatMap(progress.foreignIn)
      .filter((id) => !ruleOfAnotherKind.test(id)),
    notices,
    warnings: root.spec && [
      ...layout.subnets.flatMap((one) => unusedSettings(one, built, context)),
      ...keptRanges(layout, network),
    ],
    message: isLeaving ? `left for what others have put in them: ${left.join(", ")}` : undefined,
  };
}

function unusedSettings(subnet: SubnetLayout, built: SubnetLayout[], { live }: Context): Cause[] {
  const found = live.get(subnet.id)?.properties;
  if (!found || built.includes(subnet)) return [];
  const unused = {
    cidrBlocks: !subnet.mustExist && !sameSet(subnet.ranges, subnetRanges(found)),
    securityGroup: subnet.securityGroup.rules.length > 0,
    natGateway: subnet.gateway?.isNamed,
    serviceEndpoints: subnet.serviceEndpoints.length > 0,
  };
  const message = `is not built: someone else made ${nameOf(subnet.id)}, so it is used as it is`;
  return Object.entries(unused).flatMap(([key, isSet]) =>
    isSet ? notSupported(`${subnet.field}.${key}`, message) : [],
  );
}

function keptRanges({ vnet }: Layout, { addressPrefixes }: NetworkStatus): Cause[] {
  const kept = vnet.isExisting ? [] : addressPrefixes.filter((range) => !vnet.ranges.includes(range));
  return kept.map((range) =>
    notSupported(`${networkSpecField}.vnet.cidrBlocks`, `${range} stays until the other subnets in it are gone`),
  );
}
