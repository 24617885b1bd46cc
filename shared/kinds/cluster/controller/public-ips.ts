// The public IPs of Services. Several may use one, so its tags and its DNS label are worked out for all of them.

import { armId, isWithin, lastSegment, sameText } from "../../../arm/id.ts";
import { childId } from "../../../arm/network/balancer.ts";
import { dnsLabelOf, isPublicIpId, type PublicIp } from "../../../arm/network/public-ip.ts";
import { hasFailed } from "../../../arm/provisioning.ts";
import { mergeTags, type Tags } from "../../../arm/tags.ts";
import type { Body } from "../../../arm/types/resource-type.ts";
import { blocked } from "../../../graph/blockers.ts";
import type { Blocker, DesiredResource } from "../../../graph/controller.ts";
import { tagKey } from "../../../graph/nodes.ts";
import { groupBy, nonEmpty, unique } from "../../../model/collections.ts";
import { annotation, fieldOf } from "../service/annotations.ts";
import { ownershipIn, ownershipTags } from "../service/ownership-tags.ts";
import { type ClusterView, usersIn } from "./cluster-view.ts";
import type { DesiredFrontend, DesiredService } from "./frontends.ts";
import type { ServiceState } from "./service-state.ts";

/** A Service that uses a public IP. Without `use`, it still owns the public IP and is leaving it. */
type IpUser = {
  id: string;
  service: ServiceState;
  use?: { desiredService: DesiredService; frontend: DesiredFrontend };
};

type IpUsers = Map<string, IpUser[]>;

export function declarePublicIps(
  desiredServices: DesiredService[],
  services: ServiceState[],
  view: ClusterView,
): DesiredResource[] {
  const using = desiredServices.flatMap((desiredService) =>
    desiredService.frontends.flatMap((frontend) =>
      frontend.ip ? { id: frontend.ip.id, service: desiredService.service, use: { desiredService, frontend } } : [],
    ),
  );
  const used = new Set(using.map(({ id, service }) => `${service.key} ${armId(id)}`));
  const leaving = services.flatMap((service) =>
    (service.owner.held ? [] : view.inventory.ownedBy(service.key))
      .filter((id) => isPublicIpId(id) && !used.has(`${service.key} ${armId(id)}`))
      .map((id) => ({ id, service })),
  );
  const parties: IpUsers = groupBy<IpUser, string>([...using, ...leaving], ({ id }) => armId(id));
  const labelled = new Map(
    view.publicIps.map((ip) => [labelKey(dnsLabelOf(ip), ip.properties.publicIPAddressVersion), ip]),
  );
  const inherited = new Set(view.inventory.ownedBy(view.root.key).map(armId));
  const labels = { parties, labelled, inherited };
  const declared = [...parties.values()].flatMap((those) => {
    const acting = those.filter(({ service }) => !service.owner.frozen);
    return those.flatMap((party) => declarePublicIp(party, party.service.owner.frozen ? those : acting, labels, view));
  });
  return [...declared, ...using.flatMap((party) => freeLabelFor(party, labels))];
}

/** `inherited` has the leftovers that the Cluster has taken over from its Services. */
type DnsLabelIndex = { parties: IpUsers; labelled: Map<string, PublicIp>; inherited: Set<string> };

/** Takes the DNS label that a Service asks for off a leftover. That is part of its request, and no drift of the Cluster. */
function freeLabelFor({ service, use }: IpUser, labels: DnsLabelIndex): DesiredResource[] {
  const label = use?.desiredService.intent.publicIp?.dnsLabel;
  const holder = label ? labels.labelled.get(labelKey(label, use.frontend.want.family)) : undefined;
  if (!holder || !hasLeftoverLabel(holder, labels)) return [];
  const body = { properties: { dnsSettings: { domainNameLabel: null } } };
  return [{ id: holder.id, owner: service.key, mode: "merged", body, secondary: true, last: true }];
}

/** Whether a Service set this public IP's DNS label, and has left the public IP to the Cluster. */
function hasLeftoverLabel({ id, tags }: PublicIp, { parties, inherited }: DnsLabelIndex): boolean {
  return inherited.has(armId(id)) && !parties.has(armId(id)) && ownershipIn(tags).labelHolder !== undefined;
}

function declarePublicIp(
  { id, service, use }: IpUser,
  parties: IpUser[],
  labels: DnsLabelIndex,
  view: ClusterView,
): DesiredResource[] {
  const live = view.live.get<PublicIp>(id);
  const { tags, marker, label, isTaken } = settingsFor(parties, live, labels, view);
  const bodyWith = (domainNameLabel: string | undefined): Body => ({
    tags,
    properties: { dnsSettings: { domainNameLabel: domainNameLabel ?? null } },
  });
  const rules = use?.desiredService.children.filter(({ list }) => list === "loadBalancingRules") ?? [];
  // Tags are written last, so that a tag which Azure refuses does not delay traffic.
  const isMinor = live !== undefined && !hasFailed(live);
  const after =
    isMinor && use ? rules.map(({ list, child }) => childId(use.desiredService.balancer.id, list, child.name)) : [];
  const interim = isTaken ? bodyWith(undefined) : undefined;
  const common = { id, owner: service.key, body: bodyWith(label), interim, secondary: isMinor, last: isMinor, after };
  const isLeft = live !== undefined && parties.every((party) => !party.use);
  // Deleting a public IP frees its DNS label. If it has to stay, the label is taken off for whoever waits for it.
  if (isLeft && isUndeletable(live, service, view) && isLabelAwaited(live, labels))
    return [{ ...common, body: { ...bodyWith(undefined), tags: ownTagsOf(live, view) }, mode: "merged" }];
  if (!use?.frontend.ip?.managed) return live && (use || tags) ? [{ ...common, mode: "merged" }] : [];

  const { source, family } = use.frontend.want;
  const prefixId = source.from === "newIp" ? source.prefixId : undefined;
  // An address must be in the zones of its prefix.
  const zones = prefixId ? (view.live.get(prefixId)?.zones as string[] | undefined) : view.settings.zones;
  const properties = {
    publicIPAllocationMethod: "Static",
    publicIPAddressVersion: family,
    publicIPPrefix: prefixId && { id: prefixId },
    ipTags: use.desiredService.intent.publicIp?.ipTags,
  };
  const initial = {
    location: view.settings.location,
    sku: { name: "Standard" },
    zones: nonEmpty(zones ?? []),
    properties,
  };
  return [{ ...common, initial, marker, adopt: service.owner.adopt }];
}

/** Azure has refused to delete it, or someone else's frontend, rule or NAT gateway uses it. */
function isUndeletable(ip: PublicIp, service: ServiceState, { inventory, balancers }: ClusterView): boolean {
  if (inventory.of(service.key).get(armId(ip.id))?.refusal || ip.properties.natGateway) return true;
  const frontendId = ip.properties.ipConfiguration?.id;
  if (!frontendId) return false;
  const users = balancers
    .filter(({ id }) => isWithin(frontendId, id))
    .flatMap((balancer) =>
      usersIn(balancer, "frontendIPConfigurations", lastSegment(frontendId)).map(({ list, child }) =>
        childId(balancer.id, list, child.name),
      ),
    );
  return [frontendId, ...users].some((id) => !inventory.owns(id));
}

function ownTagsOf({ id, tags = {} }: PublicIp, { inventory }: ClusterView): Tags {
  const own = inventory.fieldsOf(id);
  return Object.fromEntries(Object.entries(tags).filter(([name]) => own.has(tagKey(name))));
}

type SharedIpSettings = { tags?: Tags; marker?: Tags; label: string | undefined; isTaken?: boolean };

/** The tags and DNS label that these Services ask for. A public IP that the user created gets no tags. */
function settingsFor(
  parties: IpUser[],
  live: PublicIp | undefined,
  labels: DnsLabelIndex,
  view: ClusterView,
): SharedIpSettings {
  const users = parties.flatMap(({ use, service }) => (use ? { ...use, service } : []));
  const names = users.map(({ service }) => service.name);
  const gone = parties.map(({ service }) => service.name).filter((name) => !names.includes(name));
  const before = ownershipIn(live?.tags);
  const labeller = users.find(({ desiredService }) => desiredService.intent.publicIp?.dnsLabel !== undefined);
  const holderLeaves = gone.includes(before.labelHolder ?? "");
  const kept = holderLeaves ? undefined : dnsLabelOf(live);
  const label = labeller ? labeller.desiredService.intent.publicIp?.dnsLabel || undefined : kept;
  const isTaken = labeller && label !== undefined && isStillTaken(label, labeller.frontend, labels);
  const services = unique([...before.services.filter((name) => !gone.includes(name)), ...names]);
  if (services.length === 0 || users.some(({ frontend }) => !frontend.ip?.managed)) return { label, isTaken };

  const labelHolder = label && (before.labelHolder && !holderLeaves ? before.labelHolder : labeller?.service.name);
  const asked = users
    .map(({ desiredService }) => desiredService.intent.publicIp?.tags)
    .reduceRight<Tags>((all, tags) => mergeTags(all, tags), {});
  const marker = ownershipTags({ services, labelHolder }, view.settings, live?.tags);
  return { tags: { ...asked, ...marker }, marker, label, isTaken };
}

/** Whether the DNS label is still on another of Trimtab's public IPs, which is about to release it. */
function isStillTaken(label: string, { ip, want }: DesiredFrontend, labels: DnsLabelIndex): boolean {
  const { parties, labelled } = labels;
  const holder = labelled.get(labelKey(label, want.family));
  if (holder && hasLeftoverLabel(holder, labels)) return true;
  const others = holder && !sameText(holder.id, ip?.id) ? parties.get(armId(holder.id)) : undefined;
  if (!holder || !others) return false;
  const asks = others.flatMap(({ use }) => use?.desiredService.intent.publicIp?.dnsLabel ?? []);
  const { labelHolder } = ownershipIn(holder.tags);
  return asks.length > 0
    ? !asks.includes(label)
    : others.some(({ use, service }) => !use && service.name === labelHolder);
}

/** Whether a Service asks for this public IP's DNS label, and waits for it to be released. */
function isLabelAwaited(ip: PublicIp, labels: DnsLabelIndex): boolean {
  const held = labelKey(dnsLabelOf(ip), ip.properties.publicIPAddressVersion);
  return [...labels.parties.values()].flat().some(({ use }) => {
    const label = use?.desiredService.intent.publicIp?.dnsLabel;
    return (
      use && label && labelKey(label, use.frontend.want.family) === held && isStillTaken(label, use.frontend, labels)
    );
  });
}

function labelKey(label: string | undefined, family = "IPv4"): string {
  return `${label ?? ""} ${family}`.toLowerCase();
}

/** A public IP has one DNS label, and a label belongs to at most one public IP of each family. */
export function labelBlockers(desiredServices: DesiredService[]): (Blocker & { owner: string })[] {
  const claims = desiredServices.flatMap(({ service, intent, frontends }) => {
    const label = intent.publicIp?.dnsLabel;
    return (label === undefined ? [] : frontends).map(({ ip, want }) => ({
      service,
      id: armId(ip?.id ?? "") as string,
      label: label && labelKey(label, want.family),
      holds: (dnsLabelOf(ip?.live) ?? "") === label,
    }));
  });
  const granted = new Map<string | undefined, (typeof claims)[number]>();
  return claims
    .sort((a, b) => Number(b.holds) - Number(a.holds))
    .flatMap((claim) => {
      const rival = [granted.get(claim.id), granted.get(claim.label)].find(
        (one) => one && (one.id !== claim.id || one.label !== claim.label),
      );
      if (!rival) for (const key of [claim.id, claim.label || claim.id]) granted.set(key, claim);
      const message = `it conflicts with the DNS label of the Service ${rival?.service.name}`;
      const blocker = blocked("DnsLabelConflict", message, "change one of them", {
        field: fieldOf(annotation.dnsLabel),
      });
      return rival ? { ...blocker, owner: claim.service.key } : [];
    });
}

/** The Azure provider may still serve other Services on an address that was adopted. */
export function isSharedWithProvider(
  id: string,
  service: ServiceState | undefined,
  all: Map<string, ServiceState>,
  view: ClusterView,
): boolean {
  if (!service?.owner.state?.adopted || !isPublicIpId(id)) return false;
  const ours = view.inventory.ownersOf(id).map((key) => all.get(key)?.name);
  return ownershipIn(view.live.get(id)?.tags).services.some((name) => !ours.includes(name));
}
