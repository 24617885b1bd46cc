import { isObject, type JsonObject, textAt } from "../model/json.ts";
import { limits, tooLarge } from "../model/manifests/limits.ts";
import { RequestError } from "../model/request-error.ts";
import { listSetting, type Settings } from "../model/settings.ts";
import type { Warn } from "../telemetry/log.ts";
import { responseTo } from "./response.ts";
import { type AdmittedKinds, review } from "./review.ts";

/** As much of an HTTP request as the webhook reads. */
export type Call = { headers: { get: (name: string) => string | null }; arrayBuffer: () => Promise<ArrayBuffer> };

export type Answer = { status: number; headers?: Record<string, string>; jsonBody: JsonObject };

const apiVersion = "admission.k8s.io/v1";
const kind = "AdmissionReview";
const utf8 = new TextDecoder();

/** Answers 200 with any verdict. Any other status is a failed call, and the cluster's failure policy decides. */
export async function admit(call: Call, settings: Settings, warn: Warn, kinds: AdmittedKinds): Promise<Answer> {
  try {
    if (settings.TRIMTAB_ADMISSION_TOKENS) await authenticate(call, listSetting(settings.TRIMTAB_ADMISSION_TOKENS));
    const request = await readRequest(call);
    const response = responseTo(request, await review(request, settings, warn, kinds));
    return { status: 200, jsonBody: { apiVersion, kind, response } };
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const { status, code, message } = error;
    const headers = status === 401 ? { "WWW-Authenticate": "Bearer" } : undefined;
    return { status, headers, jsonBody: { error: { code, message, details: [] } } };
  }
}

async function authenticate(call: Call, tokens: string[]): Promise<void> {
  const { createHash, timingSafeEqual } = await import("node:crypto");
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const given = digest(/^Bearer +(\S+)$/i.exec(call.headers.get("authorization") ?? "")?.[1] ?? "");
  // A Key Vault reference that Azure could not resolve stays as its own text, which is no secret.
  const isUsable = !tokens.some((token) => token.startsWith("@Microsoft.KeyVault("));
  if (isUsable && tokens.some((token) => timingSafeEqual(digest(token), given))) return;
  throw new RequestError(401, "send one of TRIMTAB_ADMISSION_TOKENS as a bearer token");
}

// The API server wrote this JSON, so it needs none of the care that a person's file gets.
async function readRequest(call: Call): Promise<JsonObject> {
  if (Number(call.headers.get("content-length")) > limits.bytes) throw tooLarge("bytes");
  const bytes = await call.arrayBuffer();
  if (bytes.byteLength > limits.bytes) throw tooLarge("bytes");
  const body = parseJson(utf8.decode(bytes));
  if (!isObject(body) || body.apiVersion !== apiVersion || body.kind !== kind || !isObject(body.request)) {
    throw new RequestError(400, `the body must be an ${kind} of ${apiVersion} with a request, in JSON`);
  }
  if (!textAt(body.request, "uid")) throw new RequestError(400, "request.uid is required");
  return body.request;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
