// What to do next about each Service. It follows from the two lists alone, so a restart or a second replica changes
// nothing, and any step may be repeated.

import { loadBalancerClass } from "../../shared/kinds/cluster/service/check.ts";
import { quoted } from "../../shared/model/cause.ts";
import { unique } from "../../shared/model/collections.ts";
import type { StoredObject } from "../../shared/model/contract.ts";
import { sameJson } from "../../shared/model/json.ts";
import { annotationOf, clusterAnnotation, deletionAnnotation, type Manifest } from "../../shared/model/manifest.ts";
import { fullName } from "../names.ts";
import { conditionOf, isCurrent } from "../summary.ts";
import { Failure } from "../verb.ts";
import { failure, type Notice, noticesOf } from "./events.ts";
import type { Mode } from "./mode.ts";
import {
  finalizer,
  holds,
  ingressOf,
  isClassless,
  type KubeService,
  manifestOf,
  type Pairing,
  providerFinalizer,
  senderLabel,
} from "./objects.ts";

/** `generation` is that of the stored object: a refusal holds only while that stays the same. */
export type Request = { verb: "apply" | "adopt" | "delete" | "orphan"; object: Manifest; generation?: number };

export type Decision = {
  /** `namespace/name` */
  name: string;
  service?: KubeService;
  /** The Service's new finalizers. They are written first, and `request` is sent only if that worked. */
  finalizers?: string[];
  ingress?: string[];
  request?: Request;
  notices: Notice[];
  /** Trimtab is at work on it, so look again soon. */
  pending?: boolean;
};

export type Situation = Pairing & { mode: Mode; services: KubeService[]; stored: StoredObject[] };

type Step = Partial<Decision>;

export function decide(situation: Situation): Decision[] {
  checkSender(situation);
  const services = new Map(situation.services.map((service) => [fullName(service.metadata), service]));
  const stored = new Map(situation.stored.map((object) => [fullName(object.metadata), object]));
  return unique([...services.keys(), ...stored.keys()]).map((name) => {
    const service = services.get(name);
    return { name, service, notices: [], ...stepFor(service, stored.get(name), situation) };
  });
}

export function senderOf({ metadata }: StoredObject): string | undefined {
  return metadata.labels?.[senderLabel];
}

/** With the wrong kubeconfig, every Service would look deleted and every node replaced. */
export function checkSender({ stored, cluster, sender }: Pairing & { stored: StoredObject[] }): void {
  const other = stored.find((object) => (senderOf(object) ?? sender) !== sender);
  if (!other) return;
  throw new Failure(
    `the Service ${fullName(other.metadata)} of the Cluster ${cluster} came from another Kubernetes cluster, so nothing is done; check the kubeconfig and --cluster, or remove that cluster's Services with trimtab delete`,
  );
}

function stepFor(service: KubeService | undefined, stored: StoredObject | undefined, situation: Situation): Step {
  const sent = stored && senderOf(stored) ? stored : undefined;
  const isEjecting = situation.mode === "none";
  if (sent && sent.metadata.uid !== service?.metadata.uid) return withdraw(sent, isEjecting ? "orphan" : "delete");
  if (!service) return {};

  const isHeld = sent !== undefined || holds(service, finalizer);
  if (isServed(service, isHeld, situation.mode) && (!isGoing(service) || awaitsAdoption(service))) {
    return serve(service, stored, situation);
  }
  if (!isHeld) return isGoing(service) && isServed(service, false, situation.mode) ? release(service) : {};
  const staysInAzure = isEjecting || (isClassless(service) && !isGoing(service));
  if (staysInAzure) return sent ? withdraw(sent, "orphan", service) : handBack(service, situation.mode);
  return sent ? remove(service, sent, situation) : release(service);
}

function isServed(service: KubeService, isHeld: boolean, mode: Mode): boolean {
  if (mode === "none" || service.spec.type !== "LoadBalancer") return false;
  if (!isClassless(service)) return service.spec.loadBalancerClass === loadBalancerClass;
  return mode === "all" || (mode === "held" && isHeld);
}

function isGoing({ metadata }: KubeService): boolean {
  return Boolean(metadata.deletionTimestamp);
}

/** Deleted during the cutover: what the provider made for it has to be adopted before it can be removed. */
function awaitsAdoption(service: KubeService): boolean {
  return holds(service, providerFinalizer) && ingressOf(service).length > 0;
}

function serve(service: KubeService, stored: StoredObject | undefined, situation: Situation): Step {
  const obstacle = obstacleTo(service, stored, situation);
  if (obstacle) return { notices: [failure(obstacle)] };
  const ready = stored && isCurrent(stored) ? conditionOf(stored, "Ready") : undefined;
  const mayAdopt = ready?.status !== "True" && (isClassless(service) || situation.mode === "all");
  const object = manifestOf(service, situation);
  // Kubernetes lets no finalizer be added to what is being deleted.
  const ours = isGoing(service) ? [] : [finalizer];
  if (!stored || !isStoredAs(object, stored) || (mayAdopt && ready?.reason === "NotAdopted")) {
    const request = { verb: mayAdopt ? "adopt" : "apply", object: sendable(object, stored) } as const;
    // An edit that is refused must not keep the address of the last good version from being shown.
    return { ...withFinalizers(service, ours, []), ...newIngress(service, stored), request };
  }
  return {
    ...withFinalizers(service, ours, ready?.status === "True" ? [providerFinalizer] : []),
    ...newIngress(service, stored),
    notices: noticesOf(stored),
    pending: !isStopped(stored) && (ready?.status !== "True" || stored.status.reconciling),
  };
}

function obstacleTo(service: KubeService, stored: StoredObject | undefined, { cluster }: Pairing): string | undefined {
  const named = annotationOf(service, clusterAnnotation) ?? cluster;
  if (named !== cluster) {
    return `the annotation ${clusterAnnotation} says ${quoted(named)}, but this cluster is ${quoted(cluster)}; remove it`;
  }
  if (!stored || stored.metadata.uid === service.metadata.uid) return undefined;
  return "Trimtab has a Service of this name that the bridge did not send; remove that with trimtab delete, or replace it: kubectl get service NAME -o yaml | trimtab apply -f -";
}

function isStoredAs(object: Manifest, stored: StoredObject): boolean {
  const essence = ({ spec, metadata }: Manifest): unknown => [spec, metadata.labels, metadata.annotations];
  return !stored.metadata.deletionTimestamp && sameJson(essence(object), essence(stored));
}

/** The store is read before the cluster, so a lower version means that the cluster was restored from a backup. */
function sendable(object: Manifest, stored: StoredObject | undefined): Manifest {
  const wentBack = Number(object.metadata.resourceVersion) < Number(stored?.metadata.resourceVersion);
  return wentBack ? { ...object, metadata: { ...object.metadata, resourceVersion: undefined } } : object;
}

/** An address is never taken out of the status for want of a new one: it may be the provider's, and in use. */
function newIngress(service: KubeService, stored: StoredObject | undefined): Step {
  const ingress = stored ? ingressOf(stored) : [];
  return ingress.length === 0 || sameJson(ingress.toSorted(), ingressOf(service).sort()) ? {} : { ingress };
}

/** It waits for a person. */
function isStopped(stored: StoredObject): boolean {
  const isBlocked = isCurrent(stored) && conditionOf(stored, "Ready")?.status === "False";
  return isBlocked || conditionOf(stored, "Suspended")?.status === "True";
}

function remove(service: KubeService, sent: StoredObject, pairing: Pairing): Step {
  // Lifting `protect` from a Service that hangs in deletion has to reach Trimtab first.
  const hasNewPolicy = annotationOf(service, deletionAnnotation) !== annotationOf(sent, deletionAnnotation);
  if (!hasNewPolicy || sent.metadata.deletionTimestamp) return withdraw(sent, "delete", service);
  const { metadata } = manifestOf(service, pairing);
  const { [deletionAnnotation]: _, ...others } = sent.metadata.annotations ?? {};
  const policy = annotationOf(service, deletionAnnotation);
  const annotations = policy === undefined ? others : { ...others, [deletionAnnotation]: policy };
  const object = { apiVersion: "v1", kind: "Service", metadata: { ...metadata, annotations }, spec: sent.spec };
  return { request: { verb: "apply", object: sendable(object, sent) } };
}

function withdraw(sent: StoredObject, verb: "delete" | "orphan", service?: KubeService): Step {
  if (sent.metadata.deletionTimestamp) return { notices: service ? noticesOf(sent) : [], pending: !isStopped(sent) };
  const { name, namespace, uid, resourceVersion } = service?.metadata ?? sent.metadata;
  const metadata = { name, namespace, uid, resourceVersion };
  const object = { apiVersion: "v1", kind: "Service", metadata, spec: {} };
  return { request: { verb, object, generation: sent.metadata.generation } };
}

/** Trimtab has nothing of it any more. */
function release(service: KubeService): Step {
  // What the provider still has to clean up is still the provider's to let go of.
  const step = withFinalizers(service, [], awaitsAdoption(service) ? [finalizer] : [finalizer, providerFinalizer]);
  const notice: Notice = { type: "Normal", reason: "DeletedLoadBalancer", message: "Trimtab has let go of it" };
  return { ...step, notices: step.finalizers ? [notice] : [] };
}

/** The provider's finalizer keeps a Service that is deleted before the provider is back from leaking its address. */
function handBack(service: KubeService, mode: Mode): Step {
  return withFinalizers(service, mode === "class" && isClassless(service) ? [providerFinalizer] : [], [finalizer]);
}

function withFinalizers({ metadata }: KubeService, added: string[], removed: string[]): Step {
  const before = metadata.finalizers ?? [];
  const finalizers = unique([...before, ...added]).filter((name) => !removed.includes(name));
  return sameJson(before, finalizers) ? {} : { finalizers };
}
