// One bad or busy object holds up no other, and a failed edit leaves the last good spec in force.
import { createHash } from "node:crypto";
import { networkId } from "../support/arm.ts";
import { aRule, namesOf } from "../support/load-balancers.ts";
import { listOf } from "../support/objects.ts";
import { operationMs, refusal } from "./azure.ts";
import { send } from "./packets.ts";
import {
  addressesOf,
  balancer,
  cluster,
  INTERNAL,
  ids,
  masterPool,
  NO_FLOATING_IP,
  nodes,
  service,
  usersIp,
} from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const web = service("web");

describe("writes to one load balancer take turns", () => {
  /** Makes two requests in the time of each ARM operation, for twelve operations. */
  async function keepBusy(request: (turn: number) => Promise<unknown>, meanwhile: () => Promise<unknown>) {
    for (let turn = 0; turn < 24; turn++) {
      await request(turn);
      if (turn === 2) await meanwhile();
      await pass(operationMs / 2);
    }
  }

  test.each([
    ["an edit of a Service", {}, service("web", {}, { ports: [81] })],
    ["an edit of a Service without floating IP", NO_FLOATING_IP, service("web", NO_FLOATING_IP, { ports: [81] })],
    ["a new Service", {}, service("api", {}, { ports: [81] })],
  ])(
    "%s lands while the node list keeps changing",
    story(async (world, _, annotations, request) => {
      await world.establish(cluster(), service("web", annotations));
      await keepBusy(
        (turn) => world.setNodes(cluster(), nodes(4, 4 + turn)),
        () => world.apply(request),
      );
      expect(namesOf(world.azure.get(ids.public).properties.loadBalancingRules)).toContainEqual(
        expect.stringMatching(/-81$/),
      );
      expect(send(world, { to: await world.addressOf(request), port: 81 }).fate).toBe("delivered");
    }),
  );

  test(
    "new nodes join while a Service keeps being edited",
    story(async (world) => {
      await world.establish(cluster(), web);
      await keepBusy(
        (turn) => world.apply(service("web", { "azure-load-balancer-tcp-idle-timeout": `${5 + turn}` })),
        () => world.setNodes(cluster(), nodes(7)),
      );
      expect(send(world, { to: await world.addressOf(web) }).reached.sort()).toEqual(addressesOf(nodes(7)));
    }),
  );
});

describe("a read that keeps answering 500 holds up only the Service that needs it", () => {
  const named = service("named", { "azure-pip-name": "mine" });
  const breakReads = ({ azure }: World, pathPattern: string) =>
    azure.fault("GET", pathPattern, refusal(500, "InternalServerError"));

  test(
    "another Service lands while a named public IP cannot be read",
    story(async (world) => {
      const to = await usersIp(world.azure, "mine");
      await world.establish(cluster());
      const fault = breakReads(world, "/publicIPAddresses/mine$");
      await world.apply(named, web);
      await world.ready(web);
      expect(send(world, { to: await world.addressOf(web) }).fate).toBe("delivered");
      const waiting = await world.condition(named);
      expect(waiting.status).not.toBe("True");
      expect(waiting.message).toContain("InternalServerError");

      fault.clear();
      await world.ready(named);
      expect(send(world, { to }).fate).toBe("delivered");
    }),
  );

  test(
    "new nodes join while a named public IP cannot be read, and its Service keeps serving",
    story(async (world) => {
      const to = await usersIp(world.azure, "mine");
      await world.establish(cluster(), named, web);
      breakReads(world, "/publicIPAddresses/mine$");
      await world.setNodes(cluster(), nodes(7));
      await world.eventually(() => expect(send(world, { to }).reached.sort()).toEqual(addressesOf(nodes(7))));
    }),
  );

  test(
    "a public Service's edit lands while the internal load balancer cannot be read",
    story(async (world) => {
      await world.establish(cluster(), web, service("orders", INTERNAL));
      breakReads(world, "/loadBalancers/shop-internal$");
      await world.apply(service("orders", INTERNAL, { ports: [81] }), service("web", {}, { ports: [81] }));
      await world.ready(web);
      expect(send(world, { to: await world.addressOf(web), port: 81 }).fate).toBe("delivered");
    }),
  );
});

describe("large Services", () => {
  /** Its addresses are scattered, so that they do not compress. */
  function withAddresses(name: string, count: number) {
    const bytes = createHash("shake256", { outputLength: 3 * count })
      .update(name)
      .digest();
    const addresses = Array.from({ length: count }, (_, at) => `20.${bytes.subarray(3 * at, 3 * at + 3).join(".")}`);
    return service(name, { "azure-additional-public-ips": addresses.join() });
  }
  const several = (count: number, addresses: number) =>
    Array.from({ length: count }, (_, index) => withAddresses(`s${index}`, addresses));

  test.each([
    ["nine with 240 KB of additional addresses each", 9, 17_000],
    ["one with more addresses than a security group holds", 1, 4100],
  ])(
    "are refused, and hold up no other: %s",
    story(async (world, _, count, addresses) => {
      await world.establish(cluster());
      for (const large of several(count, addresses)) {
        const { status, body } = await world.http("POST", "/v1/apply", listOf(large));
        expect(status).toBe(422);
        expect(JSON.stringify(body)).toContain("azure-additional-public-ips");
      }
      await world.establish(withAddresses("web", 100));
      expect((await world.get(web)).status.loadBalancer.ingress).toHaveLength(101);
    }),
  );

  test(
    "make no row of the store grow with their number",
    story(async (world) => {
      await world.establish(cluster(), ...several(3, 100));
      const withFew = await world.largestRowBytes();
      await world.establish(...several(30, 100));
      expect(await world.largestRowBytes()).toBeLessThan(2 * withFew);
    }),
  );
});

describe("while Azure refuses an edit, what is lost is made again from the last good spec", () => {
  async function refuse({ azure, apply, reaches }: World, bodyPattern: string, edited) {
    for (const method of ["PUT", "PATCH"])
      azure.fault(method, "", refusal(400, "RequestDisallowedByPolicy"), { bodyPattern });
    await apply(edited);
    await reaches(edited, { status: "False", reason: "AzureRefused" });
  }

  test.each([
    ["a master, under a refused vmSize", { vmSize: "Standard_D8s_v5" }, "Standard_D8s_v5"],
    ["a master, under a refused tag", { customVMTags: { team: "banned" } }, "banned"],
  ])(
    "%s",
    story(async (world, _, edit, refused) => {
      const { azure } = world;
      const edited = masterPool({ count: 3, ...edit });
      await world.establish(masterPool({ count: 3 }));
      await refuse(world, refused, edited);
      const lost = azure.ofType("virtualMachines")[1];
      await azure.delete(lost.id);
      await world.eventually(async () => {
        expect(azure.get(lost.id)?.properties.hardwareProfile).toEqual({ vmSize: "Standard_D4s_v5" });
        expect((await world.get(edited)).status.masters.map(({ stage }) => stage)).toEqual(["Ready", "Ready", "Ready"]);
      }, 30 * minute);
      await world.reaches(edited, { status: "False", reason: "AzureRefused" });
    }),
  );

  test(
    "the rule that lets clients reach the masters, under a refused vmSize",
    story(async (world) => {
      const { azure } = world;
      await world.establish(masterPool());
      const packet = { to: (await world.get(masterPool())).status.publicAddress, port: 443 };
      await refuse(world, "Standard_D8s_v5", masterPool({ vmSize: "Standard_D8s_v5" }));
      await azure.edit(azure.ofType("loadBalancers")[0].id, ({ properties }) =>
        properties.loadBalancingRules.splice(0),
      );
      expect(send(world, packet).fate).toBe("no rule");
      await world.eventually(() => expect(send(world, packet).fate).toBe("delivered"), 3 * minute);
    }),
  );

  test(
    "a LoadBalancer, under a refused rule",
    story(async (world) => {
      await world.establish(balancer());
      await refuse(world, "banned", balancer({ loadBalancingRules: [aRule("http", 80), aRule("banned", 81)] }));
      await world.azure.delete(ids.edge);
      await world.eventually(() =>
        expect(namesOf(world.azure.get(ids.edge)?.properties.loadBalancingRules)).toEqual(["http"]),
      );
    }),
  );
});

describe("an object that needs a MasterPool's network goes on as soon as that exists, with no sweep", () => {
  // aks-engine's names for the DNS prefix of `masterPool()`.
  const [vnetName, securityGroupName] = ["k8s-vnet-35301165", "k8s-master-35301165-nsg"];
  const subnetId = networkId("masters", `virtualNetworks/${vnetName}/subnets/k8s-subnet`);
  const place = { resourceGroup: "masters", vnetName, subnetName: "k8s-subnet", securityGroupName };
  const onItsNetwork = cluster({ ...place, nodes: [{ name: "node-0", address: "10.240.0.4" }] });

  test.each([
    ["a public Service", [onItsNetwork, web]],
    ["an internal Service", [onItsNetwork, service("orders", INTERNAL)]],
    ["a LoadBalancer", [balancer({ resourceGroup: "masters", frontendIPConfigurations: [{ name: "fe", subnetId }] })]],
  ])(
    "%s",
    story(async (world, _, manifests) => {
      world.sweeps = false;
      await world.apply(masterPool(), ...manifests);
      await world.eventually(() =>
        expect(world.azure.ofType("virtualNetworks").map(({ name }) => name)).toContain(vnetName),
      );
      for (const manifest of manifests.toReversed()) await world.reaches(manifest, { status: "True" }, 6 * operationMs);
    }),
  );
});

test(
  "a refused deletion is tried again on time, although a request for another Service comes first",
  story(async (world) => {
    Object.assign(world, { sweeps: false, events: false });
    await world.establish(cluster(), service("web", INTERNAL), service("api", {}, { ports: [81] }));
    const lock = world.azure.fault("DELETE", "/loadBalancers/", refusal(409, "ScopeLocked"));
    await world.establish(web);
    await pass(20 * minute);
    await world.establish(service("api", {}, { ports: [82] }));
    lock.clear();
    await world.eventually(() => expect(world.azure.get(ids.internal)).toBeUndefined());
  }),
);
