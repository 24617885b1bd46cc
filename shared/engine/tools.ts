import type { Tools } from "../graph/scope.ts";
import type { ScopeRecords } from "../store/scopes.ts";
import type { Runtime } from "./runtime.ts";

export function toolsFor({ azure, store, readAsset }: Runtime, { scope, pins }: ScopeRecords): Tools {
  return {
    azure,
    readAsset,
    async pin(name: string, value: string): Promise<string> {
      const pinned = await store.scopes.pin(scope, name, value);
      pins[name] = pinned;
      return pinned;
    },
    async unpin(name: string): Promise<void> {
      await store.scopes.unpin(scope, name);
      delete pins[name];
    },
  };
}
