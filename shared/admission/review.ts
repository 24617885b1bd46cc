import type { Kind } from "../kinds/kind.ts";
import { verdictOf } from "../kinds/verdict.ts";
import type { Verdict } from "../model/cause.ts";
import { isObject, type JsonObject, sameJson, textAt, valueAt } from "../model/json.ts";
import { isTooDeep } from "../model/manifests/limits.ts";
import { isOn, type Settings } from "../model/settings.ts";
import { optionsFromSettings } from "../service/validation/options.ts";
import type { Warn } from "../telemetry/log.ts";

/** The kinds that the webhook checks, by "APIVERSION KIND". Each is loaded on first use. */
export type AdmittedKinds = ReadonlyMap<string, () => Promise<Kind>>;

const untouched: Verdict = { allowed: true, causes: [], warnings: [] };

/** The verdict on the `request` of an AdmissionReview. */
export async function review(
  request: JsonObject,
  settings: Settings,
  warn: Warn,
  admitted: AdmittedKinds,
): Promise<Verdict> {
  if ((request.operation !== "CREATE" && request.operation !== "UPDATE") || request.subResource) return untouched;
  const type = typeOf(request);
  const { object } = request;
  const oldObject = request.operation === "UPDATE" ? (request.oldObject ?? undefined) : undefined;
  const load = admitted.get(`${type.apiVersion} ${type.kind}`);
  const power = type.kind === "Service" ? powerOver(object, settings) : "refuse";
  if (!load || power === "none" || isHarmless(object, oldObject, type.kind)) return untouched;
  const strict = isOn(settings.TRIMTAB_ADMISSION_STRICT);
  const { ignoreUpgrading, runtimeClasses } = await optionsFromSettings(settings, [object], warn);
  const verdict = verdictOf(await load(), object, { ignoreUpgrading, runtimeClasses, oldObject, strict });
  return power === "refuse" ? verdict : { ...untouched, warnings: [...verdict.causes, ...verdict.warnings] };
}

export function typeOf(request: JsonObject): { apiVersion: string; kind: string } {
  const [group, version, kind] = ["group", "version", "kind"].map((key) => textAt(request, "kind", key));
  return {
    apiVersion: textAt(request, "object", "apiVersion") ?? [group, version].filter(Boolean).join("/"),
    kind: textAt(request, "object", "kind") ?? kind ?? "",
  };
}

function powerOver(object: unknown, settings: Settings): "refuse" | "advise" | "none" {
  if (textAt(object, "spec", "type") !== "LoadBalancer") return "none";
  const balancerClass = textAt(object, "spec", "loadBalancerClass");
  if (balancerClass) return balancerClass === "trimtab/azure" ? "refuse" : "none";
  return isOn(settings.TRIMTAB_ADMISSION_CLASSLESS) ? "refuse" : "advise";
}

/** Refusing these would keep an invalid object from ever being deleted, or its controller from working. */
function isHarmless(object: unknown, oldObject: unknown, kind: string): boolean {
  if (!isObject(object) || !isObject(oldObject) || isTooDeep(object) || isTooDeep(oldObject)) return false;
  const same = (...path: string[]): boolean =>
    sameJson(valueAt(object, ...path) ?? {}, valueAt(oldObject, ...path) ?? {});
  if (kind === "Service") return same("spec") && same("metadata", "annotations");
  const [now, before] = [finalizersOf(object), finalizersOf(oldObject)];
  const removesOnly = now.size < before.size && [...now].every((finalizer) => before.has(finalizer));
  return removesOnly && sameJson(apartFromFinalizers(object), apartFromFinalizers(oldObject));
}

function finalizersOf(object: JsonObject): Set<unknown> {
  const finalizers = valueAt(object, "metadata", "finalizers");
  return new Set(Array.isArray(finalizers) ? finalizers : []);
}

/** Leaves out what the API server moves by itself, too. */
function apartFromFinalizers({ status: _status, metadata, ...rest }: JsonObject): JsonObject {
  const moved = { finalizers: null, managedFields: null, resourceVersion: null, generation: null };
  return { ...rest, metadata: { ...(isObject(metadata) ? metadata : {}), ...moved } };
}
