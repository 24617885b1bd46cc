// A stand-in for the Azure Functions host: node host.mjs --app DIR [--port N] [--triggers http,serviceBus,timer]
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { listenPreferring } from "../listen.ts";
import { type HostConfig, readHostConfig } from "./host-json.ts";
import { httpListener, type Listener } from "./http.ts";
import { describe, log } from "./log.ts";
import { type App, type AppFunction, loadApp } from "./worker.ts";

/** Sent to the parent process once HTTP is served. */
export type HostPorts = { http: number; https?: number };

const TRIGGERS = ["http", "serviceBus", "timer"];
const FIRST_REQUEST_WAIT_MS = 200;
const TERMINATE_MS = 2000;
/** Longer than clients keep an idle connection, so that they close it first. */
const KEEP_ALIVE_MS = 130_000;

const { values: flags } = parseArgs({
  options: {
    app: { type: "string", default: "." },
    port: { type: "string", default: "0" },
    "https-port": { type: "string", default: "0" },
    /** A JSON file with `cert` and `key`. With it, the same routes are served over HTTPS too. */
    certificate: { type: "string" },
    triggers: { type: "string", default: TRIGGERS.join() },
  },
});

async function main(): Promise<void> {
  const appDir = resolve(flags.app);
  const config = readHostConfig(appDir);
  const app = await loadApp(appDir, config);
  const unknown = app.functions.find(({ trigger }) => !TRIGGERS.includes(trigger.type.replace(/Trigger$/, "")));
  if (unknown) throw new Error(`function ${unknown.name}: the local host has no ${unknown.trigger.type}`);
  process.on("SIGTERM", () => terminate(app));

  const listener = httpListener(triggeredBy("http", app), config.routePrefix);
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, listener);
  const answered = firstAnswer(server);
  const ports: HostPorts = { http: await listenPreferring(server, Number(flags.port)) };
  if (flags.certificate) ports.https = await serveHttps(listener, flags.certificate);
  log("started", { pid: process.pid, ...ports, functions: app.functions.map(({ name }) => name) });
  process.send?.(ports);

  await answered;
  await startOtherTriggers(app, config);
}

function triggeredBy(type: string, { functions }: App): AppFunction[] {
  return flags.triggers.split(",").includes(type) ? functions.filter((f) => f.trigger.type === `${type}Trigger`) : [];
}

async function serveHttps(listener: Listener, certificateFile: string): Promise<number> {
  const https = await import("node:https");
  const options = { ...JSON.parse(readFileSync(certificateFile, "utf8")), keepAliveTimeout: KEEP_ALIVE_MS };
  return listenPreferring(https.createServer(options, listener), Number(flags["https-port"]));
}

/** In Azure, HTTP has instances of its own. Here the other triggers wait, briefly, so as not to slow a cold start. */
function firstAnswer(server: Server): Promise<void> {
  return new Promise((done) => {
    const timer = setTimeout(done, FIRST_REQUEST_WAIT_MS);
    server.once("request", (_, response) => {
      timer.refresh();
      response.once("close", done);
    });
  });
}

async function startOtherTriggers(app: App, config: HostConfig): Promise<void> {
  for (const target of triggeredBy("serviceBus", app)) {
    (await import("./bus.ts")).startBusTrigger(target, config.serviceBus);
  }
  for (const target of triggeredBy("timer", app)) (await import("./timers.ts")).startTimer(target);
}

function terminate(app: App): void {
  setTimeout(() => process.exit(0), TERMINATE_MS);
  app.terminate().finally(() => process.exit(0));
}

function crash(error: unknown): void {
  log("crashed", { error: describe(error) });
  process.exit(1);
}

// On loopback, Nagle's algorithm holds small AMQP frames back for 40 ms.
subscribe("net.client.socket", (message) => (message as { socket: Socket }).socket.setNoDelay(true));
process.on("uncaughtException", crash);
if (process.send) {
  process.on("disconnect", () => process.exit(0));
  // Ctrl-C reaches the whole process group, but the launcher stops its parts in order.
  process.on("SIGINT", () => undefined);
}
main().catch(crash);
