import { isObject, valueAt } from "../json.ts";
import { refuseAmbiguity } from "./ambiguity.ts";
import { decode, normaliseLines } from "./decode.ts";
import { readJson } from "./json.ts";
import { isTooDeep, limits, tooLarge } from "./limits.ts";
import { openLists } from "./lists.ts";
import { type Location, placeOfField, sourceOf } from "./source.ts";

export { limits } from "./limits.ts";
export { type Location, ManifestError } from "./source.ts";

export type ManifestDocument = {
  object: unknown;
  /** Where a cause's field was written, or its nearest parent if it was not. */
  locate: (field: string) => Location;
};

/**
 * The objects in a file or a request body, YAML or JSON, with Lists opened and empty documents dropped.
 * Only objects that `kindOf` recognises are checked for ambiguous text.
 * Throws a `RequestError`: 400 for unreadable or ambiguous text, 413 past a limit.
 */
export async function readManifests(
  input: Uint8Array | string,
  kindOf: (object: unknown) => object | undefined,
): Promise<ManifestDocument[]> {
  if (Buffer.byteLength(input) > limits.bytes) throw tooLarge("bytes");
  const decoded = sourceOf(normaliseLines(typeof input === "string" ? input : decode(input)));
  const json = readJson(decoded);
  const { documents, source } = json ?? (await import("./yaml.ts")).readYaml(decoded);
  return openLists(documents, source).map(({ value, place }): ManifestDocument => {
    // Other kinds are not Trimtab's to judge: a ConfigMap may well hold a shell script.
    if (kindOf(value)) {
      refuseAmbiguity({ value, place }, source, json ? "json" : "yaml");
      dropEmptyMetadata(value);
    }
    return { object: value, locate: (field: string): Location => source.locate(placeOfField(place, field).offset) };
  });
}

/** The objects in a value that is already parsed, such as a queue message's data, under the same limits. */
export function objectsIn(value: unknown): unknown[] {
  if (isTooDeep(value)) throw tooLarge("depth");
  return openLists([{ value, place: { offset: 0 } }]).map((placed) => placed.value);
}

/** A chart with no annotations to give still prints `annotations:`, which reads as null. */
function dropEmptyMetadata(object: unknown): void {
  const metadata = valueAt(object, "metadata");
  if (!isObject(metadata)) return;
  for (const key of ["annotations", "labels"]) if (metadata[key] === null) delete metadata[key];
}
