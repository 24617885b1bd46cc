import { nodePaths as paths } from "./paths.ts";

/**
 * `release_pod_addresses` leaves eth0 with its first address, now and after every restart. It is plain sh, so that a
 * run command can use it too.
 */
export const addressFunctions = `
# cloud-init gives the host every address of the NIC, though all but the first are for pods. Calls would come from
# one of them, which etcd refuses because it is not in the caller's certificate. At each boot cloud-init restores its
# cached data source, so a setting of that data source does not stop it.
release_pod_addresses() {
  echo 'network: {config: disabled}' >${paths.networkDropIn} && sync ${paths.networkDropIn} || return
  [ "$(ip -4 -oneline address show dev eth0 | wc -l)" -gt 1 ] || return 0
  netplan set ethernets.eth0.addresses=null && sync --file-system /etc/netplan && netplan apply
}
`;

/** A command that makes a node reach the endpoint inside the network, whatever the security group lets in from outside. */
export function mapEndpointCommand(address: string, endpoint: string): string {
  return `grep -qxF "${address} ${endpoint}" /etc/hosts || echo "${address} ${endpoint}" >>/etc/hosts`;
}

/** `more` may call `rule TABLE CHAIN MATCH...`, and read the settings. */
export function firewallScript(more: string): string {
  return `#!/bin/bash
set -euo pipefail
# shellcheck source=/dev/null
source ${paths.settings}

rule() {
  local table="$1"
  shift
  iptables --wait --table "$table" --check "$@" 2>/dev/null || iptables --wait --table "$table" --insert "$@"
}

# Whoever reaches these two can act as the node, and so read its secrets. Pods' traffic passes PREROUTING.
rule raw PREROUTING --destination 169.254.169.254 --jump DROP
rule raw PREROUTING --destination 168.63.129.16 --protocol tcp --match multiport --dports 80,32526 --jump DROP
${more}`;
}

export const firewallUnit = `[Unit]
Description=Packet rules of a Kubernetes node
Before=kubelet.service

[Service]
Type=oneshot
RemainAfterExit=true
ExecStart=${paths.firewall}

[Install]
WantedBy=multi-user.target
`;
