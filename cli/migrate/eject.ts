import { readFileSync, writeFileSync } from "node:fs";
import type { Command } from "commander";
import { storedKinds } from "../../shared/app.ts";
import { nodesAnnotation } from "../../shared/kinds/cluster/node-list.ts";
import type { StoredObject } from "../../shared/model/contract.ts";
import { textAt } from "../../shared/model/json.ts";
import type { Manifest } from "../../shared/model/manifest.ts";
import { senderOf } from "../bridge/decide.ts";
import { addKubeFlags, type KubeFlags } from "../bridge/flags.ts";
import { senderLabel } from "../bridge/objects.ts";
import type { Client } from "../client.ts";
import { announce, connect } from "../connect.ts";
import { listOf } from "../documents.ts";
import { addExamples, outputFlag, type ServerFlags, serverFlag, timeoutFlag } from "../flags.ts";
import { counted, type Format, note, printData } from "../output.ts";
import { ask } from "../prompt.ts";
import { type ExitCode, Failure } from "../verb.ts";
import { toYaml } from "../yaml.ts";
import {
  carryOut,
  heading,
  manifestFrom,
  type Site,
  servicesSentBy,
  stopIfStuck,
  storedServices,
  switchTo,
} from "./steps.ts";

type Flags = ServerFlags &
  KubeFlags & { cluster?: string; to?: string; output?: Format; dryRun?: true; yes?: true; timeout: number };

/** A stored object that stands alone, with the Services that it has if it is a Cluster. */
type Holding = { root: StoredObject; services: StoredObject[] };

export function define(command: Command): void {
  command
    .option("--cluster <name>", "only this Cluster and its Services (default: every object)")
    .option("--to <file>", "write the manifests to this new file, and not to stdout")
    .option("--dry-run", "export the manifests, and let go of nothing")
    .option("-y, --yes", "do not ask first (it asks only on a terminal)")
    .addOption(outputFlag())
    .addOption(serverFlag())
    .addOption(timeoutFlag());
  addExamples(addKubeFlags(command), [
    ["eject --to everything.yaml", "Leave Trimtab, with all that it made still working"],
    ["eject --cluster shop --dry-run", "Print one Cluster and its Services"],
  ]);
}

export async function run(flags: Flags): Promise<ExitCode> {
  const connection = { client: connect(flags), timeoutMs: flags.timeout };
  const holdings = await holdingsOf(connection.client, flags.cluster);
  const objects = holdings.flatMap(({ root, services }) => [root, ...services]);
  const site = flags.dryRun ? undefined : await bridgedSite(holdings, connection, flags);
  const question = `Let go of ${counted(objects.length, "object")} at ${connection.client.root.origin}, leaving Azure as it is?`;
  if (!flags.dryRun && !flags.yes && (await ask(question)) === false) throw new Failure("nothing was changed");
  await exportAll(objects.map(exported), flags);
  if (flags.dryRun || objects.length === 0) return 0;

  announce(`letting go of ${counted(objects.length, "object")}`, connection.client);
  if (site) {
    heading(`Removing the finalizers in ${site.kube.server}`);
    stopIfStuck(await switchTo("none", site));
  }
  for (const { root } of holdings) {
    const services = root.kind === "Cluster" ? await storedServices(connection.client, root.metadata.name) : [];
    await carryOut(connection, "orphan", [...services, root].map(manifestFrom));
  }
  note("Trimtab has let go, and Azure is as it was. To return, apply the manifests with --adopt.");
  return 0;
}

async function holdingsOf(client: Client, only: string | undefined): Promise<Holding[]> {
  const holdings: Holding[] = [];
  for (const { name, stored } of storedKinds.filter((kind) => !kind.stored.parent)) {
    for (const root of await client.list<StoredObject>(`/v1/${stored.plural}`)) {
      if (only !== undefined && (name !== "Cluster" || root.metadata.name !== only)) continue;
      holdings.push({ root, services: name === "Cluster" ? await storedServices(client, root.metadata.name) : [] });
    }
  }
  if (only !== undefined && holdings.length === 0) throw new Failure(`Trimtab has no Cluster named ${only}`, 1);
  return holdings;
}

/** Letting go of a bridged Cluster without its kubeconfig would leave finalizers that nothing removes. */
async function bridgedSite(
  holdings: Holding[],
  connection: Omit<Site, "kube" | "cluster">,
  flags: Flags,
): Promise<Site | undefined> {
  const isBridged = ({ root, services }: Holding): boolean =>
    services.some(senderOf) || root.metadata.annotations?.[nodesAnnotation] === "bridge";
  const names = holdings.filter(isBridged).map(({ root }) => root.metadata.name);
  const [cluster, another] = names;
  if (!cluster) return undefined;
  if (another) {
    throw new Failure(`${names.join(", ")} each have a bridge; eject each with --cluster and its own kubeconfig`);
  }
  const site = { ...connection, cluster, kube: new (await import("../bridge/kube.ts")).Kube(flags) };
  await servicesSentBy(site);
  return site;
}

/** Without the bridge's marks, which say who keeps an object and not what it is. */
function exported(object: StoredObject): Manifest {
  const { metadata, ...rest } = manifestFrom(object);
  const without = (map: Record<string, string> = {}, key: string): Record<string, string> | undefined => {
    const entries = Object.entries(map).filter(([name]) => name !== key);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  const [labels, annotations] = [without(metadata.labels, senderLabel), without(metadata.annotations, nodesAnnotation)];
  return {
    apiVersion: rest.apiVersion,
    kind: rest.kind,
    metadata: { ...metadata, labels, annotations },
    spec: rest.spec,
  };
}

/** Comes before anything is let go. A second run has less to export, so it never replaces a file. */
async function exportAll(manifests: Manifest[], { to, output = "yaml" }: Flags): Promise<void> {
  const list = listOf(manifests);
  if (to === undefined) {
    await printData(list, output);
    const error = await new Promise((resolve) => process.stdout.write("", resolve));
    if (error) throw new Failure("the manifests could not be written, so nothing was changed");
    return;
  }
  const text = output === "json" ? `${JSON.stringify(list, null, 2)}\n` : toYaml(list);
  try {
    writeFileSync(to, text, { flag: "wx", flush: true });
  } catch (error) {
    const code = textAt(error, "code");
    if (code === "EEXIST" && readFileSync(to, "utf8") === text) return;
    throw new Failure(code === "EEXIST" ? `${to} exists; keep it, and name a new file` : `cannot write ${to}: ${code}`);
  }
}
