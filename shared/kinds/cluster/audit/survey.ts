// Reads Azure, and places each Service in it just as the Cluster's planner would for an adoption.

import type { Reader } from "../../../arm/azure.ts";
import { type ArmResource, collectionId, parseArmId } from "../../../arm/id.ts";
import { publicIPType } from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { snapshotReader } from "../../../arm/readers.ts";
import type { Member, Scope } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import { textAt, valueAt } from "../../../model/json.ts";
import type { Manifest } from "../../../model/manifest.ts";
import { RequestError } from "../../../model/request-error.ts";
import { adoptionChanges } from "../controller/adoption.ts";
import { type Memory, uniqueIds } from "../controller/memory.ts";
import { observe } from "../controller/observe.ts";
import { locateAll, type Placement, place } from "../controller/place.ts";
import { attemptOf, Block, type Tenant, tenantOf } from "../controller/tenant.ts";
import { isPublicIpId, type Observed, type World, worldOf } from "../controller/world.ts";
import { type Profile, profiles } from "../schema.ts";
import { skipReason } from "../service/check.ts";
import { qualifiedName, stemOf } from "../service/names.ts";
import { clusterSettings } from "../settings.ts";

export type Surveyed = {
  tenant: Tenant;
  /** The addresses in its status, which its clients use. */
  published: string[];
  /** Azure has something of it, or once had. */
  wasServed: boolean;
} & ({ placement: Placement; changes: Change[]; block?: undefined } | { placement?: undefined; block: Block });

export type Survey = {
  world: World;
  scope: Scope<Memory>;
  services: Surveyed[];
  matches: Record<Profile, number>;
  /** Of every Service of type LoadBalancer, whatever its class. */
  liveStems: Set<string>;
  /** The addresses of the Services whose needs are not known. What names them is left unjudged. */
  unjudged: Set<string>;
};

export async function survey(cluster: Manifest, all: Manifest[], azure: Reader): Promise<Survey> {
  const balanced = all.filter(({ spec }) => textAt(spec, "type") === "LoadBalancer");
  const ours = balanced.filter((service) => !skipReason(service));
  const reader = snapshotReader(azure);
  const candidates: Survey[] = [];
  const stated = clusterSettings(cluster).profile;
  for (const profile of [stated, ...profiles.filter((other) => other !== stated)]) {
    const scope = scopeOf({ ...cluster, spec: { ...cluster.spec, profile } }, ours);
    candidates.push(surveyUnder(scope, await observeAll(scope, reader), balanced));
  }
  const score = ({ matches, world }: Survey): number => matches[world.settings.profile];
  const matches = Object.fromEntries(candidates.map((one) => [one.world.settings.profile, score(one)]));
  const best = candidates.reduce((chosen, other) => (score(other) > score(chosen) ? other : chosen));
  return { ...best, matches: { ...best.matches, ...matches } };
}

function memberOf(object: Manifest, key: string): Member<Memory> {
  const never = { force: false, settled: false, refused: false, frozen: false, lastGood: undefined, memory: undefined };
  return { key, object, identity: object.metadata.uid ?? key, goal: "present", adopt: true, ...never };
}

function scopeOf(cluster: Manifest, services: Manifest[]): Scope<Memory> {
  // Of two Services that clash, the planner favours the first, as Azure has.
  const servedFirst = services.toSorted((a, b) => publishedBy(b).length - publishedBy(a).length);
  const children = servedFirst.map((service) => memberOf(service, qualifiedName(service)));
  return {
    root: memberOf(cluster, "root"),
    children,
    thorough: true,
    claimedElsewhere: new Map(),
    results: {},
    pins: {},
  };
}

function publishedBy(service: Manifest): string[] {
  const ingress = [valueAt(service, "status", "loadBalancer", "ingress")].find(Array.isArray) ?? [];
  return ingress.flatMap((entry) => textAt(entry, "ip") ?? []).map(canonicalAddress);
}

/** What the planner reads, and all that may hold leftovers besides. */
async function observeAll(scope: Scope<Memory>, azure: Reader): Promise<Observed> {
  const { balancerIds, securityGroupId, vnetId, group } = clusterSettings(scope.root.object);
  const observed = await observe(scope, azure);
  const [unreadable] = [...observed.unreadable].filter(([id]) => !/\/(virtualnetworks|networkinterfaces)\b/.test(id));
  if (unreadable) throw new RequestError(502, `cannot read ${unreadable[0]}; Reader is needed there: ${unreadable[1]}`);

  for (const id of [balancerIds.public, balancerIds.internal, securityGroupId]) {
    observed.resources.set(id.toLowerCase(), await azure.get(id));
  }
  if (!observed.unreadable.has(vnetId.toLowerCase())) {
    observed.resources.set(vnetId.toLowerCase(), await azure.get<ArmResource>(vnetId).catch(() => undefined));
  }
  const groups = [group, ...[...observed.resources.keys()].filter(isPublicIpId).flatMap((id) => parseArmId(id) ?? [])];
  for (const collection of uniqueIds(groups.map((each) => collectionId(each, publicIPType).toLowerCase()))) {
    for (const ip of await azure.list(collection)) observed.resources.set(`${collection}/${ip.name}`.toLowerCase(), ip);
  }
  return observed;
}

function surveyUnder(scope: Scope<Memory>, observed: Observed, balanced: Manifest[]): Survey {
  const tenants = scope.children.map(tenantOf);
  const world = worldOf(clusterSettings(scope.root.object), observed, tenants, scope.claimedElsewhere);
  const services = tenants.map((tenant) => surveyOne(tenant, world));
  const { profile } = world.settings;
  const matching = services.filter((one) => one.wasServed && one.placement && one.changes.length === 0);
  const unplaced = services.filter(({ block }) => block).map(({ tenant }) => tenant.member.object);
  return {
    world,
    scope,
    services,
    matches: { current: 0, "in-tree": 0, [profile]: matching.length },
    liveStems: new Set(balanced.map(({ metadata }) => stemOf(metadata.uid ?? "").toLowerCase())),
    unjudged: new Set([...unplaced, ...balanced.filter(skipReason)].flatMap(publishedBy)),
  };
}

function surveyOne(tenant: Tenant, world: World): Surveyed {
  const { object, identity } = tenant.member;
  const published = publishedBy(object);
  const wasServed =
    published.length > 0 || Object.values(world.balancers).some(({ byStem }) => byStem.has(tenant.stem));
  const attempt = attemptOf(object, identity, world.settings);
  const located = attempt instanceof Block ? attempt : locateAll(tenant, attempt, world);
  if (located instanceof Block) return { tenant, published, wasServed, block: located };
  const [placement] = place([located], world) as [Placement];
  return { tenant, published, wasServed, placement, changes: adoptionChanges(placement, world) };
}
