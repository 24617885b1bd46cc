// Someone deletes a disk or an identity of Trimtab's, and creates another of the same name before Trimtab's next read.
import { etcdOn } from "./restore.ts";
import { masterPool } from "./shop.ts";
import { pass } from "./time.ts";
import { masters, network, wholeCluster } from "./whole-cluster.ts";
import { story, sweepEveryMs, tokenOf, type World } from "./world.ts";

const pool = masterPool();

/** Replaces the lone master's etcd disk with a copy of its data, as from an Azure snapshot. The VM has to go first. */
async function copyEtcdDisk(world: World, { withTags }: { withTags: boolean }) {
  const { azure } = world;
  const { id, location, zones, sku, tags, properties } = azure.ofType("disks").find(({ name }) => /etcd/.test(name));
  const etcd = etcdOn(world, 0);
  world.events = false;
  await azure.delete(azure.ofType("virtualMachines")[0].id);
  await azure.delete(id);
  const copied = { creationData: { createOption: "Copy" }, diskSizeGB: properties.diskSizeGB };
  const copy = await azure.put(id, { location, zones, sku, tags: withTags ? tags : {}, properties: copied });
  azure.world.remember(id, { etcd });
  await pass(2 * sweepEveryMs);
  return copy;
}

async function expectMasterOnCopyUntilDeleted(world: World, copy) {
  await world.ready(pool);
  const { managedBy, properties } = world.azure.get(copy.id);
  expect([managedBy, properties.uniqueId]).toEqual([expect.stringMatching(/k8s-master/), copy.properties.uniqueId]);
  await world.delete(pool);
  await world.gone(pool);
  expect(world.azure.ofType("disks")).toEqual([]);
}

test(
  "someone else's disk under an etcd disk's name is neither used nor deleted",
  story(async (world) => {
    await world.establish(pool);
    const copy = await copyEtcdDisk(world, { withTags: false });
    expect(await world.condition(pool)).toMatchObject({
      reason: "NotOwned",
      message: expect.stringMatching(/--adopt/),
    });
    expect(world.azure.ofType("virtualMachines")).toEqual([]);
    await world.delete(pool);
    await world.gone(pool);
    expect(world.azure.ofType("disks")).toEqual([copy]);
  }),
);

test(
  "a master's replacement does not delete someone else's disk that its new VM could not attach",
  story(async (world) => {
    const [{ azure }, three] = [world, masterPool({ count: 3 })];
    await world.establish(three);
    const { id, location } = azure.ofType("disks").find(({ name }) => name.endsWith("0-etcddisk"));
    const outage = azure.losePuts(/virtualMachines/);
    await world.post(three, "replace", { master: 0 });
    await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
    await azure.delete(id);
    const blank = { creationData: { createOption: "Empty" }, diskSizeGB: 8 };
    const other = await azure.put(id, { location, zones: ["2"], properties: blank });
    outage.clear();
    await pass(2 * sweepEveryMs);
    expect([azure.get(id), (await world.condition(three)).reason]).toEqual([other, "NotOwned"]);
  }),
);

test(
  "a master starts from a copy of its etcd disk that has the pool's tag",
  story(async (world) => {
    await world.establish(pool);
    await expectMasterOnCopyUntilDeleted(world, await copyEtcdDisk(world, { withTags: true }));
  }),
);

test(
  "a master starts from a copy of its etcd disk without tags once that is adopted",
  story(async (world) => {
    await world.establish(pool);
    const copy = await copyEtcdDisk(world, { withTags: false });
    expect((await world.http("POST", "/v1/apply?adopt=true", pool)).status).toBe(202);
    await expectMasterOnCopyUntilDeleted(world, copy);
  }),
);

test(
  "an inventory that was stored without the uids of its disk and its identity still owns them, and gains the uids",
  story(async (world) => {
    await world.establish(pool);
    const { scopes } = world.runtime.store;
    const records = await scopes.read("MasterPool~masters");
    const ledger = structuredClone(records.ledger);
    const entries = Object.values(ledger.memory)
      .flatMap(({ inventory }) => inventory)
      .filter(({ id }) => /\/(disks|userAssignedIdentities)\//.test(id));
    expect(entries).toHaveLength(2);
    for (const entry of entries) entry.uid = undefined;
    await scopes.save(records, { ledger });

    const writes = world.azure.recordWrites();
    await pass(2 * sweepEveryMs);
    expect([writes(), (await world.condition(pool)).status]).toEqual([[], "True"]);
    await copyEtcdDisk(world, { withTags: false });
    expect((await world.condition(pool)).reason).toBe("NotOwned");
  }),
);

test(
  "someone else's identity under the name of the bridge's is neither admitted nor deleted",
  story(async (world) => {
    const [{ azure }, cluster] = [world, wholeCluster()];
    await world.establish(network(), masters(), cluster);
    const { id, location } = azure.ofType("userAssignedIdentities").find(({ name }) => /^trimtab-bridge/.test(name));
    world.events = false;
    await azure.delete(id);
    const other = await azure.put(id, { location });
    await pass(2 * sweepEveryMs);
    const token = tokenOf(other.properties.principalId);
    expect((await world.http("GET", "/v1/clusters/shop/snapshot", undefined, token)).status).toBe(403);
    expect((await world.condition(cluster)).reason).toBe("NotOwned");
    await world.delete(cluster);
    await world.gone(cluster);
    expect(azure.get(id)).toEqual(other);
  }),
);
