import { preprovision } from "./hooks.ts";
import { runHook } from "./run-hook.ts";

await runHook(preprovision);
