// The promises, in states that a failed read, a refusal, a suspension or a second Cluster leaves behind.
import { scopeOf } from "../../shared/store/keys.ts";
import { stemOf } from "../support/services.ts";
import { operationMs, refusal } from "./azure.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import { cluster, DENY_ALL, INTERNAL, ids, NO_FLOATING_IP, nodes, remains, service, usersIp } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const { internet, neighbour } = sources;
const only = (...loadBalancerSourceRanges) => ({ loadBalancerSourceRanges });
const office = only("198.51.100.0/24");
const insiders = only("10.1.32.0/24");
const [serverError, policy] = [refusal(500, "InternalServerError"), refusal(400, "RequestDisallowedByPolicy")];

const web = service("web");
const direct = service("direct", NO_FLOATING_IP);
const vault = service("vault", { ...INTERNAL, ...NO_FLOATING_IP, ...DENY_ALL }, { ports: [8200], ...insiders });
const on = (ip: string, name: string, spec = {}) => service(name, { "azure-pip-name": ip }, { ports: [443], ...spec });
const reporting = () => cluster({}, { annotations: { "trimtab/drift": "report" } });

/** What becomes of a packet to a Service that says that it is Ready. */
async function fateIfReady(world: World, manifest, packet) {
  const { status } = await world.condition(manifest);
  return status === "True" ? send(world, { to: await world.addressOf(manifest), ...packet }).fate : "not Ready";
}

test.each([
  ["the security group", "/networkSecurityGroups/"],
  ["the load balancers", "/loadBalancers/"],
])(
  "new nodes neither cut off nor open a Service while reads of %s answer 500",
  story(async (world, _, path) => {
    await world.establish(cluster(), direct, vault);
    const breaches = watchTraffic(world, {
      open: [{ to: await world.addressOf(direct) }],
      closed: [{ service: vault, from: neighbour }],
    });
    world.azure.fault("GET", path, serverError);
    await world.setNodes(cluster(), nodes(7));
    await pass(10 * operationMs);
    expect(breaches()).toEqual([]);
  }),
);

describe("an edit that moves a Service to the user's address, whose DNS label Azure refuses", () => {
  async function refusedMove(world: World, hiccups = 0) {
    await usersIp(world.azure, "mine");
    await world.establish(cluster(), web);
    const before = await world.addressOf(web);
    if (hiccups > 0) world.azure.fault("PUT", "/publicIPAddresses/mine", serverError, { times: hiccups });
    world.azure.fault("PUT", "/publicIPAddresses/mine", refusal(400, "DnsRecordInUse"));
    await world.apply(service("web", { "azure-pip-name": "mine", "azure-dns-label-name": "taken" }));
    await world.reaches(web, { status: "False", reason: "AzureRefused" });
    await pass(10 * operationMs);
    return before;
  }

  test(
    "leaves it on the old address or the new one, although two 500s come first",
    story(async (world) => {
      const before = await refusedMove(world, 2);
      const addresses = world.azure.ofType("publicIPAddresses").map(({ properties }) => properties.ipAddress);
      const asked = [before, world.azure.get(ids.publicIp("mine")).properties.ipAddress];
      expect(asked).toEqual(expect.arrayContaining(addresses));
    }),
  );

  test(
    "is not half made and undone at every retry",
    story(async (world) => {
      await refusedMove(world);
      await pass(30 * minute);
      const writes = world.azure.recordWrites();
      await pass(30 * minute);
      expect(writes().filter((write) => write !== "PUT publicIPAddresses/mine")).toEqual([]);
    }),
  );
});

test(
  "a refused tag of a public IP does not change the Service's ports at every retry",
  story(async (world) => {
    await world.establish(cluster(), web);
    world.azure.fault("PUT", "/publicIPAddresses/", policy, { bodyPattern: "banned" });
    await world.apply(service("web", { "azure-pip-tags": "team=banned" }, { ports: [8080] }));
    await pass(30 * minute);
    const writes = world.azure.recordWrites();
    await pass(30 * minute);
    expect(writes().filter((write) => !write.includes("publicIPAddresses"))).toEqual([]);
  }),
);

describe("a Service that joins the address of one with deny-all is Ready only if it gets traffic", () => {
  const at = { ...INTERNAL, "azure-load-balancer-ipv4": "10.1.0.50" };
  const guarded = service("guarded", { ...at, ...DENY_ALL }, insiders);
  const joiner = service("joiner", at, { ports: [81] });

  test.each([
    ["when that one is suspended", cluster(), (world) => world.post(guarded, "suspend", { reason: "incident" })],
    ["when the Cluster only reports drift", reporting(), () => {}],
  ])(
    "%s",
    story(async (world, _, root, prepare) => {
      await world.establish(root, guarded);
      await prepare(world);
      await world.apply(joiner);
      await pass(15 * minute);
      expect(await fateIfReady(world, joiner, { from: neighbour, port: 81 })).toMatch(/delivered|not Ready/);
    }),
  );

  test(
    "when that one belongs to another Cluster",
    story(async (world) => {
      const annex = cluster({ nodes: nodes(40), loadBalancerName: "shop" }, { name: "annex" });
      const guest = service("guest", at, { cluster: "annex", ports: [81] });
      await world.establish(cluster(), annex, guarded);
      await world.post(guarded, "suspend", { reason: "incident" });
      const states = world.follow(guest);
      await world.apply(guest);
      await pass(15 * minute);
      expect(states.map(({ status }) => status.conditions[0].status)).not.toContain("True");
      expect(await world.condition(guest)).toMatchObject({
        status: "Unknown",
        message: expect.stringMatching(/waiting for another Cluster.*_deny_/),
      });
      await world.post(guarded, "resume", {});
      await world.ready(guest);
      expect(await fateIfReady(world, guest, { from: neighbour, port: 81 })).toBe("delivered");
    }),
  );
});

test(
  "a restricted Service that takes a port on its own address is not opened by a suspended Service's old rule",
  story(async (world) => {
    await usersIp(world.azure, "shared");
    const admin = on("shared", "admin", { ports: [8443], ...office });
    await world.establish(cluster(), on("shared", "web"), admin);
    const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
    await world.apply(on("shared", "web", { ports: [444] }));
    const ports = () => world.azure.get(ids.public).properties.loadBalancingRules.map((r) => r.properties.frontendPort);
    await world.eventually(() => expect(ports()).not.toContain(443));
    await world.post(web, "suspend", { reason: "incident" });
    await world.apply(on("shared", "admin", office));
    await pass(10 * operationMs);
    expect(breaches()).toEqual([]);
  }),
);

test(
  "a Cluster whose write to create a load balancer was lost does not own the one that another Cluster creates",
  story(async (world) => {
    const other = cluster({ nodes: nodes(1000), loadBalancerName: "shop", tags: { team: "b" } }, { name: "other" });
    const guest = service("guest", {}, { cluster: "other" });
    await world.establish(cluster({ tags: { team: "a" } }), other);
    const lost = world.azure.losePuts(/\/loadBalancers\/shop$/);
    await world.apply(guest);
    await world.eventually(() => expect(lost.hits()).toBeGreaterThan(0));
    await world.establish(service("guest", INTERNAL, { cluster: "other" }));
    lost.clear();
    await world.establish(web);

    const writes = world.azure.recordWrites();
    await pass(20 * minute);
    expect(writes()).toEqual([]);
  }),
);

describe("with two Clusters in one security group, a restricted Service stays closed", () => {
  const other = (spec = {}) => cluster({ nodes: nodes(1000), ...spec }, { name: "other" });

  test(
    "when it takes the address and port of the other's open Service, which is being deleted",
    story(async (world) => {
      await usersIp(world.azure, "shared");
      const admin = on("shared", "admin", { cluster: "other", ...office });
      const sharing = other({ loadBalancerName: "shop", backendPoolName: "other" });
      await world.establish(cluster(), sharing, on("shared", "web"), service("stays"));
      const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
      world.azure.fault("PUT", "/networkSecurityGroups/", serverError, { times: 12 });
      await world.delete(web);
      await pass(2 * operationMs);
      await world.apply(admin);
      await pass(10 * operationMs);
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "when the other's rules fall back to the subnet",
    story(async (world) => {
      const admin = service("admin", NO_FLOATING_IP, { cluster: "other", ports: [1000], ...office });
      await world.establish(other(), admin);
      const breaches = watchTraffic(world, { closed: [{ service: admin, from: internet }] });
      const many = Array.from({ length: 9 }, (_, n) => service(`s${n}`, NO_FLOATING_IP, { ports: [1000 + n] }));
      await world.apply(cluster({ nodes: nodes(4, 500) }), ...many);
      await pass(10 * operationMs);
      expect(breaches()).toEqual([]);
    }),
  );
});

test(
  "a Service whose pool Azure refuses to fill says so, and is not polled every few seconds",
  story(async (world) => {
    await world.establish(cluster());
    world.azure.fault("PUT", "/backendAddressPools/", policy);
    await world.apply(web);
    await pass(30 * minute);
    const requests = world.azure.record();
    await pass(30 * minute);
    const { reason } = await world.condition(web);
    expect({ reason, requests: Math.max(requests().length, 150) }).toEqual({ reason: "AzureRefused", requests: 150 });
  }),
);

test(
  "a Service whose move Azure refuses is not cut off by its neighbour's deny rule",
  story(async (world) => {
    const at = { ...INTERNAL, "azure-load-balancer-ipv4": "10.1.0.50" };
    const open = service("open", at, { ports: [81] });
    await world.establish(cluster(), open, service("guarded", { ...at, ...DENY_ALL }, insiders));
    const breaches = watchTraffic(world, { open: [{ from: neighbour, to: "10.1.0.50", port: 81 }] });
    world.azure.fault("PUT", "/loadBalancers/", policy, { bodyPattern: "10\\.1\\.0\\.51" });
    await world.apply(service("open", { ...at, "azure-load-balancer-ipv4": "10.1.0.51" }, { ports: [81] }));
    await pass(20 * operationMs);
    expect(breaches()).toEqual([]);
  }),
);

test(
  "new nodes do not join while the write that names them in the security group has failed",
  story(async (world) => {
    await world.establish(cluster(), vault);
    world.azure.fault("PUT", "/networkSecurityGroups/", { type: "failOperation" });
    const writes = world.azure.recordWrites();
    await world.setNodes(cluster(), nodes(7));
    await pass(5 * operationMs);
    expect(writes().filter((write) => write.includes("backendAddressPools"))).toEqual([]);
  }),
);

test(
  "the old nodes stay in the security rules while the write that takes them out of the pool has failed",
  story(async (world) => {
    await world.establish(cluster(), vault);
    world.azure.fault("PUT", "/loadBalancers/", { type: "failOperation" });
    await world.setNodes(cluster(), nodes(7));
    await pass(8 * operationMs);
    expect(JSON.stringify(world.azure.get(ids.securityGroup))).toContain(nodes(4)[0].address);
  }),
);

test(
  "a Service that gets floating IP as the nodes change keeps its traffic while the other load balancer is repaired",
  story(async (world) => {
    await world.establish(cluster(), direct, service("inner", INTERNAL, { ports: [81] }));
    const breaches = watchTraffic(world, { open: [{ from: internet, to: await world.addressOf(direct) }] });
    await world.azure.putFailing(ids.internal, world.azure.get(ids.internal), "broken");
    await world.establish(cluster({ nodes: nodes(4, 5) }), service("direct"));
    expect(breaches()).toEqual([]);
  }),
);

test(
  "a rule that a late write has created is gone by the time that the next edit is Ready",
  story(async (world) => {
    await world.establish(cluster(), service("inner", INTERNAL));
    let land: () => Promise<unknown>;
    world.azure.intercept = async ({ method }, go) => {
      if (land || method !== "PUT") return go();
      land = go;
      await world.apply(service("inner", INTERNAL));
      return { dropped: true };
    };
    await world.apply(service("inner", INTERNAL, { ports: [80, 81] }));
    await pass(minute);
    await land();
    await pass(2 * operationMs);
    await world.establish(service("inner", INTERNAL, { ports: [82] }));
    const { loadBalancingRules } = world.azure.get(ids.internal).properties;
    expect(loadBalancingRules.map(({ properties }) => properties.frontendPort)).toEqual([82]);
  }),
);

describe("after a Service is deleted while a write of its rule has no reply", () => {
  const inner = service("inner", INTERNAL);
  const next = service("next", INTERNAL, { ports: [82] });

  /** Gives a function that lets the write land. */
  async function deleteDuringWrite(world: World) {
    await world.establish(cluster());
    let land: () => Promise<unknown>;
    world.azure.intercept = async ({ method, path }, go) => {
      if (land || method !== "PUT" || !path.includes("loadBalancers")) return go();
      land = go;
      await world.delete(inner);
      return { dropped: true };
    };
    await world.apply(inner);
    await world.gone(inner);
    return land;
  }

  test(
    "a rule that lands late is gone by the time that another Service is Ready",
    story(async (world) => {
      const land = await deleteDuringWrite(world);
      await land();
      await pass(2 * operationMs);
      await world.establish(next);
      const { loadBalancingRules } = world.azure.get(ids.internal).properties;
      expect(loadBalancingRules.map(({ properties }) => properties.frontendPort)).toEqual([82]);
      expect(await world.get(inner)).toBeUndefined();
    }),
  );

  test(
    "the Service stays gone if the write never lands",
    story(async (world) => {
      await deleteDuringWrite(world);
      const states = world.follow(inner);
      await world.establish(next);
      await world.establish(service("next", INTERNAL, { ports: [83] }));
      await pass(15 * minute);
      expect(states).toEqual([undefined]);
      expect(world.results.filter(({ type }) => type === "trimtab.deleted")).toHaveLength(1);
    }),
  );
});

describe("a read that fails while a store of format 1 is upgraded loses no ownership", () => {
  /** Replaces one object's memory with what the upgrade of a ledger of format 1 gives. */
  async function asFormat1({ runtime: { kinds, store } }: World, isRoot: boolean, old: (state) => object) {
    const records = await store.scopes.read(scopeOf(kinds, { kind: "Cluster", name: "shop" }));
    const memory = { ...records.ledger.memory };
    const key = Object.keys(memory).find((one) => Boolean(memory[one].state.pools) === isRoot);
    memory[key] = { inventory: [], claims: memory[key].claims, format1: [old(memory[key].state)] };
    await store.scopes.save(records, { ledger: { ...records.ledger, memory } });
  }

  test.each([
    ["with no fault", "/nothing/"],
    ["when the security group answers 500 for a minute", "/networkSecurityGroups/"],
  ])(
    "a deleted Service leaves no security rule, %s",
    story(async (world, _, path) => {
      await usersIp(world.azure, "mine");
      const open = on("mine", "web");
      await world.establish(cluster(), open);
      const stem = stemOf(open);
      const pool = `${ids.public}/backendAddressPools/shop`;
      await asFormat1(world, false, ({ served }) => ({
        stems: [stem],
        sides: ["public"],
        secured: true,
        owns: [ids.public, pool],
        served: { ...served, stem },
      }));
      setTimeout(world.azure.fault("GET", path, serverError).clear, minute);
      await world.delete(open);
      await world.gone(open);
      await pass(15 * minute);
      expect(remains(world.azure).filter((name) => name.startsWith("trimtab_"))).toEqual([]);
    }),
  );

  test.each([
    ["with no fault", "/nothing/"],
    ["when the load balancer answers 500 for a minute", "/loadBalancers/"],
  ])(
    "replaced nodes leave the pool, %s",
    story(async (world, _, path) => {
      await world.establish(cluster(), web);
      const added = nodes(4).map(({ address }) => address);
      await asFormat1(world, true, ({ pools: [{ id }] }) => ({ pools: { [id.toLowerCase()]: { added, found: [] } } }));
      setTimeout(world.azure.fault("GET", path, serverError).clear, minute);
      await world.setNodes(cluster(), nodes(7));
      await pass(15 * minute);
      const { reached } = send(world, { to: await world.addressOf(web) });
      expect(reached.sort()).toEqual(nodes(7).map(({ address }) => address));
    }),
  );
});
