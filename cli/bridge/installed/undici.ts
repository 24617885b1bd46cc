// Stands in for undici in the installed bridge. The Kubernetes client needs only this much of it, and the release that
// it depends on does not load on Node 18.
import { type RequestOptions, request } from "node:https";
import type { Readable } from "node:stream";

type Init = Pick<RequestOptions, "method" | "headers" | "signal"> & { body?: string; dispatcher?: Agent };

export class Agent {
  readonly tls: RequestOptions;

  constructor({ connect }: { connect: RequestOptions }) {
    this.tls = connect;
  }
}

export class ProxyAgent {
  constructor() {
    throw new Error("the installed bridge does not reach its API server through a proxy");
  }
}

export function fetch(url: string | URL, { body, dispatcher, ...options }: Init): Promise<Response> {
  return new Promise((resolve, reject) => {
    request(url, { ...dispatcher?.tls, ...options, agent: false }, (reply) => {
      const { statusCode: status = 500, statusMessage: statusText } = reply;
      const headers = { "content-type": reply.headers["content-type"] ?? "" };
      // A Response with one of these statuses may not have a body.
      const isEmpty = [204, 205, 304].includes(status);
      if (isEmpty) reply.resume();
      resolve(new Response(isEmpty ? null : streamOf(reply), { status, statusText, headers }));
    })
      .on("error", reject)
      .end(body);
  });
}

/** `Readable.toWeb` is experimental in Node 18. Here, whatever goes wrong only fails the stream. */
function streamOf(reply: Readable): ReadableStream<Uint8Array> {
  const chunks = reply[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (): void => void reply.destroy(),
  });
}
