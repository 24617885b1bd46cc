import { postdown } from "./hooks.ts";
import { runHook } from "./run-hook.ts";

await runHook(postdown);
