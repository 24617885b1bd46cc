import { checkBoots } from "../../../infra/local/arm/compute/machine-boot.ts";
import { InvalidInput, masterTemplate, validate } from "../../../shared/index.ts";
import { masterPool } from "../../../shared/kinds/master-pool/index.ts";
import { asLegacy } from "../../../shared/model/legacy.ts";
import { aModel, aPool } from "../../support/masters.ts";

const skus = { "ubuntu-24.04": "server", "ubuntu-24.04-gen1": "server-gen1", "ubuntu-24.04-arm64": "server-arm64" };
const sized = (size, rest = {}) => ({ master: { vmSize: `Standard_${size}`, ...rest } });
const skuOf = (pool) => masterPool.render(pool, {}).resolved.image.sku;
const fieldsOf = (causes) => causes.map(({ field }) => field.split(".").pop());

/** The sizes, and the SKUs that they boot. The first is the default. */
const table = [
  ["A1 A2_v2 A4m_v2 D2 D2_v2 D11_v2_Promo D4_v3 d4_V3 E8_v3 E64i_v3 F4 G2 H16mr NC6 NV6", ["server-gen1"]],
  [
    "B2ms B2s_v2 DS2 DS2_v2 DS12-2_v2 D2s_v3 D4_v4 D4a_v4 D4_v5 D4ads_v5 E8-4ds_v5 F4s F4s_v2 L8s_v3 M8ms NC6s_v3 NC4as_T4_v3",
    ["server", "server-gen1"],
  ],
  [
    "D4s_v6 D4als_v6 E4ds_v6 F4as_v6 D4as_v7 DC2s_v2 DC4as_v5 EC4as_v5 FX4mds M208ms_v2 NC24ads_A100_v4 ND40rs_v2",
    ["server"],
  ],
  ["D4ps_v5 D4plds_v6 E4pds_v5 B2pts_v2", ["server-arm64"]],
].flatMap(([sizes, bootable]) => sizes.split(" ").map((size) => [size, bootable]));

function simulatorBoots(size, sku) {
  const imageReference = { publisher: "Canonical", offer: "ubuntu-24_04-lts", sku };
  const properties = { hardwareProfile: { vmSize: `Standard_${size}` }, storageProfile: { imageReference } };
  try {
    checkBoots({ body: { properties } });
    return true;
  } catch {
    return false;
  }
}

test.each(table)("%s boots %j, by the checks and by the simulator", (size, bootable) => {
  expect(validate(aPool(sized(size)), { applying: true })).toEqual({ allowed: true, causes: [], warnings: [] });
  expect([skuOf(aPool(sized(size))), masterTemplate(aModel(sized(size))).resolved.image.sku]).toEqual([
    bootable[0],
    bootable[0],
  ]);
  for (const [distro, sku] of Object.entries(skus)) {
    const { causes } = validate(aModel(sized(size, { distro })));
    expect([sku, fieldsOf(causes), simulatorBoots(size, sku)]).toEqual(
      bootable.includes(sku) ? [sku, [], true] : [sku, ["distro"], false],
    );
  }
});

test("a pair that cannot boot has no template, and the message names an image that can", () => {
  const model = aModel(sized("D4s_v6", { distro: "ubuntu-22.04" }));
  expect(() => masterTemplate(model)).toThrow(InvalidInput);
  expect(validate(model).causes[0].message).toMatch(/generation 1.*remove this field to get ubuntu-24.04,/);
});

test.each(["Q4s_v9", "ND128isr_NDR_GB200_v6"])("the unknown size %s gets a warning, with any distro", (size) => {
  for (const distro of [undefined, ...Object.keys(skus)]) {
    const { allowed, warnings } = validate(aPool(sized(size, { distro })), { applying: true });
    expect([allowed, fieldsOf(warnings)]).toEqual([true, ["vmSize"]]);
  }
});

test("a legacy pool keeps the generation 2 image, and is told why that cannot boot", () => {
  const pool = asLegacy(aPool(sized("D4_v3")));
  expect(skuOf(pool)).toBe("server");
  expect(masterPool.check(pool, {}).causes[0].message).toMatch(/cannot boot.*set distro to ubuntu-24.04-gen1/);
  expect(masterPool.stored.prepare(aPool(sized("D4_v3")), pool).metadata.annotations).toBeUndefined();
});

const own = { imageReference: { name: "masters", resourceGroup: "images" } };

test.each([
  ["D4s_v5 D8s_v5", {}, "server"],
  ["D4_v3 D4s_v3", {}, "server-gen1"],
  ["D4_v3 D4s_v3 D8s_v5 D4_v3", {}, "server-gen1"],
  ["D4s_v5 D4_v3", {}, "refused"],
  ["D4s_v5 D4ps_v5", {}, "refused"],
  ["D4ps_v5 D4s_v5", {}, "refused"],
  ["D4_v3 D4s_v3 D4s_v6", {}, "refused"],
  ["D4s_v5 D4ps_v5", own, "refused"],
  ["D4s_v5 D4_v3", own, undefined],
])("going through the sizes %s with %j ends with %s", (sizes, rest, outcome) => {
  let [stored, causes] = [undefined, []];
  for (const size of sizes.split(" ")) {
    expect(causes).toEqual([]);
    const pool = aPool(sized(size, rest));
    causes = validate(pool, { oldObject: stored, applying: true }).causes;
    stored = masterPool.stored.prepare(pool, stored);
  }
  expect(fieldsOf(causes)).toEqual(outcome === "refused" ? ["vmSize"] : []);
  if (outcome !== "refused") expect([skuOf(stored), validate(stored).allowed]).toEqual([outcome, true]);
});

test("an edit may change the size and the image together", () => {
  const pool = aPool(sized("D4ps_v5", { distro: "ubuntu-24.04-arm64" }));
  expect(validate(pool, { oldObject: aPool() }).causes).toEqual([]);
  expect(validate(aPool(), { oldObject: pool }).causes).toEqual([]);
});
