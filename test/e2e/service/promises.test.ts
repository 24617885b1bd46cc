// Faults that have been reported against other tools, and that must not happen here.
import { groupId } from "../../support/arm.ts";
import { conditionOf } from "../../support/balancer-site.ts";
import { addressesOf, clusterSite } from "../../support/cluster-site.ts";
import { clusterNamed, listOf, servicePath } from "../../support/objects.ts";
import { fateOf } from "../../support/reachability.ts";
import { aService, INTERNAL, stemOf, threeNodes, uidOf } from "../../support/services.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;

const inside = { from: "10.1.3.3" };
const namesOf = (items) => items.map(({ name }) => name).sort();
const fates = (states, address, packet = {}) => [...new Set(states.map((state) => fateOf(state, address, packet)))];
const byPolicy = { type: "refuse", status: 400, code: "RequestDisallowedByPolicy" };

beforeAll(async () => {
  stack = await startTestStack({ masters: false });
  await stack.arm.settings({ operationMs: 0, events: false });
});
afterAll(() => stack.stop());

describe.each(["current", "in-tree"])("in the profile %s", (profile) => {
  test("an unchanged Service is never rewritten, and an edit of only its probe lands", async () => {
    const site = await clusterSite(stack, { profile });
    const probed = (protocol, path) =>
      aService("web", {
        "azure-load-balancer-health-probe-protocol": protocol,
        "azure-load-balancer-health-probe-request-path": path,
      });
    const services = [
      probed("tcp", "/"),
      aService("dns", {}, { ports: [{ port: 53, protocol: "UDP" }] }),
      aService("inner", INTERNAL),
    ];
    await site.serve(services);
    await stack.arm.clearRequests();
    await site.serve(services);
    expect((await stack.sweep()).drifted).toEqual([]);
    expect(await site.writes()).toEqual([]);

    for (const [protocol, requestPath] of [
      ["Http", "/a"],
      ["Http", "/A"],
      ["Https", "/A"],
      ["Tcp", undefined],
    ]) {
      await site.serve(probed(protocol.toLowerCase(), requestPath ?? "/"));
      const [{ properties }] = await site.children("probes");
      expect([properties.protocol, properties.requestPath]).toEqual([protocol, requestPath]);
    }
  });
});

describe("nothing leaks", () => {
  test("a bad annotation, a missing node port and the Basic SKU are refused before anything is stored", async () => {
    const site = await clusterSite(stack);
    const refused = [
      [aService("a", { "azure-load-balancer-tcp-idle-timeout": "soon" }), "tcp-idle-timeout"],
      [aService("b", {}, { ports: [{ port: 80, nodePort: undefined }] }), "spec.ports[0].nodePort"],
      [clusterNamed("old", { loadBalancerSku: "Basic" }), "spec.loadBalancerSku"],
      [site.cluster({ resourceGroup: "elsewhere" }), "spec.resourceGroup"],
    ];
    for (const [object, field] of refused) {
      const { status, body } = await stack.api("POST", `/v1/apply?cluster=${site.name}`, object);
      expect([status, body.results[0].causes]).toEqual([
        422,
        [expect.objectContaining({ field: expect.stringContaining(field) })],
      ]);
    }
    expect(await site.remains()).toEqual([]);
  });

  test("what only Azure's state can refuse blocks that Service alone, with nothing allocated", async () => {
    const site = await clusterSite(stack);
    await site.publicIP("basic", { sku: { name: "Basic" } });
    await stack.arm.put(groupId(`${site.name}-locked`), { location: site.location });
    await stack.arm.fault({
      method: "GET",
      pathPattern: `/${site.name}-locked/`,
      effect: { type: "refuse", status: 403, code: "AuthorizationFailed" },
    });
    const twin = aService("twin", {}, { uid: uidOf("good").replace(/.$/, "x") });
    const blocked = {
      PublicIPNotFound: aService("a", { "azure-pip-name-ipv6": "none" }, { ipFamilies: ["IPv4", "IPv6"] }),
      AddressUnavailable: aService("b", { "azure-pip-name": "basic" }),
      SubnetNotFound: aService("c", { ...INTERNAL, "azure-load-balancer-internal-subnet": "none" }),
      AzureUnreadable: aService("d", { "azure-load-balancer-resource-group": `${site.name}-locked` }),
      NameConflict: twin,
    };
    await site.serve(aService("good"));
    await site.apply(Object.values(blocked));
    await site.serve(aService("good", {}, { ports: [81] }));
    for (const [reason, service] of Object.entries(blocked)) {
      expect(conditionOf(await stack.waitReady(site.path(service), "False"), "Ready").reason).toBe(reason);
    }
    expect(namesOf(await site.ips())).toEqual(["basic", `${site.name}-${stemOf(twin)}`]);
    for (const service of Object.values(blocked)) await site.remove(service);
    expect(await site.children("loadBalancingRules")).toHaveLength(1);
  });

  test("an edit that Azure refuses leaves the last good rules serving, and gives its new address back", async () => {
    const site = await clusterSite(stack);
    const [address] = await site.serve(aService("web", INTERNAL));
    const fault = await site.fault(`loadBalancers/${site.name}($|\\?)`, byPolicy);
    const states = await site.during(async () =>
      expect((await site.stuck(aService("web"))).reason).toBe("AzureRefused"),
    );
    expect(fates(states, address, inside)).toEqual(["delivered"]);
    await stack.until(async () => (await site.remains()).join() === `${site.name}-internal`);
    expect(addressesOf(await stack.get(site.path("web")))).toEqual([address]);
    await fault.clear();
  });

  test.each(["after its deletion has finished", "while it is still there"])(
    "a Service made again %s leaves nothing of the old one",
    async (when) => {
      const site = await clusterSite(stack);
      const label = { "azure-dns-label-name": site.name };
      const [old, fresh] = [aService("web", label), aService("web", label, { uid: uidOf("again") })];
      await site.serve(old);
      if (when.startsWith("after")) await site.remove(old);
      const [address] = await site.serve(fresh);
      await stack.idle();
      expect(JSON.stringify(await site.resources())).not.toContain(stemOf(old));
      expect(await site.fate(address)).toBe("delivered");
      expect(await site.ips()).toMatchObject([{ properties: { dnsSettings: { domainNameLabel: site.name } } }]);
    },
  );

  test.each(["publicIPAddresses", "loadBalancers"])(
    "a host killed while writing %s neither loses the work nor does it twice",
    async (type) => {
      const site = await clusterSite(stack);
      const fault = await site.fault(type, { type: "holdReply" }, { times: 1 });
      await site.apply(aService("web"));
      await fault.hit();
      await stack.killHost();
      await fault.clear();
      const [address] = addressesOf(await stack.waitReady(site.path("web")));
      expect(await site.fate(address)).toBe("delivered");
      expect((await site.writes()).filter(({ status }) => status < 300)).toHaveLength(4);
      await site.remove("web");
      expect(await site.remains()).toEqual([]);
    },
  );
});

describe("sharing", () => {
  test("two Clusters that create one load balancer at once both get their frontend, and the last removes it", async () => {
    const site = await clusterSite(stack);
    const other = { ...site.cluster({ loadBalancerName: site.name }), metadata: { name: `${site.name}b` } };
    const theirs = aService("theirs");
    theirs.metadata.annotations["trimtab/cluster"] = other.metadata.name;
    await stack.applyAndWait(other);
    const [[mine], [stored]] = await Promise.all([site.serve(aService("mine")), stack.applyAndWait(theirs)]);
    expect([await site.fate(mine), await site.fate(addressesOf(stored)[0])]).toEqual(["delivered", "delivered"]);
    await site.remove("mine");
    expect(await site.fate(addressesOf(stored)[0])).toBe("delivered");
    await stack.api("DELETE", servicePath(other.metadata.name, "theirs"));
    await stack.idle();
    expect(await site.remains()).toEqual([]);
  });

  test("someone else's rules, members and unknown fields survive, even when they arrive in mid-write", async () => {
    const site = await clusterSite(stack);
    const ip = await site.publicIP("theirs");
    const child = (list, name) => ({ id: `${site.publicId}/${list}/${name}` });
    const [frontend, pool] = [child("frontendIPConfigurations", "theirs"), child("backendAddressPools", site.name)];
    const listener = (port) => ({
      frontendIPConfiguration: frontend,
      protocol: "Tcp",
      frontendPort: port,
      backendPort: port,
    });
    const rule = (name, port) => ({
      name,
      properties: { ...listener(port), backendAddressPool: pool, disableOutboundSnat: true, futureField: 1 },
    });
    await stack.arm.put(site.publicId, {
      location: site.location,
      sku: { name: "Standard" },
      tags: { owner: "them" },
      properties: {
        futureField: { on: true },
        frontendIPConfigurations: [{ name: "theirs", properties: { publicIPAddress: { id: ip.id } } }],
        backendAddressPools: [{ name: site.name, properties: {} }],
        loadBalancingRules: [rule("theirs", 9000)],
        inboundNatRules: [{ name: "ssh", properties: listener(22) }],
        outboundRules: [
          {
            name: "out",
            properties: { frontendIPConfigurations: [frontend], backendAddressPool: pool, protocol: "All" },
          },
        ],
      },
    });
    const member = { name: "theirs", properties: { ipAddress: "10.1.7.7", virtualNetwork: { id: site.vnetId } } };
    await stack.arm.put(pool.id, { properties: { loadBalancerBackendAddresses: [member] } });
    const everywhere = { sourceAddressPrefix: "*", sourcePortRange: "*", destinationAddressPrefix: "*" };
    const theirSecurity = {
      ...everywhere,
      destinationPortRange: "22",
      protocol: "Tcp",
      access: "Deny",
      direction: "Inbound",
      priority: 500,
      futureField: 2,
    };
    await stack.arm.put(`${site.securityGroupId}/securityRules/theirs`, { properties: theirSecurity });

    const hold = await site.fault(`loadBalancers/${site.name}($|\\?)`, { type: "holdRequest" }, { times: 1 });
    await site.apply(aService("web"));
    await hold.hit();
    await stack.arm.edit(site.publicId, ({ properties }) => properties.loadBalancingRules.push(rule("late", 9001)));
    const withoutEtags = (value) =>
      JSON.parse(JSON.stringify(value, (key, inner) => (key === "etag" ? undefined : inner)));
    const before = withoutEtags(await stack.arm.get(site.publicId));
    await hold.clear();
    const [address] = addressesOf(await stack.waitReady(site.path("web")));
    expect(await site.fate(address)).toBe("delivered");

    const { body } = await stack.api("POST", "/v1/diff", site.cluster());
    expect(body.results[0].foreign).toEqual(
      expect.arrayContaining([child("outboundRules", "out").id, `${pool.id}/loadBalancerBackendAddresses/theirs`]),
    );
    expect((await site.stuck(aService("ssh", { "azure-pip-name": "theirs" }, { ports: [22] }))).reason).toBe(
      "PortConflict",
    );
    expect((await site.stuck(aService("ssh", { "azure-pip-name": "theirs" }, { ports: [23] }))).reason).toBe(
      "OutboundConflict",
    );
    await site.remove("ssh");
    await site.remove("web");

    const after = withoutEtags(await stack.arm.get(site.publicId));
    expect(after).toEqual(before);
    const members = after.properties.backendAddressPools[0].properties.loadBalancerBackendAddresses;
    expect(namesOf(members)).toEqual([...namesOf(threeNodes), "theirs"]);
    expect(await site.securityRules()).toMatchObject([{ name: "theirs", properties: theirSecurity }]);
    const shared = (await site.writes()).filter(({ path }) => !path.includes("/publicIPAddresses/"));
    expect(shared.filter(({ ifMatch }) => !ifMatch)).toEqual([]);
    expect(shared.map(({ status }) => status)).toContain(412);
  });

  test("a load balancer stays while someone's NIC is in it, and the Cluster clears up after them", async () => {
    const site = await clusterSite(stack, { nodes: undefined });
    await site.serve(aService("web"));
    const nic = await site.nic("vm", "10.1.7.7", `${site.publicId}/backendAddressPools/${site.name}`);
    await site.remove("web");
    expect(await site.children("loadBalancingRules")).toEqual([]);
    await stack.sweep();
    expect((await stack.get(site.clusterPath)).status.leftovers).toContain((await site.ips())[0].id);
    await stack.arm.delete(nic.id);
    await stack.sweep();
    expect(await site.remains()).toEqual([]);
  });

  test("an orphaned Service and its Cluster are let go without a write", async () => {
    const site = await clusterSite(stack);
    const [address] = await site.serve(aService("web"));
    await stack.arm.clearRequests();
    await site.remove("web", "?orphan=true");
    await stack.sweep();
    await stack.api("DELETE", site.clusterPath);
    await stack.waitGone(site.clusterPath);
    expect(await site.writes()).toEqual([]);
    expect(await site.fate(address)).toBe("delivered");

    await site.serve(site.cluster());
    expect((await site.stuck(aService("web"))).reason).toBe("NotAdopted");
    expect(await site.serve(aService("web"), { adopt: true })).toEqual([address]);
    expect(await site.writes()).toEqual([]);
  });
});

describe("drift", () => {
  test("the sweep puts back rules, members and a whole load balancer with its private address", async () => {
    const site = await clusterSite(stack);
    await site.serve(aService("first", INTERNAL));
    const [outer, inner] = await site.serve([aService("outer"), aService("inner", INTERNAL)]);
    await site.remove("first");
    await stack.arm.delete(site.internalId);
    await stack.arm.edit(site.publicId, ({ properties }) => properties.loadBalancingRules.pop());
    await stack.arm.put(`${site.publicId}/backendAddressPools/${site.name}`, {
      properties: { loadBalancerBackendAddresses: [] },
    });
    await stack.arm.edit(site.securityGroupId, ({ properties }) =>
      Object.assign(properties.securityRules[0].properties, { access: "Deny" }),
    );
    await stack.sweep();
    expect([await site.fate(outer), await site.fate(inner, inside)]).toEqual(["delivered", "delivered"]);
  });

  test("a private address that was lost and has been taken is replaced, with a notice", async () => {
    const site = await clusterSite(stack);
    const [lost] = await site.serve(aService("web", INTERNAL));
    await stack.arm.delete(site.internalId);
    await site.nic("squatter", lost);
    await stack.sweep();
    const [address] = addressesOf(await stack.waitReady(site.path("web"), "True", 30_000));
    expect(await site.fate(address, inside)).toBe("delivered");
    const { entries } = await stack.get(`${site.path("web")}/history`);
    expect(entries.map(({ message }) => message)).toContain(`the IPv4 address changed from ${lost} to ${address}`);
  });

  test("a Service in report mode stays as it is through its neighbour's write", async () => {
    const site = await clusterSite(stack);
    const watched = aService("watched");
    watched.metadata.annotations["trimtab/drift"] = "report";
    const [address] = await site.serve(watched);
    await stack.arm.edit(site.publicId, ({ properties }) => properties.loadBalancingRules.pop());
    await site.serve(aService("neighbour"));
    await stack.sweep();
    expect(await site.fate(address)).toBe("no rule");
    expect((await stack.get(site.path(watched))).status.drift).toMatchObject([
      { action: "create", id: expect.stringContaining("-TCP-80") },
    ]);
  });

  test("a list that lacks an address is not taken to mean that it is gone", async () => {
    const site = await clusterSite(stack);
    await site.serve(["a", "b", "c", "d", "e"].map((name) => aService(name)));
    const fault = await site.fault("publicIPAddresses", { type: "omitFromList" }, { method: "GET" });
    await stack.arm.clearRequests();
    await stack.sweep();
    expect(await fault.hits()).toBeGreaterThan(0);
    expect(await site.writes()).toEqual([]);
    await fault.clear();
  });

  test.each(["publicIPAddresses", "networkSecurityGroups", "loadBalancers"])(
    "a failed write of %s is made again",
    async (type) => {
      const site = await clusterSite(stack);
      await site.fault(type, { type: "failOperation" }, { times: 1 });
      const [address] = await site.serve(aService("web"));
      expect(await site.fate(address)).toBe("delivered");
      expect([...new Set((await site.resources()).map(({ properties }) => properties.provisioningState))]).toEqual([
        "Succeeded",
      ]);
    },
  );

  test("diff shows the whole difference for a Cluster that is not stored, writes nothing, and is empty at rest", async () => {
    const site = await clusterSite(stack);
    const unstored = { ...site.cluster({ clusterName: site.name }), metadata: { name: "unstored" } };
    const diff = async (cluster) =>
      (await stack.api("POST", "/v1/diff", listOf(cluster, aService("web")))).body.results.flatMap(
        ({ changes }) => changes,
      );
    expect((await diff(unstored)).map(({ action, id }) => `${action} ${id.split("/").at(-2)}`).sort()).toEqual([
      "create backendAddressPools",
      "create frontendIPConfigurations",
      "create loadBalancers",
      "create loadBalancingRules",
      "create probes",
      "create publicIPAddresses",
      "create securityRules",
      "update backendAddressPools",
    ]);
    expect(await site.writes()).toEqual([]);
    await site.serve(aService("web"));
    expect(await diff(site.cluster())).toEqual([]);
  });
});
