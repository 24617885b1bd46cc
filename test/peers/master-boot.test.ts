// The boot files, with the programs that read them on a master. All paths are moved into a scratch folder, and of
// the boot script only single functions run: nothing here installs, mounts or asks the metadata service.
import { spawn, spawnSync } from "node:child_process";
import { randomInt, X509Certificate } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { fillCloudInit } from "../../shared/kinds/master-pool/boot/cloud-init.ts";
import {
  answerIn,
  createTokenScript,
  removeMembersScript,
  waitUntilUpScript,
} from "../../shared/kinds/master-pool/boot/commands.ts";
import { kubeconfigOf } from "../../shared/kinds/master-pool/kubeconfig.ts";
import {
  type CertificateAuthorities,
  issueAdmin,
  makeCertificateAuthorities,
  publicKeyHash,
} from "../../shared/kinds/master-pool/pki.ts";
import { poolOf } from "../../shared/kinds/master-pool/pool.ts";
import { type Kubernetes, startKubernetes } from "../support/kubernetes.ts";
import { aPool } from "../support/masters.ts";
import { tool } from "../support/tools.ts";
import { until } from "../support/until.ts";

const scratch = mkdtempSync(join(tmpdir(), "trimtab-boot-"));
const env = { PATH: `${dirname(tool("kubeadm"))}:/usr/bin:/bin`, HOME: scratch };
const token = "abcdef.0123456789abcdef";
let authorities: CertificateAuthorities;

beforeAll(async () => {
  authorities = await makeCertificateAuthorities(Date.now());
});
afterAll(() => rmSync(scratch, { recursive: true }));

const attempt = (program, words, input = "") => spawnSync(program, words, { env, input, encoding: "utf8" });

function run(program, words, input = "") {
  const { status, stdout, stderr } = attempt(program, words, input);
  if (status !== 0)
    throw new Error(`${program} ${words.join(" ").slice(-200)} ended with ${status}: ${stdout}${stderr}`);
  return stdout;
}

function cloudInit(model = {}, facts = {}) {
  const { design } = poolOf(aPool({ orchestrator: { orchestratorVersion: "1.34.3" }, ...model }));
  const vault = { authorities: "https://vault.invalid/secrets/s/1", clientId: "c" };
  return fillCloudInit(design, {
    role: "init",
    name: "master-0",
    address: "10.255.255.5",
    endpoint: "localhost",
    ...vault,
    ...facts,
  });
}

/** A master's files under a root of their own. */
function machine(name, text) {
  const root = join(scratch, name);
  const moved = (content) => content.replaceAll(/(?<![\w/])\/(etc|var\/lib|opt)\//g, `${root}/$1/`);
  const write = (path, content) => {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, content);
  };
  for (const { path, content } of parse(text).write_files) write(path, moved(content));
  const read = (path) => readFileSync(root + path, "utf8");
  const functions = read("/opt/trimtab/boot").replace(/\nmain\n$/, "\n");
  if (/^main$/m.test(functions)) throw new Error("the boot script would run in full");
  const call = (words, input = "") => run("bash", ["-c", functions + words], input);
  const answer = (script) => answerIn({ value: [{ message: run("sh", ["-c", moved(script)]) }] });
  const unpack = () => call("unpack_authorities", JSON.stringify({ value: JSON.stringify(authorities) }));
  return { root, read, write, call, answer, unpack };
}

test.each([
  ["the defaults", {}],
  [
    "kubenet and more names",
    { config: { networkPlugin: "kubenet" }, master: { subjectAltNames: ["*.example.com", "10.9.9.9"] } },
  ],
])("cloud-init and kubeadm accept the files for %s", (_, model) => {
  const text = cloudInit(model);
  const file = join(scratch, "file.yaml");
  writeFileSync(file, text);
  expect(run(tool("cloud-init"), ["schema", "--config-file", file])).toMatch(/Valid/);
  const configs = parse(text).write_files.filter(({ path }) => path.endsWith(".yaml"));
  expect(configs).toHaveLength(2);
  for (const { content } of configs) {
    // The boot script writes the discovery file, and kubeadm wants it to exist.
    writeFileSync(file, content.replace("/etc/trimtab/discovery.conf", file));
    expect(run("kubeadm", ["config", "validate", "--config", file])).toBe("ok\n");
  }
});

test.each([
  [1, ""],
  [31, "set ethernets.eth0.addresses=null\napply\n"],
])("a master with %i addresses keeps only its first, since etcd knows it by that one", (count, calls) => {
  const { call } = machine(`addresses-${count}`, cloudInit());
  expect(call(`ip() { seq ${count}; }; netplan() { echo "$*"; }; release_pod_addresses`)).toBe(calls);
});

test("shellcheck passes every script", () => {
  const booted = parse(cloudInit()).write_files.filter(({ content }) => content.startsWith("#!"));
  const commands = [
    waitUntilUpScript(),
    createTokenScript(token, 60),
    removeMembersScript("a", [{ name: "b", address: "10.0.0.6" }]),
  ];
  const scripts = [...booted.map(({ content }) => content), ...commands];
  expect(scripts.map((script) => attempt(tool("shellcheck"), ["-"], script).stdout)).toEqual(["", "", "", "", ""]);
});

test("a master told to restart never starts a cluster on an empty disk, and a joiner sets old data aside", () => {
  const master = machine("restarting", cloudInit({}, { role: "restart" }));
  master.write("/var/lib/trimtab/stage", "");
  const start = "serve_endpoint_locally() { :; }; kubeadm() { echo ran kubeadm; }; start_cluster";
  expect(() => master.call(start)).toThrow("not on the disk");
  master.write("/var/lib/etcddisk/etcd/member/snap/db", "old");
  expect(master.call(start)).toBe("ran kubeadm\n");
  master.call("set_old_data_aside");
  expect(readdirSync(`${master.root}/var/lib/etcddisk`)).toEqual([expect.stringMatching(/^etcd-replaced-/)]);
});

test.each([
  [124, "installing", false, { word: "booting", detail: "installing" }],
  [1, "installing", true, { word: "failed", detail: "its boot stopped while installing" }],
  [0, "done", true, { word: "up", detail: "" }],
  [2, undefined, true, { word: "up", detail: "" }],
  [1, undefined, true, { word: "failed", detail: "cloud-init reports an error" }],
  [0, "done", false, { word: "failed", detail: "its API server does not answer /readyz" }],
])(
  "with cloud-init's status %s at the stage %s and /readyz %s, the check answers %j",
  (status, stage, ready, answer) => {
    const master = machine(`check-${status}-${stage}`, cloudInit());
    if (stage) master.write("/var/lib/trimtab/stage", stage);
    const programs = `timeout() { return ${status}; }; curl() { ${ready}; }; sleep() { :; }\n`;
    expect(master.answer(programs + waitUntilUpScript())).toEqual(answer);
  },
);

describe("a real API server on certificates that kubeadm issued from Trimtab's authorities", () => {
  let first: ReturnType<typeof machine>;
  let kubernetes: Kubernetes;
  let server: string;
  const pki = (name) => `${first.root}/etc/kubernetes/pki/${name}`;
  const atServer = (master) =>
    master.write("/etc/trimtab/init.yaml", master.read("/etc/trimtab/init.yaml").replace("localhost:443", server));

  async function kubeconfigFor(from, until) {
    const admin = await issueAdmin(from, "trimtab:a,O=system:masters", until - 3_600_000, until);
    first.write(
      "/etc/kubernetes/admin.conf",
      JSON.stringify(kubeconfigOf("shop", `https://${server}`, authorities, admin)),
    );
    return `--kubeconfig=${first.root}/etc/kubernetes/admin.conf`;
  }

  beforeAll(async () => {
    first = machine("first", cloudInit({ master: { subjectAltNames: ["k8s.example.com"] } }));
    first.unpack();
    run("kubeadm", ["init", "phase", "certs", "all", "--config", `${first.root}/etc/trimtab/init.yaml`]);
    const flags = [
      `--tls-sni-cert-key=${pki("apiserver.crt")},${pki("apiserver.key")}`,
      `--client-ca-file=${pki("ca.crt")}`,
      `--requestheader-client-ca-file=${pki("front-proxy-ca.crt")}`,
      `--service-account-key-file=${pki("sa.pub")}`,
      `--service-account-signing-key-file=${pki("sa.key")}`,
    ];
    kubernetes = await startKubernetes({ rbac: true, flags });
    server = `localhost:${new URL(kubernetes.url).port}`;
    // `kubeadm init` makes this binding.
    await kubernetes.run([
      "create",
      "clusterrolebinding",
      "admins",
      "--clusterrole=cluster-admin",
      "--group=kubeadm:cluster-admins",
    ]);
  });
  afterAll(() => kubernetes?.stop());

  test("has the endpoint, the load balancer and the user's names in its certificate, and private keys that only root reads", () => {
    const certificate = new X509Certificate(readFileSync(pki("apiserver.crt")));
    expect(certificate.verify(new X509Certificate(authorities["ca.crt"]).publicKey)).toBe(true);
    expect(certificate.subjectAltName.split(", ")).toEqual(
      expect.arrayContaining(["DNS:localhost", "DNS:k8s.example.com", "IP Address:10.255.255.15"]),
    );
    expect(statSync(pki("ca.key")).mode & 0o777).toBe(0o600);
  });

  test("lets kubectl in with Trimtab's kubeconfig, but not once it has expired or from another pool", async () => {
    const whoAmI = (kubeconfig) => attempt("kubectl", [kubeconfig, "auth", "whoami", "-o", "json"]);
    expect(whoAmI(await kubeconfigFor(authorities, Date.now() - 1000)).stderr).toMatch(/Unauthorized/);
    expect(
      whoAmI(await kubeconfigFor(await makeCertificateAuthorities(Date.now()), Date.now() + 600_000)).stderr,
    ).toMatch(/Unauthorized/);
    const kubeconfig = await kubeconfigFor(authorities, Date.now() + 600_000);
    expect(JSON.parse(whoAmI(kubeconfig).stdout).status.userInfo).toMatchObject({
      username: "trimtab:a,O=system:masters",
      groups: ["kubeadm:cluster-admins", "system:authenticated"],
    });
    expect(run("kubectl", [kubeconfig, "create", "namespace", "shop"])).toMatch(/created/);
  });

  test("takes a join token, and kubeadm gives the same hash of the CA as Trimtab", async () => {
    const kubeconfig = await kubeconfigFor(authorities, Date.now() + 600_000);
    expect(first.answer(createTokenScript(token, 600))).toMatchObject({ word: "done" });
    expect(run("kubeadm", ["token", "list", kubeconfig])).toContain(token);
    expect(run("kubeadm", ["token", "create", "--print-join-command", kubeconfig])).toContain(
      publicKeyHash(authorities),
    );
  });

  test("is found by a joining master that has signed its own way in", async () => {
    const common = [
      "--config",
      `${first.root}/etc/trimtab/init.yaml`,
      await kubeconfigFor(authorities, Date.now() + 600_000),
    ];
    const second = machine("second", cloudInit({}, { role: "join", name: "master-1", address: "10.255.255.6" }));
    // The cluster tells joiners where certificates go.
    first.write("/etc/trimtab/init.yaml", first.read("/etc/trimtab/init.yaml").replaceAll(first.root, second.root));
    for (const master of [first, second]) atServer(master);
    second.unpack();
    run("kubeadm", ["init", "phase", "upload-config", "kubeadm", ...common]);
    run("kubeadm", ["init", "phase", "bootstrap-token", "--skip-token-print", ...common]);
    const kubelet = JSON.stringify({ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" });
    await kubernetes.run([
      "-n",
      "kube-system",
      "create",
      "configmap",
      "kubelet-config",
      `--from-literal=kubelet=${kubelet}`,
    ]);
    second.call("sign_discovery_file");
    run("kubeadm", [
      "join",
      "phase",
      "control-plane-prepare",
      "certs",
      "--config",
      `${second.root}/etc/trimtab/join.yaml`,
    ]);
    const certificate = new X509Certificate(second.read("/etc/kubernetes/pki/apiserver.crt"));
    expect(certificate.subjectAltName).toMatch(/k8s\.example\.com.*10\.255\.255\.6/);
  });
});

test("a real etcd loses only a member that is gone, and only while it has quorum", async () => {
  const network = `127.${randomInt(1, 255)}.${randomInt(255)}`;
  const masters = [1, 2, 3].map((host) => ({ name: `m${host}`, address: `${network}.${host}` }));
  const initial = `--initial-cluster=${masters.map(({ name, address }) => `${name}=http://${address}:2380`)}`;
  const members = masters.map(({ name, address }) => {
    const clients = ["listen-client-urls", "advertise-client-urls"].map((flag) => `--${flag}=http://${address}:2379`);
    const peers = ["listen-peer-urls", "initial-advertise-peer-urls"].map((flag) => `--${flag}=http://${address}:2380`);
    return spawn(tool("etcd"), [`--name=${name}`, initial, ...clients, ...peers], {
      cwd: scratch,
      env: {},
      stdio: "ignore",
    });
  });
  const stop = (member) => member.kill("SIGKILL") && once(member, "exit");
  const etcdctl = (...words) => run("etcdctl", [`--endpoints=http://${network}.1:2379`, ...words]);
  const helper = machine("helper", cloudInit());
  // Where kubectl would enter etcd's pod, etcdctl runs here, without TLS.
  const kubectl = `kubectl() { case "$*" in *" exec "*) shift 14; etcdctl --command-timeout=2s "$@" ;; *) echo "$*" >${helper.root}/deleted ;; esac; }\n`;
  const remove = (lost) =>
    helper.answer(
      kubectl + removeMembersScript("m1", [lost]).replaceAll("https:", "http:").replaceAll("127.0.0.1", `${network}.1`),
    );
  try {
    await until(() => etcdctl("put", "a", "b") && etcdctl("endpoint", "status", "--cluster"));
    expect(remove(masters[2])).toEqual({ word: "failed", detail: `etcd still runs at ${masters[2].address}` });
    expect(existsSync(`${helper.root}/deleted`)).toBe(false);
    await stop(members[2]);
    await until(() => remove(masters[2]).word === "done");
    expect(etcdctl("member", "list").match(/m\d/g).sort()).toEqual(["m1", "m2"]);
    expect(helper.read("/deleted")).toContain("delete node m3");
    await stop(members[1]);
    expect(remove(masters[1])).toEqual({ word: "failed", detail: "etcd has no quorum" });
  } finally {
    await Promise.all(members.map(stop));
  }
});
