// Who still needs each shared thing, and so what may be removed.
import { isWithin } from "../../../arm/id.ts";
import { type Child, childId, childKey, type ListedChild } from "../../../arm/network/balancer.ts";
import { addressOf, ipMembers, nicMembers } from "../../../arm/network/members.ts";
import { referencesOf } from "../../../arm/network/references.ts";
import { tagValue } from "../../../arm/tags.ts";
import { sharedProbeName, stemIn } from "../service/names.ts";
import { earlierWork } from "./adoption.ts";
import type { Course } from "./course.ts";
import type { Memory } from "./memory.ts";
import type { Placement } from "./place.ts";
import { addressKey, type LiveBalancer, type World } from "./world.ts";

/** Marks a load balancer that Trimtab made for Services, so that the last Cluster to leave it can remove it. */
export const madeTag = "trimtab-made-for";

const stranger = "";

export class Holdings {
  /** The ids that each member with a placement owns of what it uses, new ones included. */
  readonly acquired = new Map<string, string[]>();
  /** The load balancers that are to be deleted. */
  readonly doomed = new Set<LiveBalancer>();
  /** The load balancers that Trimtab made and that are about to lose their last frontend. */
  readonly emptied = new Set<LiveBalancer>();
  /** The ids of the children and pool members that are no member's. */
  readonly foreign: string[] = [];
  private readonly holders = new Map<string, Set<string>>();
  private readonly wanted = new Set<LiveBalancer>();
  private readonly world: World;
  private readonly owned: Set<string>;
  private readonly byStem: Map<string, Course>;

  constructor(courses: Course[], world: World, pools: Memory["pools"]) {
    this.world = world;
    this.byStem = new Map(courses.flatMap((course) => course.stems.map((stem) => [stem, course])));
    this.owned = new Set(world.owned);
    for (const course of courses) this.enter(course);
    for (const balancer of Object.values(world.balancers)) {
      for (const listed of balancer.children.values()) this.enterLive(listed, balancer, pools);
      if (balancer.resource) this.judgeLastFrontend(balancer);
    }
  }

  /** Whether anyone but this member needs it. */
  isHeld(id: string, besides?: string): boolean {
    const holders = this.holders.get(id.toLowerCase());
    return holders !== undefined && holders.size > (besides !== undefined && holders.has(besides) ? 1 : 0);
  }

  isHeldByStranger(id: string): boolean {
    return this.holders.get(id.toLowerCase())?.has(stranger) ?? false;
  }

  isOwned(id: string): boolean {
    return this.owned.has(id.toLowerCase());
  }

  private hold(id: string, holder: string): void {
    const key = id.toLowerCase();
    this.holders.set(key, (this.holders.get(key) ?? new Set<string>()).add(holder));
  }

  private enter({ tenant, placement, held }: Course): void {
    if (held || tenant.member.frozen) for (const id of tenant.memory.owns ?? []) this.hold(id, tenant.key);
    if (!placement) return;
    const { balancer, children, fronts } = placement;
    this.wanted.add(balancer);
    for (const { list, child } of children) this.hold(childId(balancer.id, list, child.name), tenant.key);
    for (const { ip } of fronts) if (ip) this.hold(ip.id, tenant.key);
    const acquired = acquisitions(placement, this.world);
    this.acquired.set(tenant.key, acquired);
    for (const id of acquired) this.owned.add(id.toLowerCase());
  }

  private enterLive({ list, child }: ListedChild, balancer: LiveBalancer, pools: Memory["pools"]): void {
    const id = childId(balancer.id, list, child.name);
    const named = ["frontendIPConfigurations", "probes", "loadBalancingRules"].includes(list);
    const course = named ? this.byStem.get(stemIn(child.name)) : undefined;
    const isForeign = !course && !this.isOwned(id);
    if (isForeign) this.foreign.push(id);
    if (list === "backendAddressPools" && this.hasOthersMembers(id, child, pools)) this.hold(id, stranger);
    // A frontend can outlast its namesake's use of it. While that Service does use it, it is among what it owns.
    const isKept = (course?.held || course?.tenant.member.frozen) && list !== "frontendIPConfigurations";
    if (!isForeign && !isKept) return;
    const holder = course?.tenant.key ?? stranger;
    this.hold(id, holder);
    for (const sibling of referencesOf(child)) this.hold(childId(balancer.id, sibling.list, sibling.name), holder);
  }

  private hasOthersMembers(id: string, pool: Child, pools: Memory["pools"]): boolean {
    const { added = [], found = [] } = pools?.[id.toLowerCase()] ?? {};
    const nodes = new Set([...added, ...found]);
    return nicMembers(pool).length > 0 || ipMembers(pool).some((member) => !nodes.has(addressOf(member)));
  }

  /** Azure refuses a load balancer without a frontend. So it goes as a whole, or keeps one. */
  private judgeLastFrontend(balancer: LiveBalancer): void {
    const { id, resource, children } = balancer;
    const held = [...children.values()].filter(({ list, child }) => this.isHeld(childId(id, list, child.name)));
    const [first] = resource?.properties.frontendIPConfigurations ?? [];
    if (this.wanted.has(balancer) || held.some(({ list }) => list === "frontendIPConfigurations")) return;
    const isOurs = this.isOwned(id) || (first !== undefined && tagValue(resource?.tags, madeTag) !== undefined);
    if (isOurs && held.length === 0) this.emptied.add(balancer);
    if (this.emptied.has(balancer) && !this.world.claimedElsewhere.has(id.toLowerCase())) this.doomed.add(balancer);
    else if (first) this.hold(childId(id, "frontendIPConfigurations", first.name), stranger);
  }

  /** Whether a frontend that stays, or anything outside the load balancer, has this public IP. */
  isAttachedForGood(ipId: string, user: string | undefined, besides: string, repointed: Set<string>): boolean {
    const { id, frontendAt } = this.world.balancers.public;
    const frontend = frontendAt.get(ipId.toLowerCase());
    if (!frontend) return user !== undefined && !isWithin(user, id);
    return (
      !repointed.has(addressKey(frontend)) &&
      this.isHeld(childId(id, "frontendIPConfigurations", frontend.name), besides)
    );
  }
}

/** Of the things that Services may share, those that this one is about to make, shares with another, or adopts. */
function acquisitions({ tenant, balancer, children, fronts }: Placement, world: World): string[] {
  const adopting = earlierWork(tenant, world).length > 0;
  const isProviders = (name: string): boolean => name === sharedProbeName || /^a[0-9a-f]{31}(-|$)/.test(name);
  const shareable = children.filter(
    ({ list, child }) => list !== "loadBalancingRules" && (list !== "probes" || child.name === sharedProbeName),
  );
  // The provider would delete its pool and load balancer after the last Service. Scale sets hold on to a pool of NICs.
  const takesPools =
    adopting &&
    fronts.every(({ want }) => {
      const pool = balancer.children.get(childKey("backendAddressPools", want.poolName));
      return pool !== undefined && nicMembers(pool.child).length === 0;
    });
  const ids = shareable.flatMap(({ list, key, child }) => {
    const id = childId(balancer.id, list, child.name);
    const isOwn =
      !balancer.children.has(key) || stemIn(child.name) === tenant.stem || world.owned.has(id.toLowerCase());
    const isAdopted = list === "backendAddressPools" ? takesPools : adopting && isProviders(child.name);
    return isOwn || isAdopted ? id : [];
  });
  const key = balancer.id.toLowerCase();
  const ownsBalancer = world.owned.has(key) || ((!balancer.resource || takesPools) && !world.claimedElsewhere.has(key));
  return [...(ownsBalancer ? [balancer.id] : []), ...ids, ...fronts.flatMap(({ ip }) => (ip?.managed ? ip.id : []))];
}
