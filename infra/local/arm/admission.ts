import { randomUUID } from "node:crypto";
import type * as z from "zod";
import type { Cloud } from "./cloud.ts";
import { lastSegment, same } from "./ids.ts";
import { asJson, firstClash, isJson, type Json, without, withoutNulls } from "./json.ts";
import { checkReferences, touchNeighbours } from "./references.ts";
import { Refusal, refuse } from "./refusal.ts";
import { regions, zonesOf } from "./regions.ts";
import type { ReadOnly, ResourceType, Write } from "./resource-type.ts";
import { NETWORK_NAME } from "./schema.ts";
import { childrenOf, isNetwork, isPrivateDns } from "./view.ts";
import type { Body, Resource } from "./world.ts";

export type Proposal = Pick<Write, "id" | "before" | "sent" | "child" | "apiVersion" | "query"> & { body: Json };

function writableFields(object: Json, { readOnly = [], backReferences = {} }: ReadOnly): Json & { properties: Json } {
  const ignored = ["provisioningState", "resourceGuid", ...readOnly, ...Object.keys(backReferences)];
  return { ...without(object, ["id", "etag", "type"]), properties: without(asJson(object.properties), ignored) };
}

function checkName(name: string, pattern = NETWORK_NAME): void {
  if (!pattern.test(name)) refuse("InvalidResourceName", `The name "${name}" does not match ${pattern.source}.`);
}

function cleaned(id: string, sent: Json, type: ResourceType): Json {
  const body = writableFields(without(asJson(withoutNulls(sent)), ["name"]), type);
  for (const [list, fields] of Object.entries(type.children ?? {})) {
    const children = body.properties[list];
    if (!Array.isArray(children) || !children.every(isJson)) continue;
    for (const { name } of children) checkName(typeof name === "string" ? name : "");
    const [twin] = firstClash(children, ({ name }) => String(name)) ?? [];
    if (twin) refuse("InvalidRequestFormat", `Two of ${list} are named ${twin.name}.`);
    body.properties[list] = children.map((child) => ({
      ...writableFields(child, fields),
      id: `${id}/${list}/${child.name}`,
    }));
  }
  return body;
}

/** The name of the inline child that a path leads into, since an index means little to the caller. */
function childOn(path: PropertyKey[], body: Json): string {
  const [, list, index] = path;
  const child = typeof index === "number" ? childrenOf(body, String(list))[index] : undefined;
  return child?.id ? ` (${child.id})` : "";
}

function malformed(type: ResourceType, body: Json, issues: z.core.$ZodIssue[]): Refusal {
  const details = issues.map(({ path, message }) => ({
    code: "InvalidParameter",
    target: String(path.at(-1)),
    message: `${path.join(".")}${childOn(path, body)}: ${message}.`,
  }));
  const [first] = details;
  if (first && !isNetwork(type.type)) return new Refusal(400, first);
  return new Refusal(400, {
    code: "InvalidRequestFormat",
    message: `Cannot parse the request. ${first?.message}`,
    details,
  });
}

export function checkTags(tags: unknown): void {
  const entries = Object.entries(asJson(tags));
  if (entries.length > 50) refuse("TooManyTags", `A resource takes 50 tags, not ${entries.length}.`);
  const [twin] = firstClash(entries, ([name]) => name) ?? [];
  if (twin) refuse("DuplicateTagName", `Two tags differ only in the case of the name ${twin[0]}.`);
  for (const [name, value] of entries) {
    if (!/^[^<>%&\\?/]+$/.test(name)) refuse("InvalidTagNameCharacters", `The tag name "${name}" is not allowed.`);
    if (name.length > 512) refuse("InvalidTagNameLength", "A tag name has at most 512 characters.");
    if (typeof value !== "string") refuse("InvalidRequestContent", `The tag ${name} is not a string.`);
    if (same(value, "null")) refuse("InvalidTagValue", `The value of tag ${name} is reserved.`);
    if (value.length > 256) refuse("InvalidTagValueLength", `The value of tag ${name} is over 256 characters.`);
  }
}

export function checkZones(id: string, region: string, zones: string[] = [], before?: { zones?: string[] }): void {
  const offered = zonesOf(region);
  if (zones.length > 0 && offered.length === 0) {
    refuse("LocationNotSupportAvailabilityZones", `${id} names zones, and ${region} has none.`);
  }
  const unknown = zones.find((zone) => !offered.includes(zone));
  if (unknown !== undefined) refuse("InvalidAvailabilityZone", `${id} names zone "${unknown}", which ${region} lacks.`);
  if (before && zones.toSorted().join() !== (before.zones ?? []).toSorted().join()) {
    refuse("ResourceAvailabilityZonesCannotBeModified", `The zones of ${id} cannot be changed.`);
  }
}

function place({ id, body, before }: Write): void {
  if (body.location === undefined) return;
  body.location = body.location.toLowerCase().replaceAll(" ", "");
  const offered = isPrivateDns(id) ? ["global"] : regions;
  if (!offered.includes(body.location)) refuse("LocationNotAvailableForResourceType", `No region is ${body.location}.`);
  if (before && before.body.location !== body.location) {
    refuse("InvalidResourceLocation", `${id} already exists in ${before.body.location}.`, 409);
  }
  // Compute has its own refusal for a change of zone.
  checkZones(id, body.location, body.zones, before && isNetwork(before.type) ? before.body : undefined);
  if (body.zones?.length === 0) delete body.zones;
}

function parsed(type: ResourceType, id: string, sent: Json): Body {
  const body = cleaned(id, sent, type);
  const result = type.schema.safeParse(body);
  if (result.success) return result.data;
  if (result.error.issues.some(({ path }) => path[0] === "location")) {
    refuse("LocationRequired", "The location property is required.");
  }
  throw malformed(type, body, result.error.issues);
}

export function newResource(id: string, type: string, body: Body, cloud: Cloud): Resource {
  const identity = { id, type: type.toLowerCase(), guid: randomUUID(), sequence: cloud.world.next("resources") };
  return { ...identity, body, hidden: {}, claims: [], state: "Succeeded", provisioned: false, revision: 0 };
}

/** Turns a request's body into the resource to store, or refuses it. Nothing is stored here. */
export function admit(type: ResourceType, proposal: Proposal, cloud: Cloud): Resource {
  const { id, before } = proposal;
  checkName(lastSegment(id), type.namePattern);
  checkTags(proposal.body.tags);
  const write: Write = {
    ...proposal,
    body: parsed(type, id, proposal.body),
    hidden: { ...before?.hidden },
    claims: [],
  };
  place(write);
  checkReferences(type, write, cloud.world);
  type.admit?.(write, cloud);
  const { body, hidden, claims } = write;
  const base = before ?? newResource(id, type.type, body, cloud);
  return { ...base, body, hidden, claims, revision: base.revision + 1 };
}

/** Stores a resource that Azure writes by itself, such as the interface of a new instance. It is done at once. */
export function provision(type: ResourceType, id: string, sent: Json, cloud: Cloud, facts: Json = {}): Resource {
  const before = cloud.world.get(id);
  const hidden = { ...before?.hidden, ...facts };
  const write: Write = { id, before, sent, body: parsed(type, id, sent), hidden, claims: [] };
  type.admit?.(write, cloud);
  const { body, claims } = write;
  const base = before ?? newResource(id, type.type, body, cloud);
  const resource = { ...base, body, hidden, claims, provisioned: true, revision: base.revision + 1 };
  cloud.world.put(resource);
  touchNeighbours(before, resource, cloud.world);
  type.stored?.(resource, before, cloud);
  return resource;
}
