import { RequestError } from "../request-error.ts";

/** What one request, file or message may hold. */
export const limits = {
  bytes: 8 * 1024 * 1024,
  lines: 1_000_000,
  /** Objects, with every List opened. */
  documents: 20_000,
  /** Maps and lists inside each other. */
  depth: 100,
  /** Map entries and list items, in JSON. */
  values: 500_000,
  /** The same in YAML, which takes twice the memory to read. What aliases repeat counts too. */
  yamlValues: 250_000,
  anchors: 50_000,
  /** The characters of one key or value. The API server takes no request that is larger. */
  scalar: 3 * 1024 * 1024,
} as const;

/** Text that an alias repeats counts by its length, or a few aliases would make gigabytes once written out. */
export const charactersPerValue = 32;

export type Limit = keyof typeof limits;

export const pastLimit: Record<Limit, string> = {
  bytes: `the input is larger than ${limits.bytes / 1024 / 1024} MiB; split it`,
  lines: `the input has more than ${limits.lines} lines; split it`,
  documents: `the input holds more than ${limits.documents} documents; split it`,
  depth: `maps and lists are nested more than ${limits.depth} deep; flatten them`,
  values: `the input holds more than ${limits.values} values; split it`,
  scalar: `a key or value is longer than ${limits.scalar} characters; shorten it`,
  yamlValues: `the input holds more than ${limits.yamlValues} values; split it, or give it as JSON`,
  anchors: `the input has more than ${limits.anchors} YAML anchors; split it`,
};

export const tooManyAliases = `aliases expand to more than ${limits.yamlValues} values; use fewer of them`;

export function tooLarge(limit: Limit): RequestError {
  return new RequestError(413, pastLimit[limit]);
}

/** Also true of a value that holds itself. */
export function isTooDeep(value: unknown, room: number = limits.depth): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}
