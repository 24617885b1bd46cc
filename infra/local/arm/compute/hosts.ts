// The hook by which real hosts stand behind the machines, in place of the model in guest.ts.
import type { Cloud } from "../cloud.ts";
import { topLevelOf } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import { viewOf } from "../view.ts";
import type { Disruption, Resource, World } from "../world.ts";
import type { Script, ScriptResult } from "./guest.ts";

/** A machine or scale set instance that has been provisioned, with what ARM does not return of it. */
export type HostedMachine = { id: string; power: string; customData?: string };

/** `resources` are as ARM returns them. `disruptions` are those since the last update. */
export type CloudUpdate = { resources: Json[]; machines: HostedMachine[]; disruptions: Disruption[] };

export type Hosts = {
  /** Called whenever an operation starts or ends. */
  update(cloud: CloudUpdate): void;
  /** The run command's operation lasts until this settles, and fails if it rejects. */
  run(machineId: string, script: Script): Promise<ScriptResult>;
};

const reported = new WeakSet<Disruption>();

/** An instance has no custom data of its own: it boots from that of its scale set's model. */
function customDataOf({ id, hidden }: Resource, world: World): string | undefined {
  return (hidden.customData ?? asJson(world.get(topLevelOf(id))?.hidden.secrets).customData) as string | undefined;
}

export function updateHosts(cloud: Cloud): void {
  const { hosts, world } = cloud;
  if (!hosts) return;
  const { resources } = world.save();
  const machines = resources
    .filter(({ type, hidden }) => type.endsWith("/virtualmachines") && hidden.power)
    .map((one) => ({ id: one.id, power: String(one.hidden.power), customData: customDataOf(one, world) }));
  const disruptions = world.disruptions.filter((one) => !reported.has(one));
  for (const disruption of disruptions) reported.add(disruption);
  hosts.update({ resources: resources.map((resource) => viewOf(resource, cloud)), machines, disruptions });
}
