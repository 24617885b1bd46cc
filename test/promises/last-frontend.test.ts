// Azure does not let you remove a load balancer's last frontend, so that has to wait for the load balancer's deletion.

import { cluster, conditionOf, INTERNAL, ids, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

test(
  "a Service is deleted although its load balancer is left for a suspended Service to remove",
  story(async (world) => {
    const [web, moving] = [service("web"), service("moving")];
    await world.establish(cluster(), web, moving);
    // The move cannot end while the old public IP is there.
    const error = { code: "InternalServerError", message: "An error occurred." };
    world.azure.intercept = ({ method }, go) => (method === "DELETE" ? { status: 500, body: { error } } : go());
    await world.apply(service("moving", INTERNAL));
    await pass(minute);
    await world.post(moving, "suspend", { reason: "an incident" });
    world.azure.intercept = (_, go) => go();

    await world.delete(web);
    await world.gone(web);
    const shop = await world.reaches(cluster(), { status: "True", reason: "LeftInUse" });
    expect(conditionOf(shop, "Ready").message).toMatch(/suspended Service default\/moving .*; resume that Service$/);
    await world.post(moving, "resume");
    await world.eventually(() =>
      expect([world.azure.get(ids.public), world.azure.ofType("publicIPAddresses")]).toEqual([undefined, []]),
    );
  }),
);
