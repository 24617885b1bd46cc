// The commands that a pool runs on a master, one at a time, and what their answers change in its state.
// A command's key says what was asked, so that the answer can be read whatever has happened since.
import { ArmError } from "../../../../arm/arm-error.ts";
import type { Azure, Operation } from "../../../../arm/azure.ts";
import { runScript } from "../../../../arm/compute-actions.ts";
import type { Command } from "../../../../graph/controller.ts";
import type { Tools } from "../../../../graph/scope.ts";
import { hour, second } from "../../../../model/clock.ts";
import { fenced, fenceFiles } from "../../../node-boot/fence.ts";
import { answerIn, type ScriptAnswer } from "../../../node-boot/run-command.ts";
import { newBootstrapToken } from "../../bootstrap-token.ts";
import { writeSecret } from "../../controller/key-vault.ts";
import { nodeName, tokenSecretName } from "../names.ts";
import * as scripts from "../run-commands.ts";
import type { Instance } from "./instances.ts";
import type { WorkerPoolLayout } from "./layout.ts";
import type { WorkerPoolState } from "./state.ts";

export const tokenLifeMs = hour;

/** A script's answer has room for 200 characters, and takes one for each Node. */
const nodesAtOnce = 150;

type TaskVerb = "token" | "check" | "drain" | "uncordon" | "delete";

export type Task = {
  verb: TaskVerb;
  operands: string[];
  script: (azure: Azure) => Promise<string> | string;
  after?: string[];
};

export function tokenTask({ context, name, common, access }: WorkerPoolLayout, vaultUri: string): Task {
  const expiresAt = context.now + tokenLifeMs;
  // A worker reads the secret again for each try, so it does no harm that the secret is ahead of the cluster.
  const script = async (azure: Azure): Promise<string> => {
    const token = newBootstrapToken();
    await writeSecret(azure, vaultUri, {
      name: tokenSecretName,
      value: token,
      contentType: "text/plain",
      tags: common.tags,
      expiresAt,
    });
    return scripts.workerTokenScript(name, token, tokenLifeMs / second);
  };
  return { verb: "token", operands: [String(expiresAt)], script, after: [access.vault.id] };
}

function nodeTask(verb: TaskVerb, instances: Instance[], scriptFor: (nodes: string[]) => string): Task | undefined {
  const chosen = instances.slice(0, nodesAtOnce);
  const script = (): string => scriptFor(chosen.map((instance) => instance.nodeName));
  return chosen.length > 0 ? { verb, operands: chosen.map(({ instanceId }) => instanceId), script } : undefined;
}

export function checkTask(instances: Instance[], untilReady: boolean): Task | undefined {
  return nodeTask("check", instances, (nodes) => scripts.checkNodesScript(nodes, untilReady));
}

export function drainTask(instances: Instance[]): Task | undefined {
  const undrained = instances.filter(({ record }) => record.drain !== "finished");
  return nodeTask("drain", undrained, scripts.drainNodesScript);
}

export function uncordonTask(instances: Instance[]): Task | undefined {
  return nodeTask("uncordon", instances, scripts.uncordonNodesScript);
}

export function deleteNodesTask(
  { name, names }: WorkerPoolLayout,
  { gone, instances }: WorkerPoolState,
  etag: string = "-",
): Task {
  const nodes = (instanceIds: string[]): string[] => instanceIds.map((one) => nodeName(names.scaleSet, one));
  const script = (): string => scripts.deleteNodesScript(name, nodes(gone), nodes(Object.keys(instances)));
  return { verb: "delete", operands: [etag, ...gone], script };
}

/** Undefined while an earlier command runs, and once every master has failed in a row. The next sweep tries again. */
export function commandFor(
  task: Task,
  { context, name, masters }: WorkerPoolLayout,
  state: WorkerPoolState,
): Command | undefined {
  const { results, root } = context;
  const { vmIds } = masters;
  const tries = state.failure?.tries ?? 0;
  const [id] = vmIds;
  if (!id || (tries % vmIds.length === 0 && tries > 0 && Object.keys(results).length > 0)) return undefined;
  // This is saved before the command. If its answer is lost, the Node may be cordoned and may also hold pods.
  if ((task.verb === "drain" || task.verb === "uncordon") && !root.frozen) {
    for (const instanceId of task.operands) Object.assign(state.instances[instanceId] ?? {}, { drain: "started" });
  }
  // Checks start at the second master. The first creates the token, and so is the last to get a new Cluster's bridge,
  // just when the new workers are being checked.
  const first = (tries + (task.verb === "check" ? 1 : 0)) % vmIds.length;
  const inTurn = [...vmIds.slice(first), ...vmIds.slice(0, first)];
  const run = async ({ azure }: Tools): Promise<Operation | undefined> => {
    const script = await task.script(azure);
    // A late token may have replaced a newer one in the vault, so the cluster must still get it.
    if (task.verb === "token") return runOnAny(azure, inTurn, script);
    return runOnAny(azure, inTurn, fenced(script, context.now, fenceFiles.workerPool(name)));
  };
  return { id, owner: root.key, run, after: task.after, remember: [task.verb, ...task.operands].join(" ") };
}

/** A master may be stopped, lost, or busy with another command. */
async function runOnAny(
  azure: Azure,
  [vmId = "", ...others]: string[],
  script: string,
): Promise<Operation | undefined> {
  try {
    return await runScript(azure, vmId, script);
  } catch (error) {
    if (others.length === 0 || !(error instanceof ArmError) || ![404, 409].includes(error.status)) throw error;
    return runOnAny(azure, others, script);
  }
}

/** Returns the verbs that have just been answered. */
export function recordAnswers({ context }: WorkerPoolLayout, state: WorkerPoolState): TaskVerb[] {
  return Object.entries(context.results).map(([key, output]) => {
    const [verb, ...operands] = key.split(" ") as [TaskVerb, ...string[]];
    const answer = answerIn(output);
    if (!answer || answer.word === "failed") {
      state.failure = { message: answer?.detail ?? "it gave no answer", tries: (state.failure?.tries ?? 0) + 1 };
    } else {
      state.failure = undefined;
      recordAnswer(verb, operands, answer, state);
    }
    return verb;
  });
}

function recordAnswer(
  verb: TaskVerb,
  operands: string[],
  { word, detail }: ScriptAnswer,
  state: WorkerPoolState,
): void {
  if (verb === "token") {
    state.tokenExpiresAt = Number(operands[0]);
    state.caCertHash = /^sha256:[0-9a-f]{64}$/.exec(detail)?.[0] ?? state.caCertHash;
  } else if (verb === "delete") {
    const [etag, ...deleted] = operands;
    Object.assign(state, { cleanedAt: etag, gone: state.gone.filter((instanceId) => !deleted.includes(instanceId)) });
  } else {
    if (verb === "drain") state.drainProblem = word === "done" ? undefined : detail || "pods are still terminating";
    for (const [at, instanceId] of operands.entries()) {
      const record = state.instances[instanceId];
      if (!record) continue;
      if (verb === "check") record.node = scripts.nodeStates[detail[at] as keyof typeof scripts.nodeStates] ?? "absent";
      if (verb === "uncordon") record.drain = undefined;
      if (verb === "drain" && word === "done") record.drain = "finished";
    }
  }
}
