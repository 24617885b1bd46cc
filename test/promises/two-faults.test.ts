// The promises also hold when two things go wrong at once. Fault schedules found each of these.
import { operationMs, refusal } from "./azure.ts";
import { send } from "./packets.ts";
import {
  addressesOf,
  balancer,
  cluster,
  conditionOf,
  INTERNAL,
  ids,
  NO_FLOATING_IP,
  nodes,
  remains,
  service,
  usersIp,
} from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story, sweepEveryMs, type World } from "./world.ts";

const web = service("web");
const reporting = cluster({}, { annotations: { "trimtab/drift": "report" } });
const theirProbe = { name: "theirs", properties: { protocol: "Tcp", port: 22 } };
const denied = refusal(400, "RequestDisallowedByPolicy");

const membersOf = ({ azure }: World, id: string) =>
  azure.get(id).properties.backendAddressPools[0].properties.loadBalancerBackendAddresses ?? [];
const pooled = (world: World, id: string) => membersOf(world, id).map(({ properties }) => properties.ipAddress);

describe("in a Cluster that only reports drift", () => {
  test(
    "a Service that Azure refused at first still gets the nodes",
    story(async (world) => {
      await world.establish(reporting);
      const fault = world.azure.fault("PUT", "/loadBalancers/", denied);
      await world.apply(web);
      await world.reaches(web, { status: "False", reason: "AzureRefused" });
      fault.clear();
      await world.ready(web);
      expect(send(world, { to: await world.addressOf(web) }).fate).toBe("delivered");
    }),
  );

  test(
    "a frontend that had to stay as the last one goes once there is another",
    story(async (world) => {
      const frontends = () => world.azure.get(ids.public).properties.frontendIPConfigurations;
      await world.establish(reporting, web);
      await world.azure.edit(ids.public, ({ properties }) => properties.probes.push(theirProbe));
      await world.establish(service("web", INTERNAL));
      expect(frontends()).toHaveLength(1);
      await world.establish(service("next"));
      await world.eventually(() => expect(world.azure.ofType("publicIPAddresses")).toHaveLength(1));
      expect(frontends()).toHaveLength(1);
    }),
  );

  test(
    "a changed security rule stays reported while it follows new nodes",
    story(async (world) => {
      const direct = service("web", NO_FLOATING_IP);
      await world.establish(reporting, direct);
      await world.azure.edit(ids.securityGroup, ({ properties }) => {
        properties.securityRules[0].properties.access = "Deny";
      });
      await world.eventually(async () => expect((await world.condition(direct, "Drifted")).status).toBe("True"));
      const states = world.follow(direct);
      await world.establish({ ...reporting, spec: cluster({ nodes: nodes(20) }).spec });
      expect(states.length).toBeGreaterThan(0);
      expect(states.map((state) => conditionOf(state, "Drifted").status)).not.toContain("False");
    }),
  );

  test(
    "a changed rule stays reported until an edit of the Cluster has rewritten it",
    story(async (world) => {
      await world.establish(reporting, web);
      await world.azure.edit(ids.public, ({ properties }) => {
        properties.loadBalancingRules[0].properties.idleTimeoutInMinutes = 9;
      });
      const drifted = async () => (await world.condition(web, "Drifted")).status;
      await world.eventually(async () => expect(await drifted()).toBe("True"));
      const outage = world.azure.fault("PUT", "/loadBalancers/", refusal(500, "InternalServerError"));
      await world.apply({ ...reporting, spec: cluster({ disableOutboundSNAT: true }).spec });
      await pass(minute);
      expect(await drifted()).toBe("True");
      outage.clear();
      await world.ready(reporting);
      expect(await drifted()).toBe("False");
    }),
  );

  test(
    "an old address is deleted once its lock is lifted",
    story(async (world) => {
      await world.establish(reporting, web);
      const lock = world.azure.fault("DELETE", "/publicIPAddresses/", refusal(409, "ScopeLocked"));
      await world.establish(service("web", INTERNAL));
      await pass(5 * minute);
      expect(world.azure.ofType("publicIPAddresses")).toHaveLength(1);
      lock.clear();
      await world.eventually(() => expect(world.azure.ofType("publicIPAddresses")).toEqual([]));
    }),
  );
});

test(
  "a stale 404 just after a Service's first security rule was written does not lose that rule",
  story(async (world) => {
    world.azure.afterEveryWrite((write) => {
      if (write !== "PUT networkSecurityGroups/shop-nsg Succeeded") return;
      world.azure.fault("GET", "/networkSecurityGroups/", refusal(404, "ResourceNotFound"), { times: 1 });
    });
    const states = world.follow(web);
    await world.establish(cluster(), web);
    expect(states.map((state) => conditionOf(state, "Ready")?.status)).not.toContain("False");
    await world.delete(web);
    await world.gone(web);
    expect(remains(world.azure)).toEqual([]);
  }),
);

test(
  "a suspension ends by itself although Azure holds an edit that a later edit has replaced",
  story(async (world) => {
    const tagged = (team: string) => balancer({ tags: { team } });
    await world.establish(tagged("first"));
    await world.apply(tagged("second"));
    await pass(5 * second);
    await world.post(balancer(), "suspend", { reason: "a quick look", seconds: 60 });
    await world.apply(tagged("third"));
    await world.ready(tagged("third"));
    expect(world.azure.get(ids.edge).tags).toEqual({ team: "third" });
  }),
);

test(
  "drift stays in a Service's status while an edit of its Cluster is being written",
  story(async (world) => {
    await world.establish(cluster(), web);
    await world.post(cluster(), "suspend", { reason: "an incident" });
    await world.azure.edit(ids.securityGroup, ({ properties }) => properties.securityRules.splice(0));
    await world.eventually(async () => expect((await world.condition(web, "Drifted")).status).toBe("True"));
    world.azure.fault("PUT", "/networkSecurityGroups/", refusal(500, "InternalServerError"));
    await world.apply(cluster({ nodes: nodes(20) }));
    const states = world.follow(web);
    await world.post(cluster(), "resume");
    await pass(sweepEveryMs);
    expect(states.length).toBeGreaterThan(0);
    expect(states.map((state) => conditionOf(state, "Drifted").status)).not.toContain("False");
  }),
);

test(
  "a Service is not Ready while its pool holds only someone else's member",
  story(async (world) => {
    const internal = service("web", INTERNAL);
    const fault = world.azure.fault("PUT", "/backendAddressPools/", refusal(500, "InternalServerError"));
    await world.apply(cluster(), internal);
    await pass(3 * operationMs);
    const theirs = { name: "theirs", properties: { ipAddress: "10.1.12.7", virtualNetwork: { id: ids.network } } };
    await world.azure.put(`${ids.internal}/backendAddressPools/shop`, {
      properties: { loadBalancerBackendAddresses: [theirs] },
    });
    await pass(sweepEveryMs);
    expect((await world.condition(internal)).status).toBe("Unknown");
    fault.clear();
    await world.ready(internal);
    expect(pooled(world, ids.internal)).toEqual(["10.1.12.7", ...addressesOf(nodes(4))]);
  }),
);

test(
  "a Cluster's nodes leave a load balancer that someone else begins to use just before its deletion",
  story(async (world) => {
    const { azure } = world;
    const internal = service("web", INTERNAL);
    await world.establish(cluster(), internal);
    azure.intercept = async ({ method }, send) => {
      const theirs = { name: "theirs", properties: { subnet: { id: ids.subnet } } };
      if (method === "DELETE")
        await azure.edit(ids.internal, ({ properties }) => properties.frontendIPConfigurations.push(theirs));
      return send();
    };
    await world.delete(internal);
    await world.gone(internal);
    await world.idle();
    expect(azure.get(ids.internal).properties).toMatchObject({
      frontendIPConfigurations: [{ name: "theirs" }],
      backendAddressPools: [],
    });
  }),
);

test(
  "a deleted load balancer is made again while Azure refuses the Cluster's new tag",
  story(async (world) => {
    const { azure } = world;
    const internal = service("web", INTERNAL);
    await world.establish(cluster(), internal);
    world.events = false;
    await azure.delete(ids.internal);
    const error = { code: "RequestDisallowedByPolicy", message: "That tag is not allowed." };
    azure.intercept = async ({ body }, send) =>
      body?.includes("forbidden") ? { status: 400, body: { error } } : send();
    const edited = cluster({ tags: { tier: "forbidden" } });
    await world.apply(edited);
    await world.reaches(edited, { status: "False", reason: "AzureRefused" });
    await world.eventually(() => expect(pooled(world, ids.internal)).toEqual(addressesOf(nodes(4))));
  }),
);

test(
  "adopting an internal Service leaves alone the security rules of another Cluster's Service with its uid",
  story(async (world) => {
    const twin = service("web", {}, { cluster: "other" });
    await world.establish(cluster({ nodes: nodes(20) }, { name: "other" }), twin, cluster());
    const internal = service("web", INTERNAL);
    expect((await world.http("POST", "/v1/apply?adopt=true", internal)).status).toBe(202);
    await world.ready(internal);
    await world.idle();
    const writes = world.azure.journal.filter(
      ({ path, status }) => path === ids.securityGroup && status === "Succeeded",
    );
    expect(writes).toHaveLength(1);
    expect(send(world, { to: await world.addressOf(twin) }).fate).toBe("delivered");
  }),
);

test(
  "a LoadBalancer whose own tags include the one that proves a creation comes to rest",
  story(async (world) => {
    const tags = { "trimtab-created-for": "me" };
    await world.establish(balancer({ tags }));
    expect(world.azure.get(ids.edge).tags).toEqual(tags);
  }),
);

test(
  "an edit that needs a new pool stays AzureRefused however often it is tried",
  story(async (world) => {
    const moved = service("web", INTERNAL);
    await world.establish(cluster(), moved);
    const frontend = { name: "theirs", properties: { publicIPAddress: { id: ids.publicIp("theirs") } } };
    await usersIp(world.azure, "theirs");
    const properties = { frontendIPConfigurations: [frontend] };
    await world.azure.put(ids.public, { location: "westeurope", sku: { name: "Standard" }, properties });
    world.azure.fault("PUT", "/loadBalancers/shop$", denied, { bodyPattern: "frontendPort" });
    await world.apply(web);
    await world.reaches(web, { status: "False", reason: "AzureRefused" });
    const states = world.follow(web);
    await pass(60 * minute);
    expect(new Set(states.map((state) => conditionOf(state, "Ready").reason))).toEqual(new Set(["AzureRefused"]));
  }),
);

test(
  "a Service that is suspended before its pool has members says that it is suspended",
  story(async (world) => {
    const internal = service("web", INTERNAL);
    await world.apply(cluster(), internal);
    await pass(5 * second);
    await world.post(cluster(), "suspend", { reason: "an incident" });
    await pass(3 * operationMs);
    expect(await world.condition(internal)).toMatchObject({ status: "False", reason: "Suspended" });
  }),
);

describe("a Service whose edit is not being written does not conflict with the rule that the edit replaces", () => {
  const onPort = (port: number) => {
    const direct = service("web", NO_FLOATING_IP);
    return { ...direct, spec: { ...direct.spec, ports: [{ port, nodePort: 30080 }] } };
  };

  test(
    "while it is suspended",
    story(async (world) => {
      await world.establish(cluster(), onPort(80));
      await world.post(web, "suspend", { reason: "an incident" });
      await world.apply(onPort(81));
      await world.idle();
      expect(await world.condition(web)).toMatchObject({ status: "False", reason: "Suspended" });
    }),
  );

  test(
    "while its Cluster's refused edit is tried alone",
    story(async (world) => {
      await world.establish(cluster(), onPort(80));
      const error = { code: "RequestDisallowedByPolicy", message: "That tag is not allowed." };
      world.azure.intercept = async ({ body }, go) =>
        body?.includes("forbidden") ? { status: 400, body: { error } } : go();
      await world.apply(cluster({ tags: { tier: "forbidden" } }), onPort(81));
      await world.ready(web);
      const failed = world.results.filter(({ type }) => type === "trimtab.failed");
      expect(failed.map(({ data }) => data.name)).not.toContain("web");
    }),
  );
});

test(
  "a failure to undo a refused edit stays in the status when that edit is tried again",
  story(async (world) => {
    await world.establish(cluster(), service("web", INTERNAL));
    const refused = world.azure.fault("PUT", "/loadBalancers/", denied);
    await world.apply(service("web", INTERNAL, { ports: [81], loadBalancerSourceRanges: ["10.1.32.0/24"] }));
    await world.eventually(() => expect(world.azure.journal.at(-1).path).toBe(ids.securityGroup));
    world.azure.fault("PUT", "/networkSecurityGroups/", refusal(500, "InternalServerError"));
    const showsFailure = (object) => conditionOf(object, "Ready").message.includes("InternalServerError");
    await world.eventually(async () => expect(showsFailure(await world.get(web))).toBe(true));
    const [states, tries] = [world.follow(web), refused.hits()];
    await pass(15 * minute);
    expect(refused.hits()).toBeGreaterThan(tries);
    expect(states.map(showsFailure)).not.toContain(false);
  }),
);
