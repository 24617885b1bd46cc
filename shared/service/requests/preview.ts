// `diff`: plans a request with the reconciler's own planner, and stores nothing.

import type { Reader } from "../../arm/azure.ts";
import type { ArmId } from "../../arm/id.ts";
import { listingReader } from "../../arm/listing-reader.ts";
import { assumingReader } from "../../arm/readers.ts";
import { type ClaimConflicts, peekAtClaims } from "../../engine/claims.ts";
import { readDependencies } from "../../engine/dependencies.ts";
import { observeAndPlan } from "../../engine/observe-and-plan.ts";
import { dependencyNotReady, referencesOf } from "../../engine/references.ts";
import type { Runtime } from "../../engine/runtime.ts";
import type { Outcome, Reference } from "../../graph/scope.ts";
import { needsBridge } from "../../kinds/edit-warnings.ts";
import type { Result } from "../../model/api-types.ts";
import { capped } from "../../model/cause-limits.ts";
import { groupBy } from "../../model/collections.ts";
import type { Manifest } from "../../model/manifest.ts";
import { RequestError } from "../../model/request-error.ts";
import { shortList } from "../../model/text.ts";
import { inParallel } from "../../store/in-parallel.ts";
import { labelOf, rootKey, scopeOf } from "../../store/keys.ts";
import { entriesOf, type ObjectRecords } from "../../store/scopes.ts";
import { decideAll, guardRequest, resultsOf } from "./decide.ts";
import { isIdentified } from "./identify.ts";
import { PlaceholderPorts } from "./placeholder-ports.ts";
import { itemsOf } from "./prune.ts";
import { activeIntent, isApplied, type ObjectDecision, type RequestItem, type Submission } from "./submission.ts";

/** The planned state of the objects previewed so far, for the objects that refer to them. */
type Forecast = { references: Reference[]; created: Map<ArmId, unknown>; named: Set<string> };

/** For more scopes than this, lists cost fewer ARM calls than reading each resource. */
const maxDirectScopes = 5;

export async function preview(runtime: Runtime, objects: unknown[], submission: Submission): Promise<Result[]> {
  const items = await itemsOf(runtime, objects, submission);
  const byScope = groupBy(items.filter(isIdentified), ({ scope }) => scope);
  const azure = byScope.size > maxDirectScopes ? listingReader(runtime.azure) : runtime.azure;
  const needs = new Map([...byScope].map(([scope, group]) => [scope, scopesNamedBy(runtime, group, submission)]));
  const forecast: Forecast = { references: [], created: new Map(), named: new Set([...needs.values()].flat()) };
  const decisions: ObjectDecision[][] = [];
  for (const waiting = new Map(byScope); waiting.size > 0; ) {
    const free = [...waiting].filter(([scope]) => !needs.get(scope)?.some((named) => waiting.has(named)));
    // None is free if they form a cycle, which is refused below.
    const next = free.length > 0 ? free : [...waiting];
    const reader = assumingReader(azure, new Map(forecast.created));
    decisions.push(
      ...(await inParallel(next, ([scope, group]) =>
        previewScope(runtime, reader, scope, group, submission, forecast),
      )),
    );
    for (const [scope] of next) waiting.delete(scope);
  }
  const guarded = await guardRequest(runtime, decisions.flat(), submission);
  return guarded ? preview(runtime, objects, guarded) : resultsOf(items, decisions.flat());
}

function scopesNamedBy({ kinds }: Runtime, group: RequestItem[], submission: Submission): string[] {
  const root = group.find((item) => item.member === rootKey && isApplied(item, submission));
  return referencesOf(kinds, root?.object as Manifest | undefined).map((ref) => scopeOf(kinds, ref));
}

async function previewScope(
  runtime: Runtime,
  azure: Reader,
  scope: string,
  group: RequestItem[],
  submission: Submission,
  forecast: Forecast,
): Promise<ObjectDecision[]> {
  const { kinds, store, clock } = runtime;
  const records = await store.scopes.read(scope);
  const ports = new PlaceholderPorts(() => [group.map(({ object }) => object), [...records.intents.values()]]);
  const decisions = await decideAll(runtime, group, entriesOf(records), { ...submission, nextPlaceholder: ports.next });
  if (!decisions.some(({ intent }) => intent)) return decisions.map((decision) => withOutcome(decision, undefined));
  for (const { item, intent } of decisions) if (intent) records.intents.set(item.member, { value: intent, etag: "" });

  const context = {
    records,
    pause: {},
    readOnly: false,
    now: clock.now(),
    retry: "now",
    deferred: new Set<string>(),
  };
  const findClaimConflicts = (ids: ArmId[]): Promise<ClaimConflicts> => peekAtClaims(store, scope, ids);
  const stored = await readDependencies(runtime, records, forecast.references);
  // A root that is pruned would wait for its referrers. They are pruned too, or `guardRequest` refuses the request.
  const [{ referrers }, dependencies] = [stored, { ...stored, referrers: [] }];
  const options = { kinds, azure, thorough: true, dependencies, findClaimConflicts, yieldIfDue: clock.yieldIfDue };
  const { plan, objects, observation } = await observeAndPlan(context, options);
  await clock.yieldIfDue?.();
  const { outcomes, creations, laterDeletions } = plan;
  for (const [key, deletions] of laterDeletions?.() ?? []) {
    const outcome = outcomes.get(key);
    if (outcome) outcomes.set(key, { ...outcome, changes: [...outcome.changes, ...deletions] });
  }
  for (const { member, restored, state } of objects) {
    const outcome = restored && outcomes.get(member.key);
    const message = `the guard has undone this spec, and it will not be applied again: ${state?.guard?.message}`;
    const warnings = [{ field: "spec", reason: "RolledBack", message }, ...(outcome?.warnings ?? [])];
    if (outcome) outcomes.set(member.key, { ...outcome, warnings });
  }
  const [root, planned] = [records.intents.get(rootKey)?.value, outcomes.get(rootKey)];
  const pruning = decisions.find(({ item }) => item.pruned && item.member === rootKey);
  if (planned && pruning?.intent && !root?.deletion?.orphan) {
    const outcome = referrers.length > 0 ? afterReferrers(planned, referrers) : planned;
    const claims = activeIntent(pruning.before) && objects.length === 1 ? records.ledger.memory[rootKey]?.claims : [];
    const owned = (claims ?? []).flatMap((id) => observation?.live.node(id)?.id ?? []);
    outcomes.set(rootKey, withLaterDeletions(outcome, owned));
  }
  if (
    forecast.named.has(scope) &&
    root?.object &&
    planned?.status &&
    planned.state !== "blocked" &&
    !planned.unchecked
  ) {
    forecast.references.push({ ref: root.ref, object: root.object, status: planned.status });
    for (const [id, body] of creations?.() ?? []) forecast.created.set(id, body);
  }

  // An edit of a root also changes the children that are not in the request.
  const asked = new Set(group.map(({ member }) => member));
  const others = [...outcomes].flatMap(([key, outcome]) => (asked.has(key) ? [] : outcome));
  const childChanges = others.flatMap(({ changes }) => changes);
  return decisions.map((decision) => {
    const outcome = decision.intent && outcomes.get(decision.item.member);
    if (outcome?.reason === dependencyNotReady) return withoutPreview(decision, outcome);
    // An empty diff would say that Azure matches.
    if (outcome?.unchecked && outcome.state !== "blocked") throw new RequestError(502, outcome.message ?? "");
    const editsRoot = decision.item.member === rootKey && decision.result.action === "updated";
    const whole = outcome && editsRoot ? { ...outcome, changes: [...outcome.changes, ...childChanges] } : outcome;
    const result = ports.hiddenIn(withOutcome(decision, whole).result);
    return { ...decision, result: submission.applyset === undefined ? result : refusingUnassigned(result) };
  });
}

/** What the referrers use today does not block the deletion, since they are deleted first. */
function afterReferrers(outcome: Outcome, referrers: ObjectRecords[]): Outcome {
  if (outcome.unchecked) return outcome;
  const names = shortList(
    referrers.map(({ intent }) => labelOf(intent.value.ref)),
    3,
  );
  const message = `it is deleted after ${names}; its resources that are in use until then are deleted too, even if the plan does not list them`;
  const warnings = [{ field: "", reason: "Deleting", message }, ...(outcome.warnings ?? [])];
  return { state: "progressing", changes: outcome.changes, warnings };
}

/** A deletion that has to wait, as a WorkerPool's does for its drain, plans no change yet. That must not hide it. */
function withLaterDeletions(outcome: Outcome, owned: string[]): Outcome {
  if (outcome.state !== "progressing" || outcome.changes.length > 0) return outcome;
  return { ...outcome, changes: owned.map((id) => ({ action: "delete", id, fields: [] })) };
}

/** The plan of an apply set says what its apply would do, and that refuses a Service without its node ports. */
function refusingUnassigned(result: Result): Result {
  const causes = [...result.causes, ...result.warnings.filter(({ reason }) => reason === needsBridge)];
  const warnings = result.warnings.filter(({ reason }) => reason !== needsBridge);
  return { ...result, allowed: causes.length === 0, causes, warnings };
}

/** What an object needs in Azure follows from the status of those that it names. Its result has no `changes`. */
function withoutPreview(decision: ObjectDecision, { message }: Outcome): ObjectDecision {
  const warning = {
    field: "spec",
    reason: dependencyNotReady,
    message: `its changes are not known: it would be ${message}`,
  };
  const warnings = [...decision.result.warnings, warning];
  return { ...decision, result: { ...decision.result, action: undefined, warnings } };
}

function withOutcome(decision: ObjectDecision, outcome: Outcome | undefined): ObjectDecision {
  const { field = "", reason = "Blocked", message = "", changes = [], foreign = [], outages = [] } = outcome ?? {};
  const blocks = outcome?.state === "blocked" ? [{ field, reason, message }] : [];
  const gaps = outages.map((message) => ({ field: "spec", reason: "TrafficInterrupted", message }));
  const causes = [...decision.result.causes, ...(outcome?.adoptable ? [] : blocks)];
  const warnings = [
    ...decision.result.warnings,
    ...(outcome?.adoptable ? blocks : []),
    ...gaps,
    ...capped(outcome?.warnings ?? []),
  ];
  return {
    ...decision,
    result: { ...decision.result, action: undefined, allowed: causes.length === 0, causes, warnings, changes, foreign },
  };
}
