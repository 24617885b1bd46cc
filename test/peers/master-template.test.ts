import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { masterPool } from "../../shared/kinds/master-pool/index.ts";
import { aPool, publicKey } from "../support/masters.ts";
import { tool, toolEnv } from "../support/tools.ts";

const folder = mkdtempSync(join(tmpdir(), "trimtab-bicep-"));
afterAll(() => rmSync(folder, { recursive: true }));

const group = "/subscriptions/s/resourceGroups/g/providers";
const secrets = [
  { sourceVault: { id: `${group}/Microsoft.KeyVault/vaults/v` }, vaultCertificates: [{ certificateUrl: "u" }] },
];

// Between them, these take every branch of the template.
const pools = {
  zones: aPool(
    {
      master: {
        availabilityZones: ["1", "2", "3"],
        ultraSSDEnabled: true,
        encryptionAtHost: true,
        customVMTags: { note: "[resourceGroup().id]" },
        imageReference: { name: "n", resourceGroup: "g", subscriptionId: "s", gallery: "it's", version: "1.0.0" },
      },
      linux: { secrets, ssh: { publicKeys: [{ keyData: publicKey }, { keyData: publicKey }] } },
    },
    { sshSourceRanges: ["203.0.113.0/24", "198.51.100.7"] },
  ),
  kubenet: aPool({
    master: {
      count: 1,
      osDiskSizeGB: 64,
      proximityPlacementGroupID: `${group}/Microsoft.Compute/proximityPlacementGroups/p`,
    },
    config: { networkPlugin: "kubenet", userAssignedID: "masters" },
    linux: { customNodesDNS: { dnsServer: "10.0.0.4" } },
  }),
  retired: aPool({
    master: {
      storageProfile: "StorageAccount",
      vnetSubnetID: `${group}/Microsoft.Network/virtualNetworks/v/subnets/n`,
      firstConsecutiveStaticIP: "10.1.0.5",
      imageReference: { name: "n", resourceGroup: "g" },
    },
    config: {
      loadBalancerSku: "Basic",
      privateCluster: { enabled: true },
      userAssignedID: `${group}/Microsoft.ManagedIdentity/userAssignedIdentities/i`,
    },
  }),
};

function bicep(...words) {
  const { status, stdout, stderr } = spawnSync(tool("bicep"), words, { env: toolEnv("bicep"), encoding: "utf8" });
  expect(stderr.split("\n").filter((line) => /BCP\d+|Error/.test(line))).toEqual([]);
  expect(status).toBe(0);
  return stdout;
}

test.each(Object.entries(pools))("Bicep decompiles and builds the %s template with no type warning", (name, pool) => {
  const { template } = masterPool.render(pool, {});
  // Bicep needs each version as a literal, and this release of it has no types for the newest ones.
  const known = { "Microsoft.Network": "2023-09-01", "Microsoft.Compute": "2023-09-01" };
  for (const resource of template.resources) {
    const literal = template.variables[/'(\w+)'/.exec(resource.apiVersion)?.[1]] ?? resource.apiVersion;
    resource.apiVersion = known[resource.type.split("/")[0]] ?? literal;
  }
  // Nor can it follow aks-engine's dependency on one NIC of a loop, so that becomes a dependency on the loop.
  const [nic, vm] = ["nicLoopNode", "vmLoopNode"].map((loop) =>
    template.resources.find(({ copy }) => copy?.name === loop),
  );
  expect(vm.dependsOn[0]).toBe(nic.name.replace("concat(", `concat('${nic.type}/', `));
  vm.dependsOn[0] = nic.copy.name;
  writeFileSync(join(folder, `${name}.json`), JSON.stringify(template));
  bicep("decompile", join(folder, `${name}.json`));
  const built = JSON.parse(bicep("build", join(folder, `${name}.bicep`), "--no-restore", "--stdout"));
  expect(built.resources.map(({ type }) => type)).toEqual(template.resources.map(({ type }) => type));
  const tagsOf = ({ resources }) => resources.find(({ type }) => type.endsWith("/virtualMachines")).tags;
  expect(tagsOf(built).note).toBe(tagsOf(template).note);
});
