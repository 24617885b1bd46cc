// What ARM checks before a request reaches a provider: its API version, and that the provider is registered.
import type { Call } from "./call.ts";
import { DEPLOYED_PRINCIPAL } from "./cloud.ts";
import { parseJson } from "./http.ts";
import { same, topLevelOf } from "./ids.ts";
import { asJson, type Json } from "./json.ts";
import { Refusal, refuse } from "./refusal.ts";
import { typeNamed } from "./types.ts";

const dates = (list: string): string[] => list.split(/\s+/);

/** Stable versions, oldest first. Key Vault is as it will be once its earlier versions are retired. */
const SERVED: Record<string, string[]> = {
  "Microsoft.Authorization": dates("2015-07-01 2022-04-01"),
  "Microsoft.Compute/disks": dates("2022-03-02 2022-07-02 2023-04-02 2023-10-02 2024-03-02 2025-01-02 2026-03-02"),
  "Microsoft.Compute": dates(`2020-06-01 2022-03-01 2022-08-01 2022-11-01 2023-03-01 2023-07-01 2023-09-01 2024-03-01
    2024-07-01 2024-11-01 2025-04-01 2026-04-01`),
  "Microsoft.Insights": dates("2018-01-01 2019-07-01 2021-05-01 2023-10-01 2024-02-01"),
  "Microsoft.KeyVault": dates("2026-02-01"),
  "Microsoft.ManagedIdentity": dates("2018-11-30 2023-01-31 2024-11-30"),
  "Microsoft.Network": dates(`2022-01-01 2022-05-01 2022-07-01 2022-09-01 2022-11-01 2023-02-01 2023-04-01 2023-05-01
    2023-06-01 2023-09-01 2023-11-01 2024-01-01 2024-03-01 2024-05-01 2024-07-01 2024-10-01 2025-01-01 2025-03-01
    2025-05-01 2025-07-01 2025-09-01 2026-05-01`),
  "Microsoft.Network/privateDnsZones": dates("2018-09-01 2020-01-01 2020-06-01 2024-06-01"),
  "Microsoft.Resources": dates("2021-04-01 2022-09-01 2022-12-01 2023-07-01 2024-03-01 2025-04-01"),
  "Microsoft.Storage": dates("2019-06-01 2021-09-01 2022-09-01 2023-01-01 2023-05-01 2024-01-01 2025-01-01"),
};

/** The entry of a table that holds for a type: the type's own, or else its provider's. */
function keyFor(table: object, type: string): string | undefined {
  // An operation is read at the version of the write that started it.
  const written = type
    .replace(/privateDnsOperation\w+/i, "privateDnsZones")
    .replace(/locations\/diskOperations/i, "disks");
  const [provider, name] = written.split("/");
  const named = (wanted?: string): string | undefined => Object.keys(table).find((key) => same(key, wanted));
  return named(`${provider}/${name}`) ?? named(provider);
}

export function servedVersions(type: string): string[] {
  return SERVED[keyFor(SERVED, type) ?? ""] ?? [];
}

export function isRegistered(provider: string, { cloud }: Call): boolean {
  return !cloud.settings.unregisteredProviders.some((name) => same(name, provider));
}

/** The regions that ARM would pass the request on to. It answers for a missing resource or an empty list itself. */
function regionsOf({ cloud: { world }, address, method, path, text }: Call): string[] {
  const inPath = /\/locations\/([^/]+)\//i.exec(path)?.[1];
  const sent = method === "PUT" ? asJson(parseJson(text)).location : undefined;
  const resources = [world.get(topLevelOf(path)), ...(address.name ? [] : world.list(path))];
  return [inPath, sent, ...resources.map((resource) => resource?.body.location)]
    .filter((region) => typeof region === "string")
    .map((region) => region.replaceAll(" ", "").toLowerCase());
}

function checkVersion(call: Call, type: string): void {
  const version = call.query.get("api-version") ?? "";
  const [provider, ...rest] = type.split("/");
  const key = keyFor(SERVED, type);
  const refuseEverywhere = (served: string[]): never =>
    refuse(
      "InvalidResourceType",
      `The resource type '${rest.join("/")}' could not be found in the namespace '${provider}' for api version '${version}'. The supported api-versions are '${served.join(",")}'.`,
      404,
    );
  // The Network SDKs read the interfaces of scale sets at this version, whatever their own.
  if (version === "2018-10-01" && /\/virtualMachineScaleSets\/(.*\/)?networkInterfaces/i.test(type)) return;
  // Other callers may use any version, so that older tools and recorded traffic still work.
  if (key && same(call.principal, DEPLOYED_PRINCIPAL) && !servedVersions(type).includes(version))
    refuseEverywhere(servedVersions(type));
  for (const { provider: name, region, newest } of call.cloud.settings.lateVersions) {
    if (!same(name, key) || version <= newest) continue;
    const served = servedVersions(type).filter((one) => one <= newest);
    if (region === undefined) refuseEverywhere(served);
    else if (regionsOf(call).includes(region)) {
      refuse(
        "NoRegisteredProviderFound",
        `No registered resource provider found for location '${region}' and API version '${version}' for type '${rest.join("/")}'. The supported api-versions are '${served.join(", ")}'. The supported locations are '${region}'.`,
      );
    }
  }
}

export function checkProvider(call: Call): void {
  const { address, method } = call;
  const [namespace = "", name] = address.type.split("/");
  // The description of a provider is ARM's own.
  const type = name ? (typeNamed(address.type)?.type ?? address.type) : "Microsoft.Resources/providers";
  checkVersion(call, type);
  // Reads find nothing, and so do not show that a provider is missing.
  if (method === "GET" || isRegistered(namespace, call)) return;
  const target = type.split("/")[0];
  const message = `The subscription is not registered to use namespace '${target}'. See https://aka.ms/rps-not-found for how to register subscriptions.`;
  const error = { code: "MissingSubscriptionRegistration", message };
  throw new Refusal(409, { ...error, details: [{ ...error, target }] });
}

/** From 2026-02-01 a new vault uses roles unless it says otherwise, and an existing one keeps what it has. */
export function withVersionDefaults({ address, cloud, path, query }: Call, body: Json): Json {
  if (address.type !== "microsoft.keyvault/vaults" || String(query.get("api-version")) < "2026-02-01") return body;
  const enableRbacAuthorization = cloud.world.get(path)?.body.properties.enableRbacAuthorization ?? true;
  return { ...body, properties: { enableRbacAuthorization, ...asJson(body.properties) } };
}
