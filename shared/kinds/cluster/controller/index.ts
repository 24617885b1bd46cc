import type { Controller } from "../../../graph/controller.ts";
import { compose, givesBack } from "./compose.ts";
import { reads, select } from "./reads.ts";
import type { State } from "./state.ts";
import { upgrade } from "./upgrade.ts";

export const controller: Controller<State> = { select, reads, compose, givesBack, upgrade };
