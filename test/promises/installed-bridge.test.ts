import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { validate } from "../../shared/app.ts";
import { checkBridge } from "../../shared/service/doctor/check-bridge.ts";
import { clusterNamed, listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import { conditionOf, remains, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { masters, network, recordScripts, send, wholeCluster, workers } from "./whole-cluster.ts";
import { story, sweepEveryMs, tokenOf, type World } from "./world.ts";

const web = service("web");
const cluster = wholeCluster();
const three = masters({ master: { count: 3 } });

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const vms = ({ azure }: World) => azure.ofType("virtualMachines").filter(({ name }) => name.startsWith("k8s-master"));
const bridges = (world: World) => vms(world).map(({ id }) => world.azure.world.get(id).hidden.bridge);
const isBridges = (id: string) => /trimtab-bridge-\w+$/i.test(id);
const assigned = (world: World) =>
  vms(world).map((vm) => Object.keys(vm.identity.userAssignedIdentities).some(isBridges));
const identities = ({ azure }: World) => azure.ofType("userAssignedIdentities").filter(({ id }) => isBridges(id));
const tokenOfBridge = (world: World) => tokenOf(identities(world)[0].properties.principalId);
const answerTo = async (world: World, token: string, name = "shop") =>
  (await world.http("GET", `/v1/clusters/${name}/snapshot`, undefined, token)).status;
const failWith = (world: World, bridgeFails?: string) => world.azure.world.remember(vms(world)[0].id, { bridgeFails });
const revised = (revision: string) => ({
  ...cluster,
  metadata: { name: "shop", annotations: { "trimtab/bridge-revision": revision } },
});

describe("the bridge that Trimtab installs", () => {
  test(
    "runs on every master, speaks only for its own Cluster's Services, and is quiet at rest",
    story(async (world) => {
      await world.establish(network(), three, cluster, { ...clusterNamed("shop"), metadata: { name: "other" } });
      const digest = sha256(world.assets["bridge.cjs"]);
      expect(bridges(world)).toEqual(
        Array(3).fill({ url: "https://trimtab.invalid/api", cluster: "shop", sha256: digest }),
      );
      expect((await world.get(cluster)).status.bridge.masters).toMatchObject(
        Array(3).fill({ stage: "Installed", sha256: digest }),
      );

      const token = tokenOfBridge(world);
      const call = (method, path, body?) => world.http(method, path, body, token);
      const { body: bundle } = await call("GET", "/v1/clusters/shop/bridge");
      expect(sha256(gunzipSync(Buffer.from(bundle.gzip, "base64")))).toBe(digest);
      expect((await call("POST", "/v1/apply", web)).status).toBe(202);
      expect(await answerTo(world, token, "other")).toBe(403);
      expect((await call("POST", "/v1/apply", wholeCluster({ bridge: false }))).status).toBe(403);
      const nodes = [{ name: "a", address: "10.1.0.9" }];
      expect((await call("PUT", "/v1/clusters/shop/nodes", { nodes })).status).toBe(403);

      await world.ready(web);
      await world.idle();
      const writes = world.azure.recordWrites();
      await pass(3 * sweepEveryMs);
      expect(writes()).toEqual([]);
      await world.ready(three, cluster);
    }),
  );

  test(
    "leaves a master free for the commands of a WorkerPool",
    story(async (world) => {
      const states = world.follow(workers());
      await world.establish(network(), three, workers(), cluster);
      expect(states.map((state) => state && conditionOf(state, "Ready")?.reason)).not.toContain("Retrying");
    }),
  );

  test(
    "is shown by diff, stays as it is under a new release, and is renewed by an annotation",
    story(async (world) => {
      await world.establish(network(), masters());
      const changesOf = async (object) =>
        (await world.http("POST", "/v1/diff", listOf(object))).body.results[0].changes;
      const install = { action: "update", id: vms(world)[0].id, fields: [{ path: "bridge", to: "installed" }] };
      expect(await changesOf(cluster)).toMatchObject([
        { action: "create", id: expect.stringMatching(/bridge/) },
        install,
      ]);
      await world.establish(cluster);

      world.assets["bridge.cjs"] = "// A later bridge.\n";
      const writes = world.azure.recordWrites();
      await world.establish(wholeCluster({ disableOutboundSNAT: true }));
      await pass(2 * sweepEveryMs);
      expect(writes()).toEqual([]);
      expect(await changesOf(revised("2"))).toMatchObject([install]);
      await world.establish(revised("2"));
      expect(bridges(world)).toMatchObject([{ sha256: sha256("// A later bridge.\n") }]);
    }),
  );

  test(
    "does not prolong a suspension by having its identity on a master when a later edit opts out again",
    story(async (world) => {
      const without = wholeCluster({ bridge: false });
      await world.establish(network(), masters(), without);
      await world.apply(cluster);
      await world.eventually(() => expect(assigned(world)).toEqual([true]));
      await world.post(cluster, "suspend", { reason: "a quick look", seconds: 120 });
      await world.apply(without);
      await pass(3 * minute);
      expect(await world.condition(cluster, "Suspended")).toBeUndefined();
      await world.ready(without);
      expect(assigned(world)).toEqual([false]);
    }),
  );

  test(
    "does not prolong a suspension by being at a revision that a later edit has replaced",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      // An opt-out that does not finish takes the bridge off, and leaves the last good spec as it is.
      const outage = world.azure.fault("DELETE", "trimtab-bridge", refusal(500, "InternalServerError"));
      await world.apply(wholeCluster({ bridge: false }));
      await world.eventually(() => expect(outage.hits()).toBeGreaterThan(0));
      const script = world.azure.fault("POST", "runCommand", { type: "holdRequest" });
      await world.apply(revised("2"));
      await world.eventually(() => expect(script.hits()).toBe(1));
      await world.post(cluster, "suspend", { reason: "a quick look", seconds: 120 });
      await world.apply(revised("3"));
      script.clear();
      await pass(3 * minute);
      expect(await world.condition(cluster, "Suspended")).toBeUndefined();
      await world.ready(revised("3"));
    }),
  );

  test(
    "follows masters that are added or replaced, which is no drift, and an identity that was taken off, which is",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const states = world.follow(cluster);
      const onAll = () =>
        world.eventually(() => expect(bridges(world)).toMatchObject(Array(3).fill({ cluster: "shop" })));
      await world.establish(three);
      await onAll();
      await world.idle();
      const { id, properties } = vms(world)[1];
      await world.azure.delete(id);
      await world.eventually(() => expect(world.azure.get(id).properties.vmId).not.toBe(properties.vmId));
      await onAll();
      await world.ready(three, cluster);
      await world.idle();
      expect(states.map((state) => conditionOf(state, "Drifted").status)).not.toContain("True");

      const { type } = vms(world)[0].identity;
      await world.azure.patch(vms(world)[0].id, {
        identity: { type, userAssignedIdentities: { [identities(world)[0].id]: null } },
      });
      await world.eventually(() => expect(assigned(world)).toEqual([true, true, true]));
      expect(states.map((state) => conditionOf(state, "Drifted").status)).toContain("True");
    }),
  );

  test(
    "gets a new identity if someone deletes its own, and the old one is refused",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const old = tokenOfBridge(world);
      const scripts = recordScripts(world);
      await world.azure.delete(identities(world)[0].id);
      await world.eventually(() => expect(scripts).toMatchObject([{ name: "install-bridge" }]));
      await world.ready(cluster);
      await world.idle();
      expect([await answerTo(world, old), await answerTo(world, tokenOfBridge(world))]).toEqual([403, 200]);
    }),
  );

  const refuse = (pattern: RegExp) => (world: World, isBroken: boolean) => {
    const error = { code: "RequestDisallowedByPolicy", message: "no, says the policy" };
    world.azure.intercept = ({ method, path, body }, go) =>
      isBroken && pattern.test(`${method} ${path} ${JSON.stringify(body)}`) ? { status: 403, body: { error } } : go();
  };

  test.each([
    [
      "its script fails",
      "BridgeFailed",
      (world, isBroken) => failWith(world, isBroken ? "no, says the policy" : undefined),
    ],
    ["Azure refuses its script", "BridgeFailed", refuse(/install-bridge/)],
    ["Azure refuses its identity", "AzureRefused", refuse(/^PUT \S+trimtab-bridge/)],
    ["Azure refuses to assign its identity", "AzureRefused", refuse(/^PATCH .*trimtab-bridge/)],
  ])(
    "holds up no Service and no pool when %s, says so, and is tried again ever more rarely",
    story(async (world, _, reason, setBroken) => {
      await world.establish(network(), masters());
      setBroken(world, true);
      await world.apply(cluster, web);
      const failed = await world.reaches(cluster, { status: "False", reason });
      expect(conditionOf(failed, "Ready").message).toContain("no, says the policy");
      await world.establish(workers());
      await world.ready(web, masters());
      await world.eventually(async () =>
        expect(send(world, { to: await world.addressOf(web) }).reached).toHaveLength(3),
      );

      await pass(30 * minute);
      const requests = world.azure.record();
      await pass(30 * minute);
      expect(requests().filter(({ method }) => method !== "GET").length).toBeLessThan(4);
      setBroken(world, false);
      await world.reaches(cluster, { status: "True" }, 90 * minute);
      expect(bridges(world)).toMatchObject([{ cluster: "shop" }]);
    }),
  );

  test.each([
    ["its Cluster is deleted", (world) => world.delete(cluster), (world) => world.gone(cluster)],
    ["its Cluster opts out", (world) => world.apply(wholeCluster({ bridge: false })), (world) => world.ready(cluster)],
  ])(
    "is refused at once, stopped and stripped of its identity when %s",
    story(async (world, _, ask, finish) => {
      await world.establish(network(), three, cluster);
      const token = tokenOfBridge(world);
      const states = world.follow(three);
      world.azure.afterEveryWrite(() => {
        if (identities(world).length === 0) expect(assigned(world)).not.toContain(true);
      });
      await ask(world);
      expect(await answerTo(world, token)).toBe(403);
      await finish(world);
      await world.idle();
      expect([bridges(world).filter(Boolean), identities(world)]).toEqual([[], []]);
      expect(vms(world).map(({ identity }) => Object.keys(identity.userAssignedIdentities).length)).toEqual([1, 1, 1]);
      expect(states.map((state) => conditionOf(state, "Drifted").status)).not.toContain("True");
      await world.establish(cluster);
      expect(await answerTo(world, tokenOfBridge(world))).toBe(200);
    }),
  );

  test.each([
    ["a deletion", (world) => world.delete(cluster)],
    ["an opt-out", (world) => world.apply(wholeCluster({ bridge: false }))],
    ["a new revision", (world) => world.apply(revised("2"))],
  ])(
    "is installed again if %s is taken back after the host that sent its script has died",
    story(async (world, _, ask) => {
      await world.establish(network(), masters(), cluster);
      const { scopes } = world.runtime.store;
      const save = scopes.save;
      world.azure.intercept = ({ path }, go) => {
        if (path.endsWith("/runCommand")) scopes.save = () => Promise.reject(new Error("the host is dead"));
        return go();
      };
      await ask(world);
      await world.eventually(() => expect(scopes.save).not.toBe(save));
      await pass(minute);
      await world.apply(cluster);
      const scripts = recordScripts(world);
      scopes.save = save;
      await world.ready(cluster);
      expect([scripts.length, bridges(world)]).toMatchObject([1, [{ cluster: "shop" }]]);
    }),
  );

  test(
    "survives a late copy of the script that removed an earlier one",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const late = [];
      world.azure.intercept = ({ body }, go) => {
        if (body?.includes("# trimtab remove-bridge")) late.push(go);
        return go();
      };
      await world.establish(wholeCluster({ bridge: false }));
      await world.establish(cluster);
      expect((await late[0]()).status).toBe(202);
      await pass(minute);
      expect(bridges(world)).toMatchObject([{ cluster: "shop" }]);
    }),
  );

  test(
    "loses its grant when its Cluster is orphaned, with no write, and a new Cluster of that name does not renew it",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const writes = world.azure.recordWrites();
      await world.http("POST", "/v1/delete?orphan=true", listOf(cluster));
      await world.gone(cluster);
      expect(writes()).toEqual([]);
      const token = tokenOfBridge(world);
      await world.apply(cluster);
      await world.reaches(cluster, { status: "False", reason: "NotOwned" });
      expect(await answerTo(world, token)).toBe(403);
    }),
  );

  test(
    "does not keep its Cluster from going if a master cannot remove it",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      failWith(world, "its API server does not answer");
      await world.delete(cluster);
      await world.gone(cluster);
      expect([assigned(world), identities(world)]).toEqual([[false], []]);
    }),
  );

  test.each([
    ["is removed from a master that is busy for ten minutes", 10 * minute, []],
    ["is left on a master that stays busy, so that its Cluster can go", Infinity, [{ cluster: "shop" }]],
  ])(
    "%s",
    story(async (world, _, busyMs, left) => {
      await world.establish(network(), masters(), cluster);
      const freeAt = Date.now() + busyMs;
      const error = { code: "Conflict", message: "Run command extension execution is in progress." };
      world.azure.intercept = ({ path }, go) =>
        /runCommand/.test(path) && Date.now() < freeAt ? { status: 409, body: { error } } : go();
      await world.delete(cluster);
      await pass(35 * minute);
      await world.gone(cluster);
      expect([bridges(world).filter(Boolean), identities(world)]).toMatchObject([left, []]);
    }),
  );

  test(
    "gets no command when the masters go too",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const scripts = recordScripts(world);
      await world.delete(network(), masters(), cluster);
      await world.gone(network(), masters(), cluster);
      expect(scripts).toEqual([]);
      await world.eventually(() => expect(remains(world.azure)).toEqual([]));
    }),
  );

  test(
    "keeps its grant while Azure cannot be read",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const error = { code: "InternalServerError", message: "later" };
      world.azure.intercept = ({ path }, go) =>
        /ManagedIdentity/.test(path) ? { status: 500, body: { error } } : go();
      await world.reaches(cluster, { status: "Unknown", reason: "AzureUnreadable" });
      expect(await answerTo(world, tokenOfBridge(world))).toBe(200);
      const writes = world.azure.recordWrites();
      world.azure.intercept = (_, go) => go();
      await world.ready(cluster);
      expect(writes()).toEqual([]);
    }),
  );

  test(
    "belongs to the first of two Clusters that name one MasterPool",
    story(async (world) => {
      await world.establish(network(), masters(), cluster);
      const second = { ...cluster, metadata: { name: "second" } };
      await world.apply(second);
      await world.reaches(second, { status: "False", reason: "ClaimedElsewhere" });
      expect([bridges(world), identities(world)]).toMatchObject([[{ cluster: "shop" }], [{}]]);
      await world.delete(cluster);
      await world.ready(second);
      expect(bridges(world)).toMatchObject([{ cluster: "second" }]);
    }),
  );

  test(
    "waits for Trimtab to have an address, which the status and the doctor say",
    story(async (world) => {
      const { settings } = world.runtime;
      settings.WEBSITE_HOSTNAME = "localhost:7071";
      expect(await checkBridge(world.runtime)).toMatchObject([{ status: "note" }]);
      await world.establish(network(), masters(), cluster);
      const message = expect.stringContaining("TRIMTAB_PUBLIC_URL");
      expect((await world.get(cluster)).status.warnings).toMatchObject([{ reason: "BridgeNotInstalled", message }]);
      expect(await checkBridge(world.runtime)).toMatchObject([{ status: "failed", message }]);
      expect(identities(world)).toEqual([]);

      await pass(2 * sweepEveryMs);
      settings.TRIMTAB_PUBLIC_URL = "https://front.invalid/";
      await world.eventually(() => expect(bridges(world)).toMatchObject([{ url: "https://front.invalid/api" }]));
      expect(await checkBridge(world.runtime)).toMatchObject([{ status: "ok" }]);
    }),
  );

  test("cannot be asked for without a MasterPool", () => {
    expect(validate(clusterNamed("shop", { bridge: true })).causes).toMatchObject([{ field: "spec.bridge" }]);
  });
});
