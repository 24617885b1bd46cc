import { readFileSync } from "node:fs";
import { join } from "node:path";

export type BusConfig = {
  maxConcurrentCalls: number;
  maxConcurrentSessions: number;
  maxMessageBatchSize: number;
  sessionIdleMs: number;
  lockRenewalMs: number;
};

export type HostConfig = {
  routePrefix: string;
  functionTimeoutMs: number;
  serviceBus: BusConfig;
  /** The least level that is logged, by the start of a category's name. */
  logLevels: Record<string, string>;
};

const LOG_LEVELS = ["trace", "debug", "information", "warning", "error", "critical", "none"];

/** The longest name that the category starts with decides. */
export function isLogged({ logLevels }: HostConfig, category: string, level: string): boolean {
  const [name = "default"] = Object.keys(logLevels)
    .filter((start) => category.toLowerCase().startsWith(start.toLowerCase()))
    .sort((a, b) => b.length - a.length);
  const least = (logLevels[name] ?? "information").toLowerCase();
  return level !== "none" && LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(least);
}

export function readJson(appDir: string, name: string): ReturnType<JSON["parse"]> {
  const file = join(appDir, name);
  try {
    return JSON.parse(readFileSync(file, "utf8").trim());
  } catch (error) {
    throw new Error(`cannot read ${file}: ${(error as Error).message}`);
  }
}

/** The defaults are those of the Flex Consumption plan. */
export function readHostConfig(appDir: string): HostConfig {
  const { functionTimeout = "00:30:00", extensions = {}, logging } = readJson(appDir, "host.json");
  const bus = extensions.serviceBus ?? {};
  return {
    routePrefix: extensions.http?.routePrefix ?? "api",
    functionTimeoutMs: functionTimeout === "-1" ? Infinity : milliseconds(functionTimeout),
    logLevels: logging?.logLevel ?? {},
    serviceBus: {
      maxConcurrentCalls: bus.maxConcurrentCalls ?? 16,
      maxConcurrentSessions: bus.maxConcurrentSessions ?? 8,
      maxMessageBatchSize: bus.maxMessageBatchSize ?? 1000,
      sessionIdleMs: milliseconds(bus.sessionIdleTimeout ?? "00:01:00"),
      lockRenewalMs: milliseconds(bus.maxAutoLockRenewalDuration ?? "00:05:00"),
    },
  };
}

function milliseconds(timeSpan: string): number {
  const match = /^(?:(\d+)\.)?(\d+):(\d+):(\d+(?:\.\d+)?)$/.exec(timeSpan);
  if (!match) throw new Error(`host.json: ${JSON.stringify(timeSpan)} is not a time span such as "00:05:00"`);
  const [days = 0, hours = 0, minutes = 0, seconds = 0] = match.slice(1).map((part) => Number(part ?? 0));
  return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
}

/** Replaces each `%NAME%` in a binding with that app setting. */
export function expandSettings(text: string): string {
  return text.replace(/%([^%]+)%/g, (_, name: string) => {
    const value = process.env[name];
    if (!value) throw new Error(`'%${name}%' does not resolve to a value: set the app setting ${name}`);
    return value;
  });
}
