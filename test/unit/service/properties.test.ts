import * as fc from "fast-check";
import { InvalidInput, serviceRules, validate } from "../../../shared/index.ts";
import { annotation } from "../../../shared/kinds/cluster/service/annotations.ts";
import { clusterRig } from "../../support/cluster-rig.ts";
import { clusterNamed } from "../../support/objects.ts";
import { fateOf } from "../../support/reachability.ts";
import { aService, INTERNAL, uidOf } from "../../support/services.ts";
import { startArm } from "../../support/simulator.ts";

const seed = Number(process.env.SEED ?? 1);
const times = Number(process.env.RUNS ?? 1);
const pick = fc.constantFrom;
const flag = pick("true", "false", "True", "");
const longSubnet = "snet-platform-shared-ingress-westeurope-product-zone-redundant-0001";

let world: Awaited<ReturnType<typeof startArm>>;

beforeAll(async () => {
  world = await startArm();
  await world.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => world.stop());

const some = (choices) =>
  fc
    .uniqueArray(pick(...Object.keys(choices)), { maxLength: 6 })
    .chain((names) => fc.record(Object.fromEntries(names.map((name) => [name, choices[name]]))));

const range = pick(
  "10.0.0.0/8",
  "10.1.0.0/16",
  "0.0.0.0/0",
  "192.0.2.0/25",
  "192.0.2.128/25",
  "fd00::/8",
  "::/0",
  "10.0.0.1/8",
  "10.0.0.1",
);

const annotations = some({
  [annotation.subnet]: pick("nodes", longSubnet, " ", "no such"),
  [annotation.ipv4]: pick("10.1.0.50", "10.1.0.1", "10.1.32.9", "fd00:1::50"),
  [annotation.ipv6]: pick("fd00:1::50", "FD00:1:0::51"),
  [annotation.idleTimeout]: pick("3", "4", "30", " 31", "100", "101"),
  [annotation.noTcpReset]: flag,
  [annotation.haPorts]: flag,
  [annotation.noFloatingIp]: flag,
  [annotation.probeProtocol]: pick("tcp", "HTTP", "https", "grpc", ""),
  [annotation.probePath]: pick("/", "", "healthz", "/a b?c=d", " "),
  [annotation.probeInterval]: pick("5", "4", "59", "60"),
  [annotation.probeCount]: pick("2", "23", "1"),
  [annotation.tags]: pick(
    "a=b",
    "a=b,A=c",
    "a/b=c",
    "junk",
    `long=${"x".repeat(257)}`,
    "k8s-azure-service=x",
    "__proto__=x",
  ),
  [annotation.ipTags]: pick("RoutingPreference=Internet", "", "junk"),
  [annotation.dnsLabel]: pick("label", "", "9lives", "UPPER"),
  [annotation.additionalIps]: pick("192.0.2.1", "192.0.2.1,192.0.2.1,2001:db8::1", "10.1.8.4", "x"),
  [annotation.allowedRanges]: fc.array(range, { maxLength: 3 }).map(String),
  [annotation.sourceRanges]: fc.array(range, { maxLength: 3 }).map(String),
  [annotation.serviceTags]: pick(
    "AzureCloud",
    "Internet,internet",
    "AzureLoadBalancer,Storage.WestEurope",
    "10.0.0.0/8",
    "a_b",
  ),
  [annotation.denyAll]: pick("true"),
  [annotation.noSecurityRules]: flag,
  port_80_no_lb_rule: flag,
  port_80_no_probe_rule: flag,
  "port_80_health-probe_port": pick("443", "0", "9000", "", "65536"),
  "port_80_health-probe_protocol": pick("http", "https", ""),
});

const port = fc.record({
  port: pick(80, 443, 53, 1, 65534, 65535),
  protocol: pick("TCP", "TCP", "TCP", "UDP", "UDP", "SCTP"),
  nodePort: fc.oneof(
    { weight: 9, arbitrary: fc.integer({ min: 30000, max: 30020 }) },
    { weight: 1, arbitrary: pick(undefined, 0) },
  ),
  appProtocol: pick(undefined, undefined, "http", "https", "h2c"),
});

const anyService = fc
  .tuple(
    pick({}, INTERNAL),
    annotations,
    fc.record({
      ports: fc.array(port, { minLength: 1, maxLength: 3 }),
      ipFamilies: pick(undefined, ["IPv4"], ["IPv6"], ["IPv6", "IPv4"]),
      clusterIP: pick("10.0.0.1", "10.0.0.1", "fd12::1"),
      externalTrafficPolicy: pick("Cluster", "Local"),
      healthCheckNodePort: pick(32000, 32000, 32000, undefined),
      sessionAffinity: pick("None", "ClientIP"),
      loadBalancerSourceRanges: pick(undefined, undefined, ["10.1.9.0/24", "fd00:1::/64"]),
    }),
  )
  .map(([side, given, spec]) => aService("web", { ...side, ...given }, spec));

const clusterSpecs = [
  {},
  { profile: "in-tree" },
  { clusterServiceLoadBalancerHealthProbeMode: "shared", disableOutboundSNAT: true },
];

test.each(clusterSpecs)(
  "Azure refuses no Service that validate allows, and each edit of it ends at rest: %j",
  async (spec) => {
    const rig = await clusterRig(world, spec);
    await world.arm.put(`${rig.vnetId}/subnets/${longSubnet}`, {
      properties: { addressPrefixes: ["10.1.32.0/24", "fd00:1:0:2::/64"] },
    });
    const allowed = anyService.filter((service) => validate(service, { cluster: rig.cluster, applying: true }).allowed);
    const states = [];
    for (const service of await fc.sample(allowed, { seed, numRuns: 25 * times })) {
      rig.apply(service);
      const { state, reason } = (
        await rig.converge().catch((error) => Promise.reject(new Error(`${error}\n${JSON.stringify(service)}`)))
      ).outcomes.get("web");
      states.push(reason ?? state);
    }
    // A pinned address that does not exist is the state of Azure, not the Service's content.
    expect(["ready", "PublicIPNotFound", "AddressUnavailable"]).toEqual(expect.arrayContaining(states));
    expect(states.filter((state) => state === "ready").length).toBeGreaterThan(states.length / 2);
    rig.remove("web");
    await rig.converge();
    expect((await rig.resources()).flatMap((one) => one.properties.securityRules ?? one.id)).toEqual([rig.vnetId]);
  },
);

test("whatever is done to Services that share addresses, the untouched ones are served throughout and nothing leaks", async () => {
  const move = fc.record({
    name: pick("a", "b", "c"),
    verb: pick("apply", "apply", "apply", "apply", "recreate", "delete"),
    where: pick("public", "public", "internal", "10.1.0.50", "10.1.0.51", "a", "b"),
    ports: fc.subarray([80, 81, 82], { minLength: 1, maxLength: 2 }),
    label: pick(undefined, undefined, "one", "two", ""),
    floating: fc.boolean(),
  });
  const story = fc.array(fc.array(move, { minLength: 1, maxLength: 3 }), { minLength: 8, maxLength: 8 });
  for (const batches of await fc.sample(story, { seed, numRuns: 4 * times })) {
    const rig = await clusterRig(world);
    const served = new Map();
    const expectServed = async (names) => {
      const resources = await rig.resources();
      for (const [name, { address, ports }] of [...served].filter(([name]) => names.includes(name))) {
        const fates = ports.map((port) =>
          fateOf(resources, address, { port, from: address.startsWith("10.") ? "10.1.3.3" : undefined }),
        );
        expect({ name, fates, batches }).toEqual({ name, fates: ports.map(() => "delivered"), batches });
      }
    };
    for (const [at, batch] of batches.entries()) {
      for (const { name, verb, where, ports, label, floating } of batch) {
        const before = rig.members.get(name);
        const loadBalancerIP = where.includes(".") ? where : served.get(where)?.address;
        const annotations = {
          ...((where === "internal" || loadBalancerIP?.startsWith("10.")) && INTERNAL),
          ...(label !== undefined && { [annotation.dnsLabel]: label && `${label}-${rig.name}` }),
          [annotation.noFloatingIp]: `${!floating}`,
        };
        const uid = verb === "recreate" || !before ? uidOf(`${name}${at}`) : before.identity;
        const full = ports.map((port) => ({ port, nodePort: 30000 + name.charCodeAt(0) * 10 + (port % 10) }));
        if (verb !== "delete") rig.apply(aService(name, annotations, { uid, loadBalancerIP, ports: full }));
        else if (before) rig.remove(name);
      }
      const untouched = ["a", "b", "c"].filter((name) => rig.members.get(name)?.settled);
      await rig.converge({ thorough: false }, () => expectServed(untouched));
      const { outcomes, steps } = await rig.round();
      expect({ steps, batches, stuck: [...outcomes].filter(([, { state }]) => state === "progressing") }).toEqual({
        steps: [],
        batches,
        stuck: [],
      });
      served.clear();
      for (const [name, { status }] of outcomes) {
        const [address, lastGood] = [status.loadBalancer?.ingress?.[0].ip, rig.members.get(name)?.lastGood];
        if (address && lastGood) served.set(name, { address, ports: lastGood.spec.ports.map(({ port }) => port) });
      }
      await expectServed([...served.keys()]);
    }
    for (const name of [...rig.members.keys()].slice(1)) rig.remove(name);
    await rig.converge();
    const left = (await rig.resources()).flatMap((one) => one.properties.securityRules ?? one.id);
    expect({ left, batches }).toEqual({ left: [rig.vnetId], batches });
  }
});

test("no text in an annotation makes a reader throw, and what validate allows can be rendered", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: pick(..."0123456789abf.:/,= -+%\n") }));
  const names = [
    ...Object.values(annotation),
    "port_80_health-probe_port",
    "port_80_health-probe_interval",
    "__proto__",
  ];
  const given = fc.dictionary(
    fc.oneof({ weight: 9, arbitrary: pick(...names) }, { weight: 1, arbitrary: text }),
    text,
    { maxKeys: 4 },
  );
  const property = fc.property(given, pick({}, INTERNAL), pick("current", "in-tree"), (more, side, profile) => {
    const [service, cluster] = [aService("web", { ...side, ...more }), clusterNamed("shop", { profile })];
    const { allowed, causes } = validate(service, { cluster });
    for (const { field } of causes) expect(field).toMatch(/^metadata\.annotations\[/);
    try {
      expect(serviceRules(service, cluster).loadBalancingRules).toHaveLength(1);
    } catch (error) {
      expect([allowed, error]).toEqual([false, expect.any(InvalidInput)]);
    }
  });
  await fc.assert(property, { seed, numRuns: 1500 * times });
});
