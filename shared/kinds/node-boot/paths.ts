const state = "/var/lib/trimtab";

export const bootUnit = "trimtab-boot.service";

/** The files that every node has. */
export const nodePaths = {
  settings: "/etc/trimtab/node.env",
  boot: "/opt/trimtab/boot",
  bootUnit: `/etc/systemd/system/${bootUnit}`,
  firewall: "/opt/trimtab/firewall",
  describeNode: "/opt/trimtab/describe-node",
  kubeletFlags: "/etc/trimtab/kubelet.env",
  sysctl: "/etc/sysctl.d/90-kubernetes.conf",
  networkDropIn: "/etc/cloud/cloud.cfg.d/95-trimtab.cfg",
  log: "/var/log/trimtab-boot.log",
  state,
  /** What the boot is doing, or `done`. */
  stage: `${state}/stage`,
  /** The stage that last failed, until the boot gets past it. */
  failure: `${state}/failure`,
  failureLog: `${state}/failure.log`,
  /** The boot will not try again before the machine restarts. */
  gaveUp: "/run/trimtab-gave-up",
};
