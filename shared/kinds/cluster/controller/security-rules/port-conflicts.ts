// A security rule opens an address and a port, whichever Service listens there. So when Services exchange addresses or
// ports, one Service's allow rule must never exist at the same time as the other's load balancer rule.

import { childId, type ListedChild } from "../../../../arm/network/balancer.ts";
import { canonicalAddress } from "../../../../arm/network/ip.ts";
import { referencesOf } from "../../../../arm/network/references.ts";
import {
  covering,
  destinationsIn,
  isAllow,
  isRange,
  listIn,
  matchesPort,
  type SecurityRule,
} from "../../../../arm/network/security-rule.ts";
import { bySubnet } from "../../../../arm/network/virtual-network.ts";
import { blocked } from "../../../../graph/blockers.ts";
import type { Blocker } from "../../../../graph/controller.ts";
import { groupBy } from "../../../../model/collections.ts";
import { namePrefixIn } from "../../service/names.ts";
import { type DesiredSecurityRule, securityPrefixIn } from "../../service/security-rules.ts";
import { type ClusterView, type LiveBalancer, securityRuleId, usersIn } from "../cluster-view.ts";
import { type DesiredFrontend, type DesiredService, frontendIdOf } from "../frontends.ts";
import { knownNodes } from "./destinations.ts";

type LiveRule = ListedChild & { id: string };

const nodesKey = "nodes";

export class PortConflicts {
  /** Azure has refused the spec of some Service, which is going to be tried again. */
  readonly hasRefusedService: boolean;
  private readonly view: ClusterView;
  /** The load balancer rules of the scope, by frontend or, without floating IP, under `nodesKey`. */
  private readonly rules: Map<string, LiveRule[]>;
  /** Trimtab's security rules, other Clusters' included, by each destination. */
  private readonly securityRules = new Map<string, SecurityRule[]>();
  private readonly foreign: SecurityRule[];
  private readonly sharers: Map<string, unknown[]>;
  private readonly paused: Set<string>;

  constructor(desiredServices: DesiredService[], view: ClusterView) {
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
    const nodes = knownNodes(view);
    const named = (view.securityGroup?.properties.securityRules ?? []).filter(({ name }) => securityPrefixIn(name));
    this.foreign = named.filter(({ name }) => !view.inventory.owns(securityRuleId(view, name)));
    for (const rule of named) {
      const destinations = destinationsIn(rule);
      const isToNodes =
        destinations.some((to) => nodes.has(to)) ||
        (destinations.some(isRange) && (nodes.size === 0 || [...nodes].some(covering(destinations))));
      for (const key of isToNodes ? [nodesKey] : destinations) {
        if (!this.securityRules.get(key)?.push(rule)) this.securityRules.set(key, [rule]);
      }
    }
    const frontends = desiredServices.flatMap((desiredService) =>
      desiredService.frontends.map((frontend) => frontendIdOf(desiredService, frontend)),
    );
    this.sharers = groupBy(frontends, (id) => id.toLowerCase());
    this.paused = new Set(view.children.flatMap(({ key, held, frozen }) => (held || frozen ? key : [])));
    this.hasRefusedService = view.children.some(({ refused }) => refused);
  }

  /** Whether anything but this Service listens on the frontend, or is going to. */
  isShared(desiredService: DesiredService, frontend: DesiredFrontend): boolean {
    const { balancer, service } = desiredService;
    const users = usersIn(balancer, "frontendIPConfigurations", frontend.child.name);
    const sharers = this.sharers.get(frontendIdOf(desiredService, frontend).toLowerCase()) ?? [];
    return sharers.length > 1 || users.some(({ child }) => namePrefixIn(child.name) !== service.namePrefix);
  }

  /**
   * Replaces node addresses with their subnets, unless another Cluster's Service uses one of these ports in those
   * subnets.
   */
  widened(destinations: string[], ports: string[]): string[] {
    const subnets = bySubnet(destinations, this.view.network);
    const isTaken = (rule: SecurityRule): boolean =>
      listIn(rule, "destinationPortRange").some((port) => ports.includes(port)) &&
      destinationsIn(rule).some((to) => subnets.includes(to) || covering(subnets)(to));
    return this.foreign.some(isTaken) ? destinations : subnets;
  }

  /** The ids of other Services' load balancer rules that this rule would open to sources that they do not allow. */
  exposedBy(
    { access, protocol, ports, sources }: DesiredSecurityRule,
    { balancer, service }: DesiredService,
    frontend: DesiredFrontend,
  ): string[] {
    const key = frontend.want.floating ? keyOf(balancer, frontend.live?.name) : nodesKey;
    return (access === "Allow" ? (this.rules.get(key) ?? []) : []).flatMap(({ id, child }) => {
      const namePrefix = namePrefixIn(child.name);
      if (namePrefix === service.namePrefix || !matchesPort(protocol, ports, child.properties)) return [];
      const theirs = (this.view.securityRulesByPrefix.get(namePrefix) ?? []).filter(isAllow);
      const allowed = theirs.flatMap((rule) => listIn(rule, "sourceAddressPrefix"));
      return allowsMoreThan(sources, allowed) ? id : [];
    });
  }

  /** A security rule must not be written at all while it would open a load balancer rule that is not going to move. */
  exposureBlocker(
    rule: DesiredSecurityRule,
    desiredService: DesiredService,
    frontend: DesiredFrontend,
  ): Blocker | undefined {
    const { view } = this;
    if (desiredService.service.owner.settled && view.live.get(securityRuleId(view, rule.name))) return undefined;
    const stuck = this.exposedBy(rule, desiredService, frontend).find((id) => this.stays(id));
    if (!stuck) return undefined;
    return portConflict(stuck, `the rule ${stuck} of another Service still listens here, and allows fewer sources`);
  }

  /** Finds other Services' security rules that match an address and port which this Service is about to use. */
  staleRules(desiredService: DesiredService): { allows: string[]; denies: string[]; blocker?: Blocker } {
    const [{ view }, { service, intent, frontends, balancer, children }] = [this, desiredService];
    const matching = frontends.flatMap(({ want, address }) =>
      (this.securityRules.get(want.floating ? canonicalAddress(address ?? "") : nodesKey) ?? []).filter(
        (rule) =>
          securityPrefixIn(rule.name) !== service.namePrefix &&
          want.loadBalancingRules.some(({ properties }) =>
            matchesPort(rule.properties.protocol, listIn(rule, "destinationPortRange"), properties),
          ),
      ),
    );
    const allowed = intent.access ? [...intent.access.ranges, ...intent.access.serviceTags] : ["Internet"];
    const idOf = ({ name }: SecurityRule): string => securityRuleId(view, name);
    const allows = matching
      .filter((rule) => isAllow(rule) && allowsMoreThan(listIn(rule, "sourceAddressPrefix"), allowed))
      .map(idOf);
    const isMovingIn =
      children.some(({ list, key }) => list === "loadBalancingRules" && !balancer.children.has(key)) ||
      !frontends.every(({ address }) => service.addresses.some((served) => served.address === address));
    const stuck = isMovingIn ? allows.find((id) => this.stays(id)) : undefined;
    const blocker = stuck
      ? portConflict(stuck, `the security rule ${stuck} of another Service opens this port to other sources`)
      : undefined;
    // Allow rules come before deny rules, so another Cluster's deny rule stops only what Azure allows by default.
    const needsDefault = intent.side === "internal" && !intent.access?.denyOthers;
    const isInTheWay = (rule: SecurityRule): boolean =>
      !this.foreign.includes(rule) || (needsDefault && listIn(rule, "destinationPortRange").includes("*"));
    return { allows, denies: matching.filter((rule) => !isAllow(rule) && isInTheWay(rule)).map(idOf), blocker };
  }

  /** A Service cannot wait for a deny rule that is not going to move. Another Cluster narrows its own as a repair. */
  denyBlocker(id: string): Blocker | undefined {
    if (!this.view.inventory.owns(id)) {
      const message = `waiting for another Cluster to narrow the security rule ${id}, which denies every port of this address`;
      const remedy = "if its Service is suspended, orphaned or only reports drift, use another address";
      return blocked("Waiting", message, remedy, { transient: true });
    }
    if (!this.stays(id)) return undefined;
    return portConflict(id, `the security rule ${id} of a suspended or blocked Service denies traffic to this port`);
  }

  /** This plan does not move the rule of another Cluster's Service, or of one that is suspended or blocked. */
  private stays(id: string): boolean {
    return this.view.inventory.ownersOf(id).every((owner) => this.paused.has(owner));
  }
}

function portConflict(awaits: string, message: string): Blocker {
  return blocked("PortConflict", message, "use another port or address", { field: "spec.ports", awaits });
}

function keyOf(balancer: LiveBalancer, frontend: string | undefined): string {
  return `${balancer.id} ${frontend?.toLowerCase()}`;
}

function allowsMoreThan(sources: string[], allowed: string[]): boolean {
  return (
    !allowed.includes("Internet") &&
    sources.some((source) => source !== "AzureLoadBalancer" && !allowed.includes(source))
  );
}
