// What the bridge uses and Node 18, the release that Ubuntu 24.04 packages, lacks.
import { setMaxListeners } from "node:events";

URL.parse ??= (url: string | URL, base?: string | URL): URL | null =>
  URL.canParse(String(url), base?.toString()) ? new URL(url, base) : null;

AbortSignal.any ??= (signals: AbortSignal[]): AbortSignal => {
  const combined = new AbortController();
  setMaxListeners(0, combined.signal, ...signals);
  const abort = (): void => {
    for (const signal of signals) signal.removeEventListener("abort", abort);
    combined.abort(signals.find(({ aborted }) => aborted)?.reason);
  };
  for (const signal of signals) signal.addEventListener("abort", abort);
  if (signals.some(({ aborted }) => aborted)) abort();
  return combined.signal;
};

const copyingMethods = {
  toSorted<T>(this: T[], compare?: (a: T, b: T) => number): T[] {
    return [...this].sort(compare);
  },
  toReversed<T>(this: T[]): T[] {
    return [...this].reverse();
  },
};

for (const [name, value] of Object.entries(copyingMethods)) {
  if (!(name in Array.prototype)) Object.defineProperty(Array.prototype, name, { value, writable: true });
}
