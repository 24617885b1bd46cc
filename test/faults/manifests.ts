// Random objects. Each Service has ports of its own, so that any mix of them can be served at once.
import { networkId, subscriptionId } from "../support/arm.ts";
import { aPool } from "../support/masters.ts";
import { clusterNamed } from "../support/objects.ts";
import type { Chance } from "./chance.ts";
import { cursedPort, cursedTag } from "./cloud.ts";
import type { Features } from "./features.ts";
import { secret } from "./world.ts";

export const azure = "service.beta.kubernetes.io/azure-";
export const ids = {
  public: networkId("shop", "loadBalancers/shop"),
  edge: networkId("shop", "loadBalancers/edge"),
  securityGroup: networkId("shop", "networkSecurityGroups/shop-nsg"),
  network: networkId("shop", "virtualNetworks/shop-vnet"),
  subnet: networkId("shop", "virtualNetworks/shop-vnet/subnets/nodes"),
  publicIp: (name: string) => networkId("shop", `publicIPAddresses/${name}`),
};

export const balancerIdsOf = (name?: string) =>
  name ? [name, `${name}-internal`].map((one) => networkId("shop", `loadBalancers/${one}`)) : [];

/** Public IPs that the user made: two for Services to share, and two for them to swap. */
export const pinnedIps = ["pinned-0", "pinned-1", "pinned-2", "pinned-3"];

export const serialOf = (object) => Number(object?.metadata.labels.serial);
export const namePrefixOf = ({ metadata }) => `a${metadata.uid.replaceAll("-", "")}`.slice(0, 32);
export const isServed = (object) => object !== undefined && object.spec.type !== "ClusterIP";
export const isCursed = ({ spec }) =>
  spec.tags?.tier === cursedTag ||
  (spec.ports ?? spec.loadBalancingRules ?? []).some(({ port, frontendPort }) => (port ?? frontendPort) === cursedPort);

const driftPolicy = (reports: boolean) => (reports ? { "trimtab/drift": "report" } : {});

const tagsFrom = (dice: Chance) =>
  Object.fromEntries(dice.some(["team", "tier"]).map((name) => [name, dice.pick(["red", "blue"])]));

export function aCluster(dice: Chance, features: Features, name: string, loadBalancerName: string, machine?) {
  const hasMachines = features.nicPools && name === "shop";
  // With churn there are three sets of machines, and a list may have nothing in common with the one before.
  const first = (features.nodeChurn ? dice.pick([0, 0, 2, 4, 8]) : 0) + (name === "shop" ? 0 : 100);
  const nodes = [0, ...dice.some([1, 2, 3])].flatMap((n) =>
    hasMachines
      ? machine(first + n)
      : [
          { name: `node-${first + n}`, address: `10.1.8.${first + n + 4}` },
          { name: `node-${first + n}`, address: `fd00:1::8:${first + n + 4}` },
        ],
  );
  const tags = { ...tagsFrom(dice), ...(features.refusedTag && dice.odds(0.35) && { tier: cursedTag }) };
  const disableOutboundSNAT = dice.odds(0.2) || undefined;
  const metadata = { name, annotations: driftPolicy(features.report && dice.odds(0.6)) };
  const type = features.poolTypeChange && dice.odds(0.4) ? "nodeIP" : "nodeIPConfiguration";
  const pools = hasMachines ? { loadBalancerBackendPoolConfigurationType: type } : {};
  return { ...clusterNamed("shop", { nodes, tags, loadBalancerName, disableOutboundSNAT, ...pools }), metadata };
}

/** Each choice is kept from `earlier` more often than not, so that most edits are small. */
export function serviceChoices(dice: Chance, features: Features, earlier = {}) {
  const fresh = {
    uid: dice.uuid(),
    type: dice.odds(0.12) ? "ClusterIP" : "LoadBalancer",
    internal: dice.odds(0.4),
    pin: dice.pick([undefined, undefined, undefined, 0, 1]),
    pinByName: dice.odds(0.5),
    families: dice.pick([["IPv4"], ["IPv4"], ["IPv4", "IPv6"]]),
    ports: [dice.pick([0, 1]), ...dice.some([2, 3])],
    ranges: dice.pick([undefined, undefined, ["198.51.100.0/24"], ["192.0.2.0/24", "198.51.100.0/25", "10.1.3.0/24"]]),
    noFloatingIp: features.noFloatingIp && dice.odds(0.5),
    denyAll: features.denyAll && dice.odds(0.7),
    reports: features.report && dice.odds(0.3),
    idleMinutes: dice.pick([4, 10, 30]),
    label: dice.odds(0.2),
    ...(features.privateLink && { link: dice.odds(0.7), proxyProtocol: dice.odds(0.3) }),
  };
  const movesAddress = (name) => ["uid", "type", "internal", "pin"].includes(name);
  const keeps = (name) => (features.steady && movesAddress(name) ? 0.93 : name === "uid" ? 0.85 : 0.6);
  const kept = Object.entries(earlier).filter(([name]) => dice.odds(keeps(name)));
  return { ...fresh, ...Object.fromEntries(kept), cursed: dice.odds(0.06) };
}

const onePort = { type: "LoadBalancer", families: ["IPv4"], ports: [0], noFloatingIp: false, cursed: false };

/** A Service that `layOutService` can set up. */
export const plainChoices = {
  ...onePort,
  internal: false,
  pin: undefined,
  idleMinutes: 4,
  label: false,
  denyAll: false,
};

export const swapChoices = (restricted: boolean, turn: number) => ({
  ...onePort,
  ...{ port: 443, pin: 2 + (turn % 2), denyAll: restricted },
  ranges: restricted ? ["198.51.100.0/24", "10.1.3.0/24"] : undefined,
});

export function aService({ name, index, cluster }, choices, addressOf: (ip: string) => string) {
  const { uid, type, internal, pin, pinByName, ipName, families, ports, ranges, idleMinutes, label, cursed } = choices;
  const annotations = {
    "trimtab/cluster": cluster,
    [`${azure}load-balancer-tcp-idle-timeout`]: String(idleMinutes),
    ...driftPolicy(choices.reports),
  };
  if (choices.noFloatingIp) annotations[`${azure}disable-load-balancer-floating-ip`] = "true";
  if (choices.denyAll && ranges) annotations[`${azure}deny-all-except-load-balancer-source-ranges`] = "true";
  if (internal) annotations[`${azure}load-balancer-internal`] = "true";
  if (internal && choices.link) annotations[`${azure}pls-create`] = "true";
  // Services that share an address must agree on the settings.
  if (internal && choices.link && pin === undefined)
    annotations[`${azure}pls-proxy-protocol`] = String(choices.proxyProtocol);
  if (ipName) annotations[`${azure}pip-name`] = ipName;
  else if (pin === undefined) {
    if (label && !internal) annotations[`${azure}dns-label-name`] = `shop-${index}`;
  } else if (internal) annotations[`${azure}load-balancer-ipv4`] = `10.1.4.${10 + pin}`;
  else if (pinByName) annotations[`${azure}pip-name`] = pinnedIps[pin];
  else annotations[`${azure}load-balancer-ipv4`] = addressOf(pinnedIps[pin]);
  const portOf = (n: number) => ({
    name: `p${n}`,
    protocol: n === 3 ? "UDP" : "TCP",
    port: cursed && n < 2 ? cursedPort : (choices.port ?? 1000 + index * 10 + n),
    nodePort: 30000 + index * 10 + n,
  });
  const sources = ranges && (families.length > 1 ? [...ranges, "2001:db8:5::/48"] : ranges);
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace: "default", uid, annotations },
    spec: { type, ipFamilies: families, ports: ports.map(portOf), loadBalancerSourceRanges: sources },
  };
}

export function aLoadBalancer(dice: Chance, features: Features) {
  const pool = dice.pick(["web", "web", "next"]);
  const poolOf = (name: string, first: number) => ({
    name,
    virtualNetworkId: ids.network,
    loadBalancerBackendAddresses: dice
      .some([0, 1, 2])
      .map((n) => ({ name: `${name}-${n}`, ipAddress: `10.1.9.${first + n}` })),
  });
  const ports = [80, ...dice.some([81, 82]), ...(dice.odds(0.06) ? [cursedPort] : [])];
  const spec = {
    subscriptionId,
    resourceGroup: "shop",
    location: "westeurope",
    tags: tagsFrom(dice),
    frontendIPConfigurations: [{ name: "fe", subnetId: ids.subnet, privateIPAddress: `10.1.5.${dice.between(4, 5)}` }],
    backendAddressPools: [poolOf("web", 4), ...(pool === "web" ? [] : [poolOf(pool, 14)])],
    probes: [{ name: "up", protocol: "Tcp", port: dice.pick([80, 8080]) }],
    loadBalancingRules: ports.map((port) => ({
      ...{ name: `r${port}`, frontend: "fe", pool, probe: "up", protocol: "Tcp" },
      ...{ frontendPort: port, backendPort: port + dice.pick([0, 8000]) },
    })),
  };
  const metadata = { name: "edge", annotations: driftPolicy(features.report && dice.odds(0.6)) };
  return { apiVersion: "trimtab/v1", kind: "LoadBalancer", metadata, spec };
}

export function aMasterPool(dice: Chance, count: number) {
  const master = { count, vmSize: dice.pick(["Standard_D4s_v5", "Standard_D2s_v5"]), customVMTags: tagsFrom(dice) };
  const model = { master, servicePrincipalProfile: { clientId: subscriptionId, secret } };
  return aPool(model, { resourceGroup: "masters" }, { annotations: { "trimtab/data": "delete" } });
}
