import { armId, parentOf, resourceOf } from "../../../shared/arm/id.ts";
import { groupId, networkId } from "../../support/arm.ts";

const balancer = networkId("shop", "loadBalancers/Edge");
const pool = `${balancer}/backendAddressPools/web`;
const role = `${balancer}/providers/Microsoft.Authorization/roleAssignments/one`;
const misleading = networkId("providers", "loadBalancers/providers");

test.each([
  ["ids that differ in case are the same", balancer.toUpperCase(), true],
  ["a longer name is another resource", `${balancer}2`, false],
])("%s", (_, other, want) => expect(armId(other) === armId(balancer)).toBe(want));

test.each([
  ["a resource has no parent", balancer, balancer, undefined],
  ["a child is a part of its resource", pool, balancer, balancer],
  [
    "a member is held by its pool, and is a part of the load balancer",
    `${pool}/loadBalancerBackendAddresses/a`,
    balancer,
    pool,
  ],
  ["the spelling is kept", pool.toUpperCase(), balancer.toUpperCase(), balancer.toUpperCase()],
  ["a role assignment is a resource of its own", role, role, undefined],
  ["so is a resource group", groupId("shop"), groupId("shop"), undefined],
  ["anything may be named providers", `${misleading}/probes/providers`, misleading, misleading],
])("%s", (_, id, resource, parent) => expect([resourceOf(id), parentOf(id)]).toEqual([resource, parent]));
