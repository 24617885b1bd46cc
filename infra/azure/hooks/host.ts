// What a hook needs of the machine that it runs on.
import type { Clock } from "../../../shared/model/clock.ts";

export type Outcome = { status: number | null; stdout: string; stderr: string };

export type Host = {
  /** The process's environment, to which azd adds the values of its own. */
  env: Record<string, string | undefined>;
  nodeVersion: string;
  clock: Clock;
  /** Runs a program and waits for it. With `files`, it runs in a temporary folder that holds them. */
  run: (program: "az" | "azd", args: string[], files?: Record<string, string>) => Outcome;
  say: (line: string) => void;
};
