import { type Cause, type Findings, notSupported, quoted, required, type Verdict } from "../model/cause.ts";
import type { JsonObject } from "../model/json.ts";
import { didYouMean } from "../model/near-miss.ts";
import { kindOf, kinds } from "./index.ts";
import type { ValidateOptions } from "./kind.ts";
import { type Checks, verdictOf } from "./verdict.ts";

/** The one set of checks behind the library, the linter, the API and the admission webhook. */
export function validate(object: unknown, options: ValidateOptions = {}): Verdict {
  return verdictOf(kindOf(object) ?? noKind, object, options);
}

const noKind: Checks = { check: (object: JsonObject): Findings => ({ causes: [unknownKind(object)], warnings: [] }) };

function unknownKind(object: JsonObject): Cause {
  const names = kinds.filter((kind) => !kind.recognises).map((kind) => kind.name);
  if (typeof object.kind !== "string") return required("kind", `is required; use one of: ${names.join(", ")}`);
  const named = kinds.find((kind) => kind.name === object.kind);
  if (named) {
    return notSupported("apiVersion", `${quoted(object.apiVersion)} is not supported; use ${named.apiVersion}`);
  }
  const wayOut = didYouMean(object.kind, names) ?? `use one of: ${names.join(", ")}`;
  return notSupported("kind", `${quoted(object.kind)} is not a kind that Trimtab knows; ${wayOut}`);
}
