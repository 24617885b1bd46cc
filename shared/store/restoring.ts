import { RequestError } from "../model/request-error.ts";
import type { GlobalPause } from "./records.ts";

export function isRestoring({ restore }: GlobalPause): boolean {
  return restore !== undefined && restore.received < restore.rows;
}

/** Half a store must not be acted on, and a request stored in it might be overwritten by the other half. */
export function refuseWhileRestoring(pause: GlobalPause): void {
  if (!isRestoring(pause)) return;
  throw new RequestError(503, "the store is being restored; if that has broken off, run trimtab restore again");
}
