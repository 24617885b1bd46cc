// The lines of a plan, as `diff` prints them on a terminal or in Markdown.
import { isConsequence, needsBridge } from "../../shared/kinds/edit-warnings.ts";
import type { Result } from "../../shared/model/api-types.ts";
import type { Cause } from "../../shared/model/cause.ts";
import { counted } from "../../shared/model/text.ts";
import type { Document } from "../input/documents.ts";
import { label, shortId } from "../names.ts";
import { paint, print, type Span } from "../output.ts";
import { referencesOf } from "../references.ts";
import { changeLines, countChanges } from "./changes.ts";

/** One object's part of a plan: a title, and the lines below it. */
export type PlanSection = { title: string; lines: Span[][] };

export function hasDifferences({ changes, pruned }: Result): boolean {
  return changes?.length !== 0 || pruned === true;
}

/** The warnings that a reviewer must not miss. */
export function isNotable(warning: Cause, { pruned }: Result): boolean {
  return pruned === true || isConsequence(warning) || warning.reason === needsBridge;
}

/** No file shows the Cluster of a pruned Service, and a Service that moves has the same name in both Clusters. */
export function prunedLabel(result: Result): string {
  return result.parent === undefined ? label(result) : `${label(result)} of Cluster ${result.parent}`;
}

export function printPlan(results: Result[], documents: Document[] = []): void {
  for (const { title, lines } of planSections(results, documents)) {
    print(paint("bold", title));
    for (const line of lines) print(...line);
    print();
  }
  print(paint("bold", planSummary(results)));
}

export function planSections(results: Result[], documents: Document[]): PlanSection[] {
  const changed = results.filter(({ changes, pruned }) => changes?.length || pruned).map(objectSection);
  // A new Cluster makes nothing until it has a Service, and would seem to be missing from the plan of a whole cluster.
  const parts = results.filter(
    (result, index) => result.allowed && !hasDifferences(result) && referencesOf(documents[index]?.object).length > 0,
  );
  const foreign = [...new Set(results.flatMap((result) => result.foreign ?? []))];
  const leftAlone = foreign.map((id) => [paint("dim", `    ${shortId(id)}`)]);
  return [
    ...changed,
    ...(changed.length > 0 ? parts.map(objectSection) : []),
    ...(foreign.length > 0 ? [{ title: "Left alone as someone else's", lines: leftAlone }] : []),
  ];
}

function objectSection(result: Result): PlanSection {
  const { allowed, changes = [], warnings, pruned } = result;
  if (pruned && !allowed) return { title: `${prunedLabel(result)} (cannot be pruned)`, lines: [] };
  const lines = changes.length > 0 ? changeLines(changes, "  ") : [[paint("dim", "    no change in Azure")]];
  return {
    title: pruned ? `${prunedLabel(result)} (will be pruned)` : label(result),
    lines: [
      ...lines,
      ...warnings
        .filter((warning) => isNotable(warning, result))
        .map(({ message }) => ["  ", paint("yellow", `! ${message}`)]),
    ],
  };
}

/** It holds only counts, and no text of the user's. */
export function planSummary(results: Result[]): string {
  if (results.length === 0) return "Nothing to plan. The input holds no object of Trimtab's kinds.";
  if (results.every((result) => result.allowed && !hasDifferences(result))) {
    return "No changes. Azure matches the manifests.";
  }
  const count = (applies: (result: Result) => unknown, what: string): string[] => {
    const { length } = results.filter(applies);
    return length > 0 ? [`${counted(length, "object")} ${what}.`] : [];
  };
  const refused = count(({ allowed }) => !allowed, "cannot be applied");
  return [
    `Plan: ${countChanges(results.flatMap(({ changes }) => changes ?? []))}.`,
    ...count(({ allowed, pruned }) => allowed && pruned, "to prune"),
    ...count(({ warnings }) => warnings.some(({ reason }) => reason === needsBridge), "must arrive through the bridge"),
    ...(refused.length > 0 ? refused : count(({ changes }) => !changes, "cannot be previewed yet")),
  ].join(" ");
}
