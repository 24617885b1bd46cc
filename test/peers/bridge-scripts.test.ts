// The scripts that install the bridge. They only ever run on a host of `npm run test:boot`.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { installScript, removeScript } from "../../shared/kinds/cluster/bridge/scripts.ts";
import { renewScript } from "../../shared/kinds/cluster/bridge/systemd-units.ts";
import { fenced, fenceFiles } from "../../shared/kinds/node-boot/fence.ts";
import { tool } from "../support/tools.ts";

const installation = {
  url: "https://trimtab.invalid/api",
  audience: "api://trimtab",
  cluster: "shop",
  clientId: "c",
  resyncSeconds: 300,
};
const release = { sha256: "0".repeat(64), rbac: readFileSync("infra/kubernetes/bridge-rbac.yaml", "utf8") };

test.each([
  ["installs the bridge", fenced(installScript(installation, release), 1, fenceFiles.bridge)],
  ["renews its tokens", renewScript],
  ["removes it", fenced(removeScript(false), 1, fenceFiles.bridge)],
  ["removes it with its Cluster", fenced(removeScript(true), 1, fenceFiles.bridge)],
])("shellcheck passes the script that %s", (_, input) => {
  expect(spawnSync(tool("shellcheck"), ["-"], { input, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});
