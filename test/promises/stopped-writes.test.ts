// A request to stop writing also stops a plan that the reconciler was still making.

import { cluster, ids, pathOf, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story } from "./world.ts";

const web = service("web");
const incident = { reason: "an incident" };

test.each([
  ["it is orphaned", (world) => world.http("DELETE", `${pathOf(web)}?orphan=true`)],
  ["it is suspended", (world) => world.post(web, "suspend", incident)],
  ["its Cluster is suspended", (world) => world.post(cluster(), "suspend", incident)],
  ["everything is suspended", (world) => world.http("POST", "/v1/suspend", incident)],
])(
  "a Service's edit is not written if %s while the reconciler reads Azure",
  story(async (world, _, stop) => {
    await world.establish(cluster(), web);
    const etags = () => [ids.public, ids.securityGroup].map((id) => world.azure.get(id).etag);
    const before = etags();
    const slowRead = world.azure.fault("GET", "loadBalancers", { type: "holdRequest" });
    await world.apply(service("web", {}, { ports: [81] }));
    await pass(2 * second);
    expect(slowRead.hits()).toBeGreaterThan(0);

    await stop(world);
    slowRead.clear();
    await pass(2 * minute);
    expect(etags()).toEqual(before);
  }),
);
