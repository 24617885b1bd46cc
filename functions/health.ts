import { app, type HttpResponseInit } from "@azure/functions";
import { listSetting, readSettings } from "../shared/model/settings.ts";
import { version } from "../shared/model/version.ts";

app.http("health", {
  route: "v1/health",
  methods: ["GET"],
  authLevel: "anonymous",
  // The audience is no secret, and tells the command which token to ask for.
  handler: (): HttpResponseInit => ({
    jsonBody: { status: "ok", version, audience: listSetting(readSettings().TRIMTAB_AUDIENCE)[0] },
  }),
});
