// A rule of a network security group. ARM has a singular and a plural field for each address and port.
import type { ArmResource } from "../id.ts";

export type SecurityRule = {
  name: string;
  /** In a desired rule, a `priority` that is left out stays as it is, and `null` asks for a new one. */
  properties: {
    priority?: number | null;
    access?: string;
    direction?: string;
    protocol?: string;
    [field: string]: unknown;
  };
};

export type SecurityGroup = ArmResource<{ securityRules?: SecurityRule[] }>;

export const securityLimits = { rules: 1000, addresses: 4000 };

export const listFields = [
  "sourceAddressPrefix",
  "sourcePortRange",
  "destinationAddressPrefix",
  "destinationPortRange",
] as const;

export type ListField = (typeof listFields)[number];

export function pluralOf(field: ListField): string {
  return field.endsWith("x") ? `${field}es` : `${field}s`;
}

export function listIn({ properties }: SecurityRule, field: ListField): string[] {
  const items = [properties[field], properties[pluralOf(field)]].flat();
  return items.filter((item): item is string => typeof item === "string" && item !== "");
}

/** Azure takes a service tag or `*` only in the singular field. */
export function addressFields(side: "source" | "destination", addresses: string[]): SecurityRule["properties"] {
  const single = addresses.length === 1;
  return {
    [`${side}AddressPrefix`]: single ? addresses[0] : undefined,
    [`${side}AddressPrefixes`]: single ? [] : addresses,
  };
}
