import { app, type InvocationContext } from "@azure/functions";
import { busConnection, queues } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

app.serviceBusQueue("reconcile", {
  queueName: queues.wakeUps,
  connection: busConnection,
  isSessionsEnabled: true,
  handler: (wakeUp: unknown, context: InvocationContext): Promise<void> =>
    withEngine(context, ({ reconcile, runtime }) => reconcile(runtime(), wakeUp)),
});
