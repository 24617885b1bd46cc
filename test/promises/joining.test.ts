// A second master is the one that quorum cannot do without.
import { conditionOf, masterPool } from "./shop.ts";
import { pass } from "./time.ts";
import { story } from "./world.ts";

test(
  "a joiner that fails after etcd has promoted it can be deleted, as the status advises, without losing quorum",
  story(async (world) => {
    const { azure } = world;
    const pool = masterPool({ count: 3 });
    const named = (type, end) => azure.ofType(type).find(({ name }) => name.endsWith(end));
    const etcdOn = (index) => azure.world.get(named("disks", `${index}-etcddisk`)?.id ?? "")?.hidden.etcd;
    await world.apply(pool);
    for (let waits = 0; waits < 1000 && !etcdOn(0); waits++) await pass(200);
    const [joiner, address] = [named("virtualMachines", "-1"), "10.255.255.6"];
    const etcd = { ...etcdOn(0), members: [etcdOn(0).address, address] };
    azure.world.remember(named("disks", "0-etcddisk").id, { etcd });
    azure.world.remember(named("disks", "1-etcddisk").id, { etcd: { ...etcd, address } });
    azure.world.remember(joiner.id, { runsEtcd: true, boot: { state: "failed", stage: "running kubeadm join" } });

    await world.eventually(async () =>
      expect(conditionOf(await world.get(pool), "Ready").message).toContain("taken out of etcd, so delete the VM"),
    );
    expect(etcdOn(0).members).toHaveLength(1);
    await azure.delete(joiner.id);
    await world.ready(pool);
    expect(etcdOn(0).members).toHaveLength(3);
  }),
);
