import { cidrFamily } from "../../../arm/network/ip.ts";
import { securityLimits } from "../../../arm/network/security-rule.ts";
import {
  type Cause,
  type Findings,
  fieldPath,
  forbidden,
  invalid,
  notSupported,
  quoted,
  required,
  tooMany,
} from "../../../model/cause.ts";
import { isObject, type JsonObject, textAt, valueAt } from "../../../model/json.ts";
import { nearMiss } from "../../../model/near-miss.ts";
import { once } from "../../../model/once.ts";
import type { ValidateOptions } from "../../kind.ts";
import { basicIsRetired } from "../check.ts";
import { clusterSettings } from "../settings.ts";
import { annotation, annotationText, fieldOf, ignoredAnnotations, isOn, prefix } from "./annotations.ts";
import { distinct, examine, type Intent } from "./intent.ts";
import type { Reading } from "./reading.ts";

export const loadBalancerClass = "trimtab/azure";

const settingsWithoutCluster = once(() => clusterSettings(undefined));

const types = ["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"];

/** Why this Service asks nothing of Trimtab. */
export function skipReason(service: unknown): string | undefined {
  const type = textAt(service, "spec", "type") || "ClusterIP";
  if (type !== "LoadBalancer") return `its type is ${type}, not LoadBalancer`;
  const named = textAt(service, "spec", "loadBalancerClass");
  return named && named !== loadBalancerClass
    ? `its loadBalancerClass is ${quoted(named)}, not ${loadBalancerClass}`
    : undefined;
}

export function checkService(object: JsonObject, options: ValidateOptions): Findings {
  if (skipReason(object)) return { causes: typeCauses(object), warnings: misspeltClass(object) };
  const settings = options.cluster === undefined ? settingsWithoutCluster() : clusterSettings(options.cluster);
  const { intent, reading, causes, unallocated } = examine(object, settings);
  if (!intent || !reading) return { causes, warnings: misspeltFields(object) };
  const missing = unallocated.map((field) => nodePortCause(field, reading));
  const isHopeless = (cause: Cause): boolean => options.applying === true || neverAllocated(cause.field, reading);
  const retired = options.applying && !settings.standard ? [notSupported("spec.type", basicIsRetired)] : [];
  const warnings = [
    ...missing.filter((cause) => !isHopeless(cause)),
    ...reading.warnings,
    ...ignoredAnnotations(reading.service, settings.profile),
    ...withoutEffect(reading, intent),
    ...misspeltFields(object),
  ];
  return {
    causes: [...causes, ...missing.filter(isHopeless), ...retired, ...tooManyAddresses(intent)],
    warnings: distinct(warnings),
  };
}

function tooManyAddresses({ additionalAddresses: { length } }: Intent): Cause[] {
  const message = `lists ${length} addresses, and a security group holds ${securityLimits.addresses}; list fewer`;
  return length > securityLimits.addresses ? [tooMany(fieldOf(annotation.additionalIps), message)] : [];
}

function typeCauses(object: JsonObject): Cause[] {
  const type = valueAt(object, "spec", "type");
  if (!type || types.some((known) => known === type)) return [];
  return [notSupported("spec.type", `${quoted(type)} is not supported; use one of: ${types.join(", ")}`)];
}

function misspeltClass(object: JsonObject): Cause[] {
  const named = textAt(object, "spec", "loadBalancerClass") ?? loadBalancerClass;
  if (named === loadBalancerClass || !nearMiss(named, [loadBalancerClass])) return [];
  return [invalid("spec.loadBalancerClass", `Trimtab leaves this class alone; did you mean "${loadBalancerClass}"?`)];
}

function neverAllocated(field: string, { service }: Reading): boolean {
  return service.spec.allocateLoadBalancerNodePorts === false && field !== "spec.healthCheckNodePort";
}

function nodePortCause(field: string, reading: Reading): Cause {
  const remedy = neverAllocated(field, reading)
    ? "set it, or remove spec.allocateLoadBalancerNodePorts"
    : "set it, or send the Service as the cluster has it, once Kubernetes has allocated one";
  return required(field, `Azure needs this port to reach the nodes; ${remedy}`);
}

const onlyFor = {
  internal: [annotation.subnet, annotation.haPorts],
  public: [
    annotation.resourceGroup,
    annotation.ipName,
    annotation.ipv6Name,
    annotation.ipPrefix,
    annotation.ipv6Prefix,
    annotation.tags,
    annotation.ipTags,
    annotation.dnsLabel,
  ],
};

/** Settings that are sound in themselves, and that this Service makes no use of. */
function withoutEffect({ service, settings }: Reading, intent: Intent): Cause[] {
  const other = intent.side === "public" ? "internal" : "public";
  const isSet = (name: string): boolean => !/^(false)?$/i.test(annotationText(service, name)?.trim() ?? "");
  const warnings = onlyFor[other]
    .filter(isSet)
    .map((name) =>
      forbidden(fieldOf(name), `this is for ${other} Services, so it is ignored; see ${prefix}${annotation.internal}`),
    );
  if (
    settings.profile === "in-tree" &&
    service.spec.ipFamilies?.some((family) => family !== intent.families[0]?.family)
  ) {
    const message =
      "the in-tree profile serves only the family of spec.clusterIP; set the Cluster's profile to current";
    warnings.push(notSupported("spec.ipFamilies", message));
  }
  const { ranges = [], serviceTags = [] } = intent.access ?? {};
  for (const { family, loadBalancingRules } of intent.families) {
    if (ranges.length > 0 && serviceTags.length === 0 && !ranges.some((range) => cidrFamily(range) === family)) {
      warnings.push(
        invalid("spec.loadBalancerSourceRanges", `no range is ${family}, so no ${family} source is allowed in`),
      );
    }
    const [rule] = loadBalancingRules;
    if (isOn(service, annotation.haPorts) && rule?.properties.frontendPort === 0 && !rule.properties.probe) {
      warnings.push(
        invalid(
          fieldOf(annotation.haPorts),
          "no port gives a probe, so dead nodes get traffic too; put a TCP port first",
        ),
      );
    }
  }
  return warnings;
}

const specFields =
  `type ports selector clusterIP clusterIPs externalIPs externalName sessionAffinity sessionAffinityConfig
  loadBalancerIP loadBalancerSourceRanges loadBalancerClass externalTrafficPolicy internalTrafficPolicy ipFamilies
  ipFamilyPolicy healthCheckNodePort publishNotReadyAddresses allocateLoadBalancerNodePorts trafficDistribution`.split(
    /\s+/,
  );

const portFields = ["name", "protocol", "appProtocol", "port", "targetPort", "nodePort"];

function misspeltFields(object: JsonObject): Cause[] {
  const within = (path: (string | number)[], known: string[]): Cause[] => {
    const fields = valueAt(object, ...path);
    return Object.keys(isObject(fields) ? fields : {}).flatMap((name) => {
      const meant = known.includes(name) ? undefined : nearMiss(name, known);
      return meant
        ? [invalid(fieldPath([...path, name]), `unknown field, so it is ignored; did you mean "${meant}"?`)]
        : [];
    });
  };
  const ports = [valueAt(object, "spec", "ports")].find(Array.isArray) ?? [];
  return [
    ...within(["spec"], specFields),
    ...ports.flatMap((_, index) => within(["spec", "ports", index], portFields)),
  ];
}
