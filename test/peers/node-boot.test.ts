// The steps of a boot that masters and workers share.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { nodeCloudInit } from "../../shared/kinds/node-boot/cloud-init.ts";
import { awaitBootFunction, commandScript } from "../../shared/kinds/node-boot/run-command.ts";
import { bootFiles } from "../support/boot-files.ts";

const scratch = mkdtempSync(join(tmpdir(), "trimtab-node-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function aNode(more = {}, real: string[] = []) {
  const settings = { ENDPOINT: "api.invalid", INTERNAL_ADDRESS: "10.0.0.15", CLIENT_ID: "c", ...more };
  const text = nodeCloudInit({ version: "1.34.3", settings, script: "" });
  return bootFiles(mkdtempSync(join(scratch, "node-")), text, real);
}

const check = commandScript("check", `${awaitBootFunction}await_boot\nanswer up\n`);

test.each([
  [1, ""],
  [31, "netplan set ethernets.eth0.addresses=null\nnetplan apply\n"],
])("a node with %i addresses keeps only its first, also after a restart", (count, calls) => {
  const node = aNode();
  expect(node.call(`ip() { seq ${count}; }; release_pod_addresses`)).toBe(calls);
  expect(node.read("/etc/cloud/cloud.cfg.d/95-trimtab.cfg")).toBe("network: {config: disabled}\n");
});

test("a failure shows with the end of the log until its stage has passed, and a finished boot never runs again", () => {
  const node = aNode();
  node.write("/var/log/trimtab-boot.log", `token abcdef.0123456789abcdef\ntrimtab: up\n${"A".repeat(64)}\n`);
  expect(() => node.call("begin_boot; stage one true; stage two false")).toThrow("ended with 1");
  node.call("begin_boot; stage one true");
  const log = ["token REDACTED", "trimtab: up", "REDACTED"];
  expect(node.answer(check)).toEqual({ word: "retrying", detail: "its boot failed while two", log });
  expect(() => node.call("begin_boot; stage two give_up no")).toThrow("ended with 78");
  expect(node.answer(check)).toMatchObject({ word: "failed", detail: "its boot stopped while two" });
  node.call("begin_boot; stage two true; stage three true");
  expect(node.answer(check)).toEqual({ word: "booting", detail: "three" });
  node.call("begin_boot; end_boot");
  expect([node.answer(check).word, node.call("begin_boot; echo again")]).toEqual(["up", ""]);
});

test("an installation waits for dpkg's lock", () => {
  const node = aNode();
  node.write("/etc/apt/sources.list.d/other.list", "");
  expect(node.call('apt-mark() { ((SECONDS > 600)) && echo "held"; }; install_kubernetes')).toContain("held");
});

test("an installation that a restart cut short is finished, though its program is already there", () => {
  const node = aNode();
  expect(node.call("work() { echo work; }; install_once containerd work")).toBe("");
  expect(() => node.call("install_once absent false")).toThrow();
  node.write("/bin/absent", "");
  expect(node.call("work() { echo work; }; install_once absent work; install_once absent work")).toBe("work\n");
});

test("the host is prepared twice to the same effect, and loads only its own kernel settings", () => {
  const node = aNode();
  node.write("/etc/hosts", "");
  node.write("/opt/trimtab/describe-node", "#!/bin/sh\n");
  expect(node.call("prepare_host; prepare_host")).toMatch(/^sysctl --quiet --load \S+90-kubernetes.conf$/m);
  expect(node.read("/etc/hosts")).toBe("10.0.0.15 api.invalid\n");
});

test("an image's kubeadm must be of the pool's release", () => {
  const node = aNode({}, ["kubeadm"]);
  node.call("check_kubeadm");
  expect(() => node.call("RELEASE=1.33; check_kubeadm")).toThrow("78: the image has kubeadm v1.34.3");
});

test.each([
  ["Trimtab's own", undefined],
  ["an image's version 1", 'sandbox_image = "old"\n[cri.containerd.runtimes.runc.options]\n  SystemdCgroup = false'],
  ["an image's version 2", "sandbox = 'old'\n[cri.containerd.runtimes.runc.options]"],
])("%s containerd gets systemd's cgroups and the sandbox image that kubeadm pulls", (_, dump) => {
  const node = aNode({}, ["kubeadm"]);
  if (!dump) node.write("/var/lib/trimtab/containerd.ours", "");
  node.call("containerd() { cat; }; configure_containerd", `disabled_plugins = ["cri"]\nroot = "/data"\n${dump}\n`);
  const config = node.read("/etc/containerd/config.toml");
  expect(config).toMatch(/sandbox(_image)? = "registry.k8s.io\/pause:3.10.1"/);
  expect(config.match(/SystemdCgroup = \w+/g)).toEqual(["SystemdCgroup = true"]);
  expect(config.startsWith('disabled_plugins = []\nroot = "/data"')).toBe(dump !== undefined);
});

test.each([
  ["2", {}, "westeurope-2,node.kubernetes.io/instance-type=Standard_D4s_v5"],
  ["", { NODE_LABELS: "team=web" }, "1,node.kubernetes.io/instance-type=Standard_D4s_v5,team=web"],
])("a node in zone '%s' gets its provider id and labels", (zone, settings, labels) => {
  const node = aNode(settings);
  const id = (group) => `/subscriptions/s/resourceGroups/${group}/providers/Microsoft.Compute/virtualMachines/A`;
  const place = { location: "WestEurope", zone, platformFaultDomain: "1" };
  const compute = { resourceId: id("Shop"), vmSize: "Standard_D4s_v5", ...place };
  node.call("curl() { cat; }; source /opt/trimtab/describe-node", JSON.stringify({ compute }));
  expect(node.read("/etc/trimtab/kubelet.env")).toBe(
    `KUBELET_AZURE_ARGS=--provider-id=azure://${id("shop")} --node-labels=topology.kubernetes.io/region=westeurope,topology.kubernetes.io/zone=${labels}\n`,
  );
});

test("a secret is read with a token for its own cloud, which is in no argument", () => {
  const curl = `curl() {
    if [[ "$*" == *resource=https://vault.invalid\\ * ]]; then echo '{"access_token": "T0KEN"}'
    elif [[ "$*" != *T0KEN* && "$(cat)" == *"Bearer T0KEN" ]]; then echo '{"value": "hello"}'; fi
  }`;
  expect(aNode().call(`${curl}; read_secret https://v.vault.invalid/secrets/s`)).toBe("hello\n");
});
