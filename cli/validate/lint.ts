import { kindOf, validate } from "../../shared/app.ts";
import type { ValidateOptions } from "../../shared/kinds/kind.ts";
import { type Cause, invalid } from "../../shared/model/cause.ts";
import { textAt, valueAt } from "../../shared/model/json.ts";
import { ManifestError } from "../../shared/model/manifests/read.ts";
import { RequestError } from "../../shared/model/request-error.ts";
import { type Document, documentsOf, isForeignKind, parentsIn, readDocumentsOf } from "../documents.ts";
import type { InputFile } from "../files.ts";
import { defaultNamespace } from "../names.ts";
import { Failure } from "../verb.ts";
import { type Excerpt, excerpter, excerptOfUnreadable } from "./excerpt.ts";

export type Finding = Cause & { file: string } & Excerpt;

/** An API result with file positions added. A file that cannot be read has one result, with no kind and no name. */
export type LintResult = {
  kind: string;
  namespace?: string;
  name: string;
  file: string;
  allowed: boolean;
  causes: Finding[];
  warnings: Finding[];
};

/** `skipped` counts the documents of other kinds, and `skippedKinds` names those kinds. */
export type Report = { results: LintResult[]; skipped: number; skippedKinds: string[] };

type LintOptions = {
  /** The paths on the command line, as opposed to the files found in folders. */
  named: Set<string>;
  cluster: string | undefined;
  oldObjects: Map<string, unknown>;
  checks: ValidateOptions;
};

export async function lint(files: InputFile[], { named, cluster, oldObjects, checks }: LintOptions): Promise<Report> {
  const read: (Document[] | LintResult)[] = [];
  for (const file of files) read.push(await readOrReport(file));
  const documents = read.filter((entry) => Array.isArray(entry)).flat();
  const skipped = new Set(documents.filter((document) => isSkipped(document, named)));
  const parentOf = parentsIn(documents, cluster);
  const runtimeClasses = checks.runtimeClasses && [...checks.runtimeClasses, ...runtimeClassesIn(documents)];
  const results = read.flatMap((entry) => {
    if (!Array.isArray(entry)) return [entry];
    const excerpt = excerpter();
    return entry
      .filter((document) => !skipped.has(document))
      .map(({ object, file, locate }): LintResult => {
        const oldObject = oldObjects.get(identityOf(object));
        const verdict = validate(object, { ...checks, runtimeClasses, oldObject, cluster: parentOf(object) });
        const place = (cause: Cause): Finding => ({ ...cause, file, ...excerpt(locate(cause.field), cause.field) });
        const { allowed, causes, warnings } = verdict;
        return { ...namesOf(object), file, allowed, causes: causes.map(place), warnings: warnings.map(place) };
      });
  });
  const skippedKinds = new Set([...skipped].flatMap(({ object }) => textAt(object, "kind") ?? []));
  return { results, skipped: skipped.size, skippedKinds: [...skippedKinds].sort() };
}

async function readOrReport(file: InputFile): Promise<Document[] | LintResult> {
  // Most likely the program before the pipe has failed, and the build should not pass.
  if (file.name === "<stdin>" && file.bytes.length === 0) throw new Failure("nothing came in on stdin", 1);
  try {
    return await readDocumentsOf(file);
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const located = error instanceof ManifestError;
    const excerpt = located ? excerptOfUnreadable(error.location, file.bytes) : { line: 1, column: 1, source: "" };
    const cause = {
      ...invalid("", located ? error.problem : error.message),
      rule: "unreadable",
      file: file.name,
      ...excerpt,
    };
    return { kind: "", name: "", file: file.name, allowed: false, causes: [cause], warnings: [] };
  }
}

/** A folder may hold files that are no manifests at all, such as a chart's values. */
function isSkipped({ object, file }: Document, named: Set<string>): boolean {
  if (named.has(file) || file === "<stdin>" || kindOf(object)) return isForeignKind(object);
  return isForeignKind(object) || ["kind", "metadata", "spec"].every((key) => valueAt(object, key) === undefined);
}

function runtimeClassesIn(documents: Document[]): string[] {
  return documents.flatMap(({ object }) => (namesOf(object).kind === "RuntimeClass" ? [namesOf(object).name] : []));
}

function namesOf(object: unknown): Pick<LintResult, "kind" | "namespace" | "name"> {
  return {
    kind: kindOf(object)?.name ?? textAt(object, "kind") ?? "",
    namespace: textAt(object, "metadata", "namespace"),
    name: textAt(object, "metadata", "name") ?? "",
  };
}

function identityOf(object: unknown): string {
  const { kind, namespace, name } = namesOf(object);
  return JSON.stringify([kind, namespace || defaultNamespace, name]);
}

export async function readOldObjects(files: InputFile[]): Promise<Map<string, unknown>> {
  const objects = new Map<string, unknown>();
  for (const file of files) {
    for (const { object } of await documentsOf(file)) if (kindOf(object)) objects.set(identityOf(object), object);
  }
  return objects;
}
