import { app, type InvocationContext } from "@azure/functions";
import { busConnection, queues } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

app.serviceBusQueue("reconcile", {
  queueName: queues.wakeUps,
  connection: busConnection,
  isSessionsEnabled: true,
  handler: (body: unknown, context: InvocationContext): Promise<void> =>
    withEngine(context, ({ onWakeUp, runtime }) =>
      onWakeUp(runtime(), { body, metadata: context.triggerMetadata ?? {} }),
    ),
});
