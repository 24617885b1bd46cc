// 0.1.0 stored azure-pls-* annotations and ignored them. No fixture has any, so they are added to its rows here.
import { gunzipSync, gzipSync } from "node:zlib";
import { readiness, startDeployment } from "./deployment.ts";
import { readFixtures } from "./fixtures.ts";
import { patienceMs } from "./steps.ts";

const [fixture] = readFixtures().filter(({ name }) => name === "0.1.0/services");
const PLS = "service.beta.kubernetes.io/azure-pls-";

function withAnnotations(row, annotations) {
  if (!row.key.includes("~Service~") || !row.fields.part0) return row;
  const record = JSON.parse(gunzipSync(Buffer.from(row.fields.part0.base64, "base64")).toString(), (_, value) => {
    if (value?.kind === "Service" && value.metadata) {
      value.metadata.annotations = { ...value.metadata.annotations, ...annotations };
    }
    return value;
  });
  return { ...row, fields: { ...row.fields, part0: { base64: gzipSync(JSON.stringify(record)).toString("base64") } } };
}

test.each([
  ["sound", { [`${PLS}create`]: "true", [`${PLS}visibility`]: "*" }],
  ["faulty", { [`${PLS}create`]: "true", [`${PLS}ip-configuration-ip-address-count`]: "9", [`${PLS}visiblity`]: "*" }],
])("Services with %s annotations cost no write, and their warning names the setting", async (_, annotations) => {
  const rows = fixture.saved.rows.map((row) => withAnnotations(row, annotations));
  const deployment = await startDeployment({ ...fixture.saved, rows });
  await deployment.call("POST", "/v1/resume");
  await deployment.run(patienceMs);
  const objects = await deployment.objects();
  expect([deployment.azure.writes(), readiness(objects)]).toEqual([[], fixture.finished.readiness]);
  const { warnings } = objects["/v1/clusters/shop/services/default/no-uid"].status;
  expect(JSON.stringify(warnings)).toContain("loadBalancerBackendPoolConfigurationType");
});
