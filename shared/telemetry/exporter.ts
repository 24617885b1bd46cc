// Sends the metrics to Application Insights. It is loaded only when there is one to send them to.
import { hostname } from "node:os";
import type { TokenCredential } from "@azure/core-auth";
// Pinned: later betas also poll a settings service of Microsoft's, and have no switch for that.
import { AzureMonitorMetricExporter } from "@azure/monitor-opentelemetry-exporter";
import { metrics } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { second } from "../model/clock.ts";
import { version } from "../model/version.ts";

// Short, because the platform retires an idle instance along with what it has not sent.
const exportIntervalMillis = 15 * second;

/** The exporter reports on itself unless these are set. It has no options for them. */
const noSelfTelemetry = {
  APPLICATION_INSIGHTS_NO_STATSBEAT: "true",
  APPLICATIONINSIGHTS_STATSBEAT_DISABLED: "true",
  APPLICATIONINSIGHTS_SDKSTATS_DISABLED: "true",
  APPLICATIONINSIGHTS_OPENTELEMETRY_RESOURCE_METRIC_DISABLED: "true",
};

export function exportMetrics(connectionString: string, credential: TokenCredential): void {
  Object.assign(process.env, noSelfTelemetry);
  const exporter = new AzureMonitorMetricExporter({ connectionString, credential, disableOfflineStorage: true });
  const resource = resourceFromAttributes({
    "service.name": "trimtab",
    "service.version": version,
    "service.instance.id": hostname(),
  });
  const readers = [new PeriodicExportingMetricReader({ exporter, exportIntervalMillis })];
  metrics.setGlobalMeterProvider(new MeterProvider({ resource, readers }));
}
