// Computes an object's inventory after a plan. Ownership is recorded before the write that needs it. It is dropped only
// when a read shows that the resource is gone, or another owner has taken it over.
import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import type { FieldKey } from "../arm/types/resource-type.ts";
import { nonEmpty, unique } from "../model/collections.ts";
import type { DesiredResource, Owner, PlanContext, Progress } from "./controller.ts";
import type { InventoryEntry, Memory } from "./memory.ts";
import { type Declaration, type GraphNode, isUnfinished, isWanted, keysOf } from "./nodes.ts";
import { markerOf } from "./write-request.ts";

/** One owner's part of a plan. */
export type OwnerPlan = {
  owner: Owner;
  declarations: Declaration[];
  /** What it declares `absent` and adopts. */
  adopted: DesiredResource[];
  progress: Progress;
  /** It removes nothing in this plan, so it may be done although it owns what it no longer declares. */
  isPaused: boolean;
};

export function inventoryAfter(
  share: OwnerPlan,
  written: ReadonlySet<GraphNode>,
  context: PlanContext,
): Map<ArmId, InventoryEntry> {
  const { owner, declarations, adopted, progress, isPaused } = share;
  const { inventory, live } = context;
  const before = inventory.of(owner.key);
  const staying = new Set([...progress.leftovers.map(({ id }) => id), ...progress.retained].map(armId));
  // Entries are kept until the owner is done, because they also tell a stale back-reference from someone else's use.
  const forgets = progress.done && !(owner.goal === "absent" && progress.leftovers.length > 0);
  const isKept = (id: ArmId, { refusal, missing }: InventoryEntry): boolean =>
    !forgets || !live.wasRead(id) || staying.has(resourceOf(id)) || staying.has(id) || (!!refusal && !missing);
  const awaitsRemoval = (id: ArmId, { owned }: InventoryEntry): boolean => isPaused && !!owned && !!live.get(id);
  const entries = new Map([...before].filter(([id, entry]) => isKept(id, entry) || awaitsRemoval(id, entry)));
  for (const { id } of adopted) {
    const key = armId(id);
    if (live.get(key) && !entries.has(key)) entries.set(key, { id, owned: true, uid: uidOf(key, context) });
  }
  const declared = new Set(declarations.filter(isWanted).map(({ key }) => key));
  for (const node of declarations) {
    const earlier = isWanted(node) ? before.get(node.key) : (entries.get(node.key) ?? disowned(before.get(node.key)));
    const entry =
      node.live || written.has(node) ? entryOf(node, earlier, written.has(node), progress, context) : earlier;
    if (!entry) continue;
    const dependsOn = isWanted(node) ? dependenciesOf(node, earlier, declared, progress, before) : entry.dependsOn;
    entries.set(node.key, { ...entry, dependsOn });
  }
  return entries;
}

/** A held object still notes what was seen of its resources, and releases those that turn out to be someone else's. */
export function heldMemory(key: string, memory: Memory, context: PlanContext): Memory {
  const { inventory, live, claimedElsewhere } = context;
  const isForeign = (id: ArmId): boolean => id === resourceOf(id) && live.get(id) !== undefined && !inventory.owns(id);
  return {
    ...memory,
    inventory: memory.inventory.map((entry) => inventory.of(key).get(armId(entry.id)) ?? entry),
    claims: nonEmpty((memory.claims ?? []).filter((id) => !isForeign(id) && !claimedElsewhere.has(id))),
  };
}

function disowned(entry: InventoryEntry | undefined): InventoryEntry | undefined {
  return entry && { ...entry, owned: undefined };
}

function uidOf(id: ArmId, { live }: PlanContext): string | undefined {
  const resource = live.get(resourceOf(id));
  return resource && resourceTypeOf(resourceOf(id)).uid(resource);
}

function entryOf(
  node: Declaration,
  earlier: InventoryEntry | undefined,
  isWritten: boolean,
  progress: Progress,
  context: PlanContext,
): InventoryEntry {
  const { id, key, resource, live, desired, owner, ownership } = node;
  // What someone else made is taken over only once the spec has landed, or undoing a refused edit would remove it.
  const hasLanded = progress.done && !owner.fallback;
  const owned = earlier?.owned || ownership === "owned" || (ownership === "onceLanded" && hasLanded);
  const isCreated = !live && key === resource;
  return {
    id: earlier?.id ?? id,
    owned: owned || undefined,
    missing: !live || undefined,
    uid: isCreated ? earlier?.uid : uidOf(key, context),
    marker: isCreated ? markerOf(desired, owner) : undefined,
    fields: nonEmpty(fieldsOf(node, earlier, isWritten, progress.done, context)),
    refusal: isWanted(node) ? undefined : earlier?.refusal,
    failedWrite: node.change || isUnfinished(context, id) ? earlier?.failedWrite : undefined,
  };
}

function fieldsOf(
  { id, type, desired, owner, ownership, live, next }: Declaration,
  earlier: InventoryEntry | undefined,
  isWritten: boolean,
  done: boolean,
  context: PlanContext,
): FieldKey[] {
  if (desired.mode === "observed" || (desired.mode === "shared" && ownership === "none")) return [];
  const wanted = keysOf(type, desired.body);
  if (wanted.length === 0 && !earlier?.fields) return [];
  const [present, asked] = [new Set(keysOf(type, live)), new Set(wanted)];
  const mayExist = (key: FieldKey): boolean => present.has(key) || asked.has(key) || isUnfinished(context, id);
  const added = isWritten ? keysOf(type, next).filter((key) => !present.has(key)) : [];
  // An adoption takes the listed members at once. Otherwise one that left the spec before it ended would never go.
  const adopts = desired.adopt || (owner.adopt && desired.overwrite && type.items !== undefined);
  const taken = done || adopts ? wanted.filter((key) => present.has(key)) : [];
  return unique([...(earlier?.fields ?? []).filter(mayExist), ...added, ...taken]);
}

/** Until the new state serves, what the old one depended on still has to outlive it. */
function dependenciesOf(
  { resource, type, desired: { dependsOn = [], body } }: Declaration,
  earlier: InventoryEntry | undefined,
  declared: Set<ArmId>,
  { serving }: Progress,
  before: ReadonlyMap<ArmId, InventoryEntry>,
): ArmId[] | undefined {
  const ids = [...dependsOn, ...(body ? type.uses(body) : [])].map(armId);
  const former = (earlier?.dependsOn ?? []).filter((id) => declared.has(id) || (!serving && before.has(id)));
  return nonEmpty(unique([...former, ...ids.filter((id) => declared.has(id) && resourceOf(id) !== resource)]));
}
