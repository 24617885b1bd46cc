import * as z from "zod";
import type { Call } from "../call.ts";
import type { Cloud } from "../cloud.ts";
import type { Reply } from "../http.ts";
import { GUID, isWithin, lastSegment, parseAddress, same, subscriptionOf, topLevelOf } from "../ids.ts";
import { page } from "../reads.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { viewOf } from "../view.ts";
import type { Resource } from "../world.ts";
import { isKnownPrincipal, spreadTime } from "./managed-identity.ts";

const TYPE = "Microsoft.Authorization/roleAssignments";

const schema = z.looseObject({
  properties: z.looseObject({
    roleDefinitionId: z.string().regex(/\/providers\/Microsoft\.Authorization\/roleDefinitions\/[\da-f-]{36}$/i),
    principalId: z.string().regex(GUID),
    principalType: z.string().optional(),
    condition: z.string().optional(),
    scope: z.string().default(""),
  }),
});

type RoleAssignment = z.infer<typeof schema>;

function admit({ id, body: { properties }, before, hidden, claims }: Write<RoleAssignment>, cloud: Cloud): void {
  const { world } = cloud;
  const { scope = "", group } = parseAddress(id) ?? {};
  if (group && !world.get(topLevelOf(scope))) refuse("ResourceNotFound", `The scope ${scope} was not found.`, 404);
  const role = lastSegment(properties.roleDefinitionId);
  const grant = `role ${role} ${properties.principalId} ${scope}`;
  if (before ? !same(before.claims[0], grant) : world.claimant(`assignment ${lastSegment(id)}`)) {
    refuse("RoleAssignmentUpdateNotPermitted", "The principal, role and scope of an assignment cannot be changed.");
  }
  if (!same(world.claimant(grant) ?? id, id))
    refuse("RoleAssignmentExists", "The role assignment already exists.", 409);
  // Naming the principal's type is how a caller tells Azure not to look for one that is still spreading.
  if (!properties.principalType && !isKnownPrincipal(properties.principalId, cloud)) {
    refuse("PrincipalNotFound", `Principal ${properties.principalId} does not exist in the directory.`);
  }
  properties.principalType ??= "ServicePrincipal";
  properties.roleDefinitionId = `${subscriptionOf(id)}/providers/Microsoft.Authorization/roleDefinitions/${role}`;
  properties.scope = scope;
  hidden.effectiveAt ??= spreadTime(cloud);
  claims.push(grant, `assignment ${lastSegment(id)}`);
}

export const roleAssignment: ResourceType<RoleAssignment> = {
  type: TYPE,
  schema,
  namePattern: GUID,
  isSynchronous: () => true,
  admit,
  present({ properties }): void {
    delete properties.provisioningState;
  },
};

/** All those in the subscription of `scope`. */
export function assignmentsNear(scope: string, { world }: Cloud): Resource<RoleAssignment>[] {
  return world.list<RoleAssignment>(`${subscriptionOf(scope)}/providers/${TYPE}`);
}

/** Those at, above and below the scope. `atScope()` leaves out those below. */
export function listRoleAssignments(call: Call): Reply {
  const { scope } = call.address;
  const filter = call.query.get("$filter") ?? "";
  const principal = /(?:principalId eq |assignedTo\()'([^']+)'/i.exec(filter)?.[1];
  const found = assignmentsNear(scope, call.cloud).filter(({ body: { properties } }) => {
    const isBelow = !/atScope\(\)/i.test(filter) && isWithin(properties.scope, scope);
    return (
      (isBelow || isWithin(scope, properties.scope)) &&
      same(principal ?? properties.principalId, properties.principalId)
    );
  });
  return page(call, found, (assignment) => viewOf(assignment, call.cloud));
}
