import { ComputeManagementClient } from "@azure/arm-compute";
import { ClientSecretCredential } from "@azure/identity";
import { SecretClient } from "@azure/keyvault-secrets";
import type { Simulator } from "../../../infra/local/arm/simulator.ts";
import { type ArmClient, groupId, networkId, SUBSCRIPTION } from "../../support/arm.ts";
import { STRANGER, startArm } from "../../support/simulator.ts";
import { until } from "../../support/until.ts";

const location = "westeurope";
const SECRETS_USER = "4633458b-17de-408a-b874-0445c86b69e6";
const SECRETS_OFFICER = "b86a8fe4-44ce-4948-aee5-eccb2c155cd7";
let simulator: Simulator;
let arm: ArmClient;
let stop: () => Promise<void>;
let compute: ComputeManagementClient;
let credential: ClientSecretCredential;
let network: { subnetId: string };
let made = 0;

beforeAll(async () => {
  ({ simulator, arm, stop } = await startArm());
  const tlsOptions = { ca: simulator.ca };
  const authority = { authorityHost: simulator.url, disableInstanceDiscovery: true, tlsOptions };
  credential = new ClientSecretCredential(simulator.tenantId, STRANGER, "any", authority);
  compute = new ComputeManagementClient(credential, simulator.subscriptionId, { endpoint: simulator.url, tlsOptions });
  network = await arm.seedNetwork("vms");
});
beforeEach(() => arm.settings({ operationMs: 2, coreQuota: 100 }));
afterEach(() => arm.clearFaults());
afterAll(() => stop());

const inGroup = (rest) => `${groupId("vms")}/providers/${rest}`;
const codeOf = async (...request) => (await arm.request(...request)).body?.error?.code;

async function aMachine() {
  const name = `vm${++made}`;
  const nic = await arm.put(networkId("vms", `networkInterfaces/${name}`), {
    location,
    properties: { ipConfigurations: [{ name: "main", properties: { subnet: { id: network.subnetId } } }] },
  });
  const publicKeys = [{ path: "/home/ops/.ssh/authorized_keys", keyData: `ssh-ed25519 ${"A".repeat(68)}` }];
  const properties = {
    hardwareProfile: { vmSize: "Standard_D2s_v3" },
    networkProfile: { networkInterfaces: [{ id: nic.id }] },
    osProfile: {
      computerName: name,
      adminUsername: "ops",
      customData: btoa("#cloud-config"),
      linuxConfiguration: { disablePasswordAuthentication: true, ssh: { publicKeys } },
    },
    storageProfile: {
      imageReference: { publisher: "Canonical", offer: "ubuntu-24_04-lts", sku: "server", version: "latest" },
      osDisk: { createOption: "FromImage", deleteOption: "Delete" },
      dataDisks: [{ lun: 0, name: `${name}-data`, createOption: "Empty", diskSizeGB: 64 }],
    },
  };
  return {
    name,
    nic,
    id: inGroup(`Microsoft.Compute/virtualMachines/${name}`),
    body: { location, zones: ["1"], properties },
  };
}

describe("a virtual machine", () => {
  test("is made, read and commanded through the real SDK, which never sees its custom data again", async () => {
    const { name, body } = await aMachine();
    const polling = { updateIntervalInMs: 5 };
    const made = await compute.virtualMachines.createOrUpdate("vms", name, { ...body, ...body.properties }, polling);
    expect(made).toMatchObject({ provisioningState: "Succeeded", etag: '"2"' });
    expect(made.osProfile.customData).toBeUndefined();
    const { statuses } = await compute.virtualMachines.instanceView("vms", name);
    expect(statuses.map(({ code }) => code)).toEqual(["ProvisioningState/succeeded", "PowerState/running"]);

    const action = { commandId: "RunShellScript", script: ["true"] };
    const { value } = await compute.virtualMachines.runCommand("vms", name, action, polling);
    expect(value[0].message).toMatch(/\[stdout\]\n.*\[stderr\]/s);

    const managed = { location, source: { script: "true" }, protectedParameters: [{ name: "KEY", value: "hush" }] };
    await compute.virtualMachineRunCommands.createOrUpdate("vms", name, "check", managed, polling);
    const read = await compute.virtualMachineRunCommands.getByVirtualMachine("vms", name, "check", {
      expand: "instanceView",
    });
    expect(read.instanceView.endTime).toBeDefined();
    expect(JSON.stringify(read)).not.toContain("hush");
  });

  test("leaves its data disk behind, which a new machine must attach and cannot make again", async () => {
    const { id, body, name } = await aMachine();
    const { osDisk, dataDisks } = (await arm.put(id, body)).properties.storageProfile;
    const diskId = dataDisks[0].managedDisk.id;
    expect(diskId).toContain(`/VMS/providers/Microsoft.Compute/disks/${name}-data`);
    expect(await codeOf("DELETE", diskId)).toBe("OperationNotAllowed");
    const { uniqueId } = (await arm.get(diskId)).properties;
    await arm.delete(id);
    expect(await arm.get(osDisk.managedDisk.id)).toBeUndefined();
    expect(await codeOf("PUT", id, body)).toBe("ConflictingUserInput");

    body.properties.storageProfile.dataDisks = [{ lun: 0, createOption: "Attach", managedDisk: { id: diskId } }];
    expect(await codeOf("PUT", id, { ...body, zones: ["2"] })).toBe("BadRequest");
    await arm.put(id, body);
    expect(await arm.get(diskId)).toMatchObject({ managedBy: id, properties: { uniqueId } });
  });

  test.each([
    ["adminUsername", ({ properties }) => Object.assign(properties.osProfile, { adminUsername: "other" })],
    ["customData", ({ properties }) => Object.assign(properties.osProfile, { customData: btoa("new") })],
    ["imageReference", ({ properties }) => Object.assign(properties.storageProfile.imageReference, { sku: "minimal" })],
    [
      "dataDisk.createOption",
      ({ properties }) => Object.assign(properties.storageProfile.dataDisks[0], { createOption: "Attach" }),
    ],
    ["zones", (body) => Object.assign(body, { zones: ["2"] })],
  ])("refuses a change of %s", async (target, change) => {
    const { id, body } = await aMachine();
    await arm.put(id, body);
    change(body);
    const reply = await arm.request("PUT", id, body);
    expect(reply).toMatchObject({ status: 409, body: { error: { code: "PropertyChangeNotAllowed", target } } });
  });

  test.each([
    ["Standard_D4_v3", "server", /Generation '2'/],
    ["Standard_D4s_v6", "server-gen1", /Generation '1'/],
    ["Standard_D4ps_v5", "server", /is for Arm64/],
    ["Standard_D4s_v5", "server-arm64", /is for x64/],
  ])("of the size %s does not boot the image %s", async (vmSize, sku, message) => {
    const { id, body } = await aMachine();
    body.properties.hardwareProfile.vmSize = vmSize;
    body.properties.storageProfile.imageReference.sku = sku;
    expect((await arm.request("PUT", id, body)).body.error.message).toMatch(message);
  });

  test.each([
    ["Standard_D2_v3", /Generation '2'/],
    ["Standard_D2s_v6", /DiskControllerType 'SCSI'/],
  ])("is not resized to %s", async (vmSize, message) => {
    const { id, body } = await aMachine();
    await arm.put(id, body);
    const reply = await arm.request("PATCH", id, { properties: { hardwareProfile: { vmSize } } });
    expect(reply.body.error.message).toMatch(message);
  });

  test("takes its own body back, and new tags by PATCH", async () => {
    const { id, body } = await aMachine();
    const { properties } = await arm.put(id, await arm.put(id, body));
    expect(await arm.patch(id, { tags: { team: "web" } })).toMatchObject({ tags: { team: "web" }, properties });
  });

  test("is refused at once over quota, in an unknown size or without an admin", async () => {
    const { id, body } = await aMachine();
    await arm.settings({ coreQuota: 1 });
    expect(await codeOf("PUT", id, body)).toBe("OperationNotAllowed");
    body.properties.hardwareProfile.vmSize = "Huge";
    expect(await codeOf("PUT", id, body)).toBe("SkuNotAvailable");
    delete body.properties.osProfile.adminUsername;
    expect((await arm.request("PUT", id, body)).body.error).toMatchObject({
      code: "InvalidParameter",
      target: "adminUsername",
    });
  });

  test("that finds no capacity stays Failed until it is written again", async () => {
    const { id, body } = await aMachine();
    await arm.fault({ pathPattern: id, times: 1, effect: { type: "failOperation", code: "AllocationFailed" } });
    await expect(arm.put(id, body)).rejects.toThrow("AllocationFailed");
    expect((await arm.get(`${id}/instanceView`)).statuses).toMatchObject([
      { code: "ProvisioningState/failed/AllocationFailed" },
    ]);
    expect(await codeOf("POST", `${id}/runCommand`, { commandId: "RunShellScript", script: ["true"] })).toBe(
      "OperationNotAllowed",
    );
    expect((await arm.put(id, body)).properties.provisioningState).toBe("Succeeded");
  });

  test("keeps its interface reserved for a while after it is gone", async () => {
    const { id, body, nic } = await aMachine();
    await arm.settings({ operationMs: 600_000 });
    await arm.request("PUT", id, body);
    expect(await codeOf("DELETE", nic.id)).toBe("NicInUse");
    await arm.settings({ operationMs: 2 });
    await arm.delete(id);
    expect(await codeOf("DELETE", nic.id)).toBe("NicReservedForAnotherVm");
  });
});

describe("a vault", () => {
  const vaultId = (name) => inGroup(`Microsoft.KeyVault/vaults/${name}`);
  const aVault = (extra = {}) => ({
    location,
    properties: {
      tenantId: simulator.tenantId,
      sku: { family: "A", name: "standard" },
      enableRbacAuthorization: true,
      ...extra,
    },
  });
  const assignment = (scope, role, properties) => [
    `${scope}/providers/Microsoft.Authorization/roleAssignments/${crypto.randomUUID()}`,
    { properties: { roleDefinitionId: `/providers/Microsoft.Authorization/roleDefinitions/${role}`, ...properties } },
  ];
  const secretsOf = ({ properties }) =>
    new SecretClient(properties.vaultUri, credential, { tlsOptions: { ca: simulator.ca } });

  async function grant(scope, role) {
    await arm.settings({ operationMs: 0 });
    await arm.put(...assignment(scope, role, { principalId: STRANGER }));
  }

  test("keeps every version of a secret for the real SDK, and lets in only those with a role", async () => {
    const vault = await arm.put(vaultId("versions"), aVault());
    const secrets = secretsOf(vault);
    await expect(secrets.getSecret("ca")).rejects.toMatchObject({ statusCode: 403 });
    await grant(vault.id, SECRETS_USER);
    await expect(secrets.getSecret("ca")).rejects.toMatchObject({ code: "SecretNotFound" });
    await expect(secrets.setSecret("ca", "first")).rejects.toMatchObject({ statusCode: 403 });
    await grant(vault.id, SECRETS_OFFICER);
    const { version } = (await secrets.setSecret("ca", "first")).properties;
    await secrets.setSecret("ca", "second");
    expect((await secrets.getSecret("ca")).value).toBe("second");
    expect((await secrets.getSecret("ca", { version })).value).toBe("first");
    expect(await Array.fromAsync(secrets.listPropertiesOfSecretVersions("ca"))).toHaveLength(2);
    await expect(secrets.setSecret("big", "x".repeat(26_000))).rejects.toMatchObject({ statusCode: 400 });
  });

  test("holds its name after deletion, comes back with its secrets but not its roles, and can be purged", async () => {
    const vault = await arm.put(vaultId("phoenix"), aVault());
    await arm.put(groupId("elsewhere"), { location });
    const elsewhere = vault.id.replace("/vms/", "/elsewhere/");
    await grant(vault.id, SECRETS_OFFICER);
    await secretsOf(vault).setSecret("ca", "kept");
    await arm.delete(vault.id);
    expect(await codeOf("PUT", vault.id, aVault())).toBe("ConflictError");
    expect(await codeOf("PUT", elsewhere, aVault())).toBe("VaultAlreadyExists");

    await arm.put(vault.id, aVault({ createMode: "recover" }));
    await expect(secretsOf(vault).getSecret("ca")).rejects.toMatchObject({ statusCode: 403 });
    await grant(vault.id, SECRETS_USER);
    expect((await secretsOf(vault).getSecret("ca")).value).toBe("kept");

    await arm.delete(vault.id);
    const [deleted] = await arm.list(`${SUBSCRIPTION}/providers/Microsoft.KeyVault/deletedVaults`);
    expect((await arm.get(deleted.id)).properties.vaultId).toBe(vault.id);
    await arm.settle(await arm.request("POST", `${deleted.id}/purge`));
    expect((await arm.put(elsewhere, aVault())).id).toBe(elsewhere);
  });

  test("does not know a new identity or honour a new role until they have spread", async () => {
    const vault = await arm.put(vaultId("spreading"), aVault());
    await arm.settings({ operationMs: 600_000 });
    const identity = await arm.put(inGroup("Microsoft.ManagedIdentity/userAssignedIdentities/masters"), { location });
    const { principalId } = identity.properties;
    expect(await codeOf("PUT", ...assignment(vault.id, SECRETS_USER, { principalId }))).toBe("PrincipalNotFound");
    const typed = { principalId, principalType: "ServicePrincipal" };
    await arm.put(...assignment(vault.id, SECRETS_USER, typed));
    expect(await codeOf("PUT", ...assignment(vault.id, SECRETS_USER, typed))).toBe("RoleAssignmentExists");

    await arm.put(...assignment(vault.id, SECRETS_OFFICER, { principalId: STRANGER }));
    await expect(secretsOf(vault).setSecret("ca", "early")).rejects.toMatchObject({ statusCode: 403 });
    await arm.settings({ operationMs: 10 });
    await arm.put(...assignment(`${vault.id}/secrets/ca`, SECRETS_OFFICER, { principalId: STRANGER }));
    await until(() => secretsOf(vault).setSecret("ca", "in time"));
    await expect(secretsOf(vault).setSecret("other", "x")).rejects.toMatchObject({ statusCode: 403 });
  });
});
