#!/usr/bin/env bash
# Installs what `npm run test:boot` boots, beside the other peers. Safe to repeat.
# Needs root, micromamba and Debian's apt. Name releases to install only those: scripts/install-boot.sh 1.33
set -euo pipefail
cd "$(dirname "$0")/.."

home="${TRIMTAB_TOOLS:-$HOME/.cache/trimtab-tools}/boot"
declare -A versions=([1.33]=1.33.4 [1.34]=1.34.3)

# What Azure's Ubuntu image has, as far as a boot needs it.
in_image=(systemd systemd-sysv systemd-resolved udev dbus kmod iproute2 procps e2fsprogs sudo curl ca-certificates
  openssl openssh-server python3 cloud-init netplan.io dhcpcd-base sqv)
# What a host may install, with all that it depends on.
in_mirror=(containerd iptables containernetworking-plugins conntrack socat jq)
# What container images are made of.
in_images=(etcd-server etcd-client catatonit busybox-static)

fail() {
  echo "install-boot: $*" >&2
  exit 1
}

# step NAME COMMAND...: the stamp is written last and holds the command, so a changed pin or an interrupted run
# installs again.
step() {
  local folder="$home/$1"
  shift
  [[ -f "$folder.installed" && "$(<"$folder.installed")" == "$*" ]] && return
  echo "Installing ${folder##*/}" >&2
  rm -rf --one-file-system "$folder" "$folder.installed"
  "$1" "$folder" "${@:2}"
  echo "$*" >"$folder.installed"
}

from_conda_forge() {
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

install_programs() {
  local program
  for program in debootstrap ip nft apt-ftparchive gpg; do
    command -v "$program" >/dev/null && continue
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
      debootstrap debian-archive-keyring iproute2 nftables apt-utils gpg gpg-agent >/dev/null
    return
  done
}

# The mounts and the processes of a package's scripts end with the namespaces.
contained() {
  unshare --mount --pid --fork --kill-child --mount-proc "$@"
}

in_root() {
  # shellcheck disable=SC2016
  contained sh -ec 'mount -t proc proc "$1/proc"; exec chroot "$@"' - "$1" env DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# Makes root/, and fills mirror/ and parts/ with packages. The arguments after the folder only go into the stamp.
from_debian() {
  local root="$1/root"
  mkdir -p "$root/etc/dpkg/dpkg.cfg.d" "$1/mirror"
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/fast"
  contained debootstrap --variant=minbase trixie "$root" >"$1/log" || fail "debootstrap failed; see $1/log"
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
  chmod +x "$root/usr/sbin/policy-rc.d"
  cp /etc/hosts "$root/etc/hosts"
  {
    in_root "$root" apt-get update
    in_root "$root" apt-get install --yes --no-install-recommends --download-only "${in_image[@]}"
    in_root "$root" apt-get install --yes --no-install-recommends "${in_image[@]}"
    in_root "$root" apt-get clean
    # Installing systemd-resolved has made this a link to a resolver that does not run here.
    cp --remove-destination /etc/resolv.conf "$root/etc/resolv.conf"
    in_root "$root" apt-get install --yes --no-install-recommends --download-only "${in_mirror[@]}"
    in_root "$root" sh -ec "mkdir /parts; cd /parts; apt-get download ${in_images[*]}"
  } >>"$1/log" 2>&1 || fail "apt failed in the hosts' root; see $1/log"
  mv "$root"/var/cache/apt/archives/*.deb "$1/mirror"
  mv "$root/parts" "$1/parts"
  rm -rf "$root"/{usr/sbin/policy-rc.d,etc/hosts,etc/resolv.conf} "$root"/var/lib/apt/lists/* "$root"/var/cache/apt/*.bin
}

# The package nodejs, with the release that Ubuntu 24.04 has. Debian's is later, and would hide what that one lacks.
package_nodejs() {
  local root="$1/root"
  from_conda_forge "$1/conda" "$2"
  mkdir -p "$root"/{DEBIAN,usr/bin,opt/nodejs/{bin,lib}}
  cp "$1/conda/bin/node" "$root/opt/nodejs/bin"
  ldd "$1/conda/bin/node" | grep -o "$1/[^ ]*" | xargs cp --dereference --target-directory "$root/opt/nodejs/lib"
  # conda's OpenSSL would look for its settings where it was installed.
  printf '#!/bin/sh\nOPENSSL_CONF=/dev/null exec /opt/nodejs/bin/node "$@"\n' >"$root/usr/bin/node"
  chmod 755 "$root/usr/bin/node"
  printf '%s\n' "Package: nodejs" "Version: ${2#*=}" "Architecture: amd64" "Maintainer: Trimtab's tests" \
    "Description: Node for test hosts" >"$root/DEBIAN/control"
  dpkg-deb -Znone --build "$root" "$1/nodejs.deb" >/dev/null
  rm -rf "$root" "$1/conda"
  (cd "$1" && apt-ftparchive packages . >Packages)
}

pack() {
  node_modules/.bin/node test/boot/pack/main.ts "$1" "$2"
}

[[ "$(id -u)" == 0 ]] || fail "the hosts' root can only be made by root"
command -v micromamba >/dev/null || fail "micromamba is not on PATH; install it and run this again"
[[ -x node_modules/.bin/node ]] || fail "run npm ci first"
releases=("${@:-${!versions[@]}}")
for release in "${releases[@]}"; do
  [[ -v "versions[$release]" ]] || fail "unknown release $release; use any of: ${!versions[*]}"
done

mkdir -p "$home"
home="$(cd "$home" && pwd)"
exec 9>"$home/.lock"
flock 9

install_programs
step debian from_debian "${in_image[@]}" "${in_mirror[@]}" "${in_images[@]}" &
debian=$!
step helm from_conda_forge kubernetes-helm=4.2.0
step nodejs package_nodejs nodejs=18.19.0
step coredns from_conda_forge coredns=1.8.4
for release in "${releases[@]}"; do
  version="${versions[$release]}"
  step "kubernetes-$version" from_conda_forge "kubernetes-server=$version" "kubernetes-client=$version"
done
wait "$debian"

recipe="$(cat test/boot/pack/* "$home"/{debian,coredns}.installed | sha256sum)"
for release in "${releases[@]}"; do step "packed-${versions[$release]}" pack "${versions[$release]}" "$recipe"; done
echo "The hosts' files are in $home" >&2
