import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { postdown, postprovision, preprovision } from "../../../infra/azure/hooks/hooks.ts";
import { providers } from "../../../infra/azure/hooks/providers.ts";
import { run as runProgram } from "../../../infra/azure/hooks/run-hook.ts";
import { eventsPatienceMs } from "../../../infra/azure/hooks/topics.ts";
import { type FakeAz, fakeAz, Interrupted, isWrite, rolesOf } from "../../support/fake-az.ts";
import { root } from "../../support/launcher.ts";

const shop = "/subscriptions/sub-a/resourceGroups/shop";
const far = "/subscriptions/sub-b/resourceGroups/Réseau(1)";
const legacyName = "trimtab-abcdefghijklm";

function azure(options = {}) {
  const az = fakeAz(options);
  az.groups.push(shop, far);
  return az;
}

/** An azd environment, with what azd itself does between the hooks. */
function environment(az: FakeAz, name = "prod", chosen = {}) {
  const ownGroup = `/subscriptions/sub-a/resourceGroups/trimtab-${name}`;
  const values = {
    AZURE_ENV_NAME: name,
    AZURE_SUBSCRIPTION_ID: "sub-a",
    AZURE_LOCATION: "westeurope",
    TRIMTAB_RESOURCE_GROUPS: `shop, ${far}`,
    ...chosen,
  };
  const outputs = {
    TRIMTAB_IDENTITY_ID: `${ownGroup}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/id`,
    TRIMTAB_PRINCIPAL_ID: name,
    TRIMTAB_EVENTS_QUEUE_ID: `${ownGroup}/queues/trimtab-events`,
  };
  const said = [];
  const run = (hook, nodeVersion = "20.0.0") =>
    hook({
      env: { ...values },
      nodeVersion,
      clock: { now: () => az.now, sleep: async (ms) => (az.now += ms) },
      run: (...command) => az.run(values, ...command),
      say: (line) => said.push(line),
    });
  const scopes = () =>
    values.TRIMTAB_RESOURCE_GROUPS.split(/, */).map((entry) =>
      entry.replace(/^(?!\/)/, "/subscriptions/sub-a/resourceGroups/"),
    );

  function provision() {
    for (const id of [outputs.TRIMTAB_IDENTITY_ID, name]) az.identities[id] ??= az.now;
    Object.assign(values, outputs, { TRIMTAB_GRANTED_SCOPES: scopes().join() });
  }

  return {
    values,
    run,
    warnings: () => said.filter((line) => line.startsWith("WARNING")).join("\n"),
    /** The groups whose events reach this environment's queue. */
    hears: () =>
      az
        .topics()
        .flatMap(({ id, queueId }) => (queueId === outputs.TRIMTAB_EVENTS_QUEUE_ID ? id.split("/providers")[0] : [])),

    async up() {
      await run(preprovision);
      for (const namespace of providers.app) expect(az.stateOf("sub-a", namespace)).toBe("Registered");
      provision();
      await run(postprovision);
    },

    async down() {
      for (const output of [...Object.keys(outputs), "TRIMTAB_GRANTED_SCOPES"]) delete values[output];
      await run(postdown);
    },

    /** As the first release left it, with the roles and the topics in one stack. */
    upWithFirstRelease() {
      provision();
      values.TRIMTAB_API_CLIENT_ID = "made-earlier";
      const ids = scopes().flatMap((scope) => {
        az.registered[`${scope.split("/")[2]}/Microsoft.EventGrid`] = -Infinity;
        const roles = rolesOf(scope, name);
        for (const id of roles) az.resources[id] = { id };
        const topic = az.putTopic(scope, legacyName, outputs.TRIMTAB_IDENTITY_ID, {
          queueId: outputs.TRIMTAB_EVENTS_QUEUE_ID,
        });
        return [...roles, topic.id, `${topic.id}/eventSubscriptions/trimtab`];
      });
      az.stacks.push({ name: `trimtab-${name}`, subscription: "sub-a", resources: ids.map((id) => ({ id })) });
    },
  };
}

const roles = (az: FakeAz) =>
  Object.keys(az.resources)
    .filter((id) => id.includes("Microsoft.Authorization"))
    .sort();
const granted = (name, ...groups) => groups.flatMap((group) => rolesOf(group, name)).sort();
const writes = (az: FakeAz) => az.calls.filter(({ command }) => isWrite(command));

function expectDeployed(az: FakeAz, prod) {
  const id = prod.values.TRIMTAB_API_CLIENT_ID;
  expect(az.apps).toMatchObject([
    {
      appId: id,
      tenant: "tenant-1",
      displayName: "trimtab-prod",
      identifierUris: [`api://${id}`],
      api: { requestedAccessTokenVersion: 2, preAuthorizedApplications: { length: 2 } },
      principalAt: expect.any(Number),
    },
  ]);
  for (const subscription of ["sub-a", "sub-b"]) {
    for (const name of ["Network", "Compute", "KeyVault", "ManagedIdentity", "EventGrid"]) {
      expect(az.stateOf(subscription, `Microsoft.${name}`)).toBe("Registered");
    }
  }
  expect(roles(az)).toEqual(granted("prod", shop, far));
  expect(prod.hears().sort()).toEqual([shop, far]);
}

/** Runs `step` once for each point at which it can be interrupted, then again in full, and then `check`. */
async function atEveryInterruption(prepare, step, check) {
  for (let after = 1; ; after++) {
    const az = azure({ lagMs: 0 });
    const prod = await prepare(az);
    az.now += 60_000;
    az.interruptAfter = after;
    const wasInterrupted = await step(prod).then(
      () => false,
      (error) => error instanceof Interrupted || Promise.reject(error),
    );
    az.interruptAfter = Infinity;
    await step(prod);
    check(az, prod);
    if (!wasInterrupted) return expect(after).toBeGreaterThan(1);
  }
}

describe("azd up", () => {
  test.each([1, 2, 3, 4, 5, 6, 7, 8])(
    "works twice, and azd down leaves nothing, on a slow and failing Azure (seed %d)",
    async (seed) => {
      const az = azure({ seed, failureRate: 0.2 });
      const prod = environment(az);
      for (const _ of [1, 2]) {
        await prod.up();
        expectDeployed(az, prod);
      }
      expect(prod.warnings()).toBe("");
      for (const _ of [1, 2]) await prod.down();
      expect([az.resources, az.stacks]).toEqual([{}, []]);
    },
  );

  test("can be interrupted anywhere", () => atEveryInterruption(environment, (prod) => prod.up(), expectDeployed));

  test("passes tags and the right to make masters", async () => {
    const az = azure();
    await environment(az, "prod", { TRIMTAB_TAGS: "cost centre=R&D 100%, a=b=@c", TRIMTAB_MASTERS: "True" }).up();
    expect(az.topics()[0].tags).toEqual({ "cost centre": "R&D 100%", a: "b=@c" });
    expect(az.stacks[0].tags).toEqual(["cost centre=R&D 100%", "a=b=@c"]);
    expect(roles(az)).toEqual(expect.arrayContaining(rolesOf(far, "prod", true)));
  });

  test("takes away the roles and topics that are no longer wanted", async () => {
    const az = azure();
    const prod = environment(az);
    await prod.up();
    prod.values.TRIMTAB_RESOURCE_GROUPS = "shop";
    await prod.up();
    expect([roles(az), prod.hears()]).toEqual([granted("prod", shop), [shop]]);
    prod.values.TRIMTAB_EVENTS = "false";
    await prod.up();
    expect(az.topics()).toEqual([]);
  });

  test("leaves Entra alone, whatever the default tenant, when it is given a registration", async () => {
    const az = Object.assign(azure(), { defaultSubscription: "sub-elsewhere" });
    await environment(az, "prod", { TRIMTAB_API_CLIENT_ID: "mine" }).up();
    expect([az.apps, roles(az)]).toEqual([[], granted("prod", shop, far)]);
  });

  // biome-ignore format: a table
  test.each([
    ["an old az", { version: "2.9.1" }, {}, /az 2.9.1.*az upgrade/],
    ["another default tenant", { defaultSubscription: "sub-elsewhere" }, {}, /tenant-2.*az account set --subscription sub-a/],
    ["a subscription that az does not know", {}, { AZURE_SUBSCRIPTION_ID: "sub-c" }, /sub-c. Run az login/],
    ["no subscription", {}, { AZURE_SUBSCRIPTION_ID: "" }, /AZURE_SUBSCRIPTION_ID is not set/],
    ["a group in another tenant", {}, { TRIMTAB_RESOURCE_GROUPS: "/subscriptions/sub-elsewhere/resourceGroups/a" }, /another tenant/],
    ["a group that does not exist", {}, { TRIMTAB_RESOURCE_GROUPS: "shpo" }, /shpo does not exist/],
    ["an id that Git Bash rewrote", {}, { TRIMTAB_RESOURCE_GROUPS: `C:/Program Files/Git${shop}` }, /MSYS_NO_PATHCONV/],
    ["a quote", {}, { TRIMTAB_ADMISSION_TOKENS: 'se"cret' }, /^TRIMTAB_ADMISSION_TOKENS goes into JSON(?!.*cret)/],
    ["a line break", {}, { TRIMTAB_KUBECONFIG: "a\nb" }, /TRIMTAB_KUBECONFIG goes into JSON/],
    ["a tag with no value", {}, { TRIMTAB_TAGS: "team" }, /TRIMTAB_TAGS has "team"/],
    ["a repeated tag", {}, { TRIMTAB_TAGS: "a=1,A=2" }, /repeats a name/],
    ["a misspelt switch", {}, { TRIMTAB_MASTERS: "yes" }, /TRIMTAB_MASTERS must be true or false/],
    ["a count that is no number", {}, { TRIMTAB_ALWAYS_READY_RECONCILE: "true" }, /whole number/],
    ["a window that alerts lack", {}, { TRIMTAB_SWEEP_ALERT_MINUTES: "20" }, /must be one of 15, 30/],
  ])("stops before it changes anything, given %s", async (_what, state, chosen, message) => {
    const az = Object.assign(azure(), state);
    await expect(environment(az, "prod", chosen).up()).rejects.toThrow(message);
    expect(writes(az)).toEqual([]);
  });

  test("compares versions as numbers, and accepts a value that is escaped for JSON", async () => {
    const prod = environment(Object.assign(azure(), { version: "2.100.0" }), "prod", {
      TRIMTAB_KUBECONFIG: '{\\"a\\":1}',
    });
    await expect(prod.run(preprovision, "18.20.8")).rejects.toThrow("Install Node 20");
    await expect(prod.run(preprovision, "100.0.0")).resolves.toBeUndefined();
  });

  test("says at once who may register applications", async () => {
    const az = azure();
    az.refuses = (command) => command === "rest" && "Forbidden: Insufficient privileges to complete the operation.";
    await expect(environment(az).up()).rejects.toThrow("Application Developer");
    expect(az.calls.filter(({ command }) => command === "rest")).toHaveLength(1);
  });

  test("gives up on an Entra that does not replicate, and goes on with the same registration later", async () => {
    const az = azure();
    const prod = environment(az);
    az.refuses = (command) => command === "ad sp create" && "The appId does not reference a valid application object.";
    await expect(prod.up()).rejects.toThrow(/Could not create the service principal.*valid application/);
    az.refuses = () => false;
    await prod.up();
    expectDeployed(az, prod);
  });

  test("stops for a provider that it may not register only if that one is needed", async () => {
    const az = azure();
    az.refuses = (command, { namespace }) =>
      command === "provider register" && namespace === "Microsoft.Compute" && "(AuthorizationFailed) No.";
    const prod = environment(az);
    await prod.up();
    const remedy = "az provider register --namespace Microsoft.Compute --subscription sub-a";
    expect(prod.warnings()).toContain(remedy);
    prod.values.TRIMTAB_MASTERS = "true";
    await expect(prod.up()).rejects.toThrow(remedy);
  });
});

describe("resource events", () => {
  test("that keep failing are retried for minutes, then warned of, and stop nothing else", async () => {
    const az = azure();
    const prod = environment(az);
    const attempts = [];
    az.refuses = (command, flags) =>
      command === "deployment group create" && flags.subscription === "sub-a" && attempts.push(az.now) && "(Busy) No.";
    await prod.up();
    expect((attempts.at(-1) - attempts[0]) / eventsPatienceMs).toBeCloseTo(1, 0);
    expect(prod.warnings()).toMatch(/events of .*shop.*Busy.*azd hooks run postprovision/s);
    expect([roles(az), prod.hears()]).toEqual([granted("prod", shop, far), [far]]);
  });

  test("leave a topic of the user's own as it is", async () => {
    const az = azure();
    const theirs = structuredClone(az.putTopic(shop, "audit"));
    const prod = environment(az);
    await prod.up();
    expect(prod.warnings()).toContain("has the Event Grid topic audit");
    await prod.down();
    expect(az.topics()).toEqual([theirs]);
  });

  test("stay with the first of two environments, and the second is told", async () => {
    const az = azure();
    const [prod, second] = [environment(az), environment(az, "prod2")];
    await prod.up();
    await second.up();
    expect(second.warnings()).toContain("resourcegroups/trimtab-prod/");
    await second.down();
    expect([roles(az), prod.hears()]).toEqual([granted("prod", shop, far), [shop, far]]);
    await prod.down();
    await second.up();
    expect(second.hears()).toEqual([shop, far]);
  });
});

describe("an environment of the first release", () => {
  function deployed(az, name = "prod") {
    const made = environment(az, name);
    made.upWithFirstRelease();
    return made;
  }

  test("keeps its registration and its topics, and loses the roles in a group that was dropped meanwhile", () =>
    atEveryInterruption(
      deployed,
      (prod) => {
        prod.values.TRIMTAB_RESOURCE_GROUPS = "shop";
        return prod.up();
      },
      (az, prod) => {
        expect([az.apps, roles(az), prod.hears()]).toEqual([[], granted("prod", shop), [shop]]);
        expect(az.topics().map(({ name }) => name)).toEqual([legacyName]);
      },
    ));

  test("finishes a registration that was left half made", async () => {
    const az = azure();
    const { api } = JSON.parse(readFileSync(join(root, "infra/azure/hooks/app-registration.json"), "utf8"));
    az.apps.push({ appId: "half-made", tenant: "tenant-1", api, at: az.now });
    const prod = environment(az, "prod", { TRIMTAB_API_PENDING_ID: "half-made" });
    await prod.up();
    expectDeployed(az, prod);
  });

  test.each([true, false])("leaves the topics that another has taken from it (upgraded first: %s)", (upgrades) => {
    let taker: ReturnType<typeof environment>;
    return atEveryInterruption(
      async (az) => {
        const prod = deployed(az);
        taker = deployed(az, "taker");
        if (upgrades) await prod.up();
        return prod;
      },
      (prod) => prod.down(),
      (az) => expect([roles(az), taker.hears()]).toEqual([granted("taker", shop, far), [shop, far]]),
    );
  });

  test("is removed whole by azd down", async () => {
    const az = azure();
    await deployed(az).down();
    expect([az.resources, az.stacks]).toEqual([{}, []]);
  });
});

describe("as azd runs them", () => {
  const read = (path) => parse(readFileSync(join(root, path), "utf8"));
  const { hooks } = read("azure.yaml");

  test("they install the cross-spawn that is tested here", () => {
    const { dependencies } = read(join(dirname(hooks.preprovision.run), "package.json"));
    expect(dependencies["cross-spawn"]).toBe(read("package.json").devDependencies["cross-spawn"]);
  });

  test("a program finds its files beside it, and they are removed afterwards", () => {
    const script = "console.log(JSON.stringify([process.cwd(), fs.readFileSync('value-0', 'utf8')]))";
    const [folder, content] = JSON.parse(runProgram(process.execPath, ["-e", script], { "value-0": "é & %" }).stdout);
    expect([existsSync(folder), content]).toEqual([false, "é & %"]);
  });

  // PATH holds nothing else, so a real az is never found.
  test.each([
    ["preprovision", undefined, "Could not run az"],
    ["postprovision", "2.60.0", "Run az upgrade"],
    ["postdown", "2.61.0", "AZURE_ENV_NAME is not set"],
  ])("%s with az %s exits with 1 and one line", (name, version, message) => {
    const PATH = mkdtempSync(join(tmpdir(), "trimtab hooks "));
    if (version) writeFileSync(join(PATH, "az"), `#!/bin/sh\necho '{"azure-cli": "${version}"}'\n`, { mode: 0o755 });
    const { status, stderr } = spawnSync(process.execPath, [join(root, hooks[name].run)], {
      env: { PATH },
      encoding: "utf8",
    });
    rmSync(PATH, { recursive: true });
    expect([status, stderr.trim().split("\n")]).toEqual([1, [expect.stringContaining(message)]]);
  });
});
