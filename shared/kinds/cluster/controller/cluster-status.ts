// Computes the status of a Cluster.
import { lastSegment, parseArmId, sameText } from "../../../arm/id.ts";
import { isPublicIpId } from "../../../arm/network/public-ip.ts";
import { blocked, textOf } from "../../../graph/blockers.ts";
import type { Blocker, Leftover, Progress, Report } from "../../../graph/controller.ts";
import type { Cause } from "../../../model/cause.ts";
import { groupBy, nonEmpty, unique } from "../../../model/collections.ts";
import { sameJson } from "../../../model/json.ts";
import { countNodes } from "../node-list.ts";
import { qualifiedName } from "../service/names.ts";
import { poolTypeField } from "../settings.ts";
import type { ClusterView } from "./cluster-view.ts";
import type { BackendPool } from "./pools/compose.ts";
import { nodesMissing } from "./pools/machines.ts";
import type { EffectiveSettings } from "./pools/migration.ts";
import type { NicPools, NodeBlocker } from "./pools/nic-pools.ts";
import { outboundWarnings } from "./pools/outbound-warnings.ts";
import type { ClusterState, PoolState } from "./state.ts";
import { scaleSetsId, workersOf } from "./workers.ts";

export const noNodes = "NoNodes";

/** The stored pools whose load balancers were not read for this plan. */
export function unreadPools({ root, live }: ClusterView): PoolState[] {
  return (root.state?.pools ?? []).filter(({ id }) => !live.wasRead(id));
}

export function clusterStatus(
  { blocker, outages }: EffectiveSettings,
  progress: Progress,
  nics: NicPools,
  view: ClusterView,
): Report<ClusterState> {
  const { root, network, settings } = view;
  const { pools, nodeBlockers } = nics;
  const unseen = unreadPools(view);
  const workers = nonEmpty(workersOf(view) ?? []);
  const expected = root.state?.followsWorkers === true || !sameJson(workers, root.state?.workers);
  const state: ClusterState = {
    pools: [...unseen, ...pools.map(stateOf)].sort((a, b) => (a.id < b.id ? -1 : 1)),
    poolType: settings.poolType === "nic" ? "nic" : undefined,
    workers,
    followsWorkers: (expected && !progress.done) || undefined,
    hadNetwork: root.state?.hadNetwork ?? (network && true),
  };
  const stranded = lastFrontendBlocker(progress, nics, view);
  const remedy = [stranded?.remedy ?? [], "delete the Cluster with --orphan to leave the address"].flat().join(", or ");
  const [unreadable] = pools.flatMap((pool) => pool.unreadable ?? []);
  // Rules wait for a pool that no node can join, so the Cluster's edit would never end.
  const isStalled = pools.some(({ isManaged, awaitsNodes, awaited }) => isManaged && awaitsNodes && !awaited);
  const kept = summarizeNodeBlockers(nodeBlockers.filter(({ isGone }) => isStalled || !isGone));
  // A refused write that is not about a node is for a scale set's model, or for a machine that is leaving a pool.
  const [refused] = progress.refused.map(({ message }) => blocked("AzureRefused", message, undefined));
  const shown =
    root.goal === "absent" ? stranded && { ...stranded, remedy } : (blocker ?? unreadable ?? kept ?? refused);
  const partial = unseen.length > 0 || nics.skipped;
  const warnings = [...nodeWarnings(nodeBlockers), ...nics.warnings, ...outboundWarnings(pools, view)];
  return {
    ...(missingNodesCondition(nics) ??
      (stranded && { reason: "LeftInUse", message: textOf(stranded) }) ??
      noNodesCondition(view)),
    state,
    awaits: scaleSetsId(view),
    expected,
    partial,
    outages,
    warnings: partial || !network ? undefined : warnings,
    blocker: progress.done || root.settled || root.frozen || shown?.unchecked || isStalled ? shown : undefined,
    // Leftovers are retried later, because another Cluster's Service may be using them for now.
    leftovers: root.force ? "abandon" : "deleteLater",
    foreign: unique(pools.map(({ balancer }) => balancer.id)).flatMap(progress.foreignIn),
    notices: progress.leftovers.flatMap((leftover) => (leftover.refusal ? [] : leftoverNotice(leftover))),
    status: {
      // A Cluster that names a MasterPool has neither of these in its spec, so its status shows them.
      ...(root.object.spec.masterPool
        ? { resourceGroup: settings.group.resourceGroup, nodeCount: countNodes(settings.nodes) }
        : {}),
      pools: pools.map(({ id, members, missingNodes }) => ({ id, members, missingNodes })),
      leftovers: progress.leftovers.map(({ id }) => id),
    },
  };
}

/** A Cluster without workers is still Ready: none may be planned, and a failed WorkerPool must not block Services. */
function noNodesCondition({
  root,
  settings,
}: ClusterView): Pick<Report<ClusterState>, "reason" | "message"> | undefined {
  const { masterPool } = root.object.spec;
  if (!masterPool || root.goal !== "present" || settings.nodes.length > 0) return undefined;
  return {
    reason: noNodes,
    message: `Services get addresses, but no traffic until a WorkerPool of ${masterPool} has a worker`,
  };
}

function stateOf({ id, found, missingNodes, filling, byNic, joined, scaleSets }: BackendPool): PoolState {
  return { id, found, missingNodes, filling, byNic, joined, scaleSets };
}

/** Nodes that have the same blocker, as when one list request was refused, share one warning. */
function nodeWarnings(nodeBlockers: NodeBlocker[]): Cause[] {
  return [...groupBy(nodeBlockers, ({ message }) => message).values()].flatMap((those) => {
    const [summary, [first]] = [summarizeNodeBlockers(those), those];
    return summary && first ? { field: "spec.nodes", reason: first.reason, message: textOf(summary) } : [];
  });
}

function summarizeNodeBlockers(nodeBlockers: NodeBlocker[]): Blocker | undefined {
  // A transient blocker must not hide one that someone has to fix.
  const first = nodeBlockers.find(({ transient }) => !transient) ?? nodeBlockers[0];
  if (!first) return undefined;
  const { node, pool, message, isGone: _, ...blocker } = first;
  const others = unique(nodeBlockers.map((one) => one.node.name)).length - 1;
  const more = others > 0 ? ` (and ${others} more; see status.warnings)` : "";
  const subject = blocker.unchecked
    ? `the node ${node.name} cannot be checked`
    : `the node ${node.name} is not in the pool ${pool}`;
  return { ...blocker, field: "spec.nodes", message: `${subject}${more}: ${message}` };
}

function missingNodesCondition({
  pools,
  nodeBlockers,
}: NicPools): Pick<Report<ClusterState>, "reason" | "message"> | undefined {
  const gone = summarizeNodeBlockers(nodeBlockers);
  if (gone) return { reason: nodesMissing, message: textOf(gone) };
  const lacking = pools.find(({ byNic, missingNodes }) => !byNic && missingNodes?.length);
  const remedy = `set spec.${poolTypeField} to nodeIPConfiguration to have them added, or set spec.backendPoolName to move to a pool of addresses`;
  const message = `${lacking?.missingNodes?.length} of the nodes get no traffic, as the pool ${lastSegment(lacking?.id ?? "")} has NIC members and lacks them; ${remedy}`;
  return lacking && { reason: nodesMissing, message };
}

/**
 * Azure does not let you remove a load balancer's last frontend. Its public IP is still billed, so the user is told.
 */
function lastFrontendBlocker(
  { leftovers, foreignIn }: Progress,
  { warnings }: NicPools,
  { balancers, children, inventory }: ClusterView,
): Blocker | undefined {
  const last = leftovers.filter(({ usedBy, refusal }) => !refusal && balancers.some(({ id }) => sameText(id, usedBy)));
  const frontendOf = ({ usedBy }: Leftover): Leftover | undefined => last.find(({ id }) => sameText(id, usedBy));
  const ip = leftovers.find((leftover) => isPublicIpId(leftover.id) && frontendOf(leftover));
  const balancerId = ip && frontendOf(ip)?.usedBy;
  if (!ip || !balancerId) return undefined;
  const fact = `${ip.id} is the last frontend of ${balancerId}`;
  const [machine] = warnings;
  if (machine) return { reason: "InUse", message: `${fact}, which stays because ${machine.message}` };
  const owners = inventory.ownersOf(balancerId);
  const suspended = children.find(({ key, frozen, followsRoot }) => frozen && !followsRoot && owners.includes(key));
  if (suspended && foreignIn(balancerId).length === 0) {
    const message = `${fact}, which the suspended Service ${qualifiedName(suspended.object)} has yet to remove`;
    return { reason: "InUse", message, remedy: "resume that Service" };
  }
  const remedy = "delete that load balancer or give it another frontend";
  return { reason: "InUse", message: `${fact}, which someone else made or also uses`, remedy };
}

function leftoverNotice({ id, usedBy }: Leftover): string {
  // What uses a reserved public IP is a Service, and not an Azure resource.
  if (isPublicIpId(id) && usedBy && !parseArmId(usedBy)) return `${id} stays for now: the ${usedBy} asks for it`;
  return `${id} stays for now: someone else's rule or member needs it, or it is the last frontend`;
}
