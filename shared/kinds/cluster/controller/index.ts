import type { Controller } from "../../../graph/controller.ts";
import { type Memory, mergeMemory } from "./memory.ts";
import { observe } from "./observe.ts";
import { perform } from "./perform.ts";
import { plan } from "./plan.ts";
import type { ClusterStep } from "./steps.ts";
import type { Observed } from "./world.ts";

export const controller: Controller<Observed, Memory, ClusterStep> = { observe, plan, perform, mergeMemory };
