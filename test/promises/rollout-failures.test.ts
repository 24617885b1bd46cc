// Rollouts that meet a second failure, a late command, or something that would make them go round for ever.
import { refusal } from "./azure.ts";
import { controlPlanes, job, machine, machines, pool, recordWork, watchQuorum } from "./masters.ts";
import { conditionOf } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const flagged = (extraArgs, more = {}) => pool({ kubeadm: { apiServer: { extraArgs } }, ...more });
const broken = { "no-such-flag": 1 };
const larger = { master: { vmSize: "Standard_D8s_v5" } };
const set = (world, index, hidden) => world.azure.world.remember(machine(world, index).id, hidden);
const blocked = (world, manifest, reason) => world.reaches(manifest, { status: "False", reason }, 60 * minute);
const only = (pattern, work) => work.filter((line) => pattern.test(line));
const isScript = ({ body }, name) => body?.includes(`# trimtab ${name}`);

/** A story that begins with this pool Ready, and gets the list of what is then done to its masters. */
const withPool = (manifest, tell) =>
  story(async (world) => {
    world.azure.settings.operationMs = 1000;
    await world.establish(manifest);
    await tell(world, recordWork(world));
  });

/** Calls `act` before each request, with a function that sends that request. An answer from `act` takes ARM's place. */
function beforeRequests({ azure }, act) {
  const { intercept } = azure;
  azure.intercept = (request, go) => intercept(request, () => act(request, go) ?? go());
}

test(
  "a refresh waits for a replacement, and a late copy of its drain does nothing",
  withPool(pool(), async (world, work) => {
    const late = [];
    beforeRequests(world, (request, go) => {
      if (isScript(request, "drain-nodes")) late.push(go);
    });
    await world.post(pool(), "replace", { master: 0 });
    while (!work.includes("drain-nodes 0")) await pass(100);
    expect(await job(world, pool(), "refresh")).toMatchObject({ phase: "Succeeded" });
    expect((await world.get(pool())).status.jobs.replace.phase).toBe("Succeeded");
    for (const sendAgain of late) await sendAgain().then(() => pass(minute));
    expect([late.length, machine(world, 0).hidden.cordoned]).toEqual([1, undefined]);
  }),
);

test(
  "a master whose agent is silent is drained by another before it is replaced, and is not renewed",
  withPool(pool(), async (world, work) => {
    set(world, 0, { isAgentSilent: true });
    expect((await job(world, pool(), "renew")).message).toMatch(/does not answer.*--master 0/);
    expect(await job(world, pool(), "replace", { master: 0 })).toMatchObject({ phase: "Succeeded" });
    expect(only(/^(drain|renew|DELETE)/, work)).toEqual(["drain-nodes 1", "DELETE 0"]);
  }),
);

test(
  "no master is restarted while Azure is deleting another, although that one still answers",
  withPool(pool(), async (world, work) => {
    beforeRequests(world, (request) => {
      if (isScript(request, "drain-nodes")) world.azure.world.update(machine(world, 2).id, { state: "Deleting" });
    });
    await world.post(pool(), "renew");
    await pass(minute);
    expect(only(/^(drain|renew)/, work)).toEqual(["drain-nodes 0"]);
  }),
);

test(
  "masters that run on after a failed write are still resized one at a time",
  withPool(pool(), async (world) => {
    for (const { id } of machines(world)) world.azure.world.update(id, { state: "Failed" });
    const undrained = [];
    beforeRequests(world, ({ method, path, body }) => {
      if (method === "PATCH" && body.includes("D8s") && !world.azure.world.get(path).hidden.drained)
        undrained.push(path);
    });
    await world.establish(pool(larger));
    expect(undrained).toEqual([]);
  }),
);

test(
  "a resize that Azure fails is not tried again and again",
  withPool(pool(), async (world) => {
    const failure = { type: "failOperation", code: "AllocationFailed", message: "No room." };
    const fault = world.azure.fault("PATCH", "virtualMachines", failure, { bodyPattern: "D8s" });
    await world.apply(pool(larger));
    await pass(15 * minute);
    const { status } = await blocked(world, pool(larger), "RolloutFailed");
    expect([fault.hits(), status.masters.map(({ stage }) => stage)]).toEqual([1, ["Ready", "Ready", "Ready"]]);
  }),
);

test(
  "while Azure refuses a resize, no pods come back to be evicted by the next try",
  withPool(pool(), async (world, work) => {
    const fault = world.azure.fault("PATCH", "virtualMachines", refusal(400, "QuotaExceeded"));
    await world.apply(pool(larger));
    await world.eventually(() => expect(fault.hits()).toBe(3));
    expect(only(/^uncordon/, work)).toEqual([]);
    await world.establish(pool());
    expect(machine(world, 0).hidden.cordoned).toBe(false);
  }),
);

test(
  "a master that a flag has broken is mended by a revert although another has been lost",
  withPool(pool(), async (world) => {
    await world.apply(flagged(broken, { rollout: "automatic" }));
    await blocked(world, pool(), "RolloutFailed");
    await world.azure.delete(machine(world, 2).id);
    await pass(minute);
    const breaches = watchQuorum(world);
    await world.establish(pool({ rollout: "automatic" }));
    expect([controlPlanes(world).map(({ flags }) => flags), breaches]).toEqual([[{}, {}, {}], []]);
  }),
);

test(
  "a master that cannot be mended in place can be replaced, as its status says",
  withPool(pool(), async (world) => {
    const edited = flagged({ "audit-log-maxage": 7 }, { rollout: "automatic" });
    const { guid } = machine(world, 0);
    beforeRequests(world, (request) => {
      if (isScript(request, "reconfigure") && machine(world, 0).guid === guid) set(world, 0, { runsEtcd: false });
    });
    await world.apply(edited);
    expect(conditionOf(await blocked(world, edited, "RolloutFailed"), "Ready").message).toContain("--master 0");
    expect(await job(world, edited, "replace", { master: 0 })).toMatchObject({ phase: "Succeeded" });
    await world.ready(edited);
  }),
);

test(
  "a joiner that has failed stays in etcd while quorum depends on it",
  withPool(pool(), async (world, work) => {
    const breaches = watchQuorum(world);
    beforeRequests(world, (request) => {
      if (isScript(request, "withdraw")) set(world, 2, { runsEtcd: false });
    });
    await world.apply(flagged(broken));
    await job(world, pool(), "replace", { master: 0 });
    expect([work.includes("withdraw 0"), breaches]).toEqual([true, []]);
  }),
);

test(
  "the status says how to recover if a VM is lost while another master no longer runs etcd",
  withPool(pool(), async (world) => {
    set(world, 0, { runsEtcd: false });
    await world.azure.delete(machine(world, 1).id);
    const { message } = conditionOf(await blocked(world, pool(), "MemberNotRemoved"), "Ready");
    expect(message).toMatch(/etcd has no quorum.*snapshot restore.*Lost quorum/);
  }),
);

test(
  "the status names every master that is stopped",
  withPool(pool(), async (world) => {
    for (const index of [0, 2]) set(world, index, { power: "deallocated" });
    const { message } = conditionOf(await blocked(world, pool(), "MasterStopped"), "Ready");
    expect(message).toMatch(/^k8s-master-\d+-0, k8s-master-\d+-2 are stopped; start them/);
  }),
);

test(
  "a new master does not wait behind a standby that was made for other settings",
  withPool(pool({ count: 5 }), async (world) => {
    for (const index of [1, 3]) set(world, index, { power: "deallocated" });
    await job(world, pool(), "replace", { master: 1 });
    await world.apply(flagged({ "audit-log-maxage": 7 }, { count: 5 }));
    await job(world, pool(), "replace", { master: 3 });
    await world.eventually(() => expect(machine(world, 3).hidden.runsEtcd).toBe(true));
  }),
);

describe("with a lone master", () => {
  const lone = (more = {}) => pool({ count: 1, ...more });

  test(
    "a job fails if its own check shows that the upgrade is not allowed",
    withPool(lone(), async (world) => {
      await world.apply(lone({ release: "1.34" }));
      await blocked(world, lone(), "ReplacementNeeded");
      set(world, 0, { oldestKubelet: "1.30.2" });
      const message = expect.stringMatching(/1\.30\.2.*trimtab refresh/);
      expect(await job(world, lone(), "replace", { outdated: true })).toMatchObject({ phase: "Failed", message });
    }),
  );

  test(
    "an upgrade does not begin while it is unhealthy",
    withPool(lone(), async (world, work) => {
      set(world, 0, { unhealthy: "it has no Node" });
      await world.apply(lone({ release: "1.34", rollout: "automatic" }));
      await blocked(world, lone(), "MasterUnhealthy");
      expect(only(/^reconfigure/, work)).toEqual([]);
    }),
  );

  test(
    "it is replaced only once if a policy changes every new VM",
    withPool(lone(), async (world, work) => {
      world.azure.afterEveryWrite(() => {
        for (const { body } of machines(world)) body.properties.storageProfile.osDisk.diskSizeGB = 128;
      });
      await world.apply(lone({ rollout: "automatic", master: { osDiskSizeGB: 99 } }));
      await pass(15 * minute);
      expect(conditionOf(await blocked(world, lone(), "RolloutFailed"), "Ready").message).toContain("osDiskSizeGB");
      expect(only(/^DELETE/, work)).toEqual(["DELETE 0"]);
    }),
  );

  test(
    "a job ends, and the status says why, if its Node cannot be uncordoned",
    withPool(lone(), async (world) => {
      const fault = world.azure.fault("POST", "runCommand", refusal(400, "BadRequest"), { bodyPattern: "uncordon" });
      await job(world, lone(), "renew");
      await blocked(world, lone(), "NodeCordoned");
      fault.clear();
      await world.ready(lone());
    }),
  );
});

test(
  "a replacement whose creation is cancelled is asked for again, although an edit has outdated it meanwhile",
  withPool(pool(), async (world, work) => {
    const edited = flagged({ "audit-log-maxage": 30 });
    const fault = world.azure.fault("PUT", "virtualMachines/[^/]+-0$", { type: "cancelOperation" }, { times: 1 });
    await world.post(pool(), "replace", { master: 0 });
    while (!work.includes("DELETE 0")) await pass(100);
    await world.apply(edited);
    await blocked(world, edited, "ReplacementNeeded");
    expect((await world.get(edited)).status.jobs.replace.phase).toBe("Succeeded");
    expect(fault.hits()).toBe(1);
  }),
);
