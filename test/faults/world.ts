// Two hosts, with Azure, storage, the broker and the timer around them.

import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { apiAudience, localRoles, principals } from "../../infra/local/app-settings.ts";
import { kinds, storedKinds } from "../../shared/app.ts";
import { reconcile } from "../../shared/engine/reconcile.ts";
import { noticeEvents } from "../../shared/engine/resource-events.ts";
import { sweep } from "../../shared/engine/sweep.ts";
import { serve } from "../../shared/http/serve.ts";
import { loadX509 } from "../../shared/model/x509.ts";
import "../../shared/kinds/master-pool/controller/vault.ts";
import "../../shared/kinds/master-pool/pki.ts";
import { queues } from "../../shared/model/settings.ts";
import { takeRequest } from "../../shared/queue/requests.ts";
import { decode } from "../../shared/store/format.ts";
import { SUBSCRIPTION } from "../support/arm.ts";
import { memoryTable } from "../support/memory-table.ts";
import { startBroker } from "./broker.ts";
import { startCloud } from "./cloud.ts";
import { startHost } from "./host.ts";
import { after, epoch } from "./timeline.ts";
import { weatherFor } from "./weather.ts";

// Loading a module takes real time, which would put a schedule's events in another order.
await Promise.all([loadX509(), ...storedKinds.map(({ stored }) => stored.controller?.())]);

export const sweepEveryMs = 5 * 60_000;
export const secret = "hunter2-of-the-service-principal";

const settings = {
  TRIMTAB_PRINCIPAL_ID: principals.trimtab,
  TRIMTAB_ISSUER: "https://entra.invalid",
  TRIMTAB_JWKS_URL: "https://entra.invalid/keys",
  TRIMTAB_AUDIENCE: apiAudience,
  TRIMTAB_ROLES: localRoles,
  TRIMTAB_SCOPES: SUBSCRIPTION,
  TRIMTAB_QUEUE_ACCEPTS: "*:*",
};

const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const claims = { oid: principals.operator, iss: settings.TRIMTAB_ISSUER, aud: apiAudience, exp: epoch };
const signed = [{ alg: "RS256" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
const token = [...signed, sign("sha256", signed.join("."), privateKey).toString("base64url")].join(".");
// The issuer's keys are all that the product fetches, so no socket is ever opened.
globalThis.fetch = async () => Response.json({ keys: [publicKey.export({ format: "jwk" })] });

const handlers = {
  [queues.requests]: takeRequest,
  [queues.wakeUps]: (runtime, { body }) => reconcile(runtime, body),
  [queues.events]: (runtime, { body }) => noticeEvents(runtime, [body]),
};

export function startWorld(seed: number, { sabotage, rates, print }) {
  const story = createHash("sha256");
  const violations = [];
  function trace(line: string, detail?: string) {
    const timed = `${((Date.now() - epoch) / 1000).toFixed(3)} ${line}`;
    story.update(timed);
    print?.(timed, detail);
  }
  const broke = (promise: string, how: string) => violations.push({ promise, how });
  function exposed(where: string, text: string) {
    if (text.includes(secret) || text.includes("PRIVATE KEY-----")) broke("secrets stay out", `one is in ${where}`);
  }
  function stored(what: string, edits) {
    const records = JSON.stringify(edits.map(({ put, merge }) => (put?.part0 ? decode({ fields: put }) : merge)));
    exposed(what, records);
    trace(what, records);
  }

  const weather = weatherFor(seed, rates, trace);
  const invoke = (handler) => weather.dice.pick(hosts).invoke(handler);
  const broker = startBroker(weather, trace, (queue, message) =>
    invoke((runtime) => handlers[queue](runtime, { ...message, body: structuredClone(message.body) })),
  );
  const hasEvents = weather.dice.odds(0.7);
  const cloud = startCloud(weather, trace, (body) => hasEvents && broker.send(queues.events, { body }));
  const tables = { scopes: memoryTable(), records: memoryTable() };
  const world = { weather, trace, settings, cloud, broker, tables, sabotage, broke, exposed, stored };

  const hosts = [];
  function revive(slot: number, life: number) {
    hosts[slot] = startHost(`${"AB"[slot]}${life}`, world);
    hosts[slot].died.then(() => revive(slot, life + 1));
  }
  revive(0, 1);
  revive(1, 1);

  function tick() {
    invoke((runtime) => sweep(runtime, { budgetMs: 240_000, asked: false }));
    after(sweepEveryMs, tick);
  }
  after(weather.dice.between(1, sweepEveryMs), tick);

  /** Undefined if the host died before it answered. */
  async function http(method: string, path: string, body?: unknown) {
    const headers = { authorization: `Bearer ${token}` };
    const request = new Request(`https://trimtab.invalid/api${path}`, { method, headers, body: JSON.stringify(body) });
    const receivedAt = Date.now();
    let reply: { status: number; body } | undefined;
    await invoke(async (runtime) => {
      const { status, jsonBody } = await serve(request, { settings, kinds, runtime: () => runtime, receivedAt });
      reply = { status, body: jsonBody };
      exposed(`the answer to ${method} ${path}`, JSON.stringify(reply));
    });
    return reply;
  }

  return { ...world, hosts, http, violations, fingerprint: () => story.digest("hex").slice(0, 16) };
}
