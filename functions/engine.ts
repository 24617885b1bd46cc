import type { InvocationContext } from "@azure/functions";
import { once } from "../shared/model/once.ts";

type Engine = typeof import("../shared/handlers.ts");

const engine = once(() => import("../shared/handlers.ts"));

/** Loads the engine and the Azure SDKs, and sends the engine's log to this invocation's. */
export async function withEngine<T>(context: InvocationContext, work: (engine: Engine) => Promise<T>): Promise<T> {
  const loaded = await engine();
  return loaded.withLogContext({ sink: context }, () => loaded.startMetrics().then(() => work(loaded)));
}
