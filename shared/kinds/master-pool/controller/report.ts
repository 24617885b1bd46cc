// What the status of a pool says.
import { lastSegment, typeOf } from "../../../arm/id.ts";
import type { Progress, Report } from "../../../graph/controller.ts";
import { textAt } from "../../../model/json.ts";
import { configOf } from "../model/model.ts";
import { apiPort, types } from "../resources/names.ts";
import type { Draft } from "./draft.ts";
import { type ExistingMaster, stageOf } from "./masters.ts";
import type { State } from "./state.ts";

/** Records the endpoint and the public address, and returns what a person should hear of. */
export function noteAddresses({ pool: { design, model }, state, layout, context }: Draft): string[] {
  const { isPrivate, internalAddress } = design.network;
  const address = context.live.get(layout.publicAddressId);
  state.endpoint ??= isPrivate ? internalAddress : textAt(address, "properties", "dnsSettings", "fqdn");
  const [was, is] = [state.publicAddress, textAt(address, "properties", "ipAddress")];
  state.publicAddress = is ?? was;
  const isOverruled = configOf(model).etcdDiskSizeGB && design.etcdDiskSizeGB !== state.etcdDiskSizeGB;
  return [
    ...(was && is && was !== is ? [`the masters' public address changed from ${was} to ${is}`] : []),
    ...(isOverruled
      ? [`etcdDiskSizeGB has no effect: the etcd disks keep their first size, ${state.etcdDiskSizeGB} GB`]
      : []),
  ];
}

export function report(draft: Draft, existing: ExistingMaster[], notices: string[], progress: Progress): Report<State> {
  const { layout, state, context, changes, poll } = draft;
  for (const id of progress.writes) draft.onWrite.get(id)?.();
  const masters = layout.masters.map(({ index, name, zone, address }) => {
    const master = existing.find((other) => other.index === index);
    const needsReplacing = master?.outdated.length ? master.outdated.map(({ path }) => path) : undefined;
    const stage = stageOf(master, state.masters[index]);
    return {
      name,
      zone: master ? textAt(master.live, "zones", 0) : zone,
      address,
      stage,
      needsReplacing,
      extensionFailure: master?.extensionFailure,
      bootLog: master?.record.bootLog,
    };
  });
  const ids = layout.infrastructure.map(({ id }) => id);
  const status = {
    endpoint: state.endpoint && `https://${state.endpoint}:${apiPort}`,
    publicAddress: state.publicAddress,
    masters,
    etcdDiskSizeGB: state.etcdDiskSizeGB,
    vault: context.live.get(layout.vaultId) && layout.vaultId,
    loadBalancers: ids.filter((id) => typeOf(id) === types.balancer),
  };
  const extensions = existing.flatMap(({ name, extensionFailure }) =>
    extensionFailure ? `an extension of ${name} has failed (${extensionFailure}); mend or remove it` : [],
  );
  const common = {
    state,
    status,
    notices: [...notices, ...extensions],
    changes,
    poll,
    foreign: ids.flatMap(progress.foreignIn),
  };

  const [blocker] = draft.blockers;
  const pending = masters.filter(({ stage }) => stage !== "Ready");
  // The masters that are still to be replaced are no news while one is being replaced.
  const isMoving = poll || progress.writes.length > 0 || progress.isWaiting;
  if (blocker && !(blocker.reason === "ReplacementNeeded" && pending.length > 0 && isMoving))
    return { ...common, blocker };
  const answered = `the API server has answered on ${masters.length === 1 ? "the master" : "every master"}`;
  if (pending.length + changes.length === 0 && progress.done) return { ...common, message: answered };
  const stages = pending.map(({ name, stage }) => {
    const step = existing.find((master) => master.name === name)?.record.progress;
    return `${name} is ${stage}${step ? ` (${step})` : ""}`;
  });
  const hasBegun = pending.some(({ stage }) => stage !== "Waiting");
  const writing = progress.writes.map(lastSegment);
  const message = hasBegun || writing.length === 0 ? stages.join(", ") : `writing ${writing.join(", ")}`;
  return { ...common, unfinished: true, reason: pending.length > 0 ? "Provisioning" : undefined, message };
}
