// The masters that exist: what they last answered, whether to ask them again, and what to change on them.

import { sameText } from "../../../arm/id.ts";
import { hasFailed, isBusy, provisioningState } from "../../../arm/provisioning.ts";
import type { Body } from "../../../arm/types/resource-type.ts";
import { extensionFailureIn, instanceViewId, isStopped, sizeOf } from "../../../arm/types/virtual-machine.ts";
import { runScript } from "../../../arm/write.ts";
import type { Blocker } from "../../../graph/controller.ts";
import { blocked } from "../../../graph/messages.ts";
import type { FieldChange } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import { type JsonObject, textAt } from "../../../model/json.ts";
import { type Answer, answerIn } from "../../node-boot/run-command.ts";
import { fillCloudInit } from "../boot/cloud-init.ts";
import { mended, waitUntilUpScript } from "../boot/commands.ts";
import { type Draft, declare, whenWritten } from "./draft.ts";
import { caSecretName, type Master } from "./layout.ts";
import { outdatedFields } from "./outdated.ts";
import { isJoining, isOnStandby, type MasterRecord, ownerOf, pinName } from "./state.ts";

export type Stage =
  "Waiting" | "Lost" | "Creating" | "Initialising" | "Joining" | "Restarting" | "Failed" | "Stopped" | "Ready";

/** A master whose VM exists. */
export type ExistingMaster = Master & {
  live: Body;
  record: MasterRecord;
  stopped: boolean;
  outdated: FieldChange[];
  /** Azure could not make or change the VM itself. */
  failed: boolean;
  /** The VM shows as Failed, but only because of this extension. */
  extensionFailure: string | undefined;
};

const bootStages = { init: "Initialising", join: "Joining", standby: "Joining", restart: "Restarting" } as const;

function checkKey({ vmId }: MasterRecord): string {
  return `up/${vmId}`;
}

export function withdrawalKey({ vmId }: MasterRecord): string {
  return `withdrawal/${vmId}`;
}

/** Brings the records of the existing masters up to date with Azure, and with their answers. */
export function existingMasters({ context, pool, layout, state }: Draft): ExistingMaster[] {
  return layout.masters.flatMap((master): ExistingMaster[] => {
    const [live, record] = [context.live.get(master.vm.id), state.masters[master.index]];
    const vmId = textAt(live, "properties", "vmId");
    // Tags can be copied, so they count only for a VM that was asked for and has not been seen yet.
    const isMarked = ownerOf(live) === state.clusterId || context.inventory.owns(master.vm.id);
    if (!live || !record || !(record.vmId ? record.vmId === vmId : isMarked)) return [];
    record.vmId = vmId;
    const answer = answerIn(context.results[checkKey(record)]);
    if (answer) noteAnswer(record, answer);
    if (answerIn(context.results[withdrawalKey(record)])?.word === "done") record.withdrawn = true;
    if (answer?.word === "up") state.initialised = true;
    const view = context.live.get(instanceViewId(master.vm.id));
    const extensionFailure = hasFailed(live) ? extensionFailureIn(view) : undefined;
    const failed = hasFailed(live) && extensionFailure === undefined;
    const stopped = isStopped(view) && !failed && !isBusy(live);
    if (stopped && record.health === "up") record.health = "doubted";
    const outdated = outdatedFields(pool, master.vm.body, live, record);
    return [{ ...master, live, record, stopped, outdated, failed, extensionFailure }];
  });
}

function isFailure(answer: Answer | undefined): boolean {
  return answer?.word === "failed" || answer?.word === "retrying";
}

function noteAnswer(record: MasterRecord, answer: Answer): void {
  const { word, detail, log } = answer;
  record.progress = word === "booting" ? detail : undefined;
  record.failure = isFailure(answer) ? detail : undefined;
  record.retrying = word === "retrying" || undefined;
  record.bootLog = log;
  if (word === "up") Object.assign(record, { health: "up", votes: true, mended: detail === mended || undefined });
  else if (record.health === "up") record.health = "doubted";
}

/** Whether the master's check has just said that its boot has failed for good. */
export function hasJustFailed({ context }: Draft, { record }: ExistingMaster): boolean {
  return answerIn(context.results[checkKey(record)])?.word === "failed";
}

export function stageOf(master: ExistingMaster | undefined, record: MasterRecord | undefined): Stage {
  if (!master) return record?.votes ? "Lost" : record ? "Creating" : "Waiting";
  const { health, role, failure } = master.record;
  if (master.stopped) return "Stopped";
  if (provisioningState(master.live) === "Deleting") return "Lost";
  if (health === "up") return "Ready";
  if (failure || master.failed) return "Failed";
  if (health === "doubted") return "Restarting";
  if (provisioningState(master.live) === "Creating") return "Creating";
  return isOnStandby(master.record) ? "Waiting" : bootStages[role];
}

/** What only the creation of a master's VM sends, or undefined while something that it boots from is not there yet. */
export function bootFields(draft: Draft, master: Master, record: MasterRecord): Body | undefined {
  const { context, pool, layout, state } = draft;
  const version = context.pins[pinName(state.clusterId)];
  const vaultUri = textAt(context.live.get(layout.vaultId), "properties", "vaultUri");
  const clientId = textAt(context.live.get(layout.identityId), "properties", "clientId");
  const { endpoint } = state;
  if (!version || !vaultUri || !clientId || !endpoint) return undefined;
  const authorities = `${vaultUri.replace(/\/$/, "")}/secrets/${caSecretName}/${version}`;
  const facts = { role: record.role, name: master.name, address: master.address, endpoint, authorities, clientId };
  const customData = Buffer.from(fillCloudInit(pool.design, facts)).toString("base64");
  const osProfile = { ...(master.vm.body.properties?.osProfile as JsonObject), customData };
  return { properties: { osProfile, diagnosticsProfile: { bootDiagnostics: { enabled: true } } } };
}

export function declareExisting(draft: Draft, masters: ExistingMaster[]): void {
  // A resize restarts a VM, so one goes at a time, and only while all the others answer and all are mended.
  const allServe = masters.length === draft.layout.masters.length && masters.every(isServing);
  const awaitsResize = allServe && masters.some((master) => hasOtherSize(master) && master.outdated.length === 0);
  let mayResize = allServe && masters.every(({ record }) => record.mended);
  for (const master of masters) {
    const { vm, live, record, outdated, stopped, failed, extensionFailure } = master;
    const vmSize = String(sizeOf(live));
    const needsResize = hasOtherSize(master);
    const resizes = needsResize && outdated.length === 0 && (mayResize || stopped || failed);
    // Azure keeps a VM that it could not allocate, and tries again when it is asked for again.
    const recreate = failed && record.health === "new";
    const initial = recreate ? bootFields(draft, master, record) : undefined;
    const unresized = { ...vm.body, properties: { ...vm.body.properties, hardwareProfile: { vmSize } } };
    const interim = needsResize && !resizes ? unresized : undefined;
    const pending = outdated.length > 0 || (recreate && !initial);
    const ignoreFailure = extensionFailure !== undefined;
    declare(draft, vm, { adopt: true, secondary: true, recreate, ignoreFailure, initial, interim, pending });
    if (outdated.length > 0) draft.changes.push({ action: "update", id: vm.id, fields: outdated });
    mayResize &&= !resizes;
    if (resizes && record.health === "up")
      whenWritten(draft, vm.id, () => Object.assign(record, { health: "doubted" }));
    const needsCheck = record.health !== "up" || (awaitsResize && !record.mended);
    if (needsCheck && !stopped && !recreate && !isOnStandby(record) && !record.withdrawn)
      askWhetherUp(draft, master, masters);
  }
  draft.blockers.push(...masters.flatMap(blockerOf), ...replacements(masters));
}

function hasOtherSize({ vm, live }: ExistingMaster): boolean {
  return !sameText(String(sizeOf(live)), String(sizeOf(vm.body)));
}

export function isServing({ record, live, failed }: ExistingMaster): boolean {
  return record.health === "up" && !isBusy(live) && !failed;
}

/** The check also tells a standby that its turn has come. */
function askWhetherUp(draft: Draft, { vm: { id }, record }: ExistingMaster, masters: ExistingMaster[]): void {
  const { results, root } = draft.context;
  const remember = checkKey(record);
  const answer = answerIn(results[remember]);
  // A master that has just reported a failure is asked again by the next sweep.
  if (isFailure(answer) || Object.hasOwn(results, withdrawalKey(record))) return;
  if (!answer && Object.hasOwn(results, remember)) {
    draft.poll = true;
    return;
  }
  // A joiner reaches the others through the load balancer, so their interfaces must be in its pool first.
  const after = record.role === "standby" && !record.votes ? masters.flatMap(({ vm }) => vm.needs) : [];
  const script = waitUntilUpScript(String(record.vmId));
  draft.commands.push({ id, owner: root.key, remember, after, run: ({ azure }) => runScript(azure, id, script) });
}

function blockerOf({ name, stopped, record }: ExistingMaster): Blocker[] {
  if (stopped) {
    const remedy = isJoining(record)
      ? "start it, and do not delete it while etcd may count it as a member"
      : "start it, or delete it to have it made again";
    return [blocked("MasterStopped", `${name} is stopped`, remedy)];
  }
  if (!record.failure) return [];
  const log = record.bootLog ? "its bootLog in status.masters" : "its boot diagnostics";
  const remedy = `read ${log}, and fix the cause; ${adviceFor(record)}`;
  return [{ reason: "BootFailed", message: `${name} is not up: ${record.failure}`, remedy }];
}

/** With one other member, etcd has no quorum without a joiner that it already counts. */
function adviceFor(record: MasterRecord): string {
  if (record.retrying) return "the boot tries again by itself";
  if (record.withdrawn) return "it has been taken out of etcd, so delete the VM to have it made again";
  if (isJoining(record)) return "do not stop or delete the VM while etcd may count it as a member";
  return "if it does not come up, delete the VM to have it made again";
}

function replacements(masters: ExistingMaster[]): Blocker[] {
  const outdated = masters.filter((master) => master.outdated.length > 0);
  if (outdated.length === 0) return [];
  const names = outdated.map(({ name }) => name).join(", ");
  const paths = unique(outdated.flatMap((master) => master.outdated.map(({ path }) => path))).join(", ");
  const remedy = "delete one VM at a time, and wait until its stage is Ready again; or put the spec back";
  return [
    blocked("ReplacementNeeded", `${paths} cannot change in place, so these masters need replacing: ${names}`, remedy),
  ];
}
