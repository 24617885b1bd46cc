// A rollout does not drain a master that is down. These masters come back while their rollout is held up.
import { refusal } from "./azure.ts";
import { machine, pool, recordWork } from "./masters.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const setFirst = (world: World, hidden) => world.azure.world.remember(machine(world, 0).id, hidden);
const busy = (world: World, script: string) =>
  world.azure.fault("POST", "runCommand", refusal(409, "Conflict"), { bodyPattern: `trimtab ${script}` });

/** Shows every operation as running for as long as `isSlow` says so. */
function delayAnswers({ azure }: World, isSlow: (path: string) => boolean) {
  const { intercept } = azure;
  const running = { status: 200, headers: {}, body: { status: "InProgress" } };
  azure.intercept = (request, go) =>
    /\/operations\//i.test(request.path) && isSlow(request.path) ? running : intercept(request, go);
}

async function succeeds(world: World, name: string) {
  const phaseOf = async () => (await world.get(pool())).status.jobs[name].phase;
  await world.eventually(async () => expect(await phaseOf()).toBe("Succeeded"), 60 * minute);
}

/** A story that begins with the first master's etcd member down, and gets the list of what is then done to the masters. */
const withMemberDown = (tell) =>
  story(async (world) => {
    world.azure.settings.operationMs = 1000;
    await world.establish(pool());
    setFirst(world, { runsEtcd: false });
    await tell(world, recordWork(world));
  });

test(
  "a master that recovers while its restart waits is drained first",
  withMemberDown(async (world, work) => {
    const fault = busy(world, "renew-certificates");
    await world.post(pool(), "renew");
    await world.eventually(() => expect(fault.hits()).toBeGreaterThan(0));
    setFirst(world, { runsEtcd: true });
    await pass(10 * minute);
    work.length = 0;
    fault.clear();
    while (!work.includes("renew-certificates 0")) await pass(100);
    expect(machine(world, 0).hidden.drained).toBe(true);
    await succeeds(world, "renew");
  }),
);

test(
  "a master that recovers before its check is read is drained before it is replaced",
  withMemberDown(async (world, work) => {
    const readAt = Date.now() + 10 * minute;
    delayAnswers(world, () => Date.now() < readAt);
    await world.post(pool(), "replace", { master: 0 });
    await pass(minute);
    setFirst(world, { runsEtcd: true });
    await succeeds(world, "replace");
    expect(work.filter((line) => /^(drain|leave|DELETE)/.test(line))).toEqual([
      "drain-nodes 0",
      "leave-etcd 0",
      "DELETE 0",
    ]);
  }),
);

test(
  "a master that is down, and too slow ever to give a recent answer, can still be replaced",
  withMemberDown(async (world, work) => {
    const { intercept } = world.azure;
    const askedAt = new Map();
    world.azure.intercept = async (request, go) => {
      const reply = await intercept(request, go);
      if (request.path.endsWith("-0/runCommand") && request.body.includes("check-master"))
        askedAt.set(/operations\/([\w-]+)/i.exec(JSON.stringify(reply.headers))[1], Date.now());
      return reply;
    };
    delayAnswers(world, (path) => Date.now() < askedAt.get(path.split("/").at(-1)) + 6 * minute);
    await world.post(pool(), "replace", { master: 0 });
    await succeeds(world, "replace");
    expect(work.filter((line) => /^(drain|DELETE)/.test(line))).toEqual(["drain-nodes 1", "DELETE 0"]);
  }),
);

test(
  "a new master that comes up while its removal from etcd waits is drained first",
  withMemberDown(async (world, work) => {
    const admission = busy(world, "wait-until-up");
    await world.azure.delete(machine(world, 0).id);
    await world.eventually(() => expect(admission.hits()).toBeGreaterThan(0));
    const removal = busy(world, "leave-etcd");
    await world.post(pool(), "replace", { master: 0 });
    await world.eventually(() => expect(removal.hits()).toBeGreaterThan(0));
    setFirst(world, { admitted: true });
    await pass(10 * minute);
    for (const fault of [admission, removal]) fault.clear();
    await succeeds(world, "replace");
    expect(work.filter((line) => /^(drain|DELETE)/.test(line))).toEqual(["drain-nodes 0", "DELETE 0"]);
  }),
);
