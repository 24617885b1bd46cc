// Reads the body of an HTTP request, for the API and the admission webhook alike.
import { RequestError } from "./request-error.ts";

export type WithBody = { headers: { get: (name: string) => string | null }; arrayBuffer: () => Promise<ArrayBuffer> };

export async function readBody(request: WithBody, mostBytes: number): Promise<Uint8Array> {
  checkSize(Number(request.headers.get("content-length")), mostBytes);
  const body = new Uint8Array(await request.arrayBuffer());
  checkSize(body.length, mostBytes);
  return body;
}

function checkSize(bytes: number, most: number): void {
  if (bytes > most) throw new RequestError(413, `the body is over this route's ${most} bytes; send less at a time`);
}
