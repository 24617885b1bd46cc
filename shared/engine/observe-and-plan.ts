// Observes and plans one scope. The reconciler, the sweep and `diff` all use this, so they cannot disagree.

import type { Reader } from "../arm/azure.ts";
import type { AnyController, Member, Plan, Scope } from "../graph/controller.ts";
import type { KindRegistry } from "../kinds/registry.ts";
import { unique } from "../model/collections.ts";
import { rootOfScope } from "../store/keys.ts";
import { hasSeen, type State } from "../store/records.ts";
import { expiredSuspensions } from "./holds.ts";
import { type ObjectState, objectStatesOf, type ReconcileContext } from "./object-state.ts";

export type PlanOptions = {
  kinds: KindRegistry;
  azure: Reader;
  thorough: boolean;
  /** Given ids that the scope has not claimed yet, returns those that another scope holds, each with its holder. */
  findClaimConflicts: (ids: string[]) => Promise<Map<string, string>>;
};

export type ScopePlan = {
  objects: ObjectState[];
  plan: Plan;
  /** Lower-cased, and without those that another scope holds. */
  claims: string[];
  claimedElsewhere: ReadonlyMap<string, string>;
  changedDuring: Map<string, State["changedDuring"]>;
};

export function controllerOf(kinds: KindRegistry, scope: string): Promise<AnyController> {
  const { name, stored } = kinds.named(rootOfScope(scope).kind);
  if (!stored.controller) throw new Error(`${name} has no scope of its own`);
  return stored.controller();
}

export function scopeView(objects: ObjectState[], { records }: ReconcileContext, thorough: boolean): Scope | undefined {
  const [root, ...children] = objects.map(({ member }) => member);
  const { pins, ledger } = records;
  return root && { root, children, thorough, claimedElsewhere: new Map(), results: ledger.results, pins };
}

export function emptyPlan(objects: ObjectState[] = []): ScopePlan {
  const plan = { outcomes: new Map(), steps: [], memory: new Map(), claims: [] };
  return { objects, plan, claims: [], claimedElsewhere: new Map(), changedDuring: new Map() };
}

export async function observeAndPlan(context: ReconcileContext, options: PlanOptions): Promise<ScopePlan> {
  const objects = objectStatesOf(context);
  const view = scopeView(objects, context, options.thorough || objects.some(needsFullRead));
  if (!view) return emptyPlan();
  const controller = await controllerOf(options.kinds, context.records.scope);
  const observed = await controller.observe(view, options.azure);

  const claimedElsewhere = new Map<string, string>();
  const scope = { ...view, claimedElsewhere };
  const decided = new Set(context.records.ledger.claims);
  for (;;) {
    const plan = controller.plan(scope, observed);
    const wanted = unique(plan.claims.map((id) => id.toLowerCase()));
    const fresh = wanted.filter((id) => !decided.has(id));
    const lost = fresh.length > 0 ? await options.findClaimConflicts(fresh) : new Map<string, string>();
    for (const id of fresh) decided.add(id);
    for (const [id, holder] of lost) claimedElsewhere.set(id, holder);
    if (lost.size > 0) continue;
    const claims = wanted.filter((id) => !claimedElsewhere.has(id));
    const changedDuring = checkExpiredSuspensions(objects, () => controller.plan(asLastGood(scope), observed));
    return { objects, plan, claims, claimedElsewhere, changedDuring };
  }
}

/**
 * Only a thorough read covers settled members. One needs it if it has drifted, was applied again unchanged, or has a
 * suspension that just expired.
 */
function needsFullRead(objectState: ObjectState): boolean {
  const { member, intent, state } = objectState;
  const asked = member.settled && !hasSeen(state, intent);
  return asked || state?.drifted.status === "True" || uncheckedSuspensions(objectState).length > 0;
}

function uncheckedSuspensions({ intent, state, holdContext }: ObjectState): string[] {
  return expiredSuspensions(intent, holdContext)
    .map(({ id }) => id)
    .filter((id) => state?.changedDuring?.[id] === undefined);
}

/**
 * Says, for each expired suspension, whether Azure was changed during it. Edits of the spec during a suspension are not
 * drift, so Azure is compared with the last good spec.
 */
function checkExpiredSuspensions(objects: ObjectState[], planLastGood: () => Plan): ScopePlan["changedDuring"] {
  const plan = objects.some(
    (objectState) => objectState.member.lastGood && uncheckedSuspensions(objectState).length > 0,
  )
    ? planLastGood()
    : undefined;
  return new Map(
    objects.map(({ intent, state, member, holdContext }) => {
      const changed = member.lastGood !== undefined && (plan?.outcomes.get(member.key)?.changes.length ?? 0) > 0;
      const verdicts = expiredSuspensions(intent, holdContext).map(({ id }) => [
        id,
        state?.changedDuring?.[id] ?? changed,
      ]);
      return [member.key, verdicts.length > 0 ? Object.fromEntries(verdicts) : undefined];
    }),
  );
}

function asLastGood(scope: Scope): Scope {
  const revert = (member: Member): Member =>
    member.lastGood
      ? { ...member, object: member.lastGood, goal: "present", settled: true, refused: false, frozen: true }
      : member;
  return {
    ...scope,
    root: revert(scope.root),
    children: scope.children.filter(({ lastGood }) => lastGood).map(revert),
  };
}
