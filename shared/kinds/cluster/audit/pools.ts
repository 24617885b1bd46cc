// Whether the pools that the Services send to hold the cluster's nodes.
import { lastSegment } from "../../../arm/id.ts";
import { childKey } from "../../../arm/network/balancer.ts";
import { addressFamily, canonicalAddress } from "../../../arm/network/ip.ts";
import { addressOf, ipMembers } from "../../../arm/network/members.ts";
import { Holdings } from "../controller/holdings.ts";
import { workableSettings } from "../controller/nodes.ts";
import { type PoolWork, planPools } from "../controller/pools.ts";
import { tenantOf } from "../controller/tenant.ts";
import type { Finding, PoolReport } from "./report.ts";
import type { Survey } from "./survey.ts";

export function auditPools(survey: Survey): { pools: PoolReport[]; findings: Finding[] } {
  const { world, scope, services } = survey;
  const courses = services.flatMap(({ tenant, placement, wasServed }) =>
    placement && wasServed ? { tenant, placement, held: false, stems: [tenant.stem] } : [],
  );
  const planned = planPools(tenantOf(scope.root), courses, new Holdings(courses, world, undefined), world);
  const existing = [...planned.values()].filter(({ id, balancer }) =>
    balancer.children.has(childKey("backendAddressPools", lastSegment(id))),
  );
  const audited = existing.map((pool) => ({ ...pool, missingNodes: missingFrom(pool, survey) }));
  return {
    pools: audited.map(({ id, members, missingNodes }) => ({ id, members, missingNodes })),
    findings: audited.flatMap(findingsOf),
  };
}

function missingFrom({ id, members, memory, balancer }: PoolWork, { world }: Survey): string[] | undefined {
  if (members === "nic") return memory.missingNodes;
  const family = /-ipv6$/i.test(id) ? "IPv6" : "IPv4";
  const pool = balancer.children.get(childKey("backendAddressPools", lastSegment(id)))?.child;
  const present = new Set(ipMembers(pool).map(addressOf));
  return world.settings.nodes
    .filter(({ address }) => addressFamily(address) === family && !present.has(canonicalAddress(address)))
    .map(({ name }) => name);
}

function findingsOf({
  id,
  members,
  isEmpty,
  missingNodes = [],
}: PoolWork & Pick<PoolReport, "missingNodes">): Finding[] {
  const what = members === "nic" ? "network interface" : "address";
  const remedy = `add each node's ${what} to the pool, or restart what keeps it; trimtab migrate gives them traffic too`;
  const common = { resource: id, remedy, blocksMove: false };
  if (missingNodes.length > 0) {
    return [{ ...common, code: "NodeMissing", message: `it lacks these nodes: ${missingNodes.join(", ")}` }];
  }
  return isEmpty ? [{ ...common, code: "EmptyPool", message: "it has no members, so no traffic arrives" }] : [];
}

/** Asks the planner what it would say to a new `backendPoolName`. */
export function poolMoveHazard({ world, scope: { root } }: Survey): string | undefined {
  const settings = { ...world.settings, poolName: `${world.settings.poolName}.next` };
  const { block } = workableSettings({ ...root, lastGood: root.object }, { ...world, settings });
  return block?.reason === "PoolMoveUnsafe" ? block.message : undefined;
}
