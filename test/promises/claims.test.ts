// Two Clusters share load balancers that do not exist yet. One that will not create them must not hold up the other.

import { refusal } from "./azure.ts";
import { cluster, INTERNAL, ids, nodes, service } from "./shop.ts";
import { minute, pass, second } from "./time.ts";
import { story } from "./world.ts";

const other = cluster({ nodes: nodes(1000), loadBalancerName: "shop" }, { name: "other" });
const guest = service("guest", {}, { cluster: "other" });
const web = service("web");
const incident = { reason: "an incident" };

test(
  "a Service that was applied to a suspended Cluster does not keep another Cluster from creating their load balancer",
  story(async (world) => {
    await world.establish(cluster(), other);
    await world.post(other, "suspend", incident);
    await world.apply(guest);
    await world.reaches(guest, { status: "False", reason: "Suspended" });

    await world.establish(web);
    await world.post(other, "resume");
    await world.ready(guest, web);
  }),
);

test(
  "a suspended Service leaves its load balancer to another Cluster only once its own lost write cannot land",
  story(async (world) => {
    await world.establish(cluster(), other);
    const lost = world.azure.losePuts(/\/loadBalancers\/shop$/);
    await world.apply(guest);
    await world.eventually(() => expect(lost.hits()).toBeGreaterThan(0));
    await world.post(guest, "suspend", incident);
    await pass(10 * second);
    lost.clear();

    await world.apply(web);
    await pass(10 * minute);
    expect(world.azure.get(ids.public)).toBeUndefined();
    await pass(2 * minute);
    await world.ready(web);
  }),
);

test(
  "two Clusters do not wait for each other to create the load balancers of their suspended Services",
  story(async (world) => {
    await world.establish(cluster(), other);
    const lost = world.azure.losePuts(/\/loadBalancers\//);
    const inner = service("inner", INTERNAL);
    await world.apply(guest, inner);
    await pass(10 * second);
    const innerGuest = service("inner-guest", INTERNAL, { cluster: "other" });
    await world.apply(web, innerGuest);
    for (const one of [guest, inner]) await world.post(one, "suspend", incident);
    await pass(10 * second);
    lost.clear();

    await pass(12 * minute);
    await world.ready(web, innerGuest);
  }),
);

test(
  "a Service whose move to the internal load balancer has stalled leaves the deleted public one to another Cluster",
  story(async (world) => {
    await world.establish(cluster(), other, web);
    // The Cluster stays suspended, since its pool was changed. It then fills no pool for the Service.
    await world.post(cluster(), "suspend", { ...incident, seconds: 60 });
    await world.azure.put(`${ids.public}/backendAddressPools/shop`, {
      properties: { loadBalancerBackendAddresses: [] },
    });
    await pass(2 * minute);
    await world.apply(service("web", INTERNAL));
    await world.reaches(web, { status: "Unknown", reason: "Waiting" });
    await world.azure.delete(ids.public);
    await pass(minute);

    await world.apply(guest);
    await world.ready(guest);
  }),
);

/** Deletes the Service while someone else's probe keeps its load balancer, which the Cluster then takes over. */
async function leaveToCluster(world, manifest, balancerId: string) {
  await world.azure.edit(balancerId, ({ properties }) => {
    properties.probes.push({ name: "theirs", properties: { protocol: "Tcp", port: 9000 } });
  });
  await world.delete(manifest);
  await world.gone(manifest);
  await world.idle();
}

test(
  "a Cluster that cannot read a leftover leaves its deleted load balancer to another Cluster",
  story(async (world) => {
    await world.establish(cluster(), other, web);
    await leaveToCluster(world, web, ids.public);
    world.azure.fault("GET", "publicIPAddresses/shop-", refusal(403, "AuthorizationFailed"));
    await world.apply(cluster({ nodes: nodes(8) }));
    await world.reaches(cluster(), { status: "False", reason: "AzureUnreadable" });
    await world.azure.delete(ids.public);
    await pass(minute);

    await world.apply(guest);
    await world.ready(guest);
  }),
);

test(
  "a Cluster whose deletion waits for one load balancer leaves the deleted other one to another Cluster",
  story(async (world) => {
    const inner = service("inner", INTERNAL);
    await world.establish(cluster(), other, web, inner);
    await leaveToCluster(world, web, ids.public);
    await leaveToCluster(world, inner, ids.internal);
    await world.delete(cluster());
    await world.reaches(cluster(), { status: "False", reason: "InUse" });
    await world.azure.delete(ids.internal);
    await pass(minute);

    const innerGuest = service("inner-guest", INTERNAL, { cluster: "other" });
    await world.apply(innerGuest);
    await world.ready(innerGuest);
  }),
);

test(
  "a Service whose public IP cannot be deleted leaves the load balancer that it has deleted to another Cluster",
  story(async (world) => {
    await world.establish(cluster(), other, web);
    world.azure.fault("DELETE", "publicIPAddresses", refusal(409, "ScopeLocked"));
    await world.delete(web);
    await world.reaches(web, { status: "False", reason: "AzureRefused" });
    expect(world.azure.get(ids.public)).toBeUndefined();

    await world.apply(guest);
    await world.ready(guest);
  }),
);
