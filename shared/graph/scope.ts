// The contract between the engine and the planner. The engine runs rounds of observe, plan and write until the plan
// has no step. A round may be the last thing a process does, so a plan follows from Azure and memory alone.
import type { Azure, Operation, Write } from "../arm/azure.ts";
import type { ArmId } from "../arm/id.ts";
import type { Body } from "../arm/types/resource-type.ts";
import type { ObjectRef } from "../model/api-types.ts";
import type { Cause } from "../model/cause.ts";
import type { Change } from "../model/change.ts";
import type { Deployment, ReadAsset } from "../model/deployment.ts";
import type { JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { InventoryEntry, Memory } from "./memory.ts";

/** A referenced object as it was when last Ready, with its kind's own fields of `status`. */
export type Reference = { ref: ObjectRef; object: Manifest; status: JsonObject; deleting?: true };

/** Work that an operator has asked for once. `input` is stored, so it holds no secret. */
export type Job = { id: string; at: number; who: string; input: JsonObject };

/** One stored object of a scope. */
export type Member = {
  /** Unique in the scope. */
  key: string;
  object: Manifest;
  /**
   * The uid that Azure names derive from. It stays if the object's real uid arrives later, and changes if the object is
   * recreated.
   */
  identity: string;
  /** `absent`: remove what it owns. `orphaned`: stop managing what it owns, and leave that working. */
  goal: "present" | "absent" | "orphaned";
  /** May take over what already exists. */
  adopt: boolean;
  /** May do the destructive things that are refused by default. */
  force: boolean;
  /** `object` has been Ready, so any difference is drift. */
  settled: boolean;
  /** The last version of this identity that was Ready. */
  lastGood: Manifest | undefined;
  /** For a root without `lastGood`: the version under which its first child was planned. Its edits count from that. */
  firstPlanned?: Manifest;
  /** Azure refused `object`, so `lastGood` is planned in its place. */
  refused: boolean;
  /** The code with which Azure last refused this request. It stays while the engine tries again. */
  refusalCode?: string;
  /** The reconciler has yet to see its latest request. */
  unseen?: boolean;
  /** Its changes are reported, and nothing is written for it. */
  frozen: boolean;
  /** Its drift is reported and not repaired. What a request asks for is still written. */
  reportOnly?: boolean;
  /** The objects that `object` and `lastGood` refer to. One can be missing only while this member is being deleted. */
  references?: Reference[];
  /** The latest job of each name, whether or not it is done. */
  jobs?: Readonly<Record<string, Job>>;
  memory: Memory | undefined;
};

export type Scope = {
  /** The object that the scope is named after. */
  root: Member;
  /** The objects that live under it, oldest first. */
  children: Member[];
  /** False when only requests woke the scope. Settled objects that no request affects may then be skipped. */
  thorough: boolean;
  /** Those of the plan's `claims` and `claimLookups` that another scope holds, each with that scope's name. */
  claimedElsewhere: ReadonlyMap<ArmId, string>;
  /** The resources on which an operation of this scope is running. */
  running: ReadonlySet<ArmId>;
  /** A write whose outcome is not known may still take effect. */
  hasStrayWrites?: boolean;
  /** The outputs of steps that asked to be remembered. Each is shown until a plan that saw it is saved. */
  results: Readonly<Record<string, unknown>>;
  pins: Readonly<Record<string, string>>;
  /** A refused deletion is tried again once its time has come, or the `retry` token has changed. */
  now: number;
  retry: string;
  /** How a machine reaches Trimtab itself. */
  deployment?: Deployment;
};

/**
 * `ready`: Azure matches. `gone`: nothing is left of a member whose goal is `absent` or `orphaned`.
 * `blocked`: nothing more can be done until a person acts, and `message` says what to do.
 */
export type Outcome = {
  state: "ready" | "progressing" | "blocked" | "gone";
  reason?: string;
  message?: string;
  /** The two parts of `message`, for `blocked`. */
  finding?: { problem: string; remedy: string | undefined };
  /** The field to blame for `blocked`. */
  field?: string;
  /** Azure already matches, and only the lack of `adopt` blocks it. `diff` then warns instead of refusing. */
  adoptable?: boolean;
  /** It could not be compared with Azure, so the lack of changes means nothing. */
  unchecked?: true;
  /** All that still differs, not only what this round's steps write. */
  changes: Change[];
  /** The ARM ids of other people's things that are left alone. */
  foreign?: string[];
  /** Events to report once, such as an address that had to change. They are kept in the history. */
  notices?: string[];
  /** Problems that only a read of Azure shows. If it is undefined, the previous warnings stay in the status. */
  warnings?: Cause[];
  /** Where the changes cannot be made without cutting traffic. `diff` warns of these. */
  outages?: string[];
  /** Its changes follow from what Trimtab has made for another object, so they are not drift. */
  expected?: boolean;
  /** The fields of `changes` that come from Trimtab's records and not from Azure, so nobody else can have changed them. */
  recordedFields?: string[];
  /** Work has begun that no edit asked for, such as a job. Until the object is next Ready, it is treated as edited. */
  underWay?: boolean;
  /** If `changes` are drift: which fields of the spec would keep them. */
  driftRemedy?: string;
  /** The kind's own fields of `status`. */
  status?: JsonObject;
};

/** What is stored of a step while its operation runs. */
export type StepRecord = {
  /** The resource that is written. While an operation on it is running, no other step on it starts. */
  id: string;
  /** The keys of the members whose changes it carries. If ARM refuses it, one of them is at fault. */
  members: string[];
  /** Per member, the other resources that its changes point to. One of them may be what Azure is missing. */
  uses?: Record<string, ArmId[]>;
  /** Per member, names that would point to it in ARM's error message. They shorten the bisection. */
  errorHints?: Record<string, string[]>;
  /** `prune` is a PUT that only removes children. A refused `prune` or `delete` never undoes the new state. */
  action?: "create" | "update" | "prune" | "delete";
  /** All that it writes was declared `last`. */
  last?: true;
  /**
   * It retries a leftover or a resource that is set aside, or it is a background command. The member does not wait for
   * it.
   */
  background?: true;
  /** All that it writes was declared `isolated`. If it fails, these entries remember that. */
  isolated?: { member: string; id: string; body: string }[];
  /** Hands the operation's output to the next plan as `results[remember]`. It is stored, so no secrets. */
  remember?: string;
  /** A failure is passed to the next plan as the step's output, and no member is blamed for it. */
  mayFail?: "always" | "ifRefused";
};

/** One ARM write. The steps of a plan run side by side. */
export type Step = StepRecord & {
  /** Running it again and again is normal, and no sign of a repair that does not work. */
  repeatable?: boolean;
  /** The inventory as it was without this write, for the case that ARM rejects it. */
  undo?: { member: string; id: ArmId; entry: InventoryEntry | undefined }[];
} & ({ write: Write; run?: undefined } | { write?: undefined; run: (tools: Tools) => Promise<Operation | undefined> });

export type Plan = {
  /** By member key, for every member that was examined. */
  outcomes: Map<string, Outcome>;
  steps: Step[];
  /** By member key; a member left out keeps its memory. It is saved before any step starts. */
  memory: Map<string, Memory>;
  /** The ids that the scope has to claim before any step starts. */
  claims: ArmId[];
  claimLookups?: ArmId[];
  /** The resources that a member is waiting for. The scope is woken when another scope writes one. */
  awaits: ArmId[];
  /** If there is no step, plan again after this long, because something in Azure is still changing. */
  waitMs?: number;
  /** When to plan again, to retry a refused deletion or a write that is set aside, or because a kind asked for it. */
  retryAt?: number;
  /** For `diff`: the resources that would be created, each as it would then be read. */
  creations?: () => Map<ArmId, Body>;
  /** For `diff`, by member key: the deletions that later plans will make, once machines have left a pool. */
  laterDeletions?: () => Map<string, Change[]>;
};

/** Suspends the objects of `kind` that refer to the scope's root, and the `others` of that kind. It has no expiry. */
export type DependentsSuspension = { kind: string; others: string[]; who: string; reason: string };

export type Tools = {
  azure: Azure;
  readAsset: ReadAsset;
  /** Stores `value` under `name` unless one is there already, and returns the one that is. */
  pin: (name: string, value: string) => Promise<string>;
  unpin: (name: string) => Promise<void>;
  suspendDependents: (suspension: DependentsSuspension) => Promise<undefined>;
};
