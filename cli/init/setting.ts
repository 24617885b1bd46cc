// What the flags and the files ask for, field by field, so that a fault can be traced to where it came from.
import { fieldPath } from "../../shared/model/cause.ts";
import { isObject, type JsonObject } from "../../shared/model/json.ts";

export type Path = (string | number)[];

/** `target` is a kind, or `WorkerPool/POOL`. `path` is below the object's `spec`. */
export type Setting = {
  target: string;
  path: Path;
  value: unknown;
  /** A flag, or a file with its field. */
  origin: string;
  /** If Trimtab refuses the value, it is left out with a note. No setting that restricts access is. */
  optional?: boolean;
};

export type Place = { subscriptionId?: string; resourceGroup?: string; location?: string };

/** What one `--from` document gives. */
export type Source = {
  file: string;
  place: Place;
  settings: Setting[];
  /** The settings that choose the virtual network. They count together, or not at all. */
  network: Setting[];
  /** The short names of its worker pools. Undefined if it is not the sort of document that lists them. */
  pools?: string[];
  /** What could not be carried over. */
  notes: string[];
};

export const masterProfile: Path = ["apiModel", "properties", "masterProfile"];
export const linuxProfile: Path = ["apiModel", "properties", "linuxProfile"];
export const orchestratorProfile: Path = ["apiModel", "properties", "orchestratorProfile"];
export const kubernetesConfig: Path = [...orchestratorProfile, "kubernetesConfig"];

export function workerTarget(pool: string): string {
  return `WorkerPool/${pool}`;
}

export function fieldOf({ path }: Pick<Setting, "path">): string {
  return fieldPath(["spec", ...path]);
}

/** Later settings win, and `undefined` takes a field out. A field keeps the place that it was first given in. */
export function specFrom(settings: Setting[]): JsonObject {
  const spec: JsonObject = {};
  for (const { path, value } of settings) put(spec, path, structuredClone(value));
  return spec;
}

function put(object: JsonObject, [key = "", ...rest]: Path, value: unknown): void {
  const old = Object.hasOwn(object, key) ? object[key] : undefined;
  const inner = isObject(old) ? old : {};
  if (rest.length > 0) put(inner, rest, value);
  const next = rest.length === 0 ? value : Object.keys(inner).length > 0 ? inner : undefined;
  if (next === undefined) delete object[key];
  // A tag may be named __proto__.
  else Object.defineProperty(object, key, { value: next, enumerable: true, writable: true, configurable: true });
}
