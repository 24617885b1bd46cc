import { kindOf, kinds } from "../../shared/app.ts";
import { isAzureJson, withoutCredentials } from "../../shared/kinds/cluster/azure-json/index.ts";
import { quoted } from "../../shared/model/cause.ts";
import { isObject, textAt, valueAt } from "../../shared/model/json.ts";
import { matchesLabels, parseLabelSelector } from "../../shared/model/label-selector.ts";
import { annotationOf } from "../../shared/model/manifest.ts";
import { type ManifestDocument, readManifests } from "../../shared/model/manifests/read.ts";
import { RequestError } from "../../shared/model/request-error.ts";
import { counted } from "../../shared/model/text.ts";
import type { InputFlags } from "../flags.ts";
import { note, paint, printWarning } from "../output.ts";
import { Failure } from "../verb.ts";
import { type InputFile, readInput } from "./files.ts";
import { inNamespace, namespaceConflict } from "./namespace.ts";
import { isOtherKind } from "./other-kinds.ts";
import {
  noteSkippedFiles,
  refuseCutOffFile,
  refuseSkippedFiles,
  type SkippedFile,
  skipReasonFor,
} from "./skipped-files.ts";

export type Document = ManifestDocument & { file: string };

export type ReadOptions = {
  /** No file may be skipped, and the input may be empty: the server decides whether that is allowed. */
  pruning?: boolean;
  /** The input may hold only objects of other kinds, as a chart without a Service does. */
  allowOnlyOtherKinds?: boolean;
};

/**
 * Trimtab's objects in what `-f` or `-k` names, with `-n` and `-l` applied.
 * The rest of a chart, its Secrets included, never leaves this machine.
 */
export async function readDocuments(flags: InputFlags, options?: ReadOptions): Promise<Document[]> {
  const all = await readAllDocuments(flags, options);
  return all.length > 0 ? selectDocuments(all, flags) : [];
}

/** As `readDocuments`, but with the objects that `-l` leaves out, for verbs that need those as context. */
export async function readAllDocuments(flags: InputFlags, options: ReadOptions = {}): Promise<Document[]> {
  const { pruning, allowOnlyOtherKinds } = options;
  const contents: FileContents[] = [];
  const files = await readInput(flags);
  for (const file of files) {
    const read = await contentsOf(file).catch(failFor(file));
    if (pruning) refuseCutOffFile(file, read, files.length === 1);
    contents.push(read);
  }
  const skipped = contents.flatMap((each) => each.skipped ?? []);
  if (pruning) refuseSkippedFiles(skipped);
  noteSkippedFiles(skipped);
  const others = contents.flatMap(({ foreign }) => foreign);
  if (others.length > 0) {
    const names = new Set(others.map(({ kind }) => kind ?? "no kind"));
    note(paint("dim", `skipping ${counted(others.length, "object")} of other kinds: ${[...names].join(", ")}`));
  }
  const documents = contents.flatMap((each) => each.documents);
  const mayBeEmpty = pruning || (allowOnlyOtherKinds && skipped.length === 0 && others.some(({ kind }) => kind));
  if (documents.length === 0 && !mayBeEmpty) throw new Failure("the input holds no object of Trimtab's kinds", 1);
  return documents.map((document) => ({
    ...document,
    object: inNamespace(withoutCredentials(document.object), flags.namespace),
  }));
}

/** Keeps the documents that `-l` matches. Ends the command if there are none, or if one is outside `-n`. */
export function selectDocuments(all: Document[], { selector, namespace, cluster }: InputFlags): Document[] {
  const requirements = parseLabelSelector(selector ?? "");
  const selected = all.filter(({ object }) => matchesLabels(requirements, object));
  if (selected.length === 0) throw nothingMatches(selector);
  const conflicts = selected.flatMap(({ object, file, locate }) => {
    const cause = namespaceConflict(object, namespace);
    return cause ? [`${file}:${locate(cause.field).line}: ${cause.field}: ${cause.message}`] : [];
  });
  if (conflicts.length > 0) throw new Failure(conflicts.join("\n"), 1);
  if (selected.length === all.length || cluster !== undefined) return selected;
  const parents = possibleParents(all);
  return selected.map((document) => ({ ...document, object: withParentAnnotation(document.object, parents) }));
}

export function nothingMatches(selector: string | undefined): Failure {
  return new Failure(`no object in the input has labels that match ${quoted(selector)}`, 1);
}

/** A Service still belongs to the only Cluster in the files when `-l` leaves that Cluster out. */
function withParentAnnotation(object: unknown, parents: Document[]): unknown {
  const annotation = kindOf(object)?.stored?.parent?.annotation;
  const name = parentNameOf(object, parents, undefined);
  const annotations = valueAt(object, "metadata", "annotations") ?? {};
  if (!annotation || !name || !isObject(object) || !isObject(object.metadata) || !isObject(annotations)) return object;
  return { ...object, metadata: { ...object.metadata, annotations: { [annotation]: name, ...annotations } } };
}

/** What a file holds. Of documents of other kinds only the names are kept, since a repository may hold very many. */
export type FileContents = {
  documents: Document[];
  foreign: { kind?: string; name?: string; hasMetadata: boolean }[];
  skipped?: SkippedFile;
};

const bareAzureJson =
  "looks like the Azure provider's azure.json, and is skipped; make its content the spec of a Cluster (apiVersion: trimtab/v1)";

/** The one place that decides what is skipped, for every verb. Throws a `RequestError` if the file cannot be read. */
export async function contentsOf(file: InputFile): Promise<FileContents> {
  const read = await readOrSkip(file);
  if (!Array.isArray(read)) return { documents: [], foreign: [], skipped: { file: file.name, reason: read } };
  const contents: FileContents = { documents: [], foreign: [] };
  for (const document of read) {
    const { object } = document;
    if (!file.isInFolder && isAzureJson(object)) printWarning(`${file.name} ${bareAzureJson}`);
    // Without an apiVersion, `kind` is somebody's setting.
    const kind = textAt(object, "apiVersion") && textAt(object, "kind");
    const hasMetadata = isObject(valueAt(object, "metadata"));
    if (isOtherKind(object)) contents.foreign.push({ kind, name: textAt(object, "metadata", "name"), hasMetadata });
    else contents.documents.push(document);
  }
  if (file.fragment === "patch" && contents.documents.length > 0) {
    const problem = "a kustomization lists this file as a patch, so its objects are not whole";
    throw new RequestError(400, `${problem}; pipe kustomize build into -f - instead`);
  }
  return contents;
}

async function readOrSkip(file: InputFile): Promise<Document[] | SkippedFile["reason"]> {
  if (file.fragment && file.isInFolder) return file.fragment;
  try {
    return (await readManifests(file.bytes, kindOf)).map((document) => ({ ...document, file: file.name }));
  } catch (error) {
    const excuse = error instanceof RequestError && skipReasonFor(file, error);
    if (!excuse) throw error;
    return excuse;
  }
}

/** All of a file's documents, of any kind. Ends the command if the file cannot be read. */
export async function documentsOf(file: InputFile): Promise<Document[]> {
  const read = await readOrSkip(file).catch(failFor(file));
  return Array.isArray(read) ? read : [];
}

function failFor({ name }: InputFile): (error: unknown) => never {
  return (error: unknown): never => {
    throw error instanceof RequestError ? new Failure(`${name}: ${error.message}`, 1) : error;
  };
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
