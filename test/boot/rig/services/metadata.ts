// The instance metadata service. It knows a machine by the address that the request comes from.
import type { ServerResponse } from "node:http";
import type { TokenRequest } from "../../../../infra/local/arm/entra.ts";
import { lastSegment, same } from "../../../../infra/local/arm/ids.ts";
import type { Cloud, Identity, Machine } from "../cloud.ts";
import { type Site, sendJson } from "./http.ts";

type Mint = (request: TokenRequest) => Promise<string>;

const TOKEN_SECONDS = 86_400;

function instanceOf({ id, resource, vmId, hostName, scaleSetId, mac, addresses, subnet }: Machine) {
  const { name, location, zones = [""], tags = {}, properties } = resource;
  const { adminUsername, linuxConfiguration } = properties.osProfile;
  const [, , subscriptionId, , resourceGroupName] = id.split("/");
  const compute = {
    azEnvironment: "AzurePublicCloud",
    location,
    name,
    osType: "Linux",
    osProfile: { adminUsername, computerName: hostName, disablePasswordAuthentication: "true" },
    platformFaultDomain: "0",
    platformUpdateDomain: "0",
    publicKeys: linuxConfiguration?.ssh?.publicKeys ?? [],
    resourceGroupName,
    resourceId: id,
    subscriptionId,
    tags: Object.entries(tags)
      .map((tag) => tag.join(":"))
      .join(";"),
    tagsList: Object.entries(tags).map(([tag, value]) => ({ name: tag, value })),
    vmId,
    vmScaleSetName: scaleSetId ? lastSegment(scaleSetId) : "",
    vmSize: properties.hardwareProfile.vmSize,
    zone: zones[0] ?? "",
  };
  const ipv4 = {
    ipAddress: addresses.map((privateIpAddress) => ({ privateIpAddress, publicIpAddress: "" })),
    subnet: [{ address: subnet.address, prefix: String(subnet.bits) }],
  };
  const macAddress = mac.replaceAll(":", "").toUpperCase();
  return { compute, network: { interface: [{ ipv4, ipv6: { ipAddress: [] }, macAddress }] } };
}

function refuse(response: ServerResponse, description: string): void {
  sendJson(response, 400, { error: "invalid_request", error_description: description });
}

/** Azure gives a single value only as text, and a branch only as JSON. */
function sendInstance(response: ServerResponse, machine: Machine, { pathname, searchParams }: URL): void {
  const keys = pathname.split("/").slice(3).filter(Boolean);
  const value = keys.reduce((branch, key) => branch?.[key], instanceOf(machine));
  if (value === undefined) sendJson(response, 404, { error: "Not found" });
  else if (typeof value === "object") sendJson(response, 200, value);
  else if (searchParams.get("format") === "text") response.end(value);
  else refuse(response, "A single value needs format=text");
}

/** With none named, it is the machine's own identity, or its only one. */
function chooseIdentity({ identities }: Machine, query: URLSearchParams): Identity | undefined {
  const fields = { client_id: "clientId", object_id: "principalId", msi_res_id: "resourceId", mi_res_id: "resourceId" };
  const named = Object.keys(fields).find((parameter) => query.has(parameter));
  if (named) return identities.find((identity) => same(identity[fields[named]], query.get(named)));
  return identities.find(({ resourceId }) => !resourceId || identities.length === 1);
}

async function sendToken(response: ServerResponse, machine: Machine, query: URLSearchParams, mint: Mint) {
  const [identity, resource] = [chooseIdentity(machine, query), query.get("resource")];
  if (!resource) return refuse(response, "Required audience parameter not specified");
  if (!identity) return refuse(response, "Identity not found");
  sendJson(response, 200, {
    access_token: await mint({ oid: identity.principalId, audience: resource, expiresInSeconds: TOKEN_SECONDS }),
    client_id: identity.clientId,
    expires_in: String(TOKEN_SECONDS),
    expires_on: String(Math.floor(Date.now() / 1000) + TOKEN_SECONDS),
    resource,
    token_type: "Bearer",
  });
}

export function metadata(cloud: () => Cloud, mint: Mint): Site {
  return ({ socket, headers }, response, url) => {
    const machine = cloud().machineAt(socket.remoteAddress);
    const path = url.pathname.replace(/\/$/, "");
    if (!machine) return sendJson(response, 403, { error: "The caller is not a machine" });
    if (headers.metadata !== "true") return refuse(response, "Required metadata header not specified");
    if (!url.searchParams.has("api-version")) return refuse(response, "api-version was not specified");
    if (path === "/metadata/identity/oauth2/token") return sendToken(response, machine, url.searchParams, mint);
    if (path.startsWith("/metadata/instance")) return sendInstance(response, machine, url);
    return sendJson(response, 404, { error: "Not found" });
  };
}
