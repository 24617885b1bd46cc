// A signed package source like the one that Kubernetes publishes for each release, and the index of the mirror.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Files, writeFiles } from "./oci.ts";

const kubeletUnit = `[Unit]
Description=The Kubernetes node agent
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
`;

const kubeadmDropIn = `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`;

function index(folder: string, what: "packages" | "release"): Buffer {
  return execFileSync("apt-ftparchive", [what, "."], { cwd: folder, stdio: ["ignore", "pipe", "ignore"] });
}

function buildPackage(source: string, name: string, version: string, files: Files, depends?: string): void {
  const root = join(source, name);
  const fields = { Package: name, Version: `${version}-1.1`, Architecture: "amd64", Depends: depends };
  const control = Object.entries({ ...fields, Maintainer: "Trimtab's tests", Description: `${name} for test hosts` })
    .flatMap(([field, value]) => (value ? `${field}: ${value}\n` : []))
    .join("");
  writeFiles(root, { ...files, "DEBIAN/control": control });
  execFileSync("find", [root, "-path", "*/systemd/*", "-type", "f", "-exec", "chmod", "644", "{}", "+"]);
  execFileSync("dpkg-deb", ["-Znone", "--build", root, join(source, `${name}_${version}.deb`)]);
  rmSync(root, { recursive: true });
}

/** With a key that is thrown away. */
function sign(source: string): void {
  const home = mkdtempSync(join(tmpdir(), "trimtab-gpg-"));
  const gpg = (args: string[], input?: Buffer) =>
    execFileSync("gpg", ["--homedir", home, "--quiet", "--batch", ...args], { input, stdio: "pipe" });
  try {
    gpg(["--passphrase", "", "--quick-generate-key", "packages@trimtab.test", "rsa2048", "sign", "never"]);
    writeFileSync(join(source, "InRelease"), gpg(["--clearsign"], index(source, "release")));
    writeFileSync(join(source, "Release.key"), gpg(["--armor", "--export"]));
  } finally {
    execFileSync("gpgconf", ["--homedir", home, "--kill", "gpg-agent"]);
    rmSync(home, { recursive: true, force: true });
  }
}

export function packKubernetes(source: string, home: string, version: string): void {
  mkdirSync(source, { recursive: true });
  const program = (name: string) => ({ [`usr/bin/${name}`]: { from: join(home, `kubernetes-${version}/bin`, name) } });
  const unit = "usr/lib/systemd/system/kubelet.service";
  const kubelet = { ...program("kubelet"), [unit]: kubeletUnit, "etc/kubernetes/manifests/.kubelet-keep": "" };
  buildPackage(source, "kubelet", version, kubelet, "iptables, kubernetes-cni");
  buildPackage(source, "kubeadm", version, { ...program("kubeadm"), [`${unit}.d/10-kubeadm.conf`]: kubeadmDropIn });
  buildPackage(source, "kubectl", version, program("kubectl"));
  buildPackage(source, "cri-tools", version, {});
  const link = "#!/bin/sh\nmkdir -p /opt/cni/bin && ln -sf /usr/lib/cni/* /opt/cni/bin\n";
  buildPackage(source, "kubernetes-cni", version, { "DEBIAN/postinst": link }, "containernetworking-plugins");
  writeFileSync(join(source, "Packages"), index(source, "packages"));
  sign(source);
}

export function indexMirror(mirror: string): void {
  // apt saves the colon of a version as %3a, which it would escape again when it asks for the file.
  for (const name of readdirSync(mirror)) renameSync(join(mirror, name), join(mirror, name.replaceAll("%3a", "_")));
  writeFileSync(join(mirror, "Packages"), index(mirror, "packages"));
}
