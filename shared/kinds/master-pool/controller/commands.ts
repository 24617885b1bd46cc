import { ArmError } from "../../../arm/arm-error.ts";
import type { Azure, Operation } from "../../../arm/azure.ts";
import { runScript } from "../../../arm/compute-actions.ts";
import { commandFailureIn } from "../../../graph/command-failure.ts";
import type { Command } from "../../../graph/controller.ts";
import type { Tools } from "../../../graph/scope.ts";
import { second, systemClock } from "../../../model/clock.ts";
import { textAt } from "../../../model/json.ts";
import { fenced, fenceFiles } from "../../node-boot/fence.ts";
import { answerIn, type ScriptAnswer } from "../../node-boot/run-command.ts";
import type { PoolDraft } from "./draft.ts";

/** Runs a script on a master. The next plan finds its answer under `key`. */
export function runOnMaster({ context, commands }: PoolDraft, id: string, key: string, script: string): void {
  const run: Command["run"] = ({ azure }) => runScript(azure, id, fenced(script, context.now, fenceFiles.masterPool));
  commands.push({ id, owner: context.root.key, remember: key, mayFail: "ifRefused", run });
}

/**
 * Deletes the VM only if it still has this `vmId`, so that a stalled handler cannot delete a newer VM of the same name.
 * It bypasses the SDK, which would send no etag.
 */
export function deleteSameVm(id: string, vmId: string): Command["run"] {
  return async ({ azure }: Tools): Promise<Operation | undefined> => {
    const vm = await azure.get(id);
    const isSame = textAt(vm, "properties", "vmId") === vmId;
    return isSame ? azure.send({ method: "DELETE", id, ifMatch: textAt(vm, "etag") }) : undefined;
  };
}

/** What Azure said, if it has just failed to run the command with this key. */
export function commandFailureOf({ context }: PoolDraft, key: string): string | undefined {
  return commandFailureIn(context.results[key])?.message;
}

/** Undefined unless the command has just ended. A script that did not get as far as answering has failed. */
export function answerTo(draft: PoolDraft, key: string): ScriptAnswer | undefined {
  const { results } = draft.context;
  if (!Object.hasOwn(results, key)) return undefined;
  const failure = commandFailureOf(draft, key);
  const detail = failure ? `Azure did not run its script: ${failure}` : "it gave no answer";
  return answerIn(results[key]) ?? { word: "failed", detail };
}

/** Runs a script from an HTTP request, and waits for its answer. */
export async function runScriptAndWait(
  azure: Azure,
  vmId: string,
  script: string,
  deadline: number,
): Promise<ScriptAnswer> {
  const failed = (detail: string): ScriptAnswer => ({ word: "failed", detail });
  try {
    const operation = systemClock.now() < deadline ? await runScript(azure, vmId, script) : undefined;
    while (operation && systemClock.now() < deadline) {
      const progress = await azure.poll(operation);
      if (progress.done) return answerIn(progress.output) ?? failed("the master gave no answer");
      await systemClock.sleep(Math.min(Math.max(progress.retryAfterMs, 250), 5 * second));
    }
    return failed("the master did not answer in time");
  } catch (error) {
    if (error instanceof ArmError) return failed(error.message);
    throw error;
  }
}
