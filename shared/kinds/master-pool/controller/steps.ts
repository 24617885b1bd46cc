import type { Write } from "../../../arm/azure.ts";
import type { Outcome, Step } from "../../../graph/controller.ts";
import type { Change } from "../../../model/change.ts";
import type { JsonObject } from "../../../model/json.ts";

export type Task = Omit<Step, "members"> &
  (
    | { action: "create"; body: JsonObject; ifMatch?: string }
    | { action: "write"; write: Write }
    | { action: "delete" }
    | { action: "run"; script: string }
    | { action: "make-authorities"; vaultUri: string; pin: string }
    | { action: "forget-authorities"; pin: string }
  );

export type PoolStep = Task & Step;

/** Why a pool cannot go on until a person acts. */
export type Obstacle = Required<Pick<Outcome, "reason" | "message">> & Pick<Outcome, "field">;

/** A plan as it is being drawn up. */
export type Draft = {
  tasks: Task[];
  changes: Change[];
  obstacles: Obstacle[];
  /** The lower-cased ids of what is missing, changing or about to change, and so cannot be built on. */
  unsettled: Set<string>;
  /** Azure is at work on something that no task of this plan started. */
  waiting: boolean;
};

export function emptyDraft(): Draft {
  return { tasks: [], changes: [], obstacles: [], unsettled: new Set(), waiting: false };
}

export function canBuildOn(draft: Draft, ids: string[]): boolean {
  return ids.every((id) => !draft.unsettled.has(id.toLowerCase()));
}

export const busyWaitMs = 1000;
