// One story, in order, of the flags that a kubectl user reaches for.
import { stringify } from "yaml";
import { networkId } from "../../support/arm.ts";
import { smallFleet } from "../../support/fleets.ts";
import { runTrimtab, spawnTrimtab } from "../../support/launcher.ts";
import { clusterNamed, serviceIn } from "../../support/objects.ts";
import { startTestStack, type TestStack, until } from "../../support/stack.ts";
import { startStandInApi } from "../../support/stand-in-api.ts";

let stack: TestStack;
beforeAll(async () => {
  stack = await startTestStack();
  await stack.arm.settings({ events: false });
  await stack.arm.seedNetwork("shop");
});
afterAll(() => stack?.stop());

/** It names neither a namespace nor its Cluster. */
const aService = (name, app, { port = 80, ...metadata } = {}) => ({
  ...serviceIn("shop", name, { port }),
  metadata: { name, labels: { app }, ...metadata },
});
const files = [clusterNamed("shop"), aService("web", "web"), aService("db", "db")];

const trimtab = (line, ...objects) =>
  stack.cli(line.split(" "), { stdin: objects.map((object) => stringify(object)).join("---\n") });
const names = async (line) => (await trimtab(`get ${line} -o name`)).stdout.split("\n").filter(Boolean);
const balancerId = networkId("shop", "loadBalancers/shop");

test("-n gives its namespace to Services that name none, and refuses one that names another", async () => {
  const stray = aService("stray", "web", { namespace: "other" });
  for (const verb of ["apply", "diff", "render", "validate"]) {
    const { code, stdout, stderr } = await trimtab(`${verb} -f - -n a`, ...files, stray);
    expect([verb, code, stdout + stderr]).toEqual([verb, 1, expect.stringContaining('is "other", but -n says "a"')]);
  }
  // As in the first release, delete takes the file's namespace.
  expect((await trimtab("delete -f - -n a", ...files, stray)).stderr).toContain("Service other/stray not found");
  expect(await names("all")).toEqual([]);
  expect(await trimtab("apply -f - -n a", ...files)).toMatchObject({ code: 0 });
  expect(await names("all")).toEqual(["cluster/shop", "service/a/db", "service/a/web"]);
});

test("-l picks from the files, whose only Cluster stays that of its Services", async () => {
  expect(await trimtab("apply -f - -n b -l app=web", ...files)).toMatchObject({ code: 0 });
  expect(await names("svc -n b")).toEqual(["service/b/web"]);
  const checked = JSON.parse((await trimtab("validate -f - -n b -l app=db -o json", ...files)).stdout);
  expect(checked.results).toMatchObject([{ namespace: "b", name: "db", allowed: true }]);
  const rendered = await trimtab("render -f - -l app=db", ...files);
  expect(rendered).toMatchObject({ code: 0, stdout: expect.stringContaining("/resourceGroups/shop/"), stderr: "" });
  for (const verb of ["apply", "validate"])
    expect(await trimtab(`${verb} -f - -l app=wbe`, ...files)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no object in"),
    });
});

test("-l picks from the stored objects", async () => {
  expect(await names("all -l app=web")).toEqual(["service/a/web", "service/b/web"]);
  expect(await names("svc -l app -l app!=web")).toEqual(["service/a/db"]);
  expect((await trimtab("get svc web -l app")).stderr).toContain("name the objects or give -l");
  expect((await trimtab("suspend --all -l app --reason why")).stderr).toContain("--all means everything");
});

test("drift --dry-run only reports, and drift of one Service repairs it", async () => {
  const { uid } = (await stack.get("/v1/clusters/shop/services/a/web")).metadata;
  const probeOf = ({ properties }) => properties.probes.find(({ name }) => name.includes(uid.slice(0, 8))).properties;
  await stack.arm.edit(balancerId, (balancer) => Object.assign(probeOf(balancer), { port: 9 }));
  const dry = await trimtab("drift --dry-run");
  expect([dry.code, dry.stdout]).toEqual([1, expect.stringMatching(/^Service a\/web: would be repaired\n.*9 -> /s)]);
  expect(await trimtab("drift svc db -n a --dry-run")).toMatchObject({ code: 0 });
  expect(probeOf(await stack.arm.get(balancerId)).port).toBe(9);
  const real = await trimtab("drift svc web -n a");
  expect([real.code, real.stdout]).toEqual([0, expect.stringMatching(/^Service a\/web: repaired\n/)]);
  expect(probeOf(await stack.arm.get(balancerId)).port).toBe(30080);
});

test("drift of one Service names the others of its Cluster that are repaired with it", async () => {
  await stack.arm.edit(balancerId, ({ properties }) => {
    for (const probe of properties.probes) probe.properties.port = 9;
  });
  const { code, stdout, stderr } = await trimtab("drift svc db -n a");
  expect([code, stdout.match(/^Service .*/gm)]).toEqual([0, ["Service a/db: repaired"]]);
  expect(stderr).toContain("also repairing Service a/web, Service b/web");
  expect((await stack.arm.get(balancerId)).properties.probes.filter(({ properties }) => properties.port === 9)).toEqual(
    [],
  );
});

test("a chart without a Service is an empty plan with --no-exit-code, and an error otherwise", async () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" } };
  const refused = { code: 1, stdout: "", stderr: expect.stringContaining("holds no object of Trimtab's kinds") };
  expect(await trimtab("diff -f -", secret)).toMatchObject(refused);
  expect(await trimtab("diff -f - --no-exit-code -o markdown", secret)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Nothing to plan"),
  });
  // These are what a failed build leaves.
  expect(await trimtab("diff -f - --no-exit-code")).toMatchObject(refused);
  expect(await trimtab("diff -f - --no-exit-code", { Error: "no such chart" })).toMatchObject({ code: 1 });
});

test("rollback --dry-run shows the plan, and stores nothing", async () => {
  await trimtab("apply -f - -n b --cluster shop", aService("web", "web", { port: 81 }));
  const { code, stdout } = await trimtab("rollback svc web -n b --dry-run");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Service b\/web, back to generation 1\n.*\+ .*-80\n/s)]);
  expect((await stack.get("/v1/clusters/shop/services/b/web")).metadata.generation).toBe(2);
});

test("delete -l stays in one namespace unless -A is given, and an empty selector is refused", async () => {
  expect(await stack.cli(["delete", "svc", "-A", "-l", ""])).toMatchObject({ code: 2 });
  expect(await trimtab("delete svc -l app=web")).toMatchObject({ code: 0, stderr: "No objects found.\n" });
  await trimtab("delete svc -n b -l app=web");
  expect(await names("svc")).toEqual(["service/a/db", "service/a/web"]);
  await trimtab("delete svc -A -l app=web");
  expect(await names("svc")).toEqual(["service/a/db"]);
});

test("-k says what it needs when neither kustomize nor kubectl is there", async () => {
  const { code, stderr } = await runTrimtab(["apply", "-k", "."], { env: { PATH: stack.dir } });
  expect([code, stderr]).toEqual([2, expect.stringContaining("-k needs kustomize or kubectl on PATH")]);
});

test("get -w prints what changes or goes, outlasts a failing server, and ends at Ctrl-C", async () => {
  const api = await startStandInApi(smallFleet());
  const env = { TRIMTAB_URL: api.url, TRIMTAB_TOKEN: "any" };
  const { child, output, done } = spawnTrimtab(["get", "svc", "-w"], { env });
  const rows = () => output.stdout.trimEnd().split("\n");
  try {
    const [edited, deleted, ...others] = api.objects.filter(({ kind }) => kind === "Service");
    const listed = 3 + others.length;
    await until(() => rows().length === listed);
    const mend = api.fault(/services/, 501);
    await until(() => output.stderr.includes("scripted 501; still watching"));
    edited.metadata.generation++;
    api.objects.splice(api.objects.indexOf(deleted), 1);
    mend();
    await until(() => rows().length === listed + 2);
    child.kill("SIGINT");
    expect((await done).code).toBe(0);
    expect(
      rows()
        .slice(listed)
        .map((row) => row.split(/ {3,}/).slice(2, 5)),
    ).toEqual([
      [deleted.metadata.name, "-", "Gone"],
      [edited.metadata.name, "Unknown", expect.any(String)],
    ]);
    expect(rows()[listed].indexOf("Gone")).toBe(rows()[0].indexOf("STATUS"));
  } finally {
    child.kill();
    api.stop();
  }
});
