// The requests of the 0.1.0 bridge, and the parts of each answer that it reads. Clusters upgrade their bridges later
// than the host, so nothing here may be changed to suit a new host.
import { randomUUID } from "node:crypto";
import { networkId } from "../../support/arm.ts";
import { bridgeId, list } from "../../support/bridged.ts";
import { clusterNamed } from "../../support/objects.ts";
import { localRoles, startTestStack, type TestStack, until } from "../../support/stack.ts";

let stack: TestStack;
let token: string;
const sender = randomUUID();

const call = (method, path, body?) => stack.api(method, path, body, { token });

/** A Service as kube-apiserver 1.34 fills it in, with the bridge's label and annotation. */
const sent = (name, nodePort, spec = {}, annotations = {}) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: {
    name,
    namespace: "default",
    uid: randomUUID(),
    resourceVersion: "207",
    labels: { "trimtab/bridge": sender },
    annotations: { "trimtab/cluster": "shop", ...annotations },
  },
  spec: {
    allocateLoadBalancerNodePorts: true,
    clusterIP: "10.96.8.159",
    clusterIPs: ["10.96.8.159"],
    externalTrafficPolicy: "Cluster",
    internalTrafficPolicy: "Cluster",
    ipFamilies: ["IPv4"],
    ipFamilyPolicy: "SingleStack",
    loadBalancerClass: "trimtab/azure",
    ports: [{ nodePort, port: 80, protocol: "TCP", targetPort: 80 }],
    sessionAffinity: "None",
    type: "LoadBalancer",
    ...spec,
  },
});

function withdrawn({ metadata: { name, namespace, uid } }) {
  return { apiVersion: "v1", kind: "Service", metadata: { name, namespace, uid, resourceVersion: "244" }, spec: {} };
}

/** The bridge takes any status but a 2xx for a failure of the whole batch. */
async function post(verb, objects, flags = "") {
  const { status, body } = await call("POST", `/v1/${verb}?cluster=shop&partial=true${flags}`, list(objects));
  expect(status).toBe(202);
  return body.results;
}

async function stored({ metadata }) {
  const { body } = await call("GET", "/v1/clusters/shop/services");
  return body.value.find((object) => object.metadata.uid === metadata.uid);
}

const whenReady = (service) =>
  until(async () => {
    const object = await stored(service);
    const { conditions, observedGeneration, reconciling } = object.status;
    const isReady = conditions.some(({ type, status }) => type === "Ready" && status === "True");
    return isReady && observedGeneration === object.metadata.generation && !reconciling && object;
  });
const whenGone = (service) => until(async () => !(await stored(service)));
const publicIps = async () =>
  (await stack.arm.list(networkId("shop", "publicIPAddresses"))).map(({ properties }) => properties.ipAddress);

beforeAll(async () => {
  stack = await startTestStack({
    masters: false,
    settings: { TRIMTAB_ROLES: `${localRoles},${bridgeId}=bridge:shop` },
  });
  token = await stack.mintToken({ oid: bridgeId });
  await stack.arm.seedNetwork("shop");
  await stack.applyAndWait(clusterNamed("shop"));
});

afterAll(() => stack.stop());

test("it sends nodes by name and address, and reads the same list back", async () => {
  const [path, nodes] = ["/v1/clusters/shop/nodes", [{ name: "node-0", address: "10.1.0.4" }]];
  expect((await call("GET", path)).body.bridged).toBe(false);
  expect((await call("PUT", path, { nodes })).status).toBe(202);
  const { body } = await call("GET", path);
  expect([body.bridged, body.nodes]).toEqual([true, nodes]);
});

test.each([
  ["a plain Service", sent("plain", 31880), ""],
  ["a classless Service that it adopts", sent("classless", 31881, { loadBalancerClass: undefined }), "&adopt=true"],
  ["a Service with a warning", sent("warned", 31882, {}, { "service.beta.kubernetes.io/azure-novel": "1" }), ""],
])("%s is listed exactly as it was sent, or the bridge would send it for ever", async (_, service, flags) => {
  expect(await post("apply", [service], flags)).toMatchObject([
    { allowed: true, action: "created", generation: 1, causes: [], warnings: expect.any(Array) },
  ]);
  const { metadata, spec, status } = await whenReady(service);
  const { labels, annotations, resourceVersion } = service.metadata;
  expect([spec, metadata.labels, metadata.annotations]).toEqual([service.spec, labels, annotations]);
  expect(metadata.resourceVersion).toBe(resourceVersion);
  expect(await publicIps()).toContain(status.loadBalancer.ingress[0].ip);
});

test("a refused Service gets its causes in its place in the batch, and holds up no other", async () => {
  const slip = sent("slip", 31883, {}, { "service.beta.kubernetes.io/azure-load-balancer-interal": "true" });
  const fine = sent("fine", 31884);
  expect(await post("apply", [slip, fine])).toMatchObject([
    { allowed: false, causes: [{ field: expect.stringContaining("interal"), message: expect.any(String) }] },
    { allowed: true },
  ]);
  await whenReady(fine);
});

test.each([
  ["deletes", "", false],
  ["orphans", "&orphan=true", true],
])("it %s a Service by uid, with an empty spec and without force", async (name, flags, keepsAddress) => {
  const service = sent(name, 31885 + Number(keepsAddress));
  await post("apply", [service]);
  const [{ ip }] = (await whenReady(service)).status.loadBalancer.ingress;
  expect(await post("delete", [withdrawn(service)], flags)).toMatchObject([
    { allowed: true, action: "deleting", warnings: [] },
  ]);
  await whenGone(service);
  expect((await publicIps()).includes(ip)).toBe(keepsAddress);
});

test("it lifts the protection of a Service that hangs in deletion, and then deletes it", async () => {
  const service = sent("precious", 31887, {}, { "trimtab/deletion": "protect" });
  await post("apply", [service]);
  await whenReady(service);
  expect(await post("delete", [withdrawn(service)])).toMatchObject([{ allowed: false }]);
  const metadata = { ...service.metadata, resourceVersion: "230", annotations: { "trimtab/cluster": "shop" } };
  expect(await post("apply", [{ ...service, metadata }])).toMatchObject([{ allowed: true }]);
  expect(await post("delete", [withdrawn(service)])).toMatchObject([{ allowed: true }]);
  await whenGone(service);
});
