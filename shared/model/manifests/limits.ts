import { RequestError } from "../request-error.ts";

/** What one request, file or message may hold. */
export const limits = {
  bytes: 8 * 1024 * 1024,
  /** Objects, with every List opened. */
  documents: 20_000,
  /** Maps and lists inside each other. */
  depth: 100,
  /** Map entries and list items, counting those that YAML aliases repeat. */
  values: 1_000_000,
} as const;

export type Limit = keyof typeof limits;

export const pastLimit: Record<Limit, string> = {
  bytes: `the input is larger than ${limits.bytes / 1024 / 1024} MiB; split it`,
  documents: `the input holds more than ${limits.documents} documents; split it`,
  depth: `maps and lists are nested more than ${limits.depth} deep; flatten them`,
  values: `the input holds more than ${limits.values} values; split it`,
};

export function tooLarge(limit: Limit): RequestError {
  return new RequestError(413, pastLimit[limit]);
}

/** Also true of a value that holds itself. */
export function isTooDeep(value: unknown, room: number = limits.depth): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}
