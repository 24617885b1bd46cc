import { isWithin, lastSegment } from "../../../arm/id.ts";
import { childKey } from "../../../arm/network/balancer.ts";
import type { Outcome } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import { skipReason } from "../service/check.ts";
import type { Memory } from "./memory.ts";
import { Block, type Tenant } from "./tenant.ts";
import { type Context, poolsOf, type Work } from "./work.ts";
import type { World } from "./world.ts";

/** How far a member has come. `changes` leaves out shared changes that an earlier member has shown. */
export type Progress = { done: boolean; changes: Change[]; block: Block | undefined; awaits: string | undefined };

export function stateOf({ member }: Tenant, { done, changes, block, awaits }: Progress): Outcome {
  // A request that is blocked says so once what it was given has been taken back.
  if (block && !block.passing && (done || member.frozen || member.settled)) {
    const { reason, message, field, adoptable } = block;
    return { state: "blocked", reason, message, field, adoptable, changes: [...block.changes, ...changes] };
  }
  if (!done || block)
    return { state: "progressing", message: block?.message ?? (awaits && `waiting for ${awaits}`), changes };
  return { state: member.goal === "present" ? "ready" : "gone", changes };
}

export function serviceOutcome(work: Work, progress: Progress, memory: Memory, context: Context): Outcome {
  const { tenant, placement } = work;
  const outcome = stateOf(tenant, progress);
  const served = memory.served?.stem === tenant.stem ? memory.served : undefined;
  const addresses = served ? [...served.addresses.map(({ address }) => address), ...served.additional] : [];
  const notices = (served?.addresses ?? []).flatMap(({ family, address }) => {
    const former = tenant.addresses.find((candidate) => candidate.family === family)?.address ?? address;
    return former === address ? [] : `the ${family} address changed from ${former} to ${address}`;
  });
  const empty =
    placement && outcome.state === "ready"
      ? poolsOf(placement, context.pools).find(({ isEmpty }) => isEmpty)
      : undefined;
  const unasked = outcome.state === "ready" ? skipReason(tenant.member.object) : undefined;
  const { foreign } = context.holdings;
  return {
    ...outcome,
    ...(empty && {
      message: `the pool ${lastSegment(empty.id)} has no members; list the Cluster's nodes, or add them another way`,
    }),
    ...(unasked && { message: `it has nothing in Azure, as ${unasked}` }),
    notices,
    // The Cluster always lists them. A Service does so only beside a difference, and only a few.
    foreign: outcome.changes.length > 0 && foreign.length <= 50 ? foreign : undefined,
    status: { loadBalancer: addresses.length > 0 ? { ingress: unique(addresses).map((ip) => ({ ip })) } : {} },
  };
}

/** A public IP that only Azure's need of one frontend keeps would cost money for ever, with nobody to tell. */
function strandedIp(leftovers: string[], { balancers }: World): string | undefined {
  const { id, frontendAt, users } = balancers.public;
  const stranded = leftovers.find((leftover) => {
    const frontend = frontendAt.get(leftover.toLowerCase());
    return frontend && !users.has(childKey("frontendIPConfigurations", frontend.name));
  });
  const wayOut = "delete that or give it another frontend";
  return stranded && `${stranded} is the last frontend of ${id}, which is not Trimtab's alone; ${wayOut}`;
}

export function clusterOutcome(root: Work, progress: Progress, memory: Memory, context: Context): Outcome {
  const leftovers = memory.owns ?? [];
  const stranded = strandedIp(leftovers, context.world);
  const inUse =
    stranded && root.tenant.member.goal === "absent"
      ? new Block("InUse", `${stranded}, or delete the Cluster with --orphan to leave the address`)
      : undefined;
  const outcome = stateOf(root.tenant, { ...progress, block: progress.block ?? inUse });
  const pools = [...context.pools.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  const lacking = pools.find((pool) => pool.memory.missingNodes?.length);
  const message =
    lacking &&
    `${lacking.memory.missingNodes?.length} of the nodes get no traffic, as the pool ${lastSegment(lacking.id)} has NIC members and lacks them; set spec.backendPoolName to move to a pool of addresses`;
  const foreign = context.holdings.foreign.filter((id) => pools.some(({ balancer }) => isWithin(id, balancer.id)));
  return {
    ...outcome,
    ...(stranded && outcome.state === "ready" && { reason: "LeftInUse", message: stranded }),
    ...(message && outcome.state === "ready" && { reason: "NodesMissing", message }),
    foreign: [...foreign, ...pools.flatMap((pool) => pool.foreign)],
    notices: leftovers.map(
      (id) => `${id} stays for now: someone else's rule or member needs it, or it is the last frontend`,
    ),
    status: {
      pools: pools.map(({ id, members, memory: { missingNodes } }) => ({ id, members, missingNodes })),
      leftovers,
    },
  };
}
