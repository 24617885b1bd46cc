import { app, type HttpRequest, type HttpResponseInit, type InvocationContext } from "@azure/functions";
import { once } from "../shared/model/once.ts";
import { readSettings } from "../shared/model/settings.ts";
import { admittedKinds } from "./admitted-kinds.ts";

const settings = once(() => readSettings());
const webhook = once(() => import("../shared/admission/webhook.ts"));

app.http("admit", {
  route: "v1/admit",
  methods: ["POST"],
  // A webhook's URL may have no query, which rules out function keys. The handler checks a bearer token instead.
  authLevel: "anonymous",
  handler: async (request: HttpRequest, context: InvocationContext): Promise<HttpResponseInit> =>
    (await webhook()).admit(request, settings(), (message) => context.warn(message), admittedKinds),
});
