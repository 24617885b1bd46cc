// `diff`: plans a request with the reconciler's own planner, and stores nothing.

import type { Reader } from "../../arm/azure.ts";
import { listingReader } from "../../arm/readers.ts";
import { inParallel, peekAtClaims } from "../../engine/bookkeeping.ts";
import { look } from "../../engine/look.ts";
import type { Runtime } from "../../engine/runtime.ts";
import type { Outcome } from "../../graph/controller.ts";
import { groupBy } from "../../model/collections.ts";
import type { Result } from "../../model/contract.ts";
import { rootKey } from "../../store/keys.ts";
import { addressAll, isAddressed } from "./address.ts";
import type { Addressed, Submission } from "./submission.ts";
import { decideAll, entriesOf, type Ruling, resultsOf } from "./submit.ts";

/** For more scopes than this, lists cost fewer ARM calls than reading each resource. */
const mostDirectScopes = 5;

export async function preview(runtime: Runtime, objects: unknown[], submission: Submission): Promise<Result[]> {
  const items = addressAll(runtime.kinds, objects, submission.parent);
  const byScope = groupBy(items.filter(isAddressed), ({ scope }) => scope);
  const azure = byScope.size > mostDirectScopes ? listingReader(runtime.azure) : runtime.azure;
  const rulings = await inParallel(byScope, ([scope, group]) => previewScope(runtime, azure, scope, group, submission));
  return resultsOf(items, rulings.flat());
}

async function previewScope(
  runtime: Runtime,
  azure: Reader,
  scope: string,
  group: Addressed[],
  submission: Submission,
): Promise<Ruling[]> {
  const { kinds, store, clock } = runtime;
  const records = await store.scopes.read(scope);
  const rulings = decideAll(runtime, group, entriesOf(records), submission);
  if (!rulings.some(({ intent }) => intent)) return rulings.map((ruling) => withOutcome(ruling, undefined));
  for (const { item, intent } of rulings) if (intent) records.intents.set(item.member, { value: intent, etag: "" });

  const situation = {
    records,
    pause: {},
    readOnly: false,
    now: clock.now(),
    retry: "now",
    deferred: new Set<string>(),
  };
  const contest = (ids: string[]): Promise<Map<string, string>> => peekAtClaims(store, scope, ids);
  const { outcomes } = (await look(situation, { kinds, azure, thorough: true, contest })).plan;

  // An edit of a root also changes the children that are not in the request.
  const asked = new Set(group.map(({ member }) => member));
  const knockOn = [...outcomes].flatMap(([key, { changes }]) => (asked.has(key) ? [] : changes));
  return rulings.map((ruling) => {
    const outcome = ruling.intent && outcomes.get(ruling.item.member);
    const editsRoot = ruling.item.member === rootKey && ruling.result.action === "updated";
    return withOutcome(
      ruling,
      outcome && editsRoot ? { ...outcome, changes: [...outcome.changes, ...knockOn] } : outcome,
    );
  });
}

function withOutcome(ruling: Ruling, outcome: Outcome | undefined): Ruling {
  const { field = "", reason = "Blocked", message = "", changes = [], foreign = [] } = outcome ?? {};
  const blocks = outcome?.state === "blocked" ? [{ field, reason, message }] : [];
  const causes = [...ruling.result.causes, ...(outcome?.adoptable ? [] : blocks)];
  const warnings = [...ruling.result.warnings, ...(outcome?.adoptable ? blocks : [])];
  return {
    ...ruling,
    result: { ...ruling.result, action: undefined, allowed: causes.length === 0, causes, warnings, changes, foreign },
  };
}
