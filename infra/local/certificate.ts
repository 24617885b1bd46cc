import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { day } from "../../shared/model/clock.ts";
import { loadX509 } from "../../shared/model/x509.ts";

/** PEM texts, named as `node:https` takes them. The certificate is its own authority. */
export type Certificate = { cert: string; key: string };

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A self-signed server certificate, made without openssl. */
export async function makeCertificate(hosts: string[] = ["127.0.0.1", "localhost"]): Promise<Certificate> {
  const x509 = await loadX509();
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    // A name of its own, because a trust store that holds two such certificates tells them apart by name.
    name: `CN=Trimtab local ${webcrypto.randomUUID()}`,
    notBefore: new Date(Date.now() - day),
    notAfter: new Date(Date.now() + 3650 * day),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { cert: `${certificate.toString("pem")}\n`, key };
}
