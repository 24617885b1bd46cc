// Each load balancer as it is in Azure now, drawn as address → rule → probe → pool.
import { isWithin, lastSegment, parseArmId } from "../../shared/arm/id.ts";
import type { Frontend, Part, Pool, Probe, Rule, Topology } from "../../shared/arm/network/topology.ts";
import type { Found } from "../inventory.ts";
import { counted } from "../output.ts";
import { addressesOf } from "../summary.ts";
import { objectLink, quiet, section, truncationNote } from "./components.ts";
import { type Content, type Html, html } from "./html.ts";
import type { Model } from "./model.ts";
import type { Drawing } from "./source.ts";

/** What the objects' statuses say of a load balancer's parts, by lower-cased id. */
type Marks = { foreign: Set<string>; drifted: Set<string>; objects: Found[] };

export function balancersSection({ balancers }: Model): Html {
  const body =
    balancers.total > 0 ? [balancers.shown.map(card), truncationNote(balancers)] : quiet("No load balancers.");
  return section("balancers", "Load balancers", body);
}

function card({ id, objects, topology, problem }: Drawing): Html {
  const drift = objects.flatMap(({ object }) => object.status.drift ?? []).filter((change) => isWithin(change.id, id));
  const marks: Marks = {
    foreign: new Set(objects.flatMap(({ object }) => object.status.foreign ?? []).map((each) => each.toLowerCase())),
    drifted: new Set(drift.map((change) => change.id.toLowerCase())),
    objects,
  };
  const missing = drift.filter(({ action }) => action === "create").map((change) => lastSegment(change.id));
  const name = lastSegment(id);
  return html`<article class="card balancer">
    <header><h3 title="${id}">${name}</h3><span class="quiet">${parseArmId(id)?.resourceGroup}</span></header>
    ${topology ? flows(topology, marks) : quiet(problem ? `It could not be read: ${problem}` : "It is not in Azure.")}
    ${topology && missing.length > 0 && html`<p class="missing">Missing from Azure: ${missing.join(", ")}</p>`}
  </article>`;
}

function flows(topology: Topology, marks: Marks): Html {
  const used = new Set(topology.rules.flatMap((rule) => rule.uses));
  const isIdle = ({ id }: Part): boolean => !used.has(id.toLowerCase());
  const [probes, pools] = [topology.probes.filter(isIdle), topology.pools.filter(isIdle)];
  const idle = html`<tbody><tr><td></td><td class="quiet">Used by no rule</td>
    <td>${probes.map((probe) => probeNode(probe, marks))}</td><td>${pools.map((pool) => poolNode(pool, marks))}</td>
  </tr></tbody>`;
  return html`<div class="scroll" role="group" tabindex="0" aria-label="Load balancer ${topology.name}"><table class="flow">
    <thead><tr>${["Address", "Rule", "Probe", "Pool"].map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    ${topology.frontends.map((frontend) => frontendRows(frontend, topology, marks))}
    ${probes.length + pools.length > 0 && idle}
  </table></div>`;
}

function frontendRows(frontend: Frontend, topology: Topology, marks: Marks): Html {
  const rules = topology.rules.filter((rule) => uses(rule, frontend));
  const head = html`<th scope="rowgroup" rowspan="${Math.max(1, rules.length)}">${frontendNode(frontend, marks)}</th>`;
  if (rules.length === 0) return html`<tbody><tr>${head}<td class="quiet" colspan="3">No rules</td></tr></tbody>`;
  const rows = rules.map((rule, index) => {
    const probes = topology.probes.filter((probe) => uses(rule, probe)).map((probe) => probeNode(probe, marks));
    const pools = topology.pools.filter((pool) => uses(rule, pool)).map((pool) => poolNode(pool, marks));
    const cells = [
      ruleNode(rule, marks),
      probes.length > 0 ? probes : none("no probe"),
      pools.length > 0 ? pools : none("no pool"),
    ];
    return html`<tr>${index === 0 && head}${cells.map((cell) => html`<td class="linked">${cell}</td>`)}</tr>`;
  });
  return html`<tbody>${rows}</tbody>`;
}

function uses(rule: Rule, part: Part): boolean {
  return rule.uses.includes(part.id.toLowerCase());
}

function none(text: string): Html {
  return html`<div class="node none">${text}</div>`;
}

function node(part: Part, marks: Marks, main: Content, detail: Content = part.name): Html {
  const key = part.id.toLowerCase();
  const mark = (marks.foreign.has(key) && "foreign") || (marks.drifted.has(key) && "drifted");
  return html`<div class="node ${mark}" title="${part.name}">
    <div class="main"><span>${main}</span>${mark && html`<span class="mark">${mark}</span>`}</div>
    <div class="detail">${detail}</div>
  </div>`;
}

function frontendNode(frontend: Frontend, marks: Marks): Html {
  const { address = "no address" } = frontend;
  const owners = marks.objects.filter(({ object }) => addressesOf(object).includes(address));
  const names = owners.length > 0 ? owners.map(({ ref }) => [objectLink(ref), " "]) : frontend.name;
  return node(frontend, marks, address, [frontend.public ? "public" : "internal", " · ", names]);
}

export function describeRule({ protocol, frontendPorts, backendPort }: Rule): string {
  if (frontendPorts === undefined) return `${protocol?.toUpperCase()} outbound`;
  return frontendPorts === "0" ? "ALL ports" : `${protocol?.toUpperCase()} ${frontendPorts} → ${backendPort}`;
}

export function describeProbe({ protocol, port, path }: Probe): string {
  return [protocol?.toUpperCase(), port, path].filter(Boolean).join(" ");
}

function ruleNode(rule: Rule, marks: Marks): Html {
  return node(rule, marks, describeRule(rule), rule.type === "rule" ? rule.name : `${rule.type} ${rule.name}`);
}

function probeNode(probe: Probe, marks: Marks): Html {
  return node(probe, marks, describeProbe(probe));
}

function poolNode(pool: Pool, marks: Marks): Html {
  const foreign = pool.members.filter(({ id }) => marks.foreign.has(id.toLowerCase())).length;
  const count = counted(pool.members.length, "member") + (foreign > 0 ? `, ${foreign} foreign` : "");
  const names = pool.members
    .slice(0, 20)
    .map(({ name }) => name)
    .join(" ");
  return node(pool, marks, pool.name, html`<span title="${names}">${count}${names && ` · ${names}`}</span>`);
}
