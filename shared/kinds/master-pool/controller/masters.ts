// The masters that exist: what they last answered, whether to ask them again, and what to change on them.
import type { ArmResource } from "../../../arm/id.ts";
import { hasFailed, isBusy, provisioningState } from "../../../arm/provisioning.ts";
import type { FieldChange } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import { type JsonObject, textAt } from "../../../model/json.ts";
import { fillCloudInit } from "../boot/cloud-init.ts";
import { answerIn, waitUntilUpScript } from "../boot/commands.ts";
import { authoritiesSecret, bootDigest, type Master } from "./layout.ts";
import { fixedChanges, updateOf } from "./machine.ts";
import { type MasterRecord, pinName } from "./memory.ts";
import { isStopped } from "./observe.ts";
import type { Site } from "./ownership.ts";
import { canBuildOn, type Draft } from "./steps.ts";

export type Stage =
  "Waiting" | "Lost" | "Creating" | "Initialising" | "Joining" | "Restarting" | "Failed" | "Stopped" | "Ready";

/** A master whose VM exists. */
export type Standing = Master & { live: ArmResource; record: MasterRecord; stopped: boolean; outdated: FieldChange[] };

const bootStages = { init: "Initialising", join: "Joining", restart: "Restarting" } as const;

function checkKey({ vmId }: MasterRecord): string {
  return `up/${vmId}`;
}

/** Brings the records of the existing masters up to date with Azure, and with their answers. */
export function standingMasters({ scope, pool, layout, memory, found }: Site): Standing[] {
  return layout.masters.flatMap((master): Standing[] => {
    const [live, record] = [found(master.vm.id), memory.masters[master.index]];
    if (!live || !record) return [];
    record.vmId = textAt(live, "properties", "vmId");
    const answer = answerIn(scope.results[checkKey(record)]);
    if (answer) {
      record.progress = answer.word === "booting" ? answer.detail : undefined;
      record.failure = answer.word === "failed" ? answer.detail : undefined;
    }
    if (answer?.word === "up") {
      Object.assign(record, { health: "up", votes: true });
      memory.initialised = true;
    }
    const stopped = isStopped(master.vm.id, found) && !hasFailed(live) && !isBusy(live);
    if (stopped && record.health === "up") record.health = "doubted";
    const boot =
      record.boot === bootDigest(pool.design) ? [] : [{ path: "customData (Kubernetes version or cloudInit)" }];
    return [{ ...master, live, record, stopped, outdated: [...fixedChanges(master.vm, live), ...boot] }];
  });
}

export function stageOf(master: Standing | undefined, record: MasterRecord | undefined): Stage {
  if (!master) return record?.votes ? "Lost" : record ? "Creating" : "Waiting";
  const { health, role, failure } = master.record;
  if (master.stopped) return "Stopped";
  if (provisioningState(master.live) === "Deleting") return "Lost";
  if (health === "up") return "Ready";
  if (failure || hasFailed(master.live)) return "Failed";
  if (health === "doubted") return "Restarting";
  return provisioningState(master.live) === "Creating" ? "Creating" : bootStages[role];
}

/** A master's VM with its custom data, or undefined while something that it boots from is not there yet. */
export function bodyToBoot(site: Site, draft: Draft, master: Master, record: MasterRecord): JsonObject | undefined {
  const { scope, pool, layout, memory, found } = site;
  const version = scope.pins[pinName(memory.lineage)];
  const vaultUri = textAt(found(layout.vaultId), "properties", "vaultUri");
  const clientId = textAt(found(layout.identityId), "properties", "clientId");
  const { endpoint } = memory;
  if (!version || !vaultUri || !clientId || !endpoint || !canBuildOn(draft, master.vm.needs)) return undefined;
  const authorities = `${vaultUri.replace(/\/$/, "")}/secrets/${authoritiesSecret}/${version}`;
  const facts = { role: record.role, name: master.name, address: master.address, endpoint, authorities, clientId };
  const customData = Buffer.from(fillCloudInit(pool.design, facts)).toString("base64");
  const properties = master.vm.body.properties as Record<string, JsonObject>;
  return { ...master.vm.body, properties: { ...properties, osProfile: { ...properties.osProfile, customData } } };
}

export function planStanding(site: Site, draft: Draft, masters: Standing[]): void {
  // A resize restarts a VM, so one goes at a time, and only while all the others answer.
  let mayResize = masters.length === site.layout.masters.length && masters.every(isServing);
  for (const master of masters) {
    const { vm, live, record, outdated } = master;
    const update = updateOf(vm, live, site.memory);
    const failed = hasFailed(live) ? [{ path: "provisioningState", from: "Failed", to: "Succeeded" }] : [];
    const fields = [...outdated, ...update.fields, ...update.resize, ...failed];
    if (fields.length > 0) draft.changes.push({ action: "update", id: vm.id, fields });
    const writable = site.mayWrite && outdated.length === 0 && canBuildOn(draft, vm.needs);
    const resizes = update.resize.length > 0 && (mayResize || master.stopped || failed.length > 0);
    if (isBusy(live)) {
      draft.waiting = true;
    } else if (failed.length > 0 && record.health === "new") {
      // Azure keeps a VM that it could not allocate, and tries again when it is asked for again.
      const body = writable && bodyToBoot(site, draft, master, record);
      if (body)
        draft.tasks.push({
          action: "create",
          id: vm.id,
          body: { ...body, tags: update.tags },
          ifMatch: live.etag ?? "*",
        });
    } else if (writable && (resizes || update.fields.length + failed.length > 0)) {
      draft.tasks.push({ action: "write", id: vm.id, write: update.write(resizes) });
      mayResize &&= !resizes;
      if (resizes && record.health === "up") record.health = "doubted";
    } else if (record.health !== "up" && !master.stopped) {
      askWhetherUp(site, draft, master);
    }
  }
  draft.obstacles.push(...masters.flatMap(obstacleOf), ...replacements(masters));
}

export function isServing({ record, live }: Standing): boolean {
  return record.health === "up" && !isBusy(live) && !hasFailed(live);
}

function askWhetherUp({ scope }: Site, draft: Draft, { vm, record }: Standing): void {
  const remember = checkKey(record);
  const answer = answerIn(scope.results[remember]);
  // A master that has just reported a failure is asked again by the next sweep.
  if (answer?.word === "failed") return;
  if (!answer && Object.hasOwn(scope.results, remember)) draft.waiting = true;
  else draft.tasks.push({ action: "run", id: vm.id, script: waitUntilUpScript(), remember, repeatable: true });
}

function obstacleOf({ name, stopped, record }: Standing): Draft["obstacles"] {
  if (stopped)
    return [{ reason: "MasterStopped", message: `${name} is stopped; start it, or delete it to have it made again` }];
  if (!record.failure) return [];
  const wayOut = "read /var/log/cloud-init-output.log on it, mend the cause, and delete the VM to have it made again";
  return [{ reason: "BootFailed", message: `${name} is not up: ${record.failure}; ${wayOut}` }];
}

function replacements(masters: Standing[]): Draft["obstacles"] {
  const outdated = masters.filter((master) => master.outdated.length > 0);
  if (outdated.length === 0) return [];
  const names = outdated.map(({ name }) => name).join(", ");
  const paths = unique(outdated.flatMap((master) => master.outdated.map(({ path }) => path))).join(", ");
  const wayOut = "delete one VM at a time, and wait until its stage is Ready again; or put the spec back";
  return [
    {
      reason: "ReplacementNeeded",
      message: `${paths} cannot change in place, so these masters need replacing: ${names}; ${wayOut}`,
    },
  ];
}
