import type { JsonObject } from "../../../model/json.ts";
import type { Design } from "../model/design.ts";
import { apiPort } from "../resources/names.ts";
import { bootScript, cloudInitDropIn, firewallScript, firewallUnit, kubeletDropIn, paths } from "./scripts.ts";

export type Role = "init" | "join" | "restart";

/** What differs from master to master, or is known only once Azure has answered. None of it is secret. */
export type BootFacts = {
  role: Role;
  name: string;
  address: string;
  endpoint: string;
  /** The URL of the pinned version of the Key Vault secret. */
  authorities: string;
  /** Of the identity that may read that secret. */
  clientId: string;
};

const facts: (keyof BootFacts)[] = ["role", "name", "address", "endpoint", "authorities", "clientId"];

/** `clientId` is written `__TRIMTAB_CLIENT_ID__`. */
export function placeholder(fact: string): string {
  return `__TRIMTAB_${fact.replace(/[A-Z]/g, "_$&").toUpperCase()}__`;
}

export const placeholders: string[] = facts.map(placeholder);
export const placeholderPattern = /__TRIMTAB_[A-Z_]+?__/g;

/** The cloud-init file of every master, with placeholders for the facts. */
export function cloudInitOf(design: Design): string {
  if (design.cloudInit !== undefined) return design.cloudInit;
  const files = [
    file(paths.settings, settings(design)),
    file(paths.initConfig, documents(initConfiguration(), clusterConfiguration(design))),
    file(paths.joinConfig, documents(joinConfiguration())),
    file(paths.boot, bootScript, "0700"),
    file(paths.firewall, firewallScript, "0700"),
    file("/etc/systemd/system/trimtab-firewall.service", firewallUnit),
    file("/etc/systemd/system/kubelet.service.d/20-trimtab.conf", kubeletDropIn),
    file("/etc/cloud/cloud.cfg.d/95-trimtab.cfg", cloudInitDropIn),
    file("/etc/modules-load.d/kubernetes.conf", "overlay\nbr_netfilter\n"),
    file("/etc/sysctl.d/90-kubernetes.conf", "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"),
  ];
  return `#cloud-config\nmanage_etc_hosts: false\nwrite_files:\n${files.join("")}runcmd:\n  - [${paths.boot}]\n`;
}

/** One master's file. A fact may stand in shell, JSON or YAML, so it must need no quoting in any of them. */
export function fillCloudInit(design: Design, given: BootFacts): string {
  const values = new Map(facts.map((fact) => [placeholder(fact), given[fact]]));
  for (const [name, value] of values) {
    if (!/^[\w.:/-]+$/.test(value)) throw new Error(`${JSON.stringify(value)} cannot stand for ${name}`);
  }
  return cloudInitOf(design).replace(placeholderPattern, (name) => values.get(name) ?? name);
}

function file(path: string, content: string, permissions: string = "0644"): string {
  return `  - path: ${path}\n    permissions: "${permissions}"\n    content: |\n${content.replace(/^(?=.)/gm, "      ")}`;
}

function settings({ version, network }: Design): string {
  const values = {
    ROLE: placeholder("role"),
    NAME: placeholder("name"),
    ENDPOINT: placeholder("endpoint"),
    INTERNAL_ADDRESS: network.internalAddress ?? placeholder("address"),
    AUTHORITIES: placeholder("authorities"),
    CLIENT_ID: placeholder("clientId"),
    VERSION: version,
    RELEASE: version.slice(0, version.lastIndexOf(".")),
  };
  return Object.entries(values)
    .map(([name, value]) => `${name}='${value}'\n`)
    .join("");
}

/** JSON is YAML too. It is kept to ASCII, since YAML reads some other characters as line breaks. */
function documents(...objects: JsonObject[]): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return objects
    .map((object) => JSON.stringify({ apiVersion: "kubeadm.k8s.io/v1beta4", ...object }, undefined, 2))
    .map((json) => `---\n${json.replace(/[^\n -~]/g, escaped)}\n`)
    .join("");
}

function localAPIEndpoint(): JsonObject {
  return { advertiseAddress: placeholder("address"), bindPort: apiPort };
}

function nodeRegistration(): JsonObject {
  return {
    name: placeholder("name"),
    criSocket: "unix:///run/containerd/containerd.sock",
    kubeletExtraArgs: [{ name: "node-ip", value: placeholder("address") }],
  };
}

function initConfiguration(): JsonObject {
  // With data on the disk, etcd goes on as the member that it was.
  const ignorePreflightErrors = [`DirAvailable-${paths.etcdData.replaceAll("/", "-")}`];
  return {
    kind: "InitConfiguration",
    localAPIEndpoint: localAPIEndpoint(),
    nodeRegistration: { ...nodeRegistration(), ignorePreflightErrors },
    timeouts: { controlPlaneComponentHealthCheck: "20m0s" },
  };
}

function clusterConfiguration({ dnsLabel, version, certificateNames, network }: Design): JsonObject {
  return {
    kind: "ClusterConfiguration",
    clusterName: dnsLabel,
    kubernetesVersion: `v${version}`,
    controlPlaneEndpoint: `${placeholder("endpoint")}:${apiPort}`,
    certificatesDir: paths.pki,
    apiServer: { certSANs: [placeholder("endpoint"), network.internalAddress ?? [], certificateNames].flat() },
    etcd: { local: { dataDir: paths.etcdData } },
    networking: { serviceSubnet: network.serviceRange, podSubnet: network.podRange },
  };
}

function joinConfiguration(): JsonObject {
  return {
    kind: "JoinConfiguration",
    controlPlane: { localAPIEndpoint: localAPIEndpoint() },
    discovery: { file: { kubeConfigPath: paths.discovery } },
    nodeRegistration: nodeRegistration(),
  };
}
