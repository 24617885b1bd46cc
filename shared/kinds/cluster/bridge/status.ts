// Adds the bridge's progress and failures to the status of a Cluster.

import { blocked } from "../../../graph/blockers.ts";
import type { Blocker, Progress, Report } from "../../../graph/controller.ts";
import type { Cause } from "../../../model/cause.ts";
import type { JsonObject } from "../../../model/json.ts";
import { noNodes } from "../controller/cluster-status.ts";
import type { ClusterState } from "../controller/state.ts";
import type { BridgeContext, BridgeHost } from "./observe.ts";
import { type BridgePlan, failureOfTask } from "./resources.ts";
import { type BridgeState, isPersistent } from "./state.ts";
import { isAbandoned } from "./uninstall.ts";

export function withBridgeStatus(
  report: Report<ClusterState>,
  bridge: BridgeContext,
  plan: BridgePlan,
  progress: Progress,
): Report<ClusterState> {
  const { context, wanted, masters } = bridge;
  const { pending, task, warning } = plan;
  const retries = pending.flatMap(({ record }) => failureOfTask(task, record)?.retryAt ?? []);
  const warnings: Cause[] = warning ? [{ field: "spec.bridge", reason: notInstalled, message: warning }] : [];
  const work = {
    unfinished: true,
    reason: wanted ? "InstallingBridge" : "RemovingBridge",
    message: `${wanted ? "installing the bridge on" : "removing the bridge from"} ${pending.map(progressOf).join(", ")}`,
  };
  // A master that has never had the identity is a new one, and not one that someone took it from.
  const isNew = ({ vm, hasIdentity, record }: BridgeHost): boolean =>
    vm !== undefined && !hasIdentity && !record?.touched;
  const hasWrites = progress.writes.length > 0;
  return {
    ...report,
    ...(warning && [undefined, noNodes].includes(report.reason) ? { reason: notInstalled, message: warning } : {}),
    ...(pending.length > 0 ? work : {}),
    state: { ...report.state, bridge: stateOf(bridge, plan) },
    status: { ...report.status, bridge: wanted ? statusOf(bridge, plan) : undefined },
    blocker: report.blocker ?? plan.blocker ?? failureBlocker(bridge, plan) ?? refusalBlocker(bridge, progress),
    warnings: report.warnings && [...report.warnings, ...warnings],
    notices: [...(report.notices ?? []), ...(wanted ? [] : masters.filter(isAbandoned).map(abandonedNotice))],
    changes: [...(report.changes ?? []), ...(plan.changes ?? [])],
    recordedFields: ["bridge"],
    expected: report.expected || (wanted && !context.root.frozen && hasWrites && pending.some(isNew)),
    partial: report.partial && pending.length === 0 && Object.keys(context.results).length === 0,
    requeueAt: retries.length > 0 ? Math.min(...retries) : undefined,
  };
}

const notInstalled = "BridgeNotInstalled";

function stateOf({ context, wanted, masters }: BridgeContext, plan: BridgePlan): BridgeState | undefined {
  const { pending, principalId, blocker, commands = [] } = plan;
  const isNeeded = wanted ? (principalId ?? context.root.state?.bridge) : pending.length > 0 || blocker;
  if (!isNeeded) return undefined;
  const state: BridgeState = { principalId, masters: {} };
  const mayRun = !context.root.held && !context.root.frozen;
  for (const { name, id, record } of masters) {
    // This is saved before the command is sent. Its result may be lost, so the master's settings are unknown from now.
    const isSent = mayRun && commands.some((command) => command.id === id);
    if (record) state.masters[name] = isSent ? { ...record, touched: true, settings: undefined } : record;
  }
  return state;
}

function statusOf(
  { identityId, masters }: BridgeContext,
  { pending, principalId, task }: BridgePlan,
): JsonObject | undefined {
  const describe = (master: BridgeHost): JsonObject => {
    const { name, record } = master;
    const failure = failureOfTask(task, record);
    const unfinished = failure && isPersistent(failure) ? "Failed" : "Installing";
    const stage = pending.includes(master) ? unfinished : record?.settings ? "Installed" : "Waiting";
    return { name, stage, version: record?.version, sha256: record?.sha256, log: failure?.log };
  };
  return principalId ? { identity: identityId, principalId, masters: masters.map(describe) } : undefined;
}

function progressOf({ name, record }: BridgeHost): string {
  return record?.failure ? `${name} (${record.failure.message})` : name;
}

function failureBlocker({ wanted }: BridgeContext, { pending, task }: BridgePlan): Blocker | undefined {
  for (const { name, record } of wanted ? pending : []) {
    const failure = failureOfTask(task, record);
    if (!failure || !isPersistent(failure)) continue;
    const read = failure.log ? "read its log in status.bridge, and " : "";
    const remedy = `${read}fix the cause; Trimtab tries again by itself, or set spec.bridge to false to do without`;
    return blocked("BridgeFailed", `the bridge is not installed on ${name}: ${failure.message}`, remedy);
  }
  return undefined;
}

function refusalBlocker({ identityId, masters }: BridgeContext, { refused }: Progress): Blocker | undefined {
  const found = refused.find(({ id }) => id === identityId || masters.some((master) => master.id === id));
  return found && blocked("AzureRefused", found.message);
}

function abandonedNotice({ name, record }: BridgeHost): string {
  return `the bridge could not be removed from ${name} (${record?.failure?.message}); Trimtab no longer accepts it, so run systemctl disable --now trimtab-bridge there`;
}
