import { collectionOf, isWithin, lastSegment, NIC_CONFIGURATION, parseAddress, same, topLevelOf } from "./ids.ts";
import { refuse, refuseForNow } from "./refusal.ts";
import type { ResourceType, Write } from "./resource-type.ts";
import { typeNamed } from "./types.ts";
import { childNamed, childrenOf, isNetwork } from "./view.ts";
import { type Reference, type Resource, referencesIn, referencesOf, type World } from "./world.ts";

/** These reach across regions, check their own targets, and do not keep them from being deleted. */
const LOOSE_HOLDER = /\/(virtualNetworkPeerings|virtualNetworkLinks)\/[^/]+$/i;

export function childListNamed(type: ResourceType | undefined, name: string): string | undefined {
  return Object.keys(type?.children ?? {}).find((list) => same(list, name));
}

/** The resource that an id names, or that holds the inline child it names. */
function resolve(id: string, world: World): Resource | undefined {
  const resource = world.get(topLevelOf(id));
  if (!resource || same(resource.id, id)) return resource;
  const list = childListNamed(typeNamed(resource.type), lastSegment(collectionOf(id)));
  return list && childNamed(resource.body, list, lastSegment(id)) ? resource : undefined;
}

function isSimulated(id: string): boolean {
  return typeNamed(parseAddress(topLevelOf(id))?.type ?? "") !== undefined;
}

function outwardReferences(resource: Resource): Reference[] {
  return referencesOf(resource).filter(({ target }) => !isWithin(target, resource.id) && isSimulated(target));
}

function refuseDangling(type: ResourceType, { holder, target }: Reference): never {
  const message = `Resource ${target} referenced by resource ${holder} was not found, or is in another region.`;
  return isNetwork(type.type) ? refuse("InvalidResourceReference", message) : refuse("NotFound", message, 404);
}

export function checkReferences(type: ResourceType, write: Write, world: World): void {
  const children = Object.keys(type.children ?? {}).flatMap((list) => childrenOf(write.body, list));
  const own = new Set(children.map(({ id }) => String(id).toLowerCase()));
  for (const reference of referencesIn(write.body, write.id)) {
    const { holder, target } = reference;
    if (own.has(target.toLowerCase()) || LOOSE_HOLDER.test(holder)) continue;
    if (isWithin(target, write.id)) refuseDangling(type, reference);
    // A pool lists its interfaces, which join and leave from their own side.
    if (!isSimulated(target) || NIC_CONFIGURATION.test(target)) continue;
    const found = resolve(target, world);
    if (!found || found.body.location !== write.body.location) refuseDangling(type, reference);
    if (found.state === "Succeeded") continue;
    const message = `Resource ${target} used by resource ${holder} is in ${found.state} state, not Succeeded.`;
    if (found.state === "Failed") refuse("ReferencedResourceNotProvisioned", message);
    refuseForNow("ReferencedResourceNotProvisioned", message);
  }
}

/** Whether an earlier version of a resource could be put back: what it referred to and claimed is still there for it. */
export function isRestorable(resource: Resource, world: World): boolean {
  return (
    outwardReferences(resource).every(({ target }) => resolve(target, world)) &&
    resource.claims.every((claim) => same(world.claimant(claim) ?? resource.id, resource.id))
  );
}

/** Attaching to a network resource, or letting go of one, moves its etag. */
export function touchNeighbours(before: Resource | undefined, after: Resource | undefined, world: World): void {
  const [was, is] = [before, after].map((resource) => {
    const references = resource ? outwardReferences(resource) : [];
    return new Map(references.map(({ holder, target }) => [`${holder} ${target}`.toLowerCase(), topLevelOf(target)]));
  }) as [Map<string, string>, Map<string, string>];
  const changed = [...was, ...is].filter(([link]) => was.has(link) !== is.has(link));
  for (const id of new Set(changed.map(([, target]) => target))) world.update(id);
}

export function refuseInUse(code: string, id: string, world: World): void {
  const user = world.holdersOf(id).find((holder) => !LOOSE_HOLDER.test(holder));
  if (user) refuse(code, `${id} is in use by ${user} and cannot be deleted.`);
}
