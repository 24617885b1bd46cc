import type { Controller } from "../../../graph/controller.ts";
import { upgrade } from "../format1.ts";
import { compose, givesBack } from "./compose.ts";
import { reads, select } from "./reads.ts";
import type { State } from "./state.ts";

export const controller: Controller<State> = { select, reads, compose, givesBack, upgrade };
