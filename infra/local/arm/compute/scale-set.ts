import type { Cloud } from "../cloud.ts";
import { admitIdentity } from "../identity/managed-identity.ts";
import { lastSegment, same } from "../ids.ts";
import { asJson, asList, type Json, merged, withoutNulls } from "../json.ts";
import type { Action, ResourceType, Write } from "../resource-type.ts";
import { removeResource } from "../types.ts";
import type { Resource, World } from "../world.ts";
import { refuseInactive } from "./instance.ts";
import { powerActions, reimageAction } from "./power.ts";
import { checkQuota, coresOf } from "./quota.ts";
import { checkUnchanged, refuseOperation, refuseParameter } from "./refusals.ts";
import { applyModel, upgrade } from "./scale-set-members.ts";
import { admitModel, digestOf, harmOf } from "./scale-set-model.ts";
import { checkNetwork } from "./scale-set-network.ts";
import { isFlexible, membersOf, type ScaleSet, scaleSetSchema, withNextVersion } from "./scale-set-schema.ts";

const PLACEMENT_GROUP_SIZE = 100;

/** What a PUT leaves out is kept, as with PATCH. Lists, tags and the identity are replaced as a whole. */
function complete(sent: Json, before: Resource<ScaleSet>): Json {
  const given = asJson(withoutNulls(sent));
  const { tags = before.body.tags, identity = before.body.identity, location } = given;
  return { ...asJson(merged(before.body, given)), tags, identity, location };
}

function admitPlacement({ body }: Write<ScaleSet>): void {
  const { properties, sku } = body;
  const isLarge = Number(sku?.capacity) > PLACEMENT_GROUP_SIZE;
  properties.singlePlacementGroup ??= !isFlexible(body) && !isLarge;
  if (properties.singlePlacementGroup && isLarge) {
    refuseParameter("sku.capacity", `With singlePlacementGroup the capacity is at most ${PLACEMENT_GROUP_SIZE}.`);
  }
  if (isFlexible(body)) {
    if (properties.platformFaultDomainCount) return;
    refuseParameter("platformFaultDomainCount", "A Flexible scale set needs platformFaultDomainCount.");
  }
  properties.platformFaultDomainCount ??= properties.singlePlacementGroup ? 5 : 1;
  properties.overprovision ??= true;
  properties.doNotRunExtensionsOnOverprovisionedVMs ??= false;
}

function fixedFields({ properties }: ScaleSet): Json {
  const { orchestrationMode, platformFaultDomainCount, virtualMachineProfile } = properties;
  return { orchestrationMode, platformFaultDomainCount, virtualMachineProfile: virtualMachineProfile !== undefined };
}

function admit(write: Write<ScaleSet>, cloud: Cloud): void {
  const { id, body, before, hidden } = write;
  const profile = body.properties.virtualMachineProfile;
  admitPlacement(write);
  // A scale set that an earlier release stored as sent has none of the defaults.
  if (before?.hidden.timeCreated) checkUnchanged(fixedFields(before.body), fixedFields(body));
  if (profile) {
    admitModel(write, profile);
    checkNetwork(id, profile.networkProfile.networkInterfaceConfigurations, cloud.world);
    if (isFlexible(body) && !profile.networkProfile.networkApiVersion) {
      refuseParameter("networkApiVersion", "The model of a Flexible scale set needs networkApiVersion.");
    }
    const added = Number(body.sku?.capacity) - membersOf(write, cloud.world).length;
    checkQuota(write, added * coresOf(`${body.sku?.name}`, body.location), cloud);
  } else if (!isFlexible(body) || body.sku) {
    refuseParameter("virtualMachineProfile", "Required parameter 'virtualMachineProfile' is missing.");
  }
  admitIdentity(write, cloud);
  hidden.timeCreated ??= new Date().toISOString();
  if (before && digestOf([before.body, before.hidden.model]) !== digestOf([body, hidden.model])) {
    Object.assign(hidden, withNextVersion(hidden));
  }
}

function stored(set: Resource<ScaleSet>, before: Resource<ScaleSet> | undefined, { world }: Cloud): void {
  if (!before || digestOf(before.hidden.model) === digestOf(set.hidden.model)) return;
  const harm = harmOf(before.hidden.model, set.hidden.model);
  if (harm && set.body.properties.upgradePolicy.mode === "Manual") {
    world.disruptions.push({ id: set.id, kind: "modelChange", cause: harm.cause });
  }
  // Each instance's `latestModelApplied` changes, and its etag with it.
  for (const { id, hidden } of world.list(`${set.id}/virtualMachines`)) world.remember(id, withNextVersion(hidden));
}

/** The members that `instanceIds` names: all of them if it is absent or `*`. */
function chosen(set: Resource<ScaleSet>, { instanceIds = ["*"] }: Json, world: World): Resource[] {
  const members = membersOf(set, world).filter(({ state }) => state !== "Deleting");
  const names = asList(instanceIds).map(String);
  if (names.includes("*")) return members;
  return names.map((name) => members.find(({ id }) => same(lastSegment(id), name)) ?? refuseInactive(name));
}

function onMembers(act: (member: Resource, cloud: Cloud, set: Resource<ScaleSet>) => void): Action<ScaleSet> {
  return {
    admit: (set, input, { world }) => void chosen(set, input, world),
    run(set, input, cloud): undefined {
      for (const member of chosen(set, input, cloud.world)) act(member, cloud, set);
    },
  };
}

const memberActions = Object.entries({ ...powerActions, reimage: reimageAction }).map(([name, action]) => [
  name,
  onMembers((member, cloud) => action.run(member, {}, cloud)),
]);

export const scaleSet: ResourceType<ScaleSet> = {
  type: "Microsoft.Compute/virtualMachineScaleSets",
  schema: scaleSetSchema,
  namePattern: /^[a-z0-9]([\w.-]{0,62}\w)?$/i,
  readOnly: ["uniqueId", "timeCreated"],
  complete,
  admit,
  stored,
  finish: applyModel,
  admitDelete(set, { world }): void {
    if (set.body.properties.virtualMachineProfile || membersOf(set, world).length === 0) return;
    refuseOperation(`${set.id} cannot be deleted while it holds virtual machines.`);
  },
  removed(set, cloud): void {
    for (const member of membersOf(set, cloud.world)) removeResource(member, cloud);
  },
  present({ properties }, { guid, body, hidden: { timeCreated } }): void {
    const profile = body.properties.virtualMachineProfile;
    Object.assign(
      properties,
      { uniqueId: guid, timeCreated },
      profile && { virtualMachineProfile: { ...profile, timeCreated } },
    );
  },
  actions: {
    ...Object.fromEntries(memberActions),
    manualupgrade: onMembers((member, cloud, set) => {
      const profile = set.body.properties.virtualMachineProfile;
      if (profile) upgrade(set, profile, member, cloud);
    }),
    delete: onMembers((member, cloud) => {
      cloud.world.update(member.id, { state: "Deleting" });
      removeResource(member, cloud);
    }),
  },
};
