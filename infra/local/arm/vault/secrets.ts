import { randomBytes } from "node:crypto";
import * as z from "zod";
import { type Cloud, TENANT_ID } from "../cloud.ts";
import { jsonBody, type Reply, type Request } from "../http.ts";
import { mayUseData } from "../identity/access.ts";
import { lastSegment, same } from "../ids.ts";
import type { Json } from "../json.ts";
import { checkSecretPolicies } from "../policy/deny.ts";
import { Refusal, refuse } from "../refusal.ts";
import { tags } from "../schema.ts";
import type { Resource } from "../world.ts";
import { liveVault, type Vault } from "./vault.ts";

// The SDK insists that a vault's host ends in the host of the resource that it asks a token for, as
// NAME.vault.azure.net does. This is the same for 127.0.0.1, so clients can leave that check on.
const RESOURCE = "vault://0.0.1";

export const VAULT_AUDIENCES = [RESOURCE, "https://vault.azure.net"];

export function vaultChallenge({ url, vaultDomain }: Cloud): Record<string, string> {
  const resource = vaultDomain ? `https://${vaultDomain}` : RESOURCE;
  return { "www-authenticate": `Bearer authorization="${url}/${TENANT_ID}", resource="${resource}"` };
}

const MAX_SECRET_BYTES = 25_600;
const MAX_TAGS = 15;

const settingsSchema = z.object({
  contentType: z.string().optional(),
  tags: tags.refine(
    (given = {}) => Object.keys(given).length <= MAX_TAGS && Object.keys(given).every(({ length }) => length <= 256),
    `a secret takes ${MAX_TAGS} tags, with names of at most 256 characters`,
  ),
  attributes: z.object({ enabled: z.boolean(), nbf: z.number(), exp: z.number() }).partial().optional(),
});

const secretSchema = settingsSchema.extend({
  value: z.string().refine((value) => Buffer.byteLength(value) <= MAX_SECRET_BYTES, "a secret holds at most 25 KB"),
});

export type SecretVersion = z.infer<typeof secretSchema> & {
  name: string;
  version: string;
  created: number;
  deleted?: number;
};

type Permission = "get" | "list" | "set" | "delete" | "recover" | "purge";
type Access = { request: Request; vault: Resource<Vault>; name: string; version?: string; cloud: Cloud };

/** Every version of every secret, oldest first. */
export function secretsIn({ hidden }: Resource): SecretVersion[] {
  return (hidden.secrets ?? []) as SecretVersion[];
}

function dataActionOf(permission: Permission): string {
  const named: Partial<Record<Permission, string>> = { get: "getSecret", set: "setSecret", list: "readMetadata" };
  const verb = permission === "delete" ? permission : `${named[permission] ?? permission}/action`;
  return `Microsoft.KeyVault/vaults/secrets/${verb}`;
}

function forbid(principal: string, permission: Permission, { vault, name }: Access): never {
  const message = `Caller is not authorized to perform action on resource. Caller: oid=${principal} Action: '${dataActionOf(permission)}' Resource: '${vault.id}/secrets/${name}'`;
  const code = vault.body.properties.enableRbacAuthorization ? "ForbiddenByRbac" : "AccessDenied";
  throw new Refusal(403, { code: "Forbidden", message, innererror: { code } });
}

export function mayUseSecret(principal: string, permission: Permission, access: Omit<Access, "request">): boolean {
  const { vault, name, cloud } = access;
  const { enableRbacAuthorization, accessPolicies = [] } = vault.body.properties;
  if (!enableRbacAuthorization) {
    const granted = accessPolicies.flatMap((one) => (same(one.objectId, principal) && one.permissions.secrets) || []);
    return granted.some((one) => same(one, permission) || same(one, "all"));
  }
  return mayUseData(principal, dataActionOf(permission), `${vault.id}/secrets/${name}`, cloud);
}

function parse<T>(schema: z.ZodType<T>, request: Request): T {
  const result = schema.safeParse(jsonBody(request));
  return result.success ? result.data : refuse("BadParameter", z.prettifyError(result.error));
}

function versionsOf({ vault, name }: Access, state: "live" | "deleted"): SecretVersion[] {
  return secretsIn(vault).filter((one) => same(one.name, name) && (state === "deleted") === Boolean(one.deleted));
}

function find(access: Access, state: "live" | "deleted" = "live"): SecretVersion {
  const found = versionsOf(access, state).findLast(({ version }) => same(access.version ?? version, version));
  return found ?? refuse("SecretNotFound", `A secret named ${access.name} was not found in this key vault.`, 404);
}

function replace(
  { vault, cloud }: Access,
  old: SecretVersion[],
  change: (one: SecretVersion) => SecretVersion[],
): void {
  const secrets = secretsIn(vault).flatMap((one) => (old.includes(one) ? change(one) : [one]));
  cloud.world.remember(vault.id, { secrets });
}

// Clients read the name and version from an id's path, which leaves no room in it for the vault's own path.
function describe({ vault }: Access, secret: SecretVersion, withVersion = true): Json {
  const { name, version, created, deleted, contentType, tags, attributes } = secret;
  const base = `https://${lastSegment(vault.id).toLowerCase()}.vault.invalid`;
  return {
    id: `${base}/secrets/${name}${withVersion ? `/${version}` : ""}`,
    contentType,
    tags,
    attributes: { enabled: true, ...attributes, created, updated: created, recoveryLevel: "Recoverable+Purgeable" },
    ...(deleted && { recoveryId: `${base}/deletedsecrets/${name}`, deletedDate: deleted }),
  };
}

function now(): number {
  return Math.floor(Date.now() / 1000);
}

function setSecret(access: Access): Json {
  const { name, vault, cloud, request } = access;
  if (!/^[0-9a-z-]{1,127}$/i.test(name)) refuse("BadParameter", `The secret name "${name}" is invalid.`);
  if (versionsOf(access, "deleted").length > 0) refuse("Conflict", `Secret ${name} is deleted but recoverable.`, 409);
  const secret = { ...parse(secretSchema, request), name, version: randomBytes(16).toString("hex"), created: now() };
  checkSecretPolicies(secret, cloud.settings);
  cloud.world.remember(vault.id, { secrets: [...secretsIn(vault), secret] });
  return { value: secret.value, ...describe(access, secret) };
}

/** An expiry is only information: Key Vault gives out a secret that is past it. */
function getSecret(access: Access): Json {
  const secret = find(access);
  if (secret.attributes?.enabled === false) refuse("Forbidden", "A disabled secret cannot be read.", 403);
  return { value: secret.value, ...describe(access, secret) };
}

function updateSecret(access: Access): Json {
  const old = find(access);
  const change = parse(settingsSchema, access.request);
  const secret = { ...old, ...change, attributes: { ...old.attributes, ...change.attributes } };
  replace(access, [old], () => [secret]);
  return describe(access, secret);
}

function listSecrets(access: Access): Json {
  const live = secretsIn(access.vault).filter(({ deleted }) => !deleted);
  const latest = new Map(live.map((secret) => [secret.name.toLowerCase(), secret]));
  return { value: [...latest.values()].map((secret) => describe(access, secret, false)), nextLink: null };
}

/** In the order of their random versions, since Key Vault promises no order. */
function listVersions(access: Access): Json {
  const versions = versionsOf(access, "live").toSorted((a, b) => a.version.localeCompare(b.version));
  return { value: versions.map((secret) => describe(access, secret)), nextLink: null };
}

function moveSecret(access: Access, from: "live" | "deleted"): Json {
  const latest = find(access, from);
  const deleted = from === "live" ? now() : undefined;
  replace(access, versionsOf(access, from), (one) => [{ ...one, deleted }]);
  return describe(access, { ...latest, deleted });
}

function purgeSecret(access: Access): undefined {
  find(access, "deleted");
  if (access.vault.body.properties.enablePurgeProtection) refuse("Forbidden", "The vault has purge protection.", 403);
  replace(access, versionsOf(access, "deleted"), () => []);
}

const routes: [RegExp, Permission, (access: Access) => Json | undefined][] = [
  [/^GET secrets$/, "list", listSecrets],
  [/^GET secrets\/([^/]+)\/versions$/, "list", listVersions],
  [/^GET secrets\/([^/]+)(?:\/([^/]+))?$/, "get", getSecret],
  [/^PUT secrets\/([^/]+)$/, "set", setSecret],
  [/^PATCH secrets\/([^/]+)(?:\/([^/]+))?$/, "set", updateSecret],
  [/^DELETE secrets\/([^/]+)$/, "delete", (access): Json => moveSecret(access, "live")],
  [/^GET deletedsecrets\/([^/]+)$/, "get", (access): Json => describe(access, find(access, "deleted"))],
  [/^POST deletedsecrets\/([^/]+)\/recover$/, "recover", (access): Json => moveSecret(access, "deleted")],
  [/^DELETE deletedsecrets\/([^/]+)$/, "purge", purgeSecret],
];

/** Key Vault's data plane, at `/vaults/{name}/`. */
export function serveSecrets(request: Request, principal: string, cloud: Cloud): Reply {
  const [, vaultName = "", rest] = /^\/vaults\/([^/]+)\/*(.*)$/.exec(request.path) ?? [];
  const vault = liveVault(vaultName, cloud.world) ?? refuse("VaultNotFound", `No vault is named ${vaultName}.`, 404);
  for (const [pattern, permission, handle] of routes) {
    const match = pattern.exec(`${request.method} ${rest}`);
    if (!match) continue;
    const access = { request, vault, name: match[1] ?? "", version: match[2], cloud };
    if (!mayUseSecret(principal, permission, access)) forbid(principal, permission, access);
    const body = handle(access);
    return { status: body ? 200 : 204, body };
  }
  return refuse("NotFound", `${request.method} ${request.path} is not simulated.`, 404);
}
