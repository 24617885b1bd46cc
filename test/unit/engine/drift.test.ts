import { backOffAfter, evaluateDrift } from "../../../shared/engine/drift.ts";
import { day, minute } from "../../../shared/model/clock.ts";
import { networkId } from "../../support/arm.ts";
import { aCondition, aManifest, aSuspension, now, rootStateOf } from "../../support/object-states.ts";

const id = networkId("shop", "loadBalancers/edge");
const changeOf = (path) => [{ action: "update", id: `${id}/probes/up`, fields: [{ path, from: 1, to: 2 }] }];
const drift = changeOf("port");
const reporting = { object: aManifest(1, { "trimtab/drift": "report" }) };
const drifted = (reason) => ({ drifted: aCondition("Drifted", "True", reason), drift });

function evaluate({ intent, state, outcome = { state: "progressing" }, differences = drift, event }) {
  return evaluateDrift(rootStateOf({ intent, state }), outcome, differences, event);
}

/** The state after the same repair has been made so many times. */
function repaired(times, at = now) {
  const [repair] = evaluate({}).state.repairs;
  return { repairs: Array.from({ length: times }, () => ({ ...repair, at })) };
}

const matching = { differences: [], outcome: { state: "ready" } };

test.each([
  ["no difference is no drift", matching, ["False InSync"]],
  ["a difference is repaired", {}, ["True Repairing"]],
  ["a repair is not over until its write is", { state: drifted("Repairing"), differences: [] }, ["True Repairing"]],
  ["a finished repair enters the history", { state: drifted("Repairing"), ...matching }, ["False InSync", "repaired"]],
  [
    "a failed read is not taken for a match",
    { differences: [], outcome: { unchecked: true } },
    ["Unknown AzureUnreadable"],
  ],
  ["the policy report only reports", { intent: reporting }, ["True Reported", "reported"]],
  ["the same drift is reported once", { intent: reporting, state: drifted("Reported") }, ["True Reported"]],
  [
    "other drift is reported again",
    { intent: reporting, state: drifted("Reported"), differences: changeOf("path") },
    ["True Reported", "reported"],
  ],
  [
    "drift that someone else undid is not called repaired",
    { state: drifted("Reported"), ...matching },
    ["False InSync"],
  ],
  ["a suspension only reports", { intent: { suspension: aSuspension() } }, ["True Suspended", "reported"]],
  ["a repair that cannot be made says so", { outcome: { state: "blocked" } }, ["True Blocked", "reported"]],
  ["a field is repaired five times a day", { state: repaired(4) }, ["True Repairing"]],
  ["and then left to the other writer", { state: repaired(5) }, ["True Contested", "backed off"]],
  ["another field is still repaired", { state: repaired(5), differences: changeOf("path") }, ["True Repairing"]],
  ["yesterday's repairs do not count", { state: repaired(5, now - day) }, ["True Repairing"]],
  ["nor do those before the last request", { state: repaired(5), intent: { stamp: "second" } }, ["True Repairing"]],
  [
    "a repair that resumes after a hold is no new one",
    { state: { ...repaired(5), ...drifted("Suspended") } },
    ["True Repairing"],
  ],
])("%s", (_, given, want) => {
  const { state, history } = evaluate(given);
  expect([`${state.drifted.status} ${state.drifted.reason}`, ...history.map(({ action }) => action)]).toEqual(want);
});

test.each([
  ["whoever changed the resource is named", id.toUpperCase(), "ada"],
  ["whoever changed another is not", `${id}2`, undefined],
])("%s", (_, changed, want) => {
  expect(evaluate({ event: { id: changed, who: "ada", at: now } }).state.driftBy).toBe(want);
});

test.each([
  ["the first back-off lasts ten minutes", undefined, 10 * minute],
  ["the next lasts twice as long", { count: 1 }, 20 * minute],
  ["none lasts more than a day", { count: 30 }, day],
])("%s", (_, earlier, want) => {
  expect(backOffAfter(earlier, "Contested", now).until - now).toBe(want);
});
