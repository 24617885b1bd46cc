// Runs Azurite's table service in the working directory until standard input closes, as it does when the launcher dies.

import { subscribe } from "node:diagnostics_channel";
import { writeSync } from "node:fs";
import { createRequire, enableCompileCache } from "node:module";
import type { AddressInfo, Server, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { lockFolder } from "./lock.ts";

const FLUSH_MS = 15_000;
/** The file descriptor on which the launcher waits for the port. */
const PORT_PIPE = 3;
let stopping = false;

function flushAndExit(): void {
  if (stopping) return;
  stopping = true;
  if (!process.emit("message", "shutdown", undefined)) process.exit(0);
  setTimeout(() => process.exit(1), FLUSH_MS).unref();
}

// With the launcher gone, nobody reads what Azurite prints while it flushes.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
process.stdin.resume().on("end", flushAndExit);
process.on("SIGTERM", flushAndExit);

// The Azurite of a launcher that was killed may still be flushing.
while (!(await lockFolder("."))) await sleep(50);
(process.stdin as Socket).unref();

// Azurite listens once its database is loaded. It reports only the port that it was asked for, which may be 0.
subscribe("tracing:net.server.listen:asyncEnd", (event) => {
  writeSync(PORT_PIPE, String(((event as { server: Server }).server.address() as AddressInfo).port));
});
enableCompileCache();
createRequire(import.meta.url)("azurite/dist/src/table/main.js");
