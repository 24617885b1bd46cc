// The ARM simulator without its server, with a record of what Trimtab did to it.
import { Readable } from "node:stream";
import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { principals } from "../../infra/local/app-settings.ts";
import { catalogue } from "../../infra/local/arm/catalogue.ts";
import { eventFor } from "../../infra/local/arm/events.ts";
import { type FaultScript, Faults } from "../../infra/local/arm/faults.ts";
import { Gateway } from "../../infra/local/arm/gateway.ts";
import { Operations } from "../../infra/local/arm/operations.ts";
import { defaultSettings } from "../../infra/local/arm/settings.ts";
import { registerTypes } from "../../infra/local/arm/types.ts";
import { viewOf } from "../../infra/local/arm/view.ts";
import { World } from "../../infra/local/arm/world.ts";
import { networkRoleOnly } from "../support/roles.ts";
import { pass, second } from "./time.ts";
import "../support/check-bodies.ts";

registerTypes(catalogue);

/** Only a name: nothing connects to it. */
export const armUrl = "https://127.0.0.1:1";
export const operationMs = 20 * second;
const latencyMs = 10;

export const brief = (id: string) => id.split("/").slice(7).join("/") || id;
export const refusal = (status: number, code: string) => ({ type: "refuse", status, code, message: `${code} here` });

export function startAzure(trace: (line: string) => void, onEvent: (event: object) => void) {
  const grants = [...networkRoleOnly];
  const settings = { ...defaultSettings, operationMs, grants };
  const cloud = { url: armUrl, settings, world: new World(), principals: new Set(Object.values(principals)) };
  const faults = new Faults();
  const journal = [];
  const observers = [];
  const operations = new Operations(cloud, [], (operation) => {
    const { method, path, principal, status, error } = operation;
    if (status !== "InProgress") {
      trace(`  ${method} ${brief(path)} ${status} ${error?.message ?? ""}`);
      onEvent(eventFor(operation, cloud.world.next("events")));
    }
    if (principal !== principals.trimtab) return;
    journal.push({ method, path, status });
    for (const observe of observers) observe(`${method} ${brief(path)} ${status}`);
  });
  const entra = {
    async authenticate({ headers }) {
      if (!headers.authorization) throw new Error("no token");
      return headers.authorization.replace("Bearer ", "");
    },
  };
  const gateway = new Gateway({ cloud, entra, faults, operations });
  const copyOf = (resource) => resource && JSON.parse(JSON.stringify(viewOf(resource, cloud)));
  const get = (id: string) => copyOf(cloud.world.get(id));

  async function serve(method: string, url: string, headers, text = "") {
    const { pathname, searchParams: query } = new URL(url, armUrl);
    const path = decodeURIComponent(pathname).replace(/\/$/, "");
    const reply = await gateway.serve({ method, path, query, headers, text });
    const who = headers.authorization?.endsWith(principals.stranger) ? "someone else: " : "";
    const isNews = method !== "GET" || (reply.status >= 400 && reply.status !== 404) || gateway.requests.at(-1).fault;
    if (isNews) trace(`${who}${method} ${brief(path)} ${reply.status} ${reply.body?.error?.message ?? ""}`);
    return reply;
  }

  /** Someone else's write, which is over when this returns. */
  async function write(method: string, id: string, body?: unknown) {
    settings.operationMs = 0;
    const headers = { authorization: `Bearer ${principals.stranger}` };
    const reply = await serve(method, `${id}?api-version=2025-05-01`, headers, JSON.stringify(body));
    settings.operationMs = operationMs;
    if (reply.status >= 400) throw new Error(`${method} ${id}: ${JSON.stringify(reply.body)}`);
    await pass(1);
    return get(id);
  }

  const azure = {
    /** Trimtab's operations, each when it is accepted (`InProgress`) and when it ends. */
    journal,
    /** What a test may change of the simulator while it runs. */
    settings,
    world: cloud.world,
    /** Trimtab starts with the network role. This has no effect once a test has set `settings.grants` itself. */
    grant: (scope: string, roles: string[]) => grants.push({ scope, roles }),
    get,
    all: () => cloud.world.save().resources.map(copyOf),
    ofType: (type: string) => azure.all().filter(({ id }) => id.split("/").at(-2) === type),
    put: (id: string, body: unknown) => write("PUT", id, body),
    patch: (id: string, body: unknown) => write("PATCH", id, body),
    delete: (id: string) => write("DELETE", id),
    post: (path: string) => write("POST", path),
    /** Someone else's write, whose operation fails. */
    putFailing(id: string, body: unknown, message: string) {
      faults.add({ pathPattern: id, effect: { type: "failOperation", message }, times: 1, method: "PUT" });
      return write("PUT", id, body);
    },
    edit(id: string, change: (resource) => unknown) {
      const resource = get(id);
      for (const pool of resource.properties.backendAddressPools ?? []) delete pool.properties.backendIPConfigurations;
      change(resource);
      return write("PUT", id, resource);
    },

    /** A scripted fault that only Trimtab meets. */
    fault(method: string, pathPattern: string, effect, rest: Partial<FaultScript> = {}) {
      const fault = faults.add({ method, pathPattern, effect, principal: principals.trimtab, ...rest });
      return { hits: () => fault.hits, clear: () => faults.clear(fault.id) };
    },

    /** Trimtab's PUTs to these paths never reach ARM, and get no reply. This takes the place of `intercept`. */
    losePuts(pathPattern: RegExp) {
      const before = azure.intercept;
      let hits = 0;
      azure.intercept = async ({ method, path }, send) => {
        if (method !== "PUT" || !pathPattern.test(path)) return send();
        hits++;
        return { dropped: true };
      };
      return { hits: () => hits, clear: () => Object.assign(azure, { intercept: before }) };
    },

    /** Calls `observe` whenever a write of Trimtab's is accepted, and again when it ends. */
    afterEveryWrite: (observe: (write: string) => void) => observers.push(observe),

    /** Gives a function that lists Trimtab's requests from now on. */
    record() {
      const from = gateway.requests.length;
      return () => gateway.requests.slice(from).filter(({ principal }) => principal === principals.trimtab);
    },

    /** Gives a function that lists Trimtab's writes from now on, as `PUT loadBalancers/shop`. */
    recordWrites() {
      const requests = azure.record();
      const isRead = ({ method, path }) => method === "GET" || path.endsWith("/health");
      return () => requests().flatMap((one) => (isRead(one) ? [] : `${one.method} ${brief(one.path)}`));
    },

    /** Stands between Trimtab and ARM. A test replaces it to act just before a request, or to alter a reply. */
    intercept: (_request: { method: string; path: string; headers; body }, send: () => Promise<unknown>) => send(),

    /** The SDK's HTTP client. */
    async sendRequest(request) {
      const { method, url, body } = request;
      if (!url.startsWith(`${armUrl}/`)) throw new Error(`${url} is not on the simulator`);
      // Blob Storage's SDK has an older interface, which spells this method otherwise.
      const headers = request.headers.toJSON?.() ?? request.headers.toJson();
      await pass(latencyMs);
      const seen = { method, path: new URL(url).pathname, headers, body };
      const reply = await azure.intercept(seen, () => serve(method, url, headers, body ?? ""));
      const bodyAsText = reply.bytes?.toString() ?? (reply.body === undefined ? "" : JSON.stringify(reply.body));
      await pass(latencyMs);
      if (reply.dropped) throw new Error("the connection was reset");
      const replyHeaders = createHttpHeaders({ "content-type": "application/json", ...reply.headers });
      // Blob Storage's SDK takes a download as a stream. Short chunks split the hash at a snapshot's end.
      const isStreamed = reply.bytes && request.streamResponseStatusCodes?.has(reply.status);
      const readableStreamBody = isStreamed
        ? Readable.from([reply.bytes.subarray(0, -9), reply.bytes.subarray(-9)])
        : undefined;
      if (isStreamed) replyHeaders.set("content-length", reply.bytes.length);
      return {
        request,
        status: reply.status,
        headers: Object.assign(replyHeaders, { toJson: replyHeaders.toJSON }),
        bodyAsText,
        readableStreamBody,
      };
    },
  };
  return azure;
}
