import type { Member } from "../../../graph/controller.ts";
import { describeCauses, required } from "../../../model/cause.ts";
import type { Change } from "../../../model/change.ts";
import type { Manifest } from "../../../model/manifest.ts";
import { skipReason } from "../service/check.ts";
import { examine, type Intent } from "../service/intent.ts";
import { qualifiedName, stemOf } from "../service/names.ts";
import type { ClusterSettings } from "../settings.ts";
import type { Address, Basis, Memory } from "./memory.ts";

/** Why a member cannot have what it asks for. */
export class Block {
  readonly reason: string;
  readonly message: string;
  readonly field: string | undefined;
  /** It will clear up without a person. */
  passing = false;
  /** The difference that the member would have made. */
  changes: Change[] = [];
  /** Only the lack of `adopt` stands in the way. */
  adoptable?: true;
  /** What it would have claimed. A claim that another scope holds is shown only while it is asked for. */
  claims: string[] = [];

  constructor(reason: string, message: string, field?: string) {
    this.reason = reason;
    this.message = message;
    this.field = field;
  }

  static passing(message: string): Block {
    return Object.assign(new Block("Waiting", message), { passing: true });
  }
}

/** A version of a Service that could be served, and the Cluster's settings that it was read with. */
export type Attempt = { intent: Intent; basis: Basis };

/** A member of the scope. The Cluster is one too: it asks for nothing, and owns what its Services left behind. */
export type Tenant = {
  member: Member<Memory>;
  key: string;
  /** `namespace/name` */
  name: string;
  stem: string;
  memory: Memory;
  /** It has taken the names that start with its stem. */
  claimed: boolean;
  /** What it has served on. A re-created Service starts afresh. */
  addresses: Address[];
  /** Azure has said that a private address which it wants is in use. */
  addressTaken: boolean;
  /** It asks for nothing, or no longer. */
  leaving: boolean;
};

export function tenantOf(member: Member<Memory>): Tenant {
  const { key, object, identity, goal, memory = {} } = member;
  const stem = stemOf(identity).toLowerCase();
  return {
    member,
    key,
    name: qualifiedName(object),
    stem,
    memory,
    claimed: memory.stems?.includes(stem) ?? false,
    addresses: memory.served?.stem === stem ? memory.served.addresses : [],
    addressTaken: memory.addressTaken ?? /PrivateIPAddress/i.test(member.lastRefusal ?? ""),
    leaving: goal !== "present" || object.kind !== "Service" || skipReason(object) !== undefined,
  };
}

export function attemptOf(object: Manifest, identity: string, settings: ClusterSettings): Attempt | Block {
  const { intent, causes, unallocated } = examine(object, settings, identity);
  const all = [...causes, ...unallocated.map((field) => required(field, "Azure needs this port; set it"))];
  if (!intent || all.length > 0) return new Block("Invalid", describeCauses(all), all[0]?.field);
  const { profile, sharedProbe, disableOutboundSnat } = settings;
  return { intent, basis: { profile, sharedProbe, disableOutboundSnat } };
}

export function lastGoodOf({ member }: Tenant): Manifest | undefined {
  return member.lastGood && !skipReason(member.lastGood) ? member.lastGood : undefined;
}

/** What to try, best first: the object, the last version that worked, and that under the Cluster it worked with. */
export function* attemptsOf(tenant: Tenant, settings: ClusterSettings): Generator<Attempt | Block, undefined> {
  const { object, identity, refused, settled } = tenant.member;
  yield refused ? new Block("AzureRefused", "Azure refused this version") : attemptOf(object, identity, settings);
  const lastGood = lastGoodOf(tenant);
  if (!lastGood) return;
  if (!settled) yield attemptOf(lastGood, identity, settings);
  const basis = tenant.memory.served?.basis;
  if (basis) yield attemptOf(lastGood, identity, { ...settings, ...basis, sharedProbe: basis.sharedProbe });
}
