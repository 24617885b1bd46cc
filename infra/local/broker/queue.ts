import { randomUUID } from "node:crypto";
import { day } from "../../../shared/model/clock.ts";
import type { Faults } from "./faults.ts";
import type { Journal } from "./journal.ts";
import type { Sent, Stored } from "./message.ts";
import { refusals } from "./refusal.ts";

/** `ttlDays` of 0 keeps messages for ever. */
export type QueueOptions = {
  name: string;
  sessions: boolean;
  lockSeconds: number;
  maxDeliveries: number;
  ttlDays: number;
};

export type QueueCounts = { active: number; locked: number; scheduled: number; deadLettered: number };

export type Outcome = "complete" | "abandon" | "release" | { deadLetter: NonNullable<Stored["deadLetter"]> };

/** `holder` is whatever the receiver wants its locks to be known by. */
type MessageLock = { message: Stored; holder: object; expiry?: NodeJS.Timeout };

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The messages of one queue and their locks. It knows nothing of AMQP. */
export class Queue {
  readonly options: QueueOptions;
  readonly deadLetters: Queue | undefined;
  /** Called soon after a message or a session may have become available. */
  readonly watchers = new Set<() => void>();
  readonly #journal: Journal;
  readonly #faults: Faults;
  readonly #messages = new Map<number, Stored>();
  /** What can be delivered now, oldest first, by session. A queue without sessions has the one lane "". */
  readonly #lanes = new Map<string, Stored[]>();
  readonly #locks = new Map<string, MessageLock>();
  readonly #timers = new Map<number, NodeJS.Timeout>();
  #announcing = false;

  constructor(options: QueueOptions, journal: Journal, faults: Faults, deadLetters?: Queue) {
    this.options = options;
    this.deadLetters = deadLetters;
    this.#journal = journal;
    this.#faults = faults;
    for (const message of journal.messagesOf(options.name)) this.#place(message);
  }

  get lockMs(): number {
    return this.options.lockSeconds * 1000;
  }

  /** All or nothing. Returns the sequence numbers. */
  send(batch: Sent[]): number[] {
    if (!this.deadLetters) throw refusals.notAllowed("Messages cannot be sent to a dead-letter queue.");
    if (this.options.sessions && batch.some((sent) => !sent.session)) {
      throw refusals.notAllowed("The SessionId was not set on a message, and this queue requires sessions.");
    }
    return batch.map((sent) => {
      const sequence = this.#enqueue(sent);
      if (this.#faults.strikes("duplicateRate")) this.#enqueue(sent);
      return sequence;
    });
  }

  cancelScheduled(sequence: number): void {
    const message = this.#messages.get(sequence);
    if (message?.dueAt !== undefined) this.#remove(message);
  }

  peek(from: number, count: number, session?: string): Stored[] {
    return [...this.#messages.values()]
      .filter((message) => message.sequence >= from && (session === undefined || message.session === session))
      .filter((message) => !hasExpired(message))
      .sort((a, b) => a.sequence - b.sequence)
      .slice(0, count);
  }

  sessionsWithMessages(): Iterable<string> {
    return this.#lanes.keys();
  }

  /** Locks the next message. In a session, the lock lasts as long as the session's. */
  take(holder: object, session = ""): { token: string; message: Stored } | undefined {
    for (let message = this.#shift(session); message; message = this.#shift(session)) {
      if (hasExpired(message)) {
        this.#remove(message);
        continue;
      }
      const token = randomUUID();
      const expiry = session ? undefined : setTimeout(() => this.settle(token, "abandon"), this.lockMs);
      this.#locks.set(token, { message, holder, expiry });
      return { token, message };
    }
    return undefined;
  }

  renew(token: string): Date {
    this.#lock(token).expiry?.refresh();
    return new Date(Date.now() + this.lockMs);
  }

  settle(token: string, outcome: Outcome): void {
    const { message, expiry } = this.#lock(token);
    clearTimeout(expiry);
    this.#locks.delete(token);
    if (outcome === "complete") this.#remove(message);
    else if (outcome === "release") this.#offer(message);
    else if (outcome === "abandon") this.#retry({ ...message, deliveries: message.deliveries + 1 });
    else this.#bury(message, outcome.deadLetter);
  }

  settleAllOf(holder: object, outcome: Outcome): void {
    for (const [token, lock] of this.#locks) if (lock.holder === holder) this.settle(token, outcome);
  }

  announce(): void {
    if (this.#announcing) return;
    this.#announcing = true;
    setImmediate(() => {
      this.#announcing = false;
      for (const watcher of this.watchers) watcher();
    });
  }

  counts(): QueueCounts {
    const scheduled = [...this.#messages.values()].filter((message) => message.dueAt !== undefined).length;
    const locked = this.#locks.size;
    const deadLettered = this.deadLetters ? this.deadLetters.#messages.size : 0;
    return { active: this.#messages.size - scheduled - locked, locked, scheduled, deadLettered };
  }

  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
    for (const { expiry } of this.#locks.values()) clearTimeout(expiry);
    this.#locks.clear();
    this.watchers.clear();
  }

  #enqueue({ bytes, session, dueAt, ttlMs }: Sent): number {
    const now = Date.now();
    const lifeMs = Math.min(ttlMs || Infinity, this.options.ttlDays * day || Infinity);
    const message: Stored = { sequence: this.#journal.nextSequence(), bytes, session, enqueuedAt: now, deliveries: 0 };
    if (dueAt !== undefined && dueAt > now) message.dueAt = dueAt;
    if (lifeMs < Infinity) message.expiresAt = (message.dueAt ?? now) + lifeMs;
    this.#store(message, this.#faults.strikes("delayRate") ? this.#faults.delayMs() : 0);
    return message.sequence;
  }

  #store(message: Stored, delayMs = 0): void {
    this.#journal.put(this.options.name, message);
    this.#place(message, delayMs);
  }

  #place(message: Stored, delayMs = 0): void {
    this.#messages.set(message.sequence, message);
    if (message.dueAt !== undefined) this.#later(message, message.dueAt - Date.now(), () => this.#comeDue(message));
    else if (delayMs > 0) this.#later(message, delayMs, () => this.#offer(message));
    else this.#offer(message);
  }

  #later({ sequence }: Stored, delayMs: number, action: () => void): void {
    const act = (): void => {
      this.#timers.delete(sequence);
      action();
    };
    this.#timers.set(sequence, setTimeout(act, Math.max(0, Math.min(delayMs, LONGEST_TIMER_MS))));
  }

  /** A scheduled message joins the back of the queue, under a new sequence number. */
  #comeDue(message: Stored): void {
    const { dueAt = 0, ...rest } = message;
    if (dueAt > Date.now()) {
      this.#place(message);
      return;
    }
    this.#store({ ...rest, sequence: this.#journal.nextSequence(), enqueuedAt: Date.now() });
    this.#remove(message);
  }

  #offer(message: Stored): void {
    const name = this.options.sessions ? (message.session ?? "") : "";
    const lane = this.#lanes.get(name) ?? [];
    lane.splice(lane.findLastIndex((other) => other.sequence < message.sequence) + 1, 0, message);
    this.#lanes.set(name, lane);
    this.announce();
  }

  #shift(name: string): Stored | undefined {
    const lane = this.#lanes.get(name);
    if (lane?.length === 1) this.#lanes.delete(name);
    return lane?.shift();
  }

  #retry(message: Stored): void {
    const { maxDeliveries } = this.options;
    if (message.deliveries < maxDeliveries || !this.deadLetters) {
      this.#store(message);
      return;
    }
    const description = `Message could not be consumed after ${maxDeliveries} delivery attempts.`;
    this.#bury(message, { reason: "MaxDeliveryCountExceeded", description });
  }

  #bury(message: Stored, deadLetter: Stored["deadLetter"]): void {
    if (!this.deadLetters) {
      this.#offer(message);
      throw refusals.notAllowed("A message in a dead-letter queue cannot be dead-lettered.");
    }
    this.deadLetters.#store({ ...message, deadLetter, expiresAt: undefined });
    this.#remove(message);
  }

  #remove({ sequence }: Stored): void {
    clearTimeout(this.#timers.get(sequence));
    this.#timers.delete(sequence);
    this.#messages.delete(sequence);
    this.#journal.remove(this.options.name, sequence);
  }

  #lock(token: string): MessageLock {
    const lock = this.#locks.get(token);
    if (!lock) throw this.options.sessions ? refusals.sessionLockLost() : refusals.messageLockLost();
    return lock;
  }
}

function hasExpired(message: Stored): boolean {
  return message.expiresAt !== undefined && message.expiresAt <= Date.now();
}
