// Trimtab's roles in the groups that it manages. azd down deletes every resource group that azd's deployment put
// anything in, even a role assignment. So these are a deployment stack of their own, which deletes only what it made.
import { fileURLToPath } from "node:url";
import { sameText } from "../../../shared/arm/id.ts";
import { az, deleteResource, parametersOf } from "./az.ts";
import { type Environment, type Group, isOn, required, tagsOf } from "./environment.ts";
import type { Host } from "./host.ts";
import { retry } from "./retry.ts";

type Resources = { id: string }[] | null;

export type Stack = { name: string; resources?: Resources; detachedResources?: Resources };

const template = fileURLToPath(new URL("../grants.bicep", import.meta.url));

export function idsOf(resources: Resources | undefined): string[] {
  return (resources ?? []).map(({ id }) => id);
}

function findStack(host: Host, { name, subscription }: Environment): Stack | undefined {
  const exists = az<Stack[]>(host, "stack sub list", { subscription }).some((stack) => sameText(stack.name, name));
  return exists ? az<Stack>(host, "stack sub show", { name, subscription }) : undefined;
}

export function readStack(host: Host, environment: Environment): Promise<Stack | undefined> {
  return retry(host, `read the deployment stack ${environment.name}`, () => findStack(host, environment));
}

export async function grantRoles(host: Host, environment: Environment, groups: Group[]): Promise<void> {
  const parameters = parametersOf({
    scopes: groups.map(({ id }) => id).join(),
    identityId: required(host, "TRIMTAB_IDENTITY_ID"),
    principalId: required(host, "TRIMTAB_PRINCIPAL_ID"),
    masters: isOn(host, "TRIMTAB_MASTERS", false),
    nicPools: isOn(host, "TRIMTAB_NIC_POOLS", false),
    privateLink: isOn(host, "TRIMTAB_PRIVATE_LINK", false),
  });
  const deploy = (action: string): Stack =>
    az(host, "stack sub create", {
      ...environment,
      location: required(host, "AZURE_LOCATION"),
      "template-file": template,
      parameters,
      tags: Object.entries(tagsOf(host)).map(([name, value]) => `${name}=${value}`),
      "action-on-unmanage": action,
      "deny-settings-mode": "none",
      yes: true,
    });
  // An earlier release kept Event Grid topics in the stack, and another environment may be using one by now. They are
  // detached and not deleted. That also detaches the roles that are no longer wanted, so those are deleted here.
  const stack = await retry(host, "update the deployment stack", () => {
    const found = findStack(host, environment);
    return idsOf(found?.resources).some((id) => /\/Microsoft\.EventGrid\//i.test(id)) ? deploy("detachAll") : found;
  });
  await deleteRoles(host, idsOf(stack?.detachedResources));
  await retry(host, "grant Trimtab its roles", () => deploy("deleteResources"));
}

/** `spared` are the ids of what belongs to someone else, even if the stack lists it. */
export async function deleteStack(host: Host, environment: Environment, stack: Stack, spared: string[]): Promise<void> {
  const held = idsOf(stack.resources);
  const mustDetach = held.some((id) => spared.some((other) => sameText(id, other)));
  await deleteRoles(host, [...(mustDetach ? held : []), ...idsOf(stack.detachedResources)]);
  const action = mustDetach ? "detachAll" : "deleteResources";
  await retry(host, `delete the deployment stack ${stack.name}`, () => {
    // The reply to an earlier attempt may have been lost, and az fails on a stack that is gone.
    if (!findStack(host, environment)) return;
    az(host, "stack sub delete", { ...environment, "action-on-unmanage": action, yes: true });
  });
}

/** Azure does not delete a role while it is assigned. */
async function deleteRoles(host: Host, ids: string[]): Promise<void> {
  for (const type of ["roleassignments", "roledefinitions"]) {
    for (const id of ids.filter((candidate) => sameText(candidate.split("/").at(-2), type))) {
      await retry(host, `delete ${id}`, () => deleteResource(host, id, "2022-04-01"));
    }
  }
}
