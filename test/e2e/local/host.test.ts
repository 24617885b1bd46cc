import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Broker, startBroker } from "../../../infra/local/broker/broker.ts";
import { type Host, startHost } from "../../../infra/local/host-process.ts";
import { queueAccess } from "../../support/bus.ts";
import { until } from "../../support/until.ts";

const appDir = join(import.meta.dirname, "app");
const dir = mkdtempSync(join(tmpdir(), "trimtab-host-"));
const logFile = join(dir, "host.log");
const usual = { sessions: false, lockSeconds: 60, maxDeliveries: 2, ttlDays: 0 };
const queues = [
  { ...usual, name: "single" },
  { ...usual, name: "batch" },
  { ...usual, name: "sessions", sessions: true },
];

let broker: Broker;
let bus: ReturnType<typeof queueAccess>;
let host: Host;

beforeAll(async () => {
  broker = await startBroker({ queues });
  bus = queueAccess(broker.connectionString);
  const settings = {
    Bus: broker.connectionString,
    SCHEDULE: "* * * * * *",
    FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: "1000",
    "AzureWebJobs.disabled.Disabled": "true",
  };
  host = await startHost({ appDir, settings, logFile });
});

afterAll(async () => {
  await host?.stop();
  await bus.close();
  await broker.stop();
  rmSync(dir, { recursive: true });
});

const call = (path, init?, { ports } = host) => fetch(`http://127.0.0.1:${ports.http}/api/${path}`, init);
const calls = async (name) => (await (await call("calls")).json()).filter(({ by }) => by === name);
const waiting = async (name) => (await calls(name)).filter(({ input }) => input === "wait");
const isEmpty = ({ active, locked }) => active + locked === 0;
const drained = (name, timeoutMs?) =>
  until(async () => (await call("open")).ok && isEmpty(broker.counts()[name]), { timeoutMs });

describe("HTTP", () => {
  test.each([
    ["items/7", { by: "item", params: { id: "7" } }],
    ["ITEMS/a%20b/c/", { by: "item", params: { id: "a b", part: "c" } }],
    ["items/special", { by: "item", params: { id: "special" } }],
    ["files/a/b%2Fc/%ff", { by: "rest", params: { path: "a/b%2Fc/%ff" } }],
    ["files?a=1&a=2", { by: "rest", params: {}, query: { a: "1,2" } }],
  ])("%s goes to the first function by name that matches", async (path, want) => {
    expect(await (await call(path)).json()).toEqual({ query: {}, body: "", ...want });
  });

  test.each([
    ["an unknown route", "nothing", {}, 404],
    ["a method that the function does not take", "items/7", { method: "PUT" }, 404],
    ["a disabled function", "disabled", {}, 404],
    ["a function that needs a key", "keyed", {}, 401],
    ["a body over the limit", "items/7", { method: "POST", body: "x".repeat(1001) }, 413],
    ["a function that throws", "fail", {}, 500],
  ])("%s answers with its status", async (_, path, init, status) => {
    expect((await call(path, init)).status).toBe(status);
  });

  test("the body reaches the function, after its hooks", async () => {
    const response = await call("items/7", { method: "POST", body: "héllo" });
    expect([response.headers.get("x-hooked"), (await response.json()).body]).toEqual(["true", "héllo"]);
  });
});

test("a body that comes in chunks does not reach the function", async () => {
  const response = await call("items/7", { method: "POST", body: new Blob(["lost"]).stream(), duplex: "half" });
  expect((await response.json()).body).toBe("");
});

describe("Service Bus", () => {
  test("a single message comes with the real host's quirks", async () => {
    await bus.send("single", { body: { a: 1 }, messageId: "123", replyTo: "back", applicationProperties: { Up: 1 } });
    const { input, metadata } = await until(async () => (await calls("single"))[0]);
    expect(input).toEqual({ a: 1 });
    expect(metadata).toMatchObject({
      messageId: 123,
      replyTo: "back",
      deliveryCount: 1,
      applicationProperties: { up: 1 },
    });
    expect(metadata.enqueuedTime).toBe(`${metadata.enqueuedTimeUtc}+00:00`);
    expect(metadata).not.toHaveProperty("sessionId");
  });

  test("a body's members overwrite the metadata, in any case", async () => {
    await bus.send("single", {
      body: { REPLYTO: "body", deliverycount: 9, subject: null },
      replyTo: "own",
      subject: "own",
    });
    const { metadata } = await until(async () => (await calls("single"))[1]);
    expect(metadata).toMatchObject({ replyTo: "body", deliveryCount: 9, subject: "own" });
  });

  test("a message whose function throws is tried again, then dead-lettered", async () => {
    await bus.send("single", [{ body: "fail" }, { body: "fine" }]);
    await drained("single");
    expect(await bus.deadLetters("single")).toMatchObject([{ body: "fail", deliveryCount: 2 }]);
    expect(readFileSync(logFile, "utf8")).toMatch(/"host.failed","function":"single","error":"Error: asked to fail/);
  });

  test("no more calls run at once than host.json allows", async () => {
    await bus.send("single", Array(5).fill({ body: "wait" }));
    await until(async () => (await waiting("single")).length === 3);
    expect(broker.counts().single).toMatchObject({ locked: 3, active: 2 });
    await drained("single");
  });

  test("batches keep to their size, and lose their empty strings", async () => {
    await bus.send(
      "batch",
      ["1", "", "3", "4", "5", "6", "7"].map((text) => ({ body: Buffer.from(text) })),
    );
    await drained("batch");
    const batches = await calls("batch");
    expect(batches.flatMap(({ input }) => input)).toEqual([1, 3, 4, 5, 6, 7]);
    expect(batches[0].metadata.sequenceNumberArray).toHaveLength(5);
    expect(batches[0].metadata.sequenceNumberArray[0]).toEqual({ low: expect.any(Number), high: 0, unsigned: false });
  });

  test("each session runs one message at a time, and an idle one gives up its slot", async () => {
    await bus.send(
      "sessions",
      ["a", "a", "b", "c"].map((sessionId) => ({ body: "wait", sessionId })),
    );
    const sessions = async () => (await waiting("sessions")).map(({ metadata }) => metadata.sessionId).sort();
    await until(async () => (await sessions()).length >= 2);
    expect(await sessions()).toEqual(["a", "b"]);
    await drained("sessions");
    expect(await sessions()).toEqual(["a", "a", "b", "c"]);
  });

  test("a handler that loses its session runs on while the message is delivered again", async () => {
    const before = (await waiting("sessions")).length;
    broker.faults.configure({ sessionLossRate: 1, maxDelayMs: 100 });
    await bus.send("sessions", { body: "wait", sessionId: "lost" });
    await until(async () => (await waiting("sessions")).length === before + 2);
    broker.faults.configure({ sessionLossRate: 0 });
    await drained("sessions");
    await bus.send("sessions", { body: "next", sessionId: "lost" });
    await until(async () => (await calls("sessions")).at(-1).input === "next");
  });

  test("sessions that are lost at any moment of a settlement do not use up the slots", async () => {
    const { injected } = broker.faults;
    const enough = injected.sessionLossRate + 40;
    broker.faults.configure({ sessionLossRate: 0.5, maxDelayMs: 5 });
    while (injected.sessionLossRate < enough) {
      await bus.send("sessions", Array(10).fill({ body: "quick", sessionId: "shaky" }));
      await drained("sessions", 50_000);
    }
    broker.faults.configure({ sessionLossRate: 0 });
    expect(broker.counts().sessions).toMatchObject({ active: 0, locked: 0 });
  });
});

test("a timer runs on the schedule that a setting holds", async () => {
  expect((await until(async () => (await calls("timer"))[0])).input).toMatchObject({ isPastDue: false });
});

test("a killed host comes back on its port, and gets the message that it held", async () => {
  const { pid, ports } = host;
  await bus.send("single", { body: "wait" });
  await until(() => broker.counts().single.locked === 1);
  process.kill(pid, "SIGKILL");
  await until(() => host.pid !== pid);
  expect(host.ports).toEqual(ports);
  expect((await until(async () => (await waiting("single"))[0])).metadata.deliveryCount).toBe(2);
});

function appWith(hostJson) {
  const folder = mkdtempSync(join(dir, "app-"));
  writeFileSync(join(folder, "host.json"), JSON.stringify(hostJson));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ main: join(appDir, "index.cjs") }));
  return { appDir: folder, logFile: join(folder, "host.log"), settings: {}, triggers: ["http"] };
}

test("a function that overruns its timeout restarts the host", async () => {
  const options = appWith({ functionTimeout: "00:00:00.1" });
  const hasty = await startHost(options);
  try {
    const { pid } = hasty;
    await expect(call("hang", {}, hasty)).rejects.toThrow();
    await until(() => hasty.pid !== pid);
    expect(readFileSync(options.logFile, "utf8")).toContain('"host.timeout","function":"hang"');
  } finally {
    await hasty.stop();
  }
});

test("an app that cannot start says why", async () => {
  await expect(startHost(appWith({ functionTimeout: "soon" }))).rejects.toThrow(/soon.* is not a time span/);
});
