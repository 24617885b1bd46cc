import * as z from "zod";
import type { JsonObject } from "../model/json.ts";
import type { Kind } from "./kind.ts";

/** A JSON Schema for each kind that has a schema, by file name. Draft 7 is what every editor reads. */
export function jsonSchemas(kinds: readonly Kind[]): Map<string, JsonObject> {
  return new Map(
    kinds.flatMap(({ name, schema }): [string, JsonObject][] => {
      if (!schema) return [];
      const generated = z.toJSONSchema(schema(), { target: "draft-7", io: "input", unrepresentable: "any" });
      return [[`${name.toLowerCase()}.json`, { title: name, ...generated }]];
    }),
  );
}
