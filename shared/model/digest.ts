import { createHash } from "node:crypto";

/** 32 hex digits that stand for `parts`: short and plain enough for a table key or a session id. */
export function digest(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}
