// Combines the changes to one resource into one conditional ARM request.
import type { Write } from "../arm/azure.ts";
import { type ArmId, armId, lastSegment, parentOf, resourceOf } from "../arm/id.ts";
import { hasFailed } from "../arm/provisioning.ts";
import { settingsDigest } from "../arm/shared-etag.ts";
import { creatorTag, mergeTags, type Tags, tagValue } from "../arm/tags.ts";
import { resourceTypeOf } from "../arm/types/index.ts";
import { type Body, inlineChildren } from "../arm/types/resource-type.ts";
import { groupBy } from "../model/collections.ts";
import { listAt } from "../model/json.ts";
import type { DesiredResource, Owner, PlanContext } from "./controller.ts";
import { tagsAfter, withInitial } from "./diff.ts";
import type { Declaration, GraphNode } from "./nodes.ts";
import type { Snapshot } from "./snapshot.ts";

export const maxTags = 50;

export function markerOf(desired: DesiredResource, { identity }: Owner): Tags {
  const { untagged, hasMetadata } = resourceTypeOf(desired.id);
  // Azure is strict about the characters in a key of metadata.
  if (hasMetadata) return { trimtab: identity };
  const hasRoom = !untagged && Object.keys(withInitial(desired, desired.body).tags ?? {}).length < maxTags;
  return desired.marker ?? (hasRoom ? { [creatorTag]: identity } : {});
}

/** `nodes` all have the same target. */
export function writeOf(nodes: [GraphNode, ...GraphNode[]], { live, inventory }: PlanContext): Write {
  const [first] = nodes;
  const id = resourceOf(first.id);
  const current = live.get(id);
  if (nodes.some((node) => !node.desired && node.key === node.resource)) {
    return { method: "DELETE", id, ifMatch: current?.etag };
  }
  if (first.alone && first.desired) {
    const update = first.live && { ifMatch: first.live.etag ?? current?.etag, query: first.type.updateQuery };
    return { method: "PUT", id: first.id, body: childBody(first, first.next), ...update };
  }
  if (first.alone || first.type.write === "DELETE") return { method: "DELETE", id: first.id };
  const endpoint = nodes.find((node) => node.type.write === "endpoint");
  if (endpoint?.desired) {
    const child = endpoint.live ?? (first.desired && childBody(first, first.next)) ?? {};
    const body = endpoint.type.merge(endpoint.next ?? {}, child, endpoint.stale);
    return { method: "PUT", id: parentOf(endpoint.id) ?? id, body, ifMatch: current?.etag };
  }
  const body = bodyOf(id, nodes, live, ({ next }) => next);
  if (!current) return { method: "PUT", id, body };
  // Once its owner has seen the resource, the tag that proved its creation is not needed. Another scope leaves the tag,
  // since the owner may not have seen it yet.
  if (body.tags && inventory.owns(id) && !nodes.some(setsMarker)) body.tags = mergeTags(body.tags, {}, [creatorTag]);
  const patches = resourceTypeOf(id).write === "PATCH" && !nodes.some(isRecreation);
  if (patches) return { method: "PATCH", id, body, ifMatch: current.etag };
  const put: Write = { method: "PUT", id, body, ifMatch: current.etag ?? "*" };
  return first.type.sharesEtag?.(first.desired?.body ?? {}, current)
    ? { ...put, settings: settingsDigest(current) }
    : put;
}

/** The resources that these declarations would create, including those that still have to wait for something. */
export function creationsOf(declarations: Declaration[], live: Snapshot): Map<ArmId, Body> {
  const missing = declarations.filter(
    ({ change, resource, type }) => change && !live.get(resource) && type.write !== "endpoint",
  );
  const creations = new Map<ArmId, Body>();
  for (const [key, nodes] of groupBy(missing, ({ resource }) => resource)) {
    const id = nodes.find((node) => node.key === key)?.id;
    if (id)
      creations.set(key, { ...bodyOf(id, nodes, live, ({ desired }) => desired.body), id, name: lastSegment(id) });
  }
  return creations;
}

function setsMarker(node: GraphNode): boolean {
  return node.key === node.resource && (isRecreation(node) || Boolean(tagValue(node.desired?.body?.tags, creatorTag)));
}

function isRecreation({ desired, live }: GraphNode): boolean {
  return desired?.recreate === true && hasFailed(live);
}

function childBody({ id, type, desired, live, stale }: Declaration, wanted: Body | undefined): Body {
  if (live) return type.merge(wanted ?? {}, live, stale);
  return type.writable({ ...withInitial(desired, wanted), name: lastSegment(id) });
}

/**
 * The body of the resource after `nodes` are written. Existing children keep their position and new ones go last.
 * `movesLast` picks changed children that also go last.
 */
export function bodyOf(
  id: string,
  nodes: GraphNode[],
  live: Snapshot,
  wantedOf: (node: Declaration) => Body | undefined,
  movesLast: (node: Declaration) => boolean = () => false,
): Body {
  const [type, current] = [resourceTypeOf(id), live.get(id)];
  const edits = new Map<ArmId, GraphNode>();
  for (const node of nodes) if (!edits.has(node.key)) edits.set(node.key, node);
  const own = nodes.filter((node): node is Declaration => node.desired !== undefined && node.key === node.resource);
  const body = ownBody(own, current ?? {}, wantedOf) ?? type.writable(current ?? {});

  // Every list of children is sent, because reports differ on whether ARM keeps or empties a list that is left out.
  for (const [list, childType] of inlineChildren(type)) {
    const declared = [...edits.values()].filter(
      (node): node is Declaration => node.desired !== undefined && node.type === childType,
    );
    const last = new Set(declared.filter((node) => !node.live || movesLast(node)));
    const staying = listAt<Body>(current, "properties", list).flatMap((child) => {
      const edit = edits.get(armId(`${id}/${list}/${child.name}`));
      if (!edit) return childType.writable(child);
      return edit.desired && !last.has(edit) ? childBody(edit, wantedOf(edit)) : [];
    });
    const children = [...staying, ...[...last].map((node) => childBody(node, wantedOf(node)))];
    body.properties = { ...body.properties, [list]: children };
  }
  return type.complete?.(body) ?? body;
}

/** The resource's own fields, merged from every owner that declares it. */
function ownBody(
  own: Declaration[],
  current: Body,
  wantedOf: (node: Declaration) => Body | undefined,
): Body | undefined {
  const [first] = own;
  if (!first) return undefined;
  const { type, desired, owner, live } = first;
  if (!live || isRecreation(first)) {
    const body = withInitial(desired, wantedOf(first));
    const marker = markerOf(desired, owner);
    if (type.hasMetadata) return { ...body, properties: { ...body.properties, metadata: marker } };
    const tags = { ...tagsAfter(body, current, first.stale), ...marker };
    return Object.keys(tags).length > 0 ? { ...body, tags } : { ...body };
  }
  return own.reduce((body, node) => {
    const wanted = wantedOf(node) ?? {};
    const tags = wanted.tags || body.tags ? tagsAfter(wanted, body, node.stale) : undefined;
    return { ...type.merge(wanted, type.write === "PATCH" ? current : body, node.stale), tags };
  }, current);
}
