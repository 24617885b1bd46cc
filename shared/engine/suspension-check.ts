// When a suspension expires, Trimtab goes on only if nobody changed Azure meanwhile.

import { type ArmId, armId, resourceOf } from "../arm/id.ts";
import type { Member, Outcome, Plan, Scope } from "../graph/scope.ts";
import type { Change, FieldChange } from "../model/change.ts";
import { groupBy, unique } from "../model/collections.ts";
import type { Manifest } from "../model/manifest.ts";
import type { StoredState } from "../store/records.ts";
import type { Dependencies } from "./dependencies.ts";
import type { ObjectState } from "./object-state.ts";
import { rootVersionOf } from "./root-versions.ts";
import { expiredSuspensions } from "./write-holds.ts";
import { notWritten } from "./written-values.ts";

type ChangesById = ReadonlyMap<ArmId, Change[]>;

export function uncheckedSuspensions({ intent, state, holdContext }: ObjectState): string[] {
  return expiredSuspensions(intent, holdContext)
    .map(({ id }) => id)
    .filter((id) => state?.changedDuring?.[id] === undefined);
}

/**
 * Says, for each expired suspension, whether Azure was changed during it. An edit may be waiting or half written, so
 * only what Trimtab did not write, and matches neither the last good spec nor the current one, is someone else's change.
 * For a child, it must not match the version of the root under which the child was written either.
 */
export function checkExpiredSuspensions(
  objects: ObjectState[],
  scope: Scope,
  current: Plan,
  planFor: (scope: Scope) => Plan,
  { resolves, inherit }: Dependencies,
): Map<string, StoredState["changedDuring"]> {
  const isNeeded = objects.some((object) => object.member.lastGood && uncheckedSuspensions(object).length > 0);
  const lastGood = isNeeded ? planFor(asLastGood(scope, { refused: true })) : undefined;
  const pending = lastGood ? changesById(current) : new Map();
  const written = new Set(lastGood ? objects.flatMap(({ state }) => state?.written ?? []) : []);
  const plans = new Map<Manifest, { plan: Plan; changes: ChangesById }>();

  /** For a root that has never been Ready, its first version stands in for the last good one. */
  function underRootVersions(key: string): ChangesById[] {
    const root = key === scope.root.key ? undefined : objects[0]?.state;
    return unique([rootVersionOf(key, root), root?.firstPlanned]).flatMap((version) => underRootVersion(key, version));
  }

  /** The differences from a version of the root under which a child was written, if that can still be planned. */
  function underRootVersion(key: string, version: Manifest | undefined): ChangesById[] {
    if (!version || !resolves(version)) return [];
    let found = plans.get(version);
    if (!found) {
      const plan = planFor(
        asLastGood({ ...scope, root: { ...scope.root, lastGood: inherit(version) } }, { refused: false }),
      );
      found = { plan, changes: changesById(plan) };
      plans.set(version, found);
    }
    // A version that is blocked can show no differences, whatever Azure holds.
    const outcomes = [found.plan.outcomes.get(scope.root.key), found.plan.outcomes.get(key)];
    return outcomes.every((outcome) => outcome && !outcome.unchecked && outcome.state !== "blocked")
      ? [found.changes]
      : [];
  }

  function hasForeign(key: string, { changes = [], recordedFields = [] }: Partial<Outcome> = {}): boolean {
    // A change without an ARM id, such as an add-on's, comes from Trimtab's records and not from a read of Azure.
    const unexplained = changes
      .filter(({ id }) => id.startsWith("/"))
      .filter((change) => !isFirstCreation(change, scope))
      .flatMap((change) => notWritten(change, written))
      .flatMap(fieldByField)
      .filter(({ fields }) => !fields.some(({ path }) => recordedFields.includes(path)))
      .filter((change) => !isRewrite(change))
      .filter((change) => differsFrom(pending, change));
    return unexplained.some((change) => underRootVersions(key).every((other) => differsFrom(other, change)));
  }

  return new Map(
    objects.map(({ intent, state, member, holdContext }) => {
      const outcome = member.lastGood && lastGood?.outcomes.get(member.key);
      const changed = outcome?.unchecked ? undefined : hasForeign(member.key, outcome);
      const verdicts = expiredSuspensions(intent, holdContext).flatMap(({ id }) => {
        const verdict = state?.changedDuring?.[id] ?? changed;
        return verdict === undefined ? [] : [[id, verdict]];
      });
      return [member.key, verdicts.length > 0 ? Object.fromEntries(verdicts) : undefined];
    }),
  );
}

/**
 * Nobody has deleted a resource that the scope has never had, such as the role assignment of an identity that Trimtab
 * has just made again. A child proves nothing, since it leaves the inventory if someone replaces its resource.
 */
function isFirstCreation({ action, id }: Change, { root, children }: Scope): boolean {
  const key = armId(id);
  const mayHaveHad = ({ memory }: Member): boolean =>
    !memory || memory.format1 !== undefined || memory.inventory.some((entry) => armId(entry.id) === key);
  const haveBeenReady = [root, ...children].filter(({ lastGood }) => lastGood);
  return action === "create" && key === resourceOf(key) && !haveBeenReady.some(mayHaveHad);
}

/** A failed write may be Trimtab's own, even from another scope. Sending the same settings again undoes nobody's change. */
function isRewrite({ action, fields }: Change): boolean {
  return action === "update" && fields.every(({ path }) => path === "provisioningState");
}

function changesById({ outcomes }: Plan): ChangesById {
  const changes = [...outcomes.values()].flatMap((outcome) => outcome.changes);
  return groupBy(changes, ({ id }) => armId(id));
}

/** Each field of a resource can be at another version. */
function fieldByField(change: Change): Change[] {
  return change.action === "update" ? change.fields.map((field) => ({ ...change, fields: [field] })) : [change];
}

function differsFrom(version: ChangesById, toLastGood: Change): boolean {
  return version.get(armId(toLastGood.id))?.some((other) => matchesNeither(toLastGood, other)) ?? false;
}

export function matchesNeither(toLastGood: Change, toCurrent: Change): boolean {
  if (toLastGood.action !== "update") return toLastGood.action === "create" && toCurrent.action === "create";
  if (toCurrent.action !== "update") return toCurrent.action === "delete";
  return toLastGood.fields.some((field) =>
    toCurrent.fields.some((other) => other.path === field.path && !isBetween(field, other)),
  );
}

/** On the way from one list to another, a field holds the items of both. */
function isBetween({ from, to: first }: FieldChange, { to: second }: FieldChange): boolean {
  if (!Array.isArray(from) || !Array.isArray(first) || !Array.isArray(second)) return false;
  const both = new Set([...first, ...second]);
  return from.length === both.size && from.every((item) => both.has(item));
}

function asLastGood(scope: Scope, { refused }: Pick<Member, "refused">): Scope {
  const revert = (member: Member): Member =>
    member.lastGood
      ? { ...member, object: member.lastGood, goal: "present", settled: true, refused, frozen: true }
      : member;
  return {
    ...scope,
    root: revert(scope.root),
    children: scope.children.filter(({ lastGood }) => lastGood).map(revert),
  };
}
