// Sweeps over a great deal that has not changed.
import pLimit from "p-limit";
import { groupId, networkId } from "../support/arm.ts";
import { aBalancer } from "../support/load-balancers.ts";
import type { TestStack } from "../support/stack.ts";
import { applyQuietly, newCluster, patienceMs } from "./clusters.ts";
import {
  costOf,
  count,
  counted,
  duration,
  type Figure,
  median,
  peakMegabytes,
  range,
  times,
  withStack,
} from "./measure.ts";

const servicesEach = 200;
/** A Cluster's load balancers, security groups and networks take a page each, and its addresses one for every 100. */
const pagesEach = 3 + servicesEach / 100;

export function sweepAtRest(stack: TestStack, scopes: number) {
  return costOf(stack, async () => {
    const { body: report } = await stack.api("POST", "/v1/drift");
    const atRest = report.complete && report.scopes === scopes && report.woken.length + report.failed.length === 0;
    if (!atRest) throw new Error(`the sweep was not at rest: ${JSON.stringify(report).slice(0, 2000)}`);
  });
}

async function grow(stack: TestStack, from: number, to: number): Promise<void> {
  await pLimit(2).map(range(to).slice(from), async (at) =>
    applyQuietly(stack, await newCluster(stack, `fleet${at}`, servicesEach)),
  );
}

/** The first sweep after a change plans every scope. The later ones compare digests. */
async function sweeps(stack: TestStack, clusters: number) {
  const first = await sweepAtRest(stack, clusters);
  const later = [];
  for (const _ of range(5)) later.push(await sweepAtRest(stack, clusters));
  const most = (name: string) => Math.max(...[first, ...later].map((cost) => cost[name]));
  return { firstMs: first.ms, ms: median(later.map(({ ms }) => ms)), reads: most("reads"), writes: most("writes") };
}

export function sweep(): Promise<Figure[]> {
  return withStack(async (stack) => {
    await stack.arm.settings({ operationMs: 0, events: false });
    await grow(stack, 0, 5);
    const few = await sweeps(stack, 5);
    await grow(stack, 5, 50);
    const many = await sweeps(stack, 50);
    const megabytes = peakMegabytes(stack);
    const byPages = few.reads <= 5 * pagesEach && many.reads <= 50 * pagesEach && few.writes + many.writes === 0;
    return [
      {
        work: "Sweep 10,000 public Services in 50 Clusters at rest",
        trimtab: `${duration(many.ms)}, ${counted(many.reads, "read")}`,
        beside: `${duration(few.ms)}, ${counted(few.reads, "read")} for 1,000 in 5`,
        result: `${times(many.ms / few.ms)}, ${count(megabytes)} MB`,
        target: "at most 12×, a read a page, under 400 MB",
        met: byPages && many.ms <= 12 * few.ms && megabytes < 400,
        values: { manyMs: many.ms, fewMs: few.ms, manyReads: many.reads, fewReads: few.reads, megabytes },
      },
      {
        work: "The same, first sweep after every Cluster changed",
        trimtab: duration(many.firstMs),
        beside: `${duration(few.firstMs)} for 1,000 in 5`,
        result: times(many.firstMs / few.firstMs),
        target: "at most 12×",
        met: many.firstMs <= 12 * few.firstMs,
        values: { manyMs: many.firstMs, fewMs: few.firstMs },
      },
    ];
  });
}

export function balancers(): Promise<Figure[]> {
  const location = "westeurope";
  const groups = range(20).map((at) => `group${at}`);
  return withStack(async (stack) => {
    await stack.arm.settings({ operationMs: 0, events: false });
    await Promise.all(groups.map((group) => stack.arm.put(groupId(group), { location })));
    const manifests = await pLimit(16).map(range(1000), async (at) => {
      const [group, name] = [groups[at % groups.length], `lb${at}`];
      const publicIPAddressId = networkId(group, `publicIPAddresses/${name}`);
      const properties = { publicIPAllocationMethod: "Static" };
      await stack.arm.request("PUT", publicIPAddressId, { location, sku: { name: "Standard" }, properties });
      return aBalancer({ frontendIPConfigurations: [{ name: "fe", publicIPAddressId }] }, { group, name });
    });
    for (const { path } of (await stack.apply(manifests)).reverse()) await stack.waitReady(path, "True", patienceMs);
    const { reads, writes } = await sweepAtRest(stack, manifests.length);
    return [
      {
        work: "Sweep 1,000 unchanged public load balancers in 20 groups",
        trimtab: `${counted(reads, "read")}, ${counted(writes, "write")}`,
        beside: "",
        result: "",
        target: "at most 40 reads, no write",
        met: reads <= 40 && writes === 0,
        values: { reads, writes },
      },
    ];
  });
}
