// The Azure provider's annotations. Names here leave out the prefix that they all share.
import { type Cause, invalid, notSupported, quoted } from "../../../model/cause.ts";
import { annotationField } from "../../../model/manifest.ts";
import { nearMiss } from "../../../model/near-miss.ts";
import type { Profile } from "../schema.ts";
import type { Service } from "./schema.ts";

export const prefix = "service.beta.kubernetes.io/";

export const annotation = {
  internal: "azure-load-balancer-internal",
  subnet: "azure-load-balancer-internal-subnet",
  ipv4: "azure-load-balancer-ipv4",
  ipv6: "azure-load-balancer-ipv6",
  resourceGroup: "azure-load-balancer-resource-group",
  idleTimeout: "azure-load-balancer-tcp-idle-timeout",
  noTcpReset: "azure-load-balancer-disable-tcp-reset",
  haPorts: "azure-load-balancer-enable-high-availability-ports",
  noFloatingIp: "azure-disable-load-balancer-floating-ip",
  probeProtocol: "azure-load-balancer-health-probe-protocol",
  probePath: "azure-load-balancer-health-probe-request-path",
  probeInterval: "azure-load-balancer-health-probe-interval",
  probeCount: "azure-load-balancer-health-probe-num-of-probe",
  ipName: "azure-pip-name",
  ipv6Name: "azure-pip-name-ipv6",
  ipPrefix: "azure-pip-prefix-id",
  ipv6Prefix: "azure-pip-prefix-id-ipv6",
  tags: "azure-pip-tags",
  ipTags: "azure-pip-ip-tags",
  dnsLabel: "azure-dns-label-name",
  additionalIps: "azure-additional-public-ips",
  allowedRanges: "azure-allowed-ip-ranges",
  sourceRanges: "load-balancer-source-ranges",
  serviceTags: "azure-allowed-service-tags",
  denyAll: "azure-deny-all-except-load-balancer-source-ranges",
  noSecurityRules: "azure-disable-load-balancer-nsg-rule",
} as const;

const portSettings = [
  "no_lb_rule",
  "no_probe_rule",
  "health-probe_protocol",
  "health-probe_port",
  "health-probe_request-path",
  "health-probe_interval",
  "health-probe_num-of-probe",
] as const;

export type PortSetting = (typeof portSettings)[number];

export function portAnnotation(port: number | string, setting: PortSetting): string {
  return `port_${port}_${setting}`;
}

export function fieldOf(name: string): string {
  return annotationField(prefix + name);
}

// Made once, because a key that is joined anew must be hashed anew, and each Service is asked for them all.
const keys = new Map<string, string>(Object.values(annotation).map((name) => [name, prefix + name]));

export function annotationText(service: Service, name: string): string | undefined {
  return service.metadata.annotations?.[keys.get(name) ?? prefix + name];
}

export function isOn(service: Service, name: string): boolean {
  return annotationText(service, name)?.toLowerCase() === "true";
}

export function annotationList(service: Service, name: string): string[] {
  return (annotationText(service, name) ?? "").split(",").flatMap((item) => item.trim() || []);
}

export function wholeNumber(text: string): number | undefined {
  return /^[+-]?\d+$/.test(text) ? Number(text) : undefined;
}

const privateLink = "Trimtab makes no private link services, so this is ignored; manage the link separately";
const oneBalancer = "Trimtab uses one public and one internal load balancer for each Cluster, so this is ignored";

const unsupported = new Map([
  ["azure-load-balancer-mode", oneBalancer],
  ["azure-load-balancer-configurations", oneBalancer],
  ["azure-shared-securityrule", "Trimtab gives each Service its own security rules, so this is ignored"],
  ...[
    "create",
    "name",
    "resource-group",
    "ip-configuration-subnet",
    "ip-configuration-ip-address-count",
    "ip-configuration-ip-address",
    "fqdns",
    "proxy-protocol",
    "visibility",
    "auto-approval",
  ].map((name): [string, string] => [`azure-pls-${name}`, privateLink]),
]);

const supported: string[] = Object.values(annotation);

const switches: string[] = [
  annotation.noTcpReset,
  annotation.haPorts,
  annotation.noFloatingIp,
  annotation.denyAll,
  annotation.noSecurityRules,
];

const newerThanInTree: string[] = [
  annotation.noTcpReset,
  annotation.noFloatingIp,
  annotation.probeInterval,
  annotation.probeCount,
];

/** The annotations that look as if they were meant for the Azure provider, and that will do nothing. */
export function ignoredAnnotations(service: Service, profile: Profile): Cause[] {
  const ports = new Set([...service.spec.ports.map(({ port }) => port), service.spec.healthCheckNodePort].map(String));
  return Object.entries(service.metadata.annotations ?? {}).flatMap(([key, value]): Cause[] => {
    const [field, name] = [annotationField(key), key.slice(key.lastIndexOf("/") + 1)];
    const port = /^port_(\d+)_/.exec(name)?.[1];
    const known = port ? portSettings.map((setting) => portAnnotation(port, setting)) : supported;
    const reason = unsupported.get(name);
    if (key !== prefix + name || !(reason || known.includes(name))) {
      return misspelt(key, name, [...known, ...unsupported.keys()]);
    }
    if (reason) return [notSupported(field, reason)];
    if (profile === "in-tree" && (port || newerThanInTree.includes(name))) {
      return [notSupported(field, "the in-tree profile ignores this; set the Cluster's profile to current")];
    }
    if (port && !ports.has(port)) return [invalid(field, `the Service has no port ${port}, so this is ignored`)];
    const isSwitch = switches.includes(name) || name.endsWith("_rule");
    if (!isSwitch || /^(true|false)$/i.test(value)) return [];
    return [invalid(field, `${quoted(value)} counts as false; use "true" or "false"`)];
  });
}

function misspelt(key: string, name: string, known: string[]): Cause[] {
  // Other clouds' annotations differ from Azure's only in their first word.
  const firstWord = (text: string): string => text.split(/[-_]/, 1).join();
  const meant = nearMiss(
    name,
    known.filter((candidate) => nearMiss(firstWord(name), [firstWord(candidate)])),
  );
  const meantForAzure = key.startsWith(prefix) && /^(azure|port_)/i.test(name);
  if (!meant && !meantForAzure) return [];
  const remedy = meant ? `did you mean "${prefix}${meant}"?` : "remove it";
  return [invalid(annotationField(key), `unknown annotation, so it is ignored; ${remedy}`)];
}
