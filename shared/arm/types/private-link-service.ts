// A private link service. Its NAT addresses are compared by what they are, since their names follow from their order.
import type { FieldChange } from "../../model/change.ts";
import { listAt, omit, textAt, valueAt } from "../../model/json.ts";
import { lastSegment, sameText } from "../id.ts";
import type { Child } from "../network/balancer.ts";
import { frontendsOf } from "../network/private-link.ts";
import { sameSet } from "../overlay.ts";
import { type Body, defineType, type ResourceType } from "./resource-type.ts";

const settings: Record<string, (link: Body) => unknown[] | boolean> = {
  fqdns: (link: Body): unknown[] => listAt(link, "properties", "fqdns"),
  enableProxyProtocol: (link: Body): boolean => link.properties?.enableProxyProtocol === true,
  visibility: (link: Body): unknown[] => listAt(link, "properties", "visibility", "subscriptions"),
  autoApproval: (link: Body): unknown[] => listAt(link, "properties", "autoApproval", "subscriptions"),
};

function natOf(link: Body): Child[] {
  return listAt<Child>(link, "properties", "ipConfigurations");
}

function isStatic({ properties }: Child): boolean {
  return sameText(properties.privateIPAllocationMethod, "Static");
}

function natSummary(all: Child[]): string[] {
  return all.map((one) => (isStatic(one) ? String(one.properties.privateIPAddress) : "dynamic"));
}

/** Every address that it has, with the static ones that are asked for, and dynamic ones up to the count. */
function natAfter(desired: Body, live: Body): Child[] {
  const [wanted, has] = [natOf(desired), natOf(live)];
  const asked = new Set(wanted.filter(isStatic).map(({ properties }) => properties.privateIPAddress));
  const kept = has.map(({ name, properties }): Child => {
    const method = asked.delete(properties.privateIPAddress) ? { privateIPAllocationMethod: "Static" } : {};
    return { name, properties: { ...omit(properties, ["provisioningState"]), ...method } };
  });
  const statics = wanted.filter((one) => isStatic(one) && asked.has(one.properties.privateIPAddress));
  const unused = wanted.filter((one) => !isStatic(one) && !has.some(({ name }) => sameText(name, one.name)));
  const dynamics = unused.slice(0, Math.max(0, wanted.length - kept.length - statics.length));
  const added = [...statics, ...dynamics].map((one) => ({ ...one, properties: { ...one.properties, primary: false } }));
  return [...kept, ...added];
}

function natChanges(desired: Body, live: Body): FieldChange[] {
  const [wanted, has, after] = [natOf(desired), natOf(live), natAfter(desired, live)];
  const [from, to] = [has, wanted].map(([first]) => first?.properties.subnet?.id);
  if (!sameText(from, to)) return [{ path: "subnet", from: lastSegment(from ?? ""), to: lastSegment(to ?? "") }];
  if (after.length > wanted.length) return [{ path: "natAddresses", from: natSummary(has), to: natSummary(wanted) }];
  const [was, is] = [natSummary(has), natSummary(after)];
  return String(was) === String(is) ? [] : [{ path: "ipConfigurations", from: was, to: is }];
}

/** Azure removes no NAT address, and moves none to another subnet. */
const immutable = ["subnet", "natAddresses"];

/** `desired` with the live NAT addresses, if Azure cannot change those into its own. */
export function withPossibleNat(desired: Body, live: Body): Body {
  if (!natChanges(desired, live).some(({ path }) => immutable.includes(path))) return desired;
  return { ...desired, properties: { ...desired.properties, ipConfigurations: natOf(live) } };
}

export function staticNatAddresses(link: Body): string[] {
  return natSummary(natOf(link).filter(isStatic));
}

const plain = defineType({
  noun: "private link service",
  readOnly: ["alias", "networkInterfaces", "privateEndpointConnections"],
  children: {
    privateEndpointConnections: defineType({
      noun: "private endpoint connection",
      write: "DELETE",
      uses: (): [] => [],
      summary: (body: Body): [string, unknown][] => [
        ["privateEndpoint", textAt(body, "properties", "privateEndpoint", "id")],
        ["status", textAt(body, "properties", "privateLinkServiceConnectionState", "status")],
      ],
    }),
  },
  immutable,
  summary: (body: Body): [string, unknown][] => [
    ["alias", valueAt(body, "properties", "alias")],
    ["frontend", frontendsOf(body).map(lastSegment)[0]],
    ["ipConfigurations", natSummary(natOf(body))],
    ...Object.entries(settings).flatMap(([path, read]): [string, unknown][] =>
      [read(body)].flat().some(Boolean) ? [[path, read(body)]] : [],
    ),
  ],
});

export const privateLinkService: ResourceType = {
  ...plain,
  diff(desired: Body, live: Body): FieldChange[] {
    if (!desired.properties) return [];
    const changes = Object.entries(settings).flatMap(([path, read]) => {
      const [from, to] = [read(live), read(desired)];
      return sameSet([from].flat(), [to].flat()) ? [] : { path, from, to };
    });
    return [...natChanges(desired, live), ...changes];
  },
  merge(desired: Body, live: Body): Body {
    const body = plain.writable(live);
    const given = Object.entries(desired.properties ?? {}).filter(([name]) => name in settings);
    const ipConfigurations = natAfter(desired, live);
    return { ...body, properties: { ...body.properties, ...Object.fromEntries(given), ipConfigurations } };
  },
};
