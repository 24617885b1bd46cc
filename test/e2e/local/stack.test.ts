import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { get } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TableClient } from "@azure/data-tables";
import { deployedBodyLimit } from "../../../infra/local/app-settings.ts";
import { armClient } from "../../support/arm.ts";
import { launch, readEnv, runTrimtab } from "../../support/launcher.ts";
import { replyQueue, startTestStack, type TestStack, until } from "../../support/stack.ts";

let stack: TestStack;

beforeAll(async () => {
  stack = await startTestStack();
});
afterAll(() => stack?.stop());

const table = ({ tables }) => TableClient.fromConnectionString(tables, "notes", { allowInsecureConnection: true });
const portsOf = (env) =>
  [env.api, env.httpsApi, env.arm, env.serviceBus, env.tables, env.control].map((text) =>
    Number(/127\.0\.0\.1:(\d+)/.exec(text)[1]),
  );

const isServed = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

test("env.json tells its owner, and nobody else, how to reach each part", () => {
  expect(stack.env).toMatchObject({
    api: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/api$/),
    token: expect.any(String),
    hostPid: expect.any(Number),
    arm: expect.stringMatching(/^https:\/\/127\.0\.0\.1:\d+$/),
    armToken: expect.any(String),
    armCa: expect.stringContaining("BEGIN CERTIFICATE"),
    subscriptionId: "00000000-0000-0000-0000-000000000001",
    serviceBus: expect.stringMatching(/^Endpoint=sb:\/\/127\.0\.0\.1:/),
  });
  expect(statSync(join(stack.dir, "env.json")).mode & 0o777).toBe(0o600);
});

test("the host refuses a body past the deployed limit before Trimtab looks for a token", async () => {
  const statusAt = async (bytes) => (await stack.api("POST", "/v1/apply", " ".repeat(bytes), { token: null })).status;
  expect([await statusAt(deployedBodyLimit), await statusAt(deployedBodyLimit + 1)]).toEqual([401, 413]);
});

test("the API is served over HTTPS too", async () => {
  const { httpsApi, httpsCa: ca } = stack.env;
  const response = await new Promise((resolve, reject) =>
    get(`${httpsApi}/v1/health`, { ca }, resolve).on("error", reject),
  );
  expect(response.resume().statusCode).toBe(200);
});

test("a second stack in the same folder is refused, and the first is unharmed", async () => {
  const before = stack.env;
  expect(await runTrimtab(["local", "--dir", stack.dir])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already running"),
  });
  expect(stack.env).toEqual(before);
});

test.each([
  [["--sweep", "7s"], /divides a minute/],
  [["--set", "oops"], /NAME=VALUE/],
  [["--set", "TRIMTAB_CLIENT_SECRET="], /cannot be empty/],
])("%j is refused before anything starts", async (flags, message) => {
  expect(await runTrimtab(["local", "--dir", stack.dir, ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test("the controls need the token, and refuse a misspelt fault", async () => {
  const url = `${stack.env.control}/faults`;
  expect((await stack.api("PATCH", url, {}, { token: null })).status).toBe(401);
  expect((await stack.api("PATCH", url, { duplicate: 1 })).body.error).toContain("duplicate");
});

test("a killed host is replaced at the same address", async () => {
  const { api } = stack.env;
  await stack.killHost();
  expect((await stack.api("GET", `${api}/v1/health`)).status).toBe(200);
});

test("a second host serves beside the first", async () => {
  const { api, pid } = await stack.secondHost();
  expect(pid).not.toBe(stack.env.hostPid);
  expect((await stack.api("GET", `${api}/v1/status`)).status).toBe(200);
  await stack.secondHost(false);
});

test("rows, messages, resources, tokens and ports outlast a stop and start", async () => {
  const before = stack.env;
  const group = `/subscriptions/${before.subscriptionId}/resourceGroups/kept`;
  await table(before).createTable();
  await table(before).createEntity({ partitionKey: "p", rowKey: "r", text: "kept" });
  await stack.bus.send(replyQueue, { body: "kept" });
  await stack.arm.put(group, { location: "westeurope" });
  await stack.restart();
  expect(portsOf(stack.env)).toEqual(portsOf(before));
  expect(await table(stack.env).getEntity("p", "r")).toMatchObject({ text: "kept" });
  expect(await stack.bus.receive(replyQueue)).toMatchObject([{ body: "kept" }]);
  expect(await stack.arm.get(group)).toMatchObject({ name: "kept" });
  expect((await stack.api("GET", "/v1/status", undefined, { token: before.token })).status).toBe(200);
});

test("when the launcher is killed its children end, and the next start has what they stored", async () => {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-killed-"));
  const ambient = { TRIMTAB_READ_ONLY: "true", TRIMTAB_CLIENT_ID: "from-the-shell", AZURE_CLIENT_ID: "from-the-shell" };
  let running = await launch(dir, [], { env: ambient });
  try {
    const env = readEnv(dir);
    const overview = await stack.api("GET", `${env.api}/v1/status`, undefined, { token: env.token });
    expect(overview.body.readOnly).toBe(true);
    if (process.platform === "linux")
      expect(readFileSync(`/proc/${env.hostPid}/environ`, "utf8")).not.toContain("from-the-shell");
    await table(env).createTable();
    await table(env).createEntity({ partitionKey: "p", rowKey: "r" });
    running.child.kill("SIGKILL");
    for (const port of portsOf(env)) await until(async () => !(await isServed(port)));

    running = await launch(dir);
    expect(await table(readEnv(dir)).getEntity("p", "r")).toMatchObject({ rowKey: "r" });
    running.child.kill("SIGINT");
    expect((await running.done).code).toBe(0);
    expect(existsSync(join(dir, "env.json"))).toBe(false);
  } finally {
    running.child.kill();
    await running.done;
    rmSync(dir, { recursive: true });
  }
});

test("SIGTERM ends the stack although its host is frozen, and a request to each server is left open", async () => {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-frozen-"));
  const running = await launch(dir);
  const env = readEnv(dir);
  const sockets = portsOf(env).map((port) => connect(port, "127.0.0.1").on("error", () => undefined));
  try {
    await Promise.all(sockets.map((socket) => once(socket, "connect")));
    if (process.platform !== "win32") process.kill(env.hostPid, "SIGSTOP");
    running.child.kill("SIGTERM");
    expect((await running.done).code).toBe(0);
    for (const port of portsOf(env)) expect(await isServed(port)).toBe(false);
  } finally {
    for (const socket of sockets) socket.destroy();
    running.child.kill("SIGKILL");
    rmSync(dir, { recursive: true });
  }
});

test("the flags for policies reach the simulator", async () => {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-stack-"));
  const { child, done } = await launch(dir, ["--sweep", "off", "--landing-zone", "--require-tag", "team"]);
  const settings = await armClient(readEnv(dir)).settings({});
  child.kill();
  await done;
  rmSync(dir, { recursive: true });
  expect(settings).toMatchObject({ landingZone: true, requiredTags: ["team"] });
});
