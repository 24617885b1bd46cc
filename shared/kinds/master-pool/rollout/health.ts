// Checks the health of every master and etcd member, and decides whether one can be taken down without losing quorum.
import { armId } from "../../../arm/id.ts";
import { isBusy } from "../../../arm/provisioning.ts";
import { minute } from "../../../model/clock.ts";
import { answerIn } from "../../node-boot/run-command.ts";
import { hasExpired } from "../controller/certificate-expiry.ts";
import { answerTo, runOnMaster } from "../controller/commands.ts";
import type { PoolDraft } from "../controller/draft.ts";
import { recordFacts } from "../controller/master-facts.ts";
import type { ExistingMaster } from "../controller/observe-masters.ts";
import { isOnStandby, isSoleVoter } from "../controller/state.ts";
import { checkScript } from "./scripts/health.ts";
import type { Disruption, MasterHealth, MasterOperation } from "./state.ts";

/** A run command takes up to a minute or two, and the check of one master may wait for another's. */
export const freshForMs = 5 * minute;

/** The key says when it was asked, since an answer may be read long after that, as when the host has died. */
const keyPattern = /^check\/([^/]+)\/(\d+)$/;

export function recordHealthChecks(draft: PoolDraft, existing: ExistingMaster[]): void {
  for (const key of Object.keys(draft.context.results)) {
    const [, vmId, at] = keyPattern.exec(key) ?? [];
    const record = vmId ? existing.find((master) => master.record.vmId === vmId)?.record : undefined;
    const answer = record && answerTo(draft, key);
    if (!record || !answer) continue;
    const { members, node } = answer.facts ?? {};
    const problem = answer.word !== "done" ? answer.detail : members ? undefined : "etcd does not list its members";
    const skipsDrain = node === "cordoned" || node === "alone";
    const isLate = Number(at) + freshForMs < draft.context.now;
    // A sick master may never answer in time, and asking it for ever would keep it from being replaced.
    const isTooSlow = isLate && record.checked?.isLate && !members;
    record.checked = {
      at: Number(at),
      problem,
      isSilent: answerIn(draft.context.results[key]) && !isTooSlow ? undefined : true,
      isLate: isLate || undefined,
      members: members?.split(" ").sort(),
      node: skipsDrain ? node : undefined,
    };
    if (!record.votes) continue;
    recordFacts(record, answer, draft.state);
    if (problem === undefined) Object.assign(record, { health: "up", failure: undefined, bootLog: undefined });
    else if (record.health === "up") record.health = "doubted";
  }
  // What it said before it was stopped must not count once it has been started.
  for (const master of existing) if (knownProblem(master)) master.record.checked = undefined;
}

/** What is known without asking. */
function knownProblem({ stopped, failed, record }: ExistingMaster): string | undefined {
  if (stopped) return "it is stopped";
  if (failed) return "Azure shows its VM as Failed";
  return isOnStandby(record) || record.withdrawn ? "it is not a member of etcd" : undefined;
}

export function healthOf(master: ExistingMaster): Omit<MasterHealth, "at"> {
  const problem = knownProblem(master);
  return problem ? { problem } : (master.record.checked ?? { problem: "it has not been checked" });
}

export function isUnchecked(master: ExistingMaster): boolean {
  return !master.record.checked && !knownProblem(master);
}

/** Its etcd member is healthy, whatever else is wrong with it. */
export function runsEtcd(master: ExistingMaster): boolean {
  return healthOf(master).members?.includes(master.address) === true;
}

/** Asks each master that has not answered since `since`. Once all have, returns the time of the oldest answer. */
export function checkAll(draft: PoolDraft, existing: ExistingMaster[], since: number): number | undefined {
  const { now, running } = draft.context;
  const asked = existing.filter((master) => !knownProblem(master));
  const unanswered = asked.filter(({ record: { checked }, live }) => {
    const isStale = checked && !checked.isSilent && checked.at + freshForMs < now;
    return !checked || checked.at < since || isStale || isBusy(live);
  });
  for (const { vm, name, record } of unanswered) {
    if (!running.has(armId(vm.id))) runOnMaster(draft, vm.id, `check/${record.vmId}/${now}`, checkScript(name));
  }
  if (unanswered.length > 0) return undefined;
  return Math.min(now, ...asked.flatMap(({ record: { checked } }) => (checked && !checked.isSilent ? checked.at : [])));
}

type QuorumVerdict = { refusal: string } | ({ refusal?: undefined } & Pick<Disruption, "member" | "peers">);

/** Whether `target` may be taken down, by the answers to a check that has just finished. */
export function checkQuorum(
  draft: PoolDraft,
  existing: ExistingMaster[],
  target: ExistingMaster,
  work: MasterOperation,
): QuorumVerdict {
  const { layout, state, context } = draft;
  const own = healthOf(target);
  const member = runsEtcd(target) ? "up" : own.isSilent ? "unknown" : "down";
  if (work === "renew" && own.problem && hasExpired(target.record, context.now)) return { member, peers: undefined };
  const others = existing.filter((master) => master !== target);
  const healthy = others.filter((master) => !healthOf(master).problem);
  const addressesOf = (masters: ExistingMaster[]): string[] => masters.map(({ address }) => address);
  // Changing settings restarts no etcd member. So a master that bad settings have broken can be repaired, whatever else
  // is down.
  if (work === "reconfigure" && member === "up" && own.problem && target.record.changing)
    return { member, peers: addressesOf(healthy) };
  const lists = existing.map(healthOf).flatMap(({ members }) => (members ? [members] : []));
  const [members = []] = lists;
  if (lists.some((list) => `${list}` !== `${members}`)) return { refusal: "the masters disagree on etcd's members" };
  const unhealthy = layout.masters.flatMap(({ index, name, address }) => {
    const master = existing.find((one) => one.index === index);
    const problem = master ? healthOf(master).problem : "it has no VM";
    return index === target.index || !problem ? [] : { address, text: `${name} is not healthy (${problem})` };
  });

  if (member !== "up") {
    const peers = addressesOf(work === "replace" ? others.filter(runsEtcd) : healthy);
    if (peers.length * 2 > members.length || isSoleVoter(state, target.index)) return { member, peers };
    return { refusal: `etcd has no quorum: ${[...unhealthy.map(({ text }) => text), own.problem].join(", and ")}` };
  }
  const peers = members.filter((address) => address !== target.address);
  // A master that is itself unhealthy may be repaired while another is down, provided that the other is not a member of
  // etcd.
  const [firstUnhealthy] = unhealthy.filter(({ address }) => !own.problem || peers.includes(address));
  if (firstUnhealthy) return { refusal: firstUnhealthy.text };
  const foreign = peers.find((address) => !healthy.some((master) => master.address === address));
  if (foreign) return { refusal: `etcd has a member at ${foreign}, which is not a master of this pool` };
  const absent = healthy.find(({ address }) => !peers.includes(address));
  if (absent) return { refusal: `${absent.name} is not a member of this etcd` };
  // With two members, only a replacement is safe: it removes the member first, and the one that remains is a quorum.
  if (peers.length === 1 && work !== "replace") return { refusal: "etcd has two members, and needs both" };
  return { member, peers };
}
