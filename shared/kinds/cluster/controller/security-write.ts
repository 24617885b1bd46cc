import { sameText } from "../../../arm/id.ts";
import { canonicalAddress } from "../../../arm/network/ip.ts";
import { addressFields, listIn, type SecurityRule, securityRuleOf } from "../service/security-rules.ts";
import type { SecurityEdit } from "./security.ts";
import { type ClusterStep, writable, writeStep } from "./steps.ts";
import type { Tenant } from "./tenant.ts";
import type { SecurityGroup, World } from "./world.ts";

export type SecurityShare = { tenant: Tenant; edits: SecurityEdit[] };

export function securityStep(shares: SecurityShare[], group: SecurityGroup, { settings }: World): ClusterStep {
  const rules = new Map(
    (group.properties.securityRules ?? []).map((rule) => [rule.name.toLowerCase(), writable(rule)]),
  );
  const edits = shares.flatMap(({ tenant, edits }) =>
    edits.map((edit) => ({ edit, tenant, key: edit.name.toLowerCase() })),
  );
  for (const { edit, key } of edits) {
    if (edit.action === "withdraw") withdraw(rules, key, edit.addresses);
    else if (edit.action === "remove" || edit.priority === undefined) rules.delete(key);
  }
  const nextPriority = priorities([...rules.values()]);
  for (const { edit, tenant, key } of edits) {
    if (edit.action !== "put") continue;
    const priority = edit.priority ?? nextPriority(edit.passage.access);
    const { name, properties } = securityRuleOf(edit.passage, priority, `Service ${tenant.name} of ${settings.name}`);
    const live = rules.get(key);
    rules.set(key, { name, ...live, properties: { ...live?.properties, ...properties } });
  }
  const body = writable(group, ["defaultSecurityRules", "networkInterfaces", "subnets", "flowLogs"]);
  body.properties.securityRules = [...rules.values()];
  return writeStep(
    { method: "PUT", id: settings.securityGroupId, body, ifMatch: group.etag },
    shares.map(({ tenant }) => tenant),
  );
}

function withdraw(rules: Map<string, SecurityRule>, key: string, addresses: string[]): void {
  const rule = rules.get(key);
  if (!rule) return;
  const left = listIn(rule, "destinationAddressPrefix").filter(
    (address) => !addresses.includes(canonicalAddress(address)),
  );
  if (left.length === 0) rules.delete(key);
  else rules.set(key, { ...rule, properties: { ...rule.properties, ...addressFields("destination", left) } });
}

/** Allow rules count up from 500 and deny rules down from 4095, which leaves 100 to 499 for people's overrides. */
function priorities(rules: SecurityRule[]): (access: "Allow" | "Deny") => number {
  const inbound = rules.filter(({ properties }) => sameText(properties.direction, "Inbound"));
  const taken = new Set(inbound.map(({ properties }) => properties.priority));
  const next = { Allow: 500, Deny: 4095 };
  return (access: "Allow" | "Deny"): number => {
    while (taken.has(next[access])) next[access] += access === "Allow" ? 1 : -1;
    taken.add(next[access]);
    return next[access];
  };
}
