// Declares the bridge's managed identity and run commands. Their failure never makes the Cluster fall back to its last
// good spec, so it blocks no Service.
import type { Operation } from "../../../arm/azure.ts";
import { runScript } from "../../../arm/compute-actions.ts";
import type { Blocker, Command, Composition, DesiredResource } from "../../../graph/controller.ts";
import type { Tools } from "../../../graph/scope.ts";
import type { Change } from "../../../model/change.ts";
import { fenced, fenceFiles } from "../../node-boot/fence.ts";
import { settingsOf } from "../controller/parsed-specs.ts";
import type { BridgeContext, BridgeHost } from "./observe.ts";
import { type BridgeHostState, type CommandFailureRecord, commandKey } from "./state.ts";

/** What the bridge adds to the Cluster's plan. */
export type BridgePlan = Pick<Composition<unknown>, "claims" | "claimLookups"> & {
  resources: DesiredResource[];
  commands?: Command[];
  /** The masters on which something is left to do. */
  pending: BridgeHost[];
  /** What the pending masters must do: `uninstallTask`, or the digest of the settings to install. */
  task?: string;
  changes?: Change[];
  blocker?: Blocker;
  warning?: string;
  /** The principal that may act as this Cluster's bridge. */
  principalId?: string;
};

export function declareIdentity({ context: { root }, identityId, location }: BridgeContext): DesiredResource {
  const { tags } = settingsOf(root.spec ?? root.object);
  const body = { location, tags };
  return { id: identityId, owner: root.key, body, adopt: root.adopt, isolated: true, secondary: true };
}

/** The MasterPool owns the VM, so the Cluster only adds or removes this one identity. */
export function declareAssignment(
  { context, identityId }: BridgeContext,
  { id }: BridgeHost,
  assigned: boolean,
): DesiredResource {
  return {
    id,
    owner: context.root.key,
    mode: "merged",
    body: { identity: { userAssignedIdentities: assigned ? { [identityId]: {} } : {} } },
    after: assigned ? [identityId] : undefined,
    adopt: true,
    isolated: true,
    secondary: true,
    ignoreFailure: true,
  };
}

export function failureOfTask(
  task: string | undefined,
  record: BridgeHostState | undefined,
): CommandFailureRecord | undefined {
  return record?.failure?.task === task ? record?.failure : undefined;
}

/** Returns the run command for a master, or no command while the back-off after a failure lasts. */
export function commandOn(
  { context: { root, now, retry } }: BridgeContext,
  { id, vm, record }: BridgeHost,
  task: string,
  script: (tools: Tools) => Promise<string>,
): Command[] {
  const failure = failureOfTask(task, record);
  if (!vm || !record || (failure && failure.retryAt > now && failure.retry === retry)) return [];
  const run = async (tools: Tools): Promise<Operation | undefined> =>
    runScript(tools.azure, id, fenced(await script(tools), now, fenceFiles.bridge));
  return [{ id, owner: root.key, run, remember: commandKey(record, task), mayFail: "always" }];
}
