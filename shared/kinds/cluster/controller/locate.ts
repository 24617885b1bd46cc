// Finds the address that each family of a Service is to be served on.
import { collectionId, groupId, isWithin, lastSegment, parseArmId, sameLocation, sameText } from "../../../arm/id.ts";
import { type Child, childId, childKey, publicIPType } from "../../../arm/network/balancer.ts";
import { cidrContains, cidrFamily, isReservedIn, subnetRanges } from "../../../arm/network/ip.ts";
import { quoted } from "../../../model/cause.ts";
import type { AddressSource, IpTag } from "../service/addresses.ts";
import { annotation, fieldOf } from "../service/annotations.ts";
import type { FamilyIntent, Intent } from "../service/intent.ts";
import { stemIn } from "../service/names.ts";
import { ownershipIn } from "../service/ownership-tags.ts";
import { unreadableBlock } from "./observe.ts";
import { Block, type Tenant } from "./tenant.ts";
import { addressKey, type PublicIp, resourceAt, type World } from "./world.ts";

export type Location = {
  want: FamilyIntent;
  /** The frontend that has the address now. */
  live: Child | undefined;
  /** Undefined until Azure has picked one. */
  address: string | undefined;
  /** `managed` is false for the user's own, which is neither tagged nor deleted. */
  ip?: { id: string; live: PublicIp | undefined; managed: boolean };
  subnetId?: string;
};

type Search<From> = {
  tenant: Tenant;
  intent: Intent;
  want: FamilyIntent;
  source: AddressSource & { from: From };
  world: World;
};

export function locate(tenant: Tenant, intent: Intent, want: FamilyIntent, world: World): Location | Block {
  const { source } = want;
  const search = { tenant, intent, want, world };
  if (source.from === "subnet") return inSubnet({ ...search, source });
  const ip = source.from === "newIp" ? managedIp({ ...search, source }) : existingIp({ ...search, source });
  if (ip instanceof Block) return ip;
  const block = ip.live && (unfitIp(ip.live, want, world) ?? labelBlock(ip.live, intent));
  const live = world.balancers.public.frontendAt.get(ip.id.toLowerCase());
  return block ?? { want, ip, live, address: ip.live?.properties.ipAddress };
}

function inSubnet(search: Search<"subnet">): Location | Block {
  const { tenant, want, source, world } = search;
  const block = subnetBlock(search);
  if (block) return block;
  const { frontendAt, byStem } = world.balancers.internal;
  const at = (address: string | undefined, live = frontendAt.get(address ?? "?")): Location => ({
    want,
    live,
    address,
    subnetId: source.subnetId,
  });
  if (source.address) return at(source.address);

  const own = (byStem.get(tenant.stem) ?? [])
    .map(({ child }) => child)
    .find(
      ({ properties: { subnet, privateIPAddressVersion = "IPv4" } }) =>
        sameText(subnet?.id, source.subnetId) && sameText(privateIPAddressVersion, want.family),
    );
  const former = tenant.addresses.find(
    ({ family, subnetId }) => family === want.family && sameText(subnetId, source.subnetId),
  );
  const holder = former && frontendAt.get(former.address);
  // An address that was lost is asked for again, until Azure says that something else has it.
  if (former && (holder ? isOwnFrontend(holder, search) : !tenant.addressTaken)) return at(former.address);
  return at((own && addressKey(own)) || undefined, own);
}

function isOwnFrontend({ name }: Child, { tenant, world }: Search<"subnet">): boolean {
  if (stemIn(name) === tenant.stem) return true;
  const { id, users } = world.balancers.internal;
  const rules = users.get(childKey("frontendIPConfigurations", name)) ?? [];
  const isAlone = rules.every(({ child }) => stemIn(child.name) === tenant.stem);
  return isAlone && world.owned.has(childId(id, "frontendIPConfigurations", name).toLowerCase());
}

function subnetBlock({ want, source, world }: Search<"subnet">): Block | undefined {
  const { network, observed, settings } = world;
  // Without the right to read the network, Azure is left to judge.
  if (!observed.resources.has(settings.vnetId.toLowerCase())) return undefined;
  const name = lastSegment(source.subnetId);
  const subnet = network?.properties.subnets?.find((candidate) => sameText(candidate.name, name));
  const field = fieldOf(annotation.subnet);
  if (!subnet)
    return new Block(
      "SubnetNotFound",
      `the subnet ${source.subnetId} does not exist; create it, or name another`,
      field,
    );
  const ranges = subnetRanges(subnet.properties).filter((range) => cidrFamily(range) === want.family);
  if (ranges.length === 0) {
    return new Block(
      "AddressUnavailable",
      `the subnet ${name} has no ${want.family} range; add one, or name another`,
      field,
    );
  }
  const { address } = source;
  if (!address || ranges.some((range) => cidrContains(range, address) && !isReservedIn(range, address)))
    return undefined;
  const message = `${address} is not a usable address of the subnet ${name}; pick one in ${ranges.join(" or ")}, past the first four`;
  return new Block("AddressUnavailable", message, source.field);
}

type FoundIp = NonNullable<Location["ip"]>;

function existingIp({ tenant, source, world }: Search<"namedIp" | "ipWithAddress">): FoundIp | Block {
  const { observed, settings } = world;
  const live =
    source.from === "namedIp" ? resourceAt<PublicIp>(observed, source.id) : world.ipByAddress.get(source.address);
  if (live && (source.from === "namedIp" || isWithin(live.id, groupId(source.group)))) {
    const { services, cluster = settings.name } = ownershipIn(live.tags);
    const isProviders = tenant.member.adopt && services.includes(tenant.name) && sameText(cluster, settings.name);
    return { id: live.id, live, managed: isProviders || world.owned.has(live.id.toLowerCase()) };
  }
  const sought = source.from === "namedIp" ? source.id : collectionId(source.group, publicIPType);
  const former = tenant.addresses.flatMap(({ publicIpId }) => publicIpId ?? []);
  const what =
    source.from === "namedIp" ? `named ${quoted(lastSegment(source.id))}` : `with the address ${source.address}`;
  const group = source.from === "namedIp" ? parseArmId(source.id) : source.group;
  const wayOut = `create it, or name its group in ${fieldOf(annotation.resourceGroup)}`;
  return (
    [sought, ...former].map((id) => unreadableBlock(observed, id, source.field)).find(Boolean) ??
    new Block("PublicIPNotFound", `the group ${group?.resourceGroup} has no public IP ${what}; ${wayOut}`, source.field)
  );
}

/** What cannot be edited on a public IP takes a new one. That needs a second name, as the old one serves meanwhile. */
function managedIp(search: Search<"newIp">): FoundIp | Block {
  const { tenant, want, source, world } = search;
  const current = tenant.addresses.find(({ family }) => family === want.family)?.publicIpId;
  const isOwn =
    current && lastSegment(current).toLowerCase().includes(tenant.stem) && world.owned.has(current.toLowerCase());
  const spare = `${source.id.replace(/(\/[^/]{78})[^/]+$/, "$1")}-b`;
  for (const id of [...(isOwn ? [current] : []), source.id, spare]) {
    const block = unreadableBlock(world.observed, id, source.field);
    if (block) return block;
    const live = resourceAt<PublicIp>(world.observed, id);
    if (live ? !fits(live, search) : id !== source.id && id !== spare) continue;
    const holder = world.claimedElsewhere.get(id.toLowerCase());
    if (holder)
      return Object.assign(
        new Block("ClaimedElsewhere", `${id} belongs to ${holder}; remove the Service there first`),
        { claims: [id] },
      );
    if (live && !world.owned.has(id.toLowerCase()) && !tenant.member.adopt) return notAdopted(id);
    return { id, live, managed: true };
  }
  return Block.passing("waiting for an earlier public IP to be removed");
}

export function notAdopted(id: string): Block {
  const message = `${id} exists and Trimtab did not make it, so the Azure provider may be serving this Service; stop that, then apply with --adopt`;
  return new Block("NotAdopted", message);
}

function ipTagText(ipTags: IpTag[] = []): string {
  return String(ipTags.map(({ ipTagType, tag }) => `${ipTagType}=${tag}`.toLowerCase()).sort());
}

function fits({ id, properties }: PublicIp, { tenant, intent, want, source }: Search<"newIp">): boolean {
  const { ipTags } = intent.publicIp ?? {};
  return (
    sameText(parseArmId(id)?.resourceGroup, parseArmId(source.id)?.resourceGroup) &&
    sameText(properties.publicIPAddressVersion ?? "IPv4", want.family) &&
    sameText(properties.publicIPPrefix?.id, source.prefixId) &&
    // Only a request may cost an address. Drift may not.
    (!ipTags || tenant.member.settled || ipTagText(ipTags) === ipTagText(properties.ipTags))
  );
}

function unfitIp({ name, sku, location, properties }: PublicIp, want: FamilyIntent, world: World): Block | undefined {
  const user = (properties.ipConfiguration ?? properties.natGateway)?.id;
  const faults: [boolean, string][] = [
    [!sameText(sku?.name, "Standard"), `has the SKU ${sku?.name ?? "Basic"}, not Standard`],
    [!sameText(properties.publicIPAddressVersion ?? "IPv4", want.family), `is not ${want.family}`],
    [!sameLocation(location, world.settings.location), `is in ${location}, not ${world.settings.location}`],
    [user !== undefined && !isWithin(user, world.balancers.public.id), `is in use by ${user}`],
  ];
  const fault = faults.find(([applies]) => applies)?.[1];
  return fault
    ? new Block("AddressUnavailable", `the public IP ${name} ${fault}; use another`, want.source.field)
    : undefined;
}

function labelBlock({ name, tags, properties }: PublicIp, { service, publicIp }: Intent): Block | undefined {
  const { labelHolder = service, services } = ownershipIn(tags);
  const label = properties.dnsSettings?.domainNameLabel;
  const differs = label && publicIp?.dnsLabel !== undefined && !sameText(label, publicIp.dnsLabel);
  if (!differs || labelHolder === service || !services.includes(labelHolder)) return undefined;
  const message = `the Service ${labelHolder} holds the DNS label of ${name}; remove the annotation from one of them`;
  return new Block("DnsLabelConflict", message, fieldOf(annotation.dnsLabel));
}
