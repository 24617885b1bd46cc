// Observes and plans one scope. The reconciler, the sweep and `diff` all use this, so they cannot disagree.

import type { Reader } from "../arm/azure.ts";
import { type ArmId, armId } from "../arm/id.ts";
import type { Controller } from "../graph/controller.ts";
import { type Observation, observe } from "../graph/observe.ts";
import { planGraph } from "../graph/plan.ts";
import type { Outcome, Plan, Scope } from "../graph/scope.ts";
import type { KindRegistry } from "../kinds/registry.ts";
import { messageOf } from "../model/request-error.ts";
import { rootOfScope } from "../store/keys.ts";
import { hasSeen, type StoredState } from "../store/records.ts";
import { logInternalError } from "../telemetry/log.ts";
import { type ClaimConflicts, claimsHeld } from "./claims.ts";
import type { Dependencies } from "./dependencies.ts";
import { type DependencyGate, gateOf, withDecided } from "./dependency-gate.ts";
import { earlyPartOf } from "./early-writes.ts";
import { type ObjectState, objectStatesOf, type ReconcileContext } from "./object-state.ts";
import { dependencyNotReady } from "./references.ts";
import { checkExpiredSuspensions, uncheckedSuspensions } from "./suspension-check.ts";

type PlanOptions = {
  kinds: KindRegistry;
  azure: Reader;
  thorough: boolean;
  dependencies: Dependencies;
  /** Given ids that the scope has not claimed yet, returns those that another scope holds, each with its holder. */
  findClaimConflicts: (ids: ArmId[], purpose: "claim" | "lookup") => Promise<ClaimConflicts>;
  /** Awaited before a 404 of something known to exist is confirmed by a second read. */
  pause?: () => Promise<void>;
  /** The clock's, for a caller that may share its thread with the admission webhook. */
  yieldIfDue?: () => Promise<void>;
};

export type ScopePlan = {
  objects: ObjectState[];
  plan: Plan;
  claimedElsewhere: ReadonlyMap<ArmId, string>;
  changedDuring: Map<string, StoredState["changedDuring"]>;
  /** Undefined if nothing was planned. */
  observation?: Observation;
  readFailed?: boolean;
  /** If ARM throttled a read, how long it has asked to wait. */
  throttledMs?: number;
};

export function controllerOf(kinds: KindRegistry, scope: string): Promise<Controller> {
  const { name, stored } = kinds.named(rootOfScope(scope).kind);
  if (!stored.controller) throw new Error(`${name} has no scope of its own`);
  return stored.controller();
}

export function scopeView(objects: ObjectState[], context: ReconcileContext, thorough: boolean): Scope | undefined {
  const [root, ...children] = objects.map(({ member }) => member);
  const { records, now, retry } = context;
  const { results, operations, stray } = records.ledger;
  const running = new Set(operations.map(({ step }) => armId(step.id)));
  const claimedElsewhere = new Map();
  const writes = { running, results, hasStrayWrites: stray !== undefined };
  return root && { root, children, thorough, claimedElsewhere, ...writes, pins: records.pins, now, retry };
}

/** A plan that writes nothing and gives every object the same outcome. */
function idlePlan(objects: ObjectState[], outcome?: Outcome): ScopePlan {
  const outcomes = new Map(outcome && objects.map(({ member }) => [member.key, outcome]));
  const plan = { outcomes, steps: [], memory: new Map(), claims: [], awaits: [] };
  return { objects, plan, claimedElsewhere: new Map(), changedDuring: new Map() };
}

export async function observeAndPlan(context: ReconcileContext, options: PlanOptions): Promise<ScopePlan> {
  await options.yieldIfDue?.();
  const gate = gateOf(objectStatesOf(context), options.dependencies);
  const { objects } = gate;
  const view = scopeView(objects, context, options.thorough || objects.some(needsFullRead));
  const controller = view && (await controllerToRun(gate, options.kinds, context.records.scope));
  const idle = idlePlan(objects);
  if (!view || !controller) return { ...idle, plan: withDecided(idle.plan, gate) };
  const claimedElsewhere = new Map<ArmId, string>();
  const members = gate.early && { root: gate.early, children: [] };
  const scope = { ...view, ...members, claimedElsewhere, deployment: options.dependencies.deployment };
  const decided = claimsHeld(context.records.ledger);
  let isInStore = false;
  try {
    const observation = await observe(controller, scope, options.azure, options.pause);
    const planFor = (version: Scope): Plan => withDecided(planGraph(controller, version, observation), gate);
    for (;;) {
      await options.yieldIfDue?.();
      const plan = planFor(scope);
      const fresh = plan.claims.filter((id) => !decided.has(id));
      const unknown = (plan.claimLookups ?? []).filter((id) => !decided.has(id) && !claimedElsewhere.has(id));
      await options.yieldIfDue?.();
      isInStore = true;
      let lost: ClaimConflicts = unknown.length > 0 ? await options.findClaimConflicts(unknown, "lookup") : new Map();
      if (lost.size === 0 && fresh.length > 0) {
        lost = await options.findClaimConflicts(fresh, "claim");
        for (const id of fresh) decided.add(id);
      }
      isInStore = false;
      for (const [id, holder] of lost) claimedElsewhere.set(id, holder);
      if (lost.size > 0) continue;
      const changedDuring = checkExpiredSuspensions(objects, scope, plan, planFor, options.dependencies);
      const failures = [...observation.live.failures.values()];
      const waits = failures.flatMap(({ throttled, retryAfterMs = 0 }) => (throttled ? retryAfterMs : []));
      const throttledMs = waits.length > 0 ? Math.max(...waits) : undefined;
      return {
        objects,
        plan,
        claimedElsewhere,
        changedDuring,
        observation,
        readFailed: failures.length > 0,
        throttledMs,
      };
    }
  } catch (error) {
    // Failed ARM reads are recorded in the snapshot, so any error that does not come from the store is a bug in
    // Trimtab.
    if (isInStore) throw error;
    return idlePlan(objects, internalError(context.records.scope, error));
  }
}

/** Undefined if the gate leaves nothing to plan. */
async function controllerToRun(
  gate: DependencyGate,
  kinds: KindRegistry,
  scope: string,
): Promise<Controller | undefined> {
  if (gate.early) return earlyPartOf(await controllerOf(kinds, scope));
  return gate.decided.size === gate.objects.length ? undefined : controllerOf(kinds, scope);
}

function internalError(scope: string, error: unknown): Outcome {
  logInternalError(error, scope);
  const message = `Trimtab failed while planning, and has changed nothing (${messageOf(error)}); please report this, with the stack from the log`;
  return { state: "blocked", reason: "InternalError", message, unchecked: true, changes: [] };
}

/**
 * Only a thorough read covers settled members. One needs it if it has drifted or could not be compared, was applied
 * again unchanged, has a suspension that just expired, or is still stored in format 1.
 */
function needsFullRead(objectState: ObjectState): boolean {
  const { member, intent, state } = objectState;
  const asked = member.settled && !hasSeen(state, intent);
  const isInDoubt = state !== undefined && state.drifted.status !== "False";
  return asked || isInDoubt || member.memory?.format1 !== undefined || uncheckedSuspensions(objectState).length > 0;
}

/** Why an object that has been Ready could not be compared with Azure, if one could not. */
export function comparisonFailure({ objects, plan }: ScopePlan): string | undefined {
  const outcomes = objects.flatMap(({ member }) => {
    const outcome = plan.outcomes.get(member.key);
    if (outcome?.reason === dependencyNotReady) return [];
    return outcome?.unchecked && (member.settled || outcome.reason === "InternalError") ? outcome : [];
  });
  return outcomes[0]?.message;
}
