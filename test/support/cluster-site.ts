import { networkId } from "./arm.ts";
import { conditionOf } from "./balancer-site.ts";
import { clusterNamed, servicePath } from "./objects.ts";
import { fateOf } from "./reachability.ts";
import { threeNodes } from "./services.ts";
import { principals, type TestStack } from "./stack.ts";

let sites = 0;

export const addressesOf = (service) => (service.status.loadBalancer?.ingress ?? []).map(({ ip }) => ip);

/** A resource group of one test's own, with a network and a Cluster of the same name. */
export async function clusterSite(stack: TestStack, spec = {}, network = {}) {
  const name = `shop${++sites}`;
  const { arm } = stack;
  const seeded = await arm.seedNetwork(name, network);
  const id = (rest) => networkId(name, rest);
  const path = (service) => servicePath(name, service.metadata?.name ?? service);
  const cluster = (more = {}) => clusterNamed(name, { location: seeded.location, nodes: threeNodes, ...spec, ...more });
  const resources = async () => (await arm.resources()).filter((one) => one.id.startsWith(`${seeded.groupId}/`));
  const requests = async () =>
    (await arm.requests()).filter((one) => one.principal === principals.trimtab && one.path.includes(`/${name}/`));
  const apply = (objects, query = {}) => stack.apply([objects].flat(), { cluster: name, ...query });
  const settled = (at, status) =>
    stack.until(
      async () => {
        const object = await stack.waitReady(at, status, 30_000);
        return !object.status.reconciling && object;
      },
      { timeoutMs: 30_000 },
    );
  await stack.apply(cluster());

  return {
    ...seeded,
    name,
    id,
    path,
    cluster,
    clusterPath: `/v1/clusters/${name}`,
    publicId: id(`loadBalancers/${name}`),
    internalId: id(`loadBalancers/${name}-internal`),
    resources,
    requests,
    apply,
    writes: async () => (await requests()).filter(({ method }) => method !== "GET"),
    ips: () => arm.list(id("publicIPAddresses")),
    children: async (list, side = "") => (await arm.get(id(`loadBalancers/${name}${side}`)))?.properties[list] ?? [],
    securityRules: async () => (await arm.get(seeded.securityGroupId)).properties.securityRules,
    fate: async (address, packet = {}) => fateOf(await resources(), address, packet),

    /** Applies, waits until all is Ready, and gives the first address of each. */
    async serve(objects, query = {}) {
      const ready = [];
      for (const result of await apply(objects, query)) ready.push(await settled(result.path, "True"));
      return ready.map((object) => addressesOf(object)[0]);
    },

    /** Applies an object that is stored but cannot land, and gives its Ready condition once Trimtab is at rest. */
    async stuck(object, query = {}) {
      const [result] = await apply(object, query);
      await stack.waitReady(result.path, "False", 30_000);
      await stack.idle();
      return conditionOf(await stack.get(result.path), "Ready");
    },

    async remove(service, query = "") {
      expect((await stack.api("DELETE", path(service) + query)).status).toBe(202);
      await stack.waitGone(path(service));
      await stack.idle();
    },

    /** What is in the group besides the network that was seeded. */
    async remains() {
      const all = await resources();
      const rules = all.flatMap(({ properties }) => properties.securityRules ?? []);
      return [...all.filter((one) => ![seeded.vnetId, seeded.securityGroupId].includes(one.id)), ...rules].map(
        (one) => one.name,
      );
    },

    /** The group's resources as they stood after each write that `act` led to. */
    async during(act) {
      await arm.clearJournal();
      await arm.settings({ journal: true });
      await act();
      await stack.idle();
      await arm.settings({ journal: false });
      const entries = (await arm.journal()).filter((entry) => entry.path.includes(`/${name}/`));
      expect(entries).not.toHaveLength(0);
      return entries.map((entry) => entry.resources);
    },

    fault: (pathPattern, effect, rest = {}) =>
      arm.fault({
        method: "PUT",
        pathPattern: `/${name}/.*${pathPattern}`,
        principal: principals.trimtab,
        effect,
        ...rest,
      }),

    publicIP: (ipName, body = {}, group = name) =>
      arm.put(networkId(group, `publicIPAddresses/${ipName}`), {
        location: seeded.location,
        sku: { name: "Standard" },
        properties: { publicIPAllocationMethod: "Static" },
        ...body,
      }),

    nic(nicName, privateIPAddress, poolId) {
      const properties = {
        subnet: { id: seeded.subnetId },
        privateIPAllocationMethod: "Static",
        privateIPAddress,
        loadBalancerBackendAddressPools: poolId ? [{ id: poolId }] : [],
      };
      const body = { location: seeded.location, properties: { ipConfigurations: [{ name: "one", properties }] } };
      return arm.put(id(`networkInterfaces/${nicName}`), body);
    },
  };
}
