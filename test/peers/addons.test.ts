// The script that installs an add-on, with real Helm and kubectl against a real API server.
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { resolveAddon } from "../../shared/kinds/master-pool/addons/resolve.ts";
import { installAddonScript } from "../../shared/kinds/master-pool/addons/script.ts";
import { answerIn } from "../../shared/kinds/node-boot/run-command.ts";
import { type Kubernetes, startKubernetes } from "../support/kubernetes.ts";
import { tool } from "../support/tools.ts";
import { until } from "../support/until.ts";

jest.setTimeout(180_000);

const scratch = mkdtempSync(join(tmpdir(), "trimtab-addons-"));
const [charts, bin] = [join(scratch, "charts"), join(scratch, "bin")];
const server = createServer(({ url }, response) => {
  const file = join(charts, basename(url));
  response.writeHead(existsSync(file) ? 200 : 404).end(existsSync(file) ? readFileSync(file) : "");
});
let kubernetes: Kubernetes;
let repository: string;

const helm = (...args: string[]) =>
  execFileSync(tool("helm"), args, { env: { HOME: scratch, KUBECONFIG: kubernetes.kubeconfig }, encoding: "utf8" });
const stub = (folder: string, name: string, body: string) =>
  writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });

const crd = (kind: string) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.trimtab.example` },
  spec: {
    group: "trimtab.example",
    scope: "Cluster",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
  },
});

/** A chart of one object, under the name and version that Calico's have. */
function packageChart(name: string, object: object) {
  const folder = join(scratch, name);
  mkdirSync(join(folder, "templates"), { recursive: true });
  writeFileSync(join(folder, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name, version: "v3.32.1" }));
  writeFileSync(
    join(folder, "templates/a.yaml"),
    Object.entries(object)
      .map(([k, v]) => `${k}: ${JSON.stringify(v)}\n`)
      .join(""),
  );
  helm("package", folder, "--destination", charts);
}

beforeAll(async () => {
  kubernetes = await startKubernetes();
  await once(server.listen(0, "127.0.0.1"), "listening");
  repository = `http://127.0.0.1:${server.address().port}`;
  helm("package", "test/support/chart", "--destination", charts);
  packageChart("crd.projectcalico.org.v1", crd("Installation"));
  packageChart("operator", { apiVersion: "trimtab.example/v1", kind: "Installation", metadata: { name: "default" } });
  helm("repo", "index", charts);
  mkdirSync(bin);
  for (const name of ["helm", "kubectl"] as const) symlinkSync(tool(name), join(bin, name));
  // Nothing here may reach Helm's host.
  stub(bin, "curl", "exit 1");
});

afterAll(async () => {
  server.close();
  await kubernetes?.stop();
  rmSync(scratch, { recursive: true });
});

async function install(addon, { adopt = false, stubs = {} } = {}) {
  const first = mkdtempSync(join(scratch, "stubs-"));
  for (const [name, body] of Object.entries(stubs)) stub(first, name, body);
  const env = {
    PATH: `${first}:${bin}:/usr/bin:/bin`,
    TMPDIR: scratch,
    TRIMTAB_KUBECONFIG: kubernetes.kubeconfig,
    TRIMTAB_HELM_DIR: join(scratch, "opt"),
  };
  const script = installAddonScript(resolveAddon(addon, "192.168.0.0/16"), adopt);
  const { stdout } = await promisify(execFile)("/bin/sh", ["-c", script], { env });
  const { word, detail, log = [] } = answerIn({ value: [{ message: stdout }] });
  return [word, detail, ...log].join(" | ");
}

const greeter = (name: string, values?, chart = {}) => ({
  name,
  chart: { repository, name: "greeter", version: "0.1.0", namespace: "web", ...chart },
  values,
});
const greetingOf = async (name: string, namespace = "web") =>
  JSON.parse(await kubernetes.run(["get", "configmap", name, "-n", namespace, "-o", "json"])).data.greeting;

test("shellcheck finds nothing in the scripts", () => {
  const addons = [
    ...["cilium", "calico"].flatMap((name) => [{ name }, { name, manifest: "a: b" }]),
    { name: "a", manifest: "a: b" },
    greeter("a", {}, { repository: "oci://registry.example/charts" }),
  ];
  const scripts = addons.map((addon, index) => installAddonScript(resolveAddon(addon), index % 2 === 0));
  expect(scripts.map((input) => spawnSync(tool("shellcheck"), ["-"], { input }).stdout.toString()).join("")).toBe("");
});

test("values stay text, and a value that is left out goes back to the chart's", async () => {
  const greeting = 'it\'s $(echo a) `echo b` "$HOME" \\ é 🚢\u0085\nEND_OF_FILE\ntrimtab: failed';
  expect(await install(greeter("text", { greeting }))).toBe("done | text");
  expect(await greetingOf("text")).toBe(greeting);
  expect(await install(greeter("text"))).toBe("done | text");
  expect(await greetingOf("text")).toBe("hello");
});

test("a failure has Helm's message, without the objects that it quotes", async () => {
  expect(await install(greeter("bad", {}, { version: "9.9.9" }))).toMatch(/^failed \| Helm could not fetch.*9\.9\.9/);
  const answer = await install(greeter("bad", { fail: 'no such size in {"a":"hunter2"}' }));
  expect(answer).toMatch(/^failed \| Helm could not install it \| Error: .*no such size in \(object left out\)/);
  expect(answer).not.toContain("hunter2");
});

test("someone else's release is taken over only with adopt", async () => {
  helm("install", "theirs", "test/support/chart", "-n", "web", "--create-namespace", "--set", "greeting=mine");
  expect(await install(greeter("theirs"))).toContain("--adopt");
  expect(await greetingOf("theirs")).toBe("mine");
  expect(await install(greeter("theirs"), { adopt: true })).toBe("done | theirs");
  expect(await install(greeter("theirs"))).toBe("done | theirs");
});

test("a hook waits for a worker, and an install that was cut short is finished later", async () => {
  const addon = greeter("hooked", { hook: true });
  const node = (name: string, taints = []) => ({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name },
    spec: { taints },
  });
  const taint = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
  await kubernetes.run(["create", "-f", "-"], node("master", [taint]));
  expect(await install(addon)).toBe("retrying | its chart has a hook that needs a worker");

  await kubernetes.run(["create", "-f", "-"], node("worker"));
  const pidFile = join(scratch, "helm.pid");
  const cut = install(addon, { stubs: { helm: `echo $$ >${pidFile}; exec ${bin}/helm "$@"` } });
  await until(() => kubernetes.run(["get", "job", "hooked-hook", "-n", "web"]), {
    what: "the hook",
    timeoutMs: 80_000,
  });
  process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
  expect(await cut).toMatch(/^failed/);
  expect(await install(greeter("hooked"))).toContain("in progress");
  const later = { date: '[ "$1" = +%s ] && exec /bin/date -d "10 minutes" +%s; exec /bin/date "$@"' };
  expect(await install(greeter("hooked"), { stubs: later })).toBe("done | hooked");
});

test("a manifest may hold an object before its definition, and a faulty one has kubectl's message", async () => {
  const objects = [{ apiVersion: "trimtab.example/v1", kind: "Widget", metadata: { name: "a" } }, crd("Widget")];
  const manifest = objects.map((object) => `---\n${JSON.stringify(object)}\n`).join("");
  expect(await install({ name: "widgets", manifest })).toBe("done | widgets");
  expect(await kubernetes.run(["get", "widgets", "-o", "name"])).toContain("/a");
  expect(await install({ name: "bad", manifest: "a: b" })).toMatch(
    /^failed \| kubectl could not apply it \| .*not set/,
  );
});

test("a plugin's CRDs come first, and it is not installed beside another plugin", async () => {
  const calico = { name: "calico", chart: { repository, name: "operator", version: "v3.32.1" } };
  expect(await install(calico)).toBe("done | calico");
  const labels = { app: "a" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "a", image: "a" }] } };
  const spec = { selector: { matchLabels: labels }, template };
  await kubernetes.run(["create", "-f", "-"], {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "calico-node" },
    spec,
  });
  expect(await install(greeter("cilium"))).toBe("failed | the cluster already runs calico; uninstall that first");
});

test("a master without Helm fetches it once, and never runs a download with another digest", async () => {
  const archive = join(scratch, "helm.tgz");
  for (const arch of ["amd64", "arm64"]) {
    mkdirSync(join(scratch, `linux-${arch}`));
    stub(join(scratch, `linux-${arch}`), "helm", `exec ${bin}/helm "$@"`);
  }
  execFileSync("tar", ["-czf", archive, "-C", scratch, "linux-amd64", "linux-arm64"]);
  const stubs = { helm: "exit 1", curl: `cp ${archive} helm.tgz` };
  expect(await install(greeter("fetched"), { stubs })).toBe("failed | the download of Helm has the wrong SHA-256");
  expect(existsSync(join(scratch, "opt"))).toBe(false);
  expect(await install(greeter("fetched"), { stubs: { ...stubs, sha256sum: "exit 0" } })).toBe("done | fetched");
  expect(await install(greeter("fetched"), { stubs: { helm: "exit 1" } })).toBe("done | fetched");
});
