import { InvalidInput, masterTemplate, validate } from "../../../shared/index.ts";
import { masterPool } from "../../../shared/kinds/master-pool/index.ts";
import { aModel, aPool, masterVectors } from "../../support/masters.ts";

const named = (pattern) => masterVectors.filter(({ name }) => pattern.test(name));
const plain = named(/^(?!quirk-|error-)/);
const ofType = (template, type) => template.resources.filter((resource) => resource.type.endsWith(`/${type}`));
const ubuntu2404 = { publisher: "Canonical", offer: "ubuntu-24_04-lts", sku: "server", version: "latest" };

function vmOf(template) {
  const [vm] = structuredClone(ofType(template, "virtualMachines"));
  delete vm.properties.osProfile.customData;
  return vm;
}

describe("against aks-engine's answers", () => {
  test.each(plain)("$name gives the same VM and values", ({ apiModel, expected }) => {
    const { template, resolved } = masterTemplate(apiModel);
    const { distro, imageReference } = apiModel.properties.masterProfile;
    expect(vmOf(template)).toEqual(expected.virtualMachine);
    expect(resolved).toEqual({ ...expected.resolved, ...(!distro && !imageReference && { image: ubuntu2404 }) });
    expect(validate(apiModel).causes).toEqual([]);
  });

  test.each(plain)("$name declares exactly the parameters and variables that it uses", ({ apiModel }) => {
    const { template, parameters } = masterTemplate(apiModel);
    const used = (kind) => [...new Set(JSON.stringify(template).match(new RegExp(`(?<=${kind}\\(')\\w+`, "g")))].sort();
    expect(used("parameters")).toEqual(Object.keys(template.parameters).sort());
    expect(used("variables")).toEqual(Object.keys(template.variables).sort());
    expect([...Object.keys(parameters), "masterOffset"]).toEqual(Object.keys(template.parameters));
  });

  test.each(named(/^error-/))("$name is refused", ({ apiModel }) => {
    expect(validate(apiModel).causes[0].field).toMatch(/^properties\./);
    expect(() => masterTemplate(apiModel)).toThrow(InvalidInput);
  });

  test.each(named(/^retired-/))("$name renders with a warning, and cannot be applied", ({ apiModel }) => {
    const retired = expect.objectContaining({ message: expect.stringContaining("retired") });
    expect(validate(apiModel).warnings).toContainEqual(retired);
    expect(validate(apiModel, { applying: true }).causes).toContainEqual(retired);
  });

  const quirks = {
    "quirk-storage-account-with-zones": ["causes", "storageProfile"],
    "quirk-pool-zones-only": ["warnings", "availabilityZones"],
    "quirk-etcd-size-not-a-number": ["causes", "etcdDiskSizeGB"],
    "quirk-etcd-size-overflows": ["causes", "etcdDiskSizeGB"],
    "quirk-first-ip-ignored-without-custom-vnet": ["warnings", "firstConsecutiveStaticIP"],
    "quirk-ip-past-255": ["causes", "firstConsecutiveStaticIP"],
    "quirk-gallery-without-version": ["causes", "version"],
    "quirk-empty-image-reference": ["causes", "name"],
    "quirk-tags-case-and-brackets": ["warnings", "PoolName"],
    "quirk-encryption-at-host-dropped": ["warnings", "encryptionAtHost"],
  };
  test.each(named(/^quirk-/))("$name is refused, or repaired with a warning", ({ name, apiModel }) => {
    const [list, field] = quirks[name];
    expect(validate(apiModel)[list][0].field.split(".").pop()).toBe(field);
  });
});

describe("companions", () => {
  const subnet = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/n";
  const always = [
    "networkSecurityGroups",
    "publicIPAddresses",
    "loadBalancers",
    "networkInterfaces",
    "virtualMachines",
  ];
  test.each([
    ["one master", { master: { count: 1 } }, ["virtualNetworks", "availabilitySets", "roleAssignments"]],
    ["zones", { master: { availabilityZones: ["1"] } }, ["virtualNetworks", "loadBalancers", "roleAssignments"]],
    [
      "the user's subnet, kubenet and a named identity",
      {
        master: { count: 1, vnetSubnetID: subnet, firstConsecutiveStaticIP: "10.1.0.5" },
        config: { networkPlugin: "kubenet", userAssignedID: "masters" },
      },
      ["routeTables", "availabilitySets", "userAssignedIdentities", "roleAssignments"],
    ],
    [
      "unmanaged disks",
      { master: { count: 1, storageProfile: "StorageAccount" } },
      ["virtualNetworks", "availabilitySets", "storageAccounts", "roleAssignments"],
    ],
  ])("of %s", (_, model, more) => {
    const { resources } = masterTemplate(aModel(model)).template;
    expect(resources.map(({ type }) => type.split("/")[1]).sort()).toEqual([...always, ...more].sort());
  });

  test("a pool's tags are on every resource that takes tags, as text", () => {
    const { resources } = masterPool.render(aPool({}, { tags: { team: "[web]" } }), {}).template;
    const untagged = resources.filter(({ tags }) => tags?.team !== "[[web]");
    expect(untagged.map(({ type }) => type)).toEqual(["Microsoft.Authorization/roleAssignments"]);
  });

  test("a private cluster has a way out, and no way in from the internet", () => {
    const { template } = masterTemplate(
      aModel({ master: { count: 1 }, config: { privateCluster: { enabled: true } } }),
    );
    const [outer, inner] = ofType(template, "loadBalancers").map(({ properties }) => properties);
    expect(Object.keys(outer)).toEqual(["frontendIPConfigurations", "backendAddressPools", "outboundRules"]);
    expect(inner.frontendIPConfigurations[0].properties.privateIPAddress).toBe("10.255.255.15");
    expect(ofType(template, "publicIPAddresses")[0].properties.dnsSettings).toBeUndefined();
  });

  test.each([
    [undefined, ["443"], undefined],
    [["203.0.113.0/24"], ["443", "22"], [22, 2201, 2202]],
  ])("SSH from %j opens the ports %j", (sshSourceRanges, ports, frontPorts) => {
    const { template } = masterPool.render(aPool({}, { sshSourceRanges }), {});
    const rules = ofType(template, "networkSecurityGroups")[0].properties.securityRules;
    const natRules = ofType(template, "loadBalancers")[0].properties.inboundNatRules;
    expect(rules.map(({ properties }) => properties.destinationPortRange)).toEqual(ports);
    expect(natRules?.map(({ properties }) => properties.frontendPort)).toEqual(frontPorts);
  });
});

describe("users' text stays text", () => {
  test.each([
    ["[resourceGroup().id]", "[[resourceGroup().id]"],
    ["[[already]", "[[[already]"],
    ["[not] an expression", "[not] an expression"],
    ["$(reboot) 'a' \"b\"", "$(reboot) 'a' \"b\""],
  ])("the tag %s", (given, written) => {
    const { template } = masterTemplate(aModel({ master: { customVMTags: { note: given, [given]: "x" } } }));
    expect(vmOf(template).tags).toMatchObject({ note: written, [written]: "x" });
    expect(template.variables.masterCloudInit).not.toContain(given);
  });

  test("a quote in a name cannot end the string of an expression", () => {
    const imageReference = { name: "n", resourceGroup: "g", subscriptionId: "s", gallery: "a', 'b", version: "1" };
    const { template } = masterTemplate(aModel({ master: { imageReference }, config: { userAssignedID: "it's" } }));
    expect(vmOf(template).properties.storageProfile.imageReference.id).toContain("'a'', ''b'");
    expect(template.variables.userAssignedIDReference).toMatch(/, 'it''s'\)\]$/);
  });
});
