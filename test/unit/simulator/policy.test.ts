import { checkSecretPolicies } from "../../../infra/local/arm/policy/deny.ts";
import { type ArmClient, groupId, networkId } from "../../support/arm.ts";
import { startArm } from "../../support/simulator.ts";

const location = "westeurope";
const tags = { Team: "web" };
let arm: ArmClient;
let stop: () => Promise<void>;
let network: { subnetId: string; securityGroupId: string };

beforeAll(async () => {
  ({ arm, stop } = await startArm({ settings: { operationMs: 0 } }));
  network = await arm.seedNetwork("zone");
  await arm.settings({ landingZone: true, requiredTags: ["team"] });
});
afterAll(() => stop());

async function deniedBy(method, id, body) {
  const reply = await arm.request(method, id, body);
  if (reply.status < 400) return void (await arm.settle(reply));
  expect(reply).toMatchObject({ status: 403, body: { error: { code: "RequestDisallowedByPolicy" } } });
  return reply.body.error.additionalInfo.map(({ info }) => info.policyDefinitionDisplayName).join();
}

const denial = (words) => words && expect.stringContaining(words);

test.each([
  [{ enableSoftDelete: undefined }, "soft delete"],
  [{ enablePurgeProtection: undefined }, "deletion protection"],
  [{ enableRbacAuthorization: false, accessPolicies: [] }, "RBAC"],
  [{}, undefined],
])("a vault with %j breaks %s", async (change, policy) => {
  const required = { enableSoftDelete: true, enablePurgeProtection: true, enableRbacAuthorization: true };
  const basics = { tenantId: "11111111-1111-1111-1111-111111111111", sku: { family: "A", name: "standard" } };
  const body = { location, tags, properties: { ...basics, ...required, ...change } };
  const id = `${groupId("zone")}/providers/Microsoft.KeyVault/vaults/zone-vault`;
  expect(await deniedBy("PUT", id, body)).toEqual(denial(policy));
});

test.each([
  ["*", "22", "Management port"],
  ["Internet", "3000-4000", "Management port"],
  ["*", "*", "Management port"],
  ["203.0.113.0/24", "22", undefined],
  ["Internet", "443", undefined],
])(
  "a security rule from %s to %s breaks %s, by either address",
  async (sourceAddressPrefix, destinationPortRange, policy) => {
    const allow = { access: "Allow", direction: "Inbound", protocol: "Tcp", priority: 100, sourcePortRange: "*" };
    const properties = { ...allow, sourceAddressPrefix, destinationPortRange, destinationAddressPrefix: "*" };
    const whole = { location, tags, properties: { securityRules: [{ name: "in", properties }] } };
    expect(await deniedBy("PUT", network.securityGroupId, whole)).toEqual(denial(policy));
    expect(await deniedBy("PUT", `${network.securityGroupId}/securityRules/in`, { properties })).toEqual(
      denial(policy),
    );
  },
);

test.each([
  ["bare", "10.1.32.0/24", "Network Security Group"],
  ["GatewaySubnet", "10.1.33.0/24", undefined],
])("the subnet %s at %s without a security group breaks %s", async (name, addressPrefix, policy) => {
  const id = network.subnetId.replace(/nodes$/, name);
  expect(await deniedBy("PUT", id, { properties: { addressPrefix } })).toEqual(denial(policy));
});

test("a required tag is needed at creation, and cannot be patched away", async () => {
  const id = networkId("zone", "routeTables/routes");
  expect(await deniedBy("PUT", id, { location })).toEqual(denial("Require a tag"));
  await arm.put(id, { location, tags });
  expect(await deniedBy("PATCH", id, { tags: {} })).toEqual(denial("Require a tag"));
});

test.each([
  [{ attributes: undefined }, /maximum validity period/],
  [{ attributes: { exp: 91 * 86_400 } }, /maximum validity period/],
  [{ contentType: undefined }, /content type/],
])("a secret with %j breaks %s", async (change, policy) => {
  const secret = { name: "s", created: 0, contentType: "text/plain", attributes: { exp: 90 * 86_400 } };
  const settings = await arm.settings();
  checkSecretPolicies(secret, settings);
  expect(() => checkSecretPolicies({ ...secret, ...change }, settings)).toThrow(policy);
});
