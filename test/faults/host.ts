// One instance of the app: the product's own runtime, on wires that are slow, fail and can be cut.

import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { principals } from "../../infra/local/app-settings.ts";
import { kinds } from "../../shared/app.ts";
import { allowedScopes } from "../../shared/arm/allowed-scopes.ts";
import { createAzure } from "../../shared/arm/client.ts";
import { createStore } from "../../shared/store/store.ts";
import { withLogContext } from "../../shared/telemetry/log.ts";
import { armUrl, brief } from "./cloud.ts";
import { currentInvocation } from "./invocation.ts";
import { sleep } from "./timeline.ts";

const never = () => new Promise(() => {});

export function startHost(name: string, world) {
  const { weather, trace, settings, cloud, broker, tables, sabotage, hooks } = world;
  const { dice } = weather;
  const { promise: died, resolve: announceDeath } = Promise.withResolvers();
  let alive = true;
  let storageBackAt = 0;

  function kill() {
    alive = false;
    announceDeath("died");
  }

  /** Every await of the product ends up here, so this is where a host freezes or dies. */
  async function wait(ms: number, what = "") {
    // The moments around a write to Azure are few, and are where a mistake would cost most.
    const atWrite = /^\w+ (PUT|PATCH|POST|DELETE) /.test(what);
    const strikes = (fault) => weather.strikes(atWrite ? `${fault}AtWrite` : fault, `${name} ${what}`);
    await sleep(ms);
    if (alive && strikes("stall")) await sleep(dice.pick([300, 3000, 20_000, 100_000]));
    if (alive && strikes("kill")) kill();
    if (!alive) await never();
  }

  async function remote(what: string, latencyMs: number, call) {
    await wait(dice.between(1, latencyMs), `before ${what}`);
    const [outcome] = await Promise.allSettled([call()]);
    await wait(dice.between(1, latencyMs), `after ${what}`);
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  /** A failure may come before the call has had its effect or after, and the SDK may have tried it twice. */
  async function unreliably(fault: string, what: string, call) {
    if (!weather.strikes(fault, `${name} ${what}`)) return call();
    if (dice.odds(0.6)) await call();
    if (dice.odds(0.4)) return call();
    throw new Error(`${fault} in ${what}`);
  }

  const storage = (what: string, call) =>
    remote(what, 8, () => {
      if (weather.strikes("storageOutage", name)) storageBackAt = Date.now() + dice.pick([1000, 20_000]);
      if (Date.now() < storageBackAt) throw new Error("storage is down");
      return unreliably("storageError", what, call);
    });

  const wired = (table) => ({
    get: (partition, key) => storage(`get ${key}`, () => table.get(partition, key)),
    remove: (partition, key, etag) => storage(`remove ${key}`, () => table.remove(partition, key, etag)),
    commit(partition, edits) {
      const what = `commit ${partition} ${edits.map(({ key }) => key.replace(/~[\w-]{30,}/, ""))}`;
      return storage(what, async () => {
        const etags = await table.commit(partition, edits).catch((error) => {
          if (edits[0]?.key === "fence") currentInvocation().fencedOffAt ??= Date.now();
          throw error;
        });
        if (!currentInvocation().fencedOffAt) currentInvocation().toldAt = Date.now();
        currentInvocation().savedAt = Date.now();
        if (edits.some(({ key }) => key === "ledger")) currentInvocation().plannedAt = Date.now();
        await world.stored(`${name} ${what}`, partition, edits);
        return etags;
      });
    },
    async *query(query) {
      // Table Storage may end a page anywhere.
      for await (const row of await storage("query", () => table.query(query))) {
        yield row;
        if (dice.odds(0.05)) await storage("next page", () => {});
      }
    },
  });

  /** The load balancer that a creating PUT meets, if there was none when its sender checked, after saving its plan. */
  function madeMeanwhile(method: string, id: string, headers) {
    if (!/\/loadBalancers\/[^/]+$/.test(id)) return undefined;
    const { missedAt, plannedAt } = currentInvocation();
    if (method === "GET" && cloud.simulated.get(id)) missedAt.delete(id);
    else if (method === "GET") missedAt.set(id, Date.now());
    return method === "PUT" && headers["if-none-match"] === "*" && missedAt.get(id) >= plannedAt && cloud.get(id);
  }

  function noteRules(id: string, { status, body }) {
    if (!/\/loadBalancers\/[^/]+$/.test(id) || ![200, 404].includes(status)) return;
    const names = (body?.properties?.loadBalancingRules ?? []).map(({ name }) => name);
    currentInvocation().rulesSeen.set(id.toLowerCase(), names);
  }

  async function sendRequest(request) {
    const { method, url, body } = request;
    if (!url.startsWith(armUrl)) throw new Error(`${url} is not on the simulator`);
    const what = `${method} ${brief(new URL(url).pathname)}`;
    const headers = sabotage.headers(request.headers.toJSON());
    if (body && !url.includes("/secrets/")) world.exposed(what, body);
    const reply = await remote(what, 40, async () => {
      if (method === "PUT" && weather.strikes("ambush", what)) await cloud.ambush(new URL(url).pathname);
      if (method !== "GET") await hooks.beforeWrite?.();
      else if (!what.includes("operation")) currentInvocation().readAt = Date.now();
      const replaced = madeMeanwhile(method, new URL(url).pathname, headers);
      const served = await cloud.serve(method, url, headers, sabotage.sent(body ?? ""));
      if (replaced && served.status === 200) hooks.replaced?.(replaced);
      if (method === "GET") noteRules(new URL(url).pathname, served);
      const { status, dropped, body: answer } = served;
      const remark = `${dropped ? "lost" : ""} ${answer?.error?.message ?? ""}`;
      if (!what.includes("operation")) trace(`${name} ${what} ${status} ${remark}`, body);
      return { ...served, bodyAsText: answer === undefined ? "" : sabotage.read(JSON.stringify(answer)) };
    });
    if (reply.dropped) throw new Error("the connection was reset");
    const replyHeaders = createHttpHeaders({ "content-type": "application/json", ...reply.headers });
    return { request, status: reply.status, headers: replyHeaders, bodyAsText: reply.bodyAsText };
  }

  const clock = { now: Date.now, sleep: (ms) => wait(ms, "asleep") };
  const send = (queue, messages) =>
    remote(`send ${queue}`, 10, () =>
      unreliably("sendError", queue, () => messages.map((message) => broker.send(queue, message))),
    );
  const runtime = {
    kinds,
    settings,
    clock,
    store: createStore({ scopes: wired(sabotage.scopes(tables.scopes)), records: wired(tables.records) }),
    bus: { send },
    readAsset: async (asset: string) => Buffer.from(`# ${asset}\n`),
    azure: createAzure({
      endpoint: armUrl,
      credential: { getToken: async () => ({ token: principals.trimtab, expiresOnTimestamp: Date.now() + 1e9 }) },
      scopes: allowedScopes(settings.TRIMTAB_SCOPES),
      readOnly: false,
      clock,
      pipeline: { httpClient: { sendRequest } },
    }),
  };

  function log(line: string) {
    world.exposed("the log", line);
    if (!line.includes('"arm-write"')) trace(`${name} ${line.replace(/"correlation":"[^"]*",?/, "")}`);
  }

  /** Runs a function of the app, and tells whether it returned, threw or died. */
  function invoke(handler, scope?: string) {
    const run = () => withLogContext({ sink: { log, warn: log, error: log } }, () => handler(runtime));
    const ended = world.invocations.run(scope, run).then(
      () => "returned",
      (error) => {
        log(`threw ${error.message}`);
        if (error instanceof TypeError || error instanceof RangeError) world.broke("no crash", error.stack);
        return "threw";
      },
    );
    return Promise.race([ended, died]);
  }

  return { invoke, kill, died };
}
