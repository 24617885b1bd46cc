// The flags `--applyset` and `--prune`, which `apply` and `diff` share.
import type { Command } from "commander";
import type { InputFlags } from "../flags.ts";
import { Failure } from "../verb.ts";
import { type Document, type ReadOptions, readDocuments } from "./documents.ts";

export type ApplysetFlags = { applyset?: string; prune?: true };

export function addApplysetFlags(command: Command): Command {
  return command
    .option("--applyset <name>", "record that the objects belong to this apply set")
    .option("--prune", "delete the members of the apply set that the input no longer holds");
}

/** Reads the input. With `--prune` it must be complete, since whatever is left out of it would be deleted. */
export function readApplyset(
  flags: InputFlags & ApplysetFlags & { partial?: true },
  options?: ReadOptions,
): Promise<Document[]> {
  if (!flags.prune) return readDocuments(flags, options);
  if (flags.applyset === undefined) throw new Failure("--prune needs the apply set to prune; add --applyset NAME");
  if (flags.selector !== undefined) {
    throw new Failure("--prune cannot go with -l, since it would delete the members that -l leaves out; leave one out");
  }
  if (flags.partial) {
    throw new Failure(
      "--prune cannot go with --partial, since it deletes nothing if an object is invalid; leave one out",
    );
  }
  return readDocuments(flags, { pruning: true });
}
