import { randomUUID } from "node:crypto";
import type { Cause } from "../model/cause.ts";
import { isoTime } from "../model/clock.ts";
import type { Status } from "../model/contract.ts";
import { queues } from "../model/settings.ts";
import type { Outgoing } from "../store/records.ts";

export type ResultType = "ready" | "deleted" | "failed" | "drifted" | "rejected";

export type ResultData = {
  kind?: string;
  namespace?: string;
  name?: string;
  generation?: number;
  status?: Status;
  causes: Cause[];
};

export type Asker = { requestId?: string; replyTo?: string };

// Of the 256 KB that a message may hold.
const mostDataBytes = 200_000;

/** A CloudEvent for the results queue, or for the queue that its request named. */
export function resultOf(
  type: ResultType,
  subject: string | undefined,
  data: ResultData,
  asker: Asker,
  now: number,
): Outgoing {
  const id = randomUUID();
  const body = {
    specversion: "1.0",
    id,
    source: "trimtab",
    type: `trimtab.${type}`,
    subject,
    time: isoTime(now),
    datacontenttype: "application/json",
    requestid: asker.requestId,
    data: fitted(data),
  };
  return { queue: asker.replyTo ?? queues.results, message: { id, body } };
}

/** The whole status is always there to be read from the API. */
function fitted(data: ResultData): ResultData {
  if (Buffer.byteLength(JSON.stringify(data)) <= mostDataBytes) return data;
  const cut = (text: string): string => text.slice(0, 500);
  const conditions = data.status?.conditions.map((condition) => ({ ...condition, message: cut(condition.message) }));
  return {
    ...data,
    kind: data.kind && cut(data.kind),
    namespace: data.namespace && cut(data.namespace),
    name: data.name && cut(data.name),
    status: data.status && { observedGeneration: data.status.observedGeneration, conditions: conditions ?? [] },
    causes: data.causes
      .slice(0, 40)
      .map((cause) => ({ ...cause, field: cut(cause.field), message: cut(cause.message) })),
  };
}
