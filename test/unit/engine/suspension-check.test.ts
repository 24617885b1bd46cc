import { objectStatesOf } from "../../../shared/engine/object-state.ts";
import { checkExpiredSuspensions, matchesNeither } from "../../../shared/engine/suspension-check.ts";
import { minute } from "../../../shared/model/clock.ts";
import { networkId } from "../../support/arm.ts";
import { aContext, aSuspension, edit } from "../../support/object-states.ts";

const id = networkId("shop", "loadBalancers/edge/loadBalancingRules/http");
const update = (from, to, path = "port") => ({ action: "update", id, fields: [{ path, from, to }] });
const [create, remove] = ["create", "delete"].map((action) => ({ action, id, fields: [] }));

test.each([
  ["a value that neither spec has is someone else's", update(9, 1), update(9, 2), true],
  ["a half-written edit is not", update(2, 1), update(1, 2, "timeout"), false],
  ["nor is a list on its way from one spec to the other", update(["b", "a"], ["a"]), update(["b", "a"], ["b"]), false],
  ["an item in it that neither spec has is", update(["a", "b", "c"], ["a"]), update(["a", "b", "c"], ["b"]), true],
  ["so is the loss of what both specs have", create, create, true],
  ["and an edit of what the new spec drops", update(9, 1), remove, true],
  ["what the new spec added is not", remove, update(1, 2), false],
])("%s", (_, toLastGood, toCurrent, want) => {
  expect(matchesNeither(toLastGood, toCurrent)).toBe(want);
});

describe("when a suspension has expired", () => {
  /** Azure has the size `live`, or cannot be read. The last good spec has 1. */
  function verdicts({ live, intent, state }) {
    const objects = objectStatesOf(
      aContext({ root: { intent: { suspension: aSuspension(-minute), ...intent }, state } }),
    );
    const planFor = ({ root: { object } }) => {
      const changes = live === undefined || live === object.spec.size ? [] : [update(live, object.spec.size)];
      return { outcomes: new Map([["root", { changes, unchecked: live === undefined }]]) };
    };
    const scope = { root: objects[0].member, children: [] };
    const dependencies = { resolves: () => true, inherit: (object) => object };
    return checkExpiredSuspensions(objects, scope, planFor(scope), planFor, dependencies).get("root");
  }

  test.each([
    ["Trimtab goes on if Azure is as it was", { live: 1 }, { s1: false }],
    ["it leaves a change made meanwhile alone", { live: 9 }, { s1: true }],
    ["an edit that waited is no such change", { live: 1, intent: edit }, { s1: false }],
    ["nor is one that the spec has caught up with", { live: 2, intent: edit }, { s1: false }],
    ["an edit does not hide someone else's change", { live: 9, intent: edit }, { s1: true }],
    ["a failed read decides nothing", {}, undefined],
    ["later drift does not reopen the question", { live: 9, state: { changedDuring: { s1: false } } }, { s1: false }],
    ["an object that was never Ready goes on", { live: 9, state: null }, { s1: false }],
    ["one that was extended is not judged yet", { live: 9, intent: { suspension: aSuspension(minute) } }, undefined],
  ])("%s", (_, given, want) => expect(verdicts(given)).toEqual(want));
});
