import { kinds } from "../../../shared/app.ts";
import { submit } from "../../../shared/service/requests/submit.ts";
import { createStore } from "../../../shared/store/store.ts";
import { SUBSCRIPTION } from "../../support/arm.ts";
import { memoryTable } from "../../support/memory-table.ts";
import { clusterNamed, serviceIn } from "../../support/objects.ts";

const [one, two] = ["1", "2"].map((digit) => `${digit.repeat(8)}-0000-4000-8000-000000000000`);
const apply = (uid) => ["apply", serviceIn("shop", "web", { uid })];
const remove = (uid) => ["delete", serviceIn("shop", "web", { uid })];
const retype = (uid) => ["apply", { ...apply(uid)[1], spec: { type: "ClusterIP", ports: [{ port: 80 }] } }];

const permutations = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, at) => permutations(items.toSpliced(at, 1)).map((rest) => [item, ...rest]));

/** The uid that is to be served once the requests, each with its time, have been handled in this order. */
async function servedAfter(requests) {
  const store = createStore({ scopes: memoryTable(), records: memoryTable() });
  const [clock, bus] = [{ now: () => 0 }, { send: async () => {} }];
  const runtime = { kinds, settings: { TRIMTAB_SCOPES: SUBSCRIPTION }, store, clock, bus };
  for (const [time, [verb, object]] of [[0, ["apply", clusterNamed("shop")]], ...requests]) {
    const [result] = await submit(runtime, [object], { verb, who: "tests", order: { time: time + 1, sequence: 0 } });
    expect(result.causes).toEqual([]);
  }
  const { object, deletion } = (await store.scopes.readEntry("Cluster~shop", "Service~default~web")).intent.value;
  return deletion || object.spec.type !== "LoadBalancer" ? "none" : object.metadata.uid;
}

test.each([
  ["a delete of the new uid ends the old one too", [apply(one), apply(two), remove(two)], "none"],
  ["a late delete of the old uid spares the new one", [apply(one), apply(two), remove(one)], two],
  ["a re-creation stands", [apply(one), remove(one), apply(two), remove(one)], two],
  ["an object can be applied again after its deletion", [apply(one), remove(one), apply(one)], one],
  ["a delete without a uid ends any", [apply(one), apply(two), remove(undefined)], "none"],
  ["a change of type ends the load balancer", [apply(one), retype(one)], "none"],
])("in whatever order requests are handled, and then handled again, %s", async (_, requests, served) => {
  for (const order of permutations([...requests.entries()])) {
    const times = order.map(([time]) => time);
    expect([times, await servedAfter(order), await servedAfter([...order, ...order])]).toEqual([times, served, served]);
  }
});
