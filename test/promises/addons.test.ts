import { messageWithoutSecrets } from "../../shared/model/secrets.ts";
import { aPool } from "../support/masters.ts";
import { listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import { minute, pass } from "./time.ts";
import { group, masters, network, nodesIn, recordScripts, workers } from "./whole-cluster.ts";
import { story } from "./world.ts";

const cilium = { name: "cilium" };
const settings = { name: "settings", manifest: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: b}\n" };
const chart = (name: string, values?, repository = "https://charts.example") => ({
  name,
  chart: { repository, name: "web", version: "1.0.0" },
  values,
});
const pool = (addons, count = 1) => masters({ master: { count } }, { addons });

const installed = ({ azure }) => Object.values(azure.world.get(group).hidden.addons ?? {})[0] ?? {};
const answer = ({ azure }, addonAnswers) => azure.world.remember(group, { addonAnswers });
const statusOf = async (world) => (await world.get(pool([]))).status;
const stagesOf = async (world) => (await statusOf(world)).addons.map(({ name, stage }) => `${name} ${stage}`);
const diff = async (world, ...objects) => (await world.http("POST", "/v1/diff", listOf(...objects))).body.results;
const addonChanges = ({ changes }) => changes.filter(({ id }) => id.startsWith("addons/"));

function recordInstalls(world) {
  const scripts = recordScripts(world);
  return () => scripts.filter(({ name }) => name === "install-addon").length;
}

test(
  "diff shows the add-ons, the plugin is installed first, and nothing is written at rest",
  story(async (world) => {
    const values = { tolerations: [{ key: "gpu" }], existingSecret: "web", data: { a: "b" } };
    const object = pool([settings, chart("web", values), cilium], 3);
    const [, preview] = await diff(world, network(), object);
    expect(addonChanges(preview).map(({ action, id }) => `${action} ${id}`)).toEqual(
      ["cilium", "settings", "web"].map((name) => `create addons/${name}`),
    );
    await world.establish(network(), object);
    expect(await stagesOf(world)).toEqual(["cilium Installed", "settings Installed", "web Installed"]);
    expect(Object.keys(installed(world))).toEqual(["cilium", "settings", "web"]);
    expect(installed(world)).toMatchObject({
      cilium: { values: { ipam: { operator: { clusterPoolIPv4PodCIDRList: ["192.168.0.0/16"] } } } },
      settings: { manifest: settings.manifest },
      web: { values },
    });
    expect((await world.get(object)).spec.addons).toEqual(object.spec.addons);

    const requests = world.azure.record();
    await world.establish(object);
    await pass(30 * minute);
    expect(requests().filter(({ method }) => method !== "GET")).toEqual([]);
    expect(addonChanges((await diff(world, object))[0])).toEqual([]);
  }),
);

test(
  "only an edited add-on is installed again, and one that is left out stays in the cluster",
  story(async (world) => {
    await world.establish(network(), pool([cilium, chart("web", { replicas: 1 })]));
    const installs = recordInstalls(world);
    const edited = pool([cilium, chart("web", { replicas: 2 })]);
    expect(addonChanges((await diff(world, edited))[0])).toMatchObject([{ action: "update", id: "addons/web" }]);
    await world.establish(edited);
    expect([installs(), installed(world).web.values]).toEqual([1, { replicas: 2 }]);

    expect(JSON.stringify((await diff(world, pool(undefined)))[0].warnings)).toContain("cilium stays in the cluster");
    await world.establish(pool(undefined));
    expect([installs(), Object.keys(installed(world))]).toEqual([1, ["cilium", "web"]]);
    expect((await statusOf(world)).addons).toBeUndefined();
  }),
);

test(
  "a failed add-on shows Helm's message, holds up nothing, and is tried ever more rarely until it works",
  story(async (world) => {
    await world.establish(network());
    answer(world, { cilium: "failed Helm could not install it\ntrimtab-log: Error: no such value" });
    const object = pool([cilium, settings]);
    await world.establish(object, workers());
    expect(nodesIn(world)).toHaveLength(3);
    expect(await stagesOf(world)).toEqual(["cilium Failed", "settings Installed"]);
    const message = expect.stringContaining("Helm could not install it: Error: no such value");
    expect(await world.condition(object)).toMatchObject({ status: "True", reason: "AddonFailed", message });
    expect((await statusOf(world)).warnings).toContainEqual({
      field: "spec.addons[0]",
      reason: "AddonFailed",
      message,
    });

    const [installs, states] = [recordInstalls(world), world.follow(object)];
    await pass(60 * minute);
    expect(installs()).toBeGreaterThan(2);
    expect(installs()).toBeLessThan(8);
    for (const { status } of states) {
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: "Ready", reason: "AddonFailed" }));
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: "Drifted", status: "False" }));
    }

    answer(world, {});
    world.sweeps = false;
    await world.reaches(object, { status: "True", reason: "Ready" }, 40 * minute);
    expect(await stagesOf(world)).toEqual(["cilium Installed", "settings Installed"]);
    expect(JSON.stringify(await statusOf(world))).not.toContain("AddonFailed");
  }),
);

test(
  "an add-on whose script Azure refuses holds up nothing either",
  story(async (world) => {
    const refused = { status: 400, body: { error: { code: "Denied", message: "not now" } } };
    world.azure.intercept = async ({ body }, go) => (/install-addon/.test(JSON.stringify(body)) ? refused : go());
    const object = pool([cilium]);
    await world.establish(network(), object, workers());
    const message = expect.stringContaining("not now");
    expect(await world.condition(object)).toMatchObject({ status: "True", reason: "AddonFailed", message });

    world.azure.intercept = (_, go) => go();
    await world.reaches(object, { status: "True", reason: "Ready" }, 40 * minute);
    expect(await stagesOf(world)).toEqual(["cilium Installed"]);
  }),
);

test(
  "many failing add-ons do not keep a pool from becoming Ready, and --adopt tries them at once",
  story(async (world) => {
    const broken = Array.from({ length: 12 }, (_, index) => chart(`a${index}`, {}, "https://charts.invalid"));
    await world.apply(network(), pool(broken));
    await world.reaches(pool(broken), { status: "True", reason: "AddonFailed" });
    await pass(20 * minute);
    const scripts = recordScripts(world);
    await world.http("POST", "/v1/apply?adopt=true", listOf(pool(broken)));
    await pass(6 * minute);
    const adopting = scripts.filter(({ body }) => !JSON.stringify(body).includes("someone else installed"));
    expect(adopting.length).toBeGreaterThanOrEqual(12);
  }),
);

test(
  "a chart whose hook needs a worker waits without holding up the pool",
  story(async (world) => {
    await world.establish(network());
    answer(world, { web: "retrying its chart has a hook that needs a worker" });
    await world.establish(pool([chart("web")]));
    expect(await stagesOf(world)).toEqual(["web Waiting"]);
    answer(world, {});
    await world.eventually(async () => expect(await stagesOf(world)).toEqual(["web Installed"]), 6 * minute);
  }),
);

test(
  "a stopped master does not hold up an add-on",
  story(async (world) => {
    await world.establish(network(), pool([], 3));
    const [first] = world.azure.ofType("virtualMachines").filter(({ name }) => name.startsWith("k8s-master"));
    world.azure.world.remember(first.id, { power: "deallocated" });
    await world.apply(pool([settings], 3));
    await world.reaches(pool([]), { status: "False", reason: "MasterStopped" });
    await world.eventually(async () => expect(await stagesOf(world)).toEqual(["settings Installed"]));
  }),
);

test(
  "a secret is refused, and is in no reply, log or kept message",
  story(async (world) => {
    const manifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hunter2}\n";
    const object = pool([{ name: "a", manifest }, chart("web", { auth: { password: "hunter2" } })]);
    const reply = await world.http("POST", "/v1/apply", listOf(object));
    expect([reply.status, await world.get(object)]).toEqual([422, undefined]);
    const misspelt = { ...object, spec: { addon: object.spec.addons } };
    const kept = [object, misspelt].map((data) => messageWithoutSecrets({ data }));
    expect(JSON.stringify([reply, world.log, world.results, kept])).not.toContain("hunter2");
  }),
);

test(
  "a pod range that overlaps the user's own virtual network is refused before anything is made",
  story(async (world) => {
    const [{ properties }] = world.azure.ofType("virtualNetworks");
    const [subnet] = properties.subnets;
    const first = subnet.properties.addressPrefix.replace(/\d+\/\d+$/, "50");
    const clusterSubnet = properties.addressSpace.addressPrefixes[0].replace(/^(\d+\.\d+)\..*/, "$1.224.0/20");
    const master = { count: 1, vnetSubnetID: subnet.id, firstConsecutiveStaticIP: first };
    const object = aPool({ master, config: { clusterSubnet } }, { addons: [cilium] });
    await world.apply(object);
    await world.reaches(object, { status: "False", reason: "RangeOverlaps" });
    expect(world.azure.ofType("vaults")).toEqual([]);
  }),
);

test(
  "an add-on that an unfinished edit left out is no change to Azure when a suspension expires",
  story(async (world) => {
    await world.establish(network(), pool([settings]));
    const fault = world.azure.fault("POST", "runCommand", refusal(500, "InternalServerError"));
    await world.apply(pool([chart("web")]));
    await pass(minute);
    await world.post(pool([]), "suspend", { reason: "a quick look", seconds: 60 });
    await world.apply(pool([settings]));
    fault.clear();
    await pass(2 * minute);
    expect(await world.condition(pool([]), "Suspended")).toBeUndefined();
    await world.ready(pool([]));
  }),
);
