import { execFile } from "node:child_process";
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { queues, settingNames } from "../../shared/model/settings.ts";
import { root } from "../support/launcher.ts";
import { tool, toolEnv } from "../support/tools.ts";

const run = promisify(execFile);
const infra = join(root, "infra", "azure");
const readJson = (...path) => JSON.parse(readFileSync(join(infra, ...path), "utf8"));

const built = {};
const triggers = [];

beforeAll(async () => {
  const compile = async (name) => {
    const flags = ["build", "--no-restore", "--stdout", join(infra, `${name}.bicep`)];
    const { stdout, stderr } = await run(tool("bicep"), flags, { env: toolEnv("bicep") });
    built[name] = { template: JSON.parse(stdout), text: stdout, warnings: stderr };
  };
  const registrations = [join(root, "test", "support", "registrations.cjs"), join(root, "dist", "app")];
  const [{ stdout }] = await Promise.all([run(process.execPath, registrations), compile("main"), compile("grants")]);
  triggers.push(...JSON.parse(stdout));
});

/** Every resource of a template and of its modules. */
const resourcesOf = (template) =>
  Object.values(template.resources).flatMap((resource) => [
    resource,
    ...(resource.properties?.template ? resourcesOf(resource.properties.template) : []),
  ]);
const ofType = (type, name = "main") => resourcesOf(built[name].template).filter((resource) => resource.type === type);
const moduleNamed = (name) =>
  ofType("Microsoft.Resources/deployments").find((module) => module.name === name).properties;
const deployedSettings = () =>
  Object.keys({
    ...readJson("main.parameters.json").parameters.settings.value,
    ...moduleNamed("app").parameters.settings.value,
  });

/** Bicep keeps what it loads from a file in variables of its own. */
const loaded = (template) =>
  Object.entries(template.variables).flatMap(([name, value]) => (name.startsWith("$fxv") ? [value] : []));

test.each(["main", "grants"])("%s.bicep builds with no warning", (name) => {
  expect(built[name].warnings).toBe("");
});

test("the deployed queues are those that the code uses, with sessions where a function expects them", () => {
  const [deployed] = loaded(moduleNamed("bus").template);
  expect(deployed.map(({ name }) => name).sort()).toEqual(Object.values(queues).sort());
  const listened = triggers.filter(({ queueName }) => queueName);
  expect(listened.map(({ queueName }) => queueName).sort()).toEqual([queues.events, queues.requests, queues.wakeUps]);
  for (const { queueName, isSessionsEnabled = false } of listened) {
    expect(deployed).toContainEqual(expect.objectContaining({ name: queueName, sessions: isSessionsEnabled }));
  }
  expect(ofType("Microsoft.ServiceBus/namespaces/queues")[0].properties.requiresSession).toMatch(/\.sessions\]$/);
  expect(built.main.template.outputs.TRIMTAB_EVENTS_QUEUE_ID.value).toContain(`/queues/${queues.events}'`);
});

test("results that nobody reads expire, and requests never do", () => {
  const [deployed] = loaded(moduleNamed("bus").template);
  const days = Object.fromEntries(deployed.map(({ name, ttlDays }) => [name, ttlDays]));
  expect(days).toMatchObject({ [queues.results]: 7, [queues.requests]: 0 });
});

test("the deployed settings are those that the code reads, but for the ones that go with a secret", () => {
  const withSecrets = /^(ServiceBus|TRIMTAB_(TABLES_CONNECTION|CLIENT_SECRET|TENANT_ID|AUTHORITY_HOST))$/;
  const forThePlatform = /^(AzureWebJobsStorage__|APPLICATIONINSIGHTS_|ServiceBus__c)/;
  const read = settingNames.filter((name) => !withSecrets.test(name) && !forThePlatform.test(name));
  expect(
    deployedSettings()
      .filter((name) => !forThePlatform.test(name))
      .sort(),
  ).toEqual(read.sort());
});

test("every setting that a trigger names is deployed", () => {
  const named = triggers.flatMap(({ connection, schedule = "" }) => [
    ...(connection
      ? ["fullyQualifiedNamespace", "credential", "clientId"].map((part) => `${connection}__${part}`)
      : []),
    ...(/^%(.+)%$/.exec(schedule)?.slice(1) ?? []),
  ]);
  expect(named).toContain("ServiceBus__fullyQualifiedNamespace");
  expect(deployedSettings()).toEqual(expect.arrayContaining(named));
});

test("no key is fetched, and none would work", () => {
  expect(built.main.text + built.grants.text).not.toMatch(/list\w*\(|AccountKey|SharedAccessKey/);
  expect(ofType("Microsoft.Storage/storageAccounts")[0].properties.allowSharedKeyAccess).toBe(false);
  expect(ofType("Microsoft.ServiceBus/namespaces")[0].properties.disableLocalAuth).toBe(true);
  expect(ofType("Microsoft.Insights/components")[0].properties.DisableLocalAuth).toBe(true);
});

test("no address belongs to one cloud", () => {
  const text = (built.main.text + built.grants.text).replace(/"\$schema": "[^"]+"/g, "");
  expect(text).not.toMatch(/windows\.net|azure\.com|azure\.net|microsoftonline|azurewebsites/);
});

test("azd down cannot reach a managed resource group", () => {
  const groups = ofType("Microsoft.Resources/deployments").map(({ resourceGroup }) => resourceGroup);
  expect([...new Set(groups)]).toEqual(ofType("Microsoft.Resources/resourceGroups").map(({ name }) => name));
  expect(ofType("Microsoft.Resources/resourceGroups", "grants")).toEqual([]);
});

test("the roles are those that the end-to-end tests are held to, and only the one with a condition assigns roles", () => {
  const rights = ofType("Microsoft.Resources/deployments", "grants")[0].properties.template;
  const roles = readdirSync(join(infra, "roles")).map((file) => readJson("roles", file));
  expect(new Set(loaded(rights))).toEqual(new Set(roles));
  expect(JSON.stringify(roles)).not.toContain("*");
  expect(
    roles.filter(({ actions }) => actions.some((action) => /^Microsoft\.Authorization\/.*(?<!\/read)$/i.test(action))),
  ).toEqual([readJson("roles", "assigner.json")]);
  expect(ofType("Microsoft.Authorization/roleAssignments", "grants")[0].properties.condition).toContain("'condition'");
  expect(built.grants.template.parameters.masters.defaultValue).toBe(false);
});

test("azd has a value for each parameter, and the manual explains each that a user sets", () => {
  const { parameters } = readJson("main.parameters.json");
  expect(Object.keys(parameters).sort()).toEqual(Object.keys(built.main.template.parameters).sort());
  const manual = ["deploying.md", "settings.md"].map((page) => readFileSync(join(root, "docs", page), "utf8")).join();
  expect(
    JSON.stringify(parameters)
      .match(/TRIMTAB_\w+/g)
      .filter((name) => !manual.includes(name)),
  ).toEqual([]);
});

describe("the hooks", () => {
  const dir = mkdtempSync(join(tmpdir(), "trimtab-hooks-"));
  const answers = { "cloud show": "https://graph.example/", "rest --method": "new-id", "stack sub": "trimtab-prod" };

  /** Runs a hook with an `az` and an `azd` that only record their arguments, and returns the calls. */
  async function hook(step, settings = {}) {
    const cases = Object.entries(answers).map(([words, answer]) => `"${words}") echo ${answer};;`);
    writeFileSync(join(dir, "calls"), "");
    for (const name of ["az", "azd"]) {
      writeFileSync(
        join(dir, name),
        `#!/bin/sh\necho "${name} $*" >>"${dir}/calls"\ncase "$1 $2" in ${cases.join(" ")} esac\n`,
      );
      chmodSync(join(dir, name), 0o755);
    }
    const outputs = Object.keys(built.main.template.outputs).map((name) => [name, "output"]);
    const fromAzd = {
      ...Object.fromEntries(outputs),
      AZURE_ENV_NAME: "prod",
      AZURE_SUBSCRIPTION_ID: "s",
      AZURE_LOCATION: "l",
    };
    await run("sh", [join(infra, "hooks.sh"), step], {
      env: { PATH: dir + delimiter + process.env.PATH, ...fromAzd, ...settings },
    });
    return readFileSync(join(dir, "calls"), "utf8");
  }

  afterAll(() => rmSync(dir, { recursive: true }));

  test("pass shellcheck", async () => {
    expect((await run(tool("shellcheck"), [join(infra, "hooks.sh")])).stdout).toBe("");
  });

  test("register the app once, even after a run that failed half way", async () => {
    expect(await hook("register")).toMatch(
      /POST --url https:\/\/graph.example\/v1.0\/applications .*set TRIMTAB_API_CLIENT_ID new-id/s,
    );
    expect(await hook("register", { TRIMTAB_API_PENDING_ID: "half-made" })).not.toContain("POST");
    expect(await hook("register", { TRIMTAB_API_CLIENT_ID: "given" })).toBe("");
  });

  test("give grants.bicep each of its parameters, from the outputs of main.bicep", async () => {
    const given = (await hook("grant")).match(/\w+(?==)/g);
    expect(given.sort()).toEqual(Object.keys(built.grants.template.parameters).sort());
  });

  test("revoke only this environment's stack, and never its resource groups", async () => {
    expect(await hook("revoke")).toMatch(/stack sub delete --name trimtab-prod .*--action-on-unmanage deleteResources/);
    expect(await hook("revoke", { AZURE_ENV_NAME: "pro" })).not.toContain("delete");
  });
});
