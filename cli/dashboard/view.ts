import { objectPath } from "../../shared/app.ts";
import type { HistoryEntry, Overview } from "../../shared/model/contract.ts";
import type { Found } from "../inventory.ts";
import { label } from "../names.ts";
import { counted } from "../output.ts";
import { referencesOf } from "../references.ts";
import { addressesOf, age, firstFew, portsOf, resourceGroupOf, stateOf, type Tone } from "../summary.ts";
import { balancersSection } from "./balancers.ts";
import { ago, badge, diff, objectLink, quiet, section, truncationNote } from "./components.ts";
import { type Content, type Html, html } from "./html.ts";
import { mastersSection } from "./masters.ts";
import { type Filter, type Model, needsAttention, type ObjectHistoryEntry } from "./model.ts";
import { networksSection } from "./networks.ts";
import { workersSection } from "./workers.ts";

/** `problem` takes the place of a model that could not be read. */
export function page(server: string, filter: Filter, model: Model | { problem: string }): Html {
  const sections =
    "problem" in model
      ? []
      : [objectsSection, balancersSection, networksSection, mastersSection, workersSection, historySection].map(
          (draw) => draw(model),
        );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>Trimtab</title>
  <link rel="icon" href="/icon.svg">
  <link rel="stylesheet" href="/style.css">
  <script type="module" src="/main.js"></script>
</head>
<body>
  <header class="top">
    <a class="brand" href="/"><img src="/icon.svg" alt="" width="22" height="22">Trimtab</a>
    <span class="quiet server">${server}</span>
    <form role="search" action="/">
      <input type="search" name="q" value="${filter.text}" aria-label="Filter" aria-keyshortcuts="/"
        placeholder="Filter by name, address or state  ( / )" autocomplete="off" spellcheck="false">
      <label><input type="checkbox" name="attention" ${filter.attentionOnly && html`checked`}> Needs attention</label>
      <label><input type="checkbox" id="live" checked> Refresh</label>
    </form>
  </header>
  <p id="problem" class="banner bad" role="alert">${"problem" in model && model.problem}</p>
  <main>${"problem" in model ? [] : [summary(model), sections]}</main>
</body>
</html>`;
}

function summary({ objects, overview }: Model): Html {
  const [tone, headline] = headlineFor(objects);
  const sweep = overview.lastSweep
    ? ["Last compared with Azure ", ago(overview.lastSweep)]
    : "Not yet compared with Azure";
  return html`<section id="summary">
    <h1 class="${tone}">${headline}</h1>
    ${quiet([sweep, ` · Trimtab ${overview.version} · signed in as ${overview.caller.role}; this page only reads`])}
    ${writeSuspensions(overview).map((text) => html`<p class="banner warning">${text}</p>`)}
  </section>`;
}

function headlineFor(objects: Found[]): [Tone, string] {
  const tones = objects.map(({ object }) => stateOf(object).tone);
  const attention = objects.filter(needsAttention).length;
  const busy = tones.filter((tone) => tone === "busy").length;
  const all = counted(objects.length, "object");
  if (attention > 0)
    return [
      tones.includes("bad") ? "bad" : "warning",
      `${attention} of ${all} ${attention === 1 ? "needs" : "need"} attention`,
    ];
  if (busy > 0) return ["busy", `Working on ${busy} of ${all}`];
  return objects.length > 0 ? ["good", "Everything is Ready"] : ["busy", "Nothing is stored yet"];
}

function writeSuspensions({ readOnly, suspension }: Overview): string[] {
  const until = suspension?.until ? `until ${suspension.until}` : "until they are resumed";
  return [
    ...(readOnly ? ["The setting TRIMTAB_READ_ONLY has stopped all writes to Azure."] : []),
    ...(suspension ? [`${suspension.who} has suspended all writes ${until}: ${suspension.reason}`] : []),
  ];
}

function objectsSection({ matching, objects }: Model): Html {
  const headings = ["Name", "Kind", "State", "Address", "Ports", "Cluster or group", "Age"];
  const table = html`<div class="card scroll" role="group" tabindex="0" aria-label="Objects"><table class="list">
    <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    ${matching.shown.map(objectRows)}
  </table></div>`;
  const nothing =
    objects.length > 0 ? "Nothing matches the filter." : html`Start with <code>trimtab apply -f FILE</code>.`;
  return section("objects", "Objects", matching.total > 0 ? [table, truncationNote(matching)] : quiet(nothing));
}

function objectRows({ ref, object }: Found): Html {
  const { word, tone, message } = stateOf(object);
  const { causes = [], drift = [] } = object.status;
  // A cause whose reason is the state that is shown repeats the message.
  const reasons = [
    message,
    ...causes.filter((cause) => cause.reason !== word).map((cause) => `${cause.field}: ${cause.message}`),
  ];
  const explanation = html`<tr class="why"><td colspan="7">
    ${reasons.map((text) => html`<p>${text}</p>`)}${drift.length > 0 && diff(drift)}
  </td></tr>`;
  return html`<tbody><tr>
    <th scope="row">${objectLink(ref)}</th><td>${ref.kind}</td><td>${badge(tone, word)}</td>
    <td class="mono">${firstFew(addressesOf(object), 2, ", ")}</td><td class="mono">${firstFew(portsOf(object), 4, ", ")}</td>
    <td>${ref.parent ?? resourceGroupOf(object) ?? referencesOf(object).map(label).join(", ")}</td><td>${age(object.metadata.creationTimestamp)}</td>
  </tr>${tone !== "good" && message !== "" && explanation}</tbody>`;
}

function historySection({ history, historyOf, matching }: Model): Html {
  const list = html`<ol class="card history">${history.map((entry, index) => html`<li>${historyItem(entry, index === 0)}</li>`)}</ol>`;
  const partial =
    historyOf < matching.total && quiet(`From the ${historyOf} objects that drifted last. Filter to see others.`);
  return section("history", "Drift history", [
    history.length > 0 ? list : quiet("No drift has been recorded."),
    partial,
  ]);
}

const actionTones: Partial<Record<HistoryEntry["action"], Tone>> = {
  repaired: "good",
  reported: "warning",
  suspended: "warning",
  "backed off": "bad",
};

function historyItem({ ref, at, action, who, message, changes = [] }: ObjectHistoryEntry, newest: boolean): Content {
  const by = who && `${changes.length > 0 ? "changed by" : "by"} ${who}`;
  const what = [message ?? counted(changes.length, "difference"), by].filter(Boolean).join(" · ");
  const line = html`${badge(actionTones[action] ?? "busy", action)}<strong>${label(ref)}</strong><span class="what">${what}</span>${ago(at)}`;
  if (changes.length === 0) return html`<div class="line">${line}</div>`;
  return html`<details id="${objectPath(ref)}@${at}" ${newest && html`open`}><summary class="line">${line}</summary>${diff(changes)}</details>`;
}
