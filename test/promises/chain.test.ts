// An ARM operation takes 20 to 90 s on Azure, so what a user waits for is how many of them run one after another.
import { chainLength } from "../support/chain.ts";
import { operationMs } from "./azure.ts";
import { send } from "./packets.ts";
import { cluster, remains, service } from "./shop.ts";
import { story, type World } from "./world.ts";

const [web, api] = [service("web"), service("api")];

/** The time counts too, so that no pause between two operations goes unnoticed. */
async function expectChain({ azure, idle }: World, most: number, work: () => Promise<unknown>) {
  const [first, start] = [azure.journal.length, Date.now()];
  await work();
  await idle();
  expect(chainLength(azure.journal.slice(first))).toBeLessThanOrEqual(most);
  expect(Date.now() - start).toBeLessThan((most + 1) * operationMs);
}

test(
  "a Cluster's first public Service takes at most 3 operations in a row",
  story(async (world) => {
    await world.establish(cluster());
    await expectChain(world, 3, () => world.establish(web));
    expect(send(world, { to: await world.addressOf(web) }).fate).toBe("delivered");
  }),
);

test(
  "a further public Service takes at most 2 operations in a row",
  story(async (world) => {
    await world.establish(cluster(), web);
    await expectChain(world, 2, () => world.establish(api));
    expect(send(world, { to: await world.addressOf(api) }).fate).toBe("delivered");
  }),
);

test(
  "ten further public Services take no longer than one",
  story(async (world) => {
    await world.establish(cluster(), web);
    const many = Array.from({ length: 10 }, (_, index) => service(`s${index}`));
    await expectChain(world, 2, () => world.establish(...many));
    expect(send(world, { to: await world.addressOf(many[9]) }).fate).toBe("delivered");
  }),
);

test(
  "deleting a public Service takes at most 2 operations in a row",
  story(async (world) => {
    await world.establish(cluster(), web);
    const before = remains(world.azure);
    await world.establish(api);
    await expectChain(world, 2, () => world.delete(api).then(() => world.gone(api)));
    expect(remains(world.azure)).toEqual(before);
  }),
);

test(
  "deleting a Cluster's last public Service takes at most 2 operations in a row",
  story(async (world) => {
    await world.establish(cluster(), web);
    await expectChain(world, 2, () => world.delete(web).then(() => world.gone(web)));
    expect(remains(world.azure)).toEqual([]);
  }),
);
