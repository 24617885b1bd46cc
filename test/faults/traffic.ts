// The traffic that specs ask for, set against the traffic that Azure carries. It uses no code of the product's.
import { inRange } from "../support/reachability.ts";
import { isForeignAddress } from "./foreign.ts";
import { azure, balancerIdsOf, ids, isServed } from "./manifests.ts";

/** One client from each set of sources that the specs tell apart. */
const clients = {
  public: ["203.0.113.7", "198.51.100.9", "198.51.100.200", "192.0.2.9", "2001:db8:5::9", "2001:db8:9::9"],
  private: ["10.1.3.3", "10.1.2.2", "fd00:1::3:3"],
};

const isV6 = (address: string) => address.includes(":");
const isPrivate = (address: string) => /^(10\.|fd00:)/.test(address);
const clientsOf = (address: string) =>
  clients[isPrivate(address) ? "private" : "public"].filter((client) => isV6(client) === isV6(address));
const annotationOf = ({ metadata }, name: string) => metadata.annotations?.[azure + name];

export const describe = ({ from, to, port, protocol }) => `${from} -> ${to} ${protocol}/${port}`;

const services = {
  portsOf: ({ spec }) =>
    spec.ports.map(({ port, protocol }) => ({ port, protocol: protocol === "UDP" ? "Udp" : "Tcp" })),

  addressesIn: (status) => status.loadBalancer?.ingress?.map(({ ip }) => ip) ?? [],

  letsIn(service, { from }) {
    const ranges = service.spec.loadBalancerSourceRanges;
    if (ranges?.some((range) => inRange(range, from))) return true;
    if (annotationOf(service, "load-balancer-internal") !== "true") return !ranges;
    return isPrivate(from) && !(ranges && annotationOf(service, "deny-all-except-load-balancer-source-ranges"));
  },

  /** Two versions with the same answer ask for the same address in that family. */
  addressRequest(service, address: string, cloud) {
    if (!service.spec.ipFamilies.includes(isV6(address) ? "IPv6" : "IPv4")) return "none";
    const name = annotationOf(service, "pip-name");
    const named = name && (cloud.get(ids.publicIp(name))?.properties.ipAddress ?? name);
    const pinned = isV6(address) ? undefined : (named ?? annotationOf(service, "load-balancer-ipv4"));
    return [service.metadata.uid, annotationOf(service, "load-balancer-internal"), pinned].join();
  },

  owns: ({ of, prefixes }, { rule, balancer }) =>
    prefixes.has(rule.slice(0, 32)) && balancerIdsOf(of.root.balancerName).includes(balancer),

  mayReach: (versions, packet) => versions.some((version) => services.letsIn(version, packet)),
};

export function backendsOf({ spec }, port?: number): string[] {
  const rules = spec.loadBalancingRules.filter(({ frontendPort }) => frontendPort === (port ?? frontendPort));
  return spec.backendAddressPools
    .filter(({ name }) => port === undefined || rules.some(({ pool }) => pool === name))
    .flatMap(({ loadBalancerBackendAddresses = [] }) => loadBalancerBackendAddresses.map(({ ipAddress }) => ipAddress));
}

/** A LoadBalancer has no security rules: it lets in whatever it has a rule and a member for. */
const loadBalancers = {
  portsOf: ({ spec }) =>
    spec.loadBalancingRules.map(({ frontendPort, protocol }) => ({ port: frontendPort, protocol })),
  addressesIn: (status) => status.frontends?.filter(({ name }) => name === "fe").map(({ address }) => address) ?? [],
  letsIn: (balancer, { port }) => backendsOf(balancer, port).length > 0,
  addressRequest: ({ spec }) => spec.frontendIPConfigurations[0].privateIPAddress,
  owns: (_, { balancer }) => balancer === ids.edge,
  mayReach: (versions, { port }, member: string) =>
    versions.some((version) => loadBalancers.portsOf(version).some((one) => one.port === port)) &&
    versions.some((version) => backendsOf(version).includes(member)),
};

const kinds = { Service: services, LoadBalancer: loadBalancers };

export const carriesTraffic = ({ of }) => of.kind in kinds;
export const addressesIn = ({ kind, status }) => kinds[kind]?.addressesIn(status) ?? [];
export const listenersOf = (network, track) =>
  network.listeners.filter((listener) => kinds[track.of.kind].owns(track, listener));

/** The packets that get through one of the object's rules, though none of its versions lets them in. */
export function intrusions(network, track) {
  const kind = kinds[track.of.kind];
  const versions = track.versions.filter(isServed);
  return listenersOf(network, track).flatMap(({ address: to, port, protocol }) => {
    return (to ? clientsOf(to) : []).flatMap((from) => {
      const packet = { from, to, port, protocol };
      const path = network.follow(packet);
      const isIntruded = ({ address }) =>
        path.reached.includes(address) && !isForeignAddress(address) && !kind.mayReach(versions, packet, address);
      const member = path.members.find(isIntruded);
      if (!member) return [];
      const key = `${describe(packet)} reaches ${member.address}`;
      return { key, text: `${key} by the rule ${path.rule}, let in by ${member.decidedBy}` };
    });
  });
}

/** The packets that every version lets in, to those of the object's addresses that no version moves. */
export function promisedPackets({ of, versions, addresses }, cloud) {
  const kind = kinds[of.kind];
  if (!versions.every(isServed)) return [];
  const stays = (address) => new Set(versions.map((one) => kind.addressRequest(one, address, cloud))).size === 1;
  const isAskedFor = (packet) => (version) =>
    kind.letsIn(version, packet) &&
    kind.portsOf(version).some(({ port, protocol }) => port === packet.port && protocol === packet.protocol);
  return addresses
    .filter(stays)
    .flatMap((to) => kind.portsOf(versions[0]).flatMap((port) => clientsOf(to).map((from) => ({ from, to, ...port }))))
    .filter((packet) => versions.every(isAskedFor(packet)));
}

/** `served` if the packet reaches a live backend, `stale` if it reaches only former ones, and otherwise `cut`. */
export function deliveryOf(network, track, packet, live: Set<string>) {
  const path = network.follow(packet);
  const isOwn = path.rule !== undefined && kinds[track.of.kind].owns(track, path);
  const reached = isOwn ? path.reached.filter((address) => !isForeignAddress(address)) : [];
  const state = reached.some((address) => live.has(address)) ? "served" : reached.length > 0 ? "stale" : "cut";
  const members = path.members.map(({ address, admitted, decidedBy }) =>
    admitted ? address : `${address} denied by ${decidedBy}`,
  );
  const rule = path.rule ? `, rule ${path.rule}, pool [${members.join(", ")}], live [${[...live]}]` : "";
  const cause = path.fate === "delivered" ? "no member of its own" : path.fate;
  const fate = { stale: "reaches only former nodes", cut: `is cut off (${cause})`, served: "is served" }[state];
  return {
    state,
    path,
    hasLiveMember: path.members.some(({ address }) => live.has(address)),
    text: `${describe(packet)} ${fate}${rule}`,
  };
}
