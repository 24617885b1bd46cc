import { decide } from "../../../cli/bridge/decide.ts";
import { modeOf } from "../../../cli/bridge/mode.ts";
import { finalizer as ours, providerFinalizer as theirs } from "../../../cli/bridge/objects.ts";

const classed = { type: "LoadBalancer", loadBalancerClass: "trimtab/azure", ports: [{ port: 80 }] };
const classless = { type: "LoadBalancer", ports: [{ port: 80 }] };
const names = { name: "web", namespace: "shop", uid: "u1", resourceVersion: "7" };
const ip = "203.0.113.1";
const going = { deletionTimestamp: "2026-01-01T00:00:00Z" };
const loadBalancer = (address) => (address ? { ingress: [{ ip: address }] } : {});

const live = ({ spec = classed, address = undefined, ...metadata } = {}) => ({
  metadata: { ...names, ...metadata },
  spec,
  status: { loadBalancer: loadBalancer(address) },
});

const stored = ({
  spec = classed,
  ready = "True",
  reason = "",
  address = ready === "True" && ip,
  ...metadata
} = {}) => ({
  metadata: {
    ...names,
    generation: 1,
    labels: { "trimtab/bridge": "here" },
    annotations: { "trimtab/cluster": "c" },
    ...metadata,
  },
  spec,
  status: {
    observedGeneration: 1,
    conditions: [{ type: "Ready", status: ready, reason, message: "" }],
    loadBalancer: loadBalancer(address),
  },
});

const decided = (service, object, mode = "held") =>
  decide({ cluster: "c", sender: "here", mode, services: service ? [service] : [], stored: object ? [object] : [] })[0];

const held = { finalizers: [ours], address: ip };
const providers = { spec: classless, finalizers: [theirs], address: ip };

// biome-ignore format: a table
test.each([
  ["holds a new Service before it sends it", live(), undefined, "held", { finalizers: [ours], verb: "apply" }],
  ["keeps other people's finalizers", live({ finalizers: ["x/y"] }), undefined, "held", { finalizers: ["x/y", ours], verb: "apply" }],
  ["writes the address back", live({ finalizers: [ours] }), stored(), "held", { ingress: [ip] }],
  ["is quiet at rest", live(held), stored(), "held", {}],
  ["is quiet when only an unrelated annotation changes", live({ ...held, annotations: { note: "x" } }), stored(), "held", {}],
  ["sends an edit", live({ ...held, spec: { ...classed, ports: [{ port: 81 }] } }), stored(), "held", { verb: "apply" }],
  ["sends again what was deleted only in Trimtab", live(held), stored(going), "held", { verb: "apply" }],
  ["leaves classless Services to the provider", live(providers), undefined, "held", {}],
  ["leaves other classes alone", live({ spec: { ...classed, loadBalancerClass: "x/y" } }), undefined, "all", {}],
  ["adopts a classless Service when told to", live(providers), undefined, "all", { finalizers: [theirs, ours], verb: "adopt" }],
  ["drops the provider's finalizer once adopted", live({ ...providers, finalizers: [theirs, ours] }), stored({ spec: classless }), "all", { finalizers: [ours] }],
  ["keeps the address and that finalizer if adoption is refused", live({ ...providers, finalizers: [theirs, ours] }), stored({ spec: classless, ready: "False" }), "all", { warns: true }],
  ["goes on serving what it holds if started without its flag", live({ ...held, spec: classless }), stored({ spec: classless }), "held", {}],
  ["adopts what was deleted in the cutover, so as to remove it", live({ ...providers, ...going }), undefined, "all", { verb: "adopt" }],
  ["lets a Service go that the provider never served", live({ ...providers, ...going, address: undefined }), undefined, "all", { finalizers: [] }],
  ["deletes in Trimtab first", live({ ...held, ...going }), stored(), "held", { verb: "delete" }],
  ["holds on until Azure is clean", live({ ...held, ...going }), stored({ ...going, ready: "Unknown" }), "held", {}],
  ["then lets go", live({ ...held, ...going }), undefined, "held", { finalizers: [] }],
  ["deletes a Service whose type changed", live({ ...held, spec: { type: "ClusterIP" } }), stored(), "held", { verb: "delete" }],
  ["deletes a Service that went to another class", live({ ...held, spec: { ...classed, loadBalancerClass: "x/y" } }), stored(), "held", { verb: "delete" }],
  ["deletes what vanished while it was away", undefined, stored(), "held", { verb: "delete" }],
  ["deletes a predecessor before it sends a namesake", live({ uid: "u2" }), stored(), "held", { verb: "delete" }],
  ["never deletes what it did not send", undefined, stored({ labels: {} }), "all", {}],
  ["never replaces what it did not send", live({ uid: "u2" }), stored({ labels: {} }), "held", { warns: true }],
  ["hands a classless Service back by orphaning it", live({ ...held, spec: classless }), stored({ spec: classless }), "class", { verb: "orphan" }],
  ["then swaps the finalizers back", live({ ...held, spec: classless }), undefined, "class", { finalizers: [theirs] }],
  ["deletes nothing in an ejection", undefined, stored(), "none", { verb: "orphan" }],
  ["leaves no finalizer after one", live(held), undefined, "none", { finalizers: [] }],
])("%s", (_promise, service, object, mode, want) => {
  const { finalizers, ingress, request, notices } = decided(service, object, mode);
  const warns = notices.some(({ type }) => type === "Warning") || undefined;
  expect({ finalizers, ingress, verb: request?.verb, warns }).toEqual(want);
});

test("does nothing for a Cluster that another Kubernetes cluster feeds", () => {
  expect(() => decided(undefined, stored({ labels: { "trimtab/bridge": "there" } }))).toThrow(
    "another Kubernetes cluster",
  );
});

test("sends Azure's annotations, misspelt ones too, and no others", () => {
  const relevant = {
    "service.beta.kubernetes.io/port_80_no_lb_rule": "true",
    "services.kubernetes.io/azure-pip-name": "a",
    "timtab/deletion": "protect",
  };
  const { request } = decided(live({ annotations: { ...relevant, "example.com/password": "secret" } }), undefined);
  expect(request.object.metadata.annotations).toEqual({ ...relevant, "trimtab/cluster": "c" });
});

test("an edit lands after the cluster was restored from a backup", () => {
  const { request } = decided(live({ ...held, spec: { ...classed, ports: [] } }), stored({ resourceVersion: "900" }));
  expect(request.object.metadata).toMatchObject({ uid: "u1", resourceVersion: undefined });
});

test.each([
  [undefined, false, "held"],
  [undefined, true, "all"],
  [{ data: { cluster: "c", serve: "class" } }, true, "class"],
  [{ data: { cluster: "another", serve: "none" } }, false, "held"],
])("the ConfigMap %j and --classless=%s mean %s", (map, flag, mode) => {
  expect(modeOf(map, { cluster: "c", classless: flag })).toBe(mode);
});

test("a mistyped mode is refused, and not guessed at", () => {
  expect(() => modeOf({ data: { serve: "al" } }, { cluster: "c" })).toThrow("use one of: all, class, none");
});
