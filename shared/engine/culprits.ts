import type { ArmError } from "../arm/arm-error.ts";
import type { Step } from "../graph/controller.ts";
import { rootKey } from "../store/keys.ts";
import { membersOf } from "./review.ts";

export type Failure = { step: Step; error: ArmError; signatures?: string[] };

/** Members that wait together. `named` says that ARM's message points at them. */
type Layer = { keys: string[]; named: boolean };

/** Finds whose change made ARM refuse a batch, by trying fewer members at a time while the rest wait. */
export class CulpritSearch {
  readonly deferred = new Set<string>();
  private readonly layers: Layer[] = [];
  /** Trials in a row whose members had nothing to write without the others. */
  private barren = 0;

  /** Takes a round's refusals, and returns the members that are now known to be at fault. */
  narrow(refusals: Failure[]): Map<string, Failure> {
    const culprits = new Map<string, Failure>();
    let waiting: Layer | undefined;
    for (const failure of refusals) {
      const suspects = suspectsIn(failure.step);
      if (suspects.length === 1 || failure.error.blanket || this.barren >= 2) {
        for (const key of suspects) culprits.set(key, failure);
      } else waiting ??= setAside(suspects, failure, this.barren === 1);
    }
    if (waiting) {
      this.layers.push(waiting);
      for (const key of waiting.keys) this.deferred.add(key);
    } else {
      // After a trial that landed, the culprit is among those who were last told to wait.
      this.admit();
      // With a culprit known, the rest may well be sound. Those that ARM has named are still tried apart.
      while (culprits.size > 0 && this.layers.at(-1)?.named === false) this.admit();
      this.barren = 0;
    }
    return culprits;
  }

  /** For a round with nothing to write. True if members were waiting, and now get their turn. */
  release(): boolean {
    if (this.deferred.size === 0) return false;
    this.admit();
    this.barren++;
    return true;
  }

  private admit(): void {
    for (const key of this.layers.pop()?.keys ?? []) this.deferred.delete(key);
  }
}

/** Children cannot be written without their root, so it is never tried apart from them. */
function suspectsIn(step: Step): string[] {
  const children = step.members.filter((key) => key !== rootKey);
  return children.length > 0 ? children : membersOf(step);
}

/**
 * Those that ARM names wait, and the rest go first. At a limit it names whoever is one too many, and that one would
 * land alone: trying it first would take a whole write for each member that fits.
 */
function setAside(suspects: string[], { step, error }: Failure, reversed: boolean): Layer {
  const message = error.message.toLowerCase();
  const hinted = suspects.filter((key) => step.clues?.[key]?.some((clue) => message.includes(clue.toLowerCase())));
  const named = hinted.length > 0 && hinted.length < suspects.length;
  const aside = new Set(named ? hinted : suspects.slice(Math.ceil(suspects.length / 2)));
  return { keys: suspects.filter((key) => aside.has(key) !== reversed), named: named && !reversed };
}
