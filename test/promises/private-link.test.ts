import { groupId, networkId } from "../support/arm.ts";
import { privateEndpoint } from "../support/machines.ts";
import { listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import { addVms, BY_IP, byNic, grant, poolsIn } from "./machines.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import { cluster, INTERNAL, ids, pathOf, service } from "./shop.ts";
import { pass } from "./time.ts";
import { story, sweepEveryMs } from "./world.ts";

const pls = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [`azure-pls-${name}`, value]));
const ports = (port: number) => ({ ports: [{ port, nodePort: 30000 + port }] });
const linked = (settings = {}, name = "db", port = 80, more = {}) =>
  service(name, { ...INTERNAL, ...pls({ create: "true", ...settings }), ...more }, ports(port));
const plain = service("db", INTERNAL, ports(80));
const db = linked();

const linksIn = ({ azure }) => azure.ofType("privateLinkServices");
const statusOf = async (world, manifest = db) => (await world.get(manifest)).status.privateLinkService;
const diff = async (world, manifest, query = "") =>
  (await world.http("POST", `/v1/diff${query}`, listOf(manifest))).body.results[0];
const force = (world, manifest) => world.http("POST", "/v1/apply?force=true", listOf(manifest));

async function connect(world, name: string, options = {}) {
  const { id, body } = privateEndpoint({
    name: `end-${name}`,
    subnetId: ids.subnet,
    serviceId: linksIn(world)[0].id,
    ...options,
  });
  await world.azure.put(id, body);
  return id;
}

const warningsOf = async (world, manifest = db) =>
  ((await world.get(manifest)).status.warnings ?? []).map(({ message }) => message);

async function orphan(world, manifest = db) {
  await world.http("DELETE", `${pathOf(manifest)}?orphan=true`);
  await world.gone(manifest);
}

/** Someone else makes one, in another group, on the internal load balancer's first frontend. */
async function addForeignLink({ azure }) {
  const [{ id: frontendId }] = azure.get(ids.internal).properties.frontendIPConfigurations;
  await azure.edit(ids.network, ({ properties }) => {
    properties.subnets[0].properties.privateLinkServiceNetworkPolicies = "Disabled";
  });
  const id = networkId("masters", "privateLinkServices/theirs");
  const ipConfigurations = [{ name: "nat", properties: { subnet: { id: ids.subnet }, primary: true } }];
  const properties = { loadBalancerFrontendIpConfigurations: [{ id: frontendId }], ipConfigurations };
  await azure.put(id, { location: "westeurope", properties });
  return id;
}

/** A story in which a Cluster with pools by NIC is Ready. */
const withCluster = (tell, spec = {}) =>
  story(async (world, ...row) => {
    grant(world, "nodes", "links");
    const { nodes } = await addVms(world, 2);
    await world.establish(byNic(nodes, spec));
    await tell(Object.assign(world, { nodes }), ...row);
  });

async function staysQuiet(world) {
  const writes = world.azure.recordWrites();
  await pass(2 * sweepEveryMs);
  expect(writes()).toEqual([]);
}

describe("its life", () => {
  test(
    "it is made after its frontend and its subnet's policy, shown, and deleted before that frontend",
    withCluster(async (world) => {
      const requests = world.azure.record();
      const writes = world.azure.recordWrites();
      await world.establish(db);
      expect(writes().filter((write) => /virtualNetworks|privateLink/.test(write))).toEqual([
        "PUT virtualNetworks/shop-vnet/subnets/nodes",
        `PUT privateLinkServices/${linksIn(world)[0].name}`,
      ]);
      expect(world.azure.get(ids.network).properties.subnets[0].properties.networkSecurityGroup).toBeDefined();
      const endpoints = [await connect(world, "a"), await connect(world, "b", { manual: true })];
      const [{ id, properties }] = linksIn(world);
      const connections = ["Approved", "Pending"].map((status, at) => ({ status, privateEndpoint: endpoints[at] }));
      await world.eventually(async () =>
        expect(await statusOf(world)).toMatchObject({ id, alias: properties.alias, connections }),
      );
      await staysQuiet(world);

      const { results } = await world.delete(db);
      expect(results[0].warnings).toContainEqual(
        expect.objectContaining({ message: expect.stringContaining("cuts off 1 approved private endpoint") }),
      );
      await world.gone(db);
      expect([linksIn(world), world.azure.ofType("loadBalancers")]).toEqual([[], []]);
      expect(requests().filter(({ status }) => status === 400)).toEqual([]);
    }),
  );

  test(
    "edits are made in place, and drift is repaired",
    withCluster(async (world) => {
      await world.establish(db);
      const { alias } = await statusOf(world);
      const subscription = groupId("shop").split("/")[2];
      const settings = {
        "ip-configuration-ip-address-count": "3",
        "ip-configuration-ip-address": "10.1.9.9",
        fqdns: "db.example.com",
        "proxy-protocol": "true",
        visibility: subscription,
        "auto-approval": subscription,
      };
      const { changes } = await diff(world, linked(settings));
      expect(changes[0].fields.map(({ path }) => path)).toEqual([
        "ipConfigurations",
        "fqdns",
        "enableProxyProtocol",
        "visibility",
        "autoApproval",
      ]);
      await world.establish(linked(settings));
      const wanted = {
        alias,
        enableProxyProtocol: true,
        fqdns: ["db.example.com"],
        visibility: { subscriptions: [subscription] },
      };
      expect(linksIn(world)[0].properties).toMatchObject({ ...wanted, ipConfigurations: [{}, {}, {}] });
      await staysQuiet(world);

      await world.azure.edit(linksIn(world)[0].id, ({ properties }) => {
        properties.visibility.subscriptions = ["*"];
      });
      await world.eventually(() => expect(linksIn(world)[0].properties).toMatchObject(wanted));
      await world.idle();
      await world.azure.delete(linksIn(world)[0].id);
      await world.eventually(async () =>
        expect((await statusOf(world)).alias).toBe(linksIn(world)[0].properties.alias),
      );
    }),
  );

  test.each([
    ["removes its tags", (link) => Object.assign(link, { tags: {} }), { status: "True" }],
    [
      "adds a NAT address",
      (link) => link.properties.ipConfigurations.push({ name: "more", properties: { subnet: { id: ids.subnet } } }),
      { status: "False", reason: "Immutable" },
    ],
  ])(
    "its visibility is repaired even if someone also %s",
    withCluster(async (world, _, change, ready) => {
      await world.establish(db);
      await world.azure.edit(linksIn(world)[0].id, (link) => {
        link.properties.visibility.subscriptions = ["*"];
        change(link);
      });
      await pass(2 * sweepEveryMs);
      await world.reaches(db, ready);
      expect(linksIn(world)).toMatchObject([
        { tags: { "k8s-azure-owner-service": "default/db" }, properties: { visibility: { subscriptions: [] } } },
      ]);
      await staysQuiet(world);
    }),
  );

  test(
    "a failed one is written again, and every PUT has a precondition",
    withCluster(async (world) => {
      const conditions = [];
      world.azure.intercept = ({ method, path, headers }, go) => {
        if (method === "PUT" && /privateLinkServices|subnets/.test(path))
          conditions.push(headers["if-match"] ?? headers["if-none-match"]);
        return go();
      };
      world.azure.fault("PUT", "privateLinkServices", { type: "failOperation", message: "no luck" }, { times: 1 });
      await world.establish(db);
      expect(linksIn(world)[0].properties.provisioningState).toBe("Succeeded");
      expect(conditions).toEqual([expect.stringMatching(/^W/), "*", expect.stringMatching(/^W/)]);
    }),
  );

  test(
    "it goes to the Cluster's group for private link, and stays where it is when that changes",
    withCluster(
      async (world) => {
        world.azure.grant(groupId("masters"), ["links"]);
        await world.establish(db);
        const { id } = await statusOf(world);
        expect(id).toContain("/resourceGroups/masters/");
        await world.establish(byNic(world.nodes));
        await staysQuiet(world);
        expect(await statusOf(world)).toMatchObject({ id });
        expect(await warningsOf(world)).toEqual([expect.stringContaining("stays in the group masters, not shop")]);

        await world.establish(linked({ "resource-group": "shop" }));
        expect(linksIn(world)).toMatchObject([{ id: expect.stringContaining("/resourceGroups/shop/") }]);
        expect(await warningsOf(world)).toEqual([]);
        await world.delete(db);
        await world.gone(db);
        expect(linksIn(world)).toEqual([]);
      },
      { privateLinkServiceResourceGroup: "masters" },
    ),
  );

  test.each([
    ["a new name", linked({ name: "second" }), "second"],
    [
      "a new frontend",
      linked({ name: "first" }, "db", 80, {
        "azure-load-balancer-internal-subnet": "nodes",
        "azure-load-balancer-ipv4": "10.1.9.1",
      }),
      "first",
    ],
  ])(
    "%s is followed",
    withCluster(async (world, _, edited, name) => {
      await world.establish(linked({ name: "first" }));
      await world.establish(edited);
      const frontends = world.azure.get(ids.internal).properties.frontendIPConfigurations.map(({ id }) => ({ id }));
      expect(linksIn(world)).toMatchObject([{ name, properties: { loadBalancerFrontendIpConfigurations: frontends } }]);
    }),
  );
});

test(
  "a subnet that the write of its policy left Failed is written again",
  withCluster(async (world) => {
    const fault = world.azure.fault("PUT", "subnets/nodes$", { type: "failOperation", message: "no luck" });
    await world.apply(db);
    await world.eventually(() => expect(fault.hits()).toBe(1));
    fault.clear();
    const writes = world.azure.recordWrites();
    await world.ready(db);
    expect(linksIn(world)).toHaveLength(1);
    expect(writes()).not.toContain("PUT virtualNetworks/shop-vnet");
  }),
);

test.each([
  ["stops asking for a private link service", plain],
  ["is deleted", undefined],
])(
  "a subnet that the write of its policy left Failed is written again although the Service %s",
  withCluster(async (world, _, edited) => {
    const fault = world.azure.fault("PUT", "subnets/nodes$", { type: "failOperation", message: "no luck" });
    await world.apply(db);
    await world.eventually(() => expect(fault.hits()).toBe(1));
    await (edited ? world.apply(edited) : world.http("DELETE", pathOf(db)));
    fault.clear();
    await (edited ? world.ready(edited) : world.gone(db));
    expect(world.azure.get(ids.network).properties.subnets[0].properties.provisioningState).toBe("Succeeded");
    expect(linksIn(world)).toEqual([]);
  }),
);

test.each([
  ["suspended", (world) => world.post(db, "suspend", { reason: "an incident" })],
  ["orphaned", orphan],
])(
  "the Cluster repairs a subnet that the write of its policy left Failed once the Service is %s",
  withCluster(async (world, _, stopManaging) => {
    const fault = world.azure.fault("PUT", "subnets/nodes$", { type: "failOperation", message: "no luck" });
    const subnetState = () => world.azure.get(ids.network).properties.subnets[0].properties.provisioningState;
    await world.apply(db);
    await world.eventually(() => expect(fault.hits()).toBe(1));
    await stopManaging(world);
    await pass(60_000);
    expect(subnetState()).not.toBe("Succeeded");
    fault.clear();
    await world.eventually(() => expect(subnetState()).toBe("Succeeded"));
    await world.ready(cluster());
    expect(linksIn(world)).toEqual([]);
    await staysQuiet(world);
  }),
);

describe("approved connections", () => {
  const clusterIp = { ...plain, spec: { ...plain.spec, type: "ClusterIP" } };

  test.each([
    ["the annotation goes", plain],
    ["it is renamed", linked({ name: "other" })],
    ["the Service becomes public", service("db", {}, ports(80))],
    ["the Service gets another type", clusterIp],
  ])(
    "keep it when %s, until that is forced",
    withCluster(async (world, _, edited) => {
      await world.establish(db);
      for (const name of ["a", "b"]) await connect(world, name);
      const [{ id }] = linksIn(world);
      const message = expect.stringContaining("cuts off 2 approved private endpoints");
      expect((await diff(world, edited)).causes).toMatchObject([{ reason: "PrivateLinkInUse", message }]);
      expect((await diff(world, edited, "?force=true")).warnings).toContainEqual(expect.objectContaining({ message }));

      await world.apply(edited);
      await world.reaches(db, { status: "False", reason: "PrivateLinkInUse" });
      await staysQuiet(world);
      expect((await statusOf(world)).connections).toHaveLength(2);

      await force(world, edited);
      await world.ready(db);
      expect(world.azure.get(id)).toBeUndefined();
    }),
  );

  test(
    "one that is only pending does not keep it",
    withCluster(async (world) => {
      await world.establish(db);
      await connect(world, "a", { manual: true });
      await world.establish(plain);
      expect([linksIn(world), await statusOf(world)]).toEqual([[], undefined]);
    }),
  );

  test(
    "the Cluster cannot move to pools by IP address beside it, even by force",
    withCluster(async (world) => {
      await world.establish(db);
      const writes = world.azure.recordWrites();
      await force(world, byNic(world.nodes, BY_IP));
      await world.reaches(cluster(), { status: "False", reason: "PoolMoveUnsafe" });
      await pass(sweepEveryMs);
      expect(writes()).toEqual([]);
    }),
  );
});

describe("sharing", () => {
  const at = { "azure-load-balancer-ipv4": "10.1.9.1" };
  const first = linked({ visibility: "*" }, "db", 80, at);

  test(
    "Services on one address share one, and the last to leave removes it",
    withCluster(async (world) => {
      const second = linked({}, "cache", 81, at);
      await world.establish(second, first);
      expect(linksIn(world)).toMatchObject([{ properties: { visibility: { subscriptions: ["*"] } } }]);
      expect(await statusOf(world, second)).toEqual(await statusOf(world));
      await connect(world, "a");
      await world.delete(first);
      await world.gone(first);
      await staysQuiet(world);
      expect(linksIn(world)).toMatchObject([
        { properties: { privateEndpointConnections: [{}], visibility: { subscriptions: ["*"] } } },
      ]);
      expect(await warningsOf(world, second)).toEqual([expect.stringContaining("leaves its visibility as set")]);
      await world.delete(second);
      await world.gone(second);
      expect(linksIn(world)).toEqual([]);
    }),
  );

  test.each([
    [{ "ip-configuration-ip-address": "10.9.9.9" }, "AddressUnavailable"],
    [{ "ip-configuration-ip-address": "10.1.9.9" }, "Immutable"],
  ])(
    "the owner's edit to %j is %s, and holds up no Service that shares it",
    withCluster(async (world, settings, reason) => {
      const second = linked({}, "cache", 81, at);
      await world.establish(first, second);
      const states = world.follow(second);
      await world.apply(linked({ visibility: "*", ...settings }, "db", 80, at));
      await world.reaches(db, { status: "False", reason });
      await staysQuiet(world);
      await world.establish(linked({}, "cache", 82, at));
      expect(states.map(({ status }) => status.conditions[0].status)).not.toContain("False");
    }),
  );

  test(
    "it outlives a Service that shares it with an owner that Trimtab does not manage",
    withCluster(async (world) => {
      const second = linked({}, "cache", 81, at);
      await world.establish(first, second);
      await connect(world, "a");
      await orphan(world, first);
      await world.delete(second);
      await world.gone(second);
      await staysQuiet(world);
      expect(linksIn(world)).toMatchObject([{ properties: { privateEndpointConnections: [{}] } }]);
    }),
  );

  test.each([
    ["other settings on the same address", linked({ fqdns: "a.example.com" }, "cache", 81, at)],
    ["the same name on another address", linked({ name: "taken" }, "cache", 81)],
  ])(
    "a Service with %s is blocked, and changes nothing",
    withCluster(async (world, _, second) => {
      await world.establish(linked({ name: "taken" }, "db", 80, at));
      const writes = world.azure.recordWrites();
      await world.apply(second);
      await world.reaches(second, { status: "False", reason: "PrivateLinkConflict" });
      expect(writes()).toEqual([]);
    }),
  );
});

describe("what Azure would refuse", () => {
  test.each([
    [{ "ip-configuration-subnet": "missing" }, "SubnetNotFound"],
    [{ "ip-configuration-ip-address": "10.9.9.9" }, "AddressUnavailable"],
    [{ "ip-configuration-ip-address": "10.1.0.4" }, "AddressUnavailable"],
    [{ "resource-group": "missing" }, "ResourceGroupNotFound"],
  ])(
    "%j is %s before any write",
    withCluster(async (world, settings, reason) => {
      const writes = world.azure.recordWrites();
      await world.apply(linked(settings));
      await world.reaches(db, { status: "False", reason });
      expect(writes()).toEqual([]);
    }),
  );

  test.each([
    ["10.1.9.1", "the frontend"],
    ["10.1.9.2", "the private link service"],
  ])(
    "the NAT address %s is in use by %s of another Service",
    withCluster(async (world, address, holder) => {
      const at = { "azure-load-balancer-ipv4": "10.1.9.1" };
      await world.establish(linked({ "ip-configuration-ip-address": "10.1.9.2" }, "cache", 81, at));
      const writes = world.azure.recordWrites();
      await world.apply(linked({ "ip-configuration-ip-address": address }));
      const { status } = await world.reaches(db, { status: "False", reason: "AddressUnavailable" });
      expect([status.causes[0].message, writes()]).toEqual([expect.stringContaining(holder), []]);
    }),
  );

  test(
    "it is not deleted for a move to a missing group, and moves once that exists",
    withCluster(async (world) => {
      await world.establish(db);
      const writes = world.azure.recordWrites();
      await world.apply(linked({ "resource-group": "later" }));
      await pass(2 * sweepEveryMs);
      await world.reaches(db, { status: "False", reason: "ResourceGroupNotFound" });
      expect(writes()).toEqual([]);
      await world.azure.put(groupId("later"), { location: "westeurope" });
      world.azure.grant(groupId("later"), ["links"]);
      await world.ready(db);
      expect(linksIn(world)).toMatchObject([{ id: expect.stringContaining("/resourceGroups/later/") }]);
    }),
  );

  test(
    "someone else's on its frontend is found in whatever group",
    withCluster(async (world) => {
      await world.establish(plain);
      await addForeignLink(world);
      const writes = world.azure.recordWrites();
      await world.apply(db);
      await world.reaches(db, { status: "False", reason: "NotOwned" });
      expect(writes()).toEqual([]);
    }),
  );

  test(
    "a group that Trimtab may not read does not stop one from being made elsewhere",
    withCluster(async (world) => {
      await world.establish(plain);
      await addForeignLink(world);
      world.azure.fault("GET", "resourceGroups/masters", refusal(403, "AuthorizationFailed"));
      await world.establish(linked({}, "cache", 81));
    }),
  );

  test(
    "a ninth waits until there is room",
    withCluster(async (world) => {
      const all = Array.from({ length: 9 }, (_, index) => linked({}, `s${index}`, 81 + index));
      const requests = world.azure.record();
      await world.establish(...all.slice(0, 7));
      await world.apply(all[7], all[8]);
      await world.ready(all[7]);
      await world.reaches(all[8], { status: "False", reason: "LimitReached" });
      await world.delete(all[0]);
      await world.ready(all[8]);
      expect([linksIn(world).length, requests().filter(({ status }) => status === 400)]).toEqual([8, []]);
    }),
  );

  test(
    "fewer NAT addresses are refused with the way out, and it stays the Service's",
    withCluster(async (world) => {
      await world.establish(linked({ "ip-configuration-ip-address-count": "2" }));
      await world.apply(db);
      const { status } = await world.reaches(db, { status: "False", reason: "Immutable" });
      expect(status.causes).toMatchObject([
        { field: expect.stringContaining("address-count"), message: expect.stringContaining("cannot remove") },
      ]);
      await world.delete(db);
      await world.gone(db);
      expect(linksIn(world)).toEqual([]);
    }),
  );

  test(
    "if Azure does refuse it, the Service keeps its address and says why",
    withCluster(async (world) => {
      const fault = world.azure.fault("PUT", "privateLinkServices", refusal(400, "QuotaExceeded"));
      await world.apply(db);
      await world.reaches(db, { status: "False", reason: "AzureRefused" });
      expect(send(world, { from: sources.neighbour, to: await world.addressOf(db) }).fate).toBe("delivered");
      fault.clear();
      await world.ready(db);
      expect(linksIn(world)).toHaveLength(1);
    }),
  );

  test(
    "without the role the status names the right and the setting",
    story(async (world) => {
      grant(world, "nodes");
      await world.apply(byNic((await addVms(world, 1)).nodes), db);
      const { status } = await world.reaches(db, { status: "False", reason: "AzureRefused" });
      expect(status.causes[0].message).toMatch(/subnets\/write.*TRIMTAB_PRIVATE_LINK/);
    }),
  );
});

describe("with pools by IP address", () => {
  test(
    "the Service is served with a warning, and gets its private link service when the Cluster changes",
    story(async (world) => {
      grant(world, "nodes", "links");
      const { nodes } = await addVms(world, 2);
      const faulty = linked({ "ip-configuration-ip-address-count": "9" }, "faulty", 81);
      await world.establish(cluster({ nodes }), db, faulty);
      expect((await world.get(db)).status.warnings).toMatchObject([
        { message: expect.stringContaining("loadBalancerBackendPoolConfigurationType") },
      ]);
      expect(linksIn(world)).toEqual([]);

      const open = [{ to: await world.addressOf(db) }, { to: await world.addressOf(faulty), port: 81 }];
      const breaches = watchTraffic(world, { open: open.map((packet) => ({ ...packet, from: sources.neighbour })) });
      const requests = world.azure.record();
      await world.establish(byNic(nodes));
      await world.reaches(faulty, { status: "False", reason: "Invalid" });
      expect([poolsIn(world, ids.internal), linksIn(world).length, breaches()]).toEqual([{ "shop-nic": 2 }, 1, []]);
      expect(requests().filter(({ status }) => status === 400)).toEqual([]);
    }),
  );
});

describe("one that exists", () => {
  async function leaveBehind(world) {
    await world.establish(linked({ visibility: "*" }));
    await connect(world, "a");
    await orphan(world);
  }
  const adopt = (world) => world.http("POST", "/v1/apply?adopt=true", listOf(linked({ visibility: "*" })));

  test(
    "with the cluster's tag is adopted with no write, and then goes with its Service",
    withCluster(async (world) => {
      await leaveBehind(world);
      const writes = world.azure.recordWrites();
      await adopt(world);
      await world.ready(db);
      expect([writes(), (await statusOf(world)).connections.length]).toEqual([[], 1]);
      await world.delete(db);
      await world.gone(db);
      expect(linksIn(world)).toEqual([]);
    }),
  );

  test(
    "with other settings is adopted only by force",
    withCluster(async (world) => {
      await leaveBehind(world);
      const writes = world.azure.recordWrites();
      await world.http("POST", "/v1/apply?adopt=true", listOf(db));
      const { status } = await world.reaches(db, { status: "False", reason: "AdoptionWouldChange" });
      expect([status.causes[0].message, writes()]).toEqual([expect.stringContaining("visibility"), []]);
      await world.http("POST", "/v1/apply?adopt=true&force=true", listOf(db));
      await world.ready(db);
      expect(linksIn(world)[0].properties.visibility.subscriptions).toEqual([]);
    }),
  );

  test(
    "without that tag is someone else's",
    withCluster(async (world) => {
      await leaveBehind(world);
      await world.azure.edit(linksIn(world)[0].id, (link) => Object.assign(link, { tags: {} }));
      const writes = world.azure.recordWrites();
      await adopt(world);
      await world.reaches(db, { status: "False", reason: "NotOwned" });
      expect(writes()).toEqual([]);
    }),
  );

  test(
    "is found by the audit, in whatever group, as the reason why the rules cannot move to a pool by IP address",
    withCluster(async (world) => {
      await world.establish(plain);
      const id = await addForeignLink(world);
      const { body } = await world.http("POST", "/v1/audit", listOf(cluster({ nodes: world.nodes }), plain));
      expect(body).toMatchObject({ poolMoveHazard: expect.stringContaining(id), nicPools: { canKeep: true } });
    }),
  );
});
