import type { Command } from "commander";
import type { Result, Results } from "../../shared/model/api-types.ts";
import { connect } from "../api/connect.ts";
import {
  addExamples,
  addInputFlags,
  clusterFlag,
  type InputFlags,
  outputFlag,
  type ServerFlags,
  serverFlag,
} from "../flags.ts";
import { type ApplysetFlags, addApplysetFlags, readApplyset } from "../input/applyset.ts";
import { type Document, listOf } from "../input/documents.ts";
import { type OutputFormat, printData, printText } from "../output.ts";
import { noteFindings } from "../printers/causes.ts";
import { hasDifferences, printPlan } from "../printers/plan.ts";
import { planMarkdown } from "../printers/plan-markdown.ts";
import type { ExitCode } from "../verb.ts";

type Flags = InputFlags &
  ApplysetFlags &
  ServerFlags & { adopt?: true; force?: true; exitCode: boolean; output?: OutputFormat | "markdown" };

export function define(command: Command): void {
  addApplysetFlags(addInputFlags(command))
    .addOption(clusterFlag())
    .option("--adopt", "show what apply --adopt would do")
    .option("--force", "show what apply --force would do")
    .option("--no-exit-code", "exit with 0 although there are changes; a refused object still gives 1")
    .addOption(outputFlag(["json", "yaml", "markdown"]))
    .addOption(serverFlag());
  addExamples(command, [
    ["diff -f examples/", "Show what apply would change; exits with 1 if that is anything"],
    [
      "diff -f trimtab/ --applyset shop --prune -o markdown",
      "Write a plan for a pull request, with what would be pruned",
    ],
    ["diff -f edge.yaml --adopt -o json", "Check, in a script, that adopting a load balancer would change nothing"],
  ]);
}

export async function run(flags: Flags): Promise<ExitCode> {
  const documents = await readApplyset(flags, { allowOnlyOtherKinds: !flags.exitCode });
  const results = documents.length > 0 || flags.prune ? await requestPlan(documents, flags) : [];
  noteFindings(results, documents);
  if (flags.output === "markdown") printText(planMarkdown(results, documents));
  else if (flags.output) await printData({ results }, flags.output);
  else printPlan(results, documents);
  return results.some((result) => !result.allowed || (flags.exitCode && hasDifferences(result))) ? 1 : 0;
}

async function requestPlan(documents: Document[], flags: Flags): Promise<Result[]> {
  const { cluster, adopt, force, applyset, prune } = flags;
  const { results } = await connect(flags).post<Results>("/v1/diff", {
    body: listOf(documents.map(({ object }) => object)),
    query: { cluster, adopt, force, applyset, prune },
    repeatable: true,
  });
  return results;
}
