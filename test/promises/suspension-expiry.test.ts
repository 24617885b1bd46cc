// A suspension that expires holds only if someone else changed Azure. An edit of the Cluster is not such a change.

import { refusal } from "./azure.ts";
import { cluster, masterPool, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story, type World } from "./world.ts";

const web = service("web");
const tagged = (tier: string) => cluster({ tags: { tier } });
const briefly = { reason: "a quick look", seconds: 60 };

test.each([
  ["its first spec", [], []],
  ["an edit of its first spec", [], ["green"]],
  ["an edit of its last good spec", ["green"], []],
])(
  "a Cluster's edit does not prolong the suspension of a Service that was made during %s",
  story(async (world, _, landed, unfinished) => {
    for (const tier of landed) await world.establish(tagged(tier));
    // The Cluster is not Ready for as long as a write for one of its Services is going on.
    const fault = world.azure.fault("PUT", "publicIPAddresses", refusal(500, "InternalServerError"), {
      bodyPattern: "default/slow",
    });
    const slow = service("slow", {}, { ports: [81] });
    for (const tier of unfinished) await world.apply(tagged(tier), slow);
    await pass(second);
    await world.apply(tagged("blue"), web, slow);
    await world.ready(web);
    expect(await world.condition(cluster())).toMatchObject({ status: "Unknown" });

    await world.post(cluster(), "suspend", briefly);
    await world.apply(tagged("red"));
    fault.clear();
    await pass(2 * minute);
    expect(await world.condition(web, "Suspended")).toBeUndefined();
    await world.ready(tagged("red"), web);
  }),
);

test(
  "edits of a Cluster that has never been Ready do not prolong the suspension of a Service that they have not reached",
  story(async (world) => {
    const outage = refusal(500, "InternalServerError");
    world.azure.fault("PUT", "publicIPAddresses", outage, { bodyPattern: "default/slow" });
    await world.apply(tagged("blue"), web, service("slow", {}, { ports: [81] }));
    await world.ready(web);

    // The Service is leaving its public IP, which someone else's rule still uses. So that is neither tagged nor deleted.
    const [{ id }] = world.azure.ofType("loadBalancers");
    await world.azure.edit(id, ({ properties: { loadBalancingRules: rules } }) =>
      rules.push({ name: "theirs", properties: { ...rules[0].properties, frontendPort: 99, backendPort: 99 } }),
    );
    world.azure.fault("PUT", "loadBalancers/shop-internal", outage);
    await world.apply(tagged("green"), service("web", { "azure-load-balancer-internal": "true" }));
    await pass(10 * second);
    await world.post(web, "suspend", briefly);
    await world.azure.edit(id, ({ properties }) => properties.loadBalancingRules.pop());
    await world.apply(tagged("red"));
    await pass(2 * minute);
    expect(await world.condition(web, "Suspended")).toBeUndefined();
  }),
);

describe("when the Cluster is edited while only a Service is suspended", () => {
  async function editDuringSuspension(world: World): Promise<string> {
    await world.establish(tagged("green"), web);
    await world.post(web, "suspend", { ...briefly, seconds: 600 });
    await world.establish(tagged("blue"));
    await world.establish(tagged("red"));
    return world.azure.ofType("publicIPAddresses").find(({ tags }) => tags?.tier === "green").id;
  }

  test(
    "the suspension expires, and the edit reaches the Service",
    story(async (world) => {
      const address = await editDuringSuspension(world);
      await pass(11 * minute);
      expect(await world.condition(web, "Suspended")).toBeUndefined();
      expect(world.azure.get(address).tags.tier).toBe("red");
    }),
  );

  test(
    "what someone changed by hand in the same field is not undone",
    story(async (world) => {
      const address = await editDuringSuspension(world);
      await world.azure.edit(address, ({ tags }) => Object.assign(tags, { tier: "gold" }));
      await pass(11 * minute);
      expect(await world.condition(web, "Suspended")).toMatchObject({ status: "True" });
      expect(world.azure.get(address).tags.tier).toBe("gold");
    }),
  );
});

describe("when a Cluster's edit has reached a Service, and is replaced while that is suspended", () => {
  const pooled = (backendPoolName: string) => cluster({ backendPoolName });

  /** Suspends `target` and applies `next` just before Trimtab's first write to a resource whose path matches. */
  async function replaceEdit(world: World, path: RegExp, target, [first, edit, next]): Promise<void> {
    await world.establish(first, web);
    let isReplaced = false;
    world.azure.intercept = async (request, go) => {
      if (!isReplaced && request.method !== "GET" && path.test(request.path)) {
        isReplaced = true;
        await world.post(target, "suspend", { ...briefly, seconds: 600 });
        await world.apply(next);
      }
      return go();
    };
    await world.apply(edit);
    await world.eventually(() => expect(isReplaced).toBe(true));
    await world.ready(next);
  }

  test.each([
    ["a third tag", /publicIPAddresses/, web, ["green", "blue", "red"].map(tagged)],
    ["the first tag", /publicIPAddresses/, web, ["green", "blue", "green"].map(tagged)],
    ["a third pool", /loadBalancers\/shop$/, web, ["first", "second", "third"].map(pooled)],
    [
      "a third pool, with the Cluster suspended",
      /loadBalancers\/shop$/,
      cluster(),
      ["first", "second", "third"].map(pooled),
    ],
  ])(
    "the suspension expires after an edit to %s",
    story(async (world, _, path, target, versions) => {
      await replaceEdit(world, path, target, versions);
      await pass(15 * minute);
      expect(await world.condition(web, "Suspended")).toBeUndefined();
      expect(await world.condition(web, "Drifted")).toMatchObject({ status: "False" });
    }),
  );

  test(
    "what someone changed by hand in the same field is not undone",
    story(async (world) => {
      await replaceEdit(world, /publicIPAddresses/, web, ["green", "blue", "red"].map(tagged));
      const [{ id }] = world.azure.ofType("publicIPAddresses");
      await world.azure.edit(id, ({ tags }) => Object.assign(tags, { tier: "gold" }));
      await pass(15 * minute);
      expect(await world.condition(web, "Suspended")).toMatchObject({ status: "True" });
      expect(world.azure.get(id).tags.tier).toBe("gold");
    }),
  );
});

describe("a resource is missing when a suspension expires", () => {
  test(
    "and the suspension ends if it is the role assignment of an identity that Trimtab has just made again",
    story(async (world) => {
      const outage = refusal(500, "InternalServerError");
      const identities = () => world.azure.ofType("userAssignedIdentities");
      const pool = masterPool();
      await world.establish(pool);
      world.azure.fault("DELETE", "publicIPAddresses", outage);
      await world.delete(pool);
      await world.eventually(() => expect(identities()).toEqual([]));

      const creation = world.azure.fault("PUT", "userAssignedIdentities", { type: "holdRequest" });
      await world.apply(pool);
      await world.eventually(() => expect(creation.hits()).toBe(1));
      await world.post(pool, "suspend", briefly);
      creation.clear();
      await pass(2 * minute);
      expect(identities()).toHaveLength(1);
      expect(await world.condition(pool, "Suspended")).toBeUndefined();
    }),
  );

  test(
    "and the suspension holds if someone deleted it",
    story(async (world) => {
      const pool = masterPool();
      await world.establish(pool);
      await world.post(pool, "suspend", { ...briefly, seconds: 600 });
      for (const { id } of world.azure.ofType("roleAssignments")) await world.azure.delete(id);
      await pass(11 * minute);
      expect(await world.condition(pool, "Suspended")).toMatchObject({ status: "True" });
      expect(world.azure.ofType("roleAssignments")).toEqual([]);
    }),
  );
});

test(
  "a write of Trimtab's that fails during a suspension does not prolong it",
  story(async (world) => {
    await world.establish(cluster(), web);
    const fault = world.azure.fault("PUT", "networkSecurityGroups", { type: "failOperation", message: "no luck" });
    const edited = service("web", {}, { ports: [81] });
    let isSuspended = false;
    world.azure.intercept = async ({ method, path }, go) => {
      if (!isSuspended && method === "PUT" && path.includes("/networkSecurityGroups/")) {
        isSuspended = true;
        await world.post(cluster(), "suspend", briefly);
      }
      return go();
    };
    await world.apply(edited);
    await world.eventually(() => expect(fault.hits()).toBe(1));
    fault.clear();
    await pass(2 * minute);
    expect(await world.condition(cluster(), "Suspended")).toBeUndefined();
    await world.ready(cluster(), edited);
  }),
);
