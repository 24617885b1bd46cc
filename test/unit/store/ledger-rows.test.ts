import { encode } from "../../../shared/store/format.ts";
import { isLedgerRow, ledgerEdits, readLedger } from "../../../shared/store/ledger-rows.ts";
import { emptyLedger } from "../../../shared/store/records.ts";

const owning = (...ids) => ({ inventory: ids.map((id) => ({ id, owned: true })) });
const ledgerOf = (memory, more = {}) => ({ ...emptyLedger(), memory, ...more });
const editsFor = (ledger, rows) => ledgerEdits(ledger, readLedger(rows).ledgerRows).edits;

function applied(rows, edits) {
  const untouched = rows.filter((row) => !edits.some(({ key }) => key === row.key));
  return [...untouched, ...edits.flatMap(({ key, put }) => (put ? { key, fields: put } : []))];
}

const saved = (ledger, rows = []) => applied(rows, editsFor(ledger, rows));
const before = ledgerOf({ web: owning("ip"), api: owning("rule"), root: owning() });

test.each([
  ["an empty ledger", emptyLedger()],
  ["each object's memory", ledgerOf({ root: owning("a"), "Service~default~web": owning("b") })],
  ["the scope's own fields", ledgerOf({}, { claiming: ["a"], sending: ["web"], results: { up: null }, retries: 2 })],
  [
    "the memory of a write that may still land",
    ledgerOf({ web: owning() }, { stray: { memory: { web: owning("a"), old: owning("b") }, until: 5 } }),
  ],
])("%s reads back as it was saved, whatever was there", (_, ledger) => {
  for (const rows of [saved(ledger), saved(ledger, saved(before))]) {
    expect(readLedger(rows.filter(isLedgerRow)).ledger).toEqual(ledger);
  }
});

test.each([
  ["an object that has not changed is not written", before.memory, ["ledger"]],
  ["one that has is written alone", { ...before.memory, api: owning() }, ["ledger", "memory~api"]],
  [
    "the root inherits a leftover before its child forgets it",
    { api: owning("rule"), root: owning("ip") },
    ["ledger", "memory~root", "-memory~web"],
  ],
])("%s", (_, memory, want) => {
  expect(editsFor(ledgerOf(memory), saved(before)).map(({ key, remove }) => (remove ? `-${key}` : key))).toEqual(want);
});

describe("a ledger of format 1", () => {
  const step = { id: "balancer", members: ["web"] };
  const hints = { web: ["http"] };
  const shared = { results: {}, claiming: [], watches: ["w"], writes: {} };
  const stored = {
    ...{ ...shared, claims: ["a"], setbacks: 2 },
    memory: { web: { owns: ["a"] } },
    stray: { memory: { web: { owns: ["b"] } }, until: 5 },
    operations: [{ step: { ...step, clues: hints }, startedAt: 1 }],
  };
  const rows = [{ key: "ledger", fields: { ...encode(stored), format: 1 } }];
  const upgraded = {
    ...{ ...shared, retries: 2 },
    memory: { web: { inventory: [], format1: [{ owns: ["a"] }] }, root: { inventory: [], claims: ["a"] } },
    stray: { memory: { web: { inventory: [], format1: [{ owns: ["b"] }] } }, until: 5 },
    operations: [{ step: { ...step, errorHints: hints }, startedAt: 1 }],
  };

  test("keeps its ownership, its claims and its running operations", () => {
    expect(readLedger(rows).ledger).toEqual(upgraded);
  });

  test("reads the same wherever its upgrade breaks off, and the next save finishes that", () => {
    const edits = editsFor(upgraded, rows);
    expect(edits).toHaveLength(3);
    for (let made = 0; made <= edits.length; made++) {
      const partial = applied(rows, edits.slice(0, made));
      expect([readLedger(partial).ledger, readLedger(saved(emptyLedger(), partial)).ledger]).toEqual([
        upgraded,
        emptyLedger(),
      ]);
    }
  });
});
