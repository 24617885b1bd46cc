import { type BalancerSite, balancerSite, conditionOf } from "../../support/balancer-site.ts";
import { aRule } from "../../support/load-balancers.ts";
import { principals, startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;
let site: BalancerSite;

beforeAll(async () => {
  stack = await startTestStack({ masters: false, settings: { TRIMTAB_SLOW_AFTER_SECONDS: "2" } });
});
afterAll(() => stack?.stop());
beforeEach(async () => {
  await stack.arm.settings({ operationMs: 5, events: true });
  site = await balancerSite(stack);
  await site.ready();
  await stack.idle();
  await stack.arm.clearRequests();
});
afterEach(async () => {
  await stack.arm.clearFaults();
  await stack.api("DELETE", `${site.path}?orphan=true`);
});

const https = { loadBalancingRules: [aRule("https", 443)] };
const restored = () => stack.until(async () => (await site.names()).includes("http"));
const suspend = (path, rest = {}) => stack.api("POST", `${path}/suspend`, { reason: "incident", ...rest });
const setIdleTimeout = (idleTimeoutInMinutes) =>
  site.edit((live) => Object.assign(live.loadBalancingRules[0].properties, { idleTimeoutInMinutes }));

async function run(...args) {
  const { code, stdout, stderr } = await stack.cli(args);
  if (code !== 0) throw new Error(`trimtab ${args.join(" ")} ended with ${code}: ${stderr}`);
  return stdout;
}

describe("noticing", () => {
  test("an event wakes the scope, and the history says what changed, by whom, and what Trimtab did", async () => {
    await setIdleTimeout(30);
    const [entry] = await stack.until(async () => (await site.history()).length > 0 && site.history());
    expect(entry).toMatchObject({
      action: "repaired",
      at: expect.any(String),
      who: expect.stringMatching(new RegExp(`${principals.stranger}|stranger`)),
      changes: [
        { id: `${site.id}/loadBalancingRules/http`, fields: [{ path: "idleTimeoutInMinutes", from: 30, to: 4 }] },
      ],
    });
    const described = await run("describe", "loadbalancer", site.name);
    for (const text of ["repaired", "idleTimeoutInMinutes", entry.who]) expect(described).toContain(text);
    expect(await site.writes()).toHaveLength(1);
  });

  test("Trimtab's own write wakes nothing", async () => {
    await site.ready(https);
    await stack.idle();
    expect((await site.requests()).map(({ method }) => method)).toEqual(["GET", "PUT", "GET"]);
  });

  test("without events the sweep finds a vanished load balancer, and wakes only that scope", async () => {
    await stack.arm.settings({ events: false });
    const neighbour = await balancerSite(stack);
    await neighbour.ready();
    await stack.arm.delete(site.id);
    const report = JSON.parse(await run("drift", "-o", "json"));
    expect(report).toMatchObject({
      woken: [expect.stringContaining(site.name)],
      drifted: [{ name: site.name, repaired: true }],
    });
    expect(await site.names()).toEqual(["http"]);
  });

  test("a Failed load balancer is written again though nothing differs", async () => {
    await site.fault({ type: "failOperation" }, { principal: principals.stranger, times: 1 });
    await expect(site.edit(() => {})).rejects.toThrow();
    await stack.sweep();
    expect([(await site.live()).provisioningState, (await site.writes()).length]).toEqual(["Succeeded", 1]);
  });

  test.each([
    ["fails", { type: "refuse", status: 403, code: "AuthorizationFailed" }],
    ["says that the group is missing", { type: "refuse", status: 404, code: "ResourceGroupNotFound" }],
    ["breaks off", { type: "partialList", keep: 0 }],
    ["leaves it out", { type: "omitFromList" }],
  ])("a list that %s is not taken to mean that it is gone", async (_, effect) => {
    const fault = await site.fault(effect, {
      method: "GET",
      pathPattern: `/${site.name}/providers/.*/loadBalancers(\\?|$)`,
    });
    const { drifted } = await stack.sweep();
    expect(await fault.hits()).toBeGreaterThan(0);
    expect([drifted, await site.writes(), await site.history()]).toEqual([[], [], []]);
    expect(conditionOf(await stack.get(site.path), "Ready").status).toBe("True");
  });

  test("a slow operation is named in the status, and still followed", async () => {
    const held = await site.fault({ type: "holdOperation" });
    await stack.apply(site.manifest(https));
    await site.reaches("Ready", { status: "Unknown", reason: "TakingLong" });
    await held.clear();
    await stack.waitReady(site.path);
    expect(await site.writes()).toHaveLength(1);
  });

  test("someone else's operation is waited out, not overtaken", async () => {
    const held = await site.fault({ type: "holdOperation" }, { principal: principals.stranger });
    const theirs = setIdleTimeout(30);
    await held.hit();
    await stack.apply(site.manifest(https));
    await site.reaches("Ready", { status: "Unknown", message: expect.stringContaining("Updating") });
    expect(await site.writes()).toEqual([]);
    await held.clear();
    await theirs;
    await stack.waitReady(site.path);
  });
});

describe("holding back", () => {
  test("report records drift once and does not repair it, until the policy is repair", async () => {
    await site.ready({}, { "trimtab/drift": "report" });
    await site.dropRules();
    const { status } = await site.reaches("Drifted", { status: "True", reason: "Reported" });
    expect(status.drift).toMatchObject([{ action: "create", id: `${site.id}/loadBalancingRules/http` }]);
    await stack.apply(site.manifest({}, { "trimtab/drift": "report" }));
    expect((await stack.cli(["drift"])).code).toBe(1);
    expect([await site.writes(), await site.history()]).toMatchObject([[], [{ action: "reported" }]]);
    await site.ready();
    await restored();
  });

  test("a suspension stops repairs and edits, names who asked, and is lifted only by resume", async () => {
    await run("suspend", "loadbalancer", site.name, "--reason", "incident 4711", "--for", "2h");
    await site.dropRules();
    const object = await site.reaches("Drifted", { status: "True", reason: "Suspended" });
    expect(conditionOf(object, "Suspended").message).toMatch(new RegExp(`${principals.operator}.*incident 4711`));
    expect(await site.stuck(https)).toMatchObject({ reason: "Suspended" });
    await stack.sweep();
    expect(await site.writes()).toEqual([]);
    await run("resume", "loadbalancer", site.name);
    await stack.waitReady(site.path);
    expect(await site.names()).toEqual(["https"]);
    expect((await site.history()).map(({ action }) => action)).toEqual(
      expect.arrayContaining(["suspended", "reported", "resumed"]),
    );
  });

  test("a suspension holds back a deletion", async () => {
    await suspend(site.path);
    await stack.api("DELETE", site.path);
    await site.reaches("Ready", { status: "False", reason: "Suspended" });
    expect(await site.writes()).toEqual([]);
    await stack.api("POST", `${site.path}/resume`);
    await stack.waitGone(site.path);
  });

  test("a suspension under which Azure was left alone expires by itself", async () => {
    await suspend(site.path, { seconds: 1 });
    await stack.apply(site.manifest(https));
    await stack.waitReady(site.path);
    expect(await site.names()).toEqual(["https"]);
  });

  test("one under which Azure was changed only reports, until resume", async () => {
    await stack.arm.settings({ events: false });
    await site.dropRules();
    await suspend(site.path, { seconds: 1 });
    await site.reaches("Suspended", { message: expect.stringContaining("trimtab resume") });
    await stack.apply(site.manifest());
    await stack.sweep();
    expect(await site.writes()).toEqual([]);
    await stack.api("POST", `${site.path}/resume`);
    await restored();
  });

  test("suspend --all stops every write, new objects' too", async () => {
    const newcomer = await balancerSite(stack);
    await run("suspend", "--all", "--reason", "outage");
    await site.dropRules();
    await site.reaches("Drifted", { reason: "Suspended" });
    expect(await newcomer.stuck()).toMatchObject({ reason: "Suspended" });
    expect([await site.writes(), await newcomer.writes()]).toEqual([[], []]);
    await run("resume", "--all");
    await restored();
    await stack.waitReady(newcomer.path);
  });

  test("another writer that keeps undoing the repair is left to win, until resume", async () => {
    for (let round = 0; round < 5; round++) {
      await site.dropRules();
      await restored();
      await stack.idle();
    }
    await site.dropRules();
    await site.reaches("Drifted", { status: "True", reason: "Contested" });
    await stack.sweep();
    expect([(await site.writes()).length, (await site.history())[0].action]).toEqual([5, "backed off"]);
    await stack.api("POST", `${site.path}/resume`);
    await restored();
  });

  async function repairsUntilBackOff() {
    let repairs = 0;
    for (; repairs < 10; repairs++) {
      await site.dropRules();
      await stack.sweep();
      if ((await site.names()).length === 0) break;
    }
    return repairs;
  }

  test("nor is there an endless fight while an edit is blocked", async () => {
    await site.stuck({ frontendIPConfigurations: [{ name: "fe", subnetId: site.subnetId, zones: ["1"] }] });
    expect(await repairsUntilBackOff()).toBe(5);
    await site.reaches("Ready", { status: "False", reason: "Immutable" });
  });

  test("nor while Azure refuses an edit", async () => {
    await site.fault({ type: "refuse", status: 400, code: "NotToday" }, { bodyPattern: "unwelcome" });
    await site.stuck({ loadBalancingRules: [aRule("unwelcome", 81)] });
    expect(await repairsUntilBackOff()).toBe(5);
  });

  test("a repair that does not remove the difference is given up", async () => {
    await site.fault({ type: "ignoreWrite" });
    await site.dropRules();
    await site.reaches("Drifted", { status: "True", reason: "RepairIneffective" });
    await stack.sweep();
    expect(await site.writes()).toHaveLength(5);
  });
});

describe("policies and revisions", () => {
  test("rollback returns to the spec before, or to one of the last ten", async () => {
    for (let port = 2; port <= 12; port++)
      await stack.apply(site.manifest({ loadBalancingRules: [aRule(`r${port}`, port)] }));
    const { revisions } = await stack.get(`${site.path}/history`);
    expect(revisions.map(({ generation }) => generation)).toEqual(expect.arrayContaining([3, 11]));
    await run("rollback", "loadbalancer", site.name);
    expect(await site.names()).toEqual(["r11"]);
    await run("rollback", "loadbalancer", site.name, "--to-generation", "5");
    expect(await site.names()).toEqual(["r5"]);
    expect((await stack.cli(["rollback", "loadbalancer", site.name, "--to-generation", "1"])).code).not.toBe(0);
  });

  test("the server refuses to delete what is protected, even by force", async () => {
    await site.ready({}, { "trimtab/deletion": "protect" });
    const { status, body } = await stack.api("DELETE", `${site.path}?force=true`);
    expect([status, body.error.message]).toEqual([409, expect.stringContaining("protect")]);
    expect((await stack.get(site.path)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("deleting an orphan leaves Azure as it is, and no longer ours", async () => {
    await site.ready({}, { "trimtab/deletion": "orphan" });
    await stack.api("DELETE", site.path);
    await stack.waitGone(site.path);
    expect(await site.stuck()).toMatchObject({ reason: "NotOwned" });
    expect(await site.writes()).toEqual([]);
  });
});

test("TRIMTAB_READ_ONLY stops all writes, and drift is still reported", async () => {
  await stack.restart({ settings: { TRIMTAB_READ_ONLY: "true" } });
  await site.dropRules();
  await stack.sweep();
  await site.reaches("Drifted", { status: "True", message: expect.stringContaining("TRIMTAB_READ_ONLY") });
  expect(await site.writes()).toEqual([]);
});
