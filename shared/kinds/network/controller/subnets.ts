// The virtual network and its subnets, and what in Azure stands in their way.
import { type ArmResource, lastSegment, sameLocation, sameText } from "../../../arm/id.ts";
import { cidrsOverlap, subnetRanges } from "../../../arm/network/ip.ts";
import { resourceTypeOf } from "../../../arm/types/index.ts";
import { addressSpaceOf, rangeKey } from "../../../arm/types/virtual-network.ts";
import type { Blocker, DesiredResource } from "../../../graph/controller.ts";
import { blocked, nameOf, unreadableBlocker } from "../../../graph/messages.ts";
import { listAt, textAt } from "../../../model/json.ts";
import { fitsIn, parseRange, spaceOf } from "../../cluster-template/ranges.ts";
import { type NetworkStatus, subnetFor } from "../../network-status.ts";
import { type Layout, layoutOf, mastersSubnet, type SubnetLayout } from "../layout.ts";
import { subnetResource, virtualNetwork } from "../resources.ts";
import type { Network } from "../schema.ts";
import type { Context } from "./state.ts";

type LiveSubnet = { id: string; ranges: string[]; user: string | undefined };

export function liveSubnets(vnetId: string, { live }: Context): LiveSubnet[] {
  return listAt<ArmResource>(live.get(vnetId), "properties", "subnets").map((body) => {
    const id = `${vnetId}/subnets/${body.name}`;
    return { id, ranges: subnetRanges(body.properties), user: resourceTypeOf(id).usedBy(body)[0] };
  });
}

/** In a network that exists, a subnet that someone else made is used as it is. Adoption takes back only Trimtab's. */
export function builtSubnets({ vnet, subnets }: Layout, { root, live, inventory }: Context): SubnetLayout[] {
  return subnets.filter(({ id, mustExist, securityGroup }) => {
    if (!vnet.isExisting || inventory.owns(id)) return true;
    if (mustExist || !live.get(vnet.id)) return false;
    const group = textAt(live.get(id), "properties", "networkSecurityGroup", "id");
    return !live.get(id) || (root.adopt && sameText(group, securityGroup.id));
  });
}

const fits = (ranges: string[], space: string[]): boolean =>
  ranges.flatMap((range) => parseRange(range) ?? []).every((range) => fitsIn(spaceOf(space), range));

const overlap = (some: string[], others: string[]): boolean =>
  some.some((one) => others.some((other) => cidrsOverlap(one, other)));

function unlisted(layout: Layout, context: Context): LiveSubnet[] {
  const built = builtSubnets(layout, context);
  return liveSubnets(layout.vnet.id, context).filter(({ id }) => !built.some((subnet) => sameText(subnet.id, id)));
}

/** A range that the spec drops stays for as long as another subnet needs it. */
export function rangesOf(layout: Layout, context: Context): string[] {
  const { vnet } = layout;
  const current = addressSpaceOf(context.live.get(vnet.id));
  if (vnet.isExisting) return current;
  const ours = context.inventory.fieldsOf(vnet.id);
  const stranded = unlisted(layout, context).flatMap(({ ranges }) => ranges.filter((one) => !fits([one], vnet.ranges)));
  const kept = current.filter((range) => ours.has(rangeKey(range)) && overlap([range], stranded));
  return [...vnet.ranges.filter((range) => !overlap([range], kept)), ...kept];
}

export function declareNetwork(layout: Layout, context: Context): Omit<DesiredResource, "owner">[] {
  const { live, inventory } = context;
  const others = unlisted(layout, context);
  const subnets = builtSubnets(layout, context).map((subnet) => {
    const { id, body } = subnetResource(subnet);
    const properties = { ...body.properties };
    for (const link of ["routeTable", "natGateway"]) {
      const attached = textAt(live.get(id), "properties", link, "id");
      if (attached && inventory.owns(attached)) properties[link] ??= null;
    }
    // A subnet of Trimtab's that is now only named keeps its ranges.
    if (subnet.mustExist && live.get(id)) properties.addressPrefix = undefined;
    const after = others.filter(({ ranges }) => !subnet.mustExist && overlap(ranges, subnet.ranges));
    return { id, body: { ...body, properties }, after: after.map((other) => other.id) };
  });
  return layout.vnet.isExisting ? subnets : [virtualNetwork(layout, rangesOf(layout, context)), ...subnets];
}

export function networkBlockers(layout: Layout, status: NetworkStatus, context: Context): Blocker[] {
  const { vnet, location } = layout;
  const found = context.live.get(vnet.id);
  const unreadable = unreadableBlocker(context.live, vnet.id);
  if (unreadable) return [unreadable];
  if (!found) {
    const where = { field: "spec.vnetName", awaits: vnet.id };
    return vnet.isExisting ? [blocked("NetworkNotFound", `${vnet.id} does not exist`, "create it", where)] : [];
  }
  if (!sameLocation(textAt(found, "location"), location)) {
    const remedy = "delete this Network, and apply it with that location or another network";
    return [blocked("WrongLocation", `${nameOf(vnet.id)} is in ${found.location}`, remedy, { field: "spec.location" })];
  }
  return [
    ...layout.subnets.flatMap((subnet) => subnetBlocker(subnet, layout, context) ?? []),
    ...mastersBlockers(layout, status, context),
  ];
}

function subnetBlocker(subnet: SubnetLayout, layout: Layout, context: Context): Blocker | undefined {
  const { id, ranges, field, mustExist } = subnet;
  const all = liveSubnets(layout.vnet.id, context);
  const current = all.find((one) => sameText(one.id, id));
  const known =
    all
      .map((one) => lastSegment(one.id))
      .slice(0, 20)
      .join(", ") || "none";
  const otherwise = layout.vnet.isExisting ? `, or name a subnet that exists (${known})` : "";
  if (mustExist) {
    const remedy = `give it cidrBlocks to have it made${otherwise}`;
    return current ? undefined : blocked("SubnetNotFound", `${id} does not exist`, remedy, { field, awaits: id });
  }
  if (!builtSubnets(layout, context).includes(subnet)) return undefined;
  const refuse = (reason: string, problem: string, remedy: string): Blocker =>
    blocked(reason, `${nameOf(id)} cannot have ${ranges.join(", ")}: ${problem}`, remedy, { field, id });
  if (current?.user && !fits(current.ranges, ranges))
    return refuse("SubnetInUse", `${current.user} uses it`, `keep ${current.ranges.join(", ")}, and add a subnet`);
  const space = rangesOf(layout, context);
  if (!fits(ranges, space))
    return refuse("RangeOutsideNetwork", `the network has ${space.join(", ")}`, `use a range in that${otherwise}`);
  const isStaying = (other: LiveSubnet): boolean => other.user !== undefined || !context.inventory.owns(other.id);
  const rival = unlisted(layout, context).find((other) => isStaying(other) && overlap(other.ranges, ranges));
  return rival && refuse("RangeTaken", `${nameOf(rival.id)} has ${rival.ranges}`, `use another range${otherwise}`);
}

function mastersBlockers(layout: Layout, status: NetworkStatus, context: Context): Blocker[] {
  const { lastGood } = context.root;
  const { id = "", field } = mastersSubnet(layout.subnets) ?? {};
  const before = lastGood && mastersSubnet(layoutOf(lastGood as Network).subnets);
  const user = liveSubnets(layout.vnet.id, context).find((one) => sameText(one.id, before?.id))?.user;
  if (before && user && !sameText(before.id, id))
    return [
      blocked("Immutable", `masters cannot leave ${nameOf(before.id)}, which ${user} uses`, "put it back", { field }),
    ];
  if (!layout.zone || status.apiServer || !subnetFor("control-plane", status)?.addressPrefixes[0]) return [];
  return [blocked("SubnetTooSmall", `${nameOf(id)} has no room for the API server`, "use a /27 or wider", { field })];
}
