// The steps by which a rollout replaces, resizes or restarts one master. The planner saves each step before it sends
// that step's command.

import { armId } from "../../../arm/id.ts";
import { isBusy, provisioningState } from "../../../arm/provisioning.ts";
import { minute, second } from "../../../model/clock.ts";
import { isDueForRenewal } from "../controller/certificate-expiry.ts";
import { setupFor } from "../controller/cluster-secrets.ts";
import { answerTo, commandFailureOf, deleteSameVm, runOnMaster } from "../controller/commands.ts";
import { currentControlPlane, hasControlPlane } from "../controller/control-plane.ts";
import type { PoolDraft } from "../controller/draft.ts";
import { diskBlocker } from "../controller/etcd-disks.ts";
import { clientIdOf } from "../controller/key-vault-access.ts";
import { recordFacts } from "../controller/master-facts.ts";
import { type ExistingMaster, hasOtherSize, isServing, replaceCommand } from "../controller/observe-masters.ts";
import { outdatedOf } from "../controller/outdated-masters.ts";
import { isJoining, isSoleVoter } from "../controller/state.ts";
import { settingsDigest } from "../kubeadm/settings.ts";
import { drainNodesScript } from "../worker-pool/run-commands.ts";
import { prepareCluster, takeSnapshot } from "./cluster-steps.ts";
import { checkAll, checkQuorum, freshForMs, healthOf, isUnchecked, runsEtcd } from "./health.ts";
import type { ScriptTarget } from "./scripts/common.ts";
import { releaseScript } from "./scripts/health.ts";
import { reconfigureScript, renewScript } from "./scripts/in-place.ts";
import type { Disruption, RolloutFailure, RolloutStep } from "./state.ts";
import type { RolloutStepInput, RolloutStepResult } from "./step.ts";
import { retryCommand, specDigest } from "./stop-and-retry.ts";

const drainLimitMs = 30 * minute;
const drainPauseMs = 20 * second;

const steps: Record<RolloutStep, (input: RolloutStepInput) => RolloutStepResult> = {
  check,
  snapshot: takeSnapshot,
  prepare: prepareCluster,
  drain,
  release,
  work,
  wait,
};

/** Takes the disruption as far as it can go now. */
export function advanceDisruption(
  draft: PoolDraft,
  existing: ExistingMaster[],
  disruption: Disruption,
): "done" | RolloutFailure | undefined {
  const master = existing.find(({ index }) => index === disruption.index);
  // Its VM has been deleted, by this or by someone else. A lost master is made again as any other is.
  if (master?.record.vmId !== disruption.vmId) disruption.step = "wait";
  for (let result: RolloutStepResult; master; Object.assign(disruption, { step: result, since: draft.context.now })) {
    result = steps[disruption.step]({ draft, existing, master, disruption });
    if (result === undefined || result === "done" || typeof result === "object") return result;
  }
  return undefined;
}

function keyOf({ step, vmId, since }: Disruption): string {
  return `${step}/${vmId}/${since}`;
}

function retryableFailure(reason: string, message: string, remedy: string): RolloutFailure {
  return { reason, message, remedy, isRetryable: true };
}

function quorumAtRisk({ name }: ExistingMaster, why: string): RolloutFailure {
  const message = `${name} was left alone, since etcd's quorum would be at risk: ${why}`;
  return retryableFailure("QuorumAtRisk", message, "repair or replace that master first");
}

function failed({ name }: ExistingMaster, why: string, remedy: string): RolloutFailure {
  return { reason: "RolloutFailed", message: `the rollout has stopped at ${name}: ${why}`, remedy };
}

function check({ draft, existing, master, disruption }: RolloutStepInput): RolloutStepResult {
  const checkedAt = checkAll(draft, existing, disruption.since);
  if (checkedAt === undefined) return undefined;
  const { work } = disruption;
  const { refusal, ...found } = checkQuorum(draft, existing, master, work);
  if (refusal !== undefined) return quorumAtRisk(master, refusal);
  Object.assign(disruption, found, { checkedAt, drain: undefined });
  const replace = replaceCommand(draft, master.index);
  if (work !== "replace" && (master.stopped || master.failed || !master.record.votes))
    return retryableFailure(
      "MasterStopped",
      `${master.name} is not running, so nothing was done`,
      `start it, or ${replace}`,
    );
  if (work !== "replace" && work !== "resize" && disruption.member === "unknown") {
    const message = `${master.name} was left alone, since it does not answer: ${healthOf(master).problem}`;
    return retryableFailure("MasterUnhealthy", message, `restart it, or ${replace}`);
  }
  if (work === "renew" || work === "resize") return "drain";
  return preflightFailure(draft, master, disruption) ?? "snapshot";
}

/**
 * Checks that the work can be done. etcd's only member is a special case: its new VM must start from the old VM's disk,
 * with the version of the data on it.
 */
function preflightFailure(draft: PoolDraft, master: ExistingMaster, { work }: Disruption): RolloutFailure | undefined {
  const { problem } = healthOf(master);
  const { version, settings } = outdatedOf(draft, master);
  // An unhealthy master is not upgraded, so without this check it would be restarted again and again.
  if (work === "upgrade" && problem && settings.length === 0)
    return retryableFailure(
      "MasterUnhealthy",
      `the upgrade has not begun, since ${problem}`,
      `repair ${master.name} first`,
    );
  if (work !== "replace" || !isSoleVoter(draft.state, master.index)) return undefined;
  const disk = diskBlocker(draft, master);
  if (disk) return retryableFailure(disk.reason, disk.message, `${disk.remedy}, or grow the pool to three first`);
  if (draft.pool.config.cloudInit === undefined || version.length === 0) return undefined;
  const message = "Trimtab cannot upgrade a lone master that your own cloudInit has set up";
  return retryableFailure("UpgradeNotSupported", message, "run kubeadm upgrade on it, and then trimtab refresh");
}

/** The master that runs the drain. There is none if the check found this master's member down, or no master healthy. */
function drainHelper({ existing, master, disruption }: RolloutStepInput): ExistingMaster | undefined {
  return disruption.member === "down" ? undefined : [master, ...existing].find((one) => !healthOf(one).problem);
}

function isCheckFresh({ draft, disruption }: RolloutStepInput): boolean {
  return draft.context.now <= (disruption.checkedAt ?? 0) + freshForMs;
}

/** The drain was skipped on a check that is now old. A script checks the peers, but not whether its own master is back. */
function mayNeedDrain(input: RolloutStepInput): boolean {
  return !drainHelper(input) && !isCheckFresh(input) && !input.draft.context.running.has(armId(input.master.vm.id));
}

/** A master that does not answer may still run pods, so another drains it. */
function drain(input: RolloutStepInput): RolloutStepResult {
  const { draft, master, disruption } = input;
  const { now } = draft.context;
  const { node } = healthOf(master);
  const helper = drainHelper(input);
  if (!helper || node === "alone") return "release";
  const answer = answerTo(draft, keyOf(disruption));
  if (answer?.word === "done") return "release";
  if (answer) {
    const problem = answer.detail || "pods are still terminating";
    const message = `${master.name} could not be drained, and was left alone: ${problem}`;
    if (answer.word === "failed") return retryableFailure("DrainFailed", message, `check ${helper.name}`);
    if (now > disruption.since + drainLimitMs)
      return retryableFailure("DrainFailed", message, "move that pod, or change its disruption budget");
    disruption.drain = { problem, retryAt: now + drainPauseMs };
  }
  if (node !== "cordoned") master.record.cordoned = true;
  const retryAt = disruption.drain?.retryAt ?? now;
  if (retryAt > now) draft.deadlines.push(retryAt);
  else runOnMaster(draft, helper.vm.id, keyOf(disruption), drainNodesScript([master.name]));
  return undefined;
}

/** Leadership goes to a master that is already up to date, so that it need not move again. */
function targetOf({ draft, existing, master, disruption }: RolloutStepInput): ScriptTarget {
  const current = currentControlPlane(draft);
  const rank = (address: string): number => {
    const peer = existing.find((one) => one.address === address);
    return peer && hasControlPlane(peer.record, current) ? peer.index : Number.MAX_SAFE_INTEGER;
  };
  const peers = disruption.peers?.toSorted((a, b) => rank(a) - rank(b));
  return { name: master.name, address: master.address, vmId: disruption.vmId, peers };
}

/** A VM that Azure is deleting runs on for a while, and would pass a script's own check. */
function isLosingPeer({ draft, existing, master, disruption }: RolloutStepInput): boolean {
  const isDeleting = ({ address, live }: ExistingMaster): boolean =>
    disruption.peers?.includes(address) === true && provisioningState(live) === "Deleting";
  return existing.some(isDeleting) && !draft.context.running.has(armId(master.vm.id));
}

/** A script that works on the running VM moves the leadership itself. */
function release(input: RolloutStepInput): RolloutStepResult {
  const { draft, existing, master, disruption } = input;
  const { work, member, peers = [] } = disruption;
  const isOff = master.stopped || master.failed;
  const hasPeers = member === "up" && peers.length > 0;
  // A joining master could become a member before its VM is deleted. If etcd has only one other member, that would lose
  // quorum.
  const mayJoin = isJoining(master.record) && !isOff && (member === "down" || peers.length < 2);
  const leaves = work === "replace" && (hasPeers || mayJoin);
  if (!leaves && !(work === "resize" && hasPeers)) return "work";
  const answer = answerTo(draft, keyOf(disruption));
  if (answer?.word === "done") {
    if (leaves) Object.assign(master.record, { withdrawn: true, votes: undefined });
    disruption.checkedAt = disruption.since;
    return "work";
  }
  if (isOff || isLosingPeer(input)) return "check";
  if (answer?.word === "retrying") return quorumAtRisk(master, answer.detail);
  if (answer && leaves)
    return failed(master, answer.detail, `check the masters, and ${replaceCommand(draft, master.index)}`);
  if (answer)
    return retryableFailure("MasterUnhealthy", `${master.name} was left alone: ${answer.detail}`, "check that master");
  if (mayNeedDrain(input)) return "check";
  if (leaves && master.record.health === "up") master.record.health = "doubted";
  const members = existing.flatMap((one) => (one !== master && runsEtcd(one) ? one.address : []));
  runOnMaster(draft, master.vm.id, keyOf(disruption), releaseScript(targetOf(input), leaves ? { members } : undefined));
  return undefined;
}

function work(input: RolloutStepInput): RolloutStepResult {
  const { draft, existing, master, disruption } = input;
  if (disruption.work !== "replace" && disruption.work !== "resize") return runInPlace(input);
  if (isBusy(master.live)) return undefined;
  if (disruption.work === "resize" && !hasOtherSize(master)) return "wait";
  if (master.record.withdrawn) return deleteVm(input);
  // Unlike a script, an ARM write cannot check etcd first. So it needs a recent health check that is still valid.
  const peers = existing.filter((one) => disruption.peers?.includes(one.address) && runsEtcd(one));
  if (!isCheckFresh(input) || peers.length !== disruption.peers?.length || isUnchecked(master)) return "check";
  if (peers.some(({ live }) => isBusy(live))) return undefined;
  if (disruption.work === "replace") return deleteVm(input);
  draft.resizes = master.index;
  return undefined;
}

function deleteVm({ draft, master, disruption }: RolloutStepInput): RolloutStepResult {
  const [{ id }, key] = [master.vm, keyOf(disruption)];
  const refusal = commandFailureOf(draft, key);
  if (refusal)
    return failed(
      master,
      `its VM could not be deleted: ${refusal}`,
      `fix that, and ${replaceCommand(draft, master.index)}`,
    );
  if (master.record.health === "up") master.record.health = "doubted";
  const run = deleteSameVm(id, disruption.vmId);
  draft.commands.push({ id, owner: draft.context.root.key, remember: key, mayFail: "ifRefused", run });
  return undefined;
}

function runInPlace(input: RolloutStepInput): RolloutStepResult {
  const { draft, master, disruption } = input;
  const { state, context, layout } = draft;
  const { record } = master;
  const [current, renews] = [currentControlPlane(draft), disruption.work === "renew"];
  const answer = answerTo(draft, keyOf(disruption));
  if (answer) {
    recordFacts(record, answer, state);
    record.bootLog = answer.log;
    if (answer.word === "retrying") return quorumAtRisk(master, answer.detail);
    if (answer.word !== "done") return inPlaceFailure(input, answer.detail);
    if (renews && isDueForRenewal(record, context.now)) return inPlaceFailure(input, "they still expire soon");
    // Without its peers, whose certificates have expired too, it cannot be healthy yet.
    if (renews && !disruption.peers) return "done";
    if (!renews) Object.assign(record, { settings: settingsDigest(current), changing: undefined });
    Object.assign(record, { health: "up", failure: undefined });
    return "wait";
  }
  if (master.stopped || master.failed || isLosingPeer(input) || mayNeedDrain(input)) return "check";
  const setup = setupFor(draft, current);
  const clientId = clientIdOf(context.live.get(layout.identityId));
  const script = renews
    ? renewScript(targetOf(input))
    : setup && clientId && reconfigureScript(targetOf(input), setup, clientId);
  if (!script) return undefined;
  Object.assign(record, { health: "doubted", changing: !renews || record.changing });
  runOnMaster(draft, master.vm.id, keyOf(disruption), script);
  return undefined;
}

function inPlaceFailure({ draft, master, disruption }: RolloutStepInput, why: string): RolloutFailure {
  const [read, replace] = ["read its bootLog in status.masters", replaceCommand(draft, master.index)];
  if (disruption.work !== "renew")
    return failed(master, why, `${read}; then correct or revert the spec, which repairs this master, or ${replace}`);
  const renew = `run trimtab renew mp ${draft.context.root.object.metadata.name}`;
  return failed(master, `its certificates were not renewed: ${why}`, `${read}; then ${renew}, or ${replace}`);
}

function wait({ draft, master, disruption }: RolloutStepInput): RolloutStepResult {
  if (!isServing(master) || master.record.cordoned) return undefined;
  const { work, spec } = disruption;
  if ((work !== "replace" && work !== "upgrade") || spec !== specDigest(draft) || draft.context.root.fallback)
    return "done";
  // Azure Policy can change every new VM, and an image can bring its own version. A second try would end the same way.
  const paths = work === "replace" ? outdatedOf(draft, master).fixed.map(({ path }) => path) : [];
  if (master.record.version !== currentControlPlane(draft).version) paths.push("Kubernetes version");
  if (paths.length === 0) return "done";
  const remedy = `bring the spec into line with it, or find what has changed it and ${retryCommand(draft)}`;
  return failed(master, `it still differs from the spec in ${paths.join(", ")}`, remedy);
}
