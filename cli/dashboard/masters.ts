import { groupBy } from "../../shared/model/collections.ts";
import { itemsAt, textAt, valueAt } from "../../shared/model/json.ts";
import type { Found } from "../inventory.ts";
import { addressesOf, type Tone } from "../summary.ts";
import { badge, objectLink, section } from "./components.ts";
import { type Html, html } from "./html.ts";
import type { Model } from "./model.ts";

const stageTones: Record<string, Tone> = { Ready: "good", Stopped: "warning", Lost: "bad", Failed: "bad" };

export function mastersSection({ matching }: Model): Html {
  const pools = matching.shown.filter(({ object }) => itemsAt(object.status, "masters").length > 0);
  return pools.length > 0
    ? section("masters", "Masters", pools.map(card))
    : html`<section id="masters" hidden></section>`;
}

function card({ ref, object }: Found): Html {
  const zones = groupBy(itemsAt(object.status, "masters"), (master) => String(valueAt(master, "zone") ?? ""));
  const columns = [...zones]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([zone, masters]) => html`<div><h4>${zone ? `Zone ${zone}` : "No zone"}</h4>${masters.map(node)}</div>`);
  return html`<article class="card">
    <header><h3>${objectLink(ref)}</h3><span class="quiet">${addressesOf(object).join(" ")}</span></header>
    <div class="zones">${columns}</div>
  </article>`;
}

function node(master: unknown): Html {
  const stage = textAt(master, "stage") ?? "Unknown";
  return html`<div class="node">
    <div class="main"><span>${textAt(master, "name")}</span>${badge(stageTones[stage] ?? "busy", stage)}</div>
    <div class="detail">${textAt(master, "address")}${itemsAt(master, "needsReplacing").length > 0 && " · needs replacing"}</div>
  </div>`;
}
