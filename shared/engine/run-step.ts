// Starts steps and follows their operations for a bounded time.

import { ArmError } from "../arm/arm-error.ts";
import type { Operation } from "../arm/azure.ts";
import { startWrite } from "../arm/write.ts";
import type { Step, Tools } from "../graph/scope.ts";
import { second } from "../model/clock.ts";
import { messageOf } from "../model/request-error.ts";
import type { RunningOperation } from "../store/records.ts";
import { logInternalError } from "../telemetry/log.ts";
import type { Runtime } from "./runtime.ts";

/** `accepted` means that ARM accepted the write, even if its operation failed later. */
type Started = Omit<RunningOperation, "operation"> & Pick<Step, "undo"> & { accepted: boolean };

export type StepResult =
  | ({ state: "succeeded"; output: unknown; unconfirmed?: true } & Started)
  | ({ state: "failed"; error: ArmError } & Started)
  | ({ state: "running"; operation: Operation } & Started);

const firstPollMs = 60;
const slowestPollMs = 5 * second;

export async function runStep(
  runtime: Runtime,
  tools: Tools,
  { step, signatures }: { step: Step; signatures: string[] },
  followMs: number,
): Promise<StepResult> {
  const { clock } = runtime;
  const started = { step, signatures, undo: step.undo, startedAt: clock.now(), accepted: false };
  let result = await catchAsFailure(started, async () => {
    const operation = await (step.write ? startWrite(tools.azure, step.write) : step.run(tools));
    const accepted = { ...started, accepted: true };
    return operation
      ? { ...accepted, state: "running", operation }
      : { ...accepted, state: "succeeded", output: undefined };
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
  { operation, step, signatures, startedAt, undo }: RunningOperation & Pick<Step, "undo">,
): Promise<StepResult> {
  const started = { step, signatures, startedAt, undo, accepted: true };
  return catchAsFailure(started, async () => {
    const progress = await azure.poll(operation);
    if (progress.done)
      return { ...started, state: "succeeded", output: progress.output, unconfirmed: progress.unconfirmed };
    return { ...started, state: "running", operation: { ...operation, retryAfterMs: progress.retryAfterMs } };
  });
}

/** The part of a running operation that is stored. It leaves out the request's body. */
export function storedForm({ step, operation, startedAt, signatures }: RunningOperation): RunningOperation {
  const { id, members, errorHints, uses, action, last, background, isolated, remember, mayFail } = step;
  return {
    step: { id, members, errorHints, uses, action, last, background, isolated, remember, mayFail },
    operation,
    startedAt,
    signatures,
  };
}

async function catchAsFailure(started: Started, attempt: () => Promise<StepResult>): Promise<StepResult> {
  try {
    return await attempt();
  } catch (thrown) {
    // Rethrowing would end the invocation while the round's other steps are still writing.
    return { ...started, state: "failed", error: asArmError(thrown) };
  }
}

function asArmError(thrown: unknown): ArmError {
  if (thrown instanceof ArmError) return thrown;
  logInternalError(thrown);
  return new ArmError({ status: 500, code: "TrimtabError", message: messageOf(thrown) });
}
