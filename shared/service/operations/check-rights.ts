// Compares the permissions that ARM reports for Trimtab with the roles that a deployment assigns.
import { unique } from "../../model/collections.ts";
import { type Finding, fault, fine, remark } from "./check.ts";
import { setAndDeploy } from "./mends.ts";
import { type Need, networkRole, type Role } from "./needs.ts";

/** What one role assignment gives. */
export type Permission = Partial<Record<"actions" | "notActions" | "dataActions" | "notDataActions", string[]>>;

export type Rights = { scope: string; permissions: Permission[]; needs: Need[] };

const takesTime = "a new role can take minutes to count";
const grantNetworkRole = `see that the group is in TRIMTAB_RESOURCE_GROUPS, and run azd up, which assigns the role "${networkRole.name}"; ${takesTime}`;

function grant({ roles }: Need): string {
  const names = roles.map(({ name }) => `"${name}"`).join(" and ");
  return `run ${setAndDeploy("TRIMTAB_MASTERS", "true")}, which assigns the roles ${names}; ${takesTime}`;
}

export function checkRights({ scope, permissions, needs }: Rights): Finding {
  if (permissions.length === 0) {
    const [, , subscription, , group = "GROUP"] = scope.split("/");
    const create = `az group create --subscription ${subscription} --name '${group}' --location REGION`;
    return fault(
      `${scope} does not exist, or Trimtab has no right there`,
      `if it is missing, run ${create}. Then ${grantNetworkRole}`,
    );
  }
  const lacks = (actions: string[]): string => `in ${scope}, Trimtab lacks ${summary(actions)}`;
  const forNetwork = lackingActions([networkRole], permissions);
  if (forNetwork.length > 0) return fault(lacks(forNetwork), grantNetworkRole);

  const findings = needs.flatMap((need) => {
    const isAssigned = need.roles.some((role) => permissions.some((permission) => isVersionOf(role, permission)));
    const [actions, onData] = [lackingActions(need.roles, permissions), lackingDataActions(need.roles, permissions)];
    if (actions.length + onData.length === 0 || !(isAssigned || need.inUse)) return [];
    // Without the deployment's own role, data actions may be given on a vault itself, which does not show here.
    return isAssigned || actions.length > 0
      ? fault(lacks([...actions, ...onData]), grant(need))
      : remark(`${lacks(onData)}, unless each vault grants them`, grant(need));
  });
  const others = needs.map(({ name, roles }) =>
    lackingActions(roles, permissions).length > 0 ? `, and no ${name}` : ` and ${name}`,
  );
  return (
    findings.find(({ status }) => status === "failed") ??
    findings[0] ??
    fine(`${scope} allows load balancers${others.join("")}`)
  );
}

/** ARM does not say which role a permission comes from. One that names most of a role's actions is that role. */
function isVersionOf({ actions }: Role, permission: Permission): boolean {
  return actions.filter((action) => permission.actions?.includes(action)).length > actions.length / 2;
}

export function lackingActions(roles: Role[], permissions: Permission[]): string[] {
  return unique(roles.flatMap((role) => role.actions)).filter(
    (action) => !permissions.some(({ actions, notActions }) => allows(actions, notActions, action)),
  );
}

function lackingDataActions(roles: Role[], permissions: Permission[]): string[] {
  return unique(roles.flatMap((role) => role.dataActions)).filter(
    (action) => !permissions.some(({ dataActions, notDataActions }) => allows(dataActions, notDataActions, action)),
  );
}

/** An action that one role excludes may still be granted by another. */
function allows(given: string[] | undefined, excepted: string[] | undefined, action: string): boolean {
  const covers = (pattern: string): boolean =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(action);
  return (given ?? []).some(covers) && !excepted?.some(covers);
}

function summary(actions: string[]): string {
  return actions.slice(0, 4).join(", ") + (actions.length > 4 ? ` and ${actions.length - 4} more` : "");
}
