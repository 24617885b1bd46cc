// An extension runs nothing here. A scripted fault can fail its write, and its machine then shows as Failed.
import * as z from "zod";
import { lastSegment } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import type { ResourceType } from "../resource-type.ts";
import { tracked } from "../schema.ts";
import type { Resource, World } from "../world.ts";

const schema = z.looseObject({ ...tracked, properties: z.looseObject({ publisher: z.string(), type: z.string() }) });

export const machineExtension: ResourceType<z.infer<typeof schema>> = {
  type: "Microsoft.Compute/virtualMachines/extensions",
  schema,
};

export function extensionsOf(machineId: string, world: World): Resource[] {
  return world.list(`${machineId}/extensions`);
}

/** The failure that a machine takes on from one of its extensions. */
export function extensionFailure(machineId: string, world: World): Json | undefined {
  const failed = extensionsOf(machineId, world).find(({ state }) => state === "Failed");
  if (!failed) return undefined;
  const message = `VM has reported a failure when processing extension '${lastSegment(failed.id)}'. Error message: "${asJson(failed.hidden.failure).message}"`;
  return { code: "VMExtensionProvisioningError", message };
}

export function extensionView({ id, state, body: { properties }, hidden }: Resource): Json {
  const failure = state === "Failed" ? asJson(hidden.failure) : undefined;
  const status = {
    code: `ProvisioningState/${state.toLowerCase()}`,
    level: failure ? "Error" : "Info",
    message: failure?.message,
  };
  return { name: lastSegment(id), type: `${properties.publisher}.${properties.type}`, statuses: [status] };
}
