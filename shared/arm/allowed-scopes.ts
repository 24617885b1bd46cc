import { listSetting } from "../model/settings.ts";
import { isSafePath, isWithin } from "./id.ts";

const scopePattern = /^\/subscriptions\/[^/]+(\/resourceGroups\/[^/]+)?$/i;

/** The subscriptions and groups in `TRIMTAB_SCOPES`. An entry of any other shape grants nothing. */
export function allowedScopes(setting: string | undefined): string[] {
  return listSetting(setting)
    .map((scope) => scope.replace(/\/$/, ""))
    .filter((scope) => scopePattern.test(scope));
}

export function isAllowed(id: string, scopes: readonly string[]): boolean {
  return isSafePath(id) && scopes.some((scope) => isWithin(id, scope));
}

/** Operations, regions and deleted vaults lie in no group, so any scope in their subscription will do. */
export function isAllowedPath(path: string, scopes: readonly string[]): boolean {
  const [, subscription] = /^(\/subscriptions\/[^/]+)\/(locations|providers|operationresults)(\/|$)/i.exec(path) ?? [];
  return subscription ? scopes.some((scope) => isWithin(scope, subscription)) : isAllowed(path, scopes);
}
