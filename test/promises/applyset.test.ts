import { day, minute, second } from "../../shared/model/clock.ts";
import { submit } from "../../shared/service/requests/submit.ts";
import { listOf } from "../support/objects.ts";
import { localRoles, principals } from "../support/stack.ts";
import { addScaleSet, addVms, byNic, grant, poolId } from "./machines.ts";
import { balancer, cluster, INTERNAL, ids, masterPool, NO_FLOATING_IP, pathOf, remains, service } from "./shop.ts";
import { pass, skip } from "./time.ts";
import { masters, network, wholeCluster, workers } from "./whole-cluster.ts";
import { story, tokenOf } from "./world.ts";

/** As a file in Git has it: without a uid. */
function filed(name, annotations = {}, spec = {}) {
  const { metadata, ...rest } = service(name, annotations, spec);
  return { ...rest, metadata: { ...metadata, uid: undefined } };
}
const withMetadata = (object, { annotations, ...more }) => ({
  ...object,
  metadata: { ...object.metadata, ...more, annotations: { ...object.metadata.annotations, ...annotations } },
});
const bridged = (object) => withMetadata(object, { labels: { "trimtab/bridge": "kube-system-uid" } });

const [web, api] = [filed("web"), filed("api", {}, { ports: [8080] })];
const prune = "applyset=shop&prune=true";
const post = (world, verb, query, ...objects) => world.http("POST", `/v1/${verb}?${query}`, listOf(...objects));
const prunedIn = ({ body }) => body.results.filter(({ pruned }) => pruned);
const messagesOf = ({ body }, list) => body.results.flatMap((result) => result[list].map(({ message }) => message));

async function sync(world, ...objects) {
  const reply = await post(world, "apply", prune, ...objects);
  expect(messagesOf(reply, "causes")).toEqual([]);
  await world.ready(...objects);
  await world.idle();
  return reply;
}

async function expectNothingDeleted(world, reply, ...objects) {
  expect(reply.status).toBeGreaterThanOrEqual(400);
  await pass(minute);
  for (const object of objects) expect((await world.get(object)).metadata.deletionTimestamp).toBeUndefined();
}

describe("pruning", () => {
  test(
    "shows the address that it would release, and then deletes only the missing members of its own set",
    story(async (world) => {
      const [loose, theirs] = [filed("loose", {}, { ports: [81] }), filed("theirs", {}, { ports: [82] })];
      await sync(world, cluster(), web, api, balancer());
      await post(world, "apply", "applyset=other", theirs);
      await world.establish(loose);
      const address = await world.addressOf(api);

      const plan = await post(world, "diff", prune, cluster(), web);
      expect(
        prunedIn(plan)
          .map(({ name }) => name)
          .sort(),
      ).toEqual(["api", balancer().metadata.name]);
      expect(messagesOf(plan, "warnings")).toContainEqual(
        expect.stringContaining(`releases the public address ${address}`),
      );
      for (const { changes } of prunedIn(plan)) expect(changes.map(({ action }) => action)).toContain("delete");
      expect(await world.addressOf(api)).toBe(address);

      await sync(world, cluster(), web);
      await world.gone(api, balancer());
      await world.ready(web, loose, theirs);
      expect(world.azure.all().filter(({ properties }) => properties?.ipAddress === address)).toEqual([]);
      expect(prunedIn(await post(world, "diff", prune, cluster(), web))).toEqual([]);
      expect((await world.get(web)).status.applyset).toBe("shop");
    }),
  );

  test(
    "does not happen without prune, and a member stays in its set through other edits",
    story(async (world) => {
      await sync(world, cluster(), web, api);
      expect(prunedIn(await post(world, "apply", "applyset=shop", web))).toEqual([]);
      const edit = await post(world, "apply", "", filed("api", {}, { ports: [9090] }));
      expect(messagesOf(edit, "warnings")).toEqual([expect.stringContaining('belongs to the apply set "shop"')]);
      await world.setNodes(cluster(), [{ name: "a", address: "10.1.8.9" }]);
      expect((await world.get(cluster())).status.applyset).toBe("shop");
      expect(prunedIn(await post(world, "diff", prune, cluster(), web)).map(({ name }) => name)).toEqual(["api"]);
    }),
  );

  test.each([
    ["an invalid object", filed("web", {}, { ports: [70_000] })],
    ["an object without a name", { ...web, metadata: {} }],
    ["an object of an unknown kind", { ...web, kind: "Servise" }],
  ])(
    "deletes nothing beside %s",
    story(async (world, _, bad) => {
      await sync(world, cluster(), web, api);
      await expectNothingDeleted(world, await post(world, "apply", prune, cluster(), bad), web, api);
    }),
  );

  test(
    "refuses a protected member even with force, and leaves an orphaned one working",
    story(async (world) => {
      const policy = (object, value) => withMetadata(object, { annotations: { "trimtab/deletion": value } });
      await sync(world, cluster(), web, policy(api, "protect"), policy(balancer(), "orphan"));
      const reply = await post(world, "apply", `${prune}&force=true`, cluster());
      expect(messagesOf(reply, "causes")).toEqual([expect.stringContaining("protected")]);
      await expectNothingDeleted(world, reply, web, api, balancer());
      const plan = await post(world, "diff", prune, cluster(), policy(api, "protect"));
      expect(Object.fromEntries(prunedIn(plan).map(({ name, warnings }) => [name, warnings]))).toMatchObject({
        web: [{ field: "", reason: "AddressReleased" }],
        edge: [{ field: "", reason: "Orphaned" }],
      });
      await sync(world, cluster(), policy(api, "protect"));
      await world.gone(web, balancer());
      expect(world.azure.get(ids.edge)).toBeDefined();
    }),
  );

  test.each([
    ["nothing", []],
    ["only a Service that asks for nothing", [filed("headless", {}, { type: "ClusterIP" })]],
  ])(
    "empties a set only with force, when the input holds %s",
    story(async (world, _, objects) => {
      await world.establish(cluster());
      await sync(world, web, api);
      const reply = await post(world, "apply", prune, ...objects);
      expect(messagesOf(reply, "causes")).toContainEqual(expect.stringContaining("--force"));
      await expectNothingDeleted(world, reply, web, api);
      expect(prunedIn(await post(world, "diff", prune, ...objects)).map(({ allowed }) => allowed)).toEqual([
        false,
        false,
      ]);
      await post(world, "apply", `${prune}&force=true`, ...objects);
      await world.gone(web, api);
    }),
  );

  test(
    "removes a Cluster together with its Services, but not while it has another's",
    story(async (world) => {
      await sync(world, cluster(), web, balancer());
      await world.establish(api);
      await expectNothingDeleted(world, await post(world, "apply", prune, balancer()), cluster(), web);
      await world.delete(api);
      await post(world, "apply", `${prune}&force=true`);
      await world.gone(cluster(), balancer());
      expect(remains(world.azure)).toEqual([]);
    }),
  );

  test(
    "of a whole cluster is planned, and the plan names the machines and the network that have to wait their turn",
    story(async (world) => {
      await sync(world, network(), masters(), workers({ count: 1 }), wholeCluster(), web, balancer());
      const plan = await post(world, "diff", prune, balancer());
      expect([plan.status, plan.body.error]).toEqual([200, undefined]);
      expect(messagesOf(plan, "causes")).toEqual([]);
      const deletedTypes = (reply, kind) =>
        prunedIn(reply)
          .find((result) => result.kind === kind)
          .changes.flatMap(({ action, id }) => (action === "delete" ? id.split("/")[7] : []));
      expect(deletedTypes(plan, "Network")).toEqual(expect.arrayContaining(["virtualNetworks", "natGateways"]));
      expect(deletedTypes(plan, "MasterPool")).toEqual(expect.arrayContaining(["virtualMachines", "disks", "vaults"]));
      expect(deletedTypes(plan, "WorkerPool")).toContain("virtualMachineScaleSets");
      expect(deletedTypes(plan, "Service")).toContain("publicIPAddresses");
      const poolOnly = await post(world, "diff", prune, network(), masters(), wholeCluster(), web, balancer());
      expect(deletedTypes(poolOnly, "WorkerPool")).toContain("virtualMachineScaleSets");
      await sync(world, balancer());
      await world.gone(web, wholeCluster(), workers(), masters(), network());
    }),
  );

  test.each([
    ["only nodes", true],
    ["someone else's machine too", false],
  ])(
    "of the last Service lists exactly what is then deleted, if its pool by NIC holds %s",
    story(async (world, _, isEmptied) => {
      grant(world, "nodes");
      const { vms, nodes } = await addVms(world, 2);
      const set = await addScaleSet(world, "pool");
      const root = byNic([nodes[0], ...set.nodes()]);
      await sync(world, root, web);
      if (!isEmptied) {
        await world.azure.edit(vms[1].nicId, ({ properties }) => {
          properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = [{ id: poolId() }];
        });
      }
      const existing = () => [...world.azure.ofType("publicIPAddresses"), ...world.azure.ofType("loadBalancers")];
      const before = existing().map(({ id }) => id);
      const [{ changes }] = prunedIn(await post(world, "diff", prune, root));
      const listed = before.filter((one) => changes.some(({ action, id }) => action === "delete" && id === one));
      expect(listed).toEqual(isEmptied ? before : []);
      await sync(world, root);
      await pass(10 * minute);
      expect(existing()).toHaveLength(before.length - listed.length);
    }),
  );

  test.each([
    ["of its Cluster", filed("old", {}, { ports: [81] })],
    ["elsewhere", balancer()],
  ])(
    "spares a member %s if an object is refused only as it is stored, because another set has just taken it",
    story(async (world, _, member) => {
      await sync(world, cluster(), member);
      const { store } = world.runtime;
      const { promise: released, resolve: release } = Promise.withResolvers();
      const raise = (...inputs) => released.then(() => store.scopes.raise(...inputs));
      const scopes = Object.assign(Object.create(store.scopes), { raise });
      const order = { time: Date.now() + second, sequence: 0 };
      const submission = { verb: "apply", who: "tests", order, applyset: "shop", prune: true };
      const results = submit({ ...world.runtime, store: { ...store, scopes } }, [cluster(), web], submission);
      await pass(second / 2);
      await post(world, "apply", "applyset=other", web);
      release();
      expect(await results).toMatchObject([
        { allowed: true },
        { allowed: false },
        { pruned: true, action: "stale", warnings: [{ reason: "NotPruned" }] },
      ]);
      await pass(minute);
      expect((await world.get(member)).metadata.deletionTimestamp).toBeUndefined();
    }),
  );

  test(
    "goes ahead beside an error that only a read of Azure shows, which diff reports",
    story(async (world) => {
      await sync(world, cluster(), web);
      const blocked = filed("site", { "azure-pip-name": "absent" });
      expect((await post(world, "diff", prune, cluster(), blocked)).body.results[1].allowed).toBe(false);
      expect((await post(world, "apply", prune, cluster(), blocked)).status).toBe(202);
      await world.gone(web);
    }),
  );

  test(
    "keeps an object that one in the same request begins to name",
    story(async (world) => {
      await post(world, "apply", prune, masterPool(), balancer());
      const naming = { ...cluster(), spec: { masterPool: "masters" } };
      const reply = await post(world, "apply", prune, balancer(), naming);
      expect(messagesOf(reply, "causes")).toEqual([expect.stringContaining("it is named by Cluster shop")]);
      await expectNothingDeleted(world, reply, masterPool());
    }),
  );

  test.each(["prune=true", `${prune}&partial=true`, "applyset=", "applyset=a~b", `message=${"x".repeat(501)}`])(
    "a request with the query %.30s is refused",
    story(async (world, query) => expect((await post(world, "apply", query, cluster())).status).toBe(400)),
  );

  test(
    "by a deployer stops at a kind that is not its own",
    story(async (world) => {
      world.runtime.settings.TRIMTAB_ROLES = `${localRoles},${principals.stranger}=deployer:Service`;
      await sync(world, cluster(), web, balancer());
      const reply = await world.http("POST", `/v1/apply?${prune}`, listOf(web), tokenOf(principals.stranger));
      expect([reply.status, reply.body.error.message]).toEqual([403, expect.stringContaining("may not prune")]);
      await expectNothingDeleted(world, reply, cluster(), balancer());
    }),
  );
});

describe("an object of another owner", () => {
  test.each([
    ["another set", (world) => post(world, "apply", "applyset=other", api), 'the apply set "other"'],
    ["the bridge", (world) => world.apply(bridged(service("api", {}, { ports: [8080] }))), "the bridge"],
  ])(
    "is taken from %s only with force, and with a warning",
    story(async (world, _, store, owner) => {
      await sync(world, cluster());
      await store(world);
      for (const verb of ["diff", "apply"]) {
        const refused = await post(world, verb, "applyset=shop", api);
        expect(messagesOf(refused, "causes")).toEqual([expect.stringContaining(`belongs to ${owner}`)]);
      }
      const forced = await post(world, "apply", "applyset=shop&force=true", api);
      expect(messagesOf(forced, "warnings")).toContainEqual(expect.stringContaining(`takes this object from ${owner}`));
      expect((await world.get(api)).status.applyset).toBe("shop");
    }),
  );

  test(
    "is not pruned once the bridge has taken it from the set",
    story(async (world) => {
      await sync(world, cluster(), web);
      const address = await world.addressOf(web);
      await world.establish(bridged(service("web")));
      expect((await world.get(web)).status.warnings).toContainEqual(
        expect.objectContaining({ reason: "OwnershipConflict" }),
      );
      expect(prunedIn(await sync(world, cluster()))).toEqual([]);
      expect(await world.addressOf(web)).toBe(address);
    }),
  );
});

describe("a renamed Service", () => {
  const ipsIn = (world) => world.azure.all().filter(({ id }) => id.includes("/publicIPAddresses/"));
  const label = { "azure-dns-label-name": "shop-web" };

  test(
    "takes its DNS label along in one apply",
    story(async (world) => {
      await sync(world, cluster(), filed("web", label));
      const plan = await post(world, "diff", prune, cluster(), filed("site", label));
      expect(messagesOf(plan, "causes")).toEqual([]);
      await sync(world, cluster(), filed("site", label));
      await world.gone(web);
      expect(ipsIn(world).map(({ properties }) => properties.dnsSettings?.domainNameLabel)).toEqual(["shop-web"]);
    }),
  );

  test.each([
    ["public address", {}, (address) => ({ "azure-load-balancer-ipv4": address })],
    ["public IP, by name", {}, (_, ip) => ({ "azure-pip-name": ip.name })],
    ["address and its DNS label", label, (address) => ({ "azure-load-balancer-ipv4": address })],
    ["private address", INTERNAL, (address) => ({ "azure-load-balancer-ipv4": address })],
    ["address without floating IP", NO_FLOATING_IP, (address) => ({ "azure-load-balancer-ipv4": address })],
  ])(
    "keeps its %s in one apply, and is not said to release it",
    story(async (world, _, annotations, pin) => {
      await sync(world, cluster(), filed("web", annotations));
      const address = await world.addressOf(web);
      const site = filed("site", { ...annotations, ...pin(address, ipsIn(world)[0]) });
      const plan = await post(world, "diff", prune, cluster(), site);
      expect([
        ...messagesOf(plan, "causes"),
        ...messagesOf(plan, "warnings").filter((text) => /release/.test(text)),
      ]).toEqual([]);
      await sync(world, cluster(), site);
      await world.gone(web);
      expect(await world.addressOf(site)).toBe(address);
      await sync(world, cluster());
      await world.gone(site);
      expect(remains(world.azure)).toEqual([]);
    }),
  );

  test(
    "keeps its address although its new spec cannot be served yet",
    story(async (world) => {
      await sync(world, cluster(), web);
      const address = await world.addressOf(web);
      const pinned = { "azure-load-balancer-ipv4": address };
      const families = { ipFamilies: ["IPv4", "IPv6"], ipFamilyPolicy: "RequireDualStack" };
      const blocked = filed("site", { ...pinned, "azure-pip-name-ipv6": "absent" }, families);
      await post(world, "apply", prune, cluster(), blocked);
      await world.reaches(blocked, { status: "False", reason: "PublicIPNotFound" });
      await world.gone(web);
      await pass(10 * minute);
      await sync(world, cluster(), filed("site", pinned));
      expect(await world.addressOf(blocked)).toBe(address);
      await sync(world, cluster());
      await world.gone(blocked);
      expect(remains(world.azure)).toEqual([]);
    }),
  );

  test(
    "is refused if it would take its address to another Cluster, since the address would be released",
    story(async (world) => {
      await sync(world, cluster(), web);
      const pinned = { "azure-load-balancer-ipv4": await world.addressOf(web) };
      const store = cluster({}, { name: "store" });
      const reply = await post(world, "apply", prune, store, filed("web", pinned, { cluster: "store" }));
      expect(messagesOf(reply, "causes")).toContainEqual(expect.stringContaining("an address cannot move"));
      await expectNothingDeleted(world, reply, cluster(), web);
      const plain = await post(world, "apply", prune, store, filed("web", {}, { cluster: "store" }));
      expect(prunedIn(plain)).toContainEqual(expect.objectContaining({ name: "web", parent: "shop", allowed: true }));
    }),
  );

  test(
    "releases the address if it is removed before it was ever served",
    story(async (world) => {
      await sync(world, cluster(), web);
      const annotations = { "azure-load-balancer-ipv4": await world.addressOf(web), "azure-pip-name-ipv6": "absent" };
      await post(world, "apply", prune, cluster(), filed("site", annotations, { ipFamilies: ["IPv4", "IPv6"] }));
      await world.gone(web);
      expect(ipsIn(world)).toHaveLength(1);
      await pass(10 * minute);
      const { entries } = (await world.http("GET", `${pathOf(cluster())}/history`)).body;
      expect(entries).toMatchObject([{ message: expect.stringContaining("the Service default/site asks for it") }]);
      await sync(world, cluster());
      await world.eventually(() => expect(remains(world.azure)).toEqual([]));
    }),
  );
});

describe("a Service without node ports", () => {
  const charted = (name, annotations = {}, spec = {}) => {
    const object = filed(name, annotations, spec);
    return { ...object, spec: { ...object.spec, ports: object.spec.ports.map(({ nodePort, ...port }) => port) } };
  };
  const local = { externalTrafficPolicy: "Local" };

  test(
    "has those of the stored one, which the bridge sent",
    story(async (world) => {
      const facts = { ...local, healthCheckNodePort: 32_000, clusterIP: "10.0.0.9", ipFamilies: ["IPv4"] };
      await world.establish(cluster(), bridged(service("web", NO_FLOATING_IP, facts)));
      const chart = charted("web", NO_FLOATING_IP, local);
      expect((await post(world, "diff", "", chart)).body.results).toMatchObject([
        { allowed: true, changes: [], warnings: [] },
      ]);
      expect((await post(world, "apply", "", chart)).status).toBe(422);
      const removal = await post(world, "diff", "", charted("web", {}, { type: "ClusterIP" }));
      expect(messagesOf(removal, "warnings")).toContainEqual(expect.stringContaining("releases the public address"));
    }),
  );

  test(
    "keeps a stored node port through a new port number, in diff and in apply",
    story(async (world) => {
      await world.establish(cluster(), filed("web", {}, { ports: [{ name: "http", port: 80, nodePort: 31_111 }] }));
      const moved = charted("web", {}, { ports: [{ name: "http", port: 8080 }] });
      expect(JSON.stringify((await post(world, "diff", "", moved)).body)).toContain("31111");
      await world.establish(moved);
      expect((await world.get(web)).spec.ports).toMatchObject([{ port: 8080, nodePort: 31_111 }]);
    }),
  );

  test.each([
    ["by default", {}, {}],
    ["without floating IP", NO_FLOATING_IP, {}],
    ["with local traffic", {}, local],
  ])(
    "is planned with words for them if it is new, %s, and cannot be applied",
    story(async (world, _, annotations, spec) => {
      await world.establish(cluster());
      const objects = [
        charted("web", annotations, { ports: [80, 65_534], ...spec }),
        charted("api", annotations, spec),
      ];
      const { body } = await post(world, "diff", "", ...objects);
      for (const { allowed, changes, warnings } of body.results) {
        expect([allowed, warnings.map(({ reason }) => reason)]).toEqual([true, ["NeedsBridge"]]);
        expect(JSON.stringify(changes)).toContain("(assigned by Kubernetes)");
        expect(JSON.stringify(changes)).not.toMatch(/\b655(2\d|3[0-3])\b/);
      }
      expect(JSON.stringify(body.results[0].changes)).toContain('"to":65534');
      expect((await post(world, "diff", "applyset=shop", ...objects)).body.results[0].allowed).toBe(false);
      expect((await post(world, "apply", "", ...objects)).status).toBe(422);
    }),
  );
});

describe("a history", () => {
  const historyOf = (world, object) => world.http("GET", `${pathOf(object)}/history`);

  test.each([
    [{ preferred_username: "dev@example.com", name: "Developer" }, "dev@example.com"],
    [{ upn: "dev@example.com" }, "dev@example.com"],
    [{ preferred_username: "", name: "Developer" }, "Developer"],
    [{ app_displayname: "shop-pipeline" }, "shop-pipeline"],
    [
      { xms_mirid: "/subscriptions/s/resourcegroups/g/providers/Microsoft.ManagedIdentity/userAssignedIdentities/ci" },
      "ci",
    ],
    [{}, principals.operator],
  ])(
    "names the author of a token with %j",
    story(async (world, claims, who) => {
      await world.http("POST", "/v1/apply", cluster(), tokenOf(principals.operator, claims));
      const [revision] = (await historyOf(world, cluster())).body.revisions;
      expect([revision.who, revision.principalId ?? who]).toEqual([who, principals.operator]);
    }),
  );

  test(
    "keeps a message through an unchanged apply and the bridge's node lists",
    story(async (world) => {
      await post(world, "apply", "message=first", cluster());
      await post(world, "apply", "message=again", cluster());
      await world.setNodes(cluster(), [{ name: "a", address: "10.1.8.9" }]);
      expect((await historyOf(world, cluster())).body.revisions.map(({ message }) => message)).toEqual(["first"]);
    }),
  );

  test(
    "stays readable for 14 days after the object is pruned",
    story(async (world) => {
      await post(world, "apply", `${prune}&message=add`, cluster(), web);
      await post(world, "apply", `${prune}&message=edit`, cluster(), filed("web", {}, { ports: [443] }));
      await post(world, "apply", `${prune}&message=remove`, cluster());
      await world.gone(web);
      skip(13 * day);
      await pass(10 * minute);
      expect((await historyOf(world, web)).body).toMatchObject({
        deletion: { generation: 3, message: "remove" },
        revisions: [
          { generation: 2, message: "edit" },
          { generation: 1, message: "add" },
        ],
      });
      skip(day);
      await pass(10 * minute);
      expect((await historyOf(world, web)).status).toBe(404);
    }),
  );
});
