// Turns messages into what the real host hands to the worker, with the losses that this brings.
import type { ServiceBusReceivedMessage as Received } from "@azure/service-bus";
import type { TypedData } from "./worker.ts";

export type Binding = { data: TypedData; metadata: Record<string, TypedData> };

const NEVER = new Date("9999-12-31T23:59:59.999Z");

export function bindOne(message: Received): Binding {
  const body = bodyOf(message);
  const fields = Object.entries(withMembersOf(body, fieldsOf(message))).filter(([, value]) => value !== undefined);
  // The worker parses `string` as JSON if it can, so the id "123" arrives as a number.
  const typed = (value: unknown): TypedData =>
    typeof value === "string" ? { string: value } : { json: JSON.stringify(value) };
  return {
    data: { string: body },
    metadata: Object.fromEntries(fields.map(([name, value]) => [name, typed(value)])),
  };
}

/** The host copies a JSON body's members over the fields, ignoring case. It leaves out lists and nulls. */
function withMembersOf(body: string, fields: Record<string, unknown>): Record<string, unknown> {
  const merged = new Map(Object.entries(fields));
  const spellings = new Map(Object.keys(fields).map((name) => [name.toUpperCase(), name]));
  for (const [name, value] of membersOf(body)) {
    if (value === null || Array.isArray(value)) continue;
    merged.set(spellings.get(name.toUpperCase()) ?? name, typeof value === "object" ? value : String(value));
  }
  return Object.fromEntries(merged);
}

function membersOf(body: string): [string, unknown][] {
  try {
    return body.trimStart().startsWith("{") ? Object.entries(JSON.parse(body)) : [];
  } catch {
    return [];
  }
}

export function bindMany(messages: Received[]): Binding {
  const rows = messages.map(fieldsOf);
  const column = (name: string): TypedData => {
    const values = rows.map((row) => row[name]);
    if (name === "SequenceNumber") return { collectionSint64: { sint64: messages.map(sequenceAsLong) } };
    return values.every((value) => value === undefined || typeof value === "string")
      ? strings(values)
      : { json: JSON.stringify(values) };
  };
  return {
    data: strings(messages.map(bodyOf)),
    metadata: Object.fromEntries(Object.keys(rows[0] ?? {}).map((name) => [`${name}Array`, column(name)])),
  };
}

/** Empty strings are dropped, so the arrays of a batch may not line up. */
function strings(values: unknown[]): TypedData {
  return { collectionString: { string: values.filter(Boolean) } };
}

function sequenceAsLong({ sequenceNumber }: Received): object {
  return { low: sequenceNumber?.low, high: sequenceNumber?.high, unsigned: false };
}

function bodyOf({ body }: Received): string {
  return typeof body === "string" || Buffer.isBuffer(body) ? body.toString() : (JSON.stringify(body) ?? "");
}

function fieldsOf(message: Received): Record<string, unknown> {
  const enqueued = message.enqueuedTimeUtc?.toISOString();
  const expires = (message.timeToLive ? (message.expiresAtUtc ?? NEVER) : NEVER).toISOString();
  return {
    MessageId: message.messageId?.toString(),
    SessionId: message.sessionId,
    // .NET counts the delivery in hand; the wire counts those before it.
    DeliveryCount: (message.deliveryCount ?? 0) + 1,
    SequenceNumber: message.sequenceNumber?.toNumber(),
    LockToken: message.lockToken,
    EnqueuedTime: enqueued?.replace("Z", "+00:00"),
    EnqueuedTimeUtc: enqueued?.replace("Z", ""),
    ExpiresAt: expires.replace("Z", "+00:00"),
    ExpiresAtUtc: expires.replace("Z", ""),
    CorrelationId: message.correlationId?.toString(),
    Subject: message.subject,
    ContentType: message.contentType,
    ReplyTo: message.replyTo,
    To: message.to,
    ApplicationProperties: message.applicationProperties ?? {},
  };
}
