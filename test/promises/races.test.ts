// Requests and faults that overlap. Fault schedules found each of these, and each is cut down to its cause.

import { listOf } from "../support/objects.ts";
import { refusal } from "./azure.ts";
import { addScaleSet, addVms, byNic, grant, namingPools } from "./machines.ts";
import { send, sources, watchTraffic } from "./packets.ts";
import {
  addressesOf,
  cluster,
  DENY_ALL,
  INTERNAL,
  ids,
  NO_FLOATING_IP,
  nodes,
  pathOf,
  service,
  usersIp,
} from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story, sweepEveryMs } from "./world.ts";

const web = service("web");

test.each([1, 25])(
  "a Service whose partner in a swap of addresses is suspended after %i s says that it is blocked",
  story(async (world, seconds) => {
    await Promise.all(["one", "two"].map((name) => usersIp(world.azure, name)));
    const open = (ip) => service("open", { "azure-pip-name": ip });
    const restricted = (ip) =>
      service("restricted", { "azure-pip-name": ip, ...DENY_ALL }, { loadBalancerSourceRanges: ["198.51.100.0/24"] });
    await world.establish(cluster(), open("one"), restricted("two"));
    await world.apply(open("two"), restricted("one"));
    await pass(seconds * second);
    await world.post(restricted("one"), "suspend", { reason: "an incident" });
    await pass(6 * minute);
    expect(await world.condition(open("two"))).toMatchObject({ status: "False", reason: "PortConflict" });

    await world.post(restricted("one"), "resume");
    await world.ready(open("two"), restricted("one"));
  }),
);

test(
  "an edit of a Cluster that has never been Ready reaches Services that only report drift",
  story(async (world) => {
    const reporting = (spec) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
    // The Cluster is not Ready for as long as a write for one of its Services is going on.
    const fault = world.azure.fault("PUT", "publicIPAddresses", refusal(500, "InternalServerError"), {
      bodyPattern: "default/slow",
    });
    await world.apply(reporting(), web, service("slow", {}, { ports: [81] }));
    await world.ready(web);
    expect(await world.condition(cluster())).toMatchObject({ status: "Unknown" });

    await world.apply(reporting({ disableOutboundSNAT: true }));
    await pass(second);
    fault.clear();
    await world.ready(cluster(), web);
    await world.idle();
    const { loadBalancingRules } = world.azure.get(ids.public).properties;
    expect(loadBalancingRules.map(({ properties }) => properties.disableOutboundSnat)).toEqual([true, true]);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "False" });
  }),
);

test(
  "the status of a refused edit also shows an outage that the repair of its last good version meets",
  story(async (world) => {
    await world.establish(cluster(), web);
    world.azure.fault("PUT", "loadBalancers", refusal(400, "RequestDisallowedByPolicy"), {
      bodyPattern: '"frontendPort":81\\b',
    });
    const edited = service("web", {}, { ports: [81] });
    await world.apply(edited);
    await world.reaches(edited, { status: "False", reason: "AzureRefused" });
    await pass(20 * minute);

    const outage = world.azure.fault("PUT", "networkSecurityGroups", refusal(500, "InternalServerError"));
    await world.azure.edit(ids.securityGroup, ({ properties }) => properties.securityRules.splice(0));
    await world.eventually(() => expect(outage.hits()).toBeGreaterThan(4));
    expect((await world.condition(edited)).message).toMatch(/RequestDisallowedByPolicy.*InternalServerError/);

    outage.clear();
    await pass(2 * minute);
    expect((await world.condition(edited)).message).not.toContain("InternalServerError");
  }),
);

test(
  "a Service that is deleted with another, suspended and applied again does not count as changed by someone else",
  story(async (world) => {
    const other = service("other", {}, { ports: [90] });
    await world.establish(cluster(), web, other);
    await world.delete(web, other);
    await pass(second);
    await world.post(web, "suspend", { reason: "a quick look", seconds: 60 });
    await pass(30 * second);
    await world.apply(web);
    await world.ready(web);
    expect(await world.condition(web, "Suspended")).toBeUndefined();
  }),
);

test.each(["IP address", "NIC"])(
  "a pool by %s that was made for a Service since replaced, and is still empty, does not prolong a suspension",
  story(async (world, type) => {
    grant(world, "nodes");
    const shop = type === "NIC" ? byNic((await addVms(world, 1)).nodes) : cluster();
    const withUid = (uid) => ({ ...web, metadata: { ...web.metadata, uid } });
    await world.establish(shop);
    await world.apply(withUid("00000000-0000-4000-8000-000000000001"));
    while (!world.azure.get(ids.public)) await pass(100);
    await world.post(shop, "suspend", { reason: "a quick look", seconds: 60 });
    await world.apply(withUid("00000000-0000-4000-8000-000000000002"));
    await pass(2 * minute);
    expect(await world.condition(shop, "Suspended")).toBeUndefined();
    await world.ready(shop, web);
  }),
);

test.each([
  ["a move to the other load balancer", (world) => world.apply(service("web", INTERNAL))],
  ["its deletion", (world) => world.delete(web)],
])(
  "a suspended Service follows the nodes while %s waits",
  story(async (world, _, request) => {
    await world.establish(cluster(), web);
    const to = await world.addressOf(web);
    await world.post(web, "suspend", { reason: "an incident" });
    await request(world);
    await world.apply(cluster({ nodes: nodes(20) }));
    await world.ready(cluster());
    expect(send(world, { to }).reached.sort()).toEqual(addressesOf(nodes(20)));
  }),
);

test(
  "one stale 404 of a scale set does not leave the pool in its model for ever",
  story(async (world) => {
    grant(world, "nodes");
    const [set, vms] = [await addScaleSet(world, "pool", { capacity: 1 }), await addVms(world, 1)];
    await world.establish(byNic(set.nodes()), web);
    await world.establish(byNic(vms.nodes));
    await pass(2 * sweepEveryMs);
    const stale = world.azure.fault("GET", "virtualMachineScaleSets/pool$", refusal(404, "ResourceNotFound"), {
      times: 1,
    });
    await world.establish(byNic(vms.nodes, { tags: { team: "red" } }));
    expect(stale.hits()).toBe(1);

    await world.delete(web);
    await world.gone(web);
    await world.idle();
    expect([namingPools(world), world.azure.get(ids.public)]).toEqual([[], undefined]);
  }),
);

test(
  "a Service that waits to be adopted says so once another Cluster has adopted its rules",
  story(async (world) => {
    const annex = cluster({ nodes: nodes(40) }, { name: "annex" });
    const twin = service("web", {}, { cluster: "annex" });
    await world.establish(cluster(), annex, web);
    await world.http("DELETE", `${pathOf(web)}?orphan=true`);
    await world.gone(web);
    await world.apply(twin);
    await world.reaches(twin, { status: "False", reason: "NotAdopted" });
    await pass(2 * sweepEveryMs);

    await world.http("POST", "/v1/apply?adopt=true", web);
    await world.ready(web);
    await world.reaches(twin, { status: "False", reason: "ClaimedElsewhere" });
  }),
);

test(
  "nodes that are listed while a restricted Service is adopted join only once its deny rule names them",
  story(async (world) => {
    const spec = { loadBalancerSourceRanges: ["10.1.32.0/24"] };
    const vault = service("vault", { ...INTERNAL, ...NO_FLOATING_IP, ...DENY_ALL }, spec);
    await world.establish(cluster(), vault);
    await world.http("DELETE", `${pathOf(vault)}?orphan=true`);
    await world.gone(vault);

    const breaches = watchTraffic(world, { closed: [{ service: vault, from: sources.neighbour }] });
    await world.http("POST", "/v1/apply?adopt=true&force=true", listOf(cluster({ nodes: nodes(20) }), vault));
    await world.ready(cluster(), vault);
    expect(breaches()).toEqual([]);
    const packet = { from: "10.1.32.7", to: await world.addressOf(vault) };
    expect(send(world, packet).reached.sort()).toEqual(addressesOf(nodes(20)));
  }),
);

test(
  "a NIC that Trimtab's write leaves Failed is written again, though it has left the pool",
  story(async (world) => {
    grant(world, "nodes");
    const { nodes: both } = await addVms(world, 2);
    await world.establish(byNic(both), web);
    const fault = world.azure.fault("PUT", "networkInterfaces", { type: "failOperation" }, { times: 1 });
    await world.establish(byNic(both.slice(0, 1)));
    await pass(2 * sweepEveryMs);
    const states = world.azure.ofType("networkInterfaces").map(({ properties }) => properties.provisioningState);
    expect([fault.hits(), states]).toEqual([1, ["Succeeded", "Succeeded"]]);
  }),
);

test(
  "an edit of a Cluster does not wait for rules that someone deleted, and whose Service only reports that",
  story(async (world) => {
    const reporting = (spec) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
    await world.establish(reporting(), web);
    await world.azure.delete(ids.public);
    await world.establish(reporting({ disableOutboundSNAT: true }));
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True", reason: "Reported" });
    expect(world.azure.get(ids.public)).toBeUndefined();
  }),
);

test(
  "an adopted load balancer that its Service leaves by an edit goes with the last Cluster that uses it",
  story(async (world) => {
    await world.establish(cluster(), web);
    await world.http("DELETE", `${pathOf(web)}?orphan=true`);
    await world.gone(web);
    // The Azure provider's load balancers have none of Trimtab's tags.
    await world.azure.edit(ids.public, (balancer) => Object.assign(balancer, { tags: {} }));
    await world.http("POST", "/v1/apply?adopt=true", web);
    await world.ready(web);
    const annex = cluster({ nodes: nodes(40), loadBalancerName: "shop" }, { name: "annex" });
    const guest = service("guest", {}, { cluster: "annex", ports: [90] });
    await world.establish(annex, guest);
    await world.establish(service("web", INTERNAL));

    for (const objects of [
      [web, cluster()],
      [guest, annex],
    ]) {
      await world.delete(...objects);
      await world.gone(...objects);
    }
    expect(world.azure.get(ids.public)).toBeUndefined();
  }),
);

test.each([
  ["is still a node", 1],
  ["is no longer a node", 0],
])(
  "an instance whose join failed, and which %s, stops naming the pool",
  story(async (world, _, instances) => {
    grant(world, "nodes");
    const set = await addScaleSet(world, "pool", { capacity: 1, upgradePolicy: "Automatic" });
    const vms = await addVms(world, 1);
    await world.establish(byNic(vms.nodes), web);
    const fault = world.azure.fault("PUT", "pool/virtualMachines/0", { type: "failOperation" });
    await world.apply(byNic([...vms.nodes, ...set.nodes()]));
    await world.eventually(() => expect(fault.hits()).toBe(3));
    await world.apply(byNic([...vms.nodes, ...set.nodes().slice(0, instances)]));
    await world.delete(web);
    await pass(minute);
    fault.clear();
    await world.gone(web);
    await pass(2 * sweepEveryMs);
    expect([namingPools(world), world.azure.get(ids.public)]).toEqual([[], undefined]);
  }),
);

test.each([
  ["security rule", ids.securityGroup, (group) => group.properties.securityRules.splice(0)],
  [
    "probe",
    ids.public,
    ({ properties }) => {
      properties.probes = [];
      for (const rule of properties.loadBalancingRules) delete rule.properties.probe;
    },
  ],
])(
  "an edit of a Cluster does not wait for a deleted %s, whose Service only reports that",
  story(async (world, _, id, remove) => {
    const edit = { disableOutboundSNAT: true, tags: { team: "red" } };
    const reporting = (spec) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
    const rule = () => world.azure.get(ids.public).properties.loadBalancingRules[0].properties;
    await world.establish(reporting(), web);
    await world.azure.edit(id, remove);
    await world.establish(reporting(edit));
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True", reason: "Reported" });
    expect(world.azure.ofType("publicIPAddresses")[0].tags.team).toBe("red");
    expect(rule().disableOutboundSnat).toBe(false);

    await world.establish(cluster(edit));
    await pass(sweepEveryMs + 2 * minute);
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "False" });
    expect(rule().disableOutboundSnat).toBe(true);
  }),
);

test.each([
  ["shared", "servicenodeport"],
  ["servicenodeport", "shared"],
])(
  "a Cluster's probe mode changes from %s to %s while a Service only reports that its security rule is deleted",
  story(async (world, from, to) => {
    const reporting = (mode) =>
      cluster({ clusterServiceLoadBalancerHealthProbeMode: mode }, { annotations: { "trimtab/drift": "report" } });
    const probes = () => world.azure.get(ids.public).properties.probes.map(({ id }) => id);
    await world.establish(reporting(from), web);
    const [earlier] = probes();
    await world.azure.edit(ids.securityGroup, (group) => group.properties.securityRules.splice(0));
    await world.establish(reporting(to));
    expect(await world.condition(web, "Drifted")).toMatchObject({ status: "True", reason: "Reported" });
    expect(probes()).toContain(earlier);

    await world.establish(cluster({ clusterServiceLoadBalancerHealthProbeMode: to }));
    await pass(sweepEveryMs + 2 * minute);
    expect(probes()).toHaveLength(1);
    expect(probes()).not.toContain(earlier);
  }),
);

test(
  "an outage that only the retries of a refused Service meet is shown beside the refusal, until it ends",
  story(async (world) => {
    await usersIp(world.azure, "one");
    const pinned = service("web", { "azure-pip-name": "one" });
    await world.establish(cluster());
    world.azure.fault("PUT", "loadBalancers", refusal(400, "RequestDisallowedByPolicy"));
    const outage = world.azure.fault("PUT", "networkSecurityGroups", refusal(500, "InternalServerError"));
    await world.apply(pinned);
    await pass(10 * minute);
    expect((await world.condition(pinned)).message).toMatch(/RequestDisallowedByPolicy.*InternalServerError/);

    outage.clear();
    await pass(15 * minute);
    expect((await world.condition(pinned)).message).toMatch(/RequestDisallowedByPolicy here$/);
  }),
);

test(
  "a Service with a new uid gets its DNS label back from the public IP that another Cluster's Service keeps in use",
  story(async (world) => {
    const labelled = service("web", { "azure-dns-label-name": "shop-web" });
    await world.establish(cluster(), labelled);
    const [old] = world.azure.ofType("publicIPAddresses");
    const annex = cluster({ nodes: nodes(40), loadBalancerName: "shop" }, { name: "annex" });
    const ports = [{ protocol: "TCP", port: 8081, nodePort: 30881 }];
    await world.establish(annex, service("guest", { "azure-pip-name": old.name }, { cluster: "annex", ports }));

    const uid = "0b0e7a52-6d0c-4f0e-9d55-3f6f0c1d2e3a";
    await world.establish({ ...labelled, metadata: { ...labelled.metadata, uid } });
    const labels = world.azure
      .ofType("publicIPAddresses")
      .map(({ id, properties }) => [id === old.id, properties.dnsSettings?.domainNameLabel]);
    expect(labels.sort()).toEqual([
      [false, "shop-web"],
      [true, undefined],
    ]);
  }),
);

test(
  "a node that leaves before an adopting Cluster is first Ready leaves the pool too",
  story(async (world) => {
    await world.establish(cluster({ nodes: nodes(1) }), web);
    for (const object of [web, cluster()]) {
      await world.http("DELETE", `${pathOf(object)}?orphan=true`);
      await world.gone(object);
    }
    const tagged = (listed) => cluster({ nodes: listed, tags: { team: "red" } });
    const outage = world.azure.fault("PUT", "loadBalancers", refusal(500, "InternalServerError"));
    // This keeps the Cluster's first plan, which has nothing to tag yet, from being complete.
    world.azure.fault("GET", "virtualNetworks", refusal(404, "ResourceNotFound"), { times: 1 });
    await world.http("POST", "/v1/apply?adopt=true", listOf(tagged(nodes(1)), web));
    await pass(minute);
    const staying = nodes(1).slice(0, 1);
    await world.apply(tagged(staying));
    outage.clear();
    await world.ready(tagged(staying), web);
    const packet = { from: sources.internet, to: await world.addressOf(web) };
    expect(send(world, packet).reached.sort()).toEqual(addressesOf(staying));
  }),
);

test(
  "a Cluster that missed the reply to creating a load balancer still owns its rules after another Cluster's write",
  story(async (world) => {
    const other = cluster({ nodes: nodes(1000), loadBalancerName: "shop" }, { name: "other" });
    const guest = service("guest", {}, { cluster: "other" });
    await world.establish(cluster(), other);
    world.azure.intercept = async ({ method, path }, go) => {
      const reply = await go();
      if (method !== "PUT" || !path.endsWith("/loadBalancers/shop")) return reply;
      world.azure.intercept = (_, next) => next();
      await pass(minute);
      return { dropped: true };
    };
    await world.apply(web);
    await world.eventually(() => expect(world.azure.get(ids.public)).toBeDefined());
    await world.apply(guest);
    await world.ready(guest);
    await world.establish(service("web", INTERNAL));
    expect(world.azure.get(ids.public).properties.loadBalancingRules).toHaveLength(1);
  }),
);
