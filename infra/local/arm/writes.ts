import { admit, checkTags, type Proposal } from "./admission.ts";
import type { Call } from "./call.ts";
import { jsonBody, type Reply } from "./http.ts";
import { collectionOf, GROUP_TYPE, lastSegment, same } from "./ids.ts";
import { asJson, type Json, merged } from "./json.ts";
import type { Operation, OperationRequest } from "./operations.ts";
import { checkPolicies } from "./policy/deny.ts";
import { pollingHeaders } from "./polling.ts";
import { etagHeader, existing } from "./reads.ts";
import { touchNeighbours } from "./references.ts";
import { Refusal, refuse, refuseForNow } from "./refusal.ts";
import type { Action, ResourceType } from "./resource-type.ts";
import { typeOf } from "./types.ts";
import { childNamed, childrenOf, etagOf, isNetwork, isPrivateDns, viewOf } from "./view.ts";
import type { Resource } from "./world.ts";

function checkPreconditions(
  { headers, address, path, cloud }: Call,
  resource: Resource | undefined,
  exists: boolean,
): void {
  const etag = resource && etagOf(resource);
  const wanted = headers["if-match"];
  const mismatch = wanted !== undefined && (wanted === "*" ? !exists : wanted !== etag);
  const onlyIfNew = headers["if-none-match"] === "*" && (cloud.settings.honourIfNoneMatch || !isNetwork(address.type));
  if (!mismatch && !(onlyIfNew && exists)) return;
  const message = mismatch ? `The etag ${wanted} in If-Match is not that of ${path}.` : `${path} already exists.`;
  if (!isNetwork(address.type)) throw new Refusal(412, { code: "PreconditionFailed", message });
  const details = [{ code: "PreconditionFailedEtagMismatch", message }];
  throw new Refusal(412, { code: "PreconditionFailed", message: "Precondition failed.", details });
}

function checkNotBusy({ operations }: Call, resource: Resource | undefined, mayOvertake = true): void {
  const running = resource && operations.runningOn(resource.id);
  if (!running) return;
  const { whenBusy } = typeOf(resource);
  if (whenBusy === "overtake" && mayOvertake && resource.state !== "Deleting") return;
  const message = `Operation ${running.id} is still running on ${resource.id}.`;
  if (!isNetwork(resource.type)) refuse("Conflict", message, 409);
  if (whenBusy === "conflict") refuse("AnotherOperationInProgress", message, 409);
  refuseForNow("RetryableErrorDueToAnotherOperation", message);
}

function operationFor(call: Call, verb: Operation["verb"], resource: Resource, before?: Resource): OperationRequest {
  const { method, path, principal, mishap } = call;
  return { verb, method, path, principal, mishap, resource, before };
}

/** Stores an admitted write and starts its operation. Gives the headers to follow it by. */
function store(call: Call, type: ResourceType, proposal: Proposal): Record<string, string> {
  const { cloud, operations } = call;
  const { before } = proposal;
  const state = before || isNetwork(type.type) ? "Updating" : "Creating";
  const apiVersion = call.query.get("api-version") ?? undefined;
  const isIgnored = before && call.mishap?.effect.type === "ignoreWrite";
  const resource: Resource = {
    ...(isIgnored ? before : admit(type, { ...proposal, apiVersion, query: call.query }, cloud)),
    state,
  };
  cloud.world.put(resource);
  touchNeighbours(before, resource, cloud.world);
  type.stored?.(resource, before, cloud);
  const operation = operationFor(call, call.method === "DELETE" ? "Delete" : "Write", resource, before);
  if (!type.isSynchronous?.(before, cloud)) return pollingHeaders(operations.start(operation), call);
  operations.runNow(operation);
  return {};
}

/** A new resource takes the case of its own name from the request, and the rest from what is there already. */
function canonicalId({ address, cloud, path }: Call, type: ResourceType): string {
  const scope = cloud.world.get(address.scope)?.id ?? address.scope;
  if (address.type === GROUP_TYPE) return `${scope}/resourceGroups/${address.name}`;
  if (isPrivateDns(type.type))
    return path.replace(/(?<=\/resourceGroups\/)[^/]+|[^/]+$/gi, (name) => name.toLowerCase());
  return type.type.split("/").length === 2 ? `${scope}/providers/${type.type}/${address.name}` : path;
}

export function putResource(call: Call, type: ResourceType, body = jsonBody(call)): Reply {
  const before = call.cloud.world.get(call.path);
  checkPolicies(call.path, type.type, body, call.cloud.settings);
  type.authorize?.(call, body);
  checkPreconditions(call, before, before !== undefined);
  checkNotBusy(call, before);
  const id = before?.id ?? canonicalId(call, type);
  const whole = before && type.complete ? type.complete(body, before) : body;
  const polling = store(call, type, { id, before, body: whole, sent: jsonBody(call) });
  if (isPrivateDns(id) && polling.location) return { status: 202, headers: polling, body: {} };
  const resource = existing(call, id);
  const headers = { ...polling, ...(!isNetwork(type.type) && etagHeader(resource)) };
  return { status: before ? 200 : (type.createdStatus ?? 201), headers, body: viewOf(resource, call.cloud) };
}

export function setTags(call: Call, resource: Resource, tags: unknown): Resource {
  checkPolicies(resource.id, resource.type, { ...resource.body, tags }, call.cloud.settings);
  checkPreconditions(call, resource, true);
  checkNotBusy(call, resource, false);
  checkTags(tags);
  call.cloud.world.update(resource.id, { body: { ...resource.body, tags: asJson(tags) as Record<string, string> } });
  call.operations.record({ ...operationFor(call, "Write", resource), path: resource.id });
  return existing(call, resource.id);
}

/** The network provider patches tags and nothing else. The others merge the body, but replace tags as a whole. */
export function patchResource(call: Call, type: ResourceType): Reply {
  const resource = existing(call, call.path);
  const patch = jsonBody(call);
  const tags = patch.tags ?? resource.body.tags;
  if (isNetwork(type.type)) return { status: 200, body: viewOf(setTags(call, resource, patch.tags), call.cloud) };
  return putResource(call, type, { ...asJson(merged(resource.body, patch)), tags });
}

export function deleteResource(call: Call, type: ResourceType): Reply {
  const { cloud, operations } = call;
  const resource = cloud.world.get(call.path);
  if (!resource) return { status: 204 };
  checkPreconditions(call, resource, true);
  const running = operations.runningOn(resource.id);
  if (running && resource.state === "Deleting") return { status: 202, headers: pollingHeaders(running, call) };
  // Compute lets a deletion cut any operation short.
  if (isNetwork(type.type)) checkNotBusy(call, resource);
  type.admitDelete?.(resource, cloud);
  cloud.world.update(resource.id, { state: "Deleting" });
  const operation = operationFor(call, "Delete", resource, resource);
  const mayBeImmediate = (!isNetwork(type.type) || isPrivateDns(type.type)) && resource.type !== GROUP_TYPE;
  const isImmediate = mayBeImmediate && type.isSynchronous?.(resource, cloud);
  if (!isImmediate) return { status: 202, headers: pollingHeaders(operations.start(operation), call) };
  operations.runNow(operation);
  return { status: 200 };
}

/** A write to an inline child's own address, which is a write of its parent. */
export function writeChild(call: Call, parent: Resource, list: string): Reply {
  const name = lastSegment(call.path);
  const old = childNamed(parent.body, list, name);
  const sent = call.method === "PUT" ? jsonBody(call) : undefined;
  if (!sent && !old) return { status: 204 };
  if (sent) checkPolicies(call.path, parent.type, { properties: { [list]: [{ ...sent, name }] } }, call.cloud.settings);
  checkPreconditions(call, parent, old !== undefined);
  checkNotBusy(call, parent);
  const replacement: Json[] = sent ? [{ ...sent, name: old?.name ?? name }] : [];
  const others = childrenOf(parent.body, list);
  const children = old
    ? others.flatMap((child) => (same(`${child.name}`, name) ? replacement : [child]))
    : [...others, ...replacement];
  const body = { ...parent.body, properties: { ...parent.body.properties, [list]: children } };
  const headers = store(call, typeOf(parent), {
    id: parent.id,
    before: parent,
    body,
    sent: sent ?? {},
    child: { list, name },
  });
  if (!sent) return { status: 202, headers };
  return {
    status: old ? 200 : 201,
    headers,
    body: childNamed(viewOf(existing(call, parent.id), call.cloud), list, name),
  };
}

export function runAction(call: Call, action: Action): Reply {
  const resource = existing(call, collectionOf(call.path));
  const input = call.text ? jsonBody(call) : {};
  checkNotBusy(call, resource, false);
  action.admit?.(resource, input, call.cloud);
  const operation = call.operations.start({ ...operationFor(call, "Action", resource), input });
  return { status: 202, headers: pollingHeaders(operation, call) };
}
