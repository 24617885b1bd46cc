import { randomUUID } from "node:crypto";
import * as z from "zod";
import { newResource } from "../admission.ts";
import type { Cloud } from "../cloud.ts";
import { groupOf, lastSegment, same } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { named, oneOf, ref, tracked } from "../schema.ts";
import { removeResource } from "../types.ts";
import { childrenOf } from "../view.ts";
import type { Resource, World } from "../world.ts";
import { networkInterface } from "./network-interface.ts";
import { addressFields, assignPrivateAddresses } from "./private-addresses.ts";
import { checkFrontends } from "./private-link-frontends.ts";
import { subnetAt } from "./virtual-network.ts";

const MAX_NAT_ADDRESSES = 8;
const MAX_SUBSCRIPTIONS = 100;

const subscriptions = z.looseObject({ subscriptions: z.array(z.string()).default([]) }).optional();

const natConfiguration = z.looseObject({
  ...named,
  properties: z.looseObject({ ...addressFields, subnet: ref("subnets"), primary: z.boolean().optional() }),
});

const connection = z.object({
  ...named,
  properties: z.object({
    privateLinkServiceConnectionState: z.object({
      status: oneOf("Pending", "Approved", "Rejected"),
      description: z.string().default(""),
      actionsRequired: z.string().default("None"),
    }),
  }),
});

const schema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    fqdns: z.array(z.string()).default([]),
    visibility: subscriptions,
    autoApproval: subscriptions,
    enableProxyProtocol: z.boolean().default(false),
    loadBalancerFrontendIpConfigurations: z.array(ref("frontendIPConfigurations")).min(1),
    ipConfigurations: z.array(natConfiguration).min(1),
    privateEndpointConnections: z.array(connection).default([]),
  }),
});

export type PrivateLinkService = z.infer<typeof schema>;
export type Connection = z.infer<typeof connection>;
type NatConfiguration = z.infer<typeof natConfiguration>;

/** Whether a list of `visibility` or `autoApproval` takes a subscription in. */
export function admits(list: { subscriptions: string[] } | undefined, subscription: string): boolean {
  return list?.subscriptions.some((one) => one === "*" || same(one, subscription)) ?? false;
}

function checkSubscriptions({ id, body: { properties } }: Write<PrivateLinkService>): void {
  for (const list of ["visibility", "autoApproval"] as const) {
    if (Number(properties[list]?.subscriptions.length) > MAX_SUBSCRIPTIONS) {
      refuse(
        "PrivateLinkServiceSubscriptionLimitReached",
        `${list} of ${id} takes ${MAX_SUBSCRIPTIONS} subscriptions.`,
      );
    }
  }
  const unseen = properties.autoApproval?.subscriptions.find((one) => !admits(properties.visibility, one));
  if (unseen) {
    refuse("PrivateLinkServiceAutoApprovalNotSubsetOfVisibility", `${id} approves ${unseen}, which cannot see it.`);
  }
}

function checkNatConfigurations(id: string, configurations: NatConfiguration[], world: World): void {
  if (configurations.length > MAX_NAT_ADDRESSES) {
    refuse("PrivateLinkServiceIpConfigurationLimitReached", `${id} takes ${MAX_NAT_ADDRESSES} IP configurations.`);
  }
  for (const { id: own, properties } of configurations) {
    properties.primary = configurations.length === 1 || (properties.primary ?? false);
    if (properties.privateIPAddressVersion === "IPv6")
      refuse("PrivateLinkServiceIsNotSupportedForIPv6", `${own} is IPv6.`);
    if (subnetAt(properties.subnet.id, world)?.properties.privateLinkServiceNetworkPolicies !== "Disabled") {
      const message = `privateLinkServiceNetworkPolicies of ${properties.subnet.id} is not Disabled.`;
      refuse("PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled", message);
    }
  }
  if (configurations.filter(({ properties }) => properties.primary).length !== 1) {
    refuse("PrivateLinkServiceMustHaveOnePrimaryIpConfiguration", `Exactly one IP configuration of ${id} is primary.`);
  }
}

function checkNatChange(previous: NatConfiguration[], configurations: NatConfiguration[]): void {
  const fixed = ({ properties: one }: NatConfiguration): string =>
    [one.primary, one.subnet.id, one.privateIPAddress].join();
  for (const old of previous) {
    const kept = configurations.find(({ id }) => same(id, old.id));
    if (old.properties.primary && !(kept && same(fixed(kept), fixed(old)))) {
      refuse("PrivateLinkServicePrimaryIpConfigurationCannotBeChanged", `${old.id} is primary, and cannot be changed.`);
    }
    if (!kept) refuse("PrivateLinkServiceIpConfigurationCannotBeRemoved", `${old.id} cannot be removed.`);
  }
}

/** Connections come from endpoints. Only their own address approves, rejects or deletes them. */
function admitConnections({ body: { properties }, before, child }: Write<PrivateLinkService>): void {
  const previous = before?.body.properties.privateEndpointConnections ?? [];
  if (child?.list !== "privateEndpointConnections") {
    properties.privateEndpointConnections = previous;
    return;
  }
  const [was, is] = [previous, properties.privateEndpointConnections].map(
    (all) => all.find(({ name }) => same(name, child.name))?.properties.privateLinkServiceConnectionState.status,
  );
  if (!was) refuse("NotFound", `The connection ${child.name} was not found.`, 404);
  if (is && is !== was && (is === "Pending" || was === "Rejected")) {
    refuse("PrivateEndpointConnectionStatusCannotBeChanged", `${child.name} is ${was}, and cannot become ${is}.`);
  }
}

function admit(write: Write<PrivateLinkService>, { world }: Cloud): void {
  const { id, body, before, hidden, claims } = write;
  const { loadBalancerFrontendIpConfigurations: frontends, ipConfigurations } = body.properties;
  const previous = before?.body.properties;
  checkFrontends(id, frontends, previous?.loadBalancerFrontendIpConfigurations ?? [], world);
  checkSubscriptions(write);
  checkNatConfigurations(id, ipConfigurations, world);
  assignPrivateAddresses(write, ipConfigurations, previous?.ipConfigurations ?? [], world);
  checkNatChange(previous?.ipConfigurations ?? [], ipConfigurations);
  admitConnections(write);
  hidden.alias ??= `${lastSegment(id)}.${randomUUID()}.${body.location}.azure.privatelinkservice`.toLowerCase();
  claims.push(`alias ${hidden.alias}`);
}

/** The interface that Azure makes for a private link service or a private endpoint. */
export function interfaceIdOf({ id, guid }: Resource): string {
  return `${groupOf(id)}/providers/${networkInterface.type}/${lastSegment(id).slice(0, 39)}.nic.${guid}`;
}

/** The interface shows the NAT addresses, which the service itself has claimed. */
function writeInterface(service: Resource<PrivateLinkService>, cloud: Cloud): void {
  const id = interfaceIdOf(service);
  const { location, properties } = service.body;
  const ipConfigurations = properties.ipConfigurations.map((one) => ({
    ...one,
    id: `${id}/ipConfigurations/${one.name}`,
  }));
  const body = networkInterface.schema.parse({ location, properties: { ipConfigurations } });
  if (cloud.world.get(id)) cloud.world.update(id, { body });
  else {
    const nic = newResource(id, networkInterface.type, body, cloud);
    cloud.world.put({ ...nic, hidden: { owner: service.id }, provisioned: true });
  }
}

export const privateLinkService: ResourceType<PrivateLinkService> = {
  type: "Microsoft.Network/privateLinkServices",
  schema,
  readOnly: ["alias", "networkInterfaces"],
  children: { ipConfigurations: {}, privateEndpointConnections: { writable: true } },
  admit,
  finish: writeInterface,
  admitDelete({ id, body }): void {
    if (body.properties.privateEndpointConnections.length === 0) return;
    const message = `${id} cannot be deleted while it has private endpoint connections.`;
    refuse("PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted", message);
  },
  removed: (service, cloud) => removeResource({ id: interfaceIdOf(service) }, cloud),
  present(view, service): void {
    const { alias, endpoints } = service.hidden;
    Object.assign(view.properties, { alias, networkInterfaces: [{ id: interfaceIdOf(service) }] });
    // Only the interface shows a Dynamic address.
    for (const properties of childrenOf(view, "ipConfigurations").map((one): Json => asJson(one.properties))) {
      if (properties.privateIPAllocationMethod === "Dynamic") delete properties.privateIPAddress;
    }
    for (const { name, properties } of childrenOf(view, "privateEndpointConnections")) {
      Object.assign(asJson(properties), asJson(endpoints)[String(name)]);
    }
  },
};
