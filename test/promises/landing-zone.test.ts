// A first deployment in a subscription that has Microsoft's landing-zone policies.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { groupId } from "../support/arm.ts";
import { aPool } from "../support/masters.ts";
import { balancer, cluster, conditionOf, ids, masterPool, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const tags = { team: "shop" };
const example = (name) => parse(readFileSync(new URL(`../../examples/${name}.yaml`, import.meta.url), "utf8"));
const withPlugin = (networkPlugin, spec = {}) =>
  aPool({ master: { count: 1 }, config: { networkPlugin } }, { resourceGroup: "masters", tags, ...spec });
const mastersIn = (azure) =>
  azure.all().filter(({ id }) => id.toLowerCase().startsWith(`${groupId("masters")}/`.toLowerCase()));
const vaultOf = (azure) => azure.ofType("vaults")[0];
const secretsOf = (azure) => azure.world.get(vaultOf(azure).id).hidden.secrets;

/** The security group is the user's own, so tagging it is up to them. */
async function assign({ azure }) {
  await azure.edit(ids.securityGroup, (group) => Object.assign(group, { tags }));
  Object.assign(azure.settings, { landingZone: true, requiredTags: ["team"] });
}

async function refusalOf(world, manifest) {
  return conditionOf(await world.reaches(manifest, { status: "False", reason: "AzureRefused" }), "Ready").message;
}

test(
  "the documented examples pass",
  story(async (world) => {
    await assign(world);
    const requests = world.azure.record();
    await world.establish(...["cluster", "web", "orders", "edge", "masters"].map(example));
    expect(requests().filter(({ status }) => status === 403)).toEqual([]);
  }),
);

describe("a denial names the policy in the status", () => {
  test.each([
    [
      "a MasterPool without the tag",
      [masterPool()],
      /"Require a tag on resources" \(assignment Require-Tag-team, Require the tag team/,
    ],
    ["a MasterPool with kubenet", [withPlugin("kubenet")], /disable IP forwarding" \(assignment Deny-IP-forwarding\)/],
    [
      "a MasterPool without purge protection",
      [masterPool({}, { tags, purgeProtection: false })],
      /Enforce-GR-KeyVault/,
    ],
    ["a LoadBalancer", [balancer()], /Require-Tag-team/],
    ["a Service on port 22", [cluster({ tags }), service("git", {}, { ports: [22] })], /Deny-MgmtPorts-Internet/],
  ])(
    "of %s",
    story(async (world, _, manifests, policy) => {
      await assign(world);
      await world.apply(...manifests);
      expect(await refusalOf(world, manifests.at(-1))).toMatch(policy);
    }),
  );

  test(
    "of a Service whose Cluster lacks the tag, and then of the Cluster that drops it",
    story(async (world) => {
      await assign(world);
      await world.apply(cluster(), service("web"));
      expect(await refusalOf(world, service("web"))).toMatch(/Require-Tag-team/);
      await world.establish(cluster({ tags }), service("web"));
      await world.apply(cluster());
      expect(await refusalOf(world, cluster())).toMatch(/Require-Tag-team/);
    }),
  );
});

test(
  "a pool's tags are on all that it makes, and follow its edits",
  story(async (world) => {
    const many = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`t${index}`, ""]));
    const tagged = () => mastersIn(world.azure).filter(({ location }) => location);
    await world.establish(masterPool({ customVMTags: { TEAM: "own" } }, { tags: { ...tags, ...many } }));
    expect(tagged().filter((one) => !("t19" in one.tags))).toEqual([]);
    expect(world.azure.ofType("virtualMachines")[0].tags).toMatchObject({ team: "own" });
    expect(secretsOf(world.azure)[0].tags).toMatchObject(tags);
    await world.establish(masterPool({}, { tags: { team: "other" } }));
    // Azure makes the OS disk, with the tags that its VM has at that time.
    const stale = tagged().filter((one) => "t19" in one.tags || !Object.values(one.tags).includes("other"));
    expect(stale.map(({ name }) => name)).toEqual([expect.stringMatching(/osDisk/)]);
  }),
);

test(
  "a pool with purge protection is deleted with its data, and made again under the same name",
  story(async (world) => {
    await assign(world);
    const pool = masterPool({}, { tags });
    await world.establish(pool);
    expect(vaultOf(world.azure).properties.enablePurgeProtection).toBe(true);
    await world.delete(pool);
    await world.gone(pool);
    expect(mastersIn(world.azure)).toEqual([]);
    await world.establish(pool);
  }),
);

test(
  "once the secret has expired, a lost master is made again and a kubeconfig is issued",
  story(async (world) => {
    const pool = masterPool();
    await world.establish(pool);
    secretsOf(world.azure)[0].attributes.exp = Date.now() / 1000 - 86_400;
    const [{ id, properties }] = world.azure.ofType("virtualMachines");
    await world.azure.delete(id);
    await world.eventually(() => expect(world.azure.get(id).properties.vmId).not.toBe(properties.vmId));
    await world.ready(pool);
    expect(await world.post(pool, "kubeconfig")).toHaveProperty("kubeconfig");
  }),
);

test(
  "a vault that Trimtab may not recover is reported with the command that recovers it",
  story(async (world) => {
    const pool = masterPool();
    await world.establish(pool);
    world.azure.settings.recoveryNeedsSubscription = true;
    const { id, name, location, tags, properties } = vaultOf(world.azure);
    await world.azure.delete(id);
    expect(await refusalOf(world, pool)).toContain(
      `az keyvault recover --name ${name} --location westeurope --subscription `,
    );
    await world.azure.put(id, { location, tags, properties: { ...properties, createMode: "recover" } });
    await world.ready(pool);
  }),
);

test(
  "a master whose extension has failed is not written to, goes on serving, and lets the pool grow",
  story(async (world) => {
    await world.establish(masterPool());
    const [{ id, location }] = world.azure.ofType("virtualMachines");
    const writes = world.azure.recordWrites();
    const properties = { publisher: "Microsoft.Azure.Monitor", type: "AzureMonitorLinuxAgent" };
    await world.azure.putFailing(`${id}/extensions/Monitor`, { location, properties }, "exit code 52");
    expect(world.azure.get(id).properties.provisioningState).toBe("Failed");
    await pass(11 * minute);
    expect(writes()).toEqual([]);
    await world.establish(masterPool({ count: 3 }));
    const [first] = (await world.get(masterPool())).status.masters;
    expect(first).toMatchObject({ stage: "Ready", extensionFailure: expect.stringMatching(/Monitor.*exit code 52/) });
  }),
);
