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
import { answerIn } from "../../node-boot/run-command.ts";
import { fillCloudInit } from "../boot/cloud-init.ts";
import { waitUntilUpScript } from "../boot/commands.ts";
import { type Draft, declare, whenWritten } from "./draft.ts";
import { caSecretName, type Master } from "./layout.ts";
import { outdatedFields } from "./outdated.ts";
import { type MasterRecord, ownerOf, pinName } from "./state.ts";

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
    if (answer) {
      record.progress = answer.word === "booting" ? answer.detail : undefined;
      record.failure = answer.word === "failed" ? answer.detail : undefined;
    }
    if (answer?.word === "up") {
      Object.assign(record, { health: "up", votes: true });
      state.initialised = true;
    }
    const view = context.live.get(instanceViewId(master.vm.id));
    const extensionFailure = hasFailed(live) ? extensionFailureIn(view) : undefined;
    const failed = hasFailed(live) && extensionFailure === undefined;
    const stopped = isStopped(view) && !failed && !isBusy(live);
    if (stopped && record.health === "up") record.health = "doubted";
    const outdated = outdatedFields(pool, master.vm.body, live, record);
    return [{ ...master, live, record, stopped, outdated, failed, extensionFailure }];
  });
}

export function stageOf(master: ExistingMaster | undefined, record: MasterRecord | undefined): Stage {
  if (!master) return record?.votes ? "Lost" : record ? "Creating" : "Waiting";
  const { health, role, failure } = master.record;
  if (master.stopped) return "Stopped";
  if (provisioningState(master.live) === "Deleting") return "Lost";
  if (health === "up") return "Ready";
  if (failure || master.failed) return "Failed";
  if (health === "doubted") return "Restarting";
  return provisioningState(master.live) === "Creating" ? "Creating" : bootStages[role];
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
  return { properties: { osProfile: { ...(master.vm.body.properties?.osProfile as JsonObject), customData } } };
}

export function declareExisting(draft: Draft, masters: ExistingMaster[]): void {
  // A resize restarts a VM, so one goes at a time, and only while all the others answer.
  let mayResize = masters.length === draft.layout.masters.length && masters.every(isServing);
  for (const master of masters) {
    const { vm, live, record, outdated, stopped, failed, extensionFailure } = master;
    const vmSize = String(sizeOf(live));
    const needsResize = !sameText(vmSize, String(sizeOf(vm.body)));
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
    if (record.health !== "up" && !stopped && !recreate) askWhetherUp(draft, master);
  }
  draft.blockers.push(...masters.flatMap(blockerOf), ...replacements(masters));
}

export function isServing({ record, live, failed }: ExistingMaster): boolean {
  return record.health === "up" && !isBusy(live) && !failed;
}

function askWhetherUp(draft: Draft, { vm: { id }, record }: ExistingMaster): void {
  const { results, root } = draft.context;
  const remember = checkKey(record);
  const answer = answerIn(results[remember]);
  // A master that has just reported a failure is asked again by the next sweep.
  if (answer?.word === "failed") return;
  if (!answer && Object.hasOwn(results, remember)) draft.poll = true;
  else
    draft.commands.push({
      id,
      owner: root.key,
      remember,
      run: ({ azure }) => runScript(azure, id, waitUntilUpScript(String(record.vmId))),
    });
}

function blockerOf({ name, stopped, record }: ExistingMaster): Blocker[] {
  if (stopped) return [blocked("MasterStopped", `${name} is stopped`, "start it, or delete it to have it made again")];
  if (!record.failure) return [];
  const remedy = "read /var/log/cloud-init-output.log on it, fix the cause, and delete the VM to have it made again";
  return [{ reason: "BootFailed", message: `${name} is not up: ${record.failure}`, remedy }];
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
