import { armId } from "../../../shared/arm/id.ts";
import { Inventory } from "../../../shared/graph/inventory.ts";
import { mergeMemory } from "../../../shared/graph/memory.ts";
import { Snapshot } from "../../../shared/graph/snapshot.ts";
import { networkId } from "../../support/arm.ts";

const id = networkId("shop", "loadBalancers/edge");
const probeId = `${id}/probes/up`;
const marker = { "trimtab-created-for": "uid" };
const known = [id, probeId].map((id) => ({ id, owned: true, uid: "first" }));
const probe = { id: probeId, owned: true, missing: true };
const sent = [{ id, owned: true, missing: true, marker }, probe];
const handedOver = mergeMemory({ inventory: sent }, { inventory: known }).inventory;
const found = (resourceGuid, tags) => ({ tags, properties: { resourceGuid, probes: [{ name: "up" }] } });
const [both, neither, replaced] = [
  { owns: [id, probeId], replaced: [] },
  { owns: [], replaced: [] },
  { owns: [], replaced: [armId(id)] },
];

/** A `body` of null was not read. */
function inventoryOf(stored, body, claimedElsewhere = new Map()) {
  const live = new Snapshot();
  if (body !== null) live.set(id, body);
  return new Inventory(Object.entries(stored), live, claimedElsewhere);
}

test.each([
  ["a resource that was seen stays ours, in any spelling", known, found("FIRST"), both],
  ["what was not read stays ours", known, null, both],
  ["what has vanished is still ours to create", known, undefined, both],
  [
    "what comes back after a stale 404 is still ours",
    known.map((entry) => ({ ...entry, missing: true })),
    found("first"),
    both,
  ],
  ["one that was deleted and made again is not, nor are its children", known, found("second"), replaced],
  ["not even with a copy of our tag", known, found("second", marker), replaced],
  ["a creation that ARM accepted is ours", [{ id, owned: true }, probe], found("first"), both],
  ["one whose reply was lost is proven by its tag", sent, found("first", { "Trimtab-Created-For": "uid" }), both],
  ["resemblance proves nothing", sent, found("first"), neither],
  ["nor does another object's tag", sent, found("first", { "trimtab-created-for": "other" }), neither],
  ["a creation that had no room for a tag is not proven", [{ ...sent[0], marker: {} }, probe], found("first"), neither],
  ["our own replacement is proven by its tag", [{ ...sent[0], uid: "first" }, probe], found("second", marker), both],
  [
    "so are its children, after a handler that saw the former one hands over",
    handedOver,
    found("second", marker),
    both,
  ],
  ["but not the children of someone else's replacement", handedOver, found("second"), replaced],
  ["a child of ours can be in someone else's resource", [known[1]], found("first"), { owns: [probeId], replaced: [] }],
  ["but not in one that has replaced it", [known[1]], found("second"), neither],
  ["using a resource is not owning it", [{ id, uid: "first" }], found("first"), neither],
])("%s", (_, entries, body, want) => {
  const inventory = inventoryOf({ web: entries }, body);
  expect({ owns: inventory.ownedBy("web"), replaced: [...inventory.replaced] }).toEqual(want);
});

test("once a creation has been seen, a copy with the same tag is not ours", () => {
  const entries = [...inventoryOf({ web: sent }, found("first", marker)).of("web").values()];
  expect(["first", "second"].map((guid) => inventoryOf({ web: entries }, found(guid, marker)).owns(id))).toEqual([
    true,
    false,
  ]);
});

test("what another scope has claimed is not ours", () => {
  expect(inventoryOf({ web: known }, found("first"), new Map([[armId(id), "other"]])).owns(id)).toBe(false);
});

test("a shared resource has all its owners, and the fields of all its users", () => {
  const stored = { web: [{ ...known[0], fields: ["tags/a"] }], api: [known[0]], root: [{ id, fields: ["tags/b"] }] };
  const inventory = inventoryOf(stored, found("first"));
  expect([inventory.ownersOf(id.toUpperCase()), [...inventory.fieldsOf(id)]]).toEqual([
    ["web", "api"],
    ["tags/a", "tags/b"],
  ]);
});
