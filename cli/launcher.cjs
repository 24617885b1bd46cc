#!/usr/bin/env node
// The `trimtab` command starts here. This file uses old syntax, so that an old Node can parse it and report its version.
const OLDEST_NODE = 22;

/** These verbs work offline, and run on an older Node too. */
const OFFLINE_VERBS = ["validate", "render"];
const OLDEST_NODE_OFFLINE = 20;

const fs = require("node:fs");
const nodeMajor = parseInt(process.versions.node, 10);
const verb = process.argv[2];

/** In a checkout, the `node` package brings a current Node. */
function newerNode() {
  try {
    const binary = require.resolve(process.platform === "win32" ? "node/bin/node.exe" : "node/bin/node");
    return fs.realpathSync(binary) === fs.realpathSync(process.execPath) ? undefined : binary;
  } catch (_notInstalled) {
    return undefined;
  }
}

function refuse() {
  console.error(`trimtab needs Node ${OLDEST_NODE} or later, and this is Node ${process.versions.node}.`);
  console.error("Install a current Node and run the command again.");
  process.exit(2);
}

function runAgainWith(node) {
  // SIGKILL cannot be forwarded. The child sees the IPC channel close instead, and stops.
  const options = { stdio: [0, 1, 2, "ipc"], env: Object.assign({ TRIMTAB_RELAUNCHED: "1" }, process.env) };
  const child = require("node:child_process").spawn(node, process.argv.slice(1), options);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", refuse);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + require("node:os").constants.signals[signal] : code));
}

function run() {
  if (process.env.TRIMTAB_RELAUNCHED && process.channel) {
    process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));
    process.channel.unref();
  }
  const modules = require("node:module");
  if (modules.enableCompileCache) modules.enableCompileCache(); // Node 22.8 added it.
  import("./main.mjs");
}

if (nodeMajor >= (OFFLINE_VERBS.includes(verb) ? OLDEST_NODE_OFFLINE : OLDEST_NODE)) run();
else if (newerNode()) runAgainWith(newerNode());
else refuse();
