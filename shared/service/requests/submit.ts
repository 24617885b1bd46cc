// Stores requests: decide for every object, then write scope by scope and wake each.

import type { Runtime } from "../../engine/runtime.ts";
import { requestReconcile, sendWakeUp } from "../../engine/wake-ups.ts";
import type { KindRegistry } from "../../kinds/registry.ts";
import type { Result } from "../../model/api-types.ts";
import { groupBy, nonEmpty } from "../../model/collections.ts";
import { RequestError } from "../../model/request-error.ts";
import { inParallel } from "../../store/in-parallel.ts";
import { labelOf, rootKey } from "../../store/keys.ts";
import type { Intent } from "../../store/records.ts";
import { refuseWhileRestoring } from "../../store/restore-lock.ts";
import { entriesOf, intentEdit, replyEdit } from "../../store/scopes.ts";
import { type RowEdit, retryingConflicts, transactionsOf } from "../../store/table.ts";
import { log } from "../../telemetry/log.ts";
import { decideAll, guardRequest, resultsOf } from "./decide.ts";
import { isIdentified } from "./identify.ts";
import { itemsOf, withoutPruning } from "./prune.ts";
import type { Entries, ObjectDecision, RequestItem, Submission } from "./submission.ts";

/** Up to this many objects are read one by one. For more, reading their whole scope is cheaper. */
const maxPointReads = 4;

/**
 * Returns one result per object, in the order given, and then one for each pruned member.
 * Unless `partial`, one invalid object means that nothing is stored.
 */
export async function submit(runtime: Runtime, objects: unknown[], submission: Submission): Promise<Result[]> {
  const items = await itemsOf(runtime, objects, submission);
  refuseOtherKinds(items.filter(isIdentified), submission);
  const byScope = groupBy(items.filter(isIdentified), ({ scope }) => scope);
  const [decided] = await Promise.all([
    inParallel(byScope.values(), (group) => readAndDecide(runtime, group, submission)),
    runtime.store.pause.read().then(refuseWhileRestoring),
  ]);
  const guarded = await guardRequest(runtime, decided.flat(), submission);
  if (guarded) return submit(runtime, objects, guarded);
  const valid = items.every(isIdentified) && decided.flat().every(({ result }) => result.allowed);
  if (!valid && !submission.partial) {
    return resultsOf(items, decided.flat()).map((result) => ({ ...result, action: undefined }));
  }
  const stored: ObjectDecision[] = [];
  for (const stage of stagesOf(decided)) {
    const followsRefusal = stored.some(isRefused);
    const done = await inParallel(stage, (decisions) => store(runtime, decisions, submission, followsRefusal));
    for (const decision of done.flat()) stored.push(decision);
  }
  return resultsOf(items, stored);
}

/** Pruning comes last, so that a request that fails or is refused halfway has deleted as little as possible. */
function stagesOf(scopes: ObjectDecision[][]): ObjectDecision[][][] {
  const isPruned = ({ item }: ObjectDecision): boolean => item.pruned === true;
  const stageOf = (decisions: ObjectDecision[]): number =>
    Number(decisions.some(isPruned)) + Number(decisions.every(isPruned));
  return [0, 1, 2].map((stage) => scopes.filter((decisions) => stageOf(decisions) === stage));
}

function isRefused({ result }: ObjectDecision): boolean {
  return !result.allowed;
}

function refuseOtherKinds(items: RequestItem[], { permittedKinds }: Submission): void {
  const other = permittedKinds && items.find(({ ref }) => !permittedKinds.includes(ref.kind));
  if (!other) return;
  const what = `${other.pruned ? "prune" : "change"} ${labelOf(other.ref)}`;
  throw new RequestError(403, `this role may not ${what}; that needs the role operator, or deployer:${other.ref.kind}`);
}

async function readAndDecide(
  runtime: Runtime,
  group: RequestItem[],
  submission: Submission,
): Promise<ObjectDecision[]> {
  const { scopes } = runtime.store;
  const scope = group[0]?.scope ?? "";
  const members = new Set(group.map(({ member }) => member));
  if (members.size > maxPointReads || (members.has(rootKey) && !submission.routine)) {
    return decideAll(runtime, group, entriesOf(await scopes.read(scope)), submission);
  }
  const entries: Entries = new Map();
  await inParallel(members.add(rootKey), async (member) => {
    const entry = await scopes.readEntry(scope, member);
    if (entry) entries.set(member, entry);
  });
  return decideAll(runtime, group, entries, submission);
}

/**
 * If another request wins a race for an object, the ones not yet stored are decided again. One may then be refused,
 * which stops the pruning.
 */
async function store(
  runtime: Runtime,
  first: ObjectDecision[],
  submission: Submission,
  followsRefusal: boolean,
): Promise<ObjectDecision[]> {
  const scope = first[0]?.item.scope ?? "";
  const done: ObjectDecision[] = [];
  let decided: ObjectDecision[] | undefined = first;
  let raised = false;
  await retryingConflicts(async () => {
    const finished = new Set(done.map(({ item }) => item));
    const left = first.map(({ item }) => item).filter((item) => !finished.has(item));
    const wanted = decided ?? (await readAndDecide(runtime, left, submission));
    decided = undefined;
    const decisions = followsRefusal || [...done, ...wanted].some(isRefused) ? wanted.map(withoutPruning) : wanted;
    const writes = decisions.map((decision) => ({ decision, edits: editsOf(decision, submission) }));
    for (const batch of transactionsOf(writes, ({ edits }) => edits)) {
      const edits = batch.flatMap((write) => write.edits);
      const batched = batch.map(({ decision }) => decision);
      await inParallel(batched.flatMap(replacedSpec), (intent) => runtime.store.histories.archive(scope, intent));
      const stop = batched.some(({ intent }) => intent?.deletion?.orphan);
      if (edits.length > 0) await requestReconcile(runtime, scope, { stop }, edits);
      raised ||= edits.length > 0;
      done.push(...batched);
    }
  });
  if (raised) await sendWakeUp(runtime, { scope });
  log("accepted", {
    scope,
    verb: submission.verb,
    who: submission.who,
    objects: done.filter(({ intent }) => intent).length,
  });
  return done.map((decision) => withAddress(runtime.kinds, decision));
}

function editsOf({ item, intent, before, result }: ObjectDecision, { reply }: Submission): RowEdit[] {
  if (!intent) return [];
  return [
    ...(intent === before?.intent.value ? [] : [intentEdit(item.member, intent, before?.intent.etag ?? null)]),
    ...(reply && result.action !== "skipped"
      ? [replyEdit({ ...reply, member: item.member, order: intent.order, warnings: nonEmpty(result.warnings) })]
      : []),
  ];
}

function replacedSpec({ intent, before }: ObjectDecision): Intent[] {
  const earlier = before?.intent.value;
  if (!intent || !earlier || earlier.deletion) return [];
  return earlier.stamp !== intent.stamp && earlier.amendments === intent.amendments ? [earlier] : [];
}

function withAddress(kinds: KindRegistry, decision: ObjectDecision): ObjectDecision {
  const { item, intent, result } = decision;
  if (!intent || result.action === "missing" || result.action === "skipped") return decision;
  return { ...decision, result: { ...result, path: kinds.objectPath(item.ref), generation: intent.generation } };
}
