// What a pool remembers of its rollout. It is stored, so its shape may only grow.

/** `replace` makes a new VM, and `resize` restarts one. The others restart the control plane on a VM that runs on. */
export type MasterOperation = "replace" | "resize" | "upgrade" | "reconfigure" | "renew";

/**
 * - `check`: ask every master about itself and its etcd member.
 * - `snapshot`, `prepare`: before an upgrade take a snapshot, and write a new version or new settings to `kubeadm-config`.
 * - `drain`: evict the Node's pods.
 * - `release`: move etcd's leadership. Before a replacement, also take the member out of etcd.
 * - `work`: delete the VM, resize it, or run the script.
 * - `wait`: until the master is healthy again.
 */
const steps = ["check", "snapshot", "prepare", "drain", "release", "work", "wait"] as const;

export type RolloutStep = (typeof steps)[number];

/** The one master that is being worked on. */
export type Disruption = {
  index: number;
  vmId: string;
  work: MasterOperation;
  step: RolloutStep;
  /** When the step began. */
  since: number;
  /** A digest of the spec when it began. */
  spec: string;
  /** What the check found of this master's etcd member. It is `unknown` if no script could be run on the master. */
  member?: "up" | "down" | "unknown";
  /** The members that keep quorum without it, by address. Absent if its certificates have expired, as theirs may have. */
  peers?: string[];
  /** When the other members were last known to be healthy, and this one to be as `member` says. */
  checkedAt?: number;
  /** Why the last drain did not finish, and when to try again. */
  drain?: { problem: string; retryAt: number };
};

export type RolloutFailure = {
  reason: string;
  message: string;
  remedy: string;
  /** No master was changed or taken down, so the work can be retried without an operator. */
  isRetryable?: true;
  /** The work was done, and one of the pool's blockers keeps the master from coming back. */
  isBlocked?: true;
};

/** Why the rollout has stopped. */
export type RolloutStop = Omit<RolloutFailure, "isRetryable"> & {
  index?: number;
  work?: MasterOperation;
  /** A digest of the spec at the time. An edit ends the stop. */
  spec: string;
  /** Only if no master was harmed: it is tried again at `at`, or once the scope's retry token is another. */
  retry?: { at: number; token: string };
};

export type RolloutState = {
  disruption?: Disruption;
  stop?: RolloutStop;
  /**
   * The index of the master at which a rollout stopped. It is repaired before any other is touched, even with `rollout:
   * manual`.
   */
  mend?: number;
  /** For each job's id, the indexes of the masters that the job has finished. */
  done?: Record<string, number[]>;
  /** The masters are being asked what they run, since this time. */
  refreshSince?: number;
  /** The spec's version when they were last asked. */
  refreshedFor?: string;
  /** `kubeadm-config` has yet to get `MasterPoolState.controlPlane`. No master may join before it has. */
  uploadPending?: true;
  /** All that earlier settings have put into `kubeadm-config`. */
  earlierItems?: string[];
  /** What is left to do once every master is up to date. */
  finish?: { upgradeFrom?: string; encryptSecrets?: true };
};

/** One master's answer to the check. */
export type MasterHealth = {
  /** When it was asked. */
  at: number;
  problem?: string;
  /** No script could be run on it, or none in time, so it may well be healthy. */
  isSilent?: true;
  /** The answer was already too old to act on when it was read. */
  isLate?: true;
  /** The addresses of all etcd's members. Absent unless its own member is healthy. */
  members?: string[];
  /** Its Node need not be drained: someone has cordoned it, or there is no other. */
  node?: "cordoned" | "alone";
};

/** Until its `wait`, nothing but the disruption sends commands to a master. */
export function isBeingDisrupted({ disruption }: RolloutState, index: number): boolean {
  return disruption?.index === index && disruption.step !== "wait";
}

/** Whether its master may have been changed. Until then, a disruption that is no longer wanted is dropped. */
export function mayHaveChangedMaster({ step }: Disruption): boolean {
  return steps.indexOf(step) >= steps.indexOf("release");
}
