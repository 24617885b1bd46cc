// What the Functions host and Service Bus do to a message, and how Trimtab bears it.
import { readFileSync } from "node:fs";
import { onEvents, onRequest, onWakeUp } from "../../shared/queue/triggers.ts";
import { networkId } from "../support/arm.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const queues = JSON.parse(readFileSync("infra/queues.json", "utf8"));
const hostJson = JSON.parse(readFileSync("host.json", "utf8"));
const spanMs = (text) => Date.parse(`1970-01-01T${text}Z`);
const renewedMs = Math.min(
  spanMs(hostJson.functionTimeout),
  spanMs(hostJson.extensions.serviceBus.maxAutoLockRenewalDuration),
);

const request = { specversion: "1.0", id: "1", source: "tests", type: "trimtab.apply", data: { kind: "Unknown" } };
const event = { subject: networkId("shop", "loadBalancers/edge") };

/** The world's runtime, with a store that fails every call, after `callMs`, until `ms` have passed. */
function withOutage({ runtime }, ms: number, callMs: number) {
  const endsAt = Date.now() + ms;
  const failing = (part) =>
    new Proxy(part, {
      get: (_, name) =>
        Date.now() < endsAt
          ? () => pass(callMs).then(() => Promise.reject(new Error("storage is down")))
          : part[name].bind?.(part),
    });
  const store = Object.fromEntries(Object.entries(runtime.store).map(([name, part]) => [name, failing(part)]));
  return { ...runtime, store };
}

describe.each([
  ["trimtab-requests", onRequest, request, false],
  ["trimtab-wakeups", onWakeUp, { scope: "Cluster~shop" }, false],
  ["trimtab-events", onEvents, [event], true],
])("%s", (name, handle, body, isBatch) => {
  const { maxDeliveries, lockSeconds } = queues.find((queue) => queue.name === name);

  test.each([1, 30_000])(
    "ten minutes of storage errors, each after %d ms, dead-letter nothing and outlast no lock",
    story(async (world, callMs) => {
      const runtime = withOutage(world, 10 * minute, callMs);
      let [deliveryCount, isHandled] = [0, false];
      while (!isHandled && ++deliveryCount <= maxDeliveries) {
        const metadata = isBatch ? { deliveryCountArray: [deliveryCount] } : { deliveryCount };
        const start = Date.now();
        isHandled = await world.invoke(() => handle(runtime, { body, metadata }));
        expect(Date.now() - start).toBeLessThan(isBatch ? lockSeconds * 1000 : renewedMs);
      }
      expect([isHandled, deliveryCount > 1]).toEqual([true, true]);
    }),
  );
});

test(
  "a body cannot shorten the wait by setting deliveryCount",
  story(async (world) => {
    const start = Date.now();
    const trigger = { body: { ...request, DELIVERYCOUNT: 1 }, metadata: { deliveryCount: 1 } };
    await world.invoke(() => onRequest(withOutage(world, minute, 1), trigger));
    expect(Date.now() - start).toBeGreaterThanOrEqual(3 * minute);
  }),
);

test(
  "a wake-up or an event with an overlong name is dropped without a call to the store",
  story(async (world) => {
    const [runtime, long] = [withOutage(world, minute, 1), "x".repeat(3000)];
    await expect(onWakeUp(runtime, { body: { scope: `Cluster~${long}` }, metadata: {} })).resolves.toBeUndefined();
    await expect(
      onEvents(runtime, { body: [{ subject: event.subject + long }], metadata: {} }),
    ).resolves.toBeUndefined();
  }),
);
