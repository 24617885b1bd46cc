#!/usr/bin/env bash
# Joins a host's cgroups, attaches its data disks, and runs firmware.sh in namespaces of its own. host.ts sets the
# variables. CGROUPS has a folder on each line, and DISKS has `LUN FILE`.
set -euo pipefail
: "${TRIMTAB_BOOT_RUN:?this runs only under npm run test:boot}"

while read -r cgroup; do echo $$ >"$cgroup/cgroup.procs"; done <<<"$CGROUPS"

export DEVICES=
while read -r lun file; do
  [[ -n "$lun" ]] || continue
  device="$(losetup --find --show "$file")"
  # A device that is detached while it is open stays until it is closed, so it goes when the host does.
  # shellcheck disable=SC2034
  exec {held}<"$device"
  losetup --detach "$device"
  DEVICES+="$lun=$device "
done <<<"$DISKS"

exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child bash "$(dirname "$0")/firmware.sh"
