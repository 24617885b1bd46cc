import type { PlanContext } from "../../../graph/controller.ts";

/** The API server's address, and by gateway the outbound address that was last seen. */
export type State = { apiServer?: string; addresses?: Record<string, string> };

export type Context = PlanContext<State>;
