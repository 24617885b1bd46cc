// One description for each ARM type that Trimtab writes.

import type { FieldChange } from "../../model/change.ts";
import { textAt } from "../../model/json.ts";
import { memoize } from "../../model/memoize.ts";
import { resourceOf, sameText, typeOf } from "../id.ts";
import { disk } from "./disk.ts";
import { loadBalancer } from "./load-balancer.ts";
import { natGateway, networkInterface, publicIp, routeTable } from "./network.ts";
import { aRecordSet, privateDnsZone, virtualNetworkLink } from "./private-dns.ts";
import { privateLinkService } from "./private-link-service.ts";
import { type Body, defineType, type ResourceType, type TypeOptions } from "./resource-type.ts";
import { scaleSet, scaleSetInstance } from "./scale-set.ts";
import { securityGroup } from "./security-group.ts";
import { virtualMachine } from "./virtual-machine.ts";
import { virtualNetwork } from "./virtual-network.ts";

/** A type of which only the tags can change once it exists. */
function fixedType(options: TypeOptions): ResourceType {
  return defineType({ write: "PATCH", diff: (): FieldChange[] => [], merge: (): Body => ({}), ...options });
}

const described: Record<string, ResourceType> = {
  "Microsoft.Network/loadBalancers": loadBalancer,
  "Microsoft.Network/networkSecurityGroups": securityGroup,
  "Microsoft.Network/publicIPAddresses": publicIp,
  "Microsoft.Network/networkInterfaces": networkInterface,
  "Microsoft.Network/natGateways": natGateway,
  "Microsoft.Network/privateDnsZones": privateDnsZone,
  "Microsoft.Network/privateDnsZones/A": aRecordSet,
  "Microsoft.Network/privateDnsZones/virtualNetworkLinks": virtualNetworkLink,
  "Microsoft.Network/privateLinkServices": privateLinkService,
  "Microsoft.Network/routeTables": routeTable,
  "Microsoft.Network/virtualNetworks": virtualNetwork,
  "Microsoft.Compute/virtualMachines": virtualMachine,
  "Microsoft.Compute/virtualMachineScaleSets": scaleSet,
  "Microsoft.Compute/virtualMachineScaleSets/virtualMachines": scaleSetInstance,
  "Microsoft.Compute/availabilitySets": fixedType({ noun: "availability set", attachments: ["virtualMachines"] }),
  "Microsoft.Compute/disks": disk,
  "Microsoft.ManagedIdentity/userAssignedIdentities": fixedType({
    noun: "identity",
    uid: (live: Body): string | undefined => textAt(live, "properties", "principalId"),
  }),
  "Microsoft.KeyVault/vaults": defineType({ noun: "vault", write: "PATCH" }),
  "Microsoft.Storage/storageAccounts": defineType({
    noun: "storage account",
    write: "PATCH",
    summary: (body: Body): [string, unknown][] => [["sku", textAt(body, "sku", "name")]],
  }),
  "Microsoft.Storage/storageAccounts/blobServices/containers": fixedType({ noun: "container", untagged: true }),
  "Microsoft.Authorization/roleAssignments": fixedType({ noun: "role assignment", untagged: true }),
};

const byName = new Map(Object.entries(described).map(([name, type]) => [name.toLowerCase(), type]));

const [anyResource, anyChild] = [defineType({ noun: "resource" }), defineType({ noun: "child", write: "inline" })];

/** The type of a resource or a child. One that is not described here is compared field by field. */
export const resourceTypeOf = memoize((id: string): ResourceType => {
  let type = byName.get(typeOf(id).toLowerCase()) ?? anyResource;
  const below = id.slice(resourceOf(id).length).split("/");
  for (let at = 1; at < below.length; at += 2) {
    type = Object.entries(type.children).find(([list]) => sameText(list, below[at]))?.[1] ?? anyChild;
  }
  return type;
});
