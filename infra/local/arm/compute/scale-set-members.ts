// What a scale set does to its instances or machines: it makes, removes and upgrades them.
import type { Cloud } from "../cloud.ts";
import { lastSegment } from "../ids.ts";
import { asJson } from "../json.ts";
import { removeResource } from "../types.ts";
import type { Resource } from "../world.ts";
import { makeMachine, upgradeMachine } from "./flexible-machine.ts";
import { writeInstance } from "./instance.ts";
import type { Machine } from "./machine-schema.ts";
import { digestOf, harmOf } from "./scale-set-model.ts";
import { isFlexible, membersOf, type Profile, type ScaleSet } from "./scale-set-schema.ts";

/** No instance id is used twice. */
function addMember(set: Resource<ScaleSet>, profile: Profile, cloud: Cloud): void {
  const index = Number(cloud.world.get(set.id)?.hidden.nextIndex ?? 0);
  cloud.world.remember(set.id, { nextIndex: index + 1 });
  (isFlexible(set.body) ? makeMachine : writeInstance)(set, profile, index, cloud);
}

/** A machine that was attached to a Flexible scale set has never had its model, and does not get it. */
export function upgrade(set: Resource<ScaleSet>, profile: Profile, member: Resource, cloud: Cloud): void {
  const { id, hidden } = member;
  if (!hidden.model) return;
  const harm = harmOf(hidden.model, set.hidden.model);
  if (harm && hidden.power === "running") cloud.world.disruptions.push({ id, ...harm });
  if (isFlexible(set.body)) upgradeMachine(set, profile, member as Resource<Machine>, cloud);
  else writeInstance(set, profile, Number(lastSegment(id)), cloud);
}

function isProtected({ body }: Resource, ...flags: string[]): boolean {
  return ["protectFromScaleSetActions", ...flags].some((flag) => asJson(body.properties.protectionPolicy)[flag]);
}

function spreadModel(set: Resource<ScaleSet>, profile: Profile, cloud: Cloud): void {
  const { mode, rollingUpgradePolicy } = set.body.properties.upgradePolicy;
  if (mode === "Manual") return;
  const latest = digestOf(set.hidden.model);
  for (const member of membersOf(set, cloud.world)) {
    const { id, state, hidden } = member;
    if (!hidden.model || digestOf(hidden.model) === latest || state === "Deleting" || isProtected(member)) continue;
    if (mode === "Rolling" && rollingUpgradePolicy?.maxSurge) {
      addMember(set, profile, cloud);
      removeResource(member, cloud);
      cloud.world.disruptions.push({ id, kind: "replacement", cause: "maxSurge" });
    } else upgrade(set, profile, member, cloud);
  }
}

/** The end of a write of the scale set. Scaling in takes the newest first. */
export function applyModel(set: Resource<ScaleSet>, cloud: Cloud): void {
  const { sku, properties } = set.body;
  const profile = properties.virtualMachineProfile;
  if (!profile || !sku) return;
  const members = membersOf(set, cloud.world);
  const removable = members.filter((one) => one.state !== "Deleting" && !isProtected(one, "protectFromScaleIn"));
  const surplus = removable.reverse().slice(0, Math.max(0, members.length - sku.capacity));
  for (const member of surplus) removeResource(member, cloud);
  spreadModel(set, profile, cloud);
  for (let count = members.length; count < sku.capacity; count++) addMember(set, profile, cloud);
}
