// Which object owns which resource, after the stored inventory entries have been checked against Azure.

import { type ArmId, armId, resourceOf, sameText } from "../arm/id.ts";
import { type Tags, tagValue } from "../arm/tags.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import type { Body, FieldKey } from "../arm/types/resource-type.ts";
import { addToGroup } from "../model/collections.ts";
import type { InventoryEntry } from "./memory.ts";
import type { Snapshot } from "./snapshot.ts";

export class Inventory {
  /** The resources that an object owned, and that someone has since deleted and made again. */
  readonly replaced = new Set<ArmId>();
  private readonly byOwner = new Map<string, Map<ArmId, InventoryEntry>>();
  private readonly byId = new Map<ArmId, { owner: string; entry: InventoryEntry }[]>();
  private readonly live: Snapshot;

  constructor(
    stored: Iterable<[string, InventoryEntry[]]>,
    live: Snapshot,
    claimedElsewhere: ReadonlyMap<ArmId, string>,
  ) {
    this.live = live;
    for (const [owner, entries] of stored) {
      const byId = new Map(entries.map((entry) => [armId(entry.id), entry]));
      const verified = new Map<ArmId, InventoryEntry>();
      for (const [id, entry] of byId) {
        const current = claimedElsewhere.has(id) ? undefined : this.verify(id, entry, byId);
        if (!current) continue;
        verified.set(id, current);
        addToGroup(this.byId, id, { owner, entry: current });
      }
      this.byOwner.set(owner, verified);
    }
  }

  of(owner: string): ReadonlyMap<ArmId, InventoryEntry> {
    return this.byOwner.get(owner) ?? new Map();
  }

  /** The ids of what one object owns, whether or not it exists just now. */
  ownedBy(owner: string): string[] {
    return [...this.of(owner).values()].flatMap(({ id, owned }) => (owned ? id : []));
  }

  /** Whether any object of the scope owns it. */
  owns(id: string): boolean {
    return this.byId.get(armId(id))?.some(({ entry }) => entry.owned) ?? false;
  }

  ownersOf(id: string): string[] {
    return (this.byId.get(armId(id)) ?? []).flatMap(({ owner, entry }) => (entry.owned ? owner : []));
  }

  /** The tags and members that objects of the scope have set in it. */
  fieldsOf(id: string, isCounted: (owner: string) => boolean = () => true): Set<FieldKey> {
    const holders = this.byId.get(armId(id)) ?? [];
    return new Set(holders.flatMap(({ owner, entry }) => (entry.fields && isCounted(owner) ? entry.fields : [])));
  }

  /** The entry, updated from the snapshot. Undefined if a different resource now has its id. */
  private verify(id: ArmId, entry: InventoryEntry, siblings: Map<ArmId, InventoryEntry>): InventoryEntry | undefined {
    if (!this.live.wasRead(id)) return entry;
    const resourceId = resourceOf(id);
    const resource = this.live.get(resourceId);
    const exists = this.live.get(id) !== undefined;
    if (!resource) return exists ? present(entry, undefined) : missing(entry);
    const uid = resourceTypeOf(resourceId).uid(resource);
    const whole = siblings.get(resourceId);
    const isChildOfKnown = id !== resourceId && entry.uid !== undefined;
    const isOwned = whole?.owned === true && isProven(whole, resource, uid);
    // A child that was sent with a resource's creation can get the former resource's uid back from a hand-over.
    const isJustCreated = isOwned && !sameText(whole.uid, uid);
    const isSame = isChildOfKnown ? sameText(entry.uid, uid) || isJustCreated : !whole?.owned || isOwned;
    if (isSame) return exists ? present(entry, uid) : missing(entry);
    if (id === resourceId && entry.uid !== undefined) this.replaced.add(id);
    return undefined;
  }
}

/**
 * Only a uid or a marker proves ownership, because someone else may have created the same resource from the same file.
 */
function isProven(
  { id, missing, uid: known, marker }: InventoryEntry,
  resource: Body,
  uid: string | undefined,
): boolean {
  if (known !== undefined && sameText(known, uid)) return true;
  if (!missing) return known === undefined;
  const tags = Object.entries(marker ?? {});
  const found = resourceTypeOf(id).hasMetadata ? (resource.properties?.metadata as Tags | undefined) : resource.tags;
  return tags.length > 0 && tags.every(([name, value]) => tagValue(found, name) === value);
}

function present(entry: InventoryEntry, uid: string | undefined): InventoryEntry {
  const isCurrent = !entry.missing && !entry.marker && entry.uid === uid;
  return isCurrent ? entry : { ...entry, missing: undefined, marker: undefined, uid };
}

function missing(entry: InventoryEntry): InventoryEntry {
  return entry.missing ? entry : { ...entry, missing: true };
}
