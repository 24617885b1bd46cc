// One partition per scope. Requests write `intent` and `reply` rows together with the `wake` row;
// the reconciler writes `state`, `ledger` and `memory` rows together with the `fence` row;
// the health timer writes the `serving` row.

import { randomUUID } from "node:crypto";
import { digest } from "../model/digest.ts";
import { type ChildQuery, type ChildRecords, childRecords } from "./child-records.ts";
import { checkFormat, decode, encode, formatVersion, insertOrRead, type Stored } from "./format.ts";
import { rootKey } from "./keys.ts";
import { isLedgerRow, type LedgerRows, ledgerEdits, readLedger } from "./ledger-rows.ts";
import { intentFields, stateFields, storedIntent, storedState } from "./object-rows.ts";
import type {
  AcknowledgedWake,
  Intent,
  Ledger,
  OutboxMessage,
  PendingReply,
  ResourceEvent,
  ServingVerdict,
  StoredState,
  Wake,
} from "./records.ts";
import { type Row, type RowEdit, type Table, transactionsOf } from "./table.ts";

export type ObjectRecords = { intent: Stored<Intent>; state: StoredState | undefined; verdict?: ServingVerdict };

/**
 * When the health timer next checks a scope. `version` is the etag of its `wake` row, which changes with every
 * reconcile.
 */
export type ServingDue = { scope: string; version: string; dueAt: number };

type Verdicts = Record<string, ServingVerdict>;

export type ScopeRecords = {
  scope: string;
  /** The fence's etag. A handler that holds an older one can write nothing more. */
  fence: string | null;
  intents: Map<string, Stored<Intent>>;
  states: Map<string, StoredState>;
  ledger: Ledger;
  ledgerRows: LedgerRows;
  replies: Map<string, PendingReply>;
  outbox: Map<string, OutboxMessage[]>;
  pins: Record<string, string>;
  /** By member key. */
  serving: Verdicts;
};

export type WakeReason = {
  at: number;
  correlation?: string;
  inspect?: boolean;
  retry?: boolean;
  stop?: boolean;
  lastEvent?: ResourceEvent;
};

export type ScopeUpdate = {
  ledger?: Ledger;
  states?: Map<string, StoredState>;
  replied?: string[];
  outgoing?: OutboxMessage[][];
  settled?: AcknowledgedWake;
};

export class Scopes {
  private readonly table: Table;

  constructor(table: Table) {
    this.table = table;
  }

  /** The fence sorts first, so whatever is read after it is at least as new. */
  async read(scope: string): Promise<ScopeRecords> {
    const records = emptyRecords(scope);
    const ledgerRows: Row[] = [];
    for await (const row of this.table.query({ partition: scope })) {
      if (isLedgerRow(row)) ledgerRows.push(row);
      else addRow(records, row);
    }
    return { ...records, ...readLedger(ledgerRows) };
  }

  async readEntry(scope: string, member: string): Promise<ObjectRecords | undefined> {
    const intent = await this.table.get(scope, `intent~${member}`);
    const state = intent && (await this.table.get(scope, `state~${member}`));
    return intent && { intent: storedIntent(intent), state: state && storedState(state) };
  }

  /** The root objects of one kind, by name. */
  async *roots(kind: string, afterName?: string): AsyncIterable<ObjectRecords> {
    const keys = [`intent~${rootKey}`, "serving", `state~${rootKey}`];
    const afterPartition = afterName === undefined ? undefined : `${kind}~${afterName}`;
    let open: { partition: string; entry: ObjectRecords } | undefined;
    for await (const row of this.table.query({ partitionPrefix: `${kind}~`, afterPartition, keys })) {
      if (row.key === keys[0]) {
        if (open) yield open.entry;
        open = { partition: row.partition, entry: { intent: storedIntent(row), state: undefined } };
      } else if (open?.partition !== row.partition) continue;
      else if (row.key === "serving") open.entry.verdict = decode<Verdicts>(row)[rootKey];
      else open.entry.state = storedState(row);
    }
    if (open) yield open.entry;
  }

  children(query: ChildQuery): AsyncIterable<ChildRecords> {
    return childRecords(this.table, query);
  }

  async readVerdict(scope: string, member: string): Promise<ServingVerdict | undefined> {
    const row = await this.table.get(scope, "serving");
    return row && decode<Verdicts>(row)[member];
  }

  /** A scope that has changed since the timer last checked it is due from the time of that check. */
  async *servingSchedule(): AsyncIterable<ServingDue> {
    let last: Row | undefined;
    for await (const row of this.table.query({ keys: ["serving", "wake"] })) {
      if (row.key === "serving") last = row;
      if (row.key !== "wake") continue;
      const { version, dueAt = 0, savedAt = 0 } = last?.partition === row.partition ? last.fields : {};
      yield { scope: row.partition, version: row.etag, dueAt: Number(version === row.etag ? dueAt : savedAt) };
    }
  }

  async saveServing({ scope, version, dueAt }: ServingDue, verdicts: Verdicts, now: number): Promise<void> {
    const put = { ...encode(verdicts), version, dueAt: String(dueAt), savedAt: String(now) };
    await this.table.commit(scope, [{ key: "serving", put }]);
  }

  /** Makes the health timer check the scope at its next tick. */
  async expediteServingCheck(scope: string): Promise<void> {
    const row = await this.table.get(scope, "serving");
    if (row) await this.table.commit(scope, [{ key: "serving", merge: { version: "" } }]);
  }

  async readWake(scope: string): Promise<Wake | undefined> {
    const row = await this.table.get(scope, "wake");
    return row && wakeOf(row);
  }

  async *wakes(afterScope?: string): AsyncIterable<Wake> {
    for await (const row of this.table.query({ keys: ["wake"], afterPartition: afterScope })) yield wakeOf(row);
  }

  /** Raises the wake-up counter, in one transaction with `edits`, so that no stored request goes unnoticed. */
  async raise(scope: string, reason: WakeReason, edits: RowEdit[] = []): Promise<void> {
    const token = randomUUID();
    const merge = {
      format: formatVersion,
      wanted: token,
      at: String(reason.at),
      correlation: reason.correlation ?? "",
      ...(reason.inspect && { inspect: token }),
      ...(reason.retry && { retry: token }),
      ...(reason.stop && { stop: token }),
      ...(reason.lastEvent && { lastEvent: JSON.stringify(reason.lastEvent) }),
    };
    await this.table.commit(scope, [...edits, { key: "wake", merge }]);
  }

  /** For the sweep. The reconciler settles through `save`, so that one that lost the fence cannot cancel a wake-up. */
  async settle(scope: string, settled: AcknowledgedWake, ifMatch: string): Promise<void> {
    await this.table.commit(scope, [settledEdit(settled, ifMatch)]);
  }

  /** Saves progress and updates `records` to match. Throws `StoreConflict` if another handler has written since. */
  async save(records: ScopeRecords, progress: ScopeUpdate): Promise<void> {
    const { ledger, states = new Map<string, StoredState>(), replied = [], outgoing = [] } = progress;
    const batches = outgoing.map((batch, index) => [`${Date.now()}-${index}-${randomUUID()}`, batch] as const);
    const written = ledger && ledgerEdits(ledger, records.ledgerRows);
    // In this order, a crash between two transactions repeats a result, and never loses one.
    const edits: RowEdit[] = [
      ...(written?.edits ?? []),
      ...batches.map(([key, batch]) => ({ key: `outbox~${key}`, put: encode(batch) })),
      ...[...states].map(([member, state]) => ({ key: `state~${member}`, put: stateFields(state) })),
      ...replied.map((key) => ({ key: `reply~${key}`, remove: true as const })),
      ...(progress.settled ? [settledEdit(progress.settled)] : []),
    ];
    const transactions = transactionsOf(edits, (edit) => [edit]);
    for (const transaction of transactions.length > 0 ? transactions : [[]]) {
      const fence = { key: "fence", put: { format: formatVersion }, ifMatch: records.fence };
      const [etag] = await this.table.commit(records.scope, [fence, ...transaction]);
      records.fence = etag ?? null;
    }
    records.ledger = ledger ?? records.ledger;
    records.ledgerRows = written?.ledgerRows ?? records.ledgerRows;
    for (const [member, state] of states) records.states.set(member, state);
    for (const key of replied) records.replies.delete(key);
    for (const [key, batch] of batches) records.outbox.set(key, batch);
  }

  async markSent(records: ScopeRecords, batch: string): Promise<void> {
    await this.table.remove(records.scope, `outbox~${batch}`);
    records.outbox.delete(batch);
  }

  pin(scope: string, name: string, value: string): Promise<string> {
    return insertOrRead(this.table, scope, `pin~${digest(name)}`, { name, value }).then((pin) => pin.value);
  }

  unpin(scope: string, name: string): Promise<void> {
    return this.table.remove(scope, `pin~${digest(name)}`);
  }

  /** Drops an expired tombstone. Throws `StoreConflict` if a request has replaced it. */
  async purge(records: ScopeRecords, member: string): Promise<void> {
    await this.table.remove(records.scope, `intent~${member}`, records.intents.get(member)?.etag);
    await this.table.remove(records.scope, `state~${member}`);
    records.intents.delete(member);
    records.states.delete(member);
  }

  /**
   * Drops a scope that has no object left. Its fence stays to stop late handlers, and its pins for retained resources.
   */
  async removeEmpty(wake: Wake): Promise<void> {
    await this.table.remove(wake.scope, "wake", wake.etag);
    await this.table.remove(wake.scope, "serving");
  }
}

/** A scope's objects, by member key. */
export function entriesOf({ intents, states, serving }: ScopeRecords): Map<string, ObjectRecords> {
  return new Map([...intents].map(([key, intent]) => [key, { intent, state: states.get(key), verdict: serving[key] }]));
}

function settledEdit(settled: AcknowledgedWake, ifMatch?: string): RowEdit {
  return { key: "wake", merge: { format: formatVersion, settled: JSON.stringify(settled) }, ifMatch };
}

export function intentEdit(member: string, intent: Intent, ifMatch: string | null): RowEdit {
  return { key: `intent~${member}`, put: intentFields(intent), ifMatch };
}

/** A repeated request gets a row of its own, so that replying to the first does not remove the second. */
export function replyEdit(reply: PendingReply): RowEdit {
  return { key: `reply~${randomUUID()}`, put: encode(reply) };
}

function emptyRecords(scope: string): ScopeRecords {
  const [intents, states, replies, outbox] = [new Map(), new Map(), new Map(), new Map()];
  return { scope, fence: null, intents, states, ...readLedger([]), replies, outbox, pins: {}, serving: {} };
}

function addRow(records: ScopeRecords, row: Row): void {
  const [type = ""] = row.key.split("~", 1);
  const name = row.key.slice(type.length + 1);
  if (type === "fence") records.fence = row.etag;
  else if (type === "intent") records.intents.set(name, storedIntent(row));
  else if (type === "state") records.states.set(name, storedState(row));
  else if (type === "reply") records.replies.set(name, decode(row));
  else if (type === "outbox") records.outbox.set(name, decode(row));
  else if (type === "serving") records.serving = decode(row);
  else if (type === "pin") {
    const pin = decode<{ name: string; value: string }>(row);
    records.pins[pin.name] = pin.value;
  }
}

function wakeOf(row: Row): Wake {
  checkFormat(row);
  const {
    wanted = "",
    inspect = "",
    retry = "",
    stop = "",
    at,
    correlation,
    // Format 1 had another name for it.
    sighting,
    lastEvent = sighting,
    settled,
  } = row.fields as Record<string, string>;
  return {
    scope: row.partition,
    etag: row.etag,
    wanted,
    inspect,
    retry,
    stop,
    at: Number(at ?? 0),
    correlation: correlation || undefined,
    lastEvent: lastEvent ? JSON.parse(lastEvent) : undefined,
    settled: settled ? JSON.parse(settled) : { wanted: "", inspect: "" },
  };
}
