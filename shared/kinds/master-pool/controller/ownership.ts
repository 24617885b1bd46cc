import { type ArmResource, lastSegment, sameText } from "../../../arm/id.ts";
import { type Child, childLists } from "../../../arm/network/balancer.ts";
import { cidrContains, isReservedIn, subnetRanges } from "../../../arm/network/ip.ts";
import { ipMembers } from "../../../arm/network/merge.ts";
import type { Scope } from "../../../graph/controller.ts";
import { textAt } from "../../../model/json.ts";
import { masterField } from "../model/report.ts";
import type { Pool } from "../pool.ts";
import { ownChildNames, types } from "../resources/names.ts";
import { type Layout, type Lookup, typeOf, type Wanted } from "./layout.ts";
import type { Memory } from "./memory.ts";
import { ownerOf } from "./observe.ts";
import { listAt } from "./overlay.ts";
import type { Obstacle } from "./steps.ts";

/** All that one plan looks at. `memory` is the plan's own copy, which it changes as it decides. */
export type Site = {
  scope: Scope<Memory>;
  pool: Pool;
  layout: Layout;
  memory: Memory;
  found: Lookup;
  /** False while no step will run, so that memory does not speak of one. */
  mayWrite: boolean;
};

function everything({ companions, masters }: Layout): Wanted[] {
  return [...companions, ...masters.flatMap(({ disk, vm }) => [disk, vm])];
}

/** Whether what is at `id` now is this pool's. */
export function isOurs({ memory, found }: Pick<Site, "memory" | "found">, id: string): boolean {
  const live = found(id);
  if (!live) return false;
  const marked = ownerOf(live) === memory.lineage;
  // A role assignment has no tags, but lies under the pool's own vault.
  if (typeOf(id) === types.roleAssignment) return true;
  if (typeOf(id) !== types.virtualMachine) return marked || memory.resources[id] === "owned";
  // Tags can be copied, so they count only for a VM that was asked for and has not been seen yet.
  const record = memory.masters[Number(id.at(-1))];
  return record?.vmId ? record.vmId === textAt(live, "properties", "vmId") : marked && record !== undefined;
}

/** The model's own identity is used as it is if it exists, as one given by id would be. */
export function isBorrowed(site: Site, { id, type }: Wanted): boolean {
  return type === types.identity && id !== site.layout.identityId && !!site.found(id) && !isOurs(site, id);
}

function mayAdopt({ scope, memory }: Site, { type }: Wanted): boolean {
  // With a disk of unknown origin, a first master could start a second copy of someone's cluster.
  const adoptable = type === types.disk ? memory.initialised : type !== types.virtualMachine && type !== types.vault;
  return scope.root.adopt && adoptable === true;
}

/** Records what is ours or is about to be, and says what stands in the way of the rest. */
export function takeStock(site: Site): Obstacle[] {
  const { scope, memory, found } = site;
  return everything(site.layout).flatMap((wanted): Obstacle[] => {
    const { id } = wanted;
    if (isBorrowed(site, wanted)) return [];
    const holder = scope.claimedElsewhere.get(id.toLowerCase());
    if (holder) return [{ reason: "ClaimedElsewhere", message: `${id} belongs to ${holder}; use another dnsPrefix` }];
    if (found(id) && !isOurs(site, id) && !mayAdopt(site, wanted)) {
      delete memory.resources[id];
      return [
        { reason: "NotOwned", message: `${id} exists, and this pool did not make it; ${wayRound(site, wanted)}` },
      ];
    }
    if (found(id) || wanted.type !== types.roleAssignment || wanted.needs.every(found)) {
      memory.resources[id] = found(id) ? "owned" : "planned";
    }
    return [];
  });
}

function wayRound(site: Site, { id, type }: Wanted): string {
  if (type === types.virtualMachine) return "Trimtab never takes over a VM, so delete it or use another dnsPrefix";
  if (type === types.vault) return "delete and purge it";
  if (type !== types.disk || site.memory.initialised)
    return "apply with --adopt to take it over, or use another dnsPrefix";
  const goOn = "apply with --adopt under the earlier pool's name to go on with its cluster";
  return `it may hold a cluster's data, so ${goOn}, or delete ${lastSegment(id)} and its fellows to start a new one`;
}

/** The user's subnet is checked before anything is made. */
export function subnetObstacles({ pool, found }: Site): Obstacle[] {
  const { subnet, addresses, internalAddress, isPrivate } = pool.design.network;
  if (!subnet.id) return [];
  const field = `spec.apiModel.${masterField}`;
  const live = found(subnet.id);
  if (!live) {
    return [
      { reason: "SubnetNotFound", message: `${subnet.id} does not exist; create it`, field: `${field}.vnetSubnetID` },
    ];
  }
  const ranges = subnetRanges(live.properties);
  const needed = [...addresses, ...(internalAddress && (isPrivate || addresses.length > 1) ? [internalAddress] : [])];
  const bad = needed.find(
    (address) => !ranges.some((range) => cidrContains(range, address) && !isReservedIn(range, address)),
  );
  if (!bad) return [];
  const message = `the masters need ${bad}, which is reserved or outside ${ranges.join(", ")}; delete the pool, and apply it with another first address`;
  return [{ reason: "AddressUnusable", message, field: `${field}.firstConsecutiveStaticIP` }];
}

/** The ids of the rules, subnets and members that someone else has put in it. */
export function addedChildren({ pool: { design } }: Site, live: ArmResource | undefined): string[] {
  const own = ownChildNames(design.suffix, design.dnsLabel);
  const lists = [...childLists, "securityRules", "virtualNetworkPeerings", "subnets"];
  const children = lists.flatMap((list) => listAt(live, "properties", list)).filter(({ name }) => name !== undefined);
  const isAdded = (child: unknown): boolean =>
    !own.some((name) => sameText(name, textAt(child, "name"))) || ipMembers(child as Child).length > 0;
  return children.filter(isAdded).map(({ id }) => String(id));
}
