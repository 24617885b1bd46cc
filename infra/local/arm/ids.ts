export const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
export const GROUP_TYPE = "microsoft.resources/resourcegroups";
/** Matches an IP configuration of a network interface, also of a scale set instance's. */
export const NIC_CONFIGURATION = /\/networkInterfaces\/[^/]+\/ipConfigurations\/[^/]+$/i;

/** What an ARM path names. A path that ends in a type, such as a list or an action, has no `name`. */
export type Address = {
  subscription: string;
  group?: string;
  /** The path before the last `/providers/`. */
  scope: string;
  /** In lower case, such as `microsoft.network/loadbalancers/probes`. */
  type: string;
  name?: string;
};

export function parseAddress(path: string): Address | undefined {
  const match = /^\/subscriptions\/([^/]+)(?:\/resourcegroups(?:\/([^/]+))?)?(\/.*)?$/i.exec(path);
  if (!match) return undefined;
  const [, subscription = "", group, rest] = match;
  if (rest === undefined) {
    const type = /^\/subscriptions\/[^/]+$/i.test(path) ? "microsoft.resources/subscriptions" : GROUP_TYPE;
    return { subscription, group, scope: `/subscriptions/${subscription}`, type, name: group };
  }
  const provided = /^(.*)\/providers\/(\w+\.[\w.]+)((?:\/[^/]+)*)$/i.exec(path);
  const [, scope = path.slice(0, -rest.length), namespace = "microsoft.resources", tail = rest] = provided ?? [];
  const segments = tail.split("/").slice(1);
  const type = [namespace, ...segments.filter((_, index) => index % 2 === 0)].join("/").toLowerCase();
  return { subscription, group, scope, type, name: segments.length % 2 === 0 ? segments.at(-1) : undefined };
}

export function same(left: string | undefined, right: string | undefined): boolean {
  return left?.toLowerCase() === right?.toLowerCase();
}

export function lastSegment(id: string): string {
  return id.slice(id.lastIndexOf("/") + 1);
}

export function collectionOf(id: string): string {
  return id.slice(0, id.lastIndexOf("/"));
}

export function parentOf(childId: string): string {
  return collectionOf(collectionOf(childId));
}

export function subscriptionOf(id: string): string {
  return id.split("/", 3).join("/");
}

export function groupOf(id: string): string | undefined {
  return /^\/subscriptions\/[^/]+\/resourcegroups\/[^/]+/i.exec(id)?.[0];
}

/** The resource that an id names, or that holds the child it names. */
export function topLevelOf(id: string): string {
  return id.split("/", 9).join("/");
}

export function isWithin(id: string, scope: string): boolean {
  if (id.length !== scope.length && id[scope.length] !== "/") return false;
  const start = id.slice(0, scope.length);
  return start === scope || same(start, scope);
}

export function withUpperCaseGroup(id: string): string {
  return id.replace(/(?<=\/resourcegroups\/)[^/]+/i, (group) => group.toUpperCase());
}
