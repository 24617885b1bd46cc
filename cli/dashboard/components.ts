// The small parts that the page's sections share.

import type { Change, FieldChange } from "../../shared/model/change.ts";
import type { ObjectRef } from "../../shared/model/contract.ts";
import { fieldAction, shownValues, signs } from "../changes.ts";
import { fullName, label, shortId } from "../names.ts";
import { age, type Tone } from "../summary.ts";
import { type Content, type Html, html } from "./html.ts";
import type { Truncated } from "./model.ts";

/** The page's script keeps a section's focus and open details by their ids. */
export function section(id: string, title: string, body: Content): Html {
  return html`<section id="${id}" aria-labelledby="${id}-title"><h2 id="${id}-title">${title}</h2>${body}</section>`;
}

export function badge(tone: Tone, word: string): Html {
  return html`<span class="badge ${tone}">${word}</span>`;
}

/** Leads to the page filtered for that object. */
export function objectLink(ref: ObjectRef): Html {
  return html`<a href="/?${new URLSearchParams({ q: label(ref) }).toString()}">${fullName(ref)}</a>`;
}

export function ago(time: string): Html {
  return html`<time datetime="${time}" title="${time}">${age(time)} ago</time>`;
}

export function quiet(text: Content): Html {
  return html`<p class="quiet">${text}</p>`;
}

export function truncationNote({ shown, total }: Truncated<unknown>): Content {
  return total > shown.length && quiet(`Showing ${shown.length} of ${total}. Filter to see the others.`);
}

export function diff(changes: Change[]): Html {
  const lines = changes.map(
    ({ action, id, fields }) =>
      html`<div class="${action}" title="${id}">${signs[action]} ${shortId(id)}</div>${fields.map(fieldLine)}`,
  );
  return html`<div class="diff">${lines}</div>`;
}

function fieldLine(field: FieldChange): Html {
  const action = fieldAction(field);
  const [from, to] = shownValues(field);
  const was = action !== "create" && html`<del>${from}</del>`;
  const becomes = action !== "delete" && html`<ins>${to}</ins>`;
  return html`<div class="field">${signs[action]} ${field.path} = ${was}${action === "update" && " → "}${becomes}</div>`;
}
