// Decides which add-on a master installs next. They go one at a time, since a master runs one command at a time.

import { armId, parentOf } from "../../../arm/id.ts";
import { cidrsOverlap, subnetRanges } from "../../../arm/network/ip.ts";
import { blocked } from "../../../graph/blockers.ts";
import type { Blocker } from "../../../graph/controller.ts";
import { second } from "../../../model/clock.ts";
import { itemsAt } from "../../../model/json.ts";
import { runOnMaster } from "../controller/commands.ts";
import type { PoolDraft } from "../controller/draft.ts";
import { placedPool } from "../controller/network.ts";
import { type ExistingMaster, isServing } from "../controller/observe-masters.ts";
import type { ParsedPool } from "../pool.ts";
import { isPlugin } from "./network-plugins.ts";
import { type ResolvedAddon, resolveAddons } from "./resolve.ts";
import { installAddonScript } from "./script.ts";
import { type AddonRecord, type AddonRecords, isPending, recordOf, resultKey, withAnswer } from "./state.ts";
import { type AddonsReport, changeOf } from "./status.ts";
import { podRangeField } from "./validate-plugin.ts";

/** How soon to plan again when a retry is due but is waiting for the pool to become Ready. */
const overdueMs = 10 * second;

/** Call it after the masters are declared, since an add-on goes only to a master that has no other command. */
export function declareAddons(draft: PoolDraft, existing: ExistingMaster[]): AddonsReport {
  const { context, state } = draft;
  const { root, now } = context;
  // Falling back to the last good spec must not downgrade an add-on, so the list is always the latest.
  const { spec, config } = placedPool(root.object, context);
  const addons = resolveAddons(spec.addons, config.network.podRange);
  const records: AddonRecords = {};
  for (const { name } of addons) {
    const record = recordOf(state.addons ?? {}, name);
    if (record) records[name] = withAnswer(name, record, context);
  }
  state.addons = addons.length > 0 ? records : undefined;

  const pending = addons.filter((addon) => isPending(addon, records));
  const masters = availableMasters(draft, existing);
  const failed = addons.filter((addon) => !pending.includes(addon) && records[addon.name]?.retry);
  const retryAt = ({ name }: ResolvedAddon): number => records[name]?.retry?.at ?? now;
  const [next] = [
    ...(root.fallback ? [] : pending),
    ...failed.filter(({ name }) => isDue(records[name], draft)).sort((a, b) => retryAt(a) - retryAt(b)),
  ];
  draft.changes.push(...pending.map((addon) => changeOf(addon, recordOf(records, addon.name))));
  if (next && masters.length > 0) send(draft, next, records, masters);
  const isRetrying = failed.length > 0 && masters.length > 0;
  const requeueAt = isRetrying ? Math.max(Math.min(...failed.map(retryAt)), now + overdueMs) : undefined;
  return { addons, records, requeueAt, listed: spec.addons ?? [] };
}

/** Add-ons wait while masters are joining or restarting. They do not wait for a master that is blocked. */
function availableMasters(
  { context, state, layout, blockers, commands }: PoolDraft,
  existing: ExistingMaster[],
): ExistingMaster[] {
  const isBusy = existing.some(({ vm }) => context.running.has(armId(vm.id)));
  if (context.root.frozen || isBusy || state.rollout?.disruption || state.restore) return [];
  const serving = existing.filter(isServing);
  if (serving.length < layout.masters.length && blockers.length === 0) return [];
  return serving.filter(({ vm }) => !commands.some(({ id }) => id === vm.id));
}

/**
 * A pool is not Ready while a command runs. A retry therefore waits until the pool has settled or is blocked, or
 * back-to-back retries could keep it from ever becoming Ready.
 */
function isDue(record: AddonRecord | undefined, { context, blockers }: PoolDraft): boolean {
  const { root, now, retry } = context;
  if (!record?.retry) return false;
  if (record.retry.token !== retry || (root.adopt && !record.adopt)) return true;
  return record.retry.at <= now && (root.settled || root.fallback || blockers.length > 0);
}

function send(draft: PoolDraft, addon: ResolvedAddon, records: AddonRecords, masters: ExistingMaster[]): void {
  const { root } = draft.context;
  const { name, digest, chart } = addon;
  const earlier = recordOf(records, name);
  const record: AddonRecord = earlier?.digest === digest ? earlier : { digest, stage: "Installing" };
  records[name] = { ...record, version: chart?.version, adopt: root.adopt || record.adopt };
  // The fault may be one master's, so each try goes to the next.
  const { id } = (masters[(record.retry?.attempts ?? 0) % masters.length] as ExistingMaster).vm;
  const adopt = root.adopt || record.adopt;
  runOnMaster(draft, id, resultKey(name, record), installAddonScript(addon, adopt));
}

/** The id of the user's own virtual network, if a plugin's pod range must be checked for overlap with it. */
export function networkToCheck({ spec, config }: ParsedPool): string | undefined {
  const { id } = config.network.subnet;
  return id && spec.network === undefined && spec.addons?.some(isPlugin) ? parentOf(id) : undefined;
}

export function podRangeBlockers({ pool, context }: PoolDraft): Blocker[] {
  const { root, live } = context;
  const { podRange, subnet } = pool.config.network;
  const id = networkToCheck(pool);
  // A network that grows over a running plugin's range must not stop the pool from being repaired.
  if (!id || !podRange || (root.lastGood && networkToCheck(placedPool(root.lastGood, context)))) return [];
  const ranges = [
    ...itemsAt(live.get(id), "properties", "addressSpace", "addressPrefixes").map(String),
    ...subnetRanges(live.get(String(subnet.id))?.properties ?? {}),
  ];
  const other = ranges.find((range) => cidrsOverlap(podRange, range));
  const message = `the pods' range ${podRange} overlaps ${other} of the virtual network`;
  const remedy = "make a new pool with another clusterSubnet";
  return other ? [blocked("RangeOverlaps", message, remedy, { field: podRangeField })] : [];
}
