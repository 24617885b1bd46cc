// What a request is told by each way in, and the requests that would be undone or would undo a safeguard.
import { takeRequest } from "../../shared/queue/requests.ts";
import { PREFIX } from "../support/services.ts";
import { balancer, cluster, ids, masterPool, pathOf, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story, type World } from "./world.ts";

const web = service("web");
const annotate = (manifest, annotations) => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, ...annotations } },
});
const fieldsOf = (causes = []) => causes.map(({ field }) => field);

/** Sends an event to the request queue, and gives the results that answer it. */
async function send(world: World, id: string, data, attributes = {}) {
  const from = world.results.length;
  const body = { specversion: "1.0", source: "ci", id, type: "trimtab.apply", data, ...attributes };
  await pass(1);
  await world.invoke(() => takeRequest(world.runtime, { body, order: { time: Date.now(), sequence: 1 } }));
  await world.idle();
  return world.results.slice(from).filter(({ requestid }) => requestid === id);
}

describe("a warning", () => {
  const doubtful = service("web", { "azure-load-balancer-tcp-idle-timeuot": "9" });
  const field = `metadata.annotations[${PREFIX}azure-load-balancer-tcp-idle-timeuot]`;

  test(
    "by queue is in the result, and in the status until it is corrected",
    story(async (world) => {
      await world.establish(cluster());
      const [{ type, data }] = await send(world, "1", doubtful);
      expect([type, fieldsOf(data.warnings), fieldsOf(data.status.warnings)]).toEqual([
        "trimtab.ready",
        [field],
        [field],
      ]);
      expect(fieldsOf((await world.get(web)).status.warnings)).toEqual([field]);
      await world.establish(web);
      expect((await world.get(web)).status.warnings).toBeUndefined();
    }),
  );

  test(
    "of a rejected object is in its result too",
    story(async (world) => {
      await world.establish(cluster());
      const [{ type, data }] = await send(world, "1", {
        ...doubtful,
        spec: { ...doubtful.spec, loadBalancerSourceRange: [] },
      });
      expect([type, fieldsOf(data.causes), fieldsOf(data.warnings)]).toEqual([
        "trimtab.rejected",
        ["spec.loadBalancerSourceRange"],
        [field],
      ]);
    }),
  );

  test(
    "that only the request could give, of an edit or of what is not stored, stays in the status",
    story(async (world) => {
      await world.establish(cluster(), service("web", { "azure-allowed-ip-ranges": "198.51.100.0/24" }));
      const [{ data }] = await send(world, "1", { ...web, metadata: { ...web.metadata, lables: { team: "web" } } });
      expect(data.warnings).toMatchObject([{ reason: "AccessWidened" }, { field: "metadata.lables" }]);
      expect((await world.get(web)).status.warnings).toEqual(data.warnings);
    }),
  );

  test(
    "follows an edit of the Cluster",
    story(async (world) => {
      const timed = service("web", { "azure-load-balancer-health-probe-interval": "9" });
      await world.establish(cluster({ profile: "in-tree" }), timed);
      expect((await world.get(web)).status.warnings).toMatchObject([{ message: expect.stringContaining("in-tree") }]);
      await world.establish(cluster());
      expect((await world.get(web)).status.warnings).toBeUndefined();
    }),
  );
});

describe("an attribute of a queue event", () => {
  test.each([
    [{ dryrun: true }],
    [{ dryRun: "All" }],
    [{ "dry-run": "server" }],
    [{ "x-what-if": 1 }],
    [{ prune: "yes" }],
    [{ testmode: "true" }],
    [{ Cluster: "shop" }],
    [{ clustre: "shop" }],
    [{ reply_to: "mine" }],
    [{ orphan: true }],
  ])(
    "%j is rejected, and nothing is stored",
    story(async (world, attributes) => {
      await world.establish(cluster());
      const [{ type, data }] = await send(world, "1", web, attributes);
      expect([type, data.causes.length]).toEqual(["trimtab.rejected", 1]);
      expect(data.causes[0].field).toContain(Object.keys(attributes)[0]);
      expect(await world.get(web)).toBeUndefined();
    }),
  );

  test(
    "passes if it is CloudEvents' own, or the sender's and like no option",
    story(async (world) => {
      await world.establish(cluster());
      const standard = { time: "2026-01-01T00:00:00Z", traceparent: "00-ab-cd-01", sequence: "7", deprecated: true };
      const results = await send(world, "1", web, { ...standard, tenant: "shop", buildnumber: 812, orphan: false });
      expect(results).toMatchObject([{ type: "trimtab.ready" }]);
    }),
  );
});

describe("a queue event with the source and id of an earlier one", () => {
  test(
    "is answered again if it asks for the same, in any order of keys",
    story(async (world) => {
      await world.establish(cluster());
      await send(world, "1", web);
      const { spec, ...rest } = web;
      const results = await send(world, "1", { spec, ...rest }, { traceparent: "another" });
      expect(results).toMatchObject([{ type: "trimtab.ready", data: { generation: 1, warnings: [] } }]);
    }),
  );

  test.each([
    ["edits the object", service("web", {}, { ports: [81] }), {}, "trimtab.ready"],
    ["deletes the object", web, { type: "trimtab.delete" }, "trimtab.ready"],
    ["makes another object", service("other"), {}, "trimtab.rejected"],
  ])(
    "is answered as a repeat, and not carried out, if it %s",
    story(async (world, _, data, attributes, type) => {
      await world.establish(cluster());
      await send(world, "1", web);
      const writes = world.azure.recordWrites();
      const [result, ...more] = await send(world, "1", data, attributes);
      expect([result.type, more, writes()]).toEqual([type, [], []]);
      expect(JSON.stringify([result.data.causes, result.data.warnings])).toContain("is a repeat");
      expect((await world.get(web)).metadata.generation).toBe(1);
      expect(await world.get(service("other"))).toBeUndefined();
    }),
  );
});

describe("a rollback", () => {
  test.each([
    ["a Service's protection", web, "trimtab/deletion", "protect"],
    ["a Cluster's orphaning", cluster(), "trimtab/deletion", "orphan"],
    ["a LoadBalancer's protection", balancer(), "trimtab/deletion", "protect"],
    ["a MasterPool's data", masterPool(), "trimtab/data", "keep"],
  ])(
    "keeps %s, and says so",
    story(async (world, _, manifest, name, value) => {
      await world.apply(cluster());
      await world.apply(manifest);
      await world.apply(annotate(manifest, { [name]: value, "example.com/note": "new" }));
      const { metadata, results } = await world.post(manifest, "rollback");
      expect([metadata.annotations[name], metadata.annotations["example.com/note"]]).toEqual([value, undefined]);
      expect(fieldsOf(results[0].warnings)).toContain(`metadata.annotations[${name}]`);
    }),
  );

  test(
    "brings back a protection that the last edit lifted",
    story(async (world) => {
      await world.apply(cluster(), annotate(web, { "trimtab/deletion": "protect" }));
      await world.apply(web);
      expect((await world.post(web, "rollback")).metadata.annotations["trimtab/deletion"]).toBe("protect");
    }),
  );
});

describe("a Service that the bridge sends", () => {
  const sent = (port: number) => {
    const manifest = service("web", {}, { ports: [port] });
    return {
      ...manifest,
      metadata: { ...manifest.metadata, resourceVersion: `${port}`, labels: { "trimtab/bridge": "x" } },
    };
  };

  async function establish(world: World) {
    await world.establish(cluster(), sent(80));
    await world.establish(sent(81));
  }

  test.each([
    ["a rollback", "POST", `${pathOf(web)}/rollback`, {}],
    ["a deletion", "DELETE", pathOf(web), undefined],
    ["a deletion by its manifest", "POST", "/v1/delete", sent(81)],
    ["a change of type", "POST", "/v1/apply", service("web", {}, { type: "ClusterIP" })],
    ["another uid", "POST", "/v1/apply", service("web", {}, { uid: "7a1c0de0-0000-4000-8000-000000000002" })],
  ])(
    "refuses %s without force",
    story(async (world, _, method, path, body) => {
      await establish(world);
      const refused = await world.http(method, path, body);
      expect(refused.body.results[0].causes).toMatchObject([
        { message: expect.stringMatching(/change it in the cluster, or suspend it/) },
      ]);
      expect((await world.get(web)).metadata.generation).toBe(2);
      expect((await world.http(method, `${path}?force=true`, body)).status).toBe(202);
    }),
  );

  test(
    "takes an edit by hand with a warning, and the bridge's own deletion without one",
    story(async (world) => {
      await establish(world);
      const { results } = (await world.http("POST", "/v1/apply", service("web", {}, { ports: [82] }))).body;
      expect(results[0].warnings).toMatchObject([{ message: expect.stringContaining("would undo this") }]);
      await world.establish(sent(83));
      const { labels: _, ...metadata } = sent(83).metadata;
      expect((await world.delete({ ...web, metadata, spec: {} })).results).toMatchObject([{ action: "deleting" }]);
    }),
  );
});

test.each([
  ["spec.loadBalancerSourceRanges", {}, { loadBalancerSourceRanges: ["198.51.100.0/24"] }],
  [`the annotation ${PREFIX}azure-allowed-ip-ranges`, { "azure-allowed-ip-ranges": "198.51.100.0/24" }, {}],
])(
  "drift in the sources of a security rule names %s, while it lasts and in the history",
  story(async (world, field, annotations, spec) => {
    const restricted = service("web", annotations, spec);
    await world.establish(cluster(), restricted);
    const states = world.follow(restricted);
    await world.azure.edit(ids.securityGroup, ({ properties }) => {
      Object.assign(properties.securityRules[0].properties, {
        sourceAddressPrefix: "192.0.2.0/24",
        sourceAddressPrefixes: [],
      });
    });
    const remedy = `to keep the change, edit ${field}`;
    await world.eventually(async () => {
      const { entries } = (await world.http("GET", `${pathOf(web)}/history`)).body;
      expect(entries).toMatchObject([{ action: "repaired", message: remedy }]);
    });
    expect(JSON.stringify(states)).toContain(`Trimtab is repairing it; ${remedy}`);
  }),
);

test(
  "a request for a Service fails once while Azure refuses to fill its Cluster's pool, and is Ready afterwards",
  story(async (world) => {
    await world.establish(cluster());
    const denied = { status: 400, body: { error: { code: "RequestDisallowedByPolicy", message: "Not allowed." } } };
    world.azure.intercept = async ({ body }, go) => (body?.includes("ipAddress") ? denied : go());
    const from = world.results.length;
    const body = { specversion: "1.0", source: "ci", id: "1", type: "trimtab.apply", data: web };
    await world.invoke(() => takeRequest(world.runtime, { body, order: { time: Date.now(), sequence: 1 } }));
    await pass(30 * minute);
    world.azure.intercept = (_, go) => go();
    await world.ready(web);
    const results = world.results.slice(from).filter(({ data }) => data.name === "web");
    expect(results).toMatchObject([
      {
        type: "trimtab.failed",
        requestid: "1",
        data: { causes: [{ reason: "AzureRefused", message: expect.stringContaining("RequestDisallowedByPolicy") }] },
      },
      { type: "trimtab.ready" },
    ]);
  }),
);
