import { metrics } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { createAzure } from "../../../shared/arm/client.ts";
import { systemClock } from "../../../shared/model/clock.ts";
import { groupId } from "../../support/arm.ts";
import { startArm } from "../../support/simulator.ts";

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

test("every ARM call is counted by its outcome, from when a reader is set", async () => {
  const { simulator, env, arm, stop } = await startArm();
  const credential = { getToken: async () => ({ token: env.armToken, expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const connection = { endpoint: simulator.url, credential, pipeline: { tlsOptions: { ca: simulator.ca } } };
  const azure = createAzure({ ...connection, scopes: [groupId("own")], readOnly: false, clock: systemClock });
  const reader = new Reader();
  try {
    await azure.get(groupId("own"));
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    await arm.fault({ method: "GET", pathPattern: "own", times: 2, effect: { type: "throttle", retryAfter: 0 } });
    await azure.get(groupId("own"));
  } finally {
    await stop();
  }
  const [{ metrics: read }] = (await reader.collect()).resourceMetrics.scopeMetrics;
  expect(
    read.flatMap(({ descriptor, dataPoints }) =>
      dataPoints.map((point) => [descriptor.name, point.attributes, point.value]),
    ),
  ).toEqual([
    ["trimtab.arm.calls", { method: "GET", status: "429" }, 2],
    ["trimtab.arm.calls", { method: "GET", status: "404" }, 1],
    ["trimtab.arm.throttles", { method: "GET" }, 2],
  ]);
});
