import { ArmError } from "../../../shared/arm/arm-error.ts";
import { Bisection } from "../../../shared/engine/bisect.ts";
import { objectStatesOf } from "../../../shared/engine/object-state.ts";
import { applyStepResults, convergedLedger, signaturesOf } from "../../../shared/engine/step-results.ts";
import { second } from "../../../shared/model/clock.ts";
import { emptyLedger } from "../../../shared/store/records.ts";
import { aContext, edit, editing, now } from "../../support/object-states.ts";

const edited = (state = {}) => ({ intent: edit, state: { ...editing, ...state } });
const stepOf = (more) => ({ id: "balancer", members: ["web"], action: "update", ...more });
const succeeded = (step = {}, more = {}) => ({
  state: "succeeded",
  step: stepOf(step),
  signatures: [],
  accepted: true,
  ...more,
});
const failed = (status, step = {}, code = "No") => ({
  ...{ state: "failed", step: stepOf(step), signatures: [], accepted: false },
  error: new ArmError({ status, code, message: "no" }),
});
const refusal = { stepId: "balancer", message: "first", total: false, attempts: 1, retryAt: now, retry: "token" };
const inForce = { ...refusal, retryAt: now + second };
const retrying = { stepId: "balancer", message: "No: no", attempts: 1 };

function apply(results, objects = {}, ledger = {}) {
  const context = aContext({ root: {}, web: edited(), ...objects });
  return applyStepResults(results, { ...emptyLedger(), ...ledger }, context, new Bisection());
}

describe("who is refused", () => {
  const both = { members: ["web", "api"] };

  test.each([
    ["a refused edit falls back to the last good spec", [failed(400)], {}, { web: "falls back" }],
    ["a refused repair has nothing to fall back to", [failed(400)], { web: {} }, { web: "waits" }],
    ["a refused clean-up never undoes the new state", [failed(400, { action: "prune" })], {}, { web: "waits" }],
    ["a refused deletion refuses no spec", [failed(400, { action: "delete" })], {}, {}],
    ["nor does a transient error", [failed(503)], {}, {}],
    [
      "if the last good spec is refused too, nothing more is tried",
      [failed(400)],
      { web: edited({ refusal: inForce }) },
      { web: "waits" },
    ],
    ["a newer request is not blamed for an older one's write", [failed(400)], { web: { intent: edit } }, {}],
    ["nobody in a batch is blamed before it has been split", [failed(400, both)], { api: edited() }, {}],
    [
      "unless ARM would refuse any write",
      [failed(403, both, "AuthorizationFailed")],
      { api: edited() },
      { web: "falls back", api: "falls back" },
    ],
    [
      "children are judged once the root has fallen back",
      [failed(400), failed(400, { id: "pool", members: ["root"] })],
      { root: edited() },
      { root: "falls back" },
    ],
  ])("%s", (_, results, objects, want) => {
    const refused = [...apply(results, objects).states].filter(([, state]) => state.refusal);
    expect(
      Object.fromEntries(refused.map(([key, { refusal }]) => [key, refusal.total ? "waits" : "falls back"])),
    ).toEqual(want);
  });
});

test.each([
  [
    "each refusal doubles the wait",
    failed(400),
    { refusal },
    { refusal: expect.objectContaining({ attempts: 2, retryAt: now + 20 * second }) },
  ],
  ["a refusal ends when the refused write succeeds", succeeded(), { refusal }, {}],
  ["not when another write does", succeeded({ id: "address" }), { refusal }, { refusal }],
  ["nor when the last good spec is written back", succeeded(), { refusal: inForce }, { refusal: inForce }],
  [
    "nor when an earlier step on the same resource succeeds",
    succeeded(),
    { refusal: { ...refusal, signature: "web 1" } },
    { refusal: { ...refusal, signature: "web 1" } },
  ],
  ["transient errors are counted", failed(503), { retrying }, { retrying: { ...retrying, attempts: 2 } }],
  ["but not those of a leftover", failed(503, { background: true }), {}, {}],
  ["an error stays visible while other writes succeed", succeeded({ id: "address" }), { retrying }, { retrying }],
  ["and goes once its own write does", succeeded(), { retrying }, {}],
])("%s", (_, result, before, want) => {
  const { refusal, retrying } = apply([result], { web: edited(before) }).states.get("web") ?? before;
  expect({ refusal, retrying }).toEqual(want);
});

describe("the ledger", () => {
  const operation = { url: "https://127.0.0.1/operation", style: "status", retryAfterMs: 0 };
  const running = { ...succeeded({ write: { body: "secret" } }), state: "running", operation };

  test.each([
    [
      "keeps a running operation, without the body that was sent",
      running,
      { operations: [{ step: stepOf(), operation, signatures: [] }] },
    ],
    [
      "hands a step's output to the next plan",
      succeeded({ remember: "up" }, { output: 1 }),
      { results: { up: 1 }, retries: 0 },
    ],
    ["tells no output from no run", succeeded({ remember: "up" }), { results: { up: null }, retries: 0 }],
    [
      "remembers whose write had no reply, as it may still land",
      { ...failed(0), undo: [{ member: "api" }] },
      { sending: ["web", "api"] },
    ],
    ["forgets a write that was answered", failed(503), {}],
  ])("%s", (_, result, want) => {
    expect(apply([result], {}, { retries: 3, sending: ["web"] }).ledger).toEqual({
      ...emptyLedger(),
      retries: 3,
      ...want,
    });
  });
});

describe("writes that change nothing", () => {
  const planWith = (to) => ({
    plan: { outcomes: new Map([["web", { changes: [{ id: "rule", fields: [{ to }] }] }]]) },
  });

  test.each([
    ["are made five times, and then Trimtab backs off", [1, 1, 1, 1, 1], {}, "RepairIneffective"],
    ["four are no reason to", [1, 1, 1, 1], {}, undefined],
    ["nor are writes that make progress", [1, 2, 3, 4, 5], {}, undefined],
    ["nor is a command that is meant to be repeated", [1, 1, 1, 1, 1], { repeatable: true }, undefined],
  ])("%s", (_, values, step, want) => {
    const last = values.reduce(
      ({ ledger }, to) =>
        apply([succeeded(step, { signatures: signaturesOf(stepOf(step), planWith(to)) })], {}, ledger),
      {},
    );
    expect(last.states.get("web")?.backOff?.reason).toBe(want);
  });

  test("are counted afresh once the scope is at rest, except for a blocked object", () => {
    const objects = objectStatesOf(aContext({ root: {}, web: {} }));
    const plan = { outcomes: new Map([["web", { state: "blocked" }]]) };
    const ledger = { ...emptyLedger(), retries: 3, writes: { "root 1": 2, "web 1": 2 } };
    expect(convergedLedger(ledger, { objects, plan })).toEqual({ ...emptyLedger(), writes: { "web 1": 2 } });
  });
});
