import { lastSegment } from "../../../arm/id.ts";
import type { Tags } from "../../../arm/tags.ts";
import type { Outcome, Plan, Scope } from "../../../graph/controller.ts";
import { unique } from "../../../model/collections.ts";
import { type JsonObject, textAt } from "../../../model/json.ts";
import { configOf } from "../model/model.ts";
import { poolOf } from "../pool.ts";
import { apiPort, types } from "../resources/names.ts";
import { planCompanion } from "./companions.ts";
import { planDeletion } from "./deletion.ts";
import { authoritiesSecret, layoutOf } from "./layout.ts";
import { identitiesOf } from "./machine.ts";
import { planStanding, type Standing, stageOf, standingMasters } from "./masters.ts";
import { planMissing } from "./membership.ts";
import { type Memory, pinName } from "./memory.ts";
import { lookupIn, type Observed, recall } from "./observe.ts";
import { addedChildren, isBorrowed, type Site, subnetObstacles, takeStock } from "./ownership.ts";
import { busyWaitMs, canBuildOn, type Draft, emptyDraft, type Obstacle, type PoolStep } from "./steps.ts";

export function plan(scope: Scope<Memory>, observed: Observed): Plan<Memory, PoolStep> {
  const { key, object, goal, frozen, refused, memory: stored } = scope.root;
  const [pool, found, draft] = [poolOf(object), lookupIn(observed), emptyDraft()];
  const memory = recall(scope, pool, found);
  const site = { scope, pool, memory, found, layout: layoutOf(pool, memory, found), mayWrite: !frozen && !refused };
  const obstacles = goal === "present" ? [...takeStock(site), ...subnetObstacles(site), ...countObstacles(site)] : [];

  let outcome: Outcome;
  if (obstacles[0]) outcome = { state: "blocked", ...obstacles[0], changes: [] };
  else if (goal === "present") outcome = planPresence(site, draft);
  else outcome = goal === "absent" ? planDeletion(site, draft) : { state: "gone", changes: [] };

  // A pool that could not begin holds nothing, so that a later `--adopt` starts afresh.
  const begun = stored !== undefined || (goal === "present" && obstacles.length === 0);
  const holds = begun && outcome.state !== "gone";
  return {
    outcomes: new Map([[key, outcome]]),
    steps: site.mayWrite ? draft.tasks.map((task) => ({ ...task, members: [key] })) : [],
    memory: new Map(begun ? [[key, memory]] : []),
    claims: holds ? Object.keys(memory.resources) : [],
    waitMs: draft.waiting ? busyWaitMs : undefined,
  };
}

/** A pool that goes on with an earlier one's disks cannot be smaller than that was. */
function countObstacles({ memory, layout }: Site): Obstacle[] {
  const needed = Math.max(0, ...Object.keys(memory.masters).map((index) => Number(index) + 1));
  if (needed <= layout.masters.length) return [];
  return [{ reason: "CannotShrink", message: `this cluster has ${needed} masters; set count to ${needed} or more` }];
}

function planPresence(site: Site, draft: Draft): Outcome {
  const { layout, found } = site;
  const standing = standingMasters(site);
  const notices = [...noteAddresses(site), ...sizeNotices(site)];
  // While masters await replacement, what only their successors need is not made yet.
  const replacing = standing.length === layout.masters.length && standing.some(({ outdated }) => outdated.length > 0);
  for (const wanted of layout.companions) {
    if (!isBorrowed(site, wanted))
      planCompanion(site, draft, wanted, !(replacing && wanted.type === types.availabilitySet));
  }
  planAuthorities(site, draft);
  planStanding(site, draft, standing);
  planMissing(site, draft, standing);
  noteWhatMastersCarry(site, draft);

  const masters = layout.masters.map(({ index, name, zone, address }) => {
    const master = standing.find((other) => other.index === index);
    const stage = stageOf(master, site.memory.masters[index]);
    const needsReplacing = master?.outdated.length ? master.outdated.map(({ path }) => path) : undefined;
    return { name, zone: master ? textAt(master.live, "zones", 0) : zone, address, stage, needsReplacing };
  });
  const foreign = layout.companions.flatMap(({ id }) => addedChildren(site, found(id)));
  const status = {
    endpoint: site.memory.endpoint && `https://${site.memory.endpoint}:${apiPort}`,
    publicAddress: site.memory.publicAddress,
    masters,
    etcdDiskSizeGB: site.memory.etcdDiskSizeGB,
    vault: found(layout.vaultId) && layout.vaultId,
    loadBalancers: layout.companions.filter(({ type }) => type === types.balancer).map(({ id }) => id),
  };
  return { ...verdictOf(draft, standing, masters), changes: draft.changes, foreign, notices, status };
}

function verdictOf(draft: Draft, standing: Standing[], masters: JsonObject[]): Omit<Outcome, "changes"> {
  const [obstacle] = draft.obstacles;
  const pending = masters.filter(({ stage }) => stage !== "Ready");
  // The masters that are still to be replaced are no news while one is being replaced.
  const midReplacement =
    obstacle?.reason === "ReplacementNeeded" && pending.length > 0 && (draft.waiting || draft.tasks.length > 0);
  if (obstacle && !midReplacement) return { state: "blocked", ...obstacle };
  if (pending.length + draft.changes.length === 0) {
    return {
      state: "ready",
      message: `the API server has answered on ${masters.length === 1 ? "the master" : "every master"}`,
    };
  }
  const writing = draft.tasks.filter(({ action }) => action !== "run").map(({ id }) => lastSegment(id));
  const stages = pending.map(({ name, stage }) => {
    const progress = standing.find((master) => master.name === name)?.record.progress;
    return `${name} is ${stage}${progress ? ` (${progress})` : ""}`;
  });
  const begun = pending.some(({ stage }) => stage !== "Waiting");
  const message = begun || writing.length === 0 ? stages.join(", ") : `writing ${writing.join(", ")}`;
  return {
    state: "progressing",
    reason: pending.length > 0 ? "Provisioning" : undefined,
    message: message || undefined,
  };
}

function planAuthorities({ scope, memory, layout, found }: Site, draft: Draft): void {
  const pin = pinName(memory.lineage);
  if (scope.pins[pin]) return;
  if (memory.initialised) {
    const message = "the store has lost the version of the cluster's certificate authorities; restore the store";
    draft.obstacles.push({ reason: "AuthoritiesUnknown", message });
    return;
  }
  const id = `${layout.vaultId}/secrets/${authoritiesSecret}`;
  const vaultUri = textAt(found(layout.vaultId), "properties", "vaultUri");
  draft.changes.push({ action: "create", id, fields: [] });
  if (vaultUri && canBuildOn(draft, [layout.vaultId]))
    draft.tasks.push({ action: "make-authorities", id, vaultUri, pin });
}

function noteAddresses({ pool, memory, layout, found }: Site): string[] {
  const { isPrivate, internalAddress } = pool.design.network;
  const live = found(layout.publicAddressId);
  memory.endpoint ??= isPrivate ? internalAddress : textAt(live, "properties", "dnsSettings", "fqdn");
  const [was, is] = [memory.publicAddress, textAt(live, "properties", "ipAddress")];
  memory.publicAddress = is ?? was;
  return was && is && was !== is ? [`the masters' public address changed from ${was} to ${is}`] : [];
}

function sizeNotices({ pool: { model, design }, memory }: Site): string[] {
  const overruled = configOf(model).etcdDiskSizeGB && design.etcdDiskSizeGB !== memory.etcdDiskSizeGB;
  return overruled
    ? [`etcdDiskSizeGB has no effect: the etcd disks keep their first size, ${memory.etcdDiskSizeGB} GB`]
    : [];
}

/** What the spec no longer asks for is remembered until no master has it any more. */
function noteWhatMastersCarry({ memory, layout }: Site, { changes }: Draft): void {
  const bodies = layout.masters.map(({ vm }) => vm.body);
  const done = !changes.some(({ id }) => layout.masters.some(({ vm }) => vm.id === id));
  memory.tags = unique([...(done ? [] : memory.tags), ...bodies.flatMap(({ tags }) => Object.keys(tags as Tags))]);
  memory.identities = unique([...(done ? [] : memory.identities), ...bodies.flatMap(identitiesOf)]);
}
