// What is stored of each object between two plans. Ownership is saved before the write that needs it.
import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import type { Tags } from "../arm/tags.ts";
import type { FieldKey } from "../arm/types/resource-type.ts";
import { unique } from "../model/collections.ts";

export type ResourceRefusal = { message: string; attempts: number; retryAt: number; retry: string };

/**
 * `body` is a digest of what was declared. `isLasting` is set after a permanent error, or after several transient ones.
 */
export type FailedWrite = ResourceRefusal & { body: string; isLasting: boolean };

/** A resource or a child that an object owns or uses. */
export type InventoryEntry = {
  id: string;
  /** Trimtab created or adopted it, and so may delete it. */
  owned?: true;
  /**
   * It did not exist at the last read. If a resource appears under this id, its uid or marker has to prove that it is
   * Trimtab's.
   */
  missing?: true;
  /** Azure's own id of the resource, as last seen. A child has that of its resource. */
  uid?: string;
  /** The tags of a creation that may have been sent. */
  marker?: Tags;
  /** The tags and members that Trimtab has set in it, and so may remove. */
  fields?: FieldKey[];
  /** The other entries that have to outlive it. */
  dependsOn?: ArmId[];
  /** Azure refused to delete it. */
  refusal?: ResourceRefusal;
  /** It is `isolated`, and its last write failed. */
  failedWrite?: FailedWrite;
};

export type Memory = {
  inventory: InventoryEntry[];
  /** The ids that it has claimed, so that no other scope uses them. */
  claims?: ArmId[];
  /** Root only: the writes that lost their turn at a resource, and so go first in the next round. */
  skipped?: ArmId[];
  /** Root only: the declarations of its children that its unfinished edits have changed, each as `KEY ID`. */
  edited?: string[];
  /** Root only: those of `edited` that one of its versions declares and another does not. */
  addedOrRemoved?: string[];
  /** Root only: every plan so far was an early one, made while it waited for the objects that it refers to. */
  early?: true;
  /** The state that the kind's controller asked to store. */
  state?: unknown;
  /** The memory from format 1 of the store. Only the kind can convert it, and it needs a snapshot of Azure for that. */
  format1?: unknown[];
};

/** Merges two handlers' memories of an object after one lost its lock during a write. No ownership is lost. */
export function mergeMemory(current: Memory, overtaken: Memory): Memory {
  const entries = new Map(overtaken.inventory.map((entry) => [armId(entry.id), entry]));
  for (const entry of current.inventory) entries.set(armId(entry.id), mergeEntry(entry, entries.get(armId(entry.id))));
  const format1 = [...(current.format1 ?? []), ...(overtaken.format1 ?? [])];
  return {
    inventory: [...entries.values()],
    // The overtaken handler's claims may have been released, and are taken again by the next plan.
    claims: current.claims,
    edited: current.edited ?? overtaken.edited,
    addedOrRemoved: current.addedOrRemoved ?? overtaken.addedOrRemoved,
    early: current.early && overtaken.early,
    state: current.state ?? overtaken.state,
    format1: format1.length > 0 ? format1 : undefined,
  };
}

function mergeEntry(current: InventoryEntry, overtaken: InventoryEntry | undefined): InventoryEntry {
  if (!overtaken) return current;
  const fields = unique([...(current.fields ?? []), ...(overtaken.fields ?? [])]);
  const merged = { fields: fields.length > 0 ? fields : undefined };
  if (!current.owned || !overtaken.owned) return { ...(overtaken.owned ? overtaken : current), ...merged };
  const accepted = [current, overtaken].find(({ missing, uid }) => !missing && uid === undefined);
  // Some types have no uid, and their marker is removed once they have been seen.
  const lacksUid = (current.uid ?? overtaken.uid) === undefined;
  if (accepted && (current.missing || overtaken.missing || lacksUid)) return { ...accepted, ...merged };
  // Either one proves ownership: the uid that one handler saw, or the marker that the other sent.
  const marker = current.marker ?? overtaken.marker;
  return { ...current, ...merged, uid: current.uid ?? overtaken.uid, marker, missing: marker ? true : current.missing };
}

function edited(memory: Memory, edit: (entry: InventoryEntry) => InventoryEntry): Memory {
  const inventory = memory.inventory.map(edit);
  return inventory.some((entry, index) => entry !== memory.inventory[index]) ? { ...memory, inventory } : memory;
}

/** Records that ARM has accepted the creation of a resource, which proves that Trimtab owns it. */
export function afterCreation(memory: Memory, id: ArmId): Memory {
  return edited(memory, (entry) =>
    entry.missing && armId(entry.id) === id ? { ...entry, missing: undefined, uid: undefined } : entry,
  );
}

export function afterDeletion(memory: Memory, id: ArmId): Memory {
  return edited(memory, (entry) => {
    if (resourceOf(armId(entry.id)) !== id) return entry;
    const uid = armId(entry.id) === id ? entry.uid : undefined;
    return { ...entry, uid, missing: true, marker: undefined, refusal: undefined };
  });
}

/** Replaces an entry, or removes it. */
export function withEntry(memory: Memory, id: ArmId, entry: InventoryEntry | undefined): Memory {
  return {
    ...memory,
    inventory: [...memory.inventory.filter((other) => armId(other.id) !== id), ...(entry ? [entry] : [])],
  };
}
