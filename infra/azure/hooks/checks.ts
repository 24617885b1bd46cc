// What must be true of the tools and the sign-in before a hook changes anything.
import { sameText } from "../../../shared/arm/id.ts";
import { unique } from "../../../shared/model/collections.ts";
import { AzError, az, HookError } from "./az.ts";
import type { Environment, Group } from "./environment.ts";
import type { Host } from "./host.ts";
import { retry } from "./retry.ts";

// `az stack` has had --action-on-unmanage since this version.
const oldestAz = "2.61";
const oldestNode = "20";

function isBefore(version: string, oldest: string): boolean {
  return version.localeCompare(oldest, "en", { numeric: true }) < 0;
}

export function checkVersions(host: Host): void {
  if (isBefore(host.nodeVersion, oldestNode)) {
    throw new HookError(`This is Node ${host.nodeVersion}. Install Node ${oldestNode} or later.`);
  }
  const version = az<{ "azure-cli": string }>(host, "version")["azure-cli"];
  if (isBefore(version, oldestAz)) {
    throw new HookError(`This is az ${version}, and Trimtab needs ${oldestAz} or later. Run az upgrade.`);
  }
}

/** It is read from az's own files, so a failure will not pass by itself. */
export function tenantOf(host: Host, subscription: string): string {
  try {
    return az<{ tenantId: string }>(host, "account show", { subscription }).tenantId;
  } catch (error) {
    if (!(error instanceof AzError)) throw error;
    throw new HookError(
      `az is not signed in to the subscription ${subscription}. Run az login --tenant with its tenant. ${error.message}`,
    );
  }
}

/** Microsoft Graph is called in az's default tenant, and the app accepts tokens only from the subscription's. */
export function checkDefaultTenant(host: Host, { subscription }: Environment): void {
  const wanted = tenantOf(host, subscription);
  const current = az<{ tenantId: string }>(host, "account show").tenantId;
  if (sameText(current, wanted)) return;
  throw new HookError(
    `az is using the tenant ${current}, but the subscription is in ${wanted}. Run az account set --subscription ${subscription}`,
  );
}

export async function checkGroups(host: Host, environment: Environment, groups: Group[]): Promise<void> {
  const tenant = tenantOf(host, environment.subscription);
  for (const subscription of unique(groups.map((group) => group.subscription))) {
    if (!sameText(tenantOf(host, subscription), tenant)) {
      throw new HookError(
        `The subscription ${subscription} is in another tenant, where Trimtab's identity can have no role. Remove its groups from TRIMTAB_RESOURCE_GROUPS.`,
      );
    }
  }
  // azd is about to create Trimtab's own group.
  const isOwn = ({ subscription, name }: Group): boolean =>
    sameText(subscription, environment.subscription) && sameText(name, environment.name);
  for (const { id, subscription, name } of groups.filter((group) => !isOwn(group))) {
    if (await retry(host, `read ${id}`, () => az<boolean>(host, "group exists", { subscription, name }))) continue;
    throw new HookError(
      `The resource group ${id} does not exist. Create it, or remove it from TRIMTAB_RESOURCE_GROUPS.`,
    );
  }
}
