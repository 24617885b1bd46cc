import { ArmError } from "../../arm/arm-error.ts";
import type { Operation, Reader } from "../../arm/azure.ts";
import type { Balancer } from "../../arm/network/balancer.ts";
import type { Controller, Scope, Tools } from "../../graph/controller.ts";
import { readPublicAddresses } from "./addresses.ts";
import { balancerId } from "./desired.ts";
import { creationRefused, isOurs, type Memory, mergeMemory } from "./ownership.ts";
import { type BalancerStep, type Observed, plan } from "./plan.ts";

export const controller: Controller<Observed, Memory, BalancerStep> = { observe, plan, perform, mergeMemory };

async function observe(scope: Scope<Memory>, azure: Reader): Promise<Observed> {
  const { root } = scope;
  if (root.goal === "orphaned") return { addresses: {} };
  const balancer = await azure.get<Balancer>(balancerId(root.object));
  const showsAddresses = balancer && root.goal === "present" && (root.adopt || isOurs(scope, balancer));
  return { balancer, addresses: showsAddresses ? await readPublicAddresses(root, balancer, azure) : {} };
}

async function perform({ write, creates }: BalancerStep, { azure, pin, unpin }: Tools): Promise<Operation | undefined> {
  if (!creates) return azure.send(write);
  await unpin(creationRefused);
  try {
    return await azure.send(write);
  } catch (error) {
    // After a refusal, a load balancer that turns up is someone else's, however like the spec it is.
    if (error instanceof ArmError && !error.transient) await pin(creationRefused, error.code);
    throw error;
  }
}
