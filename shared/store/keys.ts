import { storedKindNamed } from "../kinds/index.ts";
import type { ObjectRef } from "../model/contract.ts";

/** The member key of the object that a scope is named after. */
export const rootKey = "root";

/** Table keys allow few characters, and "~" separates their parts. */
export function isStorableName(name: unknown): name is string {
  return typeof name === "string" && /^[A-Za-z0-9][\w.-]{0,252}$/.test(name);
}

export function rootOf(ref: ObjectRef): ObjectRef {
  const { parent } = storedKindNamed(ref.kind).stored;
  return parent ? { kind: parent.kind, name: ref.parent ?? "" } : ref;
}

/** A scope's name is its partition key, such as `Cluster~shop`. */
export function scopeOf(ref: ObjectRef): string {
  const { kind, name } = rootOf(ref);
  return `${kind}~${name}`;
}

export function memberKeyOf(ref: ObjectRef): string {
  return ref.parent === undefined ? rootKey : `${ref.kind}~${ref.namespace}~${ref.name}`;
}

export function rootOfScope(scope: string): ObjectRef {
  const [kind = "", name = ""] = scope.split("~");
  return { kind, name };
}

export function labelOf({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace === undefined ? name : `${namespace}/${name}`}`;
}
