// Three masters with the default network plugin, whose interfaces have 30 more addresses for pods, and a worker.
import { virtualMachine } from "../support/machines.ts";
import { type Cluster, clusterOf, eventually } from "./rig/cluster.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";

jest.setTimeout(minutes(20));

let rig: Rig;
let shop: Cluster;
const master = { availabilityZones: ["1", "2", "3"] };
const masters = () => Promise.all([0, 1, 2].map(shop.master));

/** What a user puts on a worker before they run the join command. */
function workerCloudInit(version: string): string {
  const source = `https://pkgs.k8s.io/core:/stable:/v${version.replace(/\.\d+$/, "")}/deb/`;
  return `#!/bin/sh -e
curl -fsS -o /etc/apt/keyrings/kubernetes.asc ${source}Release.key
echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] ${source} /" >/etc/apt/sources.list.d/kubernetes.list
apt-get update && apt-get install --yes containerd kubeadm kubelet
containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
systemctl restart containerd
sysctl net.ipv4.ip_forward=1
`;
}

beforeAll(async () => {
  rig = await startRig();
  shop = clusterOf(rig, "shop");
});
afterAll(() => rig?.stop());

test("three masters come up from one apply, and answer kubectl with the kubeconfig that Trimtab issues", async () => {
  await shop.apply(shop.manifest({ master }));
  expect((await shop.status()).masters.map(({ stage }) => stage)).toEqual(["Ready", "Ready", "Ready"]);
  const nodes = await shop.readyNodes(3);
  expect(await shop.etcdMembers()).toEqual(nodes.map(({ metadata: { name } }) => ({ name })));
});

test("each Node has its VM's providerID, zone and size", async () => {
  expect(await shop.readyNodes(3)).toMatchObject(
    (await masters()).map(({ machine }, index) => ({
      spec: { providerID: `azure://${machine.id}` },
      metadata: {
        labels: {
          "topology.kubernetes.io/region": "westeurope",
          "topology.kubernetes.io/zone": `westeurope-${index + 1}`,
          "node.kubernetes.io/instance-type": "Standard_D4s_v5",
        },
      },
    })),
  );
});

test("the boot leaves no join token and no joiner's credential", async () => {
  const tokens = await shop.get("secrets", "-n", "kube-system", "--field-selector=type=bootstrap.kubernetes.io/token");
  expect(tokens.items).toEqual([]);
  for (const host of await masters()) expect(await host.sh("find /etc /run -name 'discovery.conf'")).toBe("");
});

test("a worker joins by join-command", async () => {
  const { arm } = rig.stack;
  const [{ status }] = await shop.readyNodes(3);
  const subnetId = (await arm.resources()).find(({ type }) => /virtualNetworks$/.test(type)).properties.subnets[0].id;
  const { nic, machine } = virtualMachine({ name: "worker", subnetId });
  machine.body.properties.osProfile.customData = btoa(workerCloudInit(status.nodeInfo.kubeletVersion.slice(1)));
  await arm.put(nic.id, nic.body);
  await arm.put(machine.id, machine.body);
  const worker = await rig.host("worker");
  await worker.sh("cloud-init status --wait");
  await worker.sh(await shop.trimtab(["join-command", "shop"]));
  await shop.readyNodes(4);
});

test("a pod on the worker is reached by its Service's name, and cannot reach a master's metadata", async () => {
  const serve = "hostname >/tmp/index.html; httpd -f -h /tmp";
  const image = "--image=registry.k8s.io/busybox:1";
  await shop.kubectl(["run", "web", image, "--port=80", "--expose", "--command", "--", "sh", "-c", serve]);
  const spec = { nodeName: (await shop.master(0)).machine.hostName };
  await shop.kubectl([
    "run",
    "client",
    image,
    `--overrides=${JSON.stringify({ spec })}`,
    "--command",
    "--",
    "sleep",
    "1d",
  ]);
  const fetch = (url: string) => shop.kubectl(["exec", "client", "--", "wget", "-qO-", "-T3", url]);
  await eventually(async () => expect(await fetch("http://web.default.svc.cluster.local")).toBe("web"));
  await expect(fetch("http://169.254.169.254/metadata/instance")).rejects.toThrow("timed out");
  await shop.kubectl(["delete", "pods", "--all", "--force"]);
  await rig.stack.arm.delete((await rig.host("worker")).machine.id);
  await shop.kubectl(["delete", "node", "worker"]);
});

test("a master that restarts keeps its one address and its vote", async () => {
  const { arm } = rig.stack;
  const [, restarted, stopped] = await masters();
  expect(restarted.machine.addresses).toHaveLength(31);
  await arm.settle(await arm.request("POST", `${restarted.machine.id}/restart`));
  await eventually(() => restarted.sh("curl -fsSk --max-time 5 https://127.0.0.1/readyz"));
  expect(await restarted.sh("ip -4 -oneline address show dev eth0 | wc -l")).toBe("1");
  // Without the third master, a write needs the vote of the one that restarted.
  await stopped.cutPower();
  await eventually(() => shop.kubectl(["annotate", "namespace", "default", "--overwrite", "written=yes"]));
  await stopped.start();
  await eventually(() => stopped.sh("curl -fsSk --max-time 5 https://127.0.0.1/readyz"));
});

test("a resize restarts every master, and the cluster is whole afterwards", async () => {
  await shop.apply(shop.manifest({ master: { ...master, vmSize: "Standard_D8s_v5" } }));
  for (const host of await masters()) expect(await host.sh("journalctl --list-boots --quiet | wc -l")).not.toBe("1");
  await shop.readyNodes(3);
  await shop.kubectl(["create", "configmap", "after-the-resize"]);
});

test("a master that is deleted is made again, and takes the place of its member in etcd", async () => {
  const lost = await shop.master(2);
  await rig.stack.arm.delete(lost.machine.id);
  await eventually(async () => expect((await shop.master(2)).machine.vmId).not.toBe(lost.machine.vmId));
  await rig.stack.waitReady(shop.path, "True", minutes(10));
  const nodes = await shop.readyNodes(3);
  expect(await shop.etcdMembers()).toEqual(nodes.map(({ metadata: { name } }) => ({ name })));
});
