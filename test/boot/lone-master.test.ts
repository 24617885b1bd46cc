// The shortest scenario that runs Kubernetes. CI runs it.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Cluster, clusterOf, eventually } from "./rig/cluster.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";
import { REGISTRY } from "./rig/services/internet.ts";

jest.setTimeout(minutes(10));

let rig: Rig;
let solo: Cluster;

beforeAll(async () => {
  rig = await startRig();
  solo = clusterOf(rig, "solo");
});
afterAll(() => rig?.stop());

test("a master comes up although the image registry is down for its first 45 seconds", async () => {
  const { outages, requests } = rig.internet;
  outages.add(REGISTRY);
  const outage = eventually(() => expect(requests.some(({ url }) => url.includes(REGISTRY))).toBe(true))
    .then(() => sleep(45_000))
    .then(() => outages.delete(REGISTRY));
  await Promise.all([solo.apply(solo.manifest({ master: { count: 1 } })), outage]);
  await solo.readyNodes(1);
});

test("containerd runs the sandbox image that kubeadm pulled", () => {
  const tags = rig.internet.requests.flatMap(({ url }) => /\/pause\/manifests\/([\d.]+)$/.exec(url)?.[1] ?? []);
  expect(new Set(tags).size).toBe(1);
});

test("Helm installs a chart", async () => {
  const chart = join(rig.stack.dir, "chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: greeting, version: 1.0.0}");
  const template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: greeting\ndata:\n  to: {{ .Values.to }}\n";
  writeFileSync(join(chart, "templates", "greeting.yaml"), template);
  await solo.helm(["install", "greeting", chart, "--set", "to=solo"]);
  expect((await solo.get("configmap", "greeting")).data).toEqual({ to: "solo" });
});

test("a lone master that is made again keeps the cluster's data and its own configuration", async () => {
  const system = ["--namespace", "kube-system"];
  await solo.kubectl([...system, "delete", "daemonset", "kube-proxy"]);
  const config = await solo.get(...system, "configmap", "kubeadm-config");
  config.data.ClusterConfiguration += "# edited\n";
  await solo.kubectl(["replace", "-f", "-"], JSON.stringify(config));

  const lost = await solo.master(0);
  await rig.stack.arm.delete(lost.machine.id);
  await eventually(async () => expect((await solo.master(0)).machine.vmId).not.toBe(lost.machine.vmId));
  await rig.stack.waitReady(solo.path, "True", minutes(8));

  await solo.readyNodes(1);
  expect((await solo.get("configmap", "greeting")).data).toEqual({ to: "solo" });
  expect((await solo.get(...system, "configmap", "kubeadm-config")).data).toEqual(config.data);
  expect((await solo.get(...system, "daemonsets")).items).toEqual([]);
});
