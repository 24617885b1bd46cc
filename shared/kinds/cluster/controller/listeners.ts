// A security rule opens an address and a port, whoever listens there. So when Services exchange addresses or ports,
// one's allow rule must never stand beside the other's load balancer rule.
import { sameText } from "../../../arm/id.ts";
import { childId, childKey, type ListedChild } from "../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { referencesOf } from "../../../arm/network/references.ts";
import { listIn, type SecurityRule } from "../../../arm/network/security-rule.ts";
import type { Blocker } from "../../../graph/controller.ts";
import { groupBy } from "../../../model/collections.ts";
import { namePrefixIn } from "../service/names.ts";
import { type DesiredSecurityRule, securityPrefixIn } from "../service/security-rules.ts";
import { isRange, listedNodes, pooledNodes } from "./destinations.ts";
import { type Frontend, frontendIdOf, type Placement } from "./place.ts";
import { type ClusterView, type LiveBalancer, securityRuleId } from "./view.ts";

type LiveRule = ListedChild & { id: string };

const nodesKey = "nodes";

export class Listeners {
  private readonly view: ClusterView;
  /** The load balancer rules of the scope, by frontend or, without floating IP, under `nodesKey`. */
  private readonly rules: Map<string, LiveRule[]>;
  /** Its security rules, by each destination. */
  private readonly securityRules = new Map<string, SecurityRule[]>();
  private readonly sharers: Map<string, unknown[]>;
  private readonly resting: Set<string>;

  constructor(placements: Placement[], view: ClusterView) {
    this.view = view;
    const all = view.balancers.flatMap((balancer) =>
      [...balancer.children.values()]
        .filter(({ list }) => list === "loadBalancingRules")
        .map((listed) => ({ ...listed, balancer, id: childId(balancer.id, listed.list, listed.child.name) })),
    );
    this.rules = groupBy(
      all.filter(({ id }) => view.inventory.owns(id)),
      ({ balancer, child }) =>
        child.properties.enableFloatingIP ? keyOf(balancer, referencesOf(child)[0]?.name) : nodesKey,
    );
    const nodes = new Set([
      ...listedNodes(view, "IPv4"),
      ...listedNodes(view, "IPv6"),
      ...pooledNodes(view.balancers, view),
    ]);
    for (const rule of view.securityGroup?.properties.securityRules ?? []) {
      const destinations = view.inventory.owns(securityRuleId(view, rule.name))
        ? listIn(rule, "destinationAddressPrefix").map(canonicalAddress)
        : [];
      const isToNodes = destinations.some((to) => isRange(to) || nodes.has(to));
      for (const key of isToNodes ? [nodesKey] : destinations) {
        if (!this.securityRules.get(key)?.push(rule)) this.securityRules.set(key, [rule]);
      }
    }
    const frontends = placements.flatMap((placement) =>
      placement.frontends.map((frontend) => frontendIdOf(placement, frontend)),
    );
    this.sharers = groupBy(frontends, (id) => id.toLowerCase());
    this.resting = new Set(view.children.flatMap(({ key, held, frozen }) => (held || frozen ? key : [])));
  }

  /** Whether anything but this Service is going to listen on the frontend. */
  isShared(placement: Placement, frontend: Frontend): boolean {
    const { balancer, service } = placement;
    const users = balancer.users.get(childKey("frontendIPConfigurations", frontend.child.name)) ?? [];
    const stays = ({ list, child }: ListedChild): boolean => {
      const [owner] = this.view.inventory.ownersOf(childId(balancer.id, list, child.name));
      return namePrefixIn(child.name) !== service.namePrefix && (owner === undefined || this.resting.has(owner));
    };
    return (this.sharers.get(frontendIdOf(placement, frontend).toLowerCase())?.length ?? 0) > 1 || users.some(stays);
  }

  /** The ids of other Services' load balancer rules that this rule would open to sources that they do not allow. */
  exposedBy(
    { access, protocol, ports, sources }: DesiredSecurityRule,
    { balancer, service }: Placement,
    frontend: Frontend,
  ): string[] {
    const key = frontend.want.floating ? keyOf(balancer, frontend.live?.name) : nodesKey;
    return (access === "Allow" ? (this.rules.get(key) ?? []) : []).flatMap(({ id, child }) => {
      const namePrefix = namePrefixIn(child.name);
      if (namePrefix === service.namePrefix || !overlaps(protocol, ports, child.properties)) return [];
      const theirs = (this.view.securityRulesByPrefix.get(namePrefix) ?? []).filter(isAllow);
      return exceeds(
        sources,
        theirs.flatMap((rule) => listIn(rule, "sourceAddressPrefix")),
      )
        ? id
        : [];
    });
  }

  /** Other Services' security rules that cover where this one is to listen. */
  staleRules({ service, intent, frontends }: Placement): { allows: string[]; denies: string[]; blocker?: Blocker } {
    const { view } = this;
    const covering = frontends.flatMap(({ want, address }) =>
      (this.securityRules.get(want.floating ? canonicalAddress(address ?? "") : nodesKey) ?? []).filter(
        (rule) =>
          securityPrefixIn(rule.name) !== service.namePrefix &&
          want.loadBalancingRules.some(({ properties }) =>
            overlaps(rule.properties.protocol, listIn(rule, "destinationPortRange"), properties),
          ),
      ),
    );
    const allowed = intent.access ? [...intent.access.ranges, ...intent.access.serviceTags] : ["Internet"];
    const idOf = ({ name }: SecurityRule): string => securityRuleId(view, name);
    const allows = covering
      .filter((rule) => isAllow(rule) && exceeds(listIn(rule, "sourceAddressPrefix"), allowed))
      .map(idOf);
    const isMovingIn = !frontends.every(({ address }) =>
      service.addresses.some((served) => served.address === address),
    );
    // Nothing is going to remove the rule of a Service that is suspended or blocked.
    const stuck = allows.find(
      (id) => isMovingIn && view.inventory.ownersOf(id).some((owner) => this.resting.has(owner)),
    );
    const message = `the security rule ${stuck} of another Service opens this port to other sources`;
    const blocker = stuck
      ? { reason: "PortConflict", message, remedy: "use another port or address", field: "spec.ports" }
      : undefined;
    return { allows, denies: covering.filter((rule) => !isAllow(rule)).map(idOf), blocker };
  }
}

function keyOf(balancer: LiveBalancer, frontend: string | undefined): string {
  return `${balancer.id} ${frontend?.toLowerCase()}`;
}

function isAllow({ properties }: SecurityRule): boolean {
  return sameText(properties.access, "Allow");
}

function overlaps(
  protocol: string | undefined,
  ports: string[],
  rule: { protocol?: string; backendPort?: number },
): boolean {
  const sameProtocol = protocol === "*" || sameText(rule.protocol, "All") || sameText(protocol, rule.protocol);
  return sameProtocol && (!rule.backendPort || ports.includes("*") || ports.includes(String(rule.backendPort)));
}

function exceeds(sources: string[], allowed: string[]): boolean {
  return (
    !allowed.includes("Internet") &&
    sources.some((source) => source !== "AzureLoadBalancer" && !allowed.includes(source))
  );
}
