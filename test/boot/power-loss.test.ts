// Masters that lose power while they join. With two members, etcd has no quorum without the second.
import { groupId } from "../support/arm.ts";
import { until } from "../support/until.ts";
import { type Cluster, clusterOf } from "./rig/cluster.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";

jest.setTimeout(minutes(25));

let rig: Rig;
let grid: Cluster;

/** Cuts a master's power as soon as its boot has logged `moment`, and gives it back. */
async function interrupt(index: number, moment: RegExp): Promise<void> {
  const host = await grid.master(index);
  await until(() => moment.test(host.log("trimtab-boot.log")), { what: String(moment), timeoutMs: minutes(15) });
  await host.cutPower();
  await host.start();
}

beforeAll(async () => {
  rig = await startRig();
  grid = clusterOf(rig, "grid");
});
afterAll(() => rig?.stop());

test("a boot resumes after a loss of power while installing, as a learner, and once etcd has promoted it", async () => {
  await rig.stack.arm.put(groupId("grid"), { location: "westeurope" });
  // Not `trimtab apply`, which stops waiting when a run command fails with its host.
  await rig.stack.apply(grid.manifest());
  await Promise.all([
    rig.stack.waitReady(grid.path, "True", minutes(20)),
    interrupt(0, /Unpacking kubelet/),
    interrupt(1, /Waiting for the new etcd member/),
    interrupt(2, /Creating static Pod manifest for "etcd"/),
  ]);
  const nodes = await grid.readyNodes(3);
  expect(await grid.etcdMembers()).toEqual(nodes.map(({ metadata: { name } }) => ({ name })));
  for (const { metadata, spec } of nodes) {
    expect(metadata.labels).toHaveProperty(["node-role.kubernetes.io/control-plane"]);
    expect(spec.taints).toContainEqual({ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" });
  }
});
