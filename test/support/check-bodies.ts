// Checks all that a simulator in this process accepts and answers. Whatever starts one for a test loads this.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { faultsOf, hasArmTypes } from "./arm-types.ts";

const channel = "trimtab:simulator:exchange";
const faults = new Set<string>();

function check(exchange) {
  for (const fault of faultsOf(exchange)) faults.add(fault);
}

// The benchmarks and the soak start simulators too, outside jest.
if (hasArmTypes && process.env.JEST_WORKER_ID) subscribe(channel, check);

const verdict = () => `These bodies differ from ARM's types:\n${[...faults].join("\n")}`;

if (globalThis.afterAll) {
  afterAll(() => {
    unsubscribe(channel, check);
    if (faults.size > 0) throw new Error(verdict());
  });
} else {
  process.on("exit", () => {
    if (faults.size === 0) return;
    process.stderr.write(`${verdict()}\n`);
    process.exitCode = 1;
  });
}
