// Starts steps and follows their operations for a bounded time.
import { ArmError } from "../arm/arm-error.ts";
import type { AnyController, Step, Tools } from "../graph/controller.ts";
import { second } from "../model/clock.ts";
import type { RunningOperation } from "../store/records.ts";
import type { Runtime } from "./runtime.ts";

type Started = Omit<RunningOperation, "operation">;

export type StepResult =
  | ({ state: "succeeded"; output: unknown } & Started)
  | ({ state: "failed"; error: ArmError } & Started)
  | ({ state: "running" } & RunningOperation);

const firstPollMs = 60;
const slowestPollMs = 5 * second;

export async function runStep(
  runtime: Runtime,
  { controller, tools }: { controller: AnyController; tools: Tools },
  { step, signatures }: { step: Step; signatures: string[] },
  followMs: number,
): Promise<StepResult> {
  const { clock } = runtime;
  const started = { step, signatures, startedAt: clock.now() };
  let result = await caught(started, async () => {
    const operation = await controller.perform(step, tools);
    return operation
      ? { ...started, state: "running", operation }
      : { ...started, state: "succeeded", output: undefined };
  });
  const deadline = started.startedAt + followMs;
  for (let pause = firstPollMs; result.state === "running"; pause = Math.min(slowestPollMs, pause * 1.6)) {
    const waitMs = result.operation.retryAfterMs || pause;
    if (clock.now() + waitMs > deadline) break;
    await clock.sleep(waitMs);
    result = await pollOnce(runtime, result);
  }
  return result;
}

export function pollOnce(
  { azure }: Runtime,
  { operation, step, signatures, startedAt }: RunningOperation,
): Promise<StepResult> {
  const started = { step, signatures, startedAt };
  return caught(started, async () => {
    const progress = await azure.poll(operation);
    if (progress.done) return { ...started, state: "succeeded", output: progress.output };
    return { ...started, state: "running", operation: { ...operation, retryAfterMs: progress.retryAfterMs } };
  });
}

/** Keeps only the engine's part of a step: the kind's part holds whole request bodies. */
export function storedForm({ step, operation, startedAt, signatures }: RunningOperation): RunningOperation {
  const { id, members, clues, remember } = step;
  return { step: { id, members, clues, remember }, operation, startedAt, signatures };
}

async function caught(started: Started, attempt: () => Promise<StepResult>): Promise<StepResult> {
  try {
    return await attempt();
  } catch (thrown) {
    // Rethrowing would end the invocation while the round's other steps are still writing.
    return { ...started, state: "failed", error: asArmError(thrown) };
  }
}

export function asArmError(thrown: unknown): ArmError {
  if (thrown instanceof ArmError) return thrown;
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  return new ArmError({ status: 500, code: "TrimtabError", message });
}
