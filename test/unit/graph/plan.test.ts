// The planner under a toy kind, whose spec is the list of what it declares.
import { ArmError } from "../../../shared/arm/arm-error.ts";
import { armId, lastSegment } from "../../../shared/arm/id.ts";
import { withMembers } from "../../../shared/arm/network/desired-members.ts";
import { ipMember } from "../../../shared/arm/network/members.ts";
import { membersId } from "../../../shared/arm/types/load-balancer.ts";
import { groupId, networkId } from "../../support/arm.ts";
import { namesOf } from "../../support/load-balancers.ts";
import { memoryAzure, planRig } from "../../support/plan-rig.ts";

const toy = {
  compose({ root, children }) {
    const all = (list) =>
      [root, ...children].flatMap(({ key, spec }) => (spec?.[list] ?? []).map((item) => ({ ...item, owner: key })));
    return { resources: all("resources"), blockers: all("blockers") };
  },
};

const idOf = (name) => `${groupId("shop")}/providers/Toy.Box/things/${name}`;
const thing = (name, properties = {}, more = {}) => ({ id: idOf(name), body: { properties }, ...more });
const uses = (name) => ({ target: { id: idOf(name) } });
const vnetId = networkId("shop", "virtualNetworks/vnet");
const vnet = { id: vnetId, mode: "shared" };
const subnet = (name, size = 1) => ({ id: `${vnetId}/subnets/${name}`, body: { properties: { size } } });
const objectOf = (resources, name = "root", blockers = []) => ({ metadata: { name }, resources, blockers });
const named = ({ write: { method, id } }) => `${method === "DELETE" ? "-" : ""}${lastSegment(id)}`;

/** A root that is Ready with `resources`. Azure refuses the writes whose names are in `refused`. */
async function serving(resources, existing = []) {
  const azure = memoryAzure(existing);
  const refused = new Set();
  const perform = async (step) => {
    if (refused.has(named(step))) throw new ArmError({ status: 409, code: "ScopeLocked", message: "locked" });
    await azure.perform(step);
  };
  const rig = planRig(toy, objectOf(resources), { ...azure, perform }, ({ code }) => code === "ScopeLocked");
  await rig.converge();
  return {
    ...rig,
    azure,
    refused,
    live: (id) => azure.resources.get(armId(id)).properties,
    outcome: async (key = "root") => (await rig.plan()).outcomes.get(key),
  };
}

describe("order", () => {
  const chain = [thing("a", uses("b")), thing("b")];
  const dependent = [thing("a", {}, { dependsOn: [idOf("b")] }), thing("b")];

  test.each([
    ["nothing is written once Azure matches", chain, chain, ""],
    ["unrelated resources are written side by side", [], [thing("a"), thing("b")], "a b"],
    ["what a body points to is created first", [], chain, "b, a"],
    ["and deleted last", chain, [], "-a, -b"],
    ["a stated dependency is created first", [], dependent, "b, a"],
    ["and deleted last, too", dependent, [], "-a, -b"],
    ["a replacement serves before the old one goes", chain, [thing("a", uses("c")), thing("c")], "c, a, -b"],
    ["even if nothing points to either", [thing("a")], [thing("b")], "b, -a"],
    ["what cannot be written yet keeps the old one", [thing("a")], [thing("b", {}, { pending: true })], ""],
    ["unless the object serves without it", [thing("a")], [thing("b", {}, { pending: true, secondary: true })], "-a"],
    [
      "what is in the way of its replacement goes first",
      [thing("a")],
      [thing("b", {}, { after: [idOf("a")] })],
      "-a, b",
    ],
  ])("%s", async (_, before, after, want) => {
    const rig = await serving(before);
    rig.edit(objectOf(after));
    expect(await rig.order(named)).toBe(want);
  });

  test.each([
    ["Azure is still working on", (rig) => Object.assign(rig.live(idOf("b")), { provisioningState: "Updating" })],
    ["an operation of ours is running on", (rig) => rig.scope.running.add(armId(idOf("b")))],
  ])("a resource that %s is neither written nor pointed to", async (_, occupy) => {
    const rig = await serving([thing("b")]);
    occupy(rig);
    rig.edit(objectOf([thing("a", uses("b")), thing("b", { size: 2 }), thing("c")]));
    expect([await rig.order(named), (await rig.outcome()).state]).toEqual(["c", "progressing"]);
  });
});

describe("batching", () => {
  const theirs = { name: "theirs", properties: { future: 1 } };
  const existing = () => [{ id: vnetId, etag: 'W/"7"', future: 2, properties: { subnets: [theirs] } }];

  test("the children of several objects go out in one conditional write, beside other people's", async () => {
    const rig = await serving([], existing());
    for (const name of ["a", "b"]) rig.apply(objectOf([vnet, subnet(name)], name));
    const subnets = [theirs, ...["a", "b"].map((name) => ({ name, properties: { size: 1 } }))];
    expect((await rig.plan()).steps).toMatchObject([
      { members: ["a", "b"], write: { method: "PUT", ifMatch: 'W/"7"', body: { future: 2, properties: { subnets } } } },
    ]);
  });

  test.each([
    ["a child is replaced in one write", objectOf([vnet, subnet("c")], "a"), {}, ["b", "c", "theirs"]],
    [
      "a frozen object's edit is left out of another's write",
      objectOf([vnet, subnet("c")], "a"),
      { frozen: true },
      ["a", "b", "theirs"],
    ],
    ["a deletion takes only the object's own", objectOf([], "a"), { goal: "absent" }, ["b", "theirs"]],
  ])("%s", async (_, object, flags, want) => {
    const rig = await serving([], existing());
    rig.apply(objectOf([vnet, subnet("a")], "a"));
    await rig.converge();
    rig.apply(object, flags);
    rig.apply(objectOf([vnet, subnet("b")], "b"));
    expect([await rig.order(named), namesOf(rig.live(vnetId).subnets)]).toEqual(["vnet", want]);
  });

  test("writes that compete for a resource take turns, however often each comes back", async () => {
    const id = networkId("shop", "loadBalancers/edge");
    const backendAddressPools = ["p", "q"].map((name) => ({ name, properties: {} }));
    const frontendIPConfigurations = [{ name: "fe", properties: { subnet: { id: subnet("nodes").id } } }];
    const rig = await serving(
      [],
      [{ id, sku: { name: "Standard" }, properties: { frontendIPConfigurations, backendAddressPools } }],
    );
    const turns = [];
    for (let turn = 1; turn <= 6; turn++) {
      const body = withMembers([ipMember("node", `10.1.0.${turn}`, vnetId)]);
      for (const name of ["p", "q"])
        rig.apply(objectOf([{ id: membersId(`${id}/backendAddressPools/${name}`), mode: "merged", body }], name));
      rig.apply(objectOf([{ id, mode: "merged", body: { tags: { turn: `${turn}` } } }], "tags"));
      turns.push((await rig.round()).steps.map(named).join(" "));
    }
    expect(turns).toEqual(["edge", "p", "q", "edge", "p", "q"]);
  });
});

describe("ownership and pruning", () => {
  const existing = () => [{ id: idOf("a"), properties: { size: 1, resourceGuid: "theirs" } }];

  test.each([
    ["someone else's resource blocks the object, and survives it", {}, ["", "NotOwned", ""]],
    ["an adopted one is kept true, and goes with the object", { adopt: true }, ["a", "ready", "-a"]],
    ["a shared one is used as it is, and stays", { mode: "shared" }, ["", "ready", ""]],
    ["a merged one gets its fields, and stays", { mode: "merged" }, ["a", "ready", ""]],
    ["an observed one is never written", { mode: "observed" }, ["", "ready", ""]],
  ])("%s", async (_, options, want) => {
    const rig = await serving([], existing());
    rig.edit(objectOf([thing("a", { size: 2 }, options)]));
    const written = await rig.order(named);
    const { reason, state } = await rig.outcome();
    rig.remove("root");
    expect([written, reason ?? state, await rig.order(named)]).toEqual(want);
  });

  test("the last owner to leave deletes a resource", async () => {
    const rig = await serving([]);
    for (const name of ["one", "two"]) rig.apply(objectOf([thing("a")], name));
    const writes = [await rig.order(named)];
    for (const name of ["one", "two"]) {
      rig.remove(name);
      writes.push(await rig.order(named));
    }
    expect(writes).toEqual(["a", "", "-a"]);
  });

  test("a tag that left the spec goes, and other people's stay", async () => {
    const tagged = (tags) => [{ id: idOf("a"), body: { tags } }];
    const rig = await serving(tagged({ team: "web", old: "1" }));
    rig.azure.resources.get(armId(idOf("a"))).tags.policy = "x";
    rig.edit(objectOf(tagged({ team: "web" })));
    expect((await rig.plan()).steps.map(({ write }) => write.body.tags)).toEqual([{ team: "web", policy: "x" }]);
  });

  test("a refused deletion is a leftover that undoes nothing, and is tried again when its time has come", async () => {
    const rig = await serving([thing("a")]);
    rig.refused.add("-a");
    rig.edit(objectOf([thing("b")]));
    expect(await rig.order(named)).toBe("b, -a");
    expect(await rig.outcome()).toMatchObject({ state: "ready", status: { leftovers: [idOf("a")] } });
    rig.refused.clear();
    rig.scope.now = (await rig.plan()).retryAt;
    expect([await rig.order(named), (await rig.outcome()).status]).toEqual(["-a", undefined]);
  });

  test("an object is not gone while Azure refuses to delete its resource, and keeps what that uses", async () => {
    const rig = await serving([thing("a", uses("b")), thing("b"), thing("c")]);
    rig.refused.add("-a");
    rig.remove("root");
    expect([await rig.order(named), (await rig.outcome()).reason]).toEqual(["-a -c", "AzureRefused"]);
  });

  test("what a deleted child has to leave in use is removed by the root once it is free", async () => {
    const rig = await serving([]);
    const id = networkId("shop", "routeTables/routes");
    rig.apply(objectOf([{ id }], "child"));
    await rig.converge();
    rig.live(id).subnets = [{ id: subnet("theirs").id }];
    rig.remove("child");
    expect([await rig.order(named), rig.members.has("child")]).toEqual(["", false]);
    rig.live(id).subnets = [];
    expect(await rig.order(named)).toBe("-routes");
  });
});

describe("falling back", () => {
  const blocker = { reason: "NoRoom", message: "no room" };
  const edited = [thing("a", { size: 2 }), thing("b")];
  const drift = (rig) => Object.assign(rig.live(idOf("a")), { size: 9 });

  test.each([
    ["none of a blocked edit is written", [blocker], {}, () => {}, ["", 1, "NoRoom"]],
    ["the last good spec is still repaired", [blocker], {}, drift, ["a", 1, "NoRoom"]],
    ["unless the policy is to report", [blocker], { reportOnly: true }, drift, ["", 9, "NoRoom"]],
    [
      "an edit that Azure refuses halfway is undone",
      [],
      {},
      (rig) => rig.refused.add("b"),
      ["a b, a", 1, "AzureRefused"],
    ],
    ["whatever the policy", [], { reportOnly: true }, (rig) => rig.refused.add("b"), ["a b, a", 1, "AzureRefused"]],
    ["what a refused edit created is removed", [], {}, (rig) => rig.refused.add("a"), ["a b, -b", 1, "AzureRefused"]],
  ])("%s", async (_, blockers, flags, prepare, want) => {
    const rig = await serving([thing("a", { size: 1 })]);
    prepare(rig);
    rig.edit(objectOf(edited, "root", blockers), flags);
    expect([await rig.order(named), rig.live(idOf("a")).size, (await rig.outcome()).reason]).toEqual(want);
  });

  test("a blocked object holds up no other, and shows what it would have changed", async () => {
    const rig = await serving([]);
    rig.apply(objectOf([thing("a")], "blocked", [blocker]));
    rig.apply(objectOf([thing("b")], "other"));
    expect(await rig.order(named)).toBe("b");
    expect(await rig.outcome("blocked")).toMatchObject({
      state: "blocked",
      changes: [{ action: "create", id: idOf("a") }],
    });
  });

  test.each([
    [503, "progressing"],
    [403, "blocked"],
  ])("a read that fails with %i stops only the object that needs it, and deletes nothing", async (status, state) => {
    const rig = await serving([thing("a"), thing("b")]);
    rig.edit(objectOf([thing("a")]));
    rig.apply(objectOf([thing("c")], "other"));
    const { steps, outcomes } = await rig.plan({}, ({ name }) => {
      if (name === "a") throw new ArmError({ status, code: "No", message: "no" });
    });
    expect([steps.map(named), outcomes.get("root")]).toMatchObject([["c"], { state, unchecked: true }]);
  });
});
