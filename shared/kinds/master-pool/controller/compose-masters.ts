// Declares the masters whose VMs exist: their updates, their readiness checks and their blockers.

import { runScript } from "../../../arm/compute-actions.ts";
import { sizeOf } from "../../../arm/types/virtual-machine.ts";
import { blocked } from "../../../graph/blockers.ts";
import type { Blocker, Command } from "../../../graph/controller.ts";
import { answerIn } from "../../node-boot/run-command.ts";
import { waitUntilUpScript } from "../boot/run-commands.ts";
import { updateFor } from "../rollout/queue.ts";
import { isBeingDisrupted, mayHaveChangedMaster } from "../rollout/state.ts";
import { currentControlPlane } from "./control-plane.ts";
import { declare, type PoolDraft, whenWritten } from "./draft.ts";
import { withVersionTag } from "./layout.ts";
import {
  checkKey,
  creationFields,
  type ExistingMaster,
  hasOtherSize,
  isFailure,
  replaceCommand,
  withdrawalKey,
} from "./observe-masters.ts";
import { outdatedFields, outdatedOf } from "./outdated-masters.ts";
import { isJoining, isOnStandby, type MasterState } from "./state.ts";

export function declareExisting(draft: PoolDraft, masters: ExistingMaster[]): void {
  const { rollout = {} } = draft.state;
  const { disruption } = rollout;
  for (const master of masters) {
    const { index, live, record, stopped, failed, extensionFailure } = master;
    const [vm, outdated] = [withVersionTag(master.vm, record.version), outdatedFields(draft, master)];
    const isDisrupted = isBeingDisrupted(rollout, index);
    const awaitsReplacement =
      updateFor(draft, master) === "replace" ||
      (isDisrupted && disruption?.work === "replace" && mayHaveChangedMaster(disruption));
    // A resize restarts a VM, so one that runs waits for the rollout.
    const resizes = hasOtherSize(master) && !awaitsReplacement && (draft.resizes === index || stopped || failed);
    // Azure keeps a VM that it could not allocate, and tries again when it is asked for again.
    const recreate = failed && record.health === "new";
    const initial = recreate ? creationFields(draft, master, record, currentControlPlane(draft)) : undefined;
    const hardwareProfile = { vmSize: String(sizeOf(live)) };
    const unresized = { ...vm.body, properties: { ...vm.body.properties, hardwareProfile } };
    const interim = hasOtherSize(master) && !resizes ? unresized : undefined;
    // The rollout replaces nothing while it waits for this VM, so the VM is asked for again although it is outdated.
    const isAwaited = recreate && disruption?.index === index && disruption.step === "wait";
    const isRetried = isAwaited && outdatedOf(draft, master).fixed.length === 0;
    const pending = (awaitsReplacement && !isRetried) || (recreate && !initial);
    const ignoreFailure = extensionFailure !== undefined;
    declare(draft, vm, { adopt: true, secondary: true, recreate, ignoreFailure, initial, interim, pending });
    if (outdated.length > 0) draft.changes.push({ action: "update", id: vm.id, fields: outdated });
    if (resizes && record.health !== "new")
      whenWritten(draft, vm.id, () => Object.assign(record, { health: "doubted", resizing: true }));
    if (record.health !== "up" && !stopped && !recreate && !isOnStandby(record) && !record.withdrawn && !isDisrupted)
      checkReadiness(draft, master, masters);
  }
  draft.blockers.push(...masters.flatMap((master) => blockerOf(master, masters, draft)));
}

/** The same script tells a standby master that it may now join. */
function checkReadiness(draft: PoolDraft, { vm: { id }, record }: ExistingMaster, masters: ExistingMaster[]): void {
  const { results, root } = draft.context;
  const remember = checkKey(record);
  const answer = answerIn(results[remember]);
  // A master that has just reported a failure is asked again by the next sweep.
  if (isFailure(answer) || Object.hasOwn(results, withdrawalKey(record))) return;
  if (!answer && Object.hasOwn(results, remember)) {
    draft.poll ||= !record.failure;
    return;
  }
  // A joiner reaches the others through the load balancer, so their interfaces must be in its pool first.
  const after = record.role === "standby" && !record.votes ? masters.flatMap(({ vm }) => vm.dependsOn) : [];
  const script = waitUntilUpScript(String(record.vmId));
  // A VM that restarts fails the command that it was running, which says nothing against the spec.
  const run: Command["run"] = ({ azure }) => runScript(azure, id, script);
  draft.commands.push({ id, owner: root.key, remember, after, mayFail: "ifRefused", run });
}

/** The status shows only one blocker, so the first master that is stopped has one that names them all. */
function stoppedBlocker({ index, name, record }: ExistingMaster, all: ExistingMaster[], draft: PoolDraft): Blocker {
  if (all.length > 1) {
    const isAnyJoining = all.some((one) => isJoining(one.record));
    const caution = isAnyJoining ? ", and do not delete one while etcd may count it as a member" : "";
    return blocked("MasterStopped", `${all.map((one) => one.name).join(", ")} are stopped`, `start them${caution}`);
  }
  const remedy = isJoining(record)
    ? "start it, and do not delete it while etcd may count it as a member"
    : `start it, or ${replaceCommand(draft, index)}`;
  return blocked("MasterStopped", `${name} is stopped`, remedy);
}

function blockerOf(master: ExistingMaster, masters: ExistingMaster[], draft: PoolDraft): Blocker[] {
  const { index, name, record } = master;
  const stopped = masters.filter((one) => one.stopped);
  if (master.stopped) return master === stopped[0] ? [stoppedBlocker(master, stopped, draft)] : [];
  const replace = replaceCommand(draft, index);
  if (!record.failure)
    return record.withdrawn ? [blocked("ReplacementNeeded", `${name} has been taken out of etcd`, replace)] : [];
  const log = record.bootLog ? "its bootLog in status.masters" : "its boot diagnostics";
  const remedy = `read ${log}, and fix the cause; ${adviceFor(record, replace)}`;
  return [{ reason: "BootFailed", message: `${name} is not up: ${record.failure}`, remedy }];
}

/**
 * A joining master must not simply be deleted: if etcd already counts it and has only one other member, quorum would be
 * lost.
 */
function adviceFor(record: MasterState, replace: string): string {
  if (record.retrying) return `the boot tries again by itself, and after an edit of the spec you have to ${replace}`;
  if (record.withdrawn) return "it has been taken out of etcd, so delete the VM to have it made again";
  if (isJoining(record)) return `do not stop or delete the VM while etcd may count it as a member, but ${replace}`;
  return `if it does not come up, ${replace}`;
}
