import { randomUUID } from "node:crypto";
import { principals } from "../../../infra/local/app-settings.ts";
import { isFulfilled } from "../../../infra/local/arm/identity/conditions.ts";
import { defaultSettings } from "../../../infra/local/arm/settings.ts";
import { armClient, groupId, networkId, SUBSCRIPTION, subscriptionId } from "../../support/arm.ts";
import { networkRoleOnly } from "../../support/roles.ts";
import { startArm } from "../../support/simulator.ts";

const location = "westeurope";
const versions = {
  Network: "2025-03-01",
  Compute: "2025-04-01",
  KeyVault: "2026-02-01",
  ManagedIdentity: "2023-01-31",
  Authorization: "2022-04-01",
};
const roleIds = { secretsUser: "4633458b-17de-408a-b874-0445c86b69e6", owner: "8e3af657-a8ff-443c-a75c-2fe8c4bcb635" };
const vault = `${groupId("own")}/providers/Microsoft.KeyVault/vaults/keys`;
const identity = (group) => `${groupId(group)}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/masters`;
const assignmentOn = (scope) => `${scope}/providers/Microsoft.Authorization/roleAssignments/${randomUUID()}`;
const assignment = (role, principalId = randomUUID(), principalType = "ServicePrincipal") => ({
  properties: {
    roleDefinitionId: `${SUBSCRIPTION}/providers/Microsoft.Authorization/roleDefinitions/${roleIds[role]}`,
    principalId,
    principalType,
  },
});
const onOwn = (...roles) => ({ grants: [{ scope: groupId("own"), roles }] });

let world: Awaited<ReturnType<typeof startArm>>;

async function callAs(oid, method, path, body?) {
  const audience = path.startsWith("/vaults/") ? "https://vault.azure.net" : undefined;
  const client = armClient({ ...world.env, armToken: await world.simulator.mintToken({ oid, audience }) });
  const version = versions[/.*\/providers\/Microsoft\.(\w+)\//.exec(path)?.[1]] ?? "2022-12-01";
  const reply = await client.request(method, `${path}?api-version=${version}`, body).finally(client.close);
  return { status: reply.status, ...reply.body };
}
const trimtab = (method, path, body?) => callAs(principals.trimtab, method, path, body);

beforeAll(async () => {
  world = await startArm();
  const { arm } = world;
  await arm.settings({ operationMs: 0 });
  for (const group of ["own", "other"]) {
    await arm.seedNetwork(group);
    await arm.put(identity(group), { location });
  }
  const sku = { family: "A", name: "standard" };
  await arm.put(vault, { location, properties: { tenantId: subscriptionId, sku, enableRbacAuthorization: true } });
});
beforeEach(() => world.arm.settings({ ...onOwn("network", "masters", "assigner"), withheldActions: [] }));
afterAll(() => world.stop());

test("a refusal names the client, the action and the scope, as ARM's does", async () => {
  const id = networkId("other", "loadBalancers/edge");
  expect(await trimtab("GET", id)).toEqual({
    status: 403,
    error: {
      code: "AuthorizationFailed",
      message: expect.stringContaining(
        `The client '${principals.trimtab}' with object id '${principals.trimtab}' does not have authorization to perform action 'Microsoft.Network/loadBalancers/read' over scope '${id}'`,
      ),
    },
  });
});

test.each([
  ["read NICs", "GET", networkId("own", "networkInterfaces"), 200],
  ["read whether a provider is registered", "GET", `${SUBSCRIPTION}/providers/Microsoft.Compute`, 200],
  ["write NICs", "DELETE", networkId("own", "networkInterfaces/nic"), 403],
  ["delete a security group", "DELETE", networkId("own", "networkSecurityGroups/own-nsg"), 403],
  ["list vaults", "GET", vault.replace("/keys", ""), 403],
  ["run a command", "POST", `${groupId("own")}/providers/Microsoft.Compute/virtualMachines/m/runCommand`, 403],
  ["delete its group", "DELETE", groupId("own"), 403],
  ["use a secret", "GET", "/vaults/keys/secrets/ca", 403],
])("the network role alone is asked to %s", async (_, method, path, status) => {
  await world.arm.settings({ grants: networkRoleOnly });
  expect((await trimtab(method, path)).status).toBe(status);
});

test("no role is on the subscription, and none outlasts its group", async () => {
  const purge = `${SUBSCRIPTION}/providers/Microsoft.KeyVault/locations/${location}/deletedVaults/keys/purge`;
  await world.arm.settings({ grants: defaultSettings.grants });
  expect((await trimtab("POST", purge)).status).toBe(403);
  expect((await trimtab("PUT", assignmentOn(SUBSCRIPTION), assignment("secretsUser"))).status).toBe(403);
  await world.arm.settings({ grants: [{ scope: groupId("gone"), roles: ["network"] }] });
  expect((await trimtab("GET", groupId("gone"))).error.code).toBe("AuthorizationFailed");
});

test("a write needs the right to join what it names, where that lies", async () => {
  const subnet = (group) => networkId(group, `virtualNetworks/${group}-vnet/subnets/nodes`);
  const write = (group) =>
    trimtab("PUT", networkId("own", "loadBalancers/inner"), {
      location,
      sku: { name: "Standard" },
      properties: { frontendIPConfigurations: [{ name: "fe", properties: { subnet: { id: subnet(group) } } }] },
    });
  expect((await write("other")).error).toEqual({
    code: "LinkedAuthorizationFailed",
    message: expect.stringContaining(
      `action(s) 'Microsoft.Network/virtualNetworks/subnets/join/action' on the linked scope(s) '${subnet("other")}'`,
    ),
  });
  expect((await write("own")).status).toBe(201);
});

test("a machine takes the right to assign its identity", async () => {
  const body = { location, identity: { type: "UserAssigned", userAssignedIdentities: { [identity("other")]: {} } } };
  const { error } = await trimtab("PUT", `${groupId("own")}/providers/Microsoft.Compute/virtualMachines/m`, body);
  expect(error.message).toContain("'Microsoft.ManagedIdentity/userAssignedIdentities/assign/action' on the linked");
});

test("a subscription's list holds only what the caller may read, and takes some role in it", async () => {
  const list = (type = "Network/virtualNetworks") => trimtab("GET", `${SUBSCRIPTION}/providers/Microsoft.${type}`);
  expect((await list()).value.map(({ name }) => name)).toEqual(["own-vnet"]);
  await world.arm.settings(onOwn("network"));
  expect(await list("KeyVault/vaults")).toEqual({ status: 200, value: [] });
  await world.arm.settings({ grants: [] });
  expect((await list()).status).toBe(403);
});

test("the assigner may give and take Key Vault Secrets User, to an identity, and nothing else", async () => {
  const id = assignmentOn(vault);
  const unmet = { status: 403, error: { message: expect.stringContaining("ABAC condition that is not fulfilled") } };
  expect(await trimtab("PUT", id, assignment("owner", principals.trimtab))).toMatchObject(unmet);
  expect(await trimtab("PUT", id, assignment("secretsUser", randomUUID(), "User"))).toMatchObject(unmet);
  expect((await trimtab("PUT", id, assignment("secretsUser"))).status).toBe(201);
  expect((await trimtab("DELETE", id)).status).toBe(200);
  await world.arm.put(id, assignment("owner"));
  expect((await trimtab("GET", id)).status).toBe(200);
  expect(await trimtab("DELETE", id)).toMatchObject(unmet);
});

test("a condition that the simulator cannot read is an error, and never a yes", () => {
  for (const condition of ["@Request[a] StringLike 'b*'", "(ActionMatches{'a'}", "ActionMatches{'a'} XOR"])
    expect(() => isFulfilled(condition, { action: "a" })).toThrow("cannot read");
});

test("Trimtab may set and get secrets, and a master's identity may only get those of its vault", async () => {
  const secret = "/vaults/keys/secrets/ca";
  const forbidden = { status: 403, error: { code: "Forbidden", innererror: { code: "ForbiddenByRbac" } } };
  expect((await trimtab("PUT", secret, { value: "key" })).status).toBe(200);
  expect(await trimtab("DELETE", secret)).toMatchObject(forbidden);
  const { principalId } = (await world.arm.get(identity("own"))).properties;
  expect(await callAs(principalId, "GET", secret)).toMatchObject(forbidden);
  await trimtab("PUT", assignmentOn(vault), assignment("secretsUser", principalId));
  expect((await callAs(principalId, "GET", secret)).value).toBe("key");
  expect(await callAs(principalId, "PUT", secret, { value: "other" })).toMatchObject(forbidden);
  expect((await callAs(principalId, "GET", vault)).status).toBe(403);
});

test("permissions are those of the caller's roles at that scope", async () => {
  const withheld = "Microsoft.Network/loadBalancers/delete";
  await world.arm.settings({ ...onOwn("network"), withheldActions: [withheld] });
  const permissions = (group) => trimtab("GET", `${groupId(group)}/providers/Microsoft.Authorization/permissions`);
  const [{ actions }, ...others] = (await permissions("own")).value;
  expect([actions.includes("Microsoft.Network/loadBalancers/read"), actions.includes(withheld), others]).toEqual([
    true,
    false,
    [],
  ]);
  expect((await permissions("other")).status).toBe(403);
});
