import { type ArmId, armId } from "../arm/id.ts";

/** The claim by which a scope records that a principal is its bridge. It is exported and released like any other. */
export function principalClaim(principalId: string): ArmId {
  return armId(`principal/${principalId}`);
}
