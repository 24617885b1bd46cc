import { armId } from "../../../arm/id.ts";
import type { Tags } from "../../../arm/tags.ts";
import type { Blocker, Command, DesiredResource, PlanContext } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import { ownerTag } from "../model/design.ts";
import type { Pool } from "../pool.ts";
import type { Layout } from "./layout.ts";
import { ownerOf, type State } from "./state.ts";
import type { Wanted } from "./vault-access.ts";

/** A pool's composition, as it is being drawn up. `state` is a copy, which is changed on the way. */
export type Draft = {
  context: PlanContext<State>;
  pool: Pool;
  layout: Layout;
  state: State;
  resources: DesiredResource[];
  commands: Command[];
  /** Differences that no declaration shows. */
  changes: Change[];
  /** What needs a person. The rest of the pool goes on being kept. */
  blockers: Blocker[];
  /** By id: what to note in `state` if the plan does write that VM. */
  onWrite: Map<string, () => void>;
  /** Azure is at work on something that shows in no provisioning state. */
  poll: boolean;
};

/** The owner tag holds an id that only this cluster has, so a resource that bears it was made for this cluster. */
export function declare(draft: Draft, { id, needs, body }: Wanted, options: Partial<DesiredResource> = {}): void {
  const { context, state, resources } = draft;
  const isMarked = ownerOf(context.live.get(id)) === state.clusterId;
  const marker: Tags = body.tags ? { [ownerTag]: state.clusterId } : {};
  resources.push({ id, owner: context.root.key, body, dependsOn: needs, marker, adopt: isMarked, ...options });
}

export function whenWritten(draft: Draft, id: string, note: () => void): void {
  draft.onWrite.set(armId(id), note);
}
