import type { Write } from "../resource-type.ts";
import type { Machine, OsProfile } from "./machine-schema.ts";
import { checkUnchanged, refuseParameter } from "./refusals.ts";

const RESERVED_USERS = `administrator admin user user1 test user2 test1 user3 admin1 1 123 a actuser adm admin2 aspnet
  backup console david guest john owner root server sql support support_388945a0 sys test2 test3 user4 user5`.split(
  /\s+/,
);

const PUBLIC_KEY = /^\s*ssh-(rsa [A-Za-z0-9+/]{360,}|ed25519 [A-Za-z0-9+/]{68})={0,2}(\s|$)/;

export function checkLogin(
  { adminUsername, adminPassword, computerName, linuxConfiguration }: OsProfile,
  isLinux: boolean,
): void {
  if (RESERVED_USERS.includes(adminUsername.toLowerCase())) refuseParameter("adminUsername", "That name is reserved.");
  if (!/^[a-z0-9][a-z0-9.-]*$/i.test(computerName) || computerName.length > (isLinux ? 64 : 15)) {
    refuseParameter(
      "computerName",
      `"${computerName}" is too long for a host name, or has characters that one cannot.`,
    );
  }
  const keys = linuxConfiguration?.ssh?.publicKeys ?? [];
  if (linuxConfiguration?.disablePasswordAuthentication ? keys.length === 0 : !adminPassword) {
    refuseParameter("adminPassword", "The VM needs a password, or SSH keys and disablePasswordAuthentication.");
  }
  for (const { path, keyData } of keys) {
    if (path !== `/home/${adminUsername}/.ssh/authorized_keys`) {
      refuseParameter("linuxConfiguration.ssh.publicKeys.path", "Keys go to the admin's authorized_keys only.");
    }
    if (!PUBLIC_KEY.test(keyData)) {
      refuseParameter("linuxConfiguration.ssh.publicKeys.keyData", "A key is RSA of 2048 bits or more, or ed25519.");
    }
  }
}

function fixedFields(profile: OsProfile | undefined): Record<string, unknown> {
  return {
    adminUsername: profile?.adminUsername,
    computerName: profile?.computerName,
    "linuxConfiguration.ssh.publicKeys": profile?.linuxConfiguration?.ssh?.publicKeys,
  };
}

/** Checks the OS profile, adds the agent's defaults, and takes out what is never returned. */
export function admitLogin({ body: { properties }, before, hidden }: Write<Machine>): void {
  const { osDisk } = properties.storageProfile;
  properties.osProfile ??= structuredClone(before?.body.properties.osProfile);
  const profile = properties.osProfile;
  if (!profile) {
    if (osDisk.createOption !== "Attach") refuseParameter("osProfile", "Required parameter 'osProfile' is missing.");
    return;
  }
  if (before) {
    checkUnchanged(fixedFields(before.body.properties.osProfile), fixedFields(profile));
    if (profile.customData) checkUnchanged({ customData: hidden.customData }, profile);
  } else {
    checkLogin(profile, osDisk.osType === "Linux");
    hidden.customData = profile.customData;
  }
  delete profile.customData;
  delete profile.adminPassword;
  const patchMode = osDisk.osType === "Linux" ? "ImageDefault" : "AutomaticByOS";
  const agent = { provisionVMAgent: true, patchSettings: { patchMode, assessmentMode: "ImageDefault" } };
  if (osDisk.osType === "Linux") {
    profile.linuxConfiguration = { disablePasswordAuthentication: false, ...agent, ...profile.linuxConfiguration };
  } else
    profile.windowsConfiguration ??= { ...agent, enableAutomaticUpdates: true, enableVMAgentPlatformUpdates: true };
}
