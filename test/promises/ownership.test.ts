// Other people's things survive, deletion and take-over are asked for, and what Trimtab made goes in the end.
import { aWireRule, namesOf } from "../support/load-balancers.ts";
import { operationMs, refusal } from "./azure.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import {
  addressesOf,
  balancer,
  cluster,
  conditionOf,
  INTERNAL,
  ids,
  leftoversOf,
  masterPool,
  nodes,
  remains,
  service,
} from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, sweepEveryMs, type World } from "./world.ts";

const web = service("web");
const other = (spec = {}) => cluster(spec, { name: "other" });

describe("when one Service, uid included, is applied to two Clusters that share a security group", () => {
  const twin = service("web", {}, { cluster: "other" });

  /** What becomes of a packet to a Service that is Ready, or else the reason why it is not. */
  async function outcomeOf(world: World, manifest): Promise<string> {
    const { status, reason } = await world.condition(manifest);
    return status === "True" ? send(world, { to: await world.addressOf(manifest) }).fate : reason;
  }

  async function applyBoth(world: World) {
    await world.establish(cluster(), other({ nodes: nodes(20) }));
    await world.apply(web, twin);
    await pass(2 * sweepEveryMs);
    return [await outcomeOf(world, web), await outcomeOf(world, twin)];
  }

  test(
    "at once, both serve or one says that it is claimed, and neither undoes the other",
    story(async (world) => {
      const outcomes = await applyBoth(world);
      expect(outcomes.sort().join()).toMatch(/^(delivered|ClaimedElsewhere),delivered$/);
      const writes = world.azure.recordWrites();
      await pass(2 * sweepEveryMs);
      expect(writes()).toEqual([]);
    }),
  );

  test(
    "deleting one leaves the other's traffic alone",
    story(async (world) => {
      const [first] = await applyBoth(world);
      const [staying, leaving] = first === "delivered" ? [web, twin] : [twin, web];
      const breaches = watchTraffic(world, { open: [{ to: await world.addressOf(staying) }] });
      await world.delete(leaving);
      await world.gone(leaving);
      expect(breaches()).toEqual([]);
    }),
  );

  test(
    "one after the other, the first is never cut off",
    story(async (world) => {
      await world.establish(cluster(), other({ nodes: nodes(20) }), web);
      const breaches = watchTraffic(world, { open: [{ to: await world.addressOf(web) }] });
      await world.apply(twin);
      await pass(2 * sweepEveryMs);
      expect(breaches()).toEqual([]);
      expect(await outcomeOf(world, twin)).toMatch(/^(delivered|ClaimedElsewhere|NotAdopted)$/);
    }),
  );
});

describe("a Cluster's pool is not overwritten", () => {
  const elsewhere = nodes(4).map(({ name }, index) => ({ name, address: nodes(20)[index].address }));
  const impostor = other({ clusterName: "shop", nodes: elsewhere });
  const theirs = service("theirs", {}, { cluster: "other" });

  /** Applies the second Cluster, and gives every address that the first one's Service has reached since. */
  async function withImpostor(world: World) {
    await world.establish(cluster(), web);
    const to = await world.addressOf(web);
    const pools = new Set<string>();
    const note = () => pools.add(send(world, { to }).reached.sort().join());
    world.azure.afterEveryWrite(note);
    await world.apply(impostor, theirs);
    await pass(2 * sweepEveryMs);
    note();
    return pools;
  }

  test(
    "by a second Cluster with the same clusterName and node names, which is blocked",
    story(async (world) => {
      expect([...(await withImpostor(world))]).toEqual([addressesOf(nodes(4)).join()]);
      expect([await world.condition(impostor), await world.condition(theirs)]).toContainEqual(
        expect.objectContaining({ status: "False" }),
      );
      expect(await world.condition(web)).toMatchObject({ status: "True" });
    }),
  );

  test(
    "or emptied by the deletion of such a Cluster",
    story(async (world) => {
      const pools = await withImpostor(world);
      await world.delete(theirs, impostor);
      await world.gone(theirs, impostor);
      expect([...pools]).toEqual([addressesOf(nodes(4)).join()]);
    }),
  );
});

describe("what someone else creates between Trimtab's read and its write", () => {
  /** Someone else makes the same resource first, without Trimtab's tags. Gives it once it exists. */
  function race({ azure }: World, type: string) {
    const { promise, resolve } = Promise.withResolvers();
    let raced = false;
    azure.intercept = async ({ method, path, body }, send) => {
      if (raced || method !== "PUT" || path.split("/").at(-2) !== type) return send();
      raced = true;
      resolve(await azure.put(path, { ...JSON.parse(body), tags: undefined }));
      return send();
    };
    return promise;
  }

  test.each([
    ["a LoadBalancer's load balancer", "loadBalancers", balancer()],
    ["a Service's public IP", "publicIPAddresses", web],
    ["a MasterPool's public IP", "publicIPAddresses", masterPool()],
    ["a MasterPool's security group", "networkSecurityGroups", masterPool()],
  ])(
    "is not adopted, changed or deleted: %s",
    story(async (world, _, type, manifest) => {
      await world.establish(cluster());
      const racing = race(world, type);
      await world.apply(manifest);
      const theirs = await racing;
      await pass(2 * sweepEveryMs);
      const reason = expect.stringMatching(/^Not(Adopted|Owned)$/);
      expect(await world.condition(manifest)).toMatchObject({ status: "False", reason });
      await world.delete(manifest);
      await world.gone(manifest);
      expect(world.azure.get(theirs.id)).toEqual(theirs);
    }),
  );
});

test(
  "a write without a reply does not give a new LoadBalancer the load balancer that a deleted one has left",
  story(async (world) => {
    await world.establish(balancer());
    world.azure.fault("PUT", "/loadBalancers/", { type: "dropReply" }, { times: 1 });
    await world.establish(balancer({ tags: { team: "red" } }));
    const theirs = { name: "theirs", properties: { subnet: { id: ids.subnet } } };
    await world.azure.edit(ids.edge, ({ properties }) => properties.frontendIPConfigurations.push(theirs));
    await world.delete(balancer());
    await world.gone(balancer());

    const writes = world.azure.recordWrites();
    await world.apply(balancer());
    await pass(15 * minute);
    expect([(await world.condition(balancer())).reason, writes()]).toEqual(["NotOwned", []]);
  }),
);

test.each([
  ["a LoadBalancer", "/loadBalancers/", balancer()],
  ["a Service", "/publicIPAddresses/", web],
  ["a MasterPool", "/publicIPAddresses/", masterPool()],
])(
  "%s still owns what it created when the reply is lost",
  story(async (world, _, pathPattern, manifest) => {
    await world.establish(cluster());
    const lost = world.azure.fault("PUT", pathPattern, { type: "dropReply" }, { times: 1 });
    await world.establish(manifest);
    expect(lost.hits()).toBe(1);
    await world.delete(manifest);
    await world.gone(manifest);
    expect(remains(world.azure)).toEqual([]);
  }),
);

describe("when Services of two Clusters share an address, nothing is left once both are deleted", () => {
  test.each([
    ["a public address, its maker first", {}, sources.internet, true],
    ["a public address, its maker last", {}, sources.internet, false],
    ["an internal address, its maker first", INTERNAL, sources.neighbour, true],
  ])(
    "%s",
    story(async (world, _, annotations, from, makerFirst) => {
      const maker = [service("web", annotations), cluster()];
      await world.establish(...maker.toReversed());
      const to = await world.addressOf(maker[0]);
      const pinned = { ...annotations, "azure-load-balancer-ipv4": to };
      const guest = [
        service("guest", pinned, { cluster: "other", ports: [81] }),
        other({ loadBalancerName: "shop", nodes: nodes(20) }),
      ];
      await world.establish(...guest.toReversed());

      const [first, last] = makerFirst ? [maker, guest] : [guest, maker];
      const breaches = watchTraffic(world, { open: [{ from, to, port: last[0].spec.ports[0].port }] });
      await world.delete(...first);
      await pass(2 * sweepEveryMs);
      expect(breaches()).toEqual([]);
      await world.delete(...last);
      await world.gone(...first, ...last);
      await world.eventually(() => expect(remains(world.azure)).toEqual([]));
    }),
  );
});

describe("a repair keeps a field that Trimtab does not know", () => {
  const inMasters = ({ id }) => id.includes("/masters/");
  const inShop = ({ id }) => id.includes("/shop/");
  test.each([
    [
      "a MasterPool's security rule",
      [masterPool()],
      "networkSecurityGroups",
      inMasters,
      "securityRules",
      "access",
      "Deny",
    ],
    [
      "a MasterPool's load-balancing rule",
      [masterPool()],
      "loadBalancers",
      inMasters,
      "loadBalancingRules",
      "backendPort",
      1,
    ],
    ["a Service's security rule", [cluster(), web], "networkSecurityGroups", inShop, "securityRules", "access", "Deny"],
    ["a LoadBalancer's probe", [balancer()], "loadBalancers", inShop, "probes", "port", 1],
  ])(
    "in %s",
    story(async (world, _, manifests, type, isIt, list, field, drifted) => {
      const { azure } = world;
      await world.establish(...manifests);
      const { id } = azure.ofType(type).find(isIt);
      const child = () => azure.get(id).properties[list][0].properties;
      const wanted = child()[field];
      await azure.edit(id, ({ properties }) =>
        Object.assign(properties[list][0].properties, { [field]: drifted, novelty: 7 }),
      );
      await world.eventually(() => expect(child()[field]).toBe(wanted));
      expect(child()).toMatchObject({ novelty: 7 });
    }),
  );
});

describe("a change in the case of resourceGroup alone", () => {
  test.each([
    ["a MasterPool", [masterPool({ count: 3 })], masterPool({ count: 3 }, { resourceGroup: "MASTERS" })],
    ["a Cluster", [cluster(), web], cluster({ resourceGroup: "SHOP" })],
    ["a LoadBalancer", [balancer()], balancer({ resourceGroup: "SHOP" })],
  ])(
    "writes nothing, and each resource of %s is then deleted once",
    story(async (world, _, manifests, respelt) => {
      await world.establish(...manifests);
      const writes = world.azure.recordWrites();
      await world.establish(respelt);
      expect(writes()).toEqual([]);
      // Azure keeps a NIC for its VM for three minutes, and a deletion in that time has to be sent again.
      await pass(3 * minute);
      await world.delete(...manifests);
      await world.gone(...manifests);
      const deletions = writes().flatMap((write) => (write.startsWith("DELETE") ? write.toLowerCase() : []));
      expect(deletions).toHaveLength(new Set(deletions).size);
      expect(remains(world.azure)).toEqual([]);
    }),
  );
});

describe("a stale 404", () => {
  const stale = ({ azure }: World, type: string) =>
    azure.fault("GET", `/${type}/[^/]+$`, refusal(404, "ResourceNotFound"), { times: 1 });

  test.each([
    ["a LoadBalancer's load balancer", "loadBalancers", [balancer()]],
    ["a Service's load balancer", "loadBalancers", [cluster(), web]],
    ["a Service's public IP", "publicIPAddresses", [cluster(), web]],
    ["a Service's security rule", "networkSecurityGroups", [cluster(), web]],
    ["a master's VM", "virtualMachines", [masterPool()]],
    ["a MasterPool's vault", "vaults", [masterPool()]],
  ])(
    "does not let a deletion leave %s behind",
    story(async (world, _, type, manifests) => {
      await world.establish(...manifests);
      // Every other read is stale, so that each stage of the deletion meets one.
      let reads = 0;
      world.azure.intercept = async ({ method, path }, send) => {
        const isStale = method === "GET" && path.split("/").at(-2) === type && ++reads % 2 === 1;
        return isStale ? { status: 404, body: { error: { code: "ResourceNotFound", message: "Not found." } } } : send();
      };
      await world.delete(manifests.at(-1));
      await world.gone(manifests.at(-1));
      expect(reads).toBeGreaterThan(0);
      expect(remains(world.azure)).toEqual([]);
    }),
  );

  test(
    "does not make a Cluster's first Service report that the security group is missing",
    story(async (world) => {
      await world.establish(cluster());
      const fault = stale(world, "networkSecurityGroups");
      const states = world.follow(web);
      await world.establish(web);
      expect(fault.hits()).toBe(1);
      expect(JSON.stringify(states)).not.toContain("SecurityGroupNotFound");
    }),
  );

  test.each([true, false])(
    "does not make a Cluster write a shared load balancer from scratch, with If-None-Match honoured: %s",
    story(async (world, honoured) => {
      const { azure } = world;
      await world.establish(cluster(), web);
      await azure.edit(ids.public, ({ properties }) => {
        const frontend = properties.frontendIPConfigurations[0].name;
        properties.loadBalancingRules.push(aWireRule(ids.public, "theirs", 9000, { frontend, pool: "shop" }));
      });
      await pass(minute);
      azure.settings.honourIfNoneMatch = honoured;
      const fault = stale(world, "loadBalancers");
      await world.establish(service("web", { "azure-load-balancer-tcp-idle-timeout": "10" }));
      expect(fault.hits()).toBe(1);
      expect(namesOf(azure.get(ids.public).properties.loadBalancingRules)).toContain("theirs");
    }),
  );

  test.each([
    ["a LoadBalancer's load balancer", "loadBalancers", [balancer()]],
    ["a Service's public IP", "publicIPAddresses", [cluster(), web]],
    ["a Cluster's security group", "networkSecurityGroups", [cluster(), web]],
    ["a master's VM", "virtualMachines", [masterPool({ count: 3 })]],
  ])(
    "of %s causes no write and no alarm",
    story(async (world, _, type, manifests) => {
      await world.establish(...manifests);
      const [states, writes] = [world.follow(manifests.at(-1)), world.azure.recordWrites()];
      const fault = stale(world, type);
      await world.establish(manifests.at(-1));
      await pass(sweepEveryMs);
      expect(fault.hits()).toBe(1);
      expect(writes()).toEqual([]);
      expect(states.map((state) => conditionOf(state, "Ready").status)).not.toContain("False");
      expect(states.map((state) => conditionOf(state, "Drifted").status)).not.toContain("True");
    }),
  );

  test(
    "after a lost reply to a public IP's creation does not cost it someone else's tag",
    story(async (world) => {
      const { azure } = world;
      await world.establish(cluster());
      azure.settings.honourIfNoneMatch = false;
      let created: string | undefined;
      azure.intercept = async ({ method, path }, send) => {
        const reply = await send();
        if (created || method !== "PUT" || !path.includes("/publicIPAddresses/")) return reply;
        created = path;
        await pass(2 * operationMs);
        await azure.edit(path, ({ tags }) => Object.assign(tags, { theirs: "kept" }));
        await pass(2 * operationMs);
        stale(world, "publicIPAddresses");
        return { dropped: true };
      };
      await world.establish(web);
      expect(azure.get(created).tags).toMatchObject({ theirs: "kept" });
    }),
  );

  test(
    "does not keep a load balancer that is really gone from being made again",
    story(async (world) => {
      await world.establish(balancer());
      await world.azure.delete(ids.edge);
      await world.eventually(() => expect(world.azure.get(ids.edge)).toBeDefined(), 3 * minute);
    }),
  );
});

describe("an object whose deletion meets a lock stays, names the leftover, and goes once the lock is lifted", () => {
  test.each([
    ["a Service's public IP", "publicIPAddresses", [cluster(), web]],
    ["a LoadBalancer's load balancer", "loadBalancers", [balancer()]],
    ["a master's NIC", "networkInterfaces", [masterPool()]],
  ])(
    "%s",
    story(async (world, _, type, manifests) => {
      const [{ azure }, manifest] = [world, manifests.at(-1)];
      await world.establish(...manifests);
      const [{ id }] = azure.ofType(type);
      const lock = azure.fault("DELETE", `/${type}/`, refusal(409, "ScopeLocked"));
      await world.delete(manifest);
      await world.eventually(() => expect(lock.hits()).toBeGreaterThan(0));
      await pass(10 * operationMs);
      expect(leftoversOf(await world.reaches(manifest, { status: "False" }, minute))).toContain(id.toLowerCase());

      const attempts = lock.hits();
      await pass(30 * minute);
      expect(lock.hits() - attempts).toBeLessThan(15);
      lock.clear();
      await world.gone(manifest);
      expect(remains(azure)).toEqual([]);
    }),
  );
});
