// A model of the bridge's install on a master. No bridge runs: `hidden.bridge` says what a real master would hold.
import type { Cloud } from "../cloud.ts";
import { asJson } from "../json.ts";
import type { Resource } from "../world.ts";
import type { Machine } from "./machine-schema.ts";

/** A test sets `hidden.bridgeFails` to the message with which the scripts are to fail. */
export function installBridge({ id, body, hidden }: Resource<Machine>, text: string, { world }: Cloud): string {
  const setting = (name: string): string | undefined => new RegExp(`^${name}=(\\S+)$`, "m").exec(text)?.[1];
  const identities = Object.values(asJson(asJson(body.identity).userAssignedIdentities));
  const clientIds = identities.map((identity) => asJson(identity).clientId);
  if (!clientIds.includes(setting("CLIENT_ID"))) return "retrying the metadata service gave it no token";
  if (hidden.bridgeFails) return `failed ${hidden.bridgeFails}`;
  const bridge = { url: setting("TRIMTAB_URL"), cluster: setting("TRIMTAB_CLUSTER"), sha256: setting("digest") };
  world.remember(id, { bridge });
  return `done ${/answer "done" "(\S+)/.exec(text)?.[1]} ${bridge.sha256}`;
}

export function removeBridge({ id, hidden }: Resource<Machine>, _text: string, { world }: Cloud): string {
  if (hidden.bridgeFails) return `failed ${hidden.bridgeFails}`;
  world.remember(id, { bridge: undefined });
  return "done";
}
