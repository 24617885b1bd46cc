import type { Call } from "./call.ts";
import type { Reply } from "./http.ts";
import { groupOf, subscriptionOf } from "./ids.ts";
import type { Operation } from "./operations.ts";
import { refuse } from "./refusal.ts";
import { typeNamed } from "./types.ts";
import { isNetwork, isPrivateDns, viewOf } from "./view.ts";

// Disks have a service of their own, whose operations take another right to read.
const DISK = "microsoft.compute/disks";

function retryAfter({ cloud }: Call): Record<string, string> {
  return { "retry-after": String(Math.floor(cloud.settings.operationMs / 1000)) };
}

function signatureOf({ id }: Operation): string {
  return id.slice(0, 8);
}

/** The headers that tell a caller where to follow an operation. */
export function pollingHeaders(operation: Operation, call: Call): Record<string, string> {
  const { id, resourceId, type, verb } = operation;
  const provider = typeNamed(type)?.type.split("/")[0];
  const region = call.cloud.world.get(resourceId)?.body.location ?? "global";
  const base = `${call.cloud.url}${subscriptionOf(resourceId)}/providers/${provider}/locations/${region}`;
  const query = new URLSearchParams({ "api-version": call.query.get("api-version") ?? "", h: signatureOf(operation) });
  if (isPrivateDns(type)) {
    const at = (list: string): string =>
      `${call.cloud.url}${groupOf(resourceId)}/providers/${provider}/privateDnsOperation${list}/${id}?${query}`;
    return { "azure-asyncoperation": at("Statuses"), location: at("Results"), ...retryAfter(call) };
  }
  if (type === DISK) {
    const url = `${base}/DiskOperations/${id}?${query}`;
    return { "azure-asyncoperation": url, location: `${url}&monitor=true`, ...retryAfter(call) };
  }
  return {
    "azure-asyncoperation": `${base}/operations/${id}?${query}`,
    ...(verb !== "Write" && { location: `${base}/operationResults/${id}?${query}` }),
    ...retryAfter(call),
  };
}

function polled({ address, operations, query }: Call): Operation {
  const operation = operations.get(address.name ?? "");
  // Azure signs its poll addresses, so one that has lost part of its query is no good.
  if (!operation || query.get("h") !== signatureOf(operation)) refuse("NotFound", "There is no such operation.", 404);
  return operation;
}

export function operationStatus(call: Call): Reply {
  if (call.query.has("monitor")) return operationResult(call);
  const operation = polled(call);
  const { id, type, status, error, startedAt, endedAt } = operation;
  const written = type === DISK && status === "Succeeded" ? call.cloud.world.get(operation.resourceId) : undefined;
  const output = written ? viewOf(written, call.cloud) : operation.output;
  const times = { startTime: new Date(startedAt), endTime: endedAt && new Date(endedAt), name: id };
  return {
    status: 200,
    headers: status === "InProgress" ? retryAfter(call) : {},
    body: { status, error, ...(!isNetwork(type) && times), ...(output && { properties: { output } }) },
  };
}

export function operationResult(call: Call): Reply {
  const operation = polled(call);
  const { status, error, output } = operation;
  if (status === "InProgress") return { status: 202, headers: pollingHeaders(operation, call) };
  return error ? { status: status === "Canceled" ? 409 : 400, body: { error } } : { status: 200, body: output };
}
