import { groupBy } from "../../shared/model/collections.ts";
import { itemsAt, textAt, valueAt } from "../../shared/model/json.ts";
import type { Found } from "../inventory.ts";
import type { Tone } from "../summary.ts";
import { badge, objectLink, quiet, section } from "./components.ts";
import { type Html, html } from "./html.ts";
import type { Model } from "./model.ts";

const stageTones: Record<string, Tone> = { Joined: "good", Failed: "bad" };

/** A pool may have a thousand workers. */
const shownInZone = 6;

export function workersSection({ matching }: Model): Html {
  const pools = matching.shown.filter(({ object }) => itemsAt(object.status, "workers").length > 0);
  return pools.length > 0
    ? section("workers", "Workers", pools.map(card))
    : html`<section id="workers" hidden></section>`;
}

function card({ ref, object: { spec, status } }: Found): Html {
  const zones = groupBy(itemsAt(status, "workers"), (worker) => textAt(worker, "zone") ?? "");
  const columns = [...zones].sort(([a], [b]) => a.localeCompare(b)).map(([zone, workers]) => column(zone, workers));
  const joined = `${valueAt(status, "joined")} of ${valueAt(status, "replicas")} joined to ${spec.masterPool}`;
  return html`<article class="card">
    <header><h3>${objectLink(ref)}</h3><span class="quiet">${joined} · ${textAt(spec, "vmSize")}</span></header>
    <div class="zones">${columns}</div>
  </article>`;
}

function column(zone: string, workers: unknown[]): Html {
  const isWell = (worker: unknown): number => Number(textAt(worker, "stage") === "Joined");
  const shown = workers.toSorted((a, b) => isWell(a) - isWell(b)).slice(0, shownInZone);
  const more = workers.length > shown.length && quiet(`and ${workers.length - shown.length} more`);
  return html`<div><h4>${zone ? `Zone ${zone}` : "No zone"}</h4>${shown.map(node)}${more}</div>`;
}

function node(worker: unknown): Html {
  const stage = textAt(worker, "stage") ?? "Unknown";
  return html`<div class="node">
    <div class="main"><span>${textAt(worker, "name")}</span>${badge(stageTones[stage] ?? "busy", stage)}</div>
    ${valueAt(worker, "outdated") === true && html`<div class="detail">to be replaced</div>`}
  </div>`;
}
