import { bridgeClient, signInOf } from "../../../cli/bridge/credentials.ts";
import { poolNodes } from "../../../cli/bridge/nodes.ts";
import { WatchCache } from "../../../cli/bridge/watch-cache.ts";
import { providerState } from "../../../cli/migrate/provider.ts";
import { kubeNode } from "../../support/live-cluster.ts";
import { until } from "../../support/until.ts";

describe("the nodes of the pools", () => {
  const node = (labels = {}) => kubeNode("a", ["10.1.0.4"], labels);

  test.each([
    ["is being deleted", { ...node(), metadata: { name: "a", deletionTimestamp: "2026-01-01T00:00:00Z" } }],
    ["is labelled as excluded", node({ "node.kubernetes.io/exclude-from-external-load-balancers": "" })],
    ["is not Azure's", node({ "kubernetes.azure.com/managed": "false" })],
    ["is about to be scaled down", { ...node(), spec: { taints: [{ key: "ToBeDeletedByClusterAutoscaler" }] } }],
    ["is of the control plane", node({ "node-role.kubernetes.io/control-plane": "" })],
    ["is an older cluster's master", node({ "kubernetes.io/role": "master" })],
    ["has no address yet", kubeNode("a", [])],
  ])("leave out one that %s", (_why, given) => expect(poolNodes([given])).toEqual([]));

  test("keep one that is not ready, and the control plane when asked", () => {
    const notReady = {
      ...node({ "kubernetes.io/role": "master" }),
      spec: { unschedulable: true, taints: [{ key: "node.kubernetes.io/not-ready" }] },
    };
    expect(poolNodes([notReady], { includeControlPlane: true })).toEqual([{ name: "a", address: "10.1.0.4" }]);
  });

  test("have one address of each family, and give a reused address to the newer node", () => {
    const made = (creationTimestamp, { metadata, ...rest }) => ({
      ...rest,
      metadata: { ...metadata, creationTimestamp },
    });
    const newer = made("2026-02-01T00:00:00Z", kubeNode("a", ["FD00:0::4", "10.1.0.4", "10.1.0.5"]));
    expect(poolNodes([newer, made("2026-01-01T00:00:00Z", kubeNode("b", ["10.1.0.4"]))])).toEqual([
      { name: "a", address: "10.1.0.4" },
      { name: "a", address: "fd00::4" },
    ]);
  });
});

test("a mirror knows nothing until a list succeeds, and lists again when its watch has expired", async () => {
  const object = (name) => ({ metadata: { name, resourceVersion: "1" } });
  const lists = [
    undefined,
    { items: [object("a")], resourceVersion: "5" },
    { items: [object("c")], resourceVersion: "9" },
  ];
  const [seen, watchedFrom, stop] = [[], [], new AbortController()];
  const watch = async (_collection, version, onEvent) => {
    if (watchedFrom.push(version) > 1) return;
    onEvent("ADDED", object("b"));
    onEvent("ERROR", { code: 410 });
  };
  const record = () => void seen.push(cache.items?.map(({ metadata }) => metadata.name));
  const list = async () => lists.shift() ?? Promise.reject(new Error("away"));
  const cache = new WatchCache(
    { watch },
    { path: "", list },
    { keep: (kept) => kept, onChange: record, onError: record },
  );
  const running = cache.run(stop.signal);
  await until(() => watchedFrom.length > 1);
  stop.abort();
  await running;
  expect(seen).toEqual([undefined, ["a"], ["a", "b"], ["c"]]);
  expect(watchedFrom.slice(0, 2)).toEqual(["5", "9"]);
});

test.each([
  [["cloud-controller-manager"], true],
  [["cloud-controller-manager", "--controllers=*,-cloud-node"], true],
  [["cloud-controller-manager", "--controllers=*,-cloud-node,-service"], false],
  [["cloud-controller-manager", "--controllers", "*,-service-lb-controller"], false],
  [["cloud-controller-manager", "--controllers=route"], false],
  [["sh", "-c", "exec /cloud-controller-manager '--controllers=route,service'"], true],
  [["kube-controller-manager", "--cloud-provider=azure", "--controllers=*,tokencleaner"], true],
  [["kube-controller-manager", "--cloud-provider=external"], false],
])("the service controller of %j runs: %s", (command, runs) => {
  const pod = { metadata: { name: "p" }, spec: { containers: [{ command }] } };
  expect(providerState([pod]).running).toEqual(runs ? ["p"] : []);
});

test.each([
  [{}, {}, "as other verbs do"],
  [{ managedIdentity: true }, {}, "managed identity"],
  [{ managedIdentity: true }, { AZURE_FEDERATED_TOKEN_FILE: "/t" }, "workload identity"],
  [{ managedIdentity: true }, { TRIMTAB_TOKEN: "t" }, "as other verbs do"],
  [{ tokenFile: "/t" }, { TRIMTAB_TOKEN: "t" }, "token file"],
])("with %j and %j the bridge signs in by: %s", (flags, env, way) => expect(signInOf(flags, env)).toBe(way));

test("a real identity is not offered to a local stack", async () => {
  await expect(bridgeClient({ server: "http://127.0.0.1:1" }, { AZURE_CLIENT_SECRET: "s" })).rejects.toThrow(
    "a local stack does not know",
  );
});
