// `npm run bench -- balancers` counts the same for 1,000 load balancers.

import pLimit from "p-limit";
import { kinds } from "../../../shared/app.ts";
import { sweep } from "../../../shared/engine/sweep.ts";
import { systemClock } from "../../../shared/model/clock.ts";
import { groupId, networkId } from "../../support/arm.ts";
import { aBalancer } from "../../support/load-balancers.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";
import { storeOf } from "../../support/store.ts";

const count = 120;
const location = "westeurope";
const groups = Array.from({ length: 20 }, (_, index) => `group${index}`);
const setUpMs = 600_000;

let stack: TestStack;

async function publicBalancer(index) {
  const [group, name] = [groups[index % groups.length], `lb${index}`];
  const publicIPAddressId = networkId(group, `publicIPAddresses/${name}`);
  const properties = { publicIPAllocationMethod: "Static" };
  await stack.arm.request("PUT", publicIPAddressId, { location, sku: { name: "Standard" }, properties });
  return aBalancer({ frontendIPConfigurations: [{ name: "fe", publicIPAddressId }] }, { group, name });
}

beforeAll(async () => {
  stack = await startTestStack({ masters: false });
  await stack.arm.settings({ operationMs: 0, events: false });
  await Promise.all(groups.map((group) => stack.arm.put(groupId(group), { location })));
  const results = await stack.apply(await pLimit(16).map(Array(count).keys(), publicBalancer));
  for (const { path } of results) await stack.waitReady(path, "True", setUpMs);
  await stack.idle();
}, setUpMs);
afterAll(() => stack?.stop());

test(`a sweep over ${count} unchanged public load balancers in 20 groups makes 20 reads and no write`, async () => {
  await stack.arm.clearRequests();
  expect(await stack.sweep()).toMatchObject({ complete: true, scopes: count, drifted: [], woken: [], failed: [] });
  expect((await stack.arm.requests()).map(({ method }) => method)).toEqual(Array(20).fill("GET"));
});

test("a sweep that runs out of time is finished by the next", async () => {
  const runtime = { kinds, settings: {}, clock: systemClock, store: storeOf(stack), azure: { background: stack.arm } };
  const cutShort = await sweep(runtime, { budgetMs: 0, asked: false });
  expect(cutShort).toMatchObject({ complete: false, scopes: 1, failed: [] });
  expect(await stack.sweep()).toMatchObject({ complete: true, scopes: count - 1 });
});
