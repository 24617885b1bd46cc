// Judges each script and ARM write at the moment that it takes effect on a master. It uses none of the product's code.
import { principals } from "../../../infra/local/app-settings.ts";
import { guest } from "../../../infra/local/arm/compute/guest.ts";
import { currentInvocation } from "../invocation.ts";
import { clusterIn, indexIn } from "./cluster.ts";

/** How old a check may be, at the start of the reconciler that writes. */
const freshForMs = 5 * 60_000;

const rules = {
  quorum: "etcd keeps its quorum",
  oneAtATime: "one master is down at a time",
  drain: "a master is drained first",
  version: "no version is lowered",
  secrets: "every master reads every Secret",
};

const judges = new WeakMap();
const runScript = guest.run;
guest.run = (machine, script, cloud) => {
  const run = () => runScript(machine, script, cloud);
  return judges.get(cloud.world)?.(machine, script.text, run) ?? run();
};

const isLower = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true }) < 0;
const sizeOf = ({ body }) => body.properties.hardwareProfile.vmSize;

export function judgeRollout(world) {
  const { cloud, weather, hooks } = world;
  const restarting = new Set();
  /** The indexes of the masters that Trimtab took down, and that have not served since. */
  const takenDown = new Set();
  /** By VM: when a script last looked at its etcd member, and what it found. */
  const checks = new Map();
  /** By reconciler: the masters that its latest reads of ARM showed to be stopped or gone. */
  const seenOff = new WeakMap();
  /** By VM: the reconciler that sent the script which it is running. */
  const senders = new Map();
  const versions = new Map();
  let highest = "1.0.0";

  function look() {
    const cluster = clusterIn(cloud, restarting);
    for (const { index, guid, isServing, controlPlane, fault } of cluster.masters) {
      const version = controlPlane?.version;
      if (version && version !== versions.get(guid) && isLower(version, highest))
        world.broke(rules.version, `master ${index} has got ${version}, after ${highest} has served`);
      versions.set(guid, version);
      if (fault?.includes("encrypted Secret")) world.broke(rules.secrets, `master ${index} has no key`);
      if (isServing) takenDown.delete(index);
      if (isServing && isLower(highest, version)) highest = version;
    }
    return cluster;
  }

  /** `believed` says what the last check found of a master. `planned` says what the reconciler knew of it. */
  function judgeLoss(what: string, victim, after, believed, planned = believed) {
    const others = after.masters.filter(({ index }) => index !== victim.index);
    const down = [...takenDown].filter((index) => index !== victim.index);
    const hadFailed = !victim.isServing || victim.hidden.isAgentSilent;
    // A joiner that is withdrawn has never had a pod.
    const isDrained = victim.hidden.drained || what === "withdraw";
    const live = others.filter(({ isLive }) => isLive);
    const wasDown = believed(victim) === false;
    const breaches = [
      !after.isQuorum(live) && {
        rule: rules.quorum,
        how: `leaves ${live.length} of ${after.members.length} members`,
        isExcused: wasDown || after.isQuorum(others.filter(believed)),
      },
      down.length > 0 &&
        !hadFailed && { rule: rules.oneAtATime, how: `comes before master ${down} is back`, isExcused: wasDown },
      !isDrained && { rule: rules.drain, how: "comes without a drain", isExcused: planned(victim) === false },
    ].filter(Boolean);
    weather.count(`master taken down by ${what}`);
    if (breaches.some(({ isExcused }) => isExcused)) weather.count("master changed after the last check");
    for (const { rule, how } of breaches.filter(({ isExcused }) => !isExcused))
      world.broke(rule, `${what} of master ${victim.index} at ${world.time()} s ${how}`);
    if (!hadFailed) takenDown.add(victim.index);
  }

  judges.set(cloud.simulated, (machine, text, run) => {
    const name = /^# trimtab (\S+)$/m.exec(text)[1];
    const [before, restarts] = [look(), cloud.disruptions().length];
    const result = run();
    const [after, own] = [clusterIn(cloud, restarting), before.at(indexIn(machine.id))];
    world.trace(`guest: ${name} on ${own.index}: ${result.stdout.split("\n")[0]}`);
    const checked = { "check-master": [own], "move-leader": before.masters }[name] ?? [];
    for (const { guid, isLive } of result.stdout ? checked : []) checks.set(guid, { at: Date.now(), isLive });
    // An API server that does not start is down already, and new settings restart no etcd member.
    const isRestarted = cloud.disruptions().length > restarts && !(name === "reconfigure" && own.fault);
    // A script checks for itself, but cannot tell that a member's VM is about to be deleted.
    const isUnseenDeletion = ({ index, machine: { state, hidden } }) =>
      state === "Deleting" && hidden.runsEtcd && !seenOff.get(senders.get(machine.id))?.has(index);
    const believed = (master) => master.isLive || isUnseenDeletion(master);
    // It is the reconciler that skips the drain of a master that is down, and that master may be back by now.
    const planned = beliefOf(senders.get(machine.id));
    for (const victim of before.live) {
      if (!after.at(victim.index).isLive || (victim === own && isRestarted))
        judgeLoss(name, victim, after, believed, planned);
    }
    weather.count("script or write judged");
    look();
    return result;
  });

  hooks.read = (path: string) => {
    const [index, reader] = [indexIn(path), currentInvocation()];
    if (index === undefined || !reader?.scope) return;
    const vm = cloud.simulated.get(path.replace(/\/instanceView$/i, ""));
    // The VM itself shows a deletion, and its instance view shows its power.
    const isGoing = !vm || vm.state === "Deleting";
    if (isGoing === /instanceView$/i.test(path)) return;
    if (!seenOff.has(reader)) seenOff.set(reader, new Set());
    seenOff.get(reader)[!isGoing && vm.hidden.power === "running" ? "delete" : "add"](index);
  };

  /** True or false if the sender had fresh word of this master's member, and otherwise undefined. */
  const beliefOf =
    (sender) =>
    ({ index, guid }) => {
      if (seenOff.get(sender)?.has(index)) return false;
      return checks.get(guid)?.at >= sender.startedAt - freshForMs ? checks.get(guid).isLive : undefined;
    };

  function onOperation({ verb, status, before, resourceId, principal }) {
    const machine = indexIn(resourceId) === undefined ? undefined : cloud.simulated.get(resourceId);
    if (verb === "Action" && status === "InProgress") senders.set(resourceId, currentInvocation());
    if (verb === "Action" || !machine || principal !== principals.trimtab) return;
    if (status !== "InProgress") return void (restarting.delete(machine.guid) && look());
    weather.count("script or write judged");
    const what = verb === "Delete" ? "deletion" : before && sizeOf(before) !== sizeOf(machine) && "resize";
    if (!what) return;
    // The simulator has already marked a VM that is being deleted.
    const victim = clusterIn(cloud, restarting, before).at(indexIn(resourceId));
    if (what === "resize") restarting.add(machine.guid);
    if (victim.isLive) judgeLoss(what, victim, look(), beliefOf(currentInvocation()));
  }

  return { look, onOperation, stop: () => judges.delete(cloud.simulated) };
}
