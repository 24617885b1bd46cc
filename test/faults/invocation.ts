// Which run of a function is behind a write, and what that run can have known.
import { AsyncLocalStorage } from "node:async_hooks";

export type Invocation = {
  startedAt: number;
  /** The scope that its wake-up names. Only a reconciler has one. */
  scope?: string;
  /** When it last saved to the store. */
  savedAt: number;
  /** When it last saved its ledger, as it does before each round of writes, or else when it started. */
  plannedAt: number;
  /** When the fence first refused its save. All that it saves from then on is what it hands over. */
  fencedOffAt?: number;
  /** When it last saved before that, and so could have changed a status. */
  toldAt?: number;
  /** When it last read a resource from ARM. */
  readAt?: number;
  /** When it last read each load balancer that did not exist. */
  missedAt: Map<string, number>;
  /** By lower-cased id, the names of the rules that each load balancer had when it last read it. */
  rulesSeen: Map<string, string[]>;
};

const current = new AsyncLocalStorage<Invocation>();

export const currentInvocation = () => current.getStore();

export function startInvocations() {
  const reconcilers: Invocation[] = [];
  return {
    run<T>(scope: string | undefined, handler: () => T): T {
      const invocation = {
        scope,
        startedAt: Date.now(),
        savedAt: Date.now(),
        plannedAt: Date.now(),
        missedAt: new Map(),
        rulesSeen: new Map(),
      };
      if (scope) reconcilers.push(invocation);
      return current.run(invocation, handler);
    },
    /** It has lost its session lock, and its successor has read Azure while this one's write was on its way. */
    isOvertaken: (sender: Invocation) =>
      reconcilers.some((other) => other !== sender && other.scope === sender.scope && other.readAt >= sender.savedAt),
  };
}
