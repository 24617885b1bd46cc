// The bridge that Trimtab installs, on one master with one worker.
import { subscriptionId } from "../support/arm.ts";
import { aModel } from "../support/masters.ts";
import { type Cluster, clusterOf, defaultVersion, eventually } from "./rig/cluster.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";

jest.setTimeout(minutes(20));

let rig: Rig;
let shop: Cluster;

const object = (kind: string, spec) => ({ apiVersion: "trimtab/v1", kind, metadata: { name: "shop" }, spec });
const network = object("Network", { subscriptionId, resourceGroup: "shop", location: "westeurope" });
const workers = object("WorkerPool", { masterPool: "shop", count: 1, vmSize: "Standard_D4s_v5" });
const cluster = object("Cluster", { masterPool: "shop" });

function masters() {
  const model = { orchestrator: { orchestratorVersion: defaultVersion() }, master: { dnsPrefix: "shop", count: 1 } };
  return object("MasterPool", { network: "shop", apiModel: aModel(model) });
}

const onMaster = async (command: string) => (await (await shop.master(0)).sh(command)).trim();

async function expose(name: string) {
  await shop.kubectl(["expose", "deployment", "web", `--name=${name}`, "--port=80", "--type=LoadBalancer"]);
  await eventually(async () => expect((await shop.get("service", name)).status.loadBalancer.ingress).toHaveLength(1));
  return shop.get("service", name);
}

beforeAll(async () => {
  rig = await startRig();
  shop = clusterOf(rig, "shop");
});
afterAll(() => rig?.stop());

test("one apply installs it, on Node 18, with no privilege and only the bridge's rights", async () => {
  await shop.apply(network, masters(), workers, cluster);
  const [installed] = (await rig.stack.get("/v1/clusters/shop")).status.bridge.masters;
  expect(await onMaster("sha256sum /opt/trimtab-bridge/bridge.cjs")).toContain(installed.sha256);
  expect(await onMaster("node --version")).toMatch(/^v18\./);
  const pid = await onMaster("systemctl show --property MainPID --value trimtab-bridge");
  expect(await onMaster(`ps -o user:20= -p ${pid}`)).toBe("trimtab-bridge");
  const token = "$(cat /run/trimtab-bridge-credentials/cluster-token)";
  const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf config view -o 'jsonpath={..server}'";
  const asBridge = `kubectl --server "$(${kubectl})" --certificate-authority /etc/kubernetes/pki/ca.crt --token "${token}"`;
  expect(await onMaster(`${asBridge} auth can-i list services -A; ${asBridge} auth can-i get secrets || true`)).toBe(
    "yes\nno",
  );
});

test("a Service made with kubectl gets an address, and it and the node port answer", async () => {
  const serve = ["--", "sh", "-c", "trap exit TERM; echo hello >/tmp/index.html; httpd -h /tmp; sleep 1d & wait"];
  await shop.kubectl(["create", "deployment", "web", "--image=registry.k8s.io/busybox:1", ...serve]);
  const { spec, status } = await expose("web");
  await eventually(async () => {
    const reply = await fetch(`http://${status.loadBalancer.ingress[0].ip}/`, { signal: AbortSignal.timeout(3000) });
    expect(await reply.text()).toBe("hello\n");
  });
  const [address] = (await rig.host(/virtualMachineScaleSets/)).machine.addresses;
  expect(await onMaster(`curl -fsS --max-time 10 http://${address}:${spec.ports[0].nodePort}/`)).toBe("hello");
});

test("it goes on with renewed tokens, and releases the address of a Service that kubectl deletes", async () => {
  const readToken = () => onMaster("sha256sum /run/trimtab-bridge-credentials/cluster-token");
  const before = await readToken();
  await onMaster("systemctl is-active trimtab-bridge-credentials.timer && systemctl start trimtab-bridge-credentials");
  expect(await readToken()).not.toBe(before);
  await expose("brief");
  await shop.kubectl(["delete", "service", "brief", "--wait=false"]);
  await eventually(async () => expect((await shop.get("services")).items).toHaveLength(2));
  expect(await onMaster("systemctl show --property NRestarts --value trimtab-bridge")).toBe("0");
});

test("it comes back by itself when its master restarts", async () => {
  const master = await shop.master(0);
  await master.cutPower();
  await master.start();
  await eventually(() => onMaster("test -e /run/trimtab-bridge/ready"));
});

test("deleting the Cluster removes it, with its rights and its finalizer", async () => {
  await shop.trimtab(["delete", "-f", "-", "--force", "--timeout", "10m"], JSON.stringify(cluster));
  expect(await onMaster("find /opt /etc/systemd/system /run -maxdepth 2 -name 'trimtab-bridge*'")).toBe("");
  expect(await onMaster("pgrep -u trimtab-bridge || true")).toBe("");
  expect(await shop.kubectl(["get", "clusterrole", "trimtab-bridge", "--ignore-not-found"])).toBe("");
  const { metadata, status } = await shop.get("service", "web");
  expect([metadata.finalizers, status.loadBalancer.ingress]).toEqual([undefined, undefined]);
});
