// The simulator enforces the roles of infra/azure. These choose which of them Trimtab holds in a test.
import { principals } from "../../infra/local/app-settings.ts";
import type { LoggedRequest } from "../../infra/local/arm/gateway.ts";

/** All that a deployment grants by default, and so all that Clusters, Services and LoadBalancers may need. */
export const networkRoleOnly = [{ scope: "*", roles: ["network"] }];

/** Trimtab's requests that its roles did not allow. It may get by without them, and still should not make them. */
export const refusedByRoles = (requests: LoggedRequest[]): string[] =>
  requests
    .filter(({ principal, status, fault }) => principal === principals.trimtab && status === 403 && !fault)
    .map(({ method, path, code }) => `${method} ${path}: ${code}`);
