// Pinned, because a resource read with one version and written back with an older one loses its newer settings.
// The network version is the one that the typed operations of @azure/arm-network send.
const versions: [RegExp, string][] = [
  [/\/providers\/Microsoft\.Authorization\//i, "2022-04-01"],
  [/\/providers\/Microsoft\.Network\//i, "2026-05-01"],
  [/\/providers\/Microsoft\.Compute\/disks(\/|$)/i, "2026-03-02"],
  [/\/providers\/Microsoft\.Compute\//i, "2026-04-01"],
  [/\/providers\/Microsoft\.KeyVault\//i, "2023-07-01"],
  [/\/providers\/Microsoft\.ManagedIdentity\//i, "2023-01-31"],
];

const resourceManagerVersion = "2022-12-01";

function apiVersionFor(path: string): string {
  return versions.find(([pattern]) => pattern.test(path))?.[1] ?? resourceManagerVersion;
}

/** The list of a subscription's VMs, which is always asked for with their states in place of their settings. */
export function powerStatesOf(subscriptionId: string): string {
  return `/subscriptions/${subscriptionId}/providers/Microsoft.Compute/virtualMachines`;
}

export function queryFor(path: string): string {
  const statusOnly = path === powerStatesOf(path.split("/")[2] ?? "") ? "&statusOnly=true" : "";
  return `api-version=${apiVersionFor(path)}${statusOnly}`;
}
