// The contract between the planner and a kind. A kind says which resources it wants, and the planner gets Azure there.
import type { Operation } from "../arm/azure.ts";
import type { ArmId } from "../arm/id.ts";
import type { Tags } from "../arm/tags.ts";
import type { Body } from "../arm/types/resource-type.ts";
import type { Change } from "../model/change.ts";
import type { JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { Inventory } from "./inventory.ts";
import type { InventoryEntry } from "./memory.ts";
import type { Member, Outcome, Scope, Tools } from "./scope.ts";
import type { Snapshot } from "./snapshot.ts";

/** A member, with the version of it that is being planned. */
export type Owner<State = unknown> = Member & {
  /** What to serve: `object`, or `lastGood` if that is blocked. Undefined if it is to have nothing, or is held. */
  spec: Manifest | undefined;
  /** `spec` is the last good version. */
  fallback: boolean;
  /** Its resources stay as they are, because it is not examined or none of its versions can be served. */
  held: boolean;
  /** It is frozen only because it reports its drift, so an edit of the root still changes it. */
  followsRoot?: true;
  /** Its inventory was built from format 1 of the store, and is whole only if every read succeeded. */
  upgraded?: boolean;
  /** What the kind's last report asked to remember. */
  state: State | undefined;
};

export type PlanContext<State = unknown> = Omit<Scope, "root" | "children"> & {
  root: Owner<State>;
  children: Owner<State>[];
  live: Snapshot;
  inventory: Inventory;
};

/** A resource or a child. Several owners may declare the same one, and the last to leave deletes it. */
export type DesiredResource = {
  id: string;
  owner: string;
  /**
   * - `managed`, the default: created if it is missing. One that someone else made blocks the owner.
   * - `shared`: the same, but one that someone else made is used as it is.
   * - `merged`: these fields are set in it if it exists. It is never created, and never deleted for this owner.
   * - `observed`: only waited for.
   * - `absent`: removed, although it is not in the inventory.
   */
  mode?: "managed" | "shared" | "merged" | "observed" | "absent";
  /** The fields that Trimtab sets and repairs. Each child in it counts as a declaration of its own. */
  body?: Body;
  /** Fields that are only sent at creation. */
  initial?: Body;
  /**
   * Tags that are sent at creation, and prove that Trimtab created it if the response is lost. By default, one tag
   * names the owner.
   */
  marker?: Tags;
  /** It cannot be written yet, for example because it needs an address that Azure has yet to pick. */
  pending?: boolean;
  /** For an observed node that is pending: why its owner is blocked, if it has nothing else to do and nobody writes it. */
  ifStalled?: Blocker;
  /** The part of `body` that can be written now. */
  interim?: Body;
  /** The ids that it depends on, besides those in its body. They are written before it, and deleted after it. */
  dependsOn?: string[];
  /** What has to be written, or removed, before its next write. */
  after?: string[];
  /** The owner serves without it, so it does not hold up the removal of what the owner no longer wants. */
  secondary?: boolean;
  /** It is written last, so Azure's refusal of it does not undo the rest of a child's edit. */
  last?: boolean;
  /** If Azure refuses its write, only it is set aside and tried again later. The rest of its owner goes on. */
  isolated?: boolean;
  /** Its write only detaches it from a leftover. That ends a request, so it goes on where drift is only reported. */
  detaches?: boolean;
  /** If someone else made it, take it over. */
  adopt?: boolean;
  /** If someone else made this child, it may be changed. It is taken over once the whole spec has landed. */
  overwrite?: boolean;
  /** Also remove the items in it that Trimtab never set. */
  prune?: boolean;
  /** For `absent`: remove it even if other people's members are in it. */
  force?: boolean;
  /** If it has failed, send the creation again. */
  recreate?: boolean;
  /** Its provisioning state is Failed for a reason that no write can fix, so that state alone causes no write. */
  ignoreFailure?: boolean;
  /** Names by which ARM's error message may refer to it. */
  errorHints?: string[];
};

/** A write that is not a resource, such as a script to run on a VM. */
export type Command = {
  id: string;
  owner: string;
  run: (tools: Tools) => Promise<Operation | undefined>;
  after?: string[];
  /** The key under which the next plan finds its output in `results`. */
  remember?: string;
  /**
   * If Azure does not run it, that is its output, for `commandFailureIn`. The kind decides when to try again. With
   * `ifRefused`, the engine still retries after a transient error.
   */
  mayFail?: "always" | "ifRefused";
  /** It changes nothing that the spec describes. So its owner stays Ready, and it also runs if drift is only reported. */
  background?: true;
};

/** Why an object cannot have what it asks for. */
export type Blocker = {
  reason: string;
  message: string;
  remedy?: string;
  field?: string;
  /** The one child that is in the way. The rest of the last good version is then still repaired. */
  id?: string;
  /** It will clear up without anyone acting. */
  transient?: boolean;
  /** A read failed, so it is not known whether anything is wrong. */
  unchecked?: true;
  /** The missing resource whose creation would unblock the object. */
  awaits?: string;
  /** What the object would have changed, if the kind knows better than its declarations show. */
  changes?: Change[];
  /** Only the lack of `adopt` stands in the way. */
  adoptable?: boolean;
};

/** A blocker that the planner found. `rival` is the child that `target` clashes with. */
export type Conflict = Blocker & {
  reason: "NotOwned" | "ClaimedElsewhere" | "NotFound" | "Immutable" | "Conflict" | "LimitReached";
  target: string;
  property?: string;
  rival?: { id: string; owner: string | undefined };
};

/** Something of Trimtab's that is no longer wanted, and cannot be removed. */
export type Leftover = {
  id: string;
  /** The resource that still uses it. For the last frontend of a load balancer, this is the load balancer. */
  usedBy?: string;
  /** Azure's message, if it refused to delete this resource or the one that uses it. */
  refusal?: string;
};

/** How far an owner's resources are from what it declares. */
export type Progress = {
  /** All that it declares is in force, whatever is left to remove. */
  serving: boolean;
  /** Nothing is left to write or to wait for. */
  done: boolean;
  /** Azure is still at work on something that it needs. */
  isWaiting: boolean;
  changes: Change[];
  /** The resources that this plan writes for it. */
  writes: ArmId[];
  leftovers: Leftover[];
  retained: string[];
  /** The isolated resources that are set aside, each with what Azure said. */
  refused: { id: string; message: string }[];
  /** The children and members of a resource that are not this scope's. */
  foreignIn: (id: string) => string[];
};

export type Report<State> = Pick<
  Outcome,
  | "status"
  | "foreign"
  | "notices"
  | "warnings"
  | "outages"
  | "expected"
  | "recordedFields"
  | "underWay"
  | "driftRemedy"
  | "reason"
  | "message"
> & {
  state?: State;
  /** It is shown in the status but causes no fall-back, so the rest of the spec is still served. */
  blocker?: Blocker;
  /** Differences that no declaration shows. */
  changes?: Change[];
  /** The object is not Ready although Azure matches. With `poll`, it is planned again soon. */
  unfinished?: boolean;
  poll?: boolean;
  /** A collection. The object is planned again when Trimtab writes a resource in it for another. */
  awaits?: string;
  /** When to plan again even if nothing changes, as before a token expires. */
  requeueAt?: number;
  /** Some of the resources in its status were not read, so a Ready object's status stays as it is. */
  partial?: boolean;
  /** Lets a deletion finish beside leftovers that are in use. They stay for good, or are deleted once they are free. */
  leftovers?: "abandon" | "deleteLater";
};

export type Composition<State> = {
  resources: DesiredResource[];
  commands?: Command[];
  /** Each sends its owner back to the last good version. */
  blockers?: (Blocker & { owner: string })[];
  /** Ids to claim so that no other scope uses them, besides the resources that are owned. */
  claims?: { id: string; owner: string }[];
  /** Ids that are not claimed, but should be in `claimedElsewhere` if another scope has claimed them. */
  claimLookups?: ArmId[];
  /** Whether other scopes may need this resource too, and so wait for the holder of its claim to create it. */
  isShared?(id: ArmId): boolean;
  /** Whether something that the owner no longer declares has to stay. A retained child still goes with its parent. */
  retains?(id: string, owner: Owner<State>): boolean;
  /** The object that will need this undeclared resource once it is unblocked. Until then the resource is a leftover. */
  reservedFor?(id: string): string | undefined;
  /**
   * Whether the owner is Ready without this `isolated` resource: a failed read of it blocks nothing, and a write that is
   * set aside, or a creation that is held back, shows as no change. The kind reports such trouble in its own way.
   */
  isOptional?(id: string): boolean;
  /** For `diff`: the children from which the kind detaches every other resource, once nothing else uses them. */
  detachedWhenUnused?(): string[];
  /** Rewords a conflict in the terms of the kind's spec. */
  explain?(conflict: Conflict, owner: Owner<State>): Partial<Blocker>;
  report?(owner: Owner<State>, progress: Progress): Report<State>;
};

/** What to read. A resource that a list lacks counts as missing, unless it is also asked for by id. */
export type Reads = { get: string[]; list?: string[] };

export type Upgraded<State> = { inventory: InventoryEntry[]; state?: State };

/** Every function is pure: no clock, client or logger. So `diff`, the reconciler and the sweep cannot disagree. */
export type Controller<State = unknown> = {
  compose(context: PlanContext<State>): Composition<State>;
  /**
   * It is called until it returns no new id. The inventory is always read. By default, so is everything that `compose`
   * declares or looks up in `live`.
   */
  reads?(context: PlanContext<State>): Reads;
  /** Resources outside the inventory that it has seen before. A 404 for one of them is confirmed by a second read. */
  seenBefore?(context: PlanContext<State>): string[];
  /** The keys of the children that the outstanding requests affect. By default, all of them. */
  select?(context: PlanContext<State>): Set<string>;
  /** Whether the resources of a blocked object that has never been Ready are removed. By default they are kept. */
  releasesWhenBlocked?(owner: Owner<State>, context: PlanContext<State>): boolean;
  /**
   * Whether a new object may write this resource while the objects that it refers to are still being created. The
   * resource must need only their spec, group and region. `compose` then gets them as they are, as it does in a
   * preview.
   */
  isEarly?(resource: DesiredResource, context: PlanContext<State>): boolean;
  /** Reads what format 1 of the store remembered of an object. */
  upgrade?(memory: unknown, member: Member, scope: Scope, live: Snapshot): Upgraded<State>;
};

/** An operator's request about one object that changes no intent. Throws `RequestError` to refuse. */
export type Action = (request: {
  context: PlanContext;
  body: JsonObject;
  caller: string;
  tools: Tools;
}) => Promise<JsonObject>;
