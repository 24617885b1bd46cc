import * as z from "zod";
import { newResource } from "../admission.ts";
import type { Call } from "../call.ts";
import type { Cloud } from "../cloud.ts";
import { jsonBody, type Reply } from "../http.ts";
import { isOwner, may } from "../identity/access.ts";
import { GUID, lastSegment, same, subscriptionOf } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import { getResource, page } from "../reads.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { between, oneOf, tracked } from "../schema.ts";
import { viewOf } from "../view.ts";
import type { Resource, World } from "../world.ts";

const NAME = /^(?!.*--)[a-z][a-z0-9-]{1,22}[a-z0-9]$/i;
const DELETED_TYPE = "Microsoft.KeyVault/locations/deletedVaults";
const DAY_MS = 86_400_000;

const accessPolicy = z.looseObject({
  objectId: z.string(),
  permissions: z.looseObject({ secrets: z.array(z.string()).optional() }),
});

const schema = z.looseObject({
  ...tracked,
  properties: z.looseObject({
    tenantId: z.string().regex(GUID),
    sku: z.looseObject({ family: z.string(), name: oneOf("standard", "premium") }),
    createMode: oneOf("default", "recover").optional(),
    accessPolicies: z.array(accessPolicy).optional(),
    enableRbacAuthorization: z.boolean().default(false),
    enabledForDeployment: z.boolean().default(false),
    enableSoftDelete: z.literal(true).default(true),
    softDeleteRetentionInDays: between(7, 90).default(90),
    // Azure refuses `false`: the setting is either on for good, or absent.
    enablePurgeProtection: z.literal(true).optional(),
    publicNetworkAccess: z.string().default("Enabled"),
  }),
});

export type Vault = z.infer<typeof schema>;

function nameClaim(name: string): string {
  return `vault ${name}`;
}

/** The vault that has a name, live or deleted. Names are global. */
function holderOfName(name: string, world: World): Resource | undefined {
  return world.get(world.claimant(nameClaim(name)) ?? "");
}

export function liveVault(name: string, world: World): Resource<Vault> | undefined {
  const holder = holderOfName(name, world);
  return holder?.provisioned && !same(holder.type, DELETED_TYPE) ? world.get<Vault>(holder.id) : undefined;
}

function admitName({ id, body, hidden }: Write<Vault>, world: World): void {
  const name = lastSegment(id);
  const holder = holderOfName(name, world);
  const isOursDeleted = same(holder?.body.properties.vaultId as string | undefined, id);
  if (body.properties.createMode === "recover") {
    if (!holder || !isOursDeleted || holder.body.properties.location !== body.location) {
      refuse("SoftDeletedVaultDoesNotExist", `No deleted vault ${name} is in this group and region to recover.`);
    }
    Object.assign(hidden, holder.hidden, { recoveredFrom: holder.id });
    body.properties.enablePurgeProtection ??= holder.body.properties.purgeProtectionEnabled ? true : undefined;
  } else if (isOursDeleted) {
    refuse("ConflictError", `A vault named ${name} exists in deleted state. Recover it or purge it.`, 409);
  } else if (holder) refuse("VaultAlreadyExists", `The vault name ${name} is already in use.`, 409);
}

function admit(write: Write<Vault>, { world }: Cloud): void {
  const { id, body, before, claims } = write;
  const { properties } = body;
  if (!before) admitName(write, world);
  else if (before.body.properties.softDeleteRetentionInDays !== properties.softDeleteRetentionInDays) {
    refuse("BadRequest", "The property softDeleteRetentionInDays has been set already and cannot be modified.");
  }
  if (!properties.accessPolicies && !properties.enableRbacAuthorization && properties.createMode !== "recover") {
    refuse("BadRequest", "The parameter accessPolicies is not specified.");
  }
  properties.accessPolicies ??= [];
  properties.enablePurgeProtection ??= before?.body.properties.enablePurgeProtection;
  delete properties.createMode;
  claims.push(nameClaim(lastSegment(id)));
}

/** Azure's documents differ on whether the right to write the vault is enough to recover it. */
function authorize({ cloud, principal, path }: Call, { properties }: Json): void {
  if (!cloud.settings.recoveryNeedsSubscription || !same(String(asJson(properties).createMode), "recover")) return;
  const [action, scope] = [`${DELETED_TYPE}/read`, subscriptionOf(path)];
  if (isOwner(principal, cloud) || may(principal, action, scope, cloud)) return;
  const message = `The client '${principal}' does not have authorization to perform action '${action}' over scope '${scope}'.`;
  refuse("AuthorizationFailed", message, 403);
}

function softDelete({ id, body, hidden, claims }: Resource<Vault>, cloud: Cloud): void {
  const { location, tags, properties } = body;
  const deletedId = `${subscriptionOf(id)}/providers/Microsoft.KeyVault/locations/${location}/deletedVaults/${lastSegment(id)}`;
  const record = {
    vaultId: id,
    location,
    tags,
    deletionDate: new Date().toISOString(),
    scheduledPurgeDate: new Date(Date.now() + properties.softDeleteRetentionInDays * DAY_MS).toISOString(),
    purgeProtectionEnabled: properties.enablePurgeProtection,
  };
  const deleted = newResource(deletedId, DELETED_TYPE, { properties: record }, cloud);
  cloud.world.put({ ...deleted, hidden: { secrets: hidden.secrets }, claims });
}

export const vault: ResourceType<Vault> = {
  type: "Microsoft.KeyVault/vaults",
  schema,
  namePattern: NAME,
  readOnly: ["vaultUri"],
  createdStatus: 200,
  isSynchronous: (before) => before !== undefined,
  authorize,
  admit,
  stored({ hidden }, before, { world }): void {
    if (!before && hidden.recoveredFrom) world.remove(String(hidden.recoveredFrom));
  },
  removed: softDelete,
  present({ properties }, { id, state }, { url, vaultDomain }): void {
    const name = lastSegment(id).toLowerCase();
    properties.vaultUri = vaultDomain ? `https://${name}.${vaultDomain}/` : `${url}/vaults/${name}/`;
    if (state === "Creating") properties.provisioningState = "RegisteringDns";
  },
};

export const deletedVault: ResourceType = {
  type: DELETED_TYPE,
  schema: z.never(),
  present({ properties }): void {
    delete properties.provisioningState;
  },
  actions: {
    purge: {
      admit({ id, body }): void {
        if (body.properties.purgeProtectionEnabled) refuse("MethodNotAllowed", `${id} has purge protection.`, 405);
      },
      run: ({ id }, _, { world }) => void world.remove(id),
    },
  },
};

export function getDeletedVaults(call: Call): Reply {
  if (call.address.name) return getResource(call);
  const deleted = call.cloud.world.list(`${call.address.scope}/providers/${DELETED_TYPE}`);
  return page(call, deleted, (resource) => viewOf(resource, call.cloud));
}

export function checkVaultName(call: Call): Reply {
  const name = String(jsonBody(call).name);
  const taken = holderOfName(name, call.cloud.world) && "AlreadyExists";
  const reason = NAME.test(name) ? taken : "AccountNameInvalid";
  return { status: 200, body: { nameAvailable: !reason, reason } };
}
