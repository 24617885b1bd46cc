import { parseArmId } from "../../../arm/id.ts";
import type { Outcome, Plan, Scope } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import { clusterSettings } from "../settings.ts";
import type { Course } from "./course.ts";
import { decideCourses } from "./courses.ts";
import { Holdings } from "./holdings.ts";
import { type Memory, uniqueIds } from "./memory.ts";
import { workableSettings } from "./nodes.ts";
import { clusterOutcome, type Progress, serviceOutcome, stateOf } from "./outcomes.ts";
import { planPools } from "./pools.ts";
import { providerRules } from "./provider-rules.ts";
import { type IpWork, planPublicIps } from "./public-ips.ts";
import { clusterMemory, leftovers, serviceMemory } from "./remember.ts";
import type { ClusterStep } from "./steps.ts";
import { type Block, tenantOf } from "./tenant.ts";
import { type Context, type Work, workOf } from "./work.ts";
import { balancerOf, isInMotion, type Observed, worldOf } from "./world.ts";
import { planWrites, type Writes } from "./writes.ts";

const lookAgainMs = 500;

export function plan(scope: Scope<Memory>, observed: Observed): Plan<Memory, ClusterStep> {
  const [root, tenants] = [tenantOf(scope.root), scope.children.map(tenantOf)];
  const asRead = worldOf(clusterSettings(scope.root.object), observed, [root, ...tenants], scope.claimedElsewhere);
  const { settings, block } = workableSettings(scope.root, asRead);
  const world = { ...asRead, settings };

  const courses = decideCourses(root, tenants, world);
  const holdings = new Holdings(courses, world, root.memory.pools);
  const ipWork = planPublicIps(courses, holdings, world);
  const pools = scope.root.goal === "orphaned" ? new Map() : planPools(root, courses, holdings, world);
  const context: Context = { world, holdings, pools, providerRules: providerRules(world), ipWork: byMember(ipWork) };
  const works = courses.map((course) => (course.held ? idleWork(course) : workOf(course, context)));
  const writes = planWrites(works, ipWork, context);
  const progress = progressOf(works, writes, block, context);

  const { outcomes, memory } = conclude(works, progress, context);
  const isWaiting = [...progress].some(
    ([{ tenant }, { done, block }]) => !tenant.member.frozen && (!done || block?.passing),
  );
  const waitMs = isWaiting && writes.steps.length === 0 && isInMotion(world) ? lookAgainMs : undefined;
  return { outcomes, memory, steps: writes.steps, claims: claimsOf(works, memory, context), waitMs };
}

function byMember(ipWork: IpWork[]): Map<string, IpWork[]> {
  const pairs = ipWork.flatMap((work) => work.tenants.map(({ key }) => ({ key, work })));
  return new Map([...groupBy(pairs, ({ key }) => key)].map(([key, those]) => [key, those.map(({ work }) => work)]));
}

function idleWork(course: Course): Work {
  const due = { balancerEdits: [], securityEdits: [], ipWork: false };
  const nothing = { balancers: [], balancerEdits: [], securityEdits: [], ipWork: [], secured: false, adopted: false };
  return { ...course, ...nothing, due, serving: false, awaits: undefined };
}

function progressOf(
  works: Work[],
  writes: Writes,
  rootBlock: Block | undefined,
  { pools }: Context,
): Map<Work, Progress> {
  const shared = groupBy(
    writes.changes.flatMap(({ change, works }) => works.map((work) => ({ work, change }))),
    ({ work }) => work,
  );
  const shown = new Set<string>();
  const isNew = (change: Change): boolean => shown.size < shown.add(JSON.stringify(change).toLowerCase()).size;
  return new Map(
    works.map((work, index) => {
      const { tenant, awaits } = work;
      const isRoot = index === 0;
      const parts = [
        ...work.ipWork,
        ...(shared.get(work) ?? []),
        ...work.balancerEdits,
        ...work.securityEdits,
        ...(isRoot ? pools.values() : []),
      ];
      const changes = parts.flatMap(({ change }) => change ?? []);
      // For a Service at rest, someone else's write in progress is no reason to wait.
      const done = changes.length === 0 && (awaits === undefined || tenant.member.settled);
      return [
        work,
        { done, changes: changes.filter(isNew), awaits, block: work.block ?? (isRoot ? rootBlock : undefined) },
      ];
    }),
  );
}

function conclude(
  works: Work[],
  progress: Map<Work, Progress>,
  context: Context,
): Pick<Plan<Memory>, "outcomes" | "memory"> {
  const { world } = context;
  const [outcomes, memory] = [new Map<string, Outcome>(), new Map<string, Memory>()];
  const [root, ...services] = [...progress].map(([work, standing]) => ({ work, standing, ...work.tenant }));
  for (const { work, standing, key, member, memory: before } of services) {
    const keeps = work.held || (member.frozen && !standing.done);
    if (!keeps) memory.set(key, serviceMemory(work, standing.done, context));
    if (world.observed.examined.has(key))
      outcomes.set(key, serviceOutcome(work, standing, memory.get(key) ?? before, context));
  }
  if (!root) return { outcomes, memory };
  const owners = services.map(({ key, memory: before }) => memory.get(key) ?? before);
  const stillOwned = new Set(owners.flatMap(({ owns }) => owns ?? []).map((id) => id.toLowerCase()));
  const owns = root.member.goal === "orphaned" ? [] : leftovers(works, memory, stillOwned, world);
  // What an orphaned Service owned is let go, and never becomes the Cluster's to remove.
  for (const { key, member } of services) if (member.goal === "orphaned") memory.set(key, {});
  const remembered = clusterMemory(root.work, owns, root.standing.done, context);
  memory.set(root.key, remembered);
  const inUse = unique(owners.flatMap(({ sides }) => sides ?? [])).map((side) => world.balancers[side]);
  const sawAll =
    world.observed.complete ||
    [...inUse, ...Object.keys(remembered.pools ?? {}).map((id) => balancerOf(world, id))].every(
      (balancer) => balancer?.wasRead,
    );
  if (sawAll) outcomes.set(root.key, clusterOutcome(root.work, root.standing, remembered, context));
  else if (!root.standing.done) outcomes.set(root.key, stateOf(root, root.standing));
  return { outcomes, memory };
}

function claimsOf(works: Work[], memory: Map<string, Memory>, { holdings }: Context): string[] {
  const owned = works.flatMap(({ tenant }) => (memory.get(tenant.key) ?? tenant.memory).owns ?? []);
  const toCreate = works.flatMap(({ placement }) =>
    placement && !placement.balancer.resource ? placement.balancer.id : [],
  );
  return uniqueIds([
    ...owned.filter((id) => parseArmId(id)?.child.length === 0),
    ...toCreate,
    ...[...holdings.emptied].map(({ id }) => id),
    ...works.flatMap(({ block }) => block?.claims ?? []),
  ]);
}
