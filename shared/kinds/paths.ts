import type { ObjectRef } from "../model/contract.ts";
import { storedKindNamed } from "./index.ts";

/** Where the objects of a kind are listed, below `/api`. */
export function listPath(kindName: string, parentName = ""): string {
  const { plural, parent } = storedKindNamed(kindName).stored;
  return parent ? `${objectPath({ kind: parent.kind, name: parentName })}/${plural}` : `/v1/${plural}`;
}

export function objectPath({ kind, name, namespace, parent }: ObjectRef): string {
  const names = namespace === undefined ? [name] : [namespace, name];
  return [listPath(kind, parent), ...names.map(encodeURIComponent)].join("/");
}
