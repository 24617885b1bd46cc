import type { Family } from "../../../arm/network/ip.ts";
import { unique } from "../../../model/collections.ts";
import type { ClusterSettings, Side } from "../settings.ts";

/** An address that a Service has served on, and where it came from. */
export type Address = { family: Family; address: string; publicIpId?: string; subnetId?: string };

/** The addresses of nodes in one pool: those that Trimtab put there, and those that were there already. */
export type PoolMemory = { added: string[]; found: string[]; missingNodes?: string[] };

/** The Cluster's settings that can make a Service invalid when they are edited. */
export type Basis = Pick<ClusterSettings, "profile" | "sharedProbe" | "disableOutboundSnat">;

export type Memory = {
  /** It owns the rules, probes, frontends and security rules named with these. Re-creation adds one. */
  stems?: string[];
  /** The load balancers on which it may have something. */
  sides?: Side[];
  /** Whether it may have something in the security group. */
  secured?: true;
  /**
   * What Trimtab made or adopted and the member uses: load balancers, pools, frontends, the shared probe and public
   * IPs. Every user lists them, and the last to leave removes them. The Cluster takes what a stranger still holds.
   */
  owns?: string[];
  /** The tags that it has set, so that they can be taken off again. */
  tagNames?: string[];
  /** The stem under which it was taken over from the Azure provider. */
  adopted?: string;
  served?: { stem: string; addresses: Address[]; additional: string[]; basis: Basis };
  /** Its private address has gone to something else, and it has yet to serve on another. */
  addressTaken?: true;
  /** The Cluster's, by lower-cased id. */
  pools?: Record<string, PoolMemory>;
};

export function uniqueIds(ids: string[]): string[] {
  return [...new Map(ids.map((id) => [id.toLowerCase(), id])).values()];
}

export function mergeMemory(current: Memory, overtaken: Memory): Memory {
  const both = <T>(read: (memory: Memory) => T[] | undefined): T[] =>
    unique([...(read(overtaken) ?? []), ...(read(current) ?? [])]);
  const pools = both(({ pools = {} }) => Object.keys(pools)).map((id) => [
    id,
    { added: both(({ pools }) => pools?.[id]?.added), found: both(({ pools }) => pools?.[id]?.found) },
  ]);
  return {
    ...overtaken,
    ...current,
    stems: both(({ stems }) => stems),
    sides: both(({ sides }) => sides),
    secured: current.secured ?? overtaken.secured,
    owns: uniqueIds(both(({ owns }) => owns)),
    tagNames: both(({ tagNames }) => tagNames),
    pools: Object.fromEntries(pools),
  };
}
