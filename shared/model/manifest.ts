import * as z from "zod";
import { type Cause, fieldPath, invalid, notSupported, quoted } from "./cause.ts";
import { isObject, type JsonObject, textAt, valueAt } from "./json.ts";
import { didYouMean } from "./near-miss.ts";

export type Metadata = {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
};

/** An object that has passed its kind's checks. */
export type Manifest<Spec = JsonObject> = { apiVersion: string; kind: string; metadata: Metadata; spec: Spec };

export const apiVersion = "trimtab/v1";
export const clusterAnnotation = "trimtab/cluster";
export const driftAnnotation = "trimtab/drift";
export const deletionAnnotation = "trimtab/deletion";

const policyChoices: Record<string, string[]> = {
  [driftAnnotation]: ["repair", "report"],
  [deletionAnnotation]: ["delete", "orphan", "protect"],
};

export function annotationOf(object: unknown, name: string): string | undefined {
  return textAt(object, "metadata", "annotations", name);
}

export function annotationField(name: string): string {
  return fieldPath(["metadata", "annotations", name]);
}

/** The schema of a `trimtab/v1` kind. It accepts what the API adds, so that `get -o yaml` can be applied again. */
export function ownKindSchema<Spec>(kind: string, spec: z.ZodType<Spec>): z.ZodType<Manifest<Spec>> {
  const textMap = z.record(z.string(), z.string()).optional();
  const name = z
    .string()
    .regex(
      /^[A-Za-z0-9]([\w.-]{0,251}\w)?$/,
      "use 1 to 253 letters, digits and _ . -, starting with a letter or digit and not ending in . or -",
    );
  return z.strictObject({
    apiVersion: z.literal(apiVersion),
    kind: z.literal(kind),
    metadata: z.strictObject({
      name,
      uid: z.string().optional(),
      resourceVersion: z.string().optional(),
      generation: z.number().optional(),
      creationTimestamp: z.string().nullish(),
      deletionTimestamp: z.string().optional(),
      labels: textMap,
      annotations: textMap,
    }),
    spec,
    status: z.unknown().optional(),
  });
}

/** A mistyped `trimtab/` annotation is refused: `trimtab/deletoin: protect` must not pass for protection. */
export function policyCauses(object: unknown, ownAnnotations: readonly string[] = []): Cause[] {
  const annotations = valueAt(object, "metadata", "annotations");
  if (!isObject(annotations)) return [];
  const known = [clusterAnnotation, driftAnnotation, deletionAnnotation, ...ownAnnotations];
  return Object.entries(annotations).flatMap(([name, value]): Cause[] => {
    if (!name.startsWith("trimtab/")) return [];
    if (!known.includes(name)) {
      const remedy = didYouMean(name, known) ?? `use one of: ${known.join(", ")}`;
      return [invalid(annotationField(name), `unknown annotation; ${remedy}`)];
    }
    const choices = policyChoices[name];
    if (!choices || typeof value !== "string" || choices.includes(value)) return [];
    return [
      notSupported(annotationField(name), `${quoted(value)} is not supported; use one of: ${choices.join(", ")}`),
    ];
  });
}
