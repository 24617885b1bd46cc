// A load balancer's health probes, sent for real.
import { get as httpGet } from "node:http";
import { get as httpsGet } from "node:https";
import { connect } from "node:net";
import { PLATFORM_ADDRESS } from "./addresses.ts";

export type Probe = {
  protocol: string;
  port: number;
  requestPath?: string;
  intervalInSeconds: number;
  probeThreshold: number;
};

type Health = { isUp: boolean; contrary: number; dueAt: number };

function answers(host: string, { protocol, port, requestPath: path, intervalInSeconds }: Probe): Promise<boolean> {
  const signal = AbortSignal.timeout(intervalInSeconds * 1000);
  const target = { host, port, localAddress: PLATFORM_ADDRESS, signal };
  return new Promise((resolve) => {
    const get = protocol === "Https" ? httpsGet : httpGet;
    // Azure does not check a probed certificate.
    const call =
      protocol === "Tcp"
        ? connect(target, () => resolve(Boolean(call.destroy())))
        : get({ ...target, path, agent: false, rejectUnauthorized: false }, (response) => {
            resolve(response.statusCode === 200);
            call.destroy();
          });
    call.on("error", () => resolve(false));
  });
}

export class Probes {
  readonly #health = new Map<string, Health>();

  /** What the probes so far say. Asking sends the next one, if it is due. */
  isUp(address: string, probe: Probe): boolean {
    const key = [address, probe.protocol, probe.port, probe.requestPath].join();
    const health = this.#health.get(key) ?? { isUp: false, contrary: 0, dueAt: 0 };
    this.#health.set(key, health);
    if (Date.now() >= health.dueAt) {
      health.dueAt = Date.now() + probe.intervalInSeconds * 1000;
      void answers(address, probe).then((isUp) => {
        health.contrary = isUp === health.isUp ? 0 : health.contrary + 1;
        if (health.contrary >= probe.probeThreshold) Object.assign(health, { isUp, contrary: 0 });
      });
    }
    return health.isUp;
  }
}
