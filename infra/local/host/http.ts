import type { IncomingMessage, ServerResponse } from "node:http";
import { expandSettings } from "./host-json.ts";
import { compileRoute, decodePath, type Params } from "./routes.ts";
import type { AppFunction } from "./worker.ts";

export type Listener = (request: IncomingMessage, response: ServerResponse) => void;

type Route = { target: AppFunction; methods?: string[]; match(path: string): Params | undefined };
type Answer = { statusCode: string | number; headers?: Record<string, string>; body?: { bytes?: Uint8Array } };

const DEFAULT_BODY_LIMIT = 100 * 1024 * 1024;
/** Azure's front end gives up after this, whatever the function's timeout. */
const FRONT_END_TIMEOUT_MS = 230_000;

/** When several routes match, the first of `functions` wins, however specific the others are. */
export function httpListener(functions: AppFunction[], prefix: string): Listener {
  const routes = functions.map((target) => ({
    target,
    methods: target.trigger.methods?.map((method) => method.toUpperCase()),
    match: compileRoute(`${prefix}/${expandSettings(target.trigger.route ?? target.name)}`),
  }));
  const bodyLimit = Number(process.env.FUNCTIONS_REQUEST_BODY_SIZE_LIMIT) || DEFAULT_BODY_LIMIT;
  return (request, response): void => {
    const timer = setTimeout(() => send(response, { statusCode: 504 }), FRONT_END_TIMEOUT_MS);
    answer(request, routes, bodyLimit)
      .then((result) => send(response, result))
      .catch(() => send(response, { statusCode: 500 }))
      .finally(() => clearTimeout(timer));
  };
}

async function answer(request: IncomingMessage, routes: Route[], bodyLimit: number): Promise<Answer> {
  const { method = "GET", headers } = request;
  const url = URL.parse(`${"encrypted" in request.socket ? "https" : "http"}://${headers.host}${request.url}`);
  if (!url) return { statusCode: 400 };
  const path = decodePath(url.pathname);
  for (const { target, methods, match } of routes) {
    const params = methods?.includes(method) === false ? undefined : match(path);
    if (!params) continue;
    // There are no function keys here, so no caller has one.
    if ((target.trigger.authLevel ?? "anonymous") !== "anonymous") return { statusCode: 401 };
    const length = Number(headers["content-length"] ?? 0);
    if (length > bodyLimit) return { statusCode: 413 };
    // The real host reads a body only if its length is given, so the function never sees one that comes in chunks.
    const bytes = length > 0 ? await readBody(request) : Buffer.alloc(0);
    const http = { method, url: url.href, headers, params, query: queryOf(url), body: bytes.length ? { bytes } : {} };
    return ((await target.invoke({ http }))?.http as Answer | undefined) ?? { statusCode: 204 };
  }
  return { statusCode: 404 };
}

/** A repeated name arrives once, with its values joined by commas. */
function queryOf({ searchParams }: URL): Params {
  return Object.fromEntries([...searchParams.keys()].map((name) => [name, searchParams.getAll(name).join(",")]));
}

function readBody(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", reject);
  });
}

function send(response: ServerResponse, { statusCode, headers = {}, body }: Answer): void {
  if (response.headersSent) return;
  response.statusCode = Number(statusCode);
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  response.end(body?.bytes);
}
