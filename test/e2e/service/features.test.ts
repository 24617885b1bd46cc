import { groupId } from "../../support/arm.ts";
import { conditionOf } from "../../support/balancer-site.ts";
import { addressesOf, clusterSite } from "../../support/cluster-site.ts";
import { fateOf } from "../../support/reachability.ts";
import { aService, dualStackNodes, INTERNAL, stemOf, threeNodes } from "../../support/services.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;

const inside = { from: "10.1.3.3" };
const denyOthers = { "azure-deny-all-except-load-balancer-source-ranges": "true" };
const namesOf = (items) => items.map(({ name }) => name).sort();
const fates = (states, address, packet = {}) => [...new Set(states.map((state) => fateOf(state, address, packet)))];

beforeAll(async () => {
  stack = await startTestStack({ masters: false });
  await stack.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => stack.stop());

describe("addresses", () => {
  test("a public Service gets the provider's names and tags, and its deletion leaves nothing", async () => {
    const site = await clusterSite(stack, { tags: { team: "shop", tier: "base" } });
    const web = aService("web", { "azure-pip-tags": "tier=gold", "azure-dns-label-name": site.name });
    const [address] = await site.serve(web);
    const stem = stemOf(web);
    expect(await site.fate(address)).toBe("delivered");
    expect(await site.ips()).toMatchObject([
      {
        name: `${site.name}-${stem}`,
        zones: ["1", "2", "3"],
        properties: { dnsSettings: { domainNameLabel: site.name } },
      },
    ]);
    expect((await site.ips())[0].tags).toEqual({
      team: "shop",
      tier: "gold",
      "k8s-azure-service": "default/web",
      "k8s-azure-cluster-name": site.name,
      "k8s-azure-dns-label-service": "default/web",
    });
    expect(namesOf(await site.children("frontendIPConfigurations"))).toEqual([stem]);
    expect(namesOf(await site.children("loadBalancingRules"))).toEqual([`${stem}-TCP-80`]);
    expect(namesOf(await site.securityRules())).toEqual([expect.stringMatching(/^trimtab_/)]);

    await stack.arm.edit((await site.ips())[0].id, ({ tags }) => Object.assign(tags, { audit: "yes" }));
    expect(
      await site.serve([site.cluster({ tags: undefined }), aService("web", { "azure-dns-label-name": "" })]),
    ).toContain(address);
    const [ip] = await site.ips();
    expect(Object.keys(ip.tags).sort()).toEqual(["audit", "k8s-azure-cluster-name", "k8s-azure-service"]);
    expect(ip.properties.dnsSettings).toBeUndefined();
    expect((await stack.arm.get(site.publicId)).tags).not.toHaveProperty("team");

    await site.remove(web);
    expect(await site.remains()).toEqual([]);
  });

  test("a region without zones gets none", async () => {
    const site = await clusterSite(stack, {}, { location: "westus" });
    const [outer, inner] = await site.serve([aService("outer"), aService("inner", INTERNAL)]);
    expect([await site.fate(outer), await site.fate(inner, inside)]).toEqual(["delivered", "delivered"]);
  });

  test("dual stack has an address of each family, public or internal", async () => {
    const site = await clusterSite(stack, { nodes: dualStackNodes });
    const dual = { ipFamilies: ["IPv6", "IPv4"] };
    const [single] = await site.serve(aService("outer", {}, { ipFamilies: ["IPv6"] }));
    await site.serve([
      aService("outer", { "azure-dns-label-name": site.name }, dual),
      aService("inner", INTERNAL, dual),
    ]);
    const [outer, inner] = [
      addressesOf(await stack.get(site.path("outer"))),
      addressesOf(await stack.get(site.path("inner"))),
    ];
    expect(outer).toEqual([expect.stringContaining("."), single]);
    expect(await site.fate(outer[0])).toBe("delivered");
    expect(await site.fate(outer[1], { from: "2001:db8:ffff::1" })).toBe("delivered");
    expect(await site.fate(inner[0], inside)).toBe("delivered");
    expect(await site.fate(inner[1], { from: "fd00:1::77" })).toBe("delivered");
    await site.remove("outer");
    await site.remove("inner");
    expect(await site.remains()).toEqual([]);
  });

  test("a user's own IP, by name or by address, is neither tagged nor deleted", async () => {
    const site = await clusterSite(stack);
    const elsewhere = `${site.name}-ips`;
    await stack.arm.put(groupId(elsewhere), { location: site.location });
    const [named, pinned] = [await site.publicIP("named", {}, elsewhere), await site.publicIP("pinned")];
    const services = [
      aService("named", {
        "azure-pip-name": "named",
        "azure-load-balancer-resource-group": elsewhere,
        "azure-pip-tags": "a=b",
      }),
      aService("pinned", {}, { loadBalancerIP: pinned.properties.ipAddress }),
    ];
    expect(await site.serve(services)).toEqual([named.properties.ipAddress, pinned.properties.ipAddress]);
    expect(await site.fate(pinned.properties.ipAddress)).toBe("delivered");
    for (const service of services) await site.remove(service);
    expect(await site.remains()).toEqual(["pinned"]);
    for (const ip of [named, pinned]) expect(await stack.arm.get(ip.id)).toEqual({ ...ip, etag: expect.anything() });
  });

  test("an address from a prefix, and new IP tags, replace the old one without a gap, and say so", async () => {
    const site = await clusterSite(stack);
    const body = { location: site.location, sku: { name: "Standard" }, zones: ["2"], properties: { prefixLength: 30 } };
    const prefix = await stack.arm.put(site.id("publicIPPrefixes/block"), body);
    const label = { "azure-dns-label-name": site.name };
    const [first] = await site.serve(aService("web", label));
    const addresses = [first];
    const states = await site.during(async () => {
      addresses.push(
        ...(await site.serve(aService("web", { ...label, "azure-pip-ip-tags": "RoutingPreference=Internet" }))),
      );
      expect((await site.ips()).map(({ properties }) => properties.ipTags)).toEqual([
        [{ ipTagType: "RoutingPreference", tag: "Internet" }],
      ]);
      addresses.push(...(await site.serve(aService("web", { ...label, "azure-pip-prefix-id": prefix.id }))));
    });
    expect(new Set(addresses).size).toBe(3);
    for (const state of states) expect(addresses.map((address) => fateOf(state, address))).toContain("delivered");
    expect(await site.ips()).toMatchObject([
      {
        name: `${site.name}-${stemOf(aService("web"))}-block`,
        zones: ["2"],
        properties: { publicIPPrefix: { id: prefix.id }, dnsSettings: { domainNameLabel: site.name } },
      },
    ]);
    const { entries } = await stack.get(`${site.path("web")}/history`);
    expect(entries.map(({ message }) => message)).toContain(
      `the IPv4 address changed from ${addresses[1]} to ${addresses[2]}`,
    );
  });

  test("Services share an address, a port goes to the one that had it, and the last to leave removes it", async () => {
    const site = await clusterSite(stack);
    await site.serve(aService("older", {}, { ports: [8080] }));
    const [address] = await site.serve(aService("first"));
    const sharing = (name, ports) => aService(name, { "azure-load-balancer-ipv4": address }, { ports });
    expect(await site.serve(sharing("second", [443]))).toEqual([address]);
    const shared = (await site.ips()).find(({ properties }) => properties.ipAddress === address);
    expect(shared.tags["k8s-azure-service"]).toBe("default/first,default/second");

    const [kept] = addressesOf(await stack.get(site.path("older")));
    expect(await site.stuck(sharing("older", [80]))).toMatchObject({
      reason: "PortConflict",
      message: expect.stringContaining("default/first"),
    });
    expect(await site.fate(kept, { port: 8080 })).toBe("delivered");
    await site.remove("older");

    const states = await site.during(() => site.remove("first"));
    expect(fates(states, address, { port: 443 })).toEqual(["delivered"]);
    expect(await site.fate(address)).toBe("no rule");
    expect((await site.ips())[0].tags["k8s-azure-service"]).toBe("default/second");
    await site.remove("second");
    expect(await site.remains()).toEqual([]);
  });

  test("two Services can swap ports on one address, and one can move away from it", async () => {
    const site = await clusterSite(stack);
    const at = (name, address, port) => aService(name, INTERNAL, { loadBalancerIP: address, ports: [port] });
    expect(await site.serve([at("a", "10.1.0.50", 80), at("b", "10.1.0.50", 81)])).toEqual(["10.1.0.50", "10.1.0.50"]);
    await site.serve([at("a", "10.1.0.50", 81), at("b", "10.1.0.50", 80)]);
    const states = await site.during(() => site.serve(at("a", "10.1.0.60", 81)));
    expect(fates(states, "10.1.0.50", inside)).toEqual(["delivered"]);
    expect(await site.fate("10.1.0.60", { ...inside, port: 81 })).toBe("delivered");
    expect(await site.children("frontendIPConfigurations", "-internal")).toHaveLength(2);
  });

  test("a Service moves between public, internal and another subnet, and is always served on one", async () => {
    const site = await clusterSite(stack);
    await stack.arm.put(`${site.vnetId}/subnets/apps`, { properties: { addressPrefix: "10.1.32.0/24" } });
    const addresses = await site.serve(aService("web"));
    const states = await site.during(async () => {
      addresses.push(...(await site.serve(aService("web", INTERNAL))));
      expect(await site.remains()).toEqual([`${site.name}-internal`]);
      addresses.push(
        ...(await site.serve(aService("web", { ...INTERNAL, "azure-load-balancer-internal-subnet": "apps" }))),
      );
      addresses.push(...(await site.serve(aService("web"))));
    });
    expect(addresses[2]).toMatch(/^10\.1\.32\./);
    for (const state of states) {
      expect(addresses.map((address) => fateOf(state, address, address.startsWith("10.") ? inside : {}))).toContain(
        "delivered",
      );
    }
    expect(await stack.arm.get(site.internalId)).toBeUndefined();
  });

  test("a change of type removes everything and ends Ready", async () => {
    const site = await clusterSite(stack);
    await site.serve(aService("web"));
    expect(await site.serve(aService("web", {}, { type: "ClusterIP" }))).toEqual([undefined]);
    expect(await site.remains()).toEqual([]);
  });

  test("a Service without a uid keeps its address when the real one arrives", async () => {
    const site = await clusterSite(stack);
    const bare = aService("web");
    delete bare.metadata.uid;
    const [address] = await site.serve(bare);
    expect(await site.serve(bare)).toEqual([address]);
    expect(await site.serve(aService("web", {}, { ports: [80, 443] }))).toEqual([address]);
    expect(await site.ips()).toHaveLength(1);
  });
});

describe("security rules", () => {
  test("source ranges and service tags let in only what they name, and narrowing takes one write", async () => {
    const site = await clusterSite(stack);
    const ports = [80, { port: 53, protocol: "UDP" }];
    const [address] = await site.serve(aService("web", {}, { ports }));
    await stack.arm.clearRequests();
    const loadBalancerSourceRanges = ["198.51.100.0/25", "198.51.100.128/25", "198.51.100.8/29"];
    const more = { "azure-allowed-service-tags": "AzureFrontDoor.Backend", "azure-additional-public-ips": "192.0.2.9" };
    await site.serve(aService("web", more, { ports, loadBalancerSourceRanges }));
    expect(await site.writes()).toHaveLength(1);
    expect(await site.fate(address)).toBe("denied");
    expect(await site.fate(address, { from: "198.51.100.200", port: 53, protocol: "Udp" })).toBe("delivered");
    expect(await site.fate(address, { from: "AzureFrontDoor.Backend" })).toBe("delivered");
    expect(addressesOf(await stack.get(site.path("web")))).toEqual([address, "192.0.2.9"]);
    await site.serve(aService("web", { "azure-disable-load-balancer-nsg-rule": "true" }, { ports }));
    expect(await site.securityRules()).toEqual([]);
  });

  test("the rest of the network never gets through to a Service that denies it, from creation to deletion", async () => {
    const site = await clusterSite(stack);
    await site.serve(aService("open", INTERNAL));
    const locked = (annotations) =>
      aService("locked", { ...INTERNAL, ...denyOthers, ...annotations }, { loadBalancerSourceRanges: ["10.1.9.0/24"] });
    let address: string;
    const states = await site.during(async () => {
      [address] = await site.serve(locked({}));
      expect(await site.fate(address, { from: "10.1.9.9" })).toBe("delivered");
      await site.serve(locked({ "azure-disable-load-balancer-floating-ip": "true" }));
      expect(await site.fate(address, { from: "10.1.9.9" })).toBe("delivered");
      await site.remove("locked");
    });
    expect(fates(states, address, inside)).not.toContain("delivered");
    expect(await site.securityRules()).toEqual([]);
  });

  test("turning floating IP off drops no packet, and the rules then follow the nodes", async () => {
    const site = await clusterSite(stack);
    const [address] = await site.serve(aService("web"));
    const states = await site.during(() =>
      site.serve(aService("web", { "azure-disable-load-balancer-floating-ip": "true" })),
    );
    expect(fates(states, address)).toEqual(["delivered"]);
    await site.serve(site.cluster({ nodes: [...threeNodes.slice(1), { name: "node-9", address: "10.1.8.99" }] }));
    expect(await site.fate(address)).toBe("delivered");
    expect(await site.securityRules()).toMatchObject([
      {
        properties: {
          destinationAddressPrefixes: ["10.1.8.5", "10.1.8.6", "10.1.8.99"],
          destinationPortRanges: ["30080"],
        },
      },
    ]);
  });
});

describe("pools and probes", () => {
  const members = async (site) =>
    (await site.children("backendAddressPools"))[0].properties.loadBalancerBackendAddresses.map(
      (one) => one.properties.ipAddress,
    );

  test("members follow the nodes, and are left alone when the list is absent or empty", async () => {
    const site = await clusterSite(stack);
    await site.serve(aService("web"));
    expect(await members(site)).toEqual(["10.1.8.4", "10.1.8.5", "10.1.8.6"]);
    await site.serve(site.cluster({ nodes: [threeNodes[0], { name: "node-1", address: "10.1.8.15" }] }));
    for (const nodes of [undefined, []]) await site.serve(site.cluster({ nodes }));
    expect(await members(site)).toEqual(["10.1.8.4", "10.1.8.15"]);

    const stray = await site.stuck(site.cluster({ nodes: [...threeNodes, { name: "far", address: "10.9.0.4" }] }));
    expect(stray).toMatchObject({ reason: "NodeOutsideNetwork", message: expect.stringContaining("10.9.0.4") });
    expect(await members(site)).toEqual(["10.1.8.4", "10.1.8.5", "10.1.8.6"]);
  });

  test("the shared probe stays until its last user has gone", async () => {
    const site = await clusterSite(stack, { clusterServiceLoadBalancerHealthProbeMode: "shared" });
    const local = aService("local", {}, { externalTrafficPolicy: "Local", healthCheckNodePort: 32000 });
    await site.serve([aService("a"), aService("b"), local]);
    await site.remove("a");
    expect(namesOf(await site.children("probes"))).toEqual([
      `${stemOf(local)}-TCP-32000`,
      "cluster-service-shared-health-probe",
    ]);
    await site.remove("b");
    expect(namesOf(await site.children("probes"))).toEqual([`${stemOf(local)}-TCP-32000`]);
  });

  test("a Service that a Cluster edit makes invalid keeps its rules, and has them repaired", async () => {
    const site = await clusterSite(stack);
    const [address] = await site.serve([
      aService("long", { "azure-load-balancer-tcp-idle-timeout": "60" }),
      aService("plain"),
    ]);
    await site.serve(site.cluster({ profile: "in-tree" }));
    await stack.arm.edit(site.publicId, ({ properties }) => properties.loadBalancingRules.splice(0));
    await stack.sweep();
    expect(conditionOf(await stack.get(site.path("long")), "Ready")).toMatchObject({
      status: "False",
      reason: "Invalid",
    });
    expect(await site.fate(address)).toBe("delivered");
    const rules = await site.children("loadBalancingRules");
    expect(rules.map(({ properties }) => properties.idleTimeoutInMinutes).sort()).toEqual([4, 60]);
  });
});
