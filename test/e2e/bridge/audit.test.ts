import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runTrimtab } from "../../support/launcher.ts";
import {
  annotation,
  kubeNode,
  layOut,
  providerCases,
  putPublicIp,
  securityRule,
  stemOf,
} from "../../support/live-cluster.ts";
import { startArm } from "../../support/simulator.ts";

// Nothing of Trimtab runs here but the command: there is only ARM.
let azure: Awaited<ReturnType<typeof startArm>>;
const dir = mkdtempSync(join(tmpdir(), "trimtab-audit-"));

beforeAll(async () => {
  azure = await startArm();
  await azure.arm.settings({ operationMs: 0 });
  writeFileSync(join(dir, "env.json"), JSON.stringify(azure.env));
});

afterAll(async () => {
  await azure.stop();
  rmSync(dir, { recursive: true });
});

const run = (items, flags = []) =>
  runTrimtab(["audit", "--local", dir, "-f", "-", ...flags], {
    stdin: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  });

async function audit({ cluster, services, nodes }) {
  const { code, stdout, stderr } = await run([cluster, ...services, ...nodes], ["-o", "json"]);
  expect(stderr).toBe("");
  return { code, ...JSON.parse(stdout) };
}

const named = (site, name) => site.services.find(({ metadata }) => metadata.name === name);
const addressOf = (service) => service.status.loadBalancer.ingress[0].ip;
const brief = ({ findings }) => findings.map(({ code, resource }) => `${code} ${resource.split("/").at(-1)}`).sort();

test.each([
  ["current", "nic"],
  ["in-tree", "ip"],
])(
  "finds nothing in 40 Services as the %s provider leaves them, in a pool by %s, and only reads",
  async (profile, members) => {
    const site = await layOut(azure.arm, `clean-${profile}`, profile, providerCases(profile, 40), { members });
    await azure.arm.clearRequests();
    expect(await audit(site)).toMatchObject({
      findings: [],
      code: 0,
      profile,
      services: 40,
      matches: { [profile]: 40 },
    });
    const requests = await azure.arm.requests();
    expect(requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(requests.length).toBeLessThan(10);

    const other = profile === "current" ? "in-tree" : "current";
    const mistaken = await audit({
      ...site,
      cluster: { ...site.cluster, spec: { ...site.cluster.spec, profile: other } },
    });
    expect(mistaken.findings).toMatchObject([
      { code: "ProfileMismatch", remedy: `set spec.profile to ${profile}`, blocksMove: true },
    ]);
  },
);

test("takes no harmless difference for a fault", async () => {
  const { arm } = azure;
  const site = await layOut(arm, "harmless", "current", providerCases("current", 6));
  const restricted = addressOf(named(site, "restricted"));
  const elsewhere = { "k8s-azure-service": "default/gone", "k8s-azure-cluster-name": "another" };
  await putPublicIp(arm, site.id("publicIPAddresses/another-clusters"), elsewhere);
  await putPublicIp(arm, site.id("publicIPAddresses/spare"));
  await arm.patch(site.id(`publicIPAddresses/kubernetes-${stemOf(named(site, "restricted"))}`), {
    tags: { Service: "default/restricted" },
  });
  await arm.edit(site.id("loadBalancers/kubernetes"), ({ properties }) => {
    properties.loadBalancingRules.reverse();
    for (const rule of properties.loadBalancingRules) {
      rule.name = rule.name.toUpperCase();
      delete rule.id;
      rule.properties.frontendIPConfiguration.id = rule.properties.frontendIPConfiguration.id.toLowerCase();
    }
    properties.probes.push({ name: "apiserver", properties: { protocol: "Tcp", port: 6443 } });
  });
  await arm.edit(site.securityGroupId, ({ properties }) => {
    const anywhere = { destinations: ["*"], ports: ["*"], protocol: "*" };
    properties.securityRules.push(
      securityRule("probes", 110, { ...anywhere, sources: ["AzureLoadBalancer"] }),
      securityRule("network", 111, { ...anywhere, sources: ["VirtualNetwork"] }),
      securityRule("part-of-the-range", 112, { sources: ["198.51.100.7"], destinations: [restricted], ports: ["80"] }),
      securityRule("someones-own", 113, { sources: ["Internet"], destinations: ["192.0.2.200"], ports: ["80"] }),
      securityRule("the-rest", 4000, { ...anywhere, access: "Deny", sources: ["*"] }),
      securityRule("shadowed", 4001, { ...anywhere, sources: ["*"] }),
    );
  });
  site.nodes.push(kubeNode("master-0", ["10.1.0.100"], { "node-role.kubernetes.io/control-plane": "" }));
  site.cluster.spec.resourceGroup = "HARMLESS";
  expect(await audit(site)).toMatchObject({ findings: [], code: 0 });
});

test.each(["current", "in-tree"])(
  "finds each fault that is planted among 40 Services of the %s provider",
  async (profile) => {
    const { arm } = azure;
    const site = await layOut(arm, `faults-${profile}`, profile, providerCases(profile, 40));
    const isSimple = ({ metadata, spec }) =>
      /^s\d/.test(metadata.name) &&
      spec.ports.length === 1 &&
      spec.ports[0].protocol === "TCP" &&
      spec.externalTrafficPolicy !== "Local" &&
      String(spec.ipFamilies) === "IPv4" &&
      !Object.keys(metadata.annotations).some((key) => /internal|floating|no_/.test(key));
    const [deleted, ruleless, altered, unreachable] = site.services.filter(isSimple);
    const [restricted, ownIp] = [named(site, "restricted"), named(site, "own-ip")];
    const ruleOf = (service) => `${stemOf(service)}-TCP-${service.spec.ports[0].port}`;
    const opens =
      (service) =>
      ({ properties }) =>
        [properties.destinationAddressPrefix, properties.destinationAddressPrefixes]
          .flat()
          .includes(addressOf(service));

    site.services = site.services.filter((service) => service !== deleted);
    await putPublicIp(arm, site.id("publicIPAddresses/forgotten"), { "k8s-azure-service": "default/long-gone" });
    await arm.edit(site.id("loadBalancers/kubernetes"), ({ properties }) => {
      const child = (list, service) => properties[list].find(({ name }) => name === ruleOf(service)).properties;
      child("probes", altered).port = 1234;
      child("loadBalancingRules", ownIp).loadDistribution = "SourceIPProtocol";
      for (const list of ["loadBalancingRules", "probes"])
        properties[list] = properties[list].filter(({ name }) => name !== ruleOf(ruleless));
    });
    const {
      properties: { securityRules },
    } = await arm.edit(site.securityGroupId, ({ properties }) => {
      const { properties: rule } = properties.securityRules.find(opens(unreachable));
      if (rule.destinationAddressPrefix) rule.direction = "Outbound";
      else
        rule.destinationAddressPrefixes = rule.destinationAddressPrefixes.filter(
          (one) => one !== addressOf(unreachable),
        );
      properties.securityRules.push(
        securityRule("debugging", 200, {
          sources: ["*"],
          destinations: [`${addressOf(restricted)}/32`],
          ports: ["1-1000"],
        }),
        securityRule("incident", 201, {
          access: "Deny",
          sources: ["Internet"],
          destinations: [addressOf(ownIp)],
          ports: ["*"],
        }),
      );
    });
    site.nodes.push(kubeNode("node-3", ["10.1.0.7"]));
    restricted.metadata.annotations[annotation("azure-pls-create")] = "true";

    const report = await audit(site);
    expect(brief(report)).toEqual(
      [
        `AlteredProbe ${ruleOf(altered)}`,
        `AlteredRule ${ruleOf(ownIp)}`,
        `LeakedFrontend ${stemOf(deleted)}`,
        `LeakedProbe ${ruleOf(deleted)}`,
        "LeakedPublicIP forgotten",
        `LeakedPublicIP kubernetes-${stemOf(deleted)}`,
        `LeakedRule ${ruleOf(deleted)}`,
        `MissingAllowRule ${site.securityGroupName}`,
        `MissingProbe ${ruleOf(ruleless)}`,
        `MissingRule ${ruleOf(ruleless)}`,
        "NodeMissing kubernetes",
        "NodeMissing kubernetes",
        "SourceRangesDefeated debugging",
        `StaleAllowRule ${securityRules.find(opens(deleted)).name}`,
        "TrafficDenied incident",
        "UnsupportedFeature restricted",
      ].sort(),
    );
    expect(report.code).toBe(1);
    expect(report.findings.filter(({ remedy, message }) => !remedy || !message)).toEqual([]);
    const { remedy } = report.findings.find(({ code }) => code === "TrafficDenied");
    expect(remedy).toMatch(/^if that is not meant, delete this rule.* a priority number above \d+/);

    const { stdout } = await run([site.cluster, ...site.services, ...site.nodes]);
    expect(stdout).toContain(`az network public-ip delete --ids '${site.id("publicIPAddresses/forgotten")}'`);
    expect(stdout).toContain("it lacks these nodes: node-3");
    expect(stdout).toContain("16 findings; 5 findings would block a move.");
  },
);

test("holds the security group to service tags and the deny-all annotation", async () => {
  const site = await layOut(azure.arm, "access", "current", providerCases("current", 2));
  const restricted = named(site, "restricted");
  restricted.metadata.annotations[annotation("azure-deny-all-except-load-balancer-source-ranges")] = "true";
  restricted.metadata.annotations[annotation("azure-allowed-service-tags")] = "AzureFrontDoor.Backend";
  expect(brief(await audit(site))).toEqual(["MissingAllowRule access-nsg", "MissingDenyRule access-nsg"]);

  const to = { destinations: [addressOf(restricted)], ports: ["80"] };
  const add = (...rules) =>
    azure.arm.edit(site.securityGroupId, ({ properties }) => properties.securityRules.push(...rules));
  await add(
    securityRule("k8s-azure-lb_allow_IPv4_tag", 600, { ...to, sources: ["AzureFrontDoor.Backend"] }),
    securityRule("k8s-azure-lb_deny-all_IPv4", 4095, {
      ...to,
      access: "Deny",
      protocol: "*",
      sources: ["*"],
      ports: ["*"],
    }),
  );
  expect(brief(await audit(site))).toEqual([]);
  await add(securityRule("neighbours", 300, { ...to, sources: ["VirtualNetwork"] }));
  expect(brief(await audit(site))).toEqual(["SourceRangesDefeated neighbours"]);
});

test("says what it lacks, and exits with 2", async () => {
  const { cluster, services } = await layOut(azure.arm, "input", "current", providerCases("current", 1));
  const withoutUid = { ...services[0], metadata: { name: "web" } };
  expect(await run(services)).toMatchObject({ code: 2, stderr: expect.stringContaining("hold no Cluster") });
  expect(await run([cluster, withoutUid])).toMatchObject({ code: 2, stderr: expect.stringContaining("metadata.uid") });
  const badNode = { apiVersion: "v1", kind: "Node", metadata: { name: "n" }, status: { addresses: "10.1.0.4" } };
  expect(await run([cluster, ...services, badNode])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("status.addresses"),
  });
  const noKubeconfig = await run([cluster], ["--kubeconfig", join(dir, "none")]);
  expect(noKubeconfig).toMatchObject({ code: 2, stderr: expect.stringContaining("cannot read the kubeconfig") });

  const fault = await azure.arm.fault({
    pathPattern: "/input/.*loadBalancers",
    times: 100,
    effect: { type: "refuse", status: 403, code: "AuthorizationFailed" },
  });
  expect(await run([cluster, ...services])).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("Reader"),
  });
  await fault.clear();
});

test("finds the slips that the provider passes over, and that a move would stop at or act on", async () => {
  const site = await layOut(azure.arm, "slips", "current", providerCases("current", 2));
  const [empty, misspelt] = site.services.map(({ metadata }) => metadata);
  misspelt.annotations = { ...misspelt.annotations, "service.beta.kubernetes.io/azure-allowed-ip-range": "10.0.0.0/8" };
  empty.annotations = { ...empty.annotations, "service.beta.kubernetes.io/load-balancer-source-ranges": "" };
  const blockers = (await audit(site)).findings.filter(({ blocksMove }) => blocksMove);
  expect(blockers.map(({ code }) => code).sort()).toEqual(["EmptyAllowList", "InvalidService"]);
});

test.each([
  ["an empty List in UTF-16 is read", Buffer.from("\ufeffapiVersion: v1\nkind: List\nitems: []\n", "utf16le"), 0, /^$/],
  ["an empty file is refused", "", 2, /services\.yaml/],
  [
    "a file with nothing to audit is refused",
    "apiVersion: v1\nkind: ConfigMap\n",
    2,
    /holds no Cluster, Service or Node/,
  ],
])("the live cluster never stands in for a file: %s", async (name, content, code, said) => {
  const { cluster } = await layOut(azure.arm, `files-${name.length}`, "current", []);
  const paths = ["cluster.json", "services.yaml"].map((file) => join(dir, file));
  writeFileSync(paths[0], JSON.stringify(cluster));
  writeFileSync(paths[1], content);
  const flags = ["--local", dir, "--kubeconfig", join(dir, "none"), ...paths.flatMap((path) => ["-f", path])];
  expect(await runTrimtab(["audit", ...flags])).toMatchObject({ code, stderr: expect.stringMatching(said) });
});
