// No operating system runs in a simulated machine. What stands for one is a model of a kubeadm master, which answers
// Trimtab's scripts as a real one would if it could have booted. Any other script succeeds and prints nothing.
import type { Cloud } from "../cloud.ts";
import { spreadTime } from "../identity/managed-identity.ts";
import { asJson } from "../json.ts";
import type { Resource } from "../world.ts";
import { installAddon } from "./guest-addons.ts";
import { advanceBoot, bootOf, isServing } from "./guest-boot.ts";
import { installBridge, removeBridge } from "./guest-bridge.ts";
import { clusterConfigOf, fact, factsOf, variableIn } from "./guest-control-plane.ts";
import { liveMembers, memberOn, setMembers } from "./guest-etcd.ts";
import { checkSnapshotAccess, listServices } from "./guest-restore.ts";
import { type Command, cordonMaster, leaveEtcd, rolloutCommands, unhealthyPeer } from "./guest-rollout.ts";
import { takeSnapshot } from "./guest-snapshots.ts";
import { isWorkerCommand, runWorkerCommand } from "./guest-workers.ts";
import type { Machine } from "./machine-schema.ts";

export type Script = { text: string; parameters: { name: string; value: string }[] };
export type ScriptResult = { exitCode: number; stdout: string; stderr: string };

export type Guest = {
  /** Once, when a machine first starts. Its custom data is `machine.hidden.customData`, in base64. */
  boot(machine: Resource<Machine>, cloud: Cloud): void;
  run(machine: Resource<Machine>, script: Script, cloud: Cloud): ScriptResult;
};

const commands: Record<string, Command> = {
  ...rolloutCommands,
  "wait-until-up": ({ id, guid }, text, cloud): string => {
    if (text.includes(`/admitted-${guid}\n`)) cloud.world.remember(id, { admitted: true });
    const machine = advanceBoot(id, cloud);
    const { state, stage } = bootOf(machine);
    if (state === "running") return `booting ${stage}`;
    if (state === "failed") return `failed its boot stopped while ${stage}\ntrimtab-log: ${stage}`;
    return isServing(machine, cloud) ? `up${factsOf(machine)}` : "failed its API server does not answer /readyz";
  },
  withdraw: (machine, text, cloud): string => {
    if (isServing(machine, cloud)) return "failed it has come up after all";
    return (machine.hidden.runsEtcd ? unhealthyPeer(machine, text, cloud) : undefined) ?? leaveEtcd(machine, cloud);
  },
  "install-bridge": (machine, text, cloud): string =>
    isServing(machine, cloud) ? installBridge(machine, text, cloud) : "retrying it is still booting",
  "remove-bridge": removeBridge,
  "remove-members": (machine, text, cloud): string => {
    if (!isServing(machine, cloud)) return "failed etcd has no quorum";
    const addresses = [...text.matchAll(/^remove \S+ (\S+)$/gm)].map((match) => match[1]);
    const running = liveMembers(machine, cloud.world).find(({ address }) => addresses.includes(address));
    if (running) return `failed etcd still runs at ${running.address}`;
    const members = memberOn(machine, cloud.world)?.members.filter((address) => !addresses.includes(address));
    if (members) setMembers(machine, members, cloud.world);
    return `done${fact("cluster", clusterConfigOf(machine, cloud.world).version)}`;
  },
  "install-addon": (machine, text, cloud): string =>
    isServing(machine, cloud) ? installAddon(machine, text, cloud) : "failed the API server did not answer",
  "take-snapshot": (machine, text, cloud): string =>
    isServing(machine, cloud) ? takeSnapshot(machine, text, cloud) : "failed its etcd member is not healthy",
  "check-snapshot-access": checkSnapshotAccess,
  "list-services": (machine, text, cloud): string =>
    isServing(machine, cloud) ? listServices(machine, text, cloud) : "failed its API server does not answer",
  "create-token": (machine, text, cloud): string =>
    isServing(machine, cloud) && /token create [a-z0-9]{6}\.[a-z0-9]{16} /.test(text)
      ? "done"
      : "failed kubeadm could not create a token",
};

function commandNamed(name: string): Command | undefined {
  if (!isWorkerCommand(name)) return new Map(Object.entries(commands)).get(name);
  return (machine: Resource<Machine>, text: string, cloud: Cloud): string =>
    isServing(machine, cloud)
      ? (cordonMaster(name, machine, text, cloud) ?? runWorkerCommand(name, machine, text, cloud))
      : "failed its API server does not answer";
}

/** A script that says when it was planned does nothing after a later one that kept its time in the same file. */
function isOvertaken({ id, hidden }: Resource<Machine>, text: string, { world }: Cloud): boolean {
  const plannedAt = Number(variableIn(text, "PLANNED_AT"));
  if (!plannedAt) return false;
  const file = /^echo "\$PLANNED_AT" >(\S+)$/m.exec(text)?.[1] ?? "";
  const fences = asJson(hidden.fences);
  if (Number(fences[file]) > plannedAt) return true;
  world.remember(id, { fences: { ...fences, [file]: plannedAt } });
  return false;
}

export const guest: Guest = {
  boot({ id }, cloud): void {
    cloud.world.remember(id, { patienceEndsAt: spreadTime(cloud) });
    advanceBoot(id, cloud);
  },
  run(machine, { text }, cloud): ScriptResult {
    const command = commandNamed(/^# trimtab (\S+)$/m.exec(text)?.[1] ?? "");
    const runs = command && !isOvertaken(machine, text, cloud);
    const stdout = runs ? `trimtab: ${command(advanceBoot(machine.id, cloud), text, cloud)}\n` : "";
    return { exitCode: 0, stdout, stderr: "" };
  },
};
