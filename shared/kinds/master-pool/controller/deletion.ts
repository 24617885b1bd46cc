import { type ArmResource, isWithin, lastSegment } from "../../../arm/id.ts";
import { isBusy, provisioningState } from "../../../arm/provisioning.ts";
import type { Outcome } from "../../../graph/controller.ts";
import { textAt, valueAt } from "../../../model/json.ts";
import { annotationOf } from "../../../model/manifest.ts";
import { dataAnnotation } from "../pool.ts";
import { types } from "../resources/names.ts";
import { typeOf } from "./layout.ts";
import { isMember, pinName } from "./memory.ts";
import { listAt } from "./overlay.ts";
import { addedChildren, isOurs, type Site } from "./ownership.ts";
import type { Draft } from "./steps.ts";

/** A resource goes once nothing of an earlier line is left. */
const order: string[][] = [
  [types.virtualMachine],
  [types.nic, types.availabilitySet, types.disk, types.roleAssignment],
  [types.balancer, types.identity, types.vault],
  [types.publicAddress, types.virtualNetwork],
  [types.securityGroup, types.routeTable],
];

const dataTypes: string[] = [types.disk, types.vault];

export function planDeletion(site: Site, draft: Draft): Outcome {
  const { scope, memory, found } = site;
  const { object, force } = scope.root;
  const ours = Object.keys(memory.resources).filter(
    (id) => isOurs(site, id) && !scope.claimedElsewhere.has(id.toLowerCase()),
  );
  // Blank disks are no one's data, and would stand in the way of a second try.
  memory.used ||=
    Object.values(memory.masters).some(isMember) || ours.some((id) => typeOf(id) === types.virtualMachine);
  const keepsData = memory.used && annotationOf(object, dataAnnotation) !== "delete";
  const kept = ours.filter((id) => keepsData && dataTypes.includes(typeOf(id)));
  const { leaving, held } = sortOut(
    site,
    ours.filter((id) => !kept.includes(id)),
  );

  const due =
    order.map((line) => leaving.filter((id) => line.includes(typeOf(id)))).find((ids) => ids.length > 0) ?? [];
  for (const id of due) {
    // A VM that is still being made can be deleted; anything else would refuse.
    const state = provisioningState(found(id));
    if (typeOf(id) === types.virtualMachine ? state === "Deleting" : isBusy(found(id))) draft.waiting = true;
    else draft.tasks.push({ action: "delete", id });
  }
  const changes = leaving.map((id) => ({ action: "delete" as const, id, fields: [] }));
  if (leaving.length > 0) {
    return {
      state: "progressing",
      reason: "Deleting",
      message: `deleting ${due.map(lastSegment).join(", ")}`,
      changes,
    };
  }
  const pin = pinName(memory.lineage);
  if (!keepsData && scope.pins[pin]) draft.tasks.push({ action: "forget-authorities", id: site.layout.vaultId, pin });
  const [first] = held;
  if (first && !force) {
    const message = `${lastSegment(first[0])} is still used by ${first[1]}; remove that, or delete with --force to leave what is in use`;
    return { state: "blocked", reason: "InUse", message, changes, foreign: [...held.values()] };
  }
  return { state: "gone", changes, notices: [...kept, ...held.keys()].map((id) => `${id} was kept`) };
}

/** `held` maps each resource that has to stay to one thing that uses it. */
function sortOut(site: Site, candidates: string[]): { leaving: string[]; held: Map<string, string> } {
  const { memory, found } = site;
  const held = new Map<string, string>();
  // ARM's back-references can outlive what they point to by a moment.
  const isGoing = (id: string): boolean => !held.has(id) && (!found(id) || candidates.includes(id));
  for (const id of order.flat().flatMap((type) => candidates.filter((candidate) => typeOf(candidate) === type))) {
    const live = found(id) as ArmResource;
    const going = Object.keys(memory.resources).filter(isGoing);
    const stranger = usersOf(live).find((user) => !going.some((other) => isWithin(user, other)));
    const user = stranger ?? addedChildren(site, live)[0];
    if (user) held.set(id, user);
  }
  return { leaving: candidates.filter((id) => !held.has(id)), held };
}

/** The ids of the other resources that ARM says are attached to this one. */
function usersOf(live: ArmResource): string[] {
  const inChildren = (list: string, field: string): unknown[] =>
    listAt(live, "properties", list).flatMap((child) => listAt(child, "properties", field));
  const direct = ["virtualMachine", "virtualMachines", "networkInterfaces", "ipConfiguration", "natGateway", "subnets"];
  const references = [
    ...direct.flatMap((field) => valueAt(live, "properties", field) ?? []),
    ...inChildren("subnets", "ipConfigurations"),
    ...inChildren("backendAddressPools", "backendIPConfigurations"),
    { id: live.managedBy },
  ];
  return references.flatMap((reference) => textAt(reference, "id") ?? []);
}
