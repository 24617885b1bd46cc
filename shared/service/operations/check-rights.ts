// Compares the permissions that ARM reports for Trimtab with the roles that a deployment assigns.
import { type Finding, fault, fine, remark } from "./check.ts";
import roles from "./roles.json" with { type: "json" };

/** What one role assignment gives. */
export type Permission = Partial<Record<"actions" | "notActions" | "dataActions" | "notDataActions", string[]>>;

type Rights = { scope: string; permissions: Permission[]; hasMasters: boolean };

const { network, masters, assigner } = roles;

const grantNetworkRole = `give Trimtab's identity the role "${network.name}" there, by adding the group to TRIMTAB_RESOURCE_GROUPS and running azd up; a new role can take minutes to count`;
const grantMasterRoles = `give Trimtab's identity the roles "${masters.name}" and "${assigner.name}" there; see docs/deploying.md`;

export function checkRights({ scope, permissions, hasMasters }: Rights): Finding {
  if (permissions.length === 0)
    return fault(`${scope} does not exist, or Trimtab has no right there`, `create it, and ${grantNetworkRole}`);
  const lacking = (wanted: string[]): string[] =>
    wanted.filter((action) => !permissions.some(({ actions, notActions }) => allows(actions, notActions, action)));
  const lacks = (actions: string[]): string => `in ${scope}, Trimtab lacks ${summary(actions)}`;

  const forNetwork = lacking(network.actions);
  if (forNetwork.length > 0) return fault(lacks(forNetwork), grantNetworkRole);
  const forMasters = lacking([...masters.actions, ...assigner.actions]);
  if (forMasters.length > 0) {
    return hasMasters
      ? fault(lacks(forMasters), grantMasterRoles)
      : fine(`${scope} allows load balancers, and no masters`);
  }
  const forVaults = masters.dataActions.filter(
    (action) => !permissions.some(({ dataActions, notDataActions }) => allows(dataActions, notDataActions, action)),
  );
  // These may be given on a vault itself, which does not show here.
  if (hasMasters && forVaults.length > 0)
    return remark(`${lacks(forVaults)}, unless each vault grants them`, grantMasterRoles);
  return fine(`${scope} allows load balancers and masters`);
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
