// Records what this checkout stores, for later releases to be tested against. At a release, run from the root:
//   node test/upgrade/record.ts
// It replaces no fixture, since each stands for stores that users already have.
import assert from "node:assert";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../shared/model/version.ts";
import { namesIn } from "./azure.ts";
import { readiness, readyOf, startDeployment } from "./deployment.ts";
import { fixturesFolder, packFixture } from "./fixtures.ts";
import { prepare, scenarios } from "./scenarios.ts";
import { deleteAllButClusters, deleteTheRest, finish, patienceMs } from "./steps.ts";

const folder = join(fixturesFolder, version);

/** The answer to each request that reads the store. */
async function answersOf(deployment) {
  const paths = Object.keys(await deployment.objects()).flatMap((path) => [path, `${path}/history`]);
  const answers = {};
  for (const path of [...paths, "/v1/messages"]) answers[path] = await deployment.call("GET", path);
  return answers;
}

async function record({ name, state, play }) {
  const writer = await startDeployment({ time: Date.UTC(2026, 0, 1) });
  await prepare(writer);
  const calls = await play(writer);
  const remedy = state === "held" ? calls : [];
  if (state === "settled") await writer.run(patienceMs);
  const saved = await writer.save();
  if (name === "exported") {
    const { code, stdout, stderr } = await writer.cli(["export"]);
    assert.equal(code, 0, stderr);
    writeFileSync(join(folder, `${name}.jsonl`), stdout);
  }

  // The release then goes on from what it saved, which shows what a later one has to arrive at.
  const reader = await startDeployment(saved);
  const answers = await answersOf(reader);
  const before = readiness(await reader.objects());
  await finish(reader, { remedy });
  const objects = await reader.objects();
  const finished = { readiness: readiness(objects), names: namesIn(reader.azure.resources()) };
  for (const object of Object.values(objects)) assert.equal(readyOf(object).status, "True", readyOf(object).message);
  await deleteAllButClusters(reader);
  await deleteTheRest(reader);
  assert.deepEqual(readiness(await reader.objects()), {});
  const leftAfterDeletion = namesIn(reader.azure.resources());

  const fixture = { state, saved, answers, remedy, finished, leftAfterDeletion };
  writeFileSync(join(folder, `${name}.json.gz`), packFixture(fixture));
  console.log(`${name}: ${[...new Set(Object.values(before))].join(", ")}`);
}

mkdirSync(folder, { recursive: true });
for (const scenario of scenarios) {
  if (!existsSync(join(folder, `${scenario.name}.json.gz`))) await record(scenario);
}
