import { storedKinds } from "../kinds/index.ts";
import { once } from "../model/once.ts";
import { manifestRoutes } from "./manifest-routes.ts";
import { migrationRoutes } from "./migration-routes.ts";
import { nodeRoutes } from "./node-routes.ts";
import { objectRoutes } from "./object-routes.ts";
import { operationRoutes } from "./operation-routes.ts";
import type { Route } from "./route.ts";
import { systemRoutes } from "./system-routes.ts";
import { topologyRoute } from "./topology-route.ts";
import { verbRoutes } from "./verb-routes.ts";

/** Every route that needs a token. `health` and `admit` are functions of their own. */
export const routes: () => Route[] = once(() => [
  ...manifestRoutes,
  ...storedKinds.flatMap(objectRoutes),
  ...storedKinds.flatMap(verbRoutes),
  ...nodeRoutes,
  ...migrationRoutes,
  ...systemRoutes,
  topologyRoute,
  ...operationRoutes,
]);
