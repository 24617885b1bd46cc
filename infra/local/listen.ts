import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";

export const LOOPBACK = "127.0.0.1";

export async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen(port, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}

/** Takes any free port if the preferred one has gone to someone else. */
export function listenPreferring(server: Server, port = 0): Promise<number> {
  return listen(server, port).catch(() => listen(server, 0));
}

/** Gives a function that stops the server. Node's `closeAllConnections` misses one whose TLS handshake is unfinished. */
export function closerOf(server: Server): () => Promise<void> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  return (): Promise<void> =>
    new Promise((closed) => {
      server.close(() => closed());
      for (const socket of sockets) socket.destroy();
    });
}
