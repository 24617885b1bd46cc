import { validate } from "../../../shared/index.ts";
import { withDefaults } from "../../../shared/kinds/cluster-template/defaults.ts";
import { aTemplate, bothRoles, readVectors } from "../../support/validation.ts";

const vectors = readVectors("cluster-templates");

const short = ({ field, reason }) =>
  `${field.replace(/^spec\.template\.spec\.(networkSpec\.)?/, "")} ${reason.replace("FieldValue", "")}`;

function pruned(value) {
  if (typeof value !== "object" || value === null) return value === "" ? undefined : (value ?? undefined);
  const entries = Object.entries(value).flatMap(([key, inner]) =>
    pruned(inner) === undefined ? [] : [[key, pruned(inner)]],
  );
  if (entries.length === 0) return undefined;
  return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
}

describe("CAPZ's answers", () => {
  test.each(vectors)("$name", ({ object, oldObject, expected, defaulted, quirks = [], schemaRefuses }) => {
    const verdict = validate(object, { oldObject });
    expect(verdict.allowed).toBe(expected.allowed);
    if (defaulted) expect(pruned(withDefaults(object.spec.template.spec))).toEqual(defaulted);
    if (schemaRefuses || quirks.some((quirk) => quirk !== "T1")) return;
    const wanted = expected.causes.map((cause) => short(cause).replace("securityGroup.securityGroup", "securityGroup"));
    expect(verdict.causes.map(short).sort()).toEqual(wanted.sort());
  });

  const named = (name) => vectors.find((vector) => vector.name === name);
  const rule = "securityGroup.securityRules";

  test.each([
    ["no-network-spec", ["subnets Required", "subnets Required"], /no subnet has the role control-plane/],
    ["control-plane-subnet-only", ["subnets Required"], /no subnet has the role node/],
    ["cluster-role-with-node", ["subnets Required"], /does not let the role cluster stand for it/],
    ["two-control-plane-subnets", ["subnets[1].role Duplicate"], /only one subnet may have the role control-plane/],
    ["subnet-range-malformed", ["subnets[1].cidrBlocks Invalid"], /not a range/],
    ["rule-priority-omitted", [`subnets[1].${rule}[1] Invalid`], /priority is required/],
    ["api-lb-idle-31", ["apiServerLB.idleTimeoutInMinutes Invalid"], /4 to 30/],
    ["update-location", ["location Invalid"], /immutable/],
    ["update-to-invalid-reports-only-immutability", ["apiServerLB.sku Invalid"], /new name/],
  ])("gives a better cause for %s", (name, causes, message) => {
    const verdict = validate(named(name).object, { oldObject: named(name).oldObject });
    expect(verdict.causes.map(short)).toEqual(causes);
    expect(verdict.causes[0].message).toMatch(message);
  });

  test.each([
    ["subnet-wider-than-vnet", ["subnets[1].cidrBlocks Invalid"]],
    ["node-lb-idle-31-ipv4", ["nodeOutboundLB.idleTimeoutInMinutes Invalid"]],
    ["second-vnet-range-prefix-leading-zero", ["vnet.cidrBlocks Invalid"]],
    [
      "ipv4-mapped-range-counts-as-ipv4",
      ["subnets[1].cidrBlocks Invalid", "nodeOutboundLB.idleTimeoutInMinutes Invalid"],
    ],
    ["rule-priority-repeated", [`subnets[0].${rule}[1].priority Duplicate`]],
    ["overlapping-subnets", ["subnets[1].cidrBlocks Invalid"]],
    ["vnet-host-bits-set", ["vnet.cidrBlocks Invalid"]],
    ["names-differ-only-by-case", ["subnets[1].name Duplicate"]],
    ["subnet-name-100-chars", ["subnets[1].name Invalid"]],
    ["dns-zone-single-label", ["privateDNSZoneName Invalid"]],
    ["dns-zone-loose-but-accepted", ["privateDNSZoneName Invalid"]],
    [
      "outbound-type-and-sku-overwritten",
      ["nodeOutboundLB", "controlPlaneOutboundLB"].flatMap((lb) => [
        `${lb}.type NotSupported`,
        `${lb}.sku NotSupported`,
      ]),
    ],
    [
      "unchecked-parts",
      [
        "vnet.peerings[1] Duplicate",
        "bastionSpec.azureBastion.subnet.name Invalid",
        `bastionSpec.azureBastion.subnet.${rule}[0] Invalid`,
        "bastionSpec.azureBastion.subnet.cidrBlocks Invalid",
        "subnets[0].serviceEndpoints[0].service Invalid",
        "subnets[0].serviceEndpoints[0].locations Required",
        `subnets[1].${rule}[0].destinationPorts Invalid`,
        `subnets[1].${rule}[0].source Invalid`,
      ],
    ],
  ])("warns of %s, and refuses it when strict", (name, warnings) => {
    expect(validate(named(name).object).warnings.map(short)).toEqual(warnings);
    expect(validate(named(name).object, { strict: true }).causes.map(short)).toEqual(warnings);
  });

  test.each([
    "minimal",
    "custom-address-space",
    "private-with-both-outbound-lbs",
    "dual-stack-public-gains-node-lb",
    "bastion-empty-object",
    "rule-direction-and-action-defaulted",
    "rule-sources-only",
  ])("has nothing to say of %s, even when strict", (name) => {
    expect(validate(named(name).object, { strict: true })).toEqual({ allowed: true, causes: [], warnings: [] });
  });
});

const withNode = (fields) => aTemplate({ subnets: [bothRoles[0], { ...bothRoles[1], ...fields }] });
const aRule = { name: "web", description: "web", protocol: "Tcp", priority: 100 };
const withRules = (...rules) =>
  withNode({ securityGroup: { securityRules: rules.map((rule) => ({ ...aRule, ...rule })) } });
const firstRule = "subnets[1].securityGroup.securityRules[0]";

test.each([
  ["a subnet with no role", aTemplate({ subnets: [...bothRoles, { name: "x" }] }), "subnets[2].role Required"],
  [
    "an unknown role",
    aTemplate({ subnets: [...bothRoles, { name: "x", role: "Node" }] }),
    "subnets[2].role NotSupported",
  ],
  ["an unknown protocol", withRules({ protocol: "TCP" }), `${firstRule}.protocol NotSupported`],
  ["an unknown action", withRules({ action: "Drop" }), `${firstRule}.action NotSupported`],
  ["a rule with no name", withRules({ name: null }), `${firstRule}.name Required`],
  [
    "two rules of one name",
    withRules({}, { priority: 101 }),
    "subnets[1].securityGroup.securityRules[1].name Duplicate",
  ],
  ["a nameless gateway", withNode({ natGateway: {} }), "subnets[1].natGateway.name Required"],
  ["a peering with no network", aTemplate({ vnet: { peerings: [{}] } }), "vnet.peerings[0].remoteVnetName Required"],
  [
    "an unknown kind of zone",
    aTemplate({}, { extendedLocation: { name: "x", type: "Edge" } }),
    "extendedLocation.type NotSupported",
  ],
  [
    "an unknown rate limit",
    aTemplate({}, { cloudProviderConfigOverrides: { rateLimits: [{ name: "fast" }] } }),
    "cloudProviderConfigOverrides.rateLimits[0].name NotSupported",
  ],
  ["a priority in quotes", withRules({ priority: "100" }), `${firstRule}.priority TypeInvalid`],
  [
    "a tag that is a number",
    aTemplate({}, { additionalTags: { constructor: 1 } }),
    "additionalTags.constructor TypeInvalid",
  ],
  ["a null subnet", aTemplate({ subnets: [null] }), "subnets[0] Required"],
])("refuses %s, as the CRD would", (_name, template, cause) => {
  expect(validate(template).causes.map(short)).toEqual([cause]);
});

test.each([
  ["a missing location", aTemplate({}, { location: undefined }), ["location Required"]],
  ["a missing description", withRules({ description: undefined }), [`${firstRule}.description Required`]],
  ["a misspelt field", withNode({ cidrBlock: ["10.1.0.0/16"] }), ["subnets[1].cidrBlock Invalid"]],
  [
    "the wrong kind of identity",
    aTemplate({}, { identityRef: { kind: "Secret", name: "x" } }),
    ["identityRef.kind NotSupported"],
  ],
  [
    "a field from a later CAPZ",
    aTemplate({ somethingNew: [1], additionalAPIServerLBPorts: [{ name: "a", port: 1 }] }),
    [],
  ],
  ["a private cluster that has CAPZ's address", aTemplate({ apiServerLB: { type: "Internal" } }), []],
  [
    "a private cluster that lacks CAPZ's address",
    aTemplate({
      apiServerLB: { type: "Internal" },
      subnets: [bothRoles[1], { ...bothRoles[0], cidrBlocks: ["10.0.0.0/26"] }],
    }),
    ["subnets[1].cidrBlocks Invalid"],
  ],
  ["one priority in each direction", withRules({}, { name: "out", direction: "Outbound" }), []],
])("allows %s", (_name, template, warnings) => {
  const verdict = validate(template);
  expect([verdict.causes, verdict.warnings.map(short)]).toEqual([[], warnings]);
});

test.each([
  ["::10.1.0.0/112", false],
  ["::ffff:a01:0/112", true],
  ["10.1.0.0/0016", true],
  ["10.1.0.0/+16", false],
  ["0x0a.1.0.0/16", false],
  ["10.1.0.0/16\n", false],
])("reads the range %j as Go does", (block, allowed) => {
  expect(validate(withNode({ cidrBlocks: [block] })).allowed).toBe(allowed);
});

const tagged = (json) => aTemplate({}, { additionalTags: JSON.parse(json) });

test.each([
  ["an empty text for an absent one", aTemplate(), aTemplate({ privateDNSZoneName: "" }), []],
  ["an unknown field, which CAPZ drops", aTemplate(), aTemplate({ somethingNew: 1 }), []],
  ["a new empty tag", aTemplate(), tagged('{"a":""}'), ["additionalTags.a Invalid"]],
  [
    "a tag named __proto__",
    tagged('{"__proto__":"a"}'),
    tagged('{"__proto__":"b"}'),
    ["additionalTags.__proto__ Invalid"],
  ],
  ["an empty source for an absent one", withRules({}), withRules({ source: "" }), [`${firstRule}.source Invalid`]],
  [
    "a new subnet",
    aTemplate(),
    aTemplate({ subnets: [...bothRoles, { name: "x", role: "node" }] }),
    ["subnets Invalid"],
  ],
])("compares %s on update", (_name, oldObject, object, causes) => {
  expect(validate(object, { oldObject }).causes.map(short)).toEqual(causes);
});
