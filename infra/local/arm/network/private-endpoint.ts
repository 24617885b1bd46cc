import * as z from "zod";
import { provision } from "../admission.ts";
import type { Cloud } from "../cloud.ts";
import { lastSegment, parseAddress, same, subscriptionOf } from "../ids.ts";
import { asJson, type Json, without } from "../json.ts";
import { refuse, refuseForNow } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { named, ref, tracked } from "../schema.ts";
import { removeResource } from "../types.ts";
import { childrenOf } from "../view.ts";
import type { Resource, World } from "../world.ts";
import { networkInterface } from "./network-interface.ts";
import {
  admits,
  type Connection,
  interfaceIdOf,
  type PrivateLinkService,
  privateLinkService,
} from "./private-link-service.ts";

const MAX_PER_SERVICE = 1000;

const requests = z
  .array(
    z.looseObject({
      ...named,
      properties: z.looseObject({ privateLinkServiceId: z.string(), requestMessage: z.string().max(140).optional() }),
    }),
  )
  .default([]);

const schema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    subnet: ref("subnets"),
    privateLinkServiceConnections: requests,
    manualPrivateLinkServiceConnections: requests,
  }),
});

type PrivateEndpoint = z.infer<typeof schema>;
type Service = Resource<PrivateLinkService>;

const LISTS = ["privateLinkServiceConnections", "manualPrivateLinkServiceConnections"] as const;
const DISCONNECTED = {
  status: "Disconnected",
  description: "The connection was deleted.",
  actionsRequired: "Recreate",
};

function targetsOf({ properties }: PrivateEndpoint): string[] {
  return LISTS.flatMap((list) => properties[list].map((one) => one.properties.privateLinkServiceId));
}

function isApprovedAtOnce({ id, body }: Pick<Write<PrivateEndpoint>, "id" | "body">, service: Service): boolean {
  const isManual = body.properties.manualPrivateLinkServiceConnections.length > 0;
  return !isManual || admits(service.body.properties.autoApproval, `${parseAddress(id)?.subscription}`);
}

function admit({ id, body, before, hidden }: Write<PrivateEndpoint>, { world }: Cloud): void {
  const [target, ...more] = targetsOf(body);
  if (!target || more.length > 0) refuse("PrivateEndpointMustHaveOneConnection", `${id} takes one connection.`);
  if (before) {
    const isSame =
      same(targetsOf(before.body)[0], target) && same(before.body.properties.subnet.id, body.properties.subnet.id);
    if (!isSame) refuse("CannotChangePrivateLinkConnectionOnPrivateEndpoint", `${id} keeps its service and subnet.`);
    return;
  }
  const byAlias = world.claimant(`alias ${target}`);
  const service = world.get<PrivateLinkService>(byAlias ?? target);
  if (!service || !same(service.type, privateLinkService.type)) {
    refuse("InvalidPrivateLinkServiceId", `${target} is not the id or alias of a private link service.`);
  }
  const { visibility, privateEndpointConnections } = service.body.properties;
  const isNeighbour = same(subscriptionOf(id), subscriptionOf(service.id));
  if (!isNeighbour && !admits(visibility, `${parseAddress(id)?.subscription}`)) {
    refuse("PrivateLinkServiceNotVisible", `${target} is not visible to the subscription of ${id}.`);
  }
  if (privateEndpointConnections.length >= MAX_PER_SERVICE) {
    refuse("PrivateEndpointsPerPrivateLinkServiceLimitReached", `${target} has ${MAX_PER_SERVICE} endpoints.`);
  }
  if (service.state === "Failed") refuse("ReferencedResourceNotProvisioned", `${target} is Failed.`);
  if (service.state !== "Succeeded") refuseForNow("ReferencedResourceNotProvisioned", `${target} is ${service.state}.`);
  hidden.service = service.id;
}

function connectionName({ id, guid }: Resource): string {
  return `${lastSegment(id).slice(0, 43)}.${guid}`;
}

function serviceOf({ hidden }: Resource, world: World): Service | undefined {
  return world.get<PrivateLinkService>(String(hidden.service));
}

/** `endpoints` holds the read-only fields of each connection, by its name. */
function setConnections(service: Service, connections: Connection[], endpoints: Json, world: World): void {
  const body = { ...service.body, properties: { ...service.body.properties, privateEndpointConnections: connections } };
  world.update(service.id, { body, hidden: { ...service.hidden, endpoints } });
}

function connect(endpoint: Resource<PrivateEndpoint>, service: Service, world: World): void {
  const { id, body } = endpoint;
  const name = connectionName(endpoint);
  const request = body.properties.manualPrivateLinkServiceConnections[0]?.properties.requestMessage;
  const state = isApprovedAtOnce(endpoint, service)
    ? ({ status: "Approved", description: "Approved", actionsRequired: "None" } as const)
    : ({ status: "Pending", description: request ?? "Awaiting Approval", actionsRequired: "None" } as const);
  const connection = {
    id: `${service.id}/privateEndpointConnections/${name}`,
    name,
    properties: { privateLinkServiceConnectionState: state },
  };
  const linkIdentifier = String(world.next("links"));
  const facts = { privateEndpoint: { id }, privateEndpointLocation: body.location, linkIdentifier };
  const endpoints = { ...asJson(service.hidden.endpoints), [name]: facts };
  setConnections(service, [...service.body.properties.privateEndpointConnections, connection], endpoints, world);
}

const readOnlyState = { readOnly: ["privateLinkServiceConnectionState"] };

/** Connects to private link services, and to no other kind of resource. */
export const privateEndpoint: ResourceType<PrivateEndpoint> = {
  type: "Microsoft.Network/privateEndpoints",
  schema,
  namePattern: /^[a-z0-9][\w.-]{0,62}\w$/i,
  readOnly: ["networkInterfaces"],
  children: { privateLinkServiceConnections: readOnlyState, manualPrivateLinkServiceConnections: readOnlyState },
  admit,
  stored(endpoint, before, { world }): void {
    const service = serviceOf(endpoint, world);
    if (service && !before) connect(endpoint, service, world);
  },
  finish(endpoint, cloud): void {
    const { location, properties } = endpoint.body;
    const ipConfigurations = [{ name: "privateEndpointIpConfig", properties: { subnet: properties.subnet } }];
    const body = { location, properties: { ipConfigurations } };
    provision(networkInterface, interfaceIdOf(endpoint), body, cloud, { owner: endpoint.id });
  },
  removed(endpoint, cloud): void {
    removeResource({ id: interfaceIdOf(endpoint) }, cloud);
    const [service, name] = [serviceOf(endpoint, cloud.world), connectionName(endpoint)];
    if (!service) return;
    const others = service.body.properties.privateEndpointConnections.filter((one) => one.name !== name);
    setConnections(service, others, without(asJson(service.hidden.endpoints), [name]), cloud.world);
  },
  present(view, endpoint, { world }): void {
    const connections = serviceOf(endpoint, world)?.body.properties.privateEndpointConnections;
    const own = connections?.find(({ name }) => name === connectionName(endpoint));
    view.properties.networkInterfaces = [{ id: interfaceIdOf(endpoint) }];
    for (const { properties } of LISTS.flatMap((list) => childrenOf(view, list))) {
      asJson(properties).privateLinkServiceConnectionState =
        own?.properties.privateLinkServiceConnectionState ?? DISCONNECTED;
    }
  },
};
