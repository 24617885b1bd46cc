import type { Request } from "./http.ts";
import type { Address } from "./ids.ts";
import { type ArmError, Refusal } from "./refusal.ts";

type Verb = "reads" | "writes" | "deletes";
type Limit = { key: string; size: number; perSecond: number; error: ArmError; header?: string };
type Bucket = { tokens: number; at: number; closedUntil: number };

const ALL_PRINCIPALS = 15;
const BY_ARM = { code: "SubscriptionRequestsThrottled", message: "The subscription has made too many requests." };
const BY_NETWORK = { code: "TooManyRequests", message: "Microsoft.Network has had too many requests." };
const BY_COMPUTE = {
  code: "OperationNotAllowed",
  message: "Microsoft.Compute has had too many requests.",
  details: [{ code: "TooManyRequests", message: "The limit for this kind of request is used up." }],
};

function armLimits(verb: Verb, principal: string): Limit[] {
  const [size, perSecond] = verb === "reads" ? [250, 25] : [200, 10];
  const header = "x-ms-ratelimit-remaining-subscription";
  const shared = { size: size * ALL_PRINCIPALS, perSecond: perSecond * ALL_PRINCIPALS };
  return [
    { key: `${verb} by ${principal}`, size, perSecond, error: BY_ARM, header: `${header}-${verb}` },
    { key: verb, ...shared, error: BY_ARM, header: `${header}-global-${verb}` },
  ];
}

function networkLimit(verb: Verb): Limit {
  const size = verb === "reads" ? 10_000 : 1000;
  return { key: `network ${size}`, size, perSecond: size / 300, error: BY_NETWORK };
}

function computeLimits(verb: Verb, path: string, { type, name }: Address): Limit[] {
  const limit = (key: string, size: number, perMinute: number): Limit => ({
    key: `compute ${key}`,
    size,
    perSecond: perMinute / 60,
    error: BY_COMPUTE,
  });
  if (type.includes("/locations/operation")) return [limit(`polls ${name}`, 45, 15)];
  const machine = /^.*?\/virtualmachines\/[^/]+/i.exec(path)?.[0];
  if (verb !== "reads") return [limit("writes", 1500, 500), ...(machine ? [limit(`writes ${machine}`, 12, 4)] : [])];
  if (machine) return [limit(`reads ${machine}`, 36, 12)];
  return name ? [] : [limit("lists", 900, 300)];
}

function limitsFor({ method, path }: Request, address: Address, principal: string): Limit[] {
  const verb = method === "DELETE" ? "deletes" : ["GET", "HEAD"].includes(method) ? "reads" : "writes";
  return [
    ...armLimits(verb, principal),
    ...(address.type.startsWith("microsoft.network/") ? [networkLimit(verb)] : []),
    ...(address.type.startsWith("microsoft.compute/") ? computeLimits(verb, path, address) : []),
  ];
}

/** ARM's and the providers' request limits, as token buckets. */
export class Throttle {
  readonly #buckets = new Map<string, Bucket>();

  /** Takes a token from each bucket that the request counts against, and gives the headers that say what is left. */
  admit(request: Request, address: Address, principal: string, enforced: boolean): Record<string, string> {
    if (!enforced) this.#buckets.clear();
    const now = Date.now();
    const drawn = limitsFor(request, address, principal).map((limit) => ({
      limit,
      bucket: this.#refilled(address.subscription, limit, now),
    }));
    const empty = drawn.find(({ bucket }) => bucket.tokens < 1 || bucket.closedUntil > now);
    if (enforced && !empty) for (const { bucket } of drawn) bucket.tokens -= 1;
    const headers = Object.fromEntries(
      drawn.flatMap(({ limit, bucket }) => (limit.header ? [[limit.header, String(Math.floor(bucket.tokens))]] : [])),
    );
    if (!empty) return headers;
    const { limit, bucket } = empty;
    // The bucket stays closed for the whole wait that it asks for, so an early retry is refused.
    if (bucket.closedUntil <= now) bucket.closedUntil = now + Math.ceil((1 - bucket.tokens) / limit.perSecond) * 1000;
    const wait = Math.ceil((bucket.closedUntil - now) / 1000);
    throw new Refusal(429, limit.error, { ...headers, "retry-after": String(wait) });
  }

  #refilled(subscription: string, { key, size, perSecond }: Limit, now: number): Bucket {
    const name = `${subscription} ${key}`.toLowerCase();
    const bucket = this.#buckets.get(name) ?? { tokens: size, at: now, closedUntil: 0 };
    bucket.tokens = Math.min(size, bucket.tokens + ((now - bucket.at) / 1000) * perSecond);
    bucket.at = now;
    this.#buckets.set(name, bucket);
    return bucket;
  }
}
