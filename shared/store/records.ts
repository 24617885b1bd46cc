// The shapes of stored records. Users' stores hold them: add optional fields, or raise `formatVersion` and migrate.

import type { Operation } from "../arm/azure.ts";
import type { ArmId } from "../arm/id.ts";
import type { Read } from "../arm/readers.ts";
import type { Memory } from "../graph/memory.ts";
import type { Job, StepRecord } from "../graph/scope.ts";
import type { Condition, GuardStatus, ObjectRef, Suspension } from "../model/api-types.ts";
import type { Cause } from "../model/cause.ts";
import type { Change } from "../model/change.ts";
import type { JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { Message } from "../model/queue-message.ts";

/** When a request arrived. The later of two requests wins, whichever is handled first. */
export type RequestOrder = { time: number; sequence: number };

/** Who changed an object, and why. `principalId` is there if `who` is a name, since names need not be unique. */
export type ChangeRecord = { at: number; who: string; principalId?: string; message?: string };

/** What was last asked for one object. Only requests write it. With `deletion`, it is a tombstone. */
export type Intent = {
  ref: ObjectRef;
  /** Missing from the tombstone of an object that was never stored. */
  object?: Manifest;
  generation: number;
  /**
   * How many generations were routine edits by a program, such as the bridge's node lists. They are not kept for
   * rollback.
   */
  amendments?: number;
  /** New for each generation. Unlike the number, it does not repeat after a deletion. */
  stamp: string;
  identity: string;
  /** Trimtab made the uid up, so a real one may replace it. */
  uidAssigned: boolean;
  createdAt: number;
  changedAt: number;
  changedBy: string;
  /** The last change that was no routine edit. Missing from what an earlier release stored. */
  lastChange?: ChangeRecord;
  /** The apply set that it belongs to. Only an apply of that set prunes it. */
  applyset?: string;
  /** The order of the latest request that it reflects. It never decreases. */
  order: RequestOrder;
  /** Requests before this are superseded. Unset, it is `order`; it is earlier after a delete that named one uid. */
  outranks?: RequestOrder;
  /** The latest deletes that named a uid. They cancel an earlier apply of that uid that is still in the queue. */
  deletedUids?: { uid: string; order: RequestOrder }[];
  correlation?: string;
  /** The request that asked to adopt. It counts until the object is next Ready. */
  adoption?: string;
  force?: boolean;
  /** Those warnings of the last request that a check of `object` would not give again. */
  warnings?: Cause[];
  deletion?: { orphan: boolean; uid?: string; resourceVersion?: string };
  suspension?: Suspension;
  resumedAt?: number;
  /** The latest job of each name. */
  jobs?: Record<string, Job>;
};

/** Azure's refusal of an object's change. */
export type Refusal = {
  stepId: string;
  /** Identifies the change that was refused, since earlier steps towards it may write to the same id and succeed. */
  signature?: string;
  code?: string;
  /** The resources that the write pointed to. It is tried again as soon as Trimtab writes one of them. */
  awaits?: ArmId[];
  message: string;
  /** The last good version was refused too, so nothing is tried. */
  total: boolean;
  attempts: number;
  retryAt: number;
  /** The scope's `retry` token at the time. A new token ends the wait. */
  retry: string;
};

export type BackOff = { reason: "Contested" | "RepairIneffective"; since: number; until: number; count: number };

/** The last version whose backends were seen healthy, with the names of the rules that had a healthy member. */
export type HealthyVersion = { object: Manifest; isLegacy?: true; generation?: number; rules: string[]; at: number };

export type GuardWatch = {
  until: number;
  nextAt: number;
  /** When the reading that is under way was asked for. */
  askedAt?: number;
  readings: number;
  /** How many readings in a row have found the backends collapsed. */
  collapses: number;
  /** Why the last reading was inconclusive. */
  doubt?: string;
};

export type GuardState = GuardStatus & {
  /** A digest of the version that is guarded. */
  edit: string;
  healthy?: HealthyVersion;
  watch?: GuardWatch;
  /** After a rollback, the version that is served in place of the edit. */
  restored?: Manifest;
};

/**
 * What stops an object's traffic, as far as a plan's reads show. `since` is when the outage began or, without
 * `stopped`, when it ended.
 */
type TrafficState = {
  since: number;
  /** `cause` is a digest of the finding. `event` is the resource event that led to the plan which found it. */
  stopped?: { reason: string; message: string; cause: string; event?: ResourceEvent };
};

/** What the health timer last found of one object. Only the timer writes it. */
export type ServingVerdict = Pick<Condition, "status" | "reason" | "message"> & {
  stamp: string;
  since: number;
  checkedAt: number;
  expiresAt: number;
  /** Its traffic has stopped, and has not been seen to flow since. */
  outage?: true;
};

/** The result of reconciling an intent. Only the reconciler writes it. */
export type StoredState = {
  stamp: string;
  generation: number;
  identity: string;
  /** The last request that the reconciler has seen. */
  request: string;
  ready: Condition;
  drifted: Condition;
  gone?: boolean;
  causes?: Cause[];
  drift?: Change[];
  driftBy?: string;
  driftRemedy?: string;
  foreign?: string[];
  notices?: string[];
  /** The warnings that only a read of Azure shows. */
  warnings?: Cause[];
  details?: JsonObject;
  lastGood?: Manifest;
  /** For a root that has never been Ready: the version under which its first child was planned. */
  firstPlanned?: Manifest;
  /** For a root: its other versions whose values the resources of some children may still hold. */
  versions?: RootVersion[];
  /** For a root that is no longer Ready: `details` as they were when it last was. */
  lastGoodDetails?: JsonObject;
  /** A digest of the objects that it names, as they were when it was last Ready. */
  references?: string;
  /** Work on something other than `lastGood` has begun, so Azure may hold a mix. */
  unsettled?: boolean;
  adopted?: string;
  workingSince?: number;
  refusal?: Refusal;
  /**
   * The transient error that its writes to `stepId` have met `attempts` times in a row. `isFallback` is set if they
   * belong to the fall-back from a refused spec.
   */
  retrying?: { stepId: string; message: string; attempts: number; isFallback?: true };
  backOff?: BackOff;
  /** Recent repairs, each with digests of the fields that it put back. */
  repairs?: { at: number; fields: string[] }[];
  /** By id of an expired suspension: whether Azure was found changed at its end. */
  changedDuring?: Record<string, boolean>;
  /** Digests of the values that Trimtab has written since the object was last Ready. */
  written?: string[];
  traffic?: TrafficState;
  guard?: GuardState;
};

/** `children` are member keys. */
export type RootVersion = { object: Manifest; children: string[] };

export type RunningOperation = { step: StepRecord; operation: Operation; startedAt: number; signatures: string[] };

/** What the reconciler remembers of a scope. */
export type Ledger = {
  /** By member key. */
  memory: Record<string, Memory>;
  results: Record<string, unknown>;
  /** Claims that may be held although no object's memory lists them: just taken, or still to be released. */
  claiming: ArmId[];
  watches: string[];
  operations: RunningOperation[];
  /** The members whose writes may have been sent without a response from ARM. */
  sending?: string[];
  /** The memory of such members, kept `until` none of their writes can land any more. */
  stray?: { memory: Record<string, Memory>; until: number };
  /** How often the same write has succeeded against the same difference. */
  writes: Record<string, number>;
  /** The number of rounds in a row that ended in a wait, with no successful write. */
  retries: number;
};

/** A queue request that is still to be answered. */
export type PendingReply = {
  member: string;
  order: RequestOrder;
  requestId: string;
  replyTo?: string;
  warnings?: Cause[];
};

/** A result that is saved with the status that it reports, and removed once sent. */
export type OutboxMessage = { queue: string; message: Message };

/** The ARM reads of a comparison that found nothing to do, and a digest of what they returned. */
type Fingerprint = {
  reads: Read[];
  digest: string;
  /** By scope, the version of each other object that the comparison depended on. */
  versions?: Record<string, string>;
};

/** The wake-up tokens that the reconciler has acknowledged, and when it wants to run again. */
export type AcknowledgedWake = {
  wanted: string;
  inspect: string;
  /** When `wanted` was raised. */
  wantedAt?: number;
  /** The time of the last resource event that the reconciler has handled. */
  lastEventAt?: number;
  busy?: boolean;
  dueAt?: number;
  purgeAt?: number;
  /** Why the last `attempts` invocations could not compare the scope with Azure. */
  failure?: { message: string; attempts: number };
  seen?: Fingerprint;
  /** The version of the root for which the scopes that depend on it have been woken. */
  wokenFor?: string;
};

/** Event Grid's report that `who` changed the resource `id`. */
export type ResourceEvent = { id: string; who: string; at: number };

/** A scope's wake-up counter. It is a random token, so that wakers replace it without reading it first. */
export type Wake = {
  scope: string;
  etag: string;
  wanted: string;
  /** Set by wakers that suspect drift. */
  inspect: string;
  /** Set by wakers that want refused changes tried again now. */
  retry: string;
  /** Set by requests that suspend or orphan an object, so that writes which are already planned are not sent. */
  stop: string;
  at: number;
  correlation?: string;
  /** The last event about one of the scope's resources. */
  lastEvent?: ResourceEvent;
  settled: AcknowledgedWake;
};

/** How far a restore has come: `received` of `rows`, whose running digest is `chain`. */
export type RestoreCheckpoint = { digest: string; rows: number; received: number; chain: string };

export type GlobalPause = { suspension?: Suspension; resumedAt?: number; restore?: RestoreCheckpoint };

export function emptyLedger(): Ledger {
  return { memory: {}, results: {}, claiming: [], watches: [], operations: [], writes: {}, retries: 0 };
}

export function isBefore(a: RequestOrder, b: RequestOrder): boolean {
  return a.time === b.time ? a.sequence < b.sequence : a.time < b.time;
}

export function requestOf({ time, sequence }: RequestOrder): string {
  return `${time}/${sequence}`;
}

/** True if the state reflects the latest request for the object. */
export function hasSeen(state: StoredState | undefined, intent: Intent): boolean {
  return state?.stamp === intent.stamp && state.request === requestOf(intent.order);
}

/** The deletion is finished, and only the tombstone remains. */
export function isGone(intent: Intent, state: StoredState | undefined): boolean {
  return !intent.object || (state?.gone === true && state.stamp === intent.stamp);
}
