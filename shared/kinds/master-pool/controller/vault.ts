// The certificate authorities live in one secret. A vault takes every write, so a pin says which version counts.

import type { SecretClient } from "@azure/keyvault-secrets";
import { ArmError } from "../../../arm/arm-error.ts";
import type { Azure } from "../../../arm/azure.ts";
import type { Command } from "../../../graph/controller.ts";
import type { Tools } from "../../../graph/scope.ts";
import { textAt, valueAt } from "../../../model/json.ts";
import { messageOf } from "../../../model/request-error.ts";
import type { CertificateAuthorities } from "../pki.ts";
import { caSecretName } from "./layout.ts";

async function clientFor({ dataPlane }: Azure, vaultUri: string): Promise<SecretClient> {
  const { SecretClient } = await import("@azure/keyvault-secrets");
  return new SecretClient(vaultUri, dataPlane.credential, { ...dataPlane.options, retryOptions: { maxRetries: 0 } });
}

/** Only the code and the message are kept: the SDK's error holds the request, with the keys in it. */
function failure(error: unknown): never {
  const status = Number(valueAt(error, "statusCode") ?? 0);
  throw new ArmError({ status, code: textAt(error, "code") ?? "KeyVaultError", message: messageOf(error) });
}

/** Writes new certificate authorities, and pins their version unless another handler's was pinned first. */
export function makeCertificateAuthorities(vaultUri: string, pinName: string): Command["run"] {
  return async ({ azure, pin }: Tools): Promise<undefined> => {
    const certificateAuthorities = await (await import("../pki.ts")).makeCertificateAuthorities(Date.now());
    const { properties } = await (await clientFor(azure, vaultUri))
      .setSecret(caSecretName, JSON.stringify(certificateAuthorities), { contentType: "application/json" })
      .catch(failure);
    await pin(pinName, properties.version ?? failure(new Error("Key Vault gave the secret no version")));
  };
}

export async function readCertificateAuthorities(
  azure: Azure,
  vaultUri: string,
  version: string,
): Promise<CertificateAuthorities> {
  const { value = "" } = await (await clientFor(azure, vaultUri)).getSecret(caSecretName, { version }).catch(failure);
  return JSON.parse(value);
}
