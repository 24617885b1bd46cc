// What 100 Services cost in ARM requests. The Azure provider's counts were measured apart: see docs/performance.md.
import { randomUUID } from "node:crypto";
import { queues } from "../../shared/model/settings.ts";
import { INTERNAL } from "../support/services.ts";
import type { TestStack } from "../support/stack.ts";
import { applyByCommand, newCluster, readyServices } from "./clusters.ts";
import { costOf, counted, type Figure, times, withStack } from "./measure.ts";
import { sweepAtRest } from "./sweep.ts";

function figure(work: string, noun: string, trimtab: number, provider: number, most: number): Figure {
  return {
    work,
    trimtab: counted(trimtab, noun),
    beside: `${provider} by the Azure provider`,
    result: `${times(provider / trimtab)} fewer`,
    target: `at most ${most}`,
    met: trimtab <= most,
    values: { trimtab, provider },
  };
}

async function byQueue(stack: TestStack, name: string) {
  const [cluster, ...services] = await newCluster(stack, name, 100, INTERNAL);
  await applyByCommand(stack, [cluster]);
  return costOf(stack, async () => {
    for (const data of services) {
      const body = { specversion: "1.0", id: randomUUID(), source: "bench", type: "trimtab.apply", data };
      await stack.bus.send(queues.requests, { body });
    }
    await stack.until(async () => (await readyServices(stack, name)) === services.length);
  });
}

async function countAll(stack: TestStack): Promise<Figure[]> {
  await stack.arm.settings({ operationMs: 500 });
  const apply = (objects: object[]) => costOf(stack, () => applyByCommand(stack, objects));
  const open = await apply(await newCluster(stack, "open", 100));
  const swept = await sweepAtRest(stack, 1);
  const internal = await apply(await newCluster(stack, "inner", 100, INTERNAL));
  const queued = await byQueue(stack, "queued");
  const sweeping = figure("Sweep 100 unchanged Services", "read", swept.reads, 402, 6);
  return [
    figure("100 new public Services", "write", open.writes, 301, 106),
    figure("Of those, to the load balancer", "write", open.toBalancers, 100, 2),
    figure("100 new internal Services", "write", internal.writes, 101, 4),
    figure("100 internal Services in 100 queue messages", "write", queued.writes, 101, 10),
    { ...sweeping, target: `${sweeping.target}, no write`, met: sweeping.met && swept.writes === 0 },
  ];
}

export function requests(): Promise<Figure[]> {
  return withStack(countAll, { TRIMTAB_QUEUE_ACCEPTS: "*:*" });
}
