import type { FieldChange } from "../../model/change.ts";
import { textAt, valueAt } from "../../model/json.ts";
import { type Body, defineType, type ResourceType } from "./resource-type.ts";

/** A disk cannot shrink, so one that is larger than was asked for is left as it is. */
function growth(desired: Body, live: Body): FieldChange[] {
  const [from, to] = [live, desired].map((body) => Number(valueAt(body, "properties", "diskSizeGB")));
  return Number(to) > Number(from) ? [{ path: "diskSizeGB", from, to }] : [];
}

export const disk: ResourceType = defineType({
  noun: "disk",
  write: "PATCH",
  diff: growth,
  merge(desired: Body, live: Body): Body {
    const [change] = growth(desired, live);
    return change ? { properties: { diskSizeGB: change.to } } : {};
  },
  usedBy: (live: Body): string[] => [textAt(live, "managedBy") ?? []].flat(),
  uid: (live: Body): string | undefined => textAt(live, "properties", "uniqueId"),
});
