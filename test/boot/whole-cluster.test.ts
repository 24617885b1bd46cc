// A Network, three masters, a WorkerPool and a Cluster from one file.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { subscriptionId } from "../support/arm.ts";
import { aModel } from "../support/masters.ts";
import { type Cluster, clusterOf, defaultVersion, eventually } from "./rig/cluster.ts";
import { mustRun } from "./rig/exec.ts";
import { installed } from "./rig/installed.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";
import { sendFile } from "./rig/services/http.ts";

jest.setTimeout(minutes(20));

let rig: Rig;
let shop: Cluster;
const charts = mkdtempSync(join(tmpdir(), "charts-"));

const object = (kind: string, spec, name = "shop") => ({ apiVersion: "trimtab/v1", kind, metadata: { name }, spec });
const network = object("Network", { subscriptionId, resourceGroup: "shop", location: "westeurope" });
const cluster = object("Cluster", { masterPool: "shop" });

const chart = { repository: "https://charts.test", name: "greeter", version: "0.1.0", namespace: "web" };

/** conda-forge's Helm stands in for the download from Helm's own host, whose digest it does not have. */
const helmInImage = `#!/bin/sh -e
[ -x /opt/helm ] || { curl -fsS -o /opt/helm https://charts.test/helm && chmod +x /opt/helm; }
exec /opt/helm "$@"
`;

const masters = () =>
  object("MasterPool", {
    network: "shop",
    addons: [{ name: "greeter", chart, values: { greeting: "it's $HOME" } }],
    apiModel: aModel({ orchestrator: { orchestratorVersion: defaultVersion() }, master: { dnsPrefix: "shop" } }),
  });

const workers = (spec = {}) => {
  const node = { labels: { tier: "web" }, taints: ["batch=yes:PreferNoSchedule"] };
  return object(
    "WorkerPool",
    { masterPool: "shop", count: 1, vmSize: "Standard_D4s_v5", zones: ["2"], ...node, ...spec },
    "general",
  );
};

const workerNodes = async () => (await shop.get("nodes", "--selector=trimtab/worker-pool=general")).items;
const workersSay = async () => (await rig.stack.get("/v1/workerpools/general")).status.conditions[0].message;
const send = (manifest) => shop.trimtab(["apply", "-f", "-", "--no-wait"], JSON.stringify(manifest));

beforeAll(async () => {
  for (const words of [
    ["package", "test/support/chart", "--destination"],
    ["repo", "index"],
  ]) {
    await mustRun(installed.helm, [...words, charts], { env: { HOME: charts } });
  }
  const fileAt = ({ pathname }) => (pathname === "/helm" ? installed.helm : join(charts, basename(pathname)));
  rig = await startRig({
    sites: { "charts.test": (_, response, url) => sendFile(response, fileAt(url)) },
    imageFiles: () => ({ "/usr/local/bin/helm": helmInImage }),
  });
  shop = clusterOf(rig, "shop");
});
afterAll(async () => {
  await rig?.stop();
  rmSync(charts, { recursive: true });
});

test("three masters and a worker become Ready from one apply", async () => {
  await shop.apply(cluster, workers(), masters(), network);
  await shop.readyNodes(4);
  const { machine } = await rig.host(/virtualMachineScaleSets/);
  expect(await workerNodes()).toMatchObject([
    {
      metadata: { labels: { tier: "web", "topology.kubernetes.io/zone": "westeurope-2" } },
      spec: {
        providerID: `azure://${machine.id}`,
        taints: [{ key: "batch", value: "yes", effect: "PreferNoSchedule" }],
      },
    },
  ]);
});

test("an add-on is installed by Helm", async () => {
  expect((await shop.status()).addons).toMatchObject([{ name: "greeter" }]);
  expect((await shop.get("configmap", "greeter", "-n", "web")).data).toEqual({ greeting: "it's $HOME" });
  expect(JSON.parse(await shop.helm(["list", "-n", "web", "-o", "json"]))).toMatchObject([{ status: "deployed" }]);
});

test("the worker keeps no token, and its identity cannot read the masters' vault", async () => {
  const worker = await rig.host(/virtualMachineScaleSets/);
  const [token] = (
    await shop.get("secrets", "-n", "kube-system", "--field-selector=type=bootstrap.kubernetes.io/token")
  ).items;
  const secret = atob(token.data["token-secret"]);
  expect(
    await worker.sh(`grep -rls ${secret} /etc /run/trimtab* /var/log /var/lib/cloud /var/lib/trimtab || true`),
  ).toBe("");
  const [, authorities] = /AUTHORITIES='(.*)'/.exec(await (await shop.master(0)).sh("cat /etc/trimtab/node.env"));
  await worker.sh(`sed '$d' /opt/trimtab/boot >/tmp/ask; echo "read_secret ${authorities}" >>/tmp/ask`);
  await expect(worker.sh("bash /tmp/ask")).rejects.toThrow("403");
});

test("a Service's public address leads to a pod on the worker", async () => {
  const serve = ["--", "sh", "-c", "trap exit TERM; echo hello >/tmp/index.html; httpd -h /tmp; sleep 1d & wait"];
  await shop.kubectl(["create", "deployment", "web", "--image=registry.k8s.io/busybox:1", ...serve]);
  await shop.kubectl(["expose", "deployment", "web", "--port=80", "--type=LoadBalancer"]);
  const { apiVersion, kind, metadata, spec } = await shop.get("service", "web");
  const { name, namespace, uid } = metadata;
  await shop.apply({
    apiVersion,
    kind,
    metadata: { name, namespace, uid, annotations: { "trimtab/cluster": "shop" } },
    spec,
  });
  const { loadBalancer } = (await rig.stack.get("/v1/clusters/shop/services/default/web")).status;
  // kube-proxy takes packets for the address only once the Service's status has it.
  const patch = JSON.stringify({ status: { loadBalancer } });
  await shop.kubectl(["patch", "service", "web", "--subresource=status", "--type=merge", "--patch", patch]);
  await eventually(async () => {
    const reply = await fetch(`http://${loadBalancer.ingress[0].ip}/`, { signal: AbortSignal.timeout(3000) });
    expect(await reply.text()).toBe("hello\n");
  });
});

test("a rolling update waits for a disruption budget, then drains the old worker and removes it", async () => {
  const [old] = await workerNodes();
  await shop.kubectl(["create", "pdb", "web", "--selector=app=web", "--min-available=1"]);
  await send(workers({ vmSize: "Standard_D8s_v5" }));
  await eventually(async () => expect(await workersSay()).toMatch(/draining .*disruption budget/), minutes(10));
  expect((await workerNodes()).map(({ spec }) => spec.unschedulable)).toEqual([true, undefined]);

  await shop.kubectl(["delete", "pdb", "web"]);
  await shop.apply(workers({ vmSize: "Standard_D8s_v5" }));
  const [node, ...others] = await workerNodes();
  expect([node.metadata.labels["node.kubernetes.io/instance-type"], others]).toEqual(["Standard_D8s_v5", []]);
  expect(node.metadata.name).not.toBe(old.metadata.name);
  await shop.kubectl(["rollout", "status", "deployment/web", "--timeout=15s"]);
});

test("deleting the WorkerPool removes its Node", async () => {
  await shop.trimtab(["delete", "-f", "-", "--timeout", "10m"], JSON.stringify(workers()));
  expect(await workerNodes()).toEqual([]);
});
