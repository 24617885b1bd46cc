import type { Cloud } from "../cloud.ts";
import { subscriptionOf } from "../ids.ts";
import { asJson } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import { refuseOperation } from "./refusals.ts";

/** Read from the size's name, which is right for all but the oldest series. */
export function coresOf(vmSize: string, location: string): number {
  const cores = /^Standard_[A-Z]{1,3}(\d+)[\w-]*$/i.exec(vmSize)?.[1];
  if (!cores) refuse("SkuNotAvailable", `The size ${vmSize} is not available in ${location}.`, 409);
  return Math.max(1, Number(cores));
}

/** Machines and scale set instances draw on one quota. */
export function checkQuota({ id, body: { location = "" } }: Write, wanted: number, { world, settings }: Cloud): void {
  if (wanted <= 0) return;
  const inUse = ["virtualMachines", "virtualMachineScaleSets/virtualMachines"]
    .flatMap((type) => world.list(`${subscriptionOf(id)}/providers/Microsoft.Compute/${type}`))
    .filter(({ body, hidden }) => body.location === location && hidden.power !== "deallocated")
    .reduce((sum, { body }) => sum + coresOf(String(asJson(body.properties.hardwareProfile).vmSize), location), 0);
  if (inUse + wanted > settings.coreQuota) {
    refuseOperation(
      `The quota of cores would be exceeded. Limit: ${settings.coreQuota}, in use: ${inUse}, requested: ${wanted}.`,
    );
  }
}
