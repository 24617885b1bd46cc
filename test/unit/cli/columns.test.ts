import { storedKindNamed } from "../../../shared/app.ts";
import { columnValues } from "../../../shared/kinds/columns.ts";

const resourceGroup = "shop";

test.each([
  [
    "Cluster",
    { resourceGroup, nodes: [{ name: "a" }, { name: "b" }, { name: "a" }, { name: "b" }] },
    {},
    { NODES: ["2"], GROUP: ["shop"] },
  ],
  ["Cluster", { resourceGroup, nodes: [] }, {}, { NODES: [], GROUP: ["shop"] }],
  [
    "Service",
    { ports: [{ port: 80 }, { port: 53, protocol: "UDP" }] },
    { loadBalancer: { ingress: [{ ip: "203.0.113.1" }] } },
    { ADDRESS: ["203.0.113.1"], PORTS: ["80/TCP", "53/UDP"] },
  ],
  [
    "LoadBalancer",
    { resourceGroup, loadBalancingRules: [{ frontendPort: 0, protocol: "All" }] },
    { frontends: [{ address: "10.0.0.4" }, {}] },
    { ADDRESS: ["10.0.0.4"], PORTS: ["0/ALL"], GROUP: ["shop"] },
  ],
  ["MasterPool", { resourceGroup }, { endpoint: "https://a:6443" }, { ADDRESS: ["https://a:6443"], GROUP: ["shop"] }],
  ["MasterPool", { resourceGroup }, {}, { ADDRESS: [], GROUP: ["shop"] }],
])("%#: a %s fills its own columns, in order", (kind, spec, status, want) => {
  const cells = storedKindNamed(kind).columns.map((column) => [column.title, columnValues(column, { spec, status })]);
  expect(cells).toEqual(Object.entries(want));
});
