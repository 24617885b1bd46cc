// Runs the Cluster's controller against the simulator in this process, round by round. There are no retries, so
// any write that the simulator refuses fails the test, but for a DNS label: only Azure knows all that are taken.
import { createAzure } from "../../shared/arm/client.ts";
import { controller } from "../../shared/kinds/cluster/controller/index.ts";
import { systemClock } from "../../shared/model/clock.ts";
import { SUBSCRIPTION } from "./arm.ts";
import { clusterNamed } from "./objects.ts";
import { dualStackNodes } from "./services.ts";
import type { startArm } from "./simulator.ts";

let rigs = 0;

function azureOf({ simulator, env }) {
  let skipped = 0;
  const sleep = async (ms) => {
    skipped += ms;
  };
  return createAzure({
    endpoint: simulator.url,
    credential: { getToken: async () => ({ token: env.armToken, expiresOnTimestamp: Date.now() + 3_600_000 }) },
    pipeline: { tlsOptions: { ca: simulator.ca } },
    scopes: [SUBSCRIPTION],
    readOnly: false,
    clock: { ...systemClock, now: () => Date.now() + skipped, sleep },
  });
}

export async function clusterRig(world: Awaited<ReturnType<typeof startArm>>, spec = {}) {
  const name = `rig${++rigs}`;
  const network = await world.arm.seedNetwork(name);
  const azure = azureOf(world);
  const fresh = { goal: "present", adopt: false, force: false, settled: false, refused: false, frozen: false };
  const cluster = clusterNamed(name, { nodes: dualStackNodes, ...spec });
  const root = { key: "root", object: cluster, identity: "cluster", ...fresh };
  const members = new Map([["root", root]]);
  const scopeOf = (more) => ({
    root,
    children: [...members.values()].slice(1),
    thorough: true,
    claimedElsewhere: new Map(),
    results: {},
    pins: {},
    ...more,
  });

  /** Plans once. `alter` may change what was read. */
  async function plan(scope = {}, alter = (_resources) => {}) {
    const observed = await controller.observe(scopeOf(scope), azure);
    alter(observed.resources);
    return controller.plan(scopeOf(scope), observed);
  }

  async function carryOut(step) {
    const operation = await controller.perform(step, { azure });
    while (operation && !(await azure.poll(operation)).done) await systemClock.sleep(1);
  }

  async function round(scope = {}) {
    const planned = await plan(scope);
    for (const [key, memory] of planned.memory) members.get(key).memory = JSON.parse(JSON.stringify(memory));
    for (const step of planned.steps) {
      await carryOut(step).catch((error) => {
        if (error.code !== "DnsRecordInUse") throw error;
        for (const key of step.members) members.get(key).refused = true;
      });
    }
    for (const [key, { state }] of planned.steps.length === 0 ? planned.outcomes : []) {
      const member = members.get(key);
      if (state === "ready") Object.assign(member, { settled: true, lastGood: member.object, adopt: false });
      if (state === "gone") members.delete(key);
    }
    return planned;
  }

  return {
    ...network,
    name,
    cluster,
    members,
    plan,
    round,
    resources: async () => (await world.arm.resources()).filter(({ id }) => id.startsWith(`${network.groupId}/`)),

    apply(service, flags = {}) {
      const { name: key, uid } = service.metadata;
      const before = members.get(key);
      const lastGood = before?.identity === uid ? before.lastGood : undefined;
      members.set(key, { key, object: service, identity: uid, ...fresh, lastGood, memory: before?.memory, ...flags });
    },
    set: (key, flags) => Object.assign(members.get(key), flags),

    /** Runs rounds until one has no step, and gives that plan. */
    async converge(scope = {}, afterRound = async () => {}) {
      for (let rounds = 0; rounds < 20; rounds++) {
        const planned = await round(scope);
        if (planned.steps.length === 0) return planned;
        await afterRound();
      }
      throw new Error(`no end to ${JSON.stringify([...(await plan(scope)).outcomes])}`);
    },
  };
}
