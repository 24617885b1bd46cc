import * as availabilitySets from "@azure/arm-compute/api/availabilitySets";
import * as disks from "@azure/arm-compute/api/disks";
import * as virtualMachines from "@azure/arm-compute/api/virtualMachines";
import * as loadBalancers from "@azure/arm-network/api/loadBalancers";
import * as networkInterfaces from "@azure/arm-network/api/networkInterfaces";
import * as securityGroups from "@azure/arm-network/api/networkSecurityGroups";
import * as publicAddresses from "@azure/arm-network/api/publicIPAddresses";
import * as routeTables from "@azure/arm-network/api/routeTables";
import * as virtualNetworks from "@azure/arm-network/api/virtualNetworks";
import { ArmError } from "../../../arm/arm-error.ts";
import type { Azure, Operation, TypedClients, TypedOptions } from "../../../arm/azure.ts";
import { type ArmId, parseArmId } from "../../../arm/id.ts";
import type { Tools } from "../../../graph/controller.ts";
import { isObject, type JsonObject } from "../../../model/json.ts";
import { types } from "../resources/names.ts";
import { typeOf } from "./layout.ts";
import type { PoolStep } from "./steps.ts";

type Started = ReturnType<Parameters<Azure["start"]>[1]>;

type Operations<Context> = {
  createOrUpdate: (context: Context, group: string, name: string, model: never, options: TypedOptions) => Started;
  $delete: (context: Context, group: string, name: string, options: TypedOptions) => Started;
};

function of<Name extends keyof TypedClients>(
  client: Name,
  api: Operations<TypedClients[Name]>,
): Operations<TypedClients> {
  return {
    createOrUpdate: (clients: TypedClients, ...rest): Started => api.createOrUpdate(clients[client], ...rest),
    $delete: (clients: TypedClients, ...rest): Started => api.$delete(clients[client], ...rest),
  };
}

/** The two SDKs have no vaults, identities or role assignments. */
const typed: Record<string, Operations<TypedClients>> = {
  [types.virtualMachine]: of("compute", virtualMachines),
  [types.availabilitySet]: of("compute", availabilitySets),
  [types.disk]: of("compute", disks),
  [types.balancer]: of("network", loadBalancers),
  [types.nic]: of("network", networkInterfaces),
  [types.securityGroup]: of("network", securityGroups),
  [types.publicAddress]: of("network", publicAddresses),
  [types.routeTable]: of("network", routeTables),
  [types.virtualNetwork]: of("network", virtualNetworks),
};

export async function perform(step: PoolStep, { azure, pin, unpin }: Tools): Promise<Operation | undefined> {
  switch (step.action) {
    case "create":
      return create(azure, step.id, step.body, step.ifMatch);
    case "write":
      return azure.send(step.write);
    case "delete":
      return remove(azure, step.id);
    case "run":
      return runScript(azure, step.id, step.script);
    case "make-authorities": {
      const [{ makeAuthorities }, { writeAuthorities }] = await Promise.all([
        import("../pki.ts"),
        import("./vault.ts"),
      ]);
      await pin(step.pin, await writeAuthorities(azure, step.vaultUri, await makeAuthorities(Date.now())));
      return undefined;
    }
    case "forget-authorities":
      await unpin(step.pin);
      return undefined;
  }
}

/** The SDKs' models are ARM's JSON with each `properties` merged into its parent. */
function modelOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(modelOf);
  if (!isObject(value)) return value;
  const { properties, tags, ...rest } = value;
  const fields = Object.entries({ ...rest, ...(properties as JsonObject | undefined) });
  return {
    ...Object.fromEntries(fields.map(([name, inner]) => [name, modelOf(inner)])),
    ...(tags !== undefined && { tags }),
  };
}

function create(azure: Azure, id: string, body: JsonObject, ifMatch?: string): Promise<Operation | undefined> {
  const api = typed[typeOf(id)];
  if (!api) return createRaw(azure, id, body);
  const { subscriptionId, resourceGroup, name } = parseArmId(id) as ArmId;
  // A first write must not replace what someone else made a moment ago, and a second must not make a VM anew.
  const requestOptions: { headers: Record<string, string> } = {
    headers: ifMatch ? { "If-Match": ifMatch } : { "If-None-Match": "*" },
  };
  return azure.start(subscriptionId, (clients, options) => {
    const conditional = { ...options, requestOptions };
    return api.createOrUpdate(clients, resourceGroup, name, modelOf(body) as never, conditional);
  });
}

async function createRaw(azure: Azure, id: string, body: JsonObject): Promise<Operation | undefined> {
  try {
    return await azure.send({ method: "PUT", id, body });
  } catch (error) {
    if (!(error instanceof ArmError)) throw error;
    // A new identity takes a while to become known.
    if (error.code === "PrincipalNotFound")
      throw new ArmError({ status: 503, code: error.code, message: "the masters' identity has not spread yet" });
    const properties = body.properties as JsonObject | undefined;
    const softDeleted = typeOf(id) === types.vault && error.status === 409 && /deleted/i.test(error.message);
    if (!softDeleted || properties?.createMode) throw error;
    return createRaw(azure, id, { ...body, properties: { ...properties, createMode: "recover" } });
  }
}

function remove(azure: Azure, id: string): Promise<Operation | undefined> {
  const api = typed[typeOf(id)];
  if (!api) return azure.send({ method: "DELETE", id });
  const { subscriptionId, resourceGroup, name } = parseArmId(id) as ArmId;
  return azure.start(subscriptionId, (clients, options) => api.$delete(clients, resourceGroup, name, options));
}

export function runScript(azure: Azure, vmId: string, script: string): Promise<Operation | undefined> {
  const { subscriptionId, resourceGroup, name } = parseArmId(vmId) as ArmId;
  const command = { commandId: "RunShellScript", script: script.split("\n") };
  return azure.start(subscriptionId, ({ compute }, options) =>
    virtualMachines.runCommand(compute, resourceGroup, name, command, options),
  );
}
