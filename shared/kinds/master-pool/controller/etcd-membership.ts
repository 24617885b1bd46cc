// Creates missing masters, admits them to etcd one at a time, and removes lost members. A mistake here would split a
// cluster or cost it its quorum.

import { lastSegment, sameText } from "../../../arm/id.ts";
import { isBusy } from "../../../arm/provisioning.ts";
import { startWrite } from "../../../arm/write.ts";
import { blocked } from "../../../graph/blockers.ts";
import type { Blocker, Command, DesiredResource } from "../../../graph/controller.ts";
import { digest } from "../../../model/digest.ts";
import { textAt } from "../../../model/json.ts";
import { controlPlaneOf } from "../api-model/config.ts";
import type { BootRole } from "../boot/cloud-init.ts";
import { noQuorum, removeMembersScript, withdrawScript } from "../boot/run-commands.ts";
import { type ControlPlane, settingsDigest } from "../kubeadm/settings.ts";
import { isPoolsDisk } from "../restore/preflight.ts";
import { compareVersions } from "../version-skew.ts";
import { answerTo, runOnMaster } from "./commands.ts";
import { currentControlPlane, hasControlPlane } from "./control-plane.ts";
import { declare, type PoolDraft, whenWritten } from "./draft.ts";
import { diskBlocker } from "./etcd-disks.ts";
import { type DesiredMaster, withVersionTag } from "./layout.ts";
import { recordClusterVersion } from "./master-facts.ts";
import { creationFields, type ExistingMaster, hasJustFailed, isServing, withdrawalKey } from "./observe-masters.ts";
import { bootDigest, isJoining, isMember, isOnStandby, type MasterState, ownerTagOf } from "./state.ts";

/** How a master is to be created. */
type VmCreation = Pick<DesiredResource, "initial" | "after"> & { master: DesiredMaster; version?: string };

function voterCount({ state }: PoolDraft): number {
  return Object.values(state.masters).filter(({ votes }) => votes).length;
}

/** The key includes the ids of the lost VMs, so that the answer to an earlier removal is not taken for this one's. */
function removalKey({ state }: PoolDraft, lost: DesiredMaster[]): string {
  return `removal/${digest(lost.map(({ index }) => [index, state.masters[index]?.vmId]))}`;
}

export function declareMissing(draft: PoolDraft, existing: ExistingMaster[]): void {
  const { context, state, layout } = draft;
  const missing = layout.masters.filter(({ index }) => !existing.some((master) => master.index === index));
  const lostNow = (): DesiredMaster[] => missing.filter(({ index }) => isMember(state.masters[index]));
  recordRemoval(draft, lostNow());
  const launches = nextLaunches(draft, existing, missing, lostNow());
  for (const master of layout.masters) {
    const { index, disk, vm } = master;
    const found = context.live.get(disk.id);
    // An empty disk must not be created for a master that is still a member of etcd.
    const mayCreate = missing.includes(master) && (!state.initialised || !isMember(state.masters[index]));
    // With a disk of unknown origin, a first master could start a second copy of someone's cluster.
    const isKept = state.restore !== undefined && isPoolsDisk(draft, found, state.restore.snapshot);
    const adopt = ownerTagOf(found) === state.clusterId || isKept || (context.root.adopt && state.initialised);
    declare(draft, disk, { adopt, secondary: true, pending: !found && !mayCreate });
    if (!missing.includes(master)) continue;
    const {
      initial,
      after,
      version = state.controlPlane?.version,
    } = launches.find((launch) => launch.master === master) ?? {};
    declare(draft, withVersionTag(vm, version), { adopt: false, secondary: true, pending: !initial, initial, after });
  }
}

function nextLaunches(
  draft: PoolDraft,
  existing: ExistingMaster[],
  missing: DesiredMaster[],
  lost: DesiredMaster[],
): VmCreation[] {
  const { state, context, pool } = draft;
  const [next, ...later] = missing;
  // No master is created during a refresh, since the version that it must run is not yet known.
  if (!next || state.rollout?.refreshSince !== undefined) return [];
  const members = existing.filter(({ record }) => !isOnStandby(record));
  // The user's own cloud-init joins as it boots, so its VMs have to be created one at a time.
  const canWait = pool.config.cloudInit === undefined;
  const standbys = (masters: DesiredMaster[]): VmCreation[] =>
    canWait ? masters.map((master) => launch(draft, master, "standby")) : [];
  const restores = state.restore?.step === "boot";
  if (!state.initialised || restores) {
    // Only master 0 ever initialises or restores. A second try has the same disk, so it cannot start a second cluster.
    if (next.index > 0) return standbys(missing);
    return members.length === 0 ? [launch(draft, next, restores ? "restore" : "init"), ...standbys(later)] : [];
  }
  const lone = voterCount(draft) === 1 ? lost.find(({ index }) => state.masters[index]?.votes) : undefined;
  if (lone && context.live.get(lone.disk.id)) return [launch(draft, lone, "restart")];
  if (lone) draft.blockers.unshift(dataLost(draft, lone));
  else if (lost.length > 0) removeLostMembers(draft, members, lost);
  if (lost.length > 0 || members.length === 0) return [];
  if (canWait) return standbys(missing);
  if (!existing.every(isServing) || state.rollout?.uploadPending) return [];
  // A joiner reaches the others through the load balancer, so their interfaces must be in its pool first.
  return [{ ...launch(draft, next, "join"), after: existing.flatMap(({ vm }) => vm.dependsOn) }];
}

/** Gives the next standby its turn, and takes a joiner that has failed out of etcd. */
export function advanceJoins(draft: PoolDraft, existing: ExistingMaster[]): void {
  const standbys = existing.filter(({ record }) => isOnStandby(record));
  // A standby that was made for a version which the pool has since left would bring that version in.
  const next = standbys.find(({ record }) => hasControlPlane(record, currentControlPlane(draft)));
  if (next && mayAdmit(draft, next, existing)) next.record.admitted = true;
  // The user's own cloud-init may still be at work when the check gives up on it.
  if (draft.pool.config.cloudInit !== undefined) return;
  for (const master of existing) {
    if (isJoining(master.record) && hasJustFailed(draft, master)) withdraw(draft, master);
  }
}

/** Every master that etcd may count must be serving, so one that is joining or lost holds the others back. */
function mayAdmit(draft: PoolDraft, next: ExistingMaster, existing: ExistingMaster[]): boolean {
  const { masters, rollout: { disruption, uploadPending } = {} } = draft.state;
  const serving = existing.filter(isServing);
  if (serving.length === 0 || serving.length < Object.values(masters).filter(isMember).length) return false;
  if (uploadPending || (disruption && disruption.step !== "wait")) return false;
  return !isBusy(next.live) && !next.failed && !next.stopped;
}

/** If this fails, the next sweep checks the joiner and tries again. */
function withdraw(draft: PoolDraft, { vm: { id }, address, record }: ExistingMaster): void {
  const peers = draft.layout.masters.flatMap((other) => (draft.state.masters[other.index]?.votes ? other.address : []));
  runOnMaster(draft, id, withdrawalKey(record), withdrawScript(address, peers));
}

/** What a new VM boots into. */
function controlPlaneFor(draft: PoolDraft, role: BootRole): ControlPlane {
  const { pool, state } = draft;
  if (role === "init") state.controlPlane = controlPlaneOf(pool.config);
  const current = currentControlPlane(draft);
  // The manual of an earlier Trimtab release said to upgrade by hand and then change the spec, so a legacy pool's data
  // may already have the spec's version.
  const wasUpgraded = role === "restart" && pool.legacy && compareVersions(pool.config.version, current.version) > 0;
  return wasUpgraded ? Object.assign(current, { version: pool.config.version }) : current;
}

function launch(draft: PoolDraft, master: DesiredMaster, role: BootRole): VmCreation {
  const { state, pool, context, blockers } = draft;
  const { index, disk, vm } = master;
  const holder = textAt(context.live.get(disk.id), "managedBy");
  const diskProblem = diskBlocker(draft, master);
  if (diskProblem && role !== "restart" && state.rollout?.disruption?.index === index) {
    // The disk can be deleted: this master is being replaced and has left etcd, and the other members have the data.
    const run: Command["run"] = ({ azure }) => startWrite(azure, { method: "DELETE", id: disk.id });
    if (!holder) draft.commands.push({ id: disk.id, owner: context.root.key, run });
    draft.poll = true;
  } else if (diskProblem) {
    const discard = role === "restart" ? "" : `, or delete that disk, whose data ${master.name} does not need`;
    blockers.unshift({ ...diskProblem, remedy: `${diskProblem.remedy}${discard}` });
  } else if (sameText(holder, vm.id)) {
    // Azure detaches a deleted VM's disk a moment after the VM has gone.
    draft.poll = true;
  } else if (holder) {
    blockers.unshift(blocked("DiskInUse", `${lastSegment(disk.id)} is attached to ${holder}`, "detach it"));
  } else {
    const controlPlane = controlPlaneFor(draft, role);
    const { version } = controlPlane;
    const record: MasterState = {
      role,
      boot: bootDigest({ ...pool.config, version }),
      bootVersion: version,
      version,
      settings: settingsDigest(controlPlane),
      health: "new",
      // The Node of a single master survives the deletion of its VM, and so does its cordon.
      ...(role === "restart" && { votes: true, cordoned: state.masters[index]?.cordoned }),
    };
    whenWritten(draft, vm.id, () => Object.assign(state.masters, { [index]: record }));
    return { master, version, initial: creationFields(draft, master, record, controlPlane) };
  }
  return { master };
}

function recordRemoval(draft: PoolDraft, lost: DesiredMaster[]): void {
  const { context, state } = draft;
  const key = removalKey(draft, lost);
  if (lost.length === 0) delete state.removal;
  if (!Object.hasOwn(context.results, key)) return;
  const answer = answerTo(draft, key);
  if (answer?.word === "done") {
    recordClusterVersion(answer.facts?.cluster, state);
    for (const { index } of lost) delete state.masters[index];
    delete state.removal;
  } else {
    state.removal = { failure: answer?.detail ?? "the master gave no answer", tries: (state.removal?.tries ?? 0) + 1 };
  }
}

/**
 * All lost members are removed before any master joins, because etcd accepts no new member while one is unreachable.
 */
function removeLostMembers(draft: PoolDraft, existing: ExistingMaster[], lost: DesiredMaster[]): void {
  const { context, state, blockers } = draft;
  const names = lost.map(({ name }) => name).join(", ");
  const voters = voterCount(draft);
  // `--adopt` says that a person has rebuilt etcd on a survivor. The script still checks that it has quorum.
  const quorum = context.root.adopt ? 1 : Math.floor(voters / 2) + 1;
  const recovery = `${restoreAdvice(draft)}, or see "Lost quorum" in docs/masters.md`;
  if (existing.length < quorum) {
    const situation = `only ${existing.length} of etcd's ${voters} members are left (lost: ${names}), which is not a quorum`;
    const message = `${situation}. Trimtab will not start a second cluster`;
    blockers.unshift({ reason: "QuorumLost", message, remedy: recovery });
    return;
  }
  const serving = existing.filter(isServing);
  const helper = serving[(state.removal?.tries ?? 0) % serving.length];
  if (state.removal) {
    const message = `${names} cannot be taken out of etcd: ${state.removal.failure}`;
    // A master that still has its VM may have left etcd for good, without Trimtab having had the script's answer.
    const lastResort = state.removal.failure === noQuorum ? `; if too few of them can run etcd, ${recovery}` : "";
    blockers.unshift({ reason: "MemberNotRemoved", message, remedy: `check the other masters${lastResort}` });
  }
  const remember = removalKey(draft, lost);
  // The script checks for quorum itself, since a master whose API server is broken still counts towards it. After a
  // failure, the next sweep tries again on the next master.
  if (!helper || Object.hasOwn(context.results, remember)) return;
  runOnMaster(draft, helper.vm.id, remember, removeMembersScript(lost));
}

function restoreAdvice({ context }: PoolDraft): string {
  return `run trimtab snapshot restore ${context.root.object.metadata.name} --snapshot NAME`;
}

function dataLost(draft: PoolDraft, { name, disk }: DesiredMaster): Blocker {
  const remedy = `${restoreAdvice(draft)}, or bring ${lastSegment(disk.id)} back and apply with --adopt`;
  return blocked("DataLost", `${name} and its etcd disk are gone, and Trimtab will not start a second cluster`, remedy);
}
