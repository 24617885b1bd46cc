// What the benchmarks share: the shape of a figure, clocks, and a stack that is always stopped.
import { readFileSync } from "node:fs";
import type { Outcome } from "../support/launcher.ts";
import { principals, startTestStack, type TestStack } from "../support/stack.ts";

/** One line of the table. `values` holds its numbers unrounded, for `-o json`. */
export type Figure = {
  work: string;
  trimtab: string;
  beside: string;
  result: string;
  target: string;
  met: boolean;
  values: Record<string, number>;
};

export const count = (value: number) => Math.round(value).toLocaleString("en");
export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const duration = (ms: number) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toPrecision(3)} s`);
export const times = (ratio: number) => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`;
export const range = (length: number) => [...Array(length).keys()];
export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of each contender. They take turns, so that a busy spell slows all alike. */
export async function inTurns(turns: number, ...contenders: ((turn: number) => Promise<number>)[]): Promise<number[]> {
  const samples = contenders.map((): number[] => []);
  for (const turn of range(turns)) {
    for (const [index, contender] of contenders.entries()) samples[index].push(await contender(turn));
  }
  return samples.map(median);
}

export async function withStack<T>(use: (stack: TestStack) => Promise<T>, settings = {}): Promise<T> {
  const stack = await startTestStack({ settings });
  try {
    return await use(stack);
  } finally {
    await stack.stop();
  }
}

/** The most memory that the host has held since it started. Only Linux says. */
export function peakMegabytes(stack: TestStack): number {
  const status = readFileSync(`/proc/${stack.env.hostPid}/status`, "utf8");
  return (Number(/VmHWM:\s*(\d+)/.exec(status)[1]) * 1024) / 1e6;
}

/** A command that fails must not pass for a fast one. */
export async function succeeded(running: Promise<Outcome>): Promise<Outcome> {
  const outcome = await running;
  if (outcome.code !== 0) throw new Error(`exit code ${outcome.code}: ${outcome.stderr.slice(-2000)}`);
  return outcome;
}

/** How long `work` takes, and the ARM requests that it leads to until Trimtab is at rest, as the simulator saw them. */
export async function costOf(stack: TestStack, work: () => Promise<unknown>, byTrimtab = true) {
  await stack.idle();
  await stack.arm.clearRequests();
  const ms = await timed(work);
  await stack.idle();
  const requests = (await stack.arm.requests()).filter(
    ({ principal, path }) => path.startsWith("/subscriptions/") && (principal === principals.trimtab) === byTrimtab,
  );
  const writes = requests.filter(({ method }) => method !== "GET");
  const toBalancers = writes.filter(({ path }) => /\/loadBalancers\/[^/?]+(\?|$)/.test(path)).length;
  return { ms, requests, reads: requests.length - writes.length, writes: writes.length, toBalancers };
}
