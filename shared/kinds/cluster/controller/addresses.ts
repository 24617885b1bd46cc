// Resolves the public IP or private address for each IP family of a Service.

import { collectionId, groupId, isWithin, lastSegment, parseArmId, sameLocation, sameText } from "../../../arm/id.ts";
import { type Child, childId, publicIPType } from "../../../arm/network/balancer.ts";
import { cidrFamily, isUsableIn, subnetRanges } from "../../../arm/network/ip.ts";
import { addressKey, type PublicIp, sameIpTags } from "../../../arm/network/public-ip.ts";
import { blocked, unreadableBlocker } from "../../../graph/blockers.ts";
import type { Blocker } from "../../../graph/controller.ts";
import { quoted } from "../../../model/cause.ts";
import type { AddressSource } from "../service/addresses.ts";
import { annotation, fieldOf } from "../service/annotations.ts";
import type { FamilyIntent, ServiceIntent } from "../service/intent.ts";
import { namePrefixIn } from "../service/names.ts";
import { ownershipIn } from "../service/ownership-tags.ts";
import { isBlocker } from "./blocker.ts";
import { type ClusterView, type LiveBalancer, usersIn } from "./cluster-view.ts";
import type { ServiceState } from "./service-state.ts";

export type FrontendAddress = {
  want: FamilyIntent;
  /** The frontend that has the address now. */
  live: Child | undefined;
  /** Undefined until Azure has picked one. */
  address: string | undefined;
  /** `managed` is false for a public IP that the user created. Trimtab neither tags nor deletes that. */
  ip?: { id: string; live: PublicIp | undefined; managed: boolean };
  subnetId?: string;
};

type AddressRequest = {
  service: ServiceState;
  intent: ServiceIntent;
  want: FamilyIntent;
  balancer: LiveBalancer;
  view: ClusterView;
};

type AddressRequestFrom<From> = AddressRequest & { source: AddressSource & { from: From } };

export function resolveAddress(search: AddressRequest): FrontendAddress | Blocker {
  const { intent, want, balancer } = search;
  const { source } = want;
  if (source.from === "subnet") return inSubnet({ ...search, source });
  const ip = source.from === "newIp" ? managedIp({ ...search, source }) : existingIp({ ...search, source });
  if (isBlocker(ip)) return ip;
  const blocker = ip.live && (unusableIpBlocker(ip.live, search) ?? labelBlocker(ip.live, intent));
  const live = balancer.frontendAt.get(ip.id.toLowerCase());
  return blocker ?? { want, ip, live, address: ip.live?.properties.ipAddress };
}

function inSubnet(search: AddressRequestFrom<"subnet">): FrontendAddress | Blocker {
  const { service, want, source, balancer } = search;
  const blocker = subnetBlocker(search);
  if (blocker) return blocker;
  const { frontendAt, byPrefix } = balancer;
  const common = { want, subnetId: source.subnetId };
  const at = (address?: string, live = frontendAt.get(address ?? "?")): FrontendAddress => ({
    ...common,
    live,
    address,
  });
  if (source.address) return at(source.address);

  const former = service.addresses.find(
    ({ family, subnetId }) => family === want.family && sameText(subnetId, source.subnetId),
  );
  const holder = former && frontendAt.get(former.address);
  // The Service asks for its previous address again, until Azure reports that something else has taken it.
  if (former && (holder ? isOwnFrontend(holder, search) : !service.addressTaken)) return at(former.address);
  const own = (byPrefix.get(service.namePrefix) ?? [])
    .map(({ child }) => child)
    .filter(
      ({ properties: { subnet, privateIPAddressVersion = "IPv4" } }) =>
        sameText(subnet?.id, source.subnetId) && sameText(privateIPAddressVersion, want.family),
    )
    .find((frontend) => !isLeftToAnother(frontend, search));
  return at((own && addressKey(own)) || undefined, own);
}

/** A frontend is named after the Service that created it, but its address may now be another Service's alone. */
function isLeftToAnother(frontend: Child, { service, balancer, view }: AddressRequestFrom<"subnet">): boolean {
  const rules = usersIn(balancer, "frontendIPConfigurations", frontend.name);
  if (rules.some(({ child }) => namePrefixIn(child.name) === service.namePrefix)) return false;
  const address = addressKey(frontend);
  return view.children.some(
    ({ key, state }) => key !== service.key && state?.served?.addresses.some((served) => served.address === address),
  );
}

function isOwnFrontend({ name }: Child, { service, balancer, view }: AddressRequestFrom<"subnet">): boolean {
  if (namePrefixIn(name) === service.namePrefix) return true;
  const rules = usersIn(balancer, "frontendIPConfigurations", name);
  const isAlone = rules.every(({ child }) => namePrefixIn(child.name) === service.namePrefix);
  return isAlone && view.inventory.owns(childId(balancer.id, "frontendIPConfigurations", name));
}

function subnetBlocker({ want, source, view }: AddressRequestFrom<"subnet">): Blocker | undefined {
  // Without the right to read the network, Azure is left to judge.
  if (!view.live.wasRead(source.subnetId)) return undefined;
  const [name, subnet] = [lastSegment(source.subnetId), view.live.get(source.subnetId)];
  const common = { field: fieldOf(annotation.subnet), awaits: source.subnetId };
  if (!subnet)
    return blocked(
      "SubnetNotFound",
      `the subnet ${source.subnetId} does not exist`,
      "create it, or name another",
      common,
    );
  const ranges = subnetRanges(subnet.properties ?? {}).filter((range) => cidrFamily(range) === want.family);
  if (ranges.length === 0)
    return blocked(
      "AddressUnavailable",
      `the subnet ${name} has no ${want.family} range`,
      "add one, or name another",
      common,
    );
  const { address, field } = source;
  if (!address || isUsableIn(ranges, address)) return undefined;
  const remedy = `pick one in ${ranges.join(" or ")}, past the first four`;
  return blocked("AddressUnavailable", `${address} is not a usable address of the subnet ${name}`, remedy, { field });
}

type FoundIp = NonNullable<FrontendAddress["ip"]>;

function existingIp({ service, source, view }: AddressRequestFrom<"namedIp" | "ipWithAddress">): FoundIp | Blocker {
  const { settings, inventory } = view;
  const live = source.from === "namedIp" ? view.live.get<PublicIp>(source.id) : view.ipByAddress.get(source.address);
  if (live && (source.from === "namedIp" || isWithin(live.id, groupId(source.group)))) {
    const { services, cluster = settings.name } = ownershipIn(live.tags);
    const isProviders = service.owner.adopt && services.includes(service.name) && sameText(cluster, settings.name);
    return { id: live.id, live, managed: isProviders || inventory.owns(live.id) };
  }
  const sought = source.from === "namedIp" ? source.id : collectionId(source.group, publicIPType);
  const former = service.addresses.flatMap(({ publicIpId }) => publicIpId ?? []);
  const what =
    source.from === "namedIp" ? `named ${quoted(lastSegment(source.id))}` : `with the address ${source.address}`;
  const group = source.from === "namedIp" ? parseArmId(source.id) : source.group;
  const remedy = `create it, or name its group in ${fieldOf(annotation.resourceGroup)}`;
  const { field } = source;
  const message = `the group ${group?.resourceGroup} has no public IP ${what}`;
  const missing = blocked("PublicIPNotFound", message, remedy, {
    field,
    awaits: "id" in source ? source.id : undefined,
  });
  return [sought, ...former].map((id) => unreadableBlocker(view.live, id, field)).find(Boolean) ?? missing;
}

/** Changing an immutable field needs a new public IP. It gets a second name, because the old one serves until then. */
function managedIp(search: AddressRequestFrom<"newIp">): FoundIp | Blocker {
  const { service, want, source, view } = search;
  const current = service.addresses.find(({ family }) => family === want.family)?.publicIpId;
  const isOwn =
    current && lastSegment(current).toLowerCase().includes(service.namePrefix) && view.inventory.owns(current);
  const spare = `${source.id.replace(/(\/[^/]{78})[^/]+$/, "$1")}-b`;
  for (const id of [...(isOwn ? [current] : []), source.id, spare]) {
    const blocker = unreadableBlocker(view.live, id, source.field);
    if (blocker) return blocker;
    const live = view.live.get<PublicIp>(id);
    if (live ? !matchesRequest(live, search) : id !== source.id && id !== spare) continue;
    return { id, live, managed: true };
  }
  return { reason: "Waiting", message: "waiting for an earlier public IP to be removed", transient: true };
}

function matchesRequest(
  { id, properties }: PublicIp,
  { service, intent, want, source }: AddressRequestFrom<"newIp">,
): boolean {
  const { ipTags } = intent.publicIp ?? {};
  return (
    sameText(parseArmId(id)?.resourceGroup, parseArmId(source.id)?.resourceGroup) &&
    sameText(properties.publicIPAddressVersion ?? "IPv4", want.family) &&
    sameText(properties.publicIPPrefix?.id, source.prefixId) &&
    // A public IP is replaced for different IP tags only after an edit, and never to repair drift.
    (!ipTags || service.owner.settled || sameIpTags(ipTags, properties.ipTags))
  );
}

function unusableIpBlocker(
  { name, sku, location, properties }: PublicIp,
  { want, balancer, view }: AddressRequest,
): Blocker | undefined {
  const user = (properties.ipConfiguration ?? properties.natGateway)?.id;
  const problems: [boolean, string][] = [
    [!sameText(sku?.name, "Standard"), `has the SKU ${sku?.name ?? "Basic"}, not Standard`],
    [!sameText(properties.publicIPAddressVersion ?? "IPv4", want.family), `is not ${want.family}`],
    [!sameLocation(location, view.settings.location), `is in ${location}, not ${view.settings.location}`],
    [user !== undefined && !isWithin(user, balancer.id), `is in use by ${user}`],
  ];
  const problem = problems.find(([applies]) => applies)?.[1];
  const message = `the public IP ${name} ${problem}`;
  return problem
    ? { reason: "AddressUnavailable", message, remedy: "use another public IP", field: want.source.field }
    : undefined;
}

function labelBlocker({ name, tags, properties }: PublicIp, { service, publicIp }: ServiceIntent): Blocker | undefined {
  const { labelHolder = service, services } = ownershipIn(tags);
  const label = properties.dnsSettings?.domainNameLabel;
  const differs = label && publicIp?.dnsLabel !== undefined && !sameText(label, publicIp.dnsLabel);
  if (!differs || labelHolder === service || !services.includes(labelHolder)) return undefined;
  const message = `the Service ${labelHolder} holds the DNS label of ${name}`;
  const remedy = "remove the annotation from one of them";
  return { reason: "DnsLabelConflict", message, remedy, field: fieldOf(annotation.dnsLabel) };
}
