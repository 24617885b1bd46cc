// The person who edits the pool, asks for jobs, and does what the status says.
import { writeMember } from "../../../infra/local/arm/compute/guest-etcd.ts";
import { aPool } from "../../support/masters.ts";
import { listOf } from "../../support/objects.ts";
import type { Chance } from "../chance.ts";
import { sleep } from "../timeline.ts";
import { clusterIn, poolPath } from "./cluster.ts";
import { deleteVm } from "./failures.ts";

const sizes = ["Standard_D2s_v5", "Standard_D4s_v5", "Standard_D8s_v5"];
const brokenFlag = "no-such-flag";

function manifestOf({ count, minor, vmSize, osDiskSizeGB, flags, encrypts, rollout, reports }) {
  const model = { master: { count, vmSize, osDiskSizeGB }, orchestrator: { orchestratorRelease: `1.${minor}` } };
  const kubeadm = { apiServer: { extraArgs: flags }, encryptSecrets: encrypts };
  const annotations = { "trimtab/data": "delete", ...(reports && { "trimtab/drift": "report" }) };
  return aPool(model, { resourceGroup: "masters", rollout, kubeadm }, { annotations });
}

export function startOperator(world, dice: Chance) {
  const { cloud, weather, trace } = world;
  /** The last that was accepted. */
  let spec = {
    ...{ count: dice.pick([3, 3, 5]), minor: 33, vmSize: sizes[0], osDiskSizeGB: 64, flags: {}, encrypts: false },
    ...{ rollout: dice.pick(["manual", "automatic"]), reports: world.features.report },
  };

  async function insist(method: string, path: string, body?) {
    for (;;) {
      const reply = await world.http(method, path, body);
      trace(`user: ${method} ${path} answered ${reply?.status} ${reply?.body?.error?.message ?? ""}`);
      if (reply?.status < 500) return reply.status < 300;
      await sleep(dice.between(100, 2000));
    }
  }

  async function edit(change, query = "") {
    trace(`user: edit ${JSON.stringify(change)}`);
    const isAccepted = await insist("POST", `/v1/apply${query}`, listOf(manifestOf({ ...spec, ...change })));
    if (isAccepted) spec = { ...spec, ...change };
  }

  function ask(job: string, body = {}) {
    trace(`user: ${job} ${JSON.stringify(body)}`);
    return insist("POST", `${poolPath}/${job}`, body);
  }

  async function rollOut(change) {
    await edit(change);
    if (spec.rollout === "manual") await ask("replace", { outdated: true });
  }

  const requests = {
    upgrade: () => rollOut({ minor: Math.min(35, spec.minor + 1) }),
    downgrade: () => edit({ minor: Math.max(33, spec.minor - 1) }),
    "new disks": () => rollOut({ osDiskSizeGB: spec.osDiskSizeGB + 1 }),
    replace: (master = dice.between(0, spec.count - 1)) => ask("replace", { master }),
    resize: () => edit({ vmSize: dice.pick(sizes.filter((size) => size !== spec.vmSize)) }),
    settings: () => rollOut({ flags: { "audit-log-maxage": String(dice.between(1, 999)) } }),
    "broken settings": () => rollOut({ flags: { ...spec.flags, [brokenFlag]: "1" } }),
    revert() {
      const { [brokenFlag]: broken, ...flags } = spec.flags;
      return broken && edit({ flags });
    },
    encrypt: () => rollOut({ encrypts: true }),
    renew: () => ask("renew"),
    refresh: () => ask("refresh"),
  };

  /** The steps under "Lost quorum" in docs/masters.md. */
  async function rebuildEtcd() {
    const { masters, members, live, isQuorum } = clusterIn(cloud);
    if (isQuorum(live)) return world.broke("11: status tells the truth", `etcd has a quorum of [${members}]`);
    const [{ machine, address, guid }] = live;
    const { etcd } = cloud.hiddenOf(machine.body.properties.storageProfile.dataDisks[0].managedDisk.id);
    writeMember(machine, { ...etcd, members: [address] }, cloud.simulated);
    for (const { id } of masters.filter((master) => master.guid !== guid)) await deleteVm(world, id);
    await edit({}, "?adopt=true");
  }

  /** Does the first thing that a message asks of a person, and no more than it says. */
  function follow(message: string) {
    const [, job, master] = /trimtab (replace|renew) mp masters(?: --master (\d))?/.exec(message) ?? [];
    const [, minor] = /set orchestratorVersion to 1\.(\d+)/.exec(message) ?? [];
    const [, doomed] = /-(\d) is not up: .*so delete the VM/.exec(message) ?? [];
    const { live, isQuorum } = clusterIn(cloud);
    const isRuledOut = /if too few of them can run etcd/.test(message) && isQuorum(live);
    const [name, act] =
      [
        ["rebuild etcd", /Lost quorum/.test(message) && !isRuledOut && rebuildEtcd],
        ["raise the version", minor && (() => edit({ minor: Number(minor) }))],
        ["delete the VM", doomed && (() => deleteVm(world, clusterIn(cloud).at(Number(doomed)).id))],
        ["renew", job === "renew" && requests.renew],
        ["replace --master", master && (() => requests.replace(Number(master)))],
        ["replace --outdated", job && (() => ask("replace", { outdated: true }))],
      ].find(([, act]) => act) ?? [];
    if (name) weather.count(`remedy: ${name}`);
    return act?.();
  }

  return {
    spec: () => spec,
    names: Object.keys(requests),
    create: () => edit({}),
    remove: () => insist("DELETE", poolPath),
    request(name: string, ...inputs) {
      weather.count(`request: ${name}`);
      return requests[name](...inputs);
    },
    revert: requests.revert,
    follow,
  };
}
