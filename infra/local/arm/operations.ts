import { randomUUID } from "node:crypto";
import type { Cloud } from "./cloud.ts";
import type { Mishap } from "./faults.ts";
import { lastSegment } from "./ids.ts";
import type { Json } from "./json.ts";
import { isRestorable, touchNeighbours } from "./references.ts";
import { type ArmError, Refusal, refuse } from "./refusal.ts";
import type { Action } from "./resource-type.ts";
import { removeResource, typeOf } from "./types.ts";
import { isNetwork } from "./view.ts";
import type { Resource } from "./world.ts";

export type Operation = {
  id: string;
  verb: "Write" | "Delete" | "Action";
  method: string;
  /** What the request named: the resource, one of its inline children or one of its actions. */
  path: string;
  resourceId: string;
  type: string;
  principal: string;
  status: "InProgress" | "Succeeded" | "Failed" | "Canceled";
  startedAt: number;
  dueAt: number;
  endedAt?: number;
  /** How a fault has decided that it ends. */
  doom?: Mishap["effect"];
  before?: Resource;
  input?: Json;
  output?: Json;
  error?: ArmError;
};

export type OperationRequest = Pick<Operation, "verb" | "method" | "path" | "principal" | "before" | "input"> & {
  resource: Resource;
  mishap?: Mishap;
};

const REMEMBERED = 20_000;
const SUPERSEDED = {
  code: "Canceled",
  message: "Operation was canceled.",
  details: [{ code: "CanceledAndSupersededDueToAnotherOperation", message: "A later operation took its place." }],
};

function actionOf({ path }: Operation, resource: Resource): Action | undefined {
  return typeOf(resource).actions?.[lastSegment(path).toLowerCase()];
}

/** Long-running operations. A write shows at once, as `Updating`; its operation decides how it ends. */
export class Operations {
  readonly #all = new Map<string, Operation>();
  readonly #running = new Map<string, Operation>();
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #cloud: Cloud;
  readonly #onChange: (operation: Operation) => void;
  #stopped = false;

  constructor(cloud: Cloud, saved: Operation[], onChange: (operation: Operation) => void) {
    this.#cloud = cloud;
    this.#onChange = onChange;
    for (const operation of saved) {
      this.#remember(operation);
      if (operation.status === "InProgress") this.#schedule(operation);
    }
  }

  get(id: string): Operation | undefined {
    return this.#all.get(id);
  }

  runningOn(resourceId: string): Operation | undefined {
    return this.#running.get(resourceId.toLowerCase());
  }

  start(request: OperationRequest): Operation {
    const operation = this.#open(request);
    const { mishap } = request;
    if (mishap?.effect.type === "holdOperation") void mishap.released?.then(() => this.#schedule(operation));
    else this.#schedule(operation);
    this.#onChange(operation);
    return operation;
  }

  /** For a write that is done when it is answered. */
  runNow(request: OperationRequest): void {
    this.#finish(this.#open({ ...request, mishap: undefined }));
  }

  /** For a change that needs no provisioning, such as one of tags. */
  record(request: OperationRequest): void {
    this.#end(this.#open(request), "Succeeded");
  }

  save(): Operation[] {
    return [...this.#all.values()];
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) clearTimeout(timer);
  }

  #open({ resource, mishap, ...request }: OperationRequest): Operation {
    const overtaken = this.runningOn(resource.id);
    if (overtaken) this.#end(overtaken, "Canceled", SUPERSEDED);
    const startedAt = Date.now();
    const operation: Operation = {
      ...request,
      id: randomUUID(),
      resourceId: resource.id,
      type: resource.type,
      status: "InProgress",
      startedAt,
      dueAt: startedAt + this.#cloud.settings.operationMs,
      doom: mishap?.effect,
    };
    this.#remember(operation);
    return operation;
  }

  #remember(operation: Operation): void {
    this.#all.set(operation.id, operation);
    if (operation.status === "InProgress") this.#running.set(operation.resourceId.toLowerCase(), operation);
    if (this.#all.size <= REMEMBERED) return;
    for (const { id, status } of this.#all.values()) if (status !== "InProgress" && this.#all.delete(id)) return;
  }

  #schedule(operation: Operation): void {
    if (this.#stopped) return;
    const timer = setTimeout(
      () => {
        this.#timers.delete(timer);
        if (operation.status === "InProgress") this.#finishAfterWork(operation);
      },
      Math.max(0, operation.dueAt - Date.now()),
    );
    this.#timers.add(timer);
  }

  #finishAfterWork(operation: Operation): void {
    const work = operation.doom?.type === "failOperation" ? undefined : this.#startWork(operation);
    const finish = (result?: unknown): void => {
      if (operation.status === "InProgress" && !this.#stopped) this.#finish(operation, result);
    };
    if (work) void work.then(finish);
    else finish();
  }

  #startWork(operation: Operation): Promise<unknown> | undefined {
    const resource = this.#cloud.world.get(operation.resourceId);
    if (!resource || resource.state === "Deleting") return undefined;
    if (operation.verb !== "Action") return typeOf(resource).waitFor?.(resource, this.#cloud);
    return actionOf(operation, resource)?.waitFor?.(resource, operation.input ?? {}, this.#cloud);
  }

  #finish(operation: Operation, result?: unknown): void {
    const { doom } = operation;
    try {
      if (doom?.type === "failOperation") {
        refuse(doom.code ?? "InternalServerError", doom.message ?? "An error occurred.");
      }
      if (doom?.type === "cancelOperation" && !doom.landed) this.#undo(operation);
      else this.#complete(operation, result);
      if (doom?.type === "cancelOperation") this.#end(operation, "Canceled", SUPERSEDED);
      else this.#end(operation, "Succeeded");
    } catch (error) {
      const { code, message } =
        error instanceof Refusal ? error.error : { code: "SimulatorError", message: `${error}` };
      if (operation.verb !== "Action") {
        this.#cloud.world.remember(operation.resourceId, { failure: { code, message } });
        this.#cloud.world.update(operation.resourceId, { state: "Failed" });
      }
      this.#end(operation, "Failed", { code, message });
    }
  }

  #complete(operation: Operation, result: unknown): void {
    const { world } = this.#cloud;
    const resource = world.get(operation.resourceId);
    if (resource?.state === "Deleting") removeResource(resource, this.#cloud);
    else if (!resource) {
      if (operation.verb !== "Delete") refuse("OperationPreempted", "The resource was deleted meanwhile.");
    } else if (operation.verb === "Action") {
      operation.output = actionOf(operation, resource)?.run(resource, operation.input ?? {}, this.#cloud, result);
    } else {
      typeOf(resource).finish?.(resource, this.#cloud, result);
      world.update(resource.id, { state: "Succeeded", provisioned: true });
    }
  }

  /** Takes back a cancelled write where that leaves the world consistent, and otherwise leaves it `Failed`. */
  #undo({ verb, resourceId, before }: Operation): void {
    const { world } = this.#cloud;
    const resource = world.get(resourceId);
    if (!resource || verb === "Action") return;
    const leftNoTrace = isNetwork(resource.type) || resource.state === "Deleting";
    if (leftNoTrace && !before) removeResource(resource, this.#cloud);
    else if (leftNoTrace && before && isRestorable(before, world)) {
      const { body, hidden, claims } = before;
      world.update(resourceId, { body, hidden, claims, state: before.state === "Succeeded" ? "Succeeded" : "Failed" });
      touchNeighbours(resource, before, world);
    } else world.update(resourceId, { state: "Failed" });
  }

  #end(operation: Operation, status: Operation["status"], error?: ArmError): void {
    Object.assign(operation, { status, error, endedAt: Date.now(), before: undefined, input: undefined });
    this.#running.delete(operation.resourceId.toLowerCase());
    this.#onChange(operation);
  }
}
