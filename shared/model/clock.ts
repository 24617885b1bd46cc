import { setTimeout as sleep } from "node:timers/promises";

export type Clock = { now: () => number; sleep: (ms: number) => Promise<void> };

export const systemClock: Clock = { now: Date.now, sleep };

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** `first` for attempt 1, twice that for attempt 2, and so on up to `most`. */
export function doubling(attempt: number, first: number, most: number): number {
  return Math.min(most, first * 2 ** (attempt - 1));
}

/** Spreads out writers that failed together. */
export function jittered(ms: number): number {
  return ms * (0.5 + Math.random() / 2);
}
