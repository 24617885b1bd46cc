// Plays the Node worker: @azure/functions registers with it through the module "@azure/functions-core".
import Module from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type HostConfig, isLogged, readJson } from "./host-json.ts";
import { describe, log } from "./log.ts";

/** A value as the host and the worker exchange it, such as `{string}`, `{json}` or `{http}`. */
export type TypedData = Record<string, unknown>;

export type Trigger = {
  type: string;
  name: string;
  route?: string;
  methods?: string[];
  authLevel?: string;
  queueName?: string;
  connection?: string;
  cardinality?: string;
  isSessionsEnabled?: boolean;
  schedule?: string;
  runOnStartup?: boolean;
};

export type AppFunction = {
  name: string;
  trigger: Trigger;
  /** Logs a failure, and throws it on. */
  invoke(data: TypedData, triggerMetadata?: Record<string, TypedData>): Promise<TypedData | undefined>;
};

export type App = { functions: AppFunction[]; terminate(): Promise<void> };

type Callback = (...args: unknown[]) => unknown;
type Metadata = { name: string; bindings: Record<string, Trigger & { direction: string }> };
type InvocationModel = {
  getArguments(): Promise<{ context: unknown; inputs: unknown[] }>;
  invokeFunction(context: unknown, inputs: unknown[], callback: Callback): Promise<unknown>;
  getResponse(context: unknown, result: unknown): Promise<{ returnValue?: TypedData }>;
};
type ProgrammingModel = { getInvocationModel(context: object): InvocationModel };

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const registered = new Map<Metadata, Callback>();
const hooks = new Set<{ name: string; callback: Callback }>();
const appHookData = {};
let model: ProgrammingModel;
let config: HostConfig;

class Disposable {
  readonly dispose: () => void;

  constructor(dispose: () => void) {
    this.dispose = dispose;
  }
}

const core = {
  version: "3.9.1",
  hostVersion: "4.1037.0",
  Disposable,
  log: writeLog,
  getProgrammingModel: (): ProgrammingModel => model,
  setProgrammingModel(given: ProgrammingModel): void {
    model = given;
  },
  registerFunction(metadata: Metadata, callback: Callback): Disposable {
    registered.set(metadata, callback);
    return new Disposable(() => registered.delete(metadata));
  },
  registerHook(name: string, callback: Callback): Disposable {
    const hook = { name, callback };
    hooks.add(hook);
    return new Disposable(() => hooks.delete(hook));
  },
};

/** Loads the app's `main`. The functions come in order of name, without those that a setting disables. */
export async function loadApp(appDir: string, hostConfig: HostConfig): Promise<App> {
  config = hostConfig;
  const { main } = readJson(appDir, "package.json");
  if (typeof main !== "string") throw new Error(`the package.json in ${appDir} has no "main"`);
  const load = Module.prototype.require;
  Module.prototype.require = function (this: Module, id: string): unknown {
    return id === "@azure/functions-core" ? core : load.call(this, id);
  };
  await import(pathToFileURL(resolve(appDir, main)).href);
  const appContext = { hookData: appHookData, appHookData, functionAppDirectory: appDir };
  await runHooks("appStart", appContext);
  const functions = [...registered]
    .filter(([{ name }]) => !/^(true|1)$/i.test(process.env[`AzureWebJobs.${name}.Disabled`] ?? ""))
    .map(([metadata, callback]) => toFunction(metadata, callback, config.functionTimeoutMs))
    .sort((a, b) => (a.name.toLowerCase() < b.name.toLowerCase() ? -1 : 1));
  return { functions, terminate: () => runHooks("appTerminate", appContext) };
}

function toFunction(metadata: Metadata, callback: Callback, timeoutMs: number): AppFunction {
  const { name } = metadata;
  const bindings = Object.entries(metadata.bindings);
  const trigger = bindings.find(([, binding]) => binding.type.endsWith("Trigger"))?.[1];
  const extra = bindings.find(([, binding]) => binding !== trigger && binding.type !== "http")?.[1];
  if (!trigger || extra) throw new Error(`function ${name}: the local host has no "${extra?.type}" binding`);
  const timeOut = (): void => {
    // A promise cannot be stopped, so the real host restarts the worker as well.
    log("timeout", { function: name, timeoutMs });
    process.exit(1);
  };
  return {
    name,
    trigger,
    async invoke(data, triggerMetadata = {}): Promise<TypedData | undefined> {
      const timer = setTimeout(timeOut, Math.min(timeoutMs, LONGEST_TIMER_MS));
      try {
        return await run(metadata, callback, { inputData: [{ name: trigger.name, data }], triggerMetadata });
      } catch (error) {
        log("failed", { function: name, error: describe(error) });
        throw error;
      } finally {
        clearTimeout(timer);
      }
    },
  };
}

async function run(metadata: Metadata, functionCallback: Callback, request: object): Promise<TypedData | undefined> {
  const logOfCall = (level: string, category: string, message: string): void =>
    writeLog(level, category, message, metadata.name);
  const coreContext = { invocationId: crypto.randomUUID(), metadata, request, log: logOfCall, state: "" };
  const invocation = model.getInvocationModel(coreContext);
  const { context, inputs } = await invocation.getArguments();
  const before = { hookData: {}, appHookData, invocationContext: context, inputs, functionCallback };
  await runHooks("preInvocation", before);
  const after = { ...before, result: null as unknown, error: null as unknown };
  try {
    after.result = await invocation.invokeFunction(context, before.inputs, before.functionCallback);
  } catch (error) {
    after.error = error ?? new Error("the function threw nothing");
  }
  coreContext.state = "postInvocationHooks";
  await runHooks("postInvocation", after);
  coreContext.state = "";
  if (after.error) throw after.error;
  return (await invocation.getResponse(context, after.result)).returnValue;
}

async function runHooks(name: string, context: object): Promise<void> {
  for (const hook of hooks) if (hook.name === name) await hook.callback(context);
}

function writeLog(level: string, category: string, message: string, functionName?: string): void {
  const entry = { hookData: {}, appHookData, level, category, message };
  for (const hook of hooks) if (hook.name === "log") hook.callback(entry);
  const hostCategory = functionName ? `Function.${functionName}${category === "user" ? ".User" : ""}` : "Worker";
  if (isLogged(config, hostCategory, entry.level)) console.log(entry.message);
}
