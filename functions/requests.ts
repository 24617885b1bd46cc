import { app, type InvocationContext } from "@azure/functions";
import { busConnection, queues } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

app.serviceBusQueue("requests", {
  queueName: queues.requests,
  connection: busConnection,
  handler: (body: unknown, context: InvocationContext): Promise<void> =>
    withEngine(context, ({ onRequest, runtime }) =>
      onRequest(runtime(), { body, metadata: context.triggerMetadata ?? {} }),
    ),
});
