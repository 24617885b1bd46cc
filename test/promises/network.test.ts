// A Network from its first apply to its deletion, beside other people's things.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { exportPage } from "../../shared/service/operations/export.ts";
import { groupId } from "../support/arm.ts";
import {
  aNetwork,
  aSecurityRule,
  demoId,
  mastersSubnet,
  nodeSubnet,
  smallNetwork,
  withRules,
} from "../support/networks.ts";
import { listOf } from "../support/objects.ts";
import { cluster, conditionOf, ids, leftoversOf, remains, service } from "./shop.ts";
import { allowRule } from "./small-kinds.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const location = "westeurope";
const vnet = demoId("virtualNetworks/demo-vnet");
const group = demoId("networkSecurityGroups/demo-node-nsg");
const table = demoId("routeTables/demo-node-routetable");
const namesIn = (resource, list: string) => resource.properties[list].map(({ name }) => name).sort();
const subnetOf = (azure, name: string, id = vnet) =>
  azure.get(id).properties.subnets.find((one) => one.name === name)?.properties;
const blockedBy = async (world, manifest, reason: string) =>
  conditionOf(await world.reaches(manifest, { status: "False", reason }), "Ready").message;

async function plugIn(azure, subnetId: string) {
  const ipConfigurations = [{ name: "one", properties: { subnet: { id: subnetId } } }];
  return (await azure.put(demoId("networkInterfaces/guest"), { location, properties: { ipConfigurations } })).id;
}

async function expectQuiet(world) {
  const requests = world.azure.record();
  await pass(11 * minute);
  expect(requests().filter(({ method, status }) => method !== "GET" || status === 403)).toEqual([]);
}

test(
  "without a template it builds CAPZ's defaults, opens nothing, rests, and leaves nothing behind",
  story(async (world) => {
    await world.establish(aNetwork());
    const made = ["controlplane-nsg", "node-natgw", "node-nsg", "node-routetable", "vnet"];
    expect(remains(world.azure).sort()).toEqual([...made.map((name) => `demo-${name}`), "pip-demo-node-natgw"]);
    expect(world.azure.ofType("networkSecurityGroups").flatMap((one) => namesIn(one, "securityRules"))).toEqual([]);
    const { status } = await world.get(aNetwork());
    expect(status.network).toEqual({
      ...aNetwork().spec,
      id: vnet,
      addressPrefixes: ["10.0.0.0/8"],
      subnets: [
        {
          ...{ name: "demo-controlplane-subnet", id: `${vnet}/subnets/demo-controlplane-subnet` },
          ...{ role: "control-plane", addressPrefixes: ["10.0.0.0/16"] },
          securityGroupId: demoId("networkSecurityGroups/demo-controlplane-nsg"),
        },
        {
          ...{ name: "demo-node-subnet", id: `${vnet}/subnets/demo-node-subnet` },
          ...{ role: "node", addressPrefixes: ["10.1.0.0/16"] },
          ...{ securityGroupId: group, routeTableId: table, natGatewayId: demoId("natGateways/demo-node-natgw") },
        },
      ],
    });
    expect(status.natGateways[0].address).toMatch(/^198\./);
    await expectQuiet(world);
    await world.delete(aNetwork());
    await world.gone(aNetwork());
    expect(remains(world.azure)).toEqual([]);
  }),
);

test(
  "diff previews every resource, and writes nothing",
  story(async (world) => {
    const writes = world.azure.recordWrites();
    const { body } = await world.http("POST", "/v1/diff", listOf(aNetwork()));
    expect(body.results[0].changes.map(({ action }) => action)).toEqual(Array(8).fill("create"));
    expect(writes()).toEqual([]);
  }),
);

test(
  "the example passes the landing zone's policies, and a rule that they deny is named",
  story(async (world) => {
    Object.assign(world.azure.settings, { landingZone: true, requiredTags: ["team"] });
    await world.establish(parse(readFileSync(new URL("../../examples/network.yaml", import.meta.url), "utf8")));
    const securityRules = [aSecurityRule("ssh", 200, { source: "*", destinationPorts: "22" })];
    const open = smallNetwork({ workers: { securityGroup: { securityRules } } }, { tags: { team: "a" } });
    open.metadata.name = "open";
    await world.apply(open);
    expect(await blockedBy(world, open, "AzureRefused")).toMatch(/Deny-MgmtPorts-Internet/);
  }),
);

test(
  "drift is repaired, and other people's subnets, ranges, rules, routes, endpoints and tags survive edits",
  story(async (world) => {
    const { azure } = world;
    const storage = [{ service: "Microsoft.Storage", locations: ["*"] }];
    const securityGroup = { securityRules: [aSecurityRule("web", 200, { description: "first" })] };
    await world.establish(
      smallNetwork({ workers: { securityGroup, serviceEndpoints: storage } }, { tags: { a: "1" } }),
    );
    const route = { name: "theirs", properties: { addressPrefix: "10.9.0.0/24", nextHopType: "None" } };
    await azure.edit(table, ({ properties }) => properties.routes.push(route));
    await azure.edit(group, ({ properties: { securityRules } }) => {
      securityRules[0].properties.sourceAddressPrefix = "*";
      securityRules.push(allowRule(80, 1000));
    });
    await world.idle();
    await azure.edit(vnet, ({ tags, properties }) => {
      tags.theirs = "yes";
      properties.addressSpace.addressPrefixes.push("10.30.0.0/16");
      properties.subnets.push({ name: "theirs", properties: { addressPrefix: "10.30.0.0/24" } });
      properties.subnets[1].properties.serviceEndpoints.push({ service: "Microsoft.Sql", locations: [location] });
      delete properties.subnets[1].properties.natGateway;
    });
    await world.eventually(() => {
      expect(subnetOf(azure, "workers").natGateway).toBeDefined();
      expect(azure.get(group).properties.securityRules[0].properties.sourceAddressPrefix).toBe("203.0.113.0/24");
    });

    securityGroup.securityRules[0].description = "second";
    await world.establish(smallNetwork({ workers: { securityGroup } }, { tags: { b: "2" } }));
    expect(azure.get(vnet).tags).toEqual({ b: "2", theirs: "yes" });
    expect(azure.get(group).properties.securityRules[0].properties.description).toBe("second");
    expect(subnetOf(azure, "workers").serviceEndpoints).toMatchObject([{ service: "Microsoft.Sql" }]);
    await expectQuiet(world);

    await world.delete(smallNetwork());
    await world.gone(smallNetwork());
    expect(remains(azure).sort()).toEqual(["demo-node-nsg", "demo-node-routetable", "demo-vnet"]);
    expect(namesIn(azure.get(vnet), "subnets")).toEqual(["theirs"]);
    expect(namesIn(azure.get(group), "securityRules")).toEqual(["allow-80"]);
    expect(namesIn(azure.get(table), "routes")).toEqual(["theirs"]);
  }),
);

test(
  "it shares its group with a Cluster, and is refused a priority that a Service has",
  story(async (world) => {
    const network = (priority: number) => {
      const workers = { securityGroup: { securityRules: [aSecurityRule("web", priority)] } };
      return smallNetwork({ workers }, { resourceGroup: "shop" });
    };
    await world.establish(network(200));
    const settings = { vnetName: "demo-vnet", subnetName: "workers", securityGroupName: "demo-node-nsg", nodes: [] };
    await world.establish(cluster(settings), service("web"));
    await world.establish(network(300));
    expect(namesIn(world.azure.get(group.replace("/masters/", "/shop/")), "securityRules")).toHaveLength(2);
    await world.apply(network(500));
    expect(await blockedBy(world, network(500), "PriorityTaken")).toMatch(/has the priority 500; use another/);
    await expectQuiet(world);
  }),
);

test(
  "an edit's rules go in one write, even while the rest of it takes several",
  story(async (world) => {
    const deny = (destinationPorts: string) => aSecurityRule("deny", 100, { action: "Deny", destinationPorts });
    await world.establish(withRules(deny("22"), aSecurityRule("old", 200, { destinationPorts: "22" })));
    const seen = new Set();
    world.azure.afterEveryWrite(() => {
      const { securityRules } = world.azure.get(group).properties;
      seen.add(securityRules.map(({ name, properties }) => `${name} ${properties.destinationPortRange}`).join());
    });
    const securityGroup = { securityRules: [deny("23"), aSecurityRule("new", 200)] };
    await world.establish(smallNetwork({ workers: { securityGroup, natGateway: { name: "other" } } }));
    expect([...seen]).toEqual(["deny 22,old 22", "deny 23,new 443"]);
  }),
);

test(
  "a new gateway serves before the old one goes, and diff and apply name the address that is released",
  story(async (world) => {
    await world.establish(smallNetwork());
    const [{ address }] = (await world.get(smallNetwork())).status.natGateways;
    const edited = smallNetwork({ workers: { natGateway: { name: "other" } } });
    const gateways = [];
    world.azure.afterEveryWrite(() => gateways.push(world.azure.get(subnetOf(world.azure, "workers").natGateway.id)));
    for (const verb of ["diff", "apply"]) {
      const { body } = await world.http("POST", `/v1/${verb}`, listOf(edited));
      expect(body.results[0].warnings).toMatchObject([
        { reason: "AddressReleased", message: expect.stringContaining(address) },
      ]);
    }
    await world.ready(edited);
    expect(gateways.every((one) => one.properties.publicIpAddresses.length === 1)).toBe(true);
    expect(world.azure.ofType("publicIPAddresses").map(({ name }) => name)).toEqual(["pip-other"]);
  }),
);

test.each([
  ["renames a subnet", smallNetwork({ workers: { name: "nodes" } }), ["10.20.0.0/16"], ["masters", "nodes"]],
  [
    "adds IPv6",
    smallNetwork({
      vnet: { cidrBlocks: ["10.20.0.0/16", "fd00::/48"] },
      workers: { cidrBlocks: ["10.20.1.0/24", "fd00::/64"] },
    }),
    ["10.20.0.0/16", "fd00::/48"],
    ["masters", "workers"],
  ],
  [
    "narrows the network as it drops a subnet",
    smallNetwork({ vnet: { cidrBlocks: ["10.20.0.0/23"] } }),
    ["10.20.0.0/23"],
    ["masters", "workers"],
  ],
])(
  "an edit that %s lands with no refused write",
  story(async (world, _, edited, ranges, subnets) => {
    await world.establish(
      smallNetwork({ subnets: [mastersSubnet(), nodeSubnet("workers", 1), nodeSubnet("far", 99)] }),
    );
    const requests = world.azure.record();
    await world.establish(edited);
    expect(requests().filter(({ status }) => status === 400)).toEqual([]);
    expect(world.azure.get(vnet).properties.addressSpace.addressPrefixes).toEqual(ranges);
    expect(namesIn(world.azure.get(vnet), "subnets")).toEqual(subnets);
    await expectQuiet(world);
  }),
);

describe("a subnet that is in use", () => {
  test(
    "keeps its range, and when the spec drops it, its gateway too",
    story(async (world) => {
      const both = (more = {}) =>
        smallNetwork({ subnets: [mastersSubnet(), nodeSubnet("workers", 1), nodeSubnet("extra", 2, more)] });
      await world.establish(both());
      const guest = await plugIn(world.azure, `${vnet}/subnets/extra`);
      await world.apply(both({ cidrBlocks: ["10.20.3.0/24"] }));
      expect(await blockedBy(world, both(), "SubnetInUse")).toContain("keep 10.20.2.0/24");
      await world.establish(smallNetwork());
      expect(leftoversOf(await world.get(both()))).toContain(demoId("natGateways/demo-node-natgw-2").toLowerCase());
      await world.azure.delete(guest);
      await world.eventually(() => expect(world.azure.ofType("publicIPAddresses")).toHaveLength(1));
    }),
  );

  test(
    "stops a deletion before its first write, until its user is gone",
    story(async (world) => {
      const network = withRules(aSecurityRule("web", 200));
      await world.establish(network);
      const guest = await plugIn(world.azure, `${vnet}/subnets/masters`);
      const writes = world.azure.recordWrites();
      await world.delete(network);
      expect(await blockedBy(world, network, "InUse")).toMatch(/subnet "masters" is still used by .*guest/);
      await pass(11 * minute);
      expect(writes()).toEqual([]);
      await world.azure.delete(guest);
      await world.gone(network);
      expect(remains(world.azure)).toEqual([]);
    }),
  );
});

describe("a network that exists", () => {
  const existing = (...subnets) => aNetwork({ subnets }, { vnetName: "shop-vnet", vnetResourceGroup: "shop" });
  const theirs = { name: "nodes", role: "node" };
  const ours = mastersSubnet({ cidrBlocks: ["10.1.32.0/24"] });

  test(
    "gains only the missing subnet, is never written as a whole, and stays",
    story(async (world) => {
      world.azure.grant(groupId("shop"), ["masters"]);
      const writes = world.azure.recordWrites();
      const network = existing(ours, { ...theirs, natGateway: { name: "unused" } });
      await world.establish(network);
      const { status } = await world.get(network);
      expect(status.network).toMatchObject({ id: ids.network, addressPrefixes: ["10.1.0.0/16"] });
      expect(status.network.subnets[1]).toEqual({
        ...{ ...theirs, id: ids.subnet },
        ...{ addressPrefixes: ["10.1.0.0/20"], securityGroupId: ids.securityGroup },
      });
      expect(JSON.stringify(status.warnings)).toMatch(/natGateway.*used as it is/);
      await expectQuiet(world);
      await plugIn(world.azure, ids.subnet);
      await world.delete(network);
      await world.gone(network);
      expect(writes()).toEqual([
        "PUT networkSecurityGroups/demo-controlplane-nsg",
        "PUT virtualNetworks/shop-vnet/subnets/masters",
        "DELETE virtualNetworks/shop-vnet/subnets/masters",
        "DELETE networkSecurityGroups/demo-controlplane-nsg",
      ]);
    }),
  );

  test.each([
    ["SubnetNotFound", existing(ours, { ...theirs, name: "ndoes" }), /name a subnet that exists \(nodes\)/],
    ["RangeOutsideNetwork", existing(mastersSubnet(), theirs), /the network has 10.1.0.0\/16/],
    ["RangeTaken", existing(mastersSubnet({ cidrBlocks: ["10.1.1.0/24"] }), theirs), /subnet "nodes" has/],
    ["NetworkNotFound", aNetwork(undefined, { vnetName: "nowhere" }), /nowhere does not exist/],
  ])(
    "is checked before anything is made: %s",
    story(async (world, reason, network, message) => {
      const writes = world.azure.recordWrites();
      await world.apply(network);
      expect(await blockedBy(world, network, reason)).toMatch(message);
      expect(writes()).toEqual([]);
    }),
  );
});

test(
  "what was orphaned is taken back with --adopt, address and all",
  story(async (world) => {
    const network = withRules(aSecurityRule("web", 200));
    await world.establish(network);
    const writes = world.azure.recordWrites();
    await world.http("DELETE", "/v1/networks/demo?orphan=true");
    await world.gone(network);
    await world.apply(network);
    await blockedBy(world, network, "NotOwned");
    await world.http("POST", "/v1/apply?adopt=true", listOf(network));
    await world.ready(network);
    expect(writes()).toEqual([]);
    await world.delete(network);
    await world.gone(network);
    expect(remains(world.azure)).toEqual([]);
  }),
);

test(
  "export holds it",
  story(async (world) => {
    await world.establish(aNetwork());
    expect(JSON.stringify(await exportPage(world.runtime.store, undefined))).toContain("Network~demo");
  }),
);
