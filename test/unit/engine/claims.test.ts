import { claimsHeld, withMemory } from "../../../shared/engine/claims.ts";
import { emptyLedger } from "../../../shared/store/records.ts";

const memoryOf = (claims) =>
  Object.fromEntries(Object.entries(claims).map(([key, ids]) => [key, { inventory: [], claims: ids }]));

test.each([
  ["a claim that is still needed is held", { web: ["a"] }, [], { web: ["a"] }, { held: ["a"], claiming: [] }],
  [
    "one that is dropped is remembered until it is released",
    { web: ["a", "b"] },
    [],
    { web: ["a"] },
    { held: ["a"], claiming: ["b"] },
  ],
  ["so are those of an object that is gone", { web: ["a"] }, [], {}, { held: [], claiming: ["a"] }],
  [
    "one that passes to another object is never released",
    { web: ["a"] },
    [],
    { root: ["a"] },
    { held: ["a"], claiming: [] },
  ],
  ["one that was being taken is not forgotten", { web: ["a"] }, ["a", "b"], {}, { held: [], claiming: ["a", "b"] }],
])("%s", (_, before, claiming, after, want) => {
  const ledger = withMemory({ ...emptyLedger(), memory: memoryOf(before), claiming }, memoryOf(after));
  expect({ held: [...claimsHeld(ledger)], claiming: ledger.claiming }).toEqual(want);
});
