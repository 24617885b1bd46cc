// An object that was stored in format 1 is legacy until its next edit. It keeps the meaning that it had then, even
// where today's checks would refuse it, so that an upgrade alone changes no address, image or traffic.

// A symbol survives a spread, is left out of JSON, and cannot be sent by a caller.
const mark = Symbol("legacy");

export function asLegacy<T extends object>(object: T): T {
  return { ...object, [mark]: true };
}

export function isLegacy(object: unknown): boolean {
  return typeof object === "object" && object !== null && mark in object;
}
