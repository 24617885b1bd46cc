import { type SimulatorOptions, startSimulator } from "../../infra/local/arm/simulator.ts";
import { armClient } from "./arm.ts";
import "./check-bodies.ts";

export const STRANGER = "22222222-2222-2222-2222-222222222222";

/** The simulator alone, in this process, with a stranger's client. */
export async function startArm(options?: SimulatorOptions) {
  const simulator = await startSimulator(options);
  const env = { arm: simulator.url, armCa: simulator.ca, armToken: await simulator.mintToken({ oid: STRANGER }) };
  const arm = armClient(env);
  async function stop() {
    arm.close();
    await simulator.stop();
  }
  return { simulator, arm, env, stop };
}
