// Others add rules, subnets and pool members to a pool's companions, so a repair merges and never replaces.
import { type ArmResource, sameText } from "../../../arm/id.ts";
import { type Balancer, type Children, childKey, findChild } from "../../../arm/network/balancer.ts";
import { diffChildren } from "../../../arm/network/compare.ts";
import { mergeBalancer } from "../../../arm/network/merge.ts";
import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import { mergeTags, type Tags, tagChanges } from "../../../arm/tags.ts";
import type { Change, FieldChange } from "../../../model/change.ts";
import { type JsonObject, textAt, valueAt } from "../../../model/json.ts";
import { namesOf, sshPorts, sshRuleName, types } from "../resources/names.ts";
import type { Wanted } from "./layout.ts";
import { pinName } from "./memory.ts";
import { listAt, overlay, sameSet } from "./overlay.ts";
import type { Site } from "./ownership.ts";
import { canBuildOn, type Draft, type Task } from "./steps.ts";

type Repair = { body: JsonObject; fields: FieldChange[]; children?: Change[] };

/** Plans one companion or disk. With `mayCreate` false, one that is missing is only reported. */
export function planCompanion(site: Site, draft: Draft, wanted: Wanted, mayCreate: boolean = true): void {
  const { id, needs } = wanted;
  const live = site.found(id);
  const { changes, task } = live ? repairOf(site, wanted, live) : creationOf(site, wanted);
  draft.changes.push(...changes);
  if (isBusy(live)) draft.waiting = true;
  else if (task && canBuildOn(draft, needs) && (live || mayCreate)) draft.tasks.push(task);
  if (task || isBusy(live)) draft.unsettled.add(id.toLowerCase());
}

function creationOf({ scope, memory }: Site, { id, type, body }: Wanted): { changes: Change[]; task: Task } {
  // A vault that has held the authorities is brought back from deletion, never made anew.
  const recovers = type === types.vault && scope.pins[pinName(memory.lineage)] !== undefined;
  const sent = recovers ? { ...body, properties: { ...(body.properties as JsonObject), createMode: "recover" } } : body;
  return { changes: [{ action: "create", id, fields: [] }], task: { action: "create", id, body: sent } };
}

function repairOf(site: Site, wanted: Wanted, live: ArmResource): { changes: Change[]; task?: Task } {
  const { id, type } = wanted;
  if (type === types.roleAssignment) return { changes: [] };
  const tags = mergeTags(live.tags, wanted.body.tags as Tags);
  const { body, fields, children = [] } = merged(site, wanted, live);
  fields.push(...tagChanges(live.tags, tags));
  if (hasFailed(live)) fields.push({ path: "provisioningState", from: "Failed", to: "Succeeded" });
  const changes: Change[] = [...(fields.length > 0 ? [{ action: "update" as const, id, fields }] : []), ...children];
  if (changes.length === 0) return { changes };
  const method = type.startsWith("Microsoft.Network/") ? "PUT" : "PATCH";
  return { changes, task: { action: "write", id, write: { method, id, body: { ...body, tags }, ifMatch: live.etag } } };
}

function merged(site: Site, { id, type, body }: Wanted, live: ArmResource): Repair {
  const fields: FieldChange[] = [];
  const { properties } = body;
  switch (type) {
    case types.balancer:
      return mergedBalancer(site, id, properties as Children, live as Balancer);
    case types.securityGroup:
      return mergedSecurityGroup(id, listAt(properties, "securityRules"), live);
    case types.vault: {
      const access = { enableRbacAuthorization: true };
      overlay(live.properties, access, fields);
      return { body: { properties: access }, fields };
    }
    case types.nic:
      return { body: overlay(withoutOtherDns(live, body), { properties }, fields) as JsonObject, fields };
    case types.publicAddress:
    case types.routeTable:
    case types.virtualNetwork:
      return { body: overlay(live, { properties }, fields) as JsonObject, fields };
    default:
      // Nothing else in a disk, an identity or an availability set can change.
      return { body: {}, fields };
  }
}

/** The model's DNS server replaces the NIC's, where other lists are added to. */
function withoutOtherDns(live: ArmResource, wanted: JsonObject): ArmResource {
  const [asked, has] = [wanted, live].map((nic) => listAt(nic, "properties", "dnsSettings", "dnsServers"));
  if (!asked?.length || sameSet(asked, has ?? [])) return live;
  return { ...live, properties: { ...live.properties, dnsSettings: { dnsServers: [] } } };
}

function sshRuleKeys({ pool: { design } }: Site): string[] {
  const names = namesOf(design.suffix, design.dnsLabel);
  return sshPorts.map((_, index) => childKey("inboundNatRules", names.sshRule(index)));
}

function mergedBalancer(site: Site, id: string, wanted: Children, live: Balancer): Repair {
  // A frontend's zones are fixed when it is made.
  const frontendIPConfigurations = wanted.frontendIPConfigurations?.map((frontend) =>
    findChild(live, "frontendIPConfigurations", frontend.name) ? { ...frontend, zones: undefined } : frontend,
  );
  const [children, removable] = [{ ...wanted, frontendIPConfigurations }, sshRuleKeys(site)];
  return {
    body: mergeBalancer(live, children, removable),
    fields: [],
    children: diffChildren(id, live, children, removable),
  };
}

function mergedSecurityGroup(groupId: string, wanted: JsonObject[], live: ArmResource): Repair {
  const named = (rules: JsonObject[], name: unknown): JsonObject | undefined =>
    rules.find((rule) => sameText(textAt(rule, "name"), String(name)));
  const idOf = (name: unknown): string => `${groupId}/securityRules/${name}`;
  let rules = listAt(live, "properties", "securityRules");
  const children: Change[] = [];
  for (const name of new Set([...wanted.map((rule) => rule.name), sshRuleName])) {
    const [was, is] = [named(rules, name), named(wanted, name)];
    const fields = was && is ? ruleChanges(was, is) : [];
    if (was && is ? fields.length === 0 : was === is) continue;
    children.push({ action: was && is ? "update" : is ? "create" : "delete", id: idOf(name), fields });
    rules = [...rules.filter((rule) => rule !== was), ...(is ? [is] : [])];
  }
  return { body: { ...live, properties: { ...live.properties, securityRules: rules } }, fields: [], children };
}

function ruleChanges(live: JsonObject, wanted: JsonObject): FieldChange[] {
  // ARM has a singular and a plural field for each address and port.
  const values = (rule: JsonObject, name: string): unknown[] =>
    [name, `${name}s`, `${name}es`].flatMap((field) => valueAt(rule, "properties", field) || []);
  const names = Object.keys(wanted.properties as JsonObject).map((name) => name.replace(/Prefixes$/, "Prefix"));
  return names.flatMap((path) => {
    const [from, to] = [values(live, path), values(wanted, path)];
    return sameSet(from, to) ? [] : [{ path, from: from.join(", "), to: to.join(", ") }];
  });
}
