// What Trimtab has written for an object since it was last Ready. An edit can be replaced by another while it is half
// written, and Azure then holds values that are in neither the last good spec nor the current one.
import { armId } from "../arm/id.ts";
import type { Change } from "../model/change.ts";
import { nonEmpty, unique } from "../model/collections.ts";
import { digest } from "../model/digest.ts";

/** Beyond this many values the oldest are forgotten, and then count as someone else's changes. */
const maxKept = 500;

function keyOf(id: string, ...what: unknown[]): string {
  return digest(armId(id), ...what.map(comparable)).slice(0, 8);
}

/** Azure may return a list, such as a VM's identities, in another order and letter case than it was sent in. */
function comparable(value: unknown): unknown {
  return Array.isArray(value) ? value.map((item) => JSON.stringify(item ?? null).toLowerCase()).sort() : value;
}

export function writtenAfter(before: string[] | undefined, changes: Change[]): string[] | undefined {
  // A write that is planned may or may not land, so the values before it count too.
  const keys = changes.flatMap(({ action, id, fields }) => [
    ...(action === "update" ? [] : [keyOf(id)]),
    ...(action === "delete" ? [keyOf(id, action)] : []),
    ...fields.flatMap(({ path, from, to }) => [keyOf(id, path, from), keyOf(id, path, to)]),
  ]);
  return nonEmpty(unique([...(before ?? []), ...keys]).slice(-maxKept));
}

/** The part of a difference that Trimtab's own writes do not account for. */
export function notWritten(change: Change, written: ReadonlySet<string>): Change[] {
  const { action, id } = change;
  if (action !== "update") return written.has(keyOf(id)) ? [] : [change];
  // Trimtab does not repair a resource that it was deleting, so a difference in it is expected.
  if (written.has(keyOf(id, "delete"))) return [];
  const fields = change.fields.filter(
    ({ path, from }) => !written.has(keyOf(id, path, from)) && !(from === undefined && written.has(keyOf(id))),
  );
  return fields.length > 0 ? [{ ...change, fields }] : [];
}

/** The part of these differences in which Azure holds a value from Trimtab's own writes, or lacks what those deleted. */
export function leftByWrites(changes: Change[], written: ReadonlySet<string>): Change[] {
  return changes.flatMap((change) => {
    const { action, id } = change;
    if (action !== "update") return action === "create" && written.has(keyOf(id, "delete")) ? change : [];
    const fields = change.fields.filter(({ path, from }) => written.has(keyOf(id, path, from)));
    return fields.length > 0 ? { ...change, fields } : [];
  });
}
