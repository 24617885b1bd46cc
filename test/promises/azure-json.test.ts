// Promise 7 for a pasted azure.json: its secrets reach no answer, result, log line or stored record.
import { gunzipSync } from "node:zlib";
import { takeRequest } from "../../shared/queue/requests.ts";
import { azureJsons, CANARY, pasted, withCanary } from "../support/azure-json.ts";
import { cluster, pathOf } from "./shop.ts";
import { story } from "./world.ts";

/** Every row of both tables, with its record unpacked. */
async function storedText({ runtime }): Promise<string> {
  const tables = await Promise.all(
    Object.values(runtime.store.tables).map((table) => Array.fromAsync(table.query({}))),
  );
  const unpacked = ({ fields }) => (fields.part0 ? gunzipSync(fields.part0).toString() : JSON.stringify(fields));
  return tables.flat().map(unpacked).join();
}

test.each(withCanary)(
  "no secret of %s is kept or shown",
  story(async (world, _, manifest, isValid) => {
    const body = { specversion: "1.0", source: "ci", id: "1", type: "trimtab.apply", data: manifest };
    await world.invoke(() => takeRequest(world.runtime, { body, order: { time: Date.now(), sequence: 1 } }));
    await world.idle();
    const replies = {};
    for (const verb of ["validate", "render", "diff", "apply"]) {
      replies[verb] = await world.http("POST", `/v1/${verb}`, manifest);
    }
    await world.idle();
    expect(replies.apply.body.results.map(({ allowed }) => allowed)).toEqual([isValid]);
    const kept = await storedText(world);
    expect(kept).toContain('"apiVersion":"trimtab/v1"');
    expect(JSON.stringify([replies, world.results, world.log, kept])).not.toContain(CANARY);
  }),
);

test(
  "a pasted file is served, keeps its notes in the status, and is unchanged when it is applied again",
  story(async (world) => {
    const manifest = pasted({ ...azureJsons.AKS, ...cluster().spec });
    await world.establish(manifest);
    const { spec, status } = await world.get(manifest);
    expect([spec.vmType, JSON.stringify(status.warnings)]).toEqual([undefined, expect.stringContaining("vmType")]);
    const { body } = await world.http("PUT", pathOf(manifest), manifest);
    expect(body.metadata.generation).toBe(1);
  }),
);
