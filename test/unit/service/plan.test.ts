import { armId } from "../../../shared/arm/id.ts";
import { mergeMemory } from "../../../shared/graph/memory.ts";
import { networkId } from "../../support/arm.ts";
import { clusterRig } from "../../support/cluster-rig.ts";
import { fateOf } from "../../support/reachability.ts";
import { aService, INTERNAL, stemOf, threeNodes, uidOf } from "../../support/services.ts";
import { startArm } from "../../support/simulator.ts";

let world: Awaited<ReturnType<typeof startArm>>;

beforeAll(async () => {
  world = await startArm();
  await world.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => world.stop());

const kinds = {
  publicIPAddresses: "ip",
  networkSecurityGroups: "security",
  loadBalancers: "balancer",
  backendAddressPools: "pool",
};

function named({ write }) {
  const [type, name] = write.id.split("/").slice(-2);
  return `${write.method === "DELETE" ? "-" : ""}${name.endsWith("-internal") ? "internal" : kinds[type]}`;
}

async function serving(...services) {
  const rig = await clusterRig(world, { nodes: threeNodes });
  for (const service of services) rig.apply(service);
  await rig.converge();
  return rig;
}

const web = aService("web");
const restricted = { loadBalancerSourceRanges: ["10.1.9.0/24"] };

describe("the order of writes", () => {
  test.each([
    ["a public Service is let in and balanced side by side", [], web, {}, "ip, balancer security, pool"],
    ["an internal one needs no security rule", [], aService("web", INTERNAL), {}, "internal, pool"],
    [
      "a restricted one learns its address before it gets security rules",
      [],
      aService("web", INTERNAL, restricted),
      {},
      "internal, pool security",
    ],
    [
      "one that denies the rest of the network gets no rules until that is in force",
      [],
      aService("web", { ...INTERNAL, "azure-deny-all-except-load-balancer-source-ranges": "true" }, restricted),
      {},
      "internal, pool security, internal",
    ],
    [
      "a new port is opened before the old one is closed",
      [web],
      aService("web", {}, { ports: [81] }),
      {},
      "security, balancer, security",
    ],
    [
      "the old side goes once the new one has members",
      [web],
      aService("web", INTERNAL),
      {},
      "internal, pool, -balancer, -ip security",
    ],
    ["a deletion takes the rules off first", [web], web, { goal: "absent" }, "-balancer, -ip security"],
    ["an orphan is left as it is", [web], web, { goal: "orphaned" }, ""],
    ["a frozen edit is not written", [web], aService("web", INTERNAL), { frozen: true }, ""],
    ["a refused edit is not tried", [web], aService("web", INTERNAL), { refused: true }, ""],
    ["a refused new Service is given nothing", [], web, { refused: true }, ""],
  ])("%s", async (_, before, service, flags, order) => {
    const rig = await serving(...before);
    rig.apply(service, flags);
    expect(await rig.order(named)).toBe(order);
  });
});

test.each([
  [["198.51.100.0/24", "203.0.113.7/24"], "delivered"],
  [["203.0.113.7"], "denied"],
])("a Service that is narrowed to %j fails closed", async (loadBalancerSourceRanges, listed) => {
  const rig = await serving(web);
  rig.apply(aService("web", {}, { loadBalancerSourceRanges }));
  const [{ ip }] = (await rig.converge()).outcomes.get("web").status.loadBalancer.ingress;
  const resources = await rig.resources();
  const fates = ["198.51.100.1", "203.0.113.7", "10.1.0.9"].map((from) => fateOf(resources, ip, { from }));
  expect(fates).toEqual([listed, "denied", "denied"]);
});

test("someone else's pool is given no addresses once no Service uses it and its NICs have left", async () => {
  const rig = await serving();
  const id = networkId(rig.name, `loadBalancers/${rig.name}-internal`);
  const nicId = networkId(rig.name, "networkInterfaces/node");
  const subnet = { id: rig.subnetId };
  const make = (at, properties, rest) => world.arm.put(at, { location: rig.location, properties, ...rest });
  const frontendIPConfigurations = [{ name: "theirs", properties: { subnet } }];
  await make(
    id,
    { frontendIPConfigurations, backendAddressPools: [{ name: rig.name }] },
    { sku: { name: "Standard" } },
  );
  const loadBalancerBackendAddressPools = [{ id: `${id}/backendAddressPools/${rig.name}` }];
  await make(nicId, { ipConfigurations: [{ name: "one", properties: { subnet, loadBalancerBackendAddressPools } }] });
  rig.apply(aService("web", INTERNAL));
  await rig.converge();
  rig.remove("web");
  await rig.converge();
  expect((await rig.plan()).outcomes.get("root").reason).toBeUndefined();
  await world.arm.delete(nicId);
  expect((await rig.plan()).steps).toEqual([]);
});

describe("ownership", () => {
  test.each([
    ["goes with its last Service", () => {}, []],
    ["stays for a member that is no node", (members) => members.push("10.1.9.9"), ["balancer", "ip"]],
  ])("of a load balancer comes with an adopted Service, and it %s", async (_, alter, left) => {
    const rig = await serving(web);
    const id = networkId(rig.name, `loadBalancers/${rig.name}`);
    await world.arm.patch(id, { tags: {} });
    const addresses = threeNodes.map(({ address }) => address);
    alter(addresses);
    const loadBalancerBackendAddresses = addresses.map((ipAddress) => ({ name: ipAddress, properties: { ipAddress } }));
    const properties = { virtualNetwork: { id: rig.vnetId }, loadBalancerBackendAddresses };
    await world.arm.put(`${id}/backendAddressPools/${rig.name}`, { properties });
    for (const key of ["root", "web"]) rig.set(key, { memory: undefined, lastGood: undefined, settled: false });
    rig.set("web", { adopt: true });
    await rig.converge();
    rig.remove("web");
    await rig.converge();
    expect((await rig.converge()).outcomes.get("root").reason).toBe(left[0] && "LeftInUse");
    const remaining = (await rig.resources()).map((resource) => kinds[resource.id.split("/").at(-2)]);
    expect(remaining.filter((kind) => kind && kind !== "security").sort()).toEqual(left);
  });

  test("is in the plan that creates a public IP, and is claimed", async () => {
    const rig = await serving();
    rig.apply(web);
    const { steps, memory, claims } = await rig.plan();
    const [{ id, write }] = steps;
    const ruleNames = `${rig.securityGroupId}/securityRules/trimtab_${stemOf(web)}`;
    expect(claims.toSorted()).toEqual([networkId(rig.name, `loadBalancers/${rig.name}`), ruleNames, id].map(armId));
    // The write lands, and its reply is lost.
    await world.arm.put(id, write.body);
    rig.remove("web", { memory: memory.get("web") });
    expect(await rig.order(named)).toBe("-ip");
  });

  test("once lost, deletes nothing", async () => {
    const rig = await serving(web);
    rig.set("web", { goal: "absent", settled: false, memory: undefined });
    const { steps, outcomes } = await rig.plan();
    expect([steps, outcomes.get("web").state]).toEqual([[], "gone"]);
  });

  test("survives a merge with the memory of an overtaken handler", async () => {
    const rig = await serving(aService("web", INTERNAL));
    const current = new Map([...rig.members].map(([key, { memory }]) => [key, memory]));
    rig.apply(web);
    await rig.converge();
    for (const [key, member] of rig.members) member.memory = mergeMemory(current.get(key), member.memory);
    rig.remove("web");
    await rig.converge();
    expect((await rig.resources()).flatMap((one) => one.properties.securityRules ?? one.id)).toEqual([rig.vnetId]);
  });

  test("of a load balancer that another scope is creating is left to it", async () => {
    const rig = await serving();
    const id = networkId(rig.name, `loadBalancers/${rig.name}-internal`);
    rig.apply(aService("web", INTERNAL));
    const plan = await rig.plan({ claimedElsewhere: new Map([[id.toLowerCase(), "Cluster other"]]) });
    expect(plan).toMatchObject({ steps: [], waitMs: expect.any(Number) });
    expect(plan.outcomes.get("web")).toMatchObject({
      state: "progressing",
      message: expect.stringContaining("Cluster other"),
    });
    expect(plan.claims).not.toContain(armId(id));
    expect(plan.memory.get("web").inventory).not.toContainEqual(expect.objectContaining({ id, owned: true }));
  });
});

describe("what Azure is doing", () => {
  const inState = (type, provisioningState) => (resource) => {
    if (resource.id.includes(`/${type}/`)) Object.assign(resource.properties, { provisioningState });
  };

  test.each(["publicIPAddresses", "networkSecurityGroups", "loadBalancers"])(
    "%s: one that is updating is waited for, and a failed one written again",
    async (type) => {
      const rig = await serving(web);
      expect((await rig.plan({}, inState(type, "Failed"))).steps.map(named)).toEqual([kinds[type]]);
      expect((await rig.plan({}, inState(type, "Updating"))).outcomes.get("web").state).toBe("ready");
      rig.apply(aService("web", { "azure-load-balancer-tcp-idle-timeout": "9" }));
      expect(await rig.plan({}, inState(type, "Updating"))).toMatchObject({ steps: [], waitMs: expect.any(Number) });
    },
  );

  test("other spellings and another order are no drift", async () => {
    const rig = await serving(aService("web", {}, { ports: [80, 443], ...restricted }), aService("inner", INTERNAL));
    const respell = (value, key) => {
      if (Array.isArray(value)) return value.map((item) => respell(item, key)).reverse();
      if (typeof value === "string")
        return ["id", "protocol", "name", "access", "location"].includes(key) ? value.toUpperCase() : value;
      return typeof value === "object"
        ? Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, respell(inner, name)]))
        : value;
    };
    const { steps, outcomes } = await rig.plan({}, respell);
    expect([steps, ...[...outcomes.values()].flatMap(({ changes }) => changes)]).toEqual([[]]);
  });

  test("a frozen Service whose load balancer has vanished is reported, and nothing waits for it", async () => {
    const rig = await serving(web);
    await world.arm.delete(networkId(rig.name, `loadBalancers/${rig.name}`));
    rig.set("web", { frozen: true });
    const { steps, waitMs, outcomes } = await rig.plan();
    expect([steps, waitMs, outcomes.get("root").state]).toEqual([[], undefined, "ready"]);
    expect(outcomes.get("web").changes).toHaveLength(5);
  });

  test("a public IP that has vanished is replaced, with a notice", async () => {
    const rig = await serving(web);
    const before = (await rig.resources()).find(({ id }) => id.includes("/publicIPAddresses/"));
    await world.arm.delete(networkId(rig.name, `loadBalancers/${rig.name}`));
    await world.arm.delete(before.id);
    const notices = [];
    for (let rounds = 0; rounds < 6; rounds++) notices.push(...(await rig.round()).outcomes.get("web").notices);
    expect(notices).toEqual([expect.stringContaining(`changed from ${before.properties.ipAddress} to`)]);
  });

  test("a Cluster that would strand a public IP is not deleted in silence", async () => {
    const rig = await serving(web);
    const theirs = { name: "theirs", properties: { protocol: "Tcp", port: 1 } };
    await world.arm.edit(networkId(rig.name, `loadBalancers/${rig.name}`), ({ properties }) =>
      properties.probes.push(theirs),
    );
    rig.remove("web");
    expect((await rig.converge()).outcomes.get("web").state).toBe("gone");
    rig.remove("root");
    expect((await rig.converge()).outcomes.get("root")).toMatchObject({
      state: "blocked",
      message: expect.stringContaining("--orphan"),
    });
  });
});

describe("a newcomer is blocked, and its neighbour is not", () => {
  const many = (from, count) => Array.from({ length: count }, (_, at) => from + at);
  const tags = (count) => ({
    "azure-allowed-service-tags": many(0, count)
      .map((at) => `Tag${at}`)
      .join(),
  });
  const direct = { "azure-disable-load-balancer-floating-ip": "true" };
  const label = { "azure-dns-label-name": "contested" };

  test.each([
    [
      "by the limit of rules",
      "LimitReached",
      aService("old", {}, { ports: many(1000, 299) }),
      aService("new", {}, { ports: [1, 2] }),
    ],
    ["by a node port that is taken", "PortConflict", aService("old", direct), aService("new", direct)],
    ["by a DNS label that is taken", "DnsLabelConflict", aService("old", label), aService("new", label)],
    [
      "by a uid that differs only in its last digit",
      "NameConflict",
      aService("old"),
      aService("new", {}, { uid: `${uidOf("old").slice(0, -1)}x` }),
    ],
    [
      "by a reserved address",
      "AddressUnavailable",
      aService("old"),
      aService("new", INTERNAL, { loadBalancerIP: "10.1.0.2" }),
    ],
  ])("%s", async (_, reason, old, newcomer) => {
    const rig = await serving(old);
    rig.apply(newcomer);
    rig.apply(aService("innocent"));
    const { outcomes, steps } = await rig.plan();
    expect([outcomes.get("new").reason, outcomes.get("old").state]).toEqual([reason, "ready"]);
    expect(steps.flatMap(({ members }) => members)).toEqual(["innocent"]);
  });

  test("by someone else's NAT rule, which is named", async () => {
    const rig = await serving(web);
    await world.arm.edit(networkId(rig.name, `loadBalancers/${rig.name}`), ({ properties }) => {
      const frontendIPConfiguration = { id: properties.frontendIPConfigurations[0].id };
      const ssh = { frontendIPConfiguration, protocol: "Tcp", frontendPort: 22, backendPort: 22 };
      properties.inboundNatRules.push({ name: "ssh", properties: ssh });
    });
    rig.apply(aService("web", {}, { ports: [80, 22] }));
    const outcome = (await rig.plan()).outcomes.get("web");
    expect(outcome).toMatchObject({ reason: "PortConflict", message: expect.stringMatching(/port 22 .* "ssh"/) });
  });

  test("by a security group that is full", async () => {
    const rig = await serving();
    for (const at of many(0, 11)) rig.apply(aService(`s${at}`, tags(100)));
    const { outcomes } = await rig.plan();
    expect([...outcomes].filter(([, { reason }]) => reason === "LimitReached").map(([key]) => key)).toEqual(["s10"]);
  });
});
