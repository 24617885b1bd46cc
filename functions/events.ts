import { app, type InvocationContext } from "@azure/functions";
import { busConnection, queues } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

app.serviceBusQueue("events", {
  queueName: queues.events,
  connection: busConnection,
  cardinality: "many",
  handler: (body: unknown, context: InvocationContext): Promise<void> =>
    withEngine(context, ({ onEvents, runtime }) =>
      onEvents(runtime(), { body, metadata: context.triggerMetadata ?? {} }),
    ),
});
