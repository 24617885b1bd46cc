// One invocation's work on one scope: rounds of observe, plan, save and write, until it converges or has to wait.

import { recordingReader } from "../arm/readers.ts";
import { mergeMemory } from "../graph/memory.ts";
import type { Step } from "../graph/scope.ts";
import { day, exponentialBackOff, hour, jittered, minute, second } from "../model/clock.ts";
import { unique } from "../model/collections.ts";
import { sameJson } from "../model/json.ts";
import { inParallel } from "../store/in-parallel.ts";
import { rootKey } from "../store/keys.ts";
import type { GlobalPause, Ledger, Wake } from "../store/records.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import { StoreConflict } from "../store/table.ts";
import { log, withLogContext } from "../telemetry/log.ts";
import { countDrift } from "../telemetry/metrics.ts";
import { Bisection } from "./bisect.ts";
import { peekAtClaims, releaseClaims, takeClaims, withMemory } from "./claims.ts";
import { computeStatus, type ScopeStatus } from "./compute-status.ts";
import { objectKey, readDependencies, wakeDependents } from "./dependencies.ts";
import { withGuards } from "./guard/index.ts";
import { objectStatesOf, type ReconcileContext } from "./object-state.ts";
import { comparisonFailure, observeAndPlan, type ScopePlan } from "./observe-and-plan.ts";
import { flushOutbox, outboxEntriesOf } from "./outbox.ts";
import { pollOnce, runStep, type StepResult } from "./run-step.ts";
import { isReadOnly, type Runtime, slowAfterMs } from "./runtime.ts";
import { applyStepResults, convergedLedger, sendersOf, signaturesOf } from "./step-results.ts";
import { toolsFor } from "./step-tools.ts";
import { awaitStrayWrites, handOver } from "./stray-writes.ts";
import { purgeTombstones } from "./tombstones.ts";
import { sendWakeUp } from "./wake-ups.ts";
import { awaitedKey, updateWatches, wakeAwaiting } from "./watches.ts";

const runMs = 2 * minute;
const followMs = 30 * second;
/** For a longer wait, the handler releases the session and schedules a wake-up. */
const maxSleepMs = 2 * second;
/** A burst of requests is over once none has come for this long. */
const debounceMs = 80;
const maxDebounceMs = second;
/** ARM's reads can lag behind its writes, so a surprising 404 is read again after this long. */
const staleReadMs = second;
/** Saving more objects' memory than this can take several transactions. */
const memoriesPerTransaction = 90;

type Requeue = { busy: boolean; dueAt?: number };

export class ReconcileLoop {
  private readonly runtime: Runtime;
  private readonly bisection = new Bisection();
  private readonly endsAt: number;
  private wake: Wake;
  private records: ScopeRecords;
  private pause: GlobalPause = {};
  private thorough: boolean;
  private childWasInTransition = false;
  /** From the last plan: when to retry a refused deletion, and why the scope could not be compared with Azure. */
  private retryAt: number | undefined;
  private failure: string | undefined;
  /** When the last context was built. A hold that has ended since then still needs a wake-up. */
  private contextTime = 0;
  private wokenFor: string | undefined;

  private constructor(runtime: Runtime, wake: Wake, records: ScopeRecords, due: boolean) {
    this.runtime = runtime;
    this.wake = wake;
    this.records = records;
    this.thorough = due;
    this.wokenFor = wake.settled.wokenFor;
    this.endsAt = runtime.clock.now() + runMs;
  }

  static async start(runtime: Runtime, woken: Wake, due: boolean): Promise<ReconcileLoop> {
    // The wake token is read before the records, so every request that it acknowledges is in those records.
    const wake = await debounce(runtime, woken);
    return new ReconcileLoop(runtime, wake, await runtime.store.scopes.read(wake.scope), due);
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
    const { kinds, store, azure, clock } = this.runtime;
    this.pause = await store.pause.read();
    this.thorough ||= this.wake.inspect !== this.wake.settled.inspect;
    const context = this.context();
    const reader = recordingReader(azure);
    const dependencies = await readDependencies(this.runtime, this.records);
    const planned = await observeAndPlan(context, {
      kinds,
      dependencies,
      azure: reader,
      thorough: this.thorough,
      findClaimConflicts: (ids, purpose) =>
        purpose === "claim" ? takeClaims(store, this.records, ids) : peekAtClaims(store, this.records.scope, ids),
      pause: () => clock.sleep(staleReadMs),
    });
    const { plan, objects } = planned;
    [this.retryAt, this.failure] = [plan.retryAt, comparisonFailure(planned)];

    const status = await withGuards(this.runtime, this.records.scope, planned, this.computeStatus(planned, context));
    const idle = status.steps.length === 0 && this.records.ledger.operations.length === 0;
    const gone = [...plan.outcomes].flatMap(([key, { state }]) => (idle && state === "gone" ? key : []));
    const memory = await this.memoryAfter(planned, gone);
    const missing = [...plan.awaits, ...objects.flatMap(({ refusal }) => refusal?.awaits ?? [])];
    const awaited = [...missing.map(awaitedKey), ...Object.keys(dependencies.versions).map(objectKey)];
    // A resource that the scope waits for may have been written between the read and the start of the watch.
    const mayHaveMissed = awaited.some((key) => !this.records.ledger.watches.includes(key));
    const complete = (this.thorough && this.failure === undefined) || objects.length === 0;
    const watches = await updateWatches(store, this.records, { reads: reader.reads, awaited }, complete);
    const sending = status.outdated || status.steps.length === 0 ? undefined : unique(status.steps.flatMap(sendersOf));
    // A plan that could not read Azure has not used the outputs of earlier steps.
    const results = plan.outcomes.get(rootKey)?.unchecked ? this.records.ledger.results : {};
    const ledger = { ...withMemory(this.records.ledger, memory), results, watches, sending };
    const converged = idle && !status.outdated && plan.waitMs === undefined && this.bisection.deferred.size === 0;
    await this.publish(status, context, converged ? convergedLedger(ledger, planned) : ledger);
    this.wokenFor = await wakeDependents(this.runtime, this.records, this.wokenFor);

    if (status.outdated) return undefined;
    if (status.steps.length > 0) return (await this.wasStopped()) ? undefined : this.write(status.steps, planned);
    if (this.bisection.release() || mayHaveMissed) return undefined;
    if (!converged) {
      // The scope that this one waits for may itself wait for a claim that this one no longer needs.
      if (idle) await releaseClaims(store, this.records);
      return this.waitFor(Math.max(plan.waitMs ?? 0, planned.throttledMs ?? 0));
    }
    // Plan once more, to release the resources that only the members just deleted were using.
    if (gone.some((key) => !memory[key])) return undefined;
    await releaseClaims(store, this.records);
    return { busy: false };
  }

  /** Returns the memory to store with this round's statuses. It first saves whatever has to be stored before them. */
  private async memoryAfter({ plan }: ScopePlan, gone: string[]): Promise<Ledger["memory"]> {
    const { store } = this.runtime;
    const { records } = this;
    const before = records.ledger.memory;
    const memory = { ...before, ...Object.fromEntries(plan.memory) };
    for (const key of gone) if (!memory[key]?.inventory.length) delete memory[key];

    // If one object hands a resource to another, a crash between two transactions must not leave it with neither.
    const changed = [...plan.memory].filter(([key, next]) => !sameJson(next, before[key]));
    const shrinks = changed.some(([key, next]) => next.inventory.length < (before[key]?.inventory.length ?? 0));
    if (shrinks && changed.length > memoriesPerTransaction) {
      const both = changed.map(([key, next]) => [key, mergeMemory(next, { inventory: before[key]?.inventory ?? [] })]);
      const ledger = withMemory(records.ledger, { ...before, ...Object.fromEntries(both) });
      await store.scopes.save(records, { ledger });
    }
    if (gone.includes(rootKey)) {
      // Release the claims before the object shows as gone, since a client may then claim its resources at once.
      const kept = { ...memory, [rootKey]: memory[rootKey] ?? { inventory: [] } };
      await store.scopes.save(records, { ledger: withMemory(records.ledger, kept) });
      await releaseClaims(store, records);
    }
    return memory;
  }

  private computeStatus(planned: ScopePlan, context: ReconcileContext): ScopeStatus {
    const { wake, childWasInTransition } = this;
    const status = computeStatus(planned, context, {
      kinds: this.runtime.kinds,
      wake,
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

  /** Whether anything was suspended or orphaned since this round began. Reading Azure can take many seconds. */
  private async wasStopped(): Promise<boolean> {
    const { store } = this.runtime;
    const [wake, { suspension }] = await Promise.all([store.scopes.readWake(this.wake.scope), store.pause.read()]);
    return (wake !== undefined && wake.stop !== this.wake.stop) || suspension?.id !== this.pause.suspension?.id;
  }

  private async write(steps: Step[], planned: ScopePlan): Promise<Requeue | undefined> {
    const tools = toolsFor(this.runtime, this.records);
    const follow = Math.min(followMs, slowAfterMs(this.runtime.settings));
    const requests = new Map(
      planned.objects.map(({ member, intent }) => [member.key, member.settled ? undefined : intent.correlation]),
    );
    const results = await Promise.all(
      steps.map((step) => {
        const correlations = unique(step.members.flatMap((key) => requests.get(key) ?? []));
        return withLogContext({ correlation: correlations[0] ?? this.wake.correlation }, () => {
          if (correlations.length > 1) log("batched", { id: step.id, correlations });
          return runStep(this.runtime, tools, { step, signatures: signaturesOf(step, planned) }, follow);
        });
      }),
    );
    const waits = await this.recordResults(results, this.records.ledger);
    return waits.length > 0 ? this.waitFor(Math.min(...waits)) : undefined;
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

  /** Returns, for each transient failure, how long ARM has asked to wait. */
  private async recordResults(results: StepResult[], ledger: Ledger): Promise<number[]> {
    const { transient, ...progress } = applyStepResults(results, ledger, this.context(), this.bisection);
    await this.runtime.store.scopes.save(this.records, progress);
    const written = results.flatMap(({ state, step }) => (state === "succeeded" && step.action ? step.id : []));
    await wakeAwaiting(this.runtime, this.records.scope, written);
    return transient.map(({ error }) => error.retryAfterMs ?? 0);
  }

  /** Requeues after at least `askedMs`, with exponential back-off while no write succeeds. */
  private async waitFor(askedMs: number): Promise<Requeue> {
    const { ledger } = this.records;
    const retries = ledger.retries + 1;
    await this.runtime.store.scopes.save(this.records, { ledger: { ...ledger, retries } });
    const advised = ledger.operations.map(({ operation }) => Math.max(operation.retryAfterMs, 250));
    const backOffMs = jittered(exponentialBackOff(retries, 50, 15 * second));
    const waitMs = Math.max(askedMs, backOffMs, advised.length > 0 ? Math.min(...advised) : 0);
    return { busy: true, dueAt: Math.ceil(this.runtime.clock.now() + waitMs) };
  }

  private async refresh(): Promise<void> {
    const { scopes } = this.runtime.store;
    const latest = await scopes.readWake(this.wake.scope);
    if (!latest || latest.wanted === this.wake.wanted) return;
    const wake = await debounce(this.runtime, latest);
    const records = await scopes.read(wake.scope);
    if (records.fence !== this.records.fence) throw new StoreConflict("another handler has taken over");
    this.wake = wake;
    this.records = records;
  }

  private async settle({ busy, dueAt: requeueAt }: Requeue): Promise<void> {
    const { store, clock } = this.runtime;
    const { wake, records } = this;
    const purgeAt = await purgeTombstones(store, records, clock.now());
    if (records.intents.size + records.outbox.size === 0) {
      await store.health.remove(wake.scope);
      return store.scopes.removeEmpty(wake);
    }
    const timers = objectStatesOf(this.context(this.contextTime)).flatMap(({ hold, refusal, state }) => [
      state?.guard?.watch?.nextAt,
      hold?.until,
      refusal?.retryAt,
    ]);
    const unsent = records.outbox.size > 0 ? clock.now() + minute : undefined;
    const attempts = (wake.settled.failure?.attempts ?? 0) + 1;
    const failure = this.failure === undefined ? undefined : { message: this.failure.slice(0, 1000), attempts };
    const compareAt = failure && clock.now() + exponentialBackOff(attempts, minute, hour);
    const soonest = Math.min(
      ...[requeueAt, unsent, compareAt, this.retryAt, records.ledger.stray?.until, ...timers].filter(
        (time) => time !== undefined,
      ),
    );
    const dueAt = Number.isFinite(soonest) ? soonest : undefined;
    const onItsWay = dueAt === wake.settled.dueAt && !this.thorough;
    // The sweep finds a scope that is due far in the future. Scheduled messages for it would only pile up.
    const isNear = dueAt !== undefined && dueAt <= clock.now() + day;
    if (isNear && !onItsWay) await sendWakeUp(this.runtime, { scope: wake.scope, dueAt });
    const finished = requeueAt === undefined;
    const settled = {
      wanted: wake.wanted,
      wantedAt: wake.at,
      inspect: finished ? wake.inspect : wake.settled.inspect,
      lastEventAt: finished ? wake.lastEvent?.at : wake.settled.lastEventAt,
      busy,
      dueAt,
      purgeAt,
      failure,
      wokenFor: this.wokenFor,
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
