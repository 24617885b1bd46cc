// azure.json in the shapes that three installers write.
import { subscriptionId } from "./arm.ts";

export const CANARY = "canary-8Q~hunter2";

const TENANT = "00000000-0000-0000-0000-00000000000a";

const common = {
  cloud: "AzurePublicCloud",
  tenantId: TENANT,
  subscriptionId,
  aadClientId: "00000000-0000-0000-0000-00000000000b",
  aadClientSecret: CANARY,
  resourceGroup: "shop",
  location: "westeurope",
  subnetName: "nodes",
  securityGroupName: "shop-nsg",
  vnetName: "shop-vnet",
  routeTableName: "shop-routetable",
  useManagedIdentityExtension: false,
  useInstanceMetadata: true,
  maximumLoadBalancerRuleCount: 250,
};

const fromNodeScript = {
  ...common,
  vnetResourceGroup: "",
  primaryAvailabilitySetName: "",
  primaryScaleSetName: "pool1-12345678-vmss",
  cloudProviderBackoffMode: "v2",
  cloudProviderBackoff: true,
  cloudProviderBackoffRetries: 6,
  cloudProviderBackoffDuration: 5,
  cloudProviderRateLimitQPS: 10,
  cloudProviderRateLimitBucket: 100,
  userAssignedIdentityID: "",
  disableOutboundSNAT: false,
  excludeMasterFromStandardLB: true,
  providerVaultName: "",
  providerKeyName: "k8s",
  providerKeyVersion: "",
};

export const azureJsons = {
  AKS: {
    ...fromNodeScript,
    vmType: "vmss",
    loadBalancerSku: "standard",
    cloudProviderRateLimit: true,
    cloudProviderRateLimitQPSWrite: 10,
    cloudProviderRateLimitBucketWrite: 100,
  },
  "aks-engine": {
    ...fromNodeScript,
    vmType: "standard",
    loadBalancerSku: "Standard",
    aadClientCertPassword: CANARY,
    cloudProviderBackoffExponent: 1.5,
    cloudProviderBackoffJitter: 1,
    cloudProviderRatelimit: false,
    cloudProviderRatelimitQPSWrite: 0,
    cloudProviderRatelimitBucketWrite: 0,
    enableMultipleStandardLoadBalancers: false,
    tags: "",
  },
  CAPZ: {
    ...common,
    vmType: "vmss",
    securityGroupResourceGroup: "shop",
    vnetResourceGroup: "shop",
    loadBalancerSku: "Standard",
    loadBalancerName: "",
    extendedLocationType: "",
    extendedLocationName: "",
    enableVmssFlexNodes: true,
    loadBalancerRateLimit: { cloudProviderRateLimit: true, cloudProviderRateLimitQPS: 1.2 },
    vmssCacheTTLInSeconds: 60,
  },
};

export const pasted = (spec) => ({ apiVersion: "trimtab/v1", kind: "Cluster", metadata: { name: "shop" }, spec });

const { aadClientSecret: _, ...withoutSecret } = azureJsons.AKS;

/** Clusters that hold the canary, and whether each is valid. */
export const withCanary = [
  ["a valid file", pasted(azureJsons["aks-engine"]), true],
  ["a key in another case", pasted({ ...withoutSecret, AADCLIENTSECRET: CANARY }), true],
  ["an invalid file", pasted({ ...azureJsons.AKS, location: 7, systemTags: "a" }), false],
  ["a misspelt key", pasted({ ...withoutSecret, aadClientSecrte: CANARY }), false],
  ["a key with two slips", pasted({ ...withoutSecret, addClientCertPasswrod: CANARY }), false],
  ["a key with another ending", pasted({ ...withoutSecret, aadClientPwd: CANARY }), false],
  ["a file one level too deep", pasted({ config: azureJsons.AKS }), false],
  ["a file one level too high", { ...pasted({}), ...azureJsons.AKS }, false],
  ["a file as text", pasted(JSON.stringify({ aadClientSecret: CANARY })), false],
  ["a misspelt kind", { ...pasted(azureJsons.AKS), kind: "Clustre" }, false],
];
