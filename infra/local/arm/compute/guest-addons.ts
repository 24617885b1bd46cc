// A model of Helm and kubectl on a master. It fetches no chart: it keeps what it was asked to install, and a chart
// whose repository is under the reserved domain `.invalid` cannot be found.
import type { Cloud } from "../cloud.ts";
import { groupOf } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import type { Resource } from "../world.ts";
import { memberOn } from "./guest-etcd.ts";
import type { Machine } from "./machine-schema.ts";

function addonIn(text: string): Json {
  const file = Buffer.from(/<<'END_OF_FILE'\n([^_]*)\nEND_OF_FILE/.exec(text)?.[1] ?? "", "base64").toString();
  const [, chart, repository, version] = /pull '(\S+)'(?: --repo '(\S+)')? --version '(\S+)'/.exec(text) ?? [];
  if (!chart) return { manifest: file };
  const namespace = /^namespace='(.*)'$/m.exec(text)?.[1];
  return { chart: repository ? `${repository}/${chart}` : chart, version, namespace, values: JSON.parse(file) };
}

/** The resource group keeps `addons` by cluster and name. A test sets its `addonAnswers`, by name, to make one fail. */
export function installAddon(master: Resource<Machine>, text: string, { world }: Cloud): string {
  const group = String(groupOf(master.id));
  const hidden = world.get(group)?.hidden;
  const [name, addon] = [/^addon='(.*)'$/m.exec(text)?.[1] ?? "", addonIn(text)];
  const answer = new Map(Object.entries(asJson(hidden?.addonAnswers))).get(name);
  if (typeof answer === "string") return answer;
  const host = URL.parse(String(addon.chart))?.hostname;
  if (host?.endsWith(".invalid"))
    return `failed Helm could not fetch the chart\ntrimtab-log: Error: lookup ${host}: no such host`;
  const [clusters, cluster] = [asJson(hidden?.addons), memberOn(master, world)?.cluster ?? "custom"];
  world.remember(group, { addons: { ...clusters, [cluster]: { ...asJson(clusters[cluster]), [name]: addon } } });
  return `done ${name}`;
}
