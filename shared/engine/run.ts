// One invocation's work on one scope: rounds of observe, plan, save and write, until it converges or has to wait.
import type { ArmError } from "../arm/arm-error.ts";
import { recordingReader } from "../arm/readers.ts";
import type { Outcome, Step } from "../graph/controller.ts";
import { doubling, jittered, minute, second } from "../model/clock.ts";
import { unique } from "../model/collections.ts";
import { sameJson } from "../model/json.ts";
import { rootKey } from "../store/keys.ts";
import type { GlobalPause, Ledger, Wake } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { Conflict } from "../store/table.ts";
import { log, withLogContext } from "../telemetry/log.ts";
import { countDrift } from "../telemetry/metrics.ts";
import { Bisection, type Failure } from "./bisect.ts";
import { inParallel, ledgerAfter, purgeTombstones, releaseClaims, takeClaims, updateWatches } from "./bookkeeping.ts";
import { computeStatus, membersOf, type ScopeStatus } from "./compute-status.ts";
import { awaitStrayWrites, handOver } from "./handover.ts";
import { objectStatesOf, type ReconcileContext } from "./object-state.ts";
import { controllerOf, emptyPlan, observeAndPlan, type ScopePlan } from "./observe-and-plan.ts";
import { asArmError, pollOnce, runStep, type StepResult } from "./operations.ts";
import { flushOutbox, outboxEntriesOf } from "./outbox.ts";
import { isReadOnly, type Runtime, slowAfterMs } from "./runtime.ts";
import { applyStepResults, convergedLedger, signaturesOf } from "./step-results.ts";
import { toolsFor } from "./tools.ts";
import { sendWakeUp } from "./wake.ts";

const runMs = 2 * minute;
const followMs = 30 * second;
/** For a longer wait, the handler releases the session and schedules a wake-up. */
const maxSleepMs = 2 * second;
/** A burst of requests is over once none has come for this long. */
const debounceMs = 80;
const maxDebounceMs = second;
/** Transient failures show in the status after this many rounds in a row. */
const retriesBeforeReporting = 3;

type Requeue = { busy: boolean; dueAt?: number };

export class Run {
  private readonly runtime: Runtime;
  private readonly bisection = new Bisection();
  private readonly endsAt: number;
  private wake: Wake;
  private records: ScopeRecords;
  private pause: GlobalPause = {};
  private thorough: boolean;
  private childWasInTransition = false;
  private transient: Failure[] = [];
  /** When the last context was built. A hold that has ended since then still needs a wake-up. */
  private contextTime = 0;

  private constructor(runtime: Runtime, wake: Wake, records: ScopeRecords, due: boolean) {
    this.runtime = runtime;
    this.wake = wake;
    this.records = records;
    this.thorough = due;
    this.endsAt = runtime.clock.now() + runMs;
  }

  static async start(runtime: Runtime, woken: Wake, due: boolean): Promise<Run> {
    // The wake token is read before the records, so every request that it acknowledges is in those records.
    const wake = await debounce(runtime, woken);
    return new Run(runtime, wake, await runtime.store.scopes.read(wake.scope), due);
  }

  async runRounds(): Promise<void> {
    await this.catchUp();
    for (;;) {
      const requeue = await this.round();
      const waitMs = requeue && (requeue.dueAt ?? 0) - this.runtime.clock.now();
      const stays = requeue === undefined || (requeue.busy && (waitMs ?? 0) <= maxSleepMs);
      if (!stays || this.runtime.clock.now() >= this.endsAt) {
        return this.settle(requeue ?? { busy: true, dueAt: this.runtime.clock.now() });
      }
      if (waitMs !== undefined) {
        await this.runtime.clock.sleep(Math.max(0, waitMs));
        await this.catchUp();
      }
      await this.refresh();
    }
  }

  handOver(): Promise<void> {
    return handOver(this.runtime, this.records);
  }

  /** Returns when to run again, or undefined if the next round should follow at once. */
  private async round(): Promise<Requeue | undefined> {
    const { kinds, store, azure } = this.runtime;
    this.pause = await store.pause.read();
    this.thorough ||= this.wake.inspect !== this.wake.settled.inspect;
    const context = this.context();
    const reader = recordingReader(azure);
    let planned: ScopePlan;
    try {
      const findClaimConflicts = (ids: string[]): Promise<Map<string, string>> => takeClaims(store, this.records, ids);
      planned = await observeAndPlan(context, { kinds, azure: reader, thorough: this.thorough, findClaimConflicts });
    } catch (error) {
      if (error instanceof Conflict) throw error;
      return this.handleReadFailure(asArmError(error), context);
    }

    const status = this.computeStatus(planned, context);
    const idle = status.steps.length === 0 && this.records.ledger.operations.length === 0;
    const gone = planned.objects
      .map(({ member }) => member.key)
      .filter((key) => idle && planned.plan.outcomes.get(key)?.state === "gone");
    if (gone.includes(rootKey)) {
      // Release the claims before the object shows as gone, since a client may then claim its resources at once.
      await releaseClaims(store, this.records, []);
      planned = { ...planned, claims: [] };
    }
    const watches = await updateWatches(
      store,
      this.records,
      reader.reads,
      this.thorough || planned.objects.length === 0,
    );
    const sending = status.outdated || status.steps.length === 0 ? undefined : status.steps.flatMap(membersOf);
    const ledger = { ...ledgerAfter(planned, this.records.ledger, gone), watches, sending };
    const converged =
      idle && !status.outdated && planned.plan.waitMs === undefined && this.bisection.deferred.size === 0;
    await this.publish(status, context, converged ? convergedLedger(ledger, planned) : ledger);

    if (status.outdated) return undefined;
    if (status.steps.length > 0) return this.write(status.steps, planned);
    if (this.bisection.release()) return undefined;
    if (!converged) return this.waitFor(planned.plan.waitMs ?? 0);
    // Plan once more, to release the resources that only the members just deleted were using.
    if (gone.length > 0) return undefined;
    await releaseClaims(store, this.records, planned.claims);
    return { busy: false };
  }

  private async handleReadFailure(error: ArmError, context: ReconcileContext): Promise<Requeue> {
    log("look-failed", { scope: this.records.scope, code: error.code, message: error.message }, "error");
    const planned = emptyPlan(objectStatesOf(context));
    const message = `Trimtab cannot read Azure, and will try again: ${error.message}`;
    const outcome: Outcome = {
      state: error.transient ? "progressing" : "blocked",
      reason: "AzureUnreadable",
      message,
      changes: [],
    };
    for (const { member } of planned.objects) if (!member.settled) planned.plan.outcomes.set(member.key, outcome);
    await this.publish(this.computeStatus(planned, context), context, this.records.ledger);
    this.thorough = true;
    return error.transient ? this.waitFor(error.retryAfterMs ?? 0) : { busy: false, dueAt: context.now + minute };
  }

  private computeStatus(planned: ScopePlan, context: ReconcileContext): ScopeStatus {
    const reported = this.records.ledger.setbacks >= retriesBeforeReporting ? this.transient : [];
    const retryMessages = new Map(
      reported.flatMap(({ step, error }) =>
        membersOf(step).map((key) => [key, `trying again after ${error.message}`] as const),
      ),
    );
    const { wake, childWasInTransition } = this;
    const status = computeStatus(planned, context, {
      wake,
      retryMessages,
      childWasInTransition,
      slowAfterMs: slowAfterMs(this.runtime.settings),
    });
    this.childWasInTransition ||= status.childInTransition;
    return status;
  }

  /**
   * Saves statuses and the ledger. Before a step it saves even if nothing changed, so that the fence stops a handler
   * that has lost its lock.
   */
  private async publish({ updates, steps }: ScopeStatus, context: ReconcileContext, ledger: Ledger): Promise<void> {
    const { store } = this.runtime;
    const withHistory = updates.filter(({ history }) => history.length > 0);
    await inParallel(withHistory, ({ objectState, history }) =>
      store.histories.append(this.records.scope, objectState.intent, history),
    );
    for (const { objectState, history } of withHistory) {
      for (const { action } of history) {
        log("drift", { ...objectState.intent.ref, action });
        countDrift(objectState.intent.ref.kind, action);
      }
    }
    const entries = outboxEntriesOf(this.runtime.kinds, updates, context);
    const states = new Map(updates.map(({ objectState, state }) => [objectState.member.key, state]));
    const changed = sameJson(ledger, this.records.ledger) ? undefined : ledger;
    if (changed || steps.length + states.size + entries.replied.length > 0) {
      await store.scopes.save(this.records, { ledger: changed, states, ...entries });
    }
    await flushOutbox(this.runtime, this.records);
  }

  private async write(steps: Step[], planned: ScopePlan): Promise<Requeue | undefined> {
    const executor = {
      controller: await controllerOf(this.runtime.kinds, this.records.scope),
      tools: toolsFor(this.runtime, this.records),
    };
    const follow = Math.min(followMs, slowAfterMs(this.runtime.settings));
    const requests = new Map(
      planned.objects.map(({ member, intent }) => [member.key, member.settled ? undefined : intent.correlation]),
    );
    const results = await Promise.all(
      steps.map((step) => {
        const correlations = unique(membersOf(step).flatMap((key) => requests.get(key) ?? []));
        return withLogContext({ correlation: correlations[0] ?? this.wake.correlation }, () => {
          if (correlations.length > 1) log("batched", { id: step.id, correlations });
          return runStep(this.runtime, executor, { step, signatures: signaturesOf(step, planned) }, follow);
        });
      }),
    );
    await this.recordResults(results, this.records.ledger);
    if (this.transient.length === 0) return undefined;
    return this.waitFor(Math.min(...this.transient.map(({ error }) => error.retryAfterMs ?? 0)));
  }

  /** Polls the operations that earlier rounds left running. */
  private async catchUp(): Promise<void> {
    if (await awaitStrayWrites(this.runtime, this.records)) this.thorough = true;
    const { ledger } = this.records;
    if (ledger.operations.length === 0) return;
    const results = await Promise.all(ledger.operations.map((running) => pollOnce(this.runtime, running)));
    if (results.some(({ state }) => state !== "running"))
      await this.recordResults(results, { ...ledger, operations: [] });
  }

  private async recordResults(results: StepResult[], ledger: Ledger): Promise<void> {
    const { transient, ...progress } = applyStepResults(results, ledger, this.context(), this.bisection);
    this.transient = transient;
    await this.runtime.store.scopes.save(this.records, progress);
  }

  /** Requeues after at least `askedMs`, with exponential back-off while no write succeeds. */
  private async waitFor(askedMs: number): Promise<Requeue> {
    const { ledger } = this.records;
    const retries = ledger.setbacks + 1;
    await this.runtime.store.scopes.save(this.records, { ledger: { ...ledger, setbacks: retries } });
    const advised = ledger.operations.map(({ operation }) => Math.max(operation.retryAfterMs, 250));
    const backOffMs = jittered(doubling(retries, 50, 15 * second));
    const waitMs = Math.max(askedMs, backOffMs, advised.length > 0 ? Math.min(...advised) : 0);
    return { busy: true, dueAt: Math.ceil(this.runtime.clock.now() + waitMs) };
  }

  private async refresh(): Promise<void> {
    const { scopes } = this.runtime.store;
    const latest = await scopes.readWake(this.wake.scope);
    if (!latest || latest.wanted === this.wake.wanted) return;
    const wake = await debounce(this.runtime, latest);
    const records = await scopes.read(wake.scope);
    if (records.fence !== this.records.fence) throw new Conflict("another handler has taken over");
    this.wake = wake;
    this.records = records;
  }

  private async settle({ busy, dueAt: requeueAt }: Requeue): Promise<void> {
    const { store, clock } = this.runtime;
    const { wake, records } = this;
    const purgeAt = await purgeTombstones(store, records, clock.now());
    if (records.intents.size + records.outbox.size === 0) return store.scopes.dissolve(wake);
    const timers = objectStatesOf(this.context(this.contextTime)).flatMap(({ hold, refusal }) => [
      hold?.until,
      refusal?.retryAt,
    ]);
    const unsent = records.outbox.size > 0 ? clock.now() + minute : undefined;
    const soonest = Math.min(
      ...[requeueAt, unsent, records.ledger.stray?.until, ...timers].filter((time) => time !== undefined),
    );
    const dueAt = Number.isFinite(soonest) ? soonest : undefined;
    const onItsWay = dueAt === wake.settled.dueAt && !this.thorough;
    if (dueAt !== undefined && !onItsWay) await sendWakeUp(this.runtime, { scope: wake.scope, dueAt });
    const finished = requeueAt === undefined;
    const settled = {
      wanted: wake.wanted,
      inspect: finished ? wake.inspect : wake.settled.inspect,
      sightingAt: finished ? wake.sighting?.at : wake.settled.sightingAt,
      busy,
      dueAt,
      purgeAt,
    };
    await store.scopes.save(records, { settled });
  }

  private context(now: number = this.runtime.clock.now()): ReconcileContext {
    this.contextTime = now;
    const { records, pause, wake, bisection } = this;
    return {
      records,
      pause,
      now,
      readOnly: isReadOnly(this.runtime.settings),
      retry: wake.retry,
      deferred: bisection.deferred,
    };
  }
}

/** Waits for a burst of requests to end, so that it becomes one write. */
async function debounce({ clock, store }: Runtime, first: Wake): Promise<Wake> {
  const deadline = clock.now() + maxDebounceMs;
  let wake = first;
  while (clock.now() < deadline) {
    const waitMs = Math.min(debounceMs, wake.at + debounceMs - clock.now());
    if (waitMs <= 0) break;
    await clock.sleep(waitMs);
    const latest = await store.scopes.readWake(wake.scope);
    if (!latest || latest.wanted === wake.wanted) break;
    wake = latest;
  }
  return wake;
}
