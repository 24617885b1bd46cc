// The core scenarios, through the command alone. All that they make is named after this run, and removed.
import { randomBytes } from "node:crypto";
import { collectionId, resourceId } from "../../shared/arm/id.ts";
import { aBalancer, aProbe } from "../support/load-balancers.ts";
import { clusterNamed, listOf, serviceIn } from "../support/objects.ts";
import { openSite } from "./site.ts";

jest.setTimeout(30 * 60_000);

const run = `trimtab-live-${randomBytes(4).toString("hex")}`;
let site: Awaited<ReturnType<typeof openSite>>;

const idOf = (type, ...names) => resourceId(site.place, `Microsoft.Network/${type}`, ...names);
const balancerId = () => idOf("loadBalancers", `${run}-edge`);
const network = () => [idOf("virtualNetworks", `${run}-vnet`), idOf("networkSecurityGroups", `${run}-nsg`)];
const balancer = (spec = {}) => {
  const frontendIPConfigurations = [{ name: "fe", subnetId: `${network()[0]}/subnets/nodes` }];
  return aBalancer({ ...site.place, frontendIPConfigurations, ...spec }, { name: `${run}-edge` });
};
const cluster = () => clusterNamed(run, site.place);
const services = () => [
  serviceIn(run, "public"),
  serviceIn(run, "internal", { annotations: { "service.beta.kubernetes.io/azure-load-balancer-internal": "true" } }),
];

async function trimtab(line, ...objects) {
  const { code, stdout, stderr } = await site.cli(line.split(" "), JSON.stringify(listOf(...objects)));
  if (code !== 0) throw new Error(`trimtab ${line} ended with ${code}\n${stdout}${stderr}`);
  return stdout;
}

async function editByHand(change) {
  const body = await site.get(balancerId());
  change(body.properties);
  await site.write({ method: "PUT", id: balancerId(), body, ifMatch: body.etag });
}

const childrenIn = async (list) => (await site.get(balancerId())).properties[list].map(({ name }) => name).sort();

async function leftOver() {
  const lists = ["loadBalancers", "publicIPAddresses"].map((type) =>
    site.list(collectionId(site.place, `Microsoft.Network/${type}`)),
  );
  return (await Promise.all(lists))
    .flat()
    .filter(({ name }) => name.includes(run))
    .map(({ id }) => id);
}

beforeAll(async () => {
  site = await openSite();
  const [vnet, guard] = network();
  const { location } = site.place;
  const subnets = [
    { name: "nodes", properties: { addressPrefix: "10.1.0.0/20", networkSecurityGroup: { id: guard } } },
  ];
  await site.write({ method: "PUT", id: guard, body: { location } });
  const properties = { addressSpace: { addressPrefixes: ["10.1.0.0/16"] }, subnets };
  await site.write({ method: "PUT", id: vnet, body: { location, properties } });
});

afterAll(async () => {
  if (!site) return;
  const failures = [];
  const attempt = (work) => work.catch((error) => failures.push(error.message));
  await attempt(trimtab("delete --yes --force -f -", ...services(), cluster(), balancer()));
  await attempt(
    leftOver().then(async (ids) => {
      for (const id of ids) await site.write({ method: "DELETE", id });
    }),
  );
  for (const id of network()) await attempt(site.write({ method: "DELETE", id }));
  await site.close();
  if (failures.length > 0) throw new Error(`delete by hand what is named ${run}*:\n${failures.join("\n")}`);
});

test("the doctor finds nothing to mend", async () => {
  expect(JSON.parse(await trimtab("doctor -o json")).healthy).toBe(true);
});

test("a LoadBalancer is made, and applying it again writes nothing", async () => {
  await trimtab("apply -f -", balancer());
  const { etag } = await site.get(balancerId());
  await trimtab("diff -f -", balancer());
  await trimtab("apply -f -", balancer());
  expect((await site.get(balancerId())).etag).toBe(etag);
});

test("a deleted rule is put back, and someone else's probe survives that and an edit", async () => {
  await editByHand((properties) => {
    properties.loadBalancingRules = [];
    properties.probes.push({ name: "theirs", properties: { protocol: "Tcp", port: 22 } });
  });
  await trimtab("drift");
  expect(await childrenIn("loadBalancingRules")).toEqual(["http"]);
  await trimtab("apply -f -", balancer({ probes: [aProbe("up", 80), aProbe("ssl", 443)] }));
  expect(await childrenIn("probes")).toEqual(["ssl", "theirs", "up"]);
  await editByHand((properties) => {
    properties.probes = properties.probes.filter(({ name }) => name !== "theirs");
  });
});

test("a public and an internal Service get their addresses, and are then quiet", async () => {
  await trimtab("apply -f -", cluster(), ...services());
  const { items } = JSON.parse(await trimtab(`get services --cluster ${run} -o json`));
  const addresses = Object.fromEntries(
    items.map(({ metadata, status }) => [metadata.name, status.loadBalancer.ingress[0].ip]),
  );
  expect(addresses).toEqual({
    internal: expect.stringMatching(/^10\.1\./),
    public: expect.stringMatching(/^(?!10\.)\d+\./),
  });
  await trimtab("diff -f -", cluster(), ...services());
});

test("deleting leaves nothing of Trimtab's", async () => {
  expect(await leftOver()).toHaveLength(4);
  await trimtab("delete --yes -f -", ...services(), cluster(), balancer());
  expect(await leftOver()).toEqual([]);
  expect((await site.get(network()[1])).properties.securityRules).toEqual([]);
});
