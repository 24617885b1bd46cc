import * as z from "zod";
import type { Cloud } from "../cloud.ts";
import { isWithin, parentOf, same, topLevelOf } from "../ids.ts";
import { asJson } from "../json.ts";
import { refuseInUse } from "../references.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { named, type Ref, ref, tracked } from "../schema.ts";
import type { Resource, World } from "../world.ts";
import type { LoadBalancer } from "./load-balancer-schema.ts";
import { checkJoins, checkOneOfEachType, checkSetOfMachine } from "./pool-joins.ts";
import { addressFields, assignPrivateAddresses } from "./private-addresses.ts";
import { checkPublicIpIsFree, type PublicIp } from "./public-ip.ts";

const off = z.boolean().default(false);

const configurationSchema = z.looseObject({
  ...named,
  properties: z.looseObject({
    ...addressFields,
    subnet: ref("subnets"),
    primary: z.boolean().optional(),
    loadBalancerBackendAddressPools: z.array(ref("backendAddressPools")).optional(),
    loadBalancerInboundNatRules: z.array(ref("inboundNatRules")).optional(),
  }),
});

const schema = z.looseObject({
  ...tracked,
  kind: z.string().default("Regular"),
  properties: z.looseObject({
    ipConfigurations: z.array(configurationSchema).min(1).max(256),
    networkSecurityGroup: ref("networkSecurityGroups").optional(),
    dnsSettings: z.looseObject({ dnsServers: z.array(z.string()).default([]) }).prefault({}),
    enableAcceleratedNetworking: off,
    enableIPForwarding: off,
    disableTcpStateTracking: off,
    nicType: z.string().default("Standard"),
    auxiliaryMode: z.string().default("None"),
    auxiliarySku: z.string().default("None"),
  }),
});

type Configuration = z.infer<typeof configurationSchema>;
export type NetworkInterface = z.infer<typeof schema>;

const FIXED = {
  hostedWorkloads: [],
  tapConfigurations: [],
  allowPort25Out: true,
  vnetEncryptionSupported: false,
  defaultOutboundConnectivityEnabled: false,
};

function poolsOf({ properties }: Configuration): Ref[] {
  return properties.loadBalancerBackendAddressPools ?? [];
}

function membershipsOf(configuration: Configuration): Ref[] {
  return [...poolsOf(configuration), ...(configuration.properties.loadBalancerInboundNatRules ?? [])];
}

function balancersOf(configurations: Configuration[], world: World): LoadBalancer[] {
  const ids = new Set(configurations.flatMap(membershipsOf).map(({ id }) => parentOf(id).toLowerCase()));
  return [...ids].flatMap((id) => world.get<LoadBalancer>(id)?.body ?? []);
}

function checkNatRulesAreFree({ properties }: Configuration, nicId: string, world: World): void {
  for (const { id } of properties.loadBalancerInboundNatRules ?? []) {
    const user = world.holdersOf(id).find((holder) => !isWithin(holder, nicId));
    if (user) refuse("InboundNatRuleInUse", `${id} already leads to ${user}.`);
  }
}

function checkBalancers(id: string, configurations: Configuration[], world: World): void {
  const balancers = balancersOf(configurations, world);
  checkOneOfEachType("NetworkInterfaceUsesMultipleLoadBalancersOfSameType", id, balancers);
  const addresses = configurations.flatMap(({ properties }) => properties.publicIPAddress?.id ?? []);
  for (const address of addresses) checkPublicIpIsFree(address, id, world);
  const skus = [...balancers, ...addresses.map((address) => world.get<PublicIp>(address)?.body)].map(
    (one) => one?.sku.name,
  );
  if (new Set(skus).size > 1) {
    refuse("DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed", `${id} is used with both Basic and Standard.`);
  }
  for (const configuration of configurations) checkNatRulesAreFree(configuration, id, world);
  checkJoins(id, configurations, world);
}

/** A PUT of its present settings repairs a failed interface. One that also joins a pool is refused. */
function checkNewPools({ id, body, before }: Write<NetworkInterface>, world: World): void {
  if (!before) return;
  const [had, has] = [before.body, body].map(({ properties }) => properties.ipConfigurations.flatMap(poolsOf));
  const joined = has?.filter((pool) => !had?.some((old) => same(old.id, pool.id))) ?? [];
  if (joined.length === 0) return;
  if (before.state === "Failed") refuse("NetworkInterfaceInFailedState", `${id} is Failed, and cannot join a pool.`);
  const machine = world.get(world.holdersOf(id)[0] ?? "");
  if (machine)
    checkSetOfMachine(
      machine.body,
      joined.map((pool) => parentOf(pool.id)),
      world,
    );
}

/** Azure restarts a running machine to give it another primary address. */
function noteRestart({ id, body }: Resource<NetworkInterface>, before: NetworkInterface, world: World): void {
  const [was, is] = [before, body].map(
    ({ properties }) => properties.ipConfigurations.find((one) => one.properties.primary)?.properties.privateIPAddress,
  );
  const machine = world.get(world.holdersOf(id)[0] ?? "");
  if (was === is || machine?.hidden.power !== "running") return;
  world.disruptions.push({ id: machine.id, kind: "restart", cause: "privateIPAddress" });
}

function admit(write: Write<NetworkInterface>, { world }: Cloud): void {
  const { id, body, before } = write;
  const configurations = body.properties.ipConfigurations;
  for (const { properties } of configurations) {
    properties.primary = configurations.length === 1 || (properties.primary ?? false);
  }
  if (configurations.filter(({ properties }) => properties.primary).length !== 1) {
    refuse("NetworkInterfaceMustHaveOnePrimaryIpConfiguration", `Exactly one IP configuration of ${id} is primary.`);
  }
  checkBalancers(id, configurations, world);
  checkNewPools(write, world);
  assignPrivateAddresses(write, configurations, before?.body.properties.ipConfigurations ?? [], world);
}

/** Takes an interface out of the pools and NAT rules that no longer exist. Its etag moves either way. */
export function dropLostMemberships(nicId: string, world: World): void {
  const body = structuredClone(world.get<NetworkInterface>(nicId)?.body);
  const exists = ({ id }: Ref): boolean => {
    const { backendAddressPools = [], inboundNatRules = [] } =
      world.get<LoadBalancer>(parentOf(id))?.body.properties ?? {};
    return [...backendAddressPools, ...inboundNatRules].some((child) => same(child.id, id));
  };
  for (const { properties } of body?.properties.ipConfigurations ?? []) {
    for (const list of ["loadBalancerBackendAddressPools", "loadBalancerInboundNatRules"] as const) {
      const kept = properties[list]?.filter(exists);
      properties[list] = kept?.length ? kept : undefined;
    }
  }
  world.update(nicId, { body });
}

export const networkInterface: ResourceType<NetworkInterface> = {
  type: "Microsoft.Network/networkInterfaces",
  schema,
  readOnly: [...Object.keys(FIXED), "macAddress", "virtualMachine", "primary"],
  children: { ipConfigurations: {} },
  // Only an interface that a machine is using takes time to change.
  isSynchronous: (before, { world }) => !before || world.holdersOf(before.id).length === 0,
  admit,
  checkRequest({ cloud, method, path }): void {
    const owner = cloud.world.get(path)?.hidden.owner;
    if (owner && method !== "GET") refuse("CannotModifyNicAttachedToPrivateLink", `${path} belongs to ${owner}.`);
  },
  stored(nic, before, { world }): void {
    const { id, body } = nic;
    if (before) noteRestart(nic, before.body, world);
    const pools = body.properties.ipConfigurations.flatMap(poolsOf);
    const neighbours = pools.flatMap((pool) => [pool.id, ...world.holdersOf(pool.id)]).map(topLevelOf);
    for (const other of new Set(neighbours)) if (!same(other, id)) world.update(other);
  },
  admitDelete({ id, hidden }, { world }): void {
    refuseInUse("NicInUse", id, world);
    if (Number(hidden.reservedUntil) > Date.now()) {
      refuse("NicReservedForAnotherVm", `${id} is reserved for the virtual machine that was created with it.`);
    }
  },
  present({ properties }, { id, guid, hidden: { owner } }, { world }): void {
    const ownerField = /\/privateEndpoints\//i.test(`${owner}`) ? "privateEndpoint" : "privateLinkService";
    if (owner) properties[ownerField] = { id: owner };
    const [machine] = world.holdersOf(id);
    const macAddress = `00-0D-3A-${guid.slice(0, 6).toUpperCase().match(/../g)?.join("-")}`;
    const dns = { appliedDnsServers: [], internalDomainNameSuffix: "simulated.internal.invalid" };
    Object.assign(properties, FIXED, { dnsSettings: { ...asJson(properties.dnsSettings), ...dns } });
    if (machine) Object.assign(properties, { virtualMachine: { id: machine }, primary: true, macAddress });
  },
};
