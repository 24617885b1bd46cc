import type { Command } from "commander";
import pLimit from "p-limit";
import { kinds, objectPath } from "../../shared/app.ts";
import type { ObjectRef, Overview, StoredObject, SweepReport } from "../../shared/model/api-types.ts";
import { unique } from "../../shared/model/collections.ts";
import { counted, shortList } from "../../shared/model/text.ts";
import type { Client } from "../api/client.ts";
import { connect, noteServer } from "../api/connect.ts";
import { ObjectReader, requestsAtOnce } from "../api/object-reader.ts";
import {
  addSelectFlags,
  namesObjects,
  requireAll,
  type SelectFlags,
  type Selector,
  select,
  selectorsFor,
} from "../api/select.ts";
import { addWriteFlags, type WriteFlags } from "../api/submit.ts";
import { poll } from "../api/wait.ts";
import { addExamples, timeoutFlag } from "../flags.ts";
import { label } from "../names.ts";
import { note, paint, print, printData, printError } from "../output.ts";
import { changeLines } from "../printers/changes.ts";
import { conditionOf } from "../printers/object-status.ts";
import { type ExitCode, Failure } from "../verb.ts";

type Flags = SelectFlags & WriteFlags & { timeout: number; dryRun?: true };

type Drifted = SweepReport["drifted"][number];

/** If the drift was not repaired, `outcome` says why. */
type DriftResult = Drifted & { repaired: boolean; outcome: string };

export function define(command: Command): void {
  addSelectFlags(command).option("--dry-run", "only report the drift, and write nothing to Azure");
  addExamples(addWriteFlags(command, timeoutFlag()), [
    ["drift", "Compare everything with Azure now, and wait for the repairs"],
    ["drift -o json", "The same for a script; exits with 1 if any drift remains"],
    ["drift lb edge", "Compare one object with Azure, and repair it"],
    ["drift --dry-run", "Report all drift, and repair none; exits with 1 if there is any"],
  ]);
}

export async function run(flags: Flags, words: string[]): Promise<ExitCode> {
  const wanted = namesObjects(words, flags) ? await selectorsFor(words, flags) : undefined;
  const client = connect(flags);
  const deadline = Date.now() + flags.timeout;
  const refs = wanted && requireAll(await select(new ObjectReader(client), wanted)).map(({ ref }) => ref);
  if (refs?.length === 0) throw new Failure("there is no such object to compare", 1);
  noteServer("comparing with Azure", client);
  const method = flags.dryRun ? "GET" : "POST";
  const report = merged(await (refs ? sweepEach(client, method, refs) : sweepAll(client, method, deadline)));
  if (refs && !flags.dryRun) noteOtherRepairs(report, refs);
  const settled = !flags.wait || (await waitForRepairs(client, report.woken, deadline));
  const found = flags.dryRun
    ? report.drifted.map(dryRunResult)
    : await outcomes(new ObjectReader(client), report, refs, flags.wait && settled);
  const drifted = refs ? found.filter(isAmong(refs)) : found;
  if (flags.output) await printData({ ...report, drifted }, flags.output);
  else printReport(report, drifted, refs?.length ?? report.scopes, flags.dryRun);
  for (const { scope, message } of report.failed) printError(`could not compare ${scope}: ${message}`);
  if (!report.complete || !settled)
    printError(
      flags.dryRun ? "timed out before everything was compared" : "timed out; Trimtab keeps working in the background",
    );
  const clean = report.failed.length === 0 && drifted.every(({ repaired }) => repaired);
  return clean && report.complete && settled ? 0 : 1;
}

/** Each request compares objects for a limited time, and the next one continues where it stopped. */
async function sweepAll(client: Client, method: string, deadline: number): Promise<SweepReport[]> {
  const request = (after?: string): Promise<SweepReport> =>
    client.request(method, "/v1/drift", { query: { after }, repeatable: true });
  let last = await request();
  const parts = [last];
  while (!last.complete && Date.now() < deadline) {
    last = await request(last.after);
    parts.push(last);
  }
  return parts;
}

/** A Service is compared with its whole Cluster, once however many of its Services are named. */
function sweepEach(client: Client, method: string, refs: ObjectRef[]): Promise<SweepReport[]> {
  const paths = unique(refs.map((ref) => `${objectPath(kinds.rootOf(ref))}/drift`));
  return pLimit(requestsAtOnce).map(paths, (path) => client.request<SweepReport>(method, path, { repeatable: true }));
}

/** Naming a Cluster includes its Services. */
function isAmong(refs: ObjectRef[]): (drifted: Drifted) => boolean {
  const paths = new Set(refs.map(objectPath));
  return (drifted: Drifted): boolean => paths.has(drifted.path) || paths.has(objectPath(kinds.rootOf(drifted)));
}

/** The report covers only the named Services, so the other repairs in their Clusters must not go unmentioned. */
function noteOtherRepairs({ drifted }: SweepReport, refs: ObjectRef[]): void {
  const isNamed = isAmong(refs);
  const others = drifted.filter((each) => each.repairing && !isNamed(each)).map((each) => label(each));
  if (others.length > 0) note(`also repairing ${shortList(others.sort(), 5)}, since a Cluster is repaired as a whole`);
}

function merged(parts: SweepReport[]): SweepReport {
  const { at = "", complete = true } = parts.at(-1) ?? {};
  return {
    at,
    complete,
    scopes: parts.reduce((total, { scopes }) => total + scopes, 0),
    drifted: parts.flatMap(({ drifted }) => drifted),
    woken: parts.flatMap(({ woken }) => woken),
    failed: parts.flatMap(({ failed }) => failed),
  };
}

async function waitForRepairs(client: Client, woken: string[], deadline: number): Promise<boolean> {
  if (woken.length === 0) return true;
  note(`waiting for ${counted(woken.length, "object")}`);
  return poll(deadline - Date.now(), async (signal) => {
    const busy = new Set((await client.get<Overview>("/v1/status", { signal })).busy);
    return !woken.some((scope) => busy.has(scope));
  });
}

async function outcomes(
  reader: ObjectReader,
  report: SweepReport,
  refs: ObjectRef[] | undefined,
  settled: boolean,
): Promise<DriftResult[]> {
  if (report.woken.length + report.drifted.length === 0) return [];
  const all = refs ? (await reader.matching(refs.flatMap(withChildren))).flat() : await reader.everything();
  const objects = new Map(all.map((found) => [objectPath(found.ref), found]));
  const drifted = new Map(report.drifted.map((each) => [each.path, each]));
  // The server skips objects that are being reconciled, so take their drift from their status.
  for (const [path, { ref, object }] of objects) {
    const changes = object.status.drift;
    if (changes && !drifted.has(path)) drifted.set(path, { ...ref, path, changes, repairing: false });
  }
  return [...drifted.values()].map((each) => driftResult(each, objects.get(each.path)?.object, settled));
}

function withChildren(ref: ObjectRef): Selector[] {
  const children = kinds.stored.filter(({ stored }) => stored.parent?.kind === ref.kind);
  return [ref, ...children.map(({ name }) => ({ kind: name, parent: ref.name }))];
}

function dryRunResult(found: Drifted): DriftResult {
  return { ...found, repaired: false, outcome: found.repairing ? "would be repaired" : "would only be reported" };
}

function driftResult(found: Drifted, object: StoredObject | undefined, settled: boolean): DriftResult {
  const drifted = object && conditionOf(object, "Drifted");
  const ready = object && conditionOf(object, "Ready");
  const problem = (drifted?.status === "True" && drifted) || (ready?.status !== "True" && ready);
  if (problem) return { ...found, repaired: false, outcome: `${problem.reason}: ${problem.message}` };
  if (!found.repairing) return { ...found, repaired: false, outcome: "reported, not repaired" };
  return { ...found, repaired: settled, outcome: settled ? "repaired" : "being repaired" };
}

function printReport({ failed }: SweepReport, drifted: DriftResult[], compared: number, dryRun = false): void {
  for (const each of drifted) {
    print(paint("bold", `${label(each)}: `), paint(each.repaired ? "green" : "yellow", each.outcome));
    for (const line of changeLines(each.changes, "  ")) print(...line);
    // Drift that remains has the remedy in its message.
    if (each.remedy && !each.outcome.includes(each.remedy)) print("  ", paint("dim", each.remedy));
    print();
  }
  const repairs = dryRun ? "and a dry run repairs none" : `${drifted.filter((each) => each.repaired).length} repaired`;
  const found = drifted.length > 0 ? `${counted(drifted.length, "object")} drifted, ${repairs}` : "no drift";
  const unknown = failed.length > 0 ? `, but ${failed.length} could not be compared` : "";
  print(paint("bold", `Compared ${counted(compared, "object")} with Azure: ${found}${unknown}.`));
}
