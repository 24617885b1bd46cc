// Who holds which role where, and what those roles allow.
import { roles } from "../../../azure/roles.ts";
import { type Cloud, DEPLOYED_PRINCIPAL } from "../cloud.ts";
import { groupOf, isWithin, lastSegment, same, subscriptionOf } from "../ids.ts";
import { builtInRoles, OWNER, type Permission } from "./built-in-roles.ts";
import { type Attempt, isFulfilled } from "./conditions.ts";
import { assignmentsNear } from "./roles.ts";

export type Assignment = Permission & { scope: string; condition?: string };

/** As grants.bicep gives them: on resource groups, never on a subscription. They go when their group does. */
function deployedAssignments(target: string, { settings: { grants, withheldActions }, world }: Cloud): Assignment[] {
  const kept = (actions: string[]): string[] =>
    actions.filter((action) => !withheldActions.some((withheld) => same(withheld, action)));
  const subscription = subscriptionOf(target);
  return grants.flatMap(({ scope, roles: names }) => {
    const isForEachGroup = scope === "*" || same(scope, subscription);
    if (!isForEachGroup && !(isWithin(scope, subscription) && world.get(scope))) return [];
    const group = isForEachGroup ? (groupOf(target) ?? `${subscription}/resourceGroups/*`) : scope;
    return names
      .flatMap((name) => roles[name] ?? [])
      .map(({ actions, dataActions, condition }) => ({
        scope: group,
        actions: kept(actions),
        dataActions: kept(dataActions),
        condition,
      }));
  });
}

/** Whoever is neither Trimtab nor a managed identity stands for a person who owns the subscription. */
export function isOwner(principal: string, { world }: Cloud): boolean {
  return !same(principal, DEPLOYED_PRINCIPAL) && !world.claimant(`principal ${principal}`);
}

/** Those that have reached a principal, in the subscription of `target`. */
export function assignmentsOf(principal: string, target: string, cloud: Cloud): Assignment[] {
  const made = assignmentsNear(target, cloud)
    .filter(
      ({ body, hidden }) => same(body.properties.principalId, principal) && Number(hidden.effectiveAt) <= Date.now(),
    )
    .flatMap(({ body: { properties } }) => {
      const role = builtInRoles[lastSegment(properties.roleDefinitionId).toLowerCase()];
      return role ? { ...role, scope: properties.scope, condition: properties.condition ?? undefined } : [];
    });
  if (isOwner(principal, cloud)) return [{ ...OWNER, scope: subscriptionOf(target) }, ...made];
  return same(principal, DEPLOYED_PRINCIPAL) ? [...deployedAssignments(target, cloud), ...made] : made;
}

function covers(patterns: string[] | undefined, action: string): boolean {
  const matches = (pattern: string): boolean =>
    pattern.includes("*")
      ? new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "i").test(action)
      : pattern.length === action.length && same(pattern, action);
  return patterns?.some(matches) ?? false;
}

/** Whether a role holds an action, whatever its scope and condition. */
export function holds({ actions, notActions }: Permission, action: string): boolean {
  return covers(actions, action) && !covers(notActions, action);
}

export function meetsCondition({ condition }: Assignment, attempt: Attempt): boolean {
  return !condition || isFulfilled(condition, attempt);
}

export function assignmentsAt(principal: string, scope: string, cloud: Cloud): Assignment[] {
  return assignmentsOf(principal, scope, cloud).filter((assignment) => isWithin(scope, assignment.scope));
}

export function may(principal: string, action: string, scope: string, cloud: Cloud): boolean {
  return assignmentsAt(principal, scope, cloud).some((one) => holds(one, action) && meetsCondition(one, { action }));
}

export function mayUseData(principal: string, action: string, scope: string, cloud: Cloud): boolean {
  return assignmentsAt(principal, scope, cloud).some(
    (one) => covers(one.dataActions, action) && meetsCondition(one, { action }),
  );
}
