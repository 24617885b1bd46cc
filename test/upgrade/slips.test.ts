// The fixture holds what 0.1.0 made of slips that are now refused, or read another way. A later release cannot store
// them, so no scenario records it again.
import { fateOf } from "../support/reachability.ts";
import { readiness, startDeployment } from "./deployment.ts";
import { readFixtures } from "./fixtures.ts";
import { patienceMs } from "./steps.ts";

const [fixture] = readFixtures().filter(({ name }) => name === "0.1.0/slips");
const PREFIX = "service.beta.kubernetes.io/";
const pathOf = (name) => `/v1/clusters/shop/services/default/${name}`;
const annotated = (name) => `metadata.annotations[${PREFIX}${name}]`;
const addressesOf = ({ status }) => status.loadBalancer.ingress.map(({ ip }) => ip);

function manifestAt(path: string) {
  const { apiVersion, kind, metadata, spec } = structuredClone(fixture.answers[path]);
  const { name, namespace, uid, labels, annotations } = metadata;
  return { apiVersion, kind, metadata: { name, labels, annotations, ...(namespace && { namespace, uid }) }, spec };
}

function edited(name: string) {
  const manifest = manifestAt(pathOf(name));
  manifest.spec.sessionAffinity = "ClientIP";
  return manifest;
}

async function fateFromInternet(deployment, name: string) {
  const service = await deployment.call("GET", pathOf(name));
  const resources = deployment.azure.resources().filter(({ id }) => id.includes("/resourceGroups/shop/"));
  const packet = { from: "203.0.113.7", port: service.spec.ports[0].port, protocol: "Tcp" };
  return fateOf(resources, addressesOf(service)[0], packet);
}

const objectPaths = Object.keys(fixture.answers).filter((path) => fixture.answers[path].metadata);

test("the upgrade, a sweep and applying the same files again write nothing to Azure", async () => {
  const deployment = await startDeployment(fixture.saved);
  await deployment.call("POST", "/v1/resume");
  await deployment.run(patienceMs);
  const { results } = await deployment.apply(objectPaths.map(manifestAt));
  expect(results.filter(({ action }) => action !== "unchanged")).toEqual([]);
  await deployment.run(patienceMs);

  // The rows have now been saved in the current format, and a new host must still know them for legacy.
  const later = await startDeployment(await deployment.save());
  await later.call("POST", "/v1/resume");
  await later.run(patienceMs);
  expect([...deployment.azure.writes(), ...later.azure.writes()]).toEqual([]);
  expect(readiness(await later.objects())).toEqual(fixture.finished.readiness);
  expect(await fateFromInternet(later, "empty-annotation")).toBe("delivered");
});

test.each([
  [pathOf("misspelt-field"), "spec.loadBalancerSourceRange", /next edit must correct it/],
  [pathOf("misspelt-annotation"), annotated("azure-load-balancer-interal"), /next edit must correct it/],
  [pathOf("unclear-switch"), annotated("azure-deny-all-except-load-balancer-source-ranges"), /next edit must/],
  [pathOf("labelled"), "metadata.labels[trimtab/deletion]", /no effect as a label/],
  [pathOf("empty-annotation"), annotated("azure-allowed-ip-ranges"), /next edit closes it/],
  [pathOf("empty-field"), "spec.loadBalancerSourceRanges", /next edit closes it/],
  [pathOf("one-family"), "spec.ipFamilyPolicy", /next edit gives it both/],
  [pathOf("null-tag"), annotated("azure-pip-tags"), /reserves/],
  ["/v1/clusters/shop", "metadata.annotations[trimtab.io/deletion]", /did you mean "trimtab\/deletion"/],
  ["/v1/masterpools/masters", "spec.apiModel.properties.masterProfile.vmSize", /generation/],
])("%s has a warning of %s before anything has run", async (path, field, message) => {
  const deployment = await startDeployment(fixture.saved);
  const { status } = await deployment.call("GET", path);
  expect(status.warnings).toContainEqual(expect.objectContaining({ field, message: expect.stringMatching(message) }));
});

test("a new node list, new labels and a deletion policy are no edits", async () => {
  const deployment = await startDeployment(fixture.saved);
  const nodes = fixture.answers["/v1/clusters/shop"].spec.nodes.filter(({ name }) => name !== "node-2");
  await deployment.call("PUT", "/v1/clusters/shop/nodes", { nodes });
  const services = ["misspelt-field", "empty-field"].map((name) => manifestAt(pathOf(name)));
  for (const { metadata } of services) {
    metadata.labels = { team: "web" };
    metadata.annotations["trimtab/deletion"] = "protect";
  }
  await deployment.apply(services);
  await deployment.run(patienceMs);
  expect(deployment.azure.writes().filter((write) => !/backendAddressPools/i.test(JSON.stringify(write)))).toEqual([]);
  expect(readiness(await deployment.objects())).toEqual(fixture.finished.readiness);
});

test.each(["misspelt-field", "misspelt-annotation", "unclear-switch", "labelled"])(
  "the next edit of %s is refused, and it goes on serving",
  async (name) => {
    const deployment = await startDeployment(fixture.saved);
    expect((await deployment.http("PUT", pathOf(name), edited(name))).status).toBe(422);
    expect(await fateFromInternet(deployment, name)).toBe("delivered");
  },
);

test("the next edit closes a Service with an empty allow list, and gives both families, on the same addresses", async () => {
  const deployment = await startDeployment(fixture.saved);
  await deployment.apply(["empty-annotation", "empty-field", "one-family", "ipv6-only"].map(edited));
  await deployment.run(patienceMs);
  expect(readiness(await deployment.objects())).toEqual(fixture.finished.readiness);
  for (const name of ["empty-annotation", "empty-field"]) {
    expect(await fateFromInternet(deployment, name)).not.toBe("delivered");
  }
  for (const path of ["one-family", "ipv6-only"].map(pathOf)) {
    const service = await deployment.call("GET", path);
    expect(addressesOf(service)).toHaveLength(2);
    expect(addressesOf(service)).toContain(addressesOf(fixture.answers[path])[0]);
    expect(service.status.warnings).toBeUndefined();
  }
});
