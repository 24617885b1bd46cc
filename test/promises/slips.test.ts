// Promises 9 and 12: no slip in a file opens a Service or releases an address. Each setting that restricts access or
// keeps an address is spoilt in every way, and the result is judged by packets and by what Azure holds.
import * as fc from "fast-check";
import { validate } from "../../shared/index.ts";
import { listOf } from "../support/objects.ts";
import { networkOf } from "../support/reachability.ts";
import { PREFIX } from "../support/services.ts";
import { sources } from "./packets.ts";
import { balancer, cluster, DENY_ALL, INTERNAL, ids, NO_FLOATING_IP, nodes, pathOf, service, usersIp } from "./shop.ts";
import { story, type World } from "./world.ts";

const OFFICE = "198.51.100.0/24";
const location = "westeurope";
const annotation = (name: string) => ["metadata", "annotations", PREFIX + name];
const field = (name: string) => ["spec", name];
const withAnnotation = (name: string, value: string, others = {}, spec = {}) => ({
  path: annotation(name),
  manifest: service("web", { ...others, [name]: value }, spec),
});
const withField = (name: string, value: unknown, annotations = {}) => ({
  path: field(name),
  manifest: service("web", annotations, { [name]: value }),
});
const DUAL = { ipFamilies: ["IPv4", "IPv6"] };

async function usersIpv6({ azure }: World) {
  const properties = { publicIPAllocationMethod: "Static", publicIPAddressVersion: "IPv6" };
  return (await azure.put(ids.publicIp("six"), { location, sku: { name: "Standard" }, properties })).properties
    .ipAddress;
}

function policy(value: string) {
  const manifest = service("web");
  manifest.metadata.annotations["trimtab/deletion"] = value;
  return { path: ["metadata", "annotations", "trimtab/deletion"], manifest };
}

/** Each gives a Service that depends on the setting at `path`. The docs list the same ones. */
const settings = {
  type: () => withField("type", "LoadBalancer"),
  loadBalancerClass: () => withField("loadBalancerClass", "trimtab/azure"),
  loadBalancerSourceRanges: () => withField("loadBalancerSourceRanges", [OFFICE]),
  loadBalancerIP: async ({ azure }) => withField("loadBalancerIP", await usersIp(azure, "own")),
  ipFamilies: () => withField("ipFamilies", DUAL.ipFamilies),
  ipFamilyPolicy: () => withField("ipFamilyPolicy", "RequireDualStack"),
  internal: () => withAnnotation("azure-load-balancer-internal", "true"),
  "allowed ranges": () => withAnnotation("azure-allowed-ip-ranges", OFFICE),
  "source ranges": () => withAnnotation("load-balancer-source-ranges", OFFICE),
  "service tags": () => withAnnotation("azure-allowed-service-tags", "AzureFrontDoor.Backend"),
  "deny all": () => withAnnotation(Object.keys(DENY_ALL)[0], "true", INTERNAL, { loadBalancerSourceRanges: [OFFICE] }),
  "no security rules": () => withAnnotation("azure-disable-load-balancer-nsg-rule", "true"),
  "no rule for a port": () => withAnnotation("port_81_no_lb_rule", "true", {}, { ports: [80, 81] }),
  subnet: () => withAnnotation("azure-load-balancer-internal-subnet", "apps", INTERNAL),
  "pinned IPv4": () => withAnnotation("azure-load-balancer-ipv4", "10.1.0.60", INTERNAL),
  "pinned IPv6": async (world) => withAnnotation("azure-load-balancer-ipv6", await usersIpv6(world), {}, DUAL),
  "named IP": async ({ azure }) => (await usersIp(azure, "own")) && withAnnotation("azure-pip-name", "own"),
  "named IPv6": async (world) => (await usersIpv6(world)) && withAnnotation("azure-pip-name-ipv6", "six", {}, DUAL),
  "resource group": () => withAnnotation("azure-load-balancer-resource-group", "masters"),
  "IP tags": () => withAnnotation("azure-pip-ip-tags", "RoutingPreference=Internet"),
  protection: () => policy("protect"),
  orphaning: () => policy("orphan"),
};

const LINK = { ...INTERNAL, "azure-pls-create": "true" };

/** These are only checked, not served. The simulator has no public IP prefixes, and packets show no private link. */
const prefixId = ids.publicIp("block").replace("publicIPAddresses", "publicIPPrefixes");
const checkedOnly = {
  prefix: withAnnotation("azure-pip-prefix-id", prefixId),
  "IPv6 prefix": withAnnotation("azure-pip-prefix-id-ipv6", prefixId, {}, DUAL),
  "private link": withAnnotation("azure-pls-create", "true", INTERNAL),
  "private link's name": withAnnotation("azure-pls-name", "link", LINK),
  "private link's group": withAnnotation("azure-pls-resource-group", "links", LINK),
  "NAT address": withAnnotation("azure-pls-ip-configuration-ip-address", "10.1.0.9", LINK),
};

const parentAt = (object, path) => path.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), object);

/** One letter dropped, doubled, replaced or swapped with the next. */
const misspelt = (key: string) =>
  fc
    .tuple(fc.nat(key.length - 1), fc.constantFrom(..."aeisz-_"), fc.nat(3))
    .map(([at, letter, how]) => {
      const replacement = ["", key[at] + key[at], letter, (key[at + 1] ?? "") + key[at]][how];
      return key.slice(0, at) + replacement + key.slice(at + (how === 3 ? 2 : 1));
    })
    .filter((slip) => slip !== key);

const recased = (key: string) =>
  fc
    .oneof(fc.mixedCase(fc.constant(key)), fc.constantFrom(key.toUpperCase(), key.toLowerCase()))
    .filter((slip) => slip !== key);

const places = [
  [],
  ["metadata"],
  ["metadata", "labels"],
  ["metadata", "annotations"],
  ["metadata", "annotation"],
  ["annotations"],
  ["spec"],
  ["spec", "annotations"],
  ["spec", "selector"],
  ["spec", "ports", 0],
  ["status"],
];

/** Every slip in the setting at `path`, each as a description and a manifest. */
async function slipsOf({ path, manifest }) {
  const key = path.at(-1);
  const value = parentAt(manifest, path)[key];
  const spoilt = (what: string, change: (copy) => unknown) => {
    const copy = structuredClone(manifest);
    delete parentAt(copy, path)[key];
    change(copy);
    return { what, manifest: copy };
  };
  const put = (to, given) =>
    spoilt(`${to.join(" ")}: ${JSON.stringify(given)}`, (copy) =>
      Object.assign(parentAt(copy, to), { [to.at(-1)]: given }),
    );
  const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 12, numRuns });
  const keys = [...(await sample(misspelt(key), 40)), ...(await sample(recased(key), 6))];
  const isWord = /^(true|protect|orphan|LoadBalancer|RequireDualStack|trimtab\/azure)$/.test(value);
  const values = isWord ? [...(await sample(misspelt(value), 10)), ...(await sample(recased(value), 3))] : [];
  return [
    ...keys.map((slip) => put([...path.slice(0, -1), slip], value)),
    ...[...values, null, "", " ", Array.isArray(value) ? [] : ","].map((given) => put(path, given)),
    ...places.filter((place) => String([...place, key]) !== String(path)).map((place) => put([...place, key], value)),
    spoilt("a patch without a type", (copy) => delete copy.spec.type),
    spoilt("a patch without ports", (copy) => delete copy.spec.ports),
    spoilt("a patch without a spec", (copy) => delete copy.spec),
    spoilt("a patch with a directive", (copy) => Object.assign(copy.spec, { $patch: "merge" })),
  ];
}

/** Who reaches which address and port, and which public IPs exist. */
function exposureOf({ azure }: World) {
  const { follow, listeners } = networkOf(azure.all());
  const everyone = [...Object.values(sources), "2001:db8::7"];
  const reached = listeners.flatMap(({ address: to, port, protocol }) =>
    everyone
      .filter(
        (from) => from.includes(":") === to.includes(":") && follow({ from, to, port, protocol }).reached.length > 0,
      )
      .map((from) => `${from} reaches ${to}:${port}`),
  );
  const addresses = [
    ...listeners.map(({ address }) => address),
    ...azure.ofType("publicIPAddresses").map(({ properties }) => properties.ipAddress),
  ];
  return { reached, addresses: [...new Set(addresses)].sort() };
}

async function seedDualStack(world: World) {
  await world.azure.edit(ids.network, ({ properties }) => {
    properties.addressSpace.addressPrefixes.push("fd00:1::/48");
    const [{ properties: subnet }] = properties.subnets;
    Object.assign(subnet, { addressPrefix: undefined, addressPrefixes: ["10.1.0.0/20", "fd00:1::/64"] });
    properties.subnets.push({ name: "apps", properties: { addressPrefix: "10.1.32.0/24" } });
  });
  await world.establish(cluster({ nodes: [...nodes(4), { name: "node-4", address: "fd00:1::a4" }] }));
}

test.each(Object.entries(settings))(
  "a slip in %s is refused, or lets nobody new in and keeps every address",
  story(async (world, _, make) => {
    await seedDualStack(world);
    const setting = await make(world);
    await world.establish(setting.manifest);
    const before = exposureOf(world);
    const policyOf = async () => (await world.get(setting.manifest)).metadata.annotations["trimtab/deletion"];
    const policyBefore = await policyOf();
    for (const { what, manifest } of await slipsOf(setting)) {
      const { status, body } = await world.http("POST", "/v1/apply", manifest);
      if (status !== 202) {
        expect([what, status, body.results[0].causes.length > 0]).toEqual([what, 422, true]);
        continue;
      }
      await world.idle();
      const after = exposureOf(world);
      const opened = after.reached.filter((line) => !before.reached.includes(line));
      const outcome = { what, opened, addresses: after.addresses, policy: await policyOf() };
      expect(outcome).toEqual({ what, opened: [], addresses: before.addresses, policy: policyBefore });
      // Nobody is shut out without a word.
      if (after.reached.length < before.reached.length) expect(body.results[0].warnings).not.toEqual([]);
      await world.establish(setting.manifest);
    }
  }),
);

test.each(Object.entries(checkedOnly))("a slip in %s is refused", async (_, setting) => {
  const allowed = (await slipsOf(setting)).filter(
    ({ manifest }) => validate(manifest, { oldObject: setting.manifest }).allowed,
  );
  // The provider reads this switch in any case, so the value means the same.
  const changed = allowed.filter(({ what }) => !/azure-pls-create: "[Tt][Rr][Uu][Ee]"$/.test(what));
  expect(changed.map(({ what }) => what)).toEqual([]);
});

describe("an allow list that is present but empty", () => {
  test.each([
    ["a public Service", { "azure-allowed-ip-ranges": "" }, {}],
    ["one with a null list", {}, { loadBalancerSourceRanges: null }],
    ["one without floating IP", { ...NO_FLOATING_IP, "azure-allowed-service-tags": " , " }, {}],
    ["an internal one", INTERNAL, { loadBalancerSourceRanges: [] }],
  ])(
    "closes %s from its first write, with a warning",
    story(async (world, _, annotations, spec) => {
      await world.establish(cluster());
      const reached = [];
      world.azure.afterEveryWrite(() => reached.push(...exposureOf(world).reached));
      const closed = service("web", annotations, spec);
      await world.establish(closed);
      expect(reached).toEqual([]);
      expect((await world.get(closed)).status.warnings).toMatchObject([
        { message: expect.stringContaining("no source") },
      ]);
    }),
  );
});

describe("diff and apply say what an ordinary edit opens and releases", () => {
  const restricted = service("web", {}, { loadBalancerSourceRanges: [OFFICE] });
  const denying = service("web", { ...INTERNAL, ...DENY_ALL }, { loadBalancerSourceRanges: [OFFICE] });

  async function said(world: World, manifest, query = "") {
    const answers = [];
    for (const verb of ["diff", "apply"]) {
      const { results } = (await world.http("POST", `/v1/${verb}${query}`, listOf(manifest))).body;
      expect(results[0].causes).toEqual([]);
      answers.push(results[0].warnings.filter(({ reason }) => ["AccessWidened", "AddressReleased"].includes(reason)));
    }
    expect(answers[0]).toEqual(answers[1]);
    return answers[0];
  }

  test.each([
    [
      "an allow list is removed",
      restricted,
      service("web"),
      /opens the Service to the whole Internet.*only 198\.51\.100\.0\/24/,
    ],
    [
      "an allow list takes in everyone",
      restricted,
      service("web", {}, { loadBalancerSourceRanges: ["0.0.0.0/0"] }),
      /whole Internet/,
    ],
    ["an internal Service turns public", service("web", INTERNAL), service("web"), /whole Internet.*private address/],
    ["it turns public for some", service("web", INTERNAL), restricted, /198\.51\.100\.0\/24 on a public address/],
    ["the deny rule is dropped", denying, service("web", INTERNAL), /whole virtual network/],
    ["a port is added", service("web"), service("web", {}, { ports: [80, 81] }), undefined],
    ["an allow list is added", service("web"), restricted, undefined],
  ])(
    "when %s",
    story(async (world, _, before, after, words) => {
      await world.establish(cluster(), before);
      const opens = (await said(world, after)).filter(({ reason }) => reason === "AccessWidened");
      expect(opens.map(({ message }) => message)).toEqual(words ? [expect.stringMatching(words)] : []);
    }),
  );

  const variants = (own: string) => ({
    plain: service("web"),
    dual: service("web", {}, DUAL),
    ipv6: service("web", {}, { ipFamilies: ["IPv6"] }),
    internal: service("web", INTERNAL),
    pinnedInternal: service("web", { ...INTERNAL, "azure-load-balancer-ipv4": "10.1.0.60" }),
    otherSubnet: service("web", { ...INTERNAL, "azure-load-balancer-internal-subnet": "apps" }),
    otherGroup: service("web", { "azure-load-balancer-resource-group": "masters" }),
    ipTags: service("web", { "azure-pip-ip-tags": "RoutingPreference=Internet" }),
    named: service("web", { "azure-pip-name": "own" }),
    pinned: service("web", {}, { loadBalancerIP: own }),
    newUid: service("web", {}, { uid: "7a1c0de0-0000-4000-8000-000000000002" }),
    clusterIp: service("web", {}, { type: "ClusterIP" }),
  });

  test(
    "every address that an edit takes away is named beforehand",
    story(async (world) => {
      await seedDualStack(world);
      const all = variants(await usersIp(world.azure, "own"));
      const addresses = async () =>
        ((await world.get(all.plain)).status.loadBalancer.ingress ?? []).map(({ ip }) => ip);
      await world.establish(all.plain);
      let previous = "plain";
      for (const name of await fc.sample(fc.constantFrom(...Object.keys(all)), { seed: 12, numRuns: 60 })) {
        const before = await addresses();
        const words = (await said(world, all[name])).map(({ message }) => message).join(" ");
        await world.ready(all[name]);
        await world.idle();
        const after = await addresses();
        const named = before.filter((address) => words.includes(`address ${address}`));
        const lost = before.filter((address) => !after.includes(address));
        // Azure may hand the same private address to the new frontend, and a name may turn out to be the same IP.
        const mayStay = /named/.test(previous + name) || /newUid/.test(previous + name);
        expect([previous, name, mayStay ? named.filter((one) => lost.includes(one)) : named]).toEqual([
          previous,
          name,
          lost,
        ]);
        previous = name;
      }
    }),
  );

  test(
    "an edit of the Cluster names the addresses that its Services lose",
    story(async (world) => {
      await seedDualStack(world);
      const web = service("web", {}, DUAL);
      await world.establish(web);
      const [, { ip }] = (await world.get(web)).status.loadBalancer.ingress;
      const edited = cluster({ ...(await world.get(cluster())).spec, profile: "in-tree" });
      expect(await said(world, edited)).toMatchObject([
        { message: expect.stringContaining(`default/web: this change releases the public address ${ip}`) },
      ]);
    }),
  );

  test(
    "an edit of a LoadBalancer names a private address that it gives up, and none that it pins",
    story(async (world) => {
      await world.establish(balancer());
      const [{ address }] = (await world.get(balancer())).status.frontends;
      const at = (privateIPAddress) =>
        balancer({ frontendIPConfigurations: [{ name: "fe", subnetId: ids.subnet, privateIPAddress }] });
      expect(await said(world, at(address))).toEqual([]);
      await world.ready(balancer());
      expect(await said(world, at("10.1.0.99"))).toMatchObject([
        { message: expect.stringContaining(`releases the private address ${address}`) },
      ]);
    }),
  );

  test(
    "a deletion names its address, and an orphaning names none",
    story(async (world) => {
      const [web, other] = [service("web"), service("other")];
      await world.establish(cluster(), web, other);
      const address = await world.addressOf(web);
      expect((await world.delete(web)).results[0].warnings).toMatchObject([
        { message: expect.stringContaining(address) },
      ]);
      expect((await world.http("DELETE", `${pathOf(other)}?orphan=true`)).body.results[0].warnings).toEqual([]);
    }),
  );
});
