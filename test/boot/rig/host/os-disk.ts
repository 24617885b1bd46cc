// A new OS disk: what Azure gives a VM at its first boot, and what a Debian root needs to boot in namespaces.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { release } from "node:os";
import { dirname, join } from "node:path";
import type { Machine } from "../cloud.ts";
import { installed } from "../installed.ts";
import { MIRROR } from "../services/packages.ts";

export const AGENT_READY = "/run/agent-ready";

const MASKED_UNITS = `ssh.service getty.target console-getty.service systemd-binfmt.service systemd-pstore.service
  fstrim.timer e2scrub_reap.service e2scrub_all.timer apt-daily.timer apt-daily-upgrade.timer`.split(/\s+/);

const masked = [
  ...MASKED_UNITS.map((unit) => `etc/systemd/system/${unit}`),
  "etc/systemd/system-generators/systemd-ssh-generator",
  "etc/systemd/system-generators/systemd-gpt-auto-generator",
  "etc/sysctl.d/10-coredump-debian.conf",
  "etc/sysctl.d/50-pid-max.conf",
];

const cloudConfig = `datasource_list: [Azure]
apt: {preserve_sources_list: true}
growpart: {mode: "off"}
resize_rootfs: false
locale: false
ssh_genkeytypes: [ed25519]
system_info: {network: {renderers: [netplan]}}
`;

// Azure's agent takes run commands from this point of the boot on.
const agentUnit = `[Unit]
Wants=network-online.target
After=network-online.target cloud-init-network.service
[Service]
Type=oneshot
ExecStart=touch ${AGENT_READY}
`;

// Without udev, systemd ignores the devices in fstab.
const fstabUnit = `[Unit]
DefaultDependencies=no
Before=local-fs.target
[Service]
Type=oneshot
ExecStart=mount --all
`;

// Lowering an OOM score takes a capability that a sandboxed machine may lack. The rest of the file is the host's own.
const containerdWrapper = `#!/bin/sh
containerd config dump | sed 's/restrict_oom_score_adj = false/restrict_oom_score_adj = true/; /^imports =/d' >/run/containerd.toml
exec containerd --config /run/containerd.toml
`;

function inImage(path: string): string {
  return readFileSync(join(installed.hostRoot, path), "utf8");
}

/** cloud-init reads no firmware tables in a container, and its Azure data source needs these two entries. */
function withFirmwareTables(path: string, { vmId }: Machine): Record<string, string> {
  const tables = { "system-uuid": vmId, "chassis-asset-tag": "7783-7084-3265-9085-8269-3286-77" };
  return { [path]: `${inImage(path)}\nread_dmi_data = ${JSON.stringify(tables)}.get\n` };
}

/** What Azure puts on the provisioning disc. */
function provisioningFile({ hostName, customData = "", resource }: Machine): string {
  return `<Environment xmlns="http://schemas.dmtf.org/ovf/environment/1">
<ProvisioningSection xmlns="http://schemas.microsoft.com/windowsazure"><LinuxProvisioningConfigurationSet>
<HostName>${hostName}</HostName>
<UserName>${resource.properties.osProfile.adminUsername}</UserName>
<CustomData>${customData}</CustomData>
</LinuxProvisioningConfigurationSet></ProvisioningSection>
<PlatformSettingsSection xmlns="http://schemas.microsoft.com/windowsazure"><PlatformSettings/></PlatformSettingsSection>
</Environment>
`;
}

/** `certificate` is the one that the test network's sites have. `extra` are more files, by path. */
export function makeOsDisk(folder: string, machine: Machine, certificate: string, extra: Record<string, string>): void {
  const trusted = "etc/ssl/certs/ca-certificates.crt";
  const files = {
    "etc/machine-id": "",
    "etc/hostname": "localhost\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/fstab": "",
    [trusted]: inImage(trusted) + certificate,
    "usr/local/share/ca-certificates/test-network.crt": certificate,
    "etc/apt/sources.list": `deb [trusted=yes] http://${MIRROR}/ ./\n`,
    "etc/cloud/cloud.cfg.d/90-test-host.cfg": cloudConfig,
    "var/lib/cloud/seed/azure/ovf-env.xml": provisioningFile(machine),
    ...withFirmwareTables("usr/lib/python3/dist-packages/cloudinit/dmi.py", machine),
    // A host cannot load modules, so it is told that these are built in.
    [`usr/lib/modules/${release()}/modules.builtin`]:
      "kernel/fs/overlayfs/overlay.ko\nkernel/net/bridge/br_netfilter.ko\n",
    // netplan looks for an interface by its permanent address, which a veth does not have.
    "etc/systemd/network/10-netplan-eth0.network.d/veth.conf": "[Match]\nPermanentMACAddress=\n",
    // udev does not run, and `netplan apply` fails if it cannot tell it to reload.
    "usr/bin/udevadm": "#!/bin/sh\n",
    "etc/systemd/system/agent.service": agentUnit,
    "etc/systemd/system/fstab.service": fstabUnit,
    "etc/systemd/system/containerd.service.d/test-host.conf": "[Service]\nExecStart=\nExecStart=/opt/containerd.sh\n",
    "opt/containerd.sh": containerdWrapper,
    ...extra,
  };
  const links = {
    ...Object.fromEntries(masked.map((path) => [path, "/dev/null"])),
    "etc/resolv.conf": "../run/systemd/resolve/stub-resolv.conf",
    "etc/systemd/system/multi-user.target.wants/agent.service": "../agent.service",
    "etc/systemd/system/local-fs.target.wants/fstab.service": "../fstab.service",
  };
  const place = (path: string): string => {
    mkdirSync(dirname(join(folder, "changes", path)), { recursive: true });
    return join(folder, "changes", path);
  };
  for (const [path, text] of Object.entries(files)) {
    writeFileSync(place(path), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  for (const [path, target] of Object.entries(links)) symlinkSync(target, place(path));
  for (const name of ["work", "root", "containerd"]) mkdirSync(join(folder, name));
}
