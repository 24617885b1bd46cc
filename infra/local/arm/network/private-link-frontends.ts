// What a private link service asks of its load balancer, checked when either is written.
import { parentOf, same } from "../ids.ts";
import { refuse } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import type { Ref } from "../schema.ts";
import type { World } from "../world.ts";
import type { LoadBalancer } from "./load-balancer-schema.ts";
import { frontendVersion } from "./pool-joins.ts";

const SERVICE = /\/privateLinkServices\/[^/]+$/i;
const MAX_PER_LOAD_BALANCER = 8;

export function privateLinksOn({ properties }: LoadBalancer, world: World): string[] {
  return [...new Set(properties.frontendIPConfigurations.flatMap(({ id }) => world.holdersOf(id, SERVICE)))];
}

function checkCanServe(frontendId: string, balancer: LoadBalancer, world: World): void {
  const id = parentOf(frontendId);
  const { frontendIPConfigurations, backendAddressPools } = balancer.properties;
  const frontend = frontendIPConfigurations.find((one) => same(one.id, frontendId));
  if (!frontend) {
    const message = `${frontendId} is referenced by a private link service, and cannot be removed.`;
    refuse("CannotRemoveFrontendIpConfigurationWithPrivateLinkService", message);
  }
  if (balancer.sku.name !== "Standard") {
    refuse("PrivateLinkServiceIsNotSupportedForBasicLoadBalancer", `${id} is ${balancer.sku.name}, not Standard.`);
  }
  if (frontendVersion(frontend, world) !== "IPv4") {
    refuse("PrivateLinkServiceIsNotSupportedForIPv6", `${frontendId} is IPv6.`);
  }
  // Azure's message names the load balancer and no pool or rule, so an address in any pool counts.
  if (backendAddressPools.some(({ properties }) => properties.loadBalancerBackendAddresses?.length)) {
    const message = `Private link service is not supported for ${id}, which has backend addresses set by IP address.`;
    refuse("PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer", message);
  }
}

export function checkPrivateLinksStay({ body, before }: Write<LoadBalancer>, world: World): void {
  for (const { id } of before?.body.properties.frontendIPConfigurations ?? []) {
    if (world.holdersOf(id, SERVICE).length > 0) checkCanServe(id, body, world);
  }
}

export function checkFrontends(serviceId: string, frontends: Ref[], previous: Ref[], world: World): void {
  const dropped = previous.find((old) => !frontends.some(({ id }) => same(id, old.id)));
  if (dropped) refuse("PrivateLinkServiceFrontendCannotBeChanged", `${serviceId} cannot leave ${dropped.id}.`);
  const balancerId = parentOf(frontends[0]?.id ?? "");
  const balancer = world.get<LoadBalancer>(balancerId)?.body;
  if (!balancer || frontends.some(({ id }) => !same(parentOf(id), balancerId))) {
    refuse("PrivateLinkServiceCannotUseMultipleLoadBalancers", `The frontends of ${serviceId} take one load balancer.`);
  }
  const isOther = (id: string): boolean => !same(id, serviceId);
  for (const { id } of frontends) {
    checkCanServe(id, balancer, world);
    const rival = world.holdersOf(id, SERVICE).find(isOther);
    if (rival) refuse("FrontendIpConfigurationInUseByPrivateLinkService", `${id} is already used by ${rival}.`);
  }
  if (privateLinksOn(balancer, world).filter(isOther).length >= MAX_PER_LOAD_BALANCER) {
    const message = `${balancerId} already has ${MAX_PER_LOAD_BALANCER} private link services.`;
    refuse("PrivateLinkServicesPerLoadBalancerLimitReached", message);
  }
}
