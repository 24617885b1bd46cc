// Where a Service's packets are addressed when they reach a node. With floating IP that is the Service's own address.
// Without, it is the node's, so the security rules have to follow the nodes.

import { armId, isWithin, sameText } from "../../../../arm/id.ts";
import { childId } from "../../../../arm/network/balancer.ts";
import {
  addressFamily,
  canonicalAddress,
  cidrContains,
  cidrFamily,
  type Family,
  subnetRanges,
} from "../../../../arm/network/ip.ts";
import { addressOf } from "../../../../arm/network/members.ts";
import { ipMembers } from "../../../../arm/network/merge.ts";
import {
  covering,
  destinationsIn,
  isRange,
  listIn,
  matchesPort,
  type SecurityRule,
  virtualNetworkTag,
} from "../../../../arm/network/security-rule.ts";
import { memberKey, membersId } from "../../../../arm/types/load-balancer.ts";
import type { Owner } from "../../../../graph/controller.ts";
import { unique } from "../../../../model/collections.ts";
import { namePrefixIn, namePrefixOf } from "../../service/names.ts";
import { familyOf, securityPrefixIn } from "../../service/security-rules.ts";
import { type ClusterView, type LiveBalancer, poolIn, rulesNamed, securityRuleId, usersIn } from "../cluster-view.ts";
import type { DesiredFrontend, DesiredService } from "../frontends.ts";
import { mayBeMember, membersOf } from "../pools/machines.ts";

export type NodeRule = {
  id: string;
  covers: (node: string) => boolean;
  /** The rule has a range that contains the node, so it also covers instances that do not exist yet. */
  coversSubnetOf: (node: string) => boolean;
};

export function listedNodes({ settings }: ClusterView, family: Family): string[] {
  return settings.nodes.flatMap(({ address }) => (addressFamily(address) === family ? canonicalAddress(address) : []));
}

/** The addresses in these load balancers' pools. `onlyOurs` leaves out other people's members. */
export function pooledNodes(balancers: LiveBalancer[], view: ClusterView, onlyOurs = false): string[] {
  return balancers.flatMap(({ id, resource }) =>
    (resource?.properties.backendAddressPools ?? []).flatMap((pool) => {
      const poolId = childId(id, "backendAddressPools", pool.name);
      const joined = view.root.state?.pools?.find((known) => sameText(known.id, poolId))?.joined;
      if (joined) {
        const members = membersOf(pool);
        return Object.entries(joined).flatMap(([key, address]) =>
          mayBeMember(armId(key), members, view) ? address : [],
        );
      }
      const ours = view.inventory.fieldsOf(membersId(poolId));
      return ipMembers(pool).flatMap((member) => (!onlyOurs || ours.has(memberKey(member)) ? addressOf(member) : []));
    }),
  );
}

export function knownNodes(view: ClusterView): Set<string> {
  return new Set([...listedNodes(view, "IPv4"), ...listedNodes(view, "IPv6"), ...pooledNodes(view.balancers, view)]);
}

/** The listed nodes, plus those that have yet to leave the pool. If no nodes are listed, the pool's members. */
export function nodeDestinations(
  { balancer, service }: DesiredService,
  poolName: string,
  family: Family,
  view: ClusterView,
): string[] {
  // The same security rules guard the load balancer that the Service is leaving, whose pool may have other members.
  const leaving = view.balancers.filter(
    (other) =>
      other.id !== balancer.id &&
      rulesNamed(other, service.namePrefix).some(({ child }) => !child.properties.enableFloatingIP),
  );
  const balancers = [balancer, ...leaving];
  const membersIn = (one: LiveBalancer): string[] => ipMembers(poolIn(one, poolName)).map(addressOf);
  const members = membersIn(balancer).length > 0 ? balancers.flatMap(membersIn) : [];
  const known =
    view.settings.nodes.length > 0 ? [...listedNodes(view, family), ...pooledNodes(balancers, view, true)] : members;
  const own = unique(known).filter((address) => addressFamily(address) === family);
  if (own.length > 0) return own;
  const subnet = view.network?.properties.subnets?.find(({ name }) => sameText(name, view.settings.subnetName));
  const ranges = subnetRanges(subnet?.properties ?? {}).filter((range) => cidrFamily(range) === family);
  return ranges.length > 0 ? ranges : [virtualNetworkTag];
}

export function destinationsOf(
  { intent }: DesiredService,
  { want, address }: DesiredFrontend,
  nodes: () => string[],
): string[] {
  const main = want.floating ? [address ?? []].flat().map(canonicalAddress) : nodes();
  if (main.length === 0 || main[0] === virtualNetworkTag) return main;
  const additional = intent.additionalAddresses.filter(
    (extra) => addressFamily(extra) === want.family && !main.some((range) => cidrContains(range, extra)),
  );
  return unique([...main, ...additional]);
}

/** Trimtab's security rules for the Services that send to this pool without floating IP. Undefined if unread. */
export function rulesToNodes(
  balancer: LiveBalancer,
  poolName: string,
  family: Family,
  view: ClusterView,
): NodeRule[] | undefined {
  const users = usersIn(balancer, "backendAddressPools", poolName);
  const direct = users.filter(({ list, child }) => list === "loadBalancingRules" && !child.properties.enableFloatingIP);
  const { children, inventory, live, settings } = view;
  const hasRules = ({ key }: Owner): boolean =>
    [...inventory.of(key).keys()].some((id) => isWithin(id, settings.securityGroupId));
  if (direct.length > 0 && !live.wasRead(settings.securityGroupId) && children.some(hasRules)) return undefined;
  // A Service that is moving from the other load balancer still has security rules for its old ports.
  const isForThisPool = (rule: SecurityRule): boolean =>
    direct.some(({ child }) =>
      matchesPort(rule.properties.protocol, listIn(rule, "destinationPortRange"), child.properties),
    );
  // The plan that adopts a Service also writes its rules, before the inventory lists them.
  const adopting = children.filter(({ adopt, held, frozen }) => adopt && !held && !frozen);
  const adopted = new Set<string | undefined>(adopting.map(({ identity }) => namePrefixOf(identity).toLowerCase()));
  const isManaged = ({ name }: SecurityRule): boolean =>
    inventory.owns(securityRuleId(view, name)) || adopted.has(securityPrefixIn(name));
  return unique(direct.map(({ child }) => namePrefixIn(child.name)))
    .flatMap((namePrefix) => view.securityRulesByPrefix.get(namePrefix) ?? [])
    .filter((rule) => familyOf(rule) === family && isManaged(rule))
    .filter(isForThisPool)
    .map((rule) => ({
      id: securityRuleId(view, rule.name),
      covers: covering(destinationsIn(rule)),
      coversSubnetOf: covering(destinationsIn(rule).filter(isRange)),
    }));
}
