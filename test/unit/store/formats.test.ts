// Stores that earlier releases wrote must keep opening. Never edit a fixture: make-fixture.ts adds the next.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { kinds, objectPath, validate } from "../../../shared/app.ts";
import { present } from "../../../shared/engine/status.ts";
import { collect } from "../../../shared/model/collections.ts";
import { fieldsOf, readArchive } from "../../../shared/service/operations/archive.ts";
import { writeRows } from "../../../shared/service/operations/restore.ts";
import { decode, formatVersion } from "../../../shared/store/format.ts";
import { scopeOf } from "../../../shared/store/keys.ts";
import { isGone } from "../../../shared/store/records.ts";
import { createStore, type Store } from "../../../shared/store/store.ts";
import { memoryTable } from "../../support/memory-table.ts";

const fixture = (name) => readFileSync(join(import.meta.dirname, name), "utf8");

async function storeHolding(rows) {
  const tables = { scopes: memoryTable(), records: memoryTable() };
  await writeRows(tables, rows);
  return createStore(tables);
}

const scopesOf = async (store) =>
  Promise.all((await collect(store.scopes.wakes())).map(({ scope }) => store.scopes.read(scope)));

describe.each(Array.from({ length: formatVersion }, (_, index) => index + 1))("a store of format %i", (format) => {
  const { rows } = readArchive(fixture(`format-${format}.jsonl`));
  let store: Store;
  beforeAll(async () => {
    store = await storeHolding(rows);
  });

  test("gives the objects, statuses and histories that it gave when it was written", async () => {
    const answers = {};
    for (const records of await scopesOf(store)) {
      for (const [member, stored] of records.intents) {
        const [intent, state] = [stored.value, records.states.get(member)];
        if (isGone(intent, state)) continue;
        const parent = intent.ref.parent && records.intents.get("root").value;
        const object = present({ intent: stored, state }, { parent, pause: {}, readOnly: false, now: Date.now() });
        answers[objectPath(intent.ref)] = {
          object,
          history: await store.histories.read(scopeOf(kinds, intent.ref), intent),
        };
        expect(validate(intent.object, { cluster: parent?.object }).causes).toEqual([]);
      }
    }
    const expected = fixture(`format-${format}.answers.jsonl`)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(answers).toMatchObject(Object.fromEntries(expected.map(({ path, ...answer }) => [path, answer])));
    expect(Object.keys(answers)).toHaveLength(5);
    expect(answers["/v1/loadbalancers/edge"].history).toMatchObject({
      entries: [{ action: "suspended" }],
      revisions: [{}, {}],
    });
  });

  test("keeps its tombstone, what it owns, what it watches and its rejected message", async () => {
    const shop = await store.scopes.read("Cluster~shop");
    expect(isGone(shop.intents.get("Service~default~old").value, shop.states.get("Service~default~old"))).toBe(true);
    for (const { scope, ledger } of await scopesOf(store)) {
      expect(Math.min(ledger.claims.length, ledger.watches.length)).toBeGreaterThan(0);
      for (const id of ledger.claims) expect(await store.claims.holder(id)).toBe(scope);
      for (const id of ledger.watches) expect(await store.watches.scopesOf(id)).toContain(scope);
    }
    expect(await store.messages.rejected()).toMatchObject([{ requestId: "1" }]);
  });

  test("has no record that cannot be read", () => {
    for (const row of rows.filter(({ fields }) => fields.part0))
      expect(decode({ ...row, fields: fieldsOf(row) })).toBeDefined();
  });

  test.each(["intent~root", "state~root", "ledger", "wake"])(
    "is refused once its %s row has a later format",
    async (key) => {
      const later = rows.map((row) =>
        row.key === key ? { ...row, fields: { ...row.fields, format: formatVersion + 1 } } : row,
      );
      await expect(scopesOf(await storeHolding(later))).rejects.toThrow(/deploy the release that wrote it/);
    },
  );
});

describe("an export is refused when it is", () => {
  const lines = fixture("format-1.jsonl").trim().split("\n");
  test.each([
    ["empty", [], /not an export/],
    ["cut at the end of a line", lines.slice(0, -3), /cut short/],
    ["cut within a line", [...lines.slice(0, 4), lines[4].slice(0, 30)], /cut short/],
    ["short of a row", lines.toSpliced(3, 1), /should hold/],
    ["out of order", lines.with(1, lines[2]).with(2, lines[1]), /has been changed/],
    ["two in one", [...lines, ...lines], /is not a row/],
    ["of a later format", lines.with(0, lines[0].replace('"format":1', '"format":99')), /format 99/],
    ["holding a row of a later format", lines.with(1, lines[1].replace('"format":1', '"format":99')), /line 2/],
  ])("%s", (_, damaged, message) => expect(() => readArchive(damaged.join("\n"))).toThrow(message));
});
