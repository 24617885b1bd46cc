import type { Composition, Controller, PlanContext } from "../../../graph/controller.ts";
import { composeDeletion } from "./deletion.ts";
import { composePool } from "./pool.ts";
import { reads } from "./reads.ts";
import type { State } from "./state.ts";
import { upgrade } from "./upgrade.ts";

function compose(context: PlanContext<State>): Composition<State> {
  const { spec, goal } = context.root;
  if (spec) return composePool(spec, context);
  return goal === "absent" ? composeDeletion(context) : { resources: [] };
}

export const controller: Controller<State> = { reads, compose, upgrade };
