import { resourceOf, uniqueIds } from "../../../arm/id.ts";
import type { Blocker, Composition, Controller, DesiredResource, Reads } from "../../../graph/controller.ts";
import { type Layout, layoutOf } from "../layout.ts";
import * as resources from "../resources.ts";
import type { Network } from "../schema.ts";
import { deletionBlockers, deletionReads, holdsForeign } from "./deletion.ts";
import { declarePrivateDns, linksId, unwantedRecords } from "./dns.ts";
import { declarePeerings } from "./peerings.ts";
import { networkStatus, report } from "./report.ts";
import { declareSecurityGroups, ruleBlockers } from "./security-groups.ts";
import type { Context, State } from "./state.ts";
import { builtSubnets, declareNetwork, networkBlockers } from "./subnets.ts";

function reads(context: Context): Reads {
  const { spec, lastGood, goal } = context.root;
  if (!spec) return goal === "absent" ? deletionReads(context) : { get: [] };
  const layouts = [spec, lastGood ?? spec].map((object) => layoutOf(object as Network));
  const idsOf = (layout: Layout): string[] =>
    [layout.vnet, ...layout.peers, ...supporting(layout, context), layout.zone ?? []]
      .flat()
      .map(({ id }) => resourceOf(id));
  const zones = layouts.flatMap(({ zone }) => zone ?? []);
  return {
    get: uniqueIds([...layouts.flatMap(idsOf), ...zones.map(({ recordId }) => recordId)]),
    list: zones.map(({ id }) => linksId(id)),
  };
}

/** What the subnets refer to. For a network that exists, that is known only once it has been read. */
function supporting(layout: Layout, context: Context): Omit<DesiredResource, "owner">[] {
  const subnets = builtSubnets(layout, context);
  return [
    ...declareSecurityGroups(layout, subnets, context),
    ...resources.routeTables(layout, subnets),
    ...resources.natGateways(layout, subnets),
  ];
}

function compose(context: Context): Composition<State> {
  const { root } = context;
  const layout = layoutOf((root.spec ?? root.lastGood ?? root.object) as Network);
  const network = networkStatus(layout, context);
  const owned = (blockers: Blocker[]): Composition<State>["blockers"] =>
    blockers.map((blocker) => ({ ...blocker, owner: root.key }));
  const retains = (id: string): boolean => holdsForeign(id, context);
  if (!root.spec) {
    const blockers = root.goal === "absent" ? deletionBlockers(context) : [];
    const poll = blockers.some(({ transient }) => transient);
    const records = root.goal === "absent" ? unwantedRecords(undefined, context) : [];
    return {
      ...{ resources: records.map((record) => ({ ...record, owner: root.key })), blockers: owned(blockers), retains },
      report: (_, progress) => ({ ...report(layout, network, progress, context), poll }),
    };
  }

  const peerings = declarePeerings(layout, context);
  const declared = [
    ...supporting(layout, context),
    ...declareNetwork(layout, context),
    ...peerings.resources,
    ...declarePrivateDns(layout, network, context),
    ...unwantedRecords(layout.zone?.recordId, context),
  ];
  // An edit with a bad peer falls back, so that the peering it replaces stays. Otherwise the rest is built meanwhile.
  const isEdit = root.lastGood !== undefined && !root.settled && !root.fallback;
  return {
    resources: declared.map((resource) => ({ adopt: root.adopt, ...resource, owner: root.key })),
    blockers: owned([
      ...networkBlockers(layout, network, context),
      ...ruleBlockers(layout, builtSubnets(layout, context), context),
      ...(isEdit ? peerings.blockers : []),
    ]),
    retains,
    explain: ({ reason, target }) =>
      reason === "NotOwned" && target === layout.vnet.id
        ? { remedy: "set spec.vnetName to use it as it is, or apply with --adopt to take it over" }
        : {},
    report: (_, progress) => ({ ...report(layout, network, progress, context), blocker: peerings.blockers[0] }),
  };
}

export const controller: Controller<State> = { reads, compose };
