// Azure Policy judges a request as it was sent, before its provider fills in any default.
import { GROUP_TYPE, GUID, lastSegment, same } from "../ids.ts";
import type { Json } from "../json.ts";
import { Refusal } from "../refusal.ts";
import type { Settings } from "../settings.ts";
import { assignedPolicies, type Policy, SECRET_TYPE } from "./assignments.ts";

const SCOPE = "/providers/Microsoft.Management/managementGroups/landingzones";

function idsOf({ assignment, definition }: Policy): { assignmentId: string; definitionId: string } {
  const owner = GUID.test(definition.name) ? "" : SCOPE;
  return {
    assignmentId: `${SCOPE}/providers/Microsoft.Authorization/policyAssignments/${assignment.name}`,
    definitionId: `${owner}/providers/Microsoft.Authorization/policyDefinitions/${definition.name}`,
  };
}

function identifiers(policies: Policy[]): string {
  const listed = policies.map((policy) => ({
    policyAssignment: { name: policy.assignment.displayName, id: idsOf(policy).assignmentId },
    policyDefinition: { name: policy.definition.displayName, id: idsOf(policy).definitionId },
  }));
  return `Policy identifiers: '${JSON.stringify(listed)}'.`;
}

function violation(policy: Policy): { type: string; info: Json } {
  const { assignment, definition } = policy;
  const info = {
    ...(assignment.message && { evaluationDetails: { reason: assignment.message } }),
    policyDefinitionId: idsOf(policy).definitionId,
    policyDefinitionName: definition.name,
    policyDefinitionDisplayName: definition.displayName,
    policyDefinitionEffect: "Deny",
    policyAssignmentId: idsOf(policy).assignmentId,
    policyAssignmentName: assignment.name,
    policyAssignmentDisplayName: assignment.displayName,
    policyAssignmentScope: SCOPE,
  };
  return { type: "PolicyViolation", info };
}

/** For a write to a child's own address, `body` holds only that child, and has no location. */
export function checkPolicies(id: string, type: string, body: Json, settings: Settings): void {
  const isIndexed = body.location !== undefined && !same(type, GROUP_TYPE);
  const broken = assignedPolicies(settings).filter(
    (policy) => (policy.type === "*" ? isIndexed : same(policy.type, type)) && policy.denies(body),
  );
  if (broken.length === 0) return;
  const reasons = broken.flatMap(({ assignment: { message } }) => (message ? `'${message}'` : []));
  const why =
    reasons.length > 0 ? `Reasons: ${reasons.join()}. See error details for policy resource IDs.` : identifiers(broken);
  const target = lastSegment(id);
  const message = `Resource '${target}' was disallowed by policy. ${why}`;
  throw new Refusal(403, { code: "RequestDisallowedByPolicy", target, message, additionalInfo: broken.map(violation) });
}

/** Key Vault judges secrets itself, and answers in its own form. */
export function checkSecretPolicies(secret: Json, settings: Settings): void {
  const broken = assignedPolicies(settings).filter(({ type, denies }) => type === SECRET_TYPE && denies(secret));
  if (broken.length === 0) return;
  const message = `Secret '${secret.name}' was disallowed by policy. ${identifiers(broken)}`;
  throw new Refusal(403, { code: "Forbidden", message, innererror: { code: "ForbiddenByGovernancePolicy" } });
}
