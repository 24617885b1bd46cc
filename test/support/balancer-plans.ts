import { controller } from "../../shared/kinds/load-balancer/controller/index.ts";
import { asJson, memoryAzure, planRig } from "./plan-rig.ts";

/** Plans one LoadBalancer object against one body from Azure. */
export async function planOf(object, balancer, member = {}, scope = {}) {
  const rig = planRig(controller, object, memoryAzure(balancer ? [balancer] : []));
  rig.set("root", member);
  const { outcomes, steps, memory, claims, waitMs } = await rig.plan(scope);
  const [step] = steps;
  return { ...outcomes.get("root"), step, write: step?.write, memory: asJson(memory.get("root")), claims, waitMs };
}
