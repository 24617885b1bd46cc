// One invocation's work on one scope: rounds of look, save and write, until nothing is left or it is time to wait.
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
import { aftermathOf, ledgerAtRest, signaturesOf } from "./aftermath.ts";
import { announcementsOf, emptyOutbox } from "./announce.ts";
import { inParallel, ledgerAfter, purgeTombstones, releaseClaims, takeClaims, updateWatches } from "./bookkeeping.ts";
import { CulpritSearch, type Failure } from "./culprits.ts";
import { awaitStrayWrites, handOver } from "./handover.ts";
import { controllerOf, emptyLook, type Look, look } from "./look.ts";
import { asArmError, carryOut, type Ending, pollOnce } from "./operations.ts";
import { membersOf, type Review, review } from "./review.ts";
import { isReadOnly, type Runtime, slowAfterMs } from "./runtime.ts";
import { type Situation, subjectsOf } from "./subjects.ts";
import { toolsFor } from "./tools.ts";
import { sendWakeUp } from "./wake.ts";

const runMs = 2 * minute;
const followMs = 30 * second;
/** A longer wait gives up the session, and goes on with a scheduled wake-up. */
const longestSleepMs = 2 * second;
/** A burst of requests is over once none has come for this long. */
const lullMs = 80;
const longestLingerMs = second;
/** Passing failures show in the status once this many rounds in a row have met them. */
const setbacksWorthTelling = 3;

type Rest = { busy: boolean; dueAt?: number };

export class Run {
  private readonly runtime: Runtime;
  private readonly search = new CulpritSearch();
  private readonly endsAt: number;
  private wake: Wake;
  private records: ScopeRecords;
  private pause: GlobalPause = {};
  private thorough: boolean;
  private childWasInTransition = false;
  private passing: Failure[] = [];
  /** A hold that has ended since then still needs its wake-up. */
  private lookedAt = 0;

  private constructor(runtime: Runtime, wake: Wake, records: ScopeRecords, due: boolean) {
    this.runtime = runtime;
    this.wake = wake;
    this.records = records;
    this.thorough = due;
    this.endsAt = runtime.clock.now() + runMs;
  }

  static async start(runtime: Runtime, woken: Wake, due: boolean): Promise<Run> {
    // The counter is read before the records, so that what is acknowledged has been seen.
    const wake = await lingerOn(runtime, woken);
    return new Run(runtime, wake, await runtime.store.scopes.read(wake.scope), due);
  }

  async toRest(): Promise<void> {
    await this.catchUp();
    for (;;) {
      const rest = await this.round();
      const waitMs = rest && (rest.dueAt ?? 0) - this.runtime.clock.now();
      const stays = rest === undefined || (rest.busy && (waitMs ?? 0) <= longestSleepMs);
      if (!stays || this.runtime.clock.now() >= this.endsAt) {
        return this.settle(rest ?? { busy: true, dueAt: this.runtime.clock.now() });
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

  /** Returns how to rest, or nothing if the next round should follow at once. */
  private async round(): Promise<Rest | undefined> {
    const { kinds, store, azure } = this.runtime;
    this.pause = await store.pause.read();
    this.thorough ||= this.wake.inspect !== this.wake.settled.inspect;
    const situation = this.situation();
    const reader = recordingReader(azure);
    let seen: Look;
    try {
      const contest = (ids: string[]): Promise<Map<string, string>> => takeClaims(store, this.records, ids);
      seen = await look(situation, { kinds, azure: reader, thorough: this.thorough, contest });
    } catch (error) {
      if (error instanceof Conflict) throw error;
      return this.roundWithoutSight(asArmError(error), situation);
    }

    const reviewed = this.review(seen, situation);
    const idle = reviewed.steps.length === 0 && this.records.ledger.operations.length === 0;
    const gone = seen.subjects
      .map(({ member }) => member.key)
      .filter((key) => idle && seen.plan.outcomes.get(key)?.state === "gone");
    if (gone.includes(rootKey)) {
      // Whoever sees the object gone may claim its resources at once.
      await releaseClaims(store, this.records, []);
      seen = { ...seen, claims: [] };
    }
    const watches = await updateWatches(store, this.records, reader.reads, this.thorough || seen.subjects.length === 0);
    const sending = reviewed.outdated || reviewed.steps.length === 0 ? undefined : reviewed.steps.flatMap(membersOf);
    const ledger = { ...ledgerAfter(seen, this.records.ledger, gone), watches, sending };
    const resting = idle && !reviewed.outdated && seen.plan.waitMs === undefined && this.search.deferred.size === 0;
    await this.publish(reviewed, situation, resting ? ledgerAtRest(ledger, seen) : ledger);

    if (reviewed.outdated) return undefined;
    if (reviewed.steps.length > 0) return this.write(reviewed.steps, seen);
    if (this.search.release()) return undefined;
    if (!resting) return this.waitFor(seen.plan.waitMs ?? 0);
    // One more look lets go of what only the members that have just gone were using.
    if (gone.length > 0) return undefined;
    await releaseClaims(store, this.records, seen.claims);
    return { busy: false };
  }

  private async roundWithoutSight(error: ArmError, situation: Situation): Promise<Rest> {
    log("look-failed", { scope: this.records.scope, code: error.code, message: error.message }, "error");
    const seen = emptyLook(subjectsOf(situation));
    const message = `Trimtab cannot read Azure, and will try again: ${error.message}`;
    const outcome: Outcome = {
      state: error.transient ? "progressing" : "blocked",
      reason: "AzureUnreadable",
      message,
      changes: [],
    };
    for (const { member } of seen.subjects) if (!member.settled) seen.plan.outcomes.set(member.key, outcome);
    await this.publish(this.review(seen, situation), situation, this.records.ledger);
    this.thorough = true;
    return error.transient ? this.waitFor(error.retryAfterMs ?? 0) : { busy: false, dueAt: situation.now + minute };
  }

  private review(seen: Look, situation: Situation): Review {
    const telling = this.records.ledger.setbacks >= setbacksWorthTelling ? this.passing : [];
    const setbacks = new Map(
      telling.flatMap(({ step, error }) =>
        membersOf(step).map((key) => [key, `trying again after ${error.message}`] as const),
      ),
    );
    const { wake, childWasInTransition } = this;
    const reviewed = review(seen, situation, {
      wake,
      setbacks,
      childWasInTransition,
      slowAfterMs: slowAfterMs(this.runtime.settings),
    });
    this.childWasInTransition ||= reviewed.childInTransition;
    return reviewed;
  }

  /** Before any step it saves even if nothing is new, since that is what stops a handler that has been overtaken. */
  private async publish({ updates, steps }: Review, situation: Situation, ledger: Ledger): Promise<void> {
    const { store } = this.runtime;
    const storied = updates.filter(({ history }) => history.length > 0);
    await inParallel(storied, ({ subject, history }) =>
      store.histories.append(this.records.scope, subject.intent, history),
    );
    for (const { subject, history } of storied) {
      for (const { action } of history) {
        log("drift", { ...subject.intent.ref, action });
        countDrift(subject.intent.ref.kind, action);
      }
    }
    const announcements = announcementsOf(this.runtime.kinds, updates, situation);
    const states = new Map(updates.map(({ subject, state }) => [subject.member.key, state]));
    const changed = sameJson(ledger, this.records.ledger) ? undefined : ledger;
    if (changed || steps.length + states.size + announcements.answered.length > 0) {
      await store.scopes.save(this.records, { ledger: changed, states, ...announcements });
    }
    await emptyOutbox(this.runtime, this.records);
  }

  private async write(steps: Step[], seen: Look): Promise<Rest | undefined> {
    const means = {
      controller: await controllerOf(this.runtime.kinds, this.records.scope),
      tools: toolsFor(this.runtime, this.records),
    };
    const follow = Math.min(followMs, slowAfterMs(this.runtime.settings));
    const requests = new Map(
      seen.subjects.map(({ member, intent }) => [member.key, member.settled ? undefined : intent.correlation]),
    );
    const endings = await Promise.all(
      steps.map((step) => {
        const correlations = unique(membersOf(step).flatMap((key) => requests.get(key) ?? []));
        return withLogContext({ correlation: correlations[0] ?? this.wake.correlation }, () => {
          if (correlations.length > 1) log("batched", { id: step.id, correlations });
          return carryOut(this.runtime, means, { step, signatures: signaturesOf(step, seen) }, follow);
        });
      }),
    );
    await this.absorb(endings, this.records.ledger);
    if (this.passing.length === 0) return undefined;
    return this.waitFor(Math.min(...this.passing.map(({ error }) => error.retryAfterMs ?? 0)));
  }

  /** Learns what has become of earlier writes. */
  private async catchUp(): Promise<void> {
    if (await awaitStrayWrites(this.runtime, this.records)) this.thorough = true;
    const { ledger } = this.records;
    if (ledger.operations.length === 0) return;
    const endings = await Promise.all(ledger.operations.map((running) => pollOnce(this.runtime, running)));
    if (endings.some(({ state }) => state !== "running")) await this.absorb(endings, { ...ledger, operations: [] });
  }

  private async absorb(endings: Ending[], ledger: Ledger): Promise<void> {
    const { passing, ...progress } = aftermathOf(endings, ledger, this.situation(), this.search);
    this.passing = passing;
    await this.runtime.store.scopes.save(this.records, progress);
  }

  /** Waits at least `askedMs`, and longer each time that waiting has not helped. */
  private async waitFor(askedMs: number): Promise<Rest> {
    const { ledger } = this.records;
    const setbacks = ledger.setbacks + 1;
    await this.runtime.store.scopes.save(this.records, { ledger: { ...ledger, setbacks } });
    const advised = ledger.operations.map(({ operation }) => Math.max(operation.retryAfterMs, 250));
    const backOffMs = jittered(doubling(setbacks, 50, 15 * second));
    const waitMs = Math.max(askedMs, backOffMs, advised.length > 0 ? Math.min(...advised) : 0);
    return { busy: true, dueAt: Math.ceil(this.runtime.clock.now() + waitMs) };
  }

  private async refresh(): Promise<void> {
    const { scopes } = this.runtime.store;
    const latest = await scopes.readWake(this.wake.scope);
    if (!latest || latest.wanted === this.wake.wanted) return;
    const wake = await lingerOn(this.runtime, latest);
    const records = await scopes.read(wake.scope);
    if (records.fence !== this.records.fence) throw new Conflict("another handler has taken over");
    this.wake = wake;
    this.records = records;
  }

  private async settle({ busy, dueAt: restUntil }: Rest): Promise<void> {
    const { store, clock } = this.runtime;
    const { wake, records } = this;
    const purgeAt = await purgeTombstones(store, records, clock.now());
    if (records.intents.size + records.outbox.size === 0) return store.scopes.dissolve(wake);
    const timers = subjectsOf(this.situation(this.lookedAt)).flatMap(({ hold, refusal }) => [
      hold?.until,
      refusal?.retryAt,
    ]);
    const unsent = records.outbox.size > 0 ? clock.now() + minute : undefined;
    const soonest = Math.min(
      ...[restUntil, unsent, records.ledger.stray?.until, ...timers].filter((time) => time !== undefined),
    );
    const dueAt = Number.isFinite(soonest) ? soonest : undefined;
    const onItsWay = dueAt === wake.settled.dueAt && !this.thorough;
    if (dueAt !== undefined && !onItsWay) await sendWakeUp(this.runtime, { scope: wake.scope, dueAt });
    const finished = restUntil === undefined;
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

  private situation(now: number = this.runtime.clock.now()): Situation {
    this.lookedAt = now;
    const { records, pause, wake, search } = this;
    return {
      records,
      pause,
      now,
      readOnly: isReadOnly(this.runtime.settings),
      retry: wake.retry,
      deferred: search.deferred,
    };
  }
}

/** Lets a burst of requests end, so that it becomes one write. */
async function lingerOn({ clock, store }: Runtime, first: Wake): Promise<Wake> {
  const deadline = clock.now() + longestLingerMs;
  let wake = first;
  while (clock.now() < deadline) {
    const waitMs = Math.min(lullMs, wake.at + lullMs - clock.now());
    if (waitMs <= 0) break;
    await clock.sleep(waitMs);
    const latest = await store.scopes.readWake(wake.scope);
    if (!latest || latest.wanted === wake.wanted) break;
    wake = latest;
  }
  return wake;
}
