import { nodePaths } from "../../node-boot/paths.ts";

export const paths = {
  ...nodePaths,
  initConfig: "/etc/trimtab/init.yaml",
  joinConfig: "/etc/trimtab/join.yaml",
  /** In memory, so that a loss of power leaves no credential behind. */
  discovery: "/run/trimtab-discovery.conf",
  /** Followed by a `vmId`: that VM may join. */
  admitted: `${nodePaths.state}/admitted-`,
  /** It has been taken out of etcd, and must not join again. */
  withdrawn: `${nodePaths.state}/withdrawn`,
  adminConfig: "/etc/kubernetes/admin.conf",
  bootstrapConfig: "/etc/kubernetes/bootstrap-kubelet.conf",
  manifests: "/etc/kubernetes/manifests",
  etcdManifest: "/etc/kubernetes/manifests/etcd.yaml",
  pki: "/etc/kubernetes/pki",
  etcdMount: "/var/lib/etcddisk",
  etcdData: "/var/lib/etcddisk/etcd",
};
