// What Trimtab runs on a master through ARM. Every value put into a script is a name, an address, an id or a token
// that Trimtab or Azure made.
import { addressFunctions } from "../../node-boot/network.ts";
import { bootUnit } from "../../node-boot/paths.ts";
import { awaitBootFunction, commandScript } from "../../node-boot/run-command.ts";
import { etcdFunctions } from "./etcd-script.ts";
import { clusterVersionFunction, factFunctions, readyFunction } from "./facts-script.ts";
import { paths } from "./paths.ts";

/** Where earlier releases left a joiner's credential if it failed. */
const oldDiscovery = "/etc/trimtab/discovery.conf";

/**
 * Lets the VM with this id join, if it waits for that, and waits for its API server. A master without the boot's unit
 * has its user's own cloud-init, or one from an earlier release, whose network settings did not survive a restart.
 */
export function waitUntilUpScript(vmId: string): string {
  return commandScript(
    "wait-until-up",
    `${awaitBootFunction}${readyFunction}${factFunctions}${addressFunctions}
timeout 300 cloud-init status --wait >/dev/null 2>&1
status=$?
stage=$(cat ${paths.stage} 2>/dev/null)
[ "$status" = 124 ] && answer booting "$stage"
if [ -e ${paths.bootUnit} ]; then
  mkdir -p ${paths.state}
  touch ${paths.admitted}${vmId.toLowerCase()}
  await_boot
elif [ -z "$stage" ]; then
  # Status 2 means that cloud-init had only warnings.
  [ "$status" = 0 ] || [ "$status" = 2 ] || answer failed "cloud-init reports an error"
else
  if [ -e ${paths.networkDropIn} ]; then
    release_pod_addresses || answer failed "its network settings could not be made to survive a restart"
  fi
  if [ "$stage" != "done" ]; then
    show_log /var/log/cloud-init-output.log
    answer failed "its boot stopped while $stage"
  fi
fi
for _ in $(seq 30); do
  is_ready && show_facts && answer up
  sleep 5
done
answer failed "its API server does not answer /readyz"
`,
  );
}

/**
 * `leave_etcd ADDRESS PEER...` takes this master out of etcd, through the first peer that will do it, and ends its boot
 * and its control plane. Its etcd goes on running until it is removed, since quorum may need its vote.
 */
export const leaveFunction = `
remove_through() {
  address=$1
  shift
  for peer; do
    member=$(etcd_member "$peer" "$address") && { [ -z "$member" ] || etcd_change "$peer" remove "$member"; } && return
  done
  return 1
}
leave_etcd() {
  mkdir -p ${paths.state}
  touch ${paths.withdrawn} && sync ${paths.withdrawn}
  systemctl stop ${bootUnit} 2>/dev/null
  [ ! -s ${paths.etcdManifest} ] || remove_through "$@" || return
  rm -f ${paths.manifests}/*.yaml ${paths.discovery} ${oldDiscovery} ${paths.bootstrapConfig}
}
`;

/** Runs on a joiner that has failed. */
export function withdrawScript(address: string, peers: string[]): string {
  return commandScript(
    "withdraw",
    `${readyFunction}${etcdFunctions}${leaveFunction}
# A late copy of this command must not remove a master that has since come up.
grep -qsx "done" ${paths.stage} && is_ready && answer failed "it has come up after all"
# While another member is down, quorum may depend on this one.
PEERS='${peers.join(" ")}'
for peer in $PEERS; do
  [ ! -s ${paths.etcdManifest} ] || etcd_request "$peer" health >/dev/null 2>&1 || answer retrying "the etcd member at $peer is not healthy"
done
leave_etcd ${[address, ...peers].join(" ")} || answer failed "etcd did not remove it"
answer "done"
`,
  );
}

export const noQuorum = "etcd has no quorum";

/** Takes lost masters out of etcd and out of the node list. */
export function removeMembersScript(lost: { name: string; address: string }[]): string {
  return commandScript(
    "remove-members",
    `${etcdFunctions}${clusterVersionFunction}
remove() {
  # A late copy of this command must not remove the master that has since taken the address.
  etcd_request "$2" version >/dev/null 2>&1 && answer failed "etcd still runs at $2"
  member=$(etcd_member 127.0.0.1 "$2") || answer failed "etcd does not list its members"
  [ -z "$member" ] || etcd_change 127.0.0.1 remove "$member" || answer failed "etcd refused to remove $1"
  kubectl --kubeconfig ${paths.adminConfig} --request-timeout 60s delete node "$1" --ignore-not-found ||
    answer failed "the node $1 could not be deleted"
}
etcd_request 127.0.0.1 health >/dev/null || answer failed "${noQuorum}"
${lost.map(({ name, address }) => `remove ${name} ${address}\n`).join("")}show_cluster_version
answer "done"
`,
  );
}

export function createTokenScript(token: string, seconds: number): string {
  return commandScript(
    "create-token",
    `kubeadm token create ${token} --ttl ${seconds}s --description "trimtab join-command" \\
  --kubeconfig ${paths.adminConfig} >/dev/null 2>&1 || answer failed "kubeadm could not create a token"
answer "done"
`,
  );
}

/** A SCSI disk has to be told to look at its size again. An NVMe disk notices by itself. */
export function growDiskScript(sizeGB: number): string {
  return commandScript(
    "grow-disk",
    `# To ${sizeGB} GB.
device=$(findmnt --noheadings --output SOURCE ${paths.etcdMount}) || answer failed "the etcd disk is not mounted"
rescan=/sys/class/block/$(basename "$(realpath "$device")")/device/rescan
for _ in $(seq 12); do
  [ ! -e "$rescan" ] || echo 1 >"$rescan"
  if [ "$(blockdev --getsize64 "$device")" -ge $((${sizeGB} * 1024 * 1024 * 1024)) ]; then
    resize2fs "$device" >/dev/null 2>&1 && answer "done"
    answer failed "resize2fs has failed"
  fi
  sleep 5
done
answer failed "the VM does not see the new size"
`,
  );
}
