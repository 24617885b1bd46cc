// The masters that are missing. This is where a mistake would split a cluster or cost it its quorum.
import { lastSegment, sameText } from "../../../arm/id.ts";
import { digest } from "../../../model/digest.ts";
import { textAt } from "../../../model/json.ts";
import type { Role } from "../boot/cloud-init.ts";
import { answerIn, removeMembersScript } from "../boot/commands.ts";
import { planCompanion } from "./companions.ts";
import { bootDigest, type Master } from "./layout.ts";
import { bodyToBoot, isServing, type Standing } from "./masters.ts";
import { isMember, type MasterRecord } from "./memory.ts";
import { listAt, sameSet } from "./overlay.ts";
import type { Site } from "./ownership.ts";
import { canBuildOn, type Draft, type Obstacle } from "./steps.ts";

function votersOf({ memory }: Site): number {
  return Object.values(memory.masters).filter(({ votes }) => votes).length;
}

function missingMasters({ layout, found }: Site): Master[] {
  return layout.masters.filter(({ vm }) => !found(vm.id));
}

function lostMasters(site: Site): Master[] {
  return missingMasters(site).filter(({ index }) => isMember(site.memory.masters[index]));
}

/** Names the very VMs that were lost, so that an old answer cannot stand for a later loss. */
function removalKey({ memory }: Site, lost: Master[]): string {
  return `removal/${digest(lost.map(({ index }) => [index, memory.masters[index]?.vmId]))}`;
}

export function planMissing(site: Site, draft: Draft, standing: Standing[]): void {
  const { memory, layout } = site;
  noteRemoval(site);
  for (const { index, disk } of layout.masters) {
    // A blank disk must not take the place of one that etcd still counts on.
    const isFree = !memory.initialised || !isMember(memory.masters[index]);
    planCompanion(site, draft, disk, isFree && !standing.some((master) => master.index === index));
  }
  const missing = missingMasters(site);
  draft.changes.push(...missing.map(({ vm }) => ({ action: "create" as const, id: vm.id, fields: [] })));
  const [next] = missing;
  if (!next) return;

  const lost = lostMasters(site);
  const lone = votersOf(site) === 1 ? lost.find(({ index }) => memory.masters[index]?.votes) : undefined;
  if (!memory.initialised) {
    if (standing.length === 0) launch(site, draft, next, "init");
  } else if (lone) {
    if (site.found(lone.disk.id)) launch(site, draft, lone, "restart");
    else draft.obstacles.unshift(dataLost(lone));
  } else if (lost.length > 0) {
    planRemoval(site, draft, standing, lost);
  } else if (
    standing.length > 0 &&
    standing.every((master) => isServing(master) && canBuildOn(draft, master.vm.needs))
  ) {
    // A joiner reaches the others through the load balancer, so their interfaces must be in its pool first.
    launch(site, draft, next, "join");
  }
}

function launch(site: Site, draft: Draft, master: Master, role: Role): void {
  const { memory, pool, found } = site;
  const { index, disk, vm, zone } = master;
  const kept = found(disk.id);
  if (kept && !sameSet(listAt(kept, "zones"), zone ? [zone] : [])) {
    const discard = role === "restart" ? "" : `, or delete that disk, whose data ${master.name} does not need`;
    const message = `${lastSegment(disk.id)} is not in the zone of ${master.name}; put availabilityZones back${discard}`;
    draft.obstacles.unshift({ reason: "DiskInOtherZone", message });
    return;
  }
  const record: MasterRecord = {
    role,
    boot: bootDigest(pool.design),
    health: "new",
    votes: role === "restart" || undefined,
  };
  const body = bodyToBoot(site, draft, master, record);
  const holder = textAt(kept, "managedBy");
  if (sameText(holder, vm.id)) {
    // Azure lets go of a deleted VM's disk a moment after the VM has gone.
    draft.waiting = true;
  } else if (holder) {
    draft.obstacles.unshift({
      reason: "DiskInUse",
      message: `${lastSegment(disk.id)} is attached to ${holder}; detach it`,
    });
  } else if (body && site.mayWrite) {
    memory.masters[index] = record;
    draft.tasks.push({ action: "create", id: vm.id, body });
  }
}

function noteRemoval(site: Site): void {
  const { scope, memory } = site;
  const lost = lostMasters(site);
  const key = removalKey(site, lost);
  if (lost.length === 0) delete memory.removal;
  if (!Object.hasOwn(scope.results, key)) return;
  const answer = answerIn(scope.results[key]);
  if (answer?.word === "done") {
    for (const { index } of lost) delete memory.masters[index];
    delete memory.removal;
  } else {
    memory.removal = {
      failure: answer?.detail ?? "the master gave no answer",
      tries: (memory.removal?.tries ?? 0) + 1,
    };
  }
}

/** All lost members go before any master joins, because etcd takes no new member while one is unreachable. */
function planRemoval(site: Site, draft: Draft, standing: Standing[], lost: Master[]): void {
  const { scope, memory } = site;
  const names = lost.map(({ name }) => name).join(", ");
  const voters = votersOf(site);
  // `--adopt` says that a person has rebuilt etcd on a survivor. The script still checks that it has quorum.
  const quorum = scope.root.adopt ? 1 : Math.floor(voters / 2) + 1;
  if (standing.length < quorum) {
    const situation = `only ${standing.length} of etcd's ${voters} members are left (lost: ${names}), which is no quorum`;
    const wayOut = 'Trimtab will not start a second cluster; see "Lost quorum" in docs/masters.md';
    draft.obstacles.unshift({ reason: "QuorumLost", message: `${situation}. ${wayOut}` });
    return;
  }
  const serving = standing.filter(isServing);
  const helper = serving[(memory.removal?.tries ?? 0) % serving.length];
  if (memory.removal) {
    const message = `${names} cannot be taken out of etcd: ${memory.removal.failure}; check the other masters`;
    draft.obstacles.unshift({ reason: "MemberNotRemoved", message });
  }
  const remember = removalKey(site, lost);
  const helperIsFree = !draft.tasks.some(({ id }) => id === helper?.vm.id);
  // After a failure, the next sweep tries again, on the next master.
  if (!helper || !helperIsFree || serving.length < quorum || Object.hasOwn(scope.results, remember)) return;
  draft.tasks.push({
    action: "run",
    id: helper.vm.id,
    script: removeMembersScript(helper.name, lost),
    remember,
    repeatable: true,
  });
}

function dataLost({ name, disk }: Master): Obstacle {
  const wayOut = `restore ${lastSegment(disk.id)} from a snapshot and apply with --adopt, or delete the pool`;
  return {
    reason: "DataLost",
    message: `${name} and its etcd disk are gone, and Trimtab will not start a second cluster; ${wayOut}`,
  };
}
