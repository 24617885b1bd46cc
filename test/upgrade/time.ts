// Virtual time. The simulator reads the global clock and timers, so loading this module replaces them.
import { setImmediate as microtasksDone } from "node:timers/promises";

export const second = 1000;
export const minute = 60 * second;
export const day = 24 * 60 * minute;

let now = 0;
let timers = [];
let sleepers = 0;
let onSleep = () => {};

function addTimer(fire, ms = 0) {
  const timer = { at: now + Math.max(0, Math.ceil(ms)), fire };
  timers.splice(timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
  return timer;
}

function fireNextTimer() {
  const { at, fire } = timers.shift();
  now = at;
  fire();
}

/** Sets the clock, and forgets every timer. */
export function startAt(time: number) {
  [now, timers, sleepers] = [time, [], 0];
}

export function advanceTo(time: number) {
  while (timers[0]?.at <= time) fireNextTimer();
  now = Math.max(now, time);
}

export const clock = {
  now: () => now,
  sleep: (ms: number) =>
    new Promise<void>((resolve) => {
      sleepers++;
      addTimer(() => {
        sleepers--;
        resolve();
      }, ms);
      onSleep();
    }),
};

/** Waits for `work`. Time passes only while it sleeps, so making a key or calling Azurite takes none. */
export async function inVirtualTime<T>(work: Promise<T>): Promise<T> {
  let hasEnded = false;
  const ended = Promise.allSettled([work]).then(() => {
    hasEnded = true;
  });
  for (await microtasksDone(); !hasEnded; await microtasksDone()) {
    if (sleepers > 0) fireNextTimer();
    else {
      const asleep = Promise.withResolvers();
      onSleep = asleep.resolve;
      await Promise.race([ended, asleep.promise]);
    }
  }
  return work;
}

globalThis.Date = class extends Date {
  constructor(...parts) {
    super(...(parts.length > 0 ? parts : [now]));
  }
  static now = () => now;
  static [Symbol.hasInstance] = (value) => Object.prototype.toString.call(value) === "[object Date]";
};
globalThis.setTimeout = addTimer;
globalThis.clearTimeout = (timer) => {
  timers = timers.filter((other) => other !== timer);
};
