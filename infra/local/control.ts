import { createServer, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { apiAudience } from "./app-settings.ts";
import type { Simulator } from "./arm/simulator.ts";
import type { Broker } from "./broker/broker.ts";
import { closerOf, LOOPBACK, listenPreferring } from "./listen.ts";

export type Control = { port: number; url: string; stop(): Promise<void> };

type Parts = { broker: Broker; simulator: Simulator; setSecondHost(running: boolean): Promise<unknown> };
type Routes = Record<string, (body: unknown) => unknown>;

/** Lets tests reach into a running stack. Callers present `token`, which only env.json holds. */
export async function startControl(parts: Parts, token: string, preferredPort?: number): Promise<Control> {
  const routes = routesOf(parts);
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request, routes, token);
    response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(JSON.stringify(body));
  });
  const stop = closerOf(server);
  const port = await listenPreferring(server, preferredPort);
  return { port, url: `http://${LOOPBACK}:${port}`, stop };
}

function routesOf({ broker, simulator, setSecondHost }: Parts): Routes {
  const rate = z.number().min(0).max(1);
  const faults = z
    .strictObject({
      seed: z.int(),
      duplicateRate: rate,
      delayRate: rate,
      sessionLossRate: rate,
      maxDelayMs: z.int().min(0),
    })
    .partial();
  const tokenRequest = z.strictObject({
    oid: z.string(),
    audience: z.string().default(apiAudience),
    issuer: z.string().optional(),
    expiresInSeconds: z.number().optional(),
  });
  return {
    "GET /queues": () => broker.counts(),
    "PATCH /faults": (body): object => {
      broker.faults.configure(faults.parse(body));
      return { ...broker.faults.settings, injected: broker.faults.injected };
    },
    "POST /tokens": async (body) => ({ token: await simulator.mintToken(tokenRequest.parse(body)) }),
    "PUT /second-host": () => setSecondHost(true),
    "DELETE /second-host": () => setSecondHost(false),
  };
}

async function answer(request: IncomingMessage, routes: Routes, token: string): Promise<[number, unknown]> {
  if (request.headers.authorization !== `Bearer ${token}`) return [401, { error: "send the token of env.json" }];
  const route = routes[`${request.method} ${request.url}`];
  if (!route) return [404, { error: `the routes are ${Object.keys(routes).join(", ")}` }];
  try {
    return [200, (await route(JSON.parse((await text(request)) || "{}"))) ?? {}];
  } catch (error) {
    return [400, { error: error instanceof z.ZodError ? z.prettifyError(error) : String(error) }];
  }
}
