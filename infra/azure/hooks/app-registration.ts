// Makes the app registration that tokens for the API are issued for. It has no secret and no permission.
// Entra replicates slowly, so for minutes any request may be told that the registration does not exist.
import { randomUUID } from "node:crypto";
import clients from "./app-clients.json" with { type: "json" };
import registration from "./app-registration.json" with { type: "json" };
import { AzError, az, HookError } from "./az.ts";
import { type Environment, save } from "./environment.ts";
import type { Host } from "./host.ts";
import { retry } from "./retry.ts";

export async function registerApp(host: Host, { name }: Environment): Promise<void> {
  const { endpoints } = az<{ endpoints: { microsoftGraphResourceId: string } }>(host, "cloud show");
  const applications = `${endpoints.microsoftGraphResourceId.replace(/\/$/, "")}/v1.0/applications`;
  // An earlier release saved this id when it had made a registration that it had not yet finished.
  const id = host.env.TRIMTAB_API_PENDING_ID || (await create(host, applications, name));

  const body = JSON.stringify({ ...clients, displayName: name, identifierUris: [`api://${id}`] });
  await retry(host, `set up the app registration ${id}`, () =>
    az(host, "rest", { method: "patch", url: `${applications}(appId='${id}')`, body }),
  );
  await retry(host, `create the service principal of ${id}`, () => ensureServicePrincipal(host, id));
  save(host, "TRIMTAB_API_CLIENT_ID", id);
  for (const pending of ["TRIMTAB_API_PENDING_ID", "TRIMTAB_API_PENDING_NAME"]) save(host, pending, "");
}

/** Its unique name is saved first, so that neither a lost reply nor an interrupted run makes a second one. */
async function create(host: Host, applications: string, displayName: string): Promise<string> {
  const uniqueName = host.env.TRIMTAB_API_PENDING_NAME || `trimtab-${randomUUID()}`;
  save(host, "TRIMTAB_API_PENDING_NAME", uniqueName);
  const url = `${applications}(uniqueName='${uniqueName}')`;
  const body = JSON.stringify({ ...registration, displayName });
  const created = await retry(host, "create the app registration", () => {
    try {
      return az<{ appId: string } | undefined>(host, "rest", {
        method: "patch",
        url,
        headers: ["Prefer=create-if-missing", "Content-Type=application/json"],
        body,
      });
    } catch (error) {
      if (!(error instanceof AzError) || !error.message.includes("Insufficient privileges")) throw error;
      throw new HookError(
        `You may not register applications in this tenant. Ask for the role Application Developer, or set TRIMTAB_API_CLIENT_ID to a registration that was made for you. ${error.message}`,
      );
    }
  });
  // Graph answers with no body if the registration was there already.
  const read = (): { appId: string } => az(host, "rest", { method: "get", url });
  return (created ?? (await retry(host, "read the app registration", read))).appId;
}

function ensureServicePrincipal(host: Host, id: string): void {
  try {
    az(host, "ad sp show", { id });
  } catch (error) {
    if (!(error instanceof AzError)) throw error;
    az(host, "ad sp create", { id });
  }
}
