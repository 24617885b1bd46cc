// The contract between the engine and a kind. The engine runs rounds of observe, plan and perform until the
// plan has no step. A round may be the last thing a process does, so a plan follows from Azure and memory alone.
import type { Azure, Operation, Reader } from "../arm/azure.ts";
import type { Change } from "../model/change.ts";
import type { JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";

/** One stored object, as the planner sees it. */
export type Member<Memory = unknown> = {
  /** Unique in the scope. */
  key: string;
  object: Manifest;
  /** The uid that Azure names derive from. It outlasts a real uid arriving late, and changes on re-creation. */
  identity: string;
  /** `absent`: remove what it owns. `orphaned`: let go of what it owns, and leave that working. */
  goal: "present" | "absent" | "orphaned";
  /** May take over what already exists. */
  adopt: boolean;
  /** May do the destructive things that are refused by default. */
  force: boolean;
  /** `object` has been Ready, so any difference is drift. */
  settled: boolean;
  /** The last version of this identity that was Ready. */
  lastGood: Manifest | undefined;
  /** Azure refused `object`. Do not try it: keep `lastGood` serving, and release what only `object` needed. */
  refused: boolean;
  /** What Azure said when it last refused this request. It stays while the engine tries again. */
  lastRefusal?: string;
  /** Report its changes, but plan no step for it: its part of a shared write goes back as observed. */
  frozen: boolean;
  memory: Memory | undefined;
};

export type Scope<Memory = unknown> = {
  /** The object that the scope is named after. */
  root: Member<Memory>;
  /** The objects that live under it, oldest first. */
  children: Member<Memory>[];
  /** False when only requests woke the scope: `observe` may then skip what only settled members use. */
  thorough: boolean;
  /** The lower-cased ids in the plan's `claims` that another scope holds, each with that scope's name. */
  claimedElsewhere: ReadonlyMap<string, string>;
  /** The outputs of steps that asked to be remembered. Each is shown until a plan that saw it is saved. */
  results: Readonly<Record<string, unknown>>;
  pins: Readonly<Record<string, string>>;
};

/**
 * `ready`: Azure matches. `gone`: nothing is left of a member whose goal is `absent` or `orphaned`.
 * `blocked`: nothing more can be done until a person acts, and `message` says what to do.
 */
export type Outcome = {
  state: "ready" | "progressing" | "blocked" | "gone";
  reason?: string;
  message?: string;
  /** The field to blame for `blocked`. */
  field?: string;
  /** Azure already matches, and only the lack of `adopt` blocks it. `diff` then warns instead of refusing. */
  adoptable?: boolean;
  /** All that still differs, not only what this round's steps write. */
  changes: Change[];
  /** The ARM ids of other people's things that are left alone. */
  foreign?: string[];
  /** Things a person should hear of once, such as an address that had to change. They are kept in the history. */
  notices?: string[];
  /** The kind's own fields of `status`. */
  status?: JsonObject;
};

/** One ARM write. The steps of a plan run side by side. */
export type Step = {
  /** What is written. While an operation on this id is running, no other step on it starts. */
  id: string;
  /** The keys of the members whose changes it carries. If ARM refuses it, the engine searches these for the culprit. */
  members: string[];
  /** Per member, names that would point to it in ARM's error message. They shorten that search. */
  clues?: Record<string, string[]>;
  /** Hands the operation's output to the next plan as `scope.results[remember]`. It is stored, so no secrets. */
  remember?: string;
  /** Running it again and again is normal, and no sign of a repair that does not work. */
  repeatable?: boolean;
};

export type Plan<Memory = unknown, S extends Step = Step> = {
  /** By member key, for every member. */
  outcomes: Map<string, Outcome>;
  steps: S[];
  /** By member key; a member left out keeps its memory. Saved before any step starts, so ownership goes here. */
  memory: Map<string, Memory>;
  /** Every ARM id that this scope creates, adopts or may delete. Taken before any step, released once left out. */
  claims: string[];
  /** With no step to take, look again after this long: something in Azure is still changing. */
  waitMs?: number;
};

export type Tools = {
  azure: Azure;
  /** Stores `value` under `name` unless one is there already, and returns the one that is. */
  pin: (name: string, value: string) => Promise<string>;
  unpin: (name: string) => Promise<void>;
};

export type Controller<Observed, Memory, S extends Step> = {
  observe(scope: Scope<Memory>, azure: Reader): Promise<Observed>;
  /** Pure: no clock, client or logger. It serves `diff`, the reconciler and the sweep alike. */
  plan(scope: Scope<Memory>, observed: Observed): Plan<Memory, S>;
  /** Starts the write and returns what to follow, if anything. Failures are thrown as `ArmError`. */
  perform(step: S, tools: Tools): Promise<Operation | undefined>;
  /** Joins two handlers' memories of a member when one lost its lock in mid-write. No ownership may be lost. */
  mergeMemory?(current: Memory, overtaken: Memory): Memory;
};

export type AnyController = Controller<unknown, unknown, Step>;

/** An operator's request about one object that changes no intent. Throws `RequestError` to refuse. */
export type Action = (request: { scope: Scope; body: JsonObject; caller: string; tools: Tools }) => Promise<JsonObject>;
