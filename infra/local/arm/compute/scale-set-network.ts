// The network configuration of a model or an instance.
import { parentOf, same, topLevelOf } from "../ids.ts";
import { firstClash, type Json, without } from "../json.ts";
import {
  balancersAt,
  balancersNamedBy,
  balancersOfMembers,
  checkJoins,
  checkOneOfEachType,
  SCALE_SET_HAS_TWO,
} from "../network/pool-joins.ts";
import { refuse } from "../refusal.ts";
import type { World } from "../world.ts";
import { refuseParameter } from "./refusals.ts";
import type { InterfaceConfiguration } from "./scale-set-schema.ts";

type Part = { name: string; properties: { primary?: boolean } };

export function isPrimary(part: Part, all: Part[]): boolean {
  return all.length === 1 || part.properties.primary === true;
}

function checkParts(target: string, parts: Part[]): void {
  if (firstClash(parts, ({ name }) => name)) refuseParameter(target, `Two of ${target} have the same name.`);
  if (parts.filter((part) => isPrimary(part, parts)).length !== 1) {
    refuseParameter(target, `Exactly one of ${target} must be primary.`);
  }
}

/** `owner` is a scale set or one of its instances. */
export function checkNetwork(owner: string, nics: InterfaceConfiguration[], world: World): void {
  checkParts("networkInterfaceConfigurations", nics);
  const configurations = nics.flatMap(({ properties }) => properties.ipConfigurations);
  const networks = configurations.map(({ properties }) => parentOf(properties.subnet.id));
  if (networks.some((network) => !same(network, networks[0]))) {
    refuse("VMScaleSetMustUseOneVirtualNetwork", `The subnets of ${owner} must be in one virtual network.`);
  }
  const setId = topLevelOf(owner);
  const others = [setId, ...world.list(`${setId}/virtualMachines`).map(({ id }) => id)].filter((id) => id !== owner);
  const pools = configurations.flatMap(({ properties }) => properties.loadBalancerBackendAddressPools ?? []);
  const balancers = new Set([
    ...pools.map(({ id }) => parentOf(id)),
    ...others.flatMap((id) => balancersNamedBy(id, world)),
    ...balancersOfMembers(setId, world),
  ]);
  checkOneOfEachType(SCALE_SET_HAS_TWO, setId, balancersAt([...balancers], world));
  for (const { name, properties } of nics) {
    checkParts("ipConfigurations", properties.ipConfigurations);
    const prefix = `${owner}/networkInterfaces/${name}/ipConfigurations`;
    checkJoins(
      owner,
      properties.ipConfigurations.map((one) => ({ ...one, id: `${prefix}/${one.name}` })),
      world,
    );
  }
}

/** The body of the interface that a configuration stands for. Public addresses and NAT pools are not simulated. */
export function interfaceBody({ properties }: InterfaceConfiguration, location: string | undefined): Json {
  const ipConfigurations = properties.ipConfigurations.map((one) => ({
    name: one.name,
    properties: {
      ...without(one.properties, ["publicIPAddressConfiguration", "loadBalancerInboundNatPools"]),
      primary: isPrimary(one, properties.ipConfigurations),
    },
  }));
  return {
    location,
    properties: { ...without(properties, ["primary", "deleteOption", "enableFpga"]), ipConfigurations },
  };
}
