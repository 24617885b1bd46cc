// A thousand nodes in a pool by NIC.
import { nodesOf, uniformScaleSet } from "../support/machines.ts";
import { clusterNamed } from "../support/objects.ts";
import { patienceMs, serviceOf } from "./clusters.ts";
import { costOf, count, counted, duration, type Figure, range, times, withStack } from "./measure.ts";
import { sweepAtRest } from "./sweep.ts";

const [scaleSets, nodesEach, addedEach] = [5, 200, 10];
const total = scaleSets * nodesEach;
/** The Azure provider writes each model, and each instance that is not yet a member. */
const providerWrites = scaleSets + total;

type Cost = Awaited<ReturnType<typeof costOf>>;

export function nodes(): Promise<Figure[]> {
  return withStack(async (stack) => {
    const { arm } = stack;
    await arm.settings({ operationMs: 0, events: false, coreQuota: 4 * total });
    const { subnetId } = await arm.seedNetwork("fleet");
    const sets = range(scaleSets).map((at) => uniformScaleSet({ name: `set${at}`, subnetId, capacity: nodesEach }));
    for (const { id, body } of sets) await arm.put(id, body);

    async function currentCluster() {
      const resources = await arm.resources();
      const nodes = sets.flatMap(({ id }) => nodesOf(resources, id));
      return clusterNamed("fleet", { loadBalancerBackendPoolConfigurationType: "nodeIPConfiguration", nodes });
    }

    async function costOfApplying(objects: object[], members: number): Promise<Cost> {
      const cost = await costOf(stack, async () => {
        for (const { path } of await stack.apply(objects)) await stack.waitReady(path, "True", patienceMs);
      });
      const [{ id }] = (await stack.get("/v1/clusters/fleet")).status.pools;
      const joined = (await arm.get(id)).properties.backendIPConfigurations.length;
      if (joined !== members) throw new Error(`the pool has ${joined} members, and should have ${members}`);
      return cost;
    }

    const objects = [await currentCluster(), serviceOf("fleet", 0)];
    await arm.settings({ operationMs: 1000 });
    const first = await costOfApplying(objects, total);
    const repeat = await costOfApplying(objects, total);
    const sweep = await sweepAtRest(stack, 1);
    for (const { id, body } of sets) await arm.patch(id, { sku: { ...body.sku, capacity: nodesEach + addedEach } });
    const grown = await costOfApplying([await currentCluster()], total + scaleSets * addedEach);
    return [
      joining(first),
      withoutWrites("Apply them again, when all are members", repeat),
      withoutWrites(`${scaleSets * addedEach} new instances, whose models name the pool`, grown),
      atRest(sweep),
    ];
  });
}

function joining({ ms, requests, reads }: Cost): Figure {
  const writes = requests.filter(({ method, path }) => method !== "GET" && /Microsoft\.Compute/i.test(path)).length;
  const polls = requests.filter(({ path }) => /\/operations\//i.test(path)).length;
  return {
    work: `${count(total)} nodes in five scale sets join a pool by NIC`,
    trimtab: `${counted(writes, "write")} to them, ${counted(reads - polls, "read")}, ${counted(polls, "poll")}, ${duration(ms)}`,
    beside: `${counted(providerWrites, "write")} by the Azure provider`,
    result: times(writes / providerWrites),
    target: `at most ${counted(providerWrites, "write")}`,
    met: writes <= providerWrites,
    values: { writes, reads: reads - polls, polls, ms },
  };
}

function withoutWrites(work: string, { ms, reads, writes }: Cost): Figure {
  return {
    work,
    trimtab: `${counted(writes, "write")}, ${counted(reads, "read")}, ${duration(ms)}`,
    beside: "0 writes by the Azure provider",
    result: "",
    target: "no write",
    met: writes === 0,
    values: { writes, reads, ms },
  };
}

function atRest({ ms, requests, reads, writes }: Cost): Figure {
  const ofNodes = requests.filter(({ path }) => /\/(virtualMachines|networkInterfaces)\b/i.test(path)).length;
  return {
    work: `Sweep those ${count(total)} nodes at rest`,
    trimtab: `${counted(reads, "read")}, ${counted(writes, "write")}, ${duration(ms)}`,
    beside: "",
    result: `${counted(ofNodes, "read")} of nodes`,
    target: "no read of a node, no write",
    met: ofNodes + writes === 0,
    values: { reads, ofNodes, writes, ms },
  };
}
