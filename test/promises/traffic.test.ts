// Never more open than asked, and no needless outage: both are judged after every single ARM write.
import { uidOf } from "../support/services.ts";
import { operationMs, refusal } from "./azure.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import {
  addressesOf,
  cluster,
  DENY_ALL,
  INTERNAL,
  ids,
  leftoversOf,
  NO_FLOATING_IP,
  nodes,
  remains,
  service,
  usersIp,
} from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const { internet, office, partner, neighbour } = sources;
const [officeRange, partnerRange] = ["198.51.100.0/24", "192.0.2.0/24"];
const only = (...loadBalancerSourceRanges) => ({ loadBalancerSourceRanges });

const web = service("web");
const direct = service("direct", NO_FLOATING_IP);
const insider = "10.1.32.7";
const vault = service(
  "vault",
  { ...INTERNAL, ...NO_FLOATING_IP, ...DENY_ALL },
  { ports: [8200], ...only("10.1.32.0/24") },
);

function reachesOnly(world: World, packet, live) {
  return world.eventually(() => expect(send(world, packet).reached.sort()).toEqual(addressesOf(live)));
}

describe("the pool follows the live nodes", () => {
  async function withRefusedTag(world: World) {
    await world.establish(cluster(), web);
    const policy = refusal(400, "RequestDisallowedByPolicy");
    for (const method of ["PUT", "PATCH"]) world.azure.fault(method, "", policy, { bodyPattern: "banned" });
    await world.apply(cluster({ tags: { team: "banned" } }));
    await world.reaches(cluster(), { status: "False", reason: "AzureRefused" });
    return world.addressOf(web);
  }

  test(
    "while Azure refuses a tag of the Cluster",
    story(async (world) => {
      const to = await withRefusedTag(world);
      const breaches = watchTraffic(world, { open: [{ to }] });
      await world.setNodes(cluster(), nodes(7));
      await reachesOnly(world, { to }, nodes(7));
      const departures = [];
      world.azure.afterEveryWrite(() => departures.push(...send(world, { to }).reached));
      await pass(30 * minute);
      expect(departures.filter((address) => !addressesOf(nodes(7)).includes(address))).toEqual([]);
      expect(send(world, { to }).reached.sort()).toEqual(addressesOf(nodes(7)));
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "for a Service that is applied while Azure refuses a tag of the Cluster",
    story(async (world) => {
      await withRefusedTag(world);
      await world.setNodes(cluster(), nodes(7));
      const orders = service("orders", INTERNAL);
      await world.apply(orders);
      await world.ready(orders);
      await pass(30 * minute);
      const { reached } = send(world, { from: neighbour, to: await world.addressOf(orders) });
      expect(reached.sort()).toEqual(addressesOf(nodes(7)));
    }),
  );

  test(
    "for a Service whose own edit Azure refuses",
    story(async (world) => {
      await world.establish(cluster(), direct);
      const to = await world.addressOf(direct);
      const breaches = watchTraffic(world, { open: [{ to }] });
      const bodyPattern = '"frontendPort":666';
      world.azure.fault("PUT", "/loadBalancers/", refusal(400, "RequestDisallowedByPolicy"), { bodyPattern });
      await world.apply(service("direct", NO_FLOATING_IP, { ports: [80, 666] }));
      await world.reaches(direct, { status: "False", reason: "AzureRefused" });
      await world.setNodes(cluster(), nodes(7));
      await reachesOnly(world, { to }, nodes(7));
      expect(breaches()).toEqual([]);
    }),
  );
});

describe.each([
  ["the security group answers 500 twice", "/networkSecurityGroups/"],
  ["the pool answers 500 twice", "/loadBalancers/"],
])("without floating IP, when the nodes are replaced and %s", (_, failing) => {
  async function replaceNodes(world: World, packet) {
    const fault = world.azure.fault("PUT", failing, refusal(500, "InternalServerError"), { times: 2 });
    await world.setNodes(cluster(), nodes(7));
    await reachesOnly(world, packet, nodes(7));
    await world.idle();
    expect(fault.hits()).toBe(2);
  }

  test(
    "a public Service is never cut off",
    story(async (world) => {
      await world.establish(cluster(), direct);
      const packet = { to: await world.addressOf(direct) };
      const breaches = watchTraffic(world, { open: [packet] });
      await replaceNodes(world, packet);
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "an internal Service with deny-all is never open",
    story(async (world) => {
      await world.establish(cluster(), vault);
      const packet = { from: insider, to: await world.addressOf(vault), port: 8200 };
      const breaches = watchTraffic(world, { open: [packet], closed: [{ service: vault, from: neighbour }] });
      await replaceNodes(world, packet);
      expect(breaches()).toEqual([]);
    }),
  );
});

describe("a Service with source ranges is never open to others", () => {
  const on = (ip: string, name: string, spec = {}) =>
    service(name, { "azure-pip-name": ip }, { ports: [443], ...spec });

  test(
    "when it swaps public IPs with an open Service on the same port",
    story(async (world) => {
      const [left, right] = [await usersIp(world.azure, "left"), await usersIp(world.azure, "right")];
      const admin = on("right", "admin", only(officeRange));
      await world.establish(cluster(), on("left", "web"), admin);
      const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
      await world.establish(on("right", "web"), on("left", "admin", only(officeRange)));
      expect(breaches()).toEqual([]);
      expect(send(world, { to: right, port: 443 }).fate).toBe("delivered");
      expect(send(world, { from: office, to: left, port: 443 }).fate).toBe("delivered");
    }),
  );

  test(
    "when such a swap follows a lost reply to the load balancer's creation, and a stale 404 of it",
    story(async (world) => {
      const { azure } = world;
      const [, right] = [await usersIp(azure, "left"), await usersIp(azure, "right")];
      const swapped = [on("right", "web"), on("left", "admin", only(officeRange))];
      await world.establish(cluster());
      let stage = "creating";
      azure.intercept = async ({ method, path }, serve) => {
        const isBalancer = path.endsWith("/loadBalancers/shop");
        if (isBalancer && method === "GET" && stage === "stale") {
          stage = "over";
          return { status: 404, body: { error: { code: "ResourceNotFound", message: "Not found." } } };
        }
        const reply = await serve();
        if (!isBalancer || method !== "PUT" || stage !== "creating") return reply;
        await world.apply(...swapped);
        await pass(2 * operationMs);
        stage = "stale";
        return { dropped: true };
      };
      await world.apply(on("left", "web"), on("right", "admin", only(officeRange)));
      const breaches = watchTraffic(world, { closed: [{ service: swapped[1], from: internet }] });
      await world.eventually(() => expect(stage).toBe("over"));
      await world.ready(...swapped);
      expect(breaches()).toEqual([]);
      expect(send(world, { to: right, port: 443 }).fate).toBe("delivered");
    }),
  );

  test.each([
    ["public IPs", on("right", "web"), on("left", "admin", only(officeRange))],
    ["its port", on("right", "web"), on("right", "admin", { ports: [8443], ...only(officeRange) })],
  ])(
    "when it is suspended, and an edit that would give %s to an open Service waits",
    story(async (world, _, ...edits) => {
      const [left] = [await usersIp(world.azure, "left"), await usersIp(world.azure, "right")];
      const admin = on("right", "admin", only(officeRange));
      await world.establish(cluster(), on("left", "web"), admin);
      await world.post(admin, "suspend", { reason: "incident" });
      const closed = [{ service: admin, from: internet }];
      const breaches = watchTraffic(world, { closed });
      await world.apply(...edits);
      await pass(10 * minute);
      expect(breaches()).toEqual([]);
      expect(await world.condition(edits[0])).toMatchObject({ status: "False", reason: "PortConflict" });
      expect(send(world, { to: left, port: 443 }).fate).toBe("delivered");

      await world.post(admin, "resume", {});
      await world.ready(...edits);
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "when it swaps ports with an open Service on the same address",
    story(async (world) => {
      const to = await usersIp(world.azure, "shared");
      const admin = on("shared", "admin", { ports: [8443], ...only(officeRange) });
      await world.establish(cluster(), on("shared", "web"), admin);
      const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
      await world.establish(on("shared", "web", { ports: [8443] }), on("shared", "admin", only(officeRange)));
      expect(breaches()).toEqual([]);
      expect(send(world, { to, port: 8443 }).fate).toBe("delivered");
      expect(send(world, { from: office, to, port: 443 }).fate).toBe("delivered");
    }),
  );

  test(
    "when it takes the address of an open Service that is being deleted",
    story(async (world) => {
      const to = await usersIp(world.azure, "shared");
      const admin = on("shared", "admin", only(officeRange));
      await world.establish(cluster(), on("shared", "web"));
      const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
      await world.delete(web);
      await world.establish(admin);
      expect(breaches()).toEqual([]);
      expect(send(world, { from: office, to, port: 443 }).fate).toBe("delivered");
    }),
  );

  test(
    "when it is new and internal, and the security group is slower than the load balancer",
    story(async (world) => {
      await world.establish(cluster(), service("orders", INTERNAL));
      const guarded = service("guarded", { ...INTERNAL, ...DENY_ALL }, only("10.1.32.0/24"));
      const breaches = watchTraffic(world, { closed: [{ service: guarded, from: neighbour }] });
      world.azure.fault("PUT", "/networkSecurityGroups/", refusal(500, "InternalServerError"), { times: 2 });
      await world.establish(guarded);
      expect(breaches()).toEqual([]);
      expect(send(world, { from: insider, to: await world.addressOf(guarded) }).fate).toBe("delivered");
    }),
  );

  const publicly = service("admin", DENY_ALL, only(officeRange));
  const internally = service("admin", { ...INTERNAL, ...DENY_ALL }, only("10.1.32.0/24"));
  test.each([
    ["from a public address to an internal one", publicly, internally, insider],
    ["from an internal address to a public one", internally, publicly, office],
  ])(
    "when it moves %s",
    story(async (world, _, before, after, allowed) => {
      await world.establish(cluster(), before, web);
      const breaches = watchTraffic(world, {
        open: [{ to: await world.addressOf(web) }],
        closed: [internet, neighbour].map((from) => ({ service: before, from })),
      });
      await world.establish(after);
      expect(breaches()).toEqual([]);
      expect(send(world, { from: allowed, to: await world.addressOf(after) }).fate).toBe("delivered");
    }),
  );

  test(
    "when it has no floating IP, and leaves a load balancer whose pool still holds former nodes",
    story(async (world) => {
      const moved = service("vault", { ...NO_FLOATING_IP, ...DENY_ALL }, { ports: [8200], ...only(officeRange) });
      await world.establish(cluster(), vault, web);
      const breaches = watchTraffic(world, { closed: [{ service: vault, from: neighbour }] });
      world.azure.fault("PUT", "/loadBalancers/shop-internal", refusal(500, "InternalServerError"), { times: 4 });
      await world.establish(cluster({ nodes: nodes(5) }), moved);
      expect(breaches()).toEqual([]);
      expect(send(world, { from: office, to: await world.addressOf(moved), port: 8200 }).fate).toBe("delivered");
    }),
  );
});

describe.each([
  ["with floating IP", {}],
  ["without floating IP", NO_FLOATING_IP],
])("%s, one edit of both source ranges and ports", (_, annotations) => {
  const wide = service("admin", annotations, { ports: [443, 80], ...only(officeRange, partnerRange) });
  const narrow = service("admin", annotations, { ports: [443, 8443], ...only(officeRange) });

  test.each([
    ["tightens", wide, narrow, "denied"],
    ["loosens", narrow, wide, "delivered"],
  ])(
    "%s them with no gap, and lets in nothing that neither spec does",
    story(async (world, _, before, after, partnersFate) => {
      await world.establish(cluster(), before);
      const to = await world.addressOf(before);
      const breaches = watchTraffic(world, {
        open: [{ from: office, to, port: 443 }],
        closed: [
          { service: before, from: internet },
          { service: before, from: partner, port: 8443 },
        ],
      });
      await world.establish(after);
      expect(breaches()).toEqual([]);
      expect(send(world, { from: partner, to, port: 443 }).fate).toBe(partnersFate);
      expect(send(world, { from: office, to, port: after.spec.ports[1].port }).fate).toBe("delivered");
    }),
  );
});

describe("a request to a Cluster that only reports drift lands whole", () => {
  const reporting = (spec = {}) => cluster(spec, { annotations: { "trimtab/drift": "report" } });

  test(
    "with new nodes and disableOutboundSNAT",
    story(async (world) => {
      await world.establish(reporting(), web, direct);
      const packets = [{ to: await world.addressOf(web) }, { to: await world.addressOf(direct) }];
      const breaches = watchTraffic(world, { open: packets });
      await world.establish(reporting({ nodes: nodes(7), disableOutboundSNAT: true }));
      const rules = world.azure.get(ids.public).properties.loadBalancingRules;
      expect(rules.map(({ properties }) => properties.disableOutboundSnat)).toEqual([true, true]);
      for (const packet of packets) expect(send(world, packet).reached.sort()).toEqual(addressesOf(nodes(7)));
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "when it takes back an edit that had not finished",
    story(async (world) => {
      await world.establish(cluster(), web);
      const isDisabled = () =>
        world.azure.get(ids.public).properties.loadBalancingRules[0].properties.disableOutboundSnat;
      await world.apply(cluster({ disableOutboundSNAT: true }));
      await world.eventually(() => expect(isDisabled()).toBe(true));
      await world.establish(reporting());
      expect(isDisabled()).toBe(false);
    }),
  );

  test(
    "with the bridge's node list, and opens no Service",
    story(async (world) => {
      await world.establish(reporting(), vault);
      const packet = { from: insider, to: await world.addressOf(vault), port: 8200 };
      const breaches = watchTraffic(world, { open: [packet], closed: [{ service: vault, from: neighbour }] });
      await world.setNodes(cluster(), nodes(7));
      await reachesOnly(world, packet, nodes(7));
      await world.idle();
      expect(breaches()).toEqual([]);
    }),
  );
});

describe("a suspended Service", () => {
  test(
    "keeps its traffic when the nodes are replaced",
    story(async (world) => {
      await world.establish(cluster(), direct);
      const packet = { to: await world.addressOf(direct) };
      await world.post(direct, "suspend", { reason: "incident" });
      const breaches = watchTraffic(world, { open: [packet] });
      await world.setNodes(cluster(), nodes(7));
      await pass(10 * operationMs);
      expect(breaches()).toEqual([]);
      expect(send(world, packet).reached).toEqual(expect.arrayContaining(addressesOf(nodes(7))));
    }),
  );

  test(
    "stays closed to others when nodes are added, and does not take up an edit that waits",
    story(async (world) => {
      await world.establish(cluster(), vault);
      const packet = { from: insider, to: await world.addressOf(vault), port: 8200 };
      await world.post(vault, "suspend", { reason: "incident" });
      const breaches = watchTraffic(world, { open: [packet], closed: [{ service: vault, from: neighbour }] });
      await world.apply({ ...vault, spec: { ...vault.spec, ...only("10.1.0.0/16") } });
      await world.setNodes(cluster(), nodes(4, 5));
      await pass(10 * operationMs);
      expect(breaches()).toEqual([]);
    }),
  );
});

describe("when a lock keeps the old address from being deleted, the new state serves and the old is a leftover", () => {
  const lock = ({ azure }: World, pathPattern: string) =>
    azure.fault("DELETE", pathPattern, refusal(409, "ScopeLocked"));

  const label = { "azure-dns-label-name": "shop-web" };

  test.each([
    ["has a new uid", service("web", label, { uid: uidOf("again") }), []],
    ["takes the place of a deleted one", service("shop", label), [web]],
  ])(
    "and its DNS label still moves to a Service that %s",
    story(async (world, _, successor, deleted) => {
      const labels = () =>
        world.azure.ofType("publicIPAddresses").map(({ properties }) => properties.dnsSettings?.domainNameLabel);
      await world.establish(cluster(), service("web", label));
      const [old] = world.azure.ofType("publicIPAddresses");
      const locked = lock(world, "/publicIPAddresses/");
      for (const object of deleted) await world.delete(object);
      await world.establish(successor);
      expect(labels()).toEqual([undefined, "shop-web"]);
      expect(world.azure.get(old.id).tags).toEqual(old.tags);

      locked.clear();
      await world.eventually(() => expect(labels()).toEqual(["shop-web"]));
    }),
  );

  test(
    "and the status says so if the lock keeps its DNS label from moving too",
    story(async (world) => {
      const again = service("web", label, { uid: uidOf("again") });
      await world.establish(cluster(), service("web", label));
      const [{ name }] = world.azure.ofType("publicIPAddresses");
      const locks = ["DELETE", "PUT"].map((method) =>
        world.azure.fault(method, `/publicIPAddresses/${name}`, refusal(409, "ScopeLocked")),
      );
      await world.apply(again);
      await world.reaches(again, { status: "False", reason: "AzureRefused" });
      expect(send(world, { from: internet, to: await world.addressOf(again) }).fate).toBe("delivered");
      for (const locked of locks) locked.clear();
      await world.reaches(again, { status: "True" }, 90 * minute);
    }),
  );

  test.each([
    ["after a new uid", service("web", {}, { uid: uidOf("again") }), internet],
    ["after new IP tags", service("web", { "azure-pip-ip-tags": "RoutingPreference=Internet" }), internet],
    ["after a move to an internal address", service("web", INTERNAL), neighbour],
  ])(
    "%s",
    story(async (world, _, edited, from) => {
      const { azure } = world;
      await world.establish(cluster(), web);
      const [old] = azure.ofType("publicIPAddresses");
      const locked = lock(world, "/publicIPAddresses/");
      await world.apply(edited);
      await world.eventually(() => expect(locked.hits()).toBeGreaterThan(0));
      await pass(10 * operationMs);

      const to = await world.addressOf(edited);
      expect(to).not.toBe(old.properties.ipAddress);
      expect(send(world, { from, to }).fate).toBe("delivered");
      expect(await world.condition(edited)).toMatchObject({ status: "True" });
      expect(leftoversOf(await world.get(edited))).toEqual([old.id.toLowerCase()]);

      const writes = azure.recordWrites();
      await pass(30 * minute);
      expect(new Set(writes())).toEqual(new Set([`DELETE publicIPAddresses/${old.name}`]));
      expect(writes().length).toBeLessThan(15);

      locked.clear();
      await world.eventually(async () => expect(leftoversOf(await world.get(edited))).toEqual([]));
      expect(azure.get(old.id)).toBeUndefined();
      expect(send(world, { from, to }).fate).toBe("delivered");
    }),
  );

  test(
    "after a move away from a load balancer that is locked",
    story(async (world) => {
      const orders = service("web", INTERNAL);
      await world.establish(cluster(), orders);
      const locked = lock(world, "/loadBalancers/");
      await world.apply(web);
      await world.eventually(() => expect(locked.hits()).toBeGreaterThan(0));
      await pass(10 * operationMs);

      expect(send(world, { to: await world.addressOf(web) }).fate).toBe("delivered");
      expect(await world.condition(web)).toMatchObject({ status: "True" });
      // The load balancer is the Cluster's as much as the Service's, so either may list it.
      const leftovers = [await world.get(web), await world.get(cluster())].flatMap(leftoversOf);
      expect(leftovers).toContain(ids.internal.toLowerCase());

      locked.clear();
      await world.eventually(() => expect(remains(world.azure)).not.toContain("shop-internal"));
    }),
  );
});

describe("security rules fall back to the subnet when the group cannot list every node", () => {
  const many = (count: number) =>
    Array.from({ length: count }, (_, index) => service(`s${index}`, NO_FLOATING_IP, { ports: [1000 + index] }));

  test(
    "for nine Services on 500 nodes",
    story(async (world) => {
      await world.establish(cluster({ nodes: nodes(4, 500) }), ...many(9));
      const { fate, reached } = send(world, { to: await world.addressOf(many(9)[8]), port: 1008 });
      expect([fate, reached.length]).toEqual(["delivered", 500]);
    }),
  );

  test(
    "with no gap, when a Cluster grows past what fits",
    story(async (world) => {
      const services = many(30);
      await world.establish(cluster({ nodes: nodes(4, 100) }), ...services);
      const packet = { to: await world.addressOf(services[29]), port: 1029 };
      const breaches = watchTraffic(world, { open: [packet] });
      await world.establish(cluster({ nodes: nodes(4, 140) }));
      expect(breaches()).toEqual([]);
      expect(send(world, packet).reached).toHaveLength(140);
      await world.ready(...services);
    }),
  );
});

test.each([
  ["with floating IP", {}, []],
  ["without floating IP", NO_FLOATING_IP, []],
  ["without floating IP, while a node joins", NO_FLOATING_IP, [cluster({ nodes: nodes(0, 4) })]],
])(
  "an internal Service that gives up deny-all and a range keeps that range's traffic, %s",
  story(async (world, _, annotations, others) => {
    const before = service("admin", { ...INTERNAL, ...annotations, ...DENY_ALL }, only("10.1.32.0/24"));
    const slower = { ...INTERNAL, ...annotations, "azure-load-balancer-tcp-idle-timeout": "30" };
    await world.establish(cluster(), before);
    const breaches = watchTraffic(world, { open: [{ from: insider, to: await world.addressOf(before) }] });
    await world.establish(...others, service("admin", slower, only(officeRange)));
    expect(breaches()).toEqual([]);
    const { securityRules } = world.azure.get(ids.securityGroup).properties;
    expect(securityRules.map(({ properties }) => properties.sourceAddressPrefix)).toEqual([officeRange]);
  }),
);
