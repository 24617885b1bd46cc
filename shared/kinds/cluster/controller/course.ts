import type { Placement } from "./place.ts";
import type { Block, Tenant } from "./tenant.ts";

export type Course = {
  tenant: Tenant;
  /** What to serve: the object or, if there is a `block`, the last version that worked. Without one it has nothing. */
  placement?: Placement;
  /** Leave all that it has exactly as it is. */
  held: boolean;
  block?: Block;
  /** The stems whose names are its own. */
  stems: string[];
};
