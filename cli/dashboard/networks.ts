import { itemsAt, listAt, textAt } from "../../shared/model/json.ts";
import type { Found } from "../inventory.ts";
import { badge, objectLink, section } from "./components.ts";
import { type Html, html } from "./html.ts";
import type { Model } from "./model.ts";

export function networksSection({ matching }: Model): Html {
  const networks = matching.shown.filter(({ ref, object }) => ref.kind === "Network" && "network" in object.status);
  return networks.length > 0
    ? section("networks", "Networks", networks.map(card))
    : html`<section id="networks" hidden></section>`;
}

function card({ ref, object: { status } }: Found): Html {
  const subnets = itemsAt(status, "network", "subnets").map((one) => subnet(one, itemsAt(status, "natGateways")));
  const peerings = itemsAt(status, "peerings").map(peering);
  const facts = [
    ...listAt<string>(status, "network", "addressPrefixes"),
    textAt(status, "network", "apiServer", "hostName"),
  ];
  return html`<article class="card">
    <header><h3>${objectLink(ref)}</h3><span class="quiet">${facts.filter(Boolean).join(" · ")}</span></header>
    <div class="zones"><div><h4>Subnets</h4>${subnets}</div>${peerings.length > 0 && html`<div><h4>Peerings</h4>${peerings}</div>`}</div>
  </article>`;
}

function subnet(one: unknown, gateways: unknown[]): Html {
  const gateway = gateways.find((each) => textAt(each, "id") === textAt(one, "natGatewayId"));
  const address = textAt(gateway, "address");
  return html`<div class="node">
    <div class="main"><span>${textAt(one, "name")}</span><span class="quiet">${textAt(one, "role")}</span></div>
    <div class="detail">${listAt<string>(one, "addressPrefixes").join(", ")}${address && ` · goes out as ${address}`}</div>
  </div>`;
}

function peering(one: unknown): Html {
  const state = textAt(one, "state") ?? "Missing";
  return html`<div class="node">
    <div class="main"><span>${textAt(one, "name")}</span>${badge(state === "Connected" ? "good" : "warning", state)}</div>
  </div>`;
}
