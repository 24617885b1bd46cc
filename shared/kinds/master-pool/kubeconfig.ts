import type { JsonObject } from "../../model/json.ts";
import type { CertificateAuthorities, Credentials } from "./pki.ts";

export function kubeconfigOf(
  name: string,
  server: string,
  certificateAuthorities: CertificateAuthorities,
  admin: Credentials,
): JsonObject {
  const base64 = (pem: string): string => Buffer.from(pem).toString("base64");
  const user = `${name}-admin`;
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": base64(certificateAuthorities["ca.crt"]) } }],
    users: [
      {
        name: user,
        user: { "client-certificate-data": base64(admin.certificate), "client-key-data": base64(admin.key) },
      },
    ],
    contexts: [{ name, context: { cluster: name, user } }],
    "current-context": name,
  };
}
