// A Service that is blocked before it has ever been Ready has no last good spec to fall back to.

import { cluster, ids, remains, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const ports = [80, 443].map((port) => ({ name: `p${port}`, port, nodePort: 30000 + port }));
const web = service("web", {}, { ports });
const blocked = service("web", { "azure-pip-name": "missing" }, { ports });

const countsIn = ({ azure }) =>
  ["loadBalancingRules", "probes"].map((list) => azure.get(ids.public).properties[list].length);

const removeRule = ({ azure }) => azure.edit(ids.public, ({ properties }) => void properties.loadBalancingRules.pop());

/** The Service gets its rules, is blocked while its pool cannot be filled, and then loses one rule. */
const afterLosingARule = (tell) =>
  story(async (world) => {
    await world.establish(cluster());
    const error = { code: "InternalServerError", message: "An error occurred." };
    world.azure.intercept = ({ method, path }, go) =>
      method === "PUT" && path.includes("/backendAddressPools/") ? { status: 500, body: { error } } : go();
    await world.apply(web);
    await world.eventually(() => expect(countsIn(world)).toEqual([2, 2]));
    await world.apply(blocked);
    await world.reaches(blocked, { status: "False", reason: "PublicIPNotFound" });
    world.azure.intercept = (_, go) => go();
    await removeRule(world);
    await pass(15 * minute);
    expect(countsIn(world)).toEqual([1, 2]);
    await tell(world);
  });

describe("the probe of a rule that someone has removed from a blocked Service stays until", () => {
  test(
    "the Service is unblocked",
    afterLosingARule(async (world) => {
      await world.establish(service("web", {}, { ports: ports.slice(0, 1) }));
      expect(countsIn(world)).toEqual([1, 1]);
    }),
  );

  test(
    "the Service is deleted",
    afterLosingARule(async (world) => {
      await world.delete(blocked);
      await world.eventually(() => expect(remains(world.azure)).toEqual([]));
    }),
  );

  test(
    "the Service has no rule left",
    afterLosingARule(async (world) => {
      await removeRule(world);
      await world.eventually(() => expect(remains(world.azure)).toEqual([]));
    }),
  );
});
