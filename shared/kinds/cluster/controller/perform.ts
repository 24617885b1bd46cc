import { $delete, createOrUpdate } from "@azure/arm-network/api/publicIPAddresses";
import type { Operation } from "../../../arm/azure.ts";
import { parseArmId } from "../../../arm/id.ts";
import type { Tools } from "../../../graph/controller.ts";
import type { ClusterStep } from "./steps.ts";

export function perform(step: ClusterStep, { azure }: Tools): Promise<Operation | undefined> {
  if (step.action === "write") return azure.send(step.write);
  const id = parseArmId(step.id);
  if (!id) throw new Error(`${step.id} is not the id of a public IP`);
  const { subscriptionId, resourceGroup, name } = id;
  const onlyIfNew = { requestOptions: { headers: { "If-None-Match": "*" } } };
  return azure.start(subscriptionId, ({ network }, options) =>
    step.action === "createIp"
      ? createOrUpdate(network, resourceGroup, name, step.ip, { ...options, ...onlyIfNew })
      : $delete(network, resourceGroup, name, options),
  );
}
