import { childLists } from "../../../shared/arm/network/balancer.ts";
import { compareChild } from "../../../shared/arm/network/compare.ts";
import { withMembers } from "../../../shared/arm/network/desired-members.ts";
import { ipMember, nicMembers } from "../../../shared/arm/network/members.ts";
import { mergeChild } from "../../../shared/arm/network/merge.ts";
import { hasFailed, isBusy } from "../../../shared/arm/provisioning.ts";
import { mergeTags, tagChanges } from "../../../shared/arm/tags.ts";
import { memberKey, membersId } from "../../../shared/arm/types/load-balancer.ts";
import { networkId } from "../../support/arm.ts";
import { aWireRule, namesOf } from "../../support/load-balancers.ts";
import { asJson, planRig } from "../../support/plan-rig.ts";

const id = networkId("shop", "loadBalancers/edge");
const vnet = networkId("shop", "virtualNetworks/vnet");
const subnet = { id: `${vnet}/subnets/nodes` };
const child = (properties, rest = {}) => ({ name: "x", properties, ...rest });
const pool = (name) => ({ id: `${id}/backendAddressPools/${name}` });

/** Plans one declaration against a load balancer in which `inventory` is ours. */
async function planned(observed, declared, inventory) {
  const compose = () => ({
    resources: [{ ...declared, owner: "root" }],
    report: (_, { foreignIn }) => ({ foreign: foreignIn(id) }),
  });
  // The body is not copied on its way to the planner, so that an edit in place would show.
  const rig = planRig({ compose }, {}, { get: async () => observed });
  rig.set("root", { memory: { inventory } });
  const { steps, outcomes } = await rig.plan();
  return { ...outcomes.get("root"), write: asJson(steps[0]?.write) };
}

/** The member `old` is ours. */
const planMembers = (observed, poolName, members) =>
  planned(observed, { id: membersId(pool(poolName).id), mode: "merged", body: withMembers(members) }, [
    { id: membersId(pool(poolName).id), fields: [memberKey({ name: "old" })] },
  ]);

describe("comparing a child", () => {
  const [rules, frontends] = ["loadBalancingRules", "frontendIPConfigurations"];
  const dynamic = { subnet, privateIPAllocationMethod: "Dynamic", privateIPAddress: "10.1.0.4" };
  const fixed = { ...dynamic, privateIPAllocationMethod: "Static" };
  const [a, b] = ["a", "b"].map((name) => ({ id: `${id}/frontendIPConfigurations/${name}` }));

  test.each([
    ["ARM's defaults", rules, {}, { idleTimeoutInMinutes: 4, loadDistribution: "Default", enableTcpReset: false }],
    [
      "the case of words and ids",
      rules,
      { protocol: "Tcp", backendAddressPool: pool("a") },
      { protocol: "TCP", backendAddressPool: pool("A") },
    ],
    [
      "the mirrored pool field",
      rules,
      { backendAddressPool: pool("a") },
      { backendAddressPool: pool("a"), backendAddressPools: [pool("a")] },
    ],
    ["read-only and unknown fields", rules, {}, { provisioningState: "Succeeded", allowBackendPortConflict: false }],
    [
      "the order of references",
      "outboundRules",
      { frontendIPConfigurations: [a, b] },
      { frontendIPConfigurations: [b, a] },
    ],
    ["an address that Azure picked", frontends, { subnet }, dynamic],
    [
      "the spelling of IPv6",
      frontends,
      { ...fixed, privateIPAddress: "FD00:0::4" },
      { ...fixed, privateIPAddress: "fd00::4" },
    ],
    [
      "a probe count that follows the threshold",
      "probes",
      { probeThreshold: 3 },
      { probeThreshold: 3, numberOfProbes: 3 },
    ],
    ["a gateway that the caller says nothing of", frontends, { subnet }, { subnet, gatewayLoadBalancer: a }],
  ])("is blind to %s", (_, list, desired, observed) => {
    expect(compareChild(list, child(desired), child(observed))).toEqual([]);
  });

  test.each([
    [
      "a default that was changed",
      rules,
      {},
      { idleTimeoutInMinutes: 30 },
      { path: "idleTimeoutInMinutes", from: 30, to: 4 },
    ],
    ["a flag that was set", rules, {}, { enableFloatingIP: true }, { path: "enableFloatingIP", from: true, to: false }],
    ["a probe that was added", rules, {}, { probe: { id: `${id}/probes/up` } }, { path: "probe", from: "up" }],
    [
      "the case of a path",
      "probes",
      { requestPath: "/up" },
      { requestPath: "/UP" },
      { path: "requestPath", from: "/UP", to: "/up" },
    ],
    [
      "a gateway where null was asked",
      frontends,
      { gatewayLoadBalancer: null },
      { gatewayLoadBalancer: a },
      { path: "gatewayLoadBalancer", from: a.id },
    ],
  ])("sees %s, and merging removes the difference", (_, list, desired, observed, change) => {
    expect(compareChild(list, child(desired), child(observed))).toEqual([change]);
    expect(compareChild(list, child(desired), mergeChild(list, child(desired), child(observed)))).toEqual([]);
  });

  test("zones are a set, and are left alone unless given", () => {
    const observed = child({ subnet }, { zones: ["3", "1", "2"] });
    const paths = (zones) => compareChild(frontends, child({ subnet }, { zones }), observed).map(({ path }) => path);
    expect([undefined, ["1", "2", "3"], ["1"]].map(paths)).toEqual([[], [], ["zones"]]);
  });
});

describe("merging into a body that was read", () => {
  const nic = { id: networkId("shop", "networkInterfaces/vm/ipConfigurations/one") };
  const ours = aWireRule(id, "Ours", 80);
  const observed = {
    name: "edge",
    etag: 'W/"1"',
    future: 1,
    properties: {
      provisioningState: "Succeeded",
      resourceGuid: "guid",
      future: 2,
      frontendIPConfigurations: [{ name: "fe", properties: { subnet } }],
      backendAddressPools: [
        {
          name: "web",
          properties: {
            backendIPConfigurations: [nic],
            loadBalancingRules: [{ id: `${id}/loadBalancingRules/Ours` }],
            loadBalancerBackendAddresses: [{ name: "n", properties: { networkInterfaceIPConfiguration: nic } }],
          },
        },
        { name: "next", properties: {} },
      ],
      loadBalancingRules: [
        {
          ...ours,
          etag: 'W/"1"',
          future: 3,
          properties: { ...ours.properties, future: 4, backendAddressPools: [pool("web")] },
        },
        aWireRule(id, "theirs", 81),
        aWireRule(id, "old", 82),
      ],
    },
  };
  const before = structuredClone(observed);
  const desired = { loadBalancingRules: [aWireRule(id, "ours", 80, { pool: "next" }), aWireRule(id, "new", 83)] };
  const removable = ["loadBalancingRules/ours", "loadBalancingRules/old", "probes/never-there"];
  const inventory = removable.map((path) => ({ id: `${id}/${path}`, owned: true }));
  let [body, merged, changes] = [];

  beforeAll(async () => {
    const plan = await planned(observed, { id, body: { properties: desired } }, [{ id, owned: true }, ...inventory]);
    [body, changes] = [plan.write.body, plan.changes];
    [merged] = body.properties.loadBalancingRules;
  });

  test("keeps other people's children, and the spelling of names", () => {
    expect(namesOf(body.properties.loadBalancingRules)).toEqual(["Ours", "new", "theirs"]);
  });

  test("keeps unknown fields at every depth, on our own children too", () => {
    expect([body.future, body.properties.future, merged.future, merged.properties.future]).toEqual([1, 2, 3, 4]);
  });

  test("sends nothing read-only", () => {
    expect(JSON.stringify(body)).not.toMatch(/etag|provisioningState|resourceGuid|networkInterfaces/);
    expect(body.properties.backendAddressPools).toEqual([
      { name: "web", properties: {} },
      { name: "next", properties: {} },
    ]);
  });

  test("sends every list", () => expect(childLists.filter((list) => !body.properties[list])).toEqual([]));

  test("does not echo the old pool beside the new", () => {
    expect([merged.properties.backendAddressPool, merged.properties.backendAddressPools]).toEqual([
      pool("next"),
      undefined,
    ]);
  });

  test("leaves what was read untouched", () => expect(observed).toEqual(before));

  test("is described by the diff", () => {
    expect(changes.map((change) => `${change.action} ${change.id.split("/").at(-1)}`)).toEqual([
      "update ours",
      "create new",
      "delete old",
    ]);
  });

  test("a NIC that ARM lists twice is one member", () => {
    expect(nicMembers(observed.properties.backendAddressPools[0])).toEqual([nic.id]);
  });
});

describe("pool members", () => {
  const member = (name, last) => ipMember(name, `10.1.0.${last}`, vnet);
  const holding = (...members) => ({
    name: "edge",
    etag: 'W/"7"',
    properties: { backendAddressPools: [{ name: "web", properties: { loadBalancerBackendAddresses: members } }] },
  });

  test("are written through the pool, under the load balancer's etag, beside other people's", async () => {
    const { write, foreign } = await planMembers(holding(member("old", 4), member("theirs", 5)), "WEB", [
      member("new", 6),
    ]);
    expect([write.method, write.id.toLowerCase(), write.ifMatch]).toEqual([
      "PUT",
      pool("web").id.toLowerCase(),
      'W/"7"',
    ]);
    expect(namesOf(write.body.properties.loadBalancerBackendAddresses)).toEqual(["new", "theirs"]);
    expect(foreign).toEqual([pool("web").id, `${pool("web").id}/loadBalancerBackendAddresses/theirs`]);
  });

  test("an address that someone else added is not added twice", async () => {
    expect(await planMembers(holding(member("theirs", 4)), "web", [member("new", 4)])).toMatchObject({
      state: "ready",
      changes: [],
    });
  });

  test("a member that the engineer on call drained stays drained", async () => {
    const drained = member("a", 4);
    drained.properties.adminState = "Down";
    expect(await planMembers(holding(drained), "web", [member("a", 4)])).toMatchObject({ state: "ready", changes: [] });
  });
});

test("tags are matched without case, and other people's stay", () => {
  const observed = { Team: "web", old: "1", policy: "x" };
  const merged = mergeTags(observed, { team: "Web", constructor: "c" }, ["OLD", "team"]);
  expect(merged).toEqual({ Team: "Web", policy: "x", constructor: "c" });
  expect(tagChanges(observed, merged)).toEqual([
    { path: "tags.Team", from: "web", to: "Web" },
    { path: "tags.old", from: "1" },
    { path: "tags.constructor", to: "c" },
  ]);
});

test.each([
  ["Succeeded", false, false],
  ["Accepted", true, false],
  ["updating", true, false],
  ["Deleting", true, false],
  ["Failed", false, true],
])("a resource that is %s is busy: %s; has failed: %s", (provisioningState, busy, failed) => {
  const resource = { properties: { provisioningState } };
  expect([isBusy(resource), hasFailed(resource)]).toEqual([busy, failed]);
});

test("a pool of addresses stays one when ARM names the NICs that have them", async () => {
  const nic = { id: networkId("shop", "networkInterfaces/vm/ipConfigurations/one") };
  const [kept, added] = [ipMember("a", "10.1.0.4", vnet), ipMember("b", "10.1.0.5", vnet)];
  const resolved = { ...kept, properties: { ...kept.properties, networkInterfaceIPConfiguration: nic } };
  const live = child({ backendIPConfigurations: [nic], loadBalancerBackendAddresses: [resolved] });
  const { write } = await planMembers({ properties: { backendAddressPools: [live] } }, "x", [added]);
  expect(nicMembers(live)).toEqual([]);
  expect(write.body.properties).toEqual({ loadBalancerBackendAddresses: [kept, added] });
});
