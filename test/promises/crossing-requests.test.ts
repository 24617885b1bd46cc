// A request checks other objects before it is stored, and another request can change those in between.

import { submit } from "../../shared/service/requests/submit.ts";
import { refusal } from "./azure.ts";
import { cluster, ids, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story, type World } from "./world.ts";

const web = service("web");

/** Has a request checked now, and returns a function that lets it be stored. */
async function checked({ runtime }: World, verb: string, object) {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const { store } = runtime;
  const raise = (...inputs) => released.then(() => store.scopes.raise(...inputs));
  const scopes = Object.assign(Object.create(store.scopes), { raise });
  const submission = { verb, who: "tests", order: { time: Date.now(), sequence: 0 } };
  const results = submit({ ...runtime, store: { ...store, scopes } }, [object], submission);
  await pass(second);
  return async () => {
    release();
    expect(await results).toMatchObject([{ allowed: true }]);
  };
}

async function deletionCrossesApply(world: World) {
  const store = await checked(world, "delete", cluster());
  await world.establish(web);
  await store();
}

async function applyCrossesDeletion(world: World) {
  const store = await checked(world, "apply", web);
  await world.delete(cluster());
  await world.gone(cluster());
  await store();
}

async function suspendService(world: World) {
  await world.post(web, "suspend", { reason: "an incident" });
  return { clear: () => world.post(web, "resume") };
}

const lock = refusal(409, "ScopeLocked");

test.each([
  ["a lock on its public IP", /ScopeLocked/, ({ azure }: World) => azure.fault("DELETE", "/publicIPAddresses/", lock)],
  [
    "a refused write",
    /Nope/,
    ({ azure }: World) => azure.fault("PUT", "/networkSecurityGroups/", refusal(400, "Nope")),
  ],
  ["a suspension", /suspended by .*an incident/, suspendService],
])(
  "a Cluster's deletion says that %s keeps one of its Services from being deleted, and goes on afterwards",
  story(async (world, _, cause, obstruct) => {
    await world.establish(cluster(), web);
    const obstacle = await obstruct(world);
    await world.delete(web);
    await world.delete(cluster());
    await pass(30 * minute);
    const ready = await world.condition(cluster());
    expect(ready).toMatchObject({ status: "False", reason: "InUse", message: expect.stringMatching(cause) });
    expect(ready.message).toMatch(/^Service default\/web .* cannot be deleted yet: /);
    await obstacle.clear();
    await world.gone(cluster());
    expect(world.azure.ofType("publicIPAddresses")).toEqual([]);
  }),
);

test(
  "the deletion of a suspended Cluster names the suspension, and not a Service that it holds too",
  story(async (world) => {
    await world.establish(cluster(), web);
    await world.post(cluster(), "suspend", { reason: "an incident" });
    await world.delete(web);
    await world.delete(cluster());
    await pass(minute);
    expect(await world.condition(cluster())).toMatchObject({ status: "False", reason: "Suspended" });
  }),
);

describe.each([
  ["before the Cluster's deletion is stored", deletionCrossesApply],
  ["after the Cluster is gone", applyCrossesDeletion],
])("a Service that is stored %s", (_, cross) => {
  async function waitingCluster(world: World) {
    await world.establish(cluster());
    await cross(world);
    await world.ready(web);
    await pass(20 * minute);
    expect(await world.condition(cluster())).toMatchObject({
      status: "False",
      reason: "InUse",
      message: expect.stringContaining("Service default/web still belongs to it"),
    });
  }

  test(
    "is served, and the Cluster goes once the Service is deleted",
    story(async (world) => {
      await waitingCluster(world);
      await world.delete(web);
      await world.gone(cluster());
      expect(world.azure.get(ids.public)).toBeUndefined();
    }),
  );

  test(
    "keeps its address if the Cluster is applied again",
    story(async (world) => {
      await waitingCluster(world);
      const address = await world.addressOf(web);
      await world.establish(cluster());
      await world.idle();
      expect(await world.addressOf(web)).toBe(address);
    }),
  );
});
