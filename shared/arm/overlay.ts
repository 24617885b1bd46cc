// Lays what Trimtab wants over a resource as ARM sent it, so that everything else in it survives the write.
import { fieldPath } from "../model/cause.ts";
import type { FieldChange } from "../model/change.ts";
import { unique } from "../model/collections.ts";
import { isObject, type JsonObject, textAt } from "../model/json.ts";
import { sameText } from "./id.ts";

/** `changes` gains each difference. `null` removes a field. The items of a list are matched by name, id or text. */
export function overlay(live: unknown, wanted: unknown, changes: FieldChange[], path: string[] = []): unknown {
  if (wanted === undefined) return live;
  if (Array.isArray(wanted) && Array.isArray(live)) return overlayList(live, wanted, changes, path);
  if (isObject(wanted) && (isObject(live) || live === undefined)) {
    const merged: JsonObject = { ...live };
    for (const [name, inner] of Object.entries(wanted))
      merged[name] = overlay(merged[name], inner, changes, [...path, name]);
    return merged;
  }
  const to = wanted ?? undefined;
  if (typeof to === "string" && typeof live === "string" ? sameText(live, to) : (live ?? undefined) === to) return live;
  changes.push({ path: fieldPath(path.filter((name) => name !== "properties")), from: live, to });
  return to;
}

function overlayList(live: unknown[], wanted: unknown[], changes: FieldChange[], path: string[]): unknown[] {
  const merged = [...live];
  for (const item of wanted) {
    const key = textAt(item, "name") ?? textAt(item, "id") ?? String(item);
    const at = live.findIndex((other) =>
      [textAt(other, "name"), textAt(other, "id"), String(other)].some((text) => sameText(text, key)),
    );
    merged[at < 0 ? merged.length : at] = overlay(live[at], item, changes, [...path, key]);
  }
  return merged;
}

/** Whether two lists of text hold the same, in any order and any case. */
export function sameSet(a: unknown[], b: unknown[]): boolean {
  const spell = (list: unknown[]): string =>
    unique(list.map((item) => String(item).toLowerCase()))
      .sort()
      .join("\n");
  return spell(a) === spell(b);
}
