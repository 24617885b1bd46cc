// A Service writes its deny rule before its load-balancing rules. Another Cluster's Service may take the address between.

import { refusal } from "./azure.ts";
import { send, sources } from "./packets.ts";
import { cluster, DENY_ALL, INTERNAL, ids, nodes, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story } from "./world.ts";

const address = "10.1.0.50";
const at = { ...INTERNAL, "azure-load-balancer-ipv4": address };
const annex = cluster({ nodes: nodes(40), loadBalancerName: "shop" }, { name: "annex" });
const deniedPorts = ({ azure }) =>
  azure
    .ofType("networkSecurityGroups")
    .flatMap(({ properties }) => properties.securityRules)
    .filter(({ name }) => name.includes("_deny_"))
    .flatMap(({ properties }) => properties.destinationPortRange ?? properties.destinationPortRanges);

test.each([
  ["names the other's load balancer", "shop", "annex"],
  ["finds the other's pool in its load balancer", "annex", "shop"],
])(
  "a Service is not Ready behind the deny rule of another Cluster's unfinished Service, if its Cluster %s",
  story(async (world, _, first, next) => {
    const loadBalancerSourceRanges = ["10.1.32.0/24"];
    const guarded = service("guarded", { ...at, ...DENY_ALL }, { cluster: first, loadBalancerSourceRanges });
    const joiner = service("joiner", at, { cluster: next, ports: [81] });
    await world.establish(cluster(), annex, service("earlier", INTERNAL, { cluster: first, ports: [82] }));
    const outage = world.azure.fault("PUT", "loadBalancers", refusal(500, "InternalServerError"), {
      bodyPattern: "TCP-80",
    });
    await world.apply(guarded);
    await pass(10 * second);
    await world.apply(joiner);
    await pass(2 * minute);
    expect(await world.condition(joiner)).toMatchObject({
      status: "Unknown",
      message: expect.stringMatching(/waiting for another Cluster.*_deny_/),
    });

    outage.clear();
    await world.ready(guarded, joiner);
    expect(send(world, { from: sources.neighbour, to: address, port: 81 }).fate).toBe("delivered");
  }),
);

describe("when the other Service leaves an address that a Service with deny-all shares", () => {
  const guarded = service("guarded", { ...at, ...DENY_ALL }, { loadBalancerSourceRanges: ["10.1.32.0/24"] });
  const other = service("other", at, { ports: [81] });

  test(
    "that is no drift to report, and does not keep a Cluster's edit from the Service",
    story(async (world) => {
      const reporting = (spec = {}) => cluster(spec, { annotations: { "trimtab/drift": "report" } });
      await world.establish(reporting(), guarded, other);
      await world.delete(other);
      await world.gone(other);
      await world.establish(reporting({ disableOutboundSNAT: true }));
      await pass(30 * minute);
      expect(await world.condition(guarded, "Drifted")).toMatchObject({ status: "False" });
      expect(deniedPorts(world)).toEqual(["80"]);

      await world.establish(cluster({ disableOutboundSNAT: true }));
      await world.eventually(() => expect(deniedPorts(world)).toEqual(["*"]));
    }),
  );

  test(
    "that does not prolong a suspension",
    story(async (world) => {
      await world.establish(cluster(), guarded, other);
      await world.post(guarded, "suspend", { reason: "a quick look", seconds: 600 });
      await world.delete(other);
      await world.gone(other);
      await pass(30 * minute);
      expect(await world.condition(guarded, "Suspended")).toBeUndefined();
      expect(deniedPorts(world)).toEqual(["*"]);
    }),
  );
});

test(
  "the last Service to leave another Cluster's load balancer lists it while Azure refuses to delete it",
  story(async (world) => {
    const [first, last] = [service("first", INTERNAL), service("last", INTERNAL, { cluster: "annex" })];
    await world.establish(cluster(), first);
    await world.establish(annex, last);
    await world.delete(first);
    await world.gone(first);
    const lock = world.azure.fault("DELETE", "loadBalancers", refusal(409, "ScopeLocked"));
    await world.delete(last);
    await pass(5 * minute);
    expect((await world.get(last)).status.leftovers).toContain(ids.internal);

    lock.clear();
    await world.gone(last);
    expect(world.azure.get(ids.internal)).toBeUndefined();
  }),
);

test(
  "a deny rule stays narrow between the retries of a refused Service that asks for its address",
  story(async (world) => {
    const guarded = service("guarded", { ...at, ...DENY_ALL }, { loadBalancerSourceRanges: ["10.1.32.0/24"] });
    const joiner = service("joiner", at, { ports: [81] });
    await world.establish(cluster(), guarded);
    const policy = world.azure.fault("PUT", "loadBalancers", refusal(400, "RequestDisallowedByPolicy"), {
      bodyPattern: "TCP-81",
    });
    await world.apply(joiner);
    await world.reaches(joiner, { status: "False", reason: "AzureRefused" });
    await pass(15 * minute);
    expect(await world.condition(guarded, "Drifted")).toMatchObject({ status: "False" });
    expect(deniedPorts(world)).toEqual(["80"]);

    policy.clear();
    await world.delete(joiner);
    await world.gone(joiner);
    await world.eventually(() => expect(deniedPorts(world)).toEqual(["*"]));
  }),
);

test(
  "a Service can join the address of one with deny-all that only reports the loss of its load-balancing rule",
  story(async (world) => {
    const guarded = service("guarded", { ...at, ...DENY_ALL }, { loadBalancerSourceRanges: ["10.1.32.0/24"] });
    await world.establish(cluster({}, { annotations: { "trimtab/drift": "report" } }), guarded);
    await world.azure.edit(ids.internal, ({ properties }) => properties.loadBalancingRules.pop());
    await world.establish(service("joiner", at, { ports: [81] }));
    expect(send(world, { from: sources.neighbour, to: address, port: 81 }).fate).toBe("delivered");
    expect(deniedPorts(world)).toEqual(["80"]);
    expect(world.azure.get(ids.internal).properties.loadBalancingRules).toHaveLength(1);
  }),
);
