#!/usr/bin/env bash
# The first process of a host. It does what the hardware and the initial ramdisk would, and becomes systemd.
set -euo pipefail
[[ $$ == 1 ]] || exit 1

plug_in_network() {
  # /proc is still the sandbox's, whose first process is in the router's network.
  local router=/proc/1/ns/net
  ip link add eth0 address "$MAC" type veth peer name "$PORT" netns "$router"
  nsenter --net="$router" ip link set "$PORT" master "$BRIDGE" up
  nsenter --net="$router" bridge link set dev "$PORT" isolated on
}

mount_root() {
  mount -t overlay -o "lowerdir=$IMAGE,upperdir=$OS_DISK/changes,workdir=$OS_DISK/work" overlay "$OS_DISK/root"
  cd "$OS_DISK/root"
  mkdir -p var/lib/containerd
  # containerd makes overlays of its own, which cannot lie on another.
  mount --bind "$OS_DISK/containerd" var/lib/containerd
  mount --bind "$LOGS" var/log
  mount -t tmpfs -o mode=755 tmpfs run
}

pretend() {
  local file="run/.firmware/${1//\//-}"
  mkdir -p run/.firmware
  echo "$2" >"$file"
  mount --bind "$file" "$1"
}

# Only the network's settings are the host's own. The rest are read-only, or plain files where kubelet wants a value.
mount_kernel() {
  mount -t sysfs -o ro sysfs sys
  mount -t proc proc proc
  mount --bind proc/sys proc/sys
  mount --bind proc/sys/net proc/sys/net
  mount -o remount,bind,ro proc/sys
  pretend proc/sys/vm/overcommit_memory 1
  pretend proc/sys/vm/panic_on_oom 0
  pretend proc/sys/kernel/panic 10
  pretend proc/sys/kernel/panic_on_oops 1
  pretend proc/sys/kernel/random/boot_id "$(</proc/sys/kernel/random/uuid)"
  [[ ! -e proc/swaps ]] || pretend proc/swaps "$(head -1 /proc/swaps)"
}

mount_cgroups() {
  local controllers folder
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n "$controllers" ]] || continue
    folder="sys/fs/cgroup/${controllers#name=}"
    mkdir "$folder"
    mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "$folder"
  done <proc/self/cgroup
}

make_devices() {
  local disk
  mount -t tmpfs -o mode=755 tmpfs dev
  mkdir -p dev/{pts,shm,disk/azure/scsi1}
  mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
  cp -a /dev/{null,zero,full,random,urandom,tty} dev/
  cp -a /dev/null dev/kmsg
  touch dev/console
  mount --bind "$LOGS/console.log" dev/console
  for disk in $DEVICES; do
    cp -a "${disk#*=}" dev/
    ln -s "${disk#*=}" "dev/disk/azure/scsi1/lun${disk%=*}"
  done
}

plug_in_network
mount_root
mount_kernel
mount_cgroups
make_devices
pivot_root . mnt
cd /
umount --lazy /mnt
mount --make-rshared /
[[ -e "/lib/modules/$(uname -r)/modules.builtin.bin" ]] || depmod 2>/dev/null

exec env -i container=other /usr/bin/setpriv --bounding-set -sys_time,-sys_module,-sys_rawio \
  /sbin/init systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
