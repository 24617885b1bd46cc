// What the command says when Azure is not as Trimtab last saw it. The rest of these promises are in test/promises/.
import { clusterSite } from "../../support/cluster-site.ts";
import { masterSite } from "../../support/master-site.ts";
import { aService } from "../../support/services.ts";
import { principals, startTestStack, type TestStack } from "../../support/stack.ts";

let stack: TestStack;

beforeAll(async () => {
  stack = await startTestStack();
  // With no events and no timer, Trimtab learns of a change only if a command makes it look.
  await stack.arm.settings({ operationMs: 10, events: false });
});
afterEach(() => stack.arm.clearFaults());
afterAll(() => stack?.stop());

describe("wait has Azure checked first", () => {
  test("so it ends only once a deleted master is back", async () => {
    const pool = await masterSite(stack, "lost", { master: { count: 1 } });
    await pool.apply();
    await stack.idle();
    const [vm] = await pool.vms();
    await stack.arm.delete(vm.id);
    expect(await stack.cli(["wait", "masterpool", "lost"])).toMatchObject({ code: 0 });
    expect((await pool.vms()).map(({ name }) => name)).toEqual([vm.name]);
  });

  test("so it ends only once a Service's deleted security rule is back, for a viewer too", async () => {
    const site = await clusterSite(stack);
    const [address] = await site.serve(aService("web"));
    await stack.idle();
    await stack.arm.edit(site.securityGroupId, ({ properties }) => properties.securityRules.splice(0));
    const env = { TRIMTAB_TOKEN: stack.env.viewerToken };
    const outcome = await stack.cli(["wait", "service", "default/web", "--cluster", site.name], { env });
    expect(outcome).toMatchObject({ code: 0 });
    expect(await site.fate(address)).toBe("delivered");
  });
});

describe("join-command runs nothing on a master", () => {
  let pool: Awaited<ReturnType<typeof masterSite>>;
  beforeAll(async () => {
    pool = await masterSite(stack, "paused", { master: { count: 1 } });
    await pool.apply();
  });

  test.each([
    ["everything", ["--all"]],
    ["the pool", ["masterpool", "paused"]],
  ])("while %s is suspended", async (_, target) => {
    expect(await stack.cli(["suspend", ...target, "--reason", "incident"])).toMatchObject({ code: 0 });
    try {
      await stack.arm.clearRequests();
      const { code, stdout, stderr } = await stack.cli(["join-command", "paused"]);
      expect(await pool.writes()).toEqual([]);
      expect({ failed: code !== 0, stdout }).toEqual({ failed: true, stdout: "" });
      expect(stderr).toMatch(/suspended/i);
      expect((await stack.api("POST", `${pool.path}/join-command`, {})).status).toBe(409);
      expect(await stack.cli(["kubeconfig", "paused"])).toMatchObject({ code: 0 });
    } finally {
      await stack.cli(["resume", ...target]);
    }
    expect((await stack.cli(["join-command", "paused"])).stdout).toContain("kubeadm join");
  });
});

describe("when ARM answers 403 to every read of a resource", () => {
  let site: Awaited<ReturnType<typeof clusterSite>>;
  beforeAll(async () => {
    site = await clusterSite(stack);
    await site.serve(aService("web"));
  });

  async function loseSight() {
    await stack.sweep();
    // The doctor's own read of Trimtab's permissions still works, so only the failed comparison can tell it.
    const pathPattern = "/providers/Microsoft\\.(Network|Compute)/";
    const effect = { type: "refuse", status: 403, code: "AuthorizationFailed" } as const;
    await stack.arm.fault({ method: "GET", pathPattern, principal: principals.trimtab, effect });
    await stack.sweep();
  }

  test("get says that Azure is unreadable", async () => {
    await loseSight();
    const { stdout, stderr } = await stack.cli(["get", "service", "default/web", "--cluster", site.name]);
    expect(stdout).toMatch(/web +Unknown +AzureUnreadable/);
    expect(stderr).toMatch(/the last sweep could not compare \d+ objects? with Azure/);
  });

  test("doctor fails a check, and passes again after a sweep that works", async () => {
    await loseSight();
    const { code, stdout } = await stack.cli(["doctor", "-o", "json"]);
    expect(JSON.parse(stdout).checks.find(({ name }) => name === "sweep")).toMatchObject({
      status: "failed",
      message: expect.stringContaining("AuthorizationFailed"),
      mend: expect.stringContaining("roles"),
    });
    expect(code).toBe(1);
    await stack.arm.clearFaults();
    await stack.sweep();
    expect(await stack.cli(["doctor"])).toMatchObject({ code: 0 });
  });
});
