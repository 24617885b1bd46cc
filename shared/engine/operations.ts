// Starts steps and follows their operations for a bounded time.
import { ArmError } from "../arm/arm-error.ts";
import type { AnyController, Step, Tools } from "../graph/controller.ts";
import { second } from "../model/clock.ts";
import type { RunningOperation } from "../store/records.ts";
import type { Runtime } from "./runtime.ts";

type Started = Omit<RunningOperation, "operation">;

export type Ending =
  | ({ state: "succeeded"; output: unknown } & Started)
  | ({ state: "failed"; error: ArmError } & Started)
  | ({ state: "running" } & RunningOperation);

const firstPollMs = 60;
const slowestPollMs = 5 * second;

export async function carryOut(
  runtime: Runtime,
  { controller, tools }: { controller: AnyController; tools: Tools },
  { step, signatures }: { step: Step; signatures: string[] },
  followMs: number,
): Promise<Ending> {
  const { clock } = runtime;
  const started = { step, signatures, startedAt: clock.now() };
  let ending = await caught(started, async () => {
    const operation = await controller.perform(step, tools);
    return operation
      ? { ...started, state: "running", operation }
      : { ...started, state: "succeeded", output: undefined };
  });
  const deadline = started.startedAt + followMs;
  for (let pause = firstPollMs; ending.state === "running"; pause = Math.min(slowestPollMs, pause * 1.6)) {
    const waitMs = ending.operation.retryAfterMs || pause;
    if (clock.now() + waitMs > deadline) break;
    await clock.sleep(waitMs);
    ending = await pollOnce(runtime, ending);
  }
  return ending;
}

export function pollOnce(
  { azure }: Runtime,
  { operation, step, signatures, startedAt }: RunningOperation,
): Promise<Ending> {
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

async function caught(started: Started, attempt: () => Promise<Ending>): Promise<Ending> {
  try {
    return await attempt();
  } catch (thrown) {
    // Thrown on, it would end the invocation while its sibling steps are still writing.
    return { ...started, state: "failed", error: asArmError(thrown) };
  }
}

export function asArmError(thrown: unknown): ArmError {
  if (thrown instanceof ArmError) return thrown;
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  return new ArmError({ status: 500, code: "TrimtabError", message });
}
