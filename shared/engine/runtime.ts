import type { AzureClient } from "../arm/client.ts";
import type { KindRegistry } from "../kinds/registry.ts";
import { type Clock, second } from "../model/clock.ts";
import type { ReadAsset } from "../model/deployment.ts";
import type { Settings } from "../model/settings.ts";
import type { Store } from "../store/store.ts";
import type { Bus } from "./bus.ts";

/** The engine's dependencies. */
export type Runtime = {
  kinds: KindRegistry;
  settings: Settings;
  clock: Clock;
  store: Store;
  bus: Bus;
  azure: AzureClient;
  readAsset: ReadAsset;
};

/** Any value but `false` counts as true, so that a typo in an emergency still stops writes. */
export function isReadOnly({ TRIMTAB_READ_ONLY: value = "false" }: Settings): boolean {
  return value.toLowerCase() !== "false";
}

export function slowAfterMs(settings: Settings): number {
  const seconds = Number(settings.TRIMTAB_SLOW_AFTER_SECONDS);
  return (seconds > 0 ? seconds : 600) * second;
}
