// What apply, delete and rollback share: send the request, wait for its results, and report each object.
import { type Command, Option } from "commander";
import type { Result, Results, Status } from "../../shared/model/api-types.ts";
import { valueAt } from "../../shared/model/json.ts";
import { outputFlag, timeoutByKindFlag } from "../flags.ts";
import { fullName, refAt } from "../names.ts";
import { type OutputFormat, paint, printData, printTable, type Span } from "../output.ts";
import { addressesOf, firstFew, stateOf, toneColours } from "../printers/object-status.ts";
import type { ExitCode } from "../verb.ts";
import { ApiError, type Client, type RequestOptions } from "./client.ts";
import { allDone, defaultTimeoutMs, gone, ready, type WaitResult, type WaitTarget, waitFor } from "./wait.ts";

export type WriteFlags = { wait: boolean; timeout?: number; message?: string; output?: OutputFormat };

export function messageFlag(): Option {
  return new Option("-m, --message <text>", "why you make this change, for trimtab history");
}

export function addWriteFlags(command: Command, timeout: Option = timeoutByKindFlag()): Command {
  return command
    .option("--no-wait", "return once the request is stored")
    .option("--wait", "wait until the work is done", true)
    .addOption(timeout)
    .addOption(outputFlag());
}

/** `refused` means that nothing was stored. If a race let only some objects be stored, their results tell which. */
export type SubmitResponse = Results & { refused: boolean };

export async function send(client: Client, path: string, options: RequestOptions): Promise<SubmitResponse> {
  try {
    return { results: (await client.post<Results>(path, options)).results, refused: false };
  } catch (error) {
    const results = error instanceof ApiError ? valueAt(error.body, "results") : undefined;
    if (!Array.isArray(results)) throw error;
    return { results, refused: !results.some((result) => valueAt(result, "path")) };
  }
}

/** Waits, unless told not to, and prints how each object ended. */
export async function waitAndReport(client: Client, results: Result[], flags: WriteFlags): Promise<ExitCode> {
  const targets = results.flatMap((result) => (flags.wait ? targetOf(result) : []));
  const watched = await waitFor(client, targets, flags.timeout ?? defaultTimeoutMs(results));
  const outcomes = new Map(targets.map(({ result }, index) => [result, watched[index]]));
  if (flags.output) {
    const withStatus = (result: Result): Result & { status?: Status } => ({
      ...result,
      status: outcomes.get(result)?.object?.status,
    });
    await printData({ results: results.map(withStatus) }, flags.output);
  } else printTable(results.map((result) => row(result, outcomes.get(result))));
  return allDone(watched) && results.every(({ allowed, action }) => allowed && action !== "stale") ? 0 : 1;
}

function targetOf(result: Result): (WaitTarget & { result: Result })[] {
  const { kind, path, action, generation, allowed } = result;
  if (!allowed || path === undefined || action === "missing" || action === "stale" || action === "skipped") return [];
  return [{ result, ref: refAt(kind, path), goal: action === "deleting" ? gone() : ready(generation) }];
}

function row(result: Result, watched: WaitResult | undefined): Span[] {
  const names = [result.kind, fullName(result)];
  if (!result.allowed) return [...names, paint("red", "refused")];
  if (result.action === "stale") return [...names, paint("red", "not carried out")];
  if (result.action === "missing") return [...names, "not found"];
  if (result.action === "deleting" && watched?.progress.state === "done") {
    return [...names, result.pruned ? "pruned" : "deleted"];
  }
  const action = result.pruned ? "pruning" : (result.action ?? "stored");
  if (!watched?.object) return [...names, action];
  const { word, tone } = stateOf(watched.object);
  return [...names, action, paint(toneColours[tone], word), firstFew(addressesOf(watched.object), 3)];
}
