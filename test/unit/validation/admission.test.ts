import { admittedKinds } from "../../../functions/admitted-kinds.ts";
import { admit } from "../../../shared/admission/webhook.ts";
import { aCluster, aReview, aService, aShuffleService, aTemplate, azureAnnotation } from "../../support/validation.ts";

function call(body, settings = {}, headers = {}) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return admit(
    new Request("http://127.0.0.1/", { method: "POST", body: text, headers }),
    settings,
    () => {},
    admittedKinds,
  );
}

const responseTo = async (review, settings = {}) => (await call(review, settings)).jsonBody.response;

async function outcomeOf(review, settings) {
  const { allowed, warnings } = await responseTo(review, settings);
  return allowed ? (warnings ? "warned" : "allowed") : "refused";
}

const badTimeout = { [azureAnnotation("load-balancer-tcp-idle-timeout")]: "999" };
const bad = aService(badTimeout);
const classless = aService(badTimeout, { loadBalancerClass: undefined });
const upgrading = { ...aShuffleService(), status: { phase: "Upgrading" } };
const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const held = withMetadata(upgrading, { finalizers: ["a", "b"], resourceVersion: "1" });
const released = withMetadata(upgrading, { finalizers: ["b"], managedFields: [{}] });
const kata = aReview(aShuffleService({ runtimeClassName: "kata" }));
const strict = { TRIMTAB_ADMISSION_STRICT: "true" };

test.each([
  ["a sound Service", aReview(aService()), {}, "allowed"],
  ["a bad Service of Trimtab's class", aReview(bad), {}, "refused"],
  ["a bad classless Service", aReview(classless), {}, "warned"],
  ["a bad classless Service, when strict", aReview(classless), strict, "warned"],
  [
    "a bad classless Service that Trimtab serves",
    aReview(classless),
    { TRIMTAB_ADMISSION_CLASSLESS: "true" },
    "refused",
  ],
  ["a Service of a misspelt class", aReview(aService({}, { loadBalancerClass: "trimtab/azrue" })), {}, "warned"],
  ["a Service of another class", aReview(aService(badTimeout, { loadBalancerClass: "example.com/lb" })), {}, "allowed"],
  ["a ClusterIP Service", aReview(aService(badTimeout, { type: "ClusterIP" })), {}, "allowed"],
  [
    "new labels on a bad Service",
    aReview(withMetadata(bad, { labels: { a: "b" } }), { oldObject: bad }),
    {},
    "allowed",
  ],
  ["a bad annotation added to a Service", aReview(bad, { oldObject: aService() }), {}, "refused"],
  ["a deletion", aReview(null, { operation: "DELETE", oldObject: upgrading }), {}, "allowed"],
  ["a status write", aReview(upgrading, { oldObject: upgrading, subResource: "status" }), {}, "allowed"],
  ["another kind", aReview(aCluster({ location: 1 })), {}, "allowed"],
  ["an update during an upgrade", aReview(upgrading, { oldObject: upgrading }), {}, "refused"],
  [
    "the same, with the setting",
    aReview(upgrading, { oldObject: upgrading }),
    { TRIMTAB_IGNORE_UPGRADING: "true" },
    "allowed",
  ],
  ["a finalizer removed", aReview(released, { oldObject: held }), {}, "allowed"],
  ["a finalizer added", aReview(held, { oldObject: released }), {}, "refused"],
  [
    "a finalizer removed with a label added",
    aReview(withMetadata(released, { labels: { a: "b" } }), { oldObject: held }),
    {},
    "refused",
  ],
  ["a RuntimeClass with no list", kata, {}, "warned"],
  ["a RuntimeClass with no list, when strict", kata, strict, "refused"],
  ["a listed RuntimeClass", kata, { TRIMTAB_RUNTIME_CLASSES: "gvisor, kata" }, "allowed"],
  ["a RuntimeClass where none exists", kata, { TRIMTAB_RUNTIME_CLASSES: "," }, "refused"],
  [
    "a null object",
    aReview(null, { kind: { group: "uniffle.apache.org", version: "v1alpha1", kind: "RemoteShuffleService" } }),
    {},
    "refused",
  ],
])("%s", async (_name, review, settings, outcome) => {
  expect(await outcomeOf(review, settings)).toBe(outcome);
});

test("a refusal is a 200 that echoes the uid, with both causes and a message", async () => {
  const field = "spec.template.spec.networkSpec.apiServerLB.sku";
  const message = '"Basic" is not supported; use Standard';
  const causes = [{ field, reason: "FieldValueNotSupported", message }];
  const status = {
    status: "Failure",
    code: 422,
    reason: "Invalid",
    message: `AzureClusterTemplate "shop" is invalid: ${field}: ${message}`,
    details: { group: "infrastructure.cluster.x-k8s.io", kind: "AzureClusterTemplate", name: "shop", causes },
  };
  expect(await call(aReview(aTemplate({ apiServerLB: { sku: "Basic" } })))).toEqual({
    status: 200,
    jsonBody: {
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: "review-1", allowed: false, status },
    },
  });
});

test("warnings are single lines that fit the API server's 4 KB, and say how many were left out", async () => {
  const names = Array.from({ length: 200 }, (_, index) => [azureAnnotation(`odd\n\u001b${index}`), "x"]);
  const { warnings } = await responseTo(aReview(aService(Object.fromEntries(names))));
  expect(warnings.join("")).not.toMatch(/\p{Cc}/u);
  expect(Buffer.byteLength(warnings.join(""))).toBeLessThan(4096);
  expect(warnings.at(-1)).toContain(`and ${201 - warnings.length} more`);
});

test("a refusal lists a hundred causes, and counts the rest", async () => {
  const { status } = await responseTo(
    aReview(aTemplate({ vnet: { cidrBlocks: ["10.0.0.0/8", ...Array(150).fill("x")] } })),
  );
  expect(status.details.causes).toHaveLength(101);
  expect(status.message).toContain("and 50 more");
});

test.each([
  ["text that is not JSON", "{", 400],
  ["a bare object", aService(), 400],
  ["a review with no uid", aReview(aService(), { uid: undefined }), 400],
  ["more than 7 MiB", " ".repeat(7 * 1024 * 1024 + 1), 413],
])("fails the call for %s", async (_name, body, status) => {
  expect(await call(body)).toMatchObject({ status, jsonBody: { error: { message: expect.any(String) } } });
});

test("refuses an update nested without end", async () => {
  const review = JSON.stringify(aReview(aService({}, { extra: "DEEP" }), { oldObject: aService() }));
  expect(await outcomeOf(review.replace('"DEEP"', "[".repeat(50_000) + "]".repeat(50_000)), {})).toBe("refused");
});

const reference = "@Microsoft.KeyVault(VaultName=v;SecretName=s)";

test.each([
  ["old,new", "Bearer new", 200],
  ["old,new", "bearer old", 200],
  ["old,new", "Bearer other", 401],
  ["old,new", "", 401],
  [",", "", 401],
  [reference, `Bearer ${reference}`, 401],
])("with the tokens %j, the header %j gets %d", async (tokens, authorization, status) => {
  const answer = await call(aReview(aService()), { TRIMTAB_ADMISSION_TOKENS: tokens }, { authorization });
  expect(answer.status).toBe(status);
});
