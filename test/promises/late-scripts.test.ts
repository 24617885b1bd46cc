// A Functions host that stalled can send a run command after its successor has moved on.
import { refusal } from "./azure.ts";
import { minute, pass } from "./time.ts";
import { group, instancesOf, masters, network, nodesIn, workers } from "./whole-cluster.ts";
import { story } from "./world.ts";

const lone = (spec = {}) => masters({ master: { count: 1 } }, spec);
const cordoned = (world) => nodesIn(world).filter((node) => node.cordoned);

/** Returns a function that sends the first script of this name again, and lets it end. */
function copyFirst(world, name: string) {
  const copies = [];
  world.azure.intercept = ({ body }, go) => {
    if (body?.includes(`# trimtab ${name}`)) copies.push(go);
    return go();
  };
  return async () => {
    expect((await copies[0]()).status).toBe(202);
    await pass(minute);
  };
}

test(
  "a late installation does not take an add-on back to an earlier version",
  story(async (world) => {
    const pool = (version: string) =>
      lone({ addons: [{ name: "web", chart: { repository: "https://charts.example", name: "web", version } }] });
    const sendLate = copyFirst(world, "install-addon");
    await world.establish(network(), pool("1.0.0"));
    await world.establish(pool("2.0.0"));
    await sendLate();
    expect(Object.values(world.azure.world.get(group).hidden.addons)).toMatchObject([{ web: { version: "2.0.0" } }]);
  }),
);

describe("a WorkerPool", () => {
  async function startDrain(world) {
    await world.apply(workers({ count: 2 }));
    await world.eventually(() => expect(cordoned(world)).toHaveLength(1));
  }

  const withHeldDrain = (name: string, tell) =>
    story(async (world) => {
      await world.establish(network(), lone(), workers());
      world.azure.world.remember(instancesOf(world)[2].id, { protectedPod: "db-0" });
      const sendLate = copyFirst(world, name);
      await startDrain(world);
      await world.establish(workers());
      await tell(world, sendLate);
    });

  test(
    "keeps a worker uncordoned after a late drain",
    withHeldDrain("drain-nodes", async (world, sendLate) => {
      await sendLate();
      expect(cordoned(world)).toEqual([]);
    }),
  );

  test(
    "keeps a drained worker cordoned after a late uncordon",
    withHeldDrain("uncordon-nodes", async (world, sendLate) => {
      world.azure.world.remember(instancesOf(world)[2].id, { protectedPod: undefined });
      const outage = world.azure.fault("POST", "vmss/delete$", refusal(500, "InternalServerError"));
      await startDrain(world);
      await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
      await sendLate();
      expect(cordoned(world)).toHaveLength(1);
    }),
  );

  test(
    "does not lose a slow script to newer ones of another WorkerPool and of the MasterPool",
    story(async (world) => {
      await world.establish(network(), lone(), workers(), workers({}, "other"));
      const [overtaken, drains] = [Promise.withResolvers(), []];
      world.azure.intercept = async ({ body }, go) => {
        if (/trimtab drain-nodes.*general/.test(body)) {
          drains.push(body);
          await overtaken.promise;
        }
        return go();
      };
      await world.apply(workers({ count: 2 }));
      await world.eventually(() => expect(drains).toHaveLength(1));
      for (const edited of [workers({ count: 2 }, "other"), lone({ addons: [{ name: "cilium" }] })]) {
        await world.apply(edited);
        await world.ready(edited);
      }
      overtaken.resolve();
      await world.ready(workers());
      expect(drains).toHaveLength(1);
    }),
  );
});
