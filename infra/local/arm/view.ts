import type { Cloud } from "./cloud.ts";
import { lastSegment, same } from "./ids.ts";
import { asJson, asList, type Json } from "./json.ts";
import type { ReadOnly } from "./resource-type.ts";
import { typeOf } from "./types.ts";
import type { Body, Resource, World } from "./world.ts";

export function isNetwork(type: string): boolean {
  return type.toLowerCase().startsWith("microsoft.network/");
}

export function isPrivateDns(typeOrId: string): boolean {
  return /microsoft\.network\/privatednszones/i.test(typeOrId);
}

export function etagOf({ type, guid, revision, hidden }: Resource): string | undefined {
  if (isPrivateDns(type)) {
    const etag = `${revision.toString(16).padStart(8, "0")}${guid.slice(8)}`;
    return type.endsWith("links") ? `"${etag}"` : etag;
  }
  if (isNetwork(type) || type.endsWith("/networkinterfaces"))
    return `W/"${revision.toString(16).padStart(8, "0")}${guid.slice(8)}"`;
  // That of a scale set or an instance moves only when its content does.
  if (type.startsWith("microsoft.compute/virtualmachinescalesets")) return `"${hidden.version ?? 1}"`;
  return type === "microsoft.compute/virtualmachines" ? `"${revision}"` : undefined;
}

export function childrenOf(body: Json, list: string): Json[] {
  return asList(asJson(body.properties)[list]).map(asJson);
}

export function childNamed(body: Json, list: string, name: string): Json | undefined {
  return childrenOf(body, list).find((child) => same(String(child.name), name));
}

function backReferencesTo(id: string, { backReferences = {} }: ReadOnly, world: World): Json {
  const fields: Json = {};
  for (const [field, pattern] of Object.entries(backReferences)) {
    const holders = world.holdersOf(id, pattern);
    if (holders.length > 0) fields[field] = holders.map((holder) => ({ id: holder }));
  }
  return fields;
}

/** A resource as ARM returns it. */
export function viewOf(resource: Resource, cloud: Cloud, query?: URLSearchParams): Body {
  const { id, body, state: provisioningState } = resource;
  const type = typeOf(resource);
  const etag = etagOf(resource);
  const properties: Json = {
    provisioningState,
    ...(isNetwork(type.type) && !isPrivateDns(type.type) && { resourceGuid: resource.guid }),
    ...body.properties,
    ...backReferencesTo(id, type, cloud.world),
  };
  for (const [list, fields] of Object.entries(type.children ?? {})) {
    if (!(list in properties)) continue;
    properties[list] = childrenOf(body, list).map((child) => ({
      ...child,
      etag,
      type: `${type.type}/${list}`,
      properties: {
        provisioningState,
        ...asJson(child.properties),
        ...backReferencesTo(String(child.id), fields, cloud.world),
      },
    }));
  }
  const view = { name: lastSegment(id), id, etag, type: type.type, ...body, properties };
  type.present?.(view, resource, cloud, query);
  return view;
}
