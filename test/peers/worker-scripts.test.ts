// The scripts that a master runs for a WorkerPool.
import { spawnSync } from "node:child_process";
import * as scripts from "../../shared/kinds/master-pool/worker-pool/run-commands.ts";
import { fenced, fenceFiles } from "../../shared/kinds/node-boot/fence.ts";
import { tool } from "../support/tools.ts";

const nodes = ["a", "b"];

test.each([
  ["creates a token", scripts.workerTokenScript("general", "abcdef.0123456789abcdef", 3600)],
  ["waits for Nodes to join", scripts.checkNodesScript(nodes, false)],
  ["waits for them to be Ready", scripts.checkNodesScript(nodes, true)],
  ["drains them", scripts.drainNodesScript(nodes)],
  ["drains them unless it is late", fenced(scripts.drainNodesScript(nodes), 1, fenceFiles.workerPool("general"))],
  ["uncordons them", scripts.uncordonNodesScript(nodes)],
  ["deletes them", scripts.deleteNodesScript("general", nodes, ["c"])],
])("shellcheck passes the script that %s", (_, input) => {
  expect(spawnSync(tool("shellcheck"), ["-"], { input, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});
