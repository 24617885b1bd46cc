import { createReadStream, existsSync, statSync } from "node:fs";
import { request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import { request as httpsRequest } from "node:https";
import { pipeline } from "node:stream/promises";

export type Site = (request: IncomingMessage, response: ServerResponse, url: URL) => unknown;

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export async function sendFile(response: ServerResponse, file: string | undefined, headers = {}): Promise<void> {
  if (!file || !existsSync(file) || !statSync(file).isFile()) return void response.writeHead(404).end();
  response.writeHead(200, { "content-length": statSync(file).size, ...headers });
  if (response.req.method === "HEAD") response.end();
  else await pipeline(createReadStream(file, { highWaterMark: 2 ** 20 }), response);
}

/** Passes a request on to a part of the local stack. */
export function forward(request: IncomingMessage, response: ServerResponse, target: string, ca: string): void {
  const headers = { ...request.headers, host: new URL(target).host };
  const send = target.startsWith("https:") ? httpsRequest : httpRequest;
  const onward = send(target, { method: request.method, headers, ca, agent: false }, (reply) =>
    reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
  );
  request.pipe(onward.on("error", () => response.destroy()));
}
