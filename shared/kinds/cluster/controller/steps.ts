import type { PublicIPAddress } from "@azure/arm-network";
import type { Write } from "../../../arm/azure.ts";
import { provisioningState } from "../../../arm/provisioning.ts";
import type { Step } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import { unique } from "../../../model/collections.ts";
import type { Tenant } from "./tenant.ts";

export type ClusterStep = Step &
  ({ action: "write"; write: Write } | { action: "createIp"; ip: PublicIPAddress } | { action: "deleteIp" });

export function stepFor(id: string, tenants: Tenant[]): Step {
  const clues = Object.fromEntries(tenants.map(({ key, stem }) => [key, [stem]]));
  return { id, members: unique(tenants.map(({ key }) => key)), clues };
}

export function writeStep(write: Write, tenants: Tenant[], id: string = write.id): ClusterStep {
  return { ...stepFor(id, tenants), action: "write", write };
}

/** A copy that may be sent back: all of it, unknown fields too, but what is read-only. */
export function writable<T extends { properties: object }>(resource: T, readOnly: string[] = []): T {
  const without = (source: object, names: string[]): object =>
    Object.fromEntries(Object.entries(source).filter(([name]) => !names.includes(name)));
  const properties = without(resource.properties, ["provisioningState", "resourceGuid", ...readOnly]);
  return { ...without(resource, ["etag", "type", "systemData"]), properties } as T;
}

/** A failed resource is written again even if nothing else differs. */
export function rewriteOf(id: string, resource: unknown): Change {
  return {
    action: "update",
    id,
    fields: [{ path: "provisioningState", from: provisioningState(resource), to: "Succeeded" }],
  };
}

/** Whose change it is when something shared differs: a request explains it before drift does. */
export function answerable<T extends { tenant: Tenant }>(users: T[], otherwise: T[] = users): T[] {
  const unsettled = users.filter(({ tenant }) => !tenant.member.settled);
  return unsettled.length > 0 ? unsettled : otherwise;
}
