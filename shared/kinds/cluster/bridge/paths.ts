/** The name of the bridge's account on a master, of its systemd unit, and of its service account. */
export const bridgeName = "trimtab-bridge";

const home = `/opt/${bridgeName}`;
const credentials = `/run/${bridgeName}-credentials`;

/** The bridge's files on a master. */
export const bridgePaths = {
  home,
  bundle: `${home}/bridge.cjs`,
  rbac: `${home}/rbac.yaml`,
  settings: `${home}/bridge.env`,
  renew: `${home}/renew-credentials`,
  log: `/var/log/${bridgeName}-install.log`,
  /** In memory. Root writes here, and the bridge only reads. */
  credentials,
  kubeconfig: `${credentials}/kubeconfig`,
  trimtabToken: `${credentials}/trimtab-token`,
  /** The running bridge has reached both its API server and Trimtab. */
  ready: `/run/${bridgeName}/ready`,
};
