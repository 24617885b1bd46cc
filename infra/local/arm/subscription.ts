import type { Call } from "./call.ts";
import { TENANT_ID } from "./cloud.ts";
import { jsonBody, type Reply } from "./http.ts";
import { same } from "./ids.ts";
import { asJson, type Json, without } from "./json.ts";
import { isRegistered, servedVersions } from "./providers.ts";
import { existing } from "./reads.ts";
import { refuse } from "./refusal.ts";
import { displayName, regions, zonesOf } from "./regions.ts";
import { allTypes } from "./types.ts";
import { setTags } from "./writes.ts";

const ZONAL = /\/(publicIPAddresses|publicIPPrefixes|natGateways|virtualMachines|virtualMachineScaleSets|disks)$/;

export function getSubscription({ address: { subscription, scope } }: Call): Reply {
  const body = { id: scope, subscriptionId: subscription, tenantId: TENANT_ID, displayName: "Local", state: "Enabled" };
  return { status: 200, body };
}

export function listLocations({ address }: Call): Reply {
  const value = regions.map((name) => {
    const mappings = zonesOf(name).map((zone) => ({ logicalZone: zone, physicalZone: `${name}-az${zone}` }));
    return {
      id: `${address.scope}/locations/${name}`,
      name,
      type: "Region",
      displayName: displayName(name),
      metadata: { regionType: "Physical" },
      ...(mappings.length > 0 && { availabilityZoneMappings: mappings }),
    };
  });
  return { status: 200, body: { value } };
}

export function getProvider(call: Call): Reply {
  const { address } = call;
  const types = allTypes().filter(({ type }) => same(type.split("/")[0], address.type));
  const namespace = types[0]?.type.split("/")[0];
  if (!namespace) refuse("InvalidResourceNamespace", `${address.type} is not simulated.`, 404);
  const zoneMappings = regions.map((region) => ({ location: displayName(region), zones: zonesOf(region) }));
  const resourceTypes = types.map(({ type }) => ({
    resourceType: type.slice(namespace.length + 1),
    locations: regions.map(displayName),
    apiVersions: servedVersions(type).toReversed(),
    ...(ZONAL.test(type) && { zoneMappings }),
  }));
  const id = `${address.scope}/providers/${namespace}`;
  const registrationState = isRegistered(namespace, call) ? "Registered" : "NotRegistered";
  return { status: 200, body: { id, namespace, registrationState, resourceTypes } };
}

function tagsAfter(call: Call, present: Json): unknown {
  const { operation = "Replace", properties } = jsonBody(call);
  const sent = asJson(asJson(properties).tags);
  const untouched = without(
    present,
    Object.keys(present).filter((name) => Object.keys(sent).some((other) => same(name, other))),
  );
  if (same(`${operation}`, "Merge")) return { ...untouched, ...sent };
  return same(`${operation}`, "Delete") ? untouched : sent;
}

/** `{resource}/providers/Microsoft.Resources/tags/default`. */
export function tagsAtScope(call: Call): Reply {
  const before = existing(call, call.address.scope);
  const { body } = call.method === "GET" ? before : setTags(call, before, tagsAfter(call, before.body.tags ?? {}));
  const properties = { tags: body.tags ?? {} };
  return { status: 200, body: { id: call.path, name: "default", type: "Microsoft.Resources/tags", properties } };
}
