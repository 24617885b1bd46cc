// Stand-ins for the images that kubeadm pulls, made of conda-forge's and Debian's programs.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type Files, writeImage, writeLayer } from "./oci.ts";

const LIBRARIES = "usr/lib/x86_64-linux-gnu";

// `kubeadm upgrade` runs `pause -v` as a job, and waits for it to end.
const pause = `#!/bin/sh
[ "$1" = -v ] && exit 0
exec catatonit -P
`;

// Neither source has etcd 3.6, so 3.5 runs in its place, with the earlier names of two flags.
const etcd36 = `#!/bin/sh
for flag; do
  shift
  set -- "$@" "$(echo "$flag" | sed -e s/^--feature-gates=InitialCorruptCheck/--experimental-initial-corrupt-check/ \\
    -e s/^--watch-progress/--experimental-watch-progress/)"
done
exec /opt/etcd "$@"
`;

// The size of the connection table belongs to the whole kernel, so kube-proxy is told to leave it.
const kubeProxy = `#!/bin/sh
sed 's/maxPerCore: .*/maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/tmp/config.conf
exec /opt/kube-proxy "$@" --config=/tmp/config.conf
`;

// This CoreDNS is older than the cache's \`disable\` option.
const coreDns = `#!/bin/sh
sed '/^ *disable /d' "$2" >/dev/shm/Corefile
exec /opt/coredns -conf /dev/shm/Corefile
`;

function matching(folder: string, pattern: RegExp): string[] {
  return readdirSync(folder).filter((name) => pattern.test(name));
}

function unpack(folder: string, pattern: RegExp, target: string): void {
  for (const name of matching(folder, pattern)) execFileSync("dpkg-deb", ["--extract", join(folder, name), target]);
}

function libraries(root: string, pattern: RegExp): Files {
  const paths = matching(join(root, LIBRARIES), pattern).map((name) => join(LIBRARIES, name));
  return Object.fromEntries(paths.map((path) => [path, { from: join(root, path) }]));
}

/** Gives the layer of busybox and the C library its commands, and the folders that programs expect. */
function finishBase(root: string): void {
  const commands = execFileSync(join(root, "usr/bin/busybox"), ["--list"], { encoding: "utf8" }).trim().split("\n");
  for (const name of commands) if (name !== "busybox") symlinkSync("busybox", join(root, "usr/bin", name));
  for (const [link, target] of Object.entries({ bin: "usr/bin", lib: "usr/lib", lib64: LIBRARIES })) {
    symlinkSync(target, join(root, link));
  }
  mkdirSync(join(root, "tmp"));
}

export function packImages(folder: string, home: string, version: string): void {
  const [debian, parts] = [join(home, "debian"), join(folder, "parts")];
  unpack(join(debian, "parts"), /\.deb$/, parts);
  unpack(join(debian, "mirror"), /^(iptables|lib(xtables|nftnl|mnl|ip[46]tc|netfilter|nfnetlink))/, parts);
  const part = (path: string) => ({ from: join(parts, path) });
  const program = (name: string) => ({ from: join(home, `kubernetes-${version}`, "bin", name) });

  const needed = /^(ld-linux|lib(c|m|dl|rt|resolv|pthread|mnl|xtables)\.so)/;
  const baseFiles = { ...libraries(join(debian, "root"), needed), "usr/bin/busybox": part("usr/bin/busybox") };
  const base = writeLayer(folder, baseFiles, finishBase);
  const image = (name: string, files: Files, entrypoint?: string[]) =>
    writeImage(folder, name, [base, writeLayer(folder, files)], entrypoint);

  writeImage(folder, "busybox:", [base]);
  image("pause:", { pause, "usr/bin/catatonit": part("usr/bin/catatonit") }, ["/pause"]);
  const coreDnsFiles = { coredns: coreDns, "opt/coredns": { from: join(home, "coredns/bin/coredns") } };
  image("coredns/coredns:", coreDnsFiles, ["/coredns"]);

  const etcdTools = Object.fromEntries(
    matching(join(parts, "usr/bin"), /^etcd(ctl|utl)$/).map((name) => [
      `usr/local/bin/${name}`,
      part(`usr/bin/${name}`),
    ]),
  );
  image("etcd:3.5", { ...etcdTools, "usr/local/bin/etcd": part("usr/bin/etcd") });
  image("etcd:3.6", { ...etcdTools, "usr/local/bin/etcd": etcd36, "opt/etcd": part("usr/bin/etcd") });

  for (const name of ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]) {
    image(`${name}:v${version}`, { [`usr/local/bin/${name}`]: program(name) });
  }
  const iptables = ["iptables", "ip6tables"].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  image(`kube-proxy:v${version}`, {
    "usr/local/bin/kube-proxy": kubeProxy,
    "opt/kube-proxy": program("kube-proxy"),
    [LIBRARIES]: part(LIBRARIES),
    ...Object.fromEntries(iptables.map((name) => [`usr/sbin/${name}`, part("usr/sbin/xtables-nft-multi")])),
  });
  rmSync(parts, { recursive: true });
}
