// Creates, edits and deletes public IPs. Several Services may use one, so each is planned once for all of them.
import type { PublicIPAddress } from "@azure/arm-network";
import { type ArmResource, sameText } from "../../../arm/id.ts";
import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import { mergeTags, type Tags, tagChanges } from "../../../arm/tags.ts";
import type { Change, FieldChange } from "../../../model/change.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import { labelTagNames, ownershipIn, ownershipTags } from "../service/ownership-tags.ts";
import type { Course } from "./course.ts";
import type { Holdings } from "./holdings.ts";
import type { Front, Placement } from "./place.ts";
import { answerable, type ClusterStep, rewriteOf, stepFor, writable, writeStep } from "./steps.ts";
import type { Tenant } from "./tenant.ts";
import { addressKey, isPublicIpId, labelKey, type PublicIp, resourceAt, type World } from "./world.ts";

/** A member that uses a public IP or, without a `use`, one that owns it and no longer does. */
type Party = { id: string; tenant: Tenant; use?: { placement: Placement; front: Front } };

export type IpWork = {
  id: string;
  change: Change;
  /** Whose change it is. */
  tenants: Tenant[];
  /** Absent while it has to wait, or if all of `tenants` are frozen. */
  step?: ClusterStep;
  /** It waits until the tenants' rules are as they should be. So a tag that will not stick holds up no traffic. */
  afterRules: boolean;
};

type Context = { world: World; holdings: Holdings; parties: Map<string, Party[]>; repointed: Set<string> };

export function planPublicIps(courses: Course[], holdings: Holdings, world: World): IpWork[] {
  const parties = groupBy(courses.filter(({ held }) => !held).flatMap(partiesOf), ({ id }) => id.toLowerCase());
  const context = { world, holdings, parties, repointed: repointedAddresses(courses, world) };
  return [...parties.values()].flatMap((those) => planOne(those, context) ?? []);
}

function partiesOf({ tenant, placement }: Course): Party[] {
  const using = (placement?.fronts ?? []).flatMap((front) =>
    placement && front.ip ? { id: front.ip.id, tenant, use: { placement, front } } : [],
  );
  const left = (tenant.memory.owns ?? []).filter(
    (id) => isPublicIpId(id) && !using.some((party) => sameText(party.id, id)),
  );
  return [...using, ...left.map((id) => ({ id, tenant }))];
}

/** The addresses that a frontend has now and is about to exchange for another. */
function repointedAddresses(courses: Course[], world: World): Set<string> {
  const { children } = world.balancers.public;
  const moving = courses.flatMap(({ placement }) => placement?.fronts.filter(({ ip, live }) => ip && !live) ?? []);
  const before = moving.flatMap(
    ({ frontend }) => children.get(`frontendIPConfigurations/${frontend.name.toLowerCase()}`) ?? [],
  );
  return new Set(before.map(({ child }) => addressKey(child)));
}

function planOne(parties: Party[], context: Context): IpWork | undefined {
  const [first] = parties;
  if (!first) return undefined;
  const { id } = first;
  const live = resourceAt<PublicIp>(context.world.observed, id);
  const users = parties.filter(({ use }) => use);
  if (!live) return creation(id, users, context);
  const goes = users.length === 0 && !jamsItsBalancer(live) && isUnwanted(live, parties, context);
  return goes ? deletion(live, parties, context.world) : update(live, parties, context);
}

/** Azure refuses every write to a load balancer that has a failed address, so even one that is leaving is mended. */
function jamsItsBalancer(live: PublicIp): boolean {
  return hasFailed(live) && live.properties.ipConfiguration !== undefined;
}

function acting(parties: Party[]): Tenant[] {
  return parties.map(({ tenant }) => tenant).filter(({ member }) => !member.frozen);
}

function isUnwanted(live: PublicIp, parties: Party[], { holdings, repointed }: Context): boolean {
  const user = (live.properties.ipConfiguration ?? live.properties.natGateway)?.id;
  const names = parties.map(({ tenant }) => tenant.name);
  const { services } = ownershipIn(live.tags);
  // The Azure provider may still serve other Services on an address that was adopted.
  const hasOtherUsers =
    parties.some(({ tenant }) => tenant.memory.adopted) && services.some((name) => !names.includes(name));
  const isKept = ({ tenant }: Party): boolean =>
    holdings.isHeld(live.id, tenant.key) || holdings.isAttachedForGood(live.id, user, tenant.key, repointed);
  return !hasOtherUsers && !parties.some(isKept);
}

function deletion(live: PublicIp, parties: Party[], world: World): IpWork {
  const { id, properties } = live;
  const isFree =
    !properties.ipConfiguration && !world.balancers.public.frontendAt.has(id.toLowerCase()) && !isBusy(live);
  const step: ClusterStep = { ...stepFor(id, acting(parties)), action: "deleteIp" };
  return {
    id,
    change: { action: "delete", id, fields: [{ path: "ipAddress", from: properties.ipAddress }] },
    tenants: parties.map(({ tenant }) => tenant),
    step: isFree && step.members.length > 0 ? step : undefined,
    afterRules: true,
  };
}

type Settings = { tags: Tags; label: string | undefined; awaitsLabel?: string };

/** The tags and DNS label that these parties ask for. What they do not speak of stays as it is. */
function settingsFor(parties: Party[], live: PublicIp | undefined, context: Context): Settings {
  const users = parties.flatMap(({ use, tenant }) => (use ? { ...use, tenant } : []));
  const names = users.map(({ tenant }) => tenant.name);
  const gone = parties.map(({ tenant }) => tenant.name).filter((name) => !names.includes(name));
  const before = ownershipIn(live?.tags);
  const labeller = users.find(({ placement }) => placement.intent.publicIp?.dnsLabel !== undefined);
  const holderLeaves = gone.includes(before.labelHolder ?? "");
  const liveLabel = holderLeaves ? undefined : live?.properties.dnsSettings?.domainNameLabel;
  const asked = labeller ? labeller.placement.intent.publicIp?.dnsLabel || undefined : liveLabel;
  const awaitsLabel = labeller && asked && isStillTaken(asked, labeller.front, context) ? asked : undefined;
  const label = awaitsLabel ? undefined : asked;
  if (users.some(({ front }) => !front.ip?.managed)) return { tags: live?.tags ?? {}, label, awaitsLabel };

  const services = unique([...before.services.filter((name) => !gone.includes(name)), ...names]);
  if (services.length === 0) return { tags: live?.tags ?? {}, label };
  const labelHolder = label && (before.labelHolder && !holderLeaves ? before.labelHolder : labeller?.tenant.name);
  const asks = users
    .map(({ placement }) => placement.intent.publicIp?.tags)
    .reduceRight<Tags>((all, tags) => mergeTags(all, tags), {});
  const former = [...parties.flatMap(({ tenant }) => tenant.memory.tagNames ?? []), ...labelTagNames];
  const tags = mergeTags(
    live?.tags,
    { ...asks, ...ownershipTags({ services, labelHolder }, context.world.settings, live?.tags) },
    former,
  );
  return { tags, label, awaitsLabel };
}

/** A label can be had only after another of Trimtab's addresses, which is losing it or going, has let go. */
function isStillTaken(label: string, { ip, want }: Front, { world, parties }: Context): boolean {
  const holder = world.ipByLabel.get(labelKey(label, want.family));
  const others = holder && !sameText(holder.id, ip?.id) ? parties.get(holder.id.toLowerCase()) : undefined;
  if (!holder || !others) return false;
  const asks = others.flatMap(({ use }) => use?.placement.intent.publicIp?.dnsLabel ?? []);
  const { labelHolder } = ownershipIn(holder.tags);
  return asks.length > 0
    ? !asks.includes(label)
    : others.some(({ use, tenant }) => !use && tenant.name === labelHolder);
}

const labelPath = "dnsSettings.domainNameLabel";

function creation(id: string, users: Party[], context: Context): IpWork | undefined {
  const { settings, observed } = context.world;
  const maker = users.find(({ use }) => use?.front.want.source.from === "newIp")?.use;
  if (!maker) return undefined;
  const { source, family } = maker.front.want;
  const prefixId = source.from === "newIp" ? source.prefixId : undefined;
  // An address must be in the zones of its prefix.
  const zones = prefixId
    ? (resourceAt<ArmResource>(observed, prefixId)?.zones as string[] | undefined)
    : settings.zones;
  const { tags, label, awaitsLabel } = settingsFor(users, undefined, context);
  const ip: PublicIPAddress = {
    location: settings.location,
    sku: { name: "Standard" },
    zones: zones?.length ? zones : undefined,
    tags,
    publicIPAllocationMethod: "Static",
    publicIPAddressVersion: family,
    publicIPPrefix: prefixId ? { id: prefixId } : undefined,
    ipTags: maker.placement.intent.publicIp?.ipTags,
    dnsSettings: label ? { domainNameLabel: label } : undefined,
  };
  const shown = {
    publicIPAddressVersion: family,
    zones: ip.zones,
    publicIPPrefix: prefixId,
    ipTags: ip.ipTags,
    [labelPath]: label ?? awaitsLabel,
  };
  const fields = Object.entries(shown).flatMap(([path, to]) => (to === undefined ? [] : { path, to }));
  const step: ClusterStep = { ...stepFor(id, acting(users)), action: "createIp", ip };
  return {
    id,
    change: { action: "create", id, fields: [...fields, ...tagChanges({}, tags)] },
    tenants: users.map(({ tenant }) => tenant),
    step: step.members.length > 0 ? step : undefined,
    afterRules: false,
  };
}

function differences(live: PublicIp, { tags, label }: Settings): FieldChange[] {
  const from = live.properties.dnsSettings?.domainNameLabel;
  return [...tagChanges(live.tags, tags), ...(sameText(from, label) ? [] : [{ path: labelPath, from, to: label }])];
}

function update(live: PublicIp, parties: Party[], context: Context): IpWork | undefined {
  const { id } = live;
  const wanted = settingsFor(parties, live, context);
  const failed = jamsItsBalancer(live) || (hasFailed(live) && parties.some(({ use }) => use));
  const fields = [
    ...differences(live, { ...wanted, label: wanted.awaitsLabel ?? wanted.label }),
    ...(failed ? rewriteOf(id, live).fields : []),
  ];
  if (fields.length === 0) return undefined;
  const askers = answerable(parties);
  const toWrite = settingsFor(
    parties.filter(({ tenant }) => !tenant.member.frozen),
    live,
    context,
  );
  const body = writable(live, ["ipConfiguration", "natGateway"]);
  const { fqdn: _, ...dnsSettings } = live.properties.dnsSettings ?? {};
  body.tags = toWrite.tags;
  body.properties.dnsSettings = toWrite.label ? { ...dnsSettings, domainNameLabel: toWrite.label } : undefined;
  const isDue = acting(askers).length > 0 && !isBusy(live) && (failed || differences(live, toWrite).length > 0);
  return {
    id,
    change: { action: "update", id, fields },
    tenants: askers.map(({ tenant }) => tenant),
    step: isDue ? writeStep({ method: "PUT", id, body, ifMatch: live.etag }, acting(askers)) : undefined,
    afterRules: !failed,
  };
}
