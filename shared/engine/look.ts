// Observes and plans one scope. The reconciler, the sweep and `diff` all look through here, so they cannot disagree.

import type { Reader } from "../arm/azure.ts";
import type { AnyController, Member, Plan, Scope } from "../graph/controller.ts";
import type { KindRegistry } from "../kinds/registry.ts";
import { unique } from "../model/collections.ts";
import { rootOfScope } from "../store/keys.ts";
import { hasSeen, type State } from "../store/records.ts";
import { expiredSuspensions } from "./holds.ts";
import { type Situation, type Subject, subjectsOf } from "./subjects.ts";

export type Lens = {
  kinds: KindRegistry;
  azure: Reader;
  thorough: boolean;
  /** Of the claims that the scope does not hold yet, finds those that another scope does. */
  contest: (ids: string[]) => Promise<Map<string, string>>;
};

export type Look = {
  subjects: Subject[];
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

export function scopeView(subjects: Subject[], { records }: Situation, thorough: boolean): Scope | undefined {
  const [root, ...children] = subjects.map(({ member }) => member);
  const { pins, ledger } = records;
  return root && { root, children, thorough, claimedElsewhere: new Map(), results: ledger.results, pins };
}

export function emptyLook(subjects: Subject[] = []): Look {
  const plan = { outcomes: new Map(), steps: [], memory: new Map(), claims: [] };
  return { subjects, plan, claims: [], claimedElsewhere: new Map(), changedDuring: new Map() };
}

export async function look(situation: Situation, lens: Lens): Promise<Look> {
  const subjects = subjectsOf(situation);
  const view = scopeView(subjects, situation, lens.thorough || subjects.some(needsThoroughLook));
  if (!view) return emptyLook();
  const controller = await controllerOf(lens.kinds, situation.records.scope);
  const observed = await controller.observe(view, lens.azure);

  const claimedElsewhere = new Map<string, string>();
  const scope = { ...view, claimedElsewhere };
  const decided = new Set(situation.records.ledger.claims);
  for (;;) {
    const plan = controller.plan(scope, observed);
    const wanted = unique(plan.claims.map((id) => id.toLowerCase()));
    const fresh = wanted.filter((id) => !decided.has(id));
    const lost = fresh.length > 0 ? await lens.contest(fresh) : new Map<string, string>();
    for (const id of fresh) decided.add(id);
    for (const [id, holder] of lost) claimedElsewhere.set(id, holder);
    if (lost.size > 0) continue;
    const claims = wanted.filter((id) => !claimedElsewhere.has(id));
    const changedDuring = judgeExpiries(subjects, () => controller.plan(asLastGood(scope), observed));
    return { subjects, plan, claims, claimedElsewhere, changedDuring };
  }
}

/** A settled member is looked at only in a thorough look, which it needs for drift or for a request that asks no more. */
function needsThoroughLook(subject: Subject): boolean {
  const { member, intent, state } = subject;
  const asked = member.settled && !hasSeen(state, intent);
  return asked || state?.drifted.status === "True" || undecided(subject).length > 0;
}

function undecided({ intent, state, circumstances }: Subject): string[] {
  return expiredSuspensions(intent, circumstances)
    .map(({ id }) => id)
    .filter((id) => state?.changedDuring?.[id] === undefined);
}

/** Edits made during a suspension are not drift, so Azure is compared with what was last in force. */
function judgeExpiries(subjects: Subject[], planLastGood: () => Plan): Look["changedDuring"] {
  const plan = subjects.some((subject) => subject.member.lastGood && undecided(subject).length > 0)
    ? planLastGood()
    : undefined;
  return new Map(
    subjects.map(({ intent, state, member, circumstances }) => {
      const changed = member.lastGood !== undefined && (plan?.outcomes.get(member.key)?.changes.length ?? 0) > 0;
      const verdicts = expiredSuspensions(intent, circumstances).map(({ id }) => [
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
