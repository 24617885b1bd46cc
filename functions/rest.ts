import { app, type HttpRequest, type HttpResponseInit, type InvocationContext } from "@azure/functions";
import { once } from "../shared/model/once.ts";
import { readSettings } from "../shared/model/settings.ts";
import { withEngine } from "./engine.ts";

const settings = once(() => readSettings());

// The host tries routes in the order of their functions' names, and this one must come after `admit` and `health`.
app.http("rest", {
  route: "v1/{*path}",
  methods: ["GET", "POST", "PUT", "PATCH", "DELETE"],
  // Callers are known by their Entra token, not by a function key.
  authLevel: "anonymous",
  handler: (request: HttpRequest, context: InvocationContext): Promise<HttpResponseInit> => {
    const receivedAt = Date.now();
    return withEngine(context, ({ serve, kinds, runtime }) =>
      serve(request, { settings: settings(), kinds, runtime, receivedAt }),
    );
  },
});
