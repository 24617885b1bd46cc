import { app, type InvocationContext } from "@azure/functions";
import { busConnection, queues } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

app.serviceBusQueue("requests", {
  queueName: queues.requests,
  connection: busConnection,
  handler: (body: unknown, context: InvocationContext): Promise<void> => {
    const { enqueuedTime, enqueuedTimeUtc, sequenceNumber, replyTo } = context.triggerMetadata ?? {};
    // `enqueuedTimeUtc` has no zone, and would be read as local time.
    const time = Date.parse(String(enqueuedTime ?? String(enqueuedTimeUtc).replace(/Z?$/, "Z")));
    if (Number.isNaN(time))
      throw new Error("the Functions host gave no enqueuedTime, so the request cannot be ordered");
    const delivery = {
      body,
      order: { time, sequence: Number(sequenceNumber) || 0 },
      replyTo: replyTo ? String(replyTo) : undefined,
    };
    return withEngine(context, ({ takeRequest, runtime }) => takeRequest(runtime(), delivery));
  },
});
