// The values of an azd environment, checked and parsed.
import { readFileSync } from "node:fs";
import { HookError } from "./az.ts";
import type { Host } from "./host.ts";

export type Group = { id: string; subscription: string; name: string };

/** `name` is that of Trimtab's own resource group, of its deployment stack and of its app registration. */
export type Environment = { name: string; subscription: string };

export function required({ env }: Host, name: string): string {
  const value = env[name]?.trim();
  if (value) return value;
  throw new HookError(`${name} is not set. Run azd up, or set it with azd env set.`);
}

export function environmentOf(host: Host): Environment {
  return { name: `trimtab-${required(host, "AZURE_ENV_NAME")}`, subscription: required(host, "AZURE_SUBSCRIPTION_ID") };
}

export function save(host: Host, name: string, value: string): void {
  // azd finds the environment in AZURE_ENV_NAME, which it gave to this hook.
  const { status, stdout, stderr } = host.run("azd", ["env", "set", name, value]);
  if (status !== 0) throw new HookError(`azd env set ${name} failed: ${(stderr || stdout).trim()}`);
}

function invalid(name: string, problem: string): HookError {
  return new HookError(`${name} ${problem}. Correct it with azd env set.`);
}

function entriesOf({ env }: Host, name: string): string[] {
  return (env[name] ?? "").split(",").flatMap((entry) => entry.trim() || []);
}

export function isOn({ env }: Host, name: string, unlessSet: boolean): boolean {
  const value = env[name]?.trim().toLowerCase() || String(unlessSet);
  if (value !== "true" && value !== "false") throw invalid(name, "must be true or false");
  return value === "true";
}

const groupId = /^\/subscriptions\/([^/]+)\/resourceGroups\/([\p{L}\p{N}_.()-]+)\/?$/iu;

export function groupsIn(host: Host, name: string): Group[] {
  const inOwnSubscription = `/subscriptions/${environmentOf(host).subscription}/resourceGroups/`;
  const groups = entriesOf(host, name).map((entry): Group => {
    const [, subscription, group] = groupId.exec(entry.startsWith("/") ? entry : inOwnSubscription + entry) ?? [];
    if (subscription && group) {
      return { id: `/subscriptions/${subscription}/resourceGroups/${group}`, subscription, name: group };
    }
    const hint = /^[a-z]:/i.test(entry) ? " (Git Bash rewrites ids as paths unless MSYS_NO_PATHCONV=1 is set)" : "";
    throw invalid(
      name,
      `has ${JSON.stringify(entry)}, which is neither the name nor the id of a resource group${hint}`,
    );
  });
  return [...new Map(groups.map((group) => [group.id.toLowerCase(), group])).values()];
}

/** main.bicep reads the same list in the same way. */
export function tagsOf(host: Host): Record<string, string> {
  const tags = entriesOf(host, "TRIMTAB_TAGS").map((entry) => {
    const [, name, value] = /^([^=<>%&\\?/]+)=(.*)$/.exec(entry) ?? [];
    if (name !== undefined && value !== undefined) return [name.trim(), value.trim()] as const;
    throw invalid("TRIMTAB_TAGS", `has ${JSON.stringify(entry)}; write NAME=VALUE, with none of <>%&\\?/ in the name`);
  });
  if (new Set(tags.map(([name]) => name.toLowerCase())).size < tags.length)
    throw invalid("TRIMTAB_TAGS", "repeats a name");
  return Object.fromEntries(tags);
}

/** The windows that Azure Monitor allows, of those that are no shorter than the time between two evaluations. */
const alertMinutes = ["15", "30", "45", "60", "120", "180", "240", "300", "360", "1440", "2880"];

/** Refuses what azd or the templates would trip over later, with a message that does not name the value. */
export function checkValues(host: Host): void {
  const parameters = readFileSync(new URL("../main.parameters.json", import.meta.url), "utf8");
  for (const name of parameters.match(/(?<=\$\{)\w+/g) ?? []) {
    const value = host.env[name];
    if (!value) continue;
    if (!fitsInJsonString(value)) {
      throw invalid(name, 'goes into JSON as it is, so write " as \\", \\ as \\\\ and a line break as \\n');
    }
    if (name.startsWith("TRIMTAB_ALWAYS_READY") && !/^\d+$/.test(value)) throw invalid(name, "must be a whole number");
    if (name === "TRIMTAB_SWEEP_ALERT_MINUTES" && !alertMinutes.includes(value)) {
      throw invalid(name, `must be one of ${alertMinutes.join(", ")}`);
    }
  }
  for (const name of ["TRIMTAB_MASTERS", "TRIMTAB_NIC_POOLS", "TRIMTAB_PRIVATE_LINK", "TRIMTAB_EVENTS"])
    isOn(host, name, false);
  tagsOf(host);
}

function fitsInJsonString(value: string): boolean {
  try {
    return typeof JSON.parse(`"${value}"`) === "string";
  } catch {
    return false;
  }
}
