import { kindOf, kinds } from "../shared/app.ts";
import type { Cause } from "../shared/model/cause.ts";
import type { Result } from "../shared/model/contract.ts";
import { textAt } from "../shared/model/json.ts";
import { annotationOf, apiVersion } from "../shared/model/manifest.ts";
import { type ManifestDocument, readManifests } from "../shared/model/manifests/read.ts";
import { nearMiss } from "../shared/model/near-miss.ts";
import { RequestError } from "../shared/model/request-error.ts";
import { type InputFile, readFiles } from "./files.ts";
import { label } from "./names.ts";
import { counted, note, paint } from "./output.ts";
import { Failure } from "./verb.ts";

export type Document = ManifestDocument & { file: string };

/** Trimtab's objects in what `-f` names. The rest of a chart, its Secrets included, never leaves this machine. */
export async function readDocuments(paths: readonly string[] | undefined): Promise<Document[]> {
  const documents: Document[] = [];
  for (const file of await readFiles(paths)) documents.push(...(await documentsOf(file)));
  const others = documents.filter(({ object }) => isForeignKind(object));
  if (others.length > 0) {
    const names = new Set(others.map(({ object }) => textAt(object, "kind")));
    note(paint("dim", `skipping ${counted(others.length, "object")} of other kinds: ${[...names].join(", ")}`));
  }
  if (others.length === documents.length) throw new Failure("the input holds no object of Trimtab's kinds", 1);
  return documents.filter(({ object }) => !isForeignKind(object));
}

export async function readDocumentsOf({ name, bytes }: InputFile): Promise<Document[]> {
  return (await readManifests(bytes, kindOf)).map((document) => ({ ...document, file: name }));
}

/** Ends the command if the file cannot be read. */
export async function documentsOf(file: InputFile): Promise<Document[]> {
  try {
    return await readDocumentsOf(file);
  } catch (error) {
    throw error instanceof RequestError ? new Failure(`${file.name}: ${error.message}`, 1) : error;
  }
}

/** False for a likely misspelling of one of Trimtab's kinds, so that it is refused instead of skipped. */
export function isForeignKind(object: unknown): boolean {
  const [kind, version] = [textAt(object, "kind"), textAt(object, "apiVersion")];
  if (!kind || !version || kindOf(object)) return false;
  if (/^trimtab\b/i.test(version) || nearMiss(version, [apiVersion])) return false;
  const hasOwnGroup = /^[^/]*\.[^/]*\//.test(version);
  const candidates = kinds.all.filter(
    (known) => !hasOwnGroup || known.apiVersion.split("/")[0] === version.split("/")[0],
  );
  const names = candidates.map((known) => known.name);
  return nearMiss(kind, names) === undefined;
}

/** The body that the API's bulk routes take. */
export function listOf(objects: readonly unknown[]): object {
  return { apiVersion: "v1", kind: "List", items: objects };
}

/** The name of an object's parent: from its annotation, from `--cluster`, or that of the only one in the files. */
export function parentNameOf(object: unknown, documents: Document[], flag: string | undefined): string | undefined {
  const parent = kindOf(object)?.stored?.parent;
  if (!parent) return undefined;
  const named = annotationOf(object, parent.annotation) ?? flag;
  if (named !== undefined) return named;
  const candidates = objectsOfKind(documents, parent.kind);
  return candidates.length === 1 ? textAt(candidates[0], "metadata", "name") : undefined;
}

/** Finds an object's parent, such as a Service's Cluster, among the documents. */
export function parentsIn(documents: Document[], flag: string | undefined): (object: unknown) => unknown {
  const parents = possibleParents(documents);
  const byName = new Map(
    parents.map(({ object }) => [`${textAt(object, "kind")}/${textAt(object, "metadata", "name")}`, object]),
  );
  return (object: unknown): unknown =>
    byName.get(`${kindOf(object)?.stored?.parent?.kind}/${parentNameOf(object, parents, flag)}`);
}

export function possibleParents(documents: Document[]): Document[] {
  const parentKinds = new Set(kinds.all.flatMap(({ stored }) => stored?.parent?.kind ?? []));
  return documents.filter(({ object }) => parentKinds.has(kindOf(object)?.name ?? ""));
}

function objectsOfKind(documents: Document[], kind: string): unknown[] {
  return documents.map(({ object }) => object).filter((object) => kindOf(object)?.name === kind);
}

/** Causes and warnings, each at its place in the file. The results are in the order of the documents. */
export function noteFindings(results: Result[], documents: Document[] = []): void {
  for (const [index, result] of results.entries()) {
    const document = results.length === documents.length ? documents[index] : undefined;
    const describe = ({ field, message }: Cause): string => {
      const place = document && `${document.file}:${document.locate(field).line}`;
      return [place, label(result), field, message].filter(Boolean).join(": ");
    };
    for (const warning of result.warnings) note(paint("yellow", "warning: "), describe(warning));
    for (const cause of result.causes) note(paint("red", "error: "), describe(cause));
  }
}
