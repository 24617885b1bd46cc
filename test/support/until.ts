import { setTimeout as sleep } from "node:timers/promises";

type Options = { timeoutMs?: number; what?: string; longestPauseMs?: number };

/** Polls until `probe` gives something truthy, and returns it. A throw counts as "not yet", so `expect` works inside. */
export async function until<T>(probe: () => T | Promise<T>, options: Options = {}): Promise<NonNullable<T>> {
  const { timeoutMs = 60_000, what = String(probe), longestPauseMs = 150 } = options;
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, longestPauseMs)) {
    let last: unknown;
    try {
      last = await probe();
      if (last) return last as NonNullable<T>;
    } catch (error) {
      last = error;
    }
    if (Date.now() > deadline) throw new Error(`gave up after ${timeoutMs} ms waiting for ${what}\nlast: ${last}`);
    await sleep(pauseMs);
  }
}
