// node main.ts FOLDER VERSION: packs one version of Kubernetes. scripts/install-boot.sh runs it.
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { packImages } from "./images.ts";
import { indexMirror, packKubernetes } from "./packages.ts";

const [folder, version] = process.argv.slice(2);
const home = dirname(folder);

mkdirSync(folder);
packImages(folder, home, version);
packKubernetes(join(folder, "packages"), home, version);
indexMirror(join(home, "debian", "mirror"));
