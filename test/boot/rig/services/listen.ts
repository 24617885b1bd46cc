// Puts the test network's services on their addresses.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { Certificate } from "../../../../infra/local/certificate.ts";
import { closerOf } from "../../../../infra/local/listen.ts";
import type { Site } from "./http.ts";

export type Stop = () => Promise<unknown>;

/** On port 443 if there is a certificate, and otherwise on port 80. */
export async function serveHttp(address: string, site: Site, certificate?: Certificate): Promise<Stop> {
  const server = certificate ? createHttpsServer(certificate) : createHttpServer();
  server.on("request", async (request, response) => {
    try {
      await site(
        request,
        response,
        new URL(`${certificate ? "https" : "http"}://${request.headers.host}${request.url}`),
      );
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(500).end(String(error));
    }
  });
  const stop = closerOf(server);
  await once(server.listen(certificate ? 443 : 80, address), "listening");
  return stop;
}

/** A client that has no address yet is answered by broadcast. */
export async function serveUdp(address: string, port: number, answer: (message: Buffer) => Buffer | undefined) {
  const socket = createSocket("udp4", (message, sender) => {
    const reply = answer(message);
    const to = sender.address === "0.0.0.0" ? "255.255.255.255" : sender.address;
    if (reply) socket.send(reply, sender.port, to, () => undefined);
  });
  await once(socket.bind(port, address), "listening");
  socket.setBroadcast(true);
  return () => once(socket.close(), "close");
}
