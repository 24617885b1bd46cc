import type { Controller } from "../../../graph/controller.ts";
import type { Memory } from "./memory.ts";
import { type Observed, observe } from "./observe.ts";
import { perform } from "./perform.ts";
import { plan } from "./plan.ts";
import type { PoolStep } from "./steps.ts";

export const controller: Controller<Observed, Memory, PoolStep> = { observe, plan, perform };
