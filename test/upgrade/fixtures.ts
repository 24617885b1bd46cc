// A fixture is one file of gzipped JSON, which `zcat FILE | jq` shows. It holds:
//   state              "settled", "held" (suspended or blocked) or "unfinished"
//   saved              the time, both tables' rows, the waiting messages and the simulator's state
//   answers            what the API served from those rows, by path
//   remedy             the calls that let held work go on
//   finished           each object's Ready reason, and the names in Azure, once that release had finished the work
//   leftAfterDeletion  the names in Azure once that release had deleted every object
import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

export const fixturesFolder = join(import.meta.dirname, "fixtures");

// A simulated vault holds its pool's private keys. They are left out, and a new key stands in for them when read.
const privateKeys = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----/g;
const placeholder = "KEY-LEFT-OUT";

export const packFixture = (fixture) =>
  gzipSync(JSON.stringify(fixture).replace(privateKeys, placeholder), { level: 9 });

/** Every fixture of every release. */
export function readFixtures() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  // The key goes into a secret that is itself JSON, so its line ends are escaped twice.
  const standIn = privateKey.export({ type: "pkcs8", format: "pem" }).trim().replaceAll("\n", "\\\\n");
  return readdirSync(fixturesFolder, { recursive: true })
    .filter((file) => file.endsWith(".json.gz"))
    .sort()
    .map((file) => {
      const json = gunzipSync(readFileSync(join(fixturesFolder, file))).toString();
      const path = join(fixturesFolder, file).replace(/\.json\.gz$/, "");
      return { name: file.replace(/\.json\.gz$/, ""), path, ...JSON.parse(json.replaceAll(placeholder, standIn)) };
    });
}
