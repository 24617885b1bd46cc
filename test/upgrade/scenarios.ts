// Each scenario brings a new deployment to the state that is recorded.
import { groupId, networkId } from "../support/arm.ts";
import { aBalancer, aProbe, aRule, aWireRule } from "../support/load-balancers.ts";
import { aPool } from "../support/masters.ts";
import { clusterNamed, servicePath } from "../support/objects.ts";
import { layOutAsProvider } from "../support/provider-layout.ts";
import { aService, dualStackNodes, INTERNAL, threeNodes } from "../support/services.ts";
import { queues } from "./deployment.ts";
import { minute, second } from "./time.ts";

const location = "westeurope";
const id = (rest: string) => networkId("shop", rest);
const securityGroupId = id("networkSecurityGroups/shop-nsg");
const vnetId = id("virtualNetworks/vnet");
const subnetId = `${vnetId}/subnets/nodes`;
const paths = {
  cluster: "/v1/clusters/shop",
  web: servicePath("shop", "web"),
  edge: "/v1/loadbalancers/edge",
  masters: "/v1/masterpools/masters",
};

const publicIp = (azure, name: string, body = {}) =>
  azure.put(id(`publicIPAddresses/${name}`), {
    location,
    sku: { name: "Standard" },
    properties: { publicIPAllocationMethod: "Static" },
    ...body,
  });

/** What exists before Trimtab does anything. */
export async function prepare({ azure }) {
  for (const group of ["shop", "masters"]) await azure.put(groupId(group), { location });
  const ssh = {
    ...{ priority: 500, access: "Allow", direction: "Inbound", protocol: "Tcp", destinationPortRange: "22" },
    ...{ sourceAddressPrefix: "192.0.2.0/24", sourcePortRange: "*", destinationAddressPrefix: "*" },
  };
  await azure.put(securityGroupId, { location, properties: { securityRules: [{ name: "theirs", properties: ssh }] } });
  const subnet = { addressPrefixes: ["10.1.0.0/20", "fd00:1::/64"], networkSecurityGroup: { id: securityGroupId } };
  const addressSpace = { addressPrefixes: ["10.1.0.0/16", "fd00:1::/48"] };
  const subnets = [{ name: "nodes", properties: subnet }];
  await azure.put(vnetId, { location, properties: { addressSpace, subnets } });
  await publicIp(azure, "theirs");
}

const cluster = (spec = {}) => clusterNamed("shop", { vnetName: "vnet", nodes: threeNodes, ...spec });

function inCluster(object, name = "shop") {
  const annotations = { ...object.metadata.annotations, "trimtab/cluster": name };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

const service = (name: string, port: number, annotations = {}, spec = {}) =>
  inCluster(aService(name, annotations, { ports: [port], ...spec }));

const poolOf = (...hosts: number[]) => ({
  name: "web",
  virtualNetworkId: vnetId,
  loadBalancerBackendAddresses: hosts.map((host) => ({ name: `web-${host}`, ipAddress: `10.1.9.${host}` })),
});

const edge = (spec = {}, name = "edge") =>
  aBalancer({ tags: { team: "web" }, backendAddressPools: [poolOf(4, 5)], ...spec }, { name });

const edgeOn = (port: number, spec = {}) => edge({ loadBalancingRules: [aRule(`port-${port}`, port)], ...spec });

const masters = (master = {}, spec = {}) =>
  aPool(
    { master: { customVMTags: { team: "platform" }, ...master } },
    { resourceGroup: "masters", ...spec },
    { annotations: { "trimtab/data": "delete" } },
  );

const oneMaster = (master = {}) => masters({ count: 1, ...master });

const everyKind = () => [cluster(), service("web", 80), edge(), oneMaster()];
const everyKindEdited = () => [service("web", 81), edgeOn(81), oneMaster({ customVMTags: { tier: "gold" } })];

async function land(deployment, objects, query = "") {
  await deployment.apply(objects, query);
  await deployment.run(15 * minute);
}

function addTheirChildren(azure, balancerId: string) {
  return azure.edit(balancerId, ({ properties }) => {
    const frontend = properties.frontendIPConfigurations[0].name;
    properties.backendAddressPools.push({ name: "theirs", properties: {} });
    properties.probes.push({ name: "theirs", properties: { protocol: "Tcp", port: 9000, futureField: true } });
    properties.loadBalancingRules.push(
      aWireRule(balancerId, "theirs", 9000, { frontend, pool: "theirs", probe: "theirs" }),
    );
  });
}

/** Leaves a repair in the history of the load balancer's owner. */
async function driftAndRepair(deployment, balancerId: string) {
  await deployment.azure.edit(balancerId, ({ properties }) => {
    properties.loadBalancingRules[0].properties.idleTimeoutInMinutes = 9;
  });
  await deployment.noticeEvents();
  await deployment.run(15 * minute);
}

async function adoptFromProvider(deployment, profile: string) {
  const { azure } = deployment;
  function nic(name: string, privateIPAddress: string, poolId: string) {
    const properties = {
      ...{ subnet: { id: subnetId }, privateIPAllocationMethod: "Static", privateIPAddress },
      loadBalancerBackendAddressPools: [{ id: poolId }],
    };
    const ipConfigurations = [{ name: "one", properties }];
    return azure.put(id(`networkInterfaces/${name}`), { location, properties: { ipConfigurations } });
  }
  // The provider's rules start at the priority that the prepared rule has.
  await azure.edit(securityGroupId, ({ properties }) => {
    properties.securityRules[0].properties.priority = 400;
  });
  const site = { id, location, securityGroupId, nic, publicIP: (name, body) => publicIp(azure, name, body) };
  const served = await layOutAsProvider(site, azure, profile, ["tcp", "udp", "local-two-ports"]);
  const services = served.map((one) => inCluster(one.service));
  const adopter = cluster({ clusterName: "kubernetes", profile, nodes: threeNodes.slice(0, 2) });
  await land(deployment, [adopter, ...services], "?adopt=true");
}

const request = (requestId: string, verb: string, data) => ({
  messageId: requestId,
  contentType: "application/cloudevents+json",
  body: { specversion: "1.0", source: "ci/shop", id: requestId, type: `trimtab.${verb}`, data },
});

/** Azure matches every object, and all are Ready. */
const settled = {
  async services(deployment) {
    const { azure } = deployment;
    const pinned = (await publicIp(azure, "pinned")).properties.ipAddress;
    await publicIp(azure, "named");
    const ranges = { loadBalancerSourceRanges: ["203.0.113.0/24"] };
    const { uid: _uid, ...withoutUid } = service("no-uid", 88).metadata;
    await land(deployment, [
      cluster({ nodes: dualStackNodes, tags: { team: "web" } }),
      service("web", 79, { "azure-dns-label-name": "shop-web" }),
      service("internal", 81, INTERNAL),
      service("dual-stack", 82, {}, { ipFamilies: ["IPv4", "IPv6"] }),
      service("pinned", 83, { "azure-load-balancer-ipv4": pinned }),
      service("pinned-internal", 84, { ...INTERNAL, "azure-load-balancer-ipv4": "10.1.4.10" }),
      service("named-ip", 85, { "azure-pip-name": "named" }),
      service("no-floating-ip", 86, { "azure-disable-load-balancer-floating-ip": "true" }),
      service("source-ranges", 87, { "azure-deny-all-except-load-balancer-source-ranges": "true" }, ranges),
      { ...service("no-uid", 88), metadata: withoutUid },
      service("deleted", 89),
    ]);
    await land(deployment, [service("web", 80, { "azure-dns-label-name": "shop-web" })]);
    await deployment.call("DELETE", servicePath("shop", "deleted"));
    await driftAndRepair(deployment, id("loadBalancers/shop"));
    await addTheirChildren(azure, id("loadBalancers/shop"));
  },

  /** The Service that made the public address has gone, and two others still use the frontend named after it. */
  async "shared-address"(deployment) {
    await land(deployment, [cluster(), service("first", 80)]);
    const [{ ip }] = (await deployment.call("GET", servicePath("shop", "first"))).status.loadBalancer.ingress;
    const sharing = { "azure-load-balancer-ipv4": ip };
    const inside = { ...INTERNAL, "azure-load-balancer-ipv4": "10.1.4.10" };
    await land(deployment, [service("second", 81, sharing), service("third", 82, sharing)]);
    await land(deployment, [service("inside-a", 83, inside), service("inside-b", 84, inside)]);
    await deployment.call("DELETE", servicePath("shop", "first"));
  },

  async "shared-security-group"(deployment) {
    const other = { ...cluster({ nodes: [{ name: "lab-0", address: "10.1.7.4" }] }), metadata: { name: "lab" } };
    await land(deployment, [cluster(), service("web", 80), other, inCluster(service("notebook", 81), "lab")]);
  },

  "adopted-cluster": (deployment) => adoptFromProvider(deployment, "current"),
  "adopted-cluster-in-tree": (deployment) => adoptFromProvider(deployment, "in-tree"),

  async "load-balancers"(deployment) {
    const { azure } = deployment;
    const [inbound, outbound] = [await publicIp(azure, "in"), await publicIp(azure, "out")];
    const front = {
      frontendIPConfigurations: [
        { name: "fe", publicIPAddressId: inbound.id },
        { name: "out", publicIPAddressId: outbound.id },
      ],
      backendAddressPools: [poolOf(6, 7)],
      probes: [aProbe("up", 80, { protocol: "Http", requestPath: "/healthz" })],
      inboundNatRules: [{ name: "ssh", frontend: "fe", protocol: "Tcp", frontendPort: 2200, backendPort: 22 }],
      outboundRules: [{ name: "out", frontends: ["out"], pool: "web", protocol: "All" }],
    };
    await land(deployment, [edgeOn(79), edge(front, "front")]);
    await land(deployment, [edge()]);
    await driftAndRepair(deployment, id("loadBalancers/edge"));
    await addTheirChildren(azure, id("loadBalancers/edge"));
  },

  async "adopted-load-balancer"(deployment) {
    const balancerId = id("loadBalancers/edge");
    const properties = {
      frontendIPConfigurations: [{ name: "fe", properties: { subnet: { id: subnetId } } }],
      backendAddressPools: [{ name: "web", properties: {} }],
      probes: [{ name: "up", properties: { protocol: "Tcp", port: 80 } }],
      loadBalancingRules: [aWireRule(balancerId, "http", 80, { probe: "up" })],
    };
    await deployment.azure.put(balancerId, { location, sku: { name: "Standard" }, properties });
    await addTheirChildren(deployment.azure, balancerId);
    await land(deployment, [aBalancer()], "?adopt=true");
  },

  async "masters-own-network"(deployment) {
    await land(deployment, [masters({ availabilityZones: ["1", "2", "3"] }, { sshSourceRanges: ["192.0.2.0/24"] })]);
    const group = deployment.azure.resources().find((one) => /masters\/.*\/networkSecurityGroups\//.test(one.id));
    const [{ properties: ssh }] = deployment.azure.get(securityGroupId).properties.securityRules;
    await deployment.azure.edit(group.id, ({ properties }) =>
      properties.securityRules.push({ name: "theirs", properties: ssh }),
    );
  },

  "masters-existing-subnet": (deployment) =>
    land(deployment, [masters({ vnetSubnetID: subnetId, firstConsecutiveStaticIP: "10.1.0.20" })]),

  /** The recorder also saves this one with `trimtab export`. */
  async exported(deployment) {
    await land(deployment, [...everyKind(), service("internal", 82, INTERNAL), service("deleted", 83)]);
    await land(deployment, everyKindEdited());
    await deployment.call("DELETE", servicePath("shop", "deleted"));
    deployment.enqueue(queues.requests, request("malformed", "apply", {}));
  },
};

const post = (path: string) => ["POST", path];
const editedPaths = [paths.web, paths.edge, paths.masters];

/** Edits that cannot land. Each scenario gives the calls that let the work go on. */
const held = {
  async suspended(deployment) {
    const suspended = [paths.cluster, paths.edge, paths.masters];
    await land(deployment, everyKind());
    for (const path of suspended) await deployment.call("POST", `${path}/suspend`, { reason: "incident 4711" });
    await land(deployment, everyKindEdited());
    return suspended.map((path) => post(`${path}/resume`));
  },

  async "suspended-service"(deployment) {
    await land(deployment, [cluster(), service("web", 80), service("cart", 82)]);
    await deployment.call("POST", `${paths.web}/suspend`, { reason: "incident 4711" });
    await land(deployment, [service("web", 81)]);
    return [post(`${paths.web}/resume`)];
  },

  async "suspended-all"(deployment) {
    await land(deployment, [cluster(), service("web", 80), edge()]);
    await deployment.call("POST", "/v1/suspend", { reason: "change freeze" });
    await deployment.call("DELETE", paths.edge);
    await land(deployment, [service("web", 81)]);
    return [post("/v1/resume")];
  },

  async "refused-by-azure"(deployment) {
    await land(deployment, everyKind());
    const effect = { type: "refuse", status: 400, code: "RequestDisallowedByPolicy", message: "Policy forbids it." };
    deployment.azure.faults.add({ pathPattern: "loadBalancers", bodyPattern: '"frontendPort":666\\b', effect });
    deployment.azure.faults.add({ pathPattern: "virtualMachines", bodyPattern: "Standard_D8s_v5", effect });
    await land(deployment, [service("web", 666), edgeOn(666), oneMaster({ vmSize: "Standard_D8s_v5" })]);
    return [post("/v1/drift")];
  },

  async "blocked-by-planner"(deployment) {
    await land(deployment, everyKind());
    await addTheirChildren(deployment.azure, id("loadBalancers/edge"));
    const missingIp = { "azure-pip-name": "missing" };
    await land(deployment, [service("web", 80, missingIp), edgeOn(9000), oneMaster({ osDiskSizeGB: 200 })]);
    return editedPaths.map((path) => post(`${path}/rollback`));
  },
};

/** The host dies once Azure has taken the first request that matches, before it hears the reply. */
const crashAt = (pattern: RegExp) => async (deployment) => {
  deployment.mishaps.crashAt = (sent: string) => pattern.test(sent);
  await deployment.run(15 * minute);
  if (!deployment.hasCrashed()) throw new Error(`no request matched ${pattern}`);
};

/** The first request that matches starts a slow operation, which the reconciler saves and stops waiting for. */
const slowAt = (pattern: RegExp) => async (deployment) => {
  const { azure } = deployment;
  const matches = (sent: string) => pattern.test(sent);
  deployment.mishaps.beforeRequest = (sent: string) => {
    if (matches(sent)) azure.settings.operationMs = 4 * minute;
  };
  const earlier = azure.writes().length;
  await deployment.run(minute);
  if (!azure.writes().slice(earlier).some(matches)) throw new Error(`no request matched ${pattern}`);
};

const creating = (objects) => (deployment) => deployment.apply(objects);

const editing = (objects, edited) => async (deployment) => {
  await land(deployment, objects);
  await deployment.apply(edited);
};

const deleting = (objects, toDelete: string[]) => async (deployment) => {
  await land(deployment, objects);
  for (const path of toDelete) await deployment.call("DELETE", path);
};

const shop = [cluster(), service("web", 80)];
const otherRuleAndMembers = { loadBalancingRules: [aRule("https", 443)], backendAddressPools: [poolOf(5, 6)] };

/** The work, and the write at which it is interrupted. */
const interruptions = {
  "cluster-first-write": [creating(shop), /^PUT /],
  "cluster-create-load-balancer": [creating(shop), /^PUT .*loadBalancers\/shop$/],
  "cluster-create-security-rules": [creating(shop), /^PUT .*networkSecurityGroups/],
  "cluster-edit": [editing(shop, [service("web", 81, INTERNAL)]), /^PUT .*loadBalancers/],
  "cluster-delete": [deleting(shop, [paths.web, paths.cluster]), /^DELETE .*loadBalancers/],
  "load-balancer-first-write": [creating([edge()]), /^PUT /],
  "load-balancer-edit": [editing([edge()], [edge(otherRuleAndMembers)]), /^PUT /],
  "load-balancer-delete": [deleting([edge()], [paths.edge]), /^DELETE /],
  "masters-first-write": [creating([oneMaster()]), /^PUT /],
  "masters-create-first-vm": [creating([oneMaster()]), /^PUT .*virtualMachines/],
  "masters-grow": [editing([oneMaster()], [masters()]), /^PUT .*virtualMachines\/.*-1$/],
  "masters-delete": [deleting([masters()], [paths.masters]), /^DELETE .*networkInterfaces/],
};

const interrupted = (work, interruption) => async (deployment) => {
  await work(deployment);
  await interruption(deployment);
};

/** Work that goes on by itself. */
const unfinished = {
  ...Object.fromEntries(
    Object.entries(interruptions).flatMap(([name, [work, pattern]]) => [
      [`${name}-running`, interrupted(work, slowAt(pattern))],
      [`${name}-unanswered`, interrupted(work, crashAt(pattern))],
    ]),
  ),

  "masters-create-secret-unanswered": interrupted(creating([oneMaster()]), crashAt(/^PUT .*\/secrets\//)),

  /** Queue messages at each stage of their handling, and a wake-up that is scheduled for the end of a suspension. */
  async queues(deployment) {
    const { messages, mishaps } = deployment;
    const send = (...parts) => deployment.enqueue(queues.requests, request(...parts));
    await land(deployment, [cluster(), service("web", 80), service("old", 82), edge()]);
    await deployment.call("POST", `${paths.edge}/suspend`, { reason: "maintenance", seconds: 600 });
    await deployment.apply([edgeOn(81)]);
    mishaps.closedQueue = queues.results;
    send("result-unsent", "apply", service("cart", 83));
    await deployment.run(10 * second);

    send("stored", "apply", service("search", 84));
    await deployment.deliver(messages.at(-1));
    send("waiting-apply", "apply", service("web", 81));
    send("waiting-delete", "delete", service("old", 82));
    // Delivered late, this must not bring back a Service whose deletion was asked for afterwards.
    send("overtaken", "apply", service("late", 85));
    await deployment.http("DELETE", servicePath("shop", "late"));
  },
};

const inState = (state: string, group) => Object.entries(group).map(([name, play]) => ({ name, state, play }));

export const scenarios = [
  ...inState("settled", settled),
  ...inState("held", held),
  ...inState("unfinished", unfinished),
];
