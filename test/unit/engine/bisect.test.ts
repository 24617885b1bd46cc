import * as fc from "fast-check";
import { ArmError } from "../../../shared/arm/arm-error.ts";
import { Bisection } from "../../../shared/engine/bisect.ts";

/** Writes batches until every member has landed or been blamed, against an ARM that refuses any with a bad member. */
function settle(members, bad, { named = false, code = "InvalidRule", room = Infinity } = {}) {
  const search = new Bisection();
  const left = new Set(members);
  const blamed = [];
  let [writes, landed, slowWrites] = [0, 0, 0];
  while (left.size > 0) {
    const batch = [...left].filter((key) => !search.deferred.has(key));
    const refused = batch.find((key) => bad.includes(key)) ?? batch[room - landed];
    const step = {
      id: "balancer",
      members: batch,
      errorHints: Object.fromEntries(batch.map((key) => [key, [`rule-${key}.`]])),
    };
    const error = new ArmError({ status: 400, code, message: named ? `no: rule-${refused}.` : "no" });
    const found = [...search.narrow(refused ? [{ step, error }] : []).keys()];
    for (const key of refused ? found : batch) left.delete(key);
    blamed.push(...found);
    writes++;
    if (!refused) [landed, slowWrites] = [landed + batch.length, slowWrites + 1];
  }
  return { blamed: blamed.sort(), writes, slowWrites };
}

const hundred = Array.from({ length: 100 }, (_, index) => `s${index}`);

test("blames exactly the members that ARM refuses", () => {
  fc.assert(
    fc.property(fc.subarray(hundred, { maxLength: 8 }), fc.boolean(), (bad, named) => {
      expect(settle(hundred, bad, { named }).blamed).toEqual(bad.toSorted());
    }),
    { seed: 7, numRuns: 50 },
  );
});

test("finds one in a hundred in three writes if ARM names it, and in at most fifteen if not", () => {
  expect(settle(hundred, ["s61"], { named: true }).writes).toBe(3);
  expect(Math.max(...hundred.map((key) => settle(hundred, [key]).writes))).toBeLessThanOrEqual(15);
});

test("lands all that fit under a limit in one write, though ARM names one that would fit alone", () => {
  const { blamed, writes, slowWrites } = settle(hundred, [], { named: true, room: 90 });
  expect([blamed.length, slowWrites, writes]).toEqual([10, 1, 21]);
});

test("does not search when ARM would refuse any write", () => {
  expect(settle(hundred, hundred, { code: "AuthorizationFailed" }).writes).toBe(1);
});

test("blames members together when neither has anything to write alone", () => {
  const search = new Bisection();
  const failure = {
    step: { id: "balancer", members: ["a", "b"] },
    error: new ArmError({ status: 400, code: "No", message: "no" }),
  };
  const waited = [1, 2].map(() => {
    search.narrow([failure]);
    const waiting = [...search.deferred];
    search.release();
    return waiting;
  });
  expect(waited).toEqual([["b"], ["a"]]);
  expect([...search.narrow([failure]).keys()]).toEqual(["a", "b"]);
});

describe("a batch with a change of the root", () => {
  const error = new ArmError({ status: 400, code: "No", message: "no" });
  const refused = (...members) => [{ step: { id: "balancer", members }, error }];

  test.each([
    ["blames the root alone if that is refused alone", (search) => search.narrow(refused("root")), ["root"]],
    [
      "blames the child if the root lands alone",
      (search) => [search.narrow([]), search.narrow(refused("a"))][1],
      ["a"],
    ],
    [
      "blames the child if the root has nothing to write alone",
      (search) => search.release() && search.narrow(refused("root", "a")),
      ["a"],
    ],
  ])("tries the root first, and %s", (_, goOn, want) => {
    const search = new Bisection();
    expect([search.narrow(refused("a", "root")).size, [...search.deferred]]).toEqual([0, ["a"]]);
    expect([[...goOn(search).keys()], search.deferred.size]).toEqual([want, 0]);
  });
});
