import type { FieldChange } from "../../model/change.ts";
import { omit, textAt } from "../../model/json.ts";
import { sameText } from "../id.ts";
import {
  type Balancer,
  type Child,
  type ChildList,
  childLists,
  childNouns,
  type ListedChild,
} from "../network/balancer.ts";
import { compareChild, statedFields } from "../network/compare.ts";
import { readOnlyFields } from "../network/fields.ts";
import { memberChanges, memberId, memberList, mergeMembers, nicMembers } from "../network/members.ts";
import { ipMembers, mergeChild, writableChild } from "../network/merge.ts";
import { validateBalancer } from "../network/validate.ts";
import {
  type Body,
  type ChildName,
  defineType,
  type FieldKey,
  type ResourceType,
  type Violation,
} from "./resource-type.ts";

/** Stands for the IP members of a pool, which are written together. */
export function membersId(poolId: string): string {
  return `${poolId}/${memberList}/*`;
}

export function memberKey({ name }: Child): FieldKey {
  return `members/${name.toLowerCase()}`;
}

const membersOf = (pool: Body | undefined): Child[] => ipMembers(pool as Child | undefined);

function membersAfter(desired: Body, live: Body, stale: ReadonlySet<FieldKey>): Child[] {
  return mergeMembers(membersOf(live), membersOf(desired), (member) => stale.has(memberKey(member)));
}

/** In the body of the load balancer, ARM accepts a change of members and does nothing. */
const members = defineType({
  noun: "members",
  write: "endpoint",
  diff: (desired: Body, live: Body, stale: ReadonlySet<FieldKey>): FieldChange[] =>
    memberChanges(membersOf(live), membersAfter(desired, live, stale)),
  merge(desired: Body, live: Body, stale: ReadonlySet<FieldKey>): Body {
    const pool = writableChild("backendAddressPools", live as Child);
    return { ...pool, properties: { ...pool.properties, [memberList]: membersAfter(desired, live, stale) } };
  },
  keys: (pool: Body): FieldKey[] => membersOf(pool).map(memberKey),
  uses: (): [] => [],
  items(poolId: string, live: Body, desired?: Body): ReturnType<NonNullable<ResourceType["items"]>> {
    const wanted = new Map(membersOf(desired).map((member) => [memberKey(member), member]));
    return membersOf(live).map((member) => {
      const asked = wanted.get(memberKey(member));
      const altered = asked !== undefined && compareChild(memberList, asked, member).length > 0;
      return { key: memberKey(member), id: memberId(poolId, member), altered };
    });
  },
});

const particular: Partial<Record<ChildList, Partial<ResourceType>>> = {
  frontendIPConfigurations: { required: true, immutable: ["zones"] },
  backendAddressPools: {
    children: { [memberList]: members },
    usedBy: (pool: Body): string[] => nicMembers(pool as Child),
  },
};

function childType(list: ChildList): ResourceType {
  return defineType({
    noun: childNouns[list],
    write: "inline",
    readOnly: readOnlyFields[list],
    diff: (desired: Body, live: Body): FieldChange[] => compareChild(list, desired as Child, live as Child),
    merge: (desired: Body, live: Body): Body => mergeChild(list, desired as Child, live as Child),
    writable: (live: Body): Body => writableChild(list, live as Child),
    summary: (body: Body): [string, unknown][] => statedFields(list, body as Child),
    contested: ["frontendIPConfiguration", "protocol", "frontendPort", "backendPort", "enableFloatingIP"],
    ...particular[list],
  });
}

/** What only replacing a load balancer can change. */
export function fixedSettings(balancer: Balancer): Record<string, string | undefined> {
  const { location, sku } = balancer;
  const edgeZone = textAt(balancer, "extendedLocation", "name");
  return { location, edgeZone, sku: `${sku?.name ?? "Basic"} ${sku?.tier ?? "Regional"}` };
}

function nameOf(listed: ListedChild | undefined): ChildName | undefined {
  return listed && { list: listed.list, name: listed.child.name };
}

export const loadBalancer: ResourceType = defineType({
  noun: "load balancer",
  children: Object.fromEntries(childLists.map((list) => [list, childType(list)])),
  summary: (body: Body): [string, unknown][] => [
    ["location", body.location],
    ["sku", (body as Balancer).sku?.name],
  ],
  complete(body: Body): Body {
    const { sku, properties } = body as Balancer;
    // The Basic SKU has no outbound rules, and refuses even an empty list of them.
    const hasNone = sameText(sku?.name, "Basic") && !properties.outboundRules?.length;
    return hasNone ? { ...body, properties: omit(properties, ["outboundRules"]) } : body;
  },
  validate: (body: Body): Violation[] =>
    validateBalancer(body as Balancer).map(({ child, other, field, message, reason }) => ({
      child: nameOf(child),
      other: nameOf(other),
      field,
      message,
      isLimit: reason === "FieldValueTooMany",
    })),
});
