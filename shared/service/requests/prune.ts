// Pruning: deleting the members of an apply set that a request no longer holds.

import { isLive } from "../../engine/api-objects.ts";
import { stateOfSameObject } from "../../engine/object-state.ts";
import type { Runtime } from "../../engine/runtime.ts";
import type { ObjectRef, Result } from "../../model/api-types.ts";
import { type Cause, quoted } from "../../model/cause.ts";
import { memberKeyOf, scopeOf } from "../../store/keys.ts";
import { entriesOf, type ObjectRecords } from "../../store/scopes.ts";
import { decideDelete } from "./delete.ts";
import { identifyAll, isIdentified } from "./identify.ts";
import { laterRequest } from "./ordering.ts";
import type { Refusal } from "./references.ts";
import {
  activeIntent,
  type Decision,
  type Entries,
  type ObjectDecision,
  type RequestItem,
  type Submission,
  stale,
} from "./submission.ts";

/** The request's objects in their order, and after them the members to prune. */
export async function itemsOf(
  runtime: Runtime,
  objects: unknown[],
  { parent, applyset, prune }: Submission,
): Promise<(RequestItem | Result)[]> {
  const { kinds } = runtime;
  const items = identifyAll(kinds, objects, parent);
  // An object that cannot be identified may be any member, so it is not known which are missing.
  if (!prune || applyset === undefined || !items.every(isIdentified)) return items;
  const held = new Set(items.map(({ scope, member }) => `${scope}/${member}`));
  const members = (await membersOf(runtime, applyset)).map((ref): RequestItem => {
    const [kind, scope, member] = [kinds.named(ref.kind), scopeOf(kinds, ref), memberKeyOf(ref)];
    return { object: {}, kind, ref, scope, member, pruned: true };
  });
  return [...items, ...members.filter(({ scope, member }) => !held.has(`${scope}/${member}`))];
}

/** Those that are still being deleted count too, so that a repeated apply waits for them again. */
async function membersOf({ kinds, store }: Runtime, applyset: string): Promise<ObjectRef[]> {
  const members: ObjectRef[] = [];
  for (const { name } of kinds.stored.filter(({ stored }) => !stored.parent)) {
    const hasChildren = kinds.stored.some(({ stored }) => stored.parent?.kind === name);
    for await (const root of store.scopes.roots(name)) {
      const scope = scopeOf(kinds, root.intent.value.ref);
      const entries = hasChildren ? entriesOf(await store.scopes.read(scope)).values() : [root];
      for (const entry of entries) if (isMember(entry, applyset)) members.push(entry.intent.value.ref);
    }
  }
  return members;
}

function isMember(entry: ObjectRecords | undefined, applyset: string | undefined): boolean {
  return isLive(entry) && entry.intent.value.applyset === applyset;
}

export function decidePrune(item: RequestItem, entries: Entries, submission: Submission): Decision {
  // Another request may have moved or removed it since the members were listed.
  if (!isMember(entries.get(item.member), submission.applyset)) return stale(item.ref, laterRequest(), undefined);
  // `force` allows an empty set. It must not also destroy what a deletion keeps by default.
  const decision = decideDelete(item, entries, { ...submission, verb: "delete", force: false });
  if (!decision.intent?.deletion?.orphan) return decision;
  const message = "it is orphaned, so Trimtab forgets it, and its Azure resources and open ports stay as they are";
  return { ...decision, result: { ...decision.result, warnings: [{ field: "", reason: "Orphaned", message }] } };
}

/** For a request that has had an object refused after it passed the first check. */
export function withoutPruning(decision: ObjectDecision): ObjectDecision {
  const { item, before, intent } = decision;
  if (!item.pruned || !intent) return decision;
  const message =
    "it was not pruned, because another object of this request was refused; correct that, and apply again";
  return { ...stale(item.ref, { field: "", reason: "NotPruned", message }, undefined), item, before };
}

/** Why the members to prune are refused, if none would be left. An empty input is usually a failed build. */
export function emptyingCause(decisions: ObjectDecision[], { applyset, force }: Submission): Cause | undefined {
  const prunes = decisions.some(({ item, intent, before }) => item.pruned && intent && activeIntent(before));
  const keepsAny = decisions.some(({ item, intent }) => !item.pruned && !intent?.deletion);
  if (force || !prunes || keepsAny) return undefined;
  const message = `pruning would leave the apply set ${quoted(applyset)} empty; check that the input is complete, or use --force to delete all its members`;
  return { field: "", reason: "EmptyApplyset", message };
}

/**
 * A member is not pruned while a new object under another root names its address. An address passes only between the
 * children of one root, so it would be released although the request asks to keep it.
 */
export function movedAddressRefusals(decisions: ObjectDecision[]): Refusal[] {
  // These are copies, because a kind may cache what it parses from a manifest along with that manifest's parent.
  const arriving = decisions.flatMap(({ item, intent, result }) => {
    const isChanged = result.action === "created" || result.action === "updated";
    return isChanged && intent?.object ? { item, object: { ...intent.object } } : [];
  });
  return decisions.flatMap(({ item, intent, before }) => {
    const [stored, { consequences, parent }] = [activeIntent(before), item.kind.stored];
    if (!item.pruned || !parent || !consequences || !stored?.object || !intent || intent.deletion?.orphan) return [];
    const others = arriving.filter((other) => other.item.kind === item.kind && other.item.scope !== item.scope);
    const status = stateOfSameObject(stored, before?.state)?.details ?? {};
    const edit = { before: { object: stored.object, parent: undefined }, after: undefined, replaced: false, status };
    const successors = others.map(({ object }) => object);
    if (others.length === 0 || consequences({ ...edit, successors }).length === consequences(edit).length) return [];
    const message = `a ${item.kind.name} of another ${parent.kind} names its address, but an address cannot move between them in one apply; remove this one first, which releases an address that Trimtab made, or take the address out of the new one`;
    return { ref: item.ref, cause: { field: "", reason: "AddressUnavailable", message } };
  });
}
