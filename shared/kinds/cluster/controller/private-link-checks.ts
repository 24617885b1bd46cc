// What Azure would refuse of a private link service, found before anything is written.

import { collectionId, lastSegment, sameText } from "../../../arm/id.ts";
import { type Child, childId } from "../../../arm/network/balancer.ts";
import { cidrFamily, isUsableIn, subnetRanges } from "../../../arm/network/ip.ts";
import { ipMembers } from "../../../arm/network/members.ts";
import { type PrivateLink, privateLinkLimits, privateLinkType } from "../../../arm/network/private-link.ts";
import { tagValue } from "../../../arm/tags.ts";
import { memberKey, membersId } from "../../../arm/types/load-balancer.ts";
import type { Blocker, Conflict } from "../../../graph/controller.ts";
import { blocked, unreadableBlocker } from "../../../graph/messages.ts";
import { fieldOf, plsAnnotation } from "../service/annotations.ts";
import { privateLinkTagNames } from "../service/private-link/intent.ts";
import { isAdopted } from "./adoption.ts";
import type { Link, Sharer } from "./private-links.ts";
import { type ClusterView, type LiveBalancer, privateLinksOn, usersIn } from "./view.ts";

const field = fieldOf(plsAnnotation.create);

/** `granted` are the other private link services of this plan. */
export function linkBlocker(link: Link, granted: Link[], view: ClusterView): Blocker | undefined {
  const { sharers, lead, live } = link;
  const reads = [link.id, ...sharers.map(({ intent }) => collectionId(intent.group, privateLinkType))];
  return (
    reads.map((id) => unreadableBlocker(view.live, id, field)).find(Boolean) ??
    (live && foreignBlocker(link, live, view)) ??
    nameBlocker(link, granted, view) ??
    (lead && subnetBlocker(lead, view)) ??
    (live ? undefined : (poolBlocker(sharers[0].placement.balancer, view) ?? limitBlocker(link, granted, view)))
  );
}

/** As for the Azure provider, one without this cluster's tag is somebody else's. */
function foreignBlocker({ sharers, replaces }: Link, live: PrivateLink, view: ClusterView): Blocker | undefined {
  if (view.inventory.owns(live.id)) return undefined;
  const { name } = view.settings;
  if (!sameText(tagValue(live.tags, privateLinkTagNames.cluster), name)) {
    const remedy = `remove this annotation, or tag that ${privateLinkTagNames.cluster}=${name} and apply with --adopt`;
    return blocked("NotOwned", `its frontend has someone else's private link service, ${live.id}`, remedy, { field });
  }
  if (replaces) {
    const remedy = "make the Service's annotations name that one and its group";
    return blocked("AdoptionWouldChange", `adopting it would replace ${live.id}`, remedy, { field });
  }
  const adopts = sharers.some(({ placement }) => placement.service.owner.adopt || isAdopted(placement, view));
  return adopts
    ? undefined
    : blocked("NotAdopted", `${live.id} exists, and Trimtab did not make it`, "apply with --adopt", { field });
}

function nameBlocker({ id, live, sharers }: Link, granted: Link[], view: ClusterView): Blocker | undefined {
  if (sameText(live?.id, id)) return undefined;
  const holders = view.inventory.ownersOf(id);
  const isSharer = (key: string): boolean => sharers.some(({ placement }) => placement.service.key === key);
  const isOthers = view.live.get(id) !== undefined && (holders.length === 0 || !holders.every(isSharer));
  if (!isOthers && !granted.some((other) => sameText(other.id, id))) return undefined;
  const message = `the private link service ${id} is on another frontend`;
  return blocked("PrivateLinkConflict", message, "use another name", { field: fieldOf(plsAnnotation.name) });
}

function subnetBlocker({ intent }: Sharer, { live, settings }: ClusterView): Blocker | undefined {
  const { subnetId, staticAddresses } = intent;
  const subnet = live.get(subnetId);
  const about = { field: fieldOf(plsAnnotation.subnet), awaits: subnetId };
  const missing = blocked(
    "SubnetNotFound",
    `the subnet ${subnetId} does not exist`,
    "create it, or name another",
    about,
  );
  if (!subnet) return unreadableBlocker(live, settings.vnetId, field) ?? missing;
  const ranges = subnetRanges(subnet.properties ?? {}).filter((range) => cidrFamily(range) === "IPv4");
  const outside = staticAddresses.find((address) => !isUsableIn(ranges, address));
  const message = `${outside} is not a usable address of the subnet ${lastSegment(subnetId)}`;
  const remedy = `pick one in ${ranges.join(" or ")}, past the first four`;
  return outside
    ? blocked("AddressUnavailable", message, remedy, { field: fieldOf(plsAnnotation.addresses) })
    : undefined;
}

export function ipPoolOn(
  { resource }: LiveBalancer,
  except: (pool: Child) => boolean = () => false,
): Child | undefined {
  return resource?.properties.backendAddressPools?.find((pool) => ipMembers(pool).length > 0 && !except(pool));
}

/** A pool that the Cluster is moving away from is only waited for. */
function poolBlocker(balancer: LiveBalancer, { inventory, children, root }: ClusterView): Blocker | undefined {
  const moving = new Set(
    children.flatMap(({ key, held, frozen, followsRoot }) => (held || (frozen && !followsRoot) ? [] : key)),
  );
  const isGoing = (pool: Child): boolean => {
    const id = childId(balancer.id, "backendAddressPools", pool.name);
    const ours = inventory.fieldsOf(membersId(id));
    const keepsSome = !inventory.owns(id) && root.state?.pools?.some((known) => sameText(known.id, id) && known.found);
    const rulesMove = usersIn(balancer, "backendAddressPools", pool.name).every(({ list, child }) =>
      inventory.ownersOf(childId(balancer.id, list, child.name)).some((owner) => moving.has(owner)),
    );
    return rulesMove && !keepsSome && ipMembers(pool).every((member) => ours.has(memberKey(member)));
  };
  const pool = ipPoolOn(balancer, isGoing);
  const message = `the pool ${pool?.name} of ${balancer.id} has members by IP address, beside which Azure allows no private link service`;
  return pool && blocked("LoadBalancerUnfit", message, "empty or remove that pool", { field });
}

function limitBlocker({ id, sharers }: Link, granted: Link[], view: ClusterView): Blocker | undefined {
  const { balancer } = sharers[0].placement;
  const own = sharers.flatMap(({ placement }) => view.inventory.ownedBy(placement.service.key));
  const existing = privateLinksOn(balancer, view).filter((link) => !own.some((one) => sameText(one, link.id)));
  const coming = granted.filter(
    (link) => !link.live && !link.replaces && link.sharers[0].placement.balancer === balancer,
  );
  const most = privateLinkLimits.perBalancer;
  if (existing.length + coming.length < most) return undefined;
  const message = `${balancer.id} has no room for ${lastSegment(id)}, as Azure allows ${most} private link services on a load balancer`;
  return blocked("LimitReached", message, "remove one, or share the address of a Service that has one", { field });
}

export function conflictOver({ id, lead, live }: Link): Blocker {
  const holder = lead?.placement.service.name ?? tagValue(live?.tags, privateLinkTagNames.owner);
  const message = `it shares the private link service ${lastSegment(id)} with the Service ${holder}, which has other settings`;
  return blocked("PrivateLinkConflict", message, "give both the same, or keep only azure-pls-create here", { field });
}

/** Puts what the planner found of a fixed field in the Service's terms. */
export function explainFixedField({ target, property }: Conflict): Partial<Blocker> {
  const again = "or remove azure-pls-create and add it again, which gives a new alias";
  const name = lastSegment(target);
  return property === "subnet"
    ? {
        field: fieldOf(plsAnnotation.subnet),
        message: `Azure cannot move the NAT addresses of ${name} to another subnet`,
        remedy: `change it back, ${again}`,
      }
    : {
        field: fieldOf(plsAnnotation.addressCount),
        message: `Azure cannot remove a NAT address of ${name}`,
        remedy: `give a count that has room for those that it has and the new static ones, ${again}`,
      };
}
