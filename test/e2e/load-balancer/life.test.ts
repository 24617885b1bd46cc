import { parse } from "yaml";
import { loadBalancer } from "../../../shared/kinds/load-balancer/index.ts";
import { networkId } from "../../support/arm.ts";
import { type BalancerSite, balancerSite, conditionOf } from "../../support/balancer-site.ts";
import { aProbe, aRule, aWireRule, namesOf } from "../../support/load-balancers.ts";
import { startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;
let site: BalancerSite;

beforeAll(async () => {
  stack = await startTestStack({ masters: false });
  await stack.arm.settings({ operationMs: 5 });
});
afterAll(() => stack?.stop());
beforeEach(async () => {
  site = await balancerSite(stack);
});
afterEach(() => stack.arm.clearFaults());

const bare = { backendAddressPools: [], loadBalancingRules: [] };
const pool = (...members) => ({
  backendAddressPools: [
    {
      name: "web",
      loadBalancerBackendAddresses: members.map((last) => ({ name: `vm${last}`, ipAddress: `10.1.1.${last}` })),
    },
  ],
});
const members = async () => namesOf((await site.live()).backendAddressPools[0].properties.loadBalancerBackendAddresses);
const addTheirRule = (options) =>
  site.edit((live) => live.loadBalancingRules.push(aWireRule(site.id, "theirs", 81, options)));
const handMade = (spec) => stack.arm.put(site.id, loadBalancer.render(site.manifest(spec), {}));
const diff = async (object) => (await stack.api("POST", "/v1/diff", object)).body.results[0];

/** The writes that `work` makes Trimtab send. */
async function writesOf(work) {
  await stack.arm.clearRequests();
  await work();
  await stack.idle();
  return site.writes();
}

describe("the life of a load balancer", () => {
  test("20 rules and 20 probes take one write to create, and one to restore five rules", async () => {
    const ports = Array.from({ length: 20 }, (_, index) => 8000 + index);
    const spec = {
      probes: ports.map((port) => aProbe(`p${port}`, port)),
      loadBalancingRules: ports.map((port) => aRule(`r${port}`, port, { probe: `p${port}` })),
    };
    expect(await writesOf(() => site.ready(spec))).toMatchObject([{ method: "PUT", status: 201 }]);
    const repair = await writesOf(() => site.dropRules(5).then(() => stack.sweep()));
    expect(repair).toMatchObject([{ method: "PUT", status: 200, ifMatch: expect.stringMatching(/^W\//) }]);
    expect(await site.names()).toHaveLength(20);
    expect(await writesOf(() => site.ready(spec).then(() => stack.sweep()))).toEqual([]);
  });

  test("the status gives each frontend's address and rules, and deletion leaves the user's public IP", async () => {
    const ip = await site.publicIP();
    const prefix = await stack.arm.put(networkId(site.name, "publicIPPrefixes/range"), {
      location: site.location,
      sku: { name: "Standard" },
      properties: { prefixLength: 30 },
    });
    const spec = {
      frontendIPConfigurations: [
        { name: "fe", publicIPAddressId: ip.id },
        { name: "range", publicIPPrefixId: prefix.id },
      ],
      loadBalancingRules: [aRule("http", 80, { disableOutboundSnat: true })],
      inboundNatRules: [
        { name: "ssh", frontend: "fe", protocol: "Tcp", frontendPort: 2222, backendPort: 22 },
        {
          name: "vms",
          frontend: "fe",
          pool: "web",
          protocol: "Tcp",
          frontendPortRangeStart: 5000,
          frontendPortRangeEnd: 5100,
          backendPort: 23,
        },
      ],
      outboundRules: [{ name: "out", frontends: ["range", "fe"], pool: "web", protocol: "All" }],
    };
    const { status } = await site.ready(spec);
    expect(status).toMatchObject({
      id: site.id,
      frontends: [
        {
          name: "fe",
          address: ip.properties.ipAddress,
          loadBalancingRules: [`${site.id}/loadBalancingRules/http`],
          inboundNatRules: [`${site.id}/inboundNatRules/ssh`, `${site.id}/inboundNatRules/vms`],
          outboundRules: [`${site.id}/outboundRules/out`],
        },
        { name: "range", address: prefix.properties.ipPrefix, loadBalancingRules: [] },
      ],
    });
    expect((await diff(site.manifest(spec))).changes).toEqual([]);
    expect((await stack.cli(["delete", "loadbalancer", site.name, "--yes"])).code).toBe(0);
    expect([await site.live(), (await stack.arm.get(ip.id)).name]).toEqual([undefined, "ip"]);
  });

  test("reordering frontends writes nothing, and an edit keeps every address", async () => {
    const { subnetId } = site;
    const frontendIPConfigurations = [
      { name: "fe", subnetId },
      { name: "fixed", subnetId, privateIPAddress: "10.1.0.50", zones: ["1", "2", "3"] },
      { name: "six", subnetId, privateIPAddressVersion: "IPv6" },
    ];
    const addresses = ({ status }) => Object.fromEntries(status.frontends.map(({ name, address }) => [name, address]));
    const before = addresses(await site.ready({ frontendIPConfigurations }));
    expect(before).toEqual({ fe: "10.1.0.4", fixed: "10.1.0.50", six: expect.stringMatching(/^fd00:1:/) });
    const reordered = { frontendIPConfigurations: frontendIPConfigurations.toReversed() };
    expect(await writesOf(() => site.ready(reordered))).toEqual([]);
    expect(addresses(await site.ready({ ...reordered, loadBalancingRules: [] }))).toEqual(before);
  });

  test("a tag change keeps rules, other people's tags and unknown fields", async () => {
    await site.ready({ tags: { team: "web", old: "1" } });
    await stack.arm.edit(site.id, (live) => {
      live.tags.policy = "x";
      live.properties.loadBalancingRules[0].properties.enableConnectionTracking = true;
    });
    await addTheirRule();
    const { status } = await site.ready({ tags: { team: "shop" } });
    const { tags, properties } = await stack.arm.get(site.id);
    expect([tags, namesOf(properties.loadBalancingRules)]).toEqual([{ team: "shop", policy: "x" }, ["http", "theirs"]]);
    expect(properties.loadBalancingRules[0].properties.enableConnectionTracking).toBe(true);
    expect(status.foreign).toEqual([`${site.id}/loadBalancingRules/theirs`]);
    await site.ready({ prune: true });
    expect(await site.names()).toEqual(["http"]);
  });

  test("a probe that a rule points at is replaced in one write", async () => {
    await site.ready();
    const spec = { probes: [aProbe("next", 81)], loadBalancingRules: [aRule("http", 80, { probe: "next" })] };
    expect(await writesOf(() => site.ready(spec))).toMatchObject([{ status: 200 }]);
    expect(await site.names("probes")).toEqual(["next"]);
  });

  test("with NICs attached, rules can be edited, and the pool goes only by force", async () => {
    await site.ready();
    await site.attachNic();
    const moved = {
      backendAddressPools: [{ name: "web" }, { name: "next" }],
      loadBalancingRules: [aRule("http", 8080, { pool: "next" })],
    };
    expect(await writesOf(() => site.ready(moved))).toMatchObject([{ status: 200 }]);
    expect((await site.live()).backendAddressPools[0].properties.backendIPConfigurations).toHaveLength(1);
    expect(await site.stuck(bare)).toMatchObject({
      reason: "PoolHasMembers",
      message: expect.stringContaining("--force"),
    });
    expect(await site.names()).toEqual(["http"]);
    await site.ready(bare, undefined, "force=true");
    expect(await site.names("backendAddressPools")).toEqual([]);
  });

  test.each([false, true])(
    "IP members reach the pool and stay (ARM drops omitted members: %s)",
    async (dropOmittedMembers) => {
      await stack.arm.settings({ dropOmittedMembers });
      await site.ready(pool(1, 2));
      expect(await members()).toEqual(["vm1", "vm2"]);
      await stack.arm.edit(`${site.id}/backendAddressPools/web`, ({ properties }) =>
        properties.loadBalancerBackendAddresses.push({
          name: "theirs",
          properties: { ipAddress: "10.1.1.9", virtualNetwork: { id: site.vnetId } },
        }),
      );
      await site.ready({ ...pool(2, 3), loadBalancingRules: [aRule("https", 443)] });
      expect(await members()).toEqual(["theirs", "vm2", "vm3"]);
      await stack.arm.settings({ dropOmittedMembers: false });
    },
  );

  test("a rule moves to a new pool only once that has its members", async () => {
    await site.ready();
    const backendAddressPools = [{ ...pool(1).backendAddressPools[0], name: "next" }];
    const writes = await writesOf(() =>
      site.ready({ backendAddressPools, loadBalancingRules: [aRule("http", 80, { pool: "next" })] }),
    );
    expect(writes.map(({ path }) => path.split("?")[0])).toEqual([`${site.id}/backendAddressPools/next`, site.id]);
    expect(await members()).toEqual(["vm1"]);
  });

  test("two pools that serve one port can swap their members", async () => {
    const spec = (web, next) => ({
      backendAddressPools: [...pool(web).backendAddressPools, { ...pool(next).backendAddressPools[0], name: "next" }],
      loadBalancingRules: [aRule("http", 80), aRule("staging", 8080, { pool: "next", backendPort: 80 })],
    });
    await site.ready(spec(1, 2));
    expect(await writesOf(() => site.ready(spec(2, 1)))).toMatchObject(Array(3).fill({ status: 200 }));
    expect(await members()).toEqual(["vm2"]);
  });

  test("a change of location is refused with the field named, and nothing is stored", async () => {
    await site.ready();
    const { code, stdout, stderr } = await stack.cli(["apply", "-f", "-"], {
      stdin: JSON.stringify(site.manifest({ location: "northeurope" })),
    });
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("spec.location")]);
    expect((await stack.get(site.path)).metadata.generation).toBe(1);
  });

  test("deletion waits for someone else's rule", async () => {
    await site.ready();
    await addTheirRule();
    await stack.api("DELETE", site.path);
    await site.reaches("Ready", { reason: "InUse", message: expect.stringContaining('rule "theirs"') });
    expect([await site.names(), await site.names("probes")]).toEqual([["theirs"], []]);
    await site.dropRules();
    await stack.waitGone(site.path);
    expect(await site.live()).toBeUndefined();
  });

  test("deletion waits for NICs even after a forced apply, and can be turned into letting go", async () => {
    await site.ready({}, undefined, "force=true");
    await site.attachNic();
    await stack.api("DELETE", site.path);
    await site.reaches("Ready", { reason: "PoolHasMembers", message: expect.stringContaining("--orphan") });
    expect((await stack.cli(["delete", "loadbalancer", site.name, "--orphan"])).code).toBe(0);
    expect(await site.names("backendAddressPools")).toEqual(["web"]);
  });
});

describe("a load balancer that exists already", () => {
  test("is refused without adoption, and deleting the object touches nothing", async () => {
    const { etag } = await handMade();
    expect(await site.stuck({ probes: [], ...bare })).toMatchObject({
      reason: "NotOwned",
      message: expect.stringContaining("--adopt"),
    });
    await stack.api("DELETE", `${site.path}?force=true`);
    await stack.waitGone(site.path);
    expect((await stack.arm.get(site.id)).etag).toBe(etag);
  });

  test("is imported, shows no diff, and is adopted without a write", async () => {
    const { etag } = await handMade({ tags: { team: "web" } });
    const { stdout: stdin, ...imported } = await stack.cli(["import", site.id]);
    expect(imported).toEqual({ code: 0, stderr: expect.stringContaining("--adopt") });
    expect(parse(stdin)).toEqual(
      site.manifest({ tags: { team: "web" } }, { "trimtab/deletion": "orphan", "trimtab/drift": "report" }),
    );
    expect((await stack.api("GET", site.path)).status).toBe(404);
    expect((await stack.cli(["diff", "-f", "-"], { stdin })).code).toBe(0);
    expect((await stack.cli(["apply", "--adopt", "-f", "-"], { stdin })).code).toBe(0);
    expect((await stack.arm.get(site.id)).etag).toBe(etag);
  });

  test("cannot be claimed by a second object until the first lets go", async () => {
    await site.ready({}, { "trimtab/deletion": "orphan" });
    const rival = {
      ...site.manifest({ name: site.name.toUpperCase(), loadBalancingRules: [] }),
      metadata: { name: "rival" },
    };
    const [{ path }] = await stack.apply(rival, "adopt=true");
    expect(conditionOf(await stack.waitReady(path, "False"), "Ready")).toMatchObject({
      reason: "ClaimedElsewhere",
      message: expect.stringContaining(site.name),
    });
    expect(await site.names()).toEqual(["http"]);
    await stack.api("DELETE", site.path);
    await stack.idle();
    await stack.sweep();
    await stack.waitReady(path);
  });

  test("is not taken for ours when it gets in ahead of our creation", async () => {
    const held = await site.fault({ type: "holdRequest" });
    await stack.apply(site.manifest());
    await held.hit();
    const { etag } = await handMade({ probes: [aProbe("theirs", 1)], ...bare });
    await held.clear();
    await site.reaches("Ready", { reason: "NotOwned" });
    expect((await stack.arm.get(site.id)).etag).toBe(etag);
  });
});

describe("when Azure misbehaves", () => {
  test.each([
    ["a 429 without Retry-After", { type: "throttle" }, 3],
    ["a reply lost after the creation landed", { type: "dropReply" }, 1],
    ["a cancelled operation", { type: "cancelOperation" }, 1],
    ["an operation that leaves it Failed", { type: "failOperation", code: "InternalServerError" }, 1],
  ])("%s does not end the work, and what was made is ours", async (_, effect, times) => {
    const fault = await site.fault(effect, { times });
    await site.ready();
    expect([await fault.hits(), (await site.live()).provisioningState]).toEqual([times, "Succeeded"]);
    await stack.api("DELETE", site.path);
    await stack.waitGone(site.path);
    expect(await site.live()).toBeUndefined();
  });

  test("a rule added between our read and our write survives", async () => {
    await site.ready();
    const held = await site.fault({ type: "holdRequest" }, { times: 1 });
    await stack.apply(site.manifest({ loadBalancingRules: [aRule("https", 443)] }));
    await held.hit();
    await addTheirRule();
    await held.clear();
    await stack.waitReady(site.path);
    expect(await site.names()).toEqual(["https", "theirs"]);
  });

  test("an edit that Azure refuses is explained, and the last good rules are kept true", async () => {
    await site.ready();
    const outside = [{ name: "fe", subnetId: site.subnetId, privateIPAddress: "10.9.9.9" }];
    expect((await site.stuck({ frontendIPConfigurations: outside })).message).toContain("PrivateIPAddressNotInSubnet");
    await site.dropRules();
    await stack.until(async () => (await site.names()).includes("http"));
    await site.ready();
  });
});
