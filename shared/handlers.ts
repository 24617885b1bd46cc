// What the triggers delegate to.

export { runtime, startMetrics } from "./connect.ts";
export { reconcile } from "./engine/reconcile.ts";
export { noticeEvents } from "./engine/resource-events.ts";
export { sweep } from "./engine/sweep.ts";
export { serve } from "./http/serve.ts";
export { takeRequest } from "./queue/requests.ts";
export { withLogContext } from "./telemetry/log.ts";
