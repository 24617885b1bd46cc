import { app, type InvocationContext, type Timer } from "@azure/functions";
import { minute } from "../shared/model/clock.ts";
import { readSettings, sweepSchedule } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

// Well inside the function's timeout. A sweep that runs out of time goes on at the next tick.
const budgetMs = 4 * minute;

app.timer("sweep", {
  schedule: sweepSchedule(readSettings()),
  handler: async (_timer: Timer, context: InvocationContext): Promise<void> => {
    await withEngine(context, ({ sweep, runtime }) => sweep(runtime(), { budgetMs, asked: false }));
  },
});
