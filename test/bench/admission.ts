// The webhook beside an empty function, on the same host.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { AZURE_CLIENT } from "../support/launcher.ts";
import { aReview, aService, aShuffleService, aTemplate } from "../support/validation.ts";
import { count, duration, type Figure, inTurns, times } from "./measure.ts";

const coldStarts = 41;
const rounds = 15;
const callsPerRound = 2000;
const callers = 8;

const agent = new Agent({ keepAlive: true });

/** An app of one function that takes the review and answers with a constant, bundled as the product is. */
function buildEmptyApp(): string {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-empty-"));
  const handler = "async () => ({ jsonBody: { response: { allowed: true } } })";
  const contents = `import { app } from "@azure/functions"; app.http("admit", { route: "v1/admit", handler: ${handler} });`;
  buildSync({
    stdin: { contents, resolveDir: process.cwd() },
    outfile: join(dir, "index.mjs"),
    bundle: true,
    minify: true,
    platform: "node",
    format: "esm",
    external: ["@azure/functions-core"],
    banner: { js: "import{createRequire}from'node:module';const require=createRequire(import.meta.url);" },
  });
  writeFileSync(join(dir, "package.json"), JSON.stringify({ main: "index.mjs" }));
  copyFileSync("host.json", join(dir, "host.json"));
  return dir;
}

async function withHost<T>(app: string, use: (port: number) => Promise<T>, env = {}): Promise<T> {
  const host: ChildProcess = fork("dist/local/host.mjs", ["--app", app, "--triggers", "http"], {
    stdio: "ignore",
    env,
  });
  const exited = once(host, "exit");
  try {
    const [ports] = await Promise.race([once(host, "message"), exited]);
    if (!ports?.http) throw new Error(`the host of ${app} did not start`);
    return await use(ports.http);
  } finally {
    host.kill("SIGKILL");
    await exited;
  }
}

async function admit(port: number, body: string): Promise<void> {
  const call = request({ host: "127.0.0.1", port, path: "/api/v1/admit", method: "POST", agent });
  const [answer] = await once(call.end(body), "response");
  const text = Buffer.concat(await answer.toArray()).toString();
  if (!text.includes('"allowed":true')) throw new Error(`the webhook answered ${text}`);
}

function coldStartMs(app: string, body: string): Promise<number> {
  const start = performance.now();
  return withHost(app, (port) => admit(port, body).then(() => performance.now() - start));
}

async function callsPerSecond(port: number, body: string): Promise<number> {
  const start = performance.now();
  let left = callsPerRound;
  const caller = async () => {
    while (left-- > 0) await admit(port, body);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return callsPerRound / ((performance.now() - start) / 1000);
}

/** Starts a host once more, untimed, and looks into every file that it loads on the way to its first answer. */
async function azureClientsLoaded(body: string, dir: string): Promise<number> {
  const [log, spy] = [join(dir, "loaded.txt"), join(dir, "spy.cjs")];
  const note = `fs.appendFileSync(${JSON.stringify(log)}, url + "\\n")`;
  const hook = `require("node:module").registerHooks({ load: (url, c, next) => (${note}, next(url, c)) })`;
  writeFileSync(spy, `const fs = require("node:fs"); ${hook};`);
  await withHost(".", (port) => admit(port, body), { NODE_OPTIONS: `--require ${JSON.stringify(spy)}` });
  const files = readFileSync(log, "utf8").match(/^file:.*dist\/functions.*/gm);
  return files.filter((url) => AZURE_CLIENT.test(readFileSync(fileURLToPath(url), "utf8"))).length;
}

async function forEachKind(measure: (kind: string, body: string, emptyApp: string) => Promise<Figure>) {
  const emptyApp = buildEmptyApp();
  const figures: Figure[] = [];
  try {
    for (const object of [aService(), aTemplate(), aShuffleService()]) {
      figures.push(await measure(object.kind, JSON.stringify(aReview(object)), emptyApp));
    }
    return figures;
  } finally {
    rmSync(emptyApp, { recursive: true });
    agent.destroy();
  }
}

export function coldStart(): Promise<Figure[]> {
  return forEachKind(async (kind, body, emptyApp) => {
    const contenders = [".", emptyApp].map((app) => () => coldStartMs(app, body));
    const [trimtabMs, emptyMs] = await inTurns(coldStarts, ...contenders);
    const azureClients = await azureClientsLoaded(body, emptyApp);
    return {
      work: `Cold start to the first admission answer: ${kind}`,
      trimtab: duration(trimtabMs),
      beside: `${duration(emptyMs)} for an empty function`,
      result: `${times(trimtabMs / emptyMs)}, ${azureClients > 0 ? "an" : "no"} Azure SDK`,
      target: "at most 1.5×, no Azure SDK",
      met: trimtabMs <= 1.5 * emptyMs && azureClients === 0,
      values: { trimtabMs, emptyMs, azureClients },
    };
  });
}

export function throughput(): Promise<Figure[]> {
  return forEachKind(async (kind, body, emptyApp) => {
    const race = (...ports: number[]) => inTurns(rounds, ...ports.map((port) => () => callsPerSecond(port, body)));
    const [trimtab, empty] = await withHost(".", (ours) => withHost(emptyApp, (theirs) => race(ours, theirs)));
    return {
      work: `Admission throughput: ${kind}`,
      trimtab: `${count(trimtab)} a second`,
      beside: `${count(empty)} for an empty function`,
      result: times(trimtab / empty),
      target: "at least 0.6×",
      met: trimtab >= 0.6 * empty,
      values: { trimtab, empty },
    };
  });
}
